"""Over random counters and forms of stamp, every true time is inside its bound, or is refused.

TIMESYNC_TEST_SEED picks the first seed, and TIMESYNC_TEST_ROUNDS how many follow it.
"""

import os
import random
from collections import Counter, namedtuple
from decimal import Decimal
from fractions import Fraction
from itertools import product

from boots import Boots
from harness import cli

PER_S = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
RATES = [1000, 32768, Fraction(32768, 3), 10**6, 19_200_000, 168_000_000, 10**9]
KINDS = [("full", False), ("full", True), ("one boot", False), ("slow", True)]  # and if a stream
BANNER = "*** Booting ***"
Line = namedtuple("Line", "boot ticks ns stamp has_banner")


def bits_for(hz, rng):
    """A width that wraps in 8 to 64 s."""
    return int(8 * hz).bit_length() + rng.randrange(3)


class Form:
    """How firmware makes a stamp from its count, and the options that say so."""

    def __init__(self, rng, hz, counter_bits):
        self.unit = rng.choice(["ticks", *PER_S])
        self.decimals = rng.choice({"s": [3, 6, 9], "ms": [0, 0, 3]}.get(self.unit, [0]))
        self.per_tick = Fraction(PER_S[self.unit]) / hz if self.unit in PER_S else 1
        per_s = self.per_tick * hz
        self.bits = self.wrap = self.step = self.offset = 0
        self.wrap_s = float(2**counter_bits / hz)
        self.is_raw = rng.random() < 0.5
        self.counter_bits = counter_bits
        self.rounds = rng.random() < 0.3
        self.is_hex = not self.decimals and rng.random() < 0.2
        kind = rng.choice(["plain", "plain", "bits", "wrap"])
        if kind == "bits":
            self.bits = bits_for(hz, rng)
            self.wrap_s = float(2**self.bits / hz)
        elif kind == "wrap" and counter_bits == 64:
            self.wrap = int(rng.choice([10, 17, 60]) * per_s)
            self.wrap_s = float(self.wrap / per_s)
        if rng.random() < 0.4:
            step = per_s * rng.choice([1, 4, 10, 100]) / 1000
            self.step = Fraction(max(int(step * 10**self.decimals), 1), 10**self.decimals)
        self.coarse_s = float(max(self.step, Fraction(1, 10**self.decimals)) / per_s)
        if rng.random() < 0.4:
            self.offset = -int(rng.random() * 3 * per_s) if not self.wrap else int(
                rng.uniform(-2, 2) * self.wrap)

    def options(self):
        given = {"unit": self.unit, "bits": self.bits, "wrap": self.wrap, "offset": self.offset,
                 "step": self.step and self.text(self.step)}
        return [f"--{name}={value}" for name, value in given.items() if value] + (
            ["--hex"] * self.is_hex)

    def text(self, value):
        return f"{Decimal(int(value * 10**self.decimals)).scaleb(-self.decimals):f}"

    def stamp(self, ticks):
        bits = self.bits or (self.counter_bits if self.is_raw else 64)
        value = ticks % 2**bits * self.per_tick
        value -= value % self.step if self.step else 0
        value = (value - self.offset) % (self.wrap or 2**bits * self.per_tick)
        value += Fraction(self.rounds, 2 * 10**self.decimals)
        return f"{int(value):x}" if self.is_hex else self.text(value)


def make_board(rng, folder, hz, bits, is_ordinary):
    """Unless it is ordinary, some boots are short or never read, and it may be off for long."""
    boots, unread, at_s = [], set(), 0
    count = rng.choice([1, 2, 2, 3, 4, 5])
    for boot in range(count):
        length_s = rng.uniform(5, 70)
        if not is_ordinary and rng.random() < 0.3:
            length_s = rng.uniform(1.2, 4)
        if not is_ordinary and 0 < boot < count - 1 and rng.random() < 0.4:
            length_s = rng.choice([rng.uniform(0.1, 1), rng.uniform(1, 20)])
            unread.add(boot)
        boots.append((at_s, length_s))
        at_s += length_s + rng.uniform(0.1, 1 if is_ordinary or rng.random() < 0.8 else 20)
    return Boots(folder, boots, hz, bits, ppm=rng.randrange(-80, 80), unread=unread)


