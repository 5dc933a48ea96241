"""Puts readings through `timesync fit` and `convert`, and sums up the errors."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from scenarios import START_NS, Floats, Recording

MODES = ("settled", "predicted")


def rms(error: Floats) -> float:
    """About the median: no bracketing method can see a constant asymmetry of the read path."""
    return float(np.sqrt(np.mean((error - np.median(error)) ** 2)))


def figures(r: Recording, answer: Floats) -> tuple[float, float, float]:
    """RMS error against the truth itself, RMS about its median, and the median half interval."""
    time, earliest, latest = answer
    return (float(np.sqrt(np.mean((time - r.truth) ** 2))), rms(time - r.truth),
            float(np.median(latest - earliest)) / 2)


def write_readings(r: Recording, path: Path) -> None:
    rows = np.stack([r.before + START_NS, r.ticks, r.after + START_NS], axis=2).reshape(-1, 3)
    np.savetxt(path, rows, "%d", ",", header="before_ns,ticks,after_ns", comments="")


def run(command: list, stdin: str = "") -> str:
    done = subprocess.run(list(map(str, command)), input=stdin, text=True, capture_output=True)
    if done.returncode:
        sys.exit(f"`{command[1]}` exited with {done.returncode}: {done.stderr.strip()[-300:]}")
    return done.stdout


def answers(tool: Path, r: Recording) -> dict[str, Floats]:
    """Per mode, the rows (time, earliest, latest), each in ns after START_NS."""
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        readings, fitted = Path(scratch, "readings.csv"), Path(scratch, "fitted")
        write_readings(r, readings)
        run([tool, "fit", "--device", "dut", "--hz", r.hz, "--output", fitted, readings])
        convert = [tool, "convert", "--device", "dut", "--file", fitted, "--bounds"]
        ticks = "".join(f"{tick}\n" for tick in r.query.tolist())
        for mode, flags in zip(MODES, ([], ["--predicted"])):
            lines = run(convert + flags, ticks).splitlines()
            rows = np.array([line.split()[:3] for line in lines], dtype=np.int64)
            found[mode] = (rows - START_NS).T.astype(float)
    return found
