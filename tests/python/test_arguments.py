"""Many durations and times at once, pandas' types, and the message for each wrong argument."""

import datetime
from fractions import Fraction

import numpy as np
import pytest
import timesync
from timesync import NO_TICKS, NO_TIME, Query
from truth import SECOND, START_NS, ticks_at

STARTS = [ticks_at(n * SECOND + 7) for n in (400, 100, 300)]
ENDS = [ticks + 12_345_678 for ticks in STARTS]
TIMES = [START_NS + n * SECOND + 123_456_789 for n in (400, 100, 300)]


@pytest.fixture
def device(calibration):
    with timesync.open_file(calibration) as session:
        yield session.device("dut")


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.mark.parametrize("form", [list, iter, np.array])
def test_many_durations_and_times_are_the_single_ones(device, form):
    durations = device.duration(form(STARTS), form(ENDS))
    assert list(zip(*durations)) == [device.duration(*pair)[:3] for pair in zip(STARTS, ENDS)]
    assert list(durations.ns) == pytest.approx([12_345_678 / 1.00001] * 3, abs=2)
    assert list(device.to_ticks(form(TIMES))) == [device.to_ticks(ns) for ns in TIMES]


@pytest.mark.parametrize("form", [list, np.array])
def test_a_bad_pair_or_time_raises_or_is_marked(device, form):
    starts, ends = form(STARTS), form([ENDS[0], STARTS[1] - 1, ENDS[2]])
    with pytest.raises(timesync.InvalidArgumentError, match="end precedes the start: 'element 1'"):
        device.duration(starts, ends)
    assert [ns == NO_TIME for ns in device.duration(starts, ends, strict=False).ns] == [0, 1, 0]
    with pytest.raises(timesync.InvalidArgumentError, match="clock=99"):
        device.duration(starts, ends, Query(clock=99), strict=False)

    with pytest.raises(timesync.OutOfRangeError, match="element 1"):
        device.to_ticks(form([TIMES[0], 5]))
    assert list(device.to_ticks(form([TIMES[0], 5]), strict=False)) == [
        device.to_ticks(TIMES[0]), NO_TICKS]


@pytest.mark.parametrize("dtype", ["Int64", "UInt64"])
def test_nullable_integers_keep_every_digit_and_their_gaps(device, pd, dtype):
    def column(values):
        made = pd.Series(values, dtype=dtype)
        made[1] = pd.NA
        return made

    times = device.to_realtime(STARTS)
    for form in (pd.Series, pd.Index, pd.array):
        assert device.to_realtime(form(STARTS, dtype=dtype)).tolist() == times
        assert device.to_realtime(form(column(STARTS))).tolist() == [times[0], NO_TIME, times[2]]
    table = pd.DataFrame({"whole": pd.Series(STARTS, dtype=dtype), "gaps": column(STARTS)})
    assert device.to_realtime(table).T.tolist() == [times, [times[0], NO_TIME, times[2]]]
    out = np.zeros(3, np.int64)
    assert device.to_realtime(column(STARTS), out=out) is out and out[2] == times[2]
    assert device.bounds(column(STARTS)).latest_ns[1] == NO_TIME
    assert device.duration(np.array(STARTS), column(ENDS)).ns.tolist() == [
        device.duration(STARTS[0], ENDS[0]).ns, NO_TIME, device.duration(STARTS[2], ENDS[2]).ns]
    assert device.to_realtime(pd.array([None], dtype=dtype)).tolist() == [NO_TIME]
    with pytest.raises(timesync.OutOfRangeError, match="element 2"):
        device.to_realtime(column([STARTS[0], 0, 5]))


def test_timestamps_keep_their_nanoseconds_in_any_zone(device, pd):
    ticks = device.to_ticks(TIMES)
    naive = pd.Series(pd.to_datetime([*TIMES, None]))
    zoned = naive.dt.tz_localize("UTC").dt.tz_convert("Asia/Shanghai")
    for times in (naive, zoned, pd.DatetimeIndex(zoned), naive.to_numpy()):
        assert device.to_ticks(times).tolist() == [*ticks, NO_TICKS]
        assert device.to_ticks(times[0]) == ticks[0]
        assert device.to_ticks(list(times[:3])) == ticks
        assert device.convert(ticks[0], Query(near=times[0])) == device.convert(ticks[0])
    with pytest.raises(ValueError, match="NaT"):
        device.to_ticks(pd.NaT)


