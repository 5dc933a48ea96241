"""`trace repair`, against the true times of simulated jobs. TRACE_SEEDS=N tries more of them."""

import gzip
import json
import os
import random
import re

import pytest

from jobs import (MS, PRODUCERS, S, US, Writer, add_ascend, check, clock, kineto, record, run,
                  simulate, times_ns)
from test_check import call, wait_record, work

CALLS = simulate(1)[0]


def repair(text):
    return run("repair", "-", stdin=text.encode(), statuses=[0]).stdout.decode()


def repair_and_compare(trace):
    """Returns the record and the errors of the device's events, having checked the promises."""
    text = repair(trace.text)
    assert check(text)["verdict"] == "sound"
    device, = record(text, "timesyncRepaired")["devices"]
    errors = []
    for on_device, before, after, true in zip(
            trace.on_device, times_ns(trace.text, trace.base_ns), times_ns(text, trace.base_ns),
            trace.truth, strict=True):
        assert on_device or after == before
        errors += [after - true] * on_device
    assert max(errors) <= device["late_by_at_most_ns"]
    assert device["early_by_at_most_ns"] is None or -min(errors) <= device["early_by_at_most_ns"]
    return device, sorted(map(abs, errors))


@pytest.mark.parametrize("producer", PRODUCERS)
def test_an_offset_is_undone_in_one_piece_and_all_other_bytes_stay(producer):
    trace = PRODUCERS[producer](CALLS, device=clock(-130 * US))
    device, errors = repair_and_compare(trace)
    assert device["pieces"] == 1 and errors[-1] < 3 * US
    assert (device["uncertainty_ns"] is None) if producer == "jax" else (
        device["steady_uncertainty_ns"] < 10 * US)
    mark = r'"timesyncRepaired": .*\n,|,\n.*timesyncRepaired.*\n}'
    assert re.sub(f'{mark}|"ts": [^,}}]*', "", repair(trace.text)) == re.sub(
        '"ts": [^,}]*', "", trace.text)


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_sound_trace_is_copied_exactly(producer):
    text = PRODUCERS[producer](CALLS, device=clock(2 * US)).text
    assert repair(text) == text


HOUR = simulate(2, steps=3600, launches=3, pause_ns=S)[0]
MINUTE = simulate(3, steps=1500, launches=4, pause_ns=40 * MS)[0]
# The most pieces, and the largest error of half the events and of all.
CLOCKS = {
    "drift": (HOUR, clock(700 * US, ppm=29), 1, 2 * US, 3 * US),
    "slewing": (HOUR, clock(ppm=-500), 1, 2 * US, 3 * US),
    "wander": (HOUR, clock(ppm=-12, wander_ppm=1), 150, 5 * US, 15 * US),
    "anchors seen rarely": (HOUR, clock(ppm=29, anchor_s=7), 1100, 8 * US, 220 * US),
    "anchors, fast": (MINUTE, clock(ppm=29, anchor_s=4), 16, 3 * US, 130 * US),
    "anchors, slow": (MINUTE, clock(ppm=-29, anchor_s=4), 16, 3 * US, 130 * US),
    "noisy anchors": (MINUTE, clock(ppm=5, anchor_s=4, anchor_noise_ns=300 * US), 18, 3 * US,
                      620 * US),
}


@pytest.mark.parametrize("calls, device_clock, pieces, median_ns, worst_ns", CLOCKS.values(),
                         ids=CLOCKS)
