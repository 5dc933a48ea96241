"""The real daemon, library and CLI on a machine of stand-ins, and on lavapipe."""

import math
import time
from collections import namedtuple
from pathlib import Path

import pytest

from harness import cli, wait_for
from machine import NS_PER_S, lavapipe_env

# A value of some clock, read between two CLOCK_REALTIME reads.
Moment = namedtuple("Moment", "before_ns clock_ns after_ns")
Answer = namedtuple("Answer", "ns earliest_ns latest_ns")
AUTOMATIC = ["ascend", "nvidia", "amdgpu"]
QUICK = ["--period", "0.05"]


def moment(clock=time.CLOCK_MONOTONIC_RAW):
    tries = (Moment(time.time_ns(), time.clock_gettime_ns(clock), time.time_ns())
             for _ in range(50))
    return min(tries, key=lambda one: one.after_ns - one.before_ns)


def moments_over(seconds, clock=time.CLOCK_MONOTONIC_RAW):
    moments = [moment(clock)]
    while moments[-1].clock_ns - moments[0].clock_ns < seconds * NS_PER_S:
        time.sleep(seconds / 200)
        moments.append(moment(clock))
    return moments


def middle_ns(one):
    return (one.before_ns + one.after_ns) // 2


def rms(errors):
    return math.sqrt(sum(error**2 for error in errors) / len(errors))


def convert(daemon, name, ticks, *options):
    done = daemon.cli("convert", "--device", name, "--bounds", *options, *ticks)
    return [Answer(*map(int, line.split())) for line in done.stdout.splitlines()]


def errors_ns(daemon, name, moments, ticks_at):
    """Converts what the counter showed at each moment, and checks every bound."""
    answers = convert(daemon, name, [ticks_at(one.clock_ns) for one in moments])
    for one, answer in zip(moments, answers, strict=True):
        assert answer.earliest_ns <= one.after_ns and one.before_ns <= answer.latest_ns
    return [answer.ns - middle_ns(one) for one, answer in zip(moments, answers)]


def assert_converts(daemon, name, device):
    errors_ns(daemon, name, [moment()], device.ticks_at)


def wait_for_state(daemon, name, *states):
    wait_for(lambda: daemon.device(name).get("state") in states, f"{name} to be {states}")


def names(daemon):
    return sorted(device["name"] for device in daemon.status()["devices"])


def test_ascend_is_200_times_closer_than_one_anchor_every_7_s(machine, start_daemon):
    npu = machine.add_ascend()
    daemon = start_daemon("--device", "ascend", env=machine.env).wait_until_usable("ascend0")
    moments = moments_over(7)
    ours_ns = rms(errors_ns(daemon, "ascend0", moments, npu.ticks_at))

    # The other method is given a perfect anchor.
    anchor = moments[0]
    anchored_ns = rms([
        (npu.ticks_at(one.clock_ns) - npu.ticks_at(anchor.clock_ns)) * NS_PER_S / npu.hz
        - (middle_ns(one) - middle_ns(anchor))
        for one in moments if one.clock_ns - anchor.clock_ns < 7 * NS_PER_S])
    print(f"RMS error {ours_ns:.0f} ns; with one anchor {anchored_ns:.0f} ns")
    assert 200 * ours_ns <= anchored_ns


def test_lavapipe_stamps_convert_within_200_ns(start_daemon):
    daemon = start_daemon("--device", "vulkan", *QUICK, env=lavapipe_env())
    daemon.wait_until_usable("vulkan0")
    # Lavapipe's counter is CLOCK_MONOTONIC, so on that clock each value is its own true time.
    moments = moments_over(0.5, time.CLOCK_MONOTONIC)
    stamps = [one.clock_ns for one in moments]
    answers = list(zip(stamps, convert(daemon, "vulkan0", stamps, "--clock", "monotonic"),
                       strict=True))
    assert all(answer.earliest_ns <= stamp <= answer.latest_ns for stamp, answer in answers)
    worst_ns = max(abs(answer.ns - stamp) for stamp, answer in answers)
    print(f"worst error {worst_ns} ns")
    assert worst_ns <= 200
    errors_ns(daemon, "vulkan0", moments, lambda ns: ns)


