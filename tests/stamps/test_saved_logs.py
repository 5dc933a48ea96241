"""Saved logs that span resets and wraps."""

import json

import pytest

from boots import START_NS, Boots, near
from harness import cli


def lines_of(*seconds):
    return [f"[{second:12.6f}] text" for second in seconds]


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return Boots(tmp_path_factory.mktemp("three"), [(0, 10), (11, 10), (22, 10)])


@pytest.mark.parametrize("bits", [64, 32])
def test_each_line_gets_the_time_of_its_own_boot(tmp_path, bits):
    board = Boots(tmp_path, [(0, 10), (11, 10), (22, 10)], bits=bits)
    done = board.annotate(lines_of(2, 8, 2.5, 6.5, 1, 9), *near(2))
    assert (done.returncode, done.seconds) == (0, [2, 8, 13.5, 17.5, 23, 31])


def test_a_log_of_every_boot_needs_no_option(three):
    assert three.annotate(lines_of(2, 8, 2.5, 6.5, 1, 9)).seconds == [2, 8, 13.5, 17.5, 23, 31]


def test_so_it_does_if_each_boot_prints_before_its_first_reading(three):
    assert three.annotate(lines_of(0, 8, 0, 6.5, 0, 9)).seconds == [0, 8, 11, 17.5, 22, 31]


def test_the_look_ahead_goes_past_one_read_of_a_file(three, tmp_path):
    seconds = [second / 1000 for _ in range(3) for second in range(1000, 9000)]
    (tmp_path / "log").write_text("\n".join(lines_of(*seconds)))
    found = cli("annotate", *three.options, tmp_path / "log").stdout.splitlines()
    assert [line.split(" ", 1)[1] for line in found] == lines_of(*seconds)
    assert found[-1].startswith("2027-01-15T08:00:30.99")


def test_a_log_that_may_skip_a_boot_is_refused_until_the_order_is_promised(three):
    done = three.annotate(lines_of(2, 8, 2.5, 9), *near(2))
    assert (done.returncode, done.seconds) == (1, [2, 8, None, None])
    assert "--order stream" in done.stderr
    done = three.annotate(lines_of(2, 8, 2.5, 9), *near(2), "--order", "stream")
    assert done.seconds == [2, 8, 13.5, 20]
    assert three.annotate(lines_of(2, 8, 2.5, 9), *near(13)).seconds == [13, 19, 24.5, 31]


def test_a_log_of_one_long_boot_is_not_spread_over_a_short_one_before_it(tmp_path):
    board = Boots(tmp_path, [(0, 5), (6, 20)])
    assert board.annotate(lines_of(1, 4, 12, 15)).seconds == [None, None, 18, 21]


@pytest.mark.parametrize("banner", ["*** Booting Zephyr OS ***", "rst:0xc (SW_CPU_RESET)"])
def test_stamps_that_rise_across_a_boot_message_are_not_kept_in_one_boot(three, banner):
    lines = [*lines_of(1, 2), banner, *lines_of(3, 4)]
    done = three.annotate(lines, *near(1))
    assert done.seconds == [1, 2, None, None, None] and "--epoch 2" in done.stderr
    assert three.annotate(lines, "--epoch", 1).seconds == [1, 2, None, 3, 4]
    assert three.annotate(lines, *near(23)).seconds == [23, 24, None, 25, 26]
    # The resets that do show leave no boot for a hidden one.
    assert three.annotate(lines + lines_of(1, 2, 1.5), *near(1)).seconds[3:] == [3, 4, 12, 13, 23.5]


def test_near_keeps_a_log_in_its_boot_and_warns_once_if_a_later_one_fits(tmp_path):
    board = Boots(tmp_path, [(0, 400), (401, 300)], period_s=5)
    done = board.annotate(lines_of(20, 50, 250, 260), *near(20))
    assert (done.returncode, done.seconds) == (0, [20, 50, 250, 260])
    assert done.stderr.count("later boot") == 1 and "--epoch" in done.stderr
    for seconds, options in [((20, 250, 350), []), ((20, 250), ["--epoch", 1]), ((20,), []),
                             ((20, 250, 30), []), ((20, 250), ["--order", "stream"])]:
        done = board.annotate(lines_of(*seconds), *near(20), *options)
        assert (done.returncode, done.stderr) == (0, "")


def test_with_no_option_a_reset_that_shows_no_step_back_is_allowed_for(tmp_path):
    board = Boots(tmp_path, [(0, 20), (21, 30), (52, 10)])
    assert board.annotate(lines_of(2, 5, 25, 28, 3)).seconds == [None, None, 46, 49, 55]


