#!/usr/bin/python3
"""Times the CLI beside its baselines, and prints the rows of a Markdown table.

Each time is the best wall-clock time of several runs, with input in the page cache and text output
going to /dev/null. Memory is the peak resident size.
"""

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

HZ = 50_000_000
START_NS = 1_800_000_000 * 10**9
FIRST_TICKS = 10**12
HOUR_S, DAY_S = 3600, 86_400
LINES, TRACE_BYTES = 5_000_000, 200_000_000
MULTIPLY = "* 20.001 + 1.8e18"
# It leaves without freeing the objects, so that only the loading is timed.
JSON_LOAD = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"

Command = Sequence[str | int | Path]


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


@dataclass
class Bench:
    cli: Path
    folder: Path
    scale: float
    runs: int

    def measure(self, command: Command, stdin: Path = Path("/dev/null")) -> Cost:
        # GNU time, as a child of this process would count Python's memory as its own.
        memory = self.folder / "memory"
        timed = ["/usr/bin/time", "--format=%M", f"--output={memory}", *map(str, command)]
        seconds = []
        for _ in range(self.runs):
            with stdin.open() as source:
                start = time.perf_counter()
                subprocess.run(timed, stdin=source, stdout=subprocess.DEVNULL, check=True)
                seconds.append(time.perf_counter() - start)
        return Cost(min(seconds), int(memory.read_text()) * 1024 / 1e6)

    def write(self, pieces: Iterable[str]) -> Path:
        path = self.folder / "input"
        with path.open("w") as file:
            file.writelines(pieces)
        return path

    def fit(self, knots: int) -> tuple[Cost, Command]:
        """Also returns the options that select the calibration."""
        path = self.folder / "calibration"
        cost = self.measure([self.cli, "fit", "--device", "dev", "--hz", HZ, "--output", path,
                             self.write(readings(knots))])
        return cost, ["--file", path, "--device", "dev"]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_speedup(work: str, ours: Cost, name: str, baseline: Cost) -> None:
    print_row(work, ours, f"{name}: {baseline}", f"{baseline.seconds / ours.seconds:.1f}x faster")


def readings(count: int) -> Iterator[str]:
    rng = random.Random(1)
    yield "before_ns,ticks,after_ns\n"
    for second in range(count):
        ns = START_NS + second * 1_000_050_000
        before_ns, after_ns = ns - rng.randrange(100, 400), ns + rng.randrange(100, 400)
        yield f"{before_ns},{FIRST_TICKS + second * HZ},{after_ns}\n"


def ticks_over_an_hour(count: int) -> Iterator[int]:
    rng = random.Random(2)
    gap = (HOUR_S - 10) * HZ // count
    return (FIRST_TICKS + HZ + index * gap + rng.randrange(gap) for index in range(count))


def bench_lines(bench: Bench, calibration: Command) -> None:
    count = round(LINES * bench.scale)
    one_column = [f'{{ printf "%.0f\\n", $1 {MULTIPLY} }}']
    works: list[tuple[str, Command, str, str, Command]] = [
        ("`convert`", ["convert"], "", "{0}\n", one_column),
        ("`convert`, shuffled, CRLF", ["convert"], "", "{0}\r\n", one_column),
        ("`convert --csv`", ["convert", "--csv", "--column", "ticks"], "name,ticks,stream\n",
         "matmul_{1},{0},{1}\n", ["-F,", f'{{ printf "%s,%.0f\\n", $0, $2 {MULTIPLY} }}']),
        ("`annotate`", ["annotate"], "", "[{0}] <inf> dma: transfer {1} is complete\n",
         [f'{{ printf "%.0f %s\\n", substr($1, 2) {MULTIPLY}, $0 }}']),
    ]
    for work, arguments, header, line, awk in works:
        values = list(ticks_over_an_hour(count))
        if "shuffled" in work:
            random.Random(3).shuffle(values)
        path = bench.write(itertools.chain(
            [header], (line.format(ticks, ticks % 97) for ticks in values)))
        print_speedup(f"{work}, {count:,} lines",
                      bench.measure([bench.cli, *arguments, *calibration], path),
                      "`mawk`", bench.measure(["mawk", *awk], path))


