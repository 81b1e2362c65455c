"""Whether a report is approved: whether it has no shortfall against a standard.

A verdict says whether a plan's criteria were met. It cannot say whether they were enough. `judge` is the one function
that decides that, for the server, the commands, the MLflow gate and the client alike. It does no I/O.
"""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from foreseal.approval.baseline import baseline_shortfalls
from foreseal.approval.dossier import Dossier
from foreseal.approval.harmful_decisions import own_harm
from foreseal.approval.metric_kinds import is_of_model
from foreseal.approval.model_faults import model_faults
from foreseal.approval.requirements import unmet_requirements
from foreseal.approval.verdicts import verdict_shortfall
from foreseal.schema.evaluations import NoteView
from foreseal.schema.model_records import CurrentVerdict, Fault, RecordedEvaluation
from foreseal.schema.report import Report, WithheldLook
from foreseal.schema.standards import Shortfall, Standard

__all__ = ["Dossier", "Judgement", "awaited_evidence", "faults_of", "judge", "judge_statement", "lacking"]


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
    """Judges a report, or a plan by what is certain before its look, against the baseline and up to three standards.

    What the standards of the project, the dataset and the caller require all applies. Waivers come from one alone: the
    caller's if there is one, or else the project's, or else the dataset's. A dataset's do not apply if an author of the
    plan or the model's registrant held the data: nobody waives their own shortfalls.
    """
    waiving = standard or dossier.project_standard or (dossier.standard if dossier.held_apart else None)
    accepted = set(waiving.accept or []) if waiving else set()
    found = list(baseline_shortfalls(dossier, accepted))
    waived = [each for each in found if each.code in accepted or each.evaluation in accepted]
    shortfalls = [each for each in found if each not in waived]
    standards = [each for each in (dossier.project_standard, dossier.standard, standard) if each]
    for each in standards:
        shortfalls += [unmet for unmet in unmet_requirements(dossier, each) if unmet not in shortfalls]
    return Judgement(dossier.verdict, list(dict.fromkeys(each.name for each in standards)), shortfalls, waived)


def judge_statement(
    statement: Report | WithheldLook,
    record: Sequence[RecordedEvaluation] | None,
    standard: Standard | None = None,
    *,
    notes: Sequence[NoteView] = (),
    receipt_version: int | None = None,
) -> Judgement:
    """Judges what was signed, as it stands in the model's record. A withheld look's only shortfall is its verdict."""
    if isinstance(statement, Report):
        return judge(Dossier.of_report(statement, record, notes=notes, receipt_version=receipt_version), standard)
    verdict: CurrentVerdict = "retracted" if any(note.kind == "retraction" for note in notes) else statement.verdict
    return Judgement(verdict, [], [verdict_shortfall(verdict)], [])


def awaited_evidence(report: Report, *, waivers: bool = False) -> set[str]:
    """The codes of the report's shortfalls that another sample of patients could remove.

    Its own standards' `waivers` must not hide a try from whoever relies on a later report.
    """
    dossier = _alone(report)
    certain = _codes(replace(dossier, report=None, verdict=None, rows=None), waivers=waivers)
    unshown = {"weak_criteria", "no_better_than_chance", "concurrent_events", "harmful_decisions", "standard"}
    return _codes(dossier, waivers=waivers) & unshown - certain


def faults_of(report: Report, metrics: Collection[str] | None) -> list[Fault]:
    """The shortfalls that speak against the model, and not against this study alone, whoever has waived them.

    With `metrics`, only a failure on one of them counts at the sites, and harmful decisions do not count.
    """
    dossier = Dossier.of_report(report, [])
    asked = {each.metric for each in report.all_criteria if is_of_model(each.metric)}
    codes = {each.code for each in model_faults(dossier, asked if metrics is None else metrics)}
    codes |= {"harmful_decisions"} if metrics is None and own_harm(dossier) else set()
    return [each for each in get_args(Fault) if each in codes]


def lacking(report: Report, *, waivers: bool = False) -> set[str]:
    """The codes of a report's own shortfalls, and the claims that it does not support. Waived ones count by default."""
    unsupported = {name for name, claim in report.claims if claim.status != "supported"}
    return unsupported | _codes(_alone(report), waivers=waivers)


def _alone(report: Report) -> Dossier:
    """Without the model's record, and with the sign-offs that can only come afterwards."""
    return replace(Dossier.of_report(report, []), approvals=sys.maxsize)


def _codes(dossier: Dossier, *, waivers: bool = False) -> set[str]:
    judged = judge(dossier)
    return {each.code for each in (*judged.shortfalls, *([] if waivers else judged.waived))}
