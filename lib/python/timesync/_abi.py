"""timesync.h for ctypes: the library, its structures and its calls."""

from __future__ import annotations

import ctypes
from ctypes import (POINTER, Structure, c_bool, c_char, c_char_p, c_double, c_int, c_int32,
                    c_int64, c_size_t, c_uint, c_uint32, c_uint64, c_void_p)
from pathlib import Path
from typing import Any

NAME_SIZE = 48
TEXT_SIZE = 256
EXTERNAL_KINDS = 8
MAX_EVENTS = 8
NEAR, NEAR_NOW, ANY_EPOCH, PREDICTED = 1, 2, 4, 8
INT64_MIN, INT64_MAX = -2**63, 2**63 - 1
UINT64_MAX = 2**64 - 1


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


class HostInfo(Structure):
    _fields_ = _fields(
        host_name=c_char * 72, boot_id=c_char * 40, started_ns=c_int64, utc_error_ns=c_int64,
        clock_steps=c_uint64, store_bytes=c_uint64, store_write_errors=c_uint64,
        daemon_pid=c_int32, client_count=c_uint32, store_problem=c_char * TEXT_SIZE,
        searching=c_uint64, reserved=c_uint64 * 7)


class DeviceInfo(Structure):
    _fields_ = _fields(
        name=c_char * NAME_SIZE, driver=c_char * 16, identity=c_char * 96,
        pci_address=c_char * 16, model=c_char * 64, problem=c_char * TEXT_SIZE,
        nominal_hz=c_double, step_ticks=c_uint64, resyncs=c_uint64, rejected_readings=c_uint64,
        failed_reads=c_uint64, period_ns=c_int64, bits=c_uint32, state=c_uint32,
        rate_source=c_uint32, wander_ppb=c_uint32, epoch=c_uint32, owner_uid=c_uint32,
        wrap_ticks=c_uint64, missing_clocks=c_uint32, reserved=c_uint32 * 3,
        lost_spans=c_uint64)


class Query(Structure):
    _fields_ = _fields(clock=c_int32, flags=c_uint32, epoch=c_uint32, reserved=c_uint32,
                       near_ns=c_int64)


class Time(Structure):
    _fields_ = _fields(ns=c_int64, earliest_ns=c_int64, latest_ns=c_int64, epoch=c_uint32,
                       settled=c_bool, warming_up=c_bool)


class EpochInfo(Structure):
    _fields_ = _fields(
        epoch=c_uint32, bits=c_uint32, nominal_hz=c_double, step_ticks=c_uint64,
        first_ticks=c_uint64, last_ticks=c_uint64, first_ns=c_int64, last_ns=c_int64,
        reserved=c_uint64 * 2)


class Candidate(Structure):
    _fields_ = _fields(kind=c_uint32, epoch=c_uint32, count=c_uint64, first_ns=c_int64,
                       last_ns=c_int64)


class Decimal(Structure):
    _fields_ = _fields(digits=c_uint64, exponent=c_int32, is_negative=c_bool)


class StampForm(Structure):
    _fields_ = _fields(unit=c_uint32, order=c_uint32, bits=c_uint32, reserved=c_uint32,
                       offset=Decimal, wrap=Decimal, step=Decimal)


class Cursor(Structure):
    _fields_ = _fields(opaque=c_uint64 * 32)


class DevTimeInfo(Structure):
    _fields_ = _fields(
        position=c_uint64, frequency_hz=c_double, start_ticks=c_uint64, start_realtime_ns=c_int64,
        start_raw_ns=c_int64, start_monotonic_ns=c_int64, start_boottime_ns=c_int64,
        earliest_ns=c_int64, latest_ns=c_int64, host_step_ns=c_int64, bracket_ns=c_uint32,
        epoch=c_uint32, flags=c_uint32, reserved=c_uint32)


class _Event(Structure):
    _fields_ = _fields(name=c_char * NAME_SIZE, value=c_uint64)


class EventSample(Structure):
    _fields_ = _fields(position=c_uint64, count=c_uint64, events=_Event * MAX_EVENTS)


class ExternalIds(Structure):
    _fields_ = _fields(kinds=c_uint64, ids=c_uint64 * EXTERNAL_KINDS)


class Lease(Structure):
    _fields_ = _fields(first_id=c_uint64, count=c_uint64, leased_ns=c_int64, pid=c_int32,
                       uid=c_uint32, command=c_char * 16)


class Mark(Structure):
    _fields_ = _fields(id=c_uint64, external=ExternalIds, ticks=c_uint64, time=Time, kind=c_uint32,
                       pid=c_int32, device=c_char * NAME_SIZE, label=c_char * TEXT_SIZE)


class SpanTicks(Structure):
    _fields_ = _fields(id=c_uint64, begin_ticks=c_uint64, end_ticks=c_uint64, name=c_void_p,
                       track=c_void_p)


class SpanFilter(Structure):
    _fields_ = _fields(device=c_char_p, name=c_char_p, id=c_uint64, from_ns=c_int64, to_ns=c_int64,
                       external_id=c_uint64, external_kinds=c_uint32, flags=c_uint32)


class Span(Structure):
    _fields_ = _fields(
        id=c_uint64, begin_ticks=c_uint64, end_ticks=c_uint64, length_ticks=c_uint64, begin=Time,
        end=Time, duration_ns=c_int64, device=c_char_p, name=c_char_p, track=c_char_p,
        event_names=POINTER(c_char_p), event_counts=POINTER(c_uint64), event_count=c_uint32,
        kind=c_uint32, uid=c_uint32, pid=c_int32, external=ExternalIds)


