"""The stamp options in each command, and the forms of log that are known."""

import json
from fractions import Fraction

import pytest

from boots import START_NS, Boots
from harness import cli

TICKS = 5_001_000


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return Boots(tmp_path_factory.mktemp("board"), [(0, 60)], ppm=40)


@pytest.fixture(scope="module")
def ns(board):
    return int(cli("convert", *board.options, TICKS).stdout)


FORMS = [
    "I (5001) app: up", "\x1b[0;31mE (5001) app: down\x1b[0m", "[  5001][I][main.cpp:7] up",
    "[00:00:05.001,000] <inf> main: up", "[05001000] <inf> main: up",
    "[    5.001000] [CPU0] [ 3] [  INFO] up", "\x1b[0m[    5.001000] [ 3] up",
    "[    5.001000][    T1] usb: up", "<6>[    5.001000] up", "[    5.001000 <    0.000100>] up",
    "kern  :info  : [    5.001000] up", "6,339,5001000,-;up", "30,2,5001000,c,caller=T1;up",
    "5.001000 INFO  up", "5.001 [INFO ] up (app main.rs:7)", "00:00:05.001 WARN  up",
    "00:00:05.001000 [\x1b[32mINFO \x1b[0m] up", "0:00:00:05.001 INFO up", "5001000 INFO up",
]
PREFIXES = ["", "00> ", "uart:~$ ", "nsh> ", "root@board:~# ", "[CPU1] ", "CPU1: ", "INFO ",
            "I: ", "E ", "C0: ", "<6>", "W: C1: ", "/ # ", "~ # ", "/tmp # ", "~ $ ",
            "buildroot login: ",
            "<inf> ", "00> \x1b[1;32mrtt:~$ \x1b[m", "uart:~$ kernel up\x1b[17D\x1b[J"]


@pytest.mark.parametrize("form", FORMS)
def test_each_known_form_converts_behind_each_prefix(board, ns, form):
    done = board.annotate([prefix + form for prefix in PREFIXES])
    assert (done.returncode, done.stderr) == (0, "")
    assert [time[0] for time in done.times] == [ns] * len(PREFIXES)


@pytest.mark.parametrize("line", [
    "[1] [    5.001000] up", "[00:00:30.123] [00:00:05.001,000] up", "[00:00:30] I (5001) up",
    "[123] [    5.001000] up", "[4194304] I (5001) up", "[  77] 5.001000 INFO up",
    "812:[    5.001000] up", "   12\t[00:00:05.001,000] up", "[5001000] [1.5] V",
    "[123] [  5001][I] up", "[123] 6,339,5001000,-;up", "[123] I: [00:00:05.001,000] up",
    "uart:~$ hel[00:00:05.001,000] up"])
def test_a_number_or_a_time_of_day_before_a_known_form_is_not_the_stamp(board, ns, line):
    assert board.annotate([line]).times[0][0] == ns


def test_a_count_behind_a_level_is_text(board):
    done = board.annotate(["I: 3000000 bytes", "error: 4000000 retries", "A 5000000 B",
                           "Step # 6000000 done"])
    assert (done.returncode, done.times) == (0, [None] * 4)


def test_a_bootloader_may_have_another_form_and_the_rest_is_counted(board):
    done = board.annotate(["rst:0x1 (POWERON)", "I (30) boot: a",
                           "I (0) cpu_start: App cpu up.", "",
                           "[00:00:01.500,000] <inf> c", "took [2.000] s"])
    assert done.seconds == [None, 0.03, None, None, 1.5, None]
    assert done.returncode == 0 and "3 of the 5 lines" in done.stderr


def test_a_pattern_for_a_known_form_keeps_its_unit(board, ns):
    assert board.annotate(["I (5001) up"], "--pattern", r"^I \(([0-9]+)\)").times[0][0] == ns


DESCRIBED = [
    ("5.001", "--unit s"), ("5001", "--unit ms"), ("5001000.000", "--unit us"),
    ("5001000000", "--unit ns"), ("1000", "--offset 5000000"), ("6001", "--unit ms --offset -1s"),
    ("4c4f28", "--hex"), ("0x1389", "--unit ms"), ("1389", "--unit ms --hex"),
    (str(TICKS % 2**22), "--bits 22 --near @1800000005"),
    ("2001", "--unit ms --wrap 3000 --near @1800000005"),
    ("0.001", "--unit s --wrap 4 --offset 1 --near @1800000005"),
]


@pytest.mark.parametrize("stamp, options", DESCRIBED)
def test_every_command_gives_a_described_stamp_the_time_of_its_ticks(board, ns, stamp, options):
    options = [*board.options, *options.split()]
    assert cli("convert", *options, stamp).stdout == f"{ns}\n"
    assert cli("convert", *options, stdin=f"{stamp}\n" * 2).stdout == f"{ns}\n" * 2
    assert json.loads(cli("convert", *options, "--json", stamp).stdout)["ns"] == ns
    assert f"\n{stamp},{ns}," in cli("convert", *options, "--column", "t",
                                     stdin=f"t\n{stamp}\n").stdout
    assert cli("annotate", *options, "--format", "ns", stdin=f"[{stamp}]").stdout.split()[0] == str(
        ns)
    trace = cli("trace", "retime", *options, "--pid", 0, "-",
                stdin=f'[{{"pid": 0, "ts": "{stamp}"}}]').stdout
    assert json.loads(trace)[0]["ts"].replace(".", "") == str(ns)


