"""What each thread keeps about correlation IDs. None of it needs a session."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator

from ._abi import lib
from ._arguments import integer, uint32, uint64
from ._errors import check


def current_correlation_id(thread_id: int = 0) -> int:
    """The ID that this thread took last, or the thread with that native_id."""
    found = ctypes.c_uint64()
    check(lib.timesync_current_correlation_id(integer(thread_id, ctypes.c_int32, "thread_id"),
                                              found))
    return found.value


def push_external_id(kind: int, value: int) -> None:
    check(lib.timesync_push_external_id(uint32(kind, "kind"), uint64(value, "value")))


def pop_external_id(kind: int) -> int:
    popped = ctypes.c_uint64()
    check(lib.timesync_pop_external_id(uint32(kind, "kind"), popped))
    return popped.value


@contextlib.contextmanager
def external_id(kind: int, value: int) -> Iterator[None]:
    """The IDs and marks that this thread takes inside the block belong to value."""
    push_external_id(kind, value)
    try:
        yield
    finally:
        pop_external_id(kind)
