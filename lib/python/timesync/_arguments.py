"""Checks single arguments on their way to C, which would cut or misread a wrong one in silence."""

from __future__ import annotations

import datetime
import numbers
import operator
from ctypes import c_int64, c_uint32, c_uint64
from typing import TYPE_CHECKING, Any, SupportsIndex, Union

if TYPE_CHECKING:
    import numpy

# A pandas Timestamp is a datetime.
Moment = Union[SupportsIndex, datetime.datetime, "numpy.datetime64"]

_UNIX_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
NO_FLOATS = "a float loses digits, up to 256 ns of a time"


def is_many(value: Any) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, (str, bytes, bytearray))


def not_an_integer(value: Any, name: str) -> TypeError:
    kind = type(value).__name__
    if isinstance(value, numbers.Real):
        return TypeError(f"{name} must be an integer, not {kind}: {NO_FLOATS}")
    if isinstance(value, (str, bytes, bytearray)):
        return TypeError(f"{name} must be an integer, not {kind}; parse it with int()")
    if isinstance(value, datetime.datetime) or kind == "datetime64":
        return TypeError(f"{name} must be an integer, not a time; to_ticks() takes times")
    if is_many(value):
        return TypeError(f"{name} must be one integer here, not a whole {kind}")
    return TypeError(f"{name} must be an integer, not {kind}")


def integer(value: SupportsIndex, c_type: Any, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise not_an_integer(value, name) from None
    if c_type(number).value == number:
        return number
    if number < 0 and c_type(-1).value > 0:
        raise OverflowError(f"{name} must not be negative, as {number} is")
    raise OverflowError(f"{name} is too large: {number}")


def uint64(value: SupportsIndex, name: str = "ticks") -> int:
    return integer(value, c_uint64, name)


def uint32(value: SupportsIndex, name: str) -> int:
    return integer(value, c_uint32, name)


def datetime64_ns(times: Any, name: str) -> Any:
    """NumPy's times, of any unit, as int64 nanoseconds. NaT becomes the least integer."""
    import numpy

    exact = times.astype("datetime64[ns]", copy=False)
    # astype() wraps round in silence.
    if exact.dtype != times.dtype and numpy.any((exact.astype(times.dtype) != times)
                                                & ~numpy.isnat(times)):
        raise OverflowError(f"{name} must lie between the years 1678 and 2262")
    return exact.view(numpy.int64)


def time_ns(value: Any, name: str) -> int:
    """NumPy's and pandas' times are UTC unless they have a zone, as in those libraries."""
    if type(value) is int:
        return integer(value, c_int64, name)
    if hasattr(value, "to_datetime64"):
        value = value.to_datetime64()
    if type(value).__name__ == "datetime64":
        if value != value:
            raise ValueError(f"{name} is NaT, which is no time")
        return int(datetime64_ns(value, name))
    if isinstance(value, datetime.datetime):
        if value.utcoffset() is None:
            raise ValueError(f"{name} has no time zone; use astimezone() if it is local time")
        value = (value - _UNIX_EPOCH) // datetime.timedelta(microseconds=1) * 1000
    if isinstance(value, str):
        raise TypeError(f"{name} must be nanoseconds or a timestamp, not the text {value!r}")
    return integer(value, c_int64, name)


def text(value: str | bytes, name: str = "the name") -> bytes:
    if not isinstance(value, (str, bytes)):
        raise TypeError(f"{name} must be text, not {type(value).__name__}")
    encoded = value if isinstance(value, bytes) else value.encode()
    if b"\0" in encoded:
        raise ValueError(f"{name} holds a NUL character: {value!r}")
    return encoded
