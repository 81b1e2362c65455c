"""Freezing a model."""

import sqlalchemy as sa

from foreseal.predictors import check_predictor
from foreseal.schema.base import digest
from foreseal.schema.errors import Conflict
from foreseal.schema.models import Model, ModelView
from foreseal.schema.pages import Page
from foreseal.schema.predictors import External, Onnx
from foreseal.schema.report import FrozenModel
from foreseal.service.access import Caller
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import Cursor, find, is_erased, refuse_erased
from foreseal.service.protocol.files import named_file, source
from foreseal.store.ids import new_id
from foreseal.store.tables import ModelRow
from foreseal.tables import read_development


def register_model(deployment: Deployment, caller: Caller, model: Model) -> tuple[ModelView, bool]:
    """The model, and whether it is new."""
    caller.require("analyst")
    predictor, listed = model.predictor, model.development
    artifact = named_file(deployment, caller, "predictor.file", predictor.file) if isinstance(predictor, Onnx) else None
    list_file = named_file(deployment, caller, "development.file", listed.file) if listed else None
    if same := _registered(deployment, model):
        return same, False

    check_predictor(predictor, deployment.blobs.read(artifact.id) if artifact else None, deployment.limits)
    with deployment.blobs.staging() as staging:
        patients = blob = None
        if listed and list_file:
            table = read_development(source(deployment, list_file), listed, deployment.limits)
            patients, blob = table.text(listed.patient_id).n_unique(), staging.put(table.to_bytes(), scope=listed.file)
        frozen = FrozenModel(
            name=model.name,
            version=model.version,
            predictor=predictor,
            artifact_sha256=predictor.sha256 if isinstance(predictor, External) else artifact and artifact.sha256,
            development_commitment=list_file and list_file.commitment,
            development_patients=patients,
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
            development_blob=blob,
        )
        with deployment.log.writing(caller.id) as writing:
            if same := _registered(deployment, model):
                return same, False
            refuse_erased(deployment.database, row.development_file)
            staging.keep(writing.session)
            writing.record(row, "model_registered", row.id, row.digest)
    return _view(deployment, row), True


def get_model(deployment: Deployment, id: str) -> ModelView:
    return _view(deployment, find(deployment.database, ModelRow, id))


def list_models(deployment: Deployment, cursor: Cursor, name: str | None) -> Page[ModelView]:
    query = sa.select(ModelRow) if name is None else sa.select(ModelRow).where(ModelRow.name == name)
    return cursor.page(deployment.database, query, lambda row: _view(deployment, row))


def _registered(deployment: Deployment, model: Model) -> ModelView | None:
    query = sa.select(ModelRow).where(ModelRow.name == model.name, ModelRow.version == model.version)
    row = deployment.database.first(query)
    if row is not None and row.document != model:
        raise Conflict(
            f"Version '{model.version}' of '{model.name}' is frozen as {row.id}, with other content. "
            "Register this one under a new version."
        )
    return _view(deployment, row) if row else None


def _view(deployment: Deployment, row: ModelRow) -> ModelView:
    return ModelView(
        **dict(row.document),
        id=row.id,
        digest=row.digest,
        development_patients=row.frozen.development_patients,
        development_erased=is_erased(deployment.database, row.id),
        owner=row.principal,
        registered_at=row.time,
    )
