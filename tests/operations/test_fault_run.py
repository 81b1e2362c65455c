import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.faults.clients import Ledger
from benchmarks.faults.promises import breaches
from tests.operations.site import sealed_plan
from tests.support.studies import cohort, firm


def test_the_run_would_notice_each_kind_of_breach(embedded):
    with embedded.serving() as (_, admin):
        model = admin.model()
        approved = admin.study(cohort(), model=model, criteria=firm())
        ledger = Ledger(writes=[("model_registered", "model_that_was_lost")], erased=[approved["data"]["id"]])
        ledger.ended.append(approved["evaluation"])
        ledger.checkpoints.add(admin.send("GET", "/v1/log/checkpoint").text.replace("\n", "\n1", 1))
        ledger.reports[approved["evaluation"]] = b"other bytes"
        admin.unblind(sealed_plan(admin))
        assert all(breaches(admin, ledger).values())


@pytest.mark.cluster
def test_a_short_fault_run_breaks_no_promise():
    command = [
        sys.executable,
        "-m",
        "benchmarks.faults",
        "--kills=5",
        "--freeze-seconds=1",
        "--rounds=1",
        "--clients=2",
        "--large-rows=5000",
    ]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    summary = json.loads(run.stdout)
    assert summary["reports"] >= 4 and summary["PostgreSQL crashes"] == summary["SeaweedFS crashes"] == 1
    assert summary["restores"] == 2 and summary["entries replayed"] > 0
    assert summary["approvals that a restored copy still held"] > 0
