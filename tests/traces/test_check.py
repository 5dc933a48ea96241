"""What `trace check` proves about devices, from correlation IDs and waits."""

import json

import pytest

from jobs import MS, PRODUCERS, S, US, check, clock, kineto, run, simulate

CALLS = simulate(1)[0]


def window_us(events):
    device, = check(events)["devices"]
    return tuple(device[key] and device[key] / US for key in ("least_shift_ns", "most_shift_ns"))


@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize("offset_ns", [0, -40 * US, S])
def test_the_window_holds_the_shift_that_undoes_the_error(producer, offset_ns):
    found = check(PRODUCERS[producer](CALLS, device=clock(offset_ns)).text)
    device, = found["devices"]
    has_waits = producer != "jax"
    assert (device["launches"], device["waits"]) == (240, 20 * has_waits)
    assert (device["early_launches"] > 0) == (offset_ns < 0)
    assert device["late_waits"] == 20 * (has_waits and offset_ns > 0)
    assert -offset_ns - 8 * US < device["least_shift_ns"] <= -offset_ns
    if has_waits:
        assert -offset_ns <= device["most_shift_ns"] < -offset_ns + 8 * US
    assert (found["verdict"] == "sound") == (offset_ns == 0 or offset_ns > 0 and not has_waits)


def test_drift_is_bounded_and_a_shift_that_breaks_waits_is_not_harmless():
    found = check(kineto(simulate(2, pause_ns=500 * MS)[0], device=clock(ppm=-29)).text)
    device, = found["devices"]
    assert 27 < device["least_drift_ppm"] < 29 < device["most_drift_ppm"] < 31
    assert device["least_shift_ns"] > device["most_shift_ns"]
    assert [shift["harmless"] for shift in found["shifts"]] == [False]


def call(name, id, ts, dur=2.5, tid=9, **args):
    return {"ph": "X", "cat": "cuda_runtime", "name": name, "pid": 9, "tid": tid, "ts": ts,
            "dur": dur, "args": {"correlation": id, **args}}


def work(id, ts, dur, stream=7, name="k", pid=0):
    return {"ph": "X", "cat": "gpu_memcpy" if "Memcpy" in name else "kernel", "name": name,
            "pid": pid, "tid": stream, "ts": ts, "dur": dur,
            "args": {"correlation": id, "stream": stream}}


def wait_record(id, ts, stream=-1, **args):
    return {"ph": "X", "cat": "cuda_sync", "name": "Sync", "pid": 0, "tid": stream, "ts": ts,
            "dur": 1, "args": {"correlation": id, "stream": stream, **args}}


# Stream 7 is busy until 150 and stream 8 until 190. Every wait returns at 200.
BUSY = [call("cudaLaunchKernel", 1, 10), work(1, 20, 130),
        call("cudaLaunchKernel", 2, 30), work(2, 40, 150, stream=8)]
AWAITED_EVENT = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 3}
OPERATOR = {"External id": 5}


def wait(name, **args):
    return call(name, 4, 100.5, 99.5, **args)


def copy(name, kind):
    return [wait(name), work(4, 160, 10, name=f"Memcpy {kind}")]


