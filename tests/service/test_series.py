"""Stages and attempts: looks that spend a part of the error rate, and tell only a verdict unless they end the study."""

import base64
import json
import re

import polars as pl
import pytest
from pytest import approx

from foreseal.attest.audit import replay_log
from foreseal.attest.bundle import verify_bundle
from foreseal.attest.checkpoint import open_checkpoint
from foreseal.attest.keys import load_public_key
from foreseal.schema.evaluations import Bundle
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, firm

HARD = 0.8
"""About the AUROC of a simulated cohort, so that a few hundred patients decide nothing."""


def stages(bound=HARD, patients=1200, looks=4, **parts):
    return {"criteria": firm(bound), "analysis": {"stages": {"patients": patients, "looks": looks}}, **parts}


def add(team, dataset, table, **fields):
    return team.custodian.post(f"/v1/datasets/{dataset}/batches", {"file": team.custodian.upload(table), **fields})


def look(team, plan, **fields):
    return team.analyst.report(team.analyst.unblind(plan, **fields))


def keys(driver):
    return [load_public_key(key["pem"].encode()) for key in driver.get("/v1/keys")["keys"]]


def verified(driver, result):
    bundle = Bundle.model_validate(driver.get(f"/v1/evaluations/{result['evaluation']}/bundle"))
    return verify_bundle(bundle, keys(driver)).require()


def begun(team, table=None, **dataset):
    id = team.dataset(cohort(300) if table is None else table, **dataset)
    plan = team.analyst.plan(team.analyst.model(), id, **stages())
    first = look(team, plan)
    assert first["verdict"] == "continue"
    return id, plan, first


def test_each_look_needs_new_patients_and_the_last_tells_all(team, admin):
    dataset, plan, first = begun(team, cohort(300, seed=1))
    assert look(team, plan) == first and team.analyst.get(f"/v1/plans/{plan}")["state"] == "continuing"
    assert [each.code for each in verified(admin, first).shortfalls] == ["verdict"]
    for seed in (2, 3):
        add(team, dataset, cohort(300, seed=seed))
        assert look(team, plan)["verdict"] == "continue"
    assert add(team, dataset, cohort(300, seed=4))["profile"]["patients"] == 1200
    report = look(team, plan)
    assert [(each["patients"], (1 - each["confidence"]) / 2) for each in report["stages"]] == [
        (patients, approx(tail, rel=0.005))
        for patients, tail in zip((300, 600, 900, 1200), (7.37e-6, 0.00152, 0.00916, 0.022), strict=True)
    ]
    assert verified(admin, report).report.criteria[0].confidence == report["stages"][-1]["confidence"]
    whole = pl.concat([cohort(300, seed=seed) for seed in (1, 2, 3, 4)])
    assert report["results"] == admin.study(whole)["results"]
    with refused(409, naming="full report"):
        add(team, dataset, cohort())


def test_a_final_look_without_new_patients_has_the_whole_error_rate(team):
    _, plan, first = begun(team)
    report = look(team, plan, final=True)
    assert report["criteria"][0]["confidence"] == 0.95 and report["stages"][0]["evaluation"] == first["evaluation"]
    assert look(team, plan, final=True) == report


def test_a_model_that_surely_fails_stops_early(team):
    plan = team.analyst.plan(team.analyst.model(), team.dataset(cohort(800)), **stages(0.97))
    report = look(team, plan)
    assert report["verdict"] == "not_met" and "stopped early" in json.dumps(report["claims"])


def test_a_study_goes_on_while_only_its_approval_lacks_evidence(team):
    dataset = team.dataset(cohort(40, seed=5))
    plan = team.analyst.plan(team.analyst.model(), dataset, **stages(0.1, patients=200))
    assert look(team, plan)["verdict"] == "continue"
    add(team, dataset, cohort(160, seed=6))
    assert team.analyst.standing(look(team, plan)) == ("met", set())


