"""Has a released build write a store and a calibration file, and records what it says of them.

    PYTHONPATH=tests/support:tests/survival TIMESYNC_BUILD_DIR=RELEASED_BUILD \\
        python3 tests/upgrade/make_fixtures.py tests/upgrade/VERSION

The folder 0.1.0 came from commit cff2b4a. Make a folder for each release, and change none later.
"dut" restarts twice, "narrow" has 24 bits and wraps every second, "high" is past 2^63, and "probe"
is pushed. The daemon is restarted once. One mark's label is not UTF-8.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from harness import Daemon, cli
from protocol import Client
from trials import push_until_usable, query, reading

LABELS = ["plain", "kernel ü", "=1+1", b"caf\xe9"]


def devices(origin_s):
    return ["--period", "0.2",
            "--device", f"sim:name=dut,hz=19.2e6,ppm=35,jitter=2e-6,reset=1.5,origin={origin_s}",
            "--device", "sim:name=narrow,hz=16e6,bits=24,ppm=-20,jitter=2e-6",
            "--device", f"sim:name=high,hz=1e9,start={2**63}"]


def work(daemon, ids):
    with Client(daemon.runtime_dir) as client:
        client.register("probe", nominal_hz=1e9)
        push_until_usable(client, "probe")
        for label in LABELS:
            ids.append(client.lease(10).first_id)
            for device in "dut", "narrow", "high":
                knot = client.settle(device)
                client.mark(device, id=ids[-1], ticks=knot.start_ticks, epoch=knot.epoch,
                            label=label, external_kinds=1, external_ids=(7, *[0] * 7))
            client.push("probe", [reading(), reading()])
            time.sleep(0.8)


def ask(path, ticks_between):
    """A question for every third gap between knots."""
    for device, epoch, ticks, near_ns in ticks_between[::3]:
        bits = 24 if device == "narrow" else 64
        args = ["--device", device, "--epoch", epoch, "--near", near_ns, ticks % 2**bits]
        times = [cli("convert", "--bounds", "--file", path, "--clock", clock, *args).stdout.split()
                 for clock in ("realtime", "raw")]
        yield [device, int(epoch), ticks % 2**bits, near_ns, *map(int, times[0] + times[1])]


def main(folder):
    folder.mkdir()
    ids = []
    with tempfile.TemporaryDirectory() as top:
        daemon = Daemon(Path(top), [])
        for _ in range(2):
            daemon.args = devices(time.clock_gettime(time.CLOCK_MONOTONIC_RAW))
            work(daemon.start().wait_until_usable("dut", "narrow", "high"), ids)
            daemon.cli("export", "--device", "dut", "--device", "narrow", "--device", "high",
                       "--device", "probe", "--output", folder / "job.cal")
            daemon.stop()
        store = Path(shutil.copy(daemon.store, folder / "timesync.db"))

    knots = query(store, "SELECT device, epoch, ticks, realtime_ns FROM history WHERE NOT void"
                         " ORDER BY device, position")
    between = [(a[0], a[1], (int(a[2]) + int(b[2])) // 2, (a[3] + b[3]) // 2)
               for a, b, c in zip(knots, knots[1:], knots[6:]) if a[:2] == b[:2] and a[0] == c[0]]
    times = list(ask(store, between))
    assert times == list(ask(folder / "job.cal", between))
    marks = {number: cli("id", "--json", "--file", store, number).stdout for number in ids}
    for name, rows in ("times", times), ("marks", [json.loads(text) for text in marks.values()]):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
