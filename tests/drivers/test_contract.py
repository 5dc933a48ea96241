"""What drivers/common/driver.h promises the daemon, checked in the same way for every driver."""

import errno
import subprocess
from types import SimpleNamespace

import pytest

from harness import wait_for
from machine import SHELL, lavapipe_env, open_files, raw_ns

HARDWARE = ["ascend", "nvidia", "amdgpu", "ptp", "vulkan"]
# For each: the error of a read, where EAGAIN leaves the counter open.
FAULTS = [
    ("ascend", "stale", errno.EAGAIN),
    ("ascend", "foreign-count", errno.EAGAIN),
    ("ascend", "busy", errno.EAGAIN),
    ("ascend", "in-reset", errno.EIO),
    ("ascend", "denied", errno.EACCES),
    ("nvidia", "zero", errno.EAGAIN),
    ("nvidia", "all-ones", errno.EIO),
    ("nvidia", "in-reset", errno.EIO),
    ("amdgpu", "zero", errno.EAGAIN),
    ("amdgpu", "all-ones", errno.EIO),
    ("amdgpu", "error", errno.EIO),
    ("ptp", "busy", errno.EAGAIN),
    ("ptp", "error", errno.EIO),
    ("vulkan", "lost", errno.ENODEV),
]
# Counters that need no stand-in: the spec, and their value at a CLOCK_MONOTONIC_RAW time if known.
OTHERS = {
    "host": ("host", None),
    "host-raw": ("host:raw=1", lambda ns: ns),
    "sim": ("sim:hz=1e6,ppm=250000,bits=32", lambda ns: ns // 800 % 2**32),
    "lavapipe": ("vulkan", None),
}


@pytest.fixture(params=[*HARDWARE, *OTHERS, "agent", "mmio"])
def rig(request, machine, shell):
    if request.param == "agent":
        board = request.getfixturevalue("board")
        return SimpleNamespace(ticks_at=board.ticks_at, driver=shell(board.spec))
    if request.param == "mmio":
        counter = machine.add_mmio()
        return SimpleNamespace(ticks_at=counter.ticks_at, driver=shell(counter.spec, **counter.env))
    if request.param in HARDWARE:
        return SimpleNamespace(ticks_at=machine.add(request.param).ticks_at,
                               driver=shell(request.param))
    spec, ticks_at = OTHERS[request.param]
    env = lavapipe_env() if request.param == "lavapipe" else {}
    return SimpleNamespace(ticks_at=ticks_at, driver=shell(spec, **env))


def assert_truthful(reading, ticks_at):
    assert reading.start_ns <= reading.before_ns <= reading.after_ns <= reading.end_ns
    if ticks_at:
        # Each pair of outer clock reads is ordered so that it can only widen the bracket.
        earliest_raw_ns = reading.end_raw_ns - (reading.end_ns - reading.before_ns)
        latest_raw_ns = reading.start_raw_ns + (reading.after_ns - reading.start_ns)
        step = max(reading.step, 32)
        least, most = ticks_at(earliest_raw_ns) - step, ticks_at(latest_raw_ns) + 1
        wrapped = most < least and (least <= reading.ticks or reading.ticks <= most)
        assert least <= reading.ticks <= most or wrapped


def test_no_driver_is_left_out():
    drivers = subprocess.run([SHELL], check=True, text=True, capture_output=True).stdout.split()
    assert set(drivers) == {*HARDWARE, "host", "sim", "agent", "mmio"}


def test_brackets_hold_the_truth(rig):
    traits = rig.driver.open()
    assert traits.model and traits.hz > 0
    for _ in range(100):
        reading = rig.driver.must("read")
        assert reading.ticks < 2**traits.bits
        assert_truthful(reading, rig.ticks_at)


def test_counter_goes_on_across_a_reopen_near_its_nominal_rate(rig):
    hz = rig.driver.open().hz
    first = rig.driver.must("read")
    rig.driver.must("close")
    wait_for(lambda: raw_ns() > first.end_raw_ns + 10**7)
    bits = rig.driver.open().bits
    last = rig.driver.must("read")
    elapsed_ns = (last.ticks - first.ticks) % 2**bits / hz * 1e9
    assert 0.99 * (last.start_raw_ns - first.end_raw_ns) < elapsed_ns
    assert elapsed_ns < 1.26 * (last.end_raw_ns - first.start_raw_ns)


def test_nothing_stays_open_after_discovery_or_close(rig):
    rig.driver.must("close")
    files = open_files(rig.driver.process.pid)
    rig.driver.must("discover")
    assert open_files(rig.driver.process.pid) == files
    rig.driver.open()
    rig.driver.must("close")
    assert open_files(rig.driver.process.pid) == files


@pytest.mark.parametrize("name", HARDWARE)
def test_absence_is_explained_and_hot_plug_is_seen(machine, shell, name):
    driver = shell(name)
    reply = driver.call("discover")
    assert reply.error == errno.ENODEV and reply.problem
    machine.add(name, 0, 0x10)
    assert driver.must("discover").count == 1
    machine.add(name, 1, 0x20)
    found = driver.must("discover")
    assert found.count == 2 and found.identity0 != found.identity1


@pytest.mark.parametrize("name, fault, error", FAULTS)
def test_fault_is_an_error_and_passes(machine, shell, name, fault, error):
    device = machine.add(name)
    driver = shell(name)
    driver.open()
    good = driver.must("read")
    device.set_fault(fault)
    wait_for(lambda: raw_ns() > good.end_raw_ns + 10**7, "the pause between two bursts")
    for _ in range(3):
        reply = driver.call("read")
        assert reply.error == error and reply.problem
    device.set_fault()
    if error != errno.EAGAIN:
        driver.must("close")
        driver.open()
    assert_truthful(driver.must("read"), device.ticks_at)


@pytest.mark.parametrize("name, fault, error", [
    ("ascend", "in-reset", errno.EIO), ("nvidia", "denied", errno.EACCES),
    ("amdgpu", "error", errno.EIO), ("vulkan", "lost", errno.ENODEV)])
def test_failed_open_holds_nothing(machine, shell, name, fault, error):
    machine.add(name).set_fault(fault)
    driver = shell(name)
    driver.must("discover")
    reply = driver.call("open 0")
    assert reply.error == error and reply.problem
    assert machine.nodes_held_by(driver.process.pid) == []


@pytest.mark.parametrize("name", HARDWARE)
def test_unplugged_device_is_gone(machine, shell, name):
    device = machine.add(name)
    driver = shell(name)
    driver.open()
    device.unplug()
    assert driver.call("read").error == errno.ENODEV
    driver.must("close")
    assert driver.call("open 0").error == errno.ENODEV


def test_board_that_is_switched_off_is_gone(board, shell):
    driver = shell(board.spec)
    driver.open()
    board.process.communicate()
    reply = driver.call("read")
    assert reply.error not in (0, errno.EAGAIN) and reply.problem
    driver.must("close")
    reply = driver.call("open 0")
    assert reply.error and reply.problem


def test_simulated_device_vanishes_like_a_real_one(shell):
    for lead_s in (0.2, 2, 20):
        driver = shell(f"sim:origin={raw_ns() / 1e9 + lead_s},vanish=0,for=1000")
        if driver.call("open 0").error == 0:
            break
    assert wait_for(lambda: driver.call("read").error) == errno.ENODEV
    driver.must("close")
    assert driver.call("open 0").error == errno.ENODEV


@pytest.mark.parametrize("name", HARDWARE)
def test_open_follows_the_device_when_its_ordinal_changes(machine, shell, name):
    device = machine.add(name, 1, 0x20)
    driver = shell(name)
    driver.must("discover")
    # Ascend numbers the devices that there are; the others' nodes can change hands.
    if name == "ascend":
        machine.add(name, 0, 0x10).restart()
    else:
        device.unplug()
        machine.add(name, 1, 0x10).restart()
        device = machine.add(name, 2, 0x20)
    driver.must("open 0")
    assert_truthful(driver.must("read"), device.ticks_at)


@pytest.mark.parametrize("name", ["nvidia", "amdgpu", "ptp"])
def test_node_without_permission_is_named(machine, shell, name):
    locked = machine.add(name, 0, 0x10)
    locked.node.chmod(0o400 if name != "ptp" else 0)
    driver = shell(name)
    reply = driver.call("discover")
    assert reply.error == errno.EACCES and f"no permission on {locked.node}" in reply.problem
    usable = machine.add(name, 1, 0x20)
    reply = driver.must("discover")
    assert (reply.count, reply.pci_address0) == (1, usable.pci_address)
    assert str(locked.node) in reply.problem
