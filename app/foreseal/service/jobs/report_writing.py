"""Putting a report together: the computed findings, and what the stored facts say around them."""

from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version as installed_version
from itertools import takewhile

from foreseal.approval import lacking
from foreseal.approval.trials import can_check_a_swap
from foreseal.attest.entries import read_entry
from foreseal.engine.claims.conclusion import conclude
from foreseal.integrity.checks import after_unblinding
from foreseal.schema.access import SYSTEM
from foreseal.schema.log import Entry
from foreseal.schema.report import Corrected, Event, Override, Report, require_full
from foreseal.service.deployment import Deployment
from foreseal.service.jobs.computation import Compute
from foreseal.service.jobs.custody import blinding_after_look
from foreseal.service.jobs.withholding import series_of
from foreseal.service.model_records import abridged_reports, record_of
from foreseal.service.protocol.plan_views import amendments
from foreseal.service.review.lost_unblindings import trace_of
from foreseal.service.review.plan_content import of_same_model
from foreseal.service.review.references import PlanReferences, references_of
from foreseal.service.review.retractions import inherits_retraction
from foreseal.store.histories import EvaluationHistory
from foreseal.store.queries import Facts
from foreseal.store.tables import CorrectionRow

_STILL_RETRACTED = (
    "It takes the place of a retracted report. A correction changes no prediction or arm, and adds no outcome. If it "
    "has mended all that was wrong, the custodian lifts the retraction by correcting this report with a reason alone."
)


def open_outcomes(deployment: Deployment, evaluation: EvaluationHistory, correction: CorrectionRow | None) -> bytes:
    """Outcome values for analysis. It takes a committed unblinding, and first marks it in storage against a restore."""
    deployment.markers.write(deployment.log.entry(evaluation.row.entry), trace_of(deployment, evaluation))
    sealed = correction or evaluation.dataset.outcomes
    assert sealed is not None and sealed.sealed_blob is not None
    return deployment.blobs.read(sealed.sealed_blob)


def write_report(deployment: Deployment, evaluation: EvaluationHistory, compute: Compute) -> Report:
    look, correction = evaluation.row.circumstances.look, evaluation.dataset.correction_for(evaluation.row)
    report, overrides = _report_on(deployment, evaluation, correction, compute), []
    if report.verdict == "met":
        overrides, exempt = [*(evaluation.row.circumstances.overrides or [])], _last_exempt(evaluation, report)
        replaced = _replaced(deployment, evaluation)
        before = [] if exempt is correction else _reports_since(deployment, evaluation, exempt, replaced, compute)
        if before and set().union(*map(lacking, before)) - lacking(report) - {"overridden"}:
            detail = "Before the outcomes were corrected, the plan was not met, or its results showed less."
            overrides.append(Override(kind="correction", detail=detail))
        elif any(each.is_by_the_analysts(note) for each in replaced for note in each.retractions):
            overrides.append(
                Override(kind="correction", detail="It takes the place of a report that its author retracted.")
            )
        elif inherits_retraction(deployment.facts(SYSTEM), evaluation):
            overrides.append(Override(kind="correction", detail=_STILL_RETRACTED))

    failed = any(check.status == "failed" for check in report.integrity)
    verdict = "not_independent" if overrides or failed else report.verdict
    series = series_of(deployment, evaluation, verdict, report.look)
    return report.model_copy(
        update={
            "verdict": verdict,
            "overrides": overrides or None,
            "stages": series if look.stage else None,
            "attempts": series if look.attempt else None,
        }
    )


