"""The append-only tables: the log, and a table for each kind of fact. The others are in `mutable_tables`.

A `Fact` is one log entry's row: the entry holds the row's digest, and triggers refuse any change.
State such as "unblinded" or "withdrawn" is never stored. It is derived from which facts exist.
"""

from datetime import UTC, datetime
from functools import cached_property

from sqlalchemy import (
    BigInteger,
    Dialect,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
    func,
    select,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, mapped_column

from foreseal.schema.datasets import AttachedPart, Dataset, Outcome, Profile
from foreseal.schema.evaluations import Meaning, NoteKind, Snapshot
from foreseal.schema.formats import FileReading
from foreseal.schema.model_keys import family_key, model_key
from foreseal.schema.model_records import SignedVerdict
from foreseal.schema.models import Model
from foreseal.schema.plans import Plan
from foreseal.schema.principals import Role
from foreseal.schema.projects import Project
from foreseal.schema.report import Check, FrozenModel
from foreseal.schema.standards import Shortfall
from foreseal.schema.webhooks import Webhook
from foreseal.store.columns import Json, Time


class Base(MappedAsDataclass, DeclarativeBase, kw_only=True, repr=False, eq=False):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map = {int: BigInteger, str: Text, bytes: LargeBinary, datetime: Time}


def stored_values(row: Base, dialect: Dialect) -> dict[str, str | int | bytes | None]:
    """The row's values as the database holds them."""
    values = {}
    for column in row.__table__.columns:
        value, kind = getattr(row, column.name), column.type
        values[column.name] = kind.process_bind_param(value, dialect) if isinstance(kind, TypeDecorator) else value
    return values


class LogEntry(Base):
    __tablename__ = "log_entries"
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    subject: Mapped[str] = mapped_column(index=True)
    leaf: Mapped[bytes]
    checkpoint: Mapped[str]
    """The signed note for the tree that ends with this leaf. It commits with the leaf, or is never seen."""


LOG_SIZE = select(func.coalesce(func.max(LogEntry.position) + 1, 0))


class LogNode(Base):
    """The hash of a complete subtree."""

    __tablename__ = "log_nodes"
    level: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    hash: Mapped[bytes]


class Fact(Base):
    __abstract__ = True
    entry: Mapped[int] = mapped_column(
        ForeignKey("log_entries.position"), primary_key=True, autoincrement=False, init=False, sort_order=-1
    )
    principal: Mapped[str] = mapped_column(init=False, sort_order=-1)
    time: Mapped[datetime] = mapped_column(init=False, sort_order=-1)


class KeyEpoch(Fact):
    """The keys in force from this entry on."""

    __tablename__ = "key_epochs"
    deployment: Mapped[str]
    signing_pem: Mapped[str]
    signing_key: Mapped[str]
    wrapping_key: Mapped[str]


class Restore(Fact):
    """An operator's statement that the database was put back to an older copy."""

    __tablename__ = "restores"
    lost_checkpoints: Mapped[list[str]] = mapped_column(Json(list[str]))
    """The unblinding markers that storage holds and the restored database lacks."""
    losses_unknown: Mapped[int | None] = mapped_column(default=None)
    """1 if the restore could not tell what was lost, as on a new disk."""
    lost_records: Mapped[list[str] | None] = mapped_column(Json(list[str]), default=None)
    """The records of the journal that storage holds and that could not be replayed."""


class PrincipalRow(Fact):
    """A principal's latest row is its state. With neither a token nor a subject, it is revoked."""

    __tablename__ = "principals"
    id: Mapped[str] = mapped_column(index=True)
    name: Mapped[str]
    roles: Mapped[list[Role]] = mapped_column(Json(list[Role]))
    token_hash: Mapped[str | None] = mapped_column(unique=True)
    """The hash of the token that this row issues."""
    kept_token_hash: Mapped[str | None] = mapped_column(default=None)
    """The hash of an earlier row's token, which this row leaves in force."""
    expires_at: Mapped[datetime | None] = mapped_column(default=None)
    issuer: Mapped[str | None] = mapped_column(default=None)
    """The OpenID Connect provider at which it signs in, as `subject`."""
    subject: Mapped[str | None] = mapped_column(default=None, index=True)
    projects: Mapped[list[str] | None] = mapped_column(Json(list[str]), default=None)
    """The projects that the provider's claims give the principal, besides its memberships."""
    claimed_at: Mapped[int | None] = mapped_column(default=None)
    """When the provider issued the token that gave these roles and projects, in seconds by its own clock."""

    @property
    def token_in_force(self) -> str | None:
        return self.token_hash or self.kept_token_hash

    @property
    def revoked(self) -> bool:
        return not (self.token_in_force or self.subject)

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)


