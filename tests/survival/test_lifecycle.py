"""Starting, stopping and restarting the daemon, and what carries over."""

import contextlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from datetime import datetime, timezone

import pytest
from harness import BUILD, CLI, DAEMON, PATIENCE_S, wait_for
from protocol import Client
from trials import (BOB, DUT, ENODATA, assert_disjoint, connect, file_answers, library_answers,
                    needs_users, new_ticks, query, settle, socket_answers, transaction,
                    unprivileged, wait_until_stored, wipe_runtime_dir, witnessed)


def test_it_runs_with_no_arguments_as_an_ordinary_user(daemon):
    daemon.stop()
    home = daemon.runtime_dir.parent
    (home / "xdg").mkdir(0o700)
    env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home / "xdg"),
           "TIMESYNC_DEVICE_ROOT": str(home / "xdg"), "ASAN_OPTIONS": "detect_leaks=0"}
    daemon.process = subprocess.Popen([DAEMON], env=env, **unprivileged(DAEMON, home))
    wait_for((home / "xdg/timesync/host.page").exists, "the host's page")
    with Client(home / "xdg/timesync") as client:
        assert client.settle("host").epoch == 1
    daemon.stop()
    assert query(home / ".local/state/timesync/timesync.db", "SELECT device FROM dev_time_info") \
        == [("host",)]


def test_it_stops_while_a_device_hangs_for_ever(start_daemon):
    daemon = start_daemon(*DUT, "--device", "sim:name=stuck,hang=0.2")
    wait_for(lambda: daemon.device("stuck").get("state") == "failing", "the hang to be seen")
    ticks = new_ticks(daemon)
    answers = socket_answers(daemon, ticks)
    daemon.stop()
    assert file_answers(daemon.store, ticks) == answers


@pytest.mark.parametrize("option, shared", [("--store", "running in"),
                                            ("--runtime-dir", "running on the store")])
def test_it_refuses_to_start_twice(daemon, option, shared):
    second = subprocess.run([*daemon.command(), option, daemon.runtime_dir.parent / "other"],
                            capture_output=True, text=True, timeout=PATIENCE_S)
    assert second.returncode == 1 and f"already {shared}" in second.stderr
    assert settle(daemon).epoch == 1


def refusal(daemon, *args):
    done = subprocess.run([*daemon.command(), *args], capture_output=True, text=True,
                          timeout=PATIENCE_S)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize("link", ["hard", "symbolic", "folder", "relative"])
@pytest.mark.parametrize("is_new", [True, False])
def test_a_store_has_one_daemon_under_any_name(daemon, link, is_new):
    top = daemon.runtime_dir.parent
    if not is_new:
        daemon.stop()
        daemon.start()
    other = top / "other"
    if link == "hard":
        os.link(daemon.store, other)
    elif link == "folder":
        other.symlink_to(daemon.store.parent)
        other /= daemon.store.name
    else:
        other.symlink_to(daemon.store if link == "symbolic" else "run/../state/./timesync.db")
    assert "already running on the store" in \
        refusal(daemon, "--runtime-dir", top / "second", "--store", other)
    assert settle(daemon).epoch == 1


def test_its_own_links_lead_to_places_that_do_not_exist_yet(daemon):
    top = daemon.runtime_dir.parent
    daemon.stop()
    wipe_runtime_dir(daemon)
    daemon.store.unlink()
    daemon.runtime_dir.symlink_to("new/run")
    daemon.store.symlink_to(top / "new" / "store")
    ticks = new_ticks(daemon.start().wait_until_usable("dut"))
    daemon.stop()
    assert all(file_answers(top / "new" / "store", ticks))


@needs_users
@pytest.mark.parametrize("option, path", [
    ("--runtime-dir", "link"), ("--runtime-dir", "link/."), ("--runtime-dir", "link/deeper"),
    ("--runtime-dir", "own-link"), ("--runtime-dir", "theirs"), ("--store", "link/state")])
def test_it_refuses_what_another_user_owns_or_links(daemon, option, path):
    top = daemon.runtime_dir.parent
    daemon.stop()
    for folder in "documents", "theirs":
        (top / folder).mkdir()
    (top / "documents" / "state").write_text("precious")
    (top / "link").symlink_to("documents")
    (top / "own-link").symlink_to("link")
    for name in "link", "theirs":
        os.lchown(top / name, BOB, BOB)
    assert "belongs to another user" in refusal(daemon, option, f"{top}/{path}")
    assert [file.read_text() for file in (top / "documents").iterdir()] == ["precious"]
    assert not os.listdir(top / "theirs")


