"""`timesync fit` on counters that sleep or change speed."""

import random
from bisect import bisect_right

import pytest
from harness import cli
from made_logs import (MS, S, START_NS, US, answers, at_speeds, check_near, in_step, log_of,
                       moments_in, sleeping, with_dip)


@pytest.mark.parametrize("awake_ns", [1700 * US, 9 * MS, 9800 * US])
@pytest.mark.parametrize("period_ns", [S, 1_003_217_000])
def test_a_counter_that_sleeps_is_bounded_and_named(fit, output, awake_ns, period_ns):
    def counter(ns):
        return 10**9 + (ns // (10 * MS) * awake_ns + min(ns % (10 * MS), awake_ns)) * 64 // 1000

    done = fit(log_of(counter, range(500 * US, 30 * S, period_ns), 4, 100 * US), 64e6)
    assert "in 1 epoch," in done.stdout and "stops" in done.stderr
    assert len(list(answers(output, counter, moments_in(2 * MS, 29 * S)))) == 400


@pytest.mark.parametrize("seed", range(215, 225))
def test_naps_that_passed_for_a_step_stay_covered(fit, output, seed):
    """A reading in a waking moment shows a short move, which ends the belief in that step."""
    def counter(ns):
        return 10**9 + (ns // 1_258_148 * 25_162 + min(ns % 1_258_148, 25_162)) * 64 // 1000

    rng, rows = random.Random(seed), []
    for ns in range(0, 5 * S, 100 * MS):
        for _ in range(16):
            read_ns = ns + rng.randrange(60 * US, 120 * US)
            after_ns = read_ns + rng.randrange(68 * US, 136 * US)
            rows.append((START_NS + ns, counter(read_ns), START_NS + after_ns))
            ns = after_ns
    fit(rows, 64e6)
    assert len(list(answers(output, counter, moments_in(10 * MS, 4500 * MS)))) == 400


@pytest.mark.parametrize("speed", [0.99, 1.01])
def test_one_dip_or_boost_widens_one_segment(fit, output, speed):
    counter = at_speeds(1.35e9, [speed if i in (450, 451) else 1 for i in range(1100)])
    assert "in 1 epoch," in fit(log_of(counter, range(0, 11 * S, S)), 1.35e9).stdout
    for moment, error_ns, earliest_ns, latest_ns in answers(output, counter, moments_in(0, 10 * S)):
        assert abs(error_ns) <= 200 * US
        assert latest_ns - earliest_ns <= (1001 * MS if 4 * S < moment < 5 * S else 20 * US)


@pytest.mark.parametrize("hz", [1.35e9, 1.08e9])
@pytest.mark.parametrize("seed", range(4))
def test_a_speed_that_keeps_changing_is_bounded_by_order(fit, output, hz, seed):
    counter = at_speeds(1e6, random.Random(seed).choices(range(800, 1351, 50), k=3100))
    starts = range(0, 31 * S, S)
    done = fit(log_of(counter, starts), hz)
    assert "in 1 epoch," in done.stdout and "changes speed" in done.stderr
    for moment, _, earliest_ns, latest_ns in answers(output, counter, moments_in(MS, 30 * S)):
        after = bisect_right(starts, moment)
        assert earliest_ns > starts[after - 1] - 5 * US and latest_ns < starts[after] + 5 * US


@pytest.mark.parametrize("seed", range(8))
def test_an_allowance_that_is_learnt_applies_from_the_start(fit, output, seed):
    rng = random.Random(seed)
    counter = at_speeds(8e6, [rng.gauss(1.007, 200e-6) for _ in range(1300)])
    done = fit(log_of(counter, range(0, 13 * S, S), leg_ns=5 * US), 8e6)
    assert "in 1 epoch," in done.stdout and "--wander-ppb" in done.stderr
    for _, _, earliest_ns, latest_ns in answers(output, counter, moments_in(MS, 12 * S)):
        assert latest_ns - earliest_ns < 2 * MS


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("count, speed", [(3, 1.007), (5, 0.998), (8, 1.002), (8, 1.08), (8, 1)])
def test_a_short_log_of_a_noisy_oscillator_is_covered(fit, output, count, speed, seed):
    rng = random.Random(seed)
    counter = at_speeds(8e6, [rng.gauss(speed, 500e-6) for _ in range(count * 100)])
    done = fit(log_of(counter, range(0, count * S, S), leg_ns=US), 8e6)
    assert f"{count} knots in 1 epoch," in done.stdout and "--wander-ppb" in done.stderr
    for _, _, earliest_ns, latest_ns in answers(output, counter, moments_in(MS, (count - 1) * S)):
        assert latest_ns - earliest_ns < 10 * MS


def test_an_allowance_that_is_given_is_trusted_in_a_short_log(fit, output):
    counter = at_speeds(8e6, [1.007] * 300)
    fit(log_of(counter, range(0, 3 * S, S)), 8e6, "--wander-ppb", 2000)
    for _, _, earliest_ns, latest_ns in answers(output, counter, moments_in(MS, 2 * S)):
        assert latest_ns - earliest_ns < 10 * US


def test_a_value_that_is_read_twice_on_a_slow_line_covers_both_readings(fit, output):
    def counter(ns):
        return 10**9 + (ns // S - (ns // S == 12)) * 18_641

    fit(log_of(counter, (i * S + i * i % 7 * US for i in range(30))), 1e6)
    assert len(list(answers(output, counter, [11 * S + MS, 12 * S + MS]))) == 2


@pytest.mark.parametrize("speeds", [
    [0.5, 0.8], [0.25, 1, 0.5, 0.8, 0.3], [0.9] + [1] * 9, [1] * 9 + [0.5], [1] * 8 + [0, 0.5],
], ids=str)
def test_order_bounds_the_bursts_that_no_line_takes_at_either_end(fit, output, speeds):
    counter = at_speeds(1e6, [*speeds, 1], S)
    end_ns = len(speeds) * S
    assert "in 1 epoch," in fit(log_of(counter, range(0, end_ns + 1, S)), 1e6).stdout
    assert len(list(answers(output, counter, moments_in(MS, end_ns - MS)))) == 400


def test_a_stamp_before_the_first_knot_allows_for_the_burst_that_was_left_out(fit, output):
    counter = at_speeds(1e6, [1] * 70 + [1.5] * 600)
    fit(log_of(counter, range(0, 6 * S, S)), 1e6, "--wrap", 10**11)
    assert len(list(answers(output, counter, [100 * MS, 500 * MS, 900 * MS]))) == 3


def test_a_counter_that_sleeps_keeps_its_epoch_across_wraps_at_any_value(fit):
    running = at_speeds(1e6, random.Random(1).choices([0.2, 0.5, 1], k=90), S)
    rows = log_of(lambda ns: running(ns) % 6_000_000, range(0, 90 * S, S))
    assert "in 1 epoch," in fit(rows, 1e6, "--wrap", 6_000_000).stdout


def test_a_step_that_is_as_long_as_the_brackets_is_found_in_a_short_log(fit, output):
    def counter(ns):
        return (10**9 + ns // 1000) // 1000 * 1000

    fit(log_of(counter, range(0, 5 * S, 1_000_137_000), 16, 300 * US, 7 * US), 1e6)
    assert len(list(answers(output, counter, moments_in(20 * MS, 4 * S)))) == 400


def test_times_in_whole_seconds_give_a_fit(fit, output):
    rows = [(START_NS + i * S - S // 2, 10**9 + i * 10**6, START_NS + (i + 1) * S)
            for i in range(90)]
    assert "in 1 epoch," in fit(rows, 1e6).stdout
    assert list(answers(output, lambda ns: 10**9 + ns // 1000, [30 * S]))


@pytest.mark.parametrize("speed", [0.999, 1.001])
@pytest.mark.parametrize("from_s, until_s", [
    (1450, 1550), (1470, 1535), (250, 350), (20, 90), (2950, 3050), (1450, 2150),
])
def test_a_dip_is_bounded_between_readings_that_are_minutes_apart(fit, output, from_s, until_s,
                                                                  speed):
    """The segments in which it begins and ends may agree, or have no forecast to miss."""
    counter = with_dip(10**6, from_s * S, until_s * S, speed)
    assert "in 1 epoch," in fit(log_of(counter, range(0, 3301 * S, 300 * S)), 1e6).stdout
    assert len(list(answers(output, counter, moments_in(MS, 3300 * S)))) == 400


def test_a_dip_that_loses_one_whole_wrap_shows_in_the_bursts_between(fit, output):
    dipping = with_dip(S, 3200 * S, 3200 * S + 2**32 * 200, 0.995)

    def counter(ns):
        return dipping(ns) % 2**32

    fit(log_of(counter, range(0, 7001 * S, 350 * S)), 1e9, "--bits", 32)
    check_near(output, counter, range(3210 * S, 4050 * S, 70 * S))


def test_a_boost_that_sets_the_first_rate_of_a_narrow_counter_loses_no_later_burst(fit, output):
    boosted = with_dip(S, 270 * S, 290 * S, 1.054)

    def counter(ns):
        return boosted(ns) % 2**32

    fit(log_of(counter, range(0, 2521 * S, 280 * S)), 1e9, "--bits", 32)
    check_near(output, counter, [250 * S, 300 * S, 1000 * S, 2400 * S])


@pytest.mark.parametrize("speed", [0.9, 0.995, 0.9999, 1.0001, 1.05])
@pytest.mark.parametrize("from_ms, until_ms", [
    (18_200, 18_700), (17_500, 18_400), (16_800, 19_000), (300, 800), (700, 1600),
])
def test_a_dip_at_either_end_leaves_nothing_uncovered(fit, output, from_ms, until_ms, speed):
    counter = with_dip(10**6, from_ms * MS, until_ms * MS, speed)
    done = fit(log_of(counter, range(0, 20 * S, S)), 1e6)
    assert "in 1 epoch," in done.stdout and "not covered" not in done.stderr
    for moment, _, earliest_ns, latest_ns in answers(output, counter, moments_in(MS, 19 * S)):
        assert latest_ns - earliest_ns < 5 * MS or not 6 * S < moment < 14 * S


@pytest.mark.parametrize("from_s, until_s", [(-1, 12), (40, 52), (87, 100)])
def test_bursts_that_get_no_history_are_named_and_compete(fit, output, from_s, until_s):
    boosted = with_dip(16 * 10**6, from_s * S + 300 * MS, until_s * S + 300 * MS, 40)

    def counter(ns):
        return boosted(ns) % 2**32

    rows = log_of(counter, range(0, 100 * S, S))
    warnings = fit(rows, 16e6, "--bits", 32).stderr
    assert f"line {from_s + 3}: the 1" in warnings and "highest rate" in warnings
    moments = range((from_s + 1) * S + 100 * MS, (until_s - 1) * S, 370 * MS)
    for moment in moments:
        for options in [], ["--near", START_NS + moment]:
            done = cli("convert", "--file", output, "--bounds", *options, counter(moment),
                       check=False)
            if done.returncode == 0:
                _, earliest_ns, latest_ns = map(int, done.stdout.split())
                assert earliest_ns <= START_NS + moment <= latest_ns
    assert "no history" not in fit(rows, 640e6, "--bits", 32).stderr
    check_near(output, counter, moments[::10])


def test_a_beat_that_passes_for_a_step_leaves_nothing_out(fit, output):
    awake = sleeping(5_000_080, 10 * MS, [10_063 * MS, 30_579 * MS])

    def counter(ns):
        return awake(ns - min(max(ns - 50_314 * MS, 0), 1410 * MS))

    rows = log_of(lambda ns: 2**36 - 1 if ns // S == 71 else counter(ns), in_step(90), 4, 5 * US)
    assert "in 3 epochs," in fit(rows, 1e6, "--bits", 36).stdout
    check_near(output, counter, [ms * MS for ms in (501, 9_002, 12_503, 29_404, 32_001, 45_002)])


@pytest.mark.parametrize("counter, moments_s", [
    (lambda ns: 10**8 + max(ns - 114 * S, 0) // US, [1, 110]),
    (lambda ns: 10**8 + (ns // (60 * S) * 6 * S + max(ns % (60 * S) - 54 * S, 0)) // US,
     [45, 105, 165]),
], ids=["from before the log", "on the first value of a slow line"])
def test_a_value_that_was_read_may_stand_until_the_next_reading(fit, output, counter, moments_s):
    fit(log_of(counter, range(0, 2400 * S, 60 * S)), 1e6)
    assert len(list(answers(output, counter, [s * S for s in moments_s]))) == len(moments_s)


def test_a_dip_over_the_first_wrap_leaves_the_first_burst_its_epoch(fit, output):
    def counter(ns):
        return (2**32 - 185 * 10**6 + (ns - min(ns, 126 * S) * 9 // 100) // US) % 2**32

    fit(log_of(counter, range(0, 5700 * S, 268 * S)), 1e6, "--bits", 32)
    done = cli("convert", "--file", output, counter(126 * S), check=False)
    assert done.returncode == 1 and "ambiguous" in done.stderr


def test_part_of_a_break_may_hide_in_the_brackets_beside_it(fit, output):
    def counter(ns):
        return 10**10 + (ns + min(max(ns - 1950 * MS, 0), 1120 * MS) * 490 // 10**6) * 64 // 1000

    reads = range(S, 27 * S, S)
    fit([(START_NS + ns - 100 * US, counter(ns), START_NS + ns + 5 * US) for ns in reads], 64e6)
    assert len(list(answers(output, counter, [1950 * MS, 3070 * MS]))) == 2


def test_a_slow_tick_widens_the_first_segment_no_more_than_the_rest(fit, output):
    def counter(ns):
        return 10**5 + ns // MS

    fit(log_of(counter, [i * S + 400 * US for i in range(20)], 1, 50 * US), 1000)
    found = answers(output, counter, [S // 2, 21 * S // 2])
    first_ns, later_ns = (latest_ns - earliest_ns for _, _, earliest_ns, latest_ns in found)
    assert first_ns < 1.2 * later_ns
