"""Each role does its jobs on the demo's deployment, by keyboard, on a phone."""

import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from foreseal.cli.demo.cohorts import simulate_cohort
from foreseal.cli.demo.showcase import SPARE_COHORT, fill
from foreseal.schema.predictors import Regression
from tests.console.provider import Provider
from tests.console.tab import Tab
from tests.support.driver import Driver
from tests.support.server import ForkedServer

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    provider = Provider()
    settings = provider.settings | {"webhook_hosts": "127.0.0.1"}
    environment = {f"FORESEAL_{name.upper()}": value for name, value in settings.items()}
    server = ForkedServer(tmp_path_factory.mktemp("demo"), **environment)
    server.spare = tmp_path_factory.mktemp("spare")
    provider.callbacks = [f"{server.url}/console/sign-in/callback"]
    with provider, server:
        server.tokens = fill(server.url, server.token, server.spare)
        yield server


@pytest.fixture
def tab(browser, demo):
    tab = Tab(browser, demo.url)
    yield tab
    tab.page.close()
    assert tab.faults == []


def patients(first, count):
    model = Regression(kind="regression", link="logit", intercept=-3.0, coefficients={"lactate": 0.75})
    return simulate_cohort(np.random.default_rng(first), model, range(first, first + count), date(2025, 1, 1))


def find(tab, title):
    tab.go("Studies")
    tab.fill("Title, model, dataset or id", title)
    tab.press("Find")
    tab.go(title)


def test_an_auditor_finds_studies_in_every_state_a_models_record_and_the_log(tab, demo):
    tab.sign_in(demo.tokens["auditor"])
    assert "Nothing waits for you" in tab.text
    tab.page.keyboard.press("Tab")
    assert tab.page.evaluate("document.activeElement.textContent") == "Skip to the content"
    tab.go("Studies")
    tab.inspect()
    assert {
        each.lstrip("!\N{CHECK MARK}\N{MULTIPLICATION X}") for each in tab.page.locator(".status").all_inner_texts()
    } == {
        *("Awaiting a grant", "Awaiting data", "Ready to unblind", "The study goes on", "Withdrawn", "Approved"),
        *("Met, not approved", "Criteria not met", "Inconclusive", "Not independent", "Rejected", "Retracted"),
        *("Did not pass", "Data erased"),
    }
    find(tab, "Sepsis warning with lactate")
    assert tab.page.locator("main form").count() == 0
    tab.go("ward-sepsis")
    assert tab.page.locator(".forest circle").count() == 4
    tab.pick("Metric", "oe_ratio")
    tab.press("Plot")
    tab.inspect()
    tab.go("in the log")
    assert "Model registered" in tab.text and "Plan registered" not in tab.text
    tab.inspect()
    tab.go("Log")
    tab.go("Older")
    assert tab.page.locator(".rows > li").count() == 25
    tab.go("Models")
    tab.inspect()
    tab.page.goto(f"{tab.url}/people")
    assert "needs the role admin" in tab.text
    tab.inspect()


def test_a_custodian_registers_a_file_after_a_refusal(tab, demo):
    tab.sign_in(demo.tokens["custodian"])
    tab.inspect()
    tab.go("Datasets")
    tab.inspect()
    tab.go("Register a dataset")
    tab.inspect()
    spare = pl.read_csv(demo.spare / SPARE_COHORT, n_rows=200)
    tab.attach("File of patients", spare.with_columns(assessed_on=pl.lit("03/04/2025")))
    tab.press("Upload and go on")
    tab.inspect()
    tab.tick("Yes or no")
    assert tab.page.locator("select:invalid").count() == 1  # to seal no column must be a choice
    tab.pick("Column with the outcome", "sepsis")
    tab.press("Go on")
    for label, text in [("Name of the dataset", "Spring"), ("Name of the outcome", "sepsis"), ("Whose ids", "ward")]:
        tab.fill(label, text)
    tab.pick("Column with the patient's id", "patient_id")
    tab.pick("Column with the date of the prediction", "assessed_on")
    for box in ("Yes", "lactate"):
        tab.tick(box)
    tab.press("Register and seal")
    assert "give “Order in dates”" in tab.page.get_by_role("alert").inner_text()
    tab.inspect()
    tab.pick("Order in dates", "day_first")
    tab.press("Register and seal")
    assert all(
        each in tab.text for each in ("Sealed", "200, in 200 rows", "“sepsis” is “Yes”", "lactate", "Acute care")
    )
    tab.inspect()


def test_a_custodian_grants_and_an_analyst_unblinds_and_recalibrates(tab, demo):
    tab.sign_in(demo.tokens["custodian"])
    tab.go("Decide on a grant: Emergency admissions")
    assert "at least 0.66." in tab.page.inner_text("del") and "at least 0.68." in tab.page.inner_text("ins")
    tab.inspect()
    tab.press("Grant version 2")
    tab.press("Sign out")
    tab.sign_in(demo.tokens["analyst"])
    tab.go("Unblind: Emergency admissions")
    assert all(each in tab.text for each in ("All together", "Patient overlap", "This cannot be undone"))
    tab.inspect()
    tab.tick("I understand")
    tab.press("Unblind now")
    tab.wait_for_result()
    tab.inspect()
    tab.unfold("Recalibrate the model")
    tab.fill("New version", "3.1")
    tab.press("Register the new model")
    assert tab.page.inner_text("h1") == "ward-sepsis, version 3.1"


