"""The queries that take no caller. A look at a patient, and a model's failure, count whoever may see them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from foreseal.schema.datasets import Dataset
from foreseal.store.database import Database
from foreseal.store.histories import DatasetHistory, EvaluationHistory, ModelHistory, PlanHistory
from foreseal.store.queries.base import IDS
from foreseal.store.queries.datasets import dataset_histories
from foreseal.store.queries.evaluations import evaluation_histories
from foreseal.store.queries.model_index import model_index
from foreseal.store.queries.models import model_histories
from foreseal.store.queries.plans import plan_histories, plans_where
from foreseal.store.tables import (
    Attachment,
    CorrectionRow,
    DatasetRow,
    DeclarationRow,
    Erasure,
    EvaluationRow,
    FileRow,
    ModelRow,
    ModelWithdrawal,
    PlanVersion,
    ReportRow,
    Restore,
    Withdrawal,
)

_USES = (sa.select(each.dataset).join(FileRow).where(FileRow.sha256.in_(IDS)) for each in (Attachment, CorrectionRow))
_ON_BYTES = sa.select(*sa.union(*_USES).subquery().c)
_MODELS = sa.select(ModelRow).where(ModelRow.id.in_(IDS))
_TRIALS = sa.select(DatasetRow).where(sa.type_coerce(DatasetRow.document, sa.Text).contains('"model_sha256"'))
_ENTRY: sa.BindParameter[int] = sa.bindparam("entry")
_COHORTS_CHANGED = sa.select(sa.or_(*(sa.exists().where(each.entry >= _ENTRY) for each in (Attachment, Erasure))))


@dataclass(frozen=True)
class ExposureQueries:
    database: Database

    def datasets(self, ids: Collection[str]) -> list[DatasetHistory]:
        return dataset_histories(self.database, ids)

    def datasets_on_bytes(self, digests: Collection[str]) -> list[DatasetHistory]:
        """The datasets to which a file with one of these digests was ever attached, or given as a correction."""
        return self.datasets(self.database.all(_ON_BYTES, ids=list(digests)))

    def dataset_of(self, evaluation: str) -> str | None:
        return self.database.first(sa.select(EvaluationRow.dataset).filter_by(id=evaluation))

    def uploads(self, digests: Collection[str]) -> Sequence[FileRow]:
        return self.database.all(sa.select(FileRow).where(FileRow.sha256.in_(digests)))

    def plans(self, ids: Collection[str]) -> list[PlanHistory]:
        return plan_histories(self.database, ids)

    def evaluations(self, ids: Collection[str]) -> list[EvaluationHistory]:
        return evaluation_histories(self.database, EvaluationRow.id.in_(ids)) if ids else []

    def plans_for(self, models: Collection[str]) -> list[PlanHistory]:
        return plans_where(self.database, PlanVersion.model.in_(models))

    def plans_on(self, datasets: Collection[str]) -> list[PlanHistory]:
        return plans_where(self.database, PlanVersion.dataset.in_(datasets))

    def models(self, ids: Collection[str]) -> dict[str, ModelRow]:
        return {row.id: row for row in self.database.all(_MODELS, ids=list(ids))}

    def file_digests(self, ids: Collection[str]) -> dict[str, str]:
        return dict(self.database.rows(sa.select(FileRow.id, FileRow.sha256).where(FileRow.id.in_(ids))))

    def erasures(self, subjects: Collection[str]) -> dict[str, int]:
        """For each of these subjects that was erased, the entry of its erasure."""
        return dict(self.database.rows(sa.select(Erasure.subject, Erasure.entry).where(Erasure.subject.in_(subjects))))

    def declarations(self, dataset: str) -> Sequence[DeclarationRow]:
        """The declarations that were made on this dataset, or that name it."""
        about = (DeclarationRow.dataset == dataset) | (DeclarationRow.other == dataset)
        return self.database.all(sa.select(DeclarationRow).where(about).order_by(DeclarationRow.entry))

    def restores(self) -> Sequence[Restore]:
        return self.database.all(sa.select(Restore))

    def registrations(self, family: str) -> list[ModelHistory]:
        """Every registration of one model and its recalibrations, under any name."""
        return model_histories(self.database, model_index(self.database).having([family]))

    def versions_of(self, model: ModelRow) -> list[ModelHistory]:
        """The models of its name, in any case, in its project."""
        named = model_histories(self.database, sa.func.lower(ModelRow.name) == sa.func.lower(model.name))
        return [each for each in named if each.project == model.project]

    def identities_in(self, families: Collection[str]) -> dict[str, set[str]]:
        return model_index(self.database).identities(families)

    def registrants(self, families: Collection[str]) -> list[tuple[str, str]]:
        """Each identity in these families, with each principal who has registered it."""
        query = sa.select(ModelRow.identity, ModelRow.principal).where(model_index(self.database).having(families))
        return list(self.database.rows(query.distinct()))

    def evaluations_of(self, families: Collection[str]) -> list[EvaluationHistory]:
        models = sa.select(ModelRow.id).where(model_index(self.database).having(families))
        return evaluation_histories(self.database, EvaluationRow.model.in_(models))

    def tried_models(self) -> dict[str, str]:
        """For each dataset that declares a trial, the identity of the model that was tried."""
        return {
            row.id: trial.model_sha256 for row in self.database.all(_TRIALS) if (trial := row.document.columns.trial)
        }

    def evaluations_on_trials_of(self, families: Collection[str]) -> list[EvaluationHistory]:
        """Of any model."""
        identities = set[str]().union(*self.identities_in(families).values())
        trials = [dataset for dataset, identity in self.tried_models().items() if identity in identities]
        return evaluation_histories(self.database, EvaluationRow.dataset.in_(trials)) if trials else []

    def envelopes(self, evaluations: Collection[str]) -> dict[str, str]:
        query = sa.select(ReportRow.evaluation, ReportRow.envelope).where(ReportRow.evaluation.in_(evaluations))
        return dict(self.database.rows(query))

    def cohorts_attached(self, entries: range) -> list[tuple[Attachment, Dataset]]:
        query = sa.select(Attachment, DatasetRow.document).join(DatasetRow).where(Attachment.table_blob.is_not(None))
        rows = self.database.rows(query.where(Attachment.entry >= entries.start, Attachment.entry < entries.stop))
        return [(cohort, dataset) for cohort, dataset in rows]

    def erased_in(self, entries: range) -> set[str]:
        query = sa.select(Erasure.subject).where(Erasure.entry >= entries.start, Erasure.entry < entries.stop)
        return set(self.database.all(query))

    def looks_at(self, datasets: Collection[str]) -> list[tuple[EvaluationRow, Dataset]]:
        query = sa.select(EvaluationRow, DatasetRow.document).join(DatasetRow).where(DatasetRow.id.in_(datasets))
        return [(look, dataset) for look, dataset in self.database.rows(query.where(EvaluationRow.corrects.is_(None)))]

    def cohorts_changed_since(self, entry: int) -> bool:
        """Whether any file was attached, or anything erased, from that entry on."""
        return any(self.database.all(_COHORTS_CHANGED, entry=entry))

    def changed_since(self, entry: int, datasets: Collection[str], family: str) -> bool:
        """Whether anything that the review of a plan reads was logged from that entry on."""
        about_datasets = (Attachment, CorrectionRow, PlanVersion, Withdrawal, EvaluationRow)
        changes = [
            *(sa.exists().where(each.entry >= entry, each.dataset.in_(datasets)) for each in about_datasets),
            *(sa.exists().where(each.entry >= entry) for each in (Erasure, ModelWithdrawal)),
            sa.exists().where(ModelRow.entry >= entry, model_index(self.database).having([family])),
        ]
        return self.database.one(sa.select(sa.or_(*changes)))
