"""Loading the parts of stored tables that may be seen while blind. No outcome value is among them."""

from dataclasses import replace

from foreseal.integrity.linkage.records import Records, column_set
from foreseal.schema.datasets import Dataset
from foreseal.schema.models import Development
from foreseal.service.deployment import Deployment
from foreseal.store.tables import Attachment, ModelRow
from foreseal.tables import OutcomeIndex, Table


def load_cohort(deployment: Deployment, attachment: Attachment) -> Table:
    assert attachment.table_blob is not None
    return Table.from_bytes(deployment.blobs.read(attachment.table_blob), "the cohort")


def load_outcome_index(deployment: Deployment, attachment: Attachment) -> OutcomeIndex:
    assert attachment.index_blob is not None
    return OutcomeIndex.from_bytes(deployment.blobs.read(attachment.index_blob))


def cohort_records(deployment: Deployment, table: Table, dataset: Dataset) -> Records:
    columns = dataset.columns
    content = column_set(columns.usable) - column_set([*columns.ids, columns.date])
    return Records(
        table,
        columns.patient_id,
        columns.date,
        columns.site,
        content,
        dataset.id_namespace,
        deployment.pseudonym_secret,
    )


def load_development(deployment: Deployment, model: ModelRow) -> Table | None:
    if model.development_blob is None:
        return None
    return Table.from_bytes(deployment.blobs.read(model.development_blob), "the development list")


def development_records(deployment: Deployment, table: Table, listed: Development, dataset: Dataset) -> Records:
    content = column_set(table.columns) - column_set([listed.patient_id, listed.date])
    namespace = listed.id_namespace or dataset.id_namespace
    return Records(table, listed.patient_id, listed.date, listed.site, content, namespace, deployment.pseudonym_secret)


def records_in_any_namespace(deployment: Deployment, table: Table, dataset: Dataset) -> Records:
    """Records whose patients' hashes depend on the id alone, so that a mistyped namespace hides nobody."""
    return replace(cohort_records(deployment, table, dataset), namespace="")
