"""`python -m benchmarks.faults`. It starts all that it needs on loopback, and exits 1 if a promise was broken.

Each round has a new deployment, and ends with an audit of it. The tally so far is then printed, as a line of JSON.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.faults.crowd import BURST, Crowd
from benchmarks.faults.fleet import Fleet
from benchmarks.faults.havoc import Havoc
from benchmarks.faults.promises import breaches
from tests.support.backends import as_environment, backend_settings
from tests.support.driver import Driver
from tests.support.server import ADMIN_TOKEN
from tests.support.services import PostgreSQL, SeaweedFS, variables


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="in all")
    parser.add_argument("--rounds", type=int, default=5, help="each with crashes, freezes, a burst and two restores")
    parser.add_argument("--freeze-seconds", type=float, default=15, help="at most; a worker is taken for dead at 10")
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--large-rows", type=int, default=100_000, help=f"in each of a burst's {BURST} files")
    parser.add_argument("--minutes", type=float, default=30, help="after which a round is taken to be stuck")
    parser.add_argument("--logs", type=Path, help="a new folder in which to keep each process's log")
    return parser.parse_args()


def play_round(options, kills, folder, services):
    """What happened, the breaches that the audit found, and the seconds that each takeover took."""
    deadline = time.monotonic() + 60 * options.minutes
    with (
        backend_settings("cluster") as fields,
        Fleet(folder, as_environment(fields), deadline) as fleet,
        Crowd(fleet, options.large_rows, deadline) as crowd,
    ):
        havoc, ledger, api = Havoc(fleet, services, crowd), crowd.ledger, Driver(crowd.http, ADMIN_TOKEN)
        crowd.start(options.clients)
        havoc.wreak(kills, options.freeze_seconds)
        crowd.finish()
        fleet.await_ready(*fleet.servers)
        found = breaches(api, ledger) | {"foreseal check failed": fleet.operate("check")}
        restores = [entry["details"] for entry in api.entries(limit=1000) if entry["type"] == "database_restored"]
        happened = {
            "rounds audited": 1,
            **havoc.done,
            "acknowledged writes": len(ledger.writes),
            "reports": len(ledger.reports),
            "approvals ended": len(ledger.ended),
            "erasures": len(ledger.erased),
            "entries replayed": sum(restore["replayed"] for restore in restores),
            "restores that could not tell what was lost": sum(restore["losses_unknown"] for restore in restores),
            "checkpoints seen": len(ledger.checkpoints),
            **Counter(ledger.setbacks),
        }
        return happened, found, list(fleet.takeover_seconds())


def run(options, stack):
    """Whether every promise was kept."""
    began, tally, broken, takeovers = time.monotonic(), Counter(), Counter(), []
    logs = options.logs or Path(stack.enter_context(tempfile.TemporaryDirectory()))
    services = [stack.enter_context(PostgreSQL()), stack.enter_context(SeaweedFS())]
    os.environ.update(variables(*services))
    for number in range(options.rounds):
        (folder := logs / f"round-{number + 1}").mkdir(parents=True)
        kills = len(range(number, options.kills, options.rounds))
        try:
            happened, found, seconds = play_round(options, kills, folder, services)
        except Exception:
            traceback.print_exc()
            happened, found, seconds = {}, {"rounds that broke off": 1}, []
        tally.update(happened)
        broken.update(found)
        takeovers += seconds
        times = {"takeovers": len(takeovers), "slowest takeover, s": round(max(takeovers, default=0), 1)}
        print(json.dumps({**tally, **times, "run, s": round(time.monotonic() - began), "breaches": broken}), flush=True)
    return not any(broken.values())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that it stops what it started
    with ExitStack() as resources:
        sys.exit(0 if run(parse_options(), resources) else 1)