def test_long_traces_are_followed_in_few_pieces(calls, device_clock, pieces, median_ns, worst_ns):
    device, errors = repair_and_compare(kineto(calls, device=device_clock))
    assert device["pieces"] <= pieces
    assert errors[len(errors) // 2] < median_ns and errors[-1] < worst_ns
    corrected = [ts + shift for ts, shift in device["corners"]]
    assert all(later >= earlier - 1 for earlier, later in zip(corrected, corrected[1:]))


@pytest.mark.parametrize("jump_ns", [300 * US, -300 * US])
def test_a_jump_among_busy_launches_and_waits_is_mended(jump_ns):
    calls = simulate(4, steps=200, launches=2, pause_ns=20 * US, kernel_ns=20 * US)[0]
    for at_ns in range(S + 10 * MS, S + 10 * MS + 200 * US, 40 * US):
        # Each call is on one side of the jump, as where a profiler converts in batches.
        at_ns = next(call.start for call in calls if call.start > at_ns and call.id % 3 == 1)
        device, errors = repair_and_compare(
            kineto(calls, device=lambda ns: ns + jump_ns * (ns > at_ns)))
        assert device["jumps"] == 1 and errors[-1] < 10 * US


def test_a_jump_that_a_short_trace_cannot_show_is_within_the_uncertainty():
    calls = simulate(5, steps=1, launches=100, kernel_ns=5 * US)[0]
    device, errors = repair_and_compare(
        kineto(calls, device=lambda ns: ns - (100 if ns < S + MS else 216) * US))
    assert device["jumps"] == 0 and errors[-1] > 100 * US > device["steady_uncertainty_ns"]


def test_without_waits_the_correction_follows_the_launches():
    device, errors = repair_and_compare(PRODUCERS["jax"](HOUR, device=clock(ppm=-29)))
    assert device["pieces"] == 1 and errors[-1] < 10 * US


@pytest.mark.parametrize("seed", range(int(os.environ.get("TRACE_SEEDS", 12))))
def test_random_clocks_stay_within_the_stated_uncertainty(seed):
    rng = random.Random(seed)
    calls = simulate(seed, steps=rng.choice([30, 300]), launches=rng.choice([1, 5, 20]),
                     pause_ns=rng.choice([100, 300, 2000]) * MS,
                     kernel_ns=rng.choice([10 * US, 300 * US, 10 * MS]))[0]
    device = clock(rng.choice([-1, -1, 1]) * rng.randrange(400 * US, 5 * MS), rng.uniform(-60, 60),
                   rng.choice([0, 3]), rng.uniform(20, 600), rng.choice([0, 4, 7]),
                   rng.choice([0, 50 * US]), seed)
    repair_and_compare(PRODUCERS[rng.choice(["kineto", "old", "ascend"])](calls, device=device))


def test_a_wide_window_gives_little_more_than_is_proven():
    events = [call("cudaLaunchKernel", 1, 100), work(1, 70, 10),
              call("cudaDeviceSynchronize", 2, 4000)]
    assert json.loads(repair(json.dumps(events)))[1]["ts"] == 105


def test_only_what_is_on_the_devices_clock_moves():
    gpu = {"pid": 0, "tid": 7, "ts": 500}
    stays = [call("cudaLaunchKernel", 1, 100), wait_record(2, 500, 7), work(1, 0, 0),
             {"ph": "f", "cat": "ac2g", "id": 2, **gpu},
             {"ph": "X", "cat": "python_function", "dur": 1, **gpu},
             {"ph": "M", "name": "thread_name", **gpu},
             {"ph": "s", "cat": "ac2g", "id": 1, "pid": 0, "tid": 0, "ts": 100}]
    moves = [work(1, 70, 10), {"ph": "f", "cat": "ac2g", "id": 1, **gpu, "ts": 70},
             {"ph": "X", "cat": "gpu_user_annotation", "dur": 1, **gpu, "tid": 8}]
    assert json.loads(repair(json.dumps(stays + moves)))[:-1] == stays + [
        event | {"ts": event["ts"] + 35} for event in moves]


def test_each_device_of_one_process_gets_its_own_correction():
    trace = Writer(clock(), clock(-50 * US), 0)
    add_ascend(trace, CALLS, 0)
    trace.clocks = clock(), clock(-900 * US)
    add_ascend(trace, CALLS, 1)
    text = repair(trace.finish(None).text)
    assert max(abs(a - b) for a, b in zip(times_ns(text, 0), trace.truth, strict=True)) < 3 * US


@pytest.mark.parametrize("step", [0, 700, 1499])
def test_a_contradiction_is_named_and_nothing_is_written(tmp_path, step):
    calls = list(MINUTE)
    # One kernel outlasts the wait for it.
    calls[5 * step + 3] = calls[5 * step + 3]._replace(work_end=calls[5 * step + 4].end + 500 * US)
    (tmp_path / "in.json").write_text(kineto(calls).text)
    done = run("repair", "--output", tmp_path / "out.json", tmp_path / "in.json", statuses=[1])
    assert "no correction fits GPU 0" in done.stderr and "'gemm' (line" in done.stderr
    assert f"'cudaDeviceSynchronize' (line {18 * step + 18})" in done.stderr
    assert os.listdir(tmp_path) == ["in.json"]


def test_a_backward_flow_within_one_clock_is_not_called_mended():
    flows = [{"ph": phase, "id": 1, "pid": 1, "ts": ts} for phase, ts in (("s", 9), ("f", 5))]
    assert "no shift of a device" in run("repair", "-", stdin=json.dumps(flows).encode(),
                                         statuses=[1]).stderr


def test_gzip_goes_in_and_out_and_the_outcome_is_told(tmp_path):
    text = kineto(CALLS, device=clock(-130 * US)).text
    (tmp_path / "in.gz").write_bytes(gzip.compress(text.encode()))
    done = run("repair", "--output", tmp_path / "out.gz", tmp_path / "in.gz", statuses=[0])
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).decode() == repair(text)
    assert re.match(r"GPU 0 \(pid 0\): moved 480 events by \+1[23]\d.\d+ us.\n  They are within",
                    done.stderr)