@pytest.mark.parametrize("line, options, late_us, widest_us", [
    ("[5.001000]", [], 999, 2020), ("[5.001]", [], 999, 2020), ("I (5001) a", [], 9999, 22020),
    ("[00:00:05.001,000]", ["--step", "0.001"], 999, 2020),
    ("[00:00:05.001,000]", ["--unit", "ms", "--step", 1], 999, 2020),
    ("[5.001000]", ["--step", "10ms"], 9999, 20020), ("[5001000]", ["--step", 500], 499, 1020),
])
def test_bounds_cover_the_coarseness_of_a_stamp(board, line, options, late_us, widest_us):
    [(_, earliest, latest)] = board.annotate([line], *options).times
    assert earliest <= board.true_ns(0, TICKS) <= board.true_ns(0, TICKS + late_us) <= latest
    assert latest - earliest < widest_us * 1000


@pytest.mark.parametrize("step_us", [100, 1000, 4000, 10000])
def test_bounds_cover_a_step_that_the_digits_hide(board, step_us):
    counts = [2_400_000, 2_400_000 + 101 * step_us, 4_000_000]
    stamps = [f"{count / 10**6:.6f}" for count in counts]
    listed = cli("convert", *board.options, "--unit", "s", "--bounds", *stamps).stdout
    times = board.annotate([f"[{stamp}]" for stamp in stamps]).times
    assert times == [tuple(map(int, line.split())) for line in listed.splitlines()]
    for count, (_, earliest, latest) in zip(counts, times):
        assert earliest <= board.true_ns(0, count) < board.true_ns(0, count + step_us - 1) <= latest
    assert latest - earliest < (2 * step_us + 50) * 1000


def test_one_fine_stamp_or_a_given_step_rules_out_a_hidden_one(board):
    for done in (board.annotate(["[2.400001]", "[3.000000]"]),
                 board.annotate(["[3.000000]"], "--step", "1us")):
        assert done.times[-1][2] - done.times[-1][1] < 50_000


def test_a_number_in_brackets_does_not_outrank_defmt(board):
    done = board.annotate(["[0] 2.000124 INFO a", "[3] item", "[1] 3.000124 no level"])
    assert done.seconds == [2, None, 3]


def test_bounds_cover_the_default_tick_of_esp_idf(board):
    lines = ["I (2317) app: a", "I (3327) app: b"]
    assert board.annotate(lines).times[1][2] >= board.true_ns(0, 3_336_999)
    assert board.annotate(lines, "--step", 1).times[1][2] < board.true_ns(0, 3_330_000)


def test_a_rate_that_is_no_whole_number_stays_exact_for_years(tmp_path):
    hz, ticks = Fraction(32768, 3), 2**40
    ns = [START_NS + index * 3 * 10**9 for index in range(5)]
    cli("fit", "--device", "dev", "--hz", repr(float(hz)), "--output", tmp_path / "cal",
        stdin="before_ns,ticks,after_ns\n" + "".join(
            f"{at - 9},{ticks + index * 32768},{at + 9}\n" for index, at in enumerate(ns)))
    plain, in_seconds = (cli("convert", "--file", tmp_path / "cal", *stamp).stdout for stamp in (
        [ticks + 32768], ["--unit", "s", (ticks + 32768) / hz]))
    assert plain == in_seconds


def test_a_table_may_have_empty_cells_a_decimal_comma_and_negative_stamps(board, ns):
    done = cli("convert", *board.options, "--column", "t", "--unit", "s", "--offset", 6,
               stdin='op;t\nhost;\na;-0,999\nb;" "\nc;-9.99e-1\n')
    assert [row.split(";")[2] for row in done.stdout.splitlines()[1:]] == ["", str(ns)] * 2
    assert done.stderr == ""


@pytest.mark.parametrize("options, status, cause", [
    ("5.5", 1, "--unit"), ("--step 0.5 7", 2, "whole numbers"), ("--step 1ms 7", 2, "--unit"),
    ("--wrap 0 7", 2, "above 0"), ("--bits 65 7", 2, "1 to 64"), ("--bits 8 256", 1, "--bits"),
    ("--unit s 1e400", 1, "out of range"), ("--unit s --offset 1e30 1", 2, "too large"),
    ("--unit s 1,5", 1, "not a number"), ("--hex 1g", 1, "hexadecimal"),
    ("--offset 1h 7", 2, "own unit"),
])
def test_a_stamp_or_a_description_that_cannot_be_is_explained(board, options, status, cause):
    done = cli("convert", *board.options, *options.split(), check=False)
    assert done.returncode == status and cause in done.stderr


def test_a_span_in_a_unit_of_time_gets_its_true_length(board):
    trace = cli("trace", "retime", *board.options, "--pid", 0, "--unit", "us", "-",
                stdin='[{"pid": 0, "ts": 5001000.5, "dur": 1e6}]').stdout
    assert json.loads(trace)[0]["dur"] == pytest.approx(1_000_040, abs=1)


def test_a_result_decades_from_the_host_events_is_refused_until_their_base_is_given(board):
    trace = f'[{{"pid": 5, "ts": 1000}}, {{"pid": 0, "ts": {TICKS}}}]'
    retime = ["trace", "retime", *board.options, "--pid", 0, "-"]
    done = cli(*retime, stdin=trace, check=False)
    assert (done.returncode, done.stdout) == (1, "") and "--base" in done.stderr
    events = json.loads(cli(*retime, "--base", "@1800000005", stdin=trace).stdout)
    assert events[1]["ts"] == pytest.approx(1200, abs=2)


def test_a_pattern_gets_through_a_long_dump(board, ns):
    done = board.annotate(["deadbeef" * 10**6 + f" t={TICKS}"], "--pattern", "[a-z]+=([0-9]+)")
    assert done.times[0][0] == ns
