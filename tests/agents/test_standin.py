"""The daemon with the stand-in board: reboots, absences, noise and the log."""

import contextlib
import os
import re
import sqlite3
import subprocess

import pytest
from boards import StandIn, check_span, check_stamps, spans, track, wait_for_epoch
from harness import DAEMON, wait_for


def without_notes(log):
    return re.sub("^--- timesync: .*\n", "", log, flags=re.MULTILINE)


def wait_for_problem(daemon, words):
    wait_for(lambda: words in (daemon.device("board").get("problem") or ""), f"'{words}'")


@pytest.mark.parametrize("options, spec", [
    ([], ""), (["--pty", "--baud=38400"], ",baud=38400"), (["--noise=300"], "")],
    ids=["socket", "serial", "noisy"])
def test_stamps_convert_and_the_log_is_clean(start_board, start_daemon, folder, options, spec):
    board = start_board(StandIn, *options)
    daemon = track(start_daemon, board, f",log={folder}/log{spec}")
    stamps = []
    for _ in range(5):
        stamps += [board.stamp("21 °C") for _ in range(10)]
        check_stamps(daemon, stamps)
    assert without_notes((folder / "log").read_text()) == \
        "".join(f"[{s.ticks}] 21 °C\n" for s in stamps)
    assert daemon.device("board")["epoch"] == 1


def test_the_slowest_line_is_not_taken_for_a_hang(start_board, start_daemon):
    board = start_board(StandIn, "--pty", "--baud=2400", "--no-rate")
    check_stamps(track(start_daemon, board, ",baud=2400"), [board.stamp()])


def test_by_default_the_log_is_in_the_runtime_directory_and_is_rotated(start_board, start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board)
    log, old_log = daemon.runtime_dir / "board.log", daemon.runtime_dir / "board.log.1"
    lines = [f"{number:3999}" for number in range(1100)]
    for line in lines:
        board.tell(f"say {line}")
    wait_for(lambda: old_log.exists() and log.exists() and log.read_text().endswith("1099\n"))
    assert without_notes(old_log.read_text() + log.read_text()).splitlines() == lines
    assert not log.stat().st_mode & 0o007


def test_a_log_pipe_that_nobody_reads_holds_nothing_up(start_board, start_daemon, folder):
    os.mkfifo(folder / "log")
    board = start_board(StandIn)
    daemon = track(start_daemon, board, f",log={folder}/log")
    for _ in range(100):
        board.tell("say " + "x" * 1000)
    check_stamps(daemon, [board.stamp()])


def test_a_reboot_starts_an_epoch_and_each_span_keeps_its_own(start_board, start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board)
    old_stamp = board.stamp()
    # This settles it. The span after it may lie in the gap, whose length the machine decides.
    check_stamps(daemon, [old_stamp])
    old_bracket = board.tell("span 11 it's a \"name\"")
    early_bracket = board.tell("reboot 12")
    wait_for_epoch(daemon, 2)
    check_stamps(daemon, [board.stamp()], "--epoch", 2)
    check_stamps(daemon, [old_stamp], "--epoch", 1)
    check_span(daemon, 11, "it's a \"name\"", *old_bracket)
    check_span(daemon, 12, "early", *early_bracket)


def test_a_restart_of_the_daemon_keeps_the_epoch_unless_the_board_rebooted(start_board,
                                                                           start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board)
    daemon.stop()
    stamp = board.stamp()
    daemon.start().wait_until_usable("board")
    check_stamps(daemon, [stamp])
    assert daemon.device("board")["epoch"] == 1

    daemon.stop()
    board.tell("reboot")
    wait_for_epoch(daemon.start(), 2)


def test_a_span_of_a_boot_that_began_while_the_daemon_was_down(start_board, start_daemon):
    board = start_board(StandIn, "--pty")
    daemon = track(start_daemon, board)
    daemon.stop()
    bracket = board.tell("reboot 13")
    wait_for_epoch(daemon.start(), 2)
    check_span(daemon, 13, "early", *bracket)


def test_a_board_may_come_late_go_away_and_come_back(start_board, start_daemon, folder):
    daemon = start_daemon("--period", "0.1", "--device", f"agent:path={folder}/port,name=board")
    for epoch in 1, 2:
        wait_for_problem(daemon, "No such file")
        board = start_board(StandIn)
        wait_for_epoch(daemon, epoch)
        check_stamps(daemon, [board.stamp()], "--epoch", epoch)
        board.stop()


