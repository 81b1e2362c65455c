"""Unblindings that a restore could not bring back. The marker of each keeps enough to recognise its patients."""

from collections.abc import Collection, Iterator

import numpy as np
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap, aes_key_wrap
from pydantic import ValidationError

from foreseal.integrity.exposure import LostLook
from foreseal.integrity.linkage.matching import Link
from foreseal.integrity.linkage.recognition import SharedPatients
from foreseal.integrity.linkage.records import Mask
from foreseal.schema.base import Omitted, Record, digest
from foreseal.schema.errors import Damaged
from foreseal.schema.matching import column_key, name_key
from foreseal.service.deployment import Deployment
from foreseal.service.review.exposed import load_exposed_patients
from foreseal.service.review.overlapping_cohorts import sheets_may_be_one
from foreseal.service.review.scored_cohort import ScoredCohort
from foreseal.store.histories import EvaluationHistory


class Trace(Record):
    """The first line of an unblinding's marker. Release 0.1.0 wrote none of the optional fields."""

    version: int = 1
    evaluation: str
    plan_digest: str
    outcome: str
    file_digests: list[str | None]
    sheet: str | None
    patients_blob: str
    key: str
    """The key of that blob, wrapped by the secret of the patients' hashes, which every copy of the database holds."""
    namespace: Omitted[str] = None
    outcome_column: Omitted[str] = None
    rivals: Omitted[int] = None


def trace_of(deployment: Deployment, evaluation: EvaluationHistory) -> bytes:
    row, dataset = evaluation.row, evaluation.dataset
    data, rivals = row.circumstances.data, row.circumstances.look.rivals
    read = dataset.cohort and dataset.cohort.reading
    trace = Trace(
        evaluation=row.id,
        plan_digest=evaluation.plan.current.digest,
        outcome=data.outcome.name,
        file_digests=[file.sha256 for file in data.files],
        sheet=read.sheet if read else dataset.row.document.format.sheet,
        patients_blob=row.patients_blob,
        key=aes_key_wrap(deployment.pseudonym_secret, deployment.blobs.key(row.patients_blob)).hex(),
        namespace=data.id_namespace if rivals else None,
        outcome_column=data.outcome.value_column if rivals else None,
        rivals=rivals,
    )
    return trace.model_dump_json().encode()


def read_trace(deployment: Deployment, marker: str) -> Trace:
    try:
        return Trace.model_validate_json(deployment.markers.trace(marker))
    except ValidationError:
        raise Damaged(f"The stored {marker} was altered. An operator should put back a copy of it.") from None


def lost_traces(deployment: Deployment) -> Iterator[tuple[int, Trace]]:
    """Each with the entry of the restore that lost it."""
    for restore in deployment.exposure.restores():
        yield from ((restore.entry, read_trace(deployment, marker)) for marker in restore.lost_checkpoints)


def lost_looks(cohort: ScoredCohort, frozen: int, declared: Collection[str]) -> Iterator[LostLook]:
    """`declared` holds the evaluations that a custodian has declared to be of other patients."""
    dataset = cohort.references.dataset
    files = {dataset.files[each.file].sha256 for each in dataset.parts}
    for restored, trace in lost_traces(cohort.deployment):
        rows = _exposed_rows(cohort, trace, declared=trace.evaluation in declared)
        if rows is not None:
            same = trace.plan_digest == digest(cohort.study.plan) and files <= set(trace.file_digests)
            yield LostLook(trace.evaluation, rows, same and frozen < restored, trace.rivals or 1, restored)


def _exposed_rows(cohort: ScoredCohort, trace: Trace, *, declared: bool) -> Mask | None:
    """Every row of the very same file. In any other file, patients are followed by namespace, id and last date."""
    deployment, dataset, document = cohort.deployment, cohort.references.dataset, cohort.study.dataset
    same_name = name_key(trace.outcome) == name_key(document.outcome.name)
    same_column = column_key(trace.outcome_column or "") == column_key(document.outcome.value_column)
    same_bytes = all(dataset.files[each.file].sha256 in trace.file_digests for each in dataset.parts if each.table_blob)
    if same_bytes and sheets_may_be_one(cohort.table.sheet, trace.sheet) and (same_name or same_column):
        return np.ones(cohort.table.height, bool)
    namespace = trace.namespace or document.id_namespace
    if declared or not same_name or name_key(namespace) != name_key(document.id_namespace):
        return None
    key = aes_key_unwrap(deployment.pseudonym_secret, bytes.fromhex(trace.key))
    link = Link.to_stored(cohort.records, namespace, *load_exposed_patients(deployment, trace.patients_blob, key))
    return SharedPatients(link, [], presumed_unless_later=link.by_id).rows().exposed
