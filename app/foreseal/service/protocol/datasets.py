"""Registering a dataset and supplying its files. Outcomes are split off and sealed as each file is read."""

from contextlib import suppress

import sqlalchemy as sa

from foreseal.schema.base import digest
from foreseal.schema.datasets import AttachmentView, Dataset, DatasetState, DatasetView, Part, Profile
from foreseal.schema.errors import BadData, Conflict, DataPending, Unavailable
from foreseal.schema.log import EntryType
from foreseal.schema.pages import Page
from foreseal.service.access import Caller
from foreseal.service.cohorts import load_cohort, load_outcome_index
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import Cursor, Supplied, find, is_erased, is_unblinded, refuse_erased, supplied
from foreseal.service.protocol.files import named_file, source
from foreseal.store.blobs import Staging
from foreseal.store.ids import new_id
from foreseal.store.log import Writing
from foreseal.store.tables import Attachment, DatasetRow, Erasure, FileRow
from foreseal.tables import Outcomes, read_cohort, read_outcomes


def register_dataset(deployment: Deployment, caller: Caller, dataset: Dataset) -> tuple[DatasetView, bool]:
    """The dataset, and whether it is new."""
    caller.require("custodian")
    file = named_file(deployment, caller, "file", dataset.file) if dataset.file else None
    row = DatasetRow(id=new_id("dataset"), document=dataset, digest=digest(dataset))
    earlier = sa.select(DatasetRow).where(
        DatasetRow.principal == caller.id,
        DatasetRow.digest == row.digest,
        ~sa.exists().where(Erasure.subject == DatasetRow.id),
    )
    if same := deployment.database.first(earlier):
        return _view(deployment, same), False
    with deployment.blobs.staging() as staging:
        cohort = _read_cohort(deployment, staging, row, file, Supplied([])) if file else None
        with deployment.log.writing(caller.id) as writing:
            if same := deployment.database.first(earlier):
                return _view(deployment, same), False
            writing.record(row, "dataset_registered", row.id, row.digest)
            if cohort and file:
                _attach(deployment, writing, staging, cohort, file)
    return _view(deployment, row), True


def supply(deployment: Deployment, caller: Caller, id: str, part: Part, file_id: str) -> tuple[DatasetView, bool]:
    """Attaches a file, or replaces one. Returns the dataset, and whether anything changed."""
    dataset = find(deployment.database, DatasetRow, id)
    caller.require_own("custodian", dataset.principal)
    file = named_file(deployment, caller, "file", file_id)
    before = supplied(deployment.database, id)
    if not _would_change(deployment, dataset, before, part, file):
        return _view(deployment, dataset), False
    with deployment.blobs.staging() as staging:
        attachment = (_read_cohort if part == "cohort" else _read_outcomes)(deployment, staging, dataset, file, before)
        with deployment.log.writing(caller.id) as writing:
            now = supplied(deployment.database, id)
            if not _would_change(deployment, dataset, now, part, file):
                return _view(deployment, dataset), False
            if len(now.attachments) != len(before.attachments):
                raise Unavailable("Another file was attached while this one was read. Send the request again.")
            _attach(deployment, writing, staging, attachment, file)
    return _view(deployment, dataset), True


def get_dataset(deployment: Deployment, id: str) -> DatasetView:
    return _view(deployment, find(deployment.database, DatasetRow, id))


def list_datasets(deployment: Deployment, cursor: Cursor) -> Page[DatasetView]:
    return cursor.page(deployment.database, sa.select(DatasetRow), lambda row: _view(deployment, row))


def _would_change(deployment: Deployment, dataset: DatasetRow, files: Supplied, part: Part, file: FileRow) -> bool:
    refuse_erased(deployment.database, dataset.id)
    current = files.cohort if part == "cohort" else files.outcomes
    if current is not None and current.file == file.id:
        return False
    if is_unblinded(deployment.database, dataset.id):
        raise Conflict("The dataset has been unblinded, so its files can no longer change.")
    return True


def _read_cohort(
    deployment: Deployment, staging: Staging, dataset: DatasetRow, file: FileRow, before: Supplied
) -> Attachment:
    cohort = read_cohort(source(deployment, file), dataset.document, deployment.limits)
    missing = None
    if cohort.outcomes is not None:
        missing = cohort.outcomes.index.count_missing(cohort.table, dataset.document)
    elif before.outcomes is not None:
        # If both files were wrong, the new cohort joins with nothing until the outcomes are replaced too.
        missing = cohort.table.height
        with suppress(BadData):
            missing = load_outcome_index(deployment, before.outcomes).count_missing(cohort.table, dataset.document)
    return Attachment(
        dataset=dataset.id,
        part="cohort",
        file=file.id,
        profile=Profile(rows=cohort.table.height, patients=cohort.patients, missing_outcomes=missing),
        table_blob=staging.put(cohort.table.to_bytes(), scope=file.id),
        **_sealed(staging, cohort.outcomes, file),
    )


def _read_outcomes(
    deployment: Deployment, staging: Staging, dataset: DatasetRow, file: FileRow, before: Supplied
) -> Attachment:
    if before.cohort is None:
        raise DataPending("Supply the cohort first: outcomes are joined to its rows.")
    outcomes = read_outcomes(source(deployment, file), dataset.document, deployment.limits)
    missing = outcomes.index.count_missing(load_cohort(deployment, before.cohort), dataset.document)
    return Attachment(
        dataset=dataset.id,
        part="outcomes",
        file=file.id,
        profile=before.cohort.profile.model_copy(update={"missing_outcomes": missing}),
        table_blob=None,
        **_sealed(staging, outcomes, file),
    )


def _sealed(staging: Staging, outcomes: Outcomes | None, file: FileRow) -> dict[str, str | None]:
    return {
        "index_blob": staging.put(outcomes.index.to_bytes(), scope=file.id) if outcomes else None,
        "sealed_blob": staging.put(outcomes.values.to_bytes(), scope=file.id) if outcomes else None,
    }


def _attach(deployment: Deployment, writing: Writing, staging: Staging, attachment: Attachment, file: FileRow) -> None:
    refuse_erased(deployment.database, file.id)
    staging.keep(writing.session)
    type: EntryType = "cohort_attached" if attachment.part == "cohort" else "outcomes_attached"
    writing.record(attachment, type, attachment.dataset, file.commitment, file=file.id)


def _state(deployment: Deployment, id: str, files: Supplied) -> DatasetState:
    if is_erased(deployment.database, id):
        return "erased"
    if is_unblinded(deployment.database, id):
        return "unblinded"
    return "awaiting_cohort" if files.cohort is None else "awaiting_outcomes" if files.outcomes is None else "sealed"


def _view(deployment: Deployment, row: DatasetRow) -> DatasetView:
    files = supplied(deployment.database, row.id)
    return DatasetView(
        **dict(row.document),
        id=row.id,
        state=_state(deployment, row.id, files),
        profile=files.attachments[-1].profile if files.attachments else None,
        files=[
            AttachmentView(
                part=item.part,
                commitment=find(deployment.database, FileRow, item.file).commitment,
                supplied_by=item.principal,
                supplied_at=item.time,
                replaced=not files.in_force(item),
            )
            for item in files.attachments
        ],
        owner=row.principal,
        registered_at=row.time,
    )
