"""The host driver's CNTVCT path, under qemu-aarch64."""

import subprocess
import time

import pytest

from harness import SOURCE
from machine import Shell

SOURCES = ["tests/drivers/driver_shell.c", "lib/format/page.c", "drivers/host.c",
           *SOURCE.glob("lib/base/*.c"), *SOURCE.glob("drivers/common/*.c")]
HOST_ONLY_TABLE = """
#include "drivers/common/driver.h"
extern const struct counter_driver host_driver;
const struct counter_driver *const counter_drivers[] = { &host_driver, NULL };
const struct counter_driver *driver_find(const char *name) { return &host_driver; }
"""


def test_generic_timer_runs_at_the_rate_that_it_states(tmp_path):
    subprocess.run(["aarch64-linux-gnu-gcc", "-D_GNU_SOURCE", "-Iinclude", "-I.",
                    "-ffunction-sections", "-Wl,--gc-sections", "-o", tmp_path / "shell", *SOURCES,
                    "-xc", "-"],
                   input=HOST_ONLY_TABLE, text=True, cwd=SOURCE, check=True)
    driver = Shell(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "shell", "host"],
                   {}, tmp_path / "log")
    try:
        traits = driver.open()
        first = driver.must("read")
        time.sleep(0.1)
        last = driver.must("read")
    finally:
        driver.finish()
    assert traits.model == "cntvct"
    # QEMU's counter moves once a microsecond.
    doubt_ns = first.after_ns - first.before_ns + last.after_ns - last.before_ns + 2000
    assert (last.ticks - first.ticks) / traits.hz * 1e9 == pytest.approx(
        last.before_ns - first.before_ns, abs=doubt_ns)
