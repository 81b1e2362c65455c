"""A custodian's correction: the same frozen plan, patients and predictions, with other outcomes.

The corrected values are stored row for row with those that were sealed first, so every plan's analysis set still fits
them. They become the dataset's outcomes from then on, which supersedes each report on the old ones. The same goes for
the custodian's other datasets that read this outcome from the same files.
"""

from pydantic import ValidationError

from foreseal.integrity.checks import as_overrides
from foreseal.schema.access import Caller
from foreseal.schema.base import digest
from foreseal.schema.datasets import Columns, Dataset, Outcome
from foreseal.schema.errors import BadData, Conflict, Invalid, ReportPending, Unavailable, Withheld
from foreseal.schema.evaluations import Correction, EvaluationView
from foreseal.schema.faults import describe_faults
from foreseal.schema.matching import name_key
from foreseal.schema.model_records import WITHHELD
from foreseal.schema.report import Check
from foreseal.service.cohorts import memory_for
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.datasets import refuse_unsealing
from foreseal.service.protocol.evaluations import get_evaluation
from foreseal.service.protocol.files import named_file
from foreseal.service.protocol.unblinding import record_unblinding
from foreseal.service.reading import StoredOutcomes, read_cohort, read_outcomes
from foreseal.service.review.corrected_exposure import checks_after_correction
from foreseal.service.review.outcome_facts import StoredCohort
from foreseal.service.review.overlapping_cohorts import retry_on_conflict
from foreseal.service.review.retractions import retraction_stands
from foreseal.service.review.same_file import with_same_outcomes
from foreseal.service.review.snapshot import corrected_data
from foreseal.store.histories import DatasetHistory, EvaluationHistory
from foreseal.store.ids import new_id
from foreseal.store.queries import Facts
from foreseal.store.tables import CorrectionRow, EvaluationRow, FileRow
from foreseal.tables.ids import id_frame
from foreseal.wording import counted


def correct(deployment: Deployment, caller: Caller, id: str, request: Correction) -> tuple[EvaluationView, bool]:
    """The evaluation that replaces this one, and whether this request began it."""
    facts = deployment.facts(caller)
    old = facts.evaluations.get(id)
    dataset, last = old.dataset, old.dataset.last_correction
    caller.require_own("custodian", dataset.row)
    facts.files.refuse_erased(dataset.row.id)
    if old.signed_verdict is None:
        raise ReportPending("The evaluation has no report yet, so there is nothing to correct.")
    if old.signed_verdict in WITHHELD:
        raise Withheld(
            "A withheld look cannot be corrected. Correct the full report that ends its study. An analyst can get that "
            "now by evaluating with 'final': the same plan if it is staged, or a further plan on a holdout that has "
            "attempts left. Otherwise retract this look and mend the study in a new dataset."
        )
    assert dataset.cohort and dataset.outcomes and dataset.outcomes.sealed_blob

    first_file = dataset.files[dataset.outcomes.file]
    file = dataset.files[last.file] if last else first_file
    if dataset.outcomes.batch and not (last or request.file):
        raise Invalid("file: the outcomes came in batches, so give one file with the outcomes of all the patients.")
    file = named_file(deployment, caller, "file", request.file) if request.file else file
    document = _with_outcome(dataset, request.outcome or (last.outcome if last else dataset.row.document.outcome))
    as_at_first = (file.sha256, document.outcome) == (first_file.sha256, dataset.row.document.outcome)
    version = None if as_at_first else digest([file.sha256, digest(document.outcome)])
    if same := _corrected_before(facts, old, version, request):
        return get_evaluation(deployment, caller, same), False

    cohort, replaced = StoredCohort(deployment, dataset, dataset.cohort), dataset.correction_for(old.row)
    with memory_for(document, dataset.cohort):
        read = _read(deployment, cohort, document, file)
        aligned = cohort.align(read, replaced.sealed_blob if replaced else dataset.outcomes.sealed_blob)
        if aligned.left_out and version != (last and last.version):
            raise BadData(
                f"the corrected file has an outcome for {counted(aligned.left_out, 'row')} of the cohort that had "
                "none, and a correction cannot add any. Retract the report and mend the study in a new dataset, or "
                "leave them blank"
            )
        checks = retry_on_conflict(lambda: checks_after_correction(deployment, old, aligned.sealed))
    copies = [] if version == (last and last.version) else _copies(deployment, caller, dataset.row.id)
    with deployment.blobs.staging() as staging:
        correction, *others = (
            CorrectionRow(
                dataset=each,
                file=file.id,
                outcome=document.outcome,
                sealed_blob=staging.put(aligned.sealed, scope=each),
                version=version,
                outcomes_changed=aligned.changed,
                swapped=int(aligned.swapped and (file.sha256 == first_file.sha256 or bool(dataset.outcomes.batch))),
                reason=request.reason,
            )
            for each in (dataset.row.id, *copies)
        )
        with deployment.log.writing(caller) as writing:
            if same := _corrected_before(facts, facts.evaluations.get(id), version, request):
                return get_evaluation(deployment, caller, same), False
            facts.files.refuse_erased(dataset.row.id, file.id)
            refuse_unsealing(deployment, dataset.row.id, document, file.sha256)
            if copies and not set(copies) <= set(_copies(deployment, caller, dataset.row.id)):
                raise Unavailable("Another dataset on this file changed while it was read. Send the request again.")
            staging.keep(writing.session)
            for each in (correction, *others):
                writing.record(each, "outcomes_corrected", each.dataset, file=file.id, evaluation=id)
            holders = {caller.id, *(upload.principal for upload in deployment.exposure.uploads([file.sha256]))}
            row = _replacement(old, correction, file, checks, by_author=not holders.isdisjoint(old.plan.authors))
            record_unblinding(deployment, writing, row, old.plan.current, facts.models.get(row.model).row)
    deployment.queue.wake()
    return get_evaluation(deployment, caller, row.id), True


