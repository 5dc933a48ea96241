"""`timesync trace export`: lanes, arrows, and what other commands make of its trace."""

import json
import random
import socket
from collections import defaultdict

from harness import cli
from spanning import record, spans


def export(daemon, path, *options):
    done = daemon.cli("trace", "export", "--output", path, *options)
    trace = json.loads(path.read_text())
    for event in trace["traceEvents"]:
        event["ns"] = round(event.get("ts", 0) * 1000) + trace["baseTimeNanoseconds"]
        event["end_ns"] = event["ns"] + round(event.get("dur", 0) * 1000)
    return trace["traceEvents"], done.stderr


def of_phase(events, phase):
    return [event for event in events if event["ph"] == phase]


def test_spans_keep_their_nanosecond_and_nest_in_every_lane(daemon, tmp_path):
    draw = random.Random(1)
    record(daemon, *(f"1 {number} {draw.randrange(3000)} {draw.randrange(draw.choice((3, 900)))}"
                     f" t{number % 2} s" for number in range(1, 601)))
    events, _ = export(daemon, tmp_path / "trace.json")
    assert {(event["args"]["timesync_id"], event["ns"], event["end_ns"])
            for event in of_phase(events, "X")} == {
        (str(span["id"]), span["begin"]["ns"], span["end"]["ns"]) for span in spans(daemon)}

    lanes = defaultdict(list)
    for event in of_phase(events, "X"):
        lanes[event["pid"], event["tid"]].append(event)
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    assert set(lanes) == named and 2 < len(lanes) < 120
    for lane in lanes.values():
        assert not any(a["ns"] < b["ns"] < a["end_ns"] < b["end_ns"] for a in lane for b in lane)


def test_an_arrow_leads_from_the_request_to_each_outermost_span(daemon, tmp_path):
    record(daemon, "1 9 0 10 s too early")
    record(daemon, "1 7 0 1000 t request", "1 7 10 10 t part", "1 9 0 10 t request",
           "0 7 5 0 - note", device="host")
    record(daemon, "1 7 10 10 s inner", "1 7 0 100 s work", "1 7 200 100 s more",
           "1 8 400 9 s alone")
    events, warnings = export(daemon, tmp_path / "trace.json")
    starts = {(event["pid"], event["tid"], event["ns"]): event["name"]
              for event in of_phase(events, "X")}
    arrows = defaultdict(list)
    for event in of_phase(events, "s") + of_phase(events, "f"):
        arrows[event["id"]].append(starts[event["pid"], event["tid"], event["ns"]])
    assert sorted(arrows.values()) == [["request", "more"], ["request", "work"]]
    assert "no arrow" in warnings and warnings.endswith(": 1\n")
    assert [event["name"] for event in of_phase(events, "i")] == ["note"]
    cli("trace", "check", tmp_path / "trace.json")

    # A profiler's trace of the same host, with a base of its own.
    first = of_phase(events, "X")[0]
    profile = {"host_name": json.loads((tmp_path / "trace.json").read_text())["host_name"],
               "baseTimeNanoseconds": first["ns"] - 5000,
               "traceEvents": [{"ph": "X", "name": "op", "pid": first["pid"], "ts": 5, "dur": 1}]}
    done = cli("trace", "merge", "-", tmp_path / "trace.json", stdin=json.dumps(profile))
    op, span, *_ = of_phase(json.loads(done.stdout)["traceEvents"], "X")
    assert (op["ts"], span["args"]) == (span["ts"], first["args"]) and op["pid"] != span["pid"]
    assert "on the clock of" in done.stderr
    assert json.loads(cli("trace", "check", "--json", "-", stdin=done.stdout).stdout)["flows"] == 2

    daemon.cli("export", "--output", tmp_path / "job.cal")
    assert export(daemon, tmp_path / "again.json", "--file", tmp_path / "job.cal")[0] == events


def test_nothing_to_export_is_an_error_and_writes_nothing(daemon, tmp_path):
    done = daemon.cli("trace", "export", "--output", tmp_path / "trace.json", check=False)
    assert done.returncode == 1 and "no such spans" in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_arrow_never_runs_backwards_within_the_bound(start_daemon, tmp_path):
    daemon = start_daemon("--device", "sim:name=dut,hz=1e9,step=2000000", "--device", "host")
    daemon.wait_until_usable("dut", "host")
    record(daemon, "1 7 0 1000 t request", device="host")
    record(daemon, "1 0 0 0 s probe")
    request, probe = (span["begin"] for span in spans(daemon))
    record(daemon, f"1 7 ={probe['ticks'] + request['ns'] - probe['ns'] - 1_000_000} 10 s work")
    events, warnings = export(daemon, tmp_path / "trace.json")
    times = {event["name"]: event["ns"] for event in of_phase(events, "X")}
    assert times["work"] < times["request"] == times["earliest start"] - 1 and not warnings
    assert [event["ns"] for event in of_phase(events, "f")] == [times["earliest start"]]
    cli("trace", "check", tmp_path / "trace.json")


def test_merge_joins_it_to_a_profilers_trace_of_the_same_host(daemon, tmp_path):
    record(daemon, "1 7 0 1000 t request", device="host")
    record(daemon, "1 7 0 100 s work")
    ours, _ = export(daemon, tmp_path / "ours.json")
    times = {event["name"]: event["ns"] for event in of_phase(ours, "X")}
    (tmp_path / "profiler.json").write_text(json.dumps({
        "host_name": socket.gethostname(), "baseTimeNanoseconds": times["request"] - 5000,
        "traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1,
                         "ts": 7, "dur": 1}]}))
    merged = json.loads(cli("trace", "merge", tmp_path / "profiler.json",
                            tmp_path / "ours.json").stdout)
    assert {event["name"]: round(event["ts"] * 1000) + merged["baseTimeNanoseconds"]
            for event in of_phase(merged["traceEvents"], "X")} == {
        **times, "aten::mm": times["request"] + 2000}
    assert len(of_phase(merged["traceEvents"], "f")) == 1
