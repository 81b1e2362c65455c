"""Whether a plan answers a failure that its model had with another calibration."""

from collections.abc import Collection, Iterable, Iterator

from foreseal.approval.dossier import are_as_strict, is_confident
from foreseal.approval.questions import allowances_of, question_of
from foreseal.schema.model_records import RecordedEvaluation, Threshold
from foreseal.schema.plans import Decision, Plan
from foreseal.schema.standards import Shortfall
from foreseal.wording import listed

_OR_ACCEPT = "If that study was of another use, a standard can accept its id."


def unanswered(plan: Plan, other: RecordedEvaluation, *, came_first: bool = True) -> Shortfall | None:
    """Only a failure that `came_first` can have been retested."""
    if other.failed_at and _acts_elsewhere(plan, other.failed_at, _acted_before(other)):
        detail = (
            f"This model's decisions missed a criterion in {other.evaluation}, with another calibration. "
            "This plan's own threshold or cutoff could undo the difference."
        )
        remedy = (
            f"Act at that study's threshold ({_in_words(other.failed_at)}), with its cutoff or none. If studies failed "
            "at several thresholds, act at one, and give each of the others a further analysis with criteria."
        )
    elif came_first and (lacking := _untested(plan, other)):
        detail = (
            f"With another calibration, this model failed in {other.evaluation}. "
            "This plan does not test whether that is mended."
        )
        remedy = f"Before unblinding, give the plan {lacking}."
    else:
        return None
    return Shortfall(
        code="earlier_failure", detail=detail, remedy=f"{remedy} {_OR_ACCEPT}", evaluation=other.evaluation
    )


def _untested(plan: Plan, other: RecordedEvaluation) -> str | None:
    """What the plan lacks, to show that another calibration has mended the other study's failure."""
    if other.missed is None:
        return None
    analyses = _analyses(plan, further=True)
    if other.failed_at:
        allowed = set(other.failed_with or ())
        alike = [each for each in analyses if allowed.issuperset(allowances_of(plan, each))]
        if _in_words(other.failed_at) not in _judged_at(alike, _acted_before(other)):
            added = sorted({name for each in analyses for name in allowances_of(plan, each)} - allowed)
            without = f" and without {listed(added)}" if added else ""
            at = _in_words(other.failed_at)
            return f"a decision at that study's threshold ({at}), in an analysis with criteria{without}"
    for wanted in other.missed:
        own = [
            asked
            for each in analyses
            if wanted.weighted or not each.design.weights
            for asked in each.criteria
            if is_confident(each.analysis, asked) and question_of(plan, each, asked) == wanted.question
        ]
        if not are_as_strict(own, wanted.at_least, wanted.at_most):
            criterion = f"the criterion '{wanted.id}' on {wanted.metric} of {other.plan}"
            weights = "" if wanted.weighted else ", and without weights"
            return f"{criterion}, at 95% and with the same bounds, subgroup and settings{weights}"
    return None


def acts_at(plan: Plan) -> list[Threshold]:
    """Where its primary analysis acts or, if that has no decision, where the further ones do."""
    decisions = (each.decision for each in _analyses(plan, further=not plan.decision))
    return list(dict.fromkeys(map(_cutoff, filter(None, decisions))))


def _acts_elsewhere(plan: Plan, failed_at: Threshold, acted_before: set[str]) -> bool:
    """Whether it is not judged where the other study failed, or acts where that one did not."""
    judged, acts = {*_judged_at(_analyses(plan, further=True), acted_before)}, {*map(_in_words, acts_at(plan))}
    return bool(judged) and (_in_words(failed_at) not in judged or not acts <= acted_before)


def _acted_before(other: RecordedEvaluation) -> set[str]:
    return {_in_words(each) for each in (other.failed_at, *(other.acted_at or ())) if each}


def _judged_at(analyses: Iterable[Plan], acted_before: Collection[str]) -> Iterator[str]:
    """A cutoff stands for its threshold only if the other study acted there too."""
    for each in analyses:
        if decision := each.decision:
            yield (cutoff := _in_words(_cutoff(decision)))
            if not decision.cutoff:
                yield from (_in_words(asked.threshold) for asked in each.criteria if asked.threshold)
            if decision.risk_threshold and cutoff in acted_before:
                yield _in_words(decision.risk_threshold)


def _analyses(plan: Plan, *, further: bool) -> list[Plan]:
    """Those that bear on the verdict."""
    return [plan, *(each for each in map(plan.varied, (further and plan.analyses) or []) if each.criteria)]


def _cutoff(decision: Decision) -> Threshold:
    return decision.cutoff or decision.risk_threshold or "per_patient"


def _in_words(threshold: Threshold) -> str:
    """Thresholds are the same if they read the same, as 0.3333 and a third do."""
    return "each patient's own" if isinstance(threshold, str) else f"{threshold:.4g}"
