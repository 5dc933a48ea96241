"""One counter: conversions, history, marks and pushed readings."""

from __future__ import annotations

import ctypes
import errno
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from . import _abi
from ._abi import lib
from ._arguments import Moment, is_many, text, time_ns, uint32, uint64
from ._arrays import TICKS, TIMES, ListBatch, NumpyBatch, batch_of
from ._errors import ConversionError, InvalidArgumentError, TimesyncError, check, error_for
from ._records import (Candidate, DeviceInfo, DevTimeInfo, EpochInfo, EventSample, Query, Time,
                       Times, candidate_from, collect, events_from, raw_query, record, time_from)
from ._spans import Ids, SpanRecorder, Texts, record_spans
from ._stamps import Number, Stamps

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

    TickArray = NDArray[numpy.integer[Any]]
    TimeArray = NDArray[numpy.int64]

_PAGE_ITEMS = 256


class Device:
    """From Session.device(). It stands for the epoch in which it was got."""

    def __init__(self, handle: Callable[[], ctypes.c_void_p]) -> None:
        self._handle = handle
        self.name = self.info().name

    def __repr__(self) -> str:
        return f"<timesync.Device {self.name!r}>"

    def info(self) -> DeviceInfo:
        raw = _abi.DeviceInfo()
        check(lib.timesync_describe_device(self._handle(), raw))
        return record(DeviceInfo, raw)

    def settle(self) -> None:
        """Waits until every value that the counter has shown so far has its final time."""
        check(lib.timesync_settle(self._handle()), self.name)

    def convert(self, ticks: SupportsIndex, query: Query | None = None) -> Time:
        """One value's time, with its bound."""
        return time_from(self._convert(ticks, query))

    def _convert(self, ticks: SupportsIndex, query: Query | None) -> _abi.Time:
        raw = _abi.Time()
        check(lib.timesync_convert(self._handle(), uint64(ticks), raw_query(query), raw), ticks)
        return raw

    # An array is also an iterable and has __index__, so the order of these matters.
    @overload
    def to_realtime(  # type: ignore[misc]
        self, ticks: TickArray, query: Query | None = ..., *, strict: bool = ...,
        out: TimeArray | None = ...) -> TimeArray: ...

    @overload
    def to_realtime(self, ticks: SupportsIndex, query: Query | None = ...) -> int: ...

    @overload
    def to_realtime(self, ticks: Iterable[int], query: Query | None = ..., *,
                    strict: bool = ...) -> list[int]: ...

    def to_realtime(self, ticks: Any, query: Query | None = None, *, strict: bool = True,
                    out: Any = None) -> Any:
        """Nanoseconds since the Unix epoch, for an int, an iterable or a NumPy array.

        A bad element raises its error, or becomes NO_TIME if strict is false.
        """
        if not is_many(ticks):
            if out is not None:
                raise TypeError("out is only for ticks that are a NumPy array")
            return self._convert(ticks, query).ns
        return self._call_batch(lib.timesync_convert_batch, batch_of(TICKS, ticks=ticks), query,
                                strict, TIMES, [out], unwanted=2)[0]

    def bounds(self, ticks: Iterable[int], query: Query | None = None, *,
               strict: bool = True) -> Times:
        """As to_realtime() for many values, giving (ns, earliest_ns, latest_ns)."""
        if hasattr(ticks, "__index__") and not is_many(ticks):
            raise TypeError("bounds() takes a list or an array; convert() bounds one value")
        return Times(*self._call_batch(lib.timesync_convert_batch, batch_of(TICKS, ticks=ticks),
                                       query, strict, TIMES, [None] * 3))

    def _error(self, result: int, query: Query | None, subject: object = None) -> TimesyncError:
        """Raises at once if the query is at fault, and not a value."""
        error = error_for(result, subject)
        if result == -errno.EINVAL:
            if lib.timesync_convert_batch(self._handle(), None, raw_query(query), None, None, None,
                                          0) == result:
                raise error_for(result, query)
            error.strerror = "the end precedes the start"
        return error

    def _call_batch(self, call: Any, batch: ListBatch | NumpyBatch, query: Query | None,
                    strict: bool, kind: str, outs: list[Any], unwanted: int = 0) -> list[Any]:
        """Gives one column of this kind for each of outs, and NULL for the call's other ones."""
        columns = [batch.column(kind, out) for out in outs]
        result = call(self._handle(), *map(batch.address, batch.inputs), raw_query(query),
                      *map(batch.address, columns), *[None] * unwanted, batch.count)
        if result < 0:
            error = self._error(result, query)
            if not isinstance(error, (ConversionError, InvalidArgumentError)):
                raise error
            if strict:
                error.filename = f"element {batch.first_failed(columns[0], kind)}"
                raise error
        return [batch.answer(column, kind, out) for column, out in zip(columns, outs)]

    @overload
    def to_ticks(  # type: ignore[misc]
        self, ns: NDArray[Any], query: Query | None = ..., *,
        strict: bool = ...) -> NDArray[numpy.uint64]: ...

    @overload
    def to_ticks(self, ns: Moment, query: Query | None = ...) -> int: ...

    @overload
    def to_ticks(self, ns: Iterable[Moment], query: Query | None = ..., *,
                 strict: bool = ...) -> list[int]: ...

    def to_ticks(self, ns: Any, query: Query | None = None, *, strict: bool = True) -> Any:
        """The value that the counter showed at a time, or at each of many.

        A bad element raises its error, or becomes NO_TICKS if strict is false.
        """
        if is_many(ns):
            return self._call_batch(lib.timesync_to_ticks_batch, batch_of(TIMES, ns=ns), query,
                                    strict, TICKS, [None])[0]
        ticks = ctypes.c_uint64()
        check(lib.timesync_to_ticks(self._handle(), time_ns(ns, "ns"), raw_query(query), ticks), ns)
        return ticks.value

    @overload
    def duration(
        self, start_ticks: Iterable[int], end_ticks: Iterable[int], query: Query | None = ..., *,
        strict: bool = ...) -> Times: ...

    @overload
    def duration(self, start_ticks: SupportsIndex, end_ticks: SupportsIndex,
                 query: Query | None = ...) -> Time: ...

    def duration(self, start_ticks: Any, end_ticks: Any, query: Query | None = None, *,
                 strict: bool = True) -> Time | Times:
        """The time between two values, or many pairs. Steps of the host clock do not count."""
        if is_many(start_ticks) or is_many(end_ticks):
            batch = batch_of(TICKS, start_ticks=start_ticks, end_ticks=end_ticks)
            return Times(*self._call_batch(lib.timesync_duration_batch, batch, query, strict,
                                           TIMES, [None] * 3))
        raw = _abi.Time()
        result = lib.timesync_duration(self._handle(), uint64(start_ticks, "start_ticks"),
                                       uint64(end_ticks, "end_ticks"), raw_query(query), raw)
        if result < 0:
            raise self._error(result, query, (start_ticks, end_ticks))
        return time_from(raw)

    def epoch_info(self, epoch: int = 0) -> EpochInfo:
        """Describes an epoch, by default this handle's own."""
        raw = _abi.EpochInfo()
        check(lib.timesync_describe_epoch(self._handle(), uint32(epoch, "epoch"), raw),
              f"epoch {epoch}")
        return record(EpochInfo, raw)

    def candidates(self, ticks: SupportsIndex, query: Query | None = None) -> list[Candidate]:
        """The places that an AmbiguousError could not choose between, newest first."""
        return list(map(candidate_from, collect(lib.timesync_list_candidates, _abi.Candidate,
                                                self._handle(), uint64(ticks), raw_query(query))))

    def stamps(self, query: Query | None = None, *, unit: str = "ticks", offset: Number = 0,
               bits: int = 0, wrap: Number = 0, step: Number = 0, hex: bool = False,
               order: str | None = None) -> Stamps:
        """Converts values that the keywords describe, as the command's stamp options do."""
        return Stamps(self._handle, unit, offset, bits, wrap, step, hex, order, query)

    def cursor(self) -> Cursor:
        return Cursor(self._handle)

    def host_ticks(self) -> int:
        """Reads the counter of the device named "host"."""
        ticks = ctypes.c_uint64()
        check(lib.timesync_host_ticks(self._handle(), ticks), self.name)
        return ticks.value

    def host_time(self) -> int:
        """The same, converted."""
        ns = ctypes.c_int64()
        check(lib.timesync_host_time(self._handle(), ns), self.name)
        return ns.value

    def dev_time_info(self) -> DevTimeInfo:
        """What the newest resync left."""
        raw = _abi.DevTimeInfo()
        check(lib.timesync_get_dev_time_info(self._handle(), raw), self.name)
        return record(DevTimeInfo, raw)

    def history(self, from_ns: Moment | None = None) -> Iterator[DevTimeInfo]:
        """The knots of all epochs, oldest first."""
        for raw in self._read(lib.timesync_read_history, _abi.DevTimeInfo, from_ns):
            yield record(DevTimeInfo, raw)

    def events(self, from_ns: Moment | None = None) -> Iterator[EventSample]:
        """The event counters that a firmware agent sampled with its knots."""
        return map(events_from, self._read(lib.timesync_read_events, _abi.EventSample, from_ns))

    def _read(self, read: Any, kind: Any, from_ns: Moment | None) -> Iterator[Any]:
        position, count, page = ctypes.c_uint64(), ctypes.c_size_t(), (kind * _PAGE_ITEMS)()
        if from_ns is not None:
            check(lib.timesync_seek_history(self._handle(), time_ns(from_ns, "from_ns"), position),
                  self.name)
        while True:
            check(read(self._handle(), position, page, len(page), count), self.name)
            if count.value == 0:
                return
            yield from page[:count.value]

    def mark(self, correlation_id: int, ticks: SupportsIndex, label: str = "",
             query: Query | None = None) -> None:
        """Keeps a value in the store, under the ID and this thread's external IDs."""
        check(lib.timesync_record_mark(self._handle(), uint64(correlation_id, "correlation_id"),
                                       uint64(ticks), raw_query(query), text(label, "label")),
              self.name)

    def record_spans(self, name: Texts, begin_ticks: Iterable[int], end_ticks: Iterable[int], *,
                     correlation_id: Ids = 0, track: Texts | None = None,
                     query: Query | None = None) -> None:
        """Keeps spans in the store. Name, ID and track are one for all, or one for each."""
        record_spans(self._handle(), name, begin_ticks, end_ticks, correlation_id, track, query)

    def span_recorder(self) -> SpanRecorder:
        """Times stretches of this program, on the device named "host"."""
        return SpanRecorder(self._handle)

    def push(self, readings: Iterable[tuple[int, int, int]]) -> None:
        """Feeds one burst of (before_ns, ticks, after_ns) to a registered counter."""
        rows = [_abi.Reading(time_ns(before, "before_ns"), uint64(ticks),
                             time_ns(after, "after_ns"))
                for before, ticks, after in readings]
        burst = (_abi.Reading * len(rows))(*rows)
        check(lib.timesync_push_readings(self._handle(), burst, len(burst)), self.name)

    def unregister(self) -> None:
        """Gives up a registered counter's name. Export first."""
        check(lib.timesync_unregister_counter(self._handle()), self.name)

    def release(self) -> None:
        """Makes the daemon close the device, until resume()."""
        check(lib.timesync_release_device(self._handle()), self.name)

    def resume(self) -> None:
        check(lib.timesync_resume_device(self._handle()), self.name)


class Cursor:
    """Converts one thread's live stream, in which later ticks never give an earlier time."""

    def __init__(self, handle: Callable[[], ctypes.c_void_p]) -> None:
        self._handle = handle
        self._state = _abi.Cursor()

    def convert(self, ticks: SupportsIndex, query: Query | None = None) -> Time:
        raw = _abi.Time()
        check(lib.timesync_convert_next(self._handle(), self._state, uint64(ticks),
                                        raw_query(query), raw), ticks)
        return time_from(raw)
