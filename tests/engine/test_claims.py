import pytest

from foreseal.engine.claims.conclusion import conclude
from foreseal.schema.findings import Findings
from foreseal.schema.report import Blinding, Check, Look
from foreseal.schema.results import JudgedCriterion, Result, SampleSummary
from foreseal.stats.metrics import describe_metrics
from tests.engine.blind import AS_TRIAL, TRIAL, decision, study_of

PLENTY = {"rows": 5000, "patients": 5000, "events": 900, "excluded": [], "cohort_rows": 5000, "cohort_patients": 5000}
CHECKS = ("patient_overlap", "site_overlap", "temporal_order", "prior_exposure")


def judged(metric="auroc", status="met", **fields):
    numbers = {"estimate": 0.8, "lower": 0.75, "upper": 0.85, "at_least": 0.7, "confidence": 0.95, "imprecise": False}
    return JudgedCriterion(id=metric, metric=metric, status=status, rule="point", rationale="r", **numbers | fields)


def concluded(
    *criteria, checks=None, results=(), analyses=(), sample=None, blind=True, look=None, restored=False, **parts
):
    beaten = parts.pop("beaten", ("beats_treat_all", "beats_treat_none"))
    findings = Findings(
        baseline=[judged("expected_utility").model_copy(update={"id": id}) for id in beaten],
        site_failures=parts.pop("site_failures", None),
        results=results,
        criteria=criteria,
        metrics=describe_metrics(),
        curves={},
        sensitivity_analyses=analyses,
        remarks=[],
    )
    statuses = dict.fromkeys(CHECKS, "passed") | (checks or {})
    return conclude(
        study_of(**parts),
        findings,
        SampleSummary(**PLENTY | (sample or {})),
        integrity=[Check(check=name, status=status, detail="") for name, status in statuses.items()],
        blinding=Blinding(outcomes_after_plan=False, separate_custodian=blind),
        look=Look(**{"number": 1, "plans": 1} | (look or {})),
        restored=restored,
    )


@pytest.mark.parametrize(
    ("statuses", "context", "verdicts"),
    [
        (["met", "met"], {}, ("met", "met")),
        (["met", "inconclusive", "not_met"], {}, ("not_met", "not_met")),
        (["met", "not_evaluable"], {}, ("inconclusive", "inconclusive")),
        (["met"], {"checks": {"prior_exposure": "failed"}}, ("not_independent", "met")),
        (["met"], {"checks": {"site_overlap": "not_checked", "prior_exposure": "noted"}}, ("met", "met")),
        (
            ["met"],
            {"checks": {"site_overlap": "not_checked"}, "design": {"separation": ["site"]}},
            ("inconclusive", "met"),
        ),
        (
            ["not_met"],
            {"checks": {"site_overlap": "not_checked"}, "design": {"separation": ["site"]}},
            ("not_met",) * 2,
        ),
        (["met"], {"sample": {"lost_target_levels": 1}}, ("inconclusive", "met")),
    ],
)
def test_verdicts(statuses, context, verdicts):
    conclusion = concluded(*(judged(status=status) for status in statuses), **context)
    assert (conclusion.verdict, conclusion.criteria_verdict) == verdicts


def test_each_claim_rests_on_its_own_criteria():
    claims = concluded(judged(), judged("net_benefit", "not_met"), judged("prevalence", "not_met")).claims
    assert [claim.status for _, claim in claims] == ["supported", "not_demonstrated", "not_assessed"]


@pytest.mark.parametrize("context", [{"reference": "management_decision"}, {"checks": {"patient_overlap": "failed"}}])
def test_met_criteria_do_not_always_show_validity(context):
    assert concluded(judged(), **context).claims.clinical_validity.status == "not_demonstrated"


@pytest.mark.parametrize(
    ("criterion", "status"),
    [
        (judged("delta_net_benefit", at_least=0), "supported"),
        (judged("delta_expected_utility", at_least=0.1), "supported"),
        (judged("net_benefit", at_least=0), "not_demonstrated"),
        (judged("delta_net_benefit", at_least=-0.01), "not_demonstrated"),
        (judged("delta_net_benefit", at_least=None, at_most=0.9), "not_demonstrated"),
        (judged("delta_net_benefit", at_least=0, estimate=0), "not_demonstrated"),
    ],
)
def test_utility_means_beating_the_comparator(criterion, status):
    assert concluded(criterion).claims.modelled_utility.status == status


