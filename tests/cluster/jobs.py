"""What stamping-job printed, and whether a file converts it."""

import json

from harness import BUILD, cli

JOB = BUILD / "tests/cluster/stamping-job"
SIM = "sim:name=npu,hz=1e9"


def fields(output, word):
    return [tuple(map(int, line.split()[1:])) for line in output.splitlines()
            if line.startswith(word + " ")]


def assert_answers(stamps, json_lines):
    """Each stamp is settled, and its bound meets the bracket in which it was taken."""
    assert stamps
    for (before_ns, _, after_ns), line in zip(stamps, json_lines, strict=True):
        time = json.loads(line)
        assert time["settled"]
        assert time["earliest_ns"] <= after_ns and before_ns <= time["latest_ns"]
        assert time["latest_ns"] - time["earliest_ns"] < 50_000_000


def assert_converts(path, stamps, *options):
    done = cli("convert", "--file", path, "--json", *options, *(ticks for _, ticks, _ in stamps))
    assert_answers(stamps, done.stdout.splitlines())