class Reading(Structure):
    _fields_ = _fields(before_ns=c_int64, ticks=c_uint64, after_ns=c_int64)


class Counter(Structure):
    _fields_ = _fields(name=c_char * NAME_SIZE, nominal_hz=c_double, step_ticks=c_uint64,
                       bits=c_uint32, wander_ppb=c_uint32)


_HANDLE = _ARRAY = c_void_p
_QUERY, _TIME, _SIZE = POINTER(Query), POINTER(Time), POINTER(c_size_t)
_INT64, _UINT64 = POINTER(c_int64), POINTER(c_uint64)

ARGUMENTS: dict[str, list[Any]] = {
    "connect": [c_char_p, POINTER(_HANDLE)],
    "open_file": [c_char_p, POINTER(_HANDLE)],
    "close": [_HANDLE],
    "strerror": [c_int],
    "version": [],
    "describe_host": [_HANDLE, POINTER(HostInfo)],
    "list_devices": [_HANDLE, POINTER(DeviceInfo), c_size_t, _SIZE],
    "get_device": [_HANDLE, c_char_p, POINTER(_HANDLE)],
    "describe_device": [_HANDLE, POINTER(DeviceInfo)],
    "release_device": [_HANDLE],
    "resume_device": [_HANDLE],
    "convert": [_HANDLE, c_uint64, _QUERY, _TIME],
    "convert_batch": [_HANDLE, _ARRAY, _QUERY, _ARRAY, _ARRAY, _ARRAY, c_size_t],
    "settle": [_HANDLE],
    "settle_devices": [_HANDLE, POINTER(c_char_p), c_size_t, POINTER(c_int)],
    "unregister_counter": [_HANDLE],
    "to_ticks": [_HANDLE, c_int64, _QUERY, _UINT64],
    "duration": [_HANDLE, c_uint64, c_uint64, _QUERY, _TIME],
    "to_ticks_batch": [_HANDLE, _ARRAY, _QUERY, _ARRAY, c_size_t],
    "duration_batch": [_HANDLE, _ARRAY, _ARRAY, _QUERY, _ARRAY, _ARRAY, _ARRAY, c_size_t],
    "convert_next": [_HANDLE, POINTER(Cursor), c_uint64, _QUERY, _TIME],
    "describe_epoch": [_HANDLE, c_uint32, POINTER(EpochInfo)],
    "list_candidates": [_HANDLE, c_uint64, _QUERY, POINTER(Candidate), c_size_t, _SIZE],
    "open_stamps": [_HANDLE, POINTER(StampForm), _QUERY, POINTER(_HANDLE)],
    "close_stamps": [_HANDLE],
    "convert_stamp": [_HANDLE, POINTER(Decimal), _TIME],
    "convert_stamps": [_HANDLE, _ARRAY, _ARRAY, _ARRAY, _ARRAY, c_size_t],
    "host_ticks": [_HANDLE, _UINT64],
    "host_time": [_HANDLE, _INT64],
    "get_dev_time_info": [_HANDLE, POINTER(DevTimeInfo)],
    "seek_history": [_HANDLE, c_int64, _UINT64],
    "read_history": [_HANDLE, _UINT64, POINTER(DevTimeInfo), c_size_t, _SIZE],
    "read_events": [_HANDLE, _UINT64, POINTER(EventSample), c_size_t, _SIZE],
    "export": [_HANDLE, c_int, POINTER(c_char_p), c_size_t, c_int64, c_int64],
    "next_correlation_id": [_HANDLE, _UINT64],
    "next_correlation_id_with_external": [_HANDLE, _UINT64, POINTER(ExternalIds)],
    "current_correlation_id": [c_int32, _UINT64],
    "push_external_id": [c_uint, c_uint64],
    "pop_external_id": [c_uint, _UINT64],
    "find_lease": [_HANDLE, c_uint64, POINTER(Lease)],
    "record_mark": [_HANDLE, c_uint64, c_uint64, _QUERY, c_char_p],
    "find_marks": [_HANDLE, c_uint64, POINTER(Mark), c_size_t, _SIZE],
    "find_marks_by_external_id": [_HANDLE, c_uint, c_uint64, POINTER(Mark), c_size_t, _SIZE],
    "record_spans": [_HANDLE, _ARRAY, c_size_t, _QUERY, _SIZE],
    "open_spans": [_HANDLE, POINTER(SpanFilter), POINTER(_HANDLE)],
    "next_span": [_HANDLE, POINTER(POINTER(Span))],
    "close_spans": [_HANDLE],
    "register_counter": [_HANDLE, POINTER(Counter), POINTER(_HANDLE)],
    "push_readings": [_HANDLE, POINTER(Reading), c_size_t],
}
_RESULTS = {"close": None, "close_spans": None,
            "close_stamps": None, "strerror": c_char_p, "version": c_char_p}


def _load() -> ctypes.CDLL:
    """Takes the copy that pip installed with the package, or else the system's."""
    bundled = Path(__file__).with_name("libtimesync.so.0")
    try:
        library = ctypes.CDLL(str(bundled) if bundled.exists() else bundled.name)
    except OSError as error:
        raise ImportError(f"{error}; `pip install` the checkout, which builds it") from None
    for name, arguments in ARGUMENTS.items():
        function = getattr(library, f"timesync_{name}")
        function.argtypes = arguments
        function.restype = _RESULTS.get(name, c_int)
    return library


lib = _load()
