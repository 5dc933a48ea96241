"""The SQLite extension, in Python's sqlite3 module and in the sqlite3 shell."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import time

import pytest
from harness import BUILD, cli

EXTENSION = BUILD / "cli/sql/timesync.so"
START_NS, SECOND = 1_800_000_000 * 10**9, 10**9
FIRST_TICKS = 2**63 - 300 * SECOND

# These were for the interpreter, which is not built with a sanitizer, and the shell needs them too.
PRELOAD = {name: os.environ.pop(name) for name in ("ASAN_OPTIONS", "LD_PRELOAD")
           if "LD_PRELOAD" in os.environ}


def fit(path, ticks_at, *options):
    rows = (f"{START_NS + ns - 500},{ticks_at(ns)},{START_NS + ns + 500}\n"
            for ns in range(0, 600 * SECOND, SECOND))
    cli("fit", "--device", "dut", "--hz", 1e9, *options, "--output", path,
        stdin="before_ns,ticks,after_ns\n" + "".join(rows))
    return path


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    """Its counter passes 2**63, where SQLite's integers turn negative."""
    return fit(tmp_path_factory.mktemp("sql") / "dut.cal",
               lambda ns: FIRST_TICKS + ns + ns // 100_000)


@pytest.fixture
def connect(tmp_path, monkeypatch):
    monkeypatch.setenv("TIMESYNC_RUNTIME_DIR", str(tmp_path))
    opened = []

    def open_with(source=None, database=":memory:"):
        db = sqlite3.connect(database, uri=True)
        opened.append(db)
        db.enable_load_extension(True)
        db.load_extension(str(EXTENSION))
        if source:
            db.execute("SELECT timesync_open(?)", [str(source)])
        return db

    yield open_with
    for db in opened:
        db.close()


def value(db, expression, *parameters):
    return db.execute(f"SELECT {expression}", parameters).fetchone()[0]


def by_cli(*args):
    answer = json.loads(cli("convert", "--json", *args).stdout)
    return answer["ns"], answer["earliest_ns"], answer["latest_ns"]


def by_sql(db, *arguments):
    marks = ", ".join("?" * len(arguments))
    return tuple(value(db, f"timesync_{name}({marks})", *arguments)
                 for name in ("ns", "earliest_ns", "latest_ns"))


def test_a_table_gets_the_nanoseconds_of_the_cli(connect, calibration):
    generator = random.Random(15)
    ticks = [FIRST_TICKS + generator.randrange(SECOND, 598 * SECOND) for _ in range(50_000)]
    db = connect(calibration)
    db.execute("CREATE TABLE task (ticks INTEGER)")
    db.executemany("INSERT INTO task VALUES (?)", ([one - (one >> 63 << 64)] for one in ticks))
    rows = db.execute("SELECT timesync_ns('dut', ticks), timesync_earliest_ns('dut', ticks),"
                      " timesync_latest_ns('dut', ticks) FROM task").fetchall()
    printed = cli("convert", "--file", calibration, "--bounds", stdin="\n".join(map(str, ticks)))
    assert rows == [tuple(map(int, line.split())) for line in printed.stdout.splitlines()]


def test_ticks_may_be_text_and_no_stamp_gives_null(connect, calibration):
    db, ticks = connect(calibration), 2**63 + 12345
    expected = by_cli("--file", calibration, ticks)
    assert by_sql(db, "dut", str(ticks)) == by_sql(db, "dut", hex(ticks)) == expected
    assert by_sql(db, "dut", None) == by_sql(db, None, 5) == by_sql(db, "dut", "") == (None,) * 3
    assert value(db, "timesync_problem('dut', ?)", str(ticks)) is None


@pytest.mark.parametrize("arguments, cause", [
    ("'dut', 5", "history"),
    ("'other', 5", "no such device"),
    ("'dut' || char(0) || 'x', 9223372036854775807", "no such device"),
    ("'dut', 'abc'", "not a number"),
    ("'dut', 1.5", "whole number"),
    ("'dut', 9223372036854775808", "lost its last digits"),
    ("'dut', x'00'", "BLOB"),
    ("'dut', 9223372036854775807, 1800000000", "nanoseconds since 1970"),
    ("'dut', 9223372036854775807, 'noon'", "nanoseconds since 1970"),
])
def test_a_value_with_no_time_is_an_error_that_can_be_asked_for(connect, calibration, arguments,
                                                                cause):
    db = connect(calibration)
    with pytest.raises(sqlite3.OperationalError, match=cause):
        value(db, f"timesync_ns({arguments})")
    assert cause in value(db, f"timesync_problem({arguments})")


def test_a_near_time_picks_the_wrap(connect, tmp_path):
    path = fit(tmp_path / "wraps.cal", lambda ns: ns % 2**36, "--bits", 36)
    db = connect(path)
    with pytest.raises(sqlite3.OperationalError, match="third argument"):
        value(db, "timesync_ns('dut', 1000000000)")
    for near_ns in (START_NS + 70 * SECOND, START_NS + 410 * SECOND):
        answer = by_sql(db, "dut", 10**9, near_ns)
        assert answer == by_cli("--file", path, "--near", near_ns, 10**9)
        assert abs(answer[0] - near_ns) < 10 * SECOND


def test_each_connection_has_its_own_source_and_a_failed_open_keeps_it(connect, calibration,
                                                                       tmp_path):
    first, second = connect(calibration), connect()
    (tmp_path / "text").write_text("ticks\n" * 200)
    (tmp_path / "cut").write_bytes(calibration.read_bytes()[:-100])
    for name, cause in (("none", os.strerror(2)), ("text", "neither"), ("cut", "damaged")):
        with pytest.raises(sqlite3.OperationalError, match=cause):
            value(first, "timesync_open(?)", str(tmp_path / name))
    assert value(first, "timesync_ns('dut', ?)", 2**63 - 1) > START_NS
    with pytest.raises(sqlite3.OperationalError, match="daemon is not running"):
        value(second, "timesync_ns('dut', ?)", 2**63 - 1)


def test_the_daemon_settles_fresh_ticks_and_its_store_agrees(connect, start_daemon, monkeypatch):
    daemon = start_daemon("--device", "sim:name=npu,hz=1e9", "--period", 60)
    daemon.cli("wait")
    monkeypatch.setenv("TIMESYNC_RUNTIME_DIR", str(daemon.runtime_dir))
    db = connect()
    ticks = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    answer = by_sql(db, "npu", ticks, "now")
    assert answer == by_cli("--runtime-dir", daemon.runtime_dir, "--near", "now", ticks)
    daemon.stop()

    db = connect(daemon.store, f"file:{daemon.store}?mode=ro")
    assert by_sql(db, "npu", ticks, answer[0]) == answer


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 31), reason="SQLite cannot forbid it")
def test_a_view_cannot_open_a_file(connect, calibration):
    db = connect()
    db.execute(f"CREATE VIEW trap AS SELECT timesync_open('{calibration}')")
    with pytest.raises(sqlite3.OperationalError, match="unsafe"):
        db.execute("SELECT * FROM trap")


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="there is no sqlite3 shell")
def test_the_shell_converts_an_imported_table(calibration, tmp_path):
    (tmp_path / "tasks.csv").write_text(f"name,start\nadd,{2**63 + 7}\nskipped,\n")
    printed = subprocess.check_output(
        ["sqlite3", ":memory:", ".load timesync", ".import --csv tasks.csv task",
         f"SELECT timesync_open('{calibration}')", "SELECT timesync_ns('dut', start) FROM task"],
        text=True, cwd=tmp_path,
        env={**os.environ, **PRELOAD, "LD_LIBRARY_PATH": str(EXTENSION.parent)})
    assert printed == f"1\n{by_cli('--file', calibration, 2**63 + 7)[0]}\n\n"
