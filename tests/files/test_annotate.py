"""`timesync annotate` on saved logs."""

import gzip

import pytest

from counters import run

TICKS = 3_275_006_200  # 65.500124 s at the nominal rate


def annotate(counter, log, *options):
    log = log.encode() if isinstance(log, str) else log
    return run("annotate", *counter.options, "--format", "ns", *options, stdin=log)


@pytest.fixture(scope="module")
def ns(counter):
    return counter.convert(TICKS)[0]


@pytest.mark.parametrize("line", [
    f"{TICKS} up", f"{TICKS}: up", f"{TICKS}", f"   {TICKS}\tup", f"[{TICKS}] up",
    f"[00{TICKS}]up", f"{TICKS:#x} up", f"[0x{TICKS:016X}] up", "65.500124 up",
    "[   65.500124] up", "[65.500124000000] up", "[00:01:05.500,124] <inf> main: up",
    "\x1b[1;31m[00:01:05.500,124] <err> main: down\x1b[0m", "\0[00:01:05.500,124] up",
    "uart:~$ \x1b[8D\x1b[J[00:01:05.500,124] <inf> up",
])
def test_each_form_of_stamp_gets_the_time_of_its_ticks(counter, ns, line):
    done = annotate(counter, line + "\n")
    assert (done.returncode, done.stderr, done.stdout.decode()) == (0, "", f"{ns} {line}\n")


def test_the_default_is_iso_8601_in_utc(counter, ns):
    done = run("annotate", *counter.options, stdin=b"[%d] up\n" % TICKS)
    assert done.stdout == b"2027-01-15T08:01:05.%09dZ [%d] up\n" % (ns % 10**9, TICKS)


@pytest.mark.parametrize("stamp", [f"[{TICKS}]", "[65.500124]", "[00:01:05.500,124]"])
def test_numbers_that_are_not_stamps_pass_through(counter, ns, stamp):
    others = ["3.3 V is good", "100000000 bytes free", "    01 02 03 04", "0x20000000: aa bb",
              "2027-01-15 boot", "12:30:45.123 boot", "1.2.3", "[ok]", "[12", "", "*** Zephyr ***"]
    done = annotate(counter, "\n".join([*others, stamp, *others]))
    assert done.returncode == 0
    assert done.stdout.decode() == "\n".join([*others, f"{ns} {stamp}", *others])


def test_a_better_form_within_the_first_lines_makes_bare_numbers_text(counter, ns):
    lines = ["3.3 V is good", f"{TICKS} a", "  10 20 30", "65.500124 b", "0x20000000: aa"]
    done = annotate(counter, "\n".join(lines))
    assert done.returncode == 0 and "4 of the 5 lines" in done.stderr
    assert done.stdout.decode().split("\n") == [*lines[:3], f"{ns} {lines[3]}", lines[4]]


def test_a_count_among_bare_stamps_shifts_no_later_line(counter, ns):
    done = annotate(counter, f"{TICKS} a\n" * 4 + f"3 errors\n{TICKS} b\n")
    assert done.returncode == 1 and "line 5" in done.stderr
    assert done.stdout.decode() == f"{ns} {TICKS} a\n" * 4 + f"3 errors\n{ns} {TICKS} b\n"


def test_a_short_stamp_just_after_a_wrap_is_still_a_stamp(wrapping):
    ticks = [2**25 - 5000, 2**25 + 700, 2**25 + 3_000_000]
    done = annotate(wrapping, "".join(f"{value % 2**24} up\n" for value in ticks),
                    "--near", wrapping.true_ns(ticks[0]))
    times = [int(line.split()[0]) for line in done.stdout.splitlines()]
    assert times == pytest.approx([wrapping.true_ns(value) for value in ticks], abs=2000, rel=0)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r", b"\n\r", b"\r\r\n"])
