"""A comparison that was made easy earns nothing. All the patients are simulated."""

from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest

from tests.service.test_model_record import APPROVED
from tests.service.test_other_spellings import VALUE, row, study
from tests.service.test_series import add, look, stages
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system


@pytest.mark.parametrize(("sign", "expected"), [(1, APPROVED), (-1, ("met", {"weak_criteria"}))])
def test_a_comparator_that_is_read_the_wrong_way_round(team, sign, expected):
    table, model = cohort(1500), team.analyst.model()
    score = sign * (table["risk"] - 0.3 + np.random.default_rng(sign + 1).normal(0, 0.6, 1500))
    dataset = team.dataset(table.with_columns(score=score), usable=["risk", "score"])
    decision = {"threshold": 0.25, "comparator": {"column": "score", "cutoff": 0}, "rationale": "Current care"}
    parts = {"decision": decision, "criteria": [criterion("delta_net_benefit", "interval", at_least=0)]}
    warnings = team.analyst.preview(model, dataset, **parts)["warnings"]
    assert any("turned round" in each for each in warnings) == (sign < 0)
    assert team.analyst.standing(team.analyst.evaluate(team.analyst.plan(model, dataset, **parts))) == expected


def test_nor_does_one_that_is_so_only_under_the_plans_weights_pass(team):
    heavy, table = np.arange(3000) % 3 == 0, cohort(3000)
    table = table.with_columns(score=np.where(heavy, 1 - table["risk"], table["risk"]), w=np.where(heavy, 20, 1))
    decision = {"threshold": 0.25, "comparator": {"column": "score", "cutoff": 0.5}, "rationale": "Current care"}
    parts = {"decision": decision, "design": {"weights": "w"}, "criteria": firm(0.1, metric="delta_auroc")}
    report = study(team, table, {"usable": ["risk", "score", "w"]}, **parts)
    assert team.analyst.standing(report) == ("met", {"weak_criteria"})


def test_the_gain_over_a_comparator_is_also_given_at_95_percent(team):
    table = cohort(1500).with_columns(score=pl.col("risk") + np.random.default_rng(4).normal(0, 0.2, 1500))
    decision = {"threshold": 0.25, "comparator": {"column": "score", "cutoff": 0.25}, "rationale": "Current care"}
    dataset = team.dataset(table, usable=["risk", "score"])
    parts = {"decision": decision, "criteria": firm(0, metric="delta_auroc")}
    plans = [
        team.analyst.plan(team.analyst.model(), dataset, analysis={"confidence": each}, **parts)
        for each in (0.95, 0.999)
    ]
    usual, wide = map(team.analyst.evaluate, plans)
    assert "over_comparator" not in usual and wide["over_comparator"] in usual["results"]


def test_an_interval_for_new_sites_does_not_hide_that(team):
    table = cohort(3000, site=np.arange(3000) % 3)
    score = -table["risk"] + np.random.default_rng(3).normal(0, np.array([0.2, 0.9, 5])[table["site"]])
    decision = {"threshold": 0.25, "comparator": {"column": "score", "cutoff": 0}, "rationale": "Current care"}
    parts = {"decision": decision, "design": {"sites": "new"}, "criteria": firm(0, metric="delta_auroc")}
    dataset = {"usable": ["risk", "score"], "columns": {"site": "site"}}
    report = study(team, table.with_columns(score=score), dataset, **parts)
    assert next(each for each in report["results"] if each["metric"] == "auroc_comparator")["upper"] > 0.5
    assert "clearly worse than chance" in str(team.analyst.get(f"/v1/evaluations/{report['evaluation']}")["shortfalls"])


@pytest.mark.parametrize(("below", "expected"), [(30, APPROVED), (150, ("met", {"missing_outcomes"}))])
def test_values_below_a_limit_that_are_left_out_count_as_missing(team, below, expected):
    table = cohort(500).with_columns(value=pl.col("risk") + 1 + np.random.default_rng(below).normal(0, 0.05, 500))
    level = pl.when(row < below).then(pl.lit("<0.5")).otherwise(pl.col("value").cast(str))
    parts = {
        "predictions": {"column": "risk", "scale": "value"},
        "decision": None,
        "design": {"below_limit": "exclude"},
    }
    table = table.with_columns(outcome=level, risk=pl.col("risk") + 1)
    report = study(team, table, {"outcome": VALUE}, criteria=[criterion("mae", "interval", at_most=0.2)], **parts)
    assert team.analyst.standing(report) == expected


