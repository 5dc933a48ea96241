"""When the store fails, conversions and IDs go on, status says why, and writing resumes."""

import contextlib
import os
import resource
import shutil
import sqlite3
import subprocess
import time

import pytest
from harness import CLI, DAEMON, PATIENCE_S, cli, wait_for
from protocol import Refused
from trials import (DUT, ENODATA, assert_disjoint, connect, file_answers, library_answers,
                    new_ticks, parse_answers, push_until_usable, query, settle, socket_answers,
                    store_problem, transaction, try_push, unprivileged, wait_until_stored,
                    wipe_runtime_dir)


class Witness:
    """Collects settled answers and leases as a test goes along."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.ticks, self.answers, self.leases = [], [], []
        self.work()
        wait_until_stored(daemon, self.ticks, self.answers)

    def work(self):
        ticks = new_ticks(self.daemon)
        self.ticks += ticks
        self.answers += library_answers(self.daemon, ticks)
        with connect(self.daemon) as client:
            self.leases.append(client.lease())
        assert_disjoint(self.leases)

    def work_despite(self, problem):
        self.work()
        wait_for(lambda: problem in store_problem(self.daemon), f"status to say '{problem}'")
        self.work()
        assert socket_answers(self.daemon, self.ticks) == self.answers
        assert self.daemon.status()["host"]["store_write_errors"] > 0
        with connect(self.daemon) as client, pytest.raises(Refused, match="ENOSPC"):
            client.mark("dut", id=1)

    def see_recovery(self, problem=""):
        wait_for(lambda: store_problem(self.daemon).startswith(problem) and
                 "cannot" not in store_problem(self.daemon), "writing to resume")
        self.work()
        wait_until_stored(self.daemon, self.ticks, self.answers)
        assert query(self.daemon.store, "PRAGMA integrity_check") == [("ok",)]
        with connect(self.daemon) as client:
            assert client.find_lease(self.leases[-2].first_id) == self.leases[-2]


@pytest.fixture
def witness(daemon):
    return Witness(daemon)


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


@contextlib.contextmanager
def locked_out_of(store, journal_mode):
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = {journal_mode}; PRAGMA locking_mode = EXCLUSIVE;"
                         "UPDATE host SET name = 'other'; BEGIN EXCLUSIVE")
        yield db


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


def test_a_store_that_is_moved_away_is_whole_and_may_be_put_back(daemon, witness):
    early, answers = witness.ticks[:], witness.answers[:]
    daemon.stop()
    wipe_runtime_dir(daemon)
    daemon.start()
    witness.work()
    wait_until_stored(daemon, witness.ticks, witness.answers)

    moved = daemon.store.rename(daemon.store.with_name("moved"))
    wait_for(lambda: new_ticks(daemon) and socket_answers(daemon, early[:1]) == [ENODATA],
             "a new store")
    assert file_answers(moved, witness.ticks) == witness.answers
    moved.rename(daemon.store)
    wait_for(lambda: new_ticks(daemon) and socket_answers(daemon, early) == answers,
             "the old history")
    witness.work()
    witness.see_recovery()


@contextlib.contextmanager
def store_out_of_reach(daemon):
    folder = daemon.store.parent
    away = folder.rename(folder.with_name("away"))
    folder.touch()
    yield
    folder.unlink()
    away.rename(folder)


def test_a_store_that_comes_back_after_the_start_carries_on_with_the_page(daemon, witness):
    daemon.kill()
    with store_out_of_reach(daemon):
        daemon.start()
        witness.work_despite("Not a directory")
    witness.see_recovery()


def test_recent_ticks_do_not_need_the_store_for_the_start_of_their_epoch(daemon, witness):
    daemon.stop()
    wipe_runtime_dir(daemon)
    ticks = new_ticks(daemon.start())
    answers = socket_answers(daemon, ticks)
    daemon.stop()
    with store_out_of_reach(daemon):
        daemon.start()
        assert socket_answers(daemon, ticks) == library_answers(daemon, ticks) == answers
        with pytest.raises(Refused, match="ENOSPC"):
            socket_answers(daemon, witness.ticks)


def test_a_store_that_comes_back_with_no_page_joins_its_device_again(daemon, witness):
    early, answers = witness.ticks, witness.answers
    daemon.stop()
    wipe_runtime_dir(daemon)
    with store_out_of_reach(daemon):
        daemon.start()
        witness.ticks, witness.answers = [], []
        witness.work_despite("Not a directory")
        assert all(isinstance(answer, int) for answer in socket_answers(daemon, early))
    wait_for(lambda: settle(daemon).epoch > 1, "the page's epoch to get a new number")
    witness.ticks += early
    witness.answers += answers
    witness.see_recovery()
    assert socket_answers(daemon, witness.ticks) == witness.answers
    assert query(daemon.store, "SELECT name FROM devices") == [("dut",)]


def start_from_zero(daemon, hz):
    """Returns a stamp that every such run shows, its near time, and its settled answer."""
    origin_s = time.clock_gettime(time.CLOCK_MONOTONIC_RAW)
    daemon.args = ["--device", f"sim:name=dut,hz={hz},reset=0,origin={origin_s:.6f}"]
    daemon.start()
    wait_for(lambda: settle(daemon).start_ticks > 3 * 10**6, "the counter to pass the stamp")
    answer = daemon.cli("convert", "--bounds", "--near", "now", 3 * 10**6).stdout
    return 3 * 10**6, answer.split()[0], answer


@pytest.mark.parametrize("return_is", ["at the start", "locked", "later"])
def test_a_run_with_another_store_changes_no_answer_of_this_one(daemon, return_is):
    def convert(*args):
        done = cli("convert", "--device", "dut", "--bounds", *args, env=daemon.env, check=False)
        return done.stdout if done.returncode == 0 else done.stderr

    daemon.stop()
    wipe_runtime_dir(daemon)
    shutil.rmtree(daemon.store.parent)
    stamp, near, answer = start_from_zero(daemon, "2e6")
    daemon.stop()
    wipe_runtime_dir(daemon)
    usual, daemon.store = daemon.store, daemon.runtime_dir.parent / "other" / "timesync.db"
    others = []
    for hz in "1.5e6", "1e6":
        others.append(start_from_zero(daemon, hz)[1:])
        daemon.stop()
    other, daemon.store = daemon.store, usual
    with {"at the start": contextlib.nullcontext(), "locked": locked_out_of(usual, "delete"),
          "later": store_out_of_reach(daemon)}[return_is]:
        daemon.start()
    wait_for(lambda: settle(daemon).epoch > 2, "the page's epochs to get new numbers")

    def check(*source):
        assert "ambiguous" in convert(*source, stamp)
        assert convert(*source, "--epoch", 1, stamp) == answer
        assert not convert(*source, "--epoch", 2, stamp)[0].isdigit()
        for each_near, each_answer in (near, answer), *others:
            assert convert(*source, "--near", each_near, stamp) == each_answer

    check()
    daemon.stop()
    check("--file", usual)
    wipe_runtime_dir(daemon)
    daemon.start()
    check()
    assert query(usual, "SELECT name, epochs.nominal_hz FROM epochs JOIN devices ON id = device_id"
                 " ORDER BY epoch") == [("dut", 2e6), ("dut", 1.5e6), ("dut", 1e6)]
    assert convert("--file", other, "--epoch", 1, stamp) == others[0][1]


@pytest.mark.parametrize("ran_on", [False, True])
def test_a_page_of_another_store_adds_only_what_came_later(daemon, start_daemon, ran_on):
    other = start_daemon(*DUT).wait_until_usable("dut")
    witness = Witness(daemon)
    if not ran_on:
        other.stop()
    witness.work()
    daemon.stop()
    if ran_on:
        later = new_ticks(other)
        witness.ticks += later
        witness.answers += socket_answers(other, later)
        other.stop()
    other.store = daemon.store
    new_ticks(other.start())
    assert socket_answers(other, witness.ticks) == witness.answers
    other.stop()
    assert file_answers(other.store, witness.ticks) == witness.answers


def put_in_place(daemon, store):
    for suffix in "", "-wal", "-shm":
        with contextlib.suppress(FileNotFoundError):
            os.rename(f"{daemon.store}{suffix}", f"{daemon.store}.away{suffix}")
    store.rename(daemon.store)


def begin_another_history(daemon):
    """Returns where the store of the history so far now is."""
    daemon.stop()
    old = daemon.store.rename(daemon.runtime_dir.with_name("old.db"))
    shutil.rmtree(daemon.store.parent)
    wipe_runtime_dir(daemon)
    daemon.start()
    return old


def test_a_stop_finishes_the_join_with_a_store_that_has_just_come_back(daemon, witness):
    old = begin_another_history(daemon)
    later = new_ticks(daemon)
    answers = witness.answers + socket_answers(daemon, later)
    wait_until_stored(daemon, later, answers[-len(later):])
    put_in_place(daemon, old)
    daemon.stop()
    assert file_answers(daemon.store, witness.ticks + later) == answers
    wipe_runtime_dir(daemon)
    new_ticks(daemon.start())
    assert socket_answers(daemon, witness.ticks + later) == answers


def test_a_store_knows_of_knots_that_could_not_join_it(daemon, witness):
    old = begin_another_history(daemon)
    later = new_ticks(daemon)
    # The page's successor cannot be renamed over a folder.
    page = daemon.runtime_dir / "dut.page"
    page.unlink()
    page.mkdir()
    put_in_place(daemon, old)
    daemon.stop()
    wipe_runtime_dir(daemon)
    new_ticks(daemon.start())
    assert socket_answers(daemon, witness.ticks + later) == \
        witness.answers + [ENODATA] * len(later)
    assert "cannot make its page" in daemon.log()


def fork_store(daemon, how, run):
    """Returns a store that shares the daemon's history so far, and then has what run() did."""
    daemon.stop()
    usual, fork = daemon.store, daemon.runtime_dir.with_name("fork.db")
    if how == "copied":
        shutil.copy(usual, fork)
    daemon.store = fork
    result = run()
    daemon.stop()
    daemon.store = usual
    wipe_runtime_dir(daemon)
    return fork, result