def make_lines(rng, board, form, kind):
    """In time order. In a full log each boot prints from its start to its end."""
    lines, has_banners = [], kind != "filtered" and rng.random() < 0.5
    for boot, (_, length_s) in enumerate(board.boots):
        longest_s = 1.5 if kind in ("full", "one boot") else rng.choice([0.5, 3, 30])
        longest_s = min(0.85 * form.wrap_s, 60) if kind == "slow" else longest_s
        from_s, to_s = rng.uniform(0 if boot else 0.06, 0.4), length_s - 0.05
        if kind in ("filtered", "one boot"):
            from_s, to_s = sorted(rng.uniform(0.06, to_s) for _ in range(2))
        if kind in ("filtered", "sparse") and rng.random() < 0.25:
            continue
        at_s = from_s
        while at_s < to_s:
            ticks = int(at_s * board.hz)
            lines.append(Line(boot, ticks, board.true_ns(boot, ticks), form.stamp(ticks),
                              has_banners and at_s == from_s))
            at_s += rng.uniform(0, longest_s)
    if kind == "one boot":
        boot = rng.randrange(len(board.boots))
        lines = [line for line in lines if line.boot == boot]
    return lines


def near_is_true_for(lines, board, form, is_stream):
    """How many lines come before a reset that leaves no trace, or too long a silence. The
    input is the same without either, and the options say that there is neither."""
    has_left_first_boot = False
    for index, (before, line) in enumerate(zip(lines, lines[1:]), 1):
        if line.ns - before.ns > (form.wrap_s * (7 / 8 if is_stream else 1 / 2) - 0.2) * 1e9:
            return index, "silence"
        old_s, new_s = (float(each.ticks / board.hz) % form.wrap_s for each in (before, line))
        if line.boot != before.boot:
            if line.has_banner or new_s < old_s - form.coarse_s - 0.011:
                has_left_first_boot = True
            elif is_stream or not has_left_first_boot or form.wrap_s < 1000:
                return index, "reset"
    return len(lines), None


def convert_log(board, lines, options):
    text = [row for line in lines for row in [BANNER] * line.has_banner + [f"[{line.stamp}] text"]]
    done = board.annotate(text, *options)
    return done, [time for row, time in zip(text, done.times) if row != BANNER]


def convert_table(board, lines, options):
    done = cli("convert", *board.options, "--column", "t", *options, check=False,
               stdin="t\n" + "".join(f"{line.stamp}\n" for line in lines))
    rows = [row.split(",")[1:] for row in done.stdout.splitlines()[1:]]
    assert len(rows) == len(lines), done.stderr
    return done, [tuple(map(int, row)) if row[0] else None for row in rows]


def check_input(rng, board, form, kind, has_near, is_stream=None):
    """Returns whether each line was answered, and why a wrong one is excused."""
    lines, options = make_lines(rng, board, form, kind), form.options()
    is_table = kind != "full" and rng.random() < 0.3
    if not lines:
        return [], None
    if is_stream is None:
        is_stream = kind == "full" and has_near and not board.unread and rng.random() < 0.3
    options += ["--order", "stream"] * is_stream
    if is_table or is_stream:
        lines = [line._replace(has_banner=False) for line in lines]
    trusted, excuse = (near_is_true_for(lines, board, form, is_stream)
                       if has_near or is_stream else (len(lines), None))
    if is_table and kind == "one boot" and form.wrap_s > 1000 and not board.pause_s:
        rng.shuffle(lines)
        options += ["--epoch", lines[0].boot + 1]
    if has_near:
        options += ["--near", lines[0].ns]
    done, times = (convert_table if is_table else convert_log)(board, lines, options)
    wrong = [index for index, (line, time) in enumerate(zip(lines, times))
             if time and not time[1] <= line.ns <= time[2]]
    case = f"{kind} {'table' if is_table else 'log'} of {board}, {options}: {done.stderr[:500]}"
    assert not wrong or wrong[0] >= trusted, f"{lines[wrong[0]]} got {times[wrong[0]]} in {case}"
    assert done.returncode == (None in times), case
    if wrong and excuse == "reset" and not (done.returncode or is_stream) and form.wrap_s > 1000:
        assert "later boot" in done.stderr, case
    return [bool(time) for time in times], wrong and excuse