def bench_stamps(bench: Bench, calibration: Command) -> None:
    """The stamp options, each on stamps that need it."""
    count = round(LINES * bench.scale / 5)
    near = f"--near {START_NS + 10**9}"
    forms: list[tuple[str, Callable[[int], str]]] = [
        ("--unit s --step 0.000001", lambda ticks: f"{ticks // HZ}.{ticks % HZ // 50:06}"),
        (f"--unit ms --wrap 60000 --step 10 {near}", lambda ticks: f"{ticks // 500_000 % 6000}0"),
        (f"--bits 32 --hex {near}", lambda ticks: f"{ticks % 2**32:08x}"),
        (f"--offset {FIRST_TICKS}", lambda ticks: str(ticks - FIRST_TICKS)),
    ]
    log = "[{0}] <inf> dma: transfer {1} is complete\n"
    log_awk = [f'{{ printf "%.0f %s\\n", substr($1, 2) {MULTIPLY}, $0 }}']
    works: list[tuple[str, str, str, Command]] = [
        ("convert --column t", "name,t,stream\n", "matmul_{1},{0},{1}\n",
         ["-F,", f'{{ printf "%s,%.0f\\n", $0, $2 {MULTIPLY} }}']),
        ("annotate --bounds", "", log, log_awk),
        ("annotate --pattern ^\\[([0-9a-f.]+)]", "", log, log_awk),
    ]
    values = list(ticks_over_an_hour(count))
    for (options, stamp), (work, header, line, awk) in itertools.product(forms, works):
        path = bench.write(itertools.chain(
            [header], (line.format(stamp(ticks), ticks % 97) for ticks in values)))
        command: Command = [bench.cli, *work.split(), *options.split(), *calibration]
        print_speedup(f"`{work} {options.removesuffix(near).strip()}`, {count:,} lines",
                      bench.measure(command, path), "`mawk`",
                      bench.measure(["mawk", *awk], path))
    random.Random(3).shuffle(values)
    (options, stamp), (work, header, line, awk) = forms[0], works[0]
    path = bench.write(itertools.chain(
        [header], (line.format(stamp(ticks), ticks % 97) for ticks in values)))
    print_speedup(f"`{work} {options}`, shuffled, {count:,} lines",
                  bench.measure([bench.cli, *work.split(), *options.split(), *calibration], path),
                  "`mawk`", bench.measure(["mawk", *awk], path))


def launch_events(id: int, ticks: int) -> str:
    """One launch, laid out as PyTorch's profiler writes it, with the device's side in ticks."""
    host = f'"pid": 19392, "tid": 19392,\n    "ts": {ticks // 50 - 9}.{ticks % 1000:03}'
    device = f'"pid": 0, "tid": 7,\n    "ts": {ticks}'
    return f"""
  {{
    "ph": "X", "cat": "cpu_op", "name": "aten::addmm", {host}, "dur": 31.{id % 1000:03},
    "args": {{
      "External id": {id}, "Input type": ["float", "float"], "Input Dims": [[141, 512], [512, 512]]
    }}
  }},
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", {host}, "dur": 4.{id % 997:03},
    "args": {{
      "External id": {id}, "cbid": 211, "correlation": {id}
    }}
  }},
  {{
    "ph": "s", "id": {id}, {host}, "cat": "ac2g", "name": "ac2g"
  }},
  {{
    "ph": "X", "cat": "kernel", "name": "void gemm_kernel<float, {id % 64}, 128>(Params)", {device},
    "dur": {200 + id % 5000},
    "args": {{
      "External id": {id}, "device": 0, "stream": 7, "correlation": {id}, "grid": [{id % 64}, 1, 1]
    }}
  }},
  {{
    "ph": "f", "id": {id}, {device}, "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},"""


def trace(size: int) -> Iterator[str]:
    count = size // len(launch_events(10**5, FIRST_TICKS))
    yield '{"traceEvents": ['
    yield from (launch_events(*launch) for launch in enumerate(ticks_over_an_hour(count)))
    yield f'{{"ph": "M"}}], "baseTimeNanoseconds": {START_NS}}}\n'


def bench_traces(bench: Bench, calibration: Command) -> None:
    path = bench.write(trace(round(TRACE_BYTES * bench.scale)))
    size = f"{path.stat().st_size / 1e6:,.0f} MB"
    baseline = bench.measure([sys.executable, "-c", JSON_LOAD, path])
    retime = bench.measure([bench.cli, "trace", "retime", *calibration, "--pid", 0, path])
    print_speedup(f"`trace retime`, {size}", retime, "`json.load`", baseline)


def history_costs(bench: Bench, knots: int) -> dict[str, Cost]:
    fit, calibration = bench.fit(knots)
    output: Command = ["--output", bench.folder / "output"]
    return {"fit": fit} | {
        work: bench.measure([bench.cli, work, *calibration, *options])
        for work, options in [("export", output), ("history", []), ("plot", output)]}


def bench_history(bench: Bench) -> None:
    knots = round(DAY_S * bench.scale)
    small, large = history_costs(bench, knots), history_costs(bench, 10 * knots)
    for work, cost in large.items():
        growth = cost.seconds / small[work].seconds
        print_row(f"`{work}`, {10 * knots:,} knots", cost, f"{knots:,} knots: {small[work]}",
                  f"{growth:.1f}x the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--scale", type=float, default=1, help="the share of full size")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["lines", "stamps", "traces", "history"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="timesync-bench-") as folder:
        bench = Bench(options.build / "cli" / "timesync", Path(folder), options.scale, options.runs)
        _, calibration = bench.fit(HOUR_S)
        if options.only in (None, "lines"):
            bench_lines(bench, calibration)
        if options.only in (None, "stamps"):
            bench_stamps(bench, calibration)
        if options.only in (None, "traces"):
            bench_traces(bench, calibration)
        if options.only in (None, "history"):
            bench_history(bench)


if __name__ == "__main__":
    main()
