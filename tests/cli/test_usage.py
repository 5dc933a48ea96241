"""Help, mistakes on the command line, the man page and completion."""

import os
import re
import subprocess

import pytest
from harness import CLI, SOURCE, cli


def commands():
    names = re.findall(r"^  ([a-z]+) ", cli("--help").stdout, re.MULTILINE)
    names.remove("trace")
    return [*names, "trace check", "trace export", "trace merge", "trace repair", "trace retime"]


def options(text):
    return set(re.findall(r"^(?:  |\*)(--[a-z-]+)", text, re.MULTILINE))


def complete(*words):
    script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _timesync;'
              'echo "${COMPREPLY[@]}"')
    return subprocess.check_output(["bash", "-c", script, "bash", SOURCE / "cli/completion.bash",
                                    CLI, *words], text=True).split()


def test_the_man_page_has_every_command_and_option():
    _, *parts = re.split(r"^#+ (.*)\n", (SOURCE / "docs/man/timesync.1.scd").read_text(),
                         flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2]))
    for command in commands():
        offered = options(cli(*command.split(), "--help").stdout)
        assert options(sections[command]) <= offered, command
        assert offered <= options(sections[command] + sections["COMMON OPTIONS"]), command


@pytest.mark.parametrize("spelling", ["--version", "-V", "version"])
def test_version(spelling):
    assert re.fullmatch(r"timesync \d+\.\d+\.\d+\n", cli(spelling).stdout)


def test_the_spellings_that_people_guess_work(steady, tmp_path):
    assert cli("help", "trace", "check").stdout == cli("trace", "check", "--help").stdout
    steady.cli("history", "-d", "dut", "-o", tmp_path / "out", "--from", "2026-03-01T12:05:00Z")
    guessed = steady.cli("history", "dut", "--from", "2026-03-01 12:05:00 UTC")
    assert guessed.stdout == (tmp_path / "out").read_text()
    table = f"t\n{steady.ticks(5)}\n"
    assert (steady.cli("convert", "--column", "t", stdin=table).stdout ==
            steady.cli("convert", "--csv", "--column", "t", stdin=table).stdout)


@pytest.mark.parametrize("args, cause", [
    ("", "Usage:"),
    ("covert", "no command 'covert'"),
    ("status --jsno", "no option '--jsno'"),
    ("status --json=1", "takes no value"),
    ("status extra", "unexpected argument 'extra'"),
    ("export job.cal", "--output FILE"),
    ("--runtime-dir run status", "after the command"),
    ("convert -5", "never negative"),
    ("history -d a b", "one device"),
    ("fit --hz 50MHz", "no unit"),
    ("convert --device", "needs a value"),
    ("convert --format hex", "one of ns|iso"),
    ("convert --format iso --clock raw", "only the realtime clock"),
    ("convert --near yesterday", "give now"),
    ("convert --csv", "--column"),
    ("history --from now --to -1h", "later than"),
    ("export", "--output"),
    ("release", "DEVICE"),
    ("id 1.8E+18", "is no ID"),
])
def test_a_mistake_is_named(tmp_path, args, cause):
    done = cli(*args.split(), env={"TIMESYNC_RUNTIME_DIR": str(tmp_path)}, check=False)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_a_missing_daemon_or_a_wrong_file_is_named(steady, tmp_path):
    (tmp_path / "text").write_text("ticks\n" * 200)
    (tmp_path / "cut").write_bytes(steady.path.read_bytes()[:-100])
    for args, cause in ((["--runtime-dir", tmp_path], f"not running in {tmp_path}"),
                        (["--file", tmp_path / "none"], os.strerror(2)),
                        (["--file", tmp_path / "text"], "neither a calibration file nor a store"),
                        (["--file", tmp_path / "cut"], "damaged")):
        done = cli("convert", *args, 1, check=False)
        assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr


def test_completion_offers_commands_options_and_values(steady):
    assert complete("co") == ["convert"]
    assert complete("convert", "--bo") == ["--bounds"]
    assert complete("convert", "--format", "") == ["ns", "iso"]
    assert complete("convert", "--clock", "=", "m") == ["monotonic"]
    assert complete("plot", "--file", str(steady.path)[:-2]) == [str(steady.path)]
    assert complete("plot", "--file", steady.path, "--device", "") == ["dut"]
    assert complete("trace", "") == ["check", "export", "merge", "repair", "retime"]
    assert complete("trace", "check", "--js") == ["--json"]
