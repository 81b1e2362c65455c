"""Registering a dataset and supplying its files. Outcomes are split off and sealed as each file is read."""

from contextlib import suppress
from typing import Any

from foreseal.engine.planning.metric_names import check_standard
from foreseal.schema.access import Caller
from foreseal.schema.base import digest
from foreseal.schema.datasets import AttachedPart, AttachmentView, Dataset, DatasetView, Part, Profile
from foreseal.schema.errors import BadData, Conflict, DataPending, Invalid, Unavailable
from foreseal.schema.formats import FileReading
from foreseal.schema.listing import DatasetFilter
from foreseal.schema.log import EntryType
from foreseal.schema.matching import column_key
from foreseal.schema.pages import Page
from foreseal.service.cohorts import load_cohort, load_outcome_index, memory_for
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.files import named_file
from foreseal.service.protocol.projects import require_member
from foreseal.service.reading import StoredOutcomes, read_cohort, read_outcomes
from foreseal.store.blobs import Staging
from foreseal.store.histories import DatasetHistory
from foreseal.store.ids import new_id
from foreseal.store.log import Writing
from foreseal.store.queries import Facts, Slice, sifted
from foreseal.store.tables import Attachment, Confirmation, DatasetRow, FileRow

_ENTRY_TYPES: dict[AttachedPart, EntryType] = {
    "cohort": "cohort_attached",
    "outcomes": "outcomes_attached",
    "batch": "batch_attached",
}


def register_dataset(deployment: Deployment, caller: Caller, dataset: Dataset) -> tuple[DatasetView, bool]:
    """The dataset, and whether it is new."""
    caller.require("custodian")
    facts = deployment.facts(caller)
    file = named_file(deployment, caller, "file", dataset.file) if dataset.file else None
    require_member(facts, dataset.project)
    check_standard(dataset.standard)
    if dataset.attempts and dataset.columns.trial:
        raise Invalid("attempts: a trial is of one model, and a withheld attempt could hide its harm. Leave them out.")
    if dataset.attempts and dataset.standard and "prior_exposure" in (dataset.standard.checks or []):
        raise Invalid(
            "standard.checks: only a first attempt can pass prior_exposure. Leave it out: it must not fail in any case."
        )
    row = DatasetRow(id=new_id("dataset"), document=dataset, digest=digest(dataset), project=dataset.project)
    if same := _registered(deployment, facts, row, file):
        return get_dataset(deployment, caller, same), False

    with deployment.blobs.staging() as staging:
        cohort = _read_cohort(deployment, staging, row, file, None) if file else None
        with deployment.log.writing(caller) as writing:
            if same := _registered(deployment, facts, row, file):
                return get_dataset(deployment, caller, same), False
            writing.record(row, "dataset_registered", row.id, row.digest)
            if cohort and file:
                attach(deployment, facts, writing, staging, row, cohort, file)
    return get_dataset(deployment, caller, row.id), True


def _registered(deployment: Deployment, facts: Facts, row: DatasetRow, file: FileRow | None) -> str | None:
    """The caller's dataset with this document, or their project's that differs only by who uploaded the file."""
    for other in deployment.exposure.datasets_on_bytes([file.sha256]) if file and row.project else []:
        first = other.row.document.file
        same_bytes = file and first and other.files[first].sha256 == file.sha256 and other.state != "erased"
        if same_bytes and other.row.document == row.document.model_copy(update={"file": first}):
            return other.row.id
    return facts.datasets.own_with_digest(row.digest)


def supply(deployment: Deployment, caller: Caller, id: str, part: Part, file_id: str) -> tuple[DatasetView, bool]:
    """Attaches a file, or replaces one. Returns the dataset, and whether anything changed."""
    facts = deployment.facts(caller)
    before = facts.datasets.get(id)
    caller.require_own("custodian", before.row)
    file = named_file(deployment, caller, "file", file_id)
    if not _would_change(facts, before, part, file):
        return _view(before), False

    with deployment.blobs.staging() as staging:
        if part == "cohort":
            attachment = _read_cohort(deployment, staging, before.row, file, before.outcomes)
        else:
            attachment = _read_outcomes(deployment, staging, before.row, file, before.cohort)
        with deployment.log.writing(caller) as writing:
            now = facts.datasets.get(id)
            if not _would_change(facts, now, part, file):
                return _view(now), False
            if len(now.attachments) != len(before.attachments):
                raise Unavailable("Another file was attached while this one was read. Send the request again.")
            attach(deployment, facts, writing, staging, before.row, attachment, file)
    return get_dataset(deployment, caller, id), True


def confirm_dataset(deployment: Deployment, caller: Caller, id: str, reason: str) -> tuple[DatasetView, bool]:
    """Ends the shortfall `restored` for the dataset's reports. Also returns whether there was one to end."""
    facts = deployment.facts(caller)
    caller.require_own("custodian", facts.datasets.get(id).row)
    with deployment.log.writing(caller) as writing:
        if awaited := facts.datasets.get(id).awaits_confirmation:
            writing.record(Confirmation(dataset=id, reason=reason), "dataset_confirmed", id)
    return get_dataset(deployment, caller, id), awaited


def get_dataset(deployment: Deployment, caller: Caller, id: str) -> DatasetView:
    return _view(deployment.facts(caller).datasets.get(id))


