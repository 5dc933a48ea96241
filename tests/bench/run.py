#!/usr/bin/python3
"""Prints the table of docs/performance.md: each piece of work, beside its baseline in this run.

Run it on an idle machine. All parts together take about half an hour.
"""

import argparse
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from cli_bench import print_row

HERE = Path(__file__).parent
RATES = {"50 MHz": 50e6, "1 GHz": 1e9, "3 GHz": 3e9}
DAY_S = 86_400
# The daemon commits more often until it has run for this long.
START_S = 480
IDLE_S = 180
# A little more than a 1 GiB store holds of each of 64 devices, so that old knots are being dropped.
FULL_STORE_S = 250_000
KNOT_BYTES = 128

Times = dict[str, float]


def show(times_ns: Sequence[float]) -> str:
    scale, unit = next((scale, unit) for scale, unit in [(1e6, "ms"), (1e3, "µs"), (1, "ns")]
                       if min(times_ns) >= scale or scale == 1)
    return " / ".join(f"{ns / scale:.3g}" for ns in times_ns) + f" {unit}"


def compare(work: str, ours: Sequence[float], name: str, baseline: Sequence[float]) -> None:
    """With several figures, the worst ratio counts."""
    cost = max(a / b for a, b in zip(ours, baseline))
    print_row(work, show(ours), f"{name}: {show(baseline)}",
              f"{cost:.2f}x the time" if cost > 1 else f"{1 / cost:.1f}x faster")


class Site:
    """A runtime directory and a store, with devices that have a history."""

    def __init__(self, build: Path, folder: Path) -> None:
        self.build = build
        self.runtime_dir = folder / "run"
        self.store = folder / "store.db"
        self.devices: list[str] = []

    def add(self, seconds: int, rates: dict[str, float]) -> None:
        subprocess.run([self.build / "tests/bench/make_history", self.runtime_dir, self.store,
                        str(seconds), *(f"{name}={hz}" for name, hz in rates.items())], check=True)
        self.devices += [f"sim:name={name},hz={hz},ppm=20,start={2**50}"
                         for name, hz in rates.items()]

    @contextlib.contextmanager
    def daemon(self) -> Iterator[tuple[int, float]]:
        """Gives its process ID, and the seconds that it took to be ready."""
        notify_path = self.store.with_name("notify")
        notify_path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.bind(str(notify_path))
            notify.settimeout(30)
            start = time.perf_counter()
            with subprocess.Popen(
                    [self.build / "daemon/accel-timesyncd", "--config", os.devnull, "--runtime-dir",
                     self.runtime_dir, "--store", self.store,
                     *(f"--device={device}" for device in self.devices)],
                    stderr=subprocess.DEVNULL,
                    env={**os.environ, "NOTIFY_SOCKET": str(notify_path)}) as process:
                try:
                    while b"READY=1" not in notify.recv(4096):
                        pass
                    notify.close()
                    yield process.pid, time.perf_counter() - start
                finally:
                    process.terminate()


