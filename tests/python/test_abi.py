"""The binding's copy of timesync.h, against the header itself."""

import ctypes
import errno
import re
import subprocess

import timesync
from harness import SOURCE
from timesync import _abi, _errors

HEADER = SOURCE / "include" / "timesync.h"
# The binding has these through timesync_convert(), its batch form, and the State enum.
COVERED_OTHERWISE = {"to_realtime", "to_realtime_batch", "state_name"}


def c_name(python_name):
    return "timesync" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), python_name)


def facts():
    for name, kind in vars(_abi).items():
        if hasattr(kind, "_fields_") and not name.startswith("_"):
            struct = f"struct {c_name(name)}"
            yield f"sizeof({struct}) == {ctypes.sizeof(kind)}"
            for field, _ in kind._fields_:
                place = getattr(kind, field)
                yield f"offsetof({struct}, {field}) == {place.offset}"
                yield f"sizeof((({struct} *)0)->{field}) == {place.size}"
    prefixes = {timesync.State: "TIMESYNC_STATE_", timesync.RateSource: "TIMESYNC_RATE_FROM_",
                timesync.KnotFlags: "TIMESYNC_KNOT_", timesync.MarkKind: "TIMESYNC_MARK_",
                timesync.CandidateKind: "TIMESYNC_CANDIDATE_", timesync.Clock: "CLOCK_"}
    for members, prefix in prefixes.items():
        yield from (f"{prefix}{member.name} == {member.value}" for member in members)
    for flag in ("NEAR", "NEAR_NOW", "ANY_EPOCH", "PREDICTED"):
        yield f"TIMESYNC_{flag} == {getattr(_abi, flag)}"


def test_layouts_and_constants_match():
    checks = "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts())
    assert "struct timesync_dev_time_info" in checks
    subprocess.run(["cc", "-fsyntax-only", "-include", "time.h", "-include", HEADER, "-xc", "-"],
                   input=checks, text=True, check=True)


def test_every_function_is_bound_with_its_arguments():
    code = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.S)
    declared = {name: 0 if arguments == "void" else arguments.count(",") + 1
                for name, arguments in re.findall(r"timesync_(\w+)\(([^)]*)\);", code)
                if name not in COVERED_OTHERWISE}
    assert {name: len(arguments) for name, arguments in _abi.ARGUMENTS.items()} == declared


def test_every_documented_error_has_a_named_exception():
    for name in set(re.findall(r"-(E[A-Z]+)\b", HEADER.read_text())):
        error = _errors.error_for(-getattr(errno, name))
        assert type(error) is not timesync.TimesyncError, name
        assert type(error).__name__ in timesync.__all__
