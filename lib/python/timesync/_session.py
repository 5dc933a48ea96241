"""A connection to the daemon, or an open calibration file."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn, Union

from . import _abi
from ._abi import lib
from ._arguments import Moment, text, time_ns, uint32, uint64
from ._device import Device
from ._errors import BadFileError, ConversionError, check, closed, error_for
from ._records import (DeviceInfo, HostInfo, Lease, Mark, State, collect, external_from, mark_from,
                       record)
from ._spans import Span, list_spans

StrPath = Union[str, "os.PathLike[str]"]


class _SessionHandle(ctypes.c_void_p):
    """Closes with its last reference. Each call holds one, so close() cannot pull it away."""

    def __del__(self, close: Any = lib.timesync_close) -> None:
        close(self)


class _DeviceHandle(ctypes.c_void_p):
    session: _SessionHandle


def _texts(names: list[str]) -> Any:
    return (ctypes.c_char_p * len(names))(*map(text, names))


class Session:
    """From connect() or open_file(). Threads may share it and its devices."""

    def __init__(self, handle: _SessionHandle) -> None:
        self._open: _SessionHandle | None = handle
        self._registered: set[str] = set()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        # Its devices and cursors refer to it, and hold addresses that mean nothing elsewhere.
        raise TypeError("a session or its device cannot be pickled or copied; "
                        "call connect() or open_file() in each process")

    def close(self) -> None:
        """Later calls, also of its devices, raise ClosedError. Calls under way finish first."""
        self._open = None

    def _handle(self) -> _SessionHandle:
        handle = self._open
        if handle is None:
            raise closed()
        return handle

    def _device_handle(self, address: int) -> _DeviceHandle:
        handle = _DeviceHandle(address)
        handle.session = self._handle()
        return handle

    def _device(self, find: Any, argument: Any, name: str) -> Device:
        found = ctypes.c_void_p()
        check(find(self._handle(), argument, found), name)
        return Device(functools.partial(self._device_handle, found.value))

    def _collect(self, find: Any, kind: Any, *key: int) -> list[Any]:
        return collect(find, kind, self._handle(), *key)

    def host(self) -> HostInfo:
        """Asks the daemon, or describes where a file came from."""
        raw = _abi.HostInfo()
        check(lib.timesync_describe_host(self._handle(), raw))
        return record(HostInfo, raw,
                      utc_error_ns=raw.utc_error_ns if raw.utc_error_ns >= 0 else None)

    def devices(self) -> list[DeviceInfo]:
        found = self._collect(lib.timesync_list_devices, _abi.DeviceInfo)
        return [record(DeviceInfo, raw) for raw in found]

    def device(self, name: str) -> Device:
        """By name, UUID or PCI address."""
        return self._device(lib.timesync_get_device, text(name), name)

    def register_counter(self, name: str, nominal_hz: float = 0, *, bits: int = 0,
                         step_ticks: int = 0, wander_ppb: int = 0) -> Device:
        """Has the daemon track a counter that this program reads. Zero picks the default."""
        counter = _abi.Counter(text(name), nominal_hz, uint64(step_ticks, "step_ticks"),
                               uint32(bits, "bits"), uint32(wander_ppb, "wander_ppb"))
        device = self._device(lib.timesync_register_counter, counter, name)
        self._registered.add(name)
        return device

    def next_correlation_id(self) -> int:
        """Never 0, and never repeated on this host."""
        taken = ctypes.c_uint64()
        check(lib.timesync_next_correlation_id(self._handle(), taken))
        return taken.value

    def next_correlation_id_with_external(self) -> tuple[int, dict[int, int]]:
        """The same, with this thread's innermost external ID of each kind."""
        taken, external = ctypes.c_uint64(), _abi.ExternalIds()
        check(lib.timesync_next_correlation_id_with_external(self._handle(), taken, external))
        return taken.value, external_from(external)

    def find_lease(self, correlation_id: int) -> Lease:
        """Who took an ID, and when."""
        raw = _abi.Lease()
        check(lib.timesync_find_lease(self._handle(), uint64(correlation_id, "correlation_id"),
                                      raw), correlation_id)
        return record(Lease, raw)

    def find_marks(self, correlation_id: int) -> list[Mark]:
        found = self._collect(lib.timesync_find_marks, _abi.Mark,
                              uint64(correlation_id, "correlation_id"))
        return list(map(mark_from, found))

    def find_marks_by_external_id(self, kind: int, value: int) -> list[Mark]:
        found = self._collect(lib.timesync_find_marks_by_external_id, _abi.Mark,
                              uint32(kind, "kind"), uint64(value, "value"))
        return list(map(mark_from, found))

    def _needs_settling(self, device: Device, is_named: bool, to_ns: int) -> bool:
        info = device.info()
        is_anothers = info.driver == "push" and info.owner_uid != os.geteuid()
        # Settling waits for the next push, which this very thread may be the one to make.
        if (info.state in (State.ABSENT, State.RELEASED) or info.name in self._registered
                or is_anothers and not is_named):
            return False
        try:
            return device.dev_time_info().start_realtime_ns <= to_ns
        except ConversionError:
            return True

    def _settle(self, named: list[Device], to_ns: int) -> None:
        names = [device.name
                 for device in named or [self.device(info.name) for info in self.devices()]
                 if self._needs_settling(device, bool(named), to_ns)]
        results = (ctypes.c_int * len(names))()
        if names:
            lib.timesync_settle_devices(self._handle(), _texts(names), len(names), results)
        for name, result in zip(names, results):
            if result < 0:
                warnings.warn(f"cannot settle {name}, so the file ends at its last resync: "
                              f"{error_for(result).strerror}", RuntimeWarning, stacklevel=3)

    def spans(self, device: str | None = None, *, name: str | None = None, correlation_id: int = 0,
              from_ns: Moment = 0, to_ns: Moment = 0, marks: bool = False) -> Iterator[Span]:
        """Those that this user may see, in the order of recording; with marks, those first."""
        return list_spans(self._handle(), device, name, correlation_id, from_ns, to_ns, marks)

    def export(self, path: StrPath, devices: Iterable[str] = (), *,
               from_ns: Moment = _abi.INT64_MIN, to_ns: Moment = _abi.INT64_MAX) -> None:
        """Settles, then writes a calibration file, whole or not at all."""
        stretch = time_ns(from_ns, "from_ns"), time_ns(to_ns, "to_ns")
        named = [self.device(name) for name in ([devices] if isinstance(devices, str) else devices)]
        names = _texts([device.name for device in named])
        self._settle(named, stretch[1])
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            raise ValueError(f"{path} is not a regular file")
        try:
            scratch = tempfile.TemporaryDirectory(dir=target.parent, prefix=".timesync-")
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        with scratch as folder:
            draft = Path(folder, target.name)
            with draft.open("wb+") as file:
                check(lib.timesync_export(self._handle(), file.fileno(), names, len(names),
                                          *stretch), os.fspath(path))
                os.fsync(file)
            draft.replace(target)


def _open(opener: Any, path: StrPath | None) -> Session:
    handle, name = _SessionHandle(), None if path is None else os.fspath(path)
    check(opener(None if name is None else text(os.fsencode(name), "the path"), handle),
          name)
    return Session(handle)


def connect(runtime_dir: StrPath | None = None) -> Session:
    """Uses this host's daemon: the one in $TIMESYNC_RUNTIME_DIR, or else in the default place."""
    return _open(lib.timesync_connect, runtime_dir)


def open_file(path: StrPath) -> Session:
    """Uses a calibration file, from Session.export(), `timesync export` or `timesync fit`."""
    try:
        return _open(lib.timesync_open_file, path)
    except BadFileError as error:
        if error.errno == errno.ENOEXEC:
            error.strerror = "not a calibration file; `timesync export` makes one, also of a store"
        raise