def print_library_rows(times: Times) -> None:
    def each(key: str) -> list[float]:
        return [times[key]] if key in times else [times[f"dev{index}/{key}"]
                                                  for index in range(len(RATES))]

    def compare_keys(work: str, key: str, name: str, baseline: str) -> None:
        compare(work, each(key), name, each(baseline))

    for work, group, key, peer in [
            ("One conversion, ticks in order", "sorted", "ours", "mspti"),
            ("The same, with bounds", "sorted", "bounded", "mspti"),
            ("8 devices in turn", "8 devices/in turn", "ours", "mspti"),
            ("64 devices in turn", "64 devices/in turn", "ours", "mspti"),
            ("Any order over 5 s", "seconds", "ours", "mspti"),
            ("The same, with ten settles a second", "settles", "ours", "mspti"),
            ("Any order over an hour", "shuffled", "ours", "mspti"),
            ("The same, from a file", "dev0/file", "ours", "mspti"),
            ("Another clock", "raw clock", "ours", "mspti"),
            ("Any epoch", "any epoch", "ours", "mspti"),
            ("A near time for each", "patterns", "near each", "mspti"),
            ("Near now, which reads the clock", "near now", "ours", "mspti"),
            ("A batch of two", "patterns", "pair", "mspti pair"),
            ("`timesync_duration`", "patterns", "duration", "mspti pair"),
            ("`timesync_to_ticks`", "patterns", "to ticks", "mspti"),
            ("New ID", "sorted", "id", "mspti id")]:
        ours = each(f"{group}/{key}")
        calls = max(a / b for a, b in zip(ours, each(f"{group}/empty")))
        compare(f"{work} ({calls:.1f} empty calls)", ours, "mspti", each(f"{group}/{peer}"))
    compare_keys("One conversion, two threads", "ours/two threads", "mspti", "mspti/two threads")
    compare_keys("New ID, two threads", "id/two threads", "mspti", "mspti id/two threads")
    compare_keys("Batch of 4096, a tick", "sorted/batch", "tscns", "sorted/tscns")
    compare_keys("The same, with bounds", "sorted/bounded batch", "mspti", "sorted/mspti batch")
    compare_keys("The same, 8 streams", "interleaved/batch", "mspti", "interleaved/mspti batch")
    compare_keys("The same, shuffled over an hour", "shuffled/batch", "mspti", "sorted/mspti batch")
    compare_keys("Batch of 10M, a tick", "large/batch", "memcpy", "large/memcpy")
    compare_keys("1M day-old ticks over an hour, first use", "dev0/over 3600 s/old",
                 "recent ticks", "dev0/over 3600 s/recent")
    compare_keys("Socket: one conversion", "socket/convert", "echo", "socket/echo")
    compare_keys("Socket: an isolated settle", "isolated/settle", "echo", "isolated/echo")
    compare_keys("Connect, convert and close", "socket/connect", "echo", "socket/echo")


def read_times(command: Sequence[str | Path], env: dict[str, str] | None = None) -> Times:
    lines = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE,
                           env=env).stdout.splitlines()
    return {name: float(ns) for name, ns in (line.split("\t") for line in lines)}


def read_python_times(build: Path, script: str, *arguments: str | Path) -> Times:
    return read_times([sys.executable, HERE / script, *arguments],
                      {**os.environ, "PYTHONPATH": str(HERE.parents[1] / "lib/python"),
                       "LD_LIBRARY_PATH": str(build / "lib")})


def bench_library(build: Path, folder: Path) -> None:
    site = Site(build, folder)
    names = [f"dev{index}" for index in range(len(RATES))]
    site.add(DAY_S + 3600, dict(zip(names, RATES.values())))
    site.add(60, {f"turn{index}": 50e6 for index in range(64)})
    site.devices.append("host")
    with site.daemon():
        print_library_rows(read_times([build / "tests/bench/library_bench", site.runtime_dir,
                                       *names]))
        times = read_python_times(build, "python_bench.py", site.runtime_dir, names[0])
    compare("Python, one value", [times["python one"]], "a bare ctypes call", [times["c one"]])
    units = read_times([build / "tests/bench/vector_bench"])
    if narrow_ns := units.get("vector/AVX2 or NEON"):
        compare("Batch on AVX2 or NEON, a tick", [narrow_ns], "scalar", [units["vector/scalar"]])
    for form in ("into an array", "into a new array"):
        compare(f"Python, 1M elements {form}", [times[f"python {form}"]], "the C call alone",
                [times[f"c {form}"]])


def read_cpu_s(pid: int) -> float:
    """With threads that have ended."""
    return time.clock_gettime((~pid << 3) | 2)


def resident_mb(pid: int) -> float:
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) * 1024 / 1e6


def idle_site(build: Path, folder: Path, count: int, seconds: int) -> Site:
    (folder / str(count)).mkdir()
    site = Site(build, folder / str(count))
    site.add(seconds, {f"dev{index}": 50e6 for index in range(count)})
    return site


def bench_daemon(build: Path, folder: Path) -> None:
    few, many = idle_site(build, folder, 8, 3 * 3600), idle_site(build, folder, 64, FULL_STORE_S)
    store_mb = many.store.stat().st_size / 1e6
    with many.daemon() as (many_pid, start_s), few.daemon() as (few_pid, _):
        peak_mb = dict.fromkeys((few_pid, many_pid), 0.0)
        for second in range(START_S + IDLE_S):
            if second == START_S:
                before = {pid: read_cpu_s(pid) for pid in peak_mb}
            time.sleep(1)
            peak_mb = {pid: max(mb, resident_mb(pid)) for pid, mb in peak_mb.items()}
        few_cpu, many_cpu = (100 * (read_cpu_s(pid) - cpu_s) / IDLE_S
                             for pid, cpu_s in before.items())

    print_row("Daemon, 8 devices", f"{few_cpu:.3f}% of a core, {peak_mb[few_pid]:.1f} MB", "", "")
    print_row(f"Daemon, 64 devices, {store_mb:.0f} MB store",
              f"{many_cpu:.3f}%, {peak_mb[many_pid]:.1f} MB; starts in {start_s:.2f} s",
              "8 devices",
              f"{(many_cpu / 64) / (few_cpu / 8):.2f}x a device")


