"""Recording and listing spans as a user would."""

import json
import os
import shutil
import subprocess

import pytest
from harness import BUILD, CLI

DEVICES = ("--device", "sim:name=dut,hz=1e9", "--device", "host")
ALICE, BOB = 64001, 64002

needs_users = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def record(daemon, *lines, device="dut", uid=os.geteuid(), check=True):
    """See record_spans.c for the lines."""
    return subprocess.run([BUILD / "tests/spans/record-spans", str(uid), device], check=check,
                          input="".join(line + "\n" for line in lines), text=True,
                          errors="surrogateescape", stderr=subprocess.PIPE,
                          env={**os.environ, **daemon.env})


def parse(listing):
    return [json.loads(line) for line in listing.splitlines()]


def spans(daemon, *options):
    return parse(daemon.cli("spans", "--json", *options).stdout)


def home_of(daemon, uid):
    """It has a copy of the CLI, as the build may lie where only root can look."""
    home = daemon.runtime_dir.parent / str(uid)
    if not home.exists():
        home.mkdir()
        shutil.copy(CLI, home)
        os.chown(home, uid, uid)
    return home


def cli_as(daemon, uid, *args):
    home = home_of(daemon, uid)
    return subprocess.run([home / "timesync", *args], user=uid, group=uid, extra_groups=[],
                          cwd=home, env={**os.environ, **daemon.env}, check=True, text=True,
                          stdout=subprocess.PIPE).stdout
