"""The baseline's rule about a model's record: its failures, and its studies that decided nothing."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from foreseal.approval.dossier import Dossier, are_as_strict, is_confident
from foreseal.approval.harmful_decisions import uses_of
from foreseal.approval.questions import question_of
from foreseal.schema.model_records import WITHHELD, RecordedEvaluation, Threshold
from foreseal.schema.plans import Decision, Plan
from foreseal.schema.standards import Shortfall
from foreseal.wording import listed

_MOST_UNDECIDED = 2
_FAILURES = {
    None: "An interval shows that this model missed a criterion",
    "site_failure": "This model failed an interval criterion at half of the sites, or of their patients,",
    "harm": "A randomised trial showed that patients did worse with this model",
    "harmful_decisions": "Acting on this model was clearly worse than treating all or treating none",
    "implausible": "This model's predictions were as good as a copy of the outcome",
}


def earlier_failures(dossier: Dossier, accepted: Collection[str]) -> Iterator[Shortfall]:
    others = [each for each in dossier.record if not each.set_aside and each.plan != dossier.plan_id]
    counting = [each for each in others if dossier.plan_id not in each.follows]
    before = list(takewhile(lambda each: each.plan != dossier.plan_id, dossier.record))
    uses, earlier = set(uses_of(dossier.plan)), {each.plan for each in before}
    for each in others:
        follows = dossier.plan_id in each.follows
        causes = [each.fault, *(each.further_faults or ())] if each.finding == "failed" else []
        causes += ["harmful_decisions"] if uses.intersection(each.harmful_uses or ()) else []
        # Harm is no stricter bound that a later plan chose, so the order of the plans does not excuse it.
        if causes := [cause for cause in causes if cause not in accepted and (cause == "harm" or not follows)]:
            yield Shortfall(
                code="earlier_failure",
                detail=f"{_FAILURES[causes[0]]} in {each.evaluation}.",
                remedy="If that data was wrong, its custodian can retract or correct the report. If that study was of "
                "another use, a standard can accept its id.",
                evaluation=each.evaluation,
            )
        elif follows or each.plan not in earlier:  # a later variant's failure is not this calibration's
            continue
        elif each.failed_at and _acts_elsewhere(dossier.plan, each.failed_at, each.acted_at or []):
            yield Shortfall(
                code="earlier_failure",
                detail=f"This model's decisions missed a criterion in {each.evaluation}, with another calibration. "
                "This plan's own threshold or cutoff could undo the difference.",
                remedy=f"Act at that study's threshold ({_in_words(each.failed_at)}), without a cutoff. If that study "
                "was of another use, a standard can accept its id.",
                evaluation=each.evaluation,
            )
        elif lacking := untested(dossier.plan, each):
            yield Shortfall(
                code="earlier_failure",
                detail=f"With another calibration, this model failed in {each.evaluation}. This plan does not test "
                "whether that is mended.",
                remedy=f"Before unblinding, give the plan {lacking}. If that study was of another use, a standard can "
                "accept its id.",
                evaluation=each.evaluation,
            )
    yield from _contradictions(dossier, others)
    yield from _no_longer_standing(dossier)
    # A later plan that went first was a try like any other, since the analyst could stop at whichever was met.
    ahead = [each for each in before if dossier.plan_id in each.follows and not each.set_aside]
    tries = [
        each for each in counting if each.finding == "undecided" or (each.fault in accepted and each.verdict != "met")
    ]
    tries += [each for each in ahead if each.finding in ("undecided", "failed")]
    tries = [each for each in tries if not (each.not_shown and set(each.not_shown).issubset(accepted))]
    if len(undecided := [id for id in _undecided_studies(dossier, tries) if id not in accepted]) > _MOST_UNDECIDED:
        yield Shortfall(
            code="earlier_failure",
            detail=f"This model has {len(undecided)} other studies that decided nothing: {listed(undecided)}.",
            remedy="With so many tries, one may pass by chance. A standard can accept their ids.",
        )


def _contradictions(dossier: Dossier, others: Sequence[RecordedEvaluation]) -> Iterator[Shortfall]:
    """Whoever mends a file seldom runs all of the model's plans on it again, so one contradiction covers them all."""
    beside = {each.plan for each in others if each.dataset == dossier.plan.dataset} - set(dossier.mends)
    for each in others:
        if {dossier.plan_id, *beside}.intersection(each.contradicts or ()):
            yield Shortfall(
                code="earlier_failure",
                detail=f"On other data for the same patients, {each.evaluation} contradicts what this dataset showed.",
                remedy="Find out which data is right. If it is this report's, a standard can accept the other's id.",
                evaluation=each.evaluation,
            )


