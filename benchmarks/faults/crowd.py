"""All the clients of one round, each on a thread of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor

from benchmarks.faults.clients import Client, Ledger, Persistent
from tests.support.server import ADMIN_TOKEN

BURST = 4
_MOST_THREADS = 100


class Crowd:
    def __init__(self, fleet, large_rows, deadline):
        self.ledger = Ledger()
        self.http = Persistent([server.url for server in fleet.servers], self.ledger, deadline)
        self._fleet, self._large_rows = fleet, large_rows
        self._client = Client(self.http, ADMIN_TOKEN, self.ledger)
        self._pool, self._stop, self._working = ThreadPoolExecutor(_MOST_THREADS), threading.Event(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.set()
        self.http.give_up()
        self._pool.shutdown(wait=False)

    def start(self, clients):
        """Returns once there is an approval, for the first copy of the database to hold."""
        first = self._submit(self._client.earn_approval)
        self._fleet.supervise(first.done)
        for _ in range(clients):
            self._submit(self._client.work_until, self._stop)

    def send_large_files(self):
        for _ in range(BURST):
            self._submit(lambda: self._client.study(self._client.model(), self._large_rows))

    def retract_standing(self):
        standing = self.ledger.standing
        return [self._submit(self._client.end_approval, standing.pop()) for _ in range(len(standing))]

    def finish(self):
        """Lets each client end the study that it has begun."""
        self._stop.set()
        self._fleet.supervise(lambda: self.raise_failure() or all(future.done() for future in self._working))
        self.raise_failure()

    def raise_failure(self):
        """Any answer but success, 429 or 503 fails the run."""
        for future in self._working:
            if future.done():
                future.result()

    def _submit(self, *call):
        self._working.append(future := self._pool.submit(*call))
        return future
