"""`timesync history`, `export` and `plot`: the commands that work on a range of knots."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pytest
from harness import cli

SVG = "{http://www.w3.org/2000/svg}"


def knots(recording, *args):
    return json.loads(recording.cli("history", "--json", *args).stdout)["knots"]


def texts(picture):
    return [element.text for element in picture.iter(SVG + "text")]


def paths(picture, style):
    return [path.get("d") for path in picture.iter(SVG + "path") if path.get("class") == style]


def test_history_shows_the_true_rate_in_text_and_json(steady):
    listed = knots(steady)
    assert len(listed) > 590
    assert listed[-1]["drift_ppm"] == pytest.approx(20, abs=0.05)
    _, *rows = steady.cli("history").stdout.splitlines()
    assert [row.split()[:3] for row in rows] == [
        [knot["time"], "1", str(knot["ticks"])] for knot in listed]


def test_history_takes_a_range_and_a_limit(steady):
    listed = knots(steady)
    start, end = (listed[index]["realtime_ns"] for index in (100, 110))
    assert knots(steady, "--from", start, "--to", end) == listed[100:111]
    assert knots(steady, "--limit", 3) == listed[-3:]
    assert knots(steady, "--limit", 3, "--to", end) == listed[108:111]
    assert knots(steady, "--limit", 3, "--from", start) == listed[100:103]
    assert knots(steady, "--from", steady.time_ns(9999)) == []


def test_a_wrapping_counter_is_listed_as_convert_takes_it(record):
    narrow = record(300, bits=32)
    time, _, counter, *_ = narrow.cli("history").stdout.splitlines()[-1].split()
    assert narrow.cli("convert", "--format", "iso", "--near", time, counter).stdout == time + "\n"
    extended = narrow.cli("convert", "--format", "iso", "--near", time, knots(narrow)[-1]["ticks"])
    assert extended.stdout == time + "\n"


def test_status_says_what_a_file_covers(steady):
    row = steady.cli("status").stdout.splitlines()[-1].split()
    assert [row[0], *row[-2:]] == ["dut", "2026-03-01T12:00:00Z", "2026-03-01T12:09:59Z"]


def test_a_host_step_is_listed_and_drawn_and_names_stay_text(daemon):
    daemon.cli("export", "--output", daemon.store.with_name("settled"))
    daemon.stop()
    with closing(sqlite3.connect(daemon.store)) as store, store:
        store.execute("UPDATE knots SET realtime_ns = realtime_ns + 2000000000 WHERE position ="
                      " (SELECT max(position) FROM knots AS k WHERE k.device_id = knots.device_id)")
        store.execute("UPDATE devices SET name = '<a&\x1b' WHERE name = 'raw'")
    listed = cli("history", "--file", daemon.store, "--device", "host").stdout
    assert float(re.findall(r"host-step=(\S+)s", listed)[-1]) == pytest.approx(2, abs=1e-3)
    picture = ElementTree.fromstring(cli("plot", "--file", daemon.store).stdout)
    assert {"host step +2.00 s", r"<a&\x1b"} <= set(texts(picture))


def test_export_settles_and_gives_the_daemons_answer(daemon, stamp, tmp_path):
    _, ticks, _ = stamp()
    daemon.cli("export", "--output", tmp_path / "all")
    question = ["convert", "--device", "raw", "--json", ticks]
    answer = cli(*question, "--file", tmp_path / "all").stdout
    assert json.loads(answer)["settled"] and answer == daemon.cli(*question).stdout

    daemon.cli("export", "--device", "host", "--device", "host", "--output", tmp_path / "one")
    status = json.loads(cli("status", "--json", "--file", tmp_path / "one").stdout)
    assert [device["name"] for device in status["devices"]] == ["host"]
    assert status["host"]["boot_id"] == daemon.status()["host"]["boot_id"]


def test_a_range_is_exported_with_the_same_answers_and_no_others(steady, tmp_path):
    part = tmp_path / "part"
    steady.cli("export", "--from", steady.time_ns(100.5), "--to", steady.time_ns(200.5),
               "--output", part)
    inside = ["--bounds", steady.ticks(100.5), steady.ticks(200.5)]
    assert cli("convert", "--file", part, *inside).stdout == steady.cli("convert", *inside).stdout
    outside = cli("convert", "--file", part, steady.ticks(50), steady.ticks(203), check=False)
    assert outside.stdout == "error\nerror\n"


@pytest.mark.parametrize("command", ["export", "plot"])
def test_an_empty_range_writes_nothing(steady, tmp_path, command):
    done = steady.cli(command, "--to", "2020-01-01", "--output", tmp_path / "out", check=False)
    assert done.returncode == 1 and "no history in that range" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["export", "plot", "history"])
def test_the_file_being_read_is_never_replaced(steady, tmp_path, command):
    copy = shutil.copy(steady.path, tmp_path)
    assert "would be lost" in cli(command, "--file", copy, "--output", copy, check=False).stderr
    assert (tmp_path / steady.path.name).read_bytes() == steady.path.read_bytes()


def test_a_short_epoch_does_not_lend_its_label_to_the_next(record):
    picture = record(600, reset_at=9.5).cli("plot").stdout
    assert "-6.0'>epoch 2" in picture and "-6.0'>epoch 1" not in picture


def test_plot_breaks_its_lines_where_an_epoch_starts(restarted):
    picture = ElementTree.fromstring(restarted.cli("plot").stdout)
    assert {"dut", "epoch 1: first resync", "epoch 2: counter restarted", "2026-03-01",
            "12:01:00"} <= set(texts(picture))
    [line] = paths(picture, "mean drift")
    assert [float(x) for x in re.findall(r"M(\S+)", line)] == pytest.approx([0, 420], abs=10)


def test_plot_puts_the_drift_at_its_label(steady):
    picture = ElementTree.fromstring(steady.cli("plot").stdout)
    (low, low_y), *_, (high, high_y) = (
        (float(label.text), float(label.get("y")) - 4) for label in picture.iter(SVG + "text")
        if re.fullmatch(r"[\d.]+", label.text))
    last_y = float(paths(picture, "mean drift")[0].split()[-1])
    drawn = low + (high - low) * (last_y - low_y) / (high_y - low_y)
    assert drawn == pytest.approx(knots(steady)[-1]["drift_ppm"], abs=(high - low) / 100)


def test_plot_does_not_grow_with_the_history(record):
    assert len(record(20000).cli("plot").stdout) < 64 * 1024


def test_plot_draws_every_device_of_a_daemon(daemon):
    assert {"host", "raw"} <= set(texts(ElementTree.fromstring(daemon.cli("plot").stdout)))
