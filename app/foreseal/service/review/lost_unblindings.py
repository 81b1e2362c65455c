"""Unblindings that a restored database has lost. The fence of each keeps enough to recognise its patients."""

from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap, aes_key_wrap

from foreseal.integrity.evidence import Exposure
from foreseal.integrity.linkage.matching import Link
from foreseal.integrity.linkage.records import Mask
from foreseal.schema.base import Record, digest
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import find, plan_history
from foreseal.service.review.exposed import decode_exposed_patients
from foreseal.service.review.scored_cohort import Casefile
from foreseal.store.tables import DatasetRow, EvaluationRow, Restore


class _Trace(Record):
    version: int = 1
    evaluation: str
    plan_digest: str
    outcome: str
    file_digests: list[str | None]
    sheet: str | None
    patients_blob: str
    key: str
    """The blob's, wrapped by the secret of the patients' hashes, which every copy of the database holds."""


def trace_of(deployment: Deployment, evaluation: EvaluationRow) -> bytes:
    key = aes_key_wrap(deployment.pseudonym_secret, deployment.blobs.key(evaluation.patients_blob))
    data = evaluation.circumstances.data
    trace = _Trace(
        evaluation=evaluation.id,
        plan_digest=plan_history(deployment.database, evaluation.plan).current.digest,
        outcome=data.outcome.name,
        file_digests=[file.sha256 for file in data.files],
        sheet=find(deployment.database, DatasetRow, evaluation.dataset).document.format.sheet,
        patients_blob=evaluation.patients_blob,
        key=key.hex(),
    )
    return trace.model_dump_json().encode()


def traced_blob(deployment: Deployment, fence: str) -> str:
    return _read(deployment, fence).patients_blob


def forgotten_exposures(case: Casefile, frozen: int) -> Iterator[Exposure]:
    """Nothing shows what else was registered at the time, so only the lost plan itself may be evaluated again."""
    deployment = case.deployment
    for restore in deployment.database.all(sa.select(Restore)):
        for trace in (_read(deployment, fence) for fence in restore.lost_checkpoints):
            if case.same_outcome(trace.outcome):
                rerun = trace.plan_digest == digest(case.study.plan) and frozen < restore.entry
                yield Exposure(trace.evaluation, "rerun" if rerun else "forgotten", _exposed_rows(case, trace))


def _exposed_rows(case: Casefile, trace: _Trace) -> Mask:
    if case.same_bytes(trace.file_digests, trace.sheet):
        return np.ones(len(case.records.ids), bool)
    key = aes_key_unwrap(case.deployment.pseudonym_secret, bytes.fromhex(trace.key))
    link = Link.by_id(case.records, *decode_exposed_patients(case.deployment.blobs.read(trace.patients_blob, key)))
    shared = link.shared()
    return shared & ~link.returning(shared, np.ones(len(link.their_patients), bool))


def _read(deployment: Deployment, fence: str) -> _Trace:
    return _Trace.model_validate_json(deployment.fences.trace(fence))
