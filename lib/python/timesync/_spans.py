"""Recording spans in batches, and listing them."""

from __future__ import annotations

import array
import ctypes
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Optional, SupportsIndex, Union

from . import _abi
from ._abi import lib
from ._arguments import Moment, is_many, text, time_ns, uint64
from ._arrays import TICKS, ListBatch
from ._errors import check
from ._records import MarkKind, Query, Time, external_from, raw_query, time_from

Texts = Union[str, Iterable[str]]
Ids = Union[SupportsIndex, Iterable[int]]

_LIST_SPANS, _LIST_MARKS = 1, 2
_UID_FIRMWARE = 2**32 - 1
_RECORDER_BATCH = 4096


@dataclass(frozen=True)
class Span:
    """A span, or a mark, whose end is its begin. Times are None where ticks do not convert."""

    id: int
    device: str
    name: str
    track: str
    begin_ticks: int
    end_ticks: int
    begin: Optional[Time]
    end: Optional[Time]
    duration_ns: Optional[int]
    events: dict[str, int]
    kind: MarkKind
    uid: Optional[int]  # None for firmware
    pid: int
    external: dict[int, int]


def _column(values: Any, count: int, name: str) -> Any:
    items = values.tolist() if hasattr(values, "tolist") else values
    items = list(items) if is_many(items) else [items] * count
    if len(items) != count:
        raise ValueError(f"{name} and begin_ticks differ in length")
    return items


def _addresses(texts: list[Any], name: str, size: int, keep: list[Any]) -> list[int]:
    """Each different text is encoded once, into a buffer that goes into keep."""
    addresses: dict[Any, int] = {None: 0}
    for value in set(texts) - {None}:
        keep.append(ctypes.create_string_buffer(_fitting(value, name, size)))
        addresses[value] = ctypes.addressof(keep[-1])
    return list(map(addresses.__getitem__, texts))


def _fitting(value: str, name: str, size: int) -> bytes:
    encoded = text(value, name)
    if len(encoded) >= size:
        raise ValueError(f"a {name} may have {size - 1} bytes, not {len(encoded)}: {value[:60]!r}")
    return encoded


def record_spans(handle: ctypes.c_void_p, name: Texts, begin_ticks: Any, end_ticks: Any, ids: Ids,
                 track: Texts | Iterable[str | None] | None, query: Query | None) -> None:
    if not is_many(begin_ticks) or not is_many(end_ticks):
        raise TypeError("begin_ticks and end_ticks must be lists or arrays")
    begins = begin_ticks.tolist() if hasattr(begin_ticks, "tolist") else list(begin_ticks)
    count, recorded = len(begins), ctypes.c_size_t()
    keep: list[Any] = []
    columns = ListBatch(
        TICKS, correlation_id=_column(ids, count, "correlation_id"), begin_ticks=begins,
        end_ticks=_column(end_ticks, count, "end_ticks"),
        name=_addresses(_column(name, count, "name"), "name", _abi.TEXT_SIZE, keep),
        track=_addresses(_column(track, count, "track"), "track", _abi.NAME_SIZE, keep)).inputs
    # Each field of struct timesync_span_ticks has 64 bits.
    rows = array.array(TICKS, bytes(ctypes.sizeof(_abi.SpanTicks) * count))
    for index, column in enumerate(columns):
        rows[index::len(columns)] = column
    result = lib.timesync_record_spans(handle, rows.buffer_info()[0], count, raw_query(query),
                                       recorded)
    check(result, f"span {recorded.value}; those before it are stored")


