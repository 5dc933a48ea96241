"""The adapter in examples/mspti, with the stand-in HAL."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, SOURCE

sys.path.insert(0, str(SOURCE / "tests/drivers"))
from machine import STAND_INS, Device, Machine  # noqa: E402

EXAMPLE = SOURCE / "examples/mspti"
# Far more than a live conversion's error, and far less than the devices differ by.
TOLERANCE_NS = 5_000_000


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("mspti") / "user"
    subprocess.run(["c++", "-std=c++14", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", path,
                    f"-I{SOURCE}/include", f"-I{EXAMPLE}", EXAMPLE / "timesync_context.cpp",
                    Path(__file__).with_name("mspti_user.cpp"), BUILD / "lib/libtimesync.a",
                    f"-L{STAND_INS}", "-lascend_hal", "-ldl"], check=True)
    return path


def test_a_process_that_sees_other_indexes_converts_the_right_devices(program, start_daemon):
    with tempfile.TemporaryDirectory(prefix="timesync-") as top:
        host, container = Machine(Path(top, "host")), Machine(Path(top, "container"))
        (container.root / "dev").mkdir(parents=True)
        for number in range(3):
            node = host.root / f"dev/davinci{number}"
            Device(node, "ascend", "5", hz=50_000_000, age_ns=(number + 1) * 10**9)
            if number > 0:
                os.link(node, container.root / "dev" / node.name)
        daemon = start_daemon("--device", "ascend", "--device", "host", env=host.env)
        daemon.cli("wait", "--device", "ascend", "--device", "host")
        printed = subprocess.check_output([program], text=True, env={**container.env, **daemon.env})
    rows = [line.split() for line in printed.splitlines()]
    assert [name for name, *_ in rows] == ["batch", "single", "batch", "single", "host"]
    for _, before_ns, ns, after_ns in rows:
        assert int(before_ns) - TOLERANCE_NS < int(ns) < int(after_ns) + TOLERANCE_NS


def test_it_says_when_there_is_no_daemon(program, tmp_path):
    env = {**Machine(tmp_path).env, "TIMESYNC_RUNTIME_DIR": str(tmp_path)}
    assert subprocess.check_output([program], text=True, env=env) == "no daemon\n"
