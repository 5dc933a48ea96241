"""Simulated jobs whose true times are known, written as each profiler would write them."""

import json
import math
import random
import re
import subprocess
from collections import namedtuple

from harness import CLI, PATIENCE_S

US, MS, S = 10**3, 10**6, 10**9
BASE_NS = 1_800_000_000 * S

# Times are in ns after BASE_NS. A wait has no work, and `group` is set for a collective.
Call = namedtuple("Call", "id start end work_start work_end group sequence size",
                  defaults=[None] * 5)


def run(*args, stdin=b"", statuses=(0, 1, 2, 3)):
    done = subprocess.run([CLI, "trace", *map(str, args)], input=stdin, capture_output=True,
                          timeout=4 * PATIENCE_S)
    done.stderr = done.stderr.decode()
    assert done.returncode in statuses, done.stderr
    assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
    return done


def check(trace):
    """What `trace check --json` finds in a text, or in events."""
    trace = trace if isinstance(trace, str) else json.dumps(trace)
    done = run("check", "--json", "-", stdin=trace.encode())
    found = json.loads(done.stdout)
    assert done.returncode == {"sound": 0, "faulty": 1, "unchecked": 3}[found["verdict"]]
    return found


def simulate(seed, steps=20, launches=12, pause_ns=2 * MS, kernel_ns=60 * US, ranks=1, groups=(),
             waits=True, end_scatter_ns=6 * US):
    """Each rank's calls. A step is some kernels, a collective in each of the rank's `groups`, a
    wait for the device and a pause."""
    rng = random.Random(seed)
    calls = [[] for _ in range(ranks)]
    host, device = [S] * ranks, [0] * ranks

    def launch(rank):
        start = host[rank] + rng.randrange(2 * US, 30 * US)
        host[rank] = start + rng.randrange(3 * US, 8 * US)
        ready = max(start + rng.randrange(4 * US, 12 * US),
                    device[rank] + rng.randrange(US, 3 * US))
        return len(calls[rank]) + 1, start, host[rank], ready

    for step in range(steps):
        for rank in range(ranks):
            for _ in range(launches):
                call = launch(rank)
                device[rank] = call[3] + rng.randrange(2 * US, 2 * kernel_ns)
                calls[rank].append(Call(*call, device[rank]))
        for number, group in enumerate(groups):
            parts = {rank: launch(rank) for rank in group}
            end = max(call[3] for call in parts.values()) + rng.randrange(100 * US, 400 * US)
            for rank, call in parts.items():
                device[rank] = end + rng.randrange(end_scatter_ns)
                calls[rank].append(Call(*call, device[rank], number, step, 1024 << step % 3))
        pause = rng.randrange(pause_ns // 2, 3 * pause_ns // 2)
        for rank in range(ranks):
            start = host[rank] + 2 * US
            host[rank] = max(start, device[rank]) + rng.randrange(3 * US, 10 * US)
            if waits:
                calls[rank].append(Call(len(calls[rank]) + 1, start, host[rank]))
            host[rank] += pause
    return calls


def clock(offset_ns=0, ppm=0, wander_ppm=0, wander_s=300, anchor_s=0, anchor_noise_ns=0, seed=0):
    """What a clock shows at a true time. With `anchor_s`, the drift is undone that often."""
    def show(ns):
        error = offset_ns + wander_ppm * wander_s * 1e3 / math.tau * math.sin(
            math.tau * ns / (wander_s * S))
        anchor, since = divmod(ns, round(anchor_s * S)) if anchor_s else (0, ns)
        noise = anchor_noise_ns * math.sin(seed + anchor * anchor * 12.9898)
        return ns + round(error + noise + since * ppm / 1e6)
    return show


def us(ns):
    return f"{ns // 1000}.{ns % 1000:03}"


class Writer:
    """Collects events, and the true start of each that has a ts."""

    def __init__(self, host, device, base_ns, quote="", whole_us=False):
        self.clocks, self.base_ns, self.quote = (host, device), base_ns, quote
        self.whole_us = whole_us
        self.events, self.truth, self.on_device = [], [], []

    def add(self, on_device, start, end, fields):
        show = self.clocks[on_device]
        ts, dur = show(start) + BASE_NS - self.base_ns, end and max(show(end) - show(start), 0)
        text = (lambda ns: ns // US) if self.whole_us else us
        self.events.append(f'{{{fields}, "ts": {self.quote}{text(ts)}{self.quote}' +
                           (f', "dur": {text(dur)}}}' if end else "}"))
        self.truth.append(start + BASE_NS)
        self.on_device.append(on_device)

    def name(self, pid, name, labels=None):
        for key, args in ("name", {"name": name}), ("labels", labels and {"labels": labels}):
            if args:
                self.events.append(json.dumps({"ph": "M", "name": f"process_{key}", "pid": pid,
                                               "tid": 0, "args": args}))

    def finish(self, header):
        events = ",\n".join(self.events)
        self.text = (f"[{events}]" if header is None else
                     f'{json.dumps(header)[:-1]}, "traceEvents": [\n{events}\n]}}\n')
        return self


def kineto(calls, host=clock(), device=clock(), rank=0, host_name=None, style="new"):
    """The styles are new, unnumbered, old (whole microseconds, no groups), rocm and gloo."""
    old, api = style == "old", "hip" if style == "rocm" else "cuda"
    out = Writer(host, device, 0 if old else BASE_NS, whole_us=old)
    cpu = '"pid": 4000, "tid": 4000'
    for call in calls:
        ids = f'"External id": {call.id}, "correlation": {call.id}'
        flow = f'"cat": "ac2g", "name": "ac2g", "id": {call.id}'
        name = "LaunchKernel" if call.work_start else "DeviceSynchronize"
        if style == "gloo":
            if call.size:
                out.add(False, call.work_start, call.work_end,
                        f'"ph": "X", "cat": "user_annotation", "name": "gloo:all_reduce",'
                        f' "pid": 4000, "tid": {4001 + call.id % 2},'
                        f' "args": {{"Input Dims": [[{call.size}]]}}')
            continue
        out.add(False, call.start, call.end,
                f'"ph": "X", "cat": "cuda_runtime", "name": "{api}{name}", {cpu},'
                f' "args": {{{ids}}}')
        out.add(False, call.start, None,
                f'"ph": "{"s" if call.work_start else "f"}", {flow}, {cpu}')
        if not call.work_start:
            continue
        name, args, stream = "gemm", "", 7 if call.size is None else 20 + call.group
        if call.size:
            name = "ncclKernel_SendRecv_RING_SIMPLE" if old else "ncclDevKernel_Generic"
            out.add(False, call.start - US, call.end + US,
                    f'"ph": "X", "cat": "user_annotation", "name": "nccl:all_reduce", {cpu},'
                    f' "args": {{"Input Dims": [[{call.size}], []]}}')
        if call.size and not old:
            args = (f', "Collective name": "allreduce", "In msg nelems": {call.size},'
                    f' "Process Group Name": "{call.group}"' +
                    f', "Seq": {call.sequence}' * (style != "unnumbered"))
        gpu = f'"pid": 0, "tid": {stream}'
        out.add(True, call.work_start, call.work_end,
                f'"ph": "X", "cat": "kernel", "name": "{name}", {gpu},'
                f' "args": {{"stream": {stream}, {ids}{args}}}')
        out.add(True, call.work_start, None, f'"ph": "f", "bp": "e", {flow}, {gpu}')
    out.name(4000, "python3", "CPU")
    out.name(0, "python3", "GPU 0")
    return out.finish({"distributedInfo": {"rank": rank}} |
                      ({} if old else {"baseTimeNanoseconds": BASE_NS}) |
                      ({"host_name": host_name} if host_name else {}))


def ascend_pid(lane, number):
    return 4000 << 10 | lane << 5 | number


def add_ascend(out, calls, number=0):
    cann, npu = f'"pid": {ascend_pid(7, 31)}, "tid": {4000 + number}', ascend_pid(13, number)
    for call in calls:
        id = call.id + 10**6 * number
        name = "Node@launch" if call.work_start else "AscendCL@aclrtSynchronizeDevice"
        args = f'"args": {{"connection_id": {id}, "count": {call.size or 0}}}'
        flow = f'"cat": "HostToDevice", "name": "HostToDevice{id << 64}", "id": "{id << 64}"'
        out.add(False, call.start, call.end, f'"ph": "X", "name": "{name}", {cann}, {args}')
        if not call.work_start:
            continue
        name = f"hcom_allReduce__{call.group:03}_{call.sequence}_1" if call.size else "MatMul"
        track = f'"pid": {ascend_pid(15, number) if call.size else npu}, "tid": 2'
        out.add(False, call.start, None, f'"ph": "s", {flow}, {cann}')
        out.add(True, call.work_start, call.work_end,
                f'"ph": "X", "name": "{name}", {track}, {args}')
        out.add(True, call.work_start, None, f'"ph": "f", "bp": "e", {flow}, {track}')
    first = calls[0]
    out.add(True, first.work_start, first.work_end,
            f'"ph": "X", "name": "Computing", "pid": {ascend_pid(31, number)}, "tid": 1')
    out.add(False, first.start, None, f'"ph": "C", "name": "Read", "pid": {ascend_pid(17, number)}')
    for lane, name in (13, "Ascend Hardware"), (15, "Communication"), (17, "HBM"), (
            31, "Overlap Analysis"):
        out.name(ascend_pid(lane, number), name, f"NPU {number}")
    out.name(ascend_pid(7, 31), "CANN", "CPU")


def ascend(calls, host=clock(), device=clock(), rank=0):
    out = Writer(host, device, 0, quote='"')
    add_ascend(out, calls)
    return out.finish(None)


def jax(calls, host=clock(), device=clock(), rank=0):
    out = Writer(host, device, BASE_NS)
    out.name(1, "/device:GPU:0")
    out.name(701, "/host:CPU")
    for call in calls:
        args = f'"args": {{"correlation_id": "{call.id}"}}'
        if call.work_start:
            out.add(True, call.work_start, call.work_end,
                    f'"ph": "X", "pid": 1, "tid": 16, "name": "fusion", {args}')
            out.add(False, call.start, call.end,
                    f'"ph": "X", "pid": 701, "tid": 5, "name": "cuLaunchKernel", {args}')
    out.events.append("{}")
    return out.finish({"displayTimeUnit": "ns"})


def styled(style):
    return lambda *args, **options: kineto(*args, style=style, **options)


PRODUCERS = {"kineto": kineto, "old": styled("old"), "rocm": styled("rocm"), "ascend": ascend,
             "jax": jax}


def times_ns(text, base_ns):
    """Every ts in order, exactly, which json.loads() would not give."""
    return [base_ns + int(whole) * US + int(part.ljust(3, "0"))
            for whole, part in re.findall(r'"ts": "?(\d+)\.?(\d*)', text)]


def record(text, mark):
    """What a command recorded in a trace, as a key or as an event."""
    start = text.index("{", text.index(f'"{mark}"'))
    return json.JSONDecoder().raw_decode(text, start)[0]
