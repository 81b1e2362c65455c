import numpy as np
import pytest
from pytest import approx

from foreseal.engine.analysis.criteria import judge_all
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.planning.assurance import assure
from foreseal.engine.planning.size_warnings import size_warnings
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.looks import Share, Stage
from foreseal.schema.planning import Anticipated
from foreseal.schema.plans import FurtherAnalysis
from tests.stats.cohorts import CARE, TRIAL, binary, continuous, criterion, frame, study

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


def staged(criteria, patients, looks=3, **options):
    options = {"decision": DECISION} | options
    return study(criteria=criteria, analysis={"stages": {"patients": patients, "looks": looks}}, **options)


def at_look(plan, *patients):
    planned = plan.plan.analysis.stages.patients
    stage = Stage(patients=list(patients), planned=planned, last=patients[-1] >= planned)
    return plan.model_copy(update={"share": Share(stage=stage)})


def test_chance_of_stopping_at_each_look_is_that_of_real_staged_analyses():
    plan, rows, sizes = staged([criterion("ppv", "interval", at_least=0.385)], 1800), blind(600), [600, 1200, 1800]
    risks, random, stopped = np.tile(rows["prediction"], 3), np.random.default_rng(2), []
    for _ in range(150):
        cohort = frame(prediction=risks, comparator=np.tile(rows["comparator"], 3), event=random.random(1800) < risks)
        specs = ((AnalysisSpec(at_look(plan, *sizes[: at + 1])), size) for at, size in enumerate(sizes))
        statuses = [judge_all(AnalysisSet.of(spec, cohort[:n]), plan.plan.criteria)[0].status for spec, n in specs]
        stopped.append(statuses.index("met") if "met" in statuses else 3)
    shares = np.bincount(stopped, minlength=4) / 150
    assert shares[1:].min() > 0.1, "the study must end in several ways for this test to mean anything"
    assurance = assure(plan, rows)
    assert [(each.look, each.patients) for each in assurance.stages] == list(enumerate(sizes, 1))
    assert [each.met for each in assurance.stages] == approx(shares[:3], abs=0.1)
    assert assurance.all_met == approx(sum(each.met for each in assurance.stages))
    # The O'Brien-Fleming type's one-sided tails for three even looks
    assert [(1 - each.confidence) / 2 for each in assurance.stages] == approx([0.0001, 0.006, 0.0231], abs=5e-5)


def test_later_look_spreads_those_that_remain_and_a_hopeless_study_stops_early():
    plan = at_look(staged([criterion("auroc", "interval", at_least=0.95)], 2000, looks=4), 300, 1000)
    stages = assure(plan, blind(1000)).stages
    assert [(each.look, each.patients, each.not_met) for each in stages] == [(2, 1000, 1), (3, 1500, 0), (4, 2000, 0)]


def test_staged_study_goes_on_until_the_baseline_is_shown():
    plan = staged([criterion("net_benefit", "interval", at_least=-0.5)], 2000, looks=2)
    assert [each.met for each in assure(plan, blind(400)).stages] == approx([0, 1], abs=0.05)


def test_staged_values_are_assured_and_warned_of_at_the_planned_size():
    criteria, rows = [criterion("mae", "interval", at_most=1.5)], frame(**continuous(30)).drop("value")
    ample, scant = (staged(criteria, n, 2, outcome="value", scale="value", decision=None) for n in (300, 35))
    assert [each.met for each in assure(ample, rows, Anticipated(error_sd=1)).stages] == [0, 1]
    assert size_warnings(ample, rows) == []
    assert "in effect 35" in size_warnings(scant, rows)[0]


def test_further_analyses_must_be_met_too():
    plan, rows = study(decision=DECISION, criteria=[criterion("auroc", "interval", at_least=0.6)]), blind(1000)
    analyses = [
        FurtherAnalysis(id="strict", criteria=[criterion("ppv", "interval", at_least=0.9)]),
        FurtherAnalysis(id="sampled", design={"prevalence": 0.1}, criteria=[criterion("npv", at_least=0.5)]),
    ]
    plan = plan.model_copy(update={"plan": plan.plan.model_copy(update={"analyses": analyses})})
    assurance = assure(plan, rows, further={"strict": rows, "sampled": rows})
    assert assurance.all_met == 0 and [each.chance for each in assurance.criteria] == [1, 0, None]
    assert "case-control" in assurance.criteria[2].reason
