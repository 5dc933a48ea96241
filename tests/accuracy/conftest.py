"""Fits rows that a test has made."""

import pytest
from harness import cli

pytest.register_assert_rewrite("made_logs")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "fitted"


@pytest.fixture
def fit(output):
    def run(rows, hz, *options, check=True):
        text = "before_ns,ticks,after_ns\n" + "".join("%d,%d,%d\n" % row for row in rows)
        return cli("fit", "--device", "dut", "--hz", hz, "--output", output, *options, stdin=text,
                   check=check)
    return run
