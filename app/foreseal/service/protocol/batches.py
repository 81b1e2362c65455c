"""Adding new patients to a dataset, until a full report has been issued on it."""

from foreseal.integrity.linkage.id_numbers import with_same_number
from foreseal.schema.access import Caller
from foreseal.schema.datasets import Batch, DatasetView, Profile
from foreseal.schema.errors import BadData, Conflict, DataPending, ReportPending, Unavailable
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.datasets import attach, get_dataset, sealed_blobs
from foreseal.service.protocol.files import named_file
from foreseal.service.reading import StoredOutcomes, StoredTable, read_batch
from foreseal.store.histories import DatasetHistory
from foreseal.store.ids import new_id
from foreseal.store.queries import Facts
from foreseal.store.tables import Attachment
from foreseal.tables import Table
from foreseal.wording import counted


def add_batch(deployment: Deployment, caller: Caller, id: str, batch: Batch) -> tuple[DatasetView, bool]:
    """The dataset, and whether the batch is new."""
    facts = deployment.facts(caller)
    dataset = facts.datasets.get(id)
    caller.require_own("custodian", dataset.row)
    file = named_file(deployment, caller, "file", batch.file)
    if any(part.batch and part.file == file.id for part in dataset.parts[-1 if batch.replace_unseen else 0 :]):
        return get_dataset(deployment, caller, id), False
    cohort, outcomes = _to_extend(facts, dataset, replace_unseen=batch.replace_unseen)
    blobs = [blob for blob in (cohort.table_blob, outcomes.index_blob, outcomes.sealed_blob) if blob]
    if batch.replace_unseen and file.sha256 == dataset.files[cohort.file].sha256:  # it goes back, and adds nobody
        content, *sealed = map(deployment.blobs.read, blobs)
        stored, reading = StoredTable(content, StoredOutcomes(*sealed)), cohort.reading
    else:
        stored, reading = read_batch(deployment, file, dataset.row.document, blobs)
    assert stored.outcomes is not None

    table, scope = stored.open("the cohort"), new_id("batch")
    _refuse_other_spellings(table, dataset.row.document.columns.patient_id, earlier=cohort.profile.rows)
    patients = table.count_ids(dataset.row.document.columns.patient_id)
    missing = int(stored.outcomes.open_index().missing.sum())
    with deployment.blobs.staging() as staging:
        attachment = Attachment(
            dataset=id,
            part="batch",
            file=file.id,
            profile=Profile(rows=table.height, patients=patients, missing_outcomes=missing),
            reading=reading,
            table_blob=staging.put(stored.content, scope=scope),
            **sealed_blobs(staging, stored.outcomes, scope),
            batch=scope,
            extends=cohort.entry,
        )
        with deployment.log.writing(caller) as writing:
            now = facts.datasets.get(id)
            if len(now.attachments) != len(dataset.attachments):
                raise Unavailable("Another file was attached while this one was read. Send the request again.")
            _to_extend(facts, now, replace_unseen=batch.replace_unseen)
            attach(deployment, facts, writing, staging, dataset.row, attachment, file)
    return get_dataset(deployment, caller, id), True


def _refuse_other_spellings(table: Table, column: str, *, earlier: int) -> None:
    """Equal ids were refused as the file was read."""
    if table.id_site or earlier == table.height:
        return
    ids = table.text(column)
    if again := int(with_same_number(ids.slice(earlier), ids.head(earlier)).sum()):
        raise BadData(
            f"in {counted(again, 'row')} of the batch, '{column}' is another spelling of an id that the dataset has "
            "already. A batch adds only new patients"
        )


def _to_extend(facts: Facts, dataset: DatasetHistory, *, replace_unseen: bool) -> tuple[Attachment, Attachment]:
    """The attachments with the cohort and the outcomes to which a batch would be added. It raises if none may be."""
    facts.files.refuse_erased(dataset.row.id)
    if dataset.cohort is None or dataset.outcomes is None:
        raise DataPending("Supply the dataset's first patients and their outcomes before a batch.")
    if dataset.corrections:
        raise Conflict("The dataset's outcomes have been corrected, so new patients need a new dataset.")
    plans = [plan for plan in facts.plans.on_datasets([dataset.row.id]) if plan.evaluations]
    for plan in plans:
        if not plan.is_withheld:
            raise Conflict("The dataset has been unblinded for a full report, so new patients need a new dataset.")
        if plan.verdict is None:
            raise ReportPending(f"{plan.looks[-1].id} has no result yet, and may end the study. Wait for it.")
    parts = dataset.parts
    if replace_unseen:
        seen = max((plan.looks[-1].entry for plan in plans), default=-1)
        parts = [part for part in parts if not part.batch or part.entry < seen]
        if parts == dataset.parts:
            raise Conflict("replace_unseen: the dataset has no batch that is still unseen.")
    return [each for each in parts if each.table_blob][-1], [each for each in parts if each.sealed_blob][-1]
