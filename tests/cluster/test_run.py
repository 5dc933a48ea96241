"""`timesync run`, as a user who is not root and has no home."""

import fcntl
import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest
from harness import CLI, DAEMON, PATIENCE_S, cli, wait_for
from jobs import JOB, SIM, assert_converts, fields

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def process_file(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def state_of(pid):
    return process_file(pid, "stat").rpartition(") ")[2][:1]


class Node:
    """The programs, a scratch folder and a $TMPDIR, where the user can reach them."""

    def __init__(self, top):
        self.top, self.work, self.tmp = top, top / "work", top / "tmp"
        for folder in (top / "bin", self.work, self.tmp):
            folder.mkdir()
            if AS_USER:
                os.chown(folder, NOBODY, NOBODY)
        for program in (CLI, DAEMON, JOB):
            shutil.copy(program, top / "bin")
        self.env = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}
        self.env.update(PATH=f"{top}/bin:/usr/bin:/bin", TMPDIR=str(self.tmp), HOME="/nonexistent",
                        TIMESYNC_RUNTIME_DIR=str(top / "no-service"), NODE=str(top))

    def start(self, *command, options=("--device", SIM), output="job.cal", env=None, **popen):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            ["timesync", "run", *options, "--output", output, "--", *command], **AS_USER,
            **{"cwd": self.work, "text": True, "start_new_session": True, **pipes, **popen},
            env={**self.env, **(env or {})})

    def start_job(self, *args, device="npu", **options):
        """Returns once the job has made its first stamp."""
        process = self.start("stamping-job", device, *args, **options)
        process.printed = ""
        self.read_until(process, "id ")
        return process

    def read_until(self, process, word):
        while True:
            line = ""
            # Unbuffered, since communicate() will not look in the buffer.
            while not line.endswith("\n"):
                byte = os.read(process.stdout.fileno(), 1)
                assert byte, process.stderr.read()
                line += byte.decode()
            process.printed += line
            if line.startswith(word):
                return

    def finish(self, process, stdin=None):
        out, err = process.communicate(stdin, timeout=2 * PATIENCE_S)
        assert "Sanitizer" not in err and "runtime error:" not in err, err
        return subprocess.CompletedProcess(process.args, process.returncode,
                                           getattr(process, "printed", "") + out, err)

    def run(self, *command, stdin=None, **options):
        return self.finish(self.start(*command, **options), stdin)

    def processes(self, name=None):
        """Those that this node's runs started, known by their environment."""
        return [int(pid) for pid in os.listdir("/proc") if pid.isdigit()
                and f"NODE={self.top}\0" in process_file(pid, "environ")
                and name in (None, process_file(pid, "comm").strip())]

    def signal_every_process(self, number):
        for pid in sorted(self.processes()):
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                pass

    def assert_left(self, *names):
        assert sorted(os.listdir(self.work)) == sorted(names)
        assert (os.listdir(self.tmp), self.processes()) == ([], [])


@pytest.fixture
def node():
    with tempfile.TemporaryDirectory(prefix="timesync-") as top:
        os.chmod(top, 0o755)
        made = Node(Path(top))
        yield made
        made.signal_every_process(signal.SIGKILL)


def assert_job_converts(node, done, name="job.cal", *options):
    assert done.returncode == 0, done.stderr
    stamps = fields(done.stdout, "stamp")
    assert len(stamps) >= 2
    assert_converts(node.work / name, stamps, *options)
    (job_id,), = fields(done.stdout, "id")
    found = cli("id", "--file", node.work / name, job_id).stdout
    assert "first" in found and "whole" in found


def devices_in(path):
    return [device["name"] for device in json.loads(
        cli("status", "--json", "--file", path, check=False).stdout)["devices"]]


def test_a_private_daemon_serves_the_job_and_leaves_only_the_file(node):
    done = node.run("stamping-job", "npu")
    assert_job_converts(node, done)
    assert done.stderr == ""
    node.assert_left("job.cal")


def test_with_no_device_named_it_takes_all_that_it_finds(node):
    assert_job_converts(node, node.run("stamping-job", "host", options=[]), "job.cal", "-d", "host")


def test_a_counter_that_wraps_needs_no_option_within_one_wrap(node):
    assert_job_converts(node, node.run("stamping-job", "npu", options=["-d", SIM + ",bits=36"]))


