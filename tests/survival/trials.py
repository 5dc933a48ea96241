"""What the survival tests share: other users, settled answers, and ways to hurt a daemon."""

import contextlib
import errno
import os
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, CLI, DAEMON, PATIENCE_S, cli, wait_for
from protocol import Client, Refused

# Its ticks are CLOCK_MONOTONIC_RAW. The jitter makes every knot bend the timeline a little.
DUT = ("--device", "sim:name=dut,hz=1e9,jitter=2e-5")
ALICE, BOB = 64001, 64002
ENODATA = -errno.ENODATA
IS_SANITIZED = any(name in DAEMON.read_bytes() for name in (b"__asan_init", b"__tsan_init"))

needs_users = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@contextlib.contextmanager
def as_user(uid):
    """Does nothing unless the tests run as root."""
    if os.geteuid() != 0:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    os.setgroups([])
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)


def connect(daemon, uid=0):
    with as_user(uid):
        return Client(daemon.runtime_dir)


def cli_as(uid, daemon, *args):
    """The build may lie where only root can look, so the user runs a copy."""
    copy = shutil.copy(CLI, daemon.runtime_dir.parent)
    return subprocess.run([copy, *map(str, args)], user=uid, group=uid, extra_groups=[], text=True,
                          env={**os.environ, **daemon.env}, capture_output=True, check=True).stdout


def unprivileged(program, folder):
    """Arguments for Popen under which permissions bind. Root gives away the folder."""
    if os.geteuid() != 0:
        return {}
    # The build may lie where only root can look.
    copy = shutil.copy(program, folder)
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, ALICE, ALICE)
    return dict(executable=copy, user=ALICE, group=ALICE, extra_groups=[])


def settle(daemon, device="dut"):
    with connect(daemon) as client:
        return client.settle(device)


def new_ticks(daemon, knots=4):
    """Values that have just been settled, spread over several knots."""
    with connect(daemon) as client:
        marks = [client.settle("dut").start_ticks for _ in range(knots)]
    return list(range(marks[0] + 1, marks[-1], (marks[-1] - marks[0]) // 40))


def socket_answers(daemon, ticks):
    """For each value its settled time and bounds, or its error."""
    with connect(daemon) as client:
        times = [found for at in range(0, len(ticks), 2048)
                 for found in client.convert("dut", ticks[at:at + 2048])]
    assert all(found.status or found.settled for found in times)
    return [found.status or (found.ns, found.earliest_ns, found.latest_ns) for found in times]


def parse_answers(text):
    return ["error" not in line and tuple(map(int, line.split())) for line in text.splitlines()]


def library_answers(daemon, ticks):
    return parse_answers(daemon.cli("convert", "--device", "dut", "--bounds", *ticks).stdout)


def file_answers(path, ticks, device="dut"):
    done = cli("convert", "--device", device, "--bounds", "--file", path, check=False,
               stdin="\n".join(map(str, ticks)))
    return parse_answers(done.stdout)


def wait_until_stored(daemon, ticks, answers):
    wait_for(lambda: file_answers(daemon.store, ticks) == answers, "the store to give the answers")


def query(store, sql, *parameters):
    with contextlib.closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True, timeout=30)) as db:
        return db.execute(sql, parameters).fetchall()


@contextlib.contextmanager
def transaction(store, begin):
    """Another program in the middle of a transaction on the store."""
    with contextlib.closing(sqlite3.connect(store, isolation_level=None, timeout=30)) as db:
        db.execute(begin)
        db.execute("SELECT count(*) FROM knots").fetchall()
        yield db


@contextlib.contextmanager
def witnessed(daemon, program=BUILD / "tests/survival/witness"):
    """Runs witness.c throughout. The lists then hold what it was promised, by kind."""
    promised = {"answer": [], "id": [], "mark": []}
    path = daemon.log_path.with_name("promises")
    with path.open("w") as out, subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=out,
            env={**os.environ, **daemon.env}) as witness:
        wait_for(lambda: path.stat().st_size, "the witness to start")
        yield promised
        witness.stdin.close()
        assert witness.wait(PATIENCE_S) == 0
    for kind, *numbers in map(str.split, path.read_text().splitlines()):
        promised[kind].append(tuple(map(int, numbers)))


def store_problem(daemon):
    return daemon.status()["host"]["store_problem"] or ""


def wipe_runtime_dir(daemon):
    shutil.rmtree(daemon.runtime_dir)


def assert_disjoint(leases):
    ordered = sorted((lease.first_id, lease.count) for lease in leases)
    assert all(first > 0 and count > 0 for first, count in ordered)
    assert all(a + count <= b for (a, count), (b, _) in zip(ordered, ordered[1:]))


def assert_small(daemon):
    """A sanitizer's own memory would swamp the daemon's."""
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    peak_kib = int(status.split("VmHWM:")[1].split()[0])
    print(f"peak resident memory: {peak_kib} KiB")
    assert IS_SANITIZED or peak_kib * 1024 < 32e6


def reading():
    """Of a counter that is CLOCK_MONOTONIC_RAW."""
    return time.time_ns(), time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW), time.time_ns()


def push_until_usable(client, name):
    def push():
        client.push(name, [reading() for _ in range(8)])
        return client.devices()[name].state in (2, 3)

    wait_for(push, f"{name} to be tracked")


def try_push(client, name):
    """False if the daemon is busy."""
    try:
        client.push(name, [reading(), reading()])
    except Refused as refusal:
        assert str(refusal) == "EBUSY"
        return False
    return True


def push_quickly(daemon, name, bursts):
    """Each burst leaves a knot."""
    with connect(daemon, BOB) as client:
        client.register(name)
        push_until_usable(client, name)
        for _ in range(bursts):
            wait_for(lambda: try_push(client, name), "the daemon to take a push")
        return client.dev_time_info(name)
