"""One exception for each error of the library."""

from __future__ import annotations

import errno

from ._abi import lib


class TimesyncError(OSError):
    """errno is the library's code, and filename names what the call was about."""


class ConversionError(TimesyncError):
    """A value has no time."""


class NotSampledError(ConversionError):
    """The device had not been sampled yet."""


class StaleError(ConversionError):
    """The value lies too far past the last good resync."""


class OutOfRangeError(ConversionError):
    """No part of the timeline covers the value."""


class HistoryLostError(ConversionError):
    """That stretch of history is gone, or was proved false."""


class AmbiguousError(ConversionError):
    """The value fits more than one place: give a Query with an epoch or a time."""


class RestartedError(ConversionError):
    """The counter restarted: get the device again."""


class BadStampError(ConversionError):
    """The stamp cannot be what its description says, or is out of order."""


class UnknownDeviceError(TimesyncError):
    """No device has that name."""


class DeviceFailingError(TimesyncError):
    """The device cannot be read."""


class DaemonNotRunningError(TimesyncError, ConnectionRefusedError):
    """No daemon listens in the runtime directory."""


class TimedOutError(TimesyncError, TimeoutError):
    """The daemon did not answer in time."""


class LimitError(TimesyncError):
    """A limit on requests, counters or nested external IDs is reached."""


class ProtocolError(TimesyncError):
    """The daemon's reply made no sense."""


class NotPermittedError(TimesyncError, PermissionError):
    """That belongs to another user."""


class NotFoundError(TimesyncError, FileNotFoundError):
    """There is no such file, lease or thread."""


class NoSpaceError(TimesyncError):
    """The store or the file cannot be written."""


class BadFileError(TimesyncError):
    """It is no calibration file, or it is damaged."""


class NewerVersionError(TimesyncError):
    """The file or the daemon is from a newer version."""


class NotSupportedError(TimesyncError):
    """That is not possible with this file or device."""


class InvalidArgumentError(TimesyncError, ValueError):
    """The library refused an argument."""


class ClosedError(TimesyncError, ValueError):
    """The session was closed."""


_BY_CODE: dict[int, type[TimesyncError]] = {
    errno.EAGAIN: NotSampledError,
    errno.ESTALE: StaleError,
    errno.ERANGE: OutOfRangeError,
    errno.ENODATA: HistoryLostError,
    errno.ENOTUNIQ: AmbiguousError,
    errno.EIDRM: RestartedError,
    errno.EDOM: BadStampError,
    errno.EILSEQ: BadStampError,
    errno.ENOLINK: BadStampError,
    errno.ENODEV: UnknownDeviceError,
    errno.EIO: DeviceFailingError,
    errno.ECONNREFUSED: DaemonNotRunningError,
    errno.ETIMEDOUT: TimedOutError,
    errno.EBUSY: LimitError,
    errno.EDQUOT: LimitError,
    errno.EOVERFLOW: LimitError,
    errno.EPROTO: ProtocolError,
    errno.EPERM: NotPermittedError,
    errno.EACCES: NotPermittedError,
    errno.ENOENT: NotFoundError,
    errno.ESRCH: NotFoundError,
    errno.ENOSPC: NoSpaceError,
    errno.ENOEXEC: BadFileError,
    errno.EBADMSG: BadFileError,
    errno.EPROTONOSUPPORT: NewerVersionError,
    errno.ENOTSUP: NotSupportedError,
    errno.EINVAL: InvalidArgumentError,
    errno.ENAMETOOLONG: InvalidArgumentError,
}


def error_for(result: int, subject: object = None) -> TimesyncError:
    kind = _BY_CODE.get(-result, TimesyncError)
    return kind(-result, lib.timesync_strerror(result).decode(), subject)


def check(result: int, subject: object = None) -> None:
    if result < 0:
        raise error_for(result, subject)


def closed() -> ClosedError:
    return ClosedError(errno.EBADF, "the session is closed; connect or open the file again")
