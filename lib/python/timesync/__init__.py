"""Turns a device's counter values into host time, with a bound.

    with timesync.connect() as session:
        device = session.device("ascend0")
        device.settle()
        ns = device.to_realtime(ticks)
"""

from . import _abi
from ._device import Cursor, Device
from ._errors import (AmbiguousError, BadFileError, BadStampError, ClosedError, ConversionError,
                      DaemonNotRunningError, DeviceFailingError, HistoryLostError,
                      InvalidArgumentError, LimitError, NewerVersionError, NoSpaceError,
                      NotFoundError, NotPermittedError, NotSampledError, NotSupportedError,
                      OutOfRangeError, ProtocolError, RestartedError, StaleError, TimedOutError,
                      TimesyncError, UnknownDeviceError)
from ._ids import current_correlation_id, external_id, pop_external_id, push_external_id
from ._records import (Candidate, CandidateKind, Clock, DevTimeInfo, DeviceInfo, EpochInfo,
                       EventSample, HostInfo, KnotFlags, Lease, Mark, MarkKind, Query, RateSource,
                       Reading, State, Time, Times)
from ._session import Session, connect, open_file
from ._spans import Span, SpanRecorder
from ._stamps import Stamps

__version__: str = _abi.lib.timesync_version().decode()

# What a bad element becomes when strict is false. As datetime64[ns], it is NaT.
NO_TIME = _abi.INT64_MIN
NO_TICKS = _abi.UINT64_MAX

__all__ = [
    "AmbiguousError", "BadFileError", "Candidate", "CandidateKind", "Clock", "ClosedError",
    "ConversionError", "Cursor", "DaemonNotRunningError", "DevTimeInfo", "Device",
    "DeviceFailingError", "DeviceInfo", "EpochInfo", "EventSample", "HistoryLostError", "HostInfo",
    "InvalidArgumentError", "KnotFlags", "Lease", "LimitError", "Mark", "MarkKind", "NO_TICKS",
    "NO_TIME", "NewerVersionError", "NoSpaceError", "NotFoundError", "NotPermittedError",
    "NotSampledError", "NotSupportedError", "OutOfRangeError", "ProtocolError", "Query",
    "RateSource", "Reading", "RestartedError", "Session", "StaleError", "State", "Time",
    "TimedOutError", "Times", "TimesyncError", "UnknownDeviceError", "connect",
    "current_correlation_id", "external_id", "open_file", "pop_external_id", "push_external_id",
    "BadStampError", "Stamps",
    "Span", "SpanRecorder",
]
