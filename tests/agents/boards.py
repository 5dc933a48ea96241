"""Boards for the tests: emulated ones behind a relay, and the stand-in that runs on the host."""

import json
import queue
import select
import socket
import subprocess
import threading
import time
from collections import namedtuple

from harness import BUILD, PATIENCE_S, wait_for

PROGRAMS = BUILD / "tests" / "agents"
FRAME_BYTES = bytes(range(0x80, 0xC2))

Stamp = namedtuple("Stamp", "before_ns ticks after_ns")


class Emulated:
    """An emulator whose UART is its standard input and output. The daemon reaches the UART through
    a relay at `path`, so that the test can type on the same line, as a user would."""

    def __init__(self, path, command):
        self.path = path
        self.lines = queue.Queue()
        self.booted = threading.Event()
        self.is_cut = False  # set it to lose what the board sends
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.uart, far_end = socket.socketpair()
        with far_end:
            self.process = subprocess.Popen(command, stdin=far_end, stdout=far_end)
        self.relay = threading.Thread(target=self._relay)
        self.relay.start()

    def _relay(self):
        daemon, text = None, b""
        while True:
            source = select.select([self.uart, daemon or self.listener], [], [])[0][0]
            if source is self.listener:
                daemon = self.listener.accept()[0]
                continue
            try:
                data = source.recv(4096)
            except ConnectionError:
                data = b""
            if source is self.uart:
                if not data:
                    break
                self.booted.set()
                *lines, text = (text + data.translate(None, FRAME_BYTES)).split(b"\n")
                for line in lines:
                    self.lines.put((line.decode(), time.time_ns()))
            elif not data:
                daemon = daemon.close()
            try:
                if daemon and not (self.is_cut and source is self.uart):
                    (daemon if source is self.uart else self.uart).sendall(data)
            except ConnectionError:
                pass
        if daemon:
            daemon.close()

    def command(self, keys):
        """Types `keys`, and returns the values in the answer and a bracket around it."""
        assert self.booted.wait(PATIENCE_S), "the firmware does not start"
        before_ns = time.time_ns()
        self.uart.sendall(keys.encode())
        line, after_ns = self.lines.get(timeout=PATIENCE_S)
        words = (word.split("=") for word in line.split())
        return {name: int(value, 16) for name, value in words}, before_ns, after_ns

    def ask(self, keys):
        return self.command(keys)[0]

    def stamp(self):
        values, before_ns, after_ns = self.command("s")
        return Stamp(before_ns, values["ticks"], after_ns)

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.relay.join()
        self.uart.close()
        self.listener.close()


class StandIn:
    """See standin_board.c."""

    def __init__(self, path, *options):
        self.path = path
        self.process = subprocess.Popen([PROGRAMS / "standin-board", *options, path],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == "ready\n"

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)
        return [int(word) for word in self.process.stdout.readline().split()]

    def stamp(self, text="stamp"):
        return Stamp(*self.tell(f"stamp {text}"))

    def stop(self):
        if self.process.returncode is None:
            self.process.communicate(timeout=PATIENCE_S)
            assert self.process.returncode == 0


def track(start_daemon, board, options=""):
    """A daemon that has sampled the board, as the device "board"."""
    spec = f"agent:path={board.path},name=board{options}"
    return start_daemon("--period", "0.1", "--device", spec).wait_until_usable("board")


def convert(daemon, ticks, *options):
    """Gives (ns, earliest_ns, latest_ns) for each. It settles first, which fails, and may be tried
    again, if a busy machine keeps the board from answering one burst."""
    def attempt():
        done = daemon.cli("convert", "--device", "board", "--bounds", *options, *ticks, check=False)
        print(done.stderr, end="")
        return done.returncode == 0 and done.stdout

    return [tuple(map(int, line.split())) for line in wait_for(attempt, "times").splitlines()]


def check_stamps(daemon, stamps, *options):
    times = convert(daemon, [stamp.ticks for stamp in stamps], *options)
    assert len(times) == len(stamps)
    for stamp, (_, earliest_ns, latest_ns) in zip(stamps, times):
        assert earliest_ns <= stamp.after_ns and stamp.before_ns <= latest_ns, stamp
    # Only so that a bound wide enough to hold anything does not pass.
    narrowest_ns = min(latest_ns - earliest_ns for _, earliest_ns, latest_ns in times)
    print(f"narrowest bound: {narrowest_ns} ns")
    assert narrowest_ns < 250_000_000


def check_span(daemon, correlation_id, label, before_ns, after_ns):
    def stored():
        done = daemon.cli("id", "--json", correlation_id, check=False)
        marks = json.loads(done.stdout)["marks"] if done.stdout else []
        marks = [mark for mark in marks if mark["label"] == label]
        return marks if len(marks) >= 2 else None

    begin, end = wait_for(stored, "the span's marks")
    assert (begin["kind"], end["kind"]) == ("begin", "end")
    assert begin["ticks"] <= end["ticks"] and begin["ns"] <= end["ns"]
    for mark in begin, end:
        assert (mark["device"], mark["label"]) == ("board", label)
        assert mark["earliest_ns"] <= after_ns and before_ns <= mark["latest_ns"]


def spans(daemon, *options):
    return list(map(json.loads, daemon.cli("spans", "--json", *options).stdout.splitlines()))


def sampled_events(daemon):
    """The knots that have event counts, oldest first."""
    history = json.loads(daemon.cli("history", "--device", "board", "--json").stdout)
    return [knot for knot in history["knots"] if "events" in knot]


def wait_for_epoch(daemon, epoch):
    wait_for(lambda: daemon.device("board")["epoch"] >= epoch, f"epoch {epoch}")
    assert daemon.wait_until_usable("board").device("board")["epoch"] == epoch
