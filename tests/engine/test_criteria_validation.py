import re

import pytest

from foreseal.engine.planning.criteria_validation import check_criteria
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.errors import UnsoundPlan
from tests.stats.cohorts import CARE, TRIAL, Found, binary, criterion, frame, study

DECISION = {"threshold": 0.2, "comparator": CARE}
STAKES = {"benefit": {"column": "b"}, "harm": {"column": "h"}, "comparator": CARE}
SEX = {"column": "sex", "level": "f"}


def plan(asked, **options):
    return study(**{"decision": DECISION, **options}, criteria=[criterion("accuracy", id="first", at_least=0.5), asked])


@pytest.mark.parametrize(
    ("asked", "options", "message"),
    [
        (criterion("auc_roc", at_least=0.7), {}, "metric: there is no metric 'auc_roc'; did you mean 'auroc'"),
        (criterion("mae", at_most=1), {}, "metric: mae is not defined for a binary"),
        (criterion("auroc", at_least=0.7), {"scale": "decision"}, "metric: auroc needs predictions that are risks"),
        (criterion("brier", at_most=0.2), {"scale": "score"}, "metric: brier needs predictions on"),
        (criterion("net_benefit", at_least=0), {"decision": STAKES}, "metric: net_benefit needs one threshold"),
        (criterion("net_benefit_at_capacity", at_least=0), {}, "metric: net_benefit_at_capacity needs decision.cap"),
        (criterion("risk_difference", at_most=0), {}, "metric: risk_difference needs design.trial"),
        (criterion("ici", "interval", at_most=0.1), {}, "rule: ici has no interval"),
        (criterion("ici", at_most=0.1, confidence=0.8), {}, "confidence: ici has no interval"),
        (criterion("auroc", at_least=0.7, threshold=0.3), {}, "threshold: auroc does not depend"),
        (criterion("auroc", at_least=0.7, subgroup=SEX), {}, "subgroup.column: 'sex' is not in"),
        (
            criterion("net_benefit_at_capacity", at_least=0, subgroup=SEX),
            {"decision": {**DECISION, "capacity": 0.2}, "subgroups": ["sex"]},
            "subgroup: the capacity is shared",
        ),
        (criterion("sensitivity", at_least=0), {}, "at_least: the criterion cannot fail"),
        (criterion("brier", at_most=1), {}, "at_most: the criterion cannot fail"),
        (criterion("net_benefit", at_least=-0.25), {}, "at_least: the criterion cannot fail"),
        (criterion("calibration_boundary", at_most=20), {}, "at_most: the criterion cannot fail"),
        (criterion("auroc", at_least=1.2), {}, "at_least: the criterion cannot pass"),
        (criterion("sensitivity", "interval", at_least=1), {}, "at_least: the criterion cannot pass"),
        (criterion("net_benefit", at_least=0.11), {"prevalence": 0.1}, "at_least: the criterion cannot pass"),
        (criterion("delta_net_benefit_best", at_least=0.21), {}, "at_least: the criterion cannot pass"),
        (criterion("prevalence", at_least=0.05), {"prevalence": 0.1}, "metric: this plan fixes prevalence at 0.1"),
        (criterion("net_benefit_all", at_least=0), {"prevalence": 0.1}, "metric: this plan fixes net_benefit_all"),
    ],
)
def test_unsound_criterion_is_refused_by_its_field(asked, options, message):
    with pytest.raises(UnsoundPlan, match=re.escape(f"criteria[1].{message}")):
        check_criteria(plan(asked, **options))


@pytest.mark.parametrize(
    ("asked", "options"),
    [
        (criterion("sensitivity", at_least=1), {}),
        (criterion("net_benefit", at_least=-0.24), {}),
        (criterion("net_benefit", at_least=-0.3, threshold=0.4), {}),
        (criterion("delta_net_benefit_best", "interval", at_least=0.19), {}),
        (criterion("net_benefit", at_least=0.2, subgroup=SEX), {"prevalence": 0.1, "subgroups": ["Sex"]}),
        (criterion("net_benefit_at_capacity", at_least=0.09), {"decision": {**DECISION, "capacity": 0.1}}),
        (criterion("expected_cost", at_most=0.3), {"outcome": "time", "horizon": 5}),
        (criterion("delta_expected_utility", "interval", at_least=0), {"decision": STAKES}),
        (criterion("calibration_boundary", at_most=20), {"scale": "score", "decision": {**DECISION, "cutoff": 6}}),
    ],
)
def test_sound_criterion_is_accepted(asked, options):
    assert check_criteria(plan(asked, **options)) is None


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"prevalence": 0.1, "target_population": {"column": "sex", "shares": {"f": 1}}}, "design.prevalence"),
        ({"prevalence": 0.1, "trial": TRIAL}, "design.prevalence"),
        ({"decision": {**STAKES, "capacity": 0.1}}, "decision.capacity"),
        ({"decision": {**STAKES, "thresholds": [0.1]}}, "decision.thresholds"),
        ({"decision": {"benefit": 1e-30, "harm": 1, "comparator": CARE}}, "decision.harm"),
        ({"scale": None, "decision": None, "trial": TRIAL, "analysis": {"reference_error": [0.1]}}, "analysis.ref"),
    ],
)
def test_combination_that_cannot_be_done_rightly_is_refused(options, field):
    with pytest.raises(UnsoundPlan, match=f"^{field}"):
        check_criteria(plan(criterion("prevalence", at_least=0.5), **options))


def test_each_result_appears_once_and_is_counted_beforehand():
    decision = {**DECISION, "thresholds": [0.1, 0.2, 0.1]}
    asked = plan(criterion("ppv", at_least=0.3, threshold=0.4), decision=decision, subgroups=["sex"])
    results = Found(asked, frame({"sex": ["f", "m"] * 30}, **binary(60))).findings.results
    assert (
        len({(each.metric, each.threshold, each.subgroup) for each in results})
        == len(results)
        == AnalysisSpec(asked).count_results(2)
    )
    assert {each.threshold for each in results if each.metric == "ppv"} == {0.1, 0.2, 0.4}
