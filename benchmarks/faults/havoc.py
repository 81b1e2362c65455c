"""Kills and freezes processes, crashes the database and storage, restores old copies, and sends large files."""

import json
import random
import sys
import time
from collections import Counter
from datetime import datetime
from functools import partial

from benchmarks.faults.fleet import operate
from tests.support.backends import copy_postgresql
from tests.support.services import frozen

_WRITES_BETWEEN_KILLS = 2


class Havoc:
    def __init__(self, servers, workers, services, ledger, deadline):
        self._servers, self._workers, self._services = servers, workers, services
        self._ledger, self._deadline = ledger, deadline
        self._deaths, self._put_back = {}, None
        self.done = Counter()

    def wreak(self, kills, rounds, freeze_seconds, burst, until):
        """In each round, every other kind of fault happens once, at even steps among the kills."""
        crashes = [partial(self._crash, service) for service in self._services]
        groups = self._servers, self._workers, self._services
        freezes = [partial(self._freeze, group, freeze_seconds) for group in groups]
        faults = [self._copy, partial(self._burst, burst), *crashes, *freezes, self._restore] * rounds
        due = [(kills * place // (len(faults) + 1), fault) for place, fault in enumerate(faults, start=1)]
        for number in range(kills):
            if until():
                return
            self._let_work_happen()
            self._kill(self._workers if number % 5 == 4 else self._servers)
            print(f"{number + 1} kills, {len(self._ledger.reports)} reports", file=sys.stderr)
            for fault in (fault for at, fault in due if at == number):
                fault()

    def supervise(self, until):
        while True:
            for process in (*self._servers, *self._workers):
                process.is_up()
            if until():
                return
            if time.monotonic() > self._deadline:
                raise TimeoutError("The run is out of time.")
            time.sleep(0.05)

    def takeover_seconds(self):
        """From the kill of a worker that held jobs to their return to the queue, by the workers' logs."""
        lines = (line for worker in self._workers for line in worker.output.read_text().splitlines())
        takeovers = [json.loads(line) for line in lines if '"jobs taken over"' in line]
        return [
            seconds
            for takeover in takeovers
            for worker in takeover["from"]
            if (seconds := datetime.fromisoformat(takeover["time"]).timestamp() - self._deaths.get(worker, 1e12)) > 0
        ]

    def _let_work_happen(self):
        """A kill proves little unless writes are going through. Still, all clients may be waiting for reports."""
        enough, patience = len(self._ledger.writes) + _WRITES_BETWEEN_KILLS, time.monotonic() + 15
        self.supervise(lambda: len(self._ledger.writes) >= enough or time.monotonic() > patience)
        time.sleep(random.uniform(0, 0.1))

    def _crash(self, service):
        service.crash()
        time.sleep(random.uniform(0.5, 3))
        service.start()
        self.done[f"{type(service).__name__} crashes"] += 1

    def _freeze(self, group, seconds):
        victim = group[self.done["restores"] % len(group)]
        self.supervise(lambda: group is self._services or victim.is_up())
        thaw = time.monotonic() + random.uniform(0.2, 1) * seconds
        with frozen(victim.process.pid):
            self.supervise(lambda: time.monotonic() > thaw)
        self.done[f"{type(victim).__name__.removeprefix('Forked')} freezes"] += 1

    def _burst(self, send):
        send()
        self.done["bursts"] += 1

    def _copy(self):
        self._put_back = copy_postgresql(self._servers[0].environment["FORESEAL_DATABASE_URL"])

    def _restore(self):
        """Nothing is stopped first, so the servers meet the old copy before the operator has logged it."""
        self._put_back()
        time.sleep(1)
        if operate(self._servers[0], "log-restore"):
            raise RuntimeError("foreseal log-restore failed.")
        self.done["restores"] += 1

    def _kill(self, group):
        self.supervise(lambda: any(process.is_up() for process in group))
        victim = random.choice([process for process in group if process.is_up()] or group)
        for started in victim.logged("worker started"):
            self._deaths[started["worker"]] = time.time()
        victim.kill()
        self.done["workers killed" if group is self._workers else "servers killed"] += 1