def test_a_staged_study_gets_a_batch_a_next_look_and_a_final_one(tab, demo):
    tab.sign_in(demo.tokens["admin"])
    find(tab, "A study in stages")
    tab.go("Accruing")
    tab.attach("File to supply", patients(200_000, 10))
    tab.press("Upload")
    assert "210, in 210 rows" in tab.text
    tab.press("Sign out")
    tab.sign_in(demo.tokens["analyst"])
    tab.go("Take the next look")
    tab.tick("I understand")
    tab.press("Take the look now")
    tab.wait_for_result()
    assert "the study goes on" in tab.text and "AUROC" not in tab.text
    tab.inspect()
    tab.go("Go to the next look")
    tab.inspect()
    tab.tick("I understand")
    tab.press("End the study now")
    tab.wait_for_result()
    assert "Read the whole report" in tab.text


def test_a_custodian_corrects_and_retracts(tab, demo):
    tab.sign_in(demo.tokens["custodian"])
    find(tab, "Night shifts")
    tab.go("See the result")
    tab.unfold("Correct the outcomes")
    tab.go("Begin a correction")
    assert tab.page.locator("main form").count() == 1  # so no file can be picked and then left behind
    tab.go("keep the present file")
    tab.inspect()
    tab.fill("Value that means the event", "No")
    tab.fill("Value that means no event", "Yes")
    tab.fill("Reason for the correction", "It was the wrong way round")
    tab.tick("I understand")
    tab.press("Correct and evaluate again")
    tab.wait_for_result()
    tab.unfold("Retract this report")
    tab.fill("Why it must not be relied on", "It was right after all")
    tab.tick("I understand")
    tab.press("Retract")
    assert "Not approved: retracted" in tab.text
    tab.go("an earlier report")
    assert "Not approved: superseded" in tab.text


def test_a_reviewer_signs_in_at_the_provider_reads_and_signs_off(tab, demo):
    admin = demo.driver()
    tab.page.goto(demo.url)
    tab.inspect()
    tab.press("Sign in with your organisation")
    tab.fill("Account", "ward-reviewer")
    tab.field("Account").press("Enter")
    tab.page.get_by_text("Nothing waits for you").wait_for()
    reviewer, project = (admin.get(f"/v1/{kind}", order="newest")["items"] for kind in ("principals", "projects"))
    admin.post(f"/v1/projects/{project[-1]['id']}/members", {"principal": reviewer[0]["id"]})
    tab.page.reload()
    waiting = tab.page.get_by_role("link", name="Review: ").evaluate_all("all => all.map(each => each.ariaLabel)")
    assert not {"Review: Sepsis warning with lactate", "Review: Surgical wards"} & set(waiting)  # others decided those
    tab.go("Review: Sepsis warning, a year on")
    tab.go("Read the whole report")
    assert "Calibration and discrimination" in tab.text
    tab.page.go_back()
    tab.tick("Approve")
    tab.fill("Your reasons", "As good as a year before")
    tab.press("Sign off")
    assert tab.page.inner_text("header .banner strong").endswith("Approved")
    assert "signed in with the organisation" in tab.text
    tab.inspect()
    tab.go("Inbox")
    assert tab.page.get_by_role("link", name="Review: Sepsis warning, a year on").count() == 0


def test_an_admin_manages_people_projects_standards_and_webhooks(tab, demo):
    tab.sign_in(demo.tokens["admin"])
    assert "The token expires" in tab.text
    tab.go("People")
    tab.inspect()
    tab.unfold("Add someone")
    tab.fill("Name", "Locum")
    tab.tick("Auditor")
    tab.fill("Last day", "2099-01-31")
    tab.press("Add and show the token")
    tab.inspect()
    locum = Driver(demo.driver().http, tab.page.inner_text("pre"))
    tab.go("I have copied it")
    tab.inspect()
    tab.unfold("Change the roles")
    tab.tick("Reviewer")
    tab.press("Save the roles")
    seen = locum.get("/v1/principals/me")
    assert (seen["roles"], seen["expires_at"]) == (["auditor", "reviewer"], "2099-01-31T23:59:59Z")

    tab.go("Projects")
    tab.inspect()
    tab.fill("Name of a new project", "Oncology")
    tab.press("Create the project")
    tab.pick("New member", seen["id"])
    tab.press("Add")
    tab.go("Set a standard")
    tab.inspect()
    tab.fill("Name of the standard", "Tumour board")
    tab.pick("Metric", "auroc")
    tab.fill("At least", "0.8")
    tab.press("Save the standard")
    tab.inspect()
    standard = {"name": "Tumour board", "criteria": [{"metric": "auroc", "at_least": 0.8}]}
    assert [each["standard"] for each in locum.get("/v1/projects")["items"]] == [standard]
    tab.press("Remove Locum")
    assert locum.get("/v1/projects")["items"] == []

    tab.go("Webhooks")
    tab.unfold("Add a webhook")
    tab.fill("Address", f"{demo.url}/healthz")
    tab.press("Add and show its secret")
    assert tab.page.inner_text("pre").startswith("whsec_")
    tab.go("I have copied it")
    tab.inspect()
    tab.unfold("Delete it")
    tab.press("Delete, and drop what is undelivered")
    assert "No webhook yet" in tab.text

    tab.go("People")
    tab.go("Locum")
    tab.unfold("Revoke their access")
    tab.tick("I understand")
    tab.press("Revoke")
    assert locum.request("GET", "/v1/models").status_code == 401
