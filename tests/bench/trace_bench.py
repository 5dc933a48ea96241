"""Times `trace check`, `repair` and `merge` beside Python's json.load, in CPU seconds."""

import argparse
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from cli_bench import JSON_LOAD, Command, Cost, print_row, print_speedup

STEP_LAUNCHES = 500
# Takes an ID, whether it ends a step, and the call's start and the work's start and end in us.
Shape = Callable[[int, bool, float, float, float], str]


def kineto(id: int, is_last: bool, call_us: float, start_us: float, end_us: float) -> str:
    """As PyTorch writes a launch. A step ends with an all-reduce and a wait."""
    def span(category: str, name: str, track: str, ts: float, dur: float, args: str) -> str:
        return (f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {track},\n'
                f'    "ts": {ts:.3f}, "dur": {dur:.3f},\n    "args": {{\n'
                f'      "External id": {id}, {args}\n    }}\n  }},\n')

    def flow(phase: str, track: str, ts: float) -> str:
        return (f'  {{\n    "ph": "{phase}", "id": {id}, {track}, "ts": {ts:.3f},\n'
                f'    "cat": "ac2g", "name": "ac2g"\n  }},\n')

    cpu, gpu = '"pid": 2910249, "tid": 2910249', '"pid": 0, "tid": 7'
    name = "ncclDevKernel_AllReduce" if is_last else "void at::native::vectorized_kernel<4, float>"
    args = (f'"queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {id}, '
            '"registers per thread": 24, "shared memory": 0, "blocks per SM": 1.068182, '
            '"grid": [141, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 7' +
            f', "Collective name": "allreduce", "Process Group Name": "0", "Seq": {id}' * is_last)
    return (span("cpu_op", "aten::add", cpu, call_us - 2, 7, f'"Ev Idx": {id}') +
            span("cuda_runtime", "cudaLaunchKernel", cpu, call_us, 3.5, f'"correlation": {id}') +
            flow("s", cpu, call_us) + span("kernel", name, gpu, start_us, end_us - start_us, args) +
            flow("f", gpu, start_us) +
            (span("cuda_runtime", "cudaDeviceSynchronize", cpu, call_us + 4, 230.5,
                  f'"correlation": {id + 1}') if is_last else ""))


def ascend(id: int, is_last: bool, call_us: float, start_us: float, end_us: float) -> str:
    """As msprof does: on one line, with times as strings and IDs of more than 64 bits."""
    def event(name: str, track: str, ts: float, rest: str) -> str:
        return f'{{"name": "{name}", {track}, "ts": "173640{ts:014.3f}", {rest}}}, '

    cann, npu = '"pid": 3170822369, "tid": 3100037', '"pid": 3170822561, "tid": 2'
    flow = f'"cat": "HostToDevice", "id": "{id << 52}"'
    call = '"ph": "X", "args": {"Thread Id": 3100037, "Mode": "Node", "level": "node", '
    return (event("Node@launch", cann, call_us, f'"dur": 3.5, {call}"connection_id": {id}}}') +
            event(f"HostToDevice{id << 52}", cann, call_us, f'"ph": "s", {flow}') +
            event("MatMul", npu, start_us,
                  f'"dur": {end_us - start_us:.3f}, "ph": "X", "args": {{"Model Id": 4294967295, '
                  f'"Task Type": "AI_CORE", "Task Id": {id}, "connection_id": {id}}}') +
            event(f"HostToDevice{id << 52}", npu, start_us, f'"ph": "f", "bp": "e", {flow}') +
            (event("AscendCL@aclrtSynchronizeDevice", cann, call_us + 4,
                   f'"dur": 230.5, {call}"connection_id": {id + 1}}}') if is_last else ""))


def write_trace(path: Path, shape: Shape, size: float, host_us: float = 0) -> int:
    """The device gains 29 ppm, and is re-anchored every 4 s. Returns the number of launches."""
    def shown_us(us: float) -> float:
        return host_us + us + us % 4e6 * 29e-6

    rng, count = random.Random(1), int(size / len(shape(10**6, False, 1e8, 1e8, 1e8)))
    with path.open("w") as file:
        file.write('{"traceEvents": [\n')
        for index in range(count):
            call_us = 1e6 + 250 * index + rng.uniform(0, 8)
            file.write(shape(2 * index + 2, index % STEP_LAUNCHES == STEP_LAUNCHES - 1,
                             host_us + call_us, shown_us(call_us + rng.uniform(4, 12)),
                             shown_us(call_us + rng.uniform(222, 230))))
        file.write('{"ph": "M", "name": "process_name", "pid": 3170822561, '
                   '"args": {"name": "Ascend Hardware"}}]}\n')
    return count


def measure(command: Command, runs: int, status: int = 0) -> Cost:
    costs = []
    for _ in range(runs):
        done = subprocess.run(["/usr/bin/time", "--format=%U %S %M", *map(str, command)], text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert done.returncode == status, done.stderr
        user_s, system_s, kilobytes = map(float, done.stderr.split()[-3:])
        costs.append(Cost(user_s + system_s, kilobytes * 1024 / 1e6))
    return min(costs, key=lambda cost: cost.seconds)


def bench_one_trace(cli: Path, folder: Path, shape: Shape, size: float, runs: int) -> None:
    path = folder / "trace"
    launches = write_trace(path, shape, size)
    baseline = measure([sys.executable, "-c", JSON_LOAD, path], 1)
    works: list[tuple[str, Command, int]] = [
        ("check", [], 1), ("repair", ["--output", folder / "repaired"], 0)]
    for name, options, status in works:
        cost = measure([cli, "trace", name, *options, path], runs, status)
        print_speedup(f"`trace {name}`, {size / 1e6:,.0f} MB as from {shape.__name__.title()}, "
                      f"{cost.megabytes * 1e6 / launches:.0f} bytes a launch",
                      cost, "`json.load`", baseline)


def bench_merge(cli: Path, folder: Path, size: float, runs: int) -> None:
    paths = [folder / f"rank{rank}.json" for rank in range(80)]
    for rank, path in enumerate(paths):
        write_trace(path, kineto, size / len(paths), host_us=37 * rank)
    few, all = (measure([cli, "trace", "merge", *paths[:count]], runs) for count in (8, 80))
    ratio = all.seconds / few.seconds
    print_row(f"`trace merge`, 80 ranks of {size / 80e6:.1f} MB", all, f"8 ranks: {few}",
              f"{ratio:.1f}x the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    cli, size = options.build / "cli" / "timesync", options.megabytes * 1e6
    with tempfile.TemporaryDirectory(prefix="timesync-bench-") as folder:
        for shape in kineto, ascend:
            bench_one_trace(cli, Path(folder), shape, size, options.runs)
        bench_merge(cli, Path(folder), size, options.runs)


if __name__ == "__main__":
    main()