def test_line_ends_and_other_bytes_are_kept(counter, ns, end):
    lines = [b"[%d] \xff\xfe\0" % TICKS, b"plain", b"[%d] last" % TICKS]
    done = annotate(counter, gzip.compress(b"\xef\xbb\xbf" + end.join(lines)))
    assert done.stdout == b"\xef\xbb\xbf" + end.join(
        [b"%d %s" % (ns, lines[0]), lines[1], b"%d %s" % (ns, lines[2])])


def test_bounds_cover_the_digits_that_a_stamp_in_seconds_lacks(counter):
    lines = annotate(counter, "[65.401] a\n[65.500] up", "--bounds").stdout.splitlines()
    earliest, latest = map(int, lines[1].split()[1:3])
    assert earliest <= counter.true_ns(TICKS) <= latest < earliest + 2_100_000


@pytest.mark.parametrize("pattern, line", [
    (r"cyc=([0-9]+)", f"7 I cyc={TICKS} up"),
    (r"0x[0-9a-f]+", f"at {TICKS:#x}"),
    (r"^I \(([0-9. ]+)\)", "I ( 65.500124) up"),
])
def test_a_pattern_finds_the_stamp_anywhere(counter, ns, pattern, line):
    done = annotate(counter, f"[{TICKS}] other\n{line}\n", "--pattern", pattern)
    assert done.stdout.decode() == f"[{TICKS}] other\n{ns} {line}\n"


@pytest.mark.parametrize("pattern, status, cause", [
    ("(", 2, "--pattern '('"), (r"(.)\1", 2, "back-references"), ("t=(.*)", 1, "first group"),
    ("x=(.*)", 0, "no line")])
def test_a_wrong_pattern_is_explained(counter, pattern, status, cause):
    done = annotate(counter, f"t={TICKS} up\n", "--pattern", pattern)
    assert done.returncode == status and cause in done.stderr


@pytest.mark.parametrize("stamp, good, cause", [
    ("99999999999999", TICKS, "out of range"), ("9" * 30, TICKS, "64 bits"),
    ("9" * 15 + ".5", "65.500124", "out of range")])
def test_a_stamp_with_no_time_is_reported_and_its_line_kept(counter, ns, stamp, good, cause):
    done = annotate(counter, f"boot\n[{stamp}] a\n[{good}] b\n")
    assert done.returncode == 1 and "line 2" in done.stderr and cause in done.stderr
    assert done.stdout.decode().startswith(f"boot\n[{stamp}] a\n{ns} [")


@pytest.mark.parametrize("stamp", [lambda ticks: ticks % 2**24, lambda ticks: f"{ticks / 1e6:.6f}"],
                         ids=["ticks", "uptime"])
def test_a_saved_log_of_a_wrapping_counter_needs_near(wrapping, stamp):
    ticks = range(20_000_000, 190_000_000, 2_500_000)
    log = "".join(f"[{stamp(value)}] up\n" for value in ticks)
    refused = annotate(wrapping, log)
    assert refused.returncode == 1 and "--near" in refused.stderr
    assert refused.stdout.decode() == log

    done = annotate(wrapping, log, "--bounds", "--near", wrapping.true_ns(ticks[0]) + 3 * 10**9)
    rows = [list(map(int, line.split()[:3])) for line in done.stdout.splitlines()]
    assert len(rows) == len(ticks)
    assert all(row[1] <= wrapping.true_ns(value) <= row[2] for row, value in zip(rows, ticks))


def test_a_silence_of_over_half_a_wrap_needs_the_order_said(wrapping):
    log = "".join(f"[{second * 10**6 % 2**24}] up\n" for second in (50, 61, 62))
    near = ["--near", wrapping.true_ns(50 * 10**6)]
    refused = annotate(wrapping, log, *near)
    assert refused.returncode == 1 and "--order stream" in refused.stderr
    assert refused.stdout.decode().endswith(log)
    last = annotate(wrapping, log, *near, "--order", "stream").stdout.splitlines()[-1]
    assert abs(int(last.split()[0]) - wrapping.true_ns(62 * 10**6)) < 2000
