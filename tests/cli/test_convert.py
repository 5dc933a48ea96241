"""`timesync convert`, and the input and output that all subcommands share."""

import gzip
import json
import os
import resource
import random
import select
import signal
import subprocess
import zlib

import pytest
from harness import CLI, PATIENCE_S, cli, wait_for


def numbers(text):
    return [[int(word) for word in line.split()] for line in text.splitlines()]


def convert_bytes(recording, data, *args, **options):
    return subprocess.run([CLI, "convert", "--file", recording.path, *args], input=data,
                          capture_output=True, timeout=PATIENCE_S, **options)


def start_pipe(*args, env=None):
    return subprocess.Popen([CLI, "convert", *args], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            bufsize=0, env={**os.environ, **(env or {})})


def ask(process, data):
    process.stdin.write(data)
    assert select.select([process.stdout], [], [], PATIENCE_S)[0], "the answer is held back"
    return process.stdout.readline()


def test_every_line_of_a_long_input_holds_the_truth(steady):
    seconds = [5 + index * 7919 % 59000 / 100 for index in range(30000)]
    lines = "".join(f"{steady.ticks(second)}\n" for second in seconds)
    bounded = numbers(steady.cli("convert", "--device", "dut", "--bounds", stdin=lines).stdout)
    assert len(bounded) == len(seconds)
    for second, (ns, earliest, latest) in zip(seconds, bounded):
        assert earliest <= steady.time_ns(second) <= latest < earliest + 5000
        assert earliest <= ns <= latest
    assert numbers(steady.cli("convert", stdin=lines).stdout) == [row[:1] for row in bounded]


def test_all_formats_give_the_same_time(steady):
    ticks = steady.ticks(61.5)
    answer = json.loads(steady.cli("convert", "--json", ticks).stdout)
    assert (answer["ticks"], answer["epoch"], answer["settled"]) == (ticks, 1, True)
    assert numbers(steady.cli("convert", "--bounds", hex(ticks)).stdout) == [
        [answer["ns"], answer["earliest_ns"], answer["latest_ns"]]]
    iso = f"2026-03-01T12:01:01.{answer['ns'] % 10**9:09}Z"
    assert steady.cli("convert", "--format", "iso", ticks).stdout == iso + "\n"
    assert answer["time"] == iso


def test_a_prediction_has_a_wider_bound_that_still_holds(steady):
    (_, earliest, latest), (_, predicted_earliest, predicted_latest) = (
        numbers(steady.cli("convert", "--bounds", *flags, steady.ticks(61.9)).stdout)[0]
        for flags in ([], ["--predicted"]))
    assert predicted_earliest <= steady.time_ns(61.9) <= predicted_latest
    assert predicted_latest - predicted_earliest > latest - earliest


def test_bad_values_keep_their_lines_and_are_reported(steady):
    good = steady.ticks(10)
    lines = f"{good}\n1.8E+18\n\n{2**64 - 1}\n\x1b[2J\n{good}\n"
    done = steady.cli("convert", stdin=lines, check=False)
    time = steady.cli("convert", good).stdout.strip()
    assert done.returncode == 1
    assert done.stdout.splitlines() == [time, "error", "", "error", "error", time]
    rounded, far, escape = done.stderr.splitlines()
    assert "line 2: '1.8E+18': a spreadsheet" in rounded
    assert f"line 4: '{2**64 - 1}'" in far
    assert r"line 5: '\x1b[2J'" in escape


def test_json_stays_valid_whatever_the_input(steady):
    done = convert_bytes(steady, b'"\xff\x00\n\n', "--json")
    bad, blank = map(json.loads, done.stdout.decode().splitlines())
    assert (bad["input"], blank, done.returncode) == ('"\ufffd\x00', {}, 1)
    assert "ns" not in bad


def test_a_flood_of_bad_values_is_summed_up(steady):
    done = steady.cli("convert", stdin="x\n" * 5000, check=False)
    assert done.stdout == "error\n" * 5000
    assert done.stderr.count("\n") == 101 and "5000 values" in done.stderr


