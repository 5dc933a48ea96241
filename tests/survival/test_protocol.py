"""Every request and error of docs/protocol.md, through a client that knows only that page."""

import errno
import os
import re
import socket
import time

import pytest
from harness import SOURCE, wait_for
from protocol import (LAYOUTS, REQUESTS, Refused, convert_body, mark_body, message, name_of,
                      u64)
from trials import (ALICE, BOB, cli_as, connect, library_answers, needs_users, new_ticks,
                    socket_answers, transaction)


@pytest.fixture
def client(daemon):
    with connect(daemon) as connected:
        yield connected


def test_the_manual_lists_every_request():
    names = re.findall(r"^\tWIRE_(\w+)", (SOURCE / "lib/format/wire.h").read_text(), re.M)
    assert REQUESTS == {name: number for number, name in enumerate(names[:-1], 1)}


def test_host_and_devices(daemon, client):
    host = client.host()
    assert (host.daemon_pid, host.host_name) == (daemon.process.pid, socket.gethostname())
    assert host.store_problem == "" and host.store_bytes > 0 and host.client_count >= 1
    assert 0 < time.time_ns() - host.started_ns < 600e9
    newest = client.settle("dut")
    dut = client.devices()["dut"]
    assert (dut.driver, dut.nominal_hz, dut.bits, dut.epoch) == ("sim", 1e9, 64, 1)
    assert dut.state in (2, 3) and dut.rate_source == 3 and not dut.withheld
    assert dut.first_position == 0 and dut.end_position > newest.position


def test_settle_makes_earlier_ticks_final_and_true(client):
    ticks = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    newest = client.settle("dut")
    assert newest.start_ticks >= ticks and newest.frequency_hz == pytest.approx(1e9, rel=0.05)
    assert newest.earliest_ns <= newest.start_realtime_ns <= newest.latest_ns
    assert client.dev_time_info("dut").position >= newest.position
    found, = client.convert("dut", [ticks], clock=time.CLOCK_MONOTONIC_RAW)
    assert (found.status, found.settled, found.epoch) == (0, 1, 1)
    assert found.earliest_ns <= ticks <= found.latest_ns


def test_each_value_of_a_batch_has_its_own_status(client):
    now = client.settle("dut").start_ticks
    times = client.convert("dut", [1, now, now + 5 * 10**9, now + 10**12] * 512)
    assert [found.status for found in times] == [-errno.ERANGE, 0, 0, -errno.ESTALE] * 512
    assert (times[0].ns, times[1].settled, times[2].settled) == (-2**63, 1, 0)


def test_the_formula_for_knots_gives_the_settled_times(daemon, client):
    ticks = new_ticks(daemon)
    knots = list(client.knots("dut").values())
    times = [p.realtime_ns + (((t - p.ticks) << (k.arrival_slope & 63)) *
                              (k.arrival_slope & ~63) >> 64)
             for t in ticks for p, k in zip(knots, knots[1:]) if p.ticks < t <= k.ticks]
    answers = socket_answers(daemon, ticks)
    assert times == [answer[0] for answer in answers]
    assert answers == library_answers(daemon, ticks)


def test_events(daemon, client):
    assert client.events("dut", 0, 10) == []
    client.mark("dut", id=1)
    with transaction(daemon.store, "BEGIN IMMEDIATE") as db:
        db.execute("INSERT INTO event_counts SELECT id, 1, 0, 'cycles', 7 FROM devices")
        db.execute("COMMIT")
    sample, = client.events("dut", 0, 10)
    assert (sample.position, sample.count) == (1, 1)
    assert sample.events[:56] == name_of("cycles") + u64(7)
    assert client.events("dut", 2, 10) == []


def test_leases(client):
    lease = client.lease(10)
    assert (lease.count, lease.pid, lease.uid) == (10, os.getpid(), os.geteuid())
    assert lease.command == open("/proc/self/comm").read().strip()
    assert client.find_lease(lease.first_id + 9) == lease
    with pytest.raises(Refused, match="ENOENT"):
        client.find_lease(lease.first_id + 10)
    assert client.lease(0).count == 1 and 1 < client.lease(2**64 - 1).count <= 2**28