class ProjectRow(Fact):
    """A project's latest row is its state."""

    __tablename__ = "projects"
    id: Mapped[str] = mapped_column(index=True)
    document: Mapped[Project] = mapped_column(Json(Project))


class Membership(Fact):
    """The latest row for a project and a principal says whether the principal is a member."""

    __tablename__ = "memberships"
    project: Mapped[str] = mapped_column(index=True)
    member: Mapped[str] = mapped_column(index=True)
    belongs: Mapped[int]


class FileRow(Fact):
    __tablename__ = "files"
    id: Mapped[str] = mapped_column(unique=True)
    """Also the id of the blob that holds its bytes."""
    name: Mapped[str]
    sha256: Mapped[str] = mapped_column(index=True)
    size: Mapped[int]
    salt: Mapped[str]
    commitment: Mapped[str]


class ModelRow(Fact):
    __tablename__ = "models"
    __table_args__ = (Index(None, "name", "version"),)
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    version: Mapped[str]
    document: Mapped[Model] = mapped_column(Json(Model))
    """For a recalibrated model, this holds the original's predictor, which is the one to run."""
    frozen: Mapped[FrozenModel] = mapped_column(Json(FrozenModel))
    digest: Mapped[str]
    identity: Mapped[str] = mapped_column(index=True)
    """The digest by which a report names it: that of its artifact, or of its predictor as it was written."""
    development_file: Mapped[str | None] = mapped_column(index=True)
    development_blob: Mapped[str | None]
    project: Mapped[str | None] = mapped_column(default=None, index=True)

    @property
    def owner(self) -> str:
        return self.principal

    @cached_property
    def key(self) -> str:
        """Equal for all registrations of one model."""
        return model_key(self.frozen)

    @cached_property
    def family(self) -> str:
        """Equal for models that share a record."""
        return family_key(self.frozen)

    def is_as_written(self, model: Model) -> bool:
        return model.is_registered_as(self.document) and self.frozen.lineage is None


class ModelWithdrawal(Fact):
    __tablename__ = "model_withdrawals"

    model: Mapped[str] = mapped_column(ForeignKey("models.id"), unique=True)
    reason: Mapped[str]


class DatasetRow(Fact):
    __tablename__ = "datasets"
    id: Mapped[str] = mapped_column(unique=True)
    document: Mapped[Dataset] = mapped_column(Json(Dataset))
    digest: Mapped[str] = mapped_column(index=True)
    project: Mapped[str | None] = mapped_column(default=None, index=True)

    @property
    def owner(self) -> str:
        return self.principal


class Attachment(Fact):
    """A file supplied to a dataset, and the blobs parsed from it. The latest for each part is in force."""

    __tablename__ = "attachments"
    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    part: Mapped[AttachedPart] = mapped_column(Text)
    file: Mapped[str] = mapped_column(ForeignKey("files.id"), index=True)
    profile: Mapped[Profile] = mapped_column(Json(Profile))
    table_blob: Mapped[str | None]
    index_blob: Mapped[str | None]
    """Which outcomes are present."""
    sealed_blob: Mapped[str | None]
    """Their values."""
    reading: Mapped[FileReading | None] = mapped_column(Json(FileReading), default=None)
    batch: Mapped[str | None] = mapped_column(default=None)
    """A batch's own id. Its blobs hold the whole cohort so far, and erasing this id destroys them."""
    extends: Mapped[int | None] = mapped_column(default=None)
    """For a batch, the entry of the cohort or the batch that it adds to."""

    @property
    def sheet(self) -> str | None:
        """The sheet of a workbook that was read, where that is known."""
        return self.reading.sheet if self.reading else None


class CorrectionRow(Fact):
    """Other outcomes for a dataset, once it or a copy was unblinded. The latest is in force."""

    __tablename__ = "corrections"

    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    file: Mapped[str] = mapped_column(ForeignKey("files.id"), index=True)
    outcome: Mapped[Outcome] = mapped_column(Json(Outcome))
    sealed_blob: Mapped[str]
    """The new values, row for row with those that were sealed first."""
    version: Mapped[str | None]
    """A digest of the file's bytes and `outcome`. It is null where both are as they were at first."""
    outcomes_changed: Mapped[int]
    swapped: Mapped[int]
    """1 if it is the first file again, with event and non-event changed round and nothing else."""
    reason: Mapped[str]


class DeclarationRow(Fact):
    __tablename__ = "declarations"

    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    other: Mapped[str] = mapped_column(index=True)
    """A dataset, or an evaluation that a restore has lost."""
    reason: Mapped[str]


