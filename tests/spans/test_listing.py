"""Spans from a program, through the daemon, the store, its view and calibration files."""

import contextlib
import json
import os
import socket
import sqlite3
import struct

import pytest
from harness import cli, wait_for
from protocol import Client
from spanning import (ALICE, BOB, DEVICES, cli_as, home_of, needs_users, parse, record, spans)


def query(daemon, sql):
    with contextlib.closing(sqlite3.connect(f"file:{daemon.store}?mode=ro", uri=True)) as store:
        return store.execute(sql).fetchall()


def test_every_source_and_filter_gives_the_same_spans(daemon, tmp_path):
    record(daemon, "3000 1 0 100 a first", "0 77 5 0 - a mark", f"2 {2**64 - 2} 9000 5 b last")
    record(daemon, "1500 2900 0 10 c first", device="host")
    whole = spans(daemon)
    assert [span["id"] for span in whole] == [*range(1, 3001), 2**64 - 2, 2**64 - 1,
                                              *range(2900, 4400)]
    daemon.cli("export", "--output", tmp_path / "all.cal")
    for device in "dut", "host":
        daemon.cli("export", "--device", device, "--output", tmp_path / device)
    wait_for(lambda: query(daemon, "SELECT count(*) FROM span_list WHERE pending") == [(0,)])
    assert query(daemon, "SELECT correlation_id_text, device, name, track, time, end_ns,"
                 " duration_ns, uid FROM span_list ORDER BY span_id") == [
        (str(span["id"]), span["device"], span["name"], span["track"], span["begin"]["time"],
         span["end"]["ns"], span["duration_ns"], os.geteuid()) for span in whole]

    middle = whole[1500]["begin"]
    filters = {
        ("--id", 2950): lambda span: span["id"] == 2950,
        ("--id", 2**64 - 1): lambda span: span["id"] == 2**64 - 1,
        ("--name", "last"): lambda span: span["name"] == "last",
        ("--device", "host", "--name", "first"): lambda span: span["device"] == "host",
        ("--from", middle["time"], "--to", middle["time"]):
            lambda span: span["begin"]["ns"] <= middle["ns"] <= span["end"]["ns"],
    }
    for source in ([], ["--file", daemon.store], ["--file", tmp_path / "all.cal"],
                   ["--file", tmp_path / "dut", "--file", tmp_path / "host"]):
        for options, passes in filters.items():
            assert spans(daemon, *source, *options) == list(filter(passes, whole)) != []
        mark, *rest = spans(daemon, *source, "--marks")
        assert (mark["label"], mark["uid"], rest) == ("a mark", os.geteuid(), whole)
        assert "point: a mark" in daemon.cli("id", 77, *source).stdout


def test_an_export_takes_the_spans_of_its_range(daemon, tmp_path):
    record(daemon, "1 1 0 10 a early", "1 2 1000 10 a late")
    late = spans(daemon)[1]
    daemon.cli("export", "--from", late["begin"]["time"], "--output", tmp_path / "part.cal")
    assert spans(daemon, "--file", tmp_path / "part.cal") == [late]


