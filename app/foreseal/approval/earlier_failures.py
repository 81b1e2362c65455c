"""The baseline's rule about a model's record: its failures, and its studies that decided nothing."""

from collections.abc import Collection, Iterator, Sequence

from foreseal.approval.dossier import Dossier
from foreseal.schema.model_records import WITHHELD, RecordedEvaluation
from foreseal.schema.standards import Shortfall
from foreseal.wording import listed

_MOST_UNDECIDED = 2


def earlier_failures(dossier: Dossier, accepted: Collection[str]) -> Iterator[Shortfall]:
    others = [
        each
        for each in dossier.record
        if not each.set_aside and each.plan != dossier.plan_id and dossier.plan_id not in each.follows
    ]
    for each in others:
        if each.finding == "failed":
            yield Shortfall(
                code="earlier_failure",
                detail=f"This model failed an interval criterion in {each.evaluation}.",
                remedy="If that data was wrong, its custodian can retract or correct the report. If that study was of "
                "another use, a standard can accept its id.",
                evaluation=each.evaluation,
            )
    undecided = _undecided_studies(dossier, others)
    if len(counting := [id for id in undecided if id not in accepted]) > _MOST_UNDECIDED:
        yield Shortfall(
            code="earlier_failure",
            detail=f"This model has {len(counting)} other studies that decided nothing: {listed(counting)}.",
            remedy="With so many tries, one may pass by chance. A standard can accept their ids.",
        )


def _undecided_studies(dossier: Dossier, others: Sequence[RecordedEvaluation]) -> list[str]:
    """An evaluation of each. Looks that already share one error rate are one study.

    Those are a plan and its corrections, a model's plans on one dataset, and the withheld looks at one dataset.
    """
    ended = {each.plan for each in dossier.record if each.verdict not in ("continue", None)}
    undecided = [
        each
        for each in others
        if each.finding == "undecided"
        and not (each.verdict in WITHHELD and each.dataset == dossier.plan.dataset)
        and not (each.verdict == "continue" and each.plan in ended)
    ]
    datasets = {each.plan: each.dataset for each in undecided}
    first = (each for each in undecided if each.dataset not in map(datasets.get, each.follows))
    return list({each.dataset if each.verdict in WITHHELD else each.plan: each.evaluation for each in first}.values())
