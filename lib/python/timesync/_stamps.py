"""Values that were made from a counter: in a unit of time, from another zero, or wrapped."""

from __future__ import annotations

import ctypes
import math
import operator
import weakref
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any, SupportsIndex, Union

from . import _abi
from ._abi import lib
from ._arguments import is_many, uint32
from ._errors import ConversionError, check, error_for
from ._records import Query, Time, Times, raw_query, time_from

Number = Union[SupportsIndex, str, Decimal, float]
# digits, exponent and whether it is negative
_Parts = tuple[int, int, bool]

_UNITS = ("ticks", "s", "ms", "us", "ns")
_ORDERS = (None, "any", "stream")
_NEEDS_STEP = ("a float does not show its last digit, so its bound is unknown: "
               "give the stamps' step, or pass them as text")


def _parts_of(value: Any, name: str, is_hex: bool = False) -> _Parts:
    if hasattr(value, "__index__"):
        value = operator.index(value)
    elif isinstance(value, str) and (is_hex or value.strip().lstrip("-")[:2].lower() == "0x"):
        value = int(value, 16)
    if isinstance(value, int):
        digits, exponent = abs(value), 0
    else:
        try:
            value = Decimal(str(value))
        except InvalidOperation:
            raise ValueError(f"{name} must be a number, not {value!r}") from None
        if not value.is_finite():
            raise ValueError(f"{name} must be finite, not {value}")
        _, figures, exponent = value.as_tuple()
        # Digits of a fraction that do not fit are dropped, which widens the bound.
        dropped = min(max(len(figures) - 19, 0), max(-exponent, 0))
        digits = int("".join(map(str, figures[:len(figures) - dropped])))
        exponent += dropped
    if digits > _abi.UINT64_MAX or abs(exponent) > 1000:
        raise OverflowError(f"{name} is out of range: {value}")
    return digits, exponent, value < 0


def _float_exponent(spacing: float) -> int:
    """Of the last digit that floats this far apart hold for certain."""
    return math.ceil(math.log10(max(4 * spacing, 1e-12)))


class Stamps:
    """From Device.stamps(). It converts the stamps of one input, and belongs to one thread.

    A stamp is an int, or text or a Decimal such as "5.300", whose last digit widens its bound.
    """

    def __init__(self, device: Callable[[], ctypes.c_void_p], unit: str, offset: Number, bits: int,
                 wrap: Number, step: Number, is_hex: bool, order: str | None,
                 query: Query | None) -> None:
        for name, word, words in (("unit", unit, _UNITS), ("order", order, _ORDERS)):
            if word not in words:
                choices = ", ".join(filter(None, words))
                raise ValueError(f"{name} must be one of {choices}, not {word!r}")
        form = _abi.StampForm(
            unit=_UNITS.index(unit), order=_ORDERS.index(order), bits=uint32(bits, "bits"),
            offset=_parts_of(offset, "offset"), wrap=_parts_of(wrap, "wrap"),
            step=_parts_of(step, "step"))
        self._device, self._is_hex = device, is_hex
        self._takes_floats = unit != "ticks" and form.step.digits > 0
        self._state = ctypes.c_void_p()
        check(lib.timesync_open_stamps(device(), form, raw_query(query), self._state),
              "offset, bits, wrap or step")
        weakref.finalize(self, lib.timesync_close_stamps, self._state)

    def _handle(self) -> ctypes.c_void_p:
        # This raises if the session has been closed.
        self._device()
        return self._state

    def _parts(self, stamp: Any, name: str) -> _Parts:
        if isinstance(stamp, (str, Decimal)) or hasattr(stamp, "__index__"):
            return _parts_of(stamp, name, self._is_hex)
        if not isinstance(stamp, float):
            raise TypeError(f"{name} must be a number or text, not {type(stamp).__name__}")
        if not self._takes_floats:
            raise TypeError(f"{name}: {_NEEDS_STEP}")
        if not math.isfinite(stamp):
            raise ValueError(f"{name} must be finite, not {stamp}")
        exponent = _float_exponent(math.ulp(stamp))
        return round(abs(Decimal(stamp)).scaleb(-exponent)), exponent, stamp < 0

    def convert(self, stamp: Number) -> Time:
        """The next stamp's time, with its bound."""
        raw = _abi.Time()
        value = _abi.Decimal(*self._parts(stamp, "the stamp"))
        check(lib.timesync_convert_stamp(self._handle(), value, raw), stamp)
        return time_from(raw)

    def bounds(self, stamps: Iterable[Number], *, strict: bool = True) -> Times:
        """(ns, earliest_ns, latest_ns) of many: three lists, or for an array three arrays.

        A stamp with no time raises its error, or gives NO_TIME if strict is false.
        """
        if not is_many(stamps):
            raise TypeError("bounds() takes a list or an array; convert() bounds one stamp")
        if hasattr(stamps, "__array__"):
            return self._bound_array(stamps, strict)
        parts: list[Any] = [self._parts(stamp, f"element {index}")
                            for index, stamp in enumerate(stamps)]
        columns = [(ctypes.c_int64 * len(parts))() for _ in range(3)]
        values = (_abi.Decimal * len(parts))(*parts)
        result = lib.timesync_convert_stamps(self._handle(), values, *columns, len(parts))
        times = Times(*map(list, columns))
        self._check(result, strict, lambda: times.ns.index(_abi.INT64_MIN))
        return times

    def _bound_array(self, stamps: Any, strict: bool) -> Times:
        """What is missing, as NaN, pandas' NA or a masked element, is no stamp and no error."""
        import numpy

        missing = stamps.isna() if hasattr(stamps, "isna") else getattr(stamps, "mask", False)
        present = ~numpy.broadcast_to(missing, stamps.shape)
        given = numpy.asarray(stamps[present])
        if given.dtype.kind == "f" and not hasattr(stamps, "isna"):
            is_number = ~numpy.isnan(given)
            present[present.copy()], given = is_number, given[is_number]
        values = self._decimals_of(given)
        columns = numpy.empty((3, len(values)), numpy.int64)
        result = lib.timesync_convert_stamps(self._handle(), values.ctypes.data,
                                             *(row.ctypes.data for row in columns), len(values))
        self._check(result, strict, lambda: numpy.flatnonzero(present)[columns[0].argmin()])
        if present.all():
            return Times(*columns.reshape(3, *present.shape))
        whole = numpy.full((3, *present.shape), _abi.INT64_MIN)
        whole[:, present] = columns
        return Times(*whole)

    def _decimals_of(self, given: Any) -> Any:
        import numpy

        kind = numpy.dtype(_abi.Decimal)
        if given.dtype.kind not in "iuf":
            return numpy.array([self._parts(stamp, "a stamp") for stamp in given.tolist()], kind)
        values = numpy.zeros(len(given), kind)
        values["is_negative"], sizes = given < 0, abs(given)
        if given.dtype.kind == "f" and len(given):
            largest = sizes.max()
            self._parts(float(largest), "the array")
            values["exponent"] = exponent = _float_exponent(float(numpy.spacing(largest)))
            sizes = numpy.rint(sizes.astype(numpy.longdouble) * 10.0 ** -exponent)
        elif given.dtype.kind == "i":
            sizes = abs(given.astype(numpy.int64))
        values["digits"] = sizes
        return values

    @staticmethod
    def _check(result: int, strict: bool, first_failed: Callable[[], Any]) -> None:
        if result < 0:
            error = error_for(result)
            if not isinstance(error, ConversionError):
                raise error
            if strict:
                raise error_for(result, f"element {first_failed()}")