def list_datasets(deployment: Deployment, caller: Caller, asked: DatasetFilter) -> Page[DatasetView]:
    def fetch(step: DatasetFilter) -> Slice[DatasetView]:
        found = deployment.facts(caller).datasets.listed(step)
        return found.of(map(_view, found.items))

    return sifted(fetch, asked, "state")


def refuse_unsealing(deployment: Deployment, id: str, dataset: Dataset, sha256: str) -> None:
    """A column that one dataset seals cannot be usable in another on the same bytes, whichever came first."""
    for other in deployment.exposure.datasets_on_bytes([sha256]):
        in_force = [other.files[item.file].sha256 for item in other.attachments if other.in_force(item)]
        theirs = [other.row.document] if sha256 in in_force else []
        theirs += [
            other.row.document.model_copy(update={"outcome": correction.outcome})
            for correction in other.corrections
            if other.files[correction.file].sha256 == sha256
        ]
        if other.row.id == id or other.state == "erased":
            continue
        for sealing, using in (pair for each in theirs for pair in ((each, dataset), (dataset, each))):
            usable = {column_key(name) for name in (*using.columns.available, *using.columns.recorded_at.values())}
            for column in (name for name in sealing.outcome.columns if column_key(name) in usable):
                here, there = ("usable", "sealed") if using is dataset else ("sealed", "usable")
                raise BadData(
                    f"'{column}' is {here} here, but {there} in {other.row.id}, which has the same file. "
                    "Leave it out of columns, or save a file for each outcome. If the other dataset is the mistake, "
                    "erase it and upload again."
                )


def _would_change(facts: Facts, dataset: DatasetHistory, part: Part, file: FileRow) -> bool:
    facts.files.refuse_erased(dataset.row.id)
    current = dataset.cohort if part == "cohort" else dataset.outcomes
    if current is not None and current.file == file.id:
        return False
    if any(item.batch for item in dataset.attachments):
        raise Conflict("The dataset has batches, so its first files can no longer change. Register it anew.")
    if dataset.unblinded or dataset.corrections:
        raise Conflict(
            "The dataset has been unblinded or corrected, so its files can no longer change. To mend its outcomes, "
            "correct an evaluation of it. To mend its other columns, register the right file as a new dataset."
        )
    return True


def _read_cohort(
    deployment: Deployment, staging: Staging, dataset: DatasetRow, file: FileRow, outcomes: Attachment | None
) -> Attachment:
    stored, document = read_cohort(deployment, file, dataset.document), dataset.document
    table, missing = stored.open("the cohort"), None
    if stored.outcomes is not None:
        missing = stored.outcomes.open_index().count_missing(table, document)
    elif outcomes is not None:
        # If both files were wrong, the new cohort joins with nothing until the outcomes are replaced too.
        missing = table.height
        with suppress(BadData):
            missing = load_outcome_index(deployment, outcomes).count_missing(table, document)
    patients = table.count_ids(document.columns.patient_id)
    return Attachment(
        dataset=dataset.id,
        part="cohort",
        file=file.id,
        profile=Profile(rows=table.height, patients=patients, missing_outcomes=missing),
        reading=table.reading,
        table_blob=staging.put(stored.content, scope=file.id),
        **sealed_blobs(staging, stored.outcomes, file.id),
    )


def _read_outcomes(
    deployment: Deployment, staging: Staging, dataset: DatasetRow, file: FileRow, cohort: Attachment | None
) -> Attachment:
    if cohort is None:
        raise DataPending("Supply the cohort first: outcomes are joined to its rows.")
    outcomes = read_outcomes(deployment, file, dataset.document)
    with memory_for(dataset.document, cohort):
        missing = outcomes.open_index().count_missing(load_cohort(deployment, cohort), dataset.document)
    return Attachment(
        dataset=dataset.id,
        part="outcomes",
        file=file.id,
        profile=cohort.profile.model_copy(update={"missing_outcomes": missing}),
        reading=FileReading(format=dataset.document.format),
        table_blob=None,
        **sealed_blobs(staging, outcomes, file.id),
    )


def sealed_blobs(staging: Staging, outcomes: StoredOutcomes | None, scope: str) -> dict[str, Any]:
    return {
        "index_blob": staging.put(outcomes.index, scope=scope) if outcomes else None,
        "sealed_blob": staging.put(outcomes.sealed, scope=scope) if outcomes else None,
    }


def attach(
    deployment: Deployment,
    facts: Facts,
    writing: Writing,
    staging: Staging,
    dataset: DatasetRow,
    attachment: Attachment,
    file: FileRow,
) -> None:
    facts.files.refuse_erased(file.id)
    refuse_unsealing(deployment, dataset.id, dataset.document, file.sha256)
    staging.keep(writing.session)
    writing.record(attachment, _ENTRY_TYPES[attachment.part], attachment.dataset, file.commitment, file=file.id)


def _view(dataset: DatasetHistory) -> DatasetView:
    row = dataset.row
    return DatasetView(
        **dict(row.document),
        id=row.id,
        state=dataset.state,
        profile=dataset.attachments[-1].profile if dataset.attachments else None,
        files=[
            AttachmentView(
                part=item.part,
                commitment=dataset.files[item.file].commitment,
                supplied_by=item.principal,
                supplied_at=item.time,
                replaced=not dataset.in_force(item),
            )
            for item in dataset.attachments
        ],
        awaits_confirmation=dataset.awaits_confirmation or None,
        owner=row.principal,
        registered_at=row.time,
    )
