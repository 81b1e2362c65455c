import numpy as np
import pytest
from pytest import approx

from foreseal.engine.analysis.criteria import judge_all
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.planning.assurance import assure
from foreseal.engine.spec import AnalysisSpec
from tests.stats.cohorts import CARE, TRIAL, binary, criterion, frame, study

DECISION = {"threshold": 0.2, "comparator": CARE}
CRITERIA = [
    criterion("auroc", "interval", at_least=0.765),
    criterion("delta_net_benefit", "interval", at_least=0.02, subgroup={"column": "sex", "level": "f"}),
]
PLAN = study(decision=DECISION, criteria=CRITERIA, subgroups=["sex"])


def blind(n, **more):
    return frame({"sex": ["f", "m"] * (n // 2)}, **binary(n), **more).drop("event")


def test_a_few_heavy_patients_lower_the_chance_as_they_do_in_real_analyses():
    plan = study(decision=DECISION, criteria=[criterion("auroc", "interval", at_least=0.7)])
    rows, random = blind(1000, weight=np.where(np.arange(1000) < 50, 6, 0.74)), np.random.default_rng(1)
    cohorts = (rows.with_columns(event=random.random(1000) < rows["prediction"].to_numpy()) for _ in range(200))
    met = np.mean(
        [judge_all(AnalysisSet.of(AnalysisSpec(plan), each), plan.plan.criteria)[0].status == "met" for each in cohorts]
    )
    assert assure(plan, rows).all_met == approx(met, abs=0.1) and met < 0.85


def test_chances_are_those_of_real_analyses_of_a_calibrated_model():
    rows, random = blind(1500, weight=np.random.default_rng(0).uniform(1, 3, 1500)), np.random.default_rng(1)
    cohorts = (rows.with_columns(event=random.random(1500) < rows["prediction"].to_numpy()) for _ in range(200))
    judged = (judge_all(AnalysisSet.of(AnalysisSpec(PLAN), cohort), PLAN.plan.criteria) for cohort in cohorts)
    met = np.array([[each.status == "met" for each in criteria] for criteria in judged])
    assert (met.std(axis=0) > 0.3).all(), "the criteria must be in doubt for this test to mean anything"
    assurance = assure(PLAN, rows)
    assert [each.chance for each in assurance.criteria] == approx(met.mean(axis=0), abs=0.1)
    assert assurance.all_met == approx(met.all(axis=1).mean(), abs=0.1)
    assert assurance.expected_events == approx(rows["prediction"].sum(), abs=0.05)


def test_row_order_and_copies_of_rows_change_nothing():
    rows = blind(800)
    assurance = assure(PLAN, rows)
    assert assure(PLAN, rows.reverse()) == assurance
    assert assure(PLAN, rows[np.repeat(np.arange(800), 5)]).all_met == approx(assurance.all_met, abs=0.08)


def test_large_cohort_is_sure_to_pass():
    assert assure(PLAN, blind(100_000)).all_met == 1


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"scale": "decision"}, "no predicted risks"), ({"prevalence": 0.1}, "case-control"), ({"trial": TRIAL}, "trial")],
)
def test_plan_without_usable_risks_has_a_reason_instead(options, reason):
    assert reason in assure(study(decision=DECISION, **options), blind(20))
