"""sql_bench.py BUILD_DIR: a million ticks in SQL beside `ticks * 2`, in CPU ns a row.

Every result is also compared with the CLI's.
"""

import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = 1_000_000
START_NS, SECOND, SECONDS = 1_800_000_000 * 10**9, 10**9, 3600
DEVICES = [f"npu{index}" for index in range(8)]
EXPRESSIONS = {
    "ticks * 2": "ticks * 2",
    "timesync_ns": "timesync_ns('npu0', ticks)",
    "timesync_ns with a near time": "timesync_ns('npu0', ticks, near)",
    "timesync_ns of 8 devices": "timesync_ns(device, ticks)",
}


def make_calibration(cli: Path, folder: Path) -> Path:
    """An hour of eight counters."""
    readings = "before_ns,ticks,after_ns\n" + "".join(
        f"{START_NS + ns - 500},{2**50 + ns + ns // 50_000},{START_NS + ns + 500}\n"
        for ns in range(0, SECONDS * SECOND, SECOND))
    for name in DEVICES:
        subprocess.run([cli, "fit", "--device", name, "--hz", "1e9", "--output", folder / name],
                       input=readings, text=True, check=True, capture_output=True)
    subprocess.run([cli, "export", *(f"--file={folder / name}" for name in DEVICES),
                    "--output", folder / "all.cal"], check=True)
    return folder / "all.cal"


def cost_ns(db: sqlite3.Connection, query: str) -> float:
    start_ns = time.process_time_ns()
    db.execute(query).fetchall()
    return (time.process_time_ns() - start_ns) / ROWS


def measure(build: Path) -> dict[str, float]:
    """Keys are ORDER/USE/EXPRESSION."""
    times: dict[str, float] = {}
    offsets = [random.randrange(SECOND, (SECONDS - 2) * SECOND) for _ in range(ROWS)]
    with tempfile.TemporaryDirectory() as folder:
        calibration = make_calibration(build / "cli/timesync", Path(folder))
        for order, column in (("sorted", sorted(offsets)), ("shuffled", offsets)):
            db = sqlite3.connect(":memory:")
            db.enable_load_extension(True)
            db.load_extension(str(build / "cli/sql/timesync.so"))
            db.execute("SELECT timesync_open(?)", [str(calibration)])
            db.execute("CREATE TABLE task (device TEXT, ticks INTEGER, near INTEGER)")
            db.executemany("INSERT INTO task VALUES (?, ?, ?)",
                           ((random.choice(DEVICES), 2**50 + ns, START_NS + ns) for ns in column))
            printed = subprocess.run(
                [build / "cli/timesync", "convert", "--file", calibration, "--device", "npu0"],
                input="\n".join(str(2**50 + ns) for ns in column), text=True, check=True,
                capture_output=True).stdout
            rows = db.execute("SELECT timesync_ns('npu0', ticks) FROM task")
            assert [ns for ns, in rows] == list(map(int, printed.split()))
            for _ in range(3):
                for name, expression in EXPRESSIONS.items():
                    for use, query in (("rows", expression), ("max", f"max({expression})")):
                        key, ns = f"{order}/{use}/{name}", cost_ns(db, f"SELECT {query} FROM task")
                        times[key] = min(ns, times.get(key, ns))
    return times


if __name__ == "__main__":
    for label, cost in measure(Path(sys.argv[1])).items():
        print(f"{label}\t{cost}")
