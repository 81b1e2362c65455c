"""Approval through the API: standards, a model's record, its development lists, and what a grant opens."""

import base64
import json

import numpy as np
import polars as pl
import pytest

from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, external, firm, plan_document


def noise(patients=1500):
    return cohort(patients).with_columns(pl.col("outcome").shuffle(seed=1))


def codes(holder):
    return {shortfall["code"] for shortfall in holder["shortfalls"]}


def run(team, table, model=None, dataset=None, **parts):
    plan = team.analyst.plan(model or team.analyst.model(), team.dataset(table, **(dataset or {})), **parts)
    return team.analyst.evaluate(plan)


@pytest.mark.parametrize(
    ("table", "criteria", "expected"),
    [
        (cohort(400), firm(), set()),
        (cohort(400), firm(confidence=0.9), {"weak_criteria"}),
        (cohort(400), [criterion("action_rate", "interval", at_least=0.01)], {"weak_criteria"}),
        (cohort(1500), [criterion("net_benefit", "interval", at_least=0.01)], set()),
        (noise(), firm(0.3), {"no_better_than_chance"}),
        (noise(), [criterion("net_benefit", "interval", at_least=0.01)], {"weak_criteria", "no_better_than_chance"}),
        (cohort(400).with_columns(risk=0.1 + pl.col("outcome") * 0.8), firm(), {"implausible"}),
    ],
)
def test_met_is_not_enough(team, table, criteria, expected):
    assert team.analyst.standing(run(team, table, criteria=criteria)) == ("met", expected)


def test_calling_a_column_a_trial_does_not_exempt_random_numbers(team):
    table = noise().with_columns(arm=pl.int_range(pl.len()) % 2)
    trial = {"column": "arm", "model_arm": "1", "comparator_arm": "0", "randomised": True, "better": "lower"}
    lax = criterion("risk_difference", "interval", at_most=0.5)
    cases = ([lax], {"weak_criteria", "harmful_decisions"}), ([lax, *firm(0.3)], {"no_better_than_chance"})
    for criteria, codes in cases:
        fresh = table.with_columns(noise()[["id", "risk", "outcome"]])
        report = run(team, fresh, dataset={"usable": ["risk", "arm"]}, design={"trial": trial}, criteria=criteria)
        assert team.analyst.standing(report) == ("met", codes)


@pytest.mark.parametrize(("column", "code"), [("outcome", "missing_outcomes"), ("risk", "missing_predictions")])
def test_gaps_are_a_shortfall_that_only_someone_else_can_waive(team, admin, column, code):
    def gappy():
        return cohort(900).with_columns(pl.when(pl.int_range(pl.len()) % 3 > 0).then(column))

    parts = {"design": {"missing": "exclude"}, "criteria": firm(0.7)}
    waiver = {"standard": {"name": "Ours", "accept": [code]}}
    assert admin.standing(run(team, gappy(), **parts))[1] == {code}
    assert admin.standing(run(team, gappy(), dataset=waiver, **parts))[1] == set()
    assert admin.standing(admin.study(gappy(), waiver, **parts))[1] == {code}


@pytest.mark.parametrize(
    ("standard", "cause"),
    [
        ({"criteria": [{"metric": "auroc", "at_least": 0.7}]}, "auroc, at least 0.7"),
        ({"criteria": [{"metric": "sensitivity"}]}, "sensitivity"),
        ({"claims": ["modelled_utility"]}, "modelled_utility"),
        ({"checks": ["patient_overlap"]}, "development list"),
        ({"scored_by_service": True}, "the service computes"),
        ({"separate_custodian": True}, "held the outcomes"),
    ],
)
def test_a_plan_that_cannot_satisfy_the_datasets_standard_is_refused(admin, standard, cause):
    dataset, standard = admin.dataset(cohort()), {"name": "Ours", **standard}
    preview = admin.preview(admin.model(), dataset, criteria=firm(), standard=standard)
    assert cause in preview["shortfalls"][0]["detail"]
    with refused(422, "unsound_plan", naming=cause):
        admin.plan(admin.model(), admin.dataset(cohort(), standard=standard), criteria=firm())


def test_too_few_events_show_only_in_the_report(team):
    standard = {"standard": {"name": "Ours", "least_events": 250}}
    assert team.analyst.standing(run(team, cohort(400), dataset=standard, criteria=firm())) == ("met", {"standard"})