def test_bare_machine_starts_cleanly_on_host(machine, start_daemon):
    env = {"TIMESYNC_DEVICE_ROOT": str(machine.root), "LD_LIBRARY_PATH": "",
           "ASCEND_HOME_PATH": str(machine.root)}
    daemon = start_daemon(env=env).wait_until_usable("host")
    assert names(daemon) == ["host"]
    assert daemon.cli("status").stderr == "" and daemon.device("host")["problem"] is None
    wait_for(lambda: all(f" {driver}: " in daemon.log() for driver in AUTOMATIC), "each reason")


def test_mixed_fleet_needs_no_configuration(machine, start_daemon):
    devices = {f"{driver}0": machine.add(driver) for driver in AUTOMATIC}
    machine.add_ptp().set_fault("suspended")
    daemon = start_daemon(*QUICK, env=machine.env).wait_until_usable("host", *devices)
    assert names(daemon) == sorted(["host", *devices])
    for name, device in devices.items():
        assert_converts(daemon, name, device)
    for gpu in devices["nvidia0"], devices["amdgpu0"]:
        for alias in gpu.uuid, gpu.pci_address, gpu.pci_address.upper():
            assert_converts(daemon, alias, gpu)


def test_rationed_ptp_clock_is_tracked_on_single_readings(machine, start_daemon):
    clock = machine.add_ptp()
    machine.write(clock.sysfs / "clock_name", "ena-ptp-05")
    daemon = start_daemon("--device", "ptp", *QUICK, env=machine.env).wait_until_usable("ptp0")
    errors_ns(daemon, "ptp0", moments_over(0.2), clock.ticks_at)


def test_ptp_clock_is_left_alone_while_its_card_sleeps(machine, start_daemon):
    clock = machine.add_ptp()
    machine.set_power(clock, "suspended")
    daemon = start_daemon("--device", "ptp", *QUICK, env=machine.env)
    wait_for(lambda: "power/control" in (daemon.device("ptp0").get("problem") or ""), "the advice")
    assert "power state" in cli("doctor", "--probe", env={**machine.env, **daemon.env}).stdout
    machine.set_power(clock, "active")
    assert_converts(daemon.wait_until_usable("ptp0"), "ptp0", clock)


@pytest.mark.parametrize("fault, options", [
    ("", {"pci_id": 0x20b0}), ("", {"age_ns": NS_PER_S}), ("page-refused", {"branch": "535"}),
    ("slow", {"error_ppb": 3400, "pci_id": 0x15f8})],
    ids=["finer-step", "not-wall-time", "short-bursts", "slow-call"])