def bench_settles(build: Path, folder: Path) -> None:
    folder.chmod(0o755)
    site = Site(build, folder)
    site.devices.append("host")
    with site.daemon():
        times = read_python_times(build, "settle_bench.py", site.runtime_dir)
    print_row("Ten settles a second, while another user settles flat out",
              f"{show([times['median']])}; at worst {show([times['worst']])}", "", "")


def bench_disk(build: Path, folder: Path) -> None:
    """Under the default limits, in simulated time. The last quarter of each run counts."""
    for count, hours, state in [(8, 24, "filling"), (64, 8, "filling"), (8, 240, "full by age"),
                                (16, 240, "full by age"), (64, 96, "full by size")]:
        with tempfile.TemporaryDirectory(dir=folder) as own:
            found = read_times([build / "tests/bench/daemon_disk", own, str(count), str(hours)])
        written, stored, knots = (size * found["knots a day"] / 1e6 for size in (
            found["written a knot"], found["stored a knot"], KNOT_BYTES))
        print_row(f"Disk, {count} devices, {state}: {found['days kept']:.1f} days in "
                  f"{found['store'] / 1e6:.0f} MB", f"writes {written:.0f} MB a day",
                  f"knots: {knots:.0f} MB; in the file: {stored:.0f} MB",
                  f"{written / knots:.2f}x; {written / stored:.2f}x")


def bench_cli(build: Path, folder: Path) -> None:
    subprocess.run([sys.executable, HERE / "cli_bench.py", build], check=True)


def bench_traces(build: Path, folder: Path) -> None:
    subprocess.run([sys.executable, HERE / "trace_bench.py", build], check=True)


def bench_sql(build: Path, folder: Path) -> None:
    times = read_times([sys.executable, HERE / "sql_bench.py", build])
    for key, ns in times.items():
        order, use, expression = key.split("/")
        if expression != "ticks * 2":
            compare(f"SQL, 1M {order} ticks as {use}: {expression}", [ns], "ticks * 2",
                    [times[f"{order}/{use}/ticks * 2"]])


def bench_spans(build: Path, folder: Path) -> None:
    site = Site(build, folder)
    site.devices.append("host")
    with site.daemon() as (pid, _):
        subprocess.run([build / "cli/timesync", "wait", "--runtime-dir", site.runtime_dir],
                       check=True)
        times = read_python_times(build, "span_bench.py", build, site.runtime_dir, site.store,
                                  str(pid))
    for work, key in [("C", "c"), ("Python lists", "python columns"), ("`with`", "python with")]:
        print_row(f"A span into the store, from {work}", show([times[key]]),
                  f"a mark: {show([times['mark']])}; a bare INSERT: {show([times['bare insert']])}",
                  f"{1e9 / times[key]:,.0f} a second")
    for work, key in [("spans", "list"), ("spans --json", "list json"), ("export", "export"),
                      ("trace export", "trace export")]:
        compare(f"`{work}`, a span", [times[key]], "Python's SELECT", [times["select"]])
    compare("`spans --id` among 1M", [times["find"]], "a mark", [times["mark"]])


def main() -> None:
    parts = {"library": bench_library, "daemon": bench_daemon, "settles": bench_settles,
             "disk": bench_disk, "cli": bench_cli,
             "traces": bench_traces, "sql": bench_sql, "spans": bench_spans}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    print(f"Three figures in a cell are for counters of {', '.join(RATES)}.\n")
    print("| Work | Ours | Baseline | Ratio |")
    print("|---|---|---|---|", flush=True)
    for name, bench in parts.items():
        if options.only in (None, name):
            with tempfile.TemporaryDirectory(prefix="timesync-bench-") as folder:
                bench(options.build.resolve(), Path(folder))


if __name__ == "__main__":
    main()