def test_silence_is_reported_and_starts_no_epoch(start_board, start_daemon):
    board = start_board(StandIn, "--asleep")
    daemon = start_daemon("--period", "0.1", "--device", f"agent:path={board.path},name=board")
    for restart in False, False, True:
        board.tell("sleep")
        if restart:
            daemon.stop()
            daemon.start()
        wait_for_problem(daemon, "does not answer")
        board.tell("wake")
        wait_for_epoch(daemon, 1)
        check_stamps(daemon, [board.stamp()])
        assert daemon.device("board")["nominal_hz"] == 1e8


def test_raw_32_bit_stamps_convert_with_the_bits_option(start_board, start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board, ",bits=32")
    stamp = board.stamp()
    check_stamps(daemon, [stamp._replace(ticks=stamp.ticks % (1 << 32))], "--near", "now")


def test_events_that_cannot_be_counted_leave_the_clock_usable(start_board, start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board, ",events=cycles")
    wait_for_problem(daemon, "offers no event counters")
    check_stamps(daemon, [board.stamp()])


def test_lost_spans_show_in_status_metrics_and_the_log(start_board, start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board)
    for command in "span 1 a", "drop 2 b", "span 3 c", "drop 4 d":
        board.tell(command)
    wait_for(lambda: daemon.device("board")["lost_spans"] == 2)
    assert [span["name"] for span in spans(daemon)] == ["a", "c"]
    assert "board: spans lost: 2" in daemon.cli("status", check=False).stdout
    assert 'timesync_device_lost_spans_total{device="board"} 2\n' in daemon.cli("metrics").stdout
    assert "spans were lost on the link" in daemon.log() and "2 in all" in daemon.log()


def test_spans_wait_for_a_locked_store(start_board, start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board)
    with contextlib.closing(sqlite3.connect(daemon.store, timeout=30)) as store:
        store.execute("BEGIN IMMEDIATE")
        for number in range(1, 1001):
            board.tell(f"span {number} waiting")
        wait_for(lambda: daemon.status()["host"]["store_problem"])
        board.tell("span 1001 last")
    wait_for(lambda: spans(daemon, "--name", "last"))
    assert [span["id"] for span in spans(daemon)] == list(range(1, 1002))
    assert daemon.device("board")["lost_spans"] == 0


def test_spans_that_a_killed_daemon_had_not_stored_are_counted_by_the_next(start_board,
                                                                           start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board)

    def await_resyncs():
        before = daemon.device("board")["resyncs"]
        wait_for(lambda: daemon.device("board")["resyncs"] >= before + 2)

    board.tell("span 1 stored")
    wait_for(lambda: spans(daemon))
    with contextlib.closing(sqlite3.connect(daemon.store, timeout=30)) as store:
        store.execute("BEGIN IMMEDIATE")
        for number in range(2, 12):
            board.tell(f"span {number} waiting")
        await_resyncs()
        daemon.kill()
    daemon.start().wait_until_usable("board")
    await_resyncs()
    assert (len(spans(daemon)), daemon.device("board")["lost_spans"]) == (1, 10)


def test_spans_that_overflow_the_wait_are_counted(start_board, start_daemon):
    board = start_board(StandIn)
    daemon = track(start_daemon, board)
    with contextlib.closing(sqlite3.connect(daemon.store, timeout=30)) as store:
        store.execute("BEGIN IMMEDIATE")
        board.tell("flood 60000")
        wait_for(lambda: daemon.device("board")["lost_spans"])
        store.rollback()
        wait_for(lambda: store.execute("SELECT count(*) FROM spans").fetchone()[0] +
                 daemon.device("board")["lost_spans"] == 60000)
    assert daemon.device("board")["lost_spans"] < 10000 and "waited for the store" in daemon.log()


@pytest.mark.parametrize("options, words", [
    ("", "name the board's port"), ("path=/dev/ttyS9,events=cycles+cylces", "'cylces'"),
    ("path=/dev/ttyS9,events=folded-mod-256+loads", "together")])
def test_check_config_refuses_a_board_that_cannot_work(options, words):
    def check(options):
        return subprocess.run([DAEMON, "--config", os.devnull, "--check-config", "--device",
                               f"agent:{options}"], text=True, capture_output=True)

    refused = check(options)
    assert refused.returncode != 0 and words in refused.stderr
    assert check("path=/dev/ttyS9,baud=250000,events=cycles+0x53").returncode == 0
