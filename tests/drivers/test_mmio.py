"""The mmio driver on plain files. test_counters_guest.py has it on emulated hardware."""

import errno
import os
import subprocess

import pytest

from harness import DAEMON, wait_for
from test_contract import assert_truthful
from test_live import QUICK, wait_for_state

PAGE = os.sysconf("SC_PAGESIZE")
BYTES = bytes.fromhex("0102030405060708")


@pytest.fixture
def bar(machine):
    machine.write("card/resource", "0xfe000000 0xfe00ffff 0x200\n0xfe100100 0xfe1001ff 0x200")
    (machine.root / "card/resource0").write_bytes(bytes(PAGE - 4) + BYTES + bytes(4) + BYTES)
    return machine.root / "card/resource0"


@pytest.mark.parametrize("options, bits, ticks", [
    (f"offset={PAGE + 8}", 32, 0x04030201),
    (f"offset={PAGE + 8:#x},width=64", 64, 0x0807060504030201),
    (f"offset={PAGE + 9},width=8", 8, 0x02),
    (f"offset={PAGE - 4},high={PAGE}", 64, 0x0807060504030201),
    (f"offset={PAGE},high={PAGE - 4},big_endian=1", 64, 0x0102030405060708),
    (f"offset={PAGE + 8},high={PAGE + 12},width=16", 32, 0x06050201),
    (f"offset={PAGE + 8},bits=24", 24, 0x030201),
    (f"offset={PAGE + 8},bits=24,down=1", 24, 0xfcfdfe),
])
def test_registers_are_put_together(bar, shell, options, bits, ticks):
    driver = shell(f"mmio:path={bar},{options}")
    assert (driver.open().bits, driver.must("read").ticks) == (bits, ticks)
    with open(f"/proc/{driver.process.pid}/maps") as maps:
        assert [line.split()[1] for line in maps if str(bar) in line] == ["r--s"]


def test_small_bar_is_found_within_its_page(bar, shell):
    bar.with_name("resource1").write_bytes(bytes(0x100) + BYTES)
    driver = shell(f"mmio:path={bar.with_name('resource1')},offset=4")
    driver.open()
    assert driver.must("read").ticks == 0x08070605


def test_pair_is_never_torn(machine, shell):
    # The low word wraps every few microseconds.
    counter = machine.add_mmio(hz=2 * 10**10, options="width=16,high=2")
    driver = shell(counter.spec, **counter.env)
    driver.open()
    readings = [reply for reply in (driver.call("read") for _ in range(500)) if not reply.error]
    assert len(readings) > 100
    for reading in readings:
        assert_truthful(reading, lambda ns: counter.ticks_at(ns) % 2**32)


def test_sleeping_or_lost_card_gives_no_reading(machine, bar, shell):
    driver = shell(f"mmio:path={bar},offset=0")
    driver.open()
    with bar.open("r+b") as file:
        file.write(b"\xff" * 4)
    assert "all ones" in driver.call("read").problem
    machine.write("card/power/runtime_status", "suspended")
    assert "power state is 'suspended'" in driver.call("read").problem
    bar.parent.rename(machine.root / "old")
    bar.parent.mkdir()
    assert "card was removed" in driver.call("read").problem


@pytest.mark.parametrize("options, error, cause", [
    (f"offset={PAGE + 16}", errno.EINVAL, f"has only {PAGE + 16:#x} bytes"),
    ("offset=0,map=1", errno.EINVAL, "map is for UIO devices"),
])
def test_register_that_is_not_there_is_named(bar, shell, options, error, cause):
    reply = shell(f"mmio:path={bar},{options}").call("open 0")
    assert reply.error == error and cause in reply.problem


@pytest.mark.parametrize("options, cause", [
    ("offset=0", "needs path= and offset="), ("path=x", "needs path= and offset="),
    ("path=x,offset=2", "a multiple of 4"), ("path=x,offset=0,high=6", "a multiple of 4"),
    ("path=x,offset=0,width=24", "width must be"),
    ("path=x,offset=0,high=8,width=64", "width must"),
    ("path=x,offset=4,high=4", "same register"), ("path=x,offset=0,bits=48", "do not fit"),
])
def test_settings_that_cannot_work_are_refused(options, cause):
    done = subprocess.run([DAEMON, "--check-config", "--config", os.devnull, "--device",
                           f"mmio:{options}"], text=True, capture_output=True)
    assert done.returncode == 2 and cause in done.stderr


def test_bus_error_fails_that_device_alone(bar, start_daemon):
    daemon = start_daemon("--device", "host", "--device", f"mmio:path={bar},offset={PAGE}", *QUICK)
    for _ in range(2):
        os.truncate(bar, 2 * PAGE)
        wait_for(lambda: str(bar) in open(f"/proc/{daemon.process.pid}/maps").read(), "the mapping")
        faults = daemon.device("mmio0")["failed_reads"]
        os.truncate(bar, 0)
        wait_for(lambda: daemon.device("mmio0")["failed_reads"] > faults, "the fault")
        wait_for_state(daemon, "mmio0", "failing")
    assert "bus error" in daemon.log()
    daemon.wait_until_usable("host")
