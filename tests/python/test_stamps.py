"""Device.stamps(), which shares its code with the command's stamp options."""

from decimal import Decimal

import numpy as np
import pytest
import timesync
from harness import cli
from truth import SECOND, START_NS


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """A 1 MHz counter that started at START_NS, and again 101 s later."""
    path = tmp_path_factory.mktemp("stamps") / "cal"
    rows = ((START_NS + (boot * 101 + at) * SECOND, at * 10**6)
            for boot in range(2) for at in range(1, 100))
    cli("fit", "--device", "dut", "--hz", 1e6, "--output", path, stdin="before_ns,ticks,after_ns\n"
        + "".join(f"{ns - 500},{ticks},{ns + 500}\n" for ns, ticks in rows))
    return path


@pytest.fixture
def device(path):
    with timesync.open_file(path) as session:
        yield session.device("dut")


FIRST = timesync.Query(epoch=1)


@pytest.mark.parametrize("stamp, form", [
    (5001, dict(unit="ms", step=10)), ("5.001000", dict(unit="s")),
    ("1389", dict(hex=True, unit="ms")),
    (Decimal("-0.999"), dict(unit="s", offset=6)), ("0x10", dict(offset=5_000_000)),
])
def test_a_stamp_gets_what_the_command_gives(device, path, stamp, form):
    options = [f"--{key}" if value is True else f"--{key}={value}" for key, value in form.items()]
    expected = tuple(map(int, cli("convert", "--file", path, "--epoch", 1, "--bounds", *options,
                                  stdin=str(stamp)).stdout.split()))
    stamps = device.stamps(FIRST, **form)
    time = stamps.convert(stamp)
    assert (time.ns, time.earliest_ns, time.latest_ns) == expected
    for many in ([stamp], np.array([stamp])):
        assert tuple(column[0] for column in stamps.bounds(many)) == expected


def test_a_stream_follows_wraps_and_a_reset(device):
    near = timesync.Query(near=START_NS + 30 * SECOND)
    ns = device.stamps(near, unit="ms", wrap=60000, order="stream").bounds(
        np.array([30000, 50000, 10000, 30000], np.uint16)).ns
    assert np.rint((ns - START_NS) / 1e9).tolist() == [30, 50, 70, 90]
    ns = device.stamps(near, unit="s", order="stream").bounds([30, 90, 5]).ns
    assert [round((value - START_NS) / 1e9) for value in ns] == [30, 90, 106]


def test_with_no_order_stamps_that_wrap_are_placed_as_the_rows_of_a_table(device):
    def seconds(values, **keywords):
        near = timesync.Query(near=START_NS + 30 * SECOND)
        ns = device.stamps(near, unit="ms", wrap=60000, **keywords).bounds(values, strict=False).ns
        return [None if value == timesync.NO_TIME else round((value - START_NS) / 1e9)
                for value in ns]

    assert seconds([30000, 50000, 10000, 30000]) == [30, 50, 70, 90]
    assert seconds([30000, 10000]) == [30, None]
    assert seconds([30000, 10000], order="any") == [30, 10]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_floats_need_a_step_and_their_bounds_cover_their_rounding(device, kind):
    seconds = np.array([[90.300106, np.nan]], kind)
    with pytest.raises(TypeError, match="step"):
        device.stamps(FIRST, unit="s").bounds(seconds)
    ns, earliest, latest = device.stamps(FIRST, unit="s", step=1e-6).bounds(seconds)
    assert earliest[0, 0] <= START_NS + 90_300_106_000 <= latest[0, 0] < earliest[0, 0] + 10**6
    assert ns[0, 1] == timesync.NO_TIME
    time = device.stamps(FIRST, unit="s", step="1e-6").convert(90.300106)
    assert abs(time.ns - START_NS - 90_300_106_000) < 1000


def test_what_cannot_be_is_named(device):
    with pytest.raises(ValueError, match="unit must be one of"):
        device.stamps(unit="min")
    with pytest.raises(timesync.InvalidArgumentError):
        device.stamps(step="0.5")
    with pytest.raises(timesync.AmbiguousError):
        device.stamps(unit="s").convert(5)
    stamps = device.stamps(FIRST)
    with pytest.raises(timesync.BadStampError, match="element 1"):
        stamps.bounds([2 * 10**6, "2.5"])
    assert stamps.bounds([2 * 10**6, "2.5"], strict=False).ns[1] == timesync.NO_TIME


def test_stamps_do_not_outlive_their_session(path):
    with timesync.open_file(path) as session:
        stamps = session.device("dut").stamps(FIRST)
    with pytest.raises(timesync.ClosedError):
        stamps.convert(10**6)
