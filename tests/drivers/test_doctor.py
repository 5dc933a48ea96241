"""`timesync doctor`."""

import json
import os
import subprocess

from harness import CLI, cli, wait_for
from machine import UNPRIVILEGED


def doctor(machine, *args, **env):
    """Runs it where there is no daemon."""
    return subprocess.run([*UNPRIVILEGED, CLI, "doctor", "--runtime-dir", machine.root, *args],
                          env={**os.environ, **machine.env, **env}, text=True,
                          stdout=subprocess.PIPE, check=True).stdout


def by_name(items):
    return {item["name"]: item for item in items}


def test_says_why_a_driver_found_nothing(machine):
    clock = machine.add_ptp()
    clock.node.chmod(0)
    (machine.root / "lib").mkdir()
    (machine.root / "lib/libvulkan.so.1").write_text("")
    text = doctor(machine, LD_LIBRARY_PATH=str(machine.root / "lib"))
    for words in ("ascend  none: no library: libascend_hal.so", "vulkan  none: no library",
                  "nvidia  none: the nvidia kernel module is not loaded",
                  f"ptp     none: no permission on {clock.node}", "host    1 found",
                  "the daemon is not running"):
        assert words in text


def test_opens_devices_only_on_request(machine):
    gpu = machine.add_nvidia()
    machine.add_ascend().set_fault("stale")
    drivers = by_name(json.loads(doctor(machine, "--json"))["drivers"])
    assert drivers["nvidia"]["found"] == [
        {"identity": gpu.pci_address, "pci_address": gpu.pci_address, "node": str(gpu.node)}]
    drivers = by_name(json.loads(doctor(machine, "--json", "--probe"))["drivers"])
    assert drivers["nvidia"]["found"][0]["probe"]["uuid"] == gpu.uuid
    assert "old count" in drivers["ascend"]["found"][0]["probe"]["problem"]


def test_escapes_what_a_device_calls_itself(machine):
    machine.write(machine.add_ptp().sysfs / "clock_name", "\x1b[2J")
    text = doctor(machine, "--probe")
    assert "\\x1b[2J" in text and "\x1b" not in text


def test_names_the_widest_part_of_each_bound(machine, start_daemon):
    widest = {"slow": "reads_ns", "coarse": "step_ns", "restless": "wander_ns"}
    daemon = start_daemon("--period", "0.1", "--device", "sim:name=slow,delay=0.002,burst=4",
                          "--device", "sim:name=coarse,hz=1000,bits=16",
                          "--device", "sim:name=restless,wander_ppb=50000000",
                          "--device", "sim:name=missing,late=1000")
    env = {**machine.env, **daemon.env}

    def bounds():
        devices = by_name(json.loads(cli("doctor", "--json", env=env).stdout)["devices"])
        assert devices.pop("missing")["bound"] is None
        found = {name: device["bound"] for name, device in devices.items()}
        return all(found[name] and found[name]["widest"] == widest[name]
                   for name in widest) and found

    daemon.wait_until_usable(*widest)
    for bound in wait_for(bounds, "each bound to show its cause").values():
        assert bound["settled_ns"] == sum(bound[key] for key in (*widest.values(), "host_clock_ns"))
    text = cli("doctor", env=env).stdout
    assert "the simulated device is not there" in text and text.count("Widest: ") == 3


def test_does_not_blame_the_reads_for_a_slow_counter(machine, start_daemon):
    # A longer burst may show the slow rate by itself, which rules sleep out.
    daemon = start_daemon("--device", "sim:name=slow,hz=1e6,ppm=-300000,burst=2")
    env = {**machine.env, **daemon.env}

    def wide_bound():
        bound = json.loads(cli("doctor", "--json", env=env).stdout)["devices"][0]["bound"]
        return bound and bound["settled_ns"] > 10**7 and bound

    bound = wait_for(wide_bound, "a bound that allows for sleep")
    assert bound["widest"] == "speed_ns" and "hz=" in bound["advice"]
    assert bound["reads_ns"] < 10**6