@pytest.mark.parametrize(
    ("trial", "upper", "plans_interval", "status"),
    [
        ({}, -0.01, {}, "supported"),
        ({}, 0.0, {}, "not_demonstrated"),
        ({}, None, {}, "not_demonstrated"),
        ({"randomised": False}, -0.01, {}, "not_demonstrated"),
        ({"better": "higher"}, -0.01, {}, "not_demonstrated"),
        ({}, -0.01, {"upper": 0.01}, "not_demonstrated"),
        ({}, -0.01, {"reason": "Too few clusters"}, "not_demonstrated"),
    ],
)
def test_benefit_needs_randomisation_and_a_sound_interval_on_the_better_side(trial, upper, plans_interval, status):
    numbers = {"estimate": -0.05, "lower": -0.1, "upper": upper}
    result = Result(metric="risk_difference", method="m", **numbers | plans_interval)
    conclusion = concluded(
        judged("risk_difference", **numbers), results=[result], blind=False, **AS_TRIAL, design={"trial": TRIAL | trial}
    )
    assert conclusion.claims.demonstrated_benefit.status == status


def test_utility_also_means_beating_both_defaults():
    claim = concluded(judged("delta_net_benefit", at_least=0), beaten=["beats_treat_all"]).claims.modelled_utility
    assert claim.status == "not_demonstrated" and "than treating no one." in claim.statement


def test_grave_limits_are_those_that_could_overturn_the_claim():
    failure = {"criterion": "auroc", "failed": ["North"], "sites": 5}
    claim = concluded(judged(), blind=False, analyses=[MISSING], site_failures=[failure]).claims.clinical_validity
    assert set(claim.grave_limits) < set(claim.limits)
    for limit, words in zip(claim.grave_limits, ("could change", "1 of 5 sites: North", "self-declared"), strict=True):
        assert words in limit
    assert concluded(judged()).claims.clinical_validity.grave_limits == []


def test_a_statement_gives_its_scope_and_its_imprecision():
    criterion = judged("sensitivity", threshold=0.07, subgroup={"column": "sex", "level": "F"}, imprecise=True)
    statement = concluded(criterion).claims.clinical_validity.statement
    for words in ("5,000 patients", "only in the subgroups", "threshold of 7% where sex is 'F'", "imprecise"):
        assert words in statement


def test_utility_is_claimed_only_where_the_model_had_to_win():
    no_worse = judged("delta_net_benefit", at_least=-0.01, threshold=0.2)
    better = judged("delta_net_benefit", at_least=0, threshold=0.2, subgroup={"column": "sex", "level": "F"})
    statement = concluded(no_worse, better).claims.modelled_utility.statement
    assert "better than treating everyone at a threshold of 20% where sex is 'F', given" in statement


def test_rounding_never_moves_a_number_onto_its_bound():
    assert "was 0.69996 " in concluded(judged(status="not_met", estimate=0.69996)).claims.clinical_validity.statement


CHANGED = Result(metric="decisions_changed", threshold=0.2, estimate=0.004, lower=None, upper=None, method="m")
MISSING = {"kind": "missing_outcomes", "title": "", "description": "", "figures": [], "verdict_could_change": True}
FRAGILE = {"id": "delta_net_benefit", "worst": "not_met", "best": "met", "worst_estimate": -0.2, "best_estimate": 0.2}
BUSY = Result(metric="action_rate", threshold=0.2, estimate=0.73, lower=None, upper=None, method="m")


@pytest.mark.parametrize(
    ("context", "words"),
    [
        ({"blind": False}, "self-declared"),
        ({"look": {"plans": 3}}, "look 1 of 3 plans"),
        ({"look": {"plans": 3, "rivals": 3}}, "3 models shared the error rate"),
        ({"restored": True}, "earlier looks may be unrecorded"),
        ({"decision": decision(comparator="treat_none")}, "weak"),
        ({"checks": {"site_overlap": "noted"}}, "not shown that the model holds at other sites"),
        ({"checks": {"patient_overlap": "not_checked"}}, "not checked: patient overlap"),
        ({"sample": {"events": 40}}, "few events (40)"),
        ({"results": [CHANGED]}, "about 20 patients"),
        ({"analyses": [MISSING]}, "verdict could change"),
        ({"analyses": [MISSING | {"verdict_could_change": False, "criteria": [FRAGILE]}]}, "claim could change"),
        ({"sample": {"patients_with_event": 8}}, "few patients (8)"),
        ({"results": [BUSY], "decision": decision(capacity=0.02)}, "73.0% of rows, and the plan has capacity for 2%"),
    ],
)
def test_a_limit_is_stated_where_it_applies_and_only_there(context, words):
    def limits(**context):
        context = {"decision": decision(comparator={"column": "care"}), **context}
        return " ".join(concluded(judged("delta_net_benefit"), **context).claims.modelled_utility.limits)

    assert words in limits(**context)
    assert words not in limits()