WAITS = {
    "device": ([wait("cudaDeviceSynchronize")], 10),
    "work launched while waiting": (
        [wait("cudaDeviceSynchronize"), call("cudaLaunchKernel", 5, 99, tid=10),
         work(5, 190, 500)], 10),
    "known stream": ([wait("cudaStreamSynchronize"), wait_record(4, 101, 7)], 50),
    "unknown stream": ([wait("cudaStreamSynchronize")], None),
    "stream of a copy": ([call("cudaMemcpyAsync", 3, 90, **OPERATOR),
                          wait("cudaStreamSynchronize", **OPERATOR),
                          work(3, 150, 5, name="Memcpy DtoH (Device -> Pinned)")], 45),
    "copy of another operator": ([call("cudaMemcpyAsync", 3, 90, **OPERATOR),
                                  wait("cudaStreamSynchronize"), work(3, 150, 5)], None),
    "event": ([call("cudaEventRecord", 3, 50), call("cudaLaunchKernel", 5, 60), work(5, 150, 400),
               wait("cudaEventSynchronize"), wait_record(4, 101, **AWAITED_EVENT)], 50),
    "unknown event": ([wait("cudaEventSynchronize"), wait_record(4, 101, **AWAITED_EVENT)], None),
    "query": ([call("cudaEventRecord", 3, 50), wait("cudaEventQuery"),
               wait_record(4, 101, **AWAITED_EVENT)], None),
    "copy to pageable": (copy("cudaMemcpyAsync", "DtoH (Device -> Pageable)"), 30),
    "copy from pageable": (copy("cudaMemcpyAsync", "HtoD (Pageable -> Device)"), None),
    "HIP's blocking copy": (copy("hipMemcpyWithStream", "HtoD (Host -> Device)"), 30),
    "HIP's copy within a device": (copy("hipMemcpyWithStream", "DtoD (Device -> Device)"), None),
}


@pytest.mark.parametrize("events, most_us", WAITS.values(), ids=WAITS)
def test_only_sound_waits_bound_a_device(events, most_us):
    assert window_us(BUSY + events) == (-10, most_us)


def test_with_several_devices_a_wait_counts_only_if_a_record_names_one():
    events = BUSY + [call("cudaLaunchKernel", 3, 50), work(3, 60, 900, pid=1),
                     wait("cudaDeviceSynchronize")]
    assert [device["waits"] for device in check(events)["devices"]] == [0, 0]
    found = check(events + [wait_record(4, 101)])
    assert [device["most_shift_ns"] for device in found["devices"]] == [10 * US, None]


def test_the_flow_to_a_waits_record_says_nothing_of_the_device():
    flow = {"cat": "ac2g", "name": "ac2g", "id": 4, "ts": 100.5}
    assert window_us(BUSY + [wait("cudaStreamSynchronize"), wait_record(4, 100.5, 7),
                             {"ph": "s", "pid": 9, "tid": 9, **flow},
                             {"ph": "f", "pid": 0, "tid": 7, **flow}]) == (-10, 50)


def test_whole_microseconds_leave_one_of_slack():
    events = [call("cudaLaunchKernel", 1, 10, 2), work(1, 20, 81)]
    assert check(events + [call("cudaDeviceSynchronize", 2, 50, 50)])["verdict"] == "sound"
    assert check(events + [call("cudaDeviceSynchronize", 2, 50, 49)])["verdict"] == "faulty"


def test_each_kernel_of_a_graph_is_checked_and_one_with_no_time_is_not():
    found = check([call("hipGraphLaunch", 7, 1000),
                   *(work(7, ts, 20) for ts in (900, 950, 1100, 0))])
    device, = found["devices"]
    assert (device["launches"], device["early_launches"], found["untimed_work"]) == (3, 2, 1)
    assert found["shifts"] == [{"pid": "0", "shift_ns": 100 * US, "harmless": True}]


def test_the_report_gives_both_sides():
    trace = json.dumps(BUSY + [call("cudaDeviceSynchronize", 4, 100.5, 84.5), work(8, 300, 1)])
    assert run("check", "-", stdin=trace.encode(), statuses=[1]).stdout.decode() == (
        "Faulty: some events happen before their cause. Try 'timesync trace repair'.\n\n"
        "pid 0\n"
        "  0 of 2 events start before their launch.\n"
        "  1 of 1 waits return before their work ends, by up to 5.000 us.\n"
        "  Events whose launch is not in the trace: 1.\n"
        "  A shift of -10.000 to -5.000 us fits.\n")


def test_a_trace_too_large_for_memory_gives_the_same_counts(tmp_path, monkeypatch):
    trace = kineto(simulate(3, steps=200, launches=100)[0], device=clock(-MS)).text
    found = check(trace)
    assert (found["flows"], found["devices"][0]["launches"]) == (20_000, 20_000)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    assert "set TMPDIR" in run("check", "-", stdin=trace.encode(), statuses=[1]).stderr