def test_a_long_history_of_event_counts_travels_in_a_file(daemon, tmp_path):
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.store)) as store, store:
        store.row_factory = sqlite3.Row
        store.execute("UPDATE devices SET driver = 'agent' WHERE name = 'dut'")
        last = dict(store.execute("SELECT knots.* FROM knots JOIN devices ON id = device_id"
                                  " WHERE name = 'dut' ORDER BY position DESC").fetchone())
        del last["row_id"]
        for table in "knot_rows", "knot_runs", "knot_groups":
            store.execute(f"DELETE FROM {table}")
        for step in range(6001):
            knot = {name: value + step * (name in ("position", "stretch_offset")) + step * 10**9 * (
                name in ("ticks", "realtime_ns", "monotonic_ns", "raw_ns", "boottime_ns"))
                for name, value in last.items()}
            store.execute(f"INSERT INTO plain_knots ({', '.join(knot)})"
                          f" VALUES (:{', :'.join(knot)})", knot)
            store.executemany("INSERT INTO event_counts VALUES (?, ?, ?, ?, ?)", (
                (knot["device_id"], knot["position"], slot, f"event {step // 1000} {slot}", step)
                for slot in range(step % 7 and 4)))
    cli("export", "--file", daemon.store, "--output", tmp_path / "all.cal")
    for options in [], ["--limit", 2500], ["--limit", 1]:
        stored, exported = (json.loads(cli("history", "--file", file, "--device", "dut", "--json",
                                           *options).stdout)["knots"]
                            for file in (daemon.store, tmp_path / "all.cal"))
        assert exported == stored and stored[-1]["events"]["event 6 3"] == 6000


def test_what_was_accepted_outlives_a_kill_and_gets_its_time(daemon):
    record(daemon, "5000 1 0 10 a kept")
    daemon.kill()
    daemon.start().wait_until_usable("dut")
    assert len(spans(daemon)) == 5000
    wait_for(lambda: query(daemon, "SELECT count(time) FROM span_list") == [(5000,)])


def test_a_store_that_cannot_be_written_refuses_spans(daemon):
    with contextlib.closing(sqlite3.connect(daemon.store, timeout=30)) as store:
        store.execute("BEGIN IMMEDIATE")
        assert "store" in record(daemon, "10 1 0 10 a refused", check=False).stderr
    wait_for(lambda: record(daemon, "1 1 0 10 a kept", check=False).returncode == 0)
    assert [span["name"] for span in spans(daemon)] == ["kept"]


def test_names_stay_text(daemon):
    record(daemon, "1 1 0 10 =t \x1b[2J\udcff'\"")
    assert "track==t span: \\x1b[2J\\xff'\"\n" in daemon.cli("spans").stdout
    assert spans(daemon)[0]["name"] == "\x1b[2J\ufffd'\""
    assert query(daemon, "SELECT name, track FROM span_list") == [("X'1B5B324AFF2722'", "'=t'")]


def request(daemon, piece, token=1):
    body = struct.pack("<48sq", b"dut", token) + piece
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(str(daemon.runtime_dir / "socket"))
        line.sendall(struct.pack("<IHHiI", len(body), 1, 19, 0, 0) + body)
        return struct.unpack("<IHHiI", line.recv(16))[3]


def run(epoch=1, kind=3, device=b"dut"):
    """It claims to be firmware's."""
    return struct.pack("<BIIiBBBB", 1, epoch, 2**32 - 1, 0, kind, 0, 0, 0) + device + b"\0"


def test_a_request_is_checked_owned_by_its_sender_and_safe_to_repeat(daemon):
    span = struct.pack("<BQQQ", 2, 5, 1000, 10) + b"name\0track\0"
    for piece in (b"", span, run(), run() + span[:-1], run(epoch=2) + span, run(kind=0) + span,
                  run(device=b"host") + span, (run() + span) * 2):
        assert request(daemon, piece) == -22
    assert [request(daemon, run() + span * 2, token) for token in (1, 1, 2)] == [0, 0, 0]
    assert [(span["uid"], span["pid"]) for span in spans(daemon)] == [
        (os.geteuid(), os.getpid())] * 4


def test_find_marks_on_the_socket_gives_both_ends_of_each_span(daemon):
    """Programs that were linked statically with 0.1.0 ask so. It takes several replies."""
    record(daemon, "0 7 0 0 - point", "20000 8 0 10 a other",
           *(f"1 7 {number} 10 a work" for number in range(700)))
    listed = spans(daemon, "--id", 7)
    with Client(daemon.runtime_dir) as client:
        first, *ends = client.find_marks(7)
        assert client.find_marks(0) == client.find_marks(7, kind=8) == []
    assert (first.kind, first.label) == (0, "point") and len(ends) == 1400
    assert [(mark.kind, mark.ticks, mark.ns) for mark in ends] == [
        (kind, span[end]["ticks"], span[end]["ns"])
        for span in listed for kind, end in ((1, "begin"), (2, "end"))]