def _copies(deployment: Deployment, caller: Caller, id: str) -> list[str]:
    others = with_same_outcomes(deployment, deployment.facts(caller).datasets.get(id))
    return [each.row.id for each in others if caller.owns("custodian", each.row)]


def _with_outcome(dataset: DatasetHistory, outcome: Outcome) -> Dataset:
    """Every plan on the dataset was written for its outcome, so a correction may not make it another."""

    def meaning(each: Outcome) -> object:
        return each.kind, name_key(each.name), name_key(getattr(each, "unit", None) or ""), len(each.columns)

    if meaning(outcome) != meaning(dataset.row.document.outcome):
        raise Invalid(
            "outcome: a correction keeps the outcome's name, kind and unit, and has a date if it had one. Plans give "
            "their horizons and bounds in that unit, so convert the file's values to it."
        )
    try:
        return Dataset(**dict(dataset.row.document) | {"outcome": outcome})
    except ValidationError as error:
        raise Invalid(describe_faults(error.errors())) from None


def _corrected_before(facts: Facts, old: EvaluationHistory, version: str | None, request: Correction) -> str | None:
    """The evaluation that has made this very correction. It raises if there is nothing here to correct."""
    own, later = old.dataset.correction_for(old.row), old.corrected_by
    if later and (made := old.dataset.correction_for(later)) and made.version == version:
        return later.id
    if later:
        raise Conflict(f"{old.row.id} was corrected already. Correct the evaluation that replaced it, {later.id}.")
    if version == (own and own.version) and (request.file or request.outcome or not retraction_stands(facts, old)):
        raise Invalid(
            "The report already rests on this file and this outcome. Give another file or another outcome. A "
            "retraction is taken back with a reason alone."
        )
    return None


def _read(deployment: Deployment, cohort: StoredCohort, document: Dataset, file: FileRow) -> StoredOutcomes:
    """Outcomes are joined by id. Where ids repeat, the file must have the cohort's rows in the cohort's order."""
    columns = document.columns
    try:
        return read_outcomes(deployment, file, document)
    except BadData:
        if not cohort.records.repeats or columns.record_id:
            raise
    per_site = {"site": columns.site, "ids_per_site": True} if columns.ids_per_site else {}
    ids_alone = Columns.model_validate({"patient_id": columns.patient_id, "usable": [], **per_site})
    bare = document.model_copy(update={"columns": ids_alone, "outcomes_follow": False})
    read = read_cohort(deployment, file, bare)
    if read.outcomes is None or not id_frame(read.open("the file"), columns.ids).equals(
        id_frame(cohort.table, columns.ids)
    ):
        raise BadData("patients have several rows and no record_id, so the file must keep the cohort's rows in order")
    return read.outcomes


def _replacement(
    report: EvaluationHistory, correction: CorrectionRow, file: FileRow, checks: list[Check], *, by_author: bool
) -> EvaluationRow:
    """It shares the old evaluation's analysis set and share of the error rate.

    A staged study that wrong outcomes stopped early can take no further look, so this one spends all that is left.
    """
    old, then = report.row, report.row.circumstances
    if (stage := then.look.stage) and report.signed_verdict == "not_met":
        look = then.look.model_copy(update={"stage": stage.model_copy(update={"last": True})})
        then = then.model_copy(update={"look": look})
    overrides = [*(each for each in then.overrides or [] if each.kind != "failed_check"), *as_overrides(checks)]
    then = then.model_copy(update={"integrity": checks, "overrides": overrides or None})
    data = corrected_data(then.data, correction, file)
    blinding = then.blinding.model_copy(update={"separate_custodian": False}) if by_author else then.blinding
    return EvaluationRow(
        id=new_id("evaluation"),
        plan=old.plan,
        plan_version=old.plan_version,
        model=old.model,
        dataset=old.dataset,
        circumstances=then.model_copy(update={"data": data, "blinding": blinding}),
        input_blob=old.input_blob,
        rows_blob=old.rows_blob,
        patients_blob=old.patients_blob,
        correction=correction.entry,
        corrects=old.id,
        project=old.project,
    )
