"""Erasure by destroying keys. Reports, the log and the keyed hashes of exposed ids stay."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from foreseal.schema.access import SYSTEM, Caller
from foreseal.schema.errors import Conflict, Forbidden
from foreseal.schema.predictors import Onnx
from foreseal.service.deployment import Deployment
from foreseal.service.protocol.progress import progress_of
from foreseal.service.review.scored_cohort import close_stale_cohorts
from foreseal.store.histories import DatasetHistory
from foreseal.store.log import Writing
from foreseal.store.queries import Facts
from foreseal.store.tables import Erasure

_UNNAMED_FOR = timedelta(days=1)


def erase_dataset(deployment: Deployment, caller: Caller, id: str, reason: str) -> bool:
    """Whether anything was left to erase."""
    caller.require_own("custodian", deployment.facts(caller).datasets.get(id).row)
    facts = deployment.facts(SYSTEM)  # what rests on the same files goes too, whoever may see it
    with deployment.log.writing(caller) as writing:
        dataset = facts.datasets.get(id)
        files = _files_in_force(dataset)
        doomed = {id} | _users(facts, files)
        _require_within_sight(deployment, caller, doomed)
        # A file attached here by mistake, or an analyst's predictions, may be in proper use elsewhere.
        versions = (version for plan in facts.plans.on_datasets(doomed) for version in plan.versions)
        others = {item.file for item in dataset.attachments} | {each.predictions_file for each in versions}
        files |= {file for file in others if file and _users(facts, [file]) | _predicted_with(facts, file) <= doomed}
        erased = _erase(deployment, writing, doomed | files, reason)
    _clean_up(deployment)
    return erased


def erase_development_list(deployment: Deployment, caller: Caller, id: str, reason: str) -> bool:
    """The model cannot be used afterwards, since nothing could show its overlap with a cohort."""
    model = deployment.facts(caller).models.get(id).row
    caller.require_own("analyst", model)
    if model.frozen.lineage:
        raise Conflict("A recalibrated model shares its original's development list. Erase that model's instead.")
    if model.development_file is None:
        raise Conflict("The model has no development list to erase.")
    with deployment.log.writing(caller) as writing:
        subjects = {model.development_file} | _users(deployment.facts(SYSTEM), [model.development_file])
        _require_within_sight(deployment, caller, subjects)
        erased = _erase(deployment, writing, subjects, reason)
    _clean_up(deployment)
    return erased


def erase_file(deployment: Deployment, caller: Caller, id: str, reason: str) -> bool:
    """For a file that nothing needs, such as one that was refused or replaced. Returns whether it was still there."""
    file, facts = deployment.facts(caller).files.get(id), deployment.facts(SYSTEM)
    if file.principal != caller.id and not caller.is_admin:
        raise Forbidden(f"Only the principal who uploaded {id}, or an admin, may erase it.")
    with deployment.log.writing(caller) as writing:
        users = _users(facts, [id]) | {
            plan.id for plan in facts.plans.predicting_with(id) if plan.state == "registered"
        }
        for model in deployment.exposure.registrations(file.sha256):
            predictor = model.row.document.predictor
            if isinstance(predictor, Onnx) and predictor.file == id and not model.withdrawn:
                users.add(model.row.id)
        if users and not facts.files.erased([id]):
            raise Conflict(f"{min(users)} needs this file. Erase or withdraw that instead.")
        erased = _erase(deployment, writing, {id}, reason)
    _clean_up(deployment)
    return erased


def erase_unnamed_files(deployment: Deployment) -> None:
    """A file that no document has named for a day was refused or forgotten, and may hold patients' data."""
    files, before = deployment.facts(SYSTEM).files, datetime.now(UTC) - _UNNAMED_FOR
    if files.unnamed_since(before):
        with deployment.log.writing(SYSTEM) as writing:
            _erase(deployment, writing, set(files.unnamed_since(before)), "No document named it for a day.")
        _clean_up(deployment)


def _require_within_sight(deployment: Deployment, caller: Caller, doomed: Collection[str]) -> None:
    projects = [each.project for each in deployment.exposure.datasets(doomed)]
    projects += [each.project for each in deployment.exposure.models(doomed).values()]
    if not all(map(caller.sees, projects)):
        raise Conflict("Another project uses the same file, and would lose its data too. Ask an admin to erase it.")


def _files_in_force(dataset: DatasetHistory) -> set[str]:
    attached = {item.file for item in dataset.attachments if dataset.in_force(item)}
    return attached | {correction.file for correction in dataset.corrections}


def _users(facts: Facts, files: Collection[str]) -> set[str]:
    """The datasets and models, not yet erased, that cannot do without one of these files."""
    datasets = {each.row.id for each in facts.datasets.holding(files) if not _files_in_force(each).isdisjoint(files)}
    users = datasets.union(facts.models.developed_on(files))
    return users - facts.files.erased(users)


def _predicted_with(facts: Facts, file: str) -> set[str]:
    datasets = {plan.current.dataset for plan in facts.plans.predicting_with(file)}
    return datasets - facts.files.erased(datasets)


def _erase(deployment: Deployment, writing: Writing, subjects: set[str], reason: str) -> bool:
    facts = deployment.facts(SYSTEM)
    for id, progress in progress_of(deployment, facts, facts.evaluations.on_datasets(subjects)).items():
        if progress.under_way:
            raise Conflict(f"{id} is still being evaluated. Erase the data once it has its report.")
    # A batch is stored together with the rows before it.
    holders = [*facts.datasets.holding(subjects), *deployment.exposure.datasets(subjects)]
    subjects = subjects | {
        item.batch
        for each in holders
        for item in each.attachments
        if item.batch and {item.file, item.dataset} & subjects
    }
    new = sorted(subjects - facts.files.erased(subjects))
    for subject in new:
        writing.record(Erasure(subject=subject, reason=reason), "erased", subject)
    deployment.blobs.destroy_keys(writing.session, new)
    return bool(new)


def _clean_up(deployment: Deployment) -> None:
    """It also finishes any earlier erasure, so sending a request again is never answered with a false success."""
    close_stale_cohorts(deployment)
    deployment.blobs.finish_erasures()
