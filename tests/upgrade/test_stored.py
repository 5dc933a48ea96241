"""What a release stored opens whole, and gives the same nanosecond. See make_fixtures.py."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, CLI, cli, wait_for
from trials import connect, query, store_problem, transaction, unprivileged, wipe_runtime_dir

RELEASE = Path(__file__).parent / "0.1.0"
TIMES = [json.loads(line) for line in (RELEASE / "times.jsonl").open()]
IDS = [json.loads(line) for line in (RELEASE / "marks.jsonl").open()]
SCHEMA = "SELECT sql FROM sqlite_master ORDER BY name"


def assert_same_times(path, run=lambda *args: cli(*args).stdout, step=3):
    for device, epoch, ticks, near_ns, *times in TIMES[::step]:
        for clock, expected in ("realtime", times[:3]), ("raw", times[3:]):
            assert run("convert", "--bounds", "--file", path, "--device", device, "--epoch", epoch,
                       "--near", near_ns, "--clock", clock, ticks).split() == \
                list(map(str, expected)), (device, epoch, ticks)


def assert_same_records(*origin):
    """A later version may say more of each."""
    for expected in IDS:
        found = json.loads(cli("id", "--json", *origin, expected["id"]).stdout)
        assert len(found["marks"]) == len(expected["marks"])
        for new, old in zip([found["lease"], *found["marks"]],
                            [expected["lease"], *expected["marks"]]):
            assert {key: new[key] for key in old} == old


def version(store):
    return query(store, "PRAGMA user_version")[0][0]


@pytest.fixture
def old_daemon(start_daemon, tmp_path):
    """Stopped, with the release's store in place of the new one that it made."""
    (tmp_path / "conf").write_text("[daemon]\nhistory_max_age = 36500d\n")
    daemon = start_daemon("--config", tmp_path / "conf", "--device", "sim:name=dut,hz=19.2e6")
    daemon.stop()
    daemon.new_schema = query(daemon.store, SCHEMA)
    wipe_runtime_dir(daemon)
    shutil.rmtree(daemon.store.parent)
    daemon.store.parent.mkdir()
    shutil.copy(RELEASE / "timesync.db", daemon.store)
    return daemon


def assert_serves_same_times(daemon):
    with connect(daemon) as client:
        for device, epoch, ticks, near_ns, *times in TIMES:
            found, = client.convert(device, [ticks], flags=1, near_ns=near_ns, epoch=epoch)
            assert [found.ns, found.earliest_ns, found.latest_ns] == times[:3]


def test_a_calibration_file():
    assert_same_times(RELEASE / "job.cal", step=1)


def test_a_store_is_read_and_left_as_it_is(tmp_path):
    store = shutil.copy(RELEASE / "timesync.db", tmp_path)
    assert_same_times(store, step=1)
    assert_same_records("--file", store)
    assert Path(store).read_bytes() == (RELEASE / "timesync.db").read_bytes()
    assert os.listdir(tmp_path) == ["timesync.db"]


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_a_store_in_a_read_only_folder(old_daemon, journal_mode):
    folder = old_daemon.store.parent
    with contextlib.closing(sqlite3.connect(old_daemon.store)) as db:
        db.execute(f"PRAGMA journal_mode = {journal_mode}")
    user = unprivileged(CLI, folder.parent)
    old_daemon.store.chmod(0o444)
    folder.chmod(0o555)
    assert_same_times(old_daemon.store, step=9, run=lambda *args: subprocess.check_output(
        [CLI, *map(str, args)], text=True, **user))


def test_a_store_that_is_locked_at_the_first_start_joins_its_devices_later(old_daemon):
    daemon = old_daemon
    names = query(daemon.store, "SELECT name FROM devices")
    with transaction(daemon.store, "BEGIN EXCLUSIVE"):
        daemon.start().wait_until_usable("dut")
        with connect(daemon) as client:
            assert client.settle("dut").epoch > max(row[1] for row in TIMES)
    wait_for(lambda: not store_problem(daemon), "the upgrade")
    assert_serves_same_times(daemon)
    assert query(daemon.store, "SELECT name FROM devices") == names
    assert not query(daemon.store, "SELECT * FROM epochs WHERE first_ticks IS NULL")


