"""`timesync trace retime`."""

import collections
import gzip
import json
import os
import sqlite3
import subprocess
from contextlib import closing
from decimal import Decimal

import pytest

from counters import START_NS, Counter, run
from harness import BUILD, cli, wait_for

TICKS, LENGTH = 123_456_789, 5_000
MARK = '{"ph": "M", "name": "timesyncRetimed", "pid": 0, "tid": 0, "args": {}}'


def retime(counter, trace, *options):
    trace = trace if isinstance(trace, str) else json.dumps(trace)
    return run("trace", "retime", *counter.options, *options, "-", stdin=trace.encode())


def events_of(done):
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout, parse_float=Decimal)[:-1]


def us(ns):
    return Decimal(ns).scaleb(-3)


def event(phase, ts, pid=2, tid=0, **fields):
    return {"ph": phase, "ts": ts, "pid": pid, "tid": tid, **fields}


@pytest.fixture(scope="module")
def span(counter):
    return counter.convert(TICKS)[0], counter.convert(TICKS + LENGTH)[0]


BODY = """
  { "dur" :<dur>,"ts":<ts> , "ph":"X", "name":"caf\\u00e9 \\/ 葫", "pid":2,\r
    "args":{"ts":1.50,"pid":1}},
  {"ph":"f","id":18446744073709551615,"pid":"2","ts":"<ts>"},
  {"ph":"B","pid":2,"ts":<ts>,"dur":-1}, {"ph":"E","pid":2,"ts":<end>},
  {"ph":"M","pid":2,"ts":0,"name":"process_name"},
  {"ph":"X","pid":22,"ts":1800000000420306.490,"dur":1E1},
  {"ph":"i","pid":22,"ts":0}"""


@pytest.mark.parametrize("given, expected, base_ns", [
    ("[@]\n", f"[@,\n{MARK}]\n", 0),
    ("\ufeff[@,\n", f"\ufeff[@,\n{MARK},\n", 0),
    ('{"traceEvents":[@]}', '{"timesyncRetimed": true,"traceEvents":[@]}', 0),
    (f' {{"traceEvents":[@],"baseTimeNanoseconds":{START_NS + 1}}}',
     f' {{"timesyncRetimed": true,"traceEvents":[@],"baseTimeNanoseconds":{START_NS + 1}}}',
     START_NS + 1),
    (f'{{"baseTimeNanoseconds":"{START_NS + 10**10}","traceEvents":[@]}}',
     f'{{"timesyncRetimed": true,"baseTimeNanoseconds":"{START_NS + 10**10}","traceEvents":[@]}}',
     START_NS + 10**10),
], ids=["array", "unclosed", "object", "base at the end", "base after the events' time"])
def test_only_the_ticks_change_and_only_once(counter, span, given, expected, base_ns):
    def fill(layout, **values):
        text = layout.replace("@", BODY)
        for key, value in values.items():
            text = text.replace(f"<{key}>", str(value))
        return text

    done = retime(counter, fill(given, ts=TICKS, dur=LENGTH, end=TICKS + LENGTH), "--pid", 2)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.decode() == fill(expected, ts=us(span[0] - base_ns),
                                        dur=us(span[1] - span[0]), end=us(span[1] - base_ns))
    again = retime(counter, done.stdout.decode(), "--pid", 2)
    assert (again.returncode, again.stdout) == (1, b"") and "retimed already" in again.stderr


@pytest.mark.parametrize("device_tid", [7, 0], ids=["own track", "the host's track"])
@pytest.mark.parametrize("categories", [["kernel"], ["kernel", "ac2g"]])
def test_flow_ends_go_with_the_spans_of_a_category(counter, span, device_tid, categories):
    host_us = START_NS // 1000
    done = retime(counter, [
        event("f", TICKS, tid=device_tid, cat="ac2g"),
        event("s", host_us, cat="ac2g"),
        event("X", host_us, dur=5, cat="kernel_launch"),
        event("B", TICKS, tid=device_tid, cat="gpu,kernel"),
        event("E", TICKS + LENGTH, tid=device_tid),
    ], *(f"--category={name}" for name in categories))
    assert [found["ts"] for found in events_of(done)] == [
        us(span[0]), host_us, host_us, us(span[0]), us(span[1])]


@pytest.mark.parametrize("events, options, status, cause", [
    ([event("X", TICKS)], [], 2, "--pid or --category"),
    ([event("X", TICKS)], ["--pid", 2, "--pid", 3], 1, "no event with the pid '3'"),
    ([event("X", TICKS)], ["--pid", "2=gpu9"], 1, "gpu9"),
    ([event("X", "1704161511420306.491")], ["--pid", 2], 1, "already holds host time"),
    ([event("X", "\u00e91")], ["--pid", 2], 1, "plain digits"),
    ([event("X", TICKS, dur=1.5)], ["--pid", 2], 1, "'1.5'"),
    ([event("X", TICKS), event("X", 1704161511420306)], ["--pid", 2], 1, "line 3: '17041615"),
    ([event("X", TICKS, dur=10**13)], ["--pid", 2], 1, "its dur"),
    ([event("X", TICKS, dur=2**64 - 1)], ["--pid", 2], 1, "its dur"),
    ([event("X", TICKS, cat="a"), event("X", TICKS, cat="b"), event("f", TICKS)],
     ["--category", "a"], 1, "both host and device"),
])
def test_a_refusal_leaves_the_old_output(counter, tmp_path, events, options, status, cause):
    (tmp_path / "out.json").write_text("old")
    done = retime(counter, "[\n" + ",\n".join(map(json.dumps, events)), *options,
                  "--output", tmp_path / "out.json")
    assert done.returncode == status and cause in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_no_room_for_scratch_files_is_explained(counter, tmp_path):
    done = run("trace", "retime", *counter.options, "--pid", 2, "-", stdin=b"[]",
               env={**os.environ, "TMPDIR": str(tmp_path / "none")})
    assert done.returncode == 1 and "set TMPDIR" in done.stderr


