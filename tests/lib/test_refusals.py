"""A refusal lists the candidates, and each option that it names picks its own."""

import json
import re

import pytest
from harness import cli

START_NS = 1790000000 * 10**9


def fit(folder, bits, ticks_at, seconds):
    rows = (f"{START_NS + s * 10**9 - 500},{ticks_at(s) % 2**bits},{START_NS + s * 10**9 + 500}"
            for s in seconds)
    (folder / "log.csv").write_text("before_ns,ticks,after_ns\n" + "\n".join(rows) + "\n")
    cli("fit", "--device", "g", "--hz", "1e6", "--bits", str(bits), "--output", folder / "g.cal",
        folder / "log.csv")
    return folder / "g.cal"


@pytest.fixture
def reset_in_a_gap(tmp_path):
    """Read for 100 s, reset at 1000 s, and read again from 1030 s."""
    return fit(tmp_path, 64, lambda s: s % 1000 * 10**6, [*range(100), *range(1030, 1100)])


def test_each_epoch_is_listed_with_the_option_that_picks_it(reset_in_a_gap):
    done = cli("convert", "--file", reset_in_a_gap, "50000000", check=False)
    assert done.returncode == 1 and done.stdout == "error\n"
    assert "when the counter was not watched" in done.stderr
    listed = re.findall(r"(\S+Z) \(--epoch (\d+)\)", done.stderr)
    assert [epoch for _, epoch in listed] == ["2", "1"]
    for (time, epoch), true_s in zip(listed, (1050, 50)):
        for option in (("--epoch", epoch), ("--near", time)):
            answer = json.loads(cli("convert", "--file", reset_in_a_gap, "--json", *option,
                                    "50000000").stdout)
            assert answer["earliest_ns"] <= START_NS + true_s * 10**9 <= answer["latest_ns"]


@pytest.mark.parametrize("true_s, ticks", [(1005, 5 * 10**6), (5000, 50 * 10**6),
                                           (-500, 50 * 10**6)])
def test_an_exact_near_time_that_nobody_watched_is_refused(reset_in_a_gap, true_s, ticks):
    done = cli("convert", "--file", reset_in_a_gap, "--near", str(START_NS + true_s * 10**9),
               str(ticks), check=False)
    assert done.returncode == 1 and "not watched" in done.stderr


def test_a_near_time_at_the_counter_s_zero_is_answered(tmp_path):
    file = fit(tmp_path, 64, lambda s: s * 10**6, range(2, 30))
    time = int(cli("convert", "--file", file, "--near", str(START_NS), "9000000").stdout)
    assert abs(time - START_NS - 9 * 10**9) < 1000


def test_the_wraps_of_an_epoch_are_one_candidate(tmp_path):
    file = fit(tmp_path, 24, lambda s: s * 10**6, range(100))
    done = cli("convert", "--file", file, "12000000", check=False)
    assert "6 times in epoch 1, every 16.8 s" in done.stderr and "--near TIME" in done.stderr
