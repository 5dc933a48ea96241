"""The log that the daemon keeps for a board converts with no options."""

import subprocess
import time

import pytest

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
