"""Counters that programs feed: who may, how many, and carrying on over a restart."""

import errno
import select
import signal
import time

import pytest
from harness import wait_for
from protocol import LAYOUTS, Refused, message, name_of
from trials import (ALICE, BOB, DUT, assert_small, cli_as, connect, file_answers, needs_users,
                    push_quickly, push_until_usable, query, reading, transaction, try_push,
                    wipe_runtime_dir)


@pytest.fixture
def alice(daemon):
    with connect(daemon, ALICE) as client:
        client.register("probe", nominal_hz=1e9)
        push_until_usable(client, "probe")
        yield client


def push_until_settled(pusher, settler):
    """The settler has sent its request."""
    wait_for(lambda: pusher.push("probe", [reading(), reading()]) or
             select.select([settler.socket], [], [], 0)[0], "the settle")
    header, body = settler.receive()
    assert header.status == 0
    return LAYOUTS.dev_time_info.unpack(body)


def assert_settled_and_true(client, ticks):
    found, = client.convert("probe", [ticks], clock=time.CLOCK_MONOTONIC_RAW)
    assert (found.status, found.settled, found.epoch) == (0, 1, 1)
    assert found.earliest_ns <= ticks <= found.latest_ns


def test_a_burst_read_before_the_settle_does_not_answer_it(daemon, alice):
    early = [reading(), reading()]
    time.sleep(0.001)
    ticks = reading()[1]
    with connect(daemon, BOB) as bob:
        bob.host()
        bob.socket.sendall(message("SETTLE", name_of("probe")))
        alice.host()
        alice.push("probe", early)
        alice.host()
        assert push_until_settled(alice, bob).start_ticks >= ticks
        assert_settled_and_true(bob, ticks)


@pytest.mark.parametrize("how", ["kill", "stop", "stop and wipe"])
def test_pushes_carry_on_over_a_restart_without_registering_again(daemon, alice, how):
    before = alice.dev_time_info("probe").start_ticks
    answer = alice.convert("probe", [before])
    getattr(daemon, how.split()[0])()
    if "wipe" in how:
        wipe_runtime_dir(daemon)
    while_down = reading()[1]
    daemon.start()
    with connect(daemon, ALICE) as pusher, connect(daemon, BOB) as bob:
        bob.socket.sendall(message("SETTLE", name_of("probe")))
        pusher.host()
        pusher.host()
        push_until_settled(pusher, bob)
        assert_settled_and_true(bob, while_down)
        assert bob.convert("probe", [before]) == answer


@needs_users
def test_nobody_can_feed_or_displace_anothers_device(daemon, alice):
    for _ in "before a restart", "after it":
        for uid in BOB, 0:
            with connect(daemon, uid) as other:
                assert other.devices()["probe"].owner_uid == ALICE
                with pytest.raises(Refused, match="EPERM"):
                    other.push("probe", [reading()])
                with pytest.raises(Refused, match="EPERM"):
                    other.register("probe")
        daemon.stop()
        wipe_runtime_dir(daemon)
        daemon.start()


def test_a_drivers_device_or_name_cannot_be_taken(alice):
    with pytest.raises(Refused, match="EPERM"):
        alice.push("dut", [reading()])
    for name in "dut", "host", "nvidia0", "GPU-1234", "5ca1ab1e-0000-4000-8000-000000000001":
        with pytest.raises(Refused, match="EPERM"):
            alice.register(name)


def test_nor_can_a_name_that_the_settings_may_give_to_a_device_later(start_daemon, tmp_path):
    daemon = start_daemon("--device", "ptp:name=nic", env={"TIMESYNC_DEVICE_ROOT": str(tmp_path)})
    with connect(daemon, BOB) as bob, pytest.raises(Refused, match="EPERM"):
        bob.register("nic0")


def test_bad_counters_and_readings_are_refused(alice):
    for name in "", "../x", ".hidden", 'a"b', "=1+1", "-x", "a\x1b[2J", "x" * 48:
        with pytest.raises(Refused, match="EINVAL"):
            alice.register(name)
    for counter in [dict(nominal_hz=float("nan")), dict(nominal_hz=-1), dict(nominal_hz=2e12),
                    dict(bits=7), dict(bits=65), dict(step_ticks=2**32),
                    dict(wander_ppb=10**8 + 1)]:
        with pytest.raises(Refused, match="EINVAL"):
            alice.register("other", **counter)
    now = time.time_ns()
    for readings in [[], [reading()] * 65, [(now, 1, now - 1)], [(now - 6 * 10**9, 1, now)],
                     [(now, 1, now + 10**12)], [(now, 1, now), (now - 1, 2, now)]]:
        with pytest.raises(Refused, match="EINVAL"):
            alice.push("probe", readings)
    assert set(alice.devices()) == {"dut", "probe"}


@needs_users
def test_each_user_has_a_share_of_the_devices(daemon):
    for uid in range(ALICE, ALICE + 8):
        with connect(daemon, uid) as client:
            for number in range(32):
                client.register(f"user{uid}-{number}")
                client.push(f"user{uid}-{number}", [reading()])
            with pytest.raises(Refused, match="EDQUOT"):
                client.register("one-more")
            client.register(f"user{uid}-0")
    for uid, share in (ALICE + 8, 4), (0, 32):
        with connect(daemon, uid) as client:
            for number in range(share):
                client.register(f"user{uid}-{number}")
            with pytest.raises(Refused, match="EDQUOT"):
                client.register("one-more")
            assert client.settle("dut").epoch == 1
    assert_small(daemon)


