"""The built library against the real daemon, and as the linker sees it."""

import os
import re
import signal
import subprocess

import pytest
from harness import BUILD

LIBRARY = BUILD / "lib" / "libtimesync.so"


def run(daemon, program, *args):
    return subprocess.run([BUILD / program, *args], env={**os.environ, **daemon.env}, text=True,
                          capture_output=True, timeout=150)


def output_of(*command):
    return subprocess.run(command, text=True, capture_output=True, check=True).stdout


def test_ids_marks_and_clocks(start_daemon):
    done = run(start_daemon("--device", "host", "--device", "sim"), "tests/lib/live_client")
    assert done.returncode == 0, done.stdout + done.stderr


def test_many_threads_and_unloaded_plugins(start_daemon):
    done = run(start_daemon("--device", "host"), "tests/lib/host_program",
               BUILD / "tests/lib/libplugin.so")
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_takes_32_bytes_of_static_tls_at_most():
    segments = re.findall(r"(?m)^  TLS +(?:\S+ +){4}(\S+)", output_of("readelf", "-lW", LIBRARY))
    assert [int(size, 16) <= 32 for size in segments] == [True]


def test_the_example_agrees_with_clock_gettime(start_daemon):
    done = run(start_daemon("--device", "host"), "examples/convert")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("how, words", [(signal.SIGSTOP, "in time"),
                                        (signal.SIGKILL, "not running")])
def test_no_call_waits_for_ever(start_daemon, how, words):
    daemon = start_daemon("--device", "host").wait_until_usable("host")
    daemon.process.send_signal(how)
    done = run(daemon, "examples/convert")
    daemon.kill()
    assert done.returncode == 1 and words in done.stderr


def test_it_needs_only_libc():
    needed = re.findall(r"NEEDED.*\[(.*?)[.-]", output_of("readelf", "-d", LIBRARY))
    assert set(needed) - {"ld", "libasan", "libubsan", "libtsan"} == {"libc"}


def test_static_linking_sees_only_the_public_names():
    names = output_of("nm", "-gj", "--defined-only", LIBRARY.with_suffix(".a")).split()
    assert "timesync_connect" in names
    assert [name for name in names if not name.startswith("timesync")] == []
