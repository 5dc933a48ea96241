"""Logs of counters whose truth is known, and checks of the answers against it."""

import random
from itertools import accumulate

from harness import cli

START_NS = 1_800_000_000 * 10**9
S = 10**9
MS = 10**6
US = 10**3


def log_of(counter, starts, size=1, leg_ns=2 * US, apart_ns=0):
    reads = (ns + i * (2 * leg_ns + apart_ns) for ns in starts for i in range(size))
    return [(START_NS + ns - leg_ns, counter(ns), START_NS + ns + leg_ns) for ns in reads]


def at_speeds(hz, speeds, piece_ns=10 * MS):
    ends = [0, *accumulate(speeds)]
    return lambda ns: 10**10 + int((ends[ns // piece_ns] * piece_ns
                                    + speeds[ns // piece_ns] * (ns % piece_ns)) * hz / S)


def answers(output, counter, moments):
    """(moment, error, earliest, latest), all from the start. Each bound must hold the truth."""
    lines = cli("convert", "--file", output, "--bounds", *map(counter, moments)).stdout.splitlines()
    assert len(lines) == len(moments)
    for moment, line in zip(moments, lines):
        ns, earliest_ns, latest_ns = (int(word) - START_NS for word in line.split())
        assert earliest_ns <= moment <= latest_ns
        yield moment, ns - moment, earliest_ns, latest_ns


def moments_in(from_ns, until_ns):
    return sorted(random.Random(1).sample(range(from_ns, until_ns), 400))


def with_dip(hz, from_ns, until_ns, speed):
    def counter(ns):
        lost_ns = int((min(max(ns, from_ns), until_ns) - from_ns) * (1 - speed))
        return 10**10 + (ns - lost_ns) * hz // S
    return counter


def check_near(output, counter, moments):
    """Each moment is answered, given its own time, and the bound holds it."""
    for moment in moments:
        answer = cli("convert", "--file", output, "--bounds", "--near", START_NS + moment,
                     counter(moment)).stdout
        _, earliest_ns, latest_ns = (int(word) - START_NS for word in answer.split())
        assert earliest_ns <= moment <= latest_ns


def sleeping(awake_ns, cycle_ns, restarts, first_ticks=57_111_765_276):
    """A 1 MHz counter that is awake at the start of each cycle."""
    def awake_until(ns):
        return ns // cycle_ns * awake_ns + min(ns % cycle_ns, awake_ns)

    def counter(ns):
        since = [awake_until(at_ns) for at_ns in restarts if at_ns <= ns]
        return (awake_until(ns) - since[-1]) // 1000 if since else (
            first_ticks + awake_until(ns) // 1000)
    return counter


def in_step(count, period_ns=S):
    return [7 * MS + i * period_ns + i * i % 7 * US for i in range(count)]