def check_seed(seed, folder, counts):
    rng = random.Random(seed)
    hz = rng.choice(RATES)
    bits = rng.choice([64, 64, bits_for(hz, rng)])
    is_ordinary = rng.random() < 0.4
    board = make_board(rng, folder, hz, bits, is_ordinary)
    form = Form(rng, Fraction(hz), bits)
    for kind in ["full", "one boot" if is_ordinary else "sparse", "filtered"]:
        for has_near in (False, True):
            try:
                answered, excuse = check_input(rng, board, form, kind, has_near)
            except AssertionError as error:
                raise AssertionError(f"seed {seed}: {error}") from None
            counts["inputs"] += bool(answered)
            counts[f"excused {excuse}"] += bool(excuse)
            if is_ordinary and answered and kind != "filtered":
                name = f"{kind}{', wraps' * (form.wrap_s < 1000)}{', near' * has_near}"
                counts[name] += len(answered)
                counts[f"{name}: answered"] += sum(answered)


def seeds():
    first = int(os.environ.get("TIMESYNC_TEST_SEED", 1))
    return range(first, first + int(os.environ.get("TIMESYNC_TEST_ROUNDS", 120)))


def test_a_log_that_goes_on_while_the_readings_pause_is_right_or_refused(tmp_path):
    """The pause lasts up to nine wraps and mostly holds a reset, or else it never ends."""
    answered = 0
    for seed in seeds():
        rng = random.Random(seed)
        hz = rng.choice(RATES)
        bits = bits_for(hz, rng)
        wrap_s = float(2**bits / hz)
        from_s = rng.uniform(5, 70)
        to_s = from_s + wrap_s * rng.uniform(0.1, rng.choice([2, 9]))
        reset_s, end_s = rng.uniform(from_s, to_s - 0.5), to_s + rng.uniform(5, 5 * wrap_s)
        boots = [(0, reset_s), (reset_s + 0.3, end_s - reset_s)]
        ends_early = rng.random() < 0.25
        boots = [(0, end_s)] if ends_early or rng.random() < 0.2 else boots
        board = Boots(tmp_path, boots, hz, bits, ppm=rng.randrange(-80, 80),
                      pause_s=(from_s, end_s + 1 if ends_early else to_s))
        if not ends_early and rng.random() < 0.5:
            start_s, length_s = board.boots[-1]
            board.boots[-1] = (start_s, length_s * rng.uniform(0.1, 1))
        form = Form(rng, Fraction(hz), bits)
        # Only a near time can show that a log runs past the history.
        for has_near, (kind, is_stream) in product([True] if ends_early else [False, True], KINDS):
            try:
                answered += sum(check_input(rng, board, form, kind, has_near, is_stream)[0])
            except AssertionError as error:
                raise AssertionError(f"seed {seed}: {error}") from None
    assert answered > 50 * len(seeds())


def test_every_true_time_is_inside_its_bound_and_ordinary_ones_are_given(tmp_path):
    counts = Counter()
    for seed in seeds():
        check_seed(seed, tmp_path, counts)
    print(*sorted((+counts).items()), sep="\n")
    for name, share in [("full", 1), ("full, near", 1), ("one boot, near", 1),
                        ("full, wraps, near", 0.9), ("one boot, wraps, near", 0.9)]:
        assert counts[f"{name}: answered"] >= share * counts[name], name