def test_the_daemon_upgrades_a_store_and_carries_it_on(old_daemon):
    daemon = old_daemon
    with transaction(daemon.store, "BEGIN") as db:
        db.execute("CREATE VIEW mine AS SELECT count(*) FROM knots")
        db.execute("COMMIT")
    (old_knots,), = query(daemon.store, "SELECT * FROM mine")
    daemon.start().wait_until_usable("dut")
    assert_serves_same_times(daemon)
    assert_same_records("--runtime-dir", daemon.runtime_dir)
    with connect(daemon) as client:
        assert client.settle("dut").epoch > max(row[1] for row in TIMES)
        assert client.lease().first_id > IDS[-1]["id"]
    daemon.cli("export", "--output", daemon.store.with_name("new.cal"))
    daemon.stop()

    for path in daemon.store, daemon.store.with_name("new.cal"):
        assert_same_times(path)
    assert query(daemon.store, "SELECT * FROM mine")[0][0] > old_knots
    assert [row for row in query(daemon.store, SCHEMA) if "VIEW mine" not in str(row)] == \
        daemon.new_schema
    assert {label for label, in query(daemon.store, "SELECT label FROM mark_list")} == \
        {"plain", "kernel ü", "'=1+1'", "X'636166E9'"}


def test_a_store_that_is_locked_is_served_and_then_upgraded(old_daemon):
    with transaction(old_daemon.store, "BEGIN"):
        assert_serves_same_times(old_daemon.start())
        assert "locked" in store_problem(old_daemon) and version(old_daemon.store) == 1
    wait_for(lambda: not store_problem(old_daemon), "the upgrade")
    assert version(old_daemon.store) > 1
    assert_serves_same_times(old_daemon)


def test_old_knots_age_out_like_any_others(old_daemon, tmp_path):
    (tmp_path / "conf").write_text("[daemon]\nhistory_max_age = 1s\n")
    started_ns = time.time_ns()
    old_daemon.start()
    wait_for(lambda: not query(old_daemon.store, "SELECT 1 FROM history WHERE device = 'dut'"
                               " AND realtime_ns < ?", started_ns), "the old knots to go")


def contents(store):
    with contextlib.closing(sqlite3.connect(store)) as db:
        db.text_factory = bytes
        assert db.execute("PRAGMA integrity_check").fetchall() == [(b"ok",)]
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return [db.execute(sql).fetchall() for sql in [
            "PRAGMA user_version", SCHEMA, *(f"SELECT * FROM {name.decode()}" for name, in tables)]]


def test_a_kill_part_way_leaves_the_old_store_or_the_new(tmp_path):
    def upgrade(store, fatal_write=0):
        return subprocess.call([BUILD / "tests/upgrade/killed_upgrade", store, str(fatal_write)])

    whole = shutil.copy(RELEASE / "timesync.db", tmp_path)
    old = contents(whole)
    assert upgrade(whole) == 0
    new = contents(whole)
    outcomes = []
    for fatal_write in itertools.count(1, 5):
        folder = tmp_path / str(fatal_write)
        folder.mkdir()
        store = shutil.copy(RELEASE / "timesync.db", folder)
        if upgrade(store, fatal_write) != -signal.SIGKILL:
            break
        # Looking recovers the store, which the next upgrade must do for itself.
        seen = shutil.copytree(folder, folder / "seen") / "timesync.db"
        outcomes.append([old, new].index(contents(seen)))
        assert upgrade(store) == 0 and contents(store) == new
    assert outcomes == sorted(outcomes) and outcomes.count(0) > 5 and outcomes.count(1) > 5
