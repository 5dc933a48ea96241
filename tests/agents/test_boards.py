"""Real firmware images on emulators, against the real daemon."""

import json
import re
import subprocess
import time

import pytest
from boards import (PROGRAMS, Emulated, check_span, check_stamps, convert, sampled_events, spans,
                    track, wait_for_epoch)
from harness import BUILD, SOURCE, cli, wait_for

IMAGES = PROGRAMS / "firmware"
WRAP = 1 << 32


def qemu(system, options, image):
    return [f"qemu-system-{system}", "-display", "none", "-monitor", "none", "-nic", "none",
            "-serial", "stdio", *(word.format(IMAGES / image) for word in options.split())]


def r5(image):
    return qemu("arm", "-M integratorcp -cpu cortex-r5 -audiodev none,id=n "
                "-global pl041.audiodev=n -device loader,file={},cpu-num=0", image)


M0 = qemu("arm", "-M mps2-an385 -kernel {}", "m0.elf")
DWT = [PROGRAMS / "dwt-board", IMAGES / "dwt-m4.elf"]
A9 = qemu("arm", "-M vexpress-a9,secure=off -audiodev none,id=n -global pl041.audiodev=n "
          "-kernel {}", "a9.elf")
PMCEID = qemu("arm", "-M virt -cpu max -kernel {}", "pmceid.elf")
POWER5P = qemu("ppc64", "-M pseries -cpu power5+ -m 512 -nodefaults -vga none -bios {}",
               "power5p.bin")


def check_time(daemon, board, hz, until_ticks=0):
    """Takes stamps for half a second at least, and checks them and the measured rate."""
    stamps = [board.stamp()]
    while len(stamps) < 10 or stamps[-1].ticks < until_ticks:
        time.sleep(0.05)
        stamps.append(board.stamp())
    check_stamps(daemon, stamps)
    device = daemon.device("board")
    assert device["epoch"] == 1
    assert device["knot"]["frequency_hz"] == pytest.approx(hz, rel=0.05)
    return device


def check_job(daemon, board):
    correlation_id = (1 << 64) - 2
    _, before_ns, after_ns = board.command(f"{correlation_id}j")
    check_span(daemon, correlation_id, "job", before_ns, after_ns)


def present_events(board):
    answer = board.ask("d")
    return [code for code in range(256) if answer[f"events{code // 64}"] >> code % 64 & 1]


def listed_events(cpu):
    return [int(line.split()[0], 16) for line in cli("events", "--cpu", cpu).stdout.splitlines()]


def latest_events(daemon, condition=bool):
    def latest():
        knots = sampled_events(daemon)
        return knots and condition(knots[-1]["events"]) and knots[-1]["events"]

    return wait_for(latest, "event counts")


def test_cortex_m0_with_a_narrow_stand_in_timer_of_unknown_rate(start_board, start_daemon):
    board = start_board(Emulated, M0)
    assert board.ask("d") == {"dwt_absent": 1}
    daemon = track(start_daemon, board)
    check_time(daemon, board, 25e6, until_ticks=1 << 26)
    check_job(daemon, board)


def test_cortex_m4_dwt_across_wraps_under_unicorn(start_board, start_daemon):
    board = start_board(Emulated, DWT)
    daemon = track(start_daemon, board)
    device = check_time(daemon, board, 4e9, until_ticks=board.stamp().ticks + WRAP)
    assert device["nominal_hz"] == 4e9


