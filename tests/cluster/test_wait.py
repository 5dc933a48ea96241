"""`timesync wait`."""

import subprocess

import pytest
from harness import CLI, PATIENCE_S


def test_it_waits_for_the_daemon_and_then_for_the_device(start_daemon):
    daemon = start_daemon("--device", "sim:name=npu,late=0.6", "--device", "host")
    daemon.stop()
    waiting = subprocess.Popen([CLI, "wait", "--device", "npu"], env=daemon.env)
    daemon.start()
    assert waiting.wait(2 * PATIENCE_S) == 0
    assert daemon.device("npu")["state"] in ("warming-up", "tracking")


@pytest.mark.parametrize("devices, cause", [
    (["never"], "never does not convert"),
    (["host", "typo"], "no device 'typo'; the daemon has: host, never"),
])
def test_it_gives_up_and_says_why(start_daemon, devices, cause):
    daemon = start_daemon("--device", "sim:name=never,late=1000", "--device", "host")
    daemon.cli("wait", "--device", "host")
    done = daemon.cli("wait", "--timeout", "100ms", *(f"--device={name}" for name in devices),
                      check=False)
    assert done.returncode == 1 and cause in done.stderr


def test_with_none_named_one_device_is_enough(start_daemon):
    daemon = start_daemon("--device", "sim:name=never,late=1000")
    assert daemon.cli("wait", "--timeout", "100ms", check=False).returncode == 1
    assert start_daemon("--device", "sim:late=1000", "--device", "host").cli("wait").stdout == ""


def test_the_pages_of_a_dead_daemon_do_not_count(start_daemon):
    daemon = start_daemon("--device", "host").wait_until_usable("host")
    daemon.kill()
    done = daemon.cli("wait", "--timeout", "100ms", check=False)
    assert done.returncode == 1 and "not running" in done.stderr
