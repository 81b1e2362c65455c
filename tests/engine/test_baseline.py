"""The criteria that every standard asks for, and the error rate that rivals share."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import balanced_accuracy_score

from foreseal.schema.looks import Share
from tests.stats.cohorts import CARE, TRIAL, Found, binary, continuous, criterion, frame, study

DECISION = {"threshold": 0.2, "comparator": CARE}
ALL_THREE = {"better_than_chance": "met", "beats_treat_all": "met", "beats_treat_none": "met"}


def baseline(plan, **columns):
    return {judged.id: judged.status for judged in Found(plan, frame(**columns)).findings.baseline}


def test_rivals_share_the_tail_of_criteria_but_not_of_results():
    criteria, rows = [criterion("sensitivity", "interval", at_least=0.5)], frame(**binary(500))
    shared = Found(study(decision=DECISION, criteria=criteria).model_copy(update={"share": Share(rivals=5)}), rows)
    alone, strict = (
        Found(study(decision=DECISION, criteria=criteria, analysis={"confidence": level}), rows)
        for level in (0.95, 0.99)
    )
    assert (shared.findings.criteria, shared.findings.baseline) == (strict.findings.criteria, strict.findings.baseline)
    assert shared.findings.results == alone.findings.results


def test_a_lax_plan_does_not_lower_the_baseline():
    found = Found(study(decision=DECISION, analysis={"confidence": 0.6}), frame(**binary(200)))
    assert {judged.confidence for judged in found.findings.baseline} == {0.95}


def test_each_kind_of_plan_has_the_baseline_that_it_can_yield():
    columns = binary(3000)
    flags = columns | {"prediction": columns["prediction"] >= 0.2}
    own = {"benefit": {"column": "b"}, "harm": {"column": "h"}, "comparator": CARE}
    assert baseline(study(decision=DECISION), **columns) == ALL_THREE
    assert baseline(study(scale="decision", decision=DECISION), **flags) == ALL_THREE
    assert baseline(study(decision=own), **columns, benefit=np.arange(3000) % 3 + 2, harm=np.ones(3000)) == ALL_THREE
    assert baseline(study("value", "value"), **continuous(200)) == {"better_than_chance": "met", "by_rank": "met"}
    assert baseline(study(scale=None, trial=TRIAL), event=columns["event"], arm=np.arange(3000) % 2) == {}


@pytest.mark.parametrize("scale", ["probability", "decision"])
@pytest.mark.parametrize("spared", [0, 6])
def test_predictions_that_hardly_vary_are_no_better_than_chance(scale, spared):
    """Six patients without the event are what chance gives three times in four."""
    row = np.arange(4000)
    columns = {"prediction": row >= spared, "event": row % 20 == 19, "comparator": row % 2}
    found = baseline(study(scale=scale, decision=DECISION), **columns)
    assert found["better_than_chance"] == "inconclusive"


def test_youdens_index_agrees_with_scikit_learn():
    columns, weight = binary(500), np.random.default_rng(0).lognormal(0, 1, 500)
    expected = balanced_accuracy_score(
        columns["event"], columns["prediction"] >= 0.2, sample_weight=weight, adjusted=True
    )
    assert Found(study(decision=DECISION), frame(**columns, weight=weight))["youden_index"] == approx(expected)