def test_it_refuses_a_runtime_directory_that_anyone_can_write(daemon):
    daemon.stop()
    daemon.runtime_dir.chmod(0o1777)
    assert "any user can write" in refusal(daemon)


def test_it_logs_where_each_nominal_rate_came_from(start_daemon):
    daemon = start_daemon(*DUT, "--device", "sim:name=plain").wait_until_usable("dut", "plain")
    with connect(daemon) as client:
        client.register("unknown")
    assert dict(re.findall(r"timesyncd: (\w+): .* nominal rate (.*)", daemon.log())) == {
        "dut": "1000000000 Hz from the user", "plain": "100000000 Hz from the device",
        "unknown": "1000000000 Hz from the general default"}


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_released_device_stays_closed_over_a_restart(daemon, how):
    daemon.cli("release", "dut")
    getattr(daemon, how)()
    assert daemon.start().device("dut")["state"] == "released"
    daemon.cli("resume", "dut")
    daemon.wait_until_usable("dut")


def reload(daemon, config, text):
    reloads = daemon.log().count("reloaded")
    config.write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.log().count("reloaded") > reloads, "the reload")


def test_a_reload_does_not_undo_a_release(start_daemon, tmp_path):
    config = tmp_path / "timesync.conf"
    config.write_text("[device sim]\nname = dut\n")
    daemon = start_daemon("--config", config).wait_until_usable("dut")
    daemon.cli("release", "dut")
    for text in "name = dut\nperiod = 0.5\n", "name = other\n", "name = dut\n":
        reload(daemon, config, "[device sim]\n" + text)
        assert daemon.device("dut")["state"] == "released"
    daemon.cli("resume", "dut")
    daemon.wait_until_usable("dut")


def test_nor_does_a_reload_that_renames_the_device(start_daemon, tmp_path):
    config, registers = tmp_path / "timesync.conf", tmp_path / "registers"
    registers.write_bytes(bytes(4096))
    settings = f"[device mmio]\npath = {registers}\noffset = 0\nhz = 1e6\nname = "
    config.write_text(settings + "old\n")
    daemon = start_daemon("--config", config)

    def is_open():
        return str(registers) in open(f"/proc/{daemon.process.pid}/maps").read()

    wait_for(is_open, "the device to be opened")
    daemon.cli("release", "old")
    reload(daemon, config, settings + "new\n")
    assert [daemon.device(name)["state"] for name in ("old", "new")] == ["absent", "released"]
    assert not is_open()
    daemon.cli("resume", "new")
    wait_for(is_open, "the device to be opened again")


@pytest.mark.parametrize("how", ["stop", "release", "reload"])
def test_a_device_is_resynced_before_it_is_closed(start_daemon, tmp_path, how):
    config = tmp_path / "timesync.conf"
    config.write_text("[daemon]\nmin_period = 1\n[device sim]\nname = dut\nhz = 1e9\n")
    daemon = start_daemon("--config", config).wait_until_usable("dut")
    settle(daemon)
    ticks = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    if how == "release":
        daemon.cli("release", "dut")
    elif how == "reload":
        reload(daemon, config, "[device sim]\nname = other\n")
    daemon.stop()
    assert all(file_answers(daemon.store, [ticks]))


def test_a_restart_with_a_shorter_period_gives_the_page_room_for_an_hour(daemon):
    ticks = new_ticks(daemon)
    answers = socket_answers(daemon, ticks)
    with witnessed(daemon):
        daemon.stop()
        daemon.store.unlink()
        daemon.args += ["--period", "0.1"]
        new_ticks(daemon.start(), knots=10)
    assert (daemon.runtime_dir / "dut.page").stat().st_size > 36000 * 128
    assert library_answers(daemon, ticks) == answers


def parse_iso(text):
    second = datetime.strptime(text[:19], "%Y-%m-%dT%H:%M:%S").replace(tzinfo=timezone.utc)
    assert re.fullmatch(r"\.\d{9}Z", text[19:])
    return int(second.timestamp()) * 10**9 + int(text[20:-1])


