"""The baseline's rule about a model's record: its failures, and its studies that decided nothing."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from foreseal.approval.attempts import dropped_criteria
from foreseal.approval.dossier import Dossier
from foreseal.approval.harmful_decisions import uses_of
from foreseal.approval.other_calibrations import unanswered
from foreseal.schema.model_records import WITHHELD, RecordedEvaluation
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
    own, uses = dossier.report and dossier.report.evaluation, set(uses_of(dossier.plan))
    earlier = {each.plan for each in takewhile(lambda each: each.evaluation != own, dossier.record)}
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
                "another use, a standard can accept its id. Otherwise the model needs mending: another calibration if "
                "that alone failed, or else a new fit. Any weights_sha256 must cover what was mended.",
                evaluation=each.evaluation,
            )
        elif not follows and (shortfall := unanswered(dossier, each, came_first=each.plan in earlier)):
            yield shortfall
    yield from filter(None, (unanswered(dossier, each) for each in dossier.record if each.fitted))
    yield from filter(None, (dropped_criteria(dossier, each) for each in others if each.plan in earlier))
    yield from _contradictions(dossier, others)
    yield from _no_longer_standing(dossier)
    # A later plan that went first was a try like any other, since the analyst could stop at whichever was met.
    before = takewhile(lambda each: each.plan != dossier.plan_id, dossier.record)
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
