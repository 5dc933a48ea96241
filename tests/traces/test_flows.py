"""How `trace check` pairs flows, and the reader that all trace commands share."""

import gzip
import json
import random

import pytest

from jobs import check as findings, run

COUNTS = "flows", "backward_flows", "worst_ns", "unmatched_flows"


def check(trace, *options):
    trace = json.dumps(trace) if isinstance(trace, (list, dict)) else trace
    return run("check", *options, "-",
               stdin=trace.encode() if isinstance(trace, str) else trace)


def counts(trace):
    found = json.loads(check(trace, "--json").stdout)
    return tuple(found[key] for key in COUNTS)


def end(phase, ts, id=1, **fields):
    return {"ph": phase, "ts": ts, "id": id, "cat": "launch", "name": "go",
            "pid": 1 if phase == "s" else 2, "tid": 0, **fields}


EVENTS = ",\n".join(map(json.dumps, [end("s", 10), end("f", 7.5), {"ph": "M"}]))


@pytest.mark.parametrize("trace", [
    f"[{EVENTS}]", f"[{EVENTS}", f"[\n{EVENTS},\n", f"\ufeff[{EVENTS}]\r\n",
    f'{{"other": [{json.dumps(end("f", 0))}], "traceEvents": [{EVENTS}], "more": [[1], {{}}]}}',
    f"[{EVENTS},\n]\n", f'{{"traceEvents": [{EVENTS}, ], "more": [1]}}',
    gzip.compress(f"[{EVENTS}]".encode()),
], ids=["array", "unclosed", "unclosed with a comma", "bom", "object", "last comma",
        "last comma in an object", "gzip"])
def test_every_layout_reads_alike(trace):
    assert counts(trace) == (1, 1, 2500, 0)


@pytest.mark.parametrize("start, finish, worst_ns", [
    ("1704161511420306.492", "1704161511420306.491", 1),
    ('"1704161511420306.5"', "1704161511420306", 500),
    ("1.704161511420307e15", '"1704161511420306.999"', 1),
    ("25E-1", "-1.5", 4000),
    ("7", "7.000", 0),
])
def test_times_are_exact_to_the_nanosecond_however_they_are_written(start, finish, worst_ns):
    trace = json.dumps([end("s", "A"), end("f", "B")]).replace('"A"', start).replace('"B"', finish)
    assert counts(trace) == (1, int(worst_ns > 0), worst_ns, 0)


def second_id(phase, ts, pid, **id2):
    return {"ph": phase, "ts": ts, "pid": pid, "id2": id2}


def bound(ts, **directions):
    return {"ph": "X", "ts": ts, "dur": 1, "bind_id": "0x7", "name": str(ts), **directions}


PAIRINGS = {
    "IDs that a double would merge": (
        [end("s", 5, 2**60), end("s", 1, 2**60 + 1), end("f", 2, 2**60 + 1), end("f", 6, 2**60)],
        (2, 0, 0, 0)),
    "an ID with and without quotes": ([end("f", 1, "17"), end("s", 2, 17)], (1, 1, 1000, 0)),
    "categories apart": ([end("s", 5), end("f", 1, cat="other")], (0, 0, 0, 2)),
    "scopes apart": ([end("s", 5, scope="a"), end("f", 1, scope="b")], (0, 0, 0, 2)),
    "names apart": ([end("s", 5), end("s", 1, name="b"), end("f", 2, name="b"), end("f", 6)],
                    (2, 0, 0, 0)),
    "ends with different names": ([end("s", 5), end("f", 4, name="task")], (1, 1, 1000, 0)),
    "an ID used again": ([end("s", 1), end("f", 2), end("s", 9), end("f", 8)], (2, 1, 1000, 0)),
    "all starts first": ([end("s", 1), end("s", 5), end("f", 2), end("f", 6)], (2, 0, 0, 0)),
    "a step before the start": ([end("s", 5), end("t", 7), end("t", 3), end("f", 9)],
                                (1, 1, 2000, 0)),
    "a step after the finish": ([end("s", 1), end("t", 9), end("f", 6)], (1, 1, 3000, 0)),
    "no finish": ([end("s", 5), end("t", 4)], (1, 1, 1000, 0)),
    "local IDs": ([second_id("s", 5, 1, local="a"), second_id("f", 1, 2, local="a"),
                   second_id("f", 4, 1, local="a")], (1, 1, 1000, 1)),
    "global IDs": ([second_id("s", 5, 1, **{"global": "a"}),
                    second_id("f", 1, 2, **{"global": "a"})], (1, 1, 4000, 0)),
    "bind_id": ([bound(5, flow_out=True, flow_in=False), bound(3, flow_in=True)], (1, 1, 2000, 0)),
    "fields in args": ([end("s", 1, args={"ts": 9, "id": [2], "ph": {"ph": "f"}}), end("f", 2)],
                       (1, 0, 0, 0)),
    "no events": ([], (0, 0, 0, 0)),
    "a step listed after both ends": ([end("s", 5), end("f", 9), end("t", 3)], (1, 1, 2000, 0)),
    "late steps of an ID that is used again": (
        [end("f", 9), end("s", 5), end("t", 7), end("s", 20), end("f", 22), end("t", 23),
         end("s", 1, 2), end("f", 0.5, 2), end("t", 1, 3)], (3, 2, 1000, 1)),
    "an end with no time": ([end("s", 9), end("f", 0), end("s", 9, 2), end("f", 4, 2)],
                            (1, 1, 5000, 0)),
}


