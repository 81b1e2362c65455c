"""No waiver, correction or recalibration hides a model's past from a later report. All the patients are simulated."""

import polars as pl
import pytest

from foreseal.schema.standards import Standard
from tests.service.test_other_spellings import noise, study
from tests.service.test_recalibration import recalibrated
from tests.service.test_series import verified
from tests.support.driver import check
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system

LAX = [criterion("oe_ratio", "interval", at_least=0.3, at_most=3)]
SETTING = {"site": "site", "date": "day"}


def codes(team, report, **standard):
    return {each.code for each in verified(team.analyst, report).under(Standard(name="Ours", **standard)).shortfalls}


def backwards(patients):
    return noise(patients).with_columns(risk=pl.col("risk") * (1 - 0.2 * pl.col("outcome")))


def at(site, day, patients=400):
    return cohort(patients, site=[site] * patients, day=[day] * patients)


def test_a_datasets_waiver_does_not_hide_tries(team):
    model, lenient = team.analyst.model(), {"standard": {"name": "Pilot", "accept": ["no_better_than_chance"]}}
    for _ in range(3):
        study(team, backwards(300), lenient, model, criteria=LAX)
    assert codes(team, study(team, cohort(400), None, model, criteria=LAX)) == {"earlier_failure"}


def test_recalibration_does_not_clear_misses_of_chance(team):
    model, strict = team.analyst.model(), [criterion("youden_index", "interval", at_least=0.9)]
    reports = [study(team, table, None, model, criteria=strict) for table in [*map(backwards, [300] * 3), cohort(300)]]
    child = recalibrated(team.analyst, reports[-1], method="intercept")["id"]
    assert codes(team, study(team, cohort(400), None, child, criteria=firm())) == {"earlier_failure"}


def test_a_second_plan_falls_when_a_correction_leaves_the_first_inconclusive(team):
    right, model = cohort(500, seed=9301), team.analyst.model()
    dataset = team.dataset(right.with_columns(pl.col("outcome") * (pl.col("risk") > 0.25)))
    plans = [team.analyst.plan(model, dataset, criteria=firm(bound)) for bound in (0.8, 0.6)]
    first, second = map(team.analyst.evaluate, plans)
    corrected = team.custodian.correct(first["evaluation"], right)
    assert (first["verdict"], corrected["verdict"]) == ("met", "inconclusive")
    assert codes(team, team.custodian.correct(second["evaluation"])) == {"earlier_failure"}


@pytest.mark.parametrize(("columns", "status"), [(SETTING, "noted"), ({}, "not_checked")])
def test_a_model_is_not_new_to_the_site_that_recalibrated_it(team, columns, status):
    parent = team.analyst.model(development=at("South", "2020-01-01", 20).select("id", "site", "day"), **SETTING)
    first = study(team, at("North", "2026-06-01"), {"columns": columns}, parent, criteria=firm())
    child = recalibrated(team.analyst, first)["id"]
    report = study(team, at("North", "2025-01-01"), {"columns": SETTING}, child, criteria=firm())
    assert [check(report, name)["status"] for name in ("site_overlap", "temporal_order")] == [status] * 2


def test_a_list_that_is_registered_again_with_its_sites_can_be_checked(team):
    predictor, listed = external(), at("South", "2020-01-01", 20).select("id", "site", "day")
    team.analyst.model(predictor, listed.select("id"))
    model = team.analyst.model(predictor, listed, **SETTING)
    report = study(team, at("North", "2025-01-01"), {"columns": SETTING}, model, criteria=firm())
    assert codes(team, report, checks=["site_overlap", "temporal_order"]) == set()


@pytest.mark.parametrize("how", [{"rule": "point"}, {"rule": "interval", "threshold": 0.02}])
def test_a_standards_claim_of_utility_needs_a_firm_gain_at_the_plans_threshold(team, how):
    criteria = [criterion("net_benefit", "interval", at_least=0), criterion("delta_net_benefit", at_least=0, **how)]
    standard = {"name": "Ours", "claims": ["modelled_utility"]}
    preview = team.analyst.preview(team.analyst.model(), team.dataset(None), criteria=criteria, standard=standard)
    assert [each["code"] for each in preview["shortfalls"]] == ["standard"]


def test_a_correction_that_is_undone_through_another_report_restores_the_failure(team):
    right, model = cohort(500), team.analyst.model()
    dataset = team.dataset(wrong := right.with_columns(pl.col("outcome").shuffle(seed=1)))
    plans = [team.analyst.plan(each, dataset, criteria=firm(0.7)) for each in (model, team.analyst.model())]
    ours, theirs = (team.analyst.evaluate(each)["evaluation"] for each in plans)
    team.custodian.correct(ours, right)
    team.custodian.correct(team.custodian.correct(theirs)["evaluation"], wrong)
    assert codes(team, study(team, cohort(400), None, model, criteria=firm())) == {"earlier_failure"}