def test_a_log_from_before_the_history_is_not_put_into_a_later_boot(tmp_path):
    board = Boots(tmp_path, [(0, 130), (131, 200)], from_s=100)
    assert board.annotate(lines_of(20, 120, 5, 125)).seconds == [None] * 4
    done = Boots(tmp_path, [(0, 10), (10.1, 10)]).annotate(lines_of(*[4, 8] * 3))
    assert done.seconds == [None] * 6 and "more often than the history" in done.stderr


def test_a_log_with_more_boots_than_a_history_of_one_is_refused_whole(tmp_path):
    board = Boots(tmp_path, [(0, 10)])
    done = board.annotate(lines_of(2, 8, 3, 9))
    assert done.seconds == [None] * 4 and "more often than the history" in done.stderr
    assert board.annotate(lines_of(2, 8, 3, 9), *near(2)).seconds == [2, 8, None, None]
    assert board.annotate(lines_of(2, 3, 8, 9)).seconds == [2, 3, 8, 9]


@pytest.mark.parametrize("stray", [0.4, 9.4])
def test_a_stray_stamp_is_refused_alone_or_else_counts_as_a_boot_message(tmp_path, stray):
    lines = lines_of(1, 2, 3, 4, stray, 4.5, 6)
    done = Boots(tmp_path, [(0, 10)]).annotate(lines)
    assert done.seconds == [1, 2, 3, 4, None, 4.5, 6] and "garbled" in done.stderr
    board = Boots(tmp_path, [(0, 10), (10.1, 10)])
    assert board.annotate(lines, *near(1)).seconds == [1, 2, 3, 4, None, None, None]
    assert board.annotate(lines).seconds == [None] * 7
    assert board.annotate(lines, "--epoch", 1).seconds == [1, 2, 3, 4, None, 4.5, 6]


def test_the_near_time_follows_stamps_from_before_the_history(tmp_path):
    """The counter wraps every 16.8 s, three times before it is first read."""
    board = Boots(tmp_path, [(0, 130)], bits=24, from_s=60)
    seconds = range(5, 130, 10)
    done = board.annotate(lines_of(*seconds), *near(5))
    assert done.seconds == [s if s > 50 else None for s in seconds]
    done = board.annotate(lines_of(*(s % 2**24 / 10**6 for s in range(0, 10**8, 5 * 10**6))),
                          *near(0))
    assert done.seconds == [None] * 20 and "before any had a time" in done.stderr


def test_the_near_time_does_not_follow_stamps_past_a_boot_message(tmp_path):
    board = Boots(tmp_path, [(0, 10), (10.1, 0.4), (30, 60)], bits=24, unread={1})
    lines = [*lines_of(0.03), "*** Booting ***", *lines_of(*range(1, 40, 3))]
    done = board.annotate(lines, *near(10.13))
    assert all(s in (None, 31 + 3 * i) for i, s in enumerate(done.seconds[2:]))


def test_rows_of_an_unread_boot_that_outlast_the_next_one_keep_their_wide_bound(tmp_path):
    board = Boots(tmp_path, [(0, 50), (51, 13), (65, 1.3), (68, 40)], unread={1})
    done = cli("convert", *board.options, *near(51.01), "--bounds", 10_000, 1_900_000, check=False)
    for line, ticks in zip(done.stdout.splitlines(), (10_000, 1_900_000), strict=True):
        _, earliest_ns, latest_ns = map(int, line.split())
        assert earliest_ns <= board.true_ns(1, ticks) <= latest_ns


def test_a_boot_before_the_history_is_not_moved_into_it_line_by_line(tmp_path):
    board = Boots(tmp_path, [(0, 100), (101, 20)], from_s=101)
    assert board.annotate(lines_of(2, 8, 15), *near(2)).seconds == [None] * 3
    done = cli("convert", *board.options, *near(8), "--unit", "s", 8, 2, 15, check=False)
    assert done.returncode == 1 and "18000" not in done.stdout


@pytest.mark.parametrize("from_s, first_s, last_s", [(60, 5, 125), (66, 2, 50), (0, 45, 165)])
def test_uptimes_that_reach_outside_the_history_do_not_tell_its_missed_wraps(tmp_path, from_s,
                                                                             first_s, last_s):
    board = Boots(tmp_path, [(0, 130)], bits=24, from_s=from_s)
    done = board.annotate(lines_of(*range(first_s, last_s + 1, 4)))
    assert set(done.seconds) == {None}


