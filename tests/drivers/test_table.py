"""The table that `timesync fit` reads, in the shapes that real logs have."""

import os
import random
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

from harness import cli

S, MS, US = 10**9, 10**6, 10**3
START_NS = 1_800_000_000 * S + 123_456_789
UNITS = {"s": S, "ms": MS, "us": US, "ns": 1}
HEADER = "before_ns,ticks,after_ns\n"


def ticks_at(ns):
    """A 1 MHz counter that runs 20 ppm fast."""
    return 5_000_000 + ns * 1_000_020 // S


def readings(count=30, period_ns=S, start_ns=START_NS, seed=1):
    rng = random.Random(seed)
    moments = [row * period_ns + rng.randrange(period_ns // 10) for row in range(count)]
    return [(start_ns + ns - rng.randrange(2 * US, 9 * US), ticks_at(ns),
             start_ns + ns + rng.randrange(2 * US, 9 * US)) for ns in moments]


def table(rows, header=HEADER, time=str, ticks=str, shape="{},{},{}\n"):
    return header + "".join(shape.format(time(before), ticks(count), time(after))
                            for before, count, after in rows)


def exactly(unit):
    return lambda ns: format(Decimal(ns).scaleb(1 - len(str(UNITS[unit]))), "f")


def as_date(ns):
    zone = timezone(timedelta(hours=2))
    return datetime.fromtimestamp(ns // S, zone).strftime(f"%F %T.{ns % S:09}%z")


class Fit:
    def __init__(self, path):
        self.path = path

    def __call__(self, text, *options, hz=1e6, check=True):
        return cli("fit", "--device", "dut", "--hz", hz, "--output", self.path, *options,
                   stdin=text, check=check)

    def convert(self, ticks, *options):
        done = cli("convert", "--file", self.path, "--bounds", *options, *ticks)
        return [tuple(map(int, line.split())) for line in done.stdout.splitlines()]

    def assert_true(self, span_ns, *options, start_ns=START_NS):
        """Returns the worst error."""
        moments = range(span_ns // 10, span_ns * 9 // 10, span_ns // 37)
        answers = self.convert(map(ticks_at, moments), *options)
        for ns, (_, earliest_ns, latest_ns) in zip(moments, answers, strict=True):
            assert earliest_ns <= start_ns + ns <= latest_ns
        return max(abs(answer[0] - start_ns - ns) for ns, answer in zip(moments, answers))


@pytest.fixture
def fit(tmp_path):
    return Fit(tmp_path / "fitted")


@pytest.mark.parametrize("options, form", [
    ("", dict(header="before_s,ticks,after_s\n", time=exactly("s"))),
    ("", dict(header="Before ms;Ticks;After ms\n", shape="{};{};{}\n",
              time=lambda ns: exactly("ms")(ns).replace(".", ","))),
    ("--host-unit s", dict(time=exactly("s"))),
    ("", dict(time=as_date)),
    ("", dict(header="# before_ns ticks after_ns\n# a b c d\n", shape="  {}\t {}   {} \n")),
    ("--columns t1,COUNT,t4", dict(header="t4,x,count,t1\n", shape="{2},a,{1},{0}\n")),
    ("--columns send(us),dev,recv(us)", dict(header="send(us),dev,recv(us)\n", time=exactly("us"))),
    ("--columns 1,2,3", dict(header="")),
    ("--columns 1,2,3", dict(header="", shape="{}, {}, {}\n", time=as_date)),
    ("--columns 2,4,3 --host-unit us", dict(header="# 1 2 3 4\nRun 7\nn a b c\n",
                                            shape="sync {0} {2} {1} ok\n", time=exactly("us"))),
    ("--columns 1,2,3 --host-unit s", dict(header="", shape="{} {} {}\n",
                                           time=lambda ns: exactly("s")(ns).replace(".", ","))),
    ("--unit s", dict(ticks=lambda ticks: exactly("s")(ticks * US))),
    ("", dict(shape="{0},{1},{2}\n{2},,{2}\n")),
    ("--columns 1,2,3", dict(header="", shape="{0} {1} {2}\n{2} {2}\n")),
])
def test_every_exact_spelling_gives_the_same_nanosecond(fit, options, form):
    rows, ticks = readings(70), [ticks_at(4500 * MS), ticks_at(21 * S)]
    clean = fit(table(rows)).stdout, fit.convert(ticks)
    joined = table(rows[:10], **form) + table(rows[10:], **form)
    assert (fit(joined, *options.split()).stdout, fit.convert(ticks)) == clean


@pytest.mark.parametrize("options, time, digit_ns", [
    ("--host-unit ms", lambda ns: ns // MS, MS),
    ("--host-unit ms", lambda ns: (ns + MS // 2) // MS, MS),
    ("--host-unit us", lambda ns: ns // US, 5 * US),
    ("--host-unit s", lambda ns: round(ns / S, 2), 10 * MS),
    ("--host-unit s", lambda ns: f"{ns / S:.18e}", 5 * US),
    ("--host-unit s", lambda ns: f"{ns // MS / 1000:.6f}", MS),
    ("--host-unit ms", lambda ns: float(ns // MS), MS),
    ("", lambda ns: ns // MS * MS, MS),
    ("--host-unit us", lambda ns: ns // MS * 1000, MS),
    ("--host-step 15.625ms", lambda ns: ns - ns % 15_625_000, 16 * MS),
    ("", lambda ns: as_date(ns)[:23] + "+02:00", MS),
])
@pytest.mark.parametrize("period_ns", [MS, S])
def test_bounds_cover_coarse_host_times(fit, options, time, digit_ns, period_ns):
    count = 30 if period_ns == S else 4000
    for seed in range(int(os.environ.get("TIMESYNC_TEST_SCHEDULES", 1))):
        start_ns = START_NS + seed * 7_654_321
        rows = readings(count, period_ns, start_ns, seed)
        assert " in 1 epoch," in fit(table(rows, time=time), *options.split()).stdout
        assert fit.assert_true(count * period_ns, start_ns=start_ns) < 2 * digit_ns


def test_whole_seconds_will_do_for_a_long_log(fit):
    fit(table(readings(60, 5 * S), time=lambda ns: ns // S), "--host-unit", "s")
    assert fit.assert_true(300 * S) < S


def test_bounds_cover_doubles_printed_with_nine_decimals(fit):
    # Every time is rounded the same way, by 100 ns, and the brackets are narrower than that.
    start_ns = 1_800_000_000 * S + S // 512 + 100
    rows = [(start_ns + ns - 10, ns, start_ns + ns + 10) for ns in range(0, 20 * S, S)]
    fit(table(rows, time=lambda ns: f"{ns / S:.9f}"), "--host-unit", "s", "--step", 1, hz=1e9)
    (_, earliest_ns, latest_ns), = fit.convert([7 * S])
    assert earliest_ns <= start_ns + 7 * S <= latest_ns


def test_bounds_cover_a_count_that_was_cut_to_milliseconds(fit):
    fit(table(readings(), ticks=lambda ticks: f"{ticks // 1000 / 1000:.3f}"), "--unit", "s")
    assert fit.assert_true(30 * S) < MS


def test_a_step_that_shows_late_holds_from_the_first_row(fit):
    text = table(readings(40), ticks=lambda ticks: ticks - ticks % 10_000)
    stamps = range(ticks_at(S) // 10_000 * 10_000, ticks_at(30 * S), 770_000)
    fit(text, "--step", 10_000)
    stated = fit.convert(stamps)
    assert fit(text).stderr == "" and fit.convert(stamps) == stated


def test_one_host_time_is_as_good_as_the_user_says(fit):
    rng = random.Random(1)
    text = "host_ms,device\n" + "".join(f"{(after + rng.randrange(4 * MS)) // MS},{ticks}\n"
                                        for _, ticks, after in readings())
    fit(text, "--columns", "host_ms,device", "--within", "5ms")
    assert fit.assert_true(30 * S) < 5 * MS


def test_a_last_line_that_is_cut_short_is_left_out(fit):
    done = fit(table(readings())[:-25])
    assert "line 31 is cut short" in done.stderr and "0 of 29 readings" in done.stdout


@pytest.mark.parametrize("clock", ["realtime", "monotonic", "raw", "boottime"])
def test_the_file_answers_only_for_the_logs_clock(fit, clock):
    start_ns = START_NS if clock == "realtime" else 70_000 * S
    fit(table(readings(start_ns=start_ns)), "--clock", clock)
    assert fit.assert_true(30 * S, "--clock", clock, start_ns=start_ns) < 5 * US
    for other in {"realtime", "monotonic", "raw", "boottime"} - {clock}:
        done = cli("convert", "--file", fit.path, "--clock", other, ticks_at(S), check=False)
        assert done.returncode == 1 and done.stdout == "error\n"


def wrapped(rows, wrap):
    return table(rows, ticks=lambda ticks: ticks % wrap)


@pytest.mark.parametrize("wrap", [7_000_000, 1_500_001, 600_000, 10_000, 2**22])
def test_a_counter_may_wrap_at_any_value(fit, wrap):
    moments = range(2 * S, 28 * S, 3_456_789_012)
    fit(table(readings()))
    fit.assert_true(30 * S)
    unwrapped = fit.convert(map(ticks_at, moments))
    assert " in 1 epoch," in fit(wrapped(readings(), wrap), "--wrap", wrap).stdout
    for ns, answer in zip(moments, unwrapped, strict=True):
        assert fit.convert([ticks_at(ns) % wrap], "--near", START_NS + ns) == [answer]
    assert cli("convert", "--file", fit.path, 5000, check=False).stdout == "error\n"


@pytest.mark.parametrize("reset_ns", [9300 * MS, 12_900 * MS, 15_500 * MS])
def test_a_reset_is_not_taken_for_a_wrap(fit, reset_ns):
    wrap, lost = 7_000_000, ticks_at(reset_ns)
    rows = [(before, ticks - lost * (ticks > lost), after) for before, ticks, after in readings()]
    assert " in 2 epochs," in fit(wrapped(rows, wrap), "--wrap", wrap).stdout
    for ns, ticks in (5 * S, ticks_at(5 * S)), (25 * S, ticks_at(25 * S) - lost):
        (_, earliest_ns, latest_ns), = fit.convert([ticks % wrap], "--near", START_NS + ns)
        assert earliest_ns <= START_NS + ns <= latest_ns


def test_wraps_are_not_counted_across_a_long_silence(fit):
    rows = readings(400, 10 * MS)
    done = fit(wrapped(rows[:100] + rows[-100:], 50_000), "--wrap", 50_000)
    assert " in 2 epochs," in done.stdout


def test_laps_are_counted_at_the_measured_rate(fit):
    # At the nominal rate, which is 5% low, the silence would be a lap short.
    rows = readings(200, 100 * MS)
    done = fit(wrapped(rows[:30] + rows[-30:], 1_100_000), "--wrap", 1_100_000, hz=950_000)
    assert " in 1 epoch," in done.stdout


def test_a_wrap_that_was_not_stated_is_pointed_out(fit):
    assert "fallen by about 69999" in fit(wrapped(readings(), 7_000_000)).stderr


GOOD = table(readings(5))
UPTIME = table(readings(5, start_ns=70_000 * S))


@pytest.mark.parametrize("text, options, cause", [
    (table(readings(5), time=exactly("s")), "", "give its unit with --host-unit"),
    (table(readings(5), time=lambda ns: ns // MS), "", "before the year 2000"),
    (UPTIME, "", "--clock"),
    (UPTIME, "--clock raw --columns 1,2,3", "say which unit"),
    (GOOD, "--clock monotonic", "that is a wall-clock time"),
    (GOOD, "--host-unit ms", "too late for a time in this unit"),
    (table(readings(5), header=""), "", "as in --columns 1,2,3"),
    (GOOD, "--columns 1,2,4", "no row with numbers in those columns"),
    (GOOD, "--columns 1,2", "--within"),
    (GOOD, "--columns 1,ticks,3", "all names, or all positions"),
    (GOOD, "--columns 0,1,2", "counts from 1"),
    ("before_ms,before_us,ticks,after_ms\n", "", "more than one column"),
    (GOOD + "soon,1,2\n", "--columns 1,2,3", "line 7, column 1: 'soon': not a time"),
    (GOOD + "-5,1,2\n", "", "never negative"),
    (GOOD + "1.80000E+18,1,2\n", "", "a spreadsheet has rounded"),
    (GOOD, "--wrap 60000", "never reaches --wrap"),
    (GOOD, "--wrap 60000 --bits 16", "not both"),
], ids=lambda value: "log" if "\n" in value else None)
def test_what_is_ambiguous_or_wrong_is_named(fit, text, options, cause):
    done = fit(text, *options.split(), check=False)
    assert done.returncode != 0 and cause in done.stderr and not fit.path.exists()