@pytest.mark.parametrize("how", ["copied", "filled from the page"])
@pytest.mark.parametrize("when", ["running", "stopped", "the page has none of its positions"])
def test_stores_that_began_alike_are_not_spliced(daemon, witness, how, when):
    fork, (_, forks_near, forks_answer) = fork_store(daemon, how,
                                                     lambda: start_from_zero(daemon, "1e7"))
    stamp, near, answer = start_from_zero(daemon, "1e7")
    fork_end, = query(fork, "SELECT max(position) + 1 FROM knots")[0]
    wait_for(lambda: settle(daemon).position > fork_end, "the page to pass the other store")
    has_lost_stamp = when == "the page has none of its positions"
    if has_lost_stamp:
        daemon.stop()
        wipe_runtime_dir(daemon)
        settle(daemon.start())
    if when != "running":
        daemon.stop()
    put_in_place(daemon, fork)
    if when != "running":
        daemon.start()
    wait_for(lambda: settle(daemon).epoch > 2, "the page's epoch to get a new number")

    def check(*source):
        def convert(*args):
            return cli("convert", "--device", "dut", "--bounds", *source, *args, stamp,
                       env=daemon.env, check=False).stdout

        assert convert("--epoch", 2) == convert("--near", forks_near) == forks_answer
        found = convert("--near", near)
        assert not found[:1].isdigit() if has_lost_stamp else found == answer

    check()
    daemon.stop()
    check("--file", daemon.store)


