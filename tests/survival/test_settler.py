"""A client that settles without pause slows only itself."""

import multiprocessing
import statistics
import time

from harness import wait_for
from trials import ALICE, BOB, connect

SAVED_BY_A_PROCESS = 512


def settle_flat_out(daemon, count):
    with connect(daemon, ALICE) as client:
        while True:
            client.settle("dut")
            count.value += 1


def test_a_greedy_settler_is_slowed_and_others_are_not(daemon):
    started = time.monotonic()
    context = multiprocessing.get_context("fork")
    count = context.RawValue("q")
    greedy = context.Process(target=settle_flat_out, args=(daemon, count), daemon=True)
    greedy.start()
    wait_for(lambda: count.value > SAVED_BY_A_PROCESS + (time.monotonic() - started) * 20 - 20,
             "its savings to run out", patience_s=200)
    time.sleep(1.5)
    assert count.value <= SAVED_BY_A_PROCESS + (time.monotonic() - started) * 22

    # Bob's resyncs are compared with hers, since a loaded machine stretches any time.
    with connect(daemon, BOB) as bob:
        before = count.value
        for _ in range(100):
            bob.settle("dut")
        times_ns = [knot.raw_ns for knot in bob.knots("dut").values()]
    gaps_ns = [later - earlier for earlier, later in zip(times_ns, times_ns[1:])]
    greedy.kill()
    assert count.value > before
    assert statistics.median(gaps_ns[:SAVED_BY_A_PROCESS]) > 9e6
    assert statistics.median(gaps_ns[-100:]) < statistics.median(gaps_ns[-120:-105]) / 2