def test_the_views_make_sense_in_plain_sqlite3(start_daemon):
    daemon = start_daemon("--device", f"sim:name=dut,hz=1e9,ppm=5000,start={2**63}")
    wait_for(lambda: daemon.device("dut").get("state") == "tracking", "the rate to be measured")
    with connect(daemon) as client:
        lease, ticks = client.lease(10), client.settle("dut").start_ticks + 1000
        client.mark("dut", id=lease.first_id, ticks=ticks, label="kernel ü")
        newest, (converted,) = client.settle("dut"), client.convert("dut", [ticks])
    daemon.stop()

    def rows(sql):
        return [line.split("|") for line in subprocess.check_output(
            ["sqlite3", "-init", os.devnull, "-readonly", daemon.store, sql],
            encoding="utf-8").splitlines()]

    (iso, shown_ticks, hz, ppm, bound_ns), = rows(
        f"SELECT time, ticks_text, frequency_hz, ppm, bound_ns FROM history"
        f" WHERE device = 'dut' AND position = {newest.position}")
    assert (parse_iso(iso), int(shown_ticks)) == (newest.start_realtime_ns, newest.start_ticks)
    assert float(hz) == pytest.approx(newest.frequency_hz, abs=0.01)
    assert float(ppm) == pytest.approx(5000, abs=100)
    assert int(bound_ns) == max(newest.latest_ns - newest.start_realtime_ns,
                                newest.start_realtime_ns - newest.earliest_ns)
    assert rows("SELECT * FROM dev_time_info") == rows("SELECT * FROM history")[-1:]
    assert rows("SELECT device, epoch, started FROM epoch_list") == \
        rows("SELECT device, epoch, time FROM history")[:1]
    assert rows("SELECT first_id, last_id, pid FROM lease_list") == \
        [[str(lease.first_id), str(lease.first_id + 9), str(os.getpid())]]
    (iso, pending, label), = rows("SELECT time, pending, label FROM mark_list")
    assert (parse_iso(iso), pending, label) == (converted.ns, "0", "kernel ü")


def test_ticks_and_ids_compare_as_numbers_and_any_label_can_be_read(daemon):
    numbers = [9, 10, 2**53 + 1, 2**63 - 1, 2**63 + 4096, 2**64 - 1]
    labels = [b"caf\xe9", b"\xff", b"\xed\xa0\x80", b"\xc0\xaf", "€".encode()[:2], "€".encode()]
    with connect(daemon) as client:
        for number, label in zip(numbers, labels):
            client.mark("dut", id=number, ticks=number, label=label)
        newest = client.settle("dut")
        assert [mark.label for mark in client.find_marks(9)] == ["caf\udce9"]
    daemon.stop()
    for column in "ticks", "correlation_id":
        for count, number in enumerate(numbers, 1):
            for limit in number, f"'{number}'":
                assert query(daemon.store, f"SELECT {column}_text FROM mark_list"
                             f" WHERE {column} <= {limit} ORDER BY {column}") == \
                    [(str(below),) for below in numbers[:count]]
    assert query(daemon.store, "SELECT position FROM history WHERE ticks BETWEEN ?1 AND ?1",
                 newest.start_ticks) == [(newest.position,)]
    assert query(daemon.store, "SELECT label FROM mark_list ORDER BY ticks") == \
        [(f"X'{label.hex().upper()}'",) for label in labels[:-1]] + [("€",)]
    assert query(daemon.store, "SELECT label FROM marks ORDER BY id") == \
        [(label,) for label in labels[:-1]] + [("€",)]


def test_page_socket_and_store_agree_before_and_after_a_kill(daemon):
    ticks = new_ticks(daemon)
    answers = socket_answers(daemon, ticks)
    assert all(isinstance(answer, tuple) for answer in answers)
    assert library_answers(daemon, ticks) == answers
    wait_until_stored(daemon, ticks, answers)
    daemon.kill()
    assert file_answers(daemon.store, ticks) == answers
    daemon.start()
    assert socket_answers(daemon, ticks) == library_answers(daemon, ticks) == answers
    assert file_answers(daemon.store, ticks) == answers


def test_the_page_gives_the_store_what_a_kill_kept_from_it(daemon):
    with transaction(daemon.store, "BEGIN IMMEDIATE"):
        ticks = new_ticks(daemon)
        answers = socket_answers(daemon, ticks)
        daemon.kill()
    assert not any(file_answers(daemon.store, ticks))
    wait_until_stored(daemon.start(), ticks, answers)


def test_after_a_clean_stop_the_runtime_directory_is_not_needed(daemon):
    ticks = new_ticks(daemon)
    answers = socket_answers(daemon, ticks)
    daemon.stop()
    while_down = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    wipe_runtime_dir(daemon)
    assert settle(daemon.start()).epoch == 1
    assert socket_answers(daemon, ticks) == library_answers(daemon, ticks) == answers
    assert isinstance(socket_answers(daemon, [while_down])[0], tuple)


