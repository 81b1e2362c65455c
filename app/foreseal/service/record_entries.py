"""What a model's record says of each of its evaluations. It is worked out from their histories, with no I/O."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Literal

from foreseal.approval import Dossier, awaited_evidence, faults_of
from foreseal.approval.attempts import asked_by
from foreseal.approval.harmful_decisions import harmful_uses
from foreseal.approval.metric_kinds import OF_RANKING, TRIAL
from foreseal.approval.trials import can_check_a_swap, shows_harm
from foreseal.integrity.exposure import NEVER
from foreseal.schema.model_keys import has_same_calibration, is_rescaled
from foreseal.schema.model_records import RecordedEvaluation
from foreseal.schema.report import Report, WithheldLook
from foreseal.service.attempt_bounds import missed_in_attempt
from foreseal.service.contradictions import contradicts, missed_criteria, misses
from foreseal.service.other_calibrations import with_failures_to_answer
from foreseal.store.histories import EvaluationHistory
from foreseal.store.tables import EvaluationRow, ModelRow, NoteRow

Reports = Mapping[str, Report | WithheldLook]


def record_entries(
    model: ModelRow,
    of_model: Sequence[EvaluationHistory],
    on_its_trials: Sequence[EvaluationHistory],
    models: Mapping[str, ModelRow],
    reports: Reports,
    departed: Mapping[str, int],
    registrants: set[str],
) -> dict[str, RecordedEvaluation]:
    """By evaluation. `departed` has the entry at which each rejecting reviewer was revoked, if they were."""
    interested = _interested(of_model, registrants)
    harmful = {
        each.row.id: _of_harm(each, _is_set_aside(each, reports, interested))
        for each in on_its_trials
        if isinstance(report := reports.get(each.row.id), Report) and shows_harm(report)
    }
    shared = {each.row.id: _unchanged(models[each.row.model], model) for each in of_model}
    own = {each.row.id: _recorded(each, reports, of_model, interested, departed, shared) for each in of_model}
    return harmful | with_failures_to_answer(own, model, of_model, models, reports)


def _entry(evaluation: EvaluationHistory) -> partial[RecordedEvaluation]:
    """With the fields that say which evaluation it is."""
    row = evaluation.row
    return partial(
        RecordedEvaluation,
        evaluation=row.id,
        verdict=evaluation.verdict,
        plan=row.plan,
        model=row.model,
        dataset=row.dataset,
        unblinded_at=row.time,
    )


def _of_harm(evaluation: EvaluationHistory, set_aside: bool) -> RecordedEvaluation:
    """Harm is the fault of the model that was tried, in whichever model's report it shows."""
    return _entry(evaluation)(
        finding="failed", fault="harm", related=True, on_its_trial=True, set_aside=set_aside, follows=[]
    )


def _is_set_aside(evaluation: EvaluationHistory, reports: Reports, interested: Collection[str]) -> bool:
    # A correction takes a report's place only once it has a report of its own, and until it is undone.
    replacement = None if evaluation.has_current_outcomes else evaluation.corrected_by
    correction = replacement and evaluation.dataset.correction_for(replacement)
    if correction and correction.swapped and isinstance(report := reports.get(evaluation.row.id), Report):
        replacement = None if shows_harm(report) and not can_check_a_swap(report) else replacement
    acts: list[NoteRow | EvaluationRow] = [
        *evaluation.retractions,
        *([replacement] if replacement and replacement.id in reports else []),
    ]
    return any(not evaluation.is_by_the_analysts(act) and act.principal not in interested for act in acts)


def _interested(of_model: Sequence[EvaluationHistory], registrants: set[str]) -> set[str]:
    """Those who gain by the model's approval: whoever registered it, wrote a plan for it or unblinded one."""
    unblinders = {look.principal for each in of_model for look in each.plan.looks}
    return registrants.union(unblinders, *(each.plan.authors for each in of_model))


def _recorded(
    evaluation: EvaluationHistory,
    reports: Reports,
    of_model: Sequence[EvaluationHistory],
    interested: Collection[str],
    departed: Mapping[str, int],
    shared: Mapping[str, Collection[str] | None],
) -> RecordedEvaluation:
    """`shared` has, for each evaluation, the metrics that are unchanged between its model and this one."""
    row, report, unchanged = evaluation.row, reports.get(evaluation.row.id), shared[evaluation.row.id]
    finding, fault = report and _finding(report, unchanged), None
    faults = faults_of(report, unchanged) if isinstance(report, Report) else []
    if isinstance(report, WithheldLook) and report.verdict == "not_passed":
        standing = (each.row.id for each in of_model if not _is_set_aside(each, reports, interested))
        opened = ((full, shared[id]) for id in standing if isinstance(full := reports.get(id), Report))
        missed = ((each.metric, same) for full, same in opened for _, each, _ in missed_in_attempt(report, full))
        if any(same is None or metric in same for metric, same in missed):
            finding = "failed"
    if faults and finding != "failed":
        finding, fault = "failed", faults.pop(0)
    # A lax plan can show how a strict one would do, which is then run only where it will be met.
    if finding == "met" and set(row.circumstances.left_waiting or ()) - {each.plan.id for each in of_model}:
        finding = "undecided"
    if finding == "met" and evaluation.verdict == "superseded" and not evaluation.corrected_by:
        finding = "undecided"  # nobody has asked what the corrected outcomes would show
    # Under a lax plan, the real test is the baseline's, and each miss of that is a try too.
    not_shown = None
    if finding in ("met", None) and isinstance(report, Report) and report.verdict == "met":
        not_shown = sorted(awaited_evidence(report)) or None
    follows = _follows(evaluation, of_model)
    followed = (each for each in of_model if each.plan.id in follows and not each.corrected_by)
    uses = harmful_uses(Dossier.of_report(report, [])) if isinstance(report, Report) and unchanged is None else []
    is_attempt = evaluation.signed_verdict == "not_passed"
    return _entry(evaluation)(
        finding="undecided" if not_shown else finding,
        not_shown=not_shown,
        fault=fault,
        further_faults=faults or None,
        harmful_uses=uses or None,
        retracted_by_custodian=(evaluation.is_retracted_by_custodian and not is_attempt) or None,
        related=unchanged is not None or None,
        set_aside=_is_set_aside(evaluation, reports, interested),
        rejected=_rejected(evaluation, of_model, departed) or None,
        follows=follows,
        mends=row.circumstances.forerunners or None,
        contradicts=(_contradicted(report, followed, reports) or None) if isinstance(report, Report) else None,
        asked=asked_by(report.plan) if report and is_attempt else None,
        restored=evaluation.dataset.awaits_confirmation or None,
    )