def test_other_units_and_datetimes_are_times_too(device):
    seconds = START_NS // SECOND + 100
    ticks = device.to_ticks(seconds * SECOND)
    zone = datetime.timezone(datetime.timedelta(hours=8))
    assert device.to_ticks(datetime.datetime.fromtimestamp(seconds, zone)) == ticks
    assert device.to_ticks(np.array([seconds], "datetime64[s]")).tolist() == [ticks]
    assert list(device.history(np.datetime64(seconds, "s"))) == list(
        device.history(seconds * SECOND))


@pytest.mark.parametrize("call, error, message", [
    (lambda d: d.bounds(5), TypeError, r"bounds\(\) takes a list or an array; convert\(\)"),
    (lambda d: d.bounds(None), TypeError, "ticks must be a list or an array here, not one None"),
    (lambda d: d.convert([5]), TypeError, "ticks must be one integer here, not a whole list"),
    (lambda d: d.to_realtime(5.0), TypeError, "not float: a float loses"),
    (lambda d: d.to_realtime(np.float64(5)), TypeError, "not float64: a float loses"),
    (lambda d: d.to_realtime([5, Fraction(1, 2)]), TypeError, "element 1 of ticks must be an int"),
    (lambda d: d.to_realtime([5, None]), TypeError, "element 1 of ticks .* not NoneType$"),
    (lambda d: d.to_realtime("123"), TypeError, r"not str; parse it with int\(\)"),
    (lambda d: d.to_realtime(b"12345678"), TypeError, "not bytes"),
    (lambda d: d.to_realtime(None), TypeError, "not NoneType$"),
    (lambda d: d.to_realtime(np.array([5.0])), TypeError, "array of float64: a float loses"),
    (lambda d: d.to_realtime(np.array([5], object)), TypeError, "array of object; convert"),
    (lambda d: d.to_realtime(np.array([True])), TypeError, "array of bool; convert"),
    (lambda d: d.to_realtime(np.array([5], "M8[ns]")), TypeError, r"to_ticks\(\) takes times"),
    (lambda d: d.to_realtime(np.ma.array([5], mask=[1])), ValueError, "masked"),
    (lambda d: d.to_realtime(-1), OverflowError, "ticks must not be negative"),
    (lambda d: d.to_realtime([2**64]), OverflowError, "element 0 of ticks is too large"),
    (lambda d: d.to_realtime(STARTS[0], out=np.zeros(1, "i8")), TypeError, "out is only for"),
    (lambda d: d.duration(5, [6]), TypeError, "start_ticks must be a list or an array"),
    (lambda d: d.duration([5], [6, 7]), ValueError, "differ in length"),
    (lambda d: d.duration(np.array([5]), np.array([6, 7])), ValueError, "differ in shape"),
    (lambda d: d.duration(ENDS[0], STARTS[0]), ValueError, "end precedes the start"),
    (lambda d: d.to_ticks("noon"), TypeError, "not the text 'noon'"),
    (lambda d: d.to_ticks(datetime.datetime(2027, 1, 1)), ValueError, "no time zone"),
    (lambda d: d.to_ticks(np.datetime64("3000", "Y")), OverflowError, "2262"),
    (lambda d: d.convert(5, "now"), TypeError, "query must be a timesync.Query, not str"),
    (lambda d: d.convert(5, Query(near=1.8e18)), TypeError, "near must be an integer, not float"),
    (lambda d: d.convert(5, Query(clock="raw")), TypeError, "member of timesync.Clock"),
    (lambda d: d.convert(5, Query(epoch=-1)), OverflowError, "epoch must not be negative"),
    (lambda d: d.mark(1, 5, label=7), TypeError, "label must be text, not int"),
])
def test_each_wrong_argument_gets_its_own_message(device, call, error, message):
    with pytest.raises(error, match=message):
        call(device)