@pytest.mark.parametrize("locked_from_the_start", [False, True])
def test_what_only_a_lost_page_held_becomes_an_error(daemon, locked_from_the_start):
    kept = new_ticks(daemon)
    answers = socket_answers(daemon, kept)
    wait_until_stored(daemon, kept, answers)
    if locked_from_the_start:
        daemon.stop()
    with transaction(daemon.store, "BEGIN IMMEDIATE"):
        lost = new_ticks(daemon.start() if locked_from_the_start else daemon)
        daemon.kill()
    # The second time round, only the store can remember the loss.
    for _ in range(2):
        wipe_runtime_dir(daemon)
        settle(daemon.start())
        assert socket_answers(daemon, kept + lost) == answers + [ENODATA] * len(lost)
        daemon.stop()
    assert file_answers(daemon.store, kept + lost) == answers + [False] * len(lost)


def test_it_stops_when_its_runtime_directory_is_emptied_and_loses_nothing(daemon):
    ticks = new_ticks(daemon)
    answers = socket_answers(daemon, ticks)
    wipe_runtime_dir(daemon)
    assert daemon.process.wait(PATIENCE_S) == 1
    assert socket_answers(daemon.start(), ticks) == answers


@pytest.mark.parametrize("options", ["", "--epoch 1", "--unit ns"])
def test_an_open_handle_gives_no_time_of_a_history_that_began_anew(daemon, options):
    def answer(ticks):
        command.stdin.write(f"{ticks}\n")
        return command.stdout.readline().strip()

    with subprocess.Popen([CLI, "convert", *options.split()], env={**os.environ, **daemon.env},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          bufsize=1) as command:
        assert answer(new_ticks(daemon)[0]).isdigit()
        daemon.stop()
        wipe_runtime_dir(daemon)
        shutil.rmtree(daemon.store.parent)
        ticks = new_ticks(daemon.start())
        assert [answer(each) for each in ticks[:2]] == ["error"] * 2
    assert all(library_answers(daemon, ticks))


@pytest.mark.parametrize("call", ["get_device", "list_devices", "settle", "describe_host",
                                  "next_correlation_id", "convert"])
def test_a_client_notices_that_a_killed_daemons_pages_were_replaced(start_dut, call):
    daemon = start_dut(period=1 if call == "convert" else 60)
    with subprocess.Popen([BUILD / "tests/survival/old_handle", call], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, env={**os.environ, **daemon.env}) as client:
        assert client.stdout.readline() == b"ready\n"
        daemon.kill()
        overdue = time.monotonic() + 1.3
        wipe_runtime_dir(daemon)
        shutil.rmtree(daemon.store.parent)
        settle(daemon.start())
        if call == "convert":
            wait_for(lambda: time.monotonic() > overdue)
        client.communicate(b"\n")
    assert client.returncode == 0


def test_an_open_handle_does_not_follow_its_number_into_a_restored_store(daemon, tmp_path):
    def answer(ticks):
        command.stdin.write(f"{ticks}\n")
        return command.stdout.readline().strip()

    def start_second_epoch(hz):
        daemon.args = ["--device", f"sim:name=dut,hz={hz}"]
        knot = settle(daemon.start())
        return knot.epoch, knot.start_ticks

    settle(daemon)
    daemon.stop()
    shutil.copytree(daemon.store.parent, tmp_path / "backup")
    epoch, ticks = start_second_epoch("2e9")
    with subprocess.Popen([CLI, "convert", "--epoch", str(epoch)], env={**os.environ, **daemon.env},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          bufsize=1) as command:
        assert answer(ticks).isdigit()
        daemon.stop()
        wipe_runtime_dir(daemon)
        shutil.rmtree(daemon.store.parent)
        shutil.copytree(tmp_path / "backup", daemon.store.parent)
        same_epoch, ticks = start_second_epoch("3e9")
        assert same_epoch == epoch and answer(ticks) == "error"


def test_any_change_of_the_rate_that_the_user_gives_begins_an_epoch(daemon):
    daemon.stop()
    daemon.args = ["--device", "sim:name=dut,hz=1.0005e9,ppm=-499.750124938"]
    assert settle(daemon.start()).epoch == 2
    daemon.stop()
    assert settle(daemon.start()).epoch == 2