class Confirmation(Fact):
    """A custodian's statement that a dataset's history is whole, after a restore that could not tell."""

    __tablename__ = "confirmations"

    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    reason: Mapped[str]


class GrantRow(Fact):
    __tablename__ = "grants"
    id: Mapped[str] = mapped_column(unique=True)
    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    grantee: Mapped[str]
    plan_digest: Mapped[str | None]


class GrantRevocation(Fact):
    __tablename__ = "grant_revocations"
    grant_id: Mapped[str] = mapped_column(ForeignKey("grants.id"), unique=True)


class PlanVersion(Fact):
    __tablename__ = "plan_versions"
    __table_args__ = (UniqueConstraint("plan", "version"),)
    plan: Mapped[str]
    version: Mapped[int]
    owner: Mapped[str]
    model: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    predictions_file: Mapped[str | None] = mapped_column(index=True)
    document: Mapped[Plan] = mapped_column(Json(Plan))
    digest: Mapped[str] = mapped_column(index=True)
    reason: Mapped[str | None]
    integrity: Mapped[list[Check]] = mapped_column(Json(list[Check]))
    shortfalls: Mapped[list[Shortfall] | None] = mapped_column(Json(list[Shortfall]))
    project: Mapped[str | None] = mapped_column(default=None, index=True)


class Withdrawal(Fact):
    __tablename__ = "withdrawals"
    plan: Mapped[str] = mapped_column(unique=True)
    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    reason: Mapped[str]


class EvaluationRow(Fact):
    """An unblinding, which is also the record of exposure."""

    __tablename__ = "evaluations"
    id: Mapped[str] = mapped_column(unique=True)
    plan: Mapped[str] = mapped_column(index=True)
    plan_version: Mapped[int]
    model: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    dataset: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    circumstances: Mapped[Snapshot] = mapped_column(Json(Snapshot))
    input_blob: Mapped[str]
    """The scored, joined rows that the job analyses."""
    rows_blob: Mapped[str]
    """Which cohort rows were exposed."""
    patients_blob: Mapped[str]
    """Keyed hashes of the exposed ids, with their last dates. It outlives erasure."""
    correction: Mapped[int | None] = mapped_column(default=None)
    """The entry of the correction whose outcomes it analyses, if it does not analyse the dataset's first ones."""
    corrects: Mapped[str | None] = mapped_column(default=None)
    """The evaluation of the same plan that it replaces. It is then no new look."""
    project: Mapped[str | None] = mapped_column(default=None, index=True)


class Failure(Fact):
    __tablename__ = "failures"
    __table_args__ = (UniqueConstraint("evaluation", "attempt"),)
    evaluation: Mapped[str] = mapped_column(ForeignKey("evaluations.id"))
    attempt: Mapped[int]
    error: Mapped[str]


class Retry(Fact):
    __tablename__ = "retries"
    __table_args__ = (UniqueConstraint("evaluation", "attempt"),)
    evaluation: Mapped[str] = mapped_column(ForeignKey("evaluations.id"))
    attempt: Mapped[int]


class ReportRow(Fact):
    __tablename__ = "reports"
    evaluation: Mapped[str] = mapped_column(ForeignKey("evaluations.id"), unique=True)
    verdict: Mapped[SignedVerdict] = mapped_column(Text)
    envelope: Mapped[str]


class NoteRow(Fact):
    """A note or a sign-off. They are numbered together, so that no bundle can leave one out."""

    __tablename__ = "notes"
    __table_args__ = (UniqueConstraint("evaluation", "number"),)
    evaluation: Mapped[str] = mapped_column(ForeignKey("evaluations.id"))
    number: Mapped[int]
    kind: Mapped[NoteKind | Meaning] = mapped_column(Text)
    text: Mapped[str]
    capacity: Mapped[Role | None] = mapped_column(Text, default=None)
    """The role in which a note was added. Before there were projects, only a plan's owner did so as an analyst."""
    signed_in_by: Mapped[str | None] = mapped_column(default=None)
    report_sha256: Mapped[str | None] = mapped_column(default=None)


class WebhookRow(Fact):
    """Its secret is the `BlobKey` under its id. Deleting the webhook is an `Erasure` of that id."""

    __tablename__ = "webhooks"
    id: Mapped[str] = mapped_column(unique=True)
    document: Mapped[Webhook] = mapped_column(Json(Webhook))


class Erasure(Fact):
    __tablename__ = "erasures"
    subject: Mapped[str] = mapped_column(unique=True)
    """The id of a file, a dataset, a batch, a webhook, or a model (for its development list)."""
    reason: Mapped[str]
