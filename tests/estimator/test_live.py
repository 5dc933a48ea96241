"""The real daemon, socket and CLI, against simulated devices that fail on schedule."""

import json
import os
import subprocess
import time

import pytest
from harness import CLI, cli, wait_for

PPM = 20
CLOCKS = {"realtime": time.CLOCK_REALTIME, "monotonic": time.CLOCK_MONOTONIC,
          "raw": time.CLOCK_MONOTONIC_RAW, "boottime": time.CLOCK_BOOTTIME}


def raw_ns():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


def ticks_at(at_ns):
    return at_ns * (10**6 + PPM) // 10**7


class Stamp:
    """What a 100 MHz counter shows now, and when that is on each clock."""

    def __init__(self, zero_ns=0, bits=64):
        self.before = {name: time.clock_gettime_ns(clock) for name, clock in CLOCKS.items()}
        self.ticks = ticks_at(raw_ns() - zero_ns) % 2**bits
        self.after = {name: time.clock_gettime_ns(clock) for name, clock in CLOCKS.items()}

    def check(self, answer, clock="realtime", offset_ns=0):
        assert answer["settled"]
        assert answer["earliest_ns"] <= self.after[clock] + offset_ns
        assert answer["latest_ns"] >= self.before[clock] + offset_ns
        return answer


def convert(daemon, name, stamp, *options):
    done = daemon.cli("convert", "--json", "--device", name, *options, stamp.ticks)
    return stamp.check(json.loads(done.stdout))


def sim(name, **options):
    keys = {"name": name, "ppm": PPM, **options}
    return "--device", "sim:" + ",".join(f"{key}={value}" for key, value in keys.items())


def wait_for_state(daemon, name, *states):
    wait_for(lambda: daemon.device(name).get("state") in states, f"{name} to be {states}")


def run_into_fault(start_daemon, fault, **options):
    """Gives a daemon, a stamp from before the fault, and the fault's time, which has just come."""
    for lead_s in (0.5, 2, 16):
        at_ms = raw_ns() // 10**6 + int(lead_s * 1000)
        at_ns = at_ms * 10**6
        daemon = start_daemon("--period", 0.1, *sim("well"),
                              *sim("ill", origin=at_ms / 1000, **{fault: 0}, **options))
        daemon.wait_until_usable("well")
        wait_for(lambda: daemon.device("ill")["epoch"] or raw_ns() > at_ns)
        stamp = Stamp()
        settled = daemon.cli("convert", "--device", "ill", stamp.ticks, check=False)
        if settled.returncode == 0 and raw_ns() < at_ns:
            wait_for(lambda: raw_ns() > at_ns)
            return daemon, stamp, at_ns
    pytest.fail("the daemon never settled before the fault was due")


def test_a_read_that_never_returns_stops_nothing_else(start_daemon):
    daemon, before, _ = run_into_fault(start_daemon, "hang")
    wait_for_state(daemon, "ill", "failing")
    convert(daemon, "ill", before)
    convert(daemon, "well", Stamp())
    late = daemon.cli("convert", "--json", "--device", "ill", Stamp().ticks + 10**10, check=False)
    assert late.returncode == 1 and "earliest_ns" not in late.stdout
    daemon.stop()


@pytest.mark.parametrize("fault", ["vanish", "stick", "ones"])
def test_a_device_that_fails_and_returns_keeps_its_epoch(start_daemon, fault):
    daemon, before, at_ns = run_into_fault(start_daemon, fault, **{"for": 0.5})
    during = Stamp()
    wait_for(lambda: daemon.device("ill")["knot"]["ticks"] > ticks_at(at_ns + 5 * 10**8))
    for stamp in (before, during, Stamp()):
        assert convert(daemon, "ill", stamp)["epoch"] == 1
    wait_for_state(daemon, "ill", "tracking")


def test_a_reset_starts_an_epoch_and_keeps_the_old_one(start_daemon):
    daemon, before, at_ns = run_into_fault(start_daemon, "reset")
    wait_for(lambda: daemon.device("ill")["epoch"] == 2, "the second epoch")
    assert convert(daemon, "ill", Stamp(zero_ns=at_ns))["epoch"] == 2
    assert convert(daemon, "ill", before)["epoch"] == 1