def test_a_stop_waits_for_a_brief_lock(daemon):
    page = daemon.runtime_dir / "dut.page"
    with transaction(daemon.store, "BEGIN IMMEDIATE"):
        ticks = new_ticks(daemon)
        daemon.process.terminate()
        wait_for(lambda: b"the daemon has stopped" in page.read_bytes(), "the last resync")
        time.sleep(0.6)
    assert daemon.process.wait(PATIENCE_S) == 0
    assert all(file_answers(daemon.store, ticks))


def test_the_stores_main_file_alone_has_the_newest_epochs_number(daemon):
    def copied_epoch():
        copy = shutil.copy(daemon.store, daemon.store.with_name("copy"))
        with contextlib.suppress(sqlite3.DatabaseError):
            return query(copy, "SELECT max(epoch) FROM epochs")[0][0]

    daemon.stop()
    daemon.args = ["--device", "sim:name=dut,hz=2e9"]
    assert settle(daemon.start()).epoch == 2
    wait_for(lambda: copied_epoch() == 2, "a copy of the main file to have it")


def test_the_log_of_a_crash_does_not_undo_a_later_run_through_a_hard_link(daemon):
    name, link = daemon.store, daemon.store.with_name("link")
    os.link(name, link)
    wait_for(lambda: query(name, "SELECT 1 FROM epochs"), "the first epoch")
    daemon.kill()
    epochs = [1]
    for hz, daemon.store in ("2e9", link), ("3e9", name):
        wipe_runtime_dir(daemon)
        daemon.args = ["--device", f"sim:name=dut,hz={hz}"]
        epochs.append(settle(daemon.start()).epoch)
        daemon.stop()
    assert epochs[1] < epochs[2]
    assert query(name, "SELECT nominal_hz FROM epochs ORDER BY epoch")[-2:] == [(2e9,), (3e9,)]


def test_ids_stay_unique_when_store_and_page_are_both_lost(daemon):
    leases = []
    for _ in range(5):
        for _ in range(5):
            with connect(daemon) as client:
                leases += [client.lease(2**64 - 1) for _ in range(150)]
        daemon.kill()
        wipe_runtime_dir(daemon)
        shutil.rmtree(daemon.store.parent)
        daemon.start()
    assert_disjoint(leases)


def test_the_daemons_of_a_host_share_no_id_however_they_end(start_daemon):
    daemons = [start_daemon(*DUT) for _ in range(3)]
    leases = []
    for victim in daemons * 2:
        clients = [connect(daemon) for daemon in daemons]
        for _ in range(100):
            leases += [client.lease(2**64 - 1) for client in clients]
            time.sleep(0.002)
        victim.kill()
        wipe_runtime_dir(victim)
        shutil.rmtree(victim.store.parent)
        victim.start()
    assert_disjoint(leases)
    assert sum(lease.count for lease in leases) > 10**8


@pytest.mark.parametrize("how, suffixes", [("stop", [""]), ("kill", [""]), ("kill", ["", "-wal"]),
                                           ("kill", ["", "-wal", "-shm"])])
def test_a_store_copied_to_a_read_only_folder_converts(daemon, how, suffixes):
    ticks = new_ticks(daemon)
    answers = socket_answers(daemon, ticks)
    wait_until_stored(daemon, ticks, answers)
    getattr(daemon, how)()
    if suffixes == [""]:
        # A writable shell that closes last folds any log into the file, and removes it.
        with transaction(daemon.store, "BEGIN"):
            pass
    folder = daemon.runtime_dir.parent / "100% of it? #1"
    folder.mkdir()
    for suffix in suffixes:
        os.chmod(shutil.copy(f"{daemon.store}{suffix}", folder), 0o444)
    user = unprivileged(CLI, folder.parent)
    folder.chmod(0o555)
    output = subprocess.check_output(
        [CLI, "convert", "--device", "dut", "--file", folder / daemon.store.name,
         *map(str, ticks)], text=True, **user)
    assert list(map(int, output.split())) == [answer[0] for answer in answers]


def test_the_store_is_in_wal_mode_only_while_the_daemon_runs(daemon):
    daemon.stop()
    assert sorted(os.listdir(daemon.store.parent)) == [
        "timesync.db", "timesync.db.epochs", "timesync.db.lock"]
    assert query(daemon.store, "PRAGMA journal_mode") == [("delete",)]
    settle(daemon.start())
    assert query(daemon.store, "PRAGMA journal_mode") == [("wal",)]