def test_whoever_registered_the_model_cannot_waive_its_shortfalls(team, admin):
    both = admin.principal("analyst", "custodian")
    dataset = both.dataset(backwards(400), standard={"name": "Pilot", "accept": ["no_better_than_chance"]})
    both.post(f"/v1/datasets/{dataset}/grants", {"principal": team.analyst.id})
    report = team.analyst.evaluate(team.analyst.plan(both.model(), dataset, criteria=LAX))
    assert team.analyst.standing(report) == ("met", {"no_better_than_chance"})


def test_a_recalibrated_model_can_use_the_patients_who_had_no_outcome_yet(team, place):
    table = cohort(900)
    early = table.with_columns(outcome=pl.when(pl.int_range(pl.len()) < 450).then("outcome"))
    child = recalibrated(team.analyst, study(team, early, place, criteria=firm(), design={"missing": "exclude"}))["id"]
    parts = {"criteria": firm(), "design": {"exclude": ["development"]}}
    report = study(team, table, place, child, **parts)
    assert (report["sample"]["patients"], codes(team, report)) == (450, set())


def test_a_model_whose_list_was_erased_is_recalibrated_once_it_is_registered_again(team):
    predictor, listed = external(), cohort(30).select("id")
    report = study(team, cohort(400), None, model := team.analyst.model(predictor, listed), criteria=firm())
    team.analyst.post(f"/v1/models/{model}/erasure", {"reason": "Retention period over"})
    again = team.analyst.model(predictor, cohort(30).select("id"))
    assert recalibrated(team.analyst, report)["predictor"]["model"] == again


def underpredicted(patients):
    return cohort(patients).with_columns(pl.col("risk") / 3)


@pytest.mark.parametrize(("moved", "found"), [({}, set()), ({"cutoff": 0.1}, {"earlier_failure"})])
def test_recalibration_answers_a_failure_only_at_its_threshold(team, moved, found):
    strict = firm(0.5, metric="sensitivity")
    failed = study(team, underpredicted(1500), None, team.analyst.model(), criteria=strict)
    child, decision = recalibrated(team.analyst, failed)["id"], failed["plan"]["decision"] | moved
    assert codes(team, study(team, underpredicted(1500), None, child, criteria=strict, decision=decision)) == found


def test_a_lax_criterion_at_that_threshold_does_not_free_it_to_act_elsewhere(team):
    failed = study(team, cohort(500), criteria=firm(0.99, metric="sensitivity"))
    child, moved = recalibrated(team.analyst, failed)["id"], failed["plan"]["decision"] | {"threshold": 0.1}
    criteria = firm() + firm(0.1, metric="sensitivity", threshold=0.25)
    assert codes(team, study(team, cohort(400), None, child, criteria=criteria, decision=moved)) == {"earlier_failure"}


@pytest.mark.parametrize(("other", "found"), [(0.1, set()), (0.15, {"earlier_failure"})])
def test_without_a_primary_decision_it_acts_wherever_a_further_analysis_does(team, other, found):
    def parts(other):
        analyses = [
            {
                "id": id,
                "decision": {"threshold": threshold, "comparator": "treat_all", "rationale": "Agreed"},
                "criteria": firm(least, metric="sensitivity", id=id),
            }
            for id, threshold, least in (("low", other, 0.5), ("high", 0.25, 0.5))
        ]
        return {"decision": None, "criteria": firm(), "analyses": analyses}

    child = recalibrated(team.analyst, study(team, underpredicted(1500), **parts(0.1)))["id"]
    assert codes(team, study(team, underpredicted(1500), None, child, **parts(other))) == found


def test_so_it_does_where_the_decision_was_in_a_further_analysis(team):
    decision = {"threshold": 0.25, "comparator": "treat_all", "rationale": "Agreed"}
    further = {"id": "acting", "decision": decision, "criteria": firm(0.99, metric="sensitivity")}
    failed = study(team, cohort(500), decision=decision | {"threshold": 0.1}, analyses=[further])
    child, moved = recalibrated(team.analyst, failed)["id"], decision | {"threshold": 0.1}
    assert codes(team, study(team, cohort(400), None, child, criteria=firm(), decision=moved)) == {"earlier_failure"}


@pytest.mark.parametrize(
    ("metric", "bound", "found"),
    [("brier", "at_least", ["weak_criteria"]), ("brier", "at_most", []), ("oe_ratio", "at_most", ["weak_criteria"])],
)
def test_a_bound_on_the_better_side_earns_nothing(team, metric, bound, found):
    criteria = [criterion(metric, "interval", **{bound: 0.2})]
    preview = team.analyst.preview(team.analyst.model(), team.dataset(None), criteria=criteria)
    assert [each["code"] for each in preview["shortfalls"]] == found
