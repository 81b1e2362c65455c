"""Datasets, their files and the grants to unblind them."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Discriminator, Field, Strict, Tag, model_validator

from foreseal.schema.base import Column, Document, Flag, Id, Level, Name, Omitted, Prose, Record, Sha256
from foreseal.schema.formats import Format
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.plans import Trial
from foreseal.schema.standards import Standard


def _require_distinct(*levels: str | None) -> None:
    keys = [level_key(level) for level in levels if level is not None]
    if len(set(keys)) < len(keys):
        raise ValueError("the outcome's levels must differ from each other")


EventLevels = Annotated[
    Annotated[Level, Tag("[one]")] | Annotated[list[Level], Field(min_length=1, max_length=100), Tag("[several]")],
    Discriminator(lambda value: "[several]" if isinstance(value, list) else "[one]"),
]


def event_levels(outcome: "BinaryOutcome | TimeToEventOutcome") -> list[str]:
    return [outcome.event] if isinstance(outcome.event, str) else outcome.event


class BinaryOutcome(Document):
    name: Name
    """Use one name for one outcome. Case, spaces and punctuation do not count."""
    kind: Literal["binary"]
    column: Column
    event: EventLevels
    non_event: Omitted[Level] = None
    date: Omitted[Column] = None

    @property
    def value_column(self) -> str:
        return self.column

    @property
    def columns(self) -> list[str]:
        return [self.column, *([self.date] if self.date else [])]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_distinct(*event_levels(self), self.non_event)
        return self


class ContinuousOutcome(Document):
    name: Name
    kind: Literal["continuous"]
    column: Column
    unit: Name
    date: Omitted[Column] = None

    @property
    def value_column(self) -> str:
        return self.column

    @property
    def columns(self) -> list[str]:
        return [self.column, *([self.date] if self.date else [])]


class TimeToEventOutcome(Document):
    name: Name
    kind: Literal["time_to_event"]
    time: Column
    status: Column
    event: EventLevels
    censored: Level
    competing: list[Level] = []
    unit: Name

    @property
    def value_column(self) -> str:
        """The column that says what happened. Several outcomes may share one column of times."""
        return self.status

    @property
    def columns(self) -> list[str]:
        return [self.time, self.status]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_distinct(*event_levels(self), self.censored, *self.competing)
        return self


Outcome = Annotated[BinaryOutcome | ContinuousOutcome | TimeToEventOutcome, Field(discriminator="kind")]
OutcomeKind = Literal["binary", "continuous", "time_to_event"]


class DeclaredTrial(Trial):
    """A randomised trial's arms, as a plan's `design.trial` must then give them, and the model that was tried."""

    model_sha256: Sha256
    """That model's identity."""


class Columns(Document):
    patient_id: Column
    usable: list[Column]
    """What plans and models may use, with `site` and `date`. No other column is read."""
    record_id: Omitted[Column] = None
    site: Omitted[Column] = None
    date: Omitted[Column] = None
    """When the prediction is made."""
    recorded_at: dict[Column, Column] = {}
    """For a usable column, the column that says when it was recorded."""
    ids_per_site: Omitted[Flag] = None
    """True if each site numbers its own patients, so that one id at two sites is two people."""
    trial: Omitted[DeclaredTrial] = None
    labels: Omitted[dict[Column, Name]] = None
    """What a report calls a column."""
    units: Omitted[dict[Column, Name]] = None
    """The unit that a report gives for a column."""

    @property
    def ids(self) -> list[str]:
        return [self.patient_id, *([self.record_id] if self.record_id else [])]

    @property
    def available(self) -> list[str]:
        """The columns that a plan or a model may name."""
        return [*self.usable, *(name for name in (self.site, self.date) if name)]

    @property
    def declared(self) -> list[str]:
        return [*self.ids, *self.available, *self.recorded_at.values()]


