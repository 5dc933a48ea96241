"""examples/cuda, against stand-ins for libcuda and the kernel driver."""

import os
import re
import subprocess

import pytest

from harness import BUILD, cli


@pytest.fixture
def run_example(machine, start_daemon):
    machine.add_nvidia()
    daemon = start_daemon("--device", "nvidia", "--period", "0.05", env=machine.env)
    daemon.wait_until_usable("nvidia0")
    return lambda name, *args, **env: subprocess.run(
        [BUILD / "examples/cuda" / name, *args], text=True, capture_output=True,
        env={**os.environ, **machine.env, **daemon.env, **env})


def test_stamps_lie_inside_and_the_readings_fit(run_example, tmp_path):
    readings, calibration = tmp_path / "readings.csv", tmp_path / "calibration"
    done = run_example("globaltimer", "-s", "0.3", "-r", "-o", readings)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" 0 of 96\n") == 2 and "multiples of 32 ns" in done.stdout
    assert "are the same counter" in done.stdout and "when released" in done.stdout

    cli("fit", "--device", "gpu", "--hz", "1e9", "--output", calibration, readings)
    before_ns, ticks, after_ns = map(int, readings.read_text().splitlines()[48].split(","))
    answer = cli("convert", "--device", "gpu", "--file", calibration, "--bounds", ticks).stdout
    _, earliest_ns, latest_ns = map(int, answer.split())
    assert earliest_ns <= after_ns and before_ns <= latest_ns


def test_another_counter_is_noticed(run_example):
    done = run_example("globaltimer", "-s", "0.1", STAND_IN_SKEW_NS=str(10**9))
    assert done.returncode == 1 and "DISAGREE" in done.stdout


@pytest.mark.parametrize("mode, early", [("raw", 0), ("host", 20)])
def test_cupti_is_compared_on_the_same_kernels(run_example, mode, early):
    """The stand-in's kernels start 1024 ticks before they stamp, and its host times are early."""
    done = run_example("beside_cupti", mode, "0.2")
    assert done.returncode == 0, done.stderr
    assert f"start before launch    {early}\n" in done.stdout
    lead_ns = int(re.search(r"mean +(\d+)", done.stdout)[1])
    assert 900 < lead_ns < 1150 if mode == "raw" else lead_ns > 10**9
