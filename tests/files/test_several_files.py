"""`--file` given more than once, and other options given twice."""

import json

import pytest

from counters import START_NS
from harness import cli

ZEROS = {"npu0": 10**10, "npu1": 2 * 10**10, "npu2": 3 * 10**10}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, zero in ZEROS.items():
        cli("fit", "--device", name, "--hz", 10**6, "--output", folder / name,
            stdin="before_ns,ticks,after_ns\n" + "".join(
                f"{START_NS + at * 10**9 - 200},{zero + at * 10**6},{START_NS + at * 10**9 + 200}\n"
                for at in range(10)))
    return [f"--file={folder / name}" for name in ZEROS]


def test_the_devices_of_all_the_files_are_seen_and_export_joins_them(files, tmp_path):
    cli("export", *files, "--output", tmp_path / "all")
    for source in (files, [f"--file={tmp_path / 'all'}"]):
        status = json.loads(cli("status", "--json", *source).stdout)
        assert [device["name"] for device in status["devices"]] == list(ZEROS)
        for name, zero in ZEROS.items():
            ns = int(cli("convert", *source, "--device", name, zero + 5 * 10**6).stdout)
            assert abs(ns - START_NS - 5 * 10**9) < 2000


def test_a_device_in_two_files_or_a_missing_file_is_named(files):
    done = cli("convert", *files, files[1], "--device", "npu0", 1, check=False)
    assert done.returncode == 1 and "npu1: an earlier --file also has" in done.stderr
    done = cli("status", files[0], "--file", "absent", check=False)
    assert done.returncode == 1 and "cannot open absent" in done.stderr


def test_none_of_the_files_is_overwritten(files):
    done = cli("export", *files, "--output", files[0].split("=")[1], check=False)
    assert done.returncode == 1


@pytest.mark.parametrize("twice", [["-d", "npu0", "--device", "npu1"], ["--bounds", "--bounds"]])
def test_any_other_option_given_twice_is_a_usage_error(files, twice):
    done = cli("convert", *files, *twice, 1, check=False)
    assert done.returncode == 2 and "given twice" in done.stderr