@pytest.mark.parametrize("design", ["stages", "attempts"])
def test_a_withheld_look_is_the_same_on_every_route_whatever_the_outcomes(team, design):
    def told(table):
        dataset = team.dataset(table, **({"attempts": 3} if design == "attempts" else {}))
        parts = stages() if design == "stages" else {"criteria": firm(HARD)}
        id = look(team, team.analyst.plan(team.analyst.model(), dataset, **parts))["evaluation"]
        replies = [
            team.analyst.request("GET", f"/v1/evaluations/{id}{path}").text
            for path in ("", "/report.json", "/report.html", "/results.csv")
        ]
        bundle = team.analyst.get(f"/v1/evaluations/{id}/bundle")
        replies += [base64.b64decode(bundle[part]["payload"]).decode() for part in ("envelope", "record")]
        replies.append(json.dumps(team.analyst.entries(subject=id)))
        return re.sub(r'[0-9a-f]{8,}|20\d\d-[0-9T:. -]+|"log_size":\d+', "_", " ".join(replies))

    near, far = (cohort(200, seed=len(design) + each) for each in (100, 200))
    assert told(near) == told(far.with_columns(outcome=1 - pl.col("outcome")) if design == "attempts" else far)


def test_nothing_can_be_made_from_a_withheld_look(team):
    _, plan, first = begun(team)
    path = f"/v1/evaluations/{first['evaluation']}"
    with refused(409, "withheld"):
        team.custodian.correct(first["evaluation"], cohort())
    with refused(409, "withheld"):
        team.analyst.post(f"{path}/recalibration", {"name": "early", "version": "1"})
    with refused(409, naming="final look"):
        team.analyst.withdraw(plan)
    assert team.analyst.send("GET", f"{path}/report.pdf").content.startswith(b"%PDF")


@pytest.mark.parametrize(
    ("dataset", "parts", "cause"),
    [
        ({}, stages(criteria=[criterion(at_least=0.6)]), "point"),
        ({"attempts": 2}, {}, "point"),
        ({"attempts": 2}, stages(), "attempts"),
    ],
)
def test_what_cannot_share_an_error_rate_is_refused(admin, dataset, parts, cause):
    with refused(422, "unsound_plan", naming=cause):
        admin.plan(admin.model(), admin.dataset(cohort(), **dataset), **parts)


@pytest.mark.parametrize("staged_first", [True, False])
def test_a_staged_plan_has_no_rival_on_any_dataset(admin, staged_first):
    table, both = cohort(300), [stages(), {}][:: 1 if staged_first else -1]
    dataset = admin.dataset(table, id_namespace=f"ward {staged_first}")
    first = admin.plan(admin.model(), dataset, **both[0])
    with refused(409, naming=first):
        admin.plan(admin.model(), dataset, **both[1])
    second = admin.plan(admin.model(), admin.dataset(table.head(50), id_namespace=f"ward {staged_first}"), **both[1])
    for plan, other in ((first, second), (second, first)):
        with refused(409, "not_independent", naming=other):
            admin.unblind(plan, accept_not_independent=True)
    admin.withdraw(second)
    assert admin.report(admin.unblind(first))["look"]["rivals"] == 1


def test_later_plans_neither_peek_at_a_study_nor_hold_it_up(team):
    table, later, analyst = cohort(300), cohort(900), team.analyst
    dataset, plan, _ = begun(team, table, id_namespace="accruing")
    copy = team.dataset(table.head(100), id_namespace="accruing")
    peekers = [analyst.plan(analyst.model(), each) for each in (dataset, copy)]
    add(team, dataset, later)
    for peeker in peekers:
        with refused(409, naming=plan):
            analyst.unblind(peeker, accept_not_independent=True)
    report = look(team, plan)
    assert (check(report, "prior_exposure")["status"], report["look"]["rivals"]) == ("passed", 1)
    for rows in (table.tail(20), later.tail(20)):
        exposure = check(
            analyst.preview(analyst.model(), team.dataset(rows, id_namespace="accruing")), "prior_exposure"
        )
        assert (exposure["status"], exposure["patients"]) == ("failed", 20)