@pytest.mark.parametrize("rejected_first", [False, True])
def test_a_models_registrant_can_only_lift_their_own_rejection(team, admin, rejected_first):
    developer, predictor = admin.principal("analyst", "reviewer"), external()
    report = study(team, cohort(300), model=team.analyst.model(predictor), criteria=firm())
    path = f"/v1/evaluations/{report['evaluation']}/signoffs"
    if rejected_first:
        developer.post(path, {"meaning": "reject", "text": "One query"})
    developer.model(predictor)
    with nullcontext() if rejected_first else refused(403, naming="registered the model"):
        developer.post(path, {"meaning": "approve", "text": "Sound"})
    assert team.analyst.standing(report) == APPROVED


@pytest.mark.parametrize(
    ("timed", "status"), [(["age"], "not_checked"), (["age", "code"], "passed"), (["risk"], "passed")]
)
def test_timing_one_input_does_not_clear_the_others(admin, timed, status):
    table = cohort(100, age=np.arange(100) % 7, code=np.arange(100) % 2, at=["2024-03-01 08:30"] * 100)
    columns = {"date": "at", "recorded_at": dict.fromkeys(timed, "at")}
    preview = admin.preview(admin.model(), admin.dataset(table, usable=["risk", "age", "code"], columns=columns))
    assert check(preview, "future_information")["status"] == status


def test_the_site_needs_no_time_of_recording(admin):
    table = cohort(100, age=np.arange(100) % 7, site=np.arange(100) % 2, at=["2024-03-01 08:30"] * 100)
    columns = {"site": "site", "date": "at", "recorded_at": {"age": "at"}}
    model = admin.model(
        {"kind": "regression", "link": "logit", "intercept": -1, "coefficients": {"age": 0.1, "site": 1}}
    )
    preview = admin.preview(model, admin.dataset(table, usable=["age"], columns=columns), predictions=None)
    assert check(preview, "future_information")["status"] == "passed"


@pytest.mark.parametrize("amended", [False, True])
@pytest.mark.parametrize(
    ("column", "held"),
    [
        (pl.col("outcome"), True),
        (pl.col("outcome").xor((row < 2).cast(int)), True),
        ((pl.col("p") > 0.5).cast(int), False),
        (pl.lit("#REF!"), False),
    ],
    ids=["outcomes", "stale outcomes", "predicted class", "rubbish"],
)
def test_an_analyst_who_uploads_the_outcomes_with_their_predictions_has_held_them(team, column, held, amended):
    def predictions(table):
        return {"file": team.analyst.upload(table), "column": "p", "scale": "probability"}

    table, model = cohort(300), team.analyst.model()
    own = table.rename({"risk": "p"}).with_columns(outcome=column).reverse()
    plan = team.analyst.plan(model, team.dataset(table), predictions=predictions(own))
    if amended:
        team.analyst.amend(plan, predictions=predictions(own.drop("outcome")))
    assert team.analyst.evaluate(plan)["blinding"]["separate_custodian"] != held


def test_a_list_that_names_the_wrong_column_as_its_ids_still_shows_its_patients(admin):
    table = cohort(200)
    model = admin.model(development=table.head(50).select("id", encounter=row), patient_id="encounter")
    assert check(admin.preview(model, admin.dataset(table)), "patient_overlap")["patients"] == 50


@pytest.mark.parametrize(("copied", "expected"), [(700, ("met", {"implausible"})), (12, APPROVED)])
def test_a_copy_of_the_outcome_at_one_site_is_implausible(team, copied, expected):
    table = cohort(1000, seed=9700 + copied).with_columns(site=pl.when(row < copied).then(1).otherwise(2))
    table = table.with_columns(
        risk=pl.when(row < copied).then((pl.col("risk") + pl.col("outcome")) / 2).otherwise("risk")
    )
    assert team.analyst.standing(study(team, table, {"columns": {"site": "site"}}, criteria=firm())) == expected


@pytest.mark.parametrize("kind", ["decision", "value", "status", "horizon"])
def test_so_is_a_copy_of_any_other_kind(team, kind):
    rng, leaks, described = np.random.default_rng(len(kind)), pl.col("site") == 0, {"columns": {"site": "site"}}
    table, copy, parts = cohort(900).with_columns(site=row % 3), pl.col("outcome"), {"criteria": firm(0.55)}
    if kind == "decision":
        table = table.with_columns(risk=(pl.col("risk") > 0.3).cast(int))
        parts = {"predictions": {"column": "risk", "scale": kind}, "criteria": firm(0.4, metric="specificity")}
    elif kind == "value":
        table, described["outcome"] = table.with_columns(outcome=pl.col("risk") + rng.normal(0, 0.3, 900)), VALUE
        criteria = [criterion("mae", "interval", at_most=1)]
        parts = {"predictions": {"column": "risk", "scale": kind}, "decision": None, "criteria": criteria}
    else:
        table, parts["design"] = table.with_columns(time=rng.uniform(0.1, 5, 900)), {"horizon": 3}
        levels = {"event": "1", "censored": "0", "unit": "years"}
        described["outcome"] = {"kind": "time_to_event", "time": "time", "status": "outcome", **levels}
        copy = (pl.col("risk") + (copy if kind == "status" else copy * (pl.col("time") <= 3))) / 2
    report = study(team, table.with_columns(risk=pl.when(leaks).then(copy).otherwise("risk")), described, **parts)
    assert (report["copied_at"], team.analyst.standing(report)) == (["0"], ("met", {"implausible"}))