def _report_on(
    deployment: Deployment, evaluation: EvaluationHistory, correction: CorrectionRow | None, compute: Compute
) -> Report:
    """On the outcomes of that correction, or else the first ones. It knows nothing of overrides or earlier looks."""
    facts, row, then = deployment.facts(SYSTEM), evaluation.row, evaluation.row.circumstances
    references = references_of(facts, evaluation.plan.current.document)
    entries = _entries(facts, evaluation, references)
    # A restore by release 0.1.0 replayed nothing, and its entry does not say so.
    restored = any(
        each.type == "database_restored" and each.details.get("losses_unknown", True) for each in entries.values()
    )
    dataset = references.study.dataset
    dataset = dataset.model_copy(update={"outcome": correction.outcome}) if correction else dataset
    study = references.study.model_copy(update={"dataset": dataset, "share": then.look})
    computed = compute(study, deployment.blobs.read(row.input_blob), open_outcomes(deployment, evaluation, correction))
    look = then.look.model_copy(update={"mix_changed": computed.mix_changed})
    integrity = after_unblinding(then.integrity, computed.dated_after_outcome)
    blinding = blinding_after_look(deployment, evaluation)
    conclusion = conclude(
        study,
        computed.findings,
        computed.sample,
        integrity=integrity,
        blinding=blinding,
        look=look,
        restored=restored,
        further=computed.further,
    )
    history = takewhile(lambda each: each.evaluation != row.id, record_of(deployment, references.model, row.project))
    return Report(
        **dict(computed.findings),
        evaluation=row.id,
        origin=deployment.log.origin,
        issued_at=datetime.now(UTC),
        verdict=conclusion.verdict,
        criteria_verdict=conclusion.criteria_verdict,
        claims=conclusion.claims,
        integrity=integrity,
        sample=computed.sample,
        characteristics=computed.characteristics,
        analyses=computed.further or None,
        blinding=blinding,
        plan=references.plan,
        plan_id=row.plan,
        plan_version=row.plan_version,
        amendments=amendments(evaluation.plan.versions),
        other_plans=then.other_plans,
        look=look,
        model_history=list(history),
        standard=references.study.dataset.standard,
        project_standard=then.project_standard,
        correction=correction and _corrected(facts, evaluation, correction),
        declarations=then.declarations,
        model=references.model.frozen,
        comparator_model=references.comparator and references.comparator.frozen,
        data=then.data,
        timeline=_timeline(facts, entries),
        software=_software(),
    )


def _last_exempt(evaluation: EvaluationHistory, report: Report) -> CorrectionRow | None:
    """The latest outcomes, up to the evaluation's own, on which a `met` needs no override. None stands for the first.

    Those are the first outcomes, which someone who is no author of the plan may put back or swap the event level of.
    """
    is_scored = can_check_a_swap(report)
    earlier = [each for each in evaluation.dataset.corrections if each.entry <= (evaluation.row.correction or -1)]
    by_others = [each for each in earlier if each.principal not in evaluation.plan.authors]
    return next((each for each in reversed(by_others) if each.version is None or (each.swapped and is_scored)), None)


def _reports_since(
    deployment: Deployment,
    evaluation: EvaluationHistory,
    exempt: CorrectionRow | None,
    replaced: list[EvaluationHistory],
    compute: Compute,
) -> list[Report]:
    """What the plan shows on the exempt outcomes, and the reports that it had on later ones."""
    later = [each for each in replaced if (each.row.correction or -1) > (exempt.entry if exempt else -1)]
    issued = map(require_full, abridged_reports(deployment, later).values())
    return [*issued, _report_on(deployment, evaluation, exempt, compute)]


def _replaced(deployment: Deployment, evaluation: EvaluationHistory) -> list[EvaluationHistory]:
    """The earlier reports on the same look: the plan's own, and those of its copies, which are the same test."""
    own, exposure = evaluation.plan, deployment.exposure
    plans = [each for each in exposure.plans_on([evaluation.row.dataset]) if each.evaluations and not each.is_withheld]
    if any(each.id != own.id for each in plans):
        model = exposure.models([evaluation.row.model])[evaluation.row.model]
        plans = [each for each, is_copy in of_same_model(exposure, own.current.document, model, plans) if is_copy]
    earlier = (
        row for plan in plans for row in plan.evaluations if plan.looks[-1].entry <= row.entry < evaluation.row.entry
    )
    return [deployment.facts(SYSTEM).evaluations.get(row.id) for row in earlier]


def _corrected(facts: Facts, evaluation: EvaluationHistory, correction: CorrectionRow) -> Corrected:
    of = evaluation.row.corrects
    return Corrected(
        of=of,
        outcomes_changed=correction.outcomes_changed,
        verdict_before=facts.evaluations.get(of).signed_verdict if of else None,
        reason=correction.reason,
        corrected_by=correction.principal,
    )


def _entries(facts: Facts, evaluation: EvaluationHistory, references: PlanReferences) -> dict[int, Entry]:
    row, dataset = evaluation.row, evaluation.dataset
    files = [each.file for each in dataset.attachments] + [each.file for each in dataset.corrections]
    files += filter(None, [references.predictions_file, references.model.development_file])
    subjects = [*(each.id for each in evaluation.plan.evaluations), row.plan, row.dataset, *references.models, *files]
    return {each.position: read_entry(each.position, each.leaf) for each in facts.log.timeline(subjects, row.entry)}


def _timeline(facts: Facts, entries: dict[int, Entry]) -> list[Event]:
    names = {each.id: each.name for each in facts.principals.among({entry.principal for entry in entries.values()})}
    return [
        Event(
            index=index,
            type=entry.type,
            time=entry.time,
            principal=names.get(entry.principal, entry.principal),
            subject=entry.subject,
        )
        for index, entry in entries.items()
    ]


@cache
def _software() -> dict[str, str]:
    return {name: installed_version(name) for name in ("foreseal", "numpy", "scipy", "polars")}