def test_a_batch_of_patients_who_were_seen_elsewhere_is_not_independent(team):
    seen = cohort(100)
    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), team.dataset(seen, id_namespace="mixed")))
    dataset, plan, _ = begun(team, id_namespace="mixed")
    add(team, dataset, seen.reverse())
    with refused(409, naming="before this plan was frozen"):
        look(team, plan)
    add(team, dataset, cohort(900), replace_unseen=True)
    assert look(team, plan)["sample"]["patients"] == 1200
    assert [each["replaced"] for each in team.analyst.get(f"/v1/datasets/{dataset}")["files"]] == [False, True, False]


def test_a_bad_batch_behind_a_good_one_can_still_be_mended(team):
    dataset, plan, _ = begun(team)
    second, third = cohort(100), cohort(100)
    add(team, dataset, second.with_columns(outcome=pl.when(pl.int_range(pl.len()) > 0).then("outcome")))
    add(team, dataset, third)
    with refused(422, naming="replace_unseen"):
        look(team, plan, final=True)
    add(team, dataset, pl.concat([second, third]), replace_unseen=True)
    assert look(team, plan, final=True)["sample"]["patients"] == 500


def test_a_batch_that_a_look_has_seen_stays(team):
    dataset, plan, _ = begun(team, cohort(300, seed=9))
    add(team, dataset, cohort(50, seed=10))
    look(team, plan)
    with refused(409, naming="unseen"):
        add(team, dataset, cohort(), replace_unseen=True)


def test_erasing_a_staged_dataset_leaves_no_batch_and_no_obstacle(team, deployment):
    table, wrong = cohort(300), cohort(40)
    dataset, _, _ = begun(team, table, id_namespace="erased stages")
    add(team, dataset, wrong)
    team.custodian.dataset(wrong)  # its file is in proper use there
    add(team, dataset, cohort(40), replace_unseen=True)
    team.custodian.erase(dataset)
    for part in deployment.exposure.datasets([dataset])[0].attachments:
        with pytest.raises(Exception, match="erased"):
            deployment.blobs.read(part.table_blob)
    preview = team.analyst.preview(team.analyst.model(), team.dataset(table, id_namespace="erased stages"))
    assert "staged" not in check(preview, "prior_exposure")["detail"]
    assert check(preview, "prior_exposure")["status"] == "failed"


def test_a_staged_study_can_be_corrected_with_one_file(team):
    first, second = cohort(300), cohort(900)
    dataset, plan, _ = begun(team, first)
    add(team, dataset, second)
    report = look(team, plan)
    corrected = team.custodian.correct(report["evaluation"], pl.concat([second, first]))
    assert corrected["criteria"] == report["criteria"] and len(corrected["stages"]) == 2
    assert verified(team.analyst, corrected).report.correction.outcomes_changed == 0


def attempt(team, dataset, bound, **fields):
    return look(team, team.analyst.plan(team.analyst.model(), dataset, criteria=firm(bound)), **fields)


def test_the_first_attempt_that_is_met_uses_the_holdout_up(team):
    dataset = team.dataset(cohort(500), attempts=5)
    waiting = team.analyst.plan(team.analyst.model(), dataset, criteria=firm())
    failed = [attempt(team, dataset, bound) for bound in (0.99, HARD)]
    assert [each["verdict"] for each in failed] == ["not_passed"] * 2
    assert team.analyst.amend(waiting, title="Edited after two attempts")["version"] == 2
    report = attempt(team, dataset, 0.6)
    assert [each["verdict"] for each in report["attempts"]] == ["not_passed", "not_passed", "met"]
    assert verified(team.analyst, report).approved and report["criteria"][0]["confidence"] == 0.99
    with refused(409, "not_independent", naming="used up"):
        team.analyst.unblind(waiting)
    assert team.analyst.evaluate(waiting)["verdict"] == "not_independent"


