"""Kills and freezes processes, crashes the database and storage, restores old copies, and sends large files."""

import random
import time
from collections import Counter
from functools import partial

from tests.support.backends import copy_postgresql
from tests.support.services import frozen

_PATIENCE_SECONDS = 1.5
"""All clients may be waiting for the jobs of a dead worker, so that no write comes."""
_CHANGE_OF_VICTIM = 0.2
"""One server is mostly killed again and again, so that the other lives long enough to finish the longer requests."""


class Havoc:
    def __init__(self, fleet, services, crowd):
        self._fleet, self._services, self._crowd = fleet, services, crowd
        self._put_back, self._retractions = None, []
        self.done = Counter()

    def wreak(self, kills, freeze_seconds):
        """The other faults come at even steps among the kills. The database is copied and restored twice."""
        fleet = self._fleet
        others = [partial(self._crash, service) for service in self._services]
        others += [
            partial(self._freeze, each, freeze_seconds) for each in (fleet.servers, fleet.workers, self._services)
        ]
        random.shuffle(others)
        faults = [self._copy, *others[:3], self._restore, others[3], self._copy, others[4], self._burst, self._restore]
        server = random.choice(fleet.servers)
        for number in range(kills):
            for place, fault in enumerate(faults, start=1):
                if kills * place // (len(faults) + 1) == number:
                    fault()
            if random.random() < _CHANGE_OF_VICTIM:
                (server,) = set(fleet.servers) - {server}
            self._kill(random.choice(fleet.workers) if number % 5 == 4 else server)
            self._crowd.raise_failure()

    def _kill(self, victim):
        """Clients hold back while the victim starts and are then let go together, so that it dies amid their writes."""
        gate, killed = self._crowd.http.gate, False
        while not killed:
            gate.clear()
            self._fleet.await_ready(victim)
            gate.set()
            self._await_a_write()
            time.sleep(random.uniform(0, 0.1))
            killed = self._fleet.kill(victim)
        self.done["workers killed" if victim in self._fleet.workers else "servers killed"] += 1

    def _await_a_write(self):
        writes = self._crowd.ledger.writes
        before, end = len(writes), time.monotonic() + _PATIENCE_SECONDS
        self._fleet.supervise(lambda: len(writes) > before or time.monotonic() > end)

    def _crash(self, service):
        service.crash()
        time.sleep(random.uniform(0.5, 2))
        service.start()
        self.done[f"{type(service).__name__} crashes"] += 1

    def _freeze(self, group, seconds):
        """The clients hold back after the first second, which is enough to catch some of their requests."""
        victim = random.choice(group)
        if group is not self._services:
            self._fleet.await_ready(victim)
        start, seconds = time.monotonic(), random.uniform(0.1, 1) * seconds
        with frozen(victim.process.pid):
            self._fleet.supervise(lambda: time.monotonic() > start + min(1, seconds))
            self._crowd.http.gate.clear()
            self._fleet.supervise(lambda: time.monotonic() > start + seconds)
        self._crowd.http.gate.set()
        self.done[f"{type(victim).__name__.removeprefix('Forked')} freezes"] += 1

    def _burst(self):
        self._crowd.send_large_files()
        self.done["bursts"] += 1

    def _copy(self):
        """The copy holds approvals that are then retracted, and which a restore could therefore revive."""
        self._put_back = copy_postgresql(self._fleet.servers[0].environment["FORESEAL_DATABASE_URL"])
        self._retractions = self._crowd.retract_standing()

    def _restore(self):
        """Nothing is stopped first, so the servers meet the old copy before the operator has logged it."""
        self._fleet.supervise(lambda: all(retraction.done() for retraction in self._retractions))
        self._put_back()
        self._fleet.note_restore()
        time.sleep(1)
        if self._fleet.operate("log-restore"):
            raise RuntimeError("foreseal log-restore failed.")
        self.done.update({"restores": 1, "approvals that a restored copy still held": len(self._retractions)})