def test_a_boot_that_was_too_short_to_be_read_does_not_get_the_next_one(tmp_path):
    board = Boots(tmp_path, [(0, 10), (11, 10)])
    done = board.annotate(lines_of(2, 9.5, 0.1, 0.3, 0.1, 5), *near(2))
    assert done.seconds == [2, 9.5, None, None, 11.1, 16] and "too short" in done.stderr
    assert board.annotate(lines_of(2, 9.5, 0.1, 0.3), *near(2)).seconds == [2, 9.5, None, None]
    done = board.annotate(lines_of(2, 9.5, 0.1, 0.3), *near(2), "--order", "stream")
    assert done.seconds == [2, 9.5, 11.1, 11.3]
    # A boot of 5 s does not fit between the two.
    done = board.annotate(lines_of(2, 9.5, 0.1, 5, 0.1, 0.3), *near(2))
    assert done.seconds == [2, 9.5, 11.1, 16, None, None]


@pytest.mark.parametrize("options, first", [([], 0), (near(2), 0), (near(10.6), 2)])
def test_the_bound_covers_an_unread_boot_whose_lines_run_on_into_the_next(tmp_path, options, first):
    board = Boots(tmp_path, [(0, 10), (10.5, 0.5), (11.5, 10)], unread={1}, first_s=0.3)
    truths = [(0, 2), (0, 9), (1, 0.1), (1, 0.2), (2, 4), (2, 9)][first:]
    done = board.annotate(lines_of(*(second for _, second in truths)), *options, "--step", "1us")
    for (boot, second), (_, earliest, latest) in zip(truths, done.times):
        assert earliest <= board.true_ns(boot, int(second * 10**6)) <= latest
        assert boot == 1 or latest - earliest < 10**5


def test_a_long_unread_boot_stays_a_rival_past_the_end_of_the_next(tmp_path):
    board = Boots(tmp_path, [(0, 3), (4, 14), (19, 4), (24, 22)], unread={1})
    assert board.annotate(lines_of(2, 1.5, 4, 9, 20)).seconds == [None] * 4 + [44]


def test_a_stamp_that_repeats_the_first_gets_the_warning_too(three):
    assert "later boot" in three.annotate(lines_of(2, 2), *near(2)).stderr


def test_a_step_back_with_no_cause_ends_the_times(three):
    done = three.annotate(lines_of(2, 8, 3, 9), *near(24))
    assert (done.returncode, done.seconds) == (1, [24, 30, None, None])
    assert "no wrap or reset" in done.stderr and "--bits" in done.stderr
    done = three.annotate(lines_of(2, 8, 3, 9), "--epoch", 3, "--order", "any")
    assert done.seconds == [24, 30, 25, 31]


def test_a_later_boot_is_not_put_into_the_epoch_that_was_named(three):
    done = three.annotate(lines_of(2, 8, 3, 9), "--epoch", 1)
    assert (done.returncode, done.seconds) == (1, [2, 8, None, None])


def test_near_is_not_passed_on_from_a_first_line_that_is_refused(three):
    assert three.annotate(lines_of(7777, 9), *near(11.5)).seconds == [None, None]


def test_a_stream_takes_no_later_wrap_of_the_next_boot(tmp_path):
    board = Boots(tmp_path, [(0, 3), (4, 60)], hz=1000, bits=13)
    done = board.annotate(lines_of(1, 2.5, 0.5), *near(1), "--bits", 15, "--order", "stream")
    assert done.seconds in ([1, 2.5, 4.5], [1, 2.5, None])


def convert(board, stamps, *options):
    done = cli("convert", *board.options, "--unit", "s", *options, check=False,
               stdin="".join(f"{stamp}\n" for stamp in stamps))
    done.seconds = [None if ns == "error" else round((int(ns) - START_NS) / 1e9)
                    for ns in done.stdout.split()]
    return done


@pytest.mark.parametrize("bits", [64, 32])
def test_a_row_that_steps_back_into_a_later_boot_needs_an_option(tmp_path, bits):
    board = Boots(tmp_path, [(0, 10), (11, 10), (22, 10)], bits=bits)
    done = convert(board, [1, 9, 2, 9.2], *near(12))
    assert (done.returncode, done.seconds) == (1, [12, 20, None, None])
    assert "--epoch N" in done.stderr and "--order stream" in done.stderr
    assert convert(board, [1, 9, 2], *near(12), "--epoch", 2).seconds == [12, 20, 13]
    assert convert(board, [1, 9, 2], *near(12), "--order", "any").seconds == [12, 9, 13]
    assert convert(board, [1, 9, 2], *near(12), "--order", "stream").seconds == [12, 20, 24]


