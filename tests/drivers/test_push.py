"""`timesync push`, with the real daemon. The counter is CLOCK_MONOTONIC_RAW in microseconds."""

import fcntl
import os
import signal
import subprocess
import termios
import time

import pytest

from harness import CLI, PATIENCE_S, wait_for
from test_live import errors_ns, moment

HEADER = "before_ns,ticks,after_ns\n"


def row(shape="{},{},{}\n", unit_ns=1, bits=64):
    before_ns, raw_ns, after_ns = moment()
    return shape.format(before_ns // unit_ns, raw_ns // 1000 % 2**bits, after_ns // unit_ns)


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--device", "host")


@pytest.fixture
def start_push(daemon):
    pushes = []

    def start(*options):
        pushes.append(subprocess.Popen([CLI, "push", "--device", "probe", "--hz", "1e6", *options],
                                       stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                       bufsize=1, env={**os.environ, **daemon.env}))
        return pushes[-1]

    yield start
    for push in pushes:
        push.kill()


def feed_until_usable(daemon, push, line=row):
    def is_usable():
        push.stdin.write(line())
        return daemon.device("probe").get("state") in ("warming-up", "tracking")

    wait_for(is_usable, "the pushed counter")


@pytest.mark.parametrize("options, header, form", [
    ("", HEADER, {}),
    ("--bits 32 --columns 1,2,3 --host-unit ms", "",
     {"shape": "{} {} {}\n# a comment\n", "unit_ns": 10**6, "bits": 32}),
    ("--columns host_us,count --within 20ms", "count;host_us\n",
     {"shape": "{1};{2}\n", "unit_ns": 1000}),
])
def test_stamps_convert_up_to_the_last_row(daemon, start_push, options, header, form):
    push = start_push(*options.split())
    push.stdin.write(header)
    feed_until_usable(daemon, push, lambda: row(**form))
    stamps = [moment()]
    time.sleep(0.01)
    assert push.communicate(row(**form))[1] == "" and push.returncode == 0
    daemon.cli("release", "probe")
    errors_ns(daemon, "probe", stamps, lambda ns: ns // 1000 % 2**form.get("bits", 64))


def test_times_of_arrival_are_not_pushed(start_push):
    push = start_push()
    errors = push.communicate(HEADER + "".join(row("{2},{1},{2}\n") for _ in range(3)))[1]
    assert push.returncode == 1 and errors.count("--within") == 1


def test_a_row_goes_to_the_daemon_without_waiting_for_the_next(daemon, start_push):
    push = start_push()
    push.stdin.write(HEADER)
    feed_until_usable(daemon, push)
    last = row()
    push.stdin.write(last + "\n# sleeping\n")
    ticks = last.split(",")[1]
    wait_for(lambda: ticks in daemon.cli("history", "probe", "--json").stdout, "its knot")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_row_that_is_held_back_is_sent_before_a_signal_ends_it(daemon, start_push, how):
    def is_waiting_for_more():
        with open(f"/proc/{push.pid}/stat") as stat:
            return not any(fcntl.ioctl(push.stdin, termios.FIONREAD, bytes(4))) and \
                stat.read().split()[2] == "S"

    push = start_push()
    push.stdin.write(HEADER)
    feed_until_usable(daemon, push)
    for _ in range(3):
        time.sleep(0.01)
        last = row()
        push.stdin.write(last)
        wait_for(is_waiting_for_more, "the row to be read")
    push.send_signal(how)
    assert push.wait(PATIENCE_S) == -how
    daemon.cli("release", "probe")
    assert last.split(",")[1] in daemon.cli("history", "probe", "--json").stdout


def test_pushes_outlast_a_restart_of_the_daemon(daemon, start_push):
    push = start_push()
    push.stdin.write(HEADER)
    feed_until_usable(daemon, push)
    daemon.stop()
    push.stdin.write(row())
    assert "are left out" in push.stderr.readline()
    feed_until_usable(daemon.start(), push)


def test_pushes_outlast_reads_that_fail(daemon, start_push):
    push = start_push("--bits", "32", "--columns", "1,2,3")
    for shape in "{} {} {}\n", "{0} {2}\n", "{0} Error: target not halted {2}\n":
        push.stdin.write(row(shape, bits=32))
    feed_until_usable(daemon, push, lambda: row("{} {} {}\n", bits=32))
    warnings = push.communicate()[1]
    assert push.returncode == 0
    assert "line 3, column 2: 'Error:'" in warnings and "empty cell are left out: 1" in warnings


def test_a_counter_that_counts_down_is_named_and_fails_the_command(daemon, start_push):
    def is_failing():
        before_ns, raw_ns, after_ns = moment()
        push.stdin.write(f"{before_ns},{2**50 - raw_ns // 1000},{after_ns}\n")
        return "counts down" in (daemon.device("probe").get("problem") or "")

    push = start_push()
    push.stdin.write(HEADER)
    wait_for(is_failing, "the daemon to see it")
    warnings = push.communicate()[1]
    assert warnings.count("counts down") == 1 and "--bits" not in warnings and push.returncode == 1


def test_a_name_can_be_given_up(daemon, start_push):
    push = start_push()
    push.stdin.write(HEADER)
    feed_until_usable(daemon, push)
    push.communicate()
    daemon.cli("push", "--device", "probe", "--unregister")
    assert daemon.device("probe") == {}


@pytest.mark.parametrize("options, shift_s, text, cause", [
    ("--device probe --hz 1e6", -60, "", "for a saved log use 'timesync fit'"),
    ("--device probe --hz 1e6", 60, "", "ahead of this host's wall clock"),
    ("--device probe --hz 1e6", 0, "x", "line 2, column ticks: '5x'"),
    ("--device host --hz 1e6", 0, "", "a driver's or another user's"),
    ("--device host --unregister", 0, "", "not a counter that you have pushed"),
    ("--device probe", 0, "", "--hz"),
])
def test_a_mistake_is_named(daemon, options, shift_s, text, cause):
    ns = time.time_ns() + shift_s * 10**9
    done = daemon.cli("push", *options.split(), stdin=f"{HEADER}{ns},5{text},{ns + 1}\n",
                      check=False)
    assert done.returncode != 0 and cause in done.stderr
