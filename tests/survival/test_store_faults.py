"""When the store fails, conversions and IDs go on, status says why, and writing resumes."""

import contextlib
import os
import resource
import sqlite3
import subprocess

import pytest
from harness import DAEMON, PATIENCE_S, wait_for
from protocol import Refused
from store_witness import locked_out_of
from trials import (DUT, connect, parse_answers, push_until_usable, query, settle, store_problem,
                    transaction, unprivileged, wait_until_stored, wipe_runtime_dir)


def test_a_full_disk(daemon, witness):
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    witness.work_despite("cannot write the store: disk")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    witness.see_recovery()


def test_a_read_only_disk_still_gives_its_history(daemon, witness):
    daemon.stop()
    wipe_runtime_dir(daemon)
    user = unprivileged(DAEMON, daemon.runtime_dir.parent)
    paths = [daemon.store.parent, *daemon.store.parent.iterdir()]
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    daemon.start(**user)
    witness.work_despite("cannot write the store")
    for path in paths:
        path.chmod(path.stat().st_mode | 0o200)
    witness.see_recovery()


def test_a_locked_store(daemon, witness):
    with transaction(daemon.store, "BEGIN IMMEDIATE"):
        witness.work_despite("locked")
    witness.see_recovery()


def test_a_reader_from_before_the_start(daemon, witness):
    daemon.stop()
    wipe_runtime_dir(daemon)
    with transaction(daemon.store, "BEGIN"):
        daemon.start()
        witness.work_despite("locked")
    witness.see_recovery()


def epochs_path(daemon):
    return daemon.store.with_name(daemon.store.name + ".epochs")


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
@pytest.mark.parametrize("epochs_file", ["missing", "outdated"])
def test_a_lock_at_the_start_hides_no_epoch_number(daemon, witness, journal_mode, epochs_file):
    outdated = epochs_path(daemon).read_bytes()
    for hz in "2e9", "3e9":
        daemon.stop()
        daemon.args = ["--device", f"sim:name=dut,hz={hz}"]
        last_epoch = settle(daemon.start()).epoch
    daemon.stop()
    wipe_runtime_dir(daemon)
    epochs_path(daemon).write_bytes(outdated)
    if epochs_file == "missing":
        epochs_path(daemon).unlink()
    daemon.args = list(DUT)
    with locked_out_of(daemon.store, journal_mode):
        daemon.start()
        assert settle(daemon).epoch > last_epoch
        with connect(daemon) as client:
            assert all(found.status for found in client.convert("dut", witness.ticks, epoch=1))
    wait_for(lambda: not store_problem(daemon), "writing to resume")
    assert query(daemon.store, "SELECT name FROM devices") == [("dut",)]
    assert parse_answers(daemon.cli("convert", "--bounds", "--epoch", 1, *witness.ticks).stdout) \
        == witness.answers


@pytest.mark.parametrize("loss", ["removed", "emptied", "folder removed"])
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_lost_epochs_file_is_written_again(daemon, witness, loss, how):
    path = epochs_path(daemon)
    if loss == "removed":
        path.unlink()
    elif loss == "emptied":
        path.write_bytes(b"")
    else:
        path.parent.rename(path.parent.with_name("gone"))
    if how == "kill":
        with connect(daemon) as client:
            client.mark("dut", id=1)
    getattr(daemon, how)()
    wipe_runtime_dir(daemon)
    for file in path.parent.iterdir():
        if file != path:
            file.unlink()
    assert settle(daemon.start()).epoch > 1


def test_no_epoch_begins_while_the_only_record_of_the_numbers_is_half_rewritten(daemon):
    daemon.stop()
    wipe_runtime_dir(daemon)
    epochs_path(daemon).unlink()
    with transaction(daemon.store, "BEGIN EXCLUSIVE") as db:
        db.execute("PRAGMA cache_size = 1")
        db.execute("DELETE FROM knot_rows")
        db.execute("CREATE TABLE filler AS SELECT zeroblob(10000000)")
        done = subprocess.run(daemon.command(), capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == 1 and "is rewriting the store" in done.stderr
        assert not list(daemon.runtime_dir.glob("*.page"))


def test_the_store_alone_keeps_the_numbers_of_a_name_that_was_given_up(daemon):
    def epoch_of_a_job():
        with connect(daemon) as client:
            client.register("job")
            push_until_usable(client, "job")
            epoch = client.dev_time_info("job").epoch
            client.unregister("job")
        return epoch

    first_epoch = epoch_of_a_job()
    daemon.stop()
    epochs_path(daemon).unlink()
    daemon.start()
    assert epoch_of_a_job() > first_epoch
    assert query(daemon.store, "SELECT name FROM devices ORDER BY 1") == [("dut",), ("job",)]


def test_a_reader_that_holds_a_transaction_cannot_fill_the_disk(daemon, witness):
    log = daemon.store.with_name(daemon.store.name + "-wal")
    with transaction(daemon.store, "BEGIN"), connect(daemon) as client:
        witness.work()
        wait_until_stored(daemon, witness.ticks, witness.answers)
        with pytest.raises(Refused, match="ENOSPC"):
            for number in range(1, 20000):
                client.mark("dut", id=number, label="x" * 255)
        witness.work_despite("a reader holds a transaction")
        assert log.stat().st_size < 33 * 2**20
    witness.see_recovery()
    assert log.stat().st_size <= 4 * 2**20


@pytest.mark.parametrize("start, end", [(0, 100), (100, 2048), (2048, None)])
def test_a_corrupt_store_is_set_aside_and_the_page_refills_a_new_one(daemon, witness, start, end):
    daemon.stop()
    damaged = bytearray(daemon.store.read_bytes())
    damaged[start:end] = b"\xa5" * len(damaged[start:end])
    daemon.store.write_bytes(damaged)
    daemon.start()
    witness.work()
    witness.see_recovery("the store was corrupt and is set aside as")
    kept = store_problem(daemon).split(" as ")[1]
    assert open(kept, "rb").read() == damaged
    os.unlink(kept)
    wait_for(lambda: witness.work() or not store_problem(daemon), "the warning to end")


@pytest.mark.parametrize("change, problem", [("user_version = 1000", "newer version"),
                                             ("application_id = 1", "not a timesync store")])
def test_a_store_that_is_not_ours_to_write_is_left_untouched(daemon, witness, change, problem):
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.store)) as db:
        db.execute(f"PRAGMA {change}")
    before = daemon.store.read_bytes()
    daemon.start()
    witness.work_despite(problem)
    daemon.stop()
    daemon.start()
    witness.work_despite(problem)
    moved = daemon.store.rename(daemon.store.with_name("moved"))
    witness.see_recovery()
    assert moved.read_bytes() == before


def test_a_store_whose_folder_is_removed_is_made_again(daemon, witness):
    daemon.store.parent.rename(daemon.store.parent.with_name("gone"))
    witness.work()
    witness.work()
    witness.see_recovery()