@needs_users
def test_each_user_lists_and_exports_only_their_own(daemon):
    record(daemon, "2 1 0 10 a alice", "0 1 0 0 - alice", uid=ALICE)
    # More than one request looks at, so that Alice's listing has to go on past them.
    record(daemon, "20000 1 0 10 a bob", "0 1 0 0 - bob", uid=BOB)
    record(daemon, "1 1 0 10 a alice", uid=ALICE)
    own = parse(cli_as(daemon, ALICE, "spans", "--marks", "--json"))
    assert [span["uid"] for span in own] == [ALICE] * 4
    assert {span["uid"] for span in spans(daemon, "--marks", "--id", 1)} == {ALICE, BOB}
    assert f"user={BOB} " in daemon.cli("id", 1).stdout

    cli_as(daemon, ALICE, "export", "--output", "own.cal")
    cli_as(daemon, ALICE, "trace", "export", "--output", "own.json")
    home = home_of(daemon, ALICE)
    assert parse(cli("spans", "--marks", "--json", "--file", home / "own.cal").stdout) == own
    for name in "own.cal", "own.json":
        assert b"alice" in (home / name).read_bytes() and b"bob\0" not in (home / name).read_bytes()
    assert "bob" not in (home / "own.json").read_text() + cli_as(daemon, ALICE, "id", "1")


def with_settings(start_daemon, tmp_path, setting):
    (tmp_path / "conf").write_text(f"[daemon]\n{setting}\n")
    return start_daemon("--config", tmp_path / "conf", *DEVICES).wait_until_usable("dut")


@needs_users
def test_a_flood_takes_no_room_from_another_user(start_daemon, tmp_path):
    daemon = with_settings(start_daemon, tmp_path, "history_max_size = 4M")
    record(daemon, "3000 1 0 10 a modest", uid=ALICE)
    record(daemon, "100000 1 0 10 a flood", uid=BOB)
    record(daemon, "1000 3001 0 10 a modest", uid=ALICE)
    assert [span["id"] for span in spans(daemon, "--name", "modest")] == list(range(1, 4001))
    kept = [span["id"] for span in spans(daemon, "--name", "flood")]
    assert 4000 < len(kept) < 12000 and kept == list(range(kept[0], 100001))
    assert "lost the oldest" in daemon.log()
    daemon.stop()
    assert daemon.store.stat().st_size < 2 << 20
    assert query(daemon, "SELECT min(position) FROM knots") == [(0,)]


def test_old_spans_age_out_whole(start_daemon, tmp_path):
    daemon = with_settings(start_daemon, tmp_path, "history_max_age = 1min")
    record(daemon, "500 1 0 10 a old", "1 1 0 10 a new")
    spans(daemon)
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.store)) as store, store:
        store.execute("UPDATE span_batches SET recorded_ns = 0 WHERE first_span <= 500")
    daemon.start()
    wait_for(lambda: [span["name"] for span in spans(daemon)] == ["new"])
    assert query(daemon, "SELECT (SELECT count(*) FROM spans), (SELECT count(*) FROM span_times),"
                 " (SELECT bytes FROM span_owners) = (SELECT bytes FROM span_batches)"
                 ) == [(1, 1, 1)]


@pytest.mark.parametrize("options, words", [
    (["--id", "0"], "other than 0"), (["--device", "none"], "none"),
    (["--from", "now", "--to", "2020-01-01"], "later than")])
def test_bad_options_are_refused(daemon, options, words):
    done = daemon.cli("spans", *options, check=False)
    assert done.returncode != 0 and words in done.stderr