def test_a_trace_longer_than_a_wrap_follows_on_from_near(wrapping):
    ticks = range(2**24 - 1000, 150_000_000, 2**22)
    done = retime(wrapping, [event("X", value % 2**24, dur=2_000_000) for value in ticks],
                  "--pid", 2, "--near", wrapping.true_ns(ticks[0]))
    for found, value in zip(events_of(done), ticks, strict=True):
        assert abs(found["ts"] - us(wrapping.true_ns(value))) < 2
        assert abs(found["dur"] - 2_000_100) < 2


def test_a_span_across_a_step_back_in_a_log_keeps_its_true_length(tmp_path):
    stepped = Counter(tmp_path, hz=1_000_000, bits=64, step_ns=-3600 * 10**9)
    [found] = events_of(retime(stepped, [event("X", 90_000_000, dur=20_000_000)], "--pid", 2))
    assert abs(found["dur"] - 20_001_000) < 2


def test_a_span_that_ends_in_an_earlier_epoch_is_refused(tmp_path):
    uptimes_s = [*range(100, 150), *range(1, 50)]
    cli("fit", "--device", "dev", "--hz", 10**6, "--output", tmp_path / "cal",
        stdin="before_ns,ticks,after_ns\n" + "".join(
            f"{START_NS + at * 10**9 - 200},{uptime_s * 10**6},{START_NS + at * 10**9 + 200}\n"
            for at, uptime_s in enumerate(uptimes_s)))
    done = run("trace", "retime", "--file", tmp_path / "cal", "--pid", 2, "-",
               stdin=json.dumps([event("X", 20 * 10**6, dur=100 * 10**6)]).encode())
    assert done.returncode == 1 and "its dur" in done.stderr


def test_a_span_across_a_step_back_in_a_store_keeps_its_true_length(start_daemon):
    daemon = start_daemon("--period", "0.05", "--device", "sim:name=dev,hz=1e9")

    def knots():
        return json.loads(daemon.cli("history", "--json").stdout)["knots"]

    daemon.wait_until_usable("dev")
    wait_for(lambda: len(knots()) >= 8, "some history")
    before, first_after, after = knots()[1:8:3]
    daemon.stop()
    with closing(sqlite3.connect(daemon.store)) as store, store:
        store.execute("UPDATE knots SET realtime_ns = realtime_ns - ? WHERE realtime_ns >= ?",
                      (3600 * 10**9, first_after["realtime_ns"]))
    length = after["ticks"] - before["ticks"]
    trace = [event("X", before["ticks"], dur=length), event("i", after["ticks"])]
    span, instant = events_of(run("trace", "retime", "--file", daemon.store, "--pid", 2, "-",
                                  stdin=json.dumps(trace).encode()))
    assert (span["ts"], instant["ts"]) == (us(before["realtime_ns"]),
                                           us(after["realtime_ns"] - 3600 * 10**9))
    assert abs(span["dur"] - us(length)) < us(length) / 100


def test_a_read_may_end_anywhere_in_an_event(counter, span, tmp_path):
    layout = '{{"pid":2,"ts": "{}","dur": {}}},\n'
    given = layout.format(TICKS, LENGTH)
    # With an odd length, reads of 128 KiB end once after each of its bytes.
    assert len(given) % 2 == 1
    path = tmp_path / "trace.json"
    path.write_text("[\n" + given * 2**17)
    cli("trace", "retime", *counter.options, "--pid", 2, "--output", f"{path}.gz", path)
    with gzip.open(f"{path}.gz", "rt") as result:
        assert collections.Counter(result) == {
            "[\n": 1, layout.format(us(span[0]), us(span[1] - span[0])): 2**17, f"{MARK},\n": 1}


def test_retiming_mends_what_a_single_anchor_breaks(start_daemon, tmp_path):
    daemon = start_daemon("--device", "sim:name=npu0,hz=50e6,ppm=-80", "--device", "sim:name=other")
    daemon.wait_until_usable("npu0", "other")
    subprocess.run([BUILD / "examples/trace/record-trace"], cwd=tmp_path, check=True,
                   env={**os.environ, **daemon.env})
    anchored = cli("trace", "check", "--json", tmp_path / "anchored.json", check=False)
    assert anchored.returncode == 1 and json.loads(anchored.stdout)["backward_flows"] > 0

    daemon.cli("trace", "retime", "--device", "other", "--pid", "2=npu0", "--output",
               tmp_path / "retimed.json", tmp_path / "ticks.json")
    found = json.loads(cli("trace", "check", "--json", tmp_path / "retimed.json").stdout)
    assert (found["flows"], found["backward_flows"], found["retimed"]) == (200, 0, True)
    events = json.loads((tmp_path / "retimed.json").read_text())["traceEvents"]
    launches, tasks = ([found["ts"] for found in events if found["ph"] == phase] for phase in "sf")
    assert all(task < next_launch for task, next_launch in zip(tasks, launches[1:]))