@pytest.mark.parametrize("events, expected", PAIRINGS.values(), ids=PAIRINGS)
def test_ends_are_paired(events, expected):
    assert counts(events) == expected


@pytest.mark.parametrize("events, verdict", [
    ([end("s", 1), end("f", 2)], "sound"), ([], "unchecked"), ([end("s", 1)], "unchecked"),
    ([end("s", 1), end("f", 1)], "unchecked"),
    ([end("s", 1, cat="DataFlow"), end("t", 1, cat="DataFlow")], "faulty"),
], ids=["forward", "empty", "one end", "no length", "cut short by rocprof"])
def test_only_what_was_checked_passes(events, verdict):
    assert findings(events)["verdict"] == verdict


def test_the_report_gives_categories_the_worst_case_and_the_shift():
    events = [end("s", 10, 1), end("f", 8, 1), end("s", 30, 2), end("f", 11.409, 2),
              end("s", 1, cat="copy\x1b[2J"), end("f", 2, cat="copy\x1b[2J")]
    trace = "[" + ",\n".join(map(json.dumps, events))
    assert check(trace).stdout.decode().endswith(
        "A shift of +18.591 us or more fits; no wait limits it.\n\n"
        "2 of 3 flows end before they start.\n"
        "CATEGORY         FLOWS   BACKWARD  WORST\n"
        "copy\\x1b[2J          1          0\n"
        "launch               2          2  18.591 us (id 2, line 4)\n")
    found = findings(trace)
    assert found["categories"][1] == {"name": "launch", "flows": 2, "backward_flows": 2,
                                      "worst_ns": 18591, "worst_id": "2", "worst_line": 4}
    assert found["shifts"] == [{"pid": "2", "shift_ns": 18591, "harmless": True}]


def test_a_shift_that_would_break_the_way_back_is_no_cure():
    events = [end("s", 10), end("f", 5), end("s", 20, 2, pid=2), end("f", 23, 2, pid=1)]
    assert findings(events)["shifts"] == [{"pid": "2", "shift_ns": 5000, "harmless": False}]
    assert b"no single offset fits" in check(events).stdout


@pytest.mark.parametrize("trace, cause", [
    ("", "is empty"), ('{"a": 1}', "traceEvents"), ("[1]", "no Chrome trace"),
    ("[[]]", "no Chrome trace"), ("7", "no Chrome trace"), ("name,ticks\n", "not valid JSON"),
    ('[{"ph": "X"},\n{"ph" "X"}]', "line 2"), ('[{"ph": "X"}, {"ph', "cut short"),
    ('{"traceEvents": [{}', "cut short"), ("[{}] [{}]", "not valid JSON"),
    ("[{},]\n[", "line 2"), ('[{"a": [1,]}]', "not valid JSON"),
    ('[{"args": ' + "[" * 20_000, "nested too deeply"),
    ([end("s", "soon"), end("f", 1)], "'soon': ts is not a number"),
    ([{"ph": "s"}], "no ts"), ([end("s", 10**18)], "retime"),
], ids=lambda value: str(value)[:20])
def test_what_cannot_be_checked_never_passes(trace, cause):
    done = check(trace)
    assert done.returncode == 1 and cause in done.stderr


def test_shuffled_flows_across_many_reads_are_all_found():
    rng = random.Random(1)
    lengths = [rng.randrange(-500, 2000) for _ in range(10_000)]
    events = [end(phase, 10**15 + 7 * id + (phase == "f") * length, id, cat=f"c{id % 100}")
              for id, length in enumerate(lengths) for phase in "sf"]
    rng.shuffle(events)
    assert counts(events) == (len(lengths), sum(length < 0 for length in lengths),
                              -1000 * min(lengths), 0)
