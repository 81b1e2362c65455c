import re

import pytest

from foreseal.engine.planning.validation import check_plan
from foreseal.schema.errors import UnsoundPlan
from foreseal.settings import Limits
from tests.engine.blind import AS_TRIAL, AS_VALUES, EXTERNAL, SURVIVAL, TRIAL, criterion, decision, study_of
from tests.tables.files import LIMITS

LOGISTIC = {"kind": "regression", "link": "logit", "intercept": 0, "coefficients": {"risk": 1}}
COX = {"kind": "cox", "baseline_survival": 0.9, "horizon": 5, "coefficients": {"risk": 1}}
LISTED = {"file": "f", "patient_id": "id"}
USABLE = ["risk", "ward", "arm"]


def scale(name):
    return {"column": "risk", "scale": name}


def shares(**levels):
    return {"target_population": {"column": "ward", "shares": levels}}


@pytest.mark.parametrize(
    "parts",
    [
        {},
        AS_VALUES,
        {**AS_VALUES, "decision": {"flag_below": 2, "rationale": "Safety"}},
        {**AS_TRIAL, "design": {"trial": TRIAL}},
        {"predictor": COX, "outcome": SURVIVAL, "design": {"horizon": 5}},
        {"predictor": LOGISTIC, "rival": LOGISTIC, "decision": decision(cutoff=0.3, comparator={"model": "r"})},
        {"predictions": {"column": "theirs", "scale": "percent", "file": "f"}},
        {"columns": {"site": "Hospital name", "record_id": "stay"}, "design": {"subgroups": ["hospital_name"]}},
        {"columns": {"record_id": "stay"}, "design": {"records": "max", "unit": "stay"}},
        {"design": shares(a=0.333, b=0.333, c=0.333)},
        {"development": LISTED, "design": {"separation": ["patient"], "exclude": ["development", "exposed"]}},
    ],
)
def test_a_sound_plan_is_accepted(parts):
    assert check_plan(study_of(USABLE, **parts), LIMITS) is None


@pytest.mark.parametrize(
    ("field", "parts"),
    [
        ("predictions", {"predictions": None}),
        ("predictions", {"predictor": LOGISTIC, "predictions": scale("probability")}),
        ("predictions.column", {"predictions": {"column": "Outcome", "scale": "decision"}}),
        ("predictions.scale", {"predictions": scale("value")}),
        ("predictions.scale", {**AS_VALUES, "predictions": scale("score")}),
        ("model", {"predictor": {**LOGISTIC, "coefficients": {"undeclared": 1}}}),
        ("model", {"predictor": COX}),
        ("model", {"predictor": COX, "outcome": SURVIVAL, "design": {"horizon": 3}}),
        ("model", {**AS_VALUES, "predictor": LOGISTIC, "predictions": None}),
        ("decision", {"decision": None, "predictions": {"column": "risk", "scale": "decision"}}),
        ("decision.threshold", {**AS_VALUES, "decision": decision(comparator=None)}),
        ("decision.cost", {**AS_VALUES, "decision": {"flag_below": 2, "cost": 0, "rationale": "Safety"}}),
        ("decision.flag_below", {"decision": decision(threshold=None, flag_below=2)}),
        ("decision.cutoff", {"predictions": scale("score")}),
        ("decision.cutoff", {"predictions": scale("percent"), "decision": decision(cutoff=20)}),
        ("decision.cutoff", {"predictions": scale("decision"), "decision": decision(cutoff=0.5)}),
        ("decision.comparator", {"decision": decision(comparator=None)}),
        ("decision.comparator.column", {"decision": decision(comparator={"column": "patient_id"})}),
        ("decision.comparator.model", {"rival": EXTERNAL}),
        ("decision.comparator.model", {"predictor": LOGISTIC, "rival": LOGISTIC}),
        ("decision.harm.column", {"decision": decision(threshold=None, benefit=1, harm={"column": "h"})}),
        ("design.separation", {"design": {"separation": ["patient"]}}),
        ("design.separation", {"development": {**LISTED, "site": "site"}, "design": {"separation": ["site"]}}),
        ("design.separation", {"development": LISTED, "columns": {"date": "day"}, "design": {"separation": ["time"]}}),
        ("design.exclude", {"columns": {"date": "day"}, "design": {"exclude": ["after_outcome"]}}),
        ("design.horizon", {"design": {"horizon": 5}}),
        ("design.horizon", {"outcome": SURVIVAL}),
        ("design.prevalence", {"outcome": SURVIVAL, "design": {"horizon": 5, "prevalence": 0.1}}),
        ("design.below_limit", {"design": {"below_limit": "half"}}),
        ("design.unit", {"design": {"unit": "ward", "records": "all"}}),
        ("design.weights", {"design": {"weights": "outcome"}}),
        ("design.subgroups", {"design": {"subgroups": ["ward", "Ward"]}}),
        ("design.target_population.shares", {"design": shares(a=0.5, b=0.4)}),
        ("design.target_population.shares", {"design": shares(a=0.5, A=0.5)}),
        ("design.trial", {**AS_TRIAL, "design": {"trial": {**TRIAL, "comparator_arm": "Model"}}}),
        ("design.trial.cluster", {**AS_TRIAL, "design": {"trial": {**TRIAL, "cluster": "arm"}}}),
        ("analysis.fold", {"analysis": {"fold": 3}}),
        ("analysis.calibration_knots", {"predictions": scale("decision"), "analysis": {"calibration_knots": 4}}),
        ("analysis.reference_error", {**AS_VALUES, "analysis": {"reference_error": [0.1]}}),
        ("criteria[0].metric", {"criteria": [criterion("mae", at_most=1)]}),
    ],
)
def test_an_unsound_plan_is_refused_by_field(field, parts):
    with pytest.raises(UnsoundPlan, match=f"^{re.escape(field)}: "):
        check_plan(study_of(USABLE, **parts), LIMITS)


def test_several_faults_are_named_at_once():
    study = study_of(decision=decision(thresholds=[0.1, 0.3]), design={"horizon": 1})
    with pytest.raises(UnsoundPlan, match=r"decision.thresholds: .*limit is 1\. design.horizon: "):
        check_plan(study, Limits(thresholds=1))


def test_the_models_own_column_is_a_comparator_only_at_another_cutoff():
    def against(cutoff):
        return study_of(decision=decision(threshold=0.2, comparator={"column": "risk", "cutoff": cutoff}))

    check_plan(against(0.3), LIMITS)
    with pytest.raises(UnsoundPlan, match="can never differ"):
        check_plan(against(0.2), LIMITS)