def test_near_is_not_passed_on_from_a_first_row_that_is_refused(three):
    assert convert(three, [7777, 9], *near(11.5)).seconds == [None, None]


def test_stamps_on_the_command_line_are_rows_too(three):
    assert convert(three, [], *near(12), 1, 9, 2).seconds == [12, 20, None]


@pytest.mark.parametrize("bits", [64, 32])
def test_rows_are_in_any_order_where_no_later_boot_fits_them(tmp_path, bits):
    board = Boots(tmp_path, [(0, 30), (31, 30), (62, 3)], bits=bits)
    done = convert(board, [20, 16, 25, 15], *near(51))
    assert (done.returncode, done.seconds, done.stderr) == (0, [51, 47, 56, 46], "")
    assert convert(board, [20, 16, 25, 2], *near(51)).seconds == [51, 47, 56, None]
    assert convert(board, [2, 1, 3], *near(64)).seconds == [64, 63, 65]


def test_a_row_from_a_boot_that_was_never_read_ends_the_stay_in_the_first(tmp_path):
    board = Boots(tmp_path, [(0, 10), (10.2, 0.5), (11, 10)], unread={1})
    assert convert(board, [0.1, 0.008, 0.25], *near(0.1)).seconds == [0, None, None]


def test_lines_that_cross_are_no_reset_and_a_garbled_one_costs_only_itself(three):
    done = three.annotate(lines_of(2, 5.004, 5.001, 7777, 6), *near(2))
    assert done.seconds == [2, 5.004, 5.001, None, 6]


def test_a_line_that_seems_garbled_may_be_all_that_shows_of_a_reset(tmp_path):
    board = Boots(tmp_path, [(0, 24), (25.5, 38)])
    done = board.annotate(lines_of(1, 2, 3, 4, 2, 4.5, 6), "--wrap", 17, *near(18))
    assert done.seconds == [18, 19, 20, 21, None, None, None]


def test_boots_of_two_lines_are_boots(three):
    assert three.annotate(lines_of(1, 2, 1, 2, 1, 2)).seconds == [1, 2, 12, 13, 23, 24]


def test_lines_from_just_before_the_first_reading_get_a_bound(tmp_path):
    board = Boots(tmp_path, [(0, 20)], first_s=3, ppm=70)
    done = board.annotate(lines_of(0, 1.5, 4))
    assert done.returncode == 0
    for second, (_, earliest, latest) in zip((0, 1.5, 4), done.times):
        assert earliest <= board.true_ns(0, int(second * 10**6)) <= latest < earliest + 10**8


def test_the_low_bits_of_a_wide_counter_follow_their_wraps(tmp_path):
    board = Boots(tmp_path, [(0, 40)], hz=168_000_000)
    seconds = [10, 20, 25, 27, 35]
    lines = lines_of(*(second % (2**32 / 168e6) for second in seconds))
    assert board.annotate(lines, *near(10), "--bits", 32).seconds == seconds
    assert board.annotate(lines, *near(10)).seconds == [10, 20, 25, None, None]


def test_any_modulus_is_followed(tmp_path):
    board = Boots(tmp_path, [(0, 200)], hz=1000, period_s=5)
    seconds = list(range(30, 190, 20))
    lines = [f"[{second * 1000 % 60000}] text" for second in seconds]
    found = board.annotate(lines, *near(28), "--wrap", 60000).seconds
    assert found == pytest.approx(seconds, abs=0.002)
    done = board.annotate(["[60000] text"], *near(28), "--wrap", 60000)
    assert done.returncode == 1 and "larger than --wrap" in done.stderr


def test_a_stamp_from_before_the_first_zero_of_a_fitted_modulus_is_refused(tmp_path):
    rows = ((START_NS + at * 10**9, (2000 + at * 1000) % 60000) for at in range(0, 100, 5))
    cli("fit", "--device", "dev", "--hz", 1000, "--wrap", 60000, "--output", tmp_path / "cal",
        stdin="before_ns,ticks,after_ns\n" + "".join(
            f"{ns - 2000},{ticks},{ns + 2000}\n" for ns, ticks in rows))
    done = cli("convert", "--file", tmp_path / "cal", *near(-3), 59000, 1000, check=False)
    error, ns = done.stdout.split()
    assert error == "error" and abs(int(ns) - START_NS + 10**9) < 10**6


