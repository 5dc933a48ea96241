"""`timesync fit` on restarts, gaps and clock steps, which sleep can hide or imitate."""

import json
import random

import pytest
from harness import cli
from made_logs import MS, S, START_NS, US, at_speeds, check_near, in_step, log_of, sleeping


def test_a_restart_of_an_unsteady_counter_is_seen_though_it_soon_passes_its_old_value(fit, output):
    running = at_speeds(1e6, random.Random(1).choices([0.5, 0.7, 1], k=60), S)

    def counter(ns):
        old = running(ns) - running(30 * S) + 1_300_000
        return (old if ns < 30_300 * MS else (ns - 30_300 * MS) // 1000) % 2**32

    assert "in 2 epochs," in fit(log_of(counter, range(0, 50 * S, S)), 1e6, "--bits", 32).stdout


@pytest.mark.parametrize("off_ns, epochs", [(0, 1), (30 * MS, 2), (-30 * MS, 2)])
@pytest.mark.parametrize("wrap, options", [
    (2**26, ["--bits", 26]), (60_000_000, ["--wrap", 60_000_000]),
])
def test_a_gap_that_ends_just_off_the_line_may_hide_boots(fit, wrap, options, off_ns, epochs):
    def counter(ns):
        return (10**7 + (ns + off_ns * (ns > 100 * S)) // 1000) % wrap

    rows = log_of(counter, [*range(0, 30 * S, S), *range(400 * S, 430 * S, S)])
    assert f"in {epochs} epoch" in fit(rows, 1e6, *options).stdout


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


def test_bursts_before_a_step_back_and_any_line_are_named_and_compete(fit, output):
    def counter(ns):
        return 37_000 + ns // MS

    rows = [(before - 30 * S * (i > 2), ticks, after - 30 * S * (i > 2)) for i, (
        before, ticks, after) in enumerate(log_of(counter, in_step(60, 100 * MS), 1, 2 * MS))]
    assert "line 2: the 3 bursts" in fit(rows, 1000).stderr
    done = cli("convert", "--file", output, "--bounds", "--near", START_NS + 150 * MS,
               counter(150 * MS), check=False)
    assert done.returncode == 1 or int(done.stdout.split()[2]) >= START_NS + 150 * MS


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