def test_an_excellent_model_may_be_perfect_at_some_sites(team):
    rng = np.random.default_rng(5)
    table = cohort(4000, site=np.arange(4000) // 80).with_columns(outcome=row % 2)
    table = table.with_columns(risk=pl.col("outcome").xor(pl.Series(rng.binomial(1, 0.02, 4000))))
    parts = {"predictions": {"column": "risk", "scale": "decision"}, "criteria": firm(metric="specificity")}
    assert (table.group_by("site").agg((pl.col("risk") == pl.col("outcome")).all())["risk"]).any()
    assert team.analyst.standing(study(team, table, {"columns": {"site": "site"}}, **parts)) == APPROVED


def test_a_study_that_is_clearly_worse_than_chance_is_a_failure(team):
    model, backward = team.analyst.model(), cohort(500).with_columns(risk=1 - pl.col("risk"))
    assert study(team, backward, model=model, criteria=firm(0.5, metric="sensitivity"))["verdict"] == "met"
    assert team.analyst.standing(study(team, cohort(300), model=model, criteria=firm())) == ("met", {"earlier_failure"})


def test_copies_at_several_small_sites_add_up(team):
    table = cohort(500).with_columns(site=row % 10)
    table = table.with_columns(
        risk=pl.when(pl.col("site") < 6).then((pl.col("risk") + pl.col("outcome")) / 2).otherwise("risk")
    )
    report = study(team, table, {"columns": {"site": "site"}}, criteria=firm())
    assert (report["copied_at"], team.analyst.standing(report)) == ([*"012345"], ("met", {"implausible"}))


@pytest.mark.parametrize("own_look", [True, False])
def test_a_copy_in_one_batch_is_implausible(team, own_look):
    dataset = team.dataset(cohort(200, seed=9711 + 2 * own_look).with_columns(pl.col("risk").shuffle(seed=1)))
    plan = team.analyst.plan(team.analyst.model(), dataset, **stages(0.55, patients=4000))
    if own_look:
        assert look(team, plan)["verdict"] == "continue"
    add(team, dataset, cohort(1000).with_columns(risk=(pl.col("risk") + pl.col("outcome")) / 2))
    report = look(team, plan)
    assert (report["copied_at"], team.analyst.standing(report)[1]) == (["the cohort's file 2"], {"implausible"})


def test_a_stage_that_is_clearly_worse_than_chance_is_not_withheld(team):
    parts = stages(0.5, patients=3000) | {"criteria": firm(0.1, metric="oe_ratio")}
    backward = team.dataset(cohort(1500).with_columns(risk=1 - pl.col("risk")))
    report = look(team, team.analyst.plan(team.analyst.model(), backward, **parts))
    assert team.analyst.standing(report) == ("met", {"no_better_than_chance"})


def test_a_claim_that_cannot_be_checked_is_not_blamed_on_too_few_patients(team):
    model = team.analyst.model(development=cohort(50).select("id"), id_namespace="elsewhere")
    report = study(team, cohort(300), model=model, design={"separation": ["patient"]}, criteria=firm())
    (shortfall,) = team.analyst.get(f"/v1/evaluations/{report['evaluation']}")["shortfalls"]
    assert (report["verdict"], "separation" in shortfall["detail"]) == ("inconclusive", True)


@pytest.mark.parametrize(("cutoff", "expected"), [(0.25, ["weak_criteria"]), (25, [])])
def test_a_comparators_cutoff_in_other_units_makes_it_idle(team, cutoff, expected):
    table = cohort(1000).with_columns(current=pl.when(row > 2).then(100 * pl.col("risk")).otherwise(0.1))
    decision = {"threshold": 0.25, "comparator": {"column": "current", "cutoff": cutoff}, "rationale": "As in use"}
    parts = {"decision": decision, "criteria": firm(0, metric="delta_net_benefit")}
    preview = team.analyst.preview(team.analyst.model(), team.dataset(table, usable=["risk", "current"]), **parts)
    assert [each["code"] for each in preview["shortfalls"]] == expected


@pytest.mark.parametrize(("too_low", "expected"), [(True, {"harmful_decisions"}), (False, set())])
def test_a_standards_threshold_is_none_at_which_the_model_does_harm(team, too_low, expected):
    table = cohort(4000).with_columns(risk=pl.when(too_low & (pl.col("risk") < 0.4)).then(0.01).otherwise("risk"))
    asked = {"metric": "delta_net_benefit", "at_least": 0}
    standard = {"name": "Wards", "criteria": [asked | {"threshold": 0.1}]}
    criteria = [*firm(0, metric=asked["metric"]), *firm(0, metric=asked["metric"], id="low", threshold=0.1)]
    decision = {"threshold": 0.4, "comparator": "treat_none", "rationale": "Nobody is treated now"}
    report = study(team, table, {"standard": standard}, decision=decision, criteria=criteria)
    assert team.analyst.standing(report) == ("met", expected)


def test_skill_that_lies_mostly_between_small_sites_is_a_grave_limit(team):
    rng, site = np.random.default_rng(9801), np.arange(3000) % 60
    risk = 1 / (1 + np.exp(1 - rng.normal(0, 1.4, 60)[site] - rng.normal(0, 0.5, 3000)))
    table = cohort(3000, site=site).with_columns(risk=risk, outcome=rng.binomial(1, risk))
    report = study(team, table, {"columns": {"site": "site"}}, criteria=firm(0.72))
    assert any("pooled result" in each for each in report["claims"]["clinical_validity"]["grave_limits"])


@pytest.mark.parametrize(("cap", "expected"), [(20, {"weak_criteria"}), (100, set())])
def test_a_low_cap_on_errors_does_not_make_a_good_fit(team, cap, expected):
    table = cohort(1000)
    rng = np.random.default_rng(cap)
    table = table.with_columns(risk=(risk := rng.normal(100, 40, 1000)), outcome=risk + rng.normal(0, 25, 1000))
    parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None, "analysis": {"error_cap": cap}}
    report = study(team, table, {"outcome": VALUE}, **parts, criteria=firm(0.5, metric="r_squared"))
    assert team.analyst.standing(report) == ("met", expected)


