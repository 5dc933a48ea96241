"""Programs that were linked statically against the release work with today's daemon."""

import os
import subprocess

import pytest
from harness import PATIENCE_S, SOURCE
from trials import DUT, new_ticks, query, socket_answers, witnessed

RELEASE = "cff2b4a"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder with two of the release's own test clients, each with its library inside."""
    folder = tmp_path_factory.mktemp("released")
    clients = ["tests/survival/witness.c", "tests/service/rider.c"]
    try:
        tar = subprocess.check_output(
            ["git", "-C", SOURCE, "archive", RELEASE, "lib", "include", *clients])
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"the commit {RELEASE} is not at hand")
    subprocess.run(["tar", "x"], input=tar, cwd=folder, check=True)
    subprocess.run(["sh", "-ec", """
        cc="cc -O1 -fwrapv -pthread -D_GNU_SOURCE -Iinclude -Ilib"
        $cc -DTIMESYNC_VERSION='""' -c lib/*.c
        for client; do $cc "$client" *.o -o "$(basename "$client" .c)"; done""", "sh", *clients],
                   cwd=folder, check=True)
    return folder


def test_conversions_settles_ids_and_marks_over_restarts(released, start_daemon):
    daemon = start_daemon(*DUT).wait_until_usable("dut")
    with witnessed(daemon, released / "witness") as promised:
        for how, args in ("stop", []), ("kill", []), ("stop", ["--period", "0.1"]):
            new_ticks(daemon, knots=20)
            getattr(daemon, how)()
            daemon.args += args
            daemon.start()
        new_ticks(daemon, knots=20)
    assert all(len(found) >= 10 for found in promised.values())
    assert len(set(promised["id"])) == len(promised["id"])
    assert socket_answers(daemon, [answer[0] for answer in promised["answer"]]) == \
        [answer[1:] for answer in promised["answer"]]
    assert set(promised["mark"]) <= set(query(daemon.store, "SELECT correlation_id FROM marks"))


def test_the_hosts_counter_over_a_restart(released, start_daemon):
    daemon = start_daemon("--device", "host").wait_until_usable("host")
    with subprocess.Popen([released / "rider"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, **daemon.env}) as rider:
        ticks, ns, _ = rider.stdout.readline().decode().split()
        daemon.stop()
        daemon.start().wait_until_usable("host")
        rider.stdin.close()
        assert rider.wait(PATIENCE_S) == 0
    assert daemon.cli("convert", ticks).stdout.strip() == ns
