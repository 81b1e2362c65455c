"""The verdict, and the three claims. A report claims only what its plan tested."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from foreseal.approval.claims import beats_comparator, obstacles_by_design
from foreseal.approval.row_counts import RowCounts
from foreseal.approval.trials import favours_model
from foreseal.engine.analysis.baseline import BEATS_TREAT_ALL, BEATS_TREAT_NONE
from foreseal.engine.claims.limits import Grave, limits_of, standing_limits, unchecked_separation
from foreseal.engine.claims.wording import describe_criterion, describe_scope, state_support, wins
from foreseal.schema.findings import Findings, FurtherFindings
from foreseal.schema.report import Blinding, Check, Claim, Claims, CriteriaVerdict, Look, Verdict
from foreseal.schema.results import ClaimKind, JudgedCriterion, SampleSummary
from foreseal.schema.study import Study
from foreseal.wording import listed

Obstacles = Iterator[str]
"""Sentences that say why a claim is not supported."""

_UNASSESSED: dict[ClaimKind, str] = {
    "clinical_validity": "The plan set no criterion for how well predictions agree with outcomes, so this report "
    "makes no claim about that.",
    "modelled_utility": "The plan set no criterion for the value of acting on the model, so this report does not say "
    "whether it would improve decisions.",
    "demonstrated_benefit": "The plan set no criterion for a trial of model-guided care, so this report does not say "
    "whether patients fare better when the model is used.",
}
_UNSUPPORTED: dict[ClaimKind, str] = {
    "clinical_validity": "This study does not show that the model predicts the outcome as well as the plan required.",
    "modelled_utility": "This study does not show that acting on the model would be better than the comparator.",
    "demonstrated_benefit": "This study does not show that patients fare better with model-guided care.",
}


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    criteria_verdict: CriteriaVerdict
    claims: Claims


def conclude(
    study: Study,
    findings: Findings,
    sample: SampleSummary,
    *,
    integrity: list[Check],
    blinding: Blinding,
    look: Look,
    restored: bool,
    further: Sequence[FurtherFindings] = (),
) -> Conclusion:
    """Joins the criteria with the integrity checks to give the verdict, and words each of the three claims.

    The criteria of the `further` analyses count towards the verdict. The claims are about the primary analysis.
    """
    metrics = {metric.name: metric for metric in findings.metrics}
    independent = not any(check.bars_approval for check in integrity)
    standing = list(standing_limits(blinding, look, restored=restored))

    def claim(kind: ClaimKind) -> Claim:
        criteria = [criterion for criterion in findings.criteria if metrics[criterion.metric].claim == kind]
        if all(criterion.contrast for criterion in criteria):  # two levels can be alike, and both be poor
            return Claim(status="not_assessed", statement=_UNASSESSED[kind], **_sorted_limits(standing))
        obstacles = list(_general(integrity, sample, criteria))
        obstacles += _ALSO_NEEDS[kind](study, findings, criteria) if kind in _ALSO_NEEDS else ()
        obstacles += obstacles_by_design(kind, study.plan, criteria, blinding, RowCounts.of(sample))
        opening = [_UNSUPPORTED[kind], *obstacles] if obstacles else [state_support(kind, study, sample, criteria)]
        # Quoted alone, "met" would read as a pass, which numbers that are not independent cannot give.
        evidence = [describe_criterion(each, metrics[each.metric]) for each in criteria if independent]
        return Claim(
            status="not_demonstrated" if obstacles else "supported",
            statement=" ".join([*opening, *evidence]),
            **_sorted_limits([*limits_of(kind, study, findings, sample, integrity), *standing]),
        )

    criteria_verdict = _criteria_verdict([criterion for each in (findings, *further) for criterion in each.criteria])
    lost = sample.lost_target_levels or any(each.sample.lost_target_levels for each in further if each.criteria)
    verdict: Verdict = criteria_verdict
    if not independent:
        verdict = "not_independent"
    elif verdict == "met" and (unchecked_separation(study, integrity) or lost):
        verdict = "inconclusive"
    return Conclusion(verdict, criteria_verdict, Claims(**{kind: claim(kind) for kind in _UNASSESSED}))


def _sorted_limits(limits: list[str]) -> dict[str, list[str]]:
    grave = [str(limit) for limit in limits if isinstance(limit, Grave)]
    return {"limits": list(map(str, limits)), "grave_limits": grave}


def _criteria_verdict(criteria: list[JudgedCriterion]) -> CriteriaVerdict:
    statuses = {criterion.status for criterion in criteria}
    return "not_met" if "not_met" in statuses else "met" if statuses == {"met"} else "inconclusive"


def _general(integrity: list[Check], sample: SampleSummary, criteria: list[JudgedCriterion]) -> Obstacles:
    if failed := [check.check.replace("_", " ") for check in integrity if check.bars_approval]:
        yield f"The evaluation was not independent: it failed on {listed(failed)}."
    if sample.lost_target_levels:
        yield "Exclusions left part of the target population without patients, so the results do not describe it."
    if unmet := sum(criterion.status != "met" for criterion in criteria):
        yield (
            "Its criterion was not shown to hold."
            if len(criteria) == 1
            else f"Of its {len(criteria)} criteria, {unmet} {'was' if unmet == 1 else 'were'} not shown to hold."
        )


def _utility(study: Study, findings: Findings, criteria: list[JudgedCriterion]) -> Obstacles:
    if any(map(beats_comparator, criteria)) and not wins(criteria):
        yield "The model was not estimated to do better than the comparator."
    shown = {criterion.id for criterion in findings.baseline or [] if criterion.status == "met"}
    defaults = {BEATS_TREAT_ALL: "treating everyone", BEATS_TREAT_NONE: "treating no one"}
    if unbeaten := [words for id, words in defaults.items() if id not in shown]:
        yield f"At the plan's threshold, the model was not shown to do better than {' or '.join(unbeaten)}."


def _benefit(study: Study, findings: Findings, criteria: list[JudgedCriterion]) -> Obstacles:
    trial = study.plan.design.trial
    assert trial is not None

    # A criterion may ask for less confidence than the plan does, so the plan's own interval has to agree.
    results = {(result.metric, result.subgroup): result for result in findings.results}
    criteria = [criterion for criterion in criteria if not criterion.contrast]
    for criterion in [criterion for criterion in criteria if criterion.subgroup is None] or criteria:
        result = results.get((criterion.metric, criterion.subgroup))
        if not favours_model(trial, criterion) or (result is not None and not favours_model(trial, result)):
            yield f"The interval for the difference{describe_scope(criterion)} does not wholly favour the model arm."
            return
        if result is not None and result.reason:
            yield f"The interval for the difference cannot be relied on: {result.reason.rstrip('.')}."
            return
    # The allowance for missing or censored outcomes rests on predictions and columns that the plan chose.
    labels = {metric.label for metric in findings.metrics if metric.claim == "demonstrated_benefit"}
    textbook = [each for each in findings.sensitivity_analyses if each.kind in ("complete_cases", "censoring")]
    differences = [figure for each in textbook for figure in each.figures if figure.label in labels]
    if any(each.subgroup is None for each in criteria) and not all(favours_model(trial, each) for each in differences):
        yield "The difference favours the model arm only with the allowance for missing or censored outcomes."


_ALSO_NEEDS: dict[ClaimKind, Callable[[Study, Findings, list[JudgedCriterion]], Obstacles]] = {
    "modelled_utility": _utility,
    "demonstrated_benefit": _benefit,
}
