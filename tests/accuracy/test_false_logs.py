"""`timesync fit` on false replies, and on logs that cannot be true."""

import random

import pytest
from harness import cli
from made_logs import MS, S, START_NS, US, answers, at_speeds, in_step, log_of, moments_in, sleeping


def test_false_bursts_at_the_end_are_bounded_like_a_dip(fit, output):
    def counter(ns):
        return 10**9 + ns // 1000

    rows = log_of(lambda ns: counter(ns) - 30_000 * (ns > 17 * S) - 9_000 * (ns > 18 * S),
                  range(0, 20 * S, S))
    fit(rows, 1e6)
    assert len(list(answers(output, counter, range(17_950 * MS, 18_050 * MS, MS)))) == 100


@pytest.mark.parametrize("off_ns", [2300 * MS, -2300 * MS])
def test_false_replies_are_found_while_order_bounds_a_counter_that_is_calm(fit, output, off_ns):
    counter = at_speeds(1e6, [0.5, 0.8, 0.3, 0.9, 0.6, 0.2, 0.7, 0.4, 0.9, 0.5] + [1] * 40, S)
    rows = log_of(lambda ns: counter(ns) + off_ns // US * (15 * S < ns < 21 * S),
                  range(0, 45 * S, S))
    done = fit(rows, 1e6)
    assert "line 18: the bursts that begin here proved false" in done.stderr
    assert len(list(answers(output, counter, moments_in(12 * S, 26 * S)))) == 400


def arrivals(count, width_ns):
    rng = random.Random(1)
    times = (START_NS + i * 100 * MS + rng.randrange(500 * US, 5 * MS) for i in range(count))
    return [(ns, 10**6 + i * 10**5, ns + width_ns) for i, ns in enumerate(times)]


def arrivals_of_millis(count, digit_ns=1, spread_ns=MS):
    """A 1 kHz counter, whose ticks hide a small spread of the delay."""
    rng = random.Random(1)
    reads = [i * 100 * MS + rng.randrange(3 * MS) for i in range(count)]
    times = (START_NS + ns + 3 * MS + rng.randrange(spread_ns) for ns in reads)
    return [(ns - ns % digit_ns, 10**5 + read_ns // MS, ns - ns % digit_ns)
            for read_ns, ns in zip(reads, times)]


@pytest.mark.parametrize("rows", [
    arrivals_of_millis(3), arrivals_of_millis(300), arrivals_of_millis(30, US),
    arrivals_of_millis(30, MS, 16 * MS),
], ids=["short", "ns", "us", "ms"])
def test_the_same_time_in_both_columns_needs_within(fit, output, rows):
    done = fit(rows, 1000, check=False)
    assert done.returncode == 1 and "time of arrival" in done.stderr and "--within" in done.stderr
    assert not list(output.parent.iterdir())
    if len(rows) > 3:
        fit(rows, 1000, "--within", "20ms")
        assert list(answers(output, lambda ns: 10**5 + ns // MS, moments_in(S, 2 * S)))


def test_cross_timestamps_need_no_width(fit, output):
    def counter(ns):
        return 10**6 + ns // US

    fit(log_of(counter, range(0, 20 * S, S), leg_ns=0), 1e6)
    assert list(answers(output, counter, moments_in(S, 19 * S)))


def noise(count):
    rng = random.Random(1)
    return log_of(lambda ns: 10**9 + ns // 1000 if ns < 9 * S else rng.randrange(2**40),
                  range(0, count * S, S))


@pytest.mark.parametrize("rows, options, cause", [
    (log_of(lambda ns: (-1 - ns // 1000) % 2**24, range(0, 9 * S, S)), ["--bits", 24],
     "counts down"),
    (log_of(lambda ns: 10**12 - ns // 1000, range(0, 9 * S, S), 8), [], "counts down"),
    (log_of(sleeping(125 * MS, 733 * MS, range(1_100 * MS, 60 * S, 2 * S)), in_step(60)), [],
     "the counter restarts in at least"),
    (arrivals(40, 0), [], "brackets cannot be true"),
    (arrivals(400, 800), [], "brackets cannot be true"),
    (noise(40), [], "cannot fit"),
    (log_of(lambda ns: (1 + ns // (5 * S)) * 5 * 10**6, range(0, 90 * S, S)), ["--step", 5 * 10**6],
     "step is longer"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_log_that_cannot_be_true_names_the_cause_and_writes_nothing(fit, output, rows, options,
                                                                      cause):
    done = fit(rows, 1e6, *options, check=False)
    assert done.returncode == 1 and cause in done.stderr
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize("hz, true_hz", [(1000, 900), (1000, 990), (100, 97), (32768, 700)])
def test_a_slow_counter_of_64_bits_is_not_said_to_count_down(tmp_path, hz, true_hz):
    path = tmp_path / "cal"
    times_ns = [i * 10**9 + i * i * 12345 % 10**7 for i in range(40)]
    rows = [f"{START_NS + ns},{5000 + ns * true_hz // 10**9},{START_NS + ns + 50_000}\n"
            for ns in times_ns]
    cli("fit", "--device", "d", "--hz", hz, "--output", path,
        stdin="before_ns,ticks,after_ns\n" + "".join(rows))
    answer = cli("convert", "--file", path, "--bounds", 5000 + 20 * true_hz).stdout
    _, earliest_ns, latest_ns = map(int, answer.split())
    assert earliest_ns <= START_NS + 20 * S <= latest_ns


def test_false_replies_are_found_though_the_line_before_them_was_never_judged(fit, output):
    """Wide brackets take over 2 s to tell the short pause from wander, and the lies come first."""
    def counter(ns):
        return 10**9 + (ns - 573 * US * (ns > 2 * S)) // US

    def reply(ns):
        return counter(ns) - 55_800 * (5550 * MS < ns < 5850 * MS)

    starts = [*range(0, 1050 * MS, 100 * MS), *range(3600 * MS, 9 * S, 100 * MS)]
    fit(log_of(reply, starts, 1, 35 * US), 1e6)
    for moment in range(5500 * MS, 6200 * MS, 20 * MS):
        done = cli("convert", "--file", output, "--bounds", "--near", START_NS + moment,
                   counter(moment), check=False)
        if done.returncode == 0 or moment > 5900 * MS:
            _, earliest_ns, latest_ns = map(int, done.stdout.split())
            assert earliest_ns <= START_NS + moment <= latest_ns


@pytest.mark.parametrize("gain_ns", [110 * US, 120 * US, 130 * US])
def test_false_replies_are_found_though_a_gain_has_bent_the_line_before(fit, output, gain_ns):
    def counter(ns):
        return 10**17 + (ns + gain_ns * (ns > 2030 * MS)) * 168 // US

    def reply(ns):
        return counter(ns - 265 * MS * (4020 * MS < ns < 4550 * MS))

    fit(log_of(reply, range(S, 6 * S, 100 * MS), 4, 30 * US), 168e6)
    assert len(list(answers(output, counter, range(4 * S, 5 * S, 50 * MS)))) == 20
