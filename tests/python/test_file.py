"""Conversions from a calibration file, in each form that ticks can take."""

import array
import gc
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import timesync
from harness import cli
from truth import SECOND, START_NS, ticks_at

MOMENTS = [400 * SECOND + 7, 100 * SECOND + 123_456_789, 300 * SECOND + 1]
TICKS = [ticks_at(ns) for ns in MOMENTS]


@pytest.fixture
def session(calibration):
    with timesync.open_file(calibration) as opened:
        yield opened


@pytest.fixture
def device(session):
    return session.device("dut")


@pytest.fixture
def times(device):
    return [device.to_realtime(ticks) for ticks in TICKS]


def test_one_value_is_true_and_the_same_as_the_command_gives(device, calibration):
    for predicted in ([], ["--predicted"]):
        time = device.convert(TICKS[0], timesync.Query(predicted=bool(predicted)))
        assert abs(time.ns - START_NS - MOMENTS[0]) <= 3
        assert time.earliest_ns < START_NS + MOMENTS[0] < time.latest_ns
        assert (time.epoch, time.settled) == (1, not predicted)
        printed = cli("convert", "--device", "dut", "--file", calibration, "--bounds", *predicted,
                      TICKS[0]).stdout
        assert printed.split() == [str(ns) for ns in time[:3]]


@pytest.mark.parametrize("form", [list, tuple, iter, lambda ticks: array.array("Q", ticks)])
def test_iterables_give_lists(device, times, form):
    assert device.to_realtime(form(TICKS)) == times
    assert device.to_realtime(form([])) == []


@pytest.mark.parametrize("dtype", ["u8", "i8", ">u8"])
def test_arrays_of_any_layout_keep_their_shape(device, times, dtype):
    ticks, expected = np.array([TICKS] * 4, dtype), np.array([times] * 4)
    ticks.flags.writeable = False
    for view in (np.s_[:], np.s_[::2, ::-1], np.s_[:, 1], np.s_[:0], np.s_[0, 0, ...]):
        got = device.to_realtime(ticks[view].T)
        assert got.dtype == np.int64 and np.array_equal(got, expected[view].T)
    assert device.to_realtime(ticks[0, 0]) == times[0]


def test_an_array_is_not_copied(device, times):
    ticks = np.full(100_000, TICKS[0], np.int64)
    tracemalloc.start()
    assert device.to_realtime(ticks, out=ticks) is ticks
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < ticks.nbytes / 10 and (ticks == times[0]).all()


def test_an_unfit_out_is_refused(device):
    memory = np.array(TICKS * 2)
    read_only = np.frombuffer(bytes(24), np.int64)
    for out in (np.zeros(2, np.int64), np.zeros(3), np.zeros(6, np.int64)[::2], read_only,
                memory[1:4], [0] * 3):
        with pytest.raises(ValueError, match="out m"):
            device.to_realtime(memory[:3], out=out)


def test_bounds_match_single_conversions(device):
    expected = [list(column) for column in zip(*(device.convert(ticks)[:3] for ticks in TICKS))]
    assert list(device.bounds(TICKS)) == expected
    assert [column.tolist() for column in device.bounds(np.array(TICKS))] == expected


@pytest.mark.parametrize("ticks", [-1, TICKS[0] + 2**64, [-1], [TICKS[0] + 2**64]])
def test_integers_are_never_cut_to_fit(device, ticks):
    with pytest.raises(OverflowError):
        device.to_realtime(ticks)


@pytest.mark.parametrize("form", [list, np.array])
def test_a_bad_element_raises_or_is_marked(device, times, form):
    ticks = form([TICKS[0], 5, TICKS[1]])
    with pytest.raises(timesync.OutOfRangeError, match="element 1"):
        device.to_realtime(ticks)
    assert list(device.to_realtime(ticks, strict=False)) == [times[0], timesync.NO_TIME, times[1]]
    with pytest.raises(timesync.InvalidArgumentError):
        device.to_realtime(ticks, timesync.Query(clock=99), strict=False)


def test_inverse_duration_and_cursor(device, times):
    assert abs(device.to_ticks(times[0]) - TICKS[0]) <= 1
    assert device.duration(TICKS[1], TICKS[0]).ns == times[0] - times[1]
    cursor = device.cursor()
    assert [cursor.convert(ticks).ns for ticks in sorted(TICKS)] == sorted(times)