@pytest.mark.parametrize(("retracted_by", "after"), [("analyst", {"earlier_failure"}), ("custodian", set())])
def test_a_failure_follows_the_model_under_any_name(team, retracted_by, after):
    predictor, analyst = external(), team.analyst
    passed = run(team, cohort(400), analyst.model(predictor), criteria=firm())
    failed = run(team, noise(), analyst.model(predictor), criteria=firm())
    assert analyst.standing(passed) == ("met", {"earlier_failure"})
    assert codes(analyst.preview(analyst.model(predictor), team.dataset(cohort()), criteria=firm())) == {
        "earlier_failure"
    }
    getattr(team, retracted_by).retract(failed)
    assert analyst.standing(passed) == ("met", after)
    record = json.loads(base64.b64decode(analyst.get(f"/v1/models/{passed['plan']['model']}/record")["payload"]))
    assert [each["verdict"] for each in record["predicate"]["evaluations"]] == ["met", "retracted"]


def test_a_third_undecided_study_ends_an_approval(team):
    model = team.analyst.model()
    passed, standings = run(team, cohort(400), model, criteria=firm()), []
    for _ in range(3):
        assert run(team, cohort(400), model, criteria=[criterion(at_least=0.99)])["verdict"] == "not_met"
        standings.append(team.analyst.standing(passed)[1])
    assert standings == [set(), set(), {"earlier_failure"}]


def test_a_later_and_stricter_plan_on_the_same_patients_does_not_undo_the_first(team):
    analyst, dataset, model = team.analyst, team.dataset(cohort(400)), team.analyst.model()
    plans = [analyst.plan(model, dataset, criteria=firm(bound)) for bound in (0.6, 0.98)]
    reports = [analyst.evaluate(plan) for plan in plans]
    assert [analyst.standing(each) for each in reports] == [("met", set()), ("not_met", {"verdict"})]


@pytest.mark.parametrize(
    ("ending", "exclude", "standing"),
    [
        (None, [], ("not_independent", {"verdict"})),
        ("withdrawal", [], ("not_independent", {"overridden"})),
        ("erasure", [], ("not_independent", {"overridden"})),
        (None, ["development"], ("met", set())),
        ("withdrawal", ["development"], ("met", set())),
    ],
)
def test_every_development_list_of_a_model_counts(team, ending, exclude, standing):
    table, predictor, analyst = cohort(400), external(), team.analyst
    first = analyst.model(predictor, development=table.select("id").head(30))
    if ending:
        analyst.post(f"/v1/models/{first}/{ending}", {"reason": "The wrong list"})
    model = analyst.model(predictor, development=cohort(9).select("id"))
    report = run(team, table, model, design={"exclude": exclude}, criteria=firm())
    assert analyst.standing(report) == standing and first in check(report, "patient_overlap")["detail"]


def test_withdrawal_frees_a_version_only_while_no_look_has_used_it(admin):
    body, dataset = {"name": "Withdrawn once", "version": "1", "predictor": external()}, admin.dataset(cohort())
    first = admin.post("/v1/models", body)["id"]
    plan = admin.plan(first, dataset)
    assert admin.post(f"/v1/models/{first}/withdrawal", {"reason": "The wrong file"})["withdrawn"]
    assert admin.get(f"/v1/plans/{plan}")["state"] == "withdrawn"
    with refused(409, naming="withdrawn"):
        admin.plan(first, dataset)
    second = admin.post("/v1/models", body | {"predictor": external()})["id"]
    assert admin.evaluate(admin.plan(second, dataset))["look"]["rivals"] == 1
    with refused(409, naming="unblinded"):
        admin.post(f"/v1/models/{second}/withdrawal", {"reason": "It did not go well"})


def test_without_a_grant_no_reply_depends_on_the_rows(team):
    def replies(table):
        dataset = team.custodian.dataset(table)
        document = plan_document(model, dataset, design={"separation": ["patient"]}, criteria=firm())
        preview, plan = (team.analyst.post(path, document) for path in ("/v1/plans/preview", "/v1/plans"))
        return preview, plan["integrity"], plan["shortfalls"]

    listed = cohort()
    model = team.analyst.model(development=listed)
    assert replies(cohort()) == replies(listed.with_columns(risk=np.arange(200)))


def test_a_grant_for_one_version_opens_that_version_only(team):
    analyst, dataset = team.analyst, team.custodian.dataset(cohort())
    model = analyst.model()
    digest = analyst.get(f"/v1/plans/{analyst.plan(model, dataset)}")["digest"]
    team.custodian.post(f"/v1/datasets/{dataset}/grants", {"principal": analyst.id, "plan_digest": digest})
    assert (
        analyst.preview(model, dataset)["assurance"] and not analyst.preview(model, dataset, title="Probe")["assurance"]
    )


def test_a_custodian_withdraws_any_plan_only_while_blind(team):
    dataset, analyst = team.dataset(cohort()), team.analyst
    first, second, third = (analyst.plan(analyst.model(), dataset) for _ in range(3))
    team.custodian.withdraw(first)
    assert analyst.evaluate(second)["look"]["rivals"] == 2
    with refused(403):
        team.custodian.withdraw(third)


