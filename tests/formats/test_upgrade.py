"""A deployment that an earlier release wrote goes on working under this one, with nothing changed or forgotten."""

import json
from datetime import timedelta

import polars as pl
import pytest

from tests.formats import saved
from tests.formats.saved import criterion_estimates, run_command, saved_releases
from tests.support.driver import Driver, check, refused
from tests.support.server import Server
from tests.support.studies import cohort

pytestmark = pytest.mark.system

WAYS = [saved.data_folder, saved.restored_backup, pytest.param(saved.cluster, marks=pytest.mark.cluster)]


@pytest.fixture(scope="module", params=saved_releases(), ids=lambda release: release.folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module", params=WAYS)
def upgraded(request, release, tmp_path_factory):
    """A real server of this release, with its worker, on the earlier release's state."""
    folder = tmp_path_factory.mktemp("upgraded")
    with request.param(release, folder / "data") as environment, Server(folder, **environment) as server:
        yield server


@pytest.fixture(scope="module")
def people(release, upgraded):
    """A driver for each role, with the token that the earlier release issued."""
    with upgraded.driver().http as http:
        drivers = {role: Driver(http, token) for role, token in release.manifest["tokens"].items()}
        for dataset in drivers["custodian"].get("/v1/datasets")["items"]:
            if dataset.get("awaits_confirmation"):  # the backup was restored on a new disk
                drivers["custodian"].post(f"/v1/datasets/{dataset['id']}/confirmation", {"reason": "Nothing was lost"})
        yield drivers


@pytest.fixture
def verify(release, tmp_path):
    def exit_code(bundle):
        (tmp_path / "bundle.json").write_bytes(bundle)
        return run_command("verify", tmp_path / "bundle.json", "--key", release.public_keys).exit_code

    return exit_code


def fetch(driver, evaluation, form):
    return driver.send("GET", f"/v1/evaluations/{evaluation}/{form}").content


def test_the_saved_bundles_verify(release, verify):
    expected = {name: report["exit_code"] for name, report in release.manifest["reports"].items()}
    assert {name: verify(release.bundle(name)) for name in expected} == expected


def test_every_report_is_the_same_bytes_and_verifies(release, people, verify):
    for name, report in release.manifest["reports"].items():
        envelope = json.loads(fetch(people["analyst"], report["evaluation"], "report"))
        assert envelope == json.loads(release.bundle(name))["envelope"], name
        assert verify(fetch(people["analyst"], report["evaluation"], "bundle")) == report["exit_code"], name


def test_every_report_renders(release, people):
    for name, report in release.manifest["reports"].items():
        page = fetch(people["analyst"], report["evaluation"], "report.html").decode()
        assert report["evaluation"] in page and ("Wrong extract" in page) == (name == "retracted"), name
        assert fetch(people["analyst"], report["evaluation"], "report.pdf").startswith(b"%PDF-"), name


def test_sending_a_stored_document_again_returns_the_stored_one(release, people):
    for id, request in release.manifest["requests"].items():
        response = people[request["role"]].send("POST", request["path"], json=request["body"])
        assert (response.status_code, response.json()["id"]) == (200, id)


def test_the_worker_finishes_the_unfinished_jobs(release, people, verify):
    for name, job in release.manifest["unfinished"].items():
        report = people["analyst"].report(job["evaluation"])
        assert (report["verdict"], criterion_estimates(report)) == ("met", pytest.approx(job["estimates"])), name
        assert verify(fetch(people["analyst"], job["evaluation"], "bundle")) in (0, 3), name


def test_the_waiting_plans_evaluate_as_independent_under_their_grants(release, people, verify):
    analyst = people["analyst"]
    for name, waiting in release.manifest["waiting"].items():
        report = analyst.report(analyst.unblind(waiting["plan"]))
        assert (report["verdict"], criterion_estimates(report)) == ("met", pytest.approx(waiting["estimates"])), name
        assert verify(fetch(analyst, report["evaluation"], "bundle")) in (0, 3), name


def test_what_was_revoked_withdrawn_or_erased_stays_so(release, people):
    analyst, manifest = people["analyst"], release.manifest
    with refused(403):
        analyst.unblind(manifest["revoked"])
    with refused(409, "plan_withdrawn"):
        analyst.unblind(manifest["withdrawn"])
    erased = analyst.get(f"/v1/plans/{manifest['reports']['erased']['plan']}")["plan"]["dataset"]
    assert people["custodian"].get(f"/v1/datasets/{erased}")["state"] == "erased"


@pytest.mark.parametrize("study", ["retracted", "erased", "lost"])
def test_exposure_is_remembered(release, people, study):
    """Fifty exposed patients come back with other values and their ids spelt otherwise, so only the ids can match."""
    admin, namespace = people["admin"], release.manifest["exposed"][study]
    exposed = pl.read_csv(release.folder / "patients.csv", schema={"id": pl.String, "seen": pl.Date}).head(50)

    def prior_exposure(later):
        respelt = exposed.select(pl.col("id").str.to_lowercase().str.strip_chars_start("0"), pl.col("seen") + later)
        dataset = admin.dataset(cohort(50).with_columns(respelt), id_namespace=namespace, columns={"date": "seen"})
        return check(admin.preview(admin.model(), dataset), "prior_exposure")

    same_visits = prior_exposure(later=timedelta(0))
    assert (same_visits["status"], same_visits["patients"]) == ("failed", 50)
    assert prior_exposure(later=timedelta(days=1000))["status"] != "failed"


def test_check_finds_nothing_altered(upgraded):
    variables = {name: value for name, value in upgraded.environment.items() if name.startswith("FORESEAL_")}
    checked = run_command("check", "--data-dir", upgraded.data_dir, **variables)
    assert checked.exit_code == 0, checked.output


def test_the_log_passes_an_audit_and_extends_the_saved_checkpoint(release, upgraded):
    options = ["--url", upgraded.url, "--key", release.public_keys]
    token = release.manifest["tokens"]["admin"]
    audited = run_command("audit", release.folder / "checkpoint.txt", *options, FORESEAL_TOKEN=token)
    assert audited.exit_code == 0 and "The log extends" in audited.output, audited.output