@pytest.mark.parametrize("fork_is", ["shorter", "longer"])
def test_a_page_keeps_its_answers_when_it_has_parted_from_the_store(daemon, witness, fork_is):
    knots = {"shorter": 2, "longer": 40}[fork_is]
    fork, _ = fork_store(daemon, "copied", lambda: new_ticks(daemon.start(), knots))
    later = new_ticks(daemon.start(), 16)
    answers = witness.answers + socket_answers(daemon, later)
    daemon.stop()
    put_in_place(daemon, fork)
    new_ticks(daemon.start())
    assert socket_answers(daemon, witness.ticks + later) == answers
    daemon.stop()
    assert file_answers(daemon.store, witness.ticks + later) == answers


def test_a_handle_does_not_follow_its_number_into_a_store_that_began_alike(daemon, witness):
    def run_two_epochs():
        ticks = settle(run_at("2e9")).start_ticks
        daemon.stop()
        settle(run_at("3e9"))
        return ticks

    def run_at(hz):
        daemon.args = ["--device", f"sim:name=dut,hz={hz}"]
        return daemon.start()

    def answer(ticks):
        command.stdin.write(f"{ticks}\n")
        return command.stdout.readline().strip()

    fork, forks_ticks = fork_store(daemon, "copied", run_two_epochs)
    knot = settle(run_at("4e9"))
    with subprocess.Popen([CLI, "convert", "--epoch", "2"], env={**os.environ, **daemon.env},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          bufsize=1) as command:
        assert answer(knot.start_ticks).isdigit()
        put_in_place(daemon, fork)
        wait_for(lambda: settle(daemon).epoch > 3, "the page's epoch to get a new number")
        assert answer(forks_ticks) == "error"


