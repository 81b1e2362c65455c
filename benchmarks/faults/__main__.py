"""`python -m benchmarks.faults`. It starts all that it needs on loopback, and exits 1 if a promise was broken."""

import argparse
import json
import os
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.faults.clients import Client, Ledger, Persistent
from benchmarks.faults.fleet import ForkedServer, ForkedWorker, operate
from benchmarks.faults.havoc import Havoc
from benchmarks.faults.promises import breaches
from tests.support.backends import as_environment, backend_settings
from tests.support.driver import Driver
from tests.support.server import ADMIN_TOKEN
from tests.support.services import PostgreSQL, SeaweedFS, variables

_BURST = 4
_MINUTES_TO_FINISH = 10


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5, help="of crashes, freezes, a burst and a restore")
    parser.add_argument("--freeze-seconds", type=float, default=15, help="at most; a worker is taken for dead at 10")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--large-rows", type=int, default=200_000, help=f"in each of a burst's {_BURST} files")
    parser.add_argument("--minutes", type=float, default=60, help="after which no more faults are made")
    parser.add_argument("--logs", type=Path, help="a new folder in which to keep each process's log")
    return parser.parse_args()


def run(options, stack):
    began, ledger = time.monotonic(), Ledger()
    deadline = began + 60 * (options.minutes + _MINUTES_TO_FINISH)
    folder = options.logs or Path(stack.enter_context(tempfile.TemporaryDirectory()))
    folder.mkdir(exist_ok=True)
    services = [stack.enter_context(PostgreSQL()), stack.enter_context(SeaweedFS())]
    os.environ.update(variables(*services))
    environment = as_environment(stack.enter_context(backend_settings("cluster")))
    servers = [ForkedServer(folder, "--no-worker", name=f"server-{number}", **environment) for number in (1, 2)]
    workers = [ForkedWorker(folder, name=f"worker-{number}", **environment) for number in (1, 2)]
    for process in (*servers, *workers):
        stack.callback(process.kill)
    havoc, urls = Havoc(servers, workers, services, ledger, deadline), [server.url for server in servers]
    work_through(havoc, lambda: Client(Persistent(urls, ledger, deadline), ADMIN_TOKEN, ledger), options, began)
    api = Driver(Persistent(urls, ledger, deadline), ADMIN_TOKEN)
    havoc.supervise(lambda: all(server.is_up() for server in servers))
    found = breaches(api, ledger)
    restores = [entry["details"] for entry in api.entries(limit=1000) if entry["type"] == "database_restored"]
    return {
        **havoc.done,
        "acknowledged writes": len(ledger.writes),
        "reports": len(ledger.reports),
        "approvals ended": len(ledger.ended),
        "erasures": len(ledger.erased),
        "entries replayed": sum(restore["replayed"] for restore in restores),
        "restores that could not tell what was lost": sum(restore["losses_unknown"] for restore in restores),
        "checkpoints seen": len(ledger.checkpoints),
        "requests sent again": ledger.count_setbacks(),
        "takeovers": len(havoc.takeover_seconds()),
        "slowest takeover, s": round(max(havoc.takeover_seconds(), default=0), 1),
        "run, s": round(time.monotonic() - began),
        "breaches": found | {"foreseal check failed": operate(workers[0], "check")},
    }


def work_through(havoc, new_client, options, began):
    stop = threading.Event()
    with ThreadPoolExecutor(options.clients + _BURST) as pool:
        working = [pool.submit(new_client().work_until, stop) for _ in range(options.clients)]

        def large_study():
            client = new_client()
            client.study(client.model(), options.large_rows)

        def burst():
            working.extend(pool.submit(large_study) for _ in range(_BURST))

        def over():
            failed = any(future.done() and future.exception() for future in working)
            return failed or time.monotonic() > began + 60 * options.minutes

        try:
            havoc.wreak(options.kills, options.rounds, options.freeze_seconds, burst, until=over)
        finally:
            stop.set()
            havoc.supervise(lambda: all(future.done() for future in working))
        for future in working:
            future.result()  # any answer but success, 429 or 503 fails the run


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that it stops what it started
    with ExitStack() as resources:
        summary = run(parse_options(), resources)
    print(json.dumps(summary, indent=1))
    sys.exit(1 if any(summary["breaches"].values()) else 0)