def test_so_it_is_where_fit_has_left_out_a_first_reading_laps_earlier(tmp_path):
    rows = [(0, 55000), *((at, 2000 + (at - 180) * 1000) for at in range(180, 220))]
    cli("fit", "--device", "dev", "--hz", 1000, "--wrap", 60000, "--output", tmp_path / "cal",
        stdin="before_ns,ticks,after_ns\n" + "".join(
            f"{START_NS + at * 10**9 - 2000},{ticks},{START_NS + at * 10**9 + 2000}\n"
            for at, ticks in rows))
    done = cli("convert", "--file", tmp_path / "cal", *near(177), 52000, check=False)
    assert done.stdout == "error\n"


def test_a_stamp_that_counts_on_across_wraps_keeps_them(tmp_path):
    board = Boots(tmp_path, [(0, 200)], bits=24)
    seconds = [5, 20, 120, 190]
    assert board.annotate(lines_of(*seconds), *near(5)).seconds == seconds
    ticks = [f"[{second * 10**6}]" for second in seconds]
    assert board.annotate(ticks, *near(5)).seconds == seconds
    done = board.annotate(["[5000] text"], *near(5), "--unit", "ms", "--wrap", 60000)
    assert done.returncode == 1 and "do not line up" in done.stderr


def test_a_step_back_that_fits_a_wrap_and_a_reset_is_refused_until_one_is_ruled_out(tmp_path):
    board = Boots(tmp_path, [(0, 19), (20, 12)], bits=24)
    done = board.annotate(lines_of(10, 15, 1, 6), *near(10))
    assert done.seconds == [10, 15, None, 26] and "ambiguous" in done.stderr


def test_a_second_reset_during_that_doubt_is_not_taken_for_the_first(tmp_path):
    board = Boots(tmp_path, [(0, 38), (39, 6), (46, 20)], bits=25)
    done = board.annotate(lines_of(25, 33, 0.5, 3, 0.2, 3, 0.1, 4, 5.5, 9), *near(25))
    assert done.seconds[:2] == [25, 33] and done.seconds[-2:] in ([None, None], [51.5, 55])


def test_a_thread_of_a_trace_that_also_fits_a_wrap_earlier_is_refused(tmp_path):
    board = Boots(tmp_path, [(0, 60)], bits=24)

    def retime(*threads):
        events = [{"ph": "i", "pid": 0, "tid": tid, "ts": s * 10**6 % 2**24}
                  for tid, seconds in enumerate(threads) for s in seconds]
        return cli("trace", "retime", *board.options, "--pid", 0, "--base", START_NS, *near(20),
                   "-", stdin=json.dumps(events), check=False)

    done = retime([20, 25, 30], [20, 25, 30])
    assert done.returncode == 1 and "another thread" in done.stderr
    events = json.loads(retime([20, 25], [30, 35, 40]).stdout)
    assert [round(e["ts"] / 1e6) for e in events if e["ph"] == "i"] == [20, 25, 30, 35, 40]


def ticks_of(seconds, bits):
    return [f"[{int(second * 10**6) % 2**bits}] text" for second in seconds]


def test_a_log_that_sticks_out_of_its_epoch_is_not_pushed_a_wrap_along(tmp_path):
    board = Boots(tmp_path, [(0, 100)], bits=24, from_s=20)
    done = board.annotate(ticks_of(range(5, 100), 24), "--epoch", 1)
    assert set(done.seconds) == {None} and "give --near" in done.stderr


@pytest.mark.parametrize("order", [[], ["--order", "stream"]])
def test_lines_past_the_end_do_not_come_round_again(tmp_path, order):
    board = Boots(tmp_path, [(0, 80)], bits=24, pause_s=(24.6, 99))
    done = board.annotate(ticks_of(range(20, 80), 24), *near(20), *order)
    assert done.seconds[:4] == [20, 21, 22, 23] and set(done.seconds[15:]) == {None}


@pytest.mark.parametrize("last_s, reset_s, next_s", [(26.5, 28, 9), (28, 37, 2)])
def test_a_stream_may_reset_in_a_silence_of_over_half_a_wrap(tmp_path, last_s, reset_s, next_s):
    board = Boots(tmp_path, [(0, reset_s - 0.1), (reset_s, 15)], bits=24)
    lines = ticks_of([last_s - 1, last_s, next_s, next_s + 1], 24)
    done = board.annotate(lines, *near(last_s - 1), "--order", "stream")
    assert done.seconds[:2] == [last_s - 1, last_s] and "give --order stream" not in done.stderr
    assert done.seconds[2] in (None, reset_s + next_s)
    assert done.seconds[3] in (None, reset_s + next_s + 1)