SAVED = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "spaces": lambda data: b" " + data.replace(b"\n", b"\t\n ")[:-1],
    "no last line end": lambda data: data[:-1],
    "gzip": gzip.compress,
    "joined gzip": lambda data: gzip.compress(data[:1001]) + gzip.compress(data[1001:]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_gives_the_same_result(steady, way):
    clean = b"".join(b"%d\n" % steady.ticks(5 + index / 100) for index in range(30000))
    done = convert_bytes(steady, SAVED[way](clean))
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == convert_bytes(steady, clean).stdout


UNREADABLE = {
    "cut short": lambda data: gzip.compress(data)[:-6],
    "damaged": lambda data: gzip.compress(data)[:-8] + bytes(8),
    "UTF-16": lambda data: data.decode().encode("utf-16"),
    "16 MiB": lambda data: data + b"7" * (17 << 20),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_unreadable_input_is_named_and_leaves_the_old_output(steady, tmp_path, cause):
    output = tmp_path / "times"
    output.write_text("old")
    done = convert_bytes(steady, UNREADABLE[cause](b"%d\n" % steady.ticks(9)), "--output", output)
    assert done.returncode == 1 and cause in done.stderr.decode()
    assert (output.read_text(), list(tmp_path.iterdir())) == ("old", [output])


def test_a_failed_write_is_reported_and_leaves_no_file(steady, tmp_path):
    data = b"%d\n" % steady.ticks(9) * 1000
    done = convert_bytes(steady, data, "--output", "/dev/full")
    assert done.returncode == 1 and b"No space left" in done.stderr
    done = convert_bytes(steady, data, "--output", tmp_path / "times",
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)))
    assert done.returncode == 1 and b"cannot write" in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_interrupted_run_leaves_no_file(steady, tmp_path):
    with start_pipe("--file", steady.path, "--output", tmp_path / "times") as process:
        wait_for(lambda: any(str(tmp_path) in os.path.realpath(f"/proc/{process.pid}/fd/{fd}")
                             for fd in range(3, 9)), "the temporary file")
        process.terminate()
        assert process.wait(PATIENCE_S) == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_an_output_keeps_its_link_and_mode_and_may_be_gzip(steady, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link.gz"
    target.touch(0o600)
    link.symlink_to(target)
    steady.cli("convert", "--output", link, steady.ticks(9))
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert gzip.decompress(target.read_bytes()).decode() == steady.cli(
        "convert", steady.ticks(9)).stdout


def test_ticks_that_fit_two_epochs_need_an_epoch_or_a_time(restarted):
    ticks = restarted.ticks(50)
    done = restarted.cli("convert", ticks, check=False)
    assert (done.returncode, done.stdout) == (1, "error\n") and "--epoch" in done.stderr
    for place, second in ((["--epoch", 1], 50), (["--epoch", 2], 149.5),
                          (["--near", "2026-03-01T12:02:20Z"], 149.5)):
        done = restarted.cli("convert", "--bounds", *place, ticks)
        [(_, earliest, latest)] = numbers(done.stdout)
        assert earliest <= restarted.time_ns(second) <= latest
    assert "no epoch 3" in restarted.cli("convert", "--epoch", 3, ticks, check=False).stderr


def test_a_wrapping_counter_needs_a_time(record):
    narrow = record(300, bits=32)
    ticks = narrow.ticks(200)
    assert "--near" in narrow.cli("convert", ticks, check=False).stderr
    done = narrow.cli("convert", "--bounds", "--near", narrow.time_ns(190), ticks)
    [(_, earliest, latest)] = numbers(done.stdout)
    assert earliest <= narrow.time_ns(200) <= latest


def test_values_that_span_wraps_need_their_order_said(record):
    narrow = record(300, bits=32)

    def convert(seconds, *args):
        lines = "".join(f"{narrow.ticks(second)}\n" for second in seconds)
        done = narrow.cli("convert", "--near", narrow.time_ns(50), *args, stdin=lines, check=False)
        return [None if line == "error" else round((int(line) - narrow.time_ns(0)) / 1e9)
                for line in done.stdout.split()]

    assert convert([50, 40, 70]) == [50, 40, 70]
    assert convert([50, 80, 110, 140]) == [50, 80, 110, 140]
    assert convert([50, 110, 140]) == [50, None, None]
    assert convert(range(50, 290, 30), "--order", "stream") == list(range(50, 290, 30))
    assert convert([85, 15, 80], "--order", "any") == [85, 15, 80]


def test_a_live_gzip_pipe_is_answered_line_by_line(steady):
    packer = zlib.compressobj(wbits=31)
    with start_pipe("--file", steady.path) as process:
        for second in (10, 20):
            line = packer.compress(b"%d\n" % steady.ticks(second)) + packer.flush(zlib.Z_SYNC_FLUSH)
            assert abs(int(ask(process, line)) - steady.time_ns(second)) < 1000
        process.stdin.write(packer.flush())
    assert process.returncode == 0


def test_a_live_pipe_gets_final_answers_at_once(daemon, stamp):
    stamps, answers = [], []
    with start_pipe("--device", "raw", "--bounds", env=daemon.env) as process:
        for _ in range(5):
            stamps.append(stamp())
            answers.append(ask(process, b"%d\n" % stamps[-1][1]).decode())
    for (before, _, after), (_, earliest, latest) in zip(stamps, numbers("".join(answers))):
        assert earliest <= after and before <= latest
    later = ["--device", "raw", "--bounds", *(ticks for _, ticks, _ in stamps)]
    assert daemon.cli("convert", *later).stdout == "".join(answers)
    daemon.stop()
    assert cli("convert", "--file", daemon.store, *later).stdout == "".join(answers)


def test_another_clock_can_be_chosen(daemon, stamp):
    _, ticks, _ = stamp()
    done = daemon.cli("convert", "--device", "raw", "--clock", "raw", "--json", ticks)
    answer = json.loads(done.stdout)
    assert answer["earliest_ns"] <= ticks <= answer["latest_ns"]
    assert answer["settled"] and "time" not in answer


@pytest.mark.parametrize("seed", [1, 2])
def test_lines_of_any_length_and_end_read_as_single_values_do(steady, seed):
    rng = random.Random(seed)
    values, text = [], ""
    for _ in range(300):
        width, end = rng.randrange(8, 23), rng.choice(["\n", "\r\n", "\r", " \n"])
        for _ in range(rng.randrange(1, 5)):
            values.append(steady.ticks(rng.uniform(0.1, 2 if width < 11 else 500)))
            text += f"{values[-1]:0{width}}{end}"
    assert steady.cli("convert", stdin=text).stdout == steady.cli(
        "convert", *map(hex, values)).stdout


def test_no_character_among_the_digits_is_passed_over(steady):
    good = str(steady.ticks(300))
    spoilt = [good[:at] + other + good[at + 1:] for at in range(len(good)) for other in "/:x"]
    done = steady.cli("convert", stdin="".join(f"{good}\n{line}\n" for line in spoilt), check=False)
    assert done.stdout == (steady.cli("convert", good).stdout + "error\n") * len(spoilt)
