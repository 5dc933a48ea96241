"""Over random counters and forms of stamp, every true time is inside its bound, or is refused.

TIMESYNC_TEST_SEED picks the first seed, and TIMESYNC_TEST_ROUNDS how many follow it.
"""

import os
import random
from decimal import Decimal
from fractions import Fraction

from boots import Boots
from harness import cli

PER_S = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
RATES = [1000, 32768, Fraction(32768, 3), 10**6, 19_200_000, 168_000_000, 10**9]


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
        kind = rng.choice(["plain", "bits", "wrap"])
        if kind == "bits":
            self.bits = bits_for(hz, rng)
            self.wrap_s = float(2**self.bits / hz)
        elif kind == "wrap" and counter_bits == 64:
            self.wrap = int(rng.choice([10, 17, 60]) * per_s)
            self.wrap_s = float(self.wrap / per_s)
        if rng.random() < 0.4:
            step = per_s * rng.choice([1, 4, 10, 100]) / 1000
            self.step = Fraction(max(int(step * 10**self.decimals), 1), 10**self.decimals)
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


def make_lines(rng, board, form):
    """(boot, ticks, stamp) in time order. Each boot that prints does so at once and again before
    it ends, and is never silent for half a wrap. Unless that forbids it, some print nothing."""
    lines = []
    for boot, (_, length_s) in enumerate(board.boots):
        if rng.random() < 0.2 and len(board.boots) > 1 and form.wrap_s > 1000:
            continue
        at_s = rng.uniform(0 if boot else 0.06, 0.4)
        # A reset shows only where the stamps step back.
        if lines and lines[-1][1] / board.hz % form.wrap_s < at_s + 0.2:
            break
        while at_s < length_s - 0.6:
            ticks = int(at_s * board.hz)
            lines.append((boot, ticks, form.stamp(ticks)))
            at_s += rng.uniform(0, 1.5)
    return lines


def convert(rng, board, form, lines):
    """Each line's (ns, earliest, latest) or None, through one of the commands."""
    options = form.options()
    if rng.random() < 0.75:
        options += ["--near", board.true_ns(*lines[0][:2])]
    if len({boot for boot, _, _ in lines}) > 1 or rng.random() < 0.4:
        return board.annotate([f"[{stamp}] text" for _, _, stamp in lines], *options).times
    done = cli("convert", *board.options, "--column", "t", *options, check=False,
               stdin="t\n" + "".join(f"{stamp}\n" for _, _, stamp in lines))
    rows = [row.split(",")[1:] for row in done.stdout.splitlines()[1:]]
    assert len(rows) == len(lines), done.stderr
    return [tuple(map(int, row)) if row[0] else None for row in rows]


def check_seed(seed, folder):
    """Returns how many lines there were, and how many were answered."""
    rng = random.Random(seed)
    hz = rng.choice(RATES)
    bits = rng.choice([64, 64, bits_for(hz, rng)])
    boots, at_s = [], 0
    for _ in range(rng.choice([1, 1, 2, 3, 4])):
        boots.append((at_s, rng.uniform(5, 70)))
        at_s += boots[-1][1] + rng.uniform(0.1, 1)
    board = Boots(folder, boots, hz, bits, ppm=rng.randrange(-80, 80))
    form = Form(rng, Fraction(hz), bits)
    lines = make_lines(rng, board, form)
    times = convert(rng, board, form, lines) if lines else []
    for (boot, ticks, stamp), time in zip(lines, times):
        assert not time or time[1] <= board.true_ns(boot, ticks) <= time[2], (
            f"seed {seed}: {stamp} of boot {boot} in {boots}, {bits} bits at {hz} Hz, "
            f"{form.options()}: off by {(time[0] - board.true_ns(boot, ticks)) / 1e9} s")
    return len(lines), sum(map(bool, times))


def test_every_true_time_is_inside_its_bound_and_most_are_given(tmp_path):
    first = int(os.environ.get("TIMESYNC_TEST_SEED", 1))
    seeds = range(first, first + int(os.environ.get("TIMESYNC_TEST_ROUNDS", 150)))
    lines, answered = map(sum, zip(*(check_seed(seed, tmp_path) for seed in seeds)))
    print(f"{answered} of {lines} answered")
    assert answered > 0.65 * lines