def test_the_job_waits_for_a_device_that_comes_late(node):
    assert_job_converts(node, node.run("stamping-job", "npu", options=["-d", SIM + ",late=0.7"]))


@pytest.mark.parametrize("device, cause", [
    ("sim:name=npu,late=1000", "npu does not convert"),
    ("sim:hz=1e6,late=1000", "sim1 does not convert"),
    ("npu7", "no device 'npu7'"),
    ("nvidia:index=99", "no device 'nvidia:index=99'"),
])
def test_a_missing_device_fails_before_the_job_starts(node, device, cause):
    timeout = "2s" if "late" in device else "25s"
    done = node.run("touch", "started", options=["-d", "sim", "-d", device, "--timeout", timeout])
    assert done.returncode == 125 and cause in done.stderr
    node.assert_left()


def test_a_device_that_goes_during_the_job_is_named(node):
    done = node.run("timesync", "release", "npu")
    assert done.returncode == 0 and "npu was released when the job ended" in done.stderr
    node.assert_left("job.cal")


@pytest.mark.parametrize("output", ["missing/job.cal", "/job.cal", "."])
def test_an_unwritable_file_fails_before_the_job_starts(node, output):
    done = node.run("touch", "started", output=output)
    assert done.returncode == 125 and "cannot write" in done.stderr
    node.assert_left()


def test_a_file_that_cannot_be_written_at_the_end_is_a_failure(node):
    done = node.run("chmod", "a-w", ".")
    assert done.returncode == 125 and "cannot write job.cal" in done.stderr
    node.work.chmod(0o755)


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("/dev/null", 126)])
def test_a_command_that_cannot_run_keeps_the_old_file(node, command, status):
    node.run("true")
    old = (node.work / "job.cal").read_bytes()
    done = node.run(command)
    assert done.returncode == status and f"cannot run {command}" in done.stderr
    assert (node.work / "job.cal").read_bytes() == old
    node.assert_left("job.cal")


@pytest.mark.parametrize("args, cause", [
    ("-o f ls", "put -- before"),
    ("-o f ls -- -l", "put -- before"),
    ("-- ls", "--output FILE"),
    ("-o f --", "argument is missing"),
    ("-o f -d sim:speling=1 -- ls", "speling"),
    ("-o f -d nvidai:index=0 -- ls", "nvidai"),
    ("-o %j.cal -- ls", "but not '%j'"),
    ("-o f% -- ls", "but not '%'"),
    ("-o %q{UNSET_VARIABLE} -- ls", "$UNSET_VARIABLE"),
])
def test_a_mistake_is_named(node, args, cause):
    done = cli("run", *args.split(), env=node.env, check=False)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_input_output_arguments_and_status_pass_through(node):
    done = node.run("sh", "-c", 'cat; printf "%s|" "$@" >&2; exit 42', "sh", "--help", "", "--",
                    "-o", stdin="a\0b\n" * 50_000)
    assert (done.returncode, done.stderr) == (42, "--help||--|-o|")
    assert done.stdout == "a\0b\n" * 50_000
    node.assert_left("job.cal")


def test_the_job_inherits_descriptors_and_signal_settings_as_they_were(node):
    def set_up():
        os.close(0)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    for command in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        bare = subprocess.check_output(command, text=True, preexec_fn=set_up)
        done = node.run(*command, preexec_fn=set_up)
        assert (done.returncode, done.stdout) == (0, bare)


def test_output_ends_when_the_job_closes_it(node):
    process = node.start("sh", "-c", "exec >&-; read line")
    assert process.stdout.read() == ""
    process.stdin.write("\n")
    process.stdin.close()
    assert process.wait(PATIENCE_S) == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE])
def test_it_dies_of_the_signal_that_killed_the_job(node, number):
    assert node.run("sh", "-c", f"kill -{number.value} $$").returncode == -number
    node.assert_left("job.cal")


