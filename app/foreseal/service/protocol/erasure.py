"""Erasure by destroying keys. Reports, the log and the keyed hashes of exposed ids stay."""

from collections.abc import Collection

import sqlalchemy as sa

from foreseal.schema.errors import Conflict
from foreseal.service.access import Caller
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import find, is_erased, supplied
from foreseal.service.protocol.evaluations import progress
from foreseal.service.review.plan_review import close_stale_cases
from foreseal.store.database import Database
from foreseal.store.log import Writing
from foreseal.store.tables import Attachment, DatasetRow, Erasure, EvaluationRow, ModelRow, PlanVersion


def erase_dataset(deployment: Deployment, caller: Caller, id: str, reason: str) -> bool:
    """Whether anything was left to erase."""
    database = deployment.database
    caller.require_own("custodian", find(database, DatasetRow, id).principal)
    with deployment.log.writing(caller.id) as writing:
        files = supplied(database, id)
        own = {item.file for item in files.attachments if files.in_force(item)}
        doomed = {id} | _users(database, own)
        # A file attached here by mistake, or an analyst's predictions, may be in proper use elsewhere.
        predictions = database.all(sa.select(PlanVersion.predictions_file).where(PlanVersion.dataset.in_(doomed)))
        others = {item.file for item in files.attachments}.union(filter(None, predictions))
        own |= {file for file in others if _users(database, [file]) | _predicted_with(database, file) <= doomed}
        erased, blobs = _erase(deployment, writing, doomed | own, reason)
    _clean_up(deployment, blobs)
    return erased


def erase_development_list(deployment: Deployment, caller: Caller, id: str, reason: str) -> bool:
    """The model cannot be used afterwards, since nothing could show its overlap with a cohort."""
    model = find(deployment.database, ModelRow, id)
    caller.require_own("analyst", model.principal)
    if model.development_file is None:
        raise Conflict("The model has no development list to erase.")
    with deployment.log.writing(caller.id) as writing:
        subjects = {model.development_file} | _users(deployment.database, [model.development_file])
        erased, blobs = _erase(deployment, writing, subjects, reason)
    _clean_up(deployment, blobs)
    return erased


def _users(database: Database, files: Collection[str]) -> set[str]:
    """The datasets and models, not yet erased, that cannot do without one of these files."""
    users = set(database.all(sa.select(ModelRow.id).where(ModelRow.development_file.in_(files))))
    for dataset in database.all(sa.select(Attachment.dataset).where(Attachment.file.in_(files)).distinct()):
        attached = supplied(database, dataset)
        if any(item.file in files and attached.in_force(item) for item in attached.attachments):
            users.add(dataset)
    return {user for user in users if not is_erased(database, user)}


def _predicted_with(database: Database, file: str) -> set[str]:
    datasets = database.all(sa.select(PlanVersion.dataset).where(PlanVersion.predictions_file == file))
    return {dataset for dataset in datasets if not is_erased(database, dataset)}


def _erase(deployment: Deployment, writing: Writing, subjects: set[str], reason: str) -> tuple[bool, list[str]]:
    database = deployment.database
    for evaluation in database.all(sa.select(EvaluationRow).where(EvaluationRow.dataset.in_(subjects))):
        if progress(deployment, evaluation.id).under_way:
            raise Conflict(f"{evaluation.id} is still being evaluated. Erase the data once it has its report.")
    new = sorted(subject for subject in subjects if not is_erased(database, subject))
    for subject in new:
        writing.record(Erasure(subject=subject, reason=reason), "erased", subject)
    return bool(new), deployment.blobs.destroy_keys(writing.session, new)


def _clean_up(deployment: Deployment, blobs: list[str]) -> None:
    close_stale_cases(deployment)
    deployment.blobs.discard(blobs)
    deployment.database.flush_deleted()
