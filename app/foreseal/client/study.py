"""The service's documents as their author holds them: with files and other documents in place of ids.

A study is a plan whose model and dataset may be written out inside it. All of it is checked here, before the client
uploads or registers any part.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from foreseal.client.sources import Source, as_source
from foreseal.schema.base import Document, Id, Omitted, Probability, Sha256
from foreseal.schema.datasets import Dataset, FileView
from foreseal.schema.errors import Invalid
from foreseal.schema.faults import describe_fault
from foreseal.schema.models import Development, Model
from foreseal.schema.plans import ColumnComparator, Decision, FurtherAnalysis, Plan, Predictions
from foreseal.schema.predictors import Cox, Onnx, Regression

D = TypeVar("D", bound=BaseModel)
Fields = Mapping[str, Any]
"""A document as a dict. Each `file` in it is a path, a data frame, or what `upload` returned."""


def _file(value: object, info: ValidationInfo) -> Source | str:
    try:
        return value.id if isinstance(value, FileView) else as_source(value, info.context or Path())
    except Invalid as error:
        raise ValueError(str(error)) from None


def _existing(path: Path, info: ValidationInfo) -> Path:
    path = (info.context or Path()) / path.expanduser()
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    return path.absolute()


def _form(value: object) -> str:
    """Tags in brackets pick one branch of a union, and are left out of error messages."""
    return "[text]" if isinstance(value, str) else "[document]"


def _comparator_form(value: object) -> str:
    named = isinstance(value, LocalComparator) or (isinstance(value, Mapping) and "model" in value)
    return "[model]" if named else _form(value)


File = Annotated[
    Any,
    PlainValidator(_file),
    WithJsonSchema(
        {
            "type": "string",
            "description": "A file or a folder of Parquet parts: a path relative to this file, or s3://BUCKET/KEY.",
        }
    ),
]
_ById = Annotated[Id, Tag("[text]")]


class Local(Document):
    """A document that may hold files and other documents, which the client sends first."""


class LocalOnnx(Local, Onnx):
    file: File


class LocalExternal(Local):
    """Scored elsewhere: the plan supplies the predictions. Give `artifact` or `sha256`."""

    kind: Literal["external"]
    artifact: Omitted[Annotated[Path, AfterValidator(_existing)]] = None
    """The file or folder that made the predictions. It is hashed here, and never uploaded."""
    sha256: Omitted[Sha256] = None
    weights_sha256: Omitted[Sha256] = None
    """Digest of the artifact without its packaging. Models that share it share their record."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.artifact is None) == (self.sha256 is None):
            raise ValueError("give either artifact, the model's file or folder, or its sha256")
        return self


class LocalDevelopment(Local, Development):
    """Everyone who contributed to fitting or tuning. Other columns in the file help to find copied rows."""

    file: File


class LocalModel(Local, Model):
    """The frozen model."""

    predictor: Annotated[Regression | Cox | LocalOnnx | LocalExternal, Field(discriminator="kind")]  # type: ignore[assignment]
    development: Omitted[LocalDevelopment] = None


class LocalDataset(Local, Dataset):
    """The validation cohort."""

    file: Omitted[File] = None


class LocalPredictions(Local, Predictions):
    """Where an external model's output is: a usable column, or a column of your own file."""

    file: Omitted[File] = None


_ModelOrId = Annotated[_ById | Annotated[LocalModel, Tag("[document]")], Discriminator(_form)]
_DatasetOrId = Annotated[_ById | Annotated[LocalDataset, Tag("[document]")], Discriminator(_form)]


class LocalComparator(Local):
    """Another model, scored by the service, which acts where its risk reaches `cutoff`, or else the threshold."""

    model: _ModelOrId
    cutoff: Omitted[Probability] = None


_Comparator = Annotated[
    Annotated[Literal["treat_all", "treat_none"], Tag("[text]")]
    | Annotated[ColumnComparator, Tag("[document]")]
    | Annotated[LocalComparator, Tag("[model]")],
    Discriminator(_comparator_form),
]


class LocalDecision(Local, Decision):
    """The action that the model informs. Give `threshold`, or `benefit` and `harm`, or `flag_` limits."""

    comparator: Omitted[_Comparator] = None  # type: ignore[assignment]


class LocalAnalysis(Local, FurtherAnalysis):
    """The plan with some fields overridden. The one unblinding opens it too, and its criteria count in the verdict."""

    predictions: Omitted[LocalPredictions] = None


class Study(Local, Plan):
    """A validation plan. Its model and dataset are written out, or named by id if they are registered."""

    model: _ModelOrId  # type: ignore[assignment]
    dataset: _DatasetOrId  # type: ignore[assignment]
    predictions: Omitted[LocalPredictions] = None
    decision: Omitted[LocalDecision] = None
    analyses: Omitted[list[LocalAnalysis]] = None  # type: ignore[assignment]


def parse(kind: type[D], content: object, folder: Path = Path()) -> D:
    """Checks a document, naming every field at fault. Paths in it are relative to `folder`."""
    try:
        return kind.model_validate(content, context=folder)
    except ValidationError as error:
        raise Invalid("\n".join(describe_fault(fault, "document") for fault in error.errors())) from None


class _LevelsMayBeNumbers(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        generated = super().str_schema(schema)
        return generated | {"type": ["string", "number"]} if schema.get("coerce_numbers_to_str") else generated


def study_schema() -> dict[str, Any]:
    """The JSON Schema of a study file, for editors."""
    generated = Study.model_json_schema(schema_generator=_LevelsMayBeNumbers)
    return {"$schema": GenerateJsonSchema.schema_dialect, **generated}