def untested(plan: Plan, other: RecordedEvaluation) -> str | None:
    """What the plan lacks, to show that another calibration has mended the other study's failure."""
    if other.missed is not None and other.failed_at and not acts_at(plan):
        return f"a decision at that study's threshold ({_in_words(other.failed_at)})"
    if not other.missed:
        return None
    own = [
        (question_of(each, asked), asked)
        for each in _analyses(plan, further=True)
        for asked in each.criteria
        if is_confident(each.analysis, asked)
    ]
    for wanted in other.missed:
        alike = [asked for question, asked in own if question == wanted.question]
        if not are_as_strict(alike, wanted.at_least, wanted.at_most):
            return f"that study's criterion '{wanted.id}' on {wanted.metric}, with the same subgroup and settings"
    return None


def acts_at(plan: Plan) -> list[Threshold]:
    """Where its primary analysis acts or, if that has no decision, where the further ones do."""
    decisions = (each.decision for each in _analyses(plan, further=not plan.decision))
    return list(dict.fromkeys(map(_cutoff, filter(None, decisions))))


def _acts_elsewhere(plan: Plan, failed_at: Threshold, acted_at: Sequence[Threshold]) -> bool:
    """Whether it is not judged where the other study failed, or acts where that one did not."""
    judged_at: list[Threshold] = []
    for each in _analyses(plan, further=True):
        if decision := each.decision:
            asked = [] if decision.cutoff else [asked.threshold for asked in each.criteria if asked.threshold]
            judged_at += [_cutoff(decision), *asked]
    judged, acts, before = ({*map(_in_words, each)} for each in (judged_at, acts_at(plan), [failed_at, *acted_at]))
    return bool(judged) and (_in_words(failed_at) not in judged or not acts <= before)


def _analyses(plan: Plan, *, further: bool) -> list[Plan]:
    return [plan, *map(plan.varied, (further and plan.analyses) or [])]


def _cutoff(decision: Decision) -> Threshold:
    return decision.cutoff or decision.risk_threshold or "per_patient"


def _in_words(threshold: Threshold) -> str:
    """Thresholds are the same if they read the same, as 0.3333 and a third do."""
    return "each patient's own" if isinstance(threshold, str) else f"{threshold:.4g}"


def _no_longer_standing(dossier: Dossier) -> Iterator[Shortfall]:
    """A custodian who finds the data wrong often acts on only one of the model's reports on it."""
    latest = {each.plan: each for each in dossier.record if each.dataset == dossier.plan.dataset}
    if (own := latest.pop(dossier.plan_id or "", None)) and own.verdict in ("retracted", "superseded"):
        return
    corrected = dossier.report is None or dossier.report.correction
    stages = [] if corrected else [each for each in dossier.record if each.plan == dossier.plan_id]
    replaced = {each.plan for each in dossier.record if each.verdict == "superseded"}
    for each in (*stages, *(each for each in latest.values() if each.plan not in dossier.mends)):
        undone = each.verdict == "superseded" or (each.verdict == "inconclusive" and each.plan in replaced)
        retracted = each.retracted_by_custodian or (each in stages and each.verdict == "retracted")
        if retracted or (undone and own and each.plan in own.follows):
            yield Shortfall(
                code="earlier_failure",
                detail=f"This model's report {each.evaluation}, on the same dataset, was {each.verdict}.",
                remedy="If what was wrong does not touch this study, a standard can accept its id. If it ought to "
                "stand, the custodian can renew it by correcting its plan's last report.",
                evaluation=each.evaluation,
            )


def _undecided_studies(dossier: Dossier, tries: Sequence[RecordedEvaluation]) -> list[str]:
    """An evaluation of each. Looks that already share one error rate are one study.

    Those are a plan and its corrections, a model's plans on one dataset, and the withheld looks at one dataset.
    """
    ended = {each.plan for each in dossier.record if each.verdict not in ("continue", None)}
    undecided = [
        each
        for each in tries
        if not (each.verdict in WITHHELD and each.dataset == dossier.plan.dataset)
        and not (each.verdict == "continue" and each.plan in ended)
    ]
    datasets = {each.plan: each.dataset for each in undecided}
    first = (each for each in undecided if each.dataset not in map(datasets.get, each.follows))
    return list({each.dataset if each.verdict in WITHHELD else each.plan: each.evaluation for each in first}.values())
