"""Stamps that come down a pipe while the counter restarts get the answers that they get later."""

import json
import signal
import threading
import time
from contextlib import contextmanager

import pytest
from harness import wait_for
from test_convert import ask, start_pipe

RESET_S = 2


class Board:
    """A counter of microseconds that starts at 0 with its daemon, and restarts once."""

    def __init__(self, start_daemon, bits=64):
        self.origin_s = time.clock_gettime(time.CLOCK_MONOTONIC_RAW)
        start = (1 - int(self.origin_s * 1e6)) % 2**bits
        self.daemon = start_daemon(
            "--period", "60s", "--device", f"sim:name=dut,hz=1e6,bits={bits},start={start},"
            f"origin={self.origin_s:.6f},reset={RESET_S}").wait_until_usable("dut")

    def age_s(self):
        return time.clock_gettime(time.CLOCK_MONOTONIC_RAW) - self.origin_s

    def stamp_at(self, age_s):
        """Waits until then, and gives that moment's ticks and time."""
        wait_for(lambda: self.age_s() > age_s)
        return (round((age_s - RESET_S * (age_s > RESET_S)) * 1e6),
                time.time_ns() - round((self.age_s() - age_s) * 1e9))

    @contextmanager
    def restart(self, is_seen):
        """Gives a stamp from after it. The daemon has resynced since, or does so a little later."""
        resume = threading.Timer(0.3, self.daemon.process.send_signal, [signal.SIGCONT])
        if not is_seen:
            self.daemon.process.send_signal(signal.SIGSTOP)
        stamp = self.stamp_at(RESET_S + 0.9)
        if is_seen:
            self.daemon.cli("convert", "--near", "now", stamp[0])
        resume.start()
        yield stamp
        resume.join()


@pytest.mark.parametrize("is_seen", [False, True], ids=["unseen", "seen"])
@pytest.mark.parametrize("bits, options", [
    (64, []), (64, ["--unit", "us"]), (64, ["--near"]), (32, ["--near"]),
    (32, ["--order", "stream", "--near"])])
def test_a_stamp_from_after_a_restart_gets_no_time_before_it(start_daemon, bits, options, is_seen):
    board = Board(start_daemon, bits)
    first, first_ns = board.stamp_at(1.2)
    options = ["--json", *options, *[str(first_ns)] * ("--near" in options)]
    with start_pipe(*options, env=board.daemon.env) as process:
        ask(process, b"%d\n" % first)
        with board.restart(is_seen) as (second, second_ns):
            answer = json.loads(ask(process, b"%d\n" % second))
    if "stream" in options:
        assert answer["epoch"] == 2 and abs(answer["ns"] - second_ns) < 50e6
    else:
        assert "ambiguous" in answer["error"]


def test_a_batch_of_ticks_from_after_a_restart_is_refused(start_daemon):
    board = Board(start_daemon)
    first, _ = board.stamp_at(1.2)
    with start_pipe(env=board.daemon.env) as process:
        ask(process, b"%d\n" % first)
        with board.restart(is_seen=False) as (second, _):
            assert ask(process, b"%d\n" % second) == b"error\n"


def test_a_stamp_is_not_settled_before_its_step_has_passed(daemon, stamp):
    def is_settled(step):
        done = daemon.cli("convert", "--device", "raw", "--json", "--step", step, ticks)
        return json.loads(done.stdout)["settled"]

    _, ticks, _ = stamp()
    assert is_settled(10)
    assert not is_settled(8 * 10**9) and not is_settled(3600 * 10**9)
