"""What a model's other studies mean for its approval. All the patients are simulated."""

import secrets
from types import SimpleNamespace

import numpy as np
import onnx
import polars as pl
import pytest
from scipy.special import expit, logit

from foreseal.attest.bundle import verify_bundle
from foreseal.schema.evaluations import Bundle
from foreseal.schema.standards import Standard
from tests.service.test_hopeful_analyst import APPROVED, OVERRIDDEN, noise, p_value, until_lucky
from tests.service.test_projects import new_project
from tests.service.test_recalibration import recalibrated
from tests.service.test_series import add, keys, look, stages, verified
from tests.service.test_ways_on import design
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system

TAINTED = ("met", {"earlier_failure"})


def run(team, model, table, dataset=None, **parts):
    plan = team.analyst.plan(model, team.dataset(table, **(dataset or {})), **{"criteria": firm()} | parts)
    return team.analyst.evaluate(plan)


def test_outcomes_that_are_tried_from_last_to_first_are_separate_tries(team, place):
    analyst, table, rng = team.analyst, cohort(300, seed=8001), np.random.default_rng(2)
    outcomes = until_lucky(lambda: rng.binomial(1, 0.3, 300), lambda y: p_value(table["risk"].to_numpy(), y))
    model, plans = analyst.model(), []
    for number, each in enumerate(reversed(outcomes)):
        dataset = team.dataset(table.with_columns(outcome=each), outcome={"name": f"end {number}"}, **place)
        plans.append(analyst.plan(model, dataset, criteria=firm(0.5)))
    assert analyst.standing([analyst.evaluate(plan) for plan in reversed(plans)][-1]) == TAINTED


def test_next_years_episodes_are_not_the_same_patients_under_another_name(team, place):
    analyst, model, years = team.analyst, team.analyst.model(), {2024: cohort(500, 8002), 2025: noise(500, 8002)}
    plans = []
    for year, table in years.items():
        fields = {"columns": {"date": "day"}, "outcome": {"name": f"relapse {year}"}, **place}
        dataset = team.dataset(table.with_columns(day=pl.lit(f"{year}-03-01")), **fields)
        plans.append(analyst.plan(model, dataset, criteria=firm(0.7)))
    first, second = map(analyst.evaluate, plans)
    assert (second["verdict"], analyst.standing(first)) == ("not_met", TAINTED)


def test_a_failure_at_every_site_stays_on_the_record(team):
    analyst, rng, model = team.analyst, np.random.default_rng(3), team.analyst.model()
    site = rng.integers(0, 4, 1600)
    base = np.array([0.05, 0.15, 0.4, 0.7])[site]
    risk = expit(logit(base) + rng.normal(0, 0.3, 1600))
    table, waiver = cohort(1600, site=site, risk=risk, outcome=rng.binomial(1, risk)), ["site_failure"]
    dataset = team.dataset(table, columns={"site": "site"}, standard={"name": "Theirs", "accept": waiver})
    calibrated = [criterion("oe_ratio", "interval", at_least=0.5, at_most=2)]
    first, second = (analyst.plan(model, dataset, criteria=each) for each in (firm(0.7), calibrated))
    for plan, code in ((first, "site_failure"), (second, "earlier_failure")):
        assert (report := verified(analyst, analyst.evaluate(plan))).approved
        assert [each.code for each in report.under(Standard(name="Ours")).shortfalls] == [code]
    shifted = recalibrated(analyst, analyst.evaluate(first), method="intercept")["id"]
    assert [analyst.standing(run(team, each, cohort(400))) for each in (model, shifted)] == [TAINTED, TAINTED]


def test_a_copy_of_the_outcome_is_not_approved_on_fewer_patients(team):
    analyst, model = team.analyst, team.analyst.model()
    leak = (0.05 + 0.8 * pl.col("outcome") + 0.1 * pl.col("risk")).alias("risk")
    assert analyst.standing(run(team, model, cohort(400).with_columns(leak))) == ("met", {"implausible"})
    small = run(team, model, cohort(70, seed=8003).with_columns(leak))
    assert analyst.standing(small) == TAINTED
    assert verified(analyst, small).under(Standard(name="Ours", accept=["implausible"])).approved


