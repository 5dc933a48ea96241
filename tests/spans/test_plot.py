"""What `timesync plot` says about epochs, and about values that its axes leave out."""

import contextlib
import sqlite3
import xml.etree.ElementTree as xml

from harness import cli, wait_for

START_NS = 1_800_000_000 * 10**9


def plot(tmp_path, ticks_by_second):
    times = (START_NS + second * 10**9 for second in range(len(ticks_by_second)))
    rows = (f"{ns - 500},{ticks},{ns + 500}\n" for ns, ticks in zip(times, ticks_by_second))
    cli("fit", "--device", "dut", "--hz", 1e9, "--output", tmp_path / "dut.cal",
        stdin="before_ns,ticks,after_ns\n" + "".join(rows))
    return list(xml.fromstring(cli("plot", "--file", tmp_path / "dut.cal").stdout).iter())


def texts(elements, style):
    return [element.text for element in elements if element.get("class") == style and element.text]


def test_each_epoch_says_why_it_began(tmp_path):
    starts = 10**13, 10**8, 10**15, 10**14
    drawn = plot(tmp_path, [start + second * 10**9 for start in starts for second in range(200)])
    assert sorted(texts(drawn, "epoch")) == [
        "epoch 1: first resync", "epoch 2: counter restarted",
        "epoch 3: counter jumped", "epoch 4: counter went back"]
    assert not texts(drawn, "clipped")


def test_a_short_epoch_keeps_its_cause(tmp_path):
    runs = (10**13, 200), (10**8, 20), (10**15, 200)
    drawn = plot(tmp_path, [start + second * 10**9
                            for start, count in runs for second in range(count)])
    assert "epoch 2: counter restarted" in texts(drawn, "epoch")


def test_values_off_the_scale_are_marked(daemon):
    daemon.cli("export", "--output", daemon.runtime_dir.parent / "settled.cal")
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.store)) as store, store:
        store.execute("UPDATE knots SET flags = position = 0,"
                      " raw_slope = raw_slope + (position = 0) * (1 << 58)")
    picture = cli("plot", "--file", daemon.store, "--device", "dut").stdout
    drawn = list(xml.fromstring(picture).iter())
    [note] = texts(drawn, "clipped")
    assert note.startswith("off the scale") and float(note.split()[-1]) < -10000
    assert sum(part.get("class") == "clipped" and "d" in part.attrib for part in drawn) == 1


def test_a_new_rate_and_a_reboot_are_named(start_daemon):
    daemon = start_daemon("--device", "sim:name=dut,hz=1e9").wait_until_usable("dut")
    for epoch, hz in (2, 2e9), (3, 3e9):
        daemon.stop()
        daemon.args = ["--device", f"sim:name=dut,hz={hz}"]
        daemon.start()
        wait_for(lambda: daemon.device("dut")["epoch"] == epoch)
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.store)) as store, store:
        store.execute("UPDATE knots SET boottime_ns = position, boot_tag = 1 WHERE epoch = 3")
    picture = cli("plot", "--file", daemon.store).stdout
    assert "epoch 2: new nominal rate" in picture and "epoch 3: host rebooted" in picture
    assert "nominal 1000.000000 MHz to 3000.000000 MHz ·" in picture
