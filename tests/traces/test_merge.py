"""`trace merge`, against the true times of simulated jobs."""

import json
import random
import re

import pytest

from jobs import (BASE_NS, MS, S, US, Call, ascend, check, clock, jax, kineto, record, run,
                  simulate, styled, times_ns)

SHAPES = {"kineto": kineto, "ascend": ascend, "unnumbered": styled("unnumbered"),
          "old": styled("old"), "gloo": styled("gloo")}


class Merged:
    def __init__(self, folder, traces, *options):
        for rank, trace in enumerate(traces):
            (folder / f"worker{rank}.json").write_text(trace.text)
        done = run("merge", *options, folder, statuses=[0])
        self.text, self.said = done.stdout.decode(), done.stderr
        self.ranks = record(self.text, "timesyncMerged")["ranks"]
        base_ns = int(re.search(r'"baseTimeNanoseconds": (\d+)', self.text)[1])
        times = iter(times_ns(self.text, base_ns))
        self.errors_ns = [max(abs(next(times) - true) for true in trace.truth) for trace in traces]

    def assert_within(self, limit_ns):
        assert max(self.errors_ns) < limit_ns
        for rank, error_ns in list(zip(self.ranks, self.errors_ns))[1:]:
            assert error_ns <= rank["uncertainty_ns"] < 2 * MS


def moved(offset_ns, device_ns=0, **options):
    return {"host": clock(offset_ns, **options), "device": clock(offset_ns + device_ns, **options)}


def job(ranks=2, **options):
    return simulate(1, ranks=ranks, **{"groups": [range(ranks)]} | options)


@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_and_devices_that_were_moved_come_back(tmp_path, shape):
    clocks = [moved(0), moved(3 * MS), moved(-40 * MS, -90 * US), moved(0, 200 * US)]
    traces = [SHAPES[shape](calls, rank=rank, **clocks[rank]) for rank, calls in enumerate(job(4))]
    merged = Merged(tmp_path, traces)
    merged.assert_within(8 * US)
    if shape != "gloo":
        found = check(merged.text)
        assert found["verdict"] == "sound" and found["flows"] == 4 * 260
        assert [(device["launches"], device["waits"]) for device in found["devices"]] == [
            (260, 20)] * 4


def test_a_drifting_and_wandering_host_is_followed(tmp_path):
    calls = job(steps=1000, launches=1, pause_ns=100 * MS)
    Merged(tmp_path, [kineto(calls[0]), kineto(calls[1], rank=1, **moved(
        5 * S, ppm=20, wander_ppm=2, wander_s=60))]).assert_within(20 * US)


@pytest.mark.parametrize("shape", ["kineto", "old"])
def test_ranks_that_share_no_group_are_chained(tmp_path, shape):
    calls = job(4, groups=[[0, 1], [2, 3], [1, 3]])
    merged = Merged(tmp_path, [SHAPES[shape](calls[rank], rank=rank, **moved(rank * MS))
                               for rank in range(4)])
    merged.assert_within(8 * US)
    assert [rank["aligned_with"] for rank in merged.ranks] == [None, "rank 0", "rank 3", "rank 1"]
    assert merged.ranks[2]["uncertainty_ns"] > merged.ranks[3]["uncertainty_ns"]


def test_profiles_that_start_at_different_steps_are_matched(tmp_path):
    first, second = job()
    Merged(tmp_path, [SHAPES["old"](first[:-40]),
                      SHAPES["old"](second[42:], rank=1, **moved(3 * MS))]).assert_within(8 * US)