@pytest.mark.parametrize(("intercept", "slope", "expected"), [(-2.517, 4.93, TAINTED), (-7, 9, APPROVED)])
def test_fitted_coefficients_keep_their_record_under_other_column_names(team, intercept, slope, expected):
    def study(column, table):
        predictor = {"kind": "regression", "link": "logit", "intercept": intercept, "coefficients": {column: slope}}
        model, table = team.analyst.model(predictor), table.rename({"risk": column})
        return run(team, model, table, {"usable": [column]}, predictions=None, criteria=firm(0.7))

    assert study("first_score", noise(600, 8010 + round(slope)))["verdict"] == "not_met"
    assert team.analyst.standing(study("second_score", cohort(600))) == expected


def test_artifacts_with_the_same_weights_share_a_record(team):
    weights = {"weights_sha256": external()["sha256"]}
    assert run(team, team.analyst.model(external() | weights), noise(600, 8004))["verdict"] == "not_met"
    assert team.analyst.standing(run(team, team.analyst.model(external() | weights), cohort(400))) == TAINTED


@pytest.mark.parametrize("states_weights", [False, True])
def test_an_onnx_model_that_is_exported_again_keeps_its_record(team, states_weights):
    output = f"y{secrets.token_hex(6)}"

    def exported(name, **stated):
        text = f'<ir_version: 8, opset_import: ["": 17]> {name} (float[N] risk) => (float[N] {output})'
        content = onnx.parser.parse_model(f"{text} {{ {output} = Identity(risk) }}").SerializeToString()
        file = team.analyst.upload(content, "model.onnx")
        return team.analyst.model({"kind": "onnx", "file": file, "inputs": ["risk"], **stated})

    assert run(team, exported("first"), noise(600, 8105 + states_weights), predictions=None)["verdict"] == "not_met"
    again = exported("second", **({"weights_sha256": external()["sha256"]} if states_weights else {}))
    assert team.analyst.standing(run(team, again, cohort(400), predictions=None)) == TAINTED


HARMLESS = firm(0, metric="interventions_avoided")


def logistic_graph(team, slope, intercept):
    steps = f"a = Constant<value = float {{{slope}}}>() b = Constant<value = float {{{intercept}}}>()"
    steps += " product = Mul(risk, a) sum = Add(product, b) y = Sigmoid(sum)"
    text = f'<ir_version: 8, opset_import: ["": 17]> g (float[N] risk) => (float[N] y) {{ {steps} }}'
    file = team.analyst.upload(onnx.parser.parse_model(text).SerializeToString(), "model.onnx")
    return {"kind": "onnx", "file": file, "inputs": ["risk"]}


@pytest.mark.parametrize(
    ("slope", "metric", "expected"), [(4.91273, "auroc", TAINTED), (4.82164, "oe_ratio", APPROVED)]
)
def test_another_intercept_in_an_onnx_graph_is_a_recalibration(team, slope, metric, expected):
    first, second = (team.analyst.model(logistic_graph(team, slope, each)) for each in (-1.3179, -2.4617))
    asked = firm(0.95 if metric == "auroc" else 0.75, metric=metric)
    failed = run(team, first, cohort(1500), predictions=None, decision=None, criteria=asked)
    assert failed["verdict"] == "not_met"
    again = firm() if metric == "auroc" else asked
    assert (
        team.analyst.standing(run(team, second, cohort(1500), predictions=None, decision=None, criteria=again))
        == expected
    )


@pytest.mark.parametrize(("intercept", "expected"), [(-6.01, TAINTED), (-2.4617, APPROVED)])
@pytest.mark.parametrize("fails", ["calibration", "decisions"])
def test_an_intercept_that_is_changed_by_hand_must_mend_the_failure(team, fails, intercept, expected):
    slope = 4.6 + len(fails) / 97 + intercept / 1013
    second, first = (team.analyst.model(logistic_graph(team, slope, each)) for each in (intercept, -6.0123))
    parts = {"decision": None, "criteria": firm(0.7, metric="oe_ratio", at_most=1.4)} if fails == "calibration" else {}
    assert team.analyst.standing(run(team, first, cohort(1500), predictions=None, **parts)) != APPROVED
    again = (parts or {"criteria": firm() + HARMLESS}) if expected == APPROVED else {"decision": None}
    assert team.analyst.standing(run(team, second, cohort(1500), predictions=None, **again)) == expected