class _OpenSpan:
    __slots__ = ("_recorder", "_fields", "_ticks", "_begin")

    def __init__(self, recorder: SpanRecorder, fields: tuple[str, int, str]) -> None:
        self._recorder, self._fields, self._ticks = recorder, fields, ctypes.c_uint64()

    def __enter__(self) -> None:
        check(lib.timesync_host_ticks(self._recorder._device, self._ticks))
        self._begin = self._ticks.value

    def __exit__(self, *exception: object) -> None:
        lib.timesync_host_ticks(self._recorder._device, self._ticks)
        waiting = self._recorder._waiting
        waiting.append((*self._fields, self._begin, self._ticks.value))
        if len(waiting) >= _RECORDER_BATCH:
            self._recorder.flush()


class SpanRecorder:
    """Collects spans, and stores them in batches and as it closes. Threads may share it.

        with session.device("host").span_recorder() as recorder:
            with recorder.span("load", correlation_id):
                ...
    """

    def __init__(self, handle: Callable[[], ctypes.c_void_p]) -> None:
        self._start()
        self._device = handle()

    def _start(self) -> None:
        """Also in the child of a fork, which must not store its parent's spans a second time."""
        self._pid = os.getpid()
        self._waiting: list[tuple[str, int, str, int, int]] = []
        self._checked: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> SpanRecorder:
        return self

    def __exit__(self, *exception: object) -> None:
        self.flush()

    def __del__(self) -> None:
        self.flush()

    def span(self, name: str, correlation_id: int = 0, track: str | None = None) -> _OpenSpan:
        """Times a with block. The track is the calling thread unless it is given."""
        if self._pid != os.getpid():
            self._start()
        if track is None:
            track = f"thread {threading.get_native_id()}"
        # A bad text must fail here, and not take a whole batch with it later.
        if (name, track) not in self._checked:
            _fitting(name, "name", _abi.TEXT_SIZE)
            _fitting(track, "track", _abi.NAME_SIZE)
            self._checked.add((name, track))
        return _OpenSpan(self, (name, uint64(correlation_id, "correlation_id"), track))

    def flush(self) -> None:
        """Stores the spans that have ended. An error says how many of them were stored."""
        if self._pid != os.getpid():
            self._start()
        with self._lock:
            taken = self._waiting[:]
            del self._waiting[:len(taken)]
            self._checked.clear()
        if taken:
            names, ids, tracks, begins, ends = zip(*taken)
            record_spans(self._device, names, begins, ends, ids, tracks, None)


def _decoded(value: bytes) -> str:
    return value.decode(errors="replace")


def _time(raw: _abi.Time) -> Time | None:
    return None if raw.ns == _abi.INT64_MIN else time_from(raw)


def _span_from(raw: _abi.Span) -> Span:
    events = {_decoded(raw.event_names[i]): raw.event_counts[i] for i in range(raw.event_count)}
    return Span(raw.id, _decoded(raw.device), _decoded(raw.name), _decoded(raw.track),
                raw.begin_ticks, raw.end_ticks, _time(raw.begin), _time(raw.end),
                raw.duration_ns if raw.duration_ns >= 0 else None, events, MarkKind(raw.kind),
                None if raw.uid == _UID_FIRMWARE else raw.uid, raw.pid,
                external_from(raw.external) if raw.external.kinds else {})


def list_spans(handle: ctypes.c_void_p, device: str | None, name: str | None, correlation_id: int,
               from_ns: Moment, to_ns: Moment, marks: bool) -> Iterator[Span]:
    wanted = _abi.SpanFilter(
        device=None if device is None else text(device, "device"),
        name=None if name is None else text(name, "name"),
        id=uint64(correlation_id, "correlation_id"), from_ns=time_ns(from_ns, "from_ns"),
        to_ns=time_ns(to_ns, "to_ns"), flags=_LIST_SPANS | _LIST_MARKS * marks)
    reader, span = ctypes.c_void_p(), ctypes.POINTER(_abi.Span)()
    check(lib.timesync_open_spans(handle, wanted, reader), device)
    try:
        while True:
            check(lib.timesync_next_span(reader, ctypes.byref(span)))
            if not span:
                return
            yield _span_from(span.contents)
    finally:
        lib.timesync_close_spans(reader)