def test_ranks_on_one_host_share_its_clock(tmp_path):
    calls = job(4, groups=[[0, 2]])
    merged = Merged(tmp_path, [kineto(calls[rank], rank=rank, host_name=f"node{rank // 2}",
                                      **moved(rank // 2 * 3 * MS)) for rank in range(4)])
    merged.assert_within(5 * US)
    assert merged.errors_ns[1] == 0 and merged.ranks[2]["corners"] == merged.ranks[3]["corners"]


def test_one_host_name_on_two_clocks_is_not_trusted(tmp_path):
    merged = Merged(tmp_path, [kineto(calls, rank=rank, host_name="pod", **moved(rank * 3 * MS))
                               for rank, calls in enumerate(job())])
    assert merged.ranks[1]["uncertainty_ns"] is None and "two clocks" in merged.said


def metronome():
    """Identical collectives at a steady beat."""
    beat = job(steps=1)[0][-2]._replace(size=64)
    return [beat._replace(id=n, **{key: getattr(beat, key) + n * 10 * MS for key in (
        "start", "end", "work_start", "work_end")}) for n in range(1, 20)]


DOUBTS = {
    "no collectives": (job(groups=[]), "too few"),
    "another job": ([job()[0], simulate(9, ranks=2, groups=[[0, 1]])[1]], "fit no other"),
    "a steady beat": ([metronome()] * 2, "no single sure way"),
    "groups that only run side by side": (
        job(4, groups=[[0, 2], [1, 3], [0], [1]], launches=1, kernel_ns=5 * US, steps=4)[:2],
        "as its"),
}


@pytest.mark.parametrize("calls, reason", DOUBTS.values(), ids=DOUBTS)
def test_a_doubtful_match_moves_nothing_and_says_so(tmp_path, calls, reason):
    merged = Merged(tmp_path, [SHAPES["old"](calls[0]),
                               SHAPES["old"](calls[1], rank=1, **moved(3 * MS))])
    assert merged.ranks[1]["uncertainty_ns"] is None and merged.ranks[1]["corners"] == []
    assert reason in merged.said and "rank 1 (offset unknown) | python3, GPU 0" in merged.text


def even_steps(first, last, end_scatter_ns=2 * US, lost=None):
    """Both ranks' collectives in steps that differ by far less than a collective lasts. They are
    numbered from the first, as msprof numbers them."""
    rng, calls = random.Random(1), ([], [])
    for n in range(3 * last):
        start = S + n // 3 * 50 * MS + n % 3 * 4 * MS + rng.randrange(600 * US)
        for own in calls:
            end = start + 2 * MS + rng.randrange(end_scatter_ns)
            if n >= 3 * first and n != lost:
                own.append(Call(n + 1, start - 20 * US, start - 10 * US, start, end, 0,
                                n - 3 * first, 64 << n % 3))
    return calls


@pytest.mark.parametrize("shape, first, second", [
    (shape, even_steps(0, count)[0], even_steps(count, 2 * count)[1])
    for shape in ("ascend", "unnumbered") for count in (1, 2, 10)
] + [("unnumbered", even_steps(0, 2)[0], even_steps(0, 2, lost=1)[1])])
def test_one_step_is_not_taken_for_another(tmp_path, shape, first, second):
    merged = Merged(tmp_path, [SHAPES[shape](first), SHAPES[shape](second, rank=1)])
    assert merged.errors_ns == [0, 0] and "rank 1 (offset unknown)" in merged.said.replace(
        "worker", "rank ")


@pytest.mark.parametrize("shape", ["ascend", "unnumbered"])
@pytest.mark.parametrize("first_step, scatter_ns", [(0, 2 * US), (1, 2 * US), (1, 40 * US)])
def test_the_ends_single_out_one_of_many_even_steps(tmp_path, shape, first_step, scatter_ns):
    merged = Merged(tmp_path, [
        SHAPES[shape](even_steps(0, 12, scatter_ns)[0]),
        SHAPES[shape](even_steps(first_step, 13, scatter_ns)[1], rank=1, **moved(3 * MS))])
    assert merged.errors_ns[1] < scatter_ns


def test_a_wrong_pair_beside_a_lost_collective_stays_within_the_bound(tmp_path):
    spans_us = [(0, 450), (800, 1600), (1700, 3900)] + [
        (start, start + 450) for start in (20_000, 47_000, 81_000, 99_000, 140_000)]
    calls = [Call(n + 1, S + (start - 20) * US, S + (start - 10) * US, S + start * US,
                  S + end * US, 0, n, 64) for n, (start, end) in enumerate(spans_us)]
    merged = Merged(tmp_path, [SHAPES["gloo"](calls),
                               SHAPES["gloo"](calls[:1] + calls[2:], rank=1, **moved(3 * MS))])
    assert 300 * US < merged.errors_ns[1] <= merged.ranks[1]["uncertainty_ns"]


def test_a_smaller_largest_shift_settles_a_steady_beat(tmp_path):
    merged = Merged(tmp_path, [SHAPES["old"](metronome(), rank=rank, **moved(rank * 3 * MS))
                               for rank in range(2)], "--max-shift", "5ms")
    assert merged.errors_ns[1] < 2 * US < merged.ranks[1]["collectives_uncertainty_ns"]
    assert "host's offset unknown" in merged.said


def test_tracks_and_ids_are_kept_apart(tmp_path):
    calls = job()
    traces = [kineto(calls[0]), kineto(calls[1], rank=1), ascend(calls[0]), jax(calls[0])]
    merged = Merged(tmp_path, traces)
    events = json.loads(merged.text)["traceEvents"]
    owners = {event["pid"]: event["args"]["name"].split(" (")[0] for event in events
              if event["name"] == "process_name"}
    assert sorted(set(owners.values())) == ["rank 0", "rank 1", "worker2", "worker3"]
    seen = {}
    for event in events:
        for key, value in (event | event.get("args", {})).items():
            if key in ("tid", "id", "correlation", "correlation_id", "connection_id",
                       "External id"):
                assert int(value) < 2**53
                assert seen.setdefault((key, value), owners[event["pid"]]) == owners[event["pid"]]
    assert "baseTimeNanoseconds" in merged.said


def test_odd_values_are_replaced_whole():
    events = [{"ph": "X", "pid": 'a"\\', "tid": "", "ts": "7", "id": "é", "name": '"pid": 3'},
              {"ph": "i", "pid": None, "ts": 8e0}, {"ph": "i", "ts": 9, "args": {"pid": 5}}]
    trace = {"traceEvents": events, "baseTimeNanoseconds": BASE_NS + 500 * MS}
    merged = json.loads(run("merge", "-", stdin=json.dumps(trace).encode(), statuses=[0]).stdout)
    assert [event for event in merged["traceEvents"] if event["ph"] != "M"] == [
        events[0] | {"pid": 1, "tid": 3, "ts": "500007.000", "id": 5_000_000_001},
        {"ph": "i", "pid": 2, "ts": 500008}, events[2] | {"pid": 2, "ts": 500009}]


def test_an_input_is_never_overwritten_and_an_old_output_never_merged(tmp_path):
    Merged(tmp_path, [kineto(calls) for calls in job()])
    path, output = tmp_path / "worker0.json", tmp_path / "merged.json"
    assert "would be lost" in run("merge", "--output", path, path, statuses=[1]).stderr
    assert "would be lost" in run("merge", "--output", path, tmp_path, statuses=[1]).stderr
    sizes = [run("merge", "--output", output, tmp_path, statuses=[0]) and output.stat().st_size
             for _ in range(2)]
    assert sizes[0] == sizes[1]
    (tmp_path / "empty").mkdir()
    assert "no file" in run("merge", tmp_path / "empty", statuses=[1]).stderr