@pytest.mark.parametrize("page_reaches_it", [True, False])
def test_an_older_copy_of_the_store_changes_no_epoch_number(daemon, witness, page_reaches_it):
    daemon.stop()
    backup = shutil.copy(daemon.store, daemon.store.with_name("backup"))
    new_ticks(daemon.start())
    if not page_reaches_it:
        daemon.stop()
        wipe_runtime_dir(daemon)
        daemon.start()
    witness.work()
    put_in_place(daemon, backup)
    witness.work()
    wait_until_stored(daemon, witness.ticks, witness.answers)
    assert settle(daemon).epoch == 1


def test_a_pusher_goes_on_when_its_history_comes_back(daemon):
    def push_a_while():
        with connect(daemon) as client:
            client.register("job")
            push_until_usable(client, "job")
            return client.dev_time_info("job")

    first = push_a_while()
    daemon.stop()
    wipe_runtime_dir(daemon)
    with store_out_of_reach(daemon):
        daemon.start()
        assert push_a_while().epoch == first.epoch
    with connect(daemon) as client:
        wait_for(lambda: try_push(client, "job") and client.dev_time_info("job").epoch > 1,
                 "a new number")
        newest = push_a_while()
        client.unregister("job")
    for knot in first, newest:
        assert query(daemon.store, "SELECT epoch FROM history WHERE device = 'job'"
                     " AND realtime_ns = ?", knot.start_realtime_ns) == [(knot.epoch,)]


def test_an_old_backup_gives_errors_for_what_came_after_it(daemon, witness):
    daemon.stop()
    backup = shutil.copy(daemon.store, daemon.store.with_name("backup"))
    later = new_ticks(daemon.start())
    daemon.stop()
    wipe_runtime_dir(daemon)
    shutil.copy(backup, daemon.store)
    new_ticks(daemon.start())
    assert socket_answers(daemon, witness.ticks + later) == \
        witness.answers + [ENODATA] * len(later)


@pytest.mark.parametrize("when", ["running", "just before a stop"])
def test_a_restore_through_sqlite_is_filled_up_from_the_page(daemon, witness, when):
    backup = daemon.store.with_name("backup")
    subprocess.run(["sqlite3", "-readonly", daemon.store, f".backup {backup}"], check=True)
    witness.work()
    wait_until_stored(daemon, witness.ticks, witness.answers)
    subprocess.run(["sqlite3", daemon.store, ".timeout 10000", f".restore {backup}"], check=True)
    if when == "running":
        witness.work()
        wait_until_stored(daemon, witness.ticks, witness.answers)
    daemon.stop()
    assert file_answers(daemon.store, witness.ticks) == witness.answers