def test_once_it_is_retested_its_other_plans_are_free_and_a_later_edit_does_not_count(team):
    first, second, third = (team.analyst.model(logistic_graph(team, 4.51239, each)) for each in (-5.0123, -2.33, -6.77))
    parts = {"predictions": None, "criteria": firm(0.7, metric="oe_ratio", at_most=1.4)}
    assert run(team, first, cohort(1500), **parts)["verdict"] == "not_met"
    retest = run(team, second, cohort(1500), **parts | {"criteria": parts["criteria"] + HARMLESS})
    assert team.analyst.standing(run(team, second, cohort(400), predictions=None, decision=None)) == APPROVED
    decision = retest["plan"]["decision"] | {"threshold": 0.2}
    run(team, third, cohort(600), predictions=None, decision=decision, criteria=firm(0.5, metric="sensitivity"))
    assert team.analyst.standing(retest) == APPROVED


def test_a_retest_counts_only_in_the_project_and_at_the_threshold_of_the_failure(admin):
    ours, theirs = ({"project": new_project(admin).id} for _ in range(2))
    team = SimpleNamespace(analyst=admin)
    first, second = (admin.model(logistic_graph(team, 4.47391, each)) for each in (-6.0123, -2.3))
    parts = {"predictions": None, "criteria": firm(0.5, metric="sensitivity") + HARMLESS}
    decision = admin.study(cohort(1500), ours, model=first, **parts)["plan"]["decision"]
    report = admin.study(cohort(600), ours, model=second, predictions=None, decision=None, criteria=firm())
    assert admin.standing(admin.study(cohort(1500), theirs, model=second, **parts)) == APPROVED
    admin.study(cohort(1500), ours, model=second, decision=decision | {"cutoff": 0.2}, **parts)
    assert admin.standing(report) == TAINTED
    admin.study(cohort(1500), ours, model=second, **parts)
    assert admin.standing(report) == APPROVED


def test_a_recalibration_on_one_dataset_does_not_answer_a_failure_on_another(team):
    model, calibrated = team.analyst.model(), firm(0.7, metric="oe_ratio", at_most=1.4)
    met = run(team, model, cohort(1500), criteria=calibrated, decision=None)
    low = cohort(1500).with_columns(pl.col("risk") / 3)
    assert run(team, model, low, criteria=calibrated, decision=None)["verdict"] == "not_met"
    child = recalibrated(team.analyst, met)["id"]
    assert team.analyst.standing(run(team, child, cohort(400), decision=None)) == TAINTED


def test_nor_does_a_laxer_bound_or_the_whole_cohort_answer_a_miss_in_one_level(team):
    first, second = (team.analyst.model(logistic_graph(team, 4.55817, each)) for each in (-5.0123, -2.3))
    women, usable = {"column": "sex", "level": "0"}, {"usable": ["risk", "sex"]}
    parts = {"predictions": None, "decision": None, "design": {"subgroups": ["sex"]}}

    def asking(**fields):
        return {"criteria": [*firm(), criterion("oe_ratio", "interval", **fields)], **parts}

    run(team, first, cohort(1500, sex=np.arange(1500) % 2), usable, **asking(at_most=1.4, subgroup=women))
    dataset = team.dataset(cohort(1500, sex=np.arange(1500) % 2), **usable)
    same = asking(at_most=1.3, subgroup=women | {"column": "Sex"})
    laxer = [
        asking(at_most=9, subgroup=women),
        asking(at_most=1.4, subgroup=women, confidence=0.5),
        asking(at_most=1.4),
    ]
    plans = [*laxer, same | {"design": {"subgroups": ["sex"], "prevalence": 0.1}}, same]
    found = [[each["code"] for each in team.analyst.preview(second, dataset, **plan)["shortfalls"]] for plan in plans]
    assert found == [["earlier_failure"]] * 4 + [[]]


@pytest.mark.parametrize("shared", [0, 150])
def test_a_preview_tells_that_the_comparator_was_developed_on_the_cohort(team, shared):
    table = cohort(400)
    listed = pl.concat([table.head(shared), cohort(100)]).select("id")
    comparator = team.analyst.model(logistic_graph(team, 4.73512, -2.3), development=listed)
    decision = {"threshold": 0.25, "comparator": {"model": comparator}, "rationale": "The model in use"}
    warnings = team.analyst.preview(team.analyst.model(), team.dataset(table), decision=decision)["warnings"]
    assert any("developed on the patients of 150 analysed rows" in each for each in warnings) == bool(shared)