@pytest.mark.parametrize("sealed_first", [True, False])
def test_a_sealed_column_is_usable_nowhere_on_the_same_bytes(admin, sealed_first):
    table = cohort(other=[0, 1] * 100)
    documents = [{}, {"usable": ["risk", "outcome"], "outcome": {"column": "other"}}][:: 1 if sealed_first else -1]
    first = admin.dataset(table, **documents[0])
    with refused(422, naming=first):
        admin.dataset(table, **documents[1])


def test_a_list_that_comes_after_a_look_cannot_choose_a_waiting_plans_patients(team):
    table, predictor, analyst = cohort(400), external(), team.analyst
    dataset, model = team.dataset(table), analyst.model(predictor, development=cohort(9).select("id"))
    waiting = analyst.plan(model, dataset, design={"exclude": ["development"]}, criteria=firm())
    analyst.evaluate(analyst.plan(analyst.model(), dataset))
    analyst.model(predictor, development=table.select("id").head(100))
    with refused(409, naming="prior_exposure"):
        analyst.unblind(waiting)


def test_coefficients_are_one_model_however_they_are_written(team):
    predictor = {"kind": "regression", "link": "logit", "intercept": -3.017, "coefficients": {"risk": 5}}
    analyst, dataset, parts = team.analyst, team.dataset(cohort()), {"criteria": firm(), "predictions": None}
    assert run(team, noise(), analyst.model(predictor), **parts)["verdict"] == "not_met"
    term = {"coefficient": 5, "factors": [{"column": "risk", "divide_by": 1}]}
    for change, same in [
        ({"terms": []}, True),
        ({"when_missing": {"risk": 0.3}}, True),
        ({"coefficients": {"RISK": 5}}, True),
        ({"coefficients": {}, "terms": [term]}, True),
        ({"coefficients": {"risk": 4}}, False),
    ]:
        preview = analyst.preview(analyst.model(predictor | change), dataset, **parts)
        assert codes(preview) == ({"earlier_failure"} if same else set()), change


def test_a_model_that_is_fed_otherwise_is_no_twin_of_its_first_plan(team):
    predictor = {"kind": "regression", "link": "logit", "intercept": -3.019, "coefficients": {"risk": 5}}
    analyst, dataset = team.analyst, team.dataset(cohort())
    models = [analyst.model(predictor | {"when_missing": {"risk": value}}) for value in (0.1, 0.9)]
    plans = [analyst.plan(model, dataset, predictions=None) for model in models]
    with refused(409, naming=plans[0]):
        analyst.unblind(plans[1])


@pytest.mark.parametrize(("settings", "expected"), [({}, {"standard"}), ({"prevalence": 0.95}, set())])
def test_a_plan_cannot_change_what_a_standards_bound_means(admin, settings, expected):
    standard = {"name": "Ours", "criteria": [{"metric": "ppv", "at_least": 0.9}], "settings": settings}
    parts = {"design": {"prevalence": 0.95}, "criteria": [criterion("ppv", "interval", at_least=0.9)]}
    assert codes(admin.preview(admin.model(), admin.dataset(cohort()), standard=standard, **parts)) == expected


def test_a_placeholder_plan_that_moves_to_other_patients_hides_no_failure(team):
    analyst, custodian, model, first, other = team.analyst, team.custodian, team.analyst.model(), noise(), cohort(400)
    dataset = team.dataset(first.drop("outcome"), id_namespace="placeholder", outcomes_follow=True)
    placeholder = analyst.plan(model, dataset, criteria=firm())
    run(team, first, model, {"id_namespace": "placeholder", "outcome": {"name": "relapse"}}, criteria=firm())
    custodian.supply(dataset, "cohort", other.drop("outcome"))
    custodian.supply(dataset, "outcomes", other.select("id", "outcome"))
    assert analyst.standing(analyst.evaluate(placeholder)) == ("met", {"earlier_failure"})


def test_an_amendment_without_a_grant_does_not_tell_whether_cohorts_share_a_patient(team):
    seen, analyst = cohort(), team.analyst
    closed = team.custodian.dataset(pl.concat([seen.head(1), cohort()]), id_namespace="shared wards")
    plan = analyst.plan(analyst.model(), closed)
    run(team, seen, dataset={"id_namespace": "shared wards"})
    assert analyst.amend(plan, title="Another title")["version"] == 2


def test_a_plan_that_goes_out_of_turn_does_not_cost_the_first_its_look(admin):
    model, dataset = admin.model(), admin.dataset(cohort())
    first, second = (admin.plan(model, dataset, criteria=firm(bound)) for bound in (0.6, 0.55))
    queued = admin.post("/v1/evaluations", {"plan": second, "accept_not_independent": True})["id"]
    assert [admin.report(each)["verdict"] for each in (admin.unblind(first), queued)] == ["met", "not_independent"]