def test_nvidia_bounds_hold_for_stamps_of_any_fineness(machine, start_daemon, fault, options):
    gpu = machine.add_nvidia(**options)
    gpu.set_fault(fault)
    daemon = start_daemon("--device", "nvidia", *QUICK, env=machine.env)
    daemon.wait_until_usable("nvidia0")
    moments = moments_over(0.2)
    for step in 32, daemon.device("nvidia0")["step_ticks"]:
        errors_ns(daemon, "nvidia0", moments, lambda ns: gpu.ticks_at(ns) // step * step)


def test_narrow_vulkan_counter_converts_by_uuid(machine, start_daemon):
    gpu = machine.add_vulkan()
    daemon = start_daemon("--device", "vulkan", *QUICK, env=machine.env)
    assert_converts(daemon.wait_until_usable("vulkan0"), gpu.uuid, gpu)


def test_hot_plugged_devices_come_and_go(machine, start_daemon):
    daemon = start_daemon(*QUICK, env=machine.env).wait_until_usable("host")
    devices = {f"{driver}0": machine.add(driver) for driver in AUTOMATIC}
    # Nothing tells the daemon: its periodic scan has to find them.
    daemon.wait_until_usable(*devices)
    earlier = moment()
    for name, device in devices.items():
        assert_converts(daemon, name, device)
        device.unplug()
    for name, device in devices.items():
        wait_for_state(daemon, name, "absent", "failing")
    wait_for(lambda: not machine.nodes_held_by(daemon.process.pid), "the nodes to be closed")
    errors_ns(daemon, "nvidia0", [earlier], devices["nvidia0"].ticks_at)


def test_names_outlast_a_change_of_ordinals(machine, start_daemon):
    gpus = [machine.add_nvidia(0, 0x20), machine.add_nvidia(1, 0x30)]
    daemon = start_daemon("--device", "nvidia", *QUICK, env=machine.env)
    daemon.wait_until_usable("nvidia0", "nvidia1").stop()
    for gpu in gpus:
        gpu.unplug()
    gpus = {"nvidia2": machine.add_nvidia(0, 0x10), "nvidia1": machine.add_nvidia(1, 0x30),
            "nvidia0": machine.add_nvidia(2, 0x20)}
    daemon.start().wait_until_usable(*gpus)
    assert {name: daemon.device(name)["identity"] for name in gpus} == {
        name: gpu.uuid for name, gpu in gpus.items()}


def test_release_closes_every_handle_and_resume_carries_on(machine, start_daemon):
    devices = {f"{driver}0": machine.add(driver) for driver in [*AUTOMATIC, "ptp"]}
    devices["vulkan0"] = machine.add_vulkan(1)
    specs = [word for name in devices for word in ("--device", name[:-1])]
    daemon = start_daemon(*specs, *QUICK, env=machine.env).wait_until_usable(*devices)
    assert len(machine.nodes_held_by(daemon.process.pid)) >= 5

    daemon.cli("release", *devices)
    devices["ascend0"].set_fault("counted")
    during = moments_over(0.3)
    assert machine.nodes_held_by(daemon.process.pid) == []
    assert devices["ascend0"].reads() == 0
    assert {daemon.device(name)["state"] for name in devices} == {"released"}

    daemon.cli("resume", *(getattr(device, "uuid", name) for name, device in devices.items()))
    daemon.wait_until_usable(*devices)
    assert devices["ascend0"].reads() > 0
    for name, device in devices.items():
        errors_ns(daemon, name, during, device.ticks_at)
        assert daemon.device(name)["epoch"] == 1


def test_release_destroys_a_real_vulkan_device(start_daemon):
    daemon = start_daemon("--device", "vulkan", *QUICK, env=lavapipe_env())

    def has_driver():
        return "libvulkan_lvp" in Path(f"/proc/{daemon.process.pid}/maps").read_text()

    daemon.wait_until_usable("vulkan0")
    assert has_driver()
    daemon.cli("release", "vulkan0")
    assert not has_driver()
    daemon.cli("resume", "vulkan0")
    daemon.wait_until_usable("vulkan0")


def test_amdgpu_counter_that_restarts_is_a_new_epoch(machine, start_daemon):
    gpu = machine.add_amdgpu()
    machine.write(f"sys/bus/pci/devices/{gpu.pci_address}/power/control", "auto")
    daemon = start_daemon("--device", "amdgpu", *QUICK, env=machine.env)
    assert "powering down" in daemon.wait_until_usable("amdgpu0").device("amdgpu0")["problem"]
    assert "powering down" in daemon.log()
    gpu.restart()
    wait_for(lambda: daemon.device("amdgpu0")["epoch"] == 2, "the second epoch")
    assert_converts(daemon.wait_until_usable("amdgpu0"), "amdgpu0", gpu)


@pytest.mark.parametrize("driver, fault, words", [("ascend", "stale", "old count"),
                                                  ("nvidia", "all-ones", "lost")])
def test_failure_that_looks_like_success_moves_no_answer(machine, start_daemon, driver, fault,
                                                         words):
    device, name = machine.add(driver), f"{driver}0"
    daemon = start_daemon("--device", driver, *QUICK, env=machine.env).wait_until_usable(name)
    device.set_fault(fault)
    wait_for_state(daemon, name, "failing")
    wait_for(lambda: words in daemon.device(name)["problem"], "the cause to be named")
    during = moments_over(0.1)
    device.set_fault()
    errors_ns(daemon.wait_until_usable(name), name, during, device.ticks_at)
    assert daemon.device(name)["epoch"] == 1