@pytest.mark.parametrize(("dropped", "expected"), [(True, TAINTED), (False, APPROVED)])
def test_a_plan_that_is_dropped_once_another_has_shown_its_result_is_a_try(team, dropped, expected):
    analyst, model = team.analyst, team.analyst.model()
    for _ in range(3):
        dataset = team.dataset(cohort(400))
        scout, real = (analyst.plan(model, dataset, criteria=firm(bound)) for bound in (0.5, 0.6))
        analyst.evaluate(scout)
        (analyst.withdraw if dropped else analyst.evaluate)(real)
    assert analyst.standing(run(team, model, cohort(400))) == expected


@pytest.mark.parametrize("back_to", ["a third file", "the first file"])
def test_an_author_who_corrects_a_failure_away_has_overridden_it(admin, back_to):
    both, table = admin.principal("custodian", "analyst"), cohort(400)
    first = both.study(table, criteria=firm(0.7))
    failed = both.correct(first["evaluation"], table.with_columns(pl.col("outcome").shuffle(seed=1)))
    assert failed["verdict"] == "not_met"
    again = table.reverse() if back_to == "a third file" else table
    assert both.standing(both.correct(failed["evaluation"], again)) == OVERRIDDEN


def two_plans(team, table):
    model, dataset = team.analyst.model(), team.dataset(table)
    plans = [team.analyst.plan(model, dataset, criteria=firm(bound)) for bound in (0.7, 0.55)]
    return [team.analyst.evaluate(plan) for plan in plans]


@pytest.mark.parametrize("step", [1, -1])
def test_a_custodians_retraction_reaches_the_models_other_report_until_it_is_taken_back(team, step):
    retracted, other = two_plans(team, cohort(900))[::step]
    team.custodian.retract(retracted)
    assert team.analyst.standing(other) == TAINTED
    renewed = team.custodian.correct(retracted["evaluation"])
    assert [team.analyst.standing(each) for each in (renewed, other)] == [APPROVED, APPROVED]


def test_a_second_plan_is_not_renewed_without_the_first(team):
    table = cohort(900)
    first, second = two_plans(team, table)
    renewed = team.custodian.correct(second["evaluation"], table.reverse())
    assert team.analyst.standing(renewed) == TAINTED
    team.custodian.correct(first["evaluation"])
    assert team.analyst.standing(renewed) == APPROVED


def test_an_outsiders_copy_of_the_record_cannot_stand_in_a_bundle(admin):
    project, model = {"project": new_project(admin).id}, admin.model()
    passed = admin.study(cohort(400), project, model=model, criteria=firm())
    admin.study(noise(600, 8005), project, model=model, criteria=firm(0.7))
    bundle = admin.get(f"/v1/evaluations/{passed['evaluation']}/bundle")
    bundle["record"] = admin.principal("auditor").get(f"/v1/models/{model}/record")
    assert verify_bundle(Bundle.model_validate(bundle), keys(admin)).verified is None


@pytest.mark.parametrize("described", [{"id_namespace": "elsewhere"}, {"patient_id": "row"}])
def test_an_erased_list_is_not_replaced_by_its_bytes_read_otherwise(team, described):
    table, predictor = cohort(400), external()
    listed = cohort(400).select("id").with_row_index("row")
    team.analyst.post(f"/v1/models/{team.analyst.model(predictor, listed)}/erasure", {"reason": "Retention"})
    assert team.analyst.standing(run(team, team.analyst.model(predictor, listed, **described), table)) == OVERRIDDEN


def test_a_retraction_reaches_the_first_report_from_a_failed_second_and_from_an_author(admin):
    both, model = admin.principal("custodian", "analyst"), admin.model()
    dataset = both.dataset(cohort(400))
    first, second = map(both.evaluate, [both.plan(model, dataset, criteria=firm(bound)) for bound in (0.6, 0.97)])
    assert (both.standing(first), second["verdict"]) == (APPROVED, "not_met")
    both.retract(second)
    assert both.standing(first) == TAINTED


def test_a_failure_counts_on_patients_whom_only_a_replaced_file_had(team, place):
    north, south, model = cohort(400), noise(600, 8006), team.analyst.model()
    dataset = team.dataset(pl.concat([north, south]), **place)
    team.custodian.supply(dataset, "cohort", north)
    passed = team.analyst.evaluate(team.analyst.plan(model, dataset, criteria=firm()))
    assert run(team, model, south, place, criteria=firm(0.7))["verdict"] == "not_met"
    assert team.analyst.standing(passed) == TAINTED


