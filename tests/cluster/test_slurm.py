"""The archive under Debian's Slurm, in a guest. It takes minutes, so it runs only on request."""

import base64
import os
import re
import sys
import tarfile
from pathlib import Path

import pytest
from guest import boot, kernel, output_of
from harness import BUILD, SOURCE
from jobs import JOB, assert_converts, fields

sys.path.insert(0, str(SOURCE / "tests/service"))
from guest_root import root_image  # noqa: E402

pytestmark = pytest.mark.skipif(not os.environ.get("TIMESYNC_TEST_SLURM"),
                                reason="run it with TIMESYNC_TEST_SLURM=1 ./run test slurm")
NAMES = ["finished", "time-limit", "step-cancelled", "exec-cancelled", "script-cancelled",
         "stubborn", "next"]


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    archive = output_of(SOURCE / "packaging/make-archive", BUILD / "tests/cluster/archive").strip()
    root = root_image(["slurmctld", "slurmd", "slurm-client", "munge", "procps", "iproute2"])
    test = tmp_path_factory.mktemp("guest") / "test.tar"
    with tarfile.open(test, "w") as tar:
        tar.add(Path(__file__).with_name("slurm_guest.sh"), "main")
        tar.add(archive, "archive.tar.gz")
        tar.add(JOB, JOB.name)
    text = boot(kernel(), "-device", "nvme,serial=guest",
                "-drive", f"file={root},format=raw,snapshot=on,if=none,id=root",
                "-drive", f"file={test},format=raw,if=none,id=test",
                "-device", "nvme-ns,drive=root", "-device", "nvme-ns,drive=test",
                append="root=/dev/nvme0n1 rootwait rw norandmaps mitigations=off "
                "systemd.unified_cgroup_hierarchy=0", memory_mib=1024, patience_s=1200)
    (BUILD / "tests/cluster/slurm-console.log").write_text(text)
    if "\nDONE" not in text:
        pytest.fail(text, pytrace=False)
    return text


@pytest.fixture(scope="module")
def scratch(console, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch")
    for name, content in re.findall(r"(?m)^FILE (\S+) (\S*)", console):
        (folder / name).write_bytes(base64.b64decode(content))
    return folder


def read(scratch, name):
    return (scratch / f"{name}.out").read_text() + (scratch / f"{name}.log").read_text()


@pytest.mark.parametrize("name", [name for name in NAMES if name != "stubborn"])
def test_every_stamp_converts(scratch, name):
    printed = read(scratch, name)
    assert ("CANCELLED" in printed) == (name not in ("finished", "next"))
    assert ("TIME LIMIT" in printed) == (name == "time-limit")
    # Without srun or exec, SIGKILL follows at once.
    if "CANCELLED" in printed and name != "script-cancelled":
        # At a time limit Slurm itself sends SIGTERM twice.
        assert fields(printed, "signal") in ([(15,)], [(15,)] * (1 + (name == "time-limit")))
        assert fields(printed.partition("signal 15")[2], "stamp")
    assert len(fields(printed, "stamp")) >= 2
    assert_converts(scratch / f"{name}.cal", fields(printed, "stamp"))


def test_a_job_that_has_to_be_killed_loses_only_its_last_seconds(scratch):
    printed = read(scratch, "stubborn")
    stamps = fields(printed, "stamp")
    kept = [stamp for stamp in stamps if stamp[0] < stamps[-1][0] - 5 * 10**9]
    assert fields(printed.partition("signal 15")[2], "stamp")[0] in kept
    assert_converts(scratch / "stubborn.cal", kept)


def test_nothing_else_is_left(console, scratch):
    assert "\nLEFT " not in console
    assert set(os.listdir(scratch)) == {f"{name}.{end}" for name in NAMES
                                        for end in ("out", "log", "cal")}
