"""The library's structures as plain values. timesync.h describes each field."""

from __future__ import annotations

import ctypes
import enum
import functools
import typing
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Optional, TypeVar

from . import _abi
from ._arguments import Moment, integer, time_ns, uint32
from ._errors import check

Record = TypeVar("Record")


class Clock(enum.IntEnum):
    REALTIME = 0
    MONOTONIC = 1
    MONOTONIC_RAW = 4
    BOOTTIME = 7


class State(enum.IntEnum):
    ABSENT = 0
    STARTING = 1
    WARMING_UP = 2
    TRACKING = 3
    SUSPECT = 4
    FAILING = 5
    RELEASED = 6


class RateSource(enum.IntEnum):
    DEVICE = 0
    CHIP_TABLE = 1
    DEFAULT = 2
    USER = 3


class KnotFlags(enum.IntFlag):
    WARMING_UP = 1
    VOID = 2
    AFTER_LOSS = 4


class CandidateKind(enum.IntEnum):
    WATCHED = 0
    UNWATCHED = 1
    GONE = 2


class MarkKind(enum.IntEnum):
    POINT = 0
    BEGIN = 1
    END = 2
    SPAN = 3


@dataclass(frozen=True)
class Query:
    """Picks the host clock, and places ticks that could mean more than one moment."""

    clock: int = Clock.REALTIME
    epoch: int = 0
    near: Moment | Literal["now"] | None = None
    any_epoch: bool = False
    predicted: bool = False


def raw_query(query: Query | None) -> _abi.Query | None:
    if query is None:
        return None
    if not isinstance(query, Query):
        raise TypeError(f"query must be a timesync.Query, not {type(query).__name__}")
    if isinstance(query.clock, str):
        raise TypeError(f"clock must be a member of timesync.Clock, not the text {query.clock!r}")
    raw = _abi.Query(clock=integer(query.clock, ctypes.c_int32, "clock"),
                     epoch=uint32(query.epoch, "epoch"),
                     flags=_abi.ANY_EPOCH * bool(query.any_epoch)
                     | _abi.PREDICTED * bool(query.predicted))
    if isinstance(query.near, str) and query.near == "now":
        raw.flags |= _abi.NEAR_NOW
    elif query.near is not None:
        raw.flags |= _abi.NEAR
        raw.near_ns = time_ns(query.near, "near")
        # Seconds, ms or us would pick the oldest epoch, and give a wrong time with no error.
        if 10**9 <= raw.near_ns < 10**16:
            raise ValueError(f"near={query.near} is early in 1970; give ns, as time.time_ns() does")
    return raw


class Reading(NamedTuple):
    """A counter value between two calls of time.time_ns()."""

    before_ns: int
    ticks: int
    after_ns: int


class Time(NamedTuple):
    ns: int
    earliest_ns: int
    latest_ns: int
    epoch: int
    settled: bool
    warming_up: bool


class Times(NamedTuple):
    """Many results with their bounds: three lists, or three arrays."""

    ns: Any
    earliest_ns: Any
    latest_ns: Any


@dataclass(frozen=True)
class HostInfo:
    host_name: str
    boot_id: str
    started_ns: int
    utc_error_ns: Optional[int]
    clock_steps: int
    store_bytes: int
    store_write_errors: int
    daemon_pid: int
    client_count: int
    store_problem: str
    searching: bool


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    driver: str
    identity: str
    pci_address: str
    model: str
    problem: str
    nominal_hz: float
    step_ticks: int
    resyncs: int
    rejected_readings: int
    failed_reads: int
    period_ns: int
    bits: int
    state: State
    rate_source: RateSource
    wander_ppb: int
    epoch: int
    owner_uid: int
    wrap_ticks: int
    lost_spans: int


@dataclass(frozen=True)
class EpochInfo:
    epoch: int
    bits: int
    nominal_hz: float
    step_ticks: int
    first_ticks: int
    last_ticks: int
    first_ns: int
    last_ns: int


@dataclass(frozen=True)
class Candidate:
    """A place that a value fits. A time is None where there is no limit."""

    kind: CandidateKind
    epoch: int
    count: int
    first_ns: Optional[int]
    last_ns: Optional[int]


@dataclass(frozen=True)
class DevTimeInfo:
    position: int
    frequency_hz: float
    start_ticks: int
    start_realtime_ns: int
    start_raw_ns: int
    start_monotonic_ns: int
    start_boottime_ns: int
    earliest_ns: int
    latest_ns: int
    host_step_ns: int
    bracket_ns: int
    epoch: int
    flags: KnotFlags


@dataclass(frozen=True)
class EventSample:
    position: int
    events: dict[str, int]


@dataclass(frozen=True)
class Lease:
    first_id: int
    count: int
    leased_ns: int
    pid: int
    uid: int
    command: str


@dataclass(frozen=True)
class Mark:
    id: int
    external: dict[int, int]
    ticks: int
    time: Optional[Time]
    kind: MarkKind
    pid: int
    device: str
    label: str


_field_types: Any = functools.lru_cache(maxsize=None)(typing.get_type_hints)


def _plain(value: Any, kind: Any) -> Any:
    return value.decode(errors="replace") if kind is str else kind(value)


def record(kind: type[Record], raw: ctypes.Structure, **given: Any) -> Record:
    """Takes each field that is not given from the field of that name in raw."""
    taken = {name: _plain(getattr(raw, name), field_type)
             for name, field_type in _field_types(kind).items() if name not in given}
    return kind(**taken, **given)


def collect(find: Any, kind: Any, *arguments: Any) -> list[Any]:
    """For the calls that end with an array, its capacity and the count that there is."""
    count = ctypes.c_size_t(16)
    while True:
        items = (kind * count.value)()
        check(find(*arguments, items, len(items), count))
        if count.value <= len(items):
            return list(items[:count.value])


def candidate_from(raw: _abi.Candidate) -> Candidate:
    return record(Candidate, raw, first_ns=None if raw.first_ns == _abi.INT64_MIN else raw.first_ns,
                  last_ns=None if raw.last_ns == _abi.INT64_MAX else raw.last_ns)


def time_from(raw: _abi.Time) -> Time:
    return Time(raw.ns, raw.earliest_ns, raw.latest_ns, raw.epoch, raw.settled, raw.warming_up)


def external_from(raw: _abi.ExternalIds) -> dict[int, int]:
    return {kind: value for kind, value in enumerate(raw.ids) if raw.kinds >> kind & 1}


def events_from(raw: _abi.EventSample) -> EventSample:
    return EventSample(raw.position,
                       {_plain(event.name, str): event.value for event in raw.events[:raw.count]})


def mark_from(raw: _abi.Mark) -> Mark:
    return record(Mark, raw, external=external_from(raw.external),
                  time=None if raw.time.ns == _abi.INT64_MIN else time_from(raw.time))