def test_history_and_descriptions(session, device):
    knots = list(device.history())
    assert [knot.start_ticks for knot in knots] == [ticks_at(n * SECOND) for n in range(600)]
    assert knots[-1].flags == timesync.KnotFlags(0)
    assert list(device.history(START_NS + 590 * SECOND - 10_000))[-10:] == knots[-10:]
    assert len(list(device.history(START_NS + 590 * SECOND - 10_000))) < 12
    assert device.dev_time_info() == knots[-1]
    assert knots[-1].frequency_hz == pytest.approx(1_000_010_000, abs=2)
    assert session.devices() == [device.info()]
    assert (device.name, device.info().state) == ("dut", timesync.State.TRACKING)
    assert session.host().utc_error_ns is None


def test_an_ambiguous_value_has_candidates_in_described_epochs(tmp_path):
    rows = (f"{START_NS + ns - 500},{10**12 + ns % (100 * SECOND)},{START_NS + ns + 500}\n"
            for ns in range(0, 200 * SECOND, SECOND))
    cli("fit", "--device", "dut", "--hz", 1e9, "--output", tmp_path / "reset.cal",
        stdin="before_ns,ticks,after_ns\n" + "".join(rows))
    device, ticks = timesync.open_file(tmp_path / "reset.cal").device("dut"), 10**12 + 50 * SECOND
    with pytest.raises(timesync.AmbiguousError):
        device.convert(ticks)
    watched = [found for found in device.candidates(ticks)
               if found.kind == timesync.CandidateKind.WATCHED]
    assert [(found.epoch, round((found.first_ns - START_NS) / SECOND)) for found in watched] == [
        (2, 150), (1, 50)]
    assert device.epoch_info().epoch == 2
    assert device.epoch_info(1).last_ticks == 10**12 + 99 * SECOND


def test_errors_are_named(session, tmp_path):
    with pytest.raises(timesync.UnknownDeviceError, match="other"):
        session.device("other")
    with pytest.raises(ValueError, match="NUL"):
        session.device("dut\0x")
    with pytest.raises(timesync.NotSupportedError):
        session.next_correlation_id()
    with pytest.raises(FileNotFoundError, match="missing"):
        timesync.open_file(tmp_path / "missing")
    with pytest.raises(timesync.BadFileError):
        timesync.open_file(__file__)
    with pytest.raises(timesync.DaemonNotRunningError):
        timesync.connect(tmp_path)


def test_export_is_whole_or_absent(session, times, tmp_path):
    path = tmp_path / "copy"
    session.export(path, "dut")
    with pytest.raises(timesync.OutOfRangeError):
        session.export(path, to_ns=5)
    with pytest.raises(FileNotFoundError, match="absent/copy'"):
        session.export(tmp_path / "absent/copy")
    assert list(tmp_path.iterdir()) == [path]
    assert timesync.open_file(path).device("dut").to_realtime(TICKS) == times


def test_use_after_close_raises(session, device):
    cursor, history = device.cursor(), device.history()
    next(history)
    session.close()
    for use in (session.devices, device.settle, lambda: device.to_realtime(TICKS),
                lambda: cursor.convert(TICKS[0]), lambda: list(history)):
        with pytest.raises(timesync.ClosedError):
            use()


def test_a_device_keeps_its_session_alive_and_no_longer(calibration, tmp_path, times):
    def is_held():
        return path in {link.resolve() for link in Path("/proc/self/fd").iterdir()}

    path = tmp_path / "held"
    path.write_bytes(calibration.read_bytes())
    device = timesync.open_file(path).device("dut")
    gc.collect()
    assert is_held() and device.to_realtime(TICKS) == times
    del device
    assert not is_held()


def test_close_waits_for_calls_in_other_threads(calibration, times):
    def convert_until_closed():
        try:
            while (device.to_realtime(ticks) == expected).all():
                running.set()
        except timesync.ClosedError:
            ends.append("closed")

    ticks, expected, ends = np.array(TICKS * 20_000), np.array(times * 20_000), []
    for _ in range(20):
        with timesync.open_file(calibration) as session:
            device, running = session.device("dut"), threading.Event()
            thread = threading.Thread(target=convert_until_closed)
            thread.start()
            assert running.wait(30)
        thread.join()
    assert ends == ["closed"] * 20
