"""`trace retime --msprof`, on exports made with msprof's formula from counters of known rate."""

import json
import math
from decimal import Decimal
from fractions import Fraction

import pytest
from harness import cli

from jobs import BASE_NS, MS, S, US, Writer, add_ascend, check, run, simulate, times_ns

CALLS = simulate(1, steps=30, launches=3, pause_ns=600 * MS)[0]
UPTIME_NS = 651_362_110_127_883


class Counter:
    """It has `first` at BASE_NS, and msprof takes its anchor `late_ns` late."""

    def __init__(self, name, mhz, ppm, first, late_ns=0):
        self.name, self.mhz, self.first, self.late_ns = name, mhz, first, late_ns
        self.per_ns = Fraction(mhz or 1000) / 1000
        self.read = lambda ns: first + math.floor(ns * self.per_ns * (1 + Fraction(ppm, 10**6)))

    def describe(self, folder, host, number=None):
        suffix = "" if number is None else f".{number}"
        folder /= "host" if number is None else f"device_{number}"
        folder.mkdir(parents=True)
        for name, text in {
            "info.json": json.dumps({"CPU": [{"Frequency": host.mhz}],
                                     "DeviceInfo": [{"hwts_frequency": self.mhz}]}),
            "start_info": json.dumps({"collectionTimeBegin": str(BASE_NS // US),
                                      "clockMonotonicRaw": str(UPTIME_NS)}),
            "host_start.log": f"[Host]\nclock_monotonic_raw: {UPTIME_NS + self.late_ns}\n"
                              f"cntvct: {host.first}\ncntvct_diff: 0\n",
            "dev_start.log": f"clock_monotonic_raw: 5\ncntvct: {self.first}\n",
        }.items():
            (folder / (name + suffix)).write_text(text)

    def exported(self, by_python):
        shift = int(Decimal(str(BASE_NS / US - UPTIME_NS / US)) * US) - (BASE_NS - UPTIME_NS)
        return lambda ns: (self.late_ns + shift * by_python +
                           math.floor((self.read(ns) - self.first) / self.per_ns))

    def calibrate(self, folder, later_ns=0):
        rows = [f"{BASE_NS + later_ns + ns - 100},{self.read(ns)},{BASE_NS + later_ns + ns + 100}"
                for ns in range(-2 * S, 30 * S, S)]
        cli("fit", "--device", self.name, "--hz", float(self.per_ns * S), "--output",
            folder / self.name, "-", stdin="\n".join(["before_ns,ticks,after_ns", *rows]))
        return ["--file", folder / self.name]


HOST = Counter("host", "99.999001", -7, 65_137_911_212_764)
NPUS = {0: Counter("npu5", "49.999001", 29, 32_558_932_136_815, 130 * US),
        3: Counter("npu2", "49.999001", -18, 32_550_000_000_001, -400 * US)}


class Profile:
    def __init__(self, folder, host=HOST, npus=NPUS, by_python=False):
        self.folder, self.path = folder / "PROF_1", folder / "trace.json"
        self.trace = Writer(None, None, 0, quote='"')
        host.describe(self.folder, host)
        for number, npu in npus.items():
            npu.describe(self.folder, host, number)
            self.trace.clocks = host.exported(by_python), npu.exported(by_python)
            add_ascend(self.trace, CALLS, number)
        self.path.write_text(self.trace.finish(None).text)
        self.files = [word for counter in (host, *npus.values())
                      for word in counter.calibrate(folder)]

    def retime(self, *options, status=0):
        return run("retime", "--msprof", self.folder, *options, self.path, statuses=[status])


@pytest.mark.parametrize("by_python", [False, True], ids=["C++", "Python"])
@pytest.mark.parametrize("host", [HOST, Counter("host", "", 3, UPTIME_NS)], ids=["cycles", "raw"])
def test_every_lane_with_ticks_gets_its_true_time(tmp_path, host, by_python):
    profile = Profile(tmp_path, host, by_python=by_python)
    done = profile.retime(*profile.files)
    text, trace = done.stdout.decode(), profile.trace
    events = [event for event in json.loads(text) if "ts" in event]
    assert check(trace.text)["verdict"] == "faulty" and check(text)["verdict"] == "sound"
    for event, before, after, true in zip(events, times_ns(trace.text, 0), times_ns(text, 0),
                                          trace.truth, strict=True):
        # A tick and the calibration's error, where the wrong exporter would give 117 ns.
        assert after == before if event["ph"] == "C" else abs(after - true) < 35
    assert "NPU 3 by up to" in done.stderr and "history of npu2" in done.stderr
    assert "hold no ticks: HBM" in done.stderr


def test_a_label_without_a_number_means_the_only_device(tmp_path):
    profile = Profile(tmp_path, npus={3: NPUS[3]})
    expected = profile.retime(*profile.files).stdout.replace(b"NPU 3", b"NPU", 4)
    profile.path.write_text(profile.trace.text.replace("NPU 3", "NPU"))
    assert profile.retime(*profile.files).stdout == expected


def test_raw_host_stamps_convert_through_a_daemons_device(tmp_path, start_daemon):
    daemon = start_daemon("--device", "sim:name=npu,hz=50000000").wait_until_usable("npu")
    knot = json.loads(daemon.cli("history", "--device", "npu", "--json").stdout)["knots"][-1]
    raw_ns, true_ns = knot["raw_ns"], knot["realtime_ns"]
    host, npu = Counter("host", "", 0, 0), Counter("npu", "50", 0, knot["ticks"],
                                                   raw_ns - UPTIME_NS)
    host.describe(tmp_path, host)
    npu.describe(tmp_path, host, 0)
    begin_us = true_ns // US + 500
    for path in tmp_path.glob("*/start_info*"):
        path.write_text(json.dumps({"collectionTimeBegin": str(begin_us),
                                    "clockMonotonicRaw": str(raw_ns)}))
    trace = [{"ph": "i", "pid": 1, "ts": begin_us}, {"ph": "i", "pid": 2, "ts": begin_us}] + [
        {"ph": "M", "pid": pid, "name": f"process_{key}", "args": {key: value}}
        for pid, key, value in ((1, "labels", "CPU"), (2, "labels", "NPU 0"),
                                (2, "name", "Ascend Hardware"))]
    done = daemon.cli("trace", "retime", "--msprof", tmp_path, "-", stdin=json.dumps(trace))
    assert [abs(ns - true_ns) < US for ns in times_ns(done.stdout, 0)] == [True, True]


def test_a_calibration_from_another_host_or_time_is_refused(tmp_path):
    profile = Profile(tmp_path, npus={0: NPUS[0]})
    host, npu = profile.files[:2], profile.files[2:]
    assert "ticks of the host" in profile.retime(*npu, status=1).stderr
    assert "ticks of NPU 0" in profile.retime(*host, *NPUS[3].calibrate(tmp_path), status=1).stderr
    for later_ns in S, 86_400 * S:
        later = NPUS[0].calibrate(tmp_path, later_ns)
        assert "ticks of NPU 0" in profile.retime(*host, *later, status=1).stderr


def test_devices_that_both_fit_must_be_told_apart(tmp_path):
    profile = Profile(tmp_path, npus={0: NPUS[0]})
    twin = Counter("twin", "49.999001", 0, NPUS[0].first + 50_000).calibrate(tmp_path)
    assert "--counter 0=NAME" in profile.retime(*profile.files, *twin, status=1).stderr
    assert profile.retime(*profile.files, *twin, "--counter", "0=npu5").stdout == profile.retime(
        *profile.files).stdout


def test_a_trace_that_the_folder_did_not_give_is_refused(tmp_path):
    profile = Profile(tmp_path)
    for command, cause in ((["repair"], "repaired already"), (["merge"], "merged already"),
                           (["retime", "--msprof", profile.folder, *profile.files], "retimed")):
        profile.path.write_bytes(run(*command, "-", stdin=profile.trace.text.encode()).stdout)
        assert cause in profile.retime(*profile.files, status=1).stderr
    repaired = run("repair", "-", stdin=profile.trace.text.encode()).stdout
    profile.path.write_bytes(repaired.replace(b"timesyncRepaired", b"unmarked"))
    assert "were not made from" in profile.retime(*profile.files, status=1).stderr


@pytest.mark.parametrize("name, text, cause", [
    ("device_3/dev_start.log.3", None, "cannot open"), ("host/info.json", "{", "not valid JSON"),
    ("device_0/info.json.0", '{"CPU": 1}', "hwts_frequency"), ("host/start_info", "[]", "Begin"),
    ("host/host_start.log", "clock_monotonic_raw: 1\ncntvct_diff: 0\n", "usable cntvct"),
])
def test_a_damaged_folder_is_named(tmp_path, name, text, cause):
    profile = Profile(tmp_path)
    path = profile.folder / name
    path.write_text(text) if text else path.unlink()
    said = profile.retime(*profile.files, status=1).stderr
    assert cause in said and name in said


def test_options_that_would_be_ignored_are_refused():
    for option in ["--pid", 1], ["--clock", "raw"], ["--unit", "us"], ["--counter", "npu0"]:
        run("retime", "--msprof", "PROF", *option, "trace.json", statuses=[2])
