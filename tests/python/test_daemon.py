"""The calls that need the real daemon."""

import copy
import os
import pickle
import re
import sqlite3
import threading
import time
import warnings
from contextlib import closing

import pytest
import timesync
from harness import SOURCE, wait_for


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--device", "sim:name=dut,hz=1e9", "--device", "host").wait_until_usable(
        "dut", "host")


@pytest.fixture
def session(daemon):
    with timesync.connect(daemon.runtime_dir) as connected:
        yield connected


def raw_ns():
    """Also the simulated counter's value."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


def read(counter=raw_ns):
    return timesync.Reading(time.time_ns(), counter(), time.time_ns())


def overlaps(answer, reading):
    return answer.earliest_ns <= reading.after_ns and reading.before_ns <= answer.latest_ns


def test_a_settled_time_is_true_and_survives_export(daemon, session, tmp_path):
    device, reading = session.device("dut"), read()
    device.settle()
    answer = device.convert(reading.ticks)
    assert answer.settled and overlaps(answer, reading)
    raw = device.convert(reading.ticks, timesync.Query(clock=timesync.Clock.MONOTONIC_RAW))
    assert raw.earliest_ns <= reading.ticks <= raw.latest_ns
    assert session.host().daemon_pid == daemon.process.pid
    assert list(device.events()) == []
    session.export(tmp_path / "file")
    assert timesync.open_file(tmp_path / "file").device("dut").convert(reading.ticks) == answer


def test_export_settles(start_daemon, tmp_path):
    daemon = start_daemon("--device", "sim:name=slow,hz=1e9", "--period", 60)
    daemon.cli("wait")
    with timesync.connect(daemon.runtime_dir) as session:
        idle, reading = session.register_counter("idle"), read()
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            session.export(tmp_path / "file")
        idle.unregister()
        assert daemon.device("idle") == {}
    answer = timesync.open_file(tmp_path / "file").device("slow").convert(reading.ticks)
    assert answer.settled and overlaps(answer, reading)


def test_the_host_counter_can_be_read(session):
    host = session.device("host")
    reading = read(host.host_ticks)
    assert overlaps(host.convert(reading.ticks), reading)
    assert abs(host.host_time() - time.time_ns()) < 30 * 10**9
    with pytest.raises(timesync.NotSupportedError):
        session.device("dut").host_ticks()


def test_external_ids_nest_and_unwind(session):
    with timesync.external_id(2, 70), timesync.external_id(5, 2**64 - 1):
        with pytest.raises(KeyError), timesync.external_id(2, 71):
            assert session.next_correlation_id_with_external()[1] == {2: 71, 5: 2**64 - 1}
            raise KeyError
        assert session.next_correlation_id_with_external()[1] == {2: 70, 5: 2**64 - 1}
    taken, external = session.next_correlation_id_with_external()
    assert external == {}
    assert timesync.current_correlation_id() == taken
    assert timesync.current_correlation_id(threading.get_native_id()) == taken
    assert wait_for(lambda: session.find_lease(taken)).pid == os.getpid()
    with pytest.raises(timesync.NotFoundError):
        timesync.pop_external_id(2)


def test_marks_come_back_with_their_ids(session):
    device, taken, reading = session.device("dut"), session.next_correlation_id(), read()
    labels = [f"étape {n}" for n in range(20)]
    with timesync.external_id(1, 42):
        for label in labels:
            device.mark(taken, reading.ticks, label)
    device.settle()
    marks = session.find_marks(taken)
    assert [mark.label for mark in marks] == labels
    assert (marks[0].id, marks[0].external, marks[0].device) == (taken, {1: 42}, "dut")
    assert overlaps(marks[0].time, reading)
    assert session.find_marks_by_external_id(1, 42) == marks


def test_a_pushed_counter_that_wraps_converts(session):
    def counter():
        return raw_ns() // 10 % 2**32

    def push():
        device.push(read(counter) for _ in range(8))
        return device.info().epoch

    device = session.register_counter("mine", 1e8, bits=32)
    wait_for(push, "the first epoch")
    reading = read(counter)
    push()
    for near in ("now", reading.before_ns):
        assert overlaps(device.convert(reading.ticks, timesync.Query(near=near)), reading)
    with pytest.raises(timesync.NotPermittedError):
        session.register_counter("dut")


def test_event_counts_come_back_with_their_knots(daemon):
    daemon.cli("export", "--output", daemon.store.with_name("settled"))
    daemon.stop()
    with closing(sqlite3.connect(daemon.store)) as store, store:
        # As an agent's driver would have left them.
        for slot, name in enumerate(["cycles", "stalls"]):
            store.execute("INSERT INTO event_counts SELECT device_id, position, ?, ?,"
                          " (1 << 60) + 10 * position + ? FROM knots", (slot, name, slot))
    with timesync.connect(daemon.start().runtime_dir) as session:
        device = session.device("dut")
        samples, knots = list(device.events()), list(device.history())
    assert len(samples) >= 2 and samples == [
        timesync.EventSample(knot.position, {"cycles": 2**60 + 10 * knot.position,
                                             "stalls": 2**60 + 10 * knot.position + 1})
        for knot in knots[:len(samples)]]


def test_release_and_resume(session):
    device = session.device("dut")
    device.release()
    wait_for(lambda: device.info().state == timesync.State.RELEASED)
    device.resume()
    wait_for(lambda: device.info().state in (timesync.State.WARMING_UP, timesync.State.TRACKING))


def test_the_manuals_examples_run(daemon, tmp_path, monkeypatch, capsys):
    manual = (SOURCE / "docs" / "python.md").read_text()
    monkeypatch.setenv("TIMESYNC_RUNTIME_DIR", str(daemon.runtime_dir))
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.S)), {})
    assert "launch {0: 17}" in capsys.readouterr().out


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.deepcopy])
def test_handles_do_not_travel_to_other_processes(session, duplicate):
    device = session.device("dut")
    for handle in (session, device, device.cursor()):
        with pytest.raises(TypeError, match="in each process"):
            duplicate(handle)


def test_common_mistakes_are_named(daemon, session, tmp_path):
    with pytest.raises(ValueError, match="time_ns"):
        session.device("dut").convert(raw_ns(), timesync.Query(near=int(time.time())))
    with pytest.raises(timesync.UnknownDeviceError, match="gpu9"):
        session.export(tmp_path / "file", ["gpu9"])
    with pytest.raises(timesync.BadFileError, match="timesync export"):
        timesync.open_file(daemon.store)
