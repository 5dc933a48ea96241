"""Spans through the binding, against the real daemon."""

import os
import threading
import time

import numpy
import pytest
import timesync


@pytest.fixture
def session(start_daemon):
    daemon = start_daemon("--device", "sim:name=dut,hz=1e9", "--device", "host",
                          "--device", "sim:name=narrow,hz=1e9,bits=30")
    with timesync.connect(daemon.wait_until_usable("dut", "host", "narrow").runtime_dir) as opened:
        yield opened


def raw_ns():
    """Also the simulated counter's value."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


def test_columns_come_back_with_the_times_of_a_conversion(session, tmp_path):
    dut = session.device("dut")
    begins = raw_ns() + 10 * numpy.arange(3000)
    names = [f"kernel {i % 7} µ" for i in range(3000)]
    dut.record_spans(names, begins, begins + 500, correlation_id=range(3000), track="stream 1")
    dut.mark(2**64 - 1, begins[0], "start")
    dut.settle()

    mark, *found = session.spans(marks=True)
    assert (mark.kind, mark.name, mark.uid) == (timesync.MarkKind.POINT, "start", os.geteuid())
    assert [(span.id, span.name) for span in found] == list(enumerate(names))
    for span in found[::100]:
        assert (span.begin, span.end) == tuple(map(dut.convert, (span.begin_ticks, span.end_ticks)))
        assert span.duration_ns == pytest.approx(dut.duration(span.begin_ticks, span.end_ticks).ns,
                                                 abs=1)
        assert (span.track, span.pid) == ("stream 1", os.getpid())
    assert list(session.spans(name=names[3], correlation_id=10)) == [found[10]]
    assert not list(session.spans("host"))
    assert [mark.kind.name for mark in session.find_marks(10)] == ["BEGIN", "END"]

    session.export(tmp_path / "job.cal")
    with timesync.open_file(tmp_path / "job.cal") as file:
        assert list(file.spans(marks=True)) == [mark, *found]
        assert file.find_marks(2**64 - 1) == session.find_marks(2**64 - 1)


def test_a_span_may_cross_a_wrap(session):
    narrow, wrap = session.device("narrow"), 1 << 30
    edge = (raw_ns() // wrap + 1) * wrap
    time.sleep(max(edge + 1000 - raw_ns(), 0) / 1e9)
    near = timesync.Query(near=time.time_ns() - (raw_ns() - edge))
    narrow.record_spans("across", [wrap - 1000], [1000], query=near)
    [span] = session.spans()
    assert (span.begin_ticks, span.end_ticks) == (wrap - 1000, 1000)
    assert span.duration_ns == pytest.approx(2000, abs=5)


def test_a_bad_span_says_how_many_were_stored(session):
    dut, now = session.device("dut"), raw_ns()
    with pytest.raises(timesync.InvalidArgumentError, match="span 2;"):
        dut.record_spans("a", [now] * 4, [now, now, now - 1, now])
    with pytest.raises(timesync.StaleError, match="span 0;"):
        dut.record_spans("a", [now], [now + 10**15])
    for name, ends in ("x" * 256, [now]), ("a", [now, now]), (["a", "b"], [now]):
        with pytest.raises(ValueError):
            dut.record_spans(name, [now], ends)
    with pytest.raises(TypeError, match="float"):
        dut.record_spans("a", numpy.array([1.0]), numpy.array([2.0]))
    assert len(list(session.spans())) == 2


def test_a_recorder_nests_and_loses_nothing_between_threads(session):
    def work():
        for number in range(1, 1501):
            with recorder.span("outer", number), recorder.span("inner", number):
                pass

    before_ns = time.time_ns()
    with session.device("host").span_recorder() as recorder:
        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        with pytest.raises(ValueError):
            recorder.span("a\0b")
    after_ns = time.time_ns()
    found = {(span.track, span.id, span.name): span for span in session.spans()}
    assert len(found) == 9000
    for (track, number, _), span in found.items():
        outer = found[track, number, "outer"]
        assert outer.begin_ticks <= span.begin_ticks <= span.end_ticks <= outer.end_ticks
        assert before_ns <= span.begin.latest_ns and span.end.earliest_ns <= after_ns


def test_a_forked_child_stores_only_its_own_spans(session):
    with session.device("host").span_recorder() as recorder:
        with recorder.span("parent"):
            pass
        if not (child := os.fork()):
            try:
                with recorder, recorder.span("child"):
                    pass
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    assert [(span.name, span.pid) for span in session.spans()] == [("child", child),
                                                                   ("parent", os.getpid())]
