"""`timesync fit` and `convert` on logs of awkward counters, paths and hosts."""

import os
import random
from dataclasses import dataclass

import pytest
from harness import cli

START_NS = 1_800_000_000 * 10**9
S = 10**9
MS = 10**6
US = 10**3
SEED = int(os.environ.get("TIMESYNC_TEST_SEED", 1))


@dataclass
class World:
    """Moments are true nanoseconds from the start; the log shows them on the wall clock."""

    hz: int = 50_000_000
    nominal_factor: float = 1
    bits: int = 64
    step: int = 1
    first_ticks: int = 10**13
    reset_at: int | None = None
    pause: tuple[int, int] = (0, 0)
    jump: tuple[int, int] = (0, 0)
    host_steps: tuple[tuple[int, int], ...] = ()
    size: int = 16
    request_ns: int = 300
    reply_ns: int = 300
    queue_ns: int = 0

    def ticks(self, ns):
        first = self.first_ticks
        if self.reset_at is not None and ns >= self.reset_at:
            first, ns = 0, ns - self.reset_at
        ns -= min(max(ns - self.pause[0], 0), self.pause[1])
        ns += self.jump[1] * (ns >= self.jump[0])
        count = first + ns * self.hz * 1_000_017 // (S * 10**6)
        return count // self.step * self.step % 2**self.bits

    def wall(self, ns):
        return START_NS + ns + sum(size for at, size in self.host_steps if ns >= at)

    def log(self, starts):
        rng = random.Random(SEED)
        bursts = []
        for ns in starts:
            ns += rng.randrange(50 * US)
            bursts.append([])
            for _ in range(self.size):
                read = ns + self.request_ns + rng.randrange(self.request_ns // 2)
                after = read + self.reply_ns + rng.randrange(self.reply_ns // 2)
                after += int(rng.expovariate(1) * self.queue_ns)
                bursts[-1].append([self.wall(ns), self.ticks(read), self.wall(after)])
                ns = after + 40
        return bursts


class Fitted:
    def __init__(self, path, world, bursts):
        self.path, self.world = path, world
        rows = "".join(",".join(map(str, row)) + "\n" for burst in bursts for row in burst)
        done = cli("fit", "--device", "dut", "--hz", world.hz * world.nominal_factor, "--bits",
                   world.bits, "--output", path, stdin="before_ns,ticks,after_ns\n" + rows)
        self.epochs = int(done.stdout.split(" in ")[1].split()[0])
        self.warnings = done.stderr

    def convert(self, moments, *options):
        done = cli("convert", "--device", "dut", "--file", self.path, "--bounds", *options,
                   *map(self.world.ticks, moments), check=False)
        assert done.returncode == 0, (moments, done.stderr)
        return [tuple(map(int, line.split())) for line in done.stdout.splitlines()]

    def check(self, from_ns, to_ns, within_ns, *options):
        """Every moment converts, inside its bound and close to the truth."""
        rng, world = random.Random(SEED), self.world
        moments = sorted(rng.randrange(int(from_ns), int(to_ns)) for _ in range(300))
        if world.bits == 64:
            answers = self.convert(moments, *options)
        else:
            moments = moments[::43]
            answers = [self.convert([ns], "--near", world.wall(ns), *options)[0] for ns in moments]
        assert len(answers) == len(moments)
        for moment, (ns, earliest_ns, latest_ns) in zip(moments, answers):
            assert earliest_ns <= world.wall(moment) <= latest_ns, moment
            assert abs(ns - world.wall(moment)) <= within_ns, moment


@pytest.fixture
def fit(tmp_path):
    return lambda world, bursts: Fitted(tmp_path / "fitted", world, bursts)


def seconds(count, period_ns=S):
    return range(0, count * period_ns, period_ns)


sizes = pytest.mark.parametrize("size", [1, 16])


@sizes
@pytest.mark.parametrize("bits, hz, period_ns, silence_s", [
    (24, 1_000_000, S, 60), (24, 19_200_000, 100 * MS, 5), (24, 50_000_000, S, 10),
    (24, 168_000_000, S, 30), (32, 168_000_000, S, 100), (32, 10**9, 5 * S, 600),
    (36, 10**9, S, 300), (36, 50_000_000, 10 * S, 3000),
])
def test_wraps_are_counted_also_through_a_silence(fit, size, bits, hz, period_ns, silence_s):
    world = World(hz=hz, bits=bits, size=size)
    starts = [ns + silence_s * S * (ns >= 40 * period_ns) for ns in seconds(80, period_ns)]
    fitted = fit(world, world.log(starts))
    assert fitted.epochs == 1
    fitted.check(MS, starts[-1], 3 * US)
    fitted.check(starts[39], starts[40], 3 * US)


@pytest.mark.parametrize("size", [1, 4, 16])
@pytest.mark.parametrize("leg_ns", [20, 300, 10 * US])
@pytest.mark.parametrize("step", [32, 1000, 1024])
def test_a_counter_in_ns_may_move_in_steps(fit, size, leg_ns, step):
    world = World(hz=S, step=step, size=size, first_ticks=START_NS - 3 * S, request_ns=leg_ns,
                  reply_ns=leg_ns)
    fitted = fit(world, world.log(seconds(60)))
    assert fitted.epochs == 1
    fitted.check(MS, 59 * S, US + step + leg_ns)
    fitted.check(3 * S, 59 * S, 4 * step + 2 * leg_ns, "--predicted")


@pytest.mark.parametrize("factor, leg_ns, false_rows", [
    (0.001, 100, []), (1, 300, [2]), (1, 300, [2, 20, 38, 56]),
])
def test_the_step_is_found_despite_other_faults(fit, factor, leg_ns, false_rows):
    world = World(hz=S, step=1024, size=8, nominal_factor=factor, request_ns=leg_ns,
                  reply_ns=leg_ns)
    log = world.log(seconds(30, 10 * MS))
    for number in false_rows:
        log[number // 8][number % 8][1] += 123_456_789
    fit(world, log).check(MS, 290 * MS, 2 * US)


@sizes
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("factor", [0.993, 1.007, 0.5, 2, 0.001, 1000])
def test_a_wrong_nominal_rate_is_measured(fit, size, bits, count, factor):
    world = World(nominal_factor=factor, size=size, bits=bits)
    fitted = fit(world, world.log(seconds(count)))
    # Single readings cannot tell a slower rate from a counter that sleeps between them.
    notice = "either it stops" if size == 1 and factor >= 2 else "not at its nominal"
    # Nor can three tell a small error from an RC oscillator that wanders as far.
    if size == 1 and count == 3 and abs(factor - 1) < 0.01:
        notice = "not a crystal's"
    # No burst is long enough to show that it runs 0.7% slow while it is awake.
    if factor == 1.007:
        notice = "either it stops"
    assert fitted.epochs == 1 and fitted.warnings.count(notice) == 1
    fitted.check(MS, (count - 1) * S, US)


@pytest.mark.parametrize("factor", [0.9997, 0.997])
def test_a_steady_oscillator_behind_wide_brackets_is_not_said_to_wander(fit, factor):
    world = World(nominal_factor=factor, size=1)
    rng = random.Random(SEED)
    moments = [ns + rng.randrange(300 * US) for ns in seconds(600)]
    log = [[[world.wall(ns - rng.randrange(100 * US, 1100 * US)), world.ticks(ns),
             world.wall(ns + rng.randrange(200 * US, 1200 * US))]] for ns in moments]
    assert "the rate moved" not in fit(world, log).warnings


@pytest.mark.parametrize("cycle_ns, count, leg_ns", [
    (S, 300, 250 * US), (13_700 * US, 25, 300), (13_700 * US, 300, 300),
])
def test_light_sleep_is_bounded_and_named(fit, cycle_ns, count, leg_ns):
    class Sleeper(World):
        def ticks(self, ns):
            cycles, rest_ns = divmod(ns + 300 * MS, cycle_ns)
            awake_ns = cycle_ns * 995 // 1000
            return super().ticks(cycles * awake_ns + min(rest_ns, awake_ns))

    world = Sleeper(size=1, request_ns=leg_ns, reply_ns=leg_ns)
    fitted = fit(world, world.log(seconds(count)))
    assert fitted.epochs == 1 and "stops" in fitted.warnings
    fitted.check(MS, (count - 1) * S, 6 * MS)


@pytest.mark.parametrize("size", [4, 16])
@pytest.mark.parametrize("factor", [0.9999, 1.0001])
def test_two_bursts_are_enough_at_the_expected_rate(fit, size, factor):
    world = World(nominal_factor=factor, size=size)
    fit(world, world.log(seconds(2))).check(MS, S, US)


@sizes
@pytest.mark.parametrize("count", [3, 60])
@pytest.mark.parametrize("request_ns, reply_ns, queue_ns", [
    (300, 300, 200 * US), (300, MS, 0), (MS, 300, 0), (100 * US, 100 * US, 8 * MS),
    (6 * MS, 6 * MS, 0), (500 * US, 12 * MS, 0),
])
def test_slow_and_one_sided_paths_stay_in_bounds(fit, size, count, request_ns, reply_ns, queue_ns):
    world = World(size=size, request_ns=request_ns, reply_ns=reply_ns, queue_ns=queue_ns)
    fitted = fit(world, world.log(seconds(count)))
    assert fitted.epochs == 1
    fitted.check(50 * MS, (count - 1) * S, request_ns + reply_ns + 4 * queue_ns)


FALSEHOODS = {
    "zero": lambda ticks, mask: 0,
    "ones": lambda ticks, mask: mask,
    "ahead": lambda ticks, mask: (ticks + 150_000_000) & mask,
    "behind": lambda ticks, mask: (ticks - 150_000_000) & mask,
    "slightly": lambda ticks, mask: (ticks + 2500) & mask,
}


@sizes
@pytest.mark.parametrize("bits, falsehood", [(32, "ones"), *((64, name) for name in FALSEHOODS)])
@pytest.mark.parametrize("bursts, rows", [
    ([0], 1), ([0], 16), ([1], 16), ([10], 1), ([10], 16), ([10, 12, 14], 16), ([29], 16),
], ids=str)
def test_false_readings_are_left_out(fit, size, bits, falsehood, bursts, rows):
    world = World(size=size, bits=bits)
    log = world.log(seconds(30))
    for row in (row for burst in bursts for row in log[burst][:rows]):
        row[1] = FALSEHOODS[falsehood](row[1], 2**bits - 1)
    fitted = fit(world, log)
    assert fitted.epochs == 1
    first_ns = S if bursts == [0] and rows >= size else 0
    # Two bursts that differ this little from the nominal rate are believed until the third comes.
    if falsehood == "slightly" and bursts[0] < 2 and rows >= size:
        first_ns = 2 * S
    fitted.check(first_ns + MS, 28 * S, US)
    fitted.check(first_ns + MS, 3 * S, US)


@sizes
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("falsehood", ["ahead", "behind"])
def test_a_run_of_false_bursts_that_agree_is_bridged(fit, size, bits, falsehood):
    world = World(size=size, bits=bits)
    log = world.log(seconds(40))
    for row in (row for burst in log[10:16] for row in burst):
        row[1] = FALSEHOODS[falsehood](row[1], 2**bits - 1)
    fitted = fit(world, log)
    assert fitted.epochs == 1 and "proved false" in fitted.warnings
    fitted.check(MS, 39 * S, US)


@sizes
def test_a_few_false_bursts_that_undo_a_jump_are_not_believed(fit, size):
    world = World(size=size, jump=(20_300 * MS, 200 * MS))
    log = world.log(seconds(60))
    log[32:36] = World(size=size).log(seconds(60))[32:36]
    fit(world, log).check(19 * S, 38 * S, S)


@sizes
def test_a_reset_that_lands_near_an_old_line_proves_nothing_false(fit, size):
    """After 20 minutes the first line's allowance covers much of the 4.3 s wrap."""
    first, second, third = (World(hz=S, bits=32, size=size, first_ticks=ticks)
                            for ticks in (0, 2**31, 200 * MS))
    log = first.log(seconds(20)) + second.log(range(1200 * S, 1220 * S, S))
    fitted = fit(second, log + third.log(range(1220 * S, 1240 * S, S)))
    assert "proved false" not in fitted.warnings
    fitted.check(1201 * S, 1218 * S, US)


@sizes
def test_a_boot_that_lands_on_an_old_line_proves_no_boot_false(fit, size):
    """The third boot begins two wraps after the first."""
    starts = [0, 6_400 * MS, 2 * 2**25 * S * 10**6 // (10**6 * 1_000_017), 120 * S]
    worlds = [World(hz=10**6, bits=25, size=size, reset_at=ns) for ns in starts]
    log = [burst for world, end_ns in zip(worlds, [*starts[1:], 150 * S])
           for burst in world.log(range(world.reset_at + 50 * MS, end_ns, 500 * MS))]
    fitted = fit(worlds[1], log)
    assert fitted.epochs == 4 and "proved false" not in fitted.warnings
    fitted.check(7 * S, 66 * S, 2 * US)


@sizes
@pytest.mark.parametrize("value", [0, 2**64 - 1])
def test_a_run_of_blank_replies_is_bridged(fit, size, value):
    world = World(size=size)
    log = world.log(seconds(40))
    for row in (row for burst in log[:3] + log[10:25] for row in burst):
        row[1] = value
    fitted = fit(world, log)
    assert fitted.epochs == 1
    fitted.check(3 * S + MS, 39 * S, US)


@sizes
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("reset_s", [1.5, 2.5, 20.5, 37.5])
def test_both_sides_of_a_reset_convert(fit, size, bits, reset_s):
    world = World(size=size, bits=bits, reset_at=int(reset_s * S))
    fitted = fit(world, world.log(seconds(40)))
    assert fitted.epochs == 2
    fitted.check(MS, (reset_s - 0.5) * S, US)
    fitted.check((reset_s + 0.51) * S, 39 * S, US)


@sizes
@pytest.mark.parametrize("fault", [
    {"pause": (20_300 * MS, 400 * MS)}, {"pause": (20_300 * MS, 15 * S)},
    {"jump": (20_300 * MS, 400 * MS)}, {"jump": (20_300 * MS, 3600 * S)},
], ids=str)
def test_both_sides_of_a_pause_or_jump_convert_without_help(fit, size, fault):
    world = World(size=size, **fault)
    fitted = fit(world, world.log(seconds(50)))
    assert fitted.epochs == 1
    fitted.check(MS, 20 * S, US)
    fitted.check(21_001 * MS + world.pause[1], 49 * S, US)
    fitted.check(20 * S, 20_299 * MS, S)


@sizes
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("at_ns", [20_400 * MS, 20 * S + 52 * US])
@pytest.mark.parametrize("step_ns", [S, -S, -900 * MS, 3600 * S, -3600 * S])
def test_a_host_step_ends_no_epoch_unless_it_may_hide_a_wrap(fit, size, bits, at_ns, step_ns):
    world = World(size=size, bits=bits, host_steps=((at_ns, step_ns),), reply_ns=3 * US)
    fitted = fit(world, world.log(seconds(40)))
    fitted.check(MS, 19 * S, 3 * US)
    fitted.check(21 * S + MS, 39 * S, 3 * US)
    # An hour's leap reads the same as a logger that slept while the counter wrapped and was set.
    assert fitted.epochs == (2 if bits == 32 and step_ns == 3600 * S else 1)
    if fitted.epochs == 1:
        fitted.check(19 * S, 22 * S, abs(step_ns) + 3 * US)


@sizes
@pytest.mark.parametrize("step_ns", [MS, -MS, 300 * MS])
def test_an_undone_step_is_bounded_though_the_logger_keeps_to_the_wall_clock(fit, size, step_ns):
    world = World(size=size, host_steps=((10_400 * MS, step_ns), (20_400 * MS, -step_ns)))
    starts = [ns - step_ns * (10 * S < ns <= 20 * S) for ns in seconds(30)]
    fit(world, world.log(starts)).check(MS, 29 * S, abs(step_ns) + US)


@sizes
@pytest.mark.parametrize("step_ns", [MS, S, -S])
def test_a_host_step_may_be_undone(fit, size, step_ns):
    world = World(size=size, host_steps=((10_400 * MS, step_ns), (20_400 * MS, -step_ns)))
    fitted = fit(world, world.log(seconds(30)))
    assert fitted.epochs == 1
    # Replies that were false for a while read the same, so only the bound can cover both.
    fitted.check(MS, 29 * S, abs(step_ns) + US)
    fitted.check(21 * S + MS, 29 * S, US)


@pytest.mark.parametrize("bits, step_ns, wait_ns", [(24, -900 * MS, 0), (64, -5 * S, 5 * S)])
def test_a_step_back_that_passes_for_a_jump_is_still_bounded(fit, bits, step_ns, wait_ns):
    world = World(bits=bits, host_steps=((20_010 * MS, step_ns),))
    fitted = fit(world, world.log(ns + wait_ns * (ns > 20 * S) for ns in seconds(40)))
    assert fitted.epochs == (1 if bits == 64 else 2)
    moment = 20_050 * MS
    [(_, earliest_ns, latest_ns)] = fitted.convert([moment], "--epoch", 1, "--near",
                                                   START_NS + moment)
    assert earliest_ns <= world.wall(moment) <= latest_ns


@pytest.mark.parametrize("step_ns", [3600 * S, -3600 * S])
def test_a_long_host_step_is_known_however_uneven_the_log(fit, step_ns):
    world = World(host_steps=((19_500 * MS, step_ns),))
    fitted = fit(world, world.log(ns + ns // S % 4 * 300 * MS for ns in seconds(40)))
    assert fitted.epochs == 1
    fitted.check(MS, 39 * S, abs(step_ns) + US)


@pytest.mark.parametrize("count", [2, 3, 5, 16])
@pytest.mark.parametrize("period_ns", [S, 1_001_300 * US, 1_234_567 * US])
@pytest.mark.parametrize("hz", [1_000_000, 19_200_000])
def test_a_long_step_is_allowed_for_in_a_short_log(fit, hz, period_ns, count):
    world = World(hz=hz, step=hz // 100, size=1, first_ticks=10**13 + 4321, reply_ns=MS)
    fitted = fit(world, world.log(seconds(count, period_ns)))
    fitted.check(20 * MS, (count - 1) * period_ns - 20 * MS, 20 * MS)


def test_a_counter_that_sets_a_sharp_beat_is_not_taken_to_step(fit):
    world = World(hz=10**6, first_ticks=0)
    moments = [n * S * 10**6 // 1_000_017 + 100 for n in range(1, 9)]
    fitted = fit(world, [[[world.wall(ns - US), world.ticks(ns), world.wall(ns + US)]]
                         for ns in moments])
    [(_, earliest_ns, latest_ns)] = fitted.convert([2 * S + 500 * MS])
    assert latest_ns - earliest_ns < 10 * US


@pytest.mark.parametrize("late_ns", [
    [1_034_567, 4_345_671, 1_456_713, 7_567_131, 2_671_313], [1_034_567, 4_345_671, 1_156_713],
])
def test_a_few_times_of_arrival_are_refused(tmp_path, late_ns):
    rows = "".join(f"{START_NS + n * S + ns},{(n + 1) * 10**6},{START_NS + n * S + ns}\n"
                   for n, ns in enumerate(late_ns))
    done = cli("fit", "--device", "dut", "--hz", 10**6, "--output", tmp_path / "fitted",
               stdin="before_ns,ticks,after_ns\n" + rows, check=False)
    assert done.returncode == 1 and not (tmp_path / "fitted").exists()