def test_the_last_attempt_is_told_in_full(team):
    dataset = team.dataset(cohort(500), attempts=2)
    assert [attempt(team, dataset, 0.99)["verdict"] for _ in range(2)] == ["not_passed", "not_met"]


def test_leaving_the_exposed_out_buys_no_further_attempt(team):
    analyst, table = team.analyst, cohort(600)
    dataset = team.dataset(table, attempts=2)
    attempt(team, dataset, 0.99)
    few = {"file": analyst.upload(table.select("id", "risk").head(30)), "column": "risk", "scale": "probability"}
    look(team, analyst.plan(analyst.model(), dataset, predictions=few, design={"missing": "exclude"}, criteria=firm()))
    with refused(409, naming="used up"):
        analyst.unblind(analyst.plan(analyst.model(), dataset, design={"exclude": ["exposed"]}, criteria=firm()))


def test_an_attempt_waits_for_the_one_before_and_is_never_spent_twice(team):
    analyst, dataset, model = team.analyst, team.dataset(cohort(), attempts=4), team.analyst.model()
    first, second = (analyst.plan(model, dataset, criteria=firm(bound)) for bound in (0.99, 0.98))
    queued = analyst.unblind(first)
    with refused(409, "report_pending", naming=queued):
        analyst.unblind(second)
    analyst.report(queued)
    twin = analyst.plan(analyst.model(analyst.get(f"/v1/models/{model}")["predictor"]), dataset, criteria=firm(0.99))
    with refused(409, naming=queued):
        analyst.unblind(twin)
    assert look(team, second)["look"]["attempt"]["number"] == 2


def test_against_another_dataset_an_attempt_is_a_look_and_the_holdout_is_one_rival(team):
    table, analyst = cohort(500), team.analyst
    holdout, other = (team.dataset(table, id_namespace="holdout", **each) for each in ({"attempts": 5}, {}))
    rival = analyst.plan(analyst.model(), other, criteria=firm())
    analyst.plan(analyst.model(), holdout, criteria=firm(0.5))
    assert [attempt(team, holdout, 0.99)["confidence"] for _ in range(2)] == [0.995, 0.995]
    with refused(409, naming="before this plan was frozen"):
        analyst.unblind(analyst.plan(analyst.model(), other))
    assert analyst.evaluate(rival)["criteria"][0]["confidence"] == 0.975
    with refused(409, naming="before this plan was frozen"):
        attempt(team, holdout, 0.6)


def test_withheld_looks_count_against_a_model_once_for_each_dataset(team):
    analyst, model = team.analyst, team.analyst.model()
    passed, standings = analyst.evaluate(analyst.plan(model, team.dataset(cohort(400)), criteria=firm())), []
    for _ in range(3):
        dataset = team.dataset(cohort(), attempts=5)
        for bound in (0.99, 0.98):
            look(team, analyst.plan(model, dataset, criteria=firm(bound)))
        standings.append(analyst.standing(passed)[1])
    assert standings == [set(), set(), {"earlier_failure"}]


def audited(admin):
    head = open_checkpoint(admin.send("GET", "/v1/log/checkpoint").text, keys(admin))
    return replay_log([base64.b64decode(each["leaf"]) for each in admin.get("/v1/log/entries")["items"]], head)


def test_the_log_of_all_this_passes_an_audit(admin):
    assert audited(admin).entries["deployment_created"] == 1


def test_a_holdout_cannot_require_a_check_that_only_its_first_attempt_passes(team):
    with refused(422, naming="prior_exposure"):
        team.dataset(cohort(), attempts=3, standard={"name": "Ours", "checks": ["prior_exposure"]})
