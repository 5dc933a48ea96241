"""The daemon's settings, seen through --check-config."""

import os
import re
import subprocess

import pytest
from harness import DAEMON, SOURCE

SAMPLE = SOURCE / "systemd" / "timesync.conf"
CLEAN = """\
# Two simulated devices
[daemon]
period = 0.5
history_max_age = 36h

[device host]

[device sim]
name = first
hz = 1000

[device sim]
name = second
"""
CLEAN_DEVICES = """
[device host]

[device sim]
name = first
hz = 1000

[device sim]
name = second
"""


def daemon(*args, env=None):
    return subprocess.run([DAEMON, *args], capture_output=True, text=True, errors="replace",
                          env={**os.environ, **(env or {})}, timeout=60)


@pytest.fixture
def check(tmp_path):
    def run(text, *args, env=None):
        path = tmp_path / "t.conf"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return daemon("--config", path, "--check-config", *args, env=env)
    return run


def settings(done):
    assert done.returncode == 0, done.stderr
    return dict(line.split(" = ") for line in done.stdout.split("\n\n")[0].splitlines()[1:])


def refusal(done):
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


def test_defaults():
    done = daemon("--config", os.devnull, "--check-config",
                  env={"STATE_DIRECTORY": "/state:/other", "TIMESYNC_RUNTIME_DIR": "/meet"})
    assert settings(done) == {
        "period": "1s", "min_period": "0.1s", "history_max_age": "604800s",
        "history_max_size": str(2**30), "store": "/state/timesync.db", "runtime_dir": "/meet"}
    assert "[device host]" in done.stdout and "[device sim]" not in done.stdout


@pytest.mark.parametrize("state_home, store", [
    ("/xdg", "/xdg/timesync/timesync.db"),
    ("relative", "/home/u/.local/state/timesync/timesync.db")])
def test_default_store_outside_systemd(check, state_home, store):
    done = check("", env={"STATE_DIRECTORY": "", "XDG_STATE_HOME": state_home, "HOME": "/home/u"})
    assert settings(done)["store"] == (store if os.geteuid() else "/var/lib/timesync/timesync.db")


def test_sample_states_the_defaults_and_valid_examples(check):
    defaults = check("")
    assert check(SAMPLE.read_text()).stdout == defaults.stdout
    uncommented = check(re.sub(r"(?m)^#(?=\S)", "", SAMPLE.read_text()))
    assert settings(uncommented) == settings(defaults)
    assert "name = trainer" in uncommented.stdout


def test_file_is_applied_and_its_printed_form_reads_back(check):
    done = check(CLEAN)
    assert (settings(done)["period"], settings(done)["history_max_age"]) == ("0.5s", "129600s")
    assert done.stdout.endswith(CLEAN_DEVICES)
    assert check(done.stdout).stdout == done.stdout


def test_command_line_beats_file(check):
    done = check(CLEAN + "[daemon]\nstore = /a\nruntime_dir = /b\n", "--period", "0.02",
                 "--store", "/c", "--runtime-dir=/d", "--device", "sim:name=only")
    assert settings(done) == {
        "period": "0.02s", "min_period": "0.02s", "history_max_age": "129600s",
        "history_max_size": str(2**30), "store": "/c", "runtime_dir": "/d"}
    assert done.stdout.endswith("/d\n\n[device sim]\nname = only\n")


@pytest.mark.parametrize("key, written, meant", [
    ("period", "10ms", "0.01s"), ("period", "2 s", "2s"), ("period", "1.5min", "90s"),
    ("history_max_age", "30 days", "2592000s"), ("history_max_size", "2G", str(2**31)),
    ("history_max_size", "500 MB", "500000000"), ("history_max_size", "1.5MiB", "1572864"),
    ("period", "30m", "1800s"), ("period", "5e2MS", "0.5s"), ("store", "/x" * 200, "/x" * 200),
    ("store", "/a b/c#d;e", "/a b/c#d;e")])
def test_values(check, key, written, meant):
    assert settings(check(f"[daemon]\n{key} = {written}\n"))[key] == meant