def test_cortex_r5_across_wraps_with_events_and_spans(start_board, start_daemon, folder):
    board = start_board(Emulated, r5("r5.elf"))
    assert present_events(board) == listed_events("cortex-r5")
    daemon = track(start_daemon, board, ",events=sw-increment+0x11")
    for _ in range(5):
        board.ask("i")
    check_job(daemon, board)
    device = check_time(daemon, board, 1e9, until_ticks=(board.stamp().ticks // WRAP + 2) * WRAP)
    assert (device["model"], device["nominal_hz"]) == ("cortex-r5 (0x411fc153)", 1e9)

    assert latest_events(daemon, lambda events: events["cycles"] > WRAP)["sw-increment"] == 5
    first, *_, last = sampled = sampled_events(daemon)
    assert last["events"]["cycles"] - first["events"]["cycles"] == pytest.approx(
        last["ticks"] - first["ticks"], abs=WRAP / 4)
    assert "sw-increment" in daemon.cli("history", "--device", "board").stdout

    daemon.cli("export", "--output", folder / "board.cal")
    exported = json.loads(cli("history", "--file", folder / "board.cal", "--json").stdout)["knots"]
    assert [knot for knot in exported if "events" in knot][:len(sampled)] == sampled


def test_cortex_r5_divided_by_64(start_board, start_daemon):
    board = start_board(Emulated, r5("r5-divided.elf"))
    daemon = track(start_daemon, board)
    assert check_time(daemon, board, 1e9 / 64, until_ticks=WRAP)["nominal_hz"] == 1e9 / 64
    answer = board.ask("s")
    assert answer["ns"] == 64 * answer["ticks"]


@pytest.mark.parametrize("key", ["c", "e"], ids=["cycles", "event"])
def test_pmu_counters_start_stop_and_clear(start_board, key):
    assert start_board(Emulated, r5("r5.elf")).ask(key) == {
        "started_moves": 1, "disabled_moves": 0, "enabled_moves": 1, "stopped_moves": 0,
        "kept": 1, "cleared": 1}


def test_cortex_a9_never_reads_pmceid(start_board, start_daemon):
    board = start_board(Emulated, A9)
    assert present_events(board) == listed_events("cortex-a9")
    names = ["cycles", "loads", "stores", "branches", "icache-stalls", "renamed-instructions"]
    daemon = track(start_daemon, board, ",events=" + "+".join(names))
    device = check_time(daemon, board, 1e9 if board.ask("d")["cycles_run"] else 1e8)
    assert device["model"].startswith("cortex-a9")
    assert list(latest_events(daemon)) == names


def test_a_later_core_answers_by_pmceid(start_board, start_daemon):
    board = start_board(Emulated, PMCEID)
    # QEMU's PMCEID0 and PMCEID1 read 0x00020001 and 0x10000018.
    assert present_events(board) == [0x00, 0x11, 0x23, 0x24, 0x3C]
    daemon = track(start_daemon, board, ",events=cycles+0x23")
    check_time(daemon, board, 1e9)
    assert list(latest_events(daemon, lambda events: events["cycles"])) == ["cycles", "0x23"]
    daemon.stop()

    daemon = track(start_daemon, board, ",events=cycles+dcache-misses")
    assert "lacks one of the events" in daemon.device("board")["problem"]


def test_power5p_is_big_endian_and_loads_the_planned_registers(start_board, start_daemon):
    board = start_board(Emulated, POWER5P)
    names = ["run-cycles", "cycles", "marked-dtlb-misses", "run-instructions"]
    board.ask("d")
    daemon = track(start_daemon, board, ",events=" + "+".join(names))
    assert check_time(daemon, board, 512e6)["model"] == "power5+ (0x003b0201)"
    check_job(daemon, board)

    plan = json.loads(cli("events", "--cpu", "power5+", "--json", *names).stdout)
    assert board.ask("d") == {name: int(plan[name], 16) for name in ("mmcr0", "mmcr1", "mmcra")}
    events = latest_events(daemon, lambda events: events["cycles"] > 5e8)
    assert events["run-cycles"] == pytest.approx(events["cycles"], rel=0.5)
    assert events["run-instructions"] > 0
    assert board.ask("f") == {"frozen_moves": 0}


@pytest.fixture
def example():
    """The example as the porting guide runs it, with QEMU's monitor on a pipe."""
    with subprocess.Popen(["qemu-system-arm", "-M", "mps2-an385", "-display", "none",
                           "-nic", "none", "-serial", "pty", "-monitor", "stdio",
                           "-kernel", BUILD / "examples" / "firmware" / "firmware.elf"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.path = next(found[0] for line in process.stdout
                            if (found := re.search(r"/dev/pts/\d+", line)))
        yield process
        process.kill()


def test_the_example_on_a_serial_port_through_a_reset(example, start_daemon, folder):
    def logged(text):
        return re.findall(rf"^\[(\d+)\] {text}$", (folder / "log").read_text(), re.MULTILINE)

    daemon = track(start_daemon, example, f",baud=115200,log={folder}/log")
    for epoch in 1, 2:
        before_ns = time.time_ns()
        with open(example.path, "w") as console:
            print(1000 + epoch, file=console)
        ticks = wait_for(lambda: logged("job done")[epoch - 1:], "the job")
        after_ns = time.time_ns()
        [(_, earliest_ns, latest_ns)] = convert(daemon, ticks, "--epoch", epoch)
        assert earliest_ns <= after_ns and before_ns <= latest_ns
        check_span(daemon, 1000 + epoch, "job", before_ns, after_ns)

        boots = len(logged("booted"))
        print("system_reset", file=example.stdin, flush=True)
        wait_for_epoch(daemon, epoch + 1)
        assert len(logged("booted")) == boots + 1
        annotated = daemon.cli("annotate", "--format=ns", "--bounds", folder / "log").stdout
        bounds = re.findall(r"^\d+ (\d+) (\d+) .* job done$", annotated, re.MULTILINE)
        assert int(bounds[epoch - 1][0]) <= after_ns and before_ns <= int(bounds[epoch - 1][1])


def run_tasks(start_board, start_daemon, image, key):
    board = start_board(Emulated, qemu("arm", "-M mps2-an385 -kernel {}", image))
    daemon = track(start_daemon, board)
    answer, before_ns, after_ns = board.command(key)
    assert answer["switches"] > 0, "no task was preempted as it sent a span"
    return daemon, before_ns, after_ns


@pytest.mark.parametrize("image, hz", [("tasks-fast.elf", 25e6), ("tasks-32khz.elf", 32765)])
def test_10000_spans_of_two_preempting_tasks_arrive_whole(start_board, start_daemon, image, hz):
    daemon, before_ns, after_ns = run_tasks(start_board, start_daemon, image, "q")
    found = wait_for(lambda: (listed := spans(daemon))[9999:] and listed, "all the spans")
    assert daemon.device("board")["nominal_hz"] == pytest.approx(hz, abs=1)
    assert daemon.device("board")["lost_spans"] == 0
    for track_name in "first", "second":
        own = [span for span in found if span["track"] == track_name]
        assert [(span["id"], span["name"]) for span in own] == [
            (number, name) for number in range(1, 2501) for name in ("inner", "outer")]
        for inner, outer in zip(own[::2], own[1::2]):
            edges = outer["begin"], inner["begin"], inner["end"], outer["end"]
            assert [edge["ns"] for edge in edges] == sorted(edge["ns"] for edge in edges)
            assert before_ns <= edges[0]["latest_ns"] and edges[3]["earliest_ns"] <= after_ns
    assert hz > 1e6 or any(span["length_ticks"] == 0 for span in found)


def test_spans_that_tasks_garble_without_the_queue_are_counted_exactly(start_board, start_daemon):
    daemon, *_ = run_tasks(start_board, start_daemon, "tasks-fast.elf", "u")
    wait_for(lambda: len(spans(daemon)) + daemon.device("board")["lost_spans"] == 10000)
    assert daemon.device("board")["lost_spans"] > 0


def test_a_board_with_the_agent_of_release_0_1_0_keeps_working(start_board, start_daemon):
    """The image is that release's example firmware, as a raw binary."""
    def run_job(number):
        before_ns = time.time_ns()
        board.uart.sendall(b"%d\n" % number)
        while not (line := board.lines.get(timeout=30))[0].endswith("job done"):
            pass
        return before_ns, line[1]

    image = SOURCE / "tests/agents/firmware/example-0.1.0.bin"
    board = start_board(Emulated, qemu("arm", "-M mps2-an385 -kernel {}", image))
    daemon = track(start_daemon, board)
    check_span(daemon, 1, "job", *run_job(1))
    board.is_cut = True
    run_job(2)
    board.is_cut = False
    check_span(daemon, 3, "job", *run_job(3))
    wait_for(lambda: daemon.device("board")["lost_spans"] == 1)
    assert [(span["id"], span["track"]) for span in spans(daemon)] == [(1, ""), (3, "")]


@pytest.mark.parametrize("cpu, hz", [("cortex-m3", 25e6), ("cortex-r5", 1e9)])
def test_the_example_ends_in_one_trace(folder, cpu, hz):
    subprocess.run([SOURCE / "examples/spans/run.sh", BUILD, cpu, folder / "trace.json"],
                   check=True)
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    requests = {event["args"]["timesync_id"]: event for event in events
                if (event["ph"], event["name"]) == ("X", "request")}
    rounds = {"filter": 2000, "transform": 8000, "job": 10000}
    on_board = [event for event in events if event["ph"] == "X" and event["name"] in rounds]
    assert (len(requests), len(on_board)) == (20, 60)
    for span in on_board:
        request = requests[span["args"]["timesync_id"]]
        bound_us = (span["args"]["bound_ns"] + request["args"]["bound_ns"]) / 1000
        assert bound_us < 250_000
        assert request["ts"] - bound_us <= span["ts"]
        assert span["ts"] + span["dur"] <= request["ts"] + request["dur"] + bound_us
        # The cycle event is read just outside the ticks, and the emulator may be held up there.
        assert span["args"]["cycles"] >= span["args"]["ticks"] > 0
        assert span["dur"] == pytest.approx(span["args"]["ticks"] * 1e6 / hz, abs=2 * bound_us)
        assert cpu != "cortex-r5" or span["args"]["sw-increment"] == rounds[span["name"]]
    assert sorted(event["ts"] for event in events if event["ph"] == "s") == sorted(
        request["ts"] for request in requests.values())
    assert {event["name"] for event in events if event["ph"] == "C"} == (
        {"sw-increment", "cycles"} if cpu == "cortex-r5" else set())