@pytest.mark.parametrize(("filled", "expected"), [(0.01, ["weak_criteria"]), (0.5, [])])
def test_a_comparator_needs_its_inputs(team, filled, expected):
    table = cohort(1000).with_columns(lab=pl.when(row < 1000 * filled).then(row % 17))
    predictor = {"kind": "regression", "link": "logit", "intercept": -2, "coefficients": {"lab": 0.1 + filled}}
    decision = {"threshold": 0.25, "rationale": "As in use"}
    decision["comparator"] = {"model": team.analyst.model(predictor | {"when_missing": {"lab": 3}})}
    parts = {"decision": decision, "criteria": firm(0, metric="delta_net_benefit")}
    preview = team.analyst.preview(team.analyst.model(), team.dataset(table, usable=["risk", "lab"]), **parts)
    assert [each["code"] for each in preview["shortfalls"]] == expected


def test_patients_without_a_site_are_judged_too(team):
    table = cohort(3000).with_columns(site=pl.when(row % 5 < 2).then(row % 3))
    table = table.with_columns(
        risk=pl.when(pl.col("site").is_null()).then(pl.col("risk").shuffle(seed=1)).otherwise("risk")
    )
    report = study(team, table, {"columns": {"site": "site"}}, criteria=firm(0.58), decision=None)
    assert team.analyst.standing(report) == ("met", {"site_failure"})
    assert [each["level"] for each in report["sites"][0]["levels"]] == ["0", "1", "2"]


@pytest.mark.parametrize(("by_ward", "expected"), [(True, {"weak_criteria", "unexamined_trial"}), (False, set())])
def test_wards_that_were_assigned_whole_have_to_be_declared(team, by_ward, expected):
    trial = {"column": "arm", "model_arm": "1", "comparator_arm": "0", "randomised": True, "better": "lower"}
    table, tried = (
        cohort(1200).with_columns(ward=row % 12, arm=(row + (row == 7)) % 2 if by_ward else row // 12 % 2),
        external(),
    )
    dataset = team.dataset(
        table, usable=["risk", "arm", "ward"], columns={"trial": trial | {"model_sha256": tried["sha256"]}}
    )
    parts = {"design": {"trial": trial}, "criteria": [criterion("risk_difference", "interval", at_most=0)]}
    assert {
        each["code"] for each in team.analyst.preview(team.analyst.model(tried), dataset, **parts)["shortfalls"]
    } == expected
