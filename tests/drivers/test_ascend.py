"""The ascend driver against the second stand-in HAL, and where it must not call a HAL at all."""

import errno
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from harness import wait_for
from machine import STAND_INS
from test_live import QUICK, errors_ns, moments_over

NAMES = ["ascend0", "ascend1", "ascend2"]
NEEDED_CAPABILITIES = 2**38 - 1
NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@pytest.fixture
def hal(machine):
    (machine.root / "ascend/lib64").mkdir(parents=True)
    shutil.copy(STAND_INS / "libascend_other_hal.so",
                machine.root / "ascend/lib64/libascend_hal.so")
    machine.env["STAND_IN_HABITS"] = str(machine.root / "habits")

    def behave(words):
        machine.write("new-habits", words)
        (machine.root / "new-habits").rename(machine.root / "habits")

    behave("")
    return SimpleNamespace(behave=behave)


def assert_all_convert(daemon, moments, epoch=1):
    for index, name in enumerate(NAMES):
        errors_ns(daemon, name, moments, lambda ns: ns // 20 + index * 10**12)
        assert daemon.device(name)["epoch"] == epoch


@pytest.mark.parametrize("habits, hz", [("", 49_999_000), ("count-only", 10**9),
                                        ("repeats", 49_999_000), ("zeros", 49_999_000)])
def test_devices_with_large_ids_are_tracked(machine, hal, start_daemon, habits, hz):
    hal.behave(habits)
    daemon = start_daemon("--device", "ascend", *QUICK, env=machine.env).wait_until_usable(*NAMES)
    assert [daemon.device(name)["identity"] for name in NAMES] == [
        "davinci63", "davinci100", "davinci1139"]
    assert daemon.device("ascend2")["nominal_hz"] == hz
    assert_all_convert(daemon, moments_over(0.2))


def test_device_that_is_starting_is_tracked_and_then_gives_its_rate(machine, hal, start_daemon):
    hal.behave("all-busy")
    daemon = start_daemon("--device", "ascend", *QUICK, env=machine.env)
    wait_for(lambda: "busy" in (daemon.device("ascend0").get("problem") or ""), "the reason")
    hal.behave("measuring")
    assert daemon.wait_until_usable(*NAMES).device("ascend0")["nominal_hz"] == 10**9
    before = moments_over(0.2)
    assert_all_convert(daemon, before)
    hal.behave("")
    # Stamps in seconds depend on the nominal rate, so one that was far out ends its epoch.
    wait_for(lambda: all(daemon.device(name)["epoch"] == 2 for name in NAMES))
    assert daemon.wait_until_usable(*NAMES).device("ascend0")["nominal_hz"] == 49_999_000
    assert_all_convert(daemon, before + moments_over(0.2), epoch=2)


def test_known_chip_keeps_its_epoch_when_it_gives_its_rate(machine, start_daemon):
    npu = machine.add_ascend(hz=49_999_000)
    npu.set_fault("starting")
    daemon = start_daemon("--device", "ascend", *QUICK, env=machine.env)
    assert daemon.wait_until_usable("ascend0").device("ascend0")["nominal_hz"] == 50_000_000
    npu.set_fault()
    during = moments_over(0.2)
    wait_for(lambda: daemon.device("ascend0")["nominal_hz"] == 49_999_000)
    errors_ns(daemon.wait_until_usable("ascend0"), "ascend0", during, npu.ticks_at)
    assert daemon.device("ascend0")["epoch"] == 1


def test_count_that_has_not_advanced_is_no_reading(hal, shell):
    hal.behave("zeros")
    driver = shell("ascend")
    driver.open()
    replies = [driver.call("read") for _ in range(60)]
    assert {reply.error for reply in replies} <= {0, errno.EAGAIN}
    assert min(reply.ticks for reply in replies if reply.error == 0) > 0


def test_device_that_a_container_holds_is_explained(hal, shell):
    hal.behave("occupied")
    assert "another container" in shell("ascend").call("discover").problem


def test_manager_without_permission_is_named(machine, hal, shell):
    machine.write("dev/davinci_manager", "")
    (machine.root / "dev/davinci_manager").chmod(0o400)
    reply = shell("ascend").call("discover")
    assert reply.error == errno.EACCES
    assert f"no permission on {machine.root}/dev/davinci_manager" in reply.problem


def describe_process(machine, mnt=4026532500, user=4026531837, capabilities=0, init="30 21 8:1",
                     dev="devtmpfs"):
    """By default a sandbox on the host, with no privilege."""
    machine.write("dev/davinci_manager", "")
    machine.write("proc/self/status", f"CapPrm:\t000001ffffffffff\nCapEff:\t{capabilities:016x}")
    machine.write("proc/self/mountinfo", f"305 21 0:5 / /dev rw - {dev} none rw")
    if init:
        machine.write("proc/1/mountinfo", init)
    (machine.root / "proc/self/ns").mkdir()
    for kind, inode in ("mnt", mnt), ("user", user):
        (machine.root / "proc/self/ns" / kind).symlink_to(f"{kind}:[{inode}]")


def assert_calls_hal(driver, expected):
    assert driver.call("discover").error == (0 if expected else errno.EPERM)
    with open(f"/proc/{driver.process.pid}/maps") as maps:
        assert ("libascend_hal" in maps.read()) == expected


@pytest.mark.parametrize("process, is_safe", [
    ({}, False),
    ({"init": None}, False),
    ({"init": "3050 21 8:1", "dev": "tmpfs"}, False),
    ({"init": "305 21 0:5"}, False),
    ({"init": "305 21 0:5", "dev": "tmpfs"}, True),
    *(({"mnt": first, "init": None}, True) for first in (4026531832, 4026531840, 4026531841)),
    ({"capabilities": NEEDED_CAPABILITIES}, True),
    ({"capabilities": NEEDED_CAPABILITIES, "user": 4026532501}, False),
    ({"capabilities": 1 << 21}, False),
    *(({"capabilities": 2**41 - 1 - 2**lacking}, False) for lacking in (0, 24, 37)),
], ids=str)
def test_sandbox_reserves_no_device(machine, hal, shell, process, is_safe):
    describe_process(machine, **process)
    assert_calls_hal(shell("ascend"), is_safe)


def unshared(*options):
    command = ["unshare", "--mount", *options]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make these namespaces")
    return command


@pytest.mark.parametrize("mode", ["ro", "rw"])
def test_read_only_memory_cgroup_takes_privilege_away(machine, hal, shell, mode):
    describe_process(machine, capabilities=NEEDED_CAPABILITIES)
    folder = machine.root / "sys/fs/cgroup/memory"
    folder.mkdir(parents=True)
    script = f'mount -t tmpfs -o {mode} none "$0" && exec "$@"'
    assert_calls_hal(shell("ascend", wrapper=[*unshared("-r"), "sh", "-c", script, folder]),
                     mode == "rw")


def test_real_sandboxes_are_seen_through(machine, hal, shell):
    machine.write("dev/davinci_manager", "")
    (machine.root / "proc").symlink_to("/proc")
    # The root of a user namespace has every capability.
    assert_calls_hal(shell("ascend", wrapper=unshared("-r")), False)
    assert_calls_hal(shell("ascend", wrapper=[*unshared(), *NO_CAPABILITIES]), False)
