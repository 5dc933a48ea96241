"""settle_bench.py RUNTIME_DIR: ten settles a second for a minute, beside a flat-out process.

Run as root, the other process belongs to another user.
"""

import multiprocessing
import os
import sys
import time

import timesync

NOBODY = 65534


def settle_flat_out(runtime_dir: str) -> None:
    if os.geteuid() == 0:
        os.setuid(NOBODY)
    device = timesync.connect(runtime_dir).device("host")
    while True:
        device.settle()


def main(runtime_dir: str) -> None:
    other = multiprocessing.Process(target=settle_flat_out, args=[runtime_dir], daemon=True)
    other.start()
    device = timesync.connect(runtime_dir).device("host")
    times_ns = []
    for _ in range(600):
        time.sleep(0.1)
        start_ns = time.perf_counter_ns()
        device.settle()
        times_ns.append(time.perf_counter_ns() - start_ns)
    assert other.is_alive()
    times_ns.sort()
    print(f"median\t{times_ns[len(times_ns) // 2]}\nworst\t{times_ns[-1]}")


if __name__ == "__main__":
    main(sys.argv[1])
