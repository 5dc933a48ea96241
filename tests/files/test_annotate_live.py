"""`timesync annotate` on a log that is being written, against the daemon."""

import contextlib
import os
import select
import subprocess
import time
import tty

from harness import BUILD, CLI, PATIENCE_S, wait_for

# It wraps every 4.3 s.
WRAPPING = "sim:name=dev,hz=1e9,bits=32"
OPTIONS = ["--device", "dev", "--format", "ns", "--bounds"]


def read_counter():
    return time.time_ns(), time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW), time.time_ns()


@contextlib.contextmanager
def running(*command, env=None):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                          env={**os.environ, **(env or {})}) as process:
        try:
            yield process
        finally:
            process.terminate()


def has_output(process, patience_s):
    return select.select([process.stdout], [], [], patience_s)[0]


def read_line(process):
    assert has_output(process, PATIENCE_S), "a line was held back"
    return process.stdout.readline().decode()


def ask(process, line):
    process.stdin.write(f"{line}\n".encode())
    return read_line(process)


def holds(line, before_ns, after_ns):
    earliest_ns, latest_ns = map(int, line.split()[1:3])
    return earliest_ns <= after_ns and before_ns <= latest_ns < earliest_ns + 10**9


def test_each_line_comes_at_once_in_order_and_in_its_own_wrap(start_daemon):
    daemon = start_daemon("--period", "0.1", "--device", WRAPPING).wait_until_usable("dev")
    times = []
    with running(CLI, "annotate", *OPTIONS, "--live", env=daemon.env) as annotate:
        assert ask(annotate, "no stamp") == "no stamp\n"
        # Past one whole wrap, only its arrival tells where a stamp lies.
        while not times or times[-1] - times[0] < 1.1 * 2**32:
            before_ns, ticks, after_ns = read_counter()
            line = ask(annotate, f"[{ticks % 2**32}] up")
            assert holds(line, before_ns, after_ns)
            times.append(int(line.split()[0]))
            time.sleep(0.01)
        annotate.stdin.close()
        assert annotate.wait(PATIENCE_S) == 0
    assert times == sorted(times)


def test_a_pipe_is_a_saved_log_and_a_serial_port_is_live(start_daemon):
    daemon = start_daemon("--period", "0.1", "--device", WRAPPING).wait_until_usable("dev")
    start_ns = time.monotonic_ns()
    wait_for(lambda: time.monotonic_ns() > start_ns + 2**32 + 10**8, "a whole wrap")
    with running(CLI, "annotate", *OPTIONS, env=daemon.env) as annotate:
        # As from ssh: the counter has just had this value again, and the writer stays.
        line = f"[{read_counter()[1] % 2**32}] up"
        assert ask(annotate, line) == line + "\n"

    board, port = os.openpty()
    tty.setraw(port)
    with running(CLI, "annotate", *OPTIONS, os.ttyname(port), env=daemon.env) as annotate:
        os.write(board, b"banner\n")
        assert read_line(annotate) == "banner\n"
        before_ns, ticks, after_ns = read_counter()
        os.write(board, b"[%d] up\n" % (ticks % 2**32))
        assert holds(read_line(annotate), before_ns, after_ns)
    os.close(board)
    os.close(port)


def test_a_stamp_from_after_its_arrival_is_refused(start_daemon):
    daemon = start_daemon("--period", "60", "--device", "sim:name=dev,hz=1e9")
    daemon.wait_until_usable("dev")
    log = f"[{read_counter()[1] + 100 * 10**9}] up\n"
    done = daemon.cli("annotate", *OPTIONS, "--live", stdin=log, check=False)
    assert (done.returncode, done.stdout) == (1, log) and "line 1" in done.stderr


def test_follow_shows_an_agents_own_log_across_a_reboot(start_daemon, tmp_path_factory):
    port = tmp_path_factory.mktemp("port") / "s"
    with running(BUILD / "tests/agents/standin-board", port) as board:
        assert read_line(board) == "ready\n"
        daemon = start_daemon("--device", f"agent:path={port},name=dev,log={port}.log")
        daemon.wait_until_usable("dev")
        wait_for((daemon.runtime_dir / "dev.log").exists, "the board's log")
        with running(CLI, "annotate", *OPTIONS, "--follow", env=daemon.env) as annotate:
            wait_for(lambda: ask(board, "say hello") and has_output(annotate, 0.1), "a first line")
            for text in ("first", "second", "third"):
                before_ns, ticks, after_ns = map(int, ask(board, f"stamp {text}").split())
                line = wait_for(lambda: "[" in (line := read_line(annotate)) and line)
                assert line.endswith(f" [{ticks}] {text}\n") and holds(line, before_ns, after_ns)
                ask(board, "reboot")


def test_a_line_that_is_late_by_more_than_a_boot_keeps_its_own_in_its_bound(
        start_daemon, tmp_path_factory):
    port = tmp_path_factory.mktemp("port") / "s"
    with running(BUILD / "tests/agents/standin-board", port) as board:
        assert read_line(board) == "ready\n"
        daemon = start_daemon("--period", "0.1", "--device", f"agent:path={port},name=dev")
        daemon.wait_until_usable("dev")
        stamps = []
        for _ in range(4):
            ask(board, "reboot")
            time.sleep(0.05)
            stamps.append([int(word) for word in ask(board, "stamp").split()])
            time.sleep(0.2)
        done = daemon.cli("annotate", *OPTIONS, "--live",
                          stdin="".join(f"[{ticks}] up\n" for _, ticks, _ in stamps))
    assert done.stdout.count("\n") == len(stamps)
    for line, (before_ns, _, after_ns) in zip(done.stdout.splitlines(), stamps):
        earliest_ns, latest_ns = map(int, line.split()[1:3])
        assert earliest_ns <= after_ns and before_ns <= latest_ns, line