def test_each_push_of_a_flood_settles_what_came_before_it(daemon):
    push_quickly(daemon, "flood", 4500)
    with connect(daemon, BOB) as bob:
        for _ in range(100):
            ticks = reading()[1]
            wait_for(lambda: try_push(bob, "flood"))
            assert bob.convert("flood", [ticks])[0].settled


def test_pushes_that_a_failing_store_would_lose_are_refused(daemon, alice):
    with transaction(daemon.store, "BEGIN IMMEDIATE"):
        accepted = 0
        while try_push(alice, "probe"):
            accepted += 1
            assert accepted < 4000
    assert accepted > 2000
    newest = alice.dev_time_info("probe")
    daemon.stop()
    assert query(daemon.store, "SELECT count(*) FROM history WHERE device = 'probe'") == \
        [(newest.position + 1,)]


def test_a_name_that_is_given_up_is_free_and_the_store_keeps_its_history(daemon, alice):
    ticks = [reading()[1]]
    alice.push("probe", [reading(), reading()])
    found, = alice.convert("probe", ticks)
    with connect(daemon, BOB) as waiting:
        waiting.socket.sendall(message("SETTLE", name_of("probe")))
        alice.unregister("probe")
        assert waiting.receive()[0].status < 0
    with pytest.raises(Refused, match="ENODEV"):
        alice.push("probe", [reading()])
    assert not (daemon.runtime_dir / "probe.page").exists()
    assert file_answers(daemon.store, ticks, "probe") == \
        [(found.ns, found.earliest_ns, found.latest_ns)]
    daemon.stop()
    with connect(daemon.start(), BOB) as bob:
        assert set(bob.devices()) == {"dut"}
        for _ in range(40):
            bob.register("probe")
            push_until_usable(bob, "probe")
            bob.unregister("probe")
        bob.register("probe")
        push_until_usable(bob, "probe")
    daemon.stop()
    wipe_runtime_dir(daemon)
    assert daemon.start().device("probe")


@needs_users
def test_only_its_owner_and_root_give_a_name_up(daemon, alice):
    with connect(daemon, BOB) as bob, connect(daemon) as root:
        for client, name in (bob, "probe"), (root, "dut"):
            with pytest.raises(Refused, match="EPERM"):
                client.unregister(name)
        root.release("probe")
        with pytest.raises(Refused, match="EPERM"):
            alice.unregister("probe")
        root.unregister("probe")
        assert set(root.devices()) == {"dut"}


def test_a_name_stays_while_the_store_cannot_take_its_knots(daemon, alice):
    with transaction(daemon.store, "BEGIN IMMEDIATE"):
        alice.push("probe", [reading(), reading()])
        with pytest.raises(Refused, match="ENOSPC"):
            alice.unregister("probe")
    push_until_usable(alice, "probe")


@needs_users
def test_idle_names_count_against_nobody_and_age_out(start_dut, tmp_path):
    daemon = start_dut(history_max_age="7d")
    with connect(daemon, BOB) as bob:
        bob.register("bobs")
    # A name with no knot is idle after a restart, which saves waiting for its silence.
    for job in range(9):
        with connect(daemon, ALICE) as alice:
            for number in range(32):
                alice.register(f"job{job}-{number}")
        daemon.stop()
        daemon.start()
    with connect(daemon, ALICE) as alice:
        wait_for(lambda: len(alice.devices()) == 257, "the surplus to go")
        assert "bobs" in alice.devices()
        alice.register("live")
        push_until_usable(alice, "live")

        (tmp_path / "timesync.conf").write_text("[daemon]\nhistory_max_age = 1s\n")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: try_push(alice, "live") and set(alice.devices()) == {"dut", "live"},
                 "the idle names to age out")
    assert {path.stem for path in daemon.runtime_dir.glob("*.page")} == {"dut", "live"}
    wait_for(lambda: len(query(daemon.store, "SELECT 1 FROM devices")) == 2, "their rows to go")


@needs_users
def test_anothers_pusher_is_neither_waited_for_nor_chosen_unasked(daemon, alice, tmp_path):
    assert daemon.cli("export", "--output", tmp_path / "all.cal").stderr == ""
    assert "probe" in daemon.cli("status", "--file", tmp_path / "all.cal").stdout
    ticks = reading()[1]
    assert cli_as(BOB, daemon, "convert", ticks) == daemon.cli("convert", "-d", "dut", ticks).stdout


def test_devices_settle_side_by_side(start_daemon):
    daemon = start_daemon(*DUT).wait_until_usable("dut")
    with connect(daemon) as pusher, connect(daemon) as settler:
        for name in "first", "second":
            pusher.register(name)
            push_until_usable(pusher, name)
        ticks = reading()[1]
        settler.host()
        settler.socket.sendall(message("SETTLE_MANY", b"".join(
            map(name_of, ["first", "second", "none", "dut"]))))
        pusher.host()
        pusher.host()
        # One after the other, the second would wait for a push that never comes.
        for name in "second", "first":
            pusher.push(name, [reading(), reading()])
        assert [each.status for each in LAYOUTS.settled.unpack_all(settler.receive()[1])] == \
            [0, 0, -errno.ENODEV, 0]
        assert all(pusher.convert(name, [ticks])[0].settled for name in ("first", "second", "dut"))
        assert pusher.settle_many(*["dut"] * 256) == [(0, 1)] * 256
        with pytest.raises(Refused, match="EINVAL"):
            pusher.settle_many(*["dut"] * 257)