SAVED_FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte order mark": "\ufeff" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "indented keys": re.sub(r"(?m)^(?=\w)", "\t", CLEAN),
    "trailing blanks": CLEAN.replace("\n", " \t\n"),
    "comments after values": CLEAN.replace("\n", " # why\n"),
    "semicolon comments": CLEAN.replace("\n", "\t; why\n"),
    "long comment": "#" + "x = 1 " * 1000 + "\n" + CLEAN,
    "latin-1 comment": ("# café\n" + CLEAN).encode("latin-1"),
    "quoted values": re.sub(r"= (.*)", r'= "\1"', CLEAN),
    "capitals": re.sub(r"(?m)^(\w+|\[.*)", lambda found: found[0].upper(), CLEAN),
    "roomy headings": CLEAN.replace("[", "[ ").replace("]", " ]"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "colons": CLEAN.replace(" = ", ": "),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_file_as_people_save_it(check, form):
    assert check(SAVED_FORMS[form]).stdout == check(CLEAN).stdout != ""


@pytest.mark.parametrize("text, line, cause", [
    ("period = 1", 1, "in no section"),
    ("\r\n\r\n[deamon]", 3, "unknown section [deamon]"),
    ("[]", 1, "is not a [section]"),
    ("[daemon", 1, "is not a [section]"),
    ("[daemon] period = 2", 1, "is not a [section]"),
    ("[daemon]\nperiod 2", 2, "KEY = VALUE"),
    ("[daemon]\nperoid = 2", 2, 'no key "peroid"'),
    ("[daemon]\nperiod = 1\n\nperiod = 2", 4, "twice"),
    *((f"[daemon]\nperiod = {value}", 2, "from 10ms to 1h")
      for value in ("", "s", "0.009", "-1", "nan", "inf", "0.5.", "61m", "2 h")),
    ("[daemon]\nhistory_max_age = 7", 2, "with its unit"),
    ("[daemon]\nhistory_max_size = 500", 2, "from 1MiB"),
    ("[daemon]\nstore = here.db", 2, "starts with /"),
    ("[daemon]\nstore = /" + "x" * 4096, 2, "longer than 4095 bytes"),
    ("[device]", 1, "[device DRIVER]"),
    ("[device sim:name=a]", 1, "[device DRIVER]"),
    ("[device gpu]", 1, "no driver 'gpu'"),
    ("[device sim]\ncolour = red", 2, "no option 'colour'"),
    ("[device sim]\nbits = 65", 2, "from 8 to 64"),
    ("[device sim]\nname = a\n[device host]\nname = a", 3, "two devices are named 'a'"),
    ("[device host]\n[device host]\nbits = 32\n[daemon]", 2, "two devices are named 'host'"),
    ("[device sim]\n[device sim]\n[device host]\nname = sim1", 3, "named 'sim1'"),
    pytest.param("[device sim]\n" * 769, 769, "more than 768 devices", id="many devices"),
    ("[daemon]\n\x1b[2J = 1", 2, r"\x1b[2j")])
def test_error_gives_file_line_and_cause(check, text, line, cause):
    message = refusal(check(text))
    assert f"/t.conf:{line}: " in message and cause in message


def test_unreadable_files_are_refused(check, tmp_path):
    assert "save it as UTF-8" in refusal(check(CLEAN.encode("utf-16")))
    assert "over 1 MiB" in refusal(check("#\n" * 2**20))
    assert "No such file" in refusal(daemon("--check-config", "--config", tmp_path / "none"))
    assert "Is a directory" in refusal(daemon("--check-config", "--config", tmp_path))


@pytest.mark.parametrize("args, cause", [
    (["--bogus"], 'unknown argument "--bogus"'),
    (["stray", "--period", "1"], 'unknown argument "stray"'),
    (["--period"], "--period needs a value"),
    (["--period", "0"], "from 10ms"),
    (["--store", ""], "--store needs a path"),
    (["--device", "sim:hz=0"], "--device sim:hz=0: hz must be")])
def test_bad_command_line(check, args, cause):
    assert cause in refusal(check("", *args))


def test_version():
    assert re.fullmatch(r"accel-timesyncd \d+\.\d+\.\d+\n", daemon("--version").stdout)
