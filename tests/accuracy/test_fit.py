"""`timesync fit` on logs with a known truth."""

import gzip
import random

import pytest
from harness import cli

START_NS = 1_800_000_000 * 10**9
HEADER = "before_ns,ticks,after_ns\n"
MS = 10**6


def ticks_at(ns):
    """A 50 MHz counter that runs 20 ppm fast."""
    return 10**12 + ns * 50_001_000 // 10**9


def readings(period_ns, bursts, size=1, leg_ns=500):
    rng = random.Random(1)
    rows = []
    for burst in range(bursts):
        ns = burst * period_ns
        for _ in range(size):
            read_ns = ns + leg_ns + rng.randrange(leg_ns // 5)
            after_ns = read_ns + leg_ns + rng.randrange(leg_ns // 5)
            rows.append((START_NS + ns, ticks_at(read_ns), START_NS + after_ns))
            ns = after_ns + 30
    return rows


def as_text(rows):
    return HEADER + "".join(f"{before},{ticks},{after}\n" for before, ticks, after in rows)


@pytest.fixture
def fit(tmp_path, output):
    def run(log, *options, hz=50e6, check=True):
        path = tmp_path / "log.csv"
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        return cli("fit", "--device", "dut", "--hz", hz, "--output", output, *options, path,
                   check=check)
    return run


def convert(output, ticks, *options):
    done = cli("convert", "--device", "dut", "--file", output, "--bounds", *options, *ticks)
    return [tuple(map(int, line.split())) for line in done.stdout.splitlines()]


def assert_true_times(output, moments_ns, within_ns, *options, counter=ticks_at):
    answers = convert(output, map(counter, moments_ns), *options)
    assert len(answers) == len(moments_ns)
    for moment_ns, (ns, earliest_ns, latest_ns) in zip(moments_ns, answers):
        assert earliest_ns <= START_NS + moment_ns <= latest_ns
        assert abs(ns - START_NS - moment_ns) <= within_ns


@pytest.mark.parametrize("period_ns, bursts, size", [
    (2_000, 20_000, 1), (100_000, 5000, 1), (MS, 2000, 1), (4 * MS, 500, 1), (6 * MS, 500, 1),
    (1000 * MS, 2, 1), (1000 * MS, 50, 1), (3_600_000 * MS, 30, 1), (10 * MS, 200, 16),
    (1000 * MS, 20, 65), (1000 * MS, 20, 200), (MS, 10, 1), (100 * MS, 2, 16),
])
def test_any_spacing_covers_the_whole_log(fit, output, period_ns, bursts, size):
    rows = readings(period_ns, bursts, size)
    summary = fit(as_text(rows)).stdout
    assert "in 1 epoch," in summary and f"; 0 of {len(rows)} readings rejected" in summary
    first_ns, last_ns = rows[0][2] - START_NS, rows[-1][0] - START_NS
    assert_true_times(output, range(first_ns, last_ns, (last_ns - first_ns) // 100), 150)
    ends = [rows[0], rows[-1]]
    for (before, _, after), (ns, _, _) in zip(ends, convert(output, [row[1] for row in ends])):
        assert before <= ns <= after


def test_summary_gives_the_measured_rate(fit):
    assert fit(as_text(readings(1000 * MS, 100, 16))).stdout.startswith(
        "dut: 100 knots in 1 epoch, ending at 50.001000 MHz (+20.00 ppm)")


def test_a_wrong_nominal_rate_is_measured_and_reported_once(fit, output):
    assert fit(as_text(readings(1000 * MS, 30, 4)), hz=25e6).stderr.count("not at its nominal") == 1
    assert_true_times(output, [10_500 * MS], 100)


def test_a_reset_starts_a_second_epoch(fit, output):
    lost = ticks_at(19_900 * MS)
    rows = [(before, ticks - lost * (ticks > lost), after)
            for before, ticks, after in readings(1000 * MS, 40)]
    assert "40 knots in 2 epochs" in fit(as_text(rows)).stdout
    assert_true_times(output, [5500 * MS], 100, "--epoch", 1)
    assert_true_times(output, [30_500 * MS], 100, "--epoch", 2,
                      counter=lambda ns: ticks_at(ns) - lost)


def test_a_narrow_counter_is_followed_across_wraps(fit, output):
    rows = [(before, ticks % 2**24, after) for before, ticks, after in readings(100 * MS, 100, 4)]
    assert "in 1 epoch," in fit(as_text(rows), "--bits", 24).stdout
    assert_true_times(output, [7050 * MS], 100, "--near", START_NS + 7000 * MS,
                      counter=lambda ns: ticks_at(ns) % 2**24)


def test_false_and_reversed_rows_are_left_out(fit, output):
    rows = readings(1000 * MS, 30)
    rows[10] = (rows[10][0], 12345, rows[10][2])
    rows[20] = rows[20][::-1]
    done = fit(as_text(rows))
    assert "in 1 epoch," in done.stdout and "2 of 30 readings rejected" in done.stdout
    assert "line 22: after_ns is earlier" in done.stderr
    assert_true_times(output, [10_000 * MS, 20_000 * MS], 100)


def test_doubled_rows_change_nothing(fit, output):
    rows, ticks = readings(1000 * MS, 10, 40), [ticks_at(4500 * MS)]
    fit(as_text(rows))
    clean = convert(output, ticks)
    fit(as_text(sorted(rows * 2)))
    assert convert(output, ticks) == clean


@pytest.mark.parametrize("save", [
    lambda rows: gzip.compress(as_text(rows).encode()),
    lambda rows: "\ufeffRun 7\r\n\r\n" + as_text(rows).replace(",", ";").replace("\n", "\r\n"),
    lambda rows: 'Ticks\tNote\t"AFTER_NS"\tbefore_ns\n' + "".join(
        f'{ticks:#x}\tok\t"{after}"\t {before}\n\n' for before, ticks, after in rows),
])
def test_a_log_as_people_save_it_gives_the_clean_result(fit, output, save):
    rows, ticks = readings(1000 * MS, 10, 4), [ticks_at(4500 * MS)]
    clean = fit(as_text(rows)).stdout, convert(output, ticks)
    output.unlink()
    assert (fit(save(rows)).stdout, convert(output, ticks)) == clean


def test_standard_input_is_read(output):
    cli("fit", "--device", "dut", "--hz", 50e6, "--output", output,
        stdin=as_text(readings(1000 * MS, 10)))
    assert_true_times(output, [4500 * MS], 100)


GOOD = as_text(readings(1000 * MS, 5))


@pytest.mark.parametrize("log, options, cause", [
    (GOOD + "1.8E+18,5,1.8E+18\n", [], "line 7, column before_ns"),
    (GOOD + f"{2**63},5,{2**63}\n", [], "line 7, column before_ns"),
    (GOOD, ["--bits", 32], "line 2, column ticks: '1000000000025'"),
    (GOOD, ["--bits", 65], "--bits must be"),
    (HEADER, [], "too few"),
    (as_text(readings(MS, 1)), [], "too few"),
    (as_text(readings(1000 * MS, 5)[::-1]), [], "time order"),
    (as_text((before, 7, after) for before, _, after in readings(1000 * MS, 5)), [],
     "not advancing"),
    (gzip.compress(GOOD.encode())[:-12], [], "log.csv"),
], ids=lambda value: "log" if len(value) > 50 else None)
def test_a_bad_log_names_the_cause_and_keeps_the_old_file(fit, output, log, options, cause):
    output.write_text("old")
    done = fit(log, *options, check=False)
    assert done.returncode != 0 and cause in done.stderr
    assert output.read_text() == "old"
    assert sorted(path.name for path in output.parent.iterdir()) == ["fitted", "log.csv"]


def test_the_log_is_never_overwritten(fit, tmp_path):
    assert fit(GOOD, "--output", tmp_path / "log.csv", check=False).returncode != 0
    assert (tmp_path / "log.csv").read_text() == GOOD


def test_a_name_that_is_no_device_name_is_refused(output):
    done = cli("fit", "--device", "a/b", "--hz", 50e6, "--output", output, stdin=GOOD, check=False)
    assert done.returncode != 0 and "--device takes" in done.stderr


def narrow_rows():
    """A 32-bit counter that passes its sign bit, wraps, and passes it again."""
    return [(before, ticks % 2**32, after) for before, ticks, after in readings(4000 * MS, 40)]


def signed(ticks):
    return ticks - (ticks >> 31 << 32)


@pytest.mark.parametrize("options, spell", [
    (["--hex"], "{:x}".format), (["--hex"], "{:08X}".format), (["--hex"], hex), ([], signed),
    ([], "[ {}]".format),
])
def test_each_spelling_of_a_count_gives_the_same_times(fit, output, options, spell):
    def times():
        return convert(output, [ticks_at(50_500 * MS) % 2**32], "--near", START_NS + 50_000 * MS)

    fit(as_text(narrow_rows()), "--bits", 32)
    expected = times()
    fit(as_text((f"[{before}]", spell(ticks), after) for before, ticks, after in narrow_rows()),
        "--bits", 32, *options)
    assert times() == expected and abs(expected[0][0] - START_NS - 50_500 * MS) < 1000


@pytest.mark.parametrize("options, spell", [(["--hex"], "{:x}".format), ([], signed)])
def test_microseconds_may_be_hexadecimal_or_signed(fit, output, options, spell):
    rows = [(START_NS + (us - 2) * 1000, spell(2**31 - 3_000_000 + us), START_NS + (us + 2) * 1000)
            for us in range(0, 9_000_000, 1_000_003)]
    fit(as_text(rows), "--bits", 32, "--unit", "us", *options, hz=1e6)
    [(ns, _, _)] = convert(output, [2**31 + 1_000_000], "--near", START_NS)
    assert abs(ns - START_NS - 4000 * MS) < 2000


@pytest.mark.parametrize("options, count, advice", [
    ([], "-5", "give its width with --bits"), (["--bits", 16], "-32769", "check --bits"),
    (["--wrap", 60000], "-5", "give its width with --bits"), ([], "00ff3a", "give --hex"),
    (["--hex"], "12.5", "not a hexadecimal"), (["--bits", 32, "--unit", "ms"], "-5", "in ticks"),
])
def test_a_count_that_needs_an_option_asks_for_it(fit, options, count, advice):
    done = fit(as_text([(START_NS, count, START_NS + 1000)]), *options, check=False)
    assert done.returncode == 1 and advice in done.stderr


@pytest.mark.parametrize("host, start_ns, options", [
    ("[{s:5}.{us:06}]", 0, ["--clock", "monotonic", "--host-unit", "s"]),
    ("[2027-01-15 08:00:{s:02}.{us:06}Z]", START_NS, []),
])
@pytest.mark.parametrize("shape", ["{} probe: {}\n", "{},probe,{}\n"])
@pytest.mark.parametrize("spell, hexadecimal", [(signed, []), ("{:x}".format, ["--hex"])])
def test_a_log_with_no_header_may_have_any_spelling_from_its_first_row(
        fit, output, host, start_ns, options, shape, spell, hexadecimal):
    def counter(us):
        return 0xE0000000 + 50 * us

    log = "".join(shape.format(host.format(s=us // 10**6, us=us % 10**6), spell(counter(us)))
                  for us in range(1_000_001, 10_000_000, 1_000_003))
    done = fit(log, "--bits", 32, "--columns", "1,3", "--within", "10us", *options, *hexadecimal)
    assert "0 of 9 readings rejected" in done.stdout
    [(ns, _, _)] = convert(output, [counter(1_500_000)], *options[:2])
    assert abs(ns - start_ns - 1500 * MS) < 10_000
