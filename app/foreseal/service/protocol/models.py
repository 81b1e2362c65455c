"""Freezing a model, withdrawing one that was never used, and showing a model's record."""

from foreseal.predictors import check_predictor, graph_digests
from foreseal.schema.access import Caller
from foreseal.schema.base import digest
from foreseal.schema.errors import Conflict
from foreseal.schema.listing import ModelFilter
from foreseal.schema.log import Envelope
from foreseal.schema.models import Model
from foreseal.schema.pages import Page
from foreseal.schema.predictors import External, Onnx
from foreseal.schema.registration import RegisteredModel
from foreseal.schema.report import DevelopmentReading, FrozenModel
from foreseal.service.deployment import Deployment
from foreseal.service.model_records import signed_record
from foreseal.service.protocol.files import named_file
from foreseal.service.protocol.projects import require_member
from foreseal.service.reading import read_development
from foreseal.service.review.references import DraftModel
from foreseal.store.histories import ModelHistory
from foreseal.store.ids import new_id
from foreseal.store.queries import Facts
from foreseal.store.tables import FileRow, ModelRow, ModelWithdrawal, Withdrawal


def register_model(deployment: Deployment, caller: Caller, model: Model) -> tuple[RegisteredModel, bool]:
    """The model, and whether it is new."""
    caller.require("analyst")
    facts, files = deployment.facts(caller), _named_files(deployment, caller, model)
    if same := _registered(facts, model):
        return _view(same), False

    draft = read_model(deployment, caller, model)
    row = draft.row
    with deployment.blobs.staging() as staging:
        if draft.development and row.development_file:
            row.development_blob = staging.put(draft.development.content, scope=row.development_file)
        with deployment.log.writing(caller) as writing:
            if same := _registered(facts, model):
                return _view(same), False
            facts.files.refuse_erased(*(file.id for file in files if file))
            staging.keep(writing.session)
            writing.record(row, "model_registered", row.id, row.digest)
    return get_model(deployment, caller, row.id), True


def read_model(deployment: Deployment, caller: Caller, model: Model) -> DraftModel:
    """Checks the predictor and reads the development list. Nothing is stored."""
    predictor, listed = model.predictor, model.development
    require_member(deployment.facts(caller), model.project)
    artifact, list_file = _named_files(deployment, caller, model)
    content = deployment.blobs.read(artifact.id) if artifact else None
    check_predictor(predictor, content, deployment.limits)
    stored = patients = reading = None
    if listed and list_file:
        stored = read_development(deployment, list_file, listed)
        table = stored.open("the development list")
        patients = table.count_ids(listed.patient_id)
        reading = DevelopmentReading(**dict(listed), columns=table.columns, reading=table.reading)
    frozen = FrozenModel(
        name=model.name,
        version=model.version,
        predictor=predictor,
        artifact_sha256=predictor.sha256 if isinstance(predictor, External) else artifact and artifact.sha256,
        **graph_digests(predictor, content, deployment.limits),
        development_commitment=list_file and list_file.commitment,
        development_patients=patients,
        development=reading,
    )
    row = ModelRow(
        id=new_id("model"),
        name=model.name,
        version=model.version,
        document=model,
        frozen=frozen,
        digest=digest(frozen),
        identity=frozen.artifact_sha256 or digest(predictor),
        development_file=listed.file if listed else None,
        development_blob=None,
        project=model.project,
    )
    return DraftModel(row, stored)


def withdraw_model(deployment: Deployment, caller: Caller, id: str, reason: str) -> tuple[RegisteredModel, bool]:
    """Frees the name and version, and withdraws the model's waiting plans. Also returns whether anything changed."""
    facts = deployment.facts(caller)
    caller.require_own("analyst", facts.models.get(id).row)
    with deployment.log.writing(caller) as writing:
        if standing := not facts.models.get(id).withdrawn:
            plans = [plan for plan in facts.plans.using_model(id) if not plan.withdrawal]
            for plan in plans:
                if plan.evaluation:
                    raise Conflict(
                        f"{plan.id} used this model and was unblinded, so the model stays. Use a new version."
                    )
                if not caller.owns("analyst", plan.current):
                    raise Conflict(f"{plan.id}, which is someone else's, uses this model. It must be withdrawn first.")
            for plan in plans:
                withdrawal = Withdrawal(plan=plan.id, dataset=plan.current.dataset, reason=reason)
                writing.record(withdrawal, "plan_withdrawn", plan.id)
            writing.record(ModelWithdrawal(model=id, reason=reason), "model_withdrawn", id)
    return get_model(deployment, caller, id), standing


def get_model(deployment: Deployment, caller: Caller, id: str) -> RegisteredModel:
    return _view(deployment.facts(caller).models.get(id))


def list_models(deployment: Deployment, caller: Caller, asked: ModelFilter) -> Page[RegisteredModel]:
    found = deployment.facts(caller).models.listed(asked)
    return found.page(map(_view, found.items))


def get_record(deployment: Deployment, caller: Caller, id: str) -> Envelope:
    return signed_record(deployment, deployment.facts(caller).models.get(id).row, caller.sees)


def _named_files(deployment: Deployment, caller: Caller, model: Model) -> tuple[FileRow | None, FileRow | None]:
    """The model's artifact and its development list."""
    predictor, listed = model.predictor, model.development
    return (
        named_file(deployment, caller, "predictor.file", predictor.file) if isinstance(predictor, Onnx) else None,
        named_file(deployment, caller, "development.file", listed.file) if listed else None,
    )


def _registered(facts: Facts, model: Model) -> ModelHistory | None:
    holder = facts.models.named(model.name, model.version, model.project)
    if holder and not holder.row.is_as_written(model):
        raise Conflict(
            f"Version '{model.version}' of '{model.name}' is frozen as {holder.row.id}, with other content. "
            "Register this one under a new version, or withdraw that one if no plan has been unblinded with it."
        )
    return holder


def _view(model: ModelHistory) -> RegisteredModel:
    row = model.row
    return RegisteredModel(
        **dict(row.document) | {"predictor": row.frozen.predictor},
        lineage=row.frozen.lineage,
        id=row.id,
        digest=row.digest,
        identity=row.identity,
        development_patients=row.frozen.development_patients,
        development_erased=model.list_erased,
        withdrawn=model.withdrawn,
        owner=row.principal,
        registered_at=row.time,
    )
