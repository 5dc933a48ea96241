"""Runs the fuzzers of tables and logs, from real forms. FUZZ_SECONDS makes it longer."""

import os
import subprocess

import pytest

from boots import Boots
from harness import BUILD
from test_forms import FORMS, PREFIXES

SEEDS = {
    "csv": ["title\nname,t\r\n\"a\nb\",2000000\nc,\nd,8.5\nt,name\n", "t;u\n1,5;x\n-1e-3;\n# c\n",
            "t\n2100\n2900\n100\n0x10\n1:02.5\n"],
    "log": ["\n".join(FORMS), "[2.0]\n".join(PREFIXES), "[2.0]\n[8.0]\n[1.0]\n[9.0]\n[0.5]\n",
            "a t=0x10\nb t=1.5\n",
            "--- timesync: dev 2027-01-15T08:00:02.000000Z +2000000us 23-bit ---\n[2.5]\n[0.1]\n"],
}


@pytest.mark.parametrize("reader", SEEDS)
def test_no_input_crashes_a_reader_or_loses_a_byte(tmp_path, reader):
    Boots(tmp_path, [(0, 10), (11, 10), (22, 10)])
    (tmp_path / "corpus").mkdir()
    for index, text in enumerate(SEEDS[reader]):
        for options in range(0, 48, 5):
            (tmp_path / f"corpus/{index}-{options}").write_bytes(bytes([options]) + text.encode())
    done = subprocess.run(
        [BUILD / f"tests/stamps/fuzz-{reader}",
         "-seed=" + os.environ.get("TIMESYNC_TEST_SEED", "1"),
         "-max_total_time=" + os.environ.get("FUZZ_SECONDS", "2"), "-timeout=60", "-max_len=1024",
         "-close_fd_mask=2", f"-artifact_prefix={BUILD}/tests/stamps/", tmp_path / "corpus"],
        env={**os.environ, "FUZZ_CALIBRATION": str(tmp_path / "cal")}, capture_output=True,
        text=True, errors="replace")
    print(done.stderr[-4000:])
    assert done.returncode == 0
