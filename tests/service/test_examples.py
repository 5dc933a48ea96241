"""The demo, the README's commands, and the sample alerts of the fleet page."""

import os
import re
import shutil
import subprocess

import pytest
from harness import BUILD, SOURCE


def alert_rules():
    return re.search(r"(?s)```yaml\n(groups:.*?)```", (SOURCE / "docs/fleet.md").read_text())[1]


def test_demo_shows_conversions_an_id_and_history():
    done = subprocess.run([SOURCE / "examples/demo/demo.sh", BUILD], text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    errors = re.search(r"(?m)^sim +(\d+) +(\d+) +(\d+) +160 of 160$", done.stdout)
    settled_ns, live_ns, single_anchor_ns = map(int, errors.groups())
    assert max(settled_ns, live_ns) * 10 < single_anchor_ns
    assert "is from a block that process" in done.stdout
    assert "$ timesync history" in done.stderr
    assert re.search(r"(?s)Faulty: .*Sound: ", done.stdout) and "moved 300 events" in done.stderr


@pytest.mark.skipif("-fsanitize" in (BUILD / "compile_commands.json").read_text(),
                    reason="the README links the library without a sanitizer's run time")
def test_the_readme_wraps_a_job_and_builds_a_program(tmp_path):
    commands = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", (SOURCE / "README.md").read_text()))
    for name in ("include", "examples"):
        (tmp_path / name).symlink_to(SOURCE / name)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/lib").symlink_to(BUILD / "lib")
    env = {**os.environ, "PATH": f"{BUILD}/cli:{BUILD}/daemon:{os.environ['PATH']}",
           "TIMESYNC_RUNTIME_DIR": str(tmp_path / "none")}
    done = subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=env, text=True,
                          capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    time, earliest, latest = done.stdout.splitlines()[0].split()
    assert earliest <= time <= latest and "ticks were at" in done.stdout


def test_alerts_are_valid_rules(tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not on PATH; ./run test fetches it")
    (tmp_path / "rules.yml").write_text(alert_rules())
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yml"], check=True)


def test_alerts_use_metrics_that_exist(start_daemon):
    metrics = start_daemon("--device", "sim:name=a").wait_until_usable("a").cli("metrics").stdout
    # That one is left out on a host whose clock is not synchronised.
    printed = {*re.findall(r"(?m)^timesync_\w+", metrics), "timesync_host_utc_error_seconds"}
    assert set(re.findall(r"timesync_\w+", alert_rules())) <= printed
