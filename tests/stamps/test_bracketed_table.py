"""`fit` on a log whose host time stands in brackets."""

import pytest

from harness import cli

FIT = ["fit", "--device", "dev", "--hz", 1e6, "--within", "1ms", "--host-unit", "s", "--hex"]


def log_of(brackets):
    return "".join(f"{brackets.format(f'{1_800_000_000 + at}.000123')} can0 123 {at * 10**6:08X}\n"
                   for at in range(20))


@pytest.mark.parametrize("brackets", ["({})", " ( {})", "[{}]"])
def test_candump_gives_the_times_of_its_bare_numbers(tmp_path, brackets):
    cli(*FIT, "--columns", "1,4", "--output", tmp_path / "cal", stdin=log_of(brackets))
    ns = int(cli("convert", "--file", tmp_path / "cal", 5_500_000).stdout)
    assert abs(ns - 1_800_000_005_500_123_000) < 10_000


@pytest.mark.parametrize("brackets, columns", [("({}]", "1,4"), ("({})", "1,2")])
def test_positions_that_hold_no_numbers_are_not_asked_for_again(tmp_path, brackets, columns):
    done = cli(*FIT, "--columns", columns, "--output", tmp_path / "cal", stdin=log_of(brackets),
               check=False)
    assert done.returncode == 1 and "no row with numbers" in done.stderr
    assert "--columns" not in done.stderr