class Dataset(Document):
    name: Name
    id_namespace: Name
    """Whose ids these are, such as one hospital's record numbers."""
    file: Omitted[Id] = None
    outcomes_follow: Flag = False
    min_group_size: Annotated[int, Strict(), Field(ge=1, le=1_000_000)] = 10
    """Subgroup levels with fewer patients are neither named nor analysed."""
    columns: Columns
    outcome: Outcome
    format: Format = Format()
    standard: Omitted[Standard] = None
    """What the custodian requires of every evaluation on this dataset."""
    project: Omitted[Id] = None
    """Without it, everyone can see it."""
    attempts: Omitted[Annotated[int, Strict(), Field(ge=2, le=100)]] = None
    """How many plans may try this holdout, one after another. Each is told only whether it passed."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        sealed = [column_key(name) for name in self.outcome.columns]
        if len(set(sealed)) < len(sealed):
            raise ValueError("outcome: one column cannot serve two purposes")
        for name in self.columns.declared:
            if column_key(name) in sealed:
                raise ValueError(f"columns: '{name}' holds the outcome, so it can have no other role")
        usable = {column_key(name) for name in self.columns.usable}
        for name in self.columns.recorded_at:
            if column_key(name) not in usable:
                raise ValueError(f"columns.recorded_at: '{name}' is not in columns.usable")
        trial = self.columns.trial
        for name in filter(None, (trial.column, trial.cluster) if trial else ()):
            if column_key(name) not in map(column_key, self.columns.available):
                raise ValueError(f"columns.trial: '{name}' is not among the usable, site and date columns")
        for field in ("labels", "units"):
            for name in getattr(self.columns, field) or {}:
                if column_key(name) not in map(column_key, self.columns.available):
                    raise ValueError(f"columns.{field}: '{name}' is not among the usable, site and date columns")
        if self.columns.recorded_at and not self.columns.date:
            raise ValueError("columns.recorded_at needs columns.date, the time of the prediction")
        return self


DatasetState = Literal["awaiting_cohort", "awaiting_outcomes", "sealed", "unblinded", "erased"]
Part = Literal["cohort", "outcomes"]
AttachedPart = Part | Literal["batch"]


class Profile(Record):
    rows: int
    patients: int
    missing_outcomes: int | None
    """Null until the outcomes arrive."""


class AttachmentView(Record):
    part: AttachedPart
    commitment: str
    """A salted hash of the file, as logged."""
    supplied_by: str
    supplied_at: AwareDatetime
    replaced: bool


class DatasetView(Record):
    id: str
    state: DatasetState
    profile: Profile | None
    name: str
    id_namespace: str
    outcomes_follow: bool
    min_group_size: int
    columns: Columns
    outcome: Outcome
    format: Format
    standard: Omitted[Standard] = None
    attempts: Omitted[int] = None
    files: list[AttachmentView]
    project: Omitted[str] = None
    awaits_confirmation: Omitted[bool] = None
    """True after a restore that could not tell what was lost, until the custodian confirms the dataset."""
    owner: str
    registered_at: AwareDatetime


class FileReference(Document):
    file: Id


class Batch(Document):
    """New patients, with their outcomes, in the dataset's columns."""

    file: Id
    replace_unseen: Flag = False
    """Takes the place of all the batches that no look has seen, if one of them was a mistake. To add nobody
    instead, give the last cohort or batch that a look has seen."""


class FileView(Record):
    id: str
    name: str
    sha256: str
    size: int


class ErasedFile(Record):
    id: str
    erased: Literal[True] = True


class Grant(Document):
    principal: Id
    plan_digest: Omitted[Sha256] = None
    """Limits the grant to one exact version of one plan."""


class GrantView(Record):
    id: str
    dataset: str
    principal: str
    plan_digest: Omitted[str] = None
    revoked: bool


class Reason(Document):
    reason: Prose


class Declaration(Document):
    """A custodian's statement that this dataset's patients are not those of another, though a check matched them."""

    other_patients_than: Id
    """A dataset, or an evaluation that the check shows."""
    reason: Prose
