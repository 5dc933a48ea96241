"""python_bench.py RUNTIME_DIR DEVICE: the binding beside the bare C call, in ns a tick."""

import ctypes
import statistics
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np

import timesync

COUNT = 1_000_000


def main(runtime_dir: str, name: str) -> None:
    library = ctypes.CDLL("libtimesync.so.0")
    c_session, c_device = ctypes.c_void_p(), ctypes.c_void_p()
    assert library.timesync_connect(runtime_dir.encode(), ctypes.byref(c_session)) == 0
    assert library.timesync_get_device(c_session, name.encode(), ctypes.byref(c_device)) == 0
    device = timesync.connect(runtime_dir).device(name)
    ticks = device.dev_time_info().start_ticks - np.arange(COUNT, 0, -1, dtype=np.uint64) * 3001
    out = np.zeros(COUNT, np.int64)

    def call_c(results: np.ndarray) -> None:
        assert library.timesync_to_realtime_batch(
            c_device, ctypes.c_void_p(ticks.ctypes.data), ctypes.c_void_p(results.ctypes.data),
            ctypes.c_size_t(COUNT)) == 0

    contenders: dict[str, Callable[[], object]] = {
        "c into an array": lambda: call_c(out),
        "python into an array": lambda: device.to_realtime(ticks, out=out),
        "c into a new array": lambda: call_c(np.empty(COUNT, np.int64)),
        "python into a new array": lambda: device.to_realtime(ticks),
    }
    for label, run in contenders.items():
        times = []
        for _ in range(201):
            start = time.perf_counter_ns()
            run()
            times.append((time.perf_counter_ns() - start) / COUNT)
        print(f"{label}\t{statistics.median(times)}")

    one, result = int(ticks[0]), ctypes.c_int64()
    for label, run in [("python one", lambda: device.to_realtime(one)),
                       ("c one", lambda: library.timesync_to_realtime(
                           c_device, ctypes.c_uint64(one), ctypes.byref(result)))]:
        print(f"{label}\t{statistics.median(timeit.repeat(run, number=1000, repeat=51)) * 1e6}")


if __name__ == "__main__":
    main(*sys.argv[1:])
