"""`python -m benchmarks.faults`. It starts all that it needs on loopback, and exits 1 if a promise was broken."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.faults.clients import Client, Ledger, Persistent
from benchmarks.faults.fleet import ForkedServer, ForkedWorker
from benchmarks.faults.havoc import Havoc
from benchmarks.faults.promises import breaches
from tests.support.backends import as_environment, backend_settings
from tests.support.driver import Driver
from tests.support.server import ADMIN_TOKEN
from tests.support.services import PostgreSQL, SeaweedFS, variables


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--crashes", type=int, default=5, help="of the database, and as many of the storage")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--minutes", type=float, default=30, help="after which the run fails")
    parser.add_argument("--logs", type=Path, help="a new folder in which to keep each process's log")
    return parser.parse_args()


def run(options, stack):
    began, ledger = time.monotonic(), Ledger()
    deadline = began + 60 * options.minutes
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
    clients = [Client(Persistent(urls, ledger, deadline), ADMIN_TOKEN, ledger) for _ in range(options.clients)]
    work_through(havoc, clients, options)
    found = breaches(Driver(Persistent(urls, ledger, deadline), ADMIN_TOKEN), ledger)
    return {
        **havoc.done,
        "acknowledged writes": len(ledger.writes),
        "reports": len(ledger.reports),
        "checkpoints seen": len(ledger.checkpoints),
        "requests sent again": ledger.count_setbacks(),
        "takeovers": len(havoc.takeover_seconds()),
        "slowest takeover, s": round(max(havoc.takeover_seconds(), default=0), 1),
        "run, s": round(time.monotonic() - began),
        "breaches": found | {"foreseal check failed": check(workers[0])},
    }


def work_through(havoc, clients, options):
    stop = threading.Event()
    with ThreadPoolExecutor(len(clients)) as pool:
        working = [pool.submit(client.work_until, stop) for client in clients]
        try:
            havoc.wreak(options.kills, options.crashes)
        finally:
            stop.set()
            havoc.supervise(lambda: all(future.done() for future in working))
        for future in working:
            future.result()  # any answer but success or 503 fails the run


def check(process):
    command = [sys.executable, "-m", "foreseal", "check", "--data-dir", process.data_dir]
    return subprocess.run(command, env=process.environment, stdout=sys.stderr, check=False).returncode


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that it stops what it started
    with ExitStack() as resources:
        summary = run(parse_options(), resources)
    print(json.dumps(summary, indent=1))
    sys.exit(1 if any(summary["breaches"].values()) else 0)
