"""Runs the commands of docs/walkthroughs.md as they are written."""

import contextlib
import csv
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE_S, SOURCE, cli

SECTIONS = {
    section.split("\n")[0]: "".join(re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S))
    for section in (SOURCE / "docs/walkthroughs.md").read_text().split("\n## ")[1:]}
ISO = r"\d{4}-\d\d-\d\dT[\d:.]{18}Z"


def check_batch(printed, folder):
    assert "Sound" in printed
    events = json.loads((folder / "job.json").read_text())["traceEvents"]
    starts = {event["id"]: event for event in events if event["ph"] == "s"}
    ends = [event for event in events if event["ph"] == "f"]
    assert len(starts) == len(ends) == 400 and len({event["pid"] for event in ends}) == 2
    assert all(float(starts[end["id"]]["ts"]) < float(end["ts"]) for end in ends)
    for trace in ("rank0.json", "rank1.json"):
        cli("trace", "check", folder / "traces" / trace)


def check_profiler(printed, folder):
    anchored, retimed = map(int, re.findall(r"(\d+) of 200 flows", printed))
    assert anchored > 0 and retimed == 0 and "check failed" in printed


def check_job(printed, folder):
    lines = (folder / "timed.csv").read_text().splitlines()
    rows = [{key: int(value) for key, value in row.items()} for row in csv.DictReader(lines)]
    assert len(rows) == 200
    assert all(row["launch_ns"] < row["start_time_ns"] < row["end_time_ns"] for row in rows)
    assert "</svg>" in (folder / "drift.svg").read_text()


def check_firmware(printed, folder):
    line = r" \[\d+\] sensor ready\n"
    assert re.fullmatch(f"({ISO}{line}){{3}}({ISO} {ISO} {ISO}{line}){{3}}", printed)


CHECKS = {"From a batch script to a merged trace": check_batch,
          "A profiler author": check_profiler, "An engineer converting after the job": check_job,
          "A firmware engineer": check_firmware}


@pytest.mark.parametrize("title", [title for title in SECTIONS if title != "Set-up"])
def test_walkthrough(title):
    # Not tmp_path: the path of a socket must be short.
    with tempfile.TemporaryDirectory() as top:
        Path(top, "build").symlink_to(BUILD)
        with subprocess.Popen(["bash", "-ec", SECTIONS["Set-up"] + SECTIONS[title] + "wait\n"],
                              cwd=top, env={**os.environ, "TMPDIR": top}, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              start_new_session=True) as shell:
            try:
                printed, errors = shell.communicate(timeout=2 * PATIENCE_S)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        # Only merge has something to say on standard error: a line for each rank.
        assert (shell.returncode, re.sub(r"(?m)^rank\d \(.*\n", "", errors)) == (0, "")
        [folder] = Path(top).glob("tmp.*")
        CHECKS[title](printed, folder)