def test_a_lie_that_was_believed_becomes_an_error(start_daemon):
    daemon, before, at_ns = run_into_fault(start_daemon, "lie", by=100, **{"for": 1})
    over = range(ticks_at(at_ns + 10**9), ticks_at(at_ns + 90 * 10**9))
    wait_for(lambda: daemon.device("ill")["knot"]["ticks"] in over, "a true knot")
    convert(daemon, "ill", before, "--epoch", 1)
    convert(daemon, "ill", Stamp())
    false_ticks = ticks_at(at_ns + 100_500_000_000)
    assert daemon.cli("convert", "--device", "ill", "--epoch", 2, false_ticks,
                      check=False).stdout == "error\n"


def test_a_counter_that_sleeps_is_named_and_converts_once_settled(start_daemon):
    cycle_ns, awake_ns = 13_700_000, 2_329_000
    daemon = start_daemon("--period", 0.1, *sim("nap", awake=0.17, cycle=cycle_ns / 1e9))
    wait_for(lambda: "stops" in (daemon.device("nap").get("problem") or ""), "the notice")
    assert "keep its clock running" in daemon.cli("status").stdout
    # Not this machine's Vulkan drivers, whose leaks a sanitizer would put down to us.
    advice = cli("doctor", env={**daemon.env, "VK_ICD_FILENAMES": "/none"}, check=False).stdout
    assert "keep its clock running" in advice
    for _ in range(5):
        stamp, now_ns = Stamp(), raw_ns()
        stamp.ticks = ticks_at(now_ns // cycle_ns * awake_ns + min(now_ns % cycle_ns, awake_ns))
        stamp.after = Stamp().after
        wait_for(lambda: daemon.device("nap")["knot"]["ticks"] > stamp.ticks, "a later knot")
        convert(daemon, "nap", stamp, "--near", "now")


def test_a_device_that_comes_late_is_taken_up(start_daemon):
    started_ns = raw_ns()
    daemon = start_daemon("--period", 0.1, *sim("late", late=0.5))
    daemon.wait_until_usable("late")
    assert raw_ns() > started_ns + 5 * 10**8
    convert(daemon, "late", Stamp())


def test_stamps_from_while_the_daemon_was_down_convert_afterwards(start_daemon):
    daemon = start_daemon(*sim("wide"), *sim("narrow", bits=24))
    daemon.wait_until_usable("wide", "narrow")
    wait_for_state(daemon, "narrow", "tracking")
    daemon.kill()
    wide, narrow = Stamp(), Stamp(bits=24)
    wait_for(lambda: raw_ns() > narrow.after["raw"] + 4 * 10**8, "two wraps")
    daemon.start().wait_until_usable("wide", "narrow")
    assert convert(daemon, "wide", wide)["epoch"] == 1
    assert convert(daemon, "narrow", narrow, "--near", narrow.after["realtime"])["epoch"] == 1


def test_a_wrong_nominal_rate_is_logged_once(start_daemon):
    daemon = start_daemon("--period", 0.1, *sim("fast", hz="1e5", ppm=999_020_000))
    wait_for(lambda: "not at its nominal 100000 Hz" in daemon.log(), "the notice")
    resyncs = daemon.device("fast")["resyncs"]
    wait_for(lambda: daemon.device("fast")["resyncs"] > resyncs + 2)
    convert(daemon, "fast", Stamp())
    assert daemon.log().count("not at its nominal") == 1


# Only a child enters the namespace: older kernels leave a process outside it across exec.
UNSHARE = ["unshare", *([] if os.geteuid() == 0 else ["--user", "--map-root-user"]), "--time",
           "--monotonic", "1000", "--boottime", "5000", "--fork", "--kill-child"]
OFFSETS_NS = {"realtime": 0, "monotonic": 10**12, "raw": 10**12, "boottime": 5 * 10**12}


@pytest.mark.parametrize("who", ["client", "daemon"])
def test_either_side_may_be_in_another_time_namespace(start_daemon, who):
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a time namespace")
    daemon = start_daemon(*sim("dut")).wait_until_usable("dut")
    if who == "daemon":
        daemon.stop()
        command = daemon.command()
        daemon.command = lambda: [*UNSHARE, *command]
        daemon.start().wait_until_usable("dut")
    stamp = Stamp()
    for clock, offset_ns in OFFSETS_NS.items():
        output = subprocess.check_output(
            [*(UNSHARE if who == "client" else []), CLI, "convert", "--json", "--device", "dut",
             "--clock", clock, str(stamp.ticks)], env={**os.environ, **daemon.env})
        answer = stamp.check(json.loads(output), clock, offset_ns if who == "client" else 0)
        assert answer["epoch"] == 1 and answer["latest_ns"] - answer["earliest_ns"] < 10**9
    # unshare passes no other signal on.
    daemon.kill()