@needs_users
def test_only_its_owner_and_root_see_the_process_behind_an_id(daemon, client):
    with connect(daemon, ALICE) as alice, connect(daemon, BOB) as bob:
        lease = alice.lease()
        assert alice.find_lease(lease.first_id) == client.find_lease(lease.first_id) == lease
        assert vars(bob.find_lease(lease.first_id)) == \
            {**vars(lease), "pid": 0, "uid": 2**32 - 1, "command": ""}
    assert "another user" in cli_as(BOB, daemon, "id", lease.first_id)
    assert f"process {os.getpid()} " in cli_as(ALICE, daemon, "id", lease.first_id)


def test_marks_are_kept_once_and_found_in_order_over_several_replies(client):
    ticks = client.settle("dut").start_ticks
    for number in [*range(200), 0]:
        client.mark("dut", id=5, ticks=ticks, label=str(number), external_kinds=4,
                    external_ids=(0, 0, number % 2, 0, 0, 0, 0, 0))
    marks = client.find_marks(5)
    assert [mark.label for mark in marks] == [str(number) for number in range(200)]
    assert client.find_marks(1, kind=2) == marks[1::2]
    last, converted = marks[-1], client.convert("dut", [ticks])[0]
    assert (last.device, last.ticks, last.pid, last.settled) == ("dut", ticks, os.getpid(), 1)
    assert (last.ns, last.latest_ns) == (converted.ns, converted.latest_ns)


def test_release_and_resume(client):
    client.release("dut")
    assert client.devices()["dut"].state == 6
    with pytest.raises(Refused, match="EIO"):
        client.settle("dut")
    client.resume("dut")
    wait_for(lambda: client.devices()["dut"].state in (2, 3), "dut to be sampled again")


def test_a_bad_request_is_refused_and_the_connection_goes_on(client):
    client.register("idle")
    for error, request, body in [
        ("ENOSYS", 0, b""), ("ENOSYS", len(REQUESTS) + 1, b""), ("EINVAL", "HOST", b"x"),
        ("EINVAL", "SETTLE", b"x" * 48), ("ENODEV", "SETTLE", name_of("../state")),
        ("EAGAIN", "DEV_TIME_INFO", name_of("idle")),
        ("EINVAL", "CONVERT", convert_body("dut", [1]) + b"x"),
        ("EINVAL", "CONVERT", convert_body("dut", [1], clock=2)),
        ("EINVAL", "CONVERT", convert_body("dut", [1], flags=16)),
        ("EINVAL", "MARK", mark_body("dut", id=0)),
        ("EINVAL", "MARK", mark_body("dut", id=1, epoch=2)),
        ("EINVAL", "MARK", mark_body("dut", id=1, label="x" * 256)),
    ]:
        with pytest.raises(Refused, match=error):
            client.call(request, body)
    assert client.settle("dut").epoch == 1


@pytest.mark.parametrize("error, header", [("EPROTONOSUPPORT", {"version": 2}),
                                           ("EMSGSIZE", {"size": 16457})])
def test_a_stream_that_cannot_be_followed_is_told_why_and_closed(client, error, header):
    with pytest.raises(Refused, match=error):
        client.call("HOST", **header)
    with pytest.raises(ConnectionResetError):
        client.receive()


def test_requests_sent_ahead_and_in_pieces_are_answered_in_order(client):
    requests = [("SETTLE", name_of("dut")), ("HOST", b""), ("FIND_LEASE", u64(1)),
                ("LEASE", u64(1))]
    for byte in b"".join(message(*request, tag=tag) for tag, request in enumerate(requests)):
        client.socket.sendall(bytes([byte]))
    headers = [client.receive()[0] for _ in requests]
    assert [(header.tag, header.type, header.size) for header in headers] == [
        (0, 5, LAYOUTS.dev_time_info.size), (1, 1, LAYOUTS.host.size), (2, 9, 0),
        (3, 8, LAYOUTS.lease.size)]
