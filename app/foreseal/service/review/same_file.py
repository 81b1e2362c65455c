"""What other datasets declare about the very same file. Deleting the line that stopped a study must not pass it."""

from collections.abc import Iterator
from dataclasses import replace

from foreseal.integrity.checks import future_information
from foreseal.integrity.evidence import Evidence
from foreseal.schema.datasets import Columns, Dataset
from foreseal.schema.matching import column_key, name_key
from foreseal.schema.report import Check
from foreseal.service.deployment import Deployment
from foreseal.service.review.outcome_facts import StoredCohort
from foreseal.service.review.overlapping_cohorts import sheets_may_be_one
from foreseal.store.histories import DatasetHistory
from foreseal.store.tables import Attachment

_DROPPED = (
    "Another dataset on the same file gives times that this one leaves out, and by them {}. If those times are right, "
    "declare them here too and mend the cause. If not, unblind anyway: the shortfall is then 'overridden', which "
    "whoever relies on the report can accept."
)


def on_same_file(deployment: Deployment, dataset: DatasetHistory) -> Iterator[tuple[DatasetHistory, Attachment]]:
    """The other datasets whose first cohort is this one's, each with that cohort."""
    if (own := _first_cohort(dataset)) is None:
        return
    sha256 = dataset.files[own.file].sha256
    for other in deployment.exposure.datasets_on_bytes([sha256]):
        if other.row.id == dataset.row.id or other.state == "erased" or (cohort := _first_cohort(other)) is None:
            continue
        if other.files[cohort.file].sha256 == sha256 and sheets_may_be_one(own.sheet, cohort.sheet):
            yield other, cohort


def _first_cohort(dataset: DatasetHistory) -> Attachment | None:
    return next((each for each in dataset.parts if each.table_blob), None)


def with_same_outcomes(deployment: Deployment, dataset: DatasetHistory) -> list[DatasetHistory]:
    """The project's other datasets that hold this one's outcomes row for row, from the same columns and files."""

    def reading(each: DatasetHistory) -> object:
        document, last = each.row.document, each.last_correction
        files = [(part.part, each.files[part.file].sha256) for part in each.parts]
        names = name_key(document.outcome.name), name_key(getattr(document.outcome, "unit", None) or "")
        columns = [*map(column_key, (*document.columns.ids, *document.outcome.columns))]
        return each.project, files, names, columns, last and last.version

    def has_same_values(other: DatasetHistory) -> bool:
        assert dataset.cohort and other.cohort
        own, theirs = (StoredCohort(deployment, *each) for each in ((dataset, dataset.cohort), (other, other.cohort)))
        return own.was_sealed_like(theirs)

    alike = (other for other, _ in on_same_file(deployment, dataset) if reading(other) == reading(dataset))
    return list(filter(has_same_values, alike))


def trial_descriptions(deployment: Deployment, dataset: DatasetHistory) -> list[Columns]:
    """The dataset's own, and those of the same file whose trial, or whose trial's cluster, it leaves out."""
    own = dataset.row.document.columns
    others = (other.row.document.columns for other, _ in on_same_file(deployment, dataset))
    fuller = (
        each for each in others if each.trial and (not own.trial or (each.trial.cluster and not own.trial.cluster))
    )
    return [own, *fuller] if own.trial else [*fuller]


def with_dropped_times(check: Check, evidence: Evidence, own: StoredCohort) -> Check:
    """Runs `future_information` on the times that only another dataset gives. Those may have been the mistake."""
    if check.check != "future_information" or check.status == "failed":
        return check
    for dataset, attachment in on_same_file(own.deployment, own.dataset):
        other = StoredCohort(own.deployment, dataset, attachment)
        if _has_late_inputs(evidence, other):
            found = "an input was recorded after the prediction"
        elif _drops_outcome_dates(evidence.study.dataset, dataset.row.document) and other.has_early_outcome:
            found = "some outcome came before its prediction"
        else:
            continue
        detail = f"{_DROPPED.format(found)} {check.detail}"
        return check.model_copy(update={"status": "failed", "waivable": True, "detail": detail})
    return check


def _has_late_inputs(evidence: Evidence, other: StoredCohort) -> bool:
    ours, theirs = evidence.study.dataset.columns, other.dataset.row.document.columns
    untimed = {*map(column_key, ours.usable)} - {*map(column_key, ours.recorded_at)}
    dropped = {column: time for column, time in theirs.recorded_at.items() if column_key(column) in untimed}
    if not dropped or other.table.height > len(evidence.analysed):
        return False
    dataset = evidence.study.dataset.model_copy(update={"columns": theirs.model_copy(update={"recorded_at": dropped})})
    study, analysed = evidence.study.model_copy(update={"dataset": dataset}), evidence.analysed[: other.table.height]
    return (
        future_information.check(replace(evidence, study=study, cohort=other.records, analysed=analysed)).status
        == "failed"
    )


def _drops_outcome_dates(ours: Dataset, theirs: Dataset) -> bool:
    same_outcome = column_key(ours.outcome.value_column) == column_key(theirs.outcome.value_column)
    return same_outcome and ours.outcome.kind != "time_to_event" and not (ours.columns.date and ours.outcome.date)
