"""Models, as registered and as shown."""

from pydantic import AwareDatetime

from foreseal.schema.base import Column, Document, Id, Level, Name, Omitted, Record
from foreseal.schema.formats import Format
from foreseal.schema.predictors import Predictor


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


class ModelView(Record):
    id: str
    digest: str
    name: str
    version: str
    predictor: Predictor
    development: Omitted[Development] = None
    development_patients: Omitted[int] = None
    development_erased: bool
    owner: str
    registered_at: AwareDatetime
