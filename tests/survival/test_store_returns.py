"""A store that comes back, a backup or another history joins the page's, and no answer moves."""

import contextlib
import os
import shutil
import subprocess
import time

import pytest
from harness import CLI, cli, wait_for
from protocol import Refused
from store_witness import Witness, locked_out_of
from trials import (DUT, ENODATA, connect, file_answers, library_answers, new_ticks,
                    push_until_usable, query, settle, socket_answers, try_push, wait_until_stored,
                    wipe_runtime_dir)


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
