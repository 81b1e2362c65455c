"""Whether a report is approved: whether it has no shortfall against a standard.

A verdict says whether a plan's criteria were met. It cannot say whether they were enough. `judge` is the one function
that decides that, for the server, the commands, the MLflow gate and the client alike. It does no I/O.
"""

from dataclasses import dataclass

from foreseal.approval.baseline import baseline_shortfalls
from foreseal.approval.dossier import Dossier
from foreseal.approval.requirements import unmet_requirements
from foreseal.schema.model_records import CurrentVerdict
from foreseal.schema.standards import Shortfall, Standard

__all__ = ["Dossier", "Judgement", "judge"]


@dataclass(frozen=True)
class Judgement:
    verdict: CurrentVerdict | None
    """None before the look."""
    standards: list[str]
    """The names of those that were applied besides the baseline."""
    shortfalls: list[Shortfall]
    waived: list[Shortfall]
    """Shortfalls against the baseline that the standard accepts."""


def judge(dossier: Dossier, standard: Standard | None = None) -> Judgement:
    """Judges a report, or a plan by what is certain before its look, against the baseline and up to two standards.

    What the dataset's standard requires always applies, and so does what the caller's `standard` requires. Waivers come
    from the caller's standard if there is one. Otherwise they come from the dataset's, unless an author of the plan
    held the data: nobody waives their own shortfalls.
    """
    waiving = standard or (dossier.standard if dossier.separate_custodian else None)
    accepted = set(waiving.accept or []) if waiving else set()
    found = list(baseline_shortfalls(dossier, accepted))
    waived = [each for each in found if each.code in accepted or each.evaluation in accepted]
    shortfalls = [each for each in found if each not in waived]
    standards = [each for each in (dossier.standard, standard) if each]
    for each in standards:
        shortfalls += [unmet for unmet in unmet_requirements(dossier, each) if unmet not in shortfalls]
    return Judgement(dossier.verdict, list(dict.fromkeys(each.name for each in standards)), shortfalls, waived)