def _rejected(
    evaluation: EvaluationHistory, of_model: Sequence[EvaluationHistory], departed: Mapping[str, int]
) -> bool:
    """A rejection covers the model's other reports on the same patients too, so no correction or copy escapes it.

    The same reviewer lifts it from one of those by approving that one afterwards. Once they have been revoked, any
    other reviewer can.
    """

    def stances(each: EvaluationHistory) -> dict[str, NoteRow]:
        return {note.principal: note for note in each.signoffs}

    def same_patients(each: EvaluationHistory) -> bool:
        beside = (
            first.plan.id in (*_follows(second, of_model), *(second.row.circumstances.alongside or ()))
            for first, second in ((each, evaluation), (evaluation, each))
        )
        return any(beside) or each.row.dataset == evaluation.row.dataset

    approved = {reviewer: note.entry for reviewer, note in stances(evaluation).items() if note.kind == "approve"}
    approved |= {reviewer: NEVER for reviewer, entry in departed.items() if entry < max(approved.values(), default=-1)}
    return any(
        note.kind == "reject" and note.entry > approved.get(reviewer, -1)
        for each in of_model
        if each.signoffs and same_patients(each)
        for reviewer, note in stances(each).items()
    )


def _follows(evaluation: EvaluationHistory, of_model: Sequence[EvaluationHistory]) -> list[str]:
    """The model's earlier plans on the same patients. One that was still waiting must go on to analyse them."""
    row, registered = evaluation.row, evaluation.plan.versions[0].entry
    if row.circumstances.follows is None:  # release 0.1.0 did not record it
        on_dataset = {each.plan.id: each.plan for each in of_model if each.row.dataset == row.dataset}
        return sorted(id for id, plan in on_dataset.items() if plan.versions[0].entry < registered)
    elsewhere = {
        each.plan.id
        for each in of_model
        if each.plan.looks[0].entry > evaluation.plan.looks[0].entry
        and row.plan not in (each.plan.looks[-1].circumstances.precedes or [])
    }
    return sorted(set(row.circumstances.follows) - elsewhere)


def _contradicted(later: Report, earlier: Iterable[EvaluationHistory], reports: Reports) -> list[str]:
    """The plans of those evaluations that the report contradicts."""
    found = (reports.get(each.row.id) for each in earlier)
    return sorted({each.plan_id for each in found if isinstance(each, Report) and contradicts(later, each)})


def _finding(
    result: Report | WithheldLook, unchanged: Collection[str] | None
) -> Literal["met", "failed", "undecided"] | None:
    """A related model's evaluation speaks of this one only in the metrics that are `unchanged` between the two."""
    if isinstance(result, WithheldLook):
        return "undecided"
    criteria = [each for each in result.all_criteria if unchanged is None or each.metric in unchanged]
    at_chance = any(each.id == "better_than_chance" and each.status != "met" for each in result.baseline or [])
    chance = (each for each in result.baseline or [] if each.id == "better_than_chance")
    missed = [each for analysis in result.all_analyses for each in missed_criteria(analysis)]
    missed += [each for each in chance if each.status == "not_met"]
    missed = [each for each in missed if unchanged is None or each.metric in unchanged]
    if any(each.rule == "interval" or ((at_chance or each.metric in TRIAL) and misses(each, each)) for each in missed):
        return "failed"
    if unchanged is not None:
        return "undecided" if at_chance or any(each.status != "met" for each in criteria) else None
    return "met" if result.verdict == "met" else "undecided"


def _unchanged(first: ModelRow, second: ModelRow) -> frozenset[str] | None:
    """The metrics that two models of one family share. None stands for all, where they are the same model."""
    lines = [each.frozen.lineage and each.frozen.lineage.overall for each in (first, second)]
    if has_same_calibration(first.frozen, second.frozen) or first.identity == second.identity:
        return None
    slopes = {line.slope if line else 1 for line in lines}
    has_same_slope = len(slopes) == 1 and not is_rescaled(first.frozen, second.frozen)
    return OF_RANKING | TRIAL | ({"calibration_slope"} if has_same_slope else set())
