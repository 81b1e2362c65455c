"""Kills processes, and crashes the database and storage."""

import json
import random
import sys
import time
from collections import Counter
from datetime import datetime

_WRITES_BETWEEN_KILLS = 5


class Havoc:
    def __init__(self, servers, workers, services, ledger, deadline):
        self._servers, self._workers, self._services = servers, workers, services
        self._ledger, self._deadline = ledger, deadline
        self._deaths = {}
        self.done = Counter()

    def wreak(self, kills, crashes):
        """Each service crashes `crashes` times, at even steps among the kills."""
        crashing = self._services * crashes
        due = {kills * place // (len(crashing) + 1): service for place, service in enumerate(crashing, start=1)}
        for number in range(kills):
            self._let_work_happen()
            self._kill(self._workers if number % 3 == 2 else self._servers)
            print(f"{number + 1} kills, {len(self._ledger.reports)} reports", file=sys.stderr)
            if service := due.get(number):
                service.crash()
                time.sleep(random.uniform(0.5, 3))
                service.start()
                self.done[f"{type(service).__name__} crashes"] += 1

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
        time.sleep(random.uniform(0, 0.2))

    def _kill(self, group):
        self.supervise(lambda: any(process.is_up() for process in group))
        victim = random.choice([process for process in group if process.is_up()] or group)
        for started in victim.logged("worker started"):
            self._deaths[started["worker"]] = time.time()
        victim.kill()
        self.done["workers killed" if group is self._workers else "servers killed"] += 1