@pytest.mark.parametrize("target", ["command", "group", "every process"])
def test_each_signal_reaches_the_job_once_and_its_last_stamp_converts(node, target):
    process = node.start_job()
    wait_for(lambda: node.processes("signal-witness"))
    numbers = [signal.SIGUSR1, signal.SIGINT, signal.SIGHUP, signal.SIGRTMIN, signal.SIGTERM]
    for number in numbers:
        if target == "every process":
            node.signal_every_process(number)
        else:
            os.kill(process.pid if target == "command" else -process.pid, number)
        node.read_until(process, "signal ")
    process.wait(PATIENCE_S)
    done = node.finish(process)
    assert [number for number, in fields(done.stdout, "signal")] == numbers
    assert_job_converts(node, done)
    node.assert_left("job.cal")


def test_a_terminal_interrupts_the_job_once_and_gives_it_input(node):
    master, slave = pty.openpty()
    process = node.start_job(stdin=slave, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    wait_for(lambda: node.processes("signal-witness"))
    os.write(master, b"\x03")
    node.read_until(process, "signal ")
    os.write(master, b"line\n")
    node.read_until(process, "stamp ")
    os.kill(process.pid, signal.SIGTERM)
    done = node.finish(process)
    assert fields(done.stdout, "signal") == [(signal.SIGINT,), (signal.SIGTERM,)]
    assert_job_converts(node, done)


@pytest.mark.parametrize("target", ["job", "group"])
def test_it_stops_and_continues_with_the_job(node, target):
    # The kernel ignores SIGTSTP in a group whose parent is in another session.
    process = node.start_job(start_new_session=False, preexec_fn=os.setpgrp)
    job, = node.processes("stamping-job")
    os.kill(job if target == "job" else -process.pid, signal.SIGTSTP)
    wait_for(lambda: state_of(process.pid) == state_of(job) == "T", "both to stop")
    os.kill(process.pid, signal.SIGCONT)
    assert_job_converts(node, node.finish(process))


@pytest.mark.parametrize("target", ["command", "group"])
def test_sigkill_ends_the_job_and_the_file_is_still_written(node, target):
    process = node.start_job()
    process.stdin.write("\n")
    process.stdin.flush()
    node.read_until(process, "stamp ")
    os.kill(process.pid if target == "command" else -process.pid, signal.SIGKILL)
    wait_for(lambda: not node.processes(), "every process to end")
    assert_converts(node.work / "job.cal", fields(process.printed, "stamp"))
    node.assert_left("job.cal")


@pytest.mark.parametrize("is_warned", [True, False])
def test_a_job_has_its_file_when_every_process_is_killed(node, is_warned):
    process = node.start_job("stubborn")
    if is_warned:
        node.signal_every_process(signal.SIGTERM)
    for _ in range(3):
        node.read_until(process, "stamp ")
    stamps = fields(process.printed, "stamp")
    wait_for(lambda: cli("convert", "--file", node.work / "job.cal", stamps[-1][1],
                         check=False).returncode == 0, "the file to be rewritten")
    for number in (signal.SIGSTOP, signal.SIGKILL):
        node.signal_every_process(number)
    wait_for(lambda: not node.processes(), "every process to end")
    assert_converts(node.work / "job.cal", stamps)

    assert len(os.listdir(node.tmp)) == 1
    node.run("true")
    assert os.listdir(node.tmp) == []


def test_a_private_daemon_that_dies_is_started_again(node):
    process = node.start_job()
    daemon, = node.processes("accel-timesyncd")
    os.kill(daemon, signal.SIGKILL)
    wait_for(lambda: node.processes("accel-timesyncd") not in ([], [daemon]))
    done = node.finish(process)
    assert "the private daemon ended" in done.stderr
    assert_converts(node.work / "job.cal", fields(done.stdout, "stamp"))
    node.assert_left("job.cal")


def test_a_deep_scratch_folder_is_no_obstacle(node):
    deep = node.work.joinpath(*["d" * 100] * 5)
    deep.mkdir(parents=True)
    deep.chmod(0o777)
    done = node.run("sh", "-c", 'stamping-job npu; echo "$TIMESYNC_RUNTIME_DIR" >&2', cwd=deep,
                    env={"TMPDIR": str(deep), "XDG_RUNTIME_DIR": "/nonexistent"})
    assert_job_converts(node, done, deep / "job.cal")
    assert os.listdir(deep) == ["job.cal"] and not os.path.exists(done.stderr.strip())


def test_jobs_on_one_node_have_their_own_files_and_ids(node):
    processes = [node.start_job(output="%h-%q{RANK}-%p-100%%.cal", env={"RANK": str(rank)})
                 for rank in range(3)]
    names = [f"{socket.gethostname()}-{rank}-{process.pid}-100%.cal"
             for rank, process in enumerate(processes)]
    ids = set()
    for name, process in zip(names, processes):
        done = node.finish(process)
        assert_job_converts(node, done, name)
        ids.update(fields(done.stdout, "id"))
    assert len(ids) == 3
    node.assert_left(*names)


def test_jobs_that_were_given_one_name_lose_nothing(node):
    first = node.start_job()
    wait_for((node.work / "job.cal").exists)
    second = node.run("stamping-job", "npu")
    done = node.finish(first)
    other, = set(os.listdir(node.work)) - {"job.cal"}
    assert f"this one writes {other}" in done.stderr
    assert_job_converts(node, second)
    assert_job_converts(node, done, other)


def test_a_counter_that_the_job_pushes_is_in_the_file(node):
    script = """for i in 1 2 3 4 5 6; do
                    for j in 1 2 3; do echo "$(date +%s%N),$(date +%s%N),$(date +%s%N)"; done
                    sleep 0.1
                done | timesync push --device mine --hz 1e9 --columns 1,2,3"""
    done = node.run("sh", "-c", script)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert devices_in(node.work / "job.cal") == ["mine", "npu"]


def use(service):
    return {"env": service.env}


def test_the_service_is_used_and_only_the_jobs_stretch_is_written(node, start_daemon):
    service = start_daemon("--device", SIM, "--device", "sim:name=other", "--period", "0.02")
    wait_for(lambda: service.device("npu").get("resyncs", 0) > 20)
    node.run("stamping-job", "npu", **use(service))
    resyncs = service.device("npu")["resyncs"]
    wait_for(lambda: service.device("npu")["resyncs"] > resyncs + 2)
    process = node.start_job(options=["--device", "npu"], **use(service))
    assert node.processes("accel-timesyncd") == []
    done = node.finish(process)
    assert_job_converts(node, done)
    assert devices_in(node.work / "job.cal") == ["npu"]
    assert cli("spans", "--file", node.work / "job.cal").stdout.count("whole") == 1
    first_knots = [cli("history", "-d", "npu", "--limit", 1000, *source).stdout.splitlines()[1]
                   for source in (["--file", node.work / "job.cal"],
                                  ["--runtime-dir", service.runtime_dir])]
    assert first_knots[0] != first_knots[1]
    node.assert_left("job.cal")


def test_a_reset_before_the_job_does_not_make_its_stamps_ambiguous(node, start_daemon):
    # This one wraps every 1.1 s, so it soon has shown every value.
    service = start_daemon("--device", "sim:name=npu,hz=6.4e10,bits=36", "--period", "0.1")
    wait_for(lambda: service.device("npu").get("resyncs", 0) > 15)
    service.stop()
    service.args = ["--device", SIM + ",bits=36"]
    service.start()
    done = node.run("stamping-job", "npu", **use(service))
    assert_job_converts(node, done)
    ticks = fields(done.stdout, "stamp")[0][1]
    assert "ambiguous" in service.cli("convert", ticks, check=False).stderr


def test_a_device_that_the_service_lacks_fails_unless_the_daemon_is_private(node, start_daemon):
    service = start_daemon("--device", "sim:name=other")
    done = node.run("touch", "started", **use(service))
    assert done.returncode == 125 and "the daemon has: other" in done.stderr
    node.assert_left()
    assert_job_converts(node, node.run("stamping-job", "npu", options=["--private", "-d", SIM],
                                       **use(service)))


def test_a_spec_with_no_name_is_not_taken_for_another_device_of_the_service(node, start_daemon):
    service = start_daemon("--device", "sim:hz=5e7")
    done = node.run("stamping-job", "sim0", options=["--device", SIM.replace("name=npu,", "")],
                    **use(service))
    assert_job_converts(node, done)
    status = json.loads(cli("status", "--json", "--file", node.work / "job.cal").stdout)
    assert [device["nominal_hz"] for device in status["devices"]] == [1e9]


def test_a_service_that_has_stopped_is_not_used(node, start_daemon):
    service = start_daemon("--device", SIM)
    service.stop()
    assert_job_converts(node, node.run("stamping-job", "npu", **use(service)))