@pytest.mark.parametrize(
    "declared",
    [
        None,
        {},
        {"column": "risk"},
        {"model_arm": "0", "comparator_arm": "1"},
        {"better": "higher"},
        {"cluster": "risk"},
        {"model_sha256": "0" * 64},
    ],
)
def test_only_the_custodian_can_say_what_a_trials_arms_are(team, declared):
    arm = pl.int_range(pl.len()) % 2
    table = cohort(600).with_columns(arm=arm, outcome=pl.col("outcome") * (1 - arm))
    trial = {"column": "arm", "model_arm": "1", "comparator_arm": "0", "randomised": True, "better": "lower"}
    expected = set() if declared == {} else {"weak_criteria"}
    parts = {"design": {"trial": trial}, "criteria": [criterion("risk_difference", "interval", at_most=0)]}
    model = team.analyst.model(tried := external())
    columns = {} if declared is None else {"trial": trial | {"model_sha256": tried["sha256"]} | declared}
    dataset = team.dataset(table, usable=["risk", "arm"], columns=columns)
    other_arms = {"unexamined_trial"} if declared and "model_sha256" not in declared else set()
    assert codes(team.analyst.preview(model, dataset, **parts)) == expected | other_arms
    report = team.analyst.evaluate(team.analyst.plan(model, dataset, **parts))
    assert (report["claims"]["demonstrated_benefit"]["status"] == "supported") == (not expected)
    assert expected <= team.analyst.standing(report)[1] and bool(team.analyst.standing(report)[1]) == bool(expected)


def test_copies_of_one_plan_are_one_undecided_study(team):
    analyst, dataset, model = team.analyst, team.dataset(cohort()), team.analyst.model()
    for plan in [analyst.plan(model, dataset, title=title, criteria=[criterion(at_least=0.99)]) for title in "ABC"]:
        analyst.evaluate(plan)
    assert analyst.standing(run(team, cohort(400), model, criteria=firm())) == ("met", set())


def test_a_retraction_cannot_miss_the_correction_that_stands(team):
    table = cohort(400)
    first = run(team, table, criteria=firm())
    second = team.custodian.correct(first["evaluation"], table.reverse())
    with refused(409, naming=second["evaluation"]):
        team.analyst.retract(first)


def test_a_lax_plan_does_not_buy_unlimited_tries_at_the_baseline(team):
    model = team.analyst.model()
    for _ in range(3):
        assert "no_better_than_chance" in team.analyst.standing(run(team, noise(300), model, criteria=firm(0.2)))[1]
    assert team.analyst.standing(run(team, cohort(400), model, criteria=firm(0.2)))[1] == {"earlier_failure"}


def test_one_dataset_cannot_be_taken_in_slices(team):
    analyst, table, model = team.analyst, cohort(600), team.analyst.model()
    dataset, design = team.dataset(table), {"exclude": ["exposed"], "missing": "exclude"}

    def plan_on(start):
        file = analyst.upload(table.select("id", "risk").slice(start, 100))
        predictions = {"file": file, "column": "risk", "scale": "probability"}
        return analyst.plan(model, dataset, design=design, predictions=predictions)

    analyst.evaluate(plan_on(0))
    with refused(422, naming="exposed"):
        plan_on(100)


def test_a_copy_of_the_outcome_is_implausible_beside_a_comparator_too(team):
    table = cohort(600).with_columns(copy="outcome", reader=(pl.col("risk") > 0.5).cast(int))
    decision = {"threshold": 0.25, "comparator": {"column": "reader"}, "combine": "or", "rationale": "A second reader"}
    parts = {"predictions": {"column": "copy", "scale": "decision"}, "decision": decision}
    criteria = [criterion("sensitivity", "interval", at_least=0.9)]
    report = run(team, table, dataset={"usable": ["copy", "reader"]}, criteria=criteria, **parts)
    assert team.analyst.standing(report) == ("met", {"implausible"})


def test_a_standard_can_fix_the_comparator(admin):
    def found(comparator):
        standard = {"name": "Ours", "settings": {"comparator": comparator}}
        return codes(admin.preview(admin.model(), admin.dataset(), standard=standard, criteria=firm()))

    assert (found("treat_all"), found({"column": "news", "cutoff": 5})) == (set(), {"standard"})


def test_a_mean_over_rows_that_the_outcome_chose_is_refused(admin):
    dataset = admin.dataset(columns={"date": "seen"}, outcome={"date": "onset"})
    with refused(422, naming="design.records"):
        admin.plan(admin.model(), dataset, design={"records": "mean", "lead_time": "PT4H"})
