"""The log that the daemon keeps for a board converts with no options."""

import os
import random
import subprocess
import time

import pytest

from boots import Boots
from harness import BUILD, PATIENCE_S, cli, wait_for


@pytest.fixture
def board(tmp_path_factory):
    """Its tell() is as tests/agents/standin_board.c describes."""
    port = tmp_path_factory.mktemp("port") / "s"
    with subprocess.Popen([BUILD / "tests/agents/standin-board", port], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        def tell(command):
            print(command, file=process.stdin, flush=True)
            return [int(word) for word in process.stdout.readline().split()]

        assert process.stdout.readline() == "ready\n"
        process.tell, process.port = tell, port
        yield process
        process.communicate(timeout=PATIENCE_S)


def check(done, brackets):
    lines = done.stdout.splitlines()
    assert len(lines) == len(brackets)
    for line, (before_ns, after_ns) in zip(lines, brackets):
        earliest_ns, latest_ns = map(int, line.split()[1:3])
        assert earliest_ns <= after_ns and before_ns <= latest_ns, line


def test_it_converts_however_often_the_board_reset(board, start_daemon, tmp_path):
    daemon = start_daemon("--period", "0.1", "--device", f"agent:path={board.port},name=board",
                          "--device", "sim:name=other").wait_until_usable("board")
    brackets = []
    # Some boots are over before the daemon has read them.
    for pause_s in (0.15, 0.15, 0.002, 0.002, 0.02, 0.15, 0, 0, 0.15):
        board.tell("reboot")
        for _ in range(3):
            brackets.append(board.tell("stamp up")[::2])
            time.sleep(pause_s)
    log = daemon.runtime_dir / "board.log"
    wait_for(lambda: log.read_text().count(" up\n") == len(brackets), "every line")
    options = ["annotate", "--bounds", "--format", "ns"]
    check(daemon.cli(*options, log), brackets)
    daemon.cli("export", "--output", tmp_path / "cal")
    check(cli(*options, "--file", tmp_path / "cal", stdin=log.read_text()), brackets)


def test_it_converts_however_often_the_counter_wrapped(board, start_daemon, tmp_path):
    # It wraps in 1.3 s, and the board is silent for longer.
    spec = f"agent:path={board.port},name=board,bits=27,log={tmp_path}/log"
    daemon = start_daemon("--period", "0.1", "--device", spec).wait_until_usable("board")
    brackets = []
    for pause_s in (0.1, 1.5, 0.8, 0):
        before_ns, ticks, after_ns = board.tell("stamp")
        board.tell(f"say [{ticks % 2**27}] again")
        brackets.append((before_ns, after_ns))
        time.sleep(pause_s)
    wait_for(lambda: (tmp_path / "log").read_text().count("again") == 4, "every line")
    lines = (tmp_path / "log").read_text().splitlines(keepends=True)
    for left_out in ("] \n", "again"):
        log = "".join(line for line in lines if left_out not in line)
        check(daemon.cli("annotate", "--bounds", "--format", "ns", stdin=log), brackets)
    assert (daemon.runtime_dir / "board.log").resolve() == (tmp_path / "log").resolve()


def test_a_stamp_in_another_unit_is_refused_by_its_arrival(tmp_path):
    cli("fit", "--device", "board", "--hz", 168e6, "--output", tmp_path / "cal",
        stdin="before_ns,ticks,after_ns\n" + "".join(
            f"{(1_800_000_000 + at) * 10**9 - 9},{at * 168 * 10**6},"
            f"{(1_800_000_000 + at) * 10**9 + 9}\n" for at in range(100)))
    note = "--- timesync: board 2027-01-15T08:01:10.000000Z +2000000us 32-bit ---\n"
    annotate = ["annotate", "--file", tmp_path / "cal"]
    done = cli(*annotate, stdin=f"{note}[70000] a\n", check=False)
    assert (done.returncode, done.stdout) == (1, "[70000] a\n") and "--unit" in done.stderr
    for stamp, options in [(70000, ["--unit", "ms"]), (70 * 168 * 10**6 % 2**32, [])]:
        found = cli(*annotate, *options, stdin=f"{note}[{stamp}] a\n").stdout
        assert found[:22] in ("2027-01-15T08:01:10.00", "2027-01-15T08:01:09.99")


def note_at(ns, end=""):
    date = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ns // 10**9))
    return f"--- timesync: dev {date}.{ns % 10**9 // 1000:06}Z +2000000us {end}---"


def noted_log(board, events, announced):
    """Each event is a line's (arrival in ns, boot, text). Notes come as seldom as they may."""
    log, note_ns, noted_boot = [], 0, None
    for arrival_ns, boot, text in events:
        if boot != noted_boot and boot in announced:
            note_ns, noted_boot = board.true_ns(boot, 0) + announced[boot], boot
            log.append(note_at(note_ns, "booted "))
        if arrival_ns > note_ns + 10**9 or (boot != noted_boot and boot not in board.unread):
            note_ns, noted_boot = arrival_ns, boot
            log.append(note_at(note_ns))
        log.append(text)
    return "".join(f"{line}\n" for line in log)


def convert_noted(board, lines, announced=()):
    """Each line is (boot, ticks, delay in ns), and `announced` maps a boot to the delay of its own
    note. Checks each line's bound, and gives its error and width."""
    events, arrival_ns = [], 0
    for boot, ticks, delay_ns in lines:
        arrival_ns = max(arrival_ns, board.true_ns(boot, ticks) + delay_ns)
        events.append((arrival_ns, boot, f"[{ticks / 10**6:.6f}] up"))
    found = cli("annotate", *board.options, "--bounds", "--format", "ns", "--step", "1us",
                stdin=noted_log(board, events, announced)).stdout.splitlines()
    assert len(found) == len(lines)
    results = []
    for (boot, ticks, _), line in zip(lines, found):
        ns, earliest_ns, latest_ns = map(int, line.split()[:3])
        assert earliest_ns <= board.true_ns(boot, ticks) <= latest_ns, f"{boot}: {line} of {board}"
        results.append((abs(ns - board.true_ns(boot, ticks)), latest_ns - earliest_ns))
    return results


def test_the_last_lines_of_a_short_boot_stay_in_it(tmp_path):
    board = Boots(tmp_path, [(0.35 * index, 0.3) for index in range(9)], first_s=0.001,
                  period_s=0.12)
    lines = [(boot, ticks, 20_000) for boot in range(9) for ticks in (10_538, 265_848, 286_102)]
    assert max(error_ns for error_ns, _ in convert_noted(board, lines)) < 10**6


def test_a_reset_widens_no_line_that_only_its_own_boot_fits(tmp_path):
    board = Boots(tmp_path, [(0, 5), (5.1, 5)], first_s=0.001)
    lines = [(boot, ticks, 20_000) for boot in (0, 1) for ticks in (10_538, 1_500_001, 4_400_001)]
    assert max(width_ns for _, width_ns in convert_noted(board, lines)) < 10**5


def test_a_line_below_an_announced_boot_is_not_from_the_boot_before(tmp_path):
    board = Boots(tmp_path, [(0, 3), (3.01, 3)], first_s=0.005, period_s=0.499)
    found = convert_noted(board, [(0, 2001, 20_000), (1, 2001, 20_000)], {1: 20_000})
    assert found[1][0] < 10**5 and found[1][1] < 10**8


@pytest.mark.parametrize("seed", range(int(os.environ.get("BOOT_LOOPS", 30))))
def test_each_bound_holds_in_a_boot_loop(tmp_path, seed):
    rng = random.Random(seed)
    usual_s, spread = 0.1 * 50**rng.random(), rng.choice([0, 0.1, 0.8])
    off_s, link_ns = rng.choice([0.01, 0.05, 0.5]), int(10**rng.uniform(4, 8.3))
    # As Zephyr does, a board may hold lines back. A reset loses those.
    held_ns, share = rng.choice([0, 0, 10**9]), rng.choice([0.2, 1])
    boots, lines, start_s = [], [], 0
    for boot in range(12):
        length_s = usual_s * rng.uniform(1 - spread, 1 + spread) + link_ns / 1e9 + 0.01
        boots.append((start_s, length_s))
        start_s += length_s + off_s
        for ticks in sorted([2001, *(rng.randrange(int(length_s * 10**6)) for _ in range(8))]):
            wait_ns = rng.randint(0, held_ns)
            if ticks * 1000 + wait_ns < length_s * 10**9 and rng.random() < share:
                lines.append((boot, ticks, wait_ns + link_ns))
    # A reading waits for the text ahead of it on the link.
    first_s = link_ns / 1e9 + 0.003
    board = Boots(tmp_path, boots, first_s=first_s, ppm=rng.randint(-50, 50),
                  period_s=min((length_s - first_s) / rng.uniform(1.1, 3) for _, length_s in boots),
                  unread=rng.sample(range(1, 11), rng.choice([0, 0, 2])))
    convert_noted(board, lines, dict.fromkeys(rng.sample(range(12), rng.choice([0, 9])), link_ns))
