"""Models, as registered and as shown."""

from typing import Literal

from pydantic import AwareDatetime

from foreseal.schema.base import Column, Document, Id, Level, Name, Omitted, Record
from foreseal.schema.formats import Format
from foreseal.schema.predictors import FrozenPredictor, Predictor, Recalibration


class Development(Document):
    """Everyone who contributed to fitting or tuning. Other columns in the file help to find copied rows."""

    file: Id
    patient_id: Column
    site: Omitted[Column] = None
    date: Omitted[Column] = None
    id_namespace: Omitted[Name] = None
    """Whose ids these are. Without it they are compared with any dataset's."""
    format: Omitted[Format] = None


class Model(Document):
    name: Name
    version: Level
    predictor: Predictor
    development: Omitted[Development] = None
    project: Omitted[Id] = None
    """Without it, everyone can see it."""

    def is_registered_as(self, held: "Model | ModelView") -> bool:
        """An artifact is the same whether or not the digest of its weights was given then."""
        ours, theirs = (each.predictor.model_dump(exclude={"weights_sha256"}) for each in (self, held))
        return ours == theirs and all(getattr(held, name) == value for name, value in self if name != "predictor")


class RecalibrationRequest(Document):
    """The name and version are those of the new model."""

    name: Name
    version: Level
    method: Literal["logistic", "intercept"] = "logistic"
    """`intercept` shifts the log odds, and `logistic` also scales them."""


class Lineage(Record):
    """Where a recalibrated model comes from."""

    evaluation: str
    """The one that fitted its line."""
    datasets: list[str]
    """Those on which it, and any recalibrated ancestor, was fitted. Their patients count as development data."""
    original: Predictor
    """Of its first ancestor."""
    original_sha256: Omitted[str] = None
    overall: Recalibration
    """From the original's risks to this model's."""


class ModelView(Record):
    id: str
    digest: str
    name: str
    version: str
    predictor: FrozenPredictor
    lineage: Omitted[Lineage] = None
    development: Omitted[Development] = None
    development_patients: Omitted[int] = None
    development_erased: bool
    project: Omitted[str] = None
    owner: str
    registered_at: AwareDatetime
