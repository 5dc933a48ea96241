"""What the tests of a failing store share: a record of answers and leases, and a lock."""

import contextlib
import sqlite3

import pytest
from harness import wait_for
from protocol import Refused
from trials import (assert_disjoint, connect, library_answers, new_ticks, query, socket_answers,
                    store_problem, wait_until_stored)


class Witness:
    """Collects settled answers and leases as a test goes along."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.ticks, self.answers, self.leases = [], [], []
        self.work()
        wait_until_stored(daemon, self.ticks, self.answers)

    def work(self):
        ticks = new_ticks(self.daemon)
        self.ticks += ticks
        self.answers += library_answers(self.daemon, ticks)
        with connect(self.daemon) as client:
            self.leases.append(client.lease())
        assert_disjoint(self.leases)

    def work_despite(self, problem):
        self.work()
        wait_for(lambda: problem in store_problem(self.daemon), f"status to say '{problem}'")
        self.work()
        assert socket_answers(self.daemon, self.ticks) == self.answers
        assert self.daemon.status()["host"]["store_write_errors"] > 0
        with connect(self.daemon) as client, pytest.raises(Refused, match="ENOSPC"):
            client.mark("dut", id=1)

    def see_recovery(self, problem=""):
        wait_for(lambda: store_problem(self.daemon).startswith(problem) and
                 "cannot" not in store_problem(self.daemon), "writing to resume")
        self.work()
        wait_until_stored(self.daemon, self.ticks, self.answers)
        assert query(self.daemon.store, "PRAGMA integrity_check") == [("ok",)]
        with connect(self.daemon) as client:
            assert client.find_lease(self.leases[-2].first_id) == self.leases[-2]


@contextlib.contextmanager
def locked_out_of(store, journal_mode):
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = {journal_mode}; PRAGMA locking_mode = EXCLUSIVE;"
                         "UPDATE host SET name = 'other'; BEGIN EXCLUSIVE")
        yield db
