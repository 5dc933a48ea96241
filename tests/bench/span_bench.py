"""Usage: span_bench.py BUILD RUNTIME_DIR STORE DAEMON_PID, with the device "host" tracked.

Prints nanoseconds of processor time for each span, the daemon's and its client's together, as
run.py reads them. Recording counts until the store has given every span its settled time.
"""

import contextlib
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import timesync

COUNT = 1_000_000
BUILD, RUNTIME_DIR, STORE = map(Path, sys.argv[1:4])
DAEMON_CLOCK = (~int(sys.argv[4]) << 3) | 2
os.environ["TIMESYNC_RUNTIME_DIR"] = str(RUNTIME_DIR)


def spent_s() -> float:
    times = os.times()
    return (time.process_time() + times.children_user + times.children_system
            + time.clock_gettime(DAEMON_CLOCK))


@contextlib.contextmanager
def timed(name: str, count: int) -> Iterator[None]:
    start_s = spent_s()
    yield
    print(f"{name}\t{(spent_s() - start_s) * 1e9 / count}", flush=True)


def settle(host: timesync.Device) -> None:
    host.settle()
    with contextlib.closing(sqlite3.connect(f"file:{STORE}?mode=ro", uri=True)) as store:
        while store.execute("SELECT 1 FROM span_batches WHERE pending LIMIT 1").fetchall():
            time.sleep(0.05)


def bare_insert() -> None:
    """The same rows from within SQLite: no client, no times, one commit."""
    with contextlib.closing(sqlite3.connect(STORE.with_name("bare.db"))) as bare:
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                           "CREATE TABLE spans (id INTEGER PRIMARY KEY, a, b, c, name, track)")
        with timed("bare insert", COUNT), bare:
            bare.execute("WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
                         " INSERT INTO spans SELECT i, (1 << 57) + i, (1 << 43) + i, 900,"
                         " 'attention', 'stream' FROM n", (COUNT,))


def cli(*args: str | Path) -> None:
    subprocess.run([BUILD / "cli/timesync", *args], stdout=subprocess.DEVNULL, check=True)


def record_from_python(host: timesync.Device) -> None:
    begins = range(host.host_ticks() - COUNT // 4, host.host_ticks())[:COUNT // 4]
    with timed("python columns", len(begins)):
        host.record_spans("attention", begins, begins, correlation_id=begins, track="stream")
        settle(host)
    with timed("python with", COUNT // 4):
        with host.span_recorder() as recorder:
            for number in range(COUNT // 4):
                with recorder.span("attention", number):
                    pass
        settle(host)
    with timed("mark", 2000):
        for number in range(1, 2001):
            host.mark(number, host.host_ticks(), "attention")
        host.settle()


def main() -> None:
    host = timesync.connect().device("host")
    bare_insert()
    with timed("c", COUNT):
        subprocess.run([BUILD / "tests/spans/record-spans", str(os.getuid()), "host"], check=True,
                       input=f"{COUNT} {1 << 57} 0 900 stream attention\n", text=True)
        settle(host)
    with timed("list", COUNT):
        cli("spans")
    with timed("list json", COUNT):
        cli("spans", "--json")
    with timed("find", 1):
        cli("spans", "--id", str((1 << 57) + COUNT // 2))
    with timed("export", COUNT):
        cli("export", "--output", STORE.with_name("spans.cal"))
    with timed("trace export", COUNT):
        cli("trace", "export", "--output", os.devnull)
    with contextlib.closing(sqlite3.connect(f"file:{STORE}?mode=ro", uri=True)) as store:
        with timed("select", COUNT):
            for _ in store.execute("SELECT * FROM spans"):
                pass
    record_from_python(host)


if __name__ == "__main__":
    main()
