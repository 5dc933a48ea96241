"""History is capped by age and by size. Old knots are dropped, and none is rewritten."""

import signal
import subprocess

import pytest
from harness import BUILD, wait_for
from trials import (ALICE, BOB, ENODATA, connect, file_answers, needs_users, new_ticks,
                    push_quickly, query, socket_answers, wait_until_stored,
                    wipe_runtime_dir)

MIB = 2**20


def store_bytes(daemon):
    return sum(path.stat().st_size for path in daemon.store.parent.glob("*.db*")
               if path.suffix != ".db-shm")


def test_aged_out_ticks_give_a_named_error_everywhere(start_dut):
    daemon = start_dut(history_max_age="2s")
    ticks = new_ticks(daemon)
    with connect(daemon) as client:
        client.mark("dut", id=client.lease().first_id, ticks=ticks[0])
    gone = [ENODATA] * len(ticks)
    answers = socket_answers(daemon, ticks)

    def has_aged_out():
        now = socket_answers(daemon, ticks)
        assert all(found in (first, ENODATA) for found, first in zip(now, answers))
        return now == gone

    wait_for(has_aged_out, "the ticks to age out")
    wait_for(lambda: not query(daemon.store, "SELECT 1 FROM marks UNION SELECT 1 FROM leases"),
             "the mark and the lease to age out")
    for origin in [], ["--file", daemon.store]:
        done = daemon.cli("convert", "--device", "dut", *origin, ticks[0], check=False)
        assert done.returncode == 1 and "history is gone" in done.stderr
    daemon.stop()
    wipe_runtime_dir(daemon)
    assert new_ticks(daemon.start()) and socket_answers(daemon, ticks) == gone


def test_a_lower_size_limit_drops_the_oldest_knots_of_whoever_has_most(start_dut, tmp_path):
    daemon = start_dut(history_max_size="1GiB")
    ticks = new_ticks(daemon)
    answers = socket_answers(daemon, ticks)
    with connect(daemon) as client:
        for number in range(12):
            push_quickly(daemon, f"filler{number}", 2000)
        daemon.process.send_signal(signal.SIGHUP)
        everything = ("SELECT name, knots.* FROM knots JOIN devices ON id = device_id"
                      " WHERE driver = 'push'")
        made = sum(device.end_position for device in client.devices().values()
                   if device.driver == "push")
        wait_for(lambda: len(query(daemon.store, everything)) == made, "all knots to be stored")
        before = query(daemon.store, everything)
        assert store_bytes(daemon) > MIB

        (tmp_path / "timesync.conf").write_text("[daemon]\nhistory_max_size = 1MiB\n")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: store_bytes(daemon) <= MIB, "the store to shrink")
        after = query(daemon.store, everything)
        assert len(before) / 4 < len(after) and set(after) < set(before)
        assert set(before[-2000:]) <= set(after)
        for (name, _, _, value, *_), status in (before[5], ENODATA), (before[-5], 0):
            assert client.convert(name, [value])[0].status == status
    assert socket_answers(daemon, ticks) == file_answers(daemon.store, ticks) == answers
    assert query(daemon.store, "PRAGMA integrity_check") == [("ok",)]


def test_a_device_with_a_flood_of_knots_shortens_only_its_own_history(start_dut):
    daemon = start_dut(history_max_size="1MiB")
    push_quickly(daemon, "quiet", 100)
    for _ in range(5):
        newest = push_quickly(daemon, "busy", 4000)
    with connect(daemon) as client:
        wait_for(lambda: client.devices()["busy"].first_position > 0 and
                 store_bytes(daemon) <= MIB, "the store to shrink")
        assert newest.position > 15000 and client.devices()["quiet"].first_position == 0


@pytest.mark.parametrize("devices, hours, limits", [(8, 1, []), (8, 2, [1, 1024]),
                                                    (16, 1, [100, 2])])
def test_a_knot_costs_at_most_twice_its_size_in_writes(tmp_path, devices, hours, limits):
    lines = subprocess.check_output([BUILD / "tests/bench/daemon_disk", tmp_path,
                                     *map(str, [devices, hours, *limits])], text=True).splitlines()
    found = {name: float(value) for name, value in (line.split("\t") for line in lines)}
    assert found["stored a knot"] < found["written a knot"] <= 2 * 128
    assert found["stored a knot"] * 16 * 7 * 86400 < 0.75 * 1024 * MIB


@needs_users
def test_a_flood_of_marks_costs_only_its_own_user(start_dut):
    daemon = start_dut(history_max_size="1MiB")
    ticks = new_ticks(daemon)
    answers = socket_answers(daemon, ticks)
    with connect(daemon, ALICE) as alice, connect(daemon, BOB) as bob:
        alice.mark("dut", id=1, ticks=ticks[0], label="mine")
        for number in range(3000):
            bob.mark("dut", id=1, ticks=ticks[0], label=f"{number:255}")
        wait_for(lambda: store_bytes(daemon) <= MIB, "the store to shrink")
        assert [mark.label for mark in alice.find_marks(1)] == ["mine"]
        assert int(bob.find_marks(1)[-1].label) == 2999
    wait_until_stored(daemon, ticks, answers)