@pytest.mark.parametrize("by", ["a staged plan", "a list under the same weights"])
def test_nothing_that_comes_after_a_rivals_look_can_pick_a_plans_patients(team, place, by):
    analyst, bad, ours, other = team.analyst, noise(900, 8007 + len(by)), external(), external()
    whole, part = team.dataset(pl.concat([cohort(400), bad]), **place), team.dataset(bad, **place)
    analyst.model(other, bad.select("id"))
    real = analyst.plan(analyst.model(ours, cohort(50).select("id")), whole, criteria=firm(0.7))
    assert analyst.evaluate(analyst.plan(analyst.model(), whole, criteria=firm(0.7)))["verdict"] == "not_met"
    if by == "a staged plan":
        analyst.plan(analyst.model(), part, **stages())
        analyst.amend(real, design=design(exclude=["exposed"]))
    else:
        analyst.model(other | {"weights_sha256": ours["sha256"]})
        analyst.amend(real, design=design(exclude=["development"]))
    assert analyst.evaluate(real)["verdict"] == ("not_met" if by == "a staged plan" else "not_independent")


def test_an_artifact_is_registered_once_with_or_without_the_digest_of_its_weights(admin):
    model = {"name": "Logged before", "version": "1", "predictor": external()}
    again = model | {"predictor": model["predictor"] | {"weights_sha256": external()["sha256"]}}
    assert admin.post("/v1/models", model)["id"] == admin.post("/v1/models", again)["id"]


def test_a_custodians_retraction_of_a_stage_stands_until_the_report_is_corrected(team):
    table = cohort(300, seed=8050)
    staged = team.analyst.plan(team.analyst.model(), team.dataset(table), **stages(0.68, patients=9000))
    team.custodian.retract(look(team, staged))
    assert team.analyst.standing(report := look(team, staged, final=True)) == TAINTED
    assert team.analyst.standing(team.custodian.correct(report["evaluation"])) == APPROVED


@pytest.mark.parametrize(("table", "expected"), [(noise(2000, 8060), TAINTED), (cohort(2000, 8061), APPROVED)])
def test_a_point_criterion_that_is_surely_missed_by_chance_predictions_is_a_failure(team, table, expected):
    model = team.analyst.model()
    assert run(team, model, table, criteria=[criterion(at_least=0.95)])["verdict"] == "not_met"
    assert team.analyst.standing(run(team, model, cohort(400))) == expected


def test_a_correction_cannot_lead_to_outcomes_that_were_seen_before_the_plan(team, place):
    analyst, table = team.analyst, cohort(800)
    run(team, analyst.model(), table, place)
    half = table.with_columns(pl.col("outcome") * (pl.int_range(pl.len()) % 2))
    report = run(team, analyst.model(), half, {"outcome": {"name": "any relapse"}, **place})
    assert analyst.standing(report) == APPROVED
    corrected = team.custodian.correct(report["evaluation"], table)
    assert verified(analyst, corrected).verdict == "not_independent" and not corrected.get("overrides")
    assert analyst.standing(team.custodian.correct(corrected["evaluation"], half)) == APPROVED


def test_a_correction_to_outcomes_that_were_seen_before_the_plan_was_changed_needs_a_waiver(team, place):
    analyst, table = team.analyst, cohort(800)
    half = table.with_columns(pl.col("outcome") * (pl.int_range(pl.len()) % 2))
    plan = analyst.plan(analyst.model(), team.dataset(half, outcome={"name": "any relapse"}, **place), criteria=firm())
    run(team, analyst.model(), table, place)
    analyst.amend(plan, decision={"threshold": 0.1, "comparator": "treat_all", "rationale": "Ten visits"})
    corrected = team.custodian.correct(analyst.evaluate(plan)["evaluation"], table)
    assert [each.code for each in verified(analyst, corrected).shortfalls] == ["overridden"]


def test_a_correction_counts_a_batch_from_when_it_arrived(team, place):
    first, batch = cohort(60), cohort(800)
    dataset = team.dataset(first, outcome={"name": "any relapse"}, **place)
    plan = team.analyst.plan(team.analyst.model(), dataset, criteria=firm())
    run(team, team.analyst.model(), batch, place)
    add(team, dataset, batch.with_columns(pl.col("outcome") * (pl.int_range(pl.len()) % 2)))
    corrected = team.custodian.correct(team.analyst.evaluate(plan)["evaluation"], pl.concat([first, batch]))
    assert team.analyst.standing(corrected) == ("not_independent", {"overridden"})
