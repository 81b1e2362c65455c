"""Saves a deployment, a backup and bundles as the installed release writes them, in `releases/VERSION`.

Run it once for each release, from the top of the repository: `python -m tests.formats.save_release VERSION`. It drives
a real server through HTTP and the commands, so `PYTHONPATH` can point it at another checkout. No test imports it.
"""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import psutil

import foreseal
from tests.formats import simulated
from tests.formats.saved import RELEASES, criterion_estimates
from tests.support.driver import Driver
from tests.support.server import Server
from tests.support.services import eventually


class History:
    """Takes one deployment through everything that leaves a stored form, and notes what the tests should find."""

    def __init__(self, scratch, out):
        self.server, self.out = Server(scratch), out
        self.manifest = {"reports": {}, "waiting": {}, "unfinished": {}, "exposed": {}}

    def write(self):
        with self.server:
            self.create_principals()
            self.issue_reports()
            self.rotate_keys()
            self.erase_an_unblinded_dataset()
            self.fail_and_retry()
            self.leave_plans_waiting()
            self.note_requests()
            earlier_backup = self.unblind_after_a_backup()
        self.command("restore", earlier_backup)
        with self.server:
            self.leave_jobs_unfinished()
            self.save_public_evidence()
        self.save_deployment()
        with self.server:
            self.note_what_this_release_computes()
        (self.out / "manifest.json").write_text(json.dumps(self.manifest, indent=1) + "\n")

    def create_principals(self):
        self.admin = self.server.driver()
        self.people = [RecordingDriver(self.admin.principal(role), role) for role in ("analyst", "custodian")]
        self.analyst, self.custodian = self.people
        self.admin.send("DELETE", f"/v1/principals/{self.admin.principal('analyst').id}")
        self.manifest["tokens"] = {role: getattr(self, role).token for role in ("admin", "analyst", "custodian")}

    def issue_reports(self):
        self.issue("multicentre", simulated.multicentre(*self.people, slope=2.5))
        self.issue("time_to_event", simulated.time_to_event(*self.people))
        self.issue("continuous", simulated.continuous(*self.people, largest_error=1), "not_met", exit_code=3)
        self.issue("outcomes_follow", simulated.outcomes_follow(*self.people))
        table = simulated.dated_patients()
        evaluation = self.issue("retracted", self.exposing("retracted", table), exit_code=3)
        self.analyst.post(f"/v1/evaluations/{evaluation}/notes", {"kind": "retraction", "text": "Wrong extract"})

    def rotate_keys(self):
        for retired in self.command("rotate-keys").splitlines()[1:3]:
            Path(retired).unlink()

    def erase_an_unblinded_dataset(self):
        plan = self.exposing("erased", simulated.dated_patients())
        self.issue("erased", plan)
        self.custodian.erase(self.dataset_of(plan))

    def fail_and_retry(self):
        plan = self.granted(simulated.plain(*self.people))
        evaluation, children = self.start_and_freeze(plan)
        for child in children:
            child.kill()
        eventually(lambda: self.state_of(evaluation) == "failed")
        self.issue("retried", plan)

    def leave_plans_waiting(self):
        first, second, third = simulated.rivals(*self.people)
        self.issue("first_rival", first)
        waiting = {
            "multicentre": simulated.multicentre(*self.people, slope=2.4),
            "time_to_event": simulated.time_to_event(*self.people),
            "continuous": simulated.continuous(*self.people, largest_error=8),
            "second_rival": second,
            "third_rival": third,
        }
        self.manifest["waiting"] = {name: {"plan": self.granted(plan)} for name, plan in waiting.items()}
        self.manifest["revoked"] = plan = simulated.plain(*self.people, simulated.patients()[0].head(40))
        grants = f"/v1/datasets/{self.dataset_of(plan)}/grants"
        self.custodian.send("DELETE", f"{grants}/{self.custodian.post(grants, {'principal': self.analyst.id})['id']}")
        self.manifest["withdrawn"] = self.analyst.plan(self.analyst.model(), self.dataset_of(plan))
        self.analyst.withdraw(self.manifest["withdrawn"])

    def note_requests(self):
        """Notes the requests that register what is stored, for an evaluated plan and for each waiting one."""
        evaluated = self.manifest["reports"]["outcomes_follow"]["plan"]
        requests = {}
        for plan in [evaluated, *(each["plan"] for each in self.manifest["waiting"].values())]:
            document = self.analyst.get(f"/v1/plans/{plan}")["plan"]
            requests[document["model"]] = self.analyst.requests[document["model"]]
            requests[document["dataset"]] = self.custodian.requests[document["dataset"]]
            requests[plan] = {"role": "analyst", "path": "/v1/plans", "body": document}
        self.manifest["requests"] = requests

    def unblind_after_a_backup(self):
        plan = self.granted(self.exposing("lost", simulated.dated_patients()))
        self.command("backup", backup := self.server.data_dir.with_name("earlier.tar"))
        self.analyst.report(self.analyst.unblind(plan))
        return backup

    def leave_jobs_unfinished(self):
        """Leaves one job with a worker that was killed, and one that no worker has taken up."""
        interrupted, queued = (self.granted(simulated.plain(*self.people)) for _ in range(2))
        self.manifest["unfinished"]["interrupted"] = {"evaluation": self.start_and_freeze(interrupted)[0]}
        self.server.kill()
        self.server.arguments.append("--no-worker")
        self.server.start().arguments.pop()
        self.manifest["unfinished"]["queued"] = {"evaluation": self.analyst.unblind(queued)}

    def save_public_evidence(self):
        (self.out / "bundles").mkdir()
        for name, report in self.manifest["reports"].items():
            bundle = self.admin.send("GET", f"/v1/evaluations/{report['evaluation']}/bundle").content
            (self.out / "bundles" / f"{name}.json.gz").write_bytes(gzip.compress(bundle, mtime=0))
        (self.out / "public_keys.pem").write_text("".join(key["pem"] for key in self.admin.get("/v1/keys")["keys"]))
        (self.out / "checkpoint.txt").write_bytes(self.admin.send("GET", "/v1/log/checkpoint").content)

    def save_deployment(self):
        data = self.server.data_dir
        self.command("backup", backup := data.with_name("backup.tar"))
        (self.out / "backup.tar.gz").write_bytes(gzip.compress(backup.read_bytes(), mtime=0))
        with closing(sqlite3.connect(data / "foreseal.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with tarfile.open(self.out / "data.tar.gz", "w:gz") as tar:
            for name in ("foreseal.db", "keys", "storage"):
                tar.add(data / name, name)

    def note_what_this_release_computes(self):
        """Finishes what was left undone. The deployment is saved already, so only the estimates are kept."""
        for job in self.manifest["unfinished"].values():
            job["estimates"] = criterion_estimates(self.analyst.report(job["evaluation"]))
        for waiting in self.manifest["waiting"].values():
            waiting["estimates"] = criterion_estimates(self.analyst.report(self.analyst.unblind(waiting["plan"])))

    def issue(self, name, plan, verdict="met", exit_code=0):
        evaluation = self.analyst.unblind(self.granted(plan))
        assert self.analyst.report(evaluation)["verdict"] == verdict, name
        self.manifest["reports"][name] = {"evaluation": evaluation, "plan": plan, "exit_code": exit_code}
        return evaluation

    def exposing(self, name, table):
        """A plan on patients whose ids and dates are saved, so that the tests can bring them back."""
        table.select("id", "seen").write_csv(self.out / "patients.csv")
        self.manifest["exposed"][name] = namespace = f"Records of the {name} study"
        return simulated.plain(*self.people, table, id_namespace=namespace, columns={"date": "seen"})

    def granted(self, plan):
        grant = {"principal": self.analyst.id, "plan_digest": self.analyst.get(f"/v1/plans/{plan}")["digest"]}
        self.custodian.post(f"/v1/datasets/{self.dataset_of(plan)}/grants", grant)
        return plan

    def start_and_freeze(self, plan):
        """Unblinds the plan with the server's children suspended, so that its job is taken up and cannot end."""
        children = psutil.Process(self.server.process.pid).children()
        for child in children:
            child.suspend()
        markers = self.server.data_dir / "storage" / "unblindings"
        before = set(markers.iterdir())
        evaluation = self.analyst.unblind(plan)
        eventually(lambda: set(markers.iterdir()) - before)
        self.analyst.send("GET", f"/v1/evaluations/{evaluation}", headers={"Prefer": "wait=1"})
        return evaluation, children

    def dataset_of(self, plan):
        return self.analyst.get(f"/v1/plans/{plan}")["plan"]["dataset"]

    def state_of(self, evaluation):
        return self.analyst.get(f"/v1/evaluations/{evaluation}")["state"]

    def command(self, *arguments):
        command = [sys.executable, "-m", "foreseal", *arguments, "--data-dir", self.server.data_dir]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


class RecordingDriver(Driver):
    """Keeps each request that registered a model or a dataset, by the id that it was given."""

    def __init__(self, driver, role):
        super().__init__(driver.http, driver.token, driver.id)
        self.role, self.requests = role, {}

    def post(self, path, body=None):
        reply = super().post(path, body)
        if path in ("/v1/models", "/v1/datasets"):
            self.requests[reply["id"]] = {"role": self.role, "path": path, "body": body}
        return reply


def main(version):
    out = RELEASES / version
    if out.exists():
        sys.exit(f"{out} exists, and what a release wrote is never made again.")
    print(f"Saving what {Path(foreseal.__file__).parent} writes.")
    with tempfile.TemporaryDirectory() as scratch:
        (draft := Path(scratch, "release")).mkdir()
        History(Path(scratch), draft).write()
        shutil.copytree(draft, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
