"""Loading the parts of stored tables that may be seen while blind. No outcome value is among them."""

from contextlib import AbstractContextManager

from foreseal.integrity.linkage.records import Records, column_set
from foreseal.isolation.ration import RATION, working_memory
from foreseal.schema.datasets import Dataset
from foreseal.schema.errors import TooLarge
from foreseal.schema.models import Development
from foreseal.service.deployment import Deployment
from foreseal.settings import MIB
from foreseal.store.tables import Attachment, ModelRow
from foreseal.tables import OutcomeIndex, Table

_BYTES_PER_ROW, _BYTES_PER_CELL = 250, 50
"""About what scoring, selecting and matching a cohort take, with what the allocators hold in reserve."""


def memory_for(dataset: Dataset, cohort: Attachment | None) -> AbstractContextManager[None]:
    """Waits until there is memory to work on the cohort in this process, and holds that share for the block."""
    wanted = (cohort.profile.rows if cohort else 0) * (_BYTES_PER_ROW + _BYTES_PER_CELL * len(dataset.columns.declared))
    if wanted > (limit := working_memory()):
        raise TooLarge(
            f"The cohort needs about {wanted // MIB:,} MiB of memory, and this server has {limit // MIB:,} for it. "
            "Declare fewer columns, or ask the operator for more memory."
        )
    return RATION.reserved(wanted)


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
