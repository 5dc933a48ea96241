"""`timesync fit` on counters that sleep or change speed, and on logs that cannot be true."""

import json
import random
from bisect import bisect_right
from itertools import accumulate

import pytest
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


@pytest.fixture
def output(tmp_path):
    return tmp_path / "fitted"


@pytest.fixture
def fit(output):
    def run(rows, hz, *options, check=True):
        text = "before_ns,ticks,after_ns\n" + "".join("%d,%d,%d\n" % row for row in rows)
        return cli("fit", "--device", "dut", "--hz", hz, "--output", output, *options, stdin=text,
                   check=check)
    return run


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


def test_a_restart_of_an_unsteady_counter_is_seen_though_it_soon_passes_its_old_value(fit, output):
    running = at_speeds(1e6, random.Random(1).choices([0.5, 0.7, 1], k=60), S)

    def counter(ns):
        old = running(ns) - running(30 * S) + 1_300_000
        return (old if ns < 30_300 * MS else (ns - 30_300 * MS) // 1000) % 2**32

    assert "in 2 epochs," in fit(log_of(counter, range(0, 50 * S, S)), 1e6, "--bits", 32).stdout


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


@pytest.mark.parametrize("off_ns, epochs", [(0, 1), (30 * MS, 2), (-30 * MS, 2)])
@pytest.mark.parametrize("wrap, options", [
    (2**26, ["--bits", 26]), (60_000_000, ["--wrap", 60_000_000]),
])
def test_a_gap_that_ends_just_off_the_line_may_hide_boots(fit, wrap, options, off_ns, epochs):
    def counter(ns):
        return (10**7 + (ns + off_ns * (ns > 100 * S)) // 1000) % wrap

    rows = log_of(counter, [*range(0, 30 * S, S), *range(400 * S, 430 * S, S)])
    assert f"in {epochs} epoch" in fit(rows, 1e6, *options).stdout


def test_a_step_that_is_as_long_as_the_brackets_is_found_in_a_short_log(fit, output):
    def counter(ns):
        return (10**9 + ns // 1000) // 1000 * 1000

    fit(log_of(counter, range(0, 5 * S, 1_000_137_000), 16, 300 * US, 7 * US), 1e6)
    assert len(list(answers(output, counter, moments_in(20 * MS, 4 * S)))) == 400


@pytest.mark.parametrize("speed", [0.99, 1.01])
@pytest.mark.parametrize("seed", range(8))
def test_a_new_speed_soon_after_a_step_back_proves_nothing_false(fit, speed, seed):
    """The step is measured by the counter, so the lines on both sides of it are nearly one."""
    rng = random.Random(seed)
    counter = at_speeds(32768, [1] * (305 + seed) + [speed] * 500)
    starts = [i * 100 * MS + rng.randrange(100 * US) for i in range(70)]
    rows = [(before - 141 * S * (i > 10), ticks, after - 141 * S * (i > 10))
            for i, (before, ticks, after) in enumerate(log_of(counter, starts))]
    assert "proved false" not in fit(rows, 32768).stderr


def test_an_early_burst_that_ends_a_lie_is_no_step(fit):
    starts = [i * 1100 * MS + i * i % 97 * US - 350 * MS * (i >= 16) for i in range(40)]
    rows = log_of(lambda ns: (ns + 110 * MS * (starts[12] <= ns < starts[16])) % 2**32, starts)
    assert "proved false" in fit(rows, S, "--bits", 32).stderr


def test_a_silence_of_whole_wraps_and_one_period_is_no_step(fit, output):
    def counter(ns):
        return ns * 19_200_000 // S % 2**32

    gap_ns = 56 * 2**32 * S // 19_200_000 - 40 * MS
    fit(log_of(counter, [i * S + gap_ns * (i >= 40) for i in range(1, 400)]), 19.2e6, "--bits", 32)
    assert "host-step" not in cli("history", "--file", output).stdout
    done = cli("convert", "--file", output, "--near", START_NS + 300 * S, counter(300 * S),
               check=False)
    assert done.returncode == 1


def test_times_in_whole_seconds_give_a_fit(fit, output):
    rows = [(START_NS + i * S - S // 2, 10**9 + i * 10**6, START_NS + (i + 1) * S)
            for i in range(90)]
    assert "in 1 epoch," in fit(rows, 1e6).stdout
    assert list(answers(output, lambda ns: 10**9 + ns // 1000, [30 * S]))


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


def test_bursts_before_a_step_back_and_any_line_are_named_and_compete(fit, output):
    def counter(ns):
        return 37_000 + ns // MS

    rows = [(before - 30 * S * (i > 2), ticks, after - 30 * S * (i > 2)) for i, (
        before, ticks, after) in enumerate(log_of(counter, in_step(60, 100 * MS), 1, 2 * MS))]
    assert "line 2: the 3 bursts" in fit(rows, 1000).stderr
    done = cli("convert", "--file", output, "--bounds", "--near", START_NS + 150 * MS,
               counter(150 * MS), check=False)
    assert done.returncode == 1 or int(done.stdout.split()[2]) >= START_NS + 150 * MS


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


def test_a_beat_that_passes_for_a_step_leaves_nothing_out(fit, output):
    awake = sleeping(5_000_080, 10 * MS, [10_063 * MS, 30_579 * MS])

    def counter(ns):
        return awake(ns - min(max(ns - 50_314 * MS, 0), 1410 * MS))

    rows = log_of(lambda ns: 2**36 - 1 if ns // S == 71 else counter(ns), in_step(90), 4, 5 * US)
    assert "in 3 epochs," in fit(rows, 1e6, "--bits", 36).stdout
    check_near(output, counter, [ms * MS for ms in (501, 9_002, 12_503, 29_404, 32_001, 45_002)])


def test_a_beat_that_passes_for_a_step_joins_no_bursts_across_restarts(fit, output):
    counter = sleeping(5 * MS, 10 * MS, range(4_275 * MS, 28 * S, 5_202 * MS), 13_026_404)
    assert "in 6 epochs," in fit(log_of(counter, in_step(28), 16), 1e6, "--bits", 24).stdout
    check_near(output, counter, range(1_501 * MS, 27 * S, 5_200 * MS))


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("awake_ns, cycle_ns", [
    (200 * US, 10 * MS), (5 * MS, 10 * MS), (362_077, 2_129_865), (125 * MS, 733 * MS),
])
def test_a_counter_that_sleeps_may_restart_every_six_bursts(fit, output, awake_ns, cycle_ns, size):
    counter = sleeping(awake_ns, cycle_ns, range(5_100 * MS, 59 * S, 6 * S))
    done = fit(log_of(counter, in_step(60), size), 1e6)
    assert "in 10 epochs," in done.stdout and "stops" in done.stderr
    check_near(output, counter, range(2_501 * MS, 59 * S, 6 * S))


@pytest.mark.parametrize("restart_ms", [300, 18_100])
def test_a_boot_of_one_burst_at_either_end_is_an_epoch(fit, restart_ms):
    counter = sleeping(125 * MS, 733 * MS, [restart_ms * MS])
    assert "in 2 epochs," in fit(log_of(counter, in_step(20)), 1e6).stdout


@pytest.mark.parametrize("values", [[0, 0, 3], [1, 3]], ids=str)
def test_a_restart_is_seen_though_the_counter_wakes_to_its_old_value(fit, values):
    moves = [1, 1, 2, 3, 3, 4, 5, 5, 6, 8, 8, 9, 1, 2, 3, *values, 4, 4, 5]
    rows = log_of(lambda ns: moves[ns // S] * 70_001, in_step(len(moves)))
    assert "in 3 epochs," in fit(rows, 1e6).stdout


@pytest.mark.parametrize("counter, moments_s", [
    (lambda ns: 10**8 + max(ns - 114 * S, 0) // US, [1, 110]),
    (lambda ns: 10**8 + (ns // (60 * S) * 6 * S + max(ns % (60 * S) - 54 * S, 0)) // US,
     [45, 105, 165]),
], ids=["from before the log", "on the first value of a slow line"])
def test_a_value_that_was_read_may_stand_until_the_next_reading(fit, output, counter, moments_s):
    fit(log_of(counter, range(0, 2400 * S, 60 * S)), 1e6)
    assert len(list(answers(output, counter, [s * S for s in moments_s]))) == len(moments_s)


@pytest.mark.parametrize("counter, hz, options", [
    (lambda ns: sleeping(50 * MS, 100 * MS, [])(ns + 70 * MS), 1e6, []),
    (lambda ns: sleeping(50 * MS, 100 * MS, [])(ns + 70 * MS) % 2**24, 1e6, ["--bits", 24]),
    (lambda ns: 10**6 + (ns + 3 * MS) // (25 * MS), 40, []),
], ids=["slow line", "narrow", "long tick"])
def test_a_value_that_was_read_may_stand_across_a_step_back(fit, output, counter, hz, options):
    def wall(ns):
        return START_NS + ns - 3600 * S * (ns >= 2410 * MS)

    fit([(wall(ns - 200 * US), counter(ns), wall(ns + 200 * US)) for ns in in_step(60, 100 * MS)],
        hz, *options)
    for moment in range(2300 * MS, 2600 * MS, 10 * MS):
        done = cli("convert", "--file", output, "--bounds", "--near", wall(moment), counter(moment),
                   check=False)
        if done.returncode == 0 or not options:
            _, earliest_ns, latest_ns = map(int, done.stdout.split())
            assert earliest_ns <= wall(moment) <= latest_ns


def test_a_restart_after_a_single_burst_is_not_taken_for_sleep(fit, output):
    def counter(ns):
        return (ns + 3 * S if ns < 30 * S else ns - 30 * S) // US

    fit(log_of(counter, range(0, 6000 * S, 60 * S)), 1e6)
    for options in ["--near", START_NS + 29 * S], []:
        done = cli("convert", "--file", output, *options, counter(29 * S), check=False)
        assert done.returncode == 1 and "ambiguous" in done.stderr
    assert json.loads(cli("convert", "--file", output, "--json", 100 * 10**6).stdout)["epoch"] == 2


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


def test_a_gap_before_the_last_burst_competes_and_the_hint_works(fit, output):
    def counter(ns):
        return (5000 + ns // US + 12345 * (ns > 50 * S)) % 2**25

    fit(log_of(counter, [*range(0, 14 * S, S), 114 * S]), 1e6, "--bits", 25)
    done = cli("convert", "--file", output, counter(2 * S), check=False)
    assert done.returncode == 1 and "in epoch 1 (--near TIME)" in done.stderr


def test_sleep_of_a_narrow_counter_is_not_taken_for_a_step(fit, output):
    def counter(ns):
        return (10**6 + (ns // (33 * S) * 5600 * MS + min(ns % (33 * S), 5600 * MS)) // US) % 2**25

    fit(log_of(counter, range(0, 400 * S, 10 * S)), 1e6, "--bits", 25)
    knots = json.loads(cli("history", "--file", output, "--json").stdout)["knots"]
    assert len(knots) > 20 and {(knot["epoch"], knot["host_step_ns"]) for knot in knots} == {(1, 0)}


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


def test_a_slow_tick_widens_the_first_segment_no_more_than_the_rest(fit, output):
    def counter(ns):
        return 10**5 + ns // MS

    fit(log_of(counter, [i * S + 400 * US for i in range(20)], 1, 50 * US), 1000)
    found = answers(output, counter, [S // 2, 21 * S // 2])
    first_ns, later_ns = (latest_ns - earliest_ns for _, _, earliest_ns, latest_ns in found)
    assert first_ns < 1.2 * later_ns


def test_a_restart_counts_though_the_brackets_seem_false_for_a_while(fit, output):
    """Naps a few bursts apart can bend a fast crystal's line as late stamps would."""
    def awake_ns(ns):
        return ns // cycle_ns * (cycle_ns - MS) + min(ns % cycle_ns, cycle_ns - MS)

    def counter(ns):
        zero_ns = max(at_ns for at_ns in (-30 * S, 4030 * MS, 6085 * MS) if at_ns <= ns)
        return (awake_ns(ns) - awake_ns(zero_ns)) * 64_004 // MS

    rng = random.Random(4561)
    cycle_ns = rng.randrange(150, 300) * MS
    starts = [ns + rng.randrange(30 * MS) for ns in range(S, 10 * S, 100 * MS)]
    fit(log_of(counter, starts, 1, US), 64e6)
    done = cli("convert", "--file", output, "--bounds", "--near", START_NS + 7 * S,
               counter(7 * S), check=False)
    if done.returncode == 0:
        _, earliest_ns, latest_ns = map(int, done.stdout.split())
        assert earliest_ns <= START_NS + 7 * S <= latest_ns


@pytest.mark.parametrize("gain_ns", [110 * US, 120 * US, 130 * US])
def test_false_replies_are_found_though_a_gain_has_bent_the_line_before(fit, output, gain_ns):
    def counter(ns):
        return 10**17 + (ns + gain_ns * (ns > 2030 * MS)) * 168 // US

    def reply(ns):
        return counter(ns - 265 * MS * (4020 * MS < ns < 4550 * MS))

    fit(log_of(reply, range(S, 6 * S, 100 * MS), 4, 30 * US), 168e6)
    assert len(list(answers(output, counter, range(4 * S, 5 * S, 50 * MS)))) == 20


def test_a_step_back_of_a_period_is_no_row_out_of_order_for_a_counter_that_sleeps(fit, output):
    def counter(ns):
        return 10**9 + (ns // (1370 * MS) * 1300 * MS + min(ns % (1370 * MS), 1300 * MS)) // US

    def wall_ns(ns):
        return ns - 1100 * MS * (ns > 20_500 * MS)

    fit([(START_NS + wall_ns(ns) - US, counter(ns), START_NS + wall_ns(ns) + US)
         for ns in range(0, 40 * S, S)], 1e6)
    for moment in range(20 * S, 26 * S, 100 * MS):
        done = cli("convert", "--file", output, "--bounds", "--near", START_NS + wall_ns(moment),
                   counter(moment), check=False)
        if done.returncode == 0 or moment > 24 * S:
            _, earliest_ns, latest_ns = map(int, done.stdout.split())
            assert earliest_ns <= START_NS + wall_ns(moment) <= latest_ns
