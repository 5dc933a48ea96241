"""The header, the version script and the manual pages describe the same product."""

import re
import subprocess

from harness import DAEMON, SOURCE

MAN = SOURCE / "docs" / "man"


def prototypes(text):
    found = re.findall(r"^(?:TIMESYNC_HOT )?(\w[\w *]*timesync_\w+\([^;{]*\));", text, re.MULTILINE)
    return {" ".join(prototype.split()) for prototype in found}


def declared():
    return prototypes((SOURCE / "include" / "timesync.h").read_text())


def declared_names():
    return {re.search(r"(\w+)\(", prototype)[1] for prototype in declared()}


def daemon_says(*args):
    return subprocess.run([DAEMON, *args], check=True, text=True, capture_output=True).stdout


def test_version_script_lists_every_function_of_the_header():
    script = (SOURCE / "lib" / "libtimesync.map").read_text()
    assert "timesync_connect" in declared_names()
    assert set(re.findall(r"(timesync_\w+);", script)) == declared_names()


def test_library_page_names_only_calls_of_the_header():
    page = (MAN / "libtimesync.3.scd").read_text()
    assert set() < set(re.findall(r"(timesync_\w+)\*?\(", page)) <= declared_names()


def test_daemon_page_gives_every_option():
    page = (MAN / "accel-timesyncd.8.scd").read_text()
    assert (set(re.findall(r"(?m)^\*(--[\w-]+)\*", page)) ==
            set(re.findall(r"(?m)^  (--[\w-]+)", daemon_says("--help"))) != set())


def test_settings_page_gives_every_key():
    page = (MAN / "timesync.conf.5.scd").read_text()
    of_daemon = re.findall(r"(\w+) = ", daemon_says("--config", "/dev/null", "--check-config"))
    of_devices = re.findall(r"(?m)^  (\w+)", daemon_says("--help").split("\n\n")[2])
    assert sorted(re.findall(r"(?m)^\*(\w+)\*", page)) == sorted(of_daemon + of_devices)
