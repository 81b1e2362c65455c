import json
import subprocess
import sys
from pathlib import Path

from tests.support.backends import needs_cluster


@needs_cluster
def test_a_short_fault_run_breaks_no_promise():
    command = [sys.executable, "-m", "benchmarks.faults", "--kills", "9", "--crashes", "1", "--minutes", "10"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    summary = json.loads(run.stdout)
    assert summary["reports"] >= 16 and summary["PostgreSQL crashes"] == summary["SeaweedFS crashes"] == 1
