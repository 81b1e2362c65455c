"""Evaluations, with their jobs, reports and notes."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from foreseal.schema.listing import EvaluationFilter
from foreseal.store.database import Database
from foreseal.store.histories import EvaluationHistory, JobHistory
from foreseal.store.queries.base import IDS, Queries, Slice, given, grouped
from foreseal.store.queries.datasets import dataset_histories
from foreseal.store.queries.models import of_identity
from foreseal.store.queries.plans import WITH_VERDICTS, plan_histories
from foreseal.store.tables import EvaluationRow, Failure, NoteRow, PlanVersion, ReportRow, Retry

_ATTEMPT = sa.func.coalesce(
    sa.select(sa.func.max(Retry.attempt))
    .where(Retry.evaluation == EvaluationRow.id)
    .correlate(EvaluationRow)
    .scalar_subquery(),
    1,
)
_JOBS = sa.select(
    EvaluationRow.id,
    _ATTEMPT,
    sa.select(Failure.error)
    .where(Failure.evaluation == EvaluationRow.id, Failure.attempt == _ATTEMPT)
    .scalar_subquery(),
    sa.exists().where(ReportRow.evaluation == EvaluationRow.id),
)
_NOTES = sa.select(NoteRow).where(NoteRow.evaluation.in_(IDS))


def evaluation_histories(database: Database, *conditions: sa.ColumnElement[bool]) -> list[EvaluationHistory]:
    """The histories of the evaluations that meet the conditions, in log order."""
    if not (rows := database.rows(WITH_VERDICTS.where(*conditions))):
        return []
    plans = {plan.id: plan for plan in plan_histories(database, {row.plan for row, _ in rows})}
    datasets = {each.row.id: each for each in dataset_histories(database, {row.dataset for row, _ in rows})}
    added = database.all(_NOTES, ids=[row.id for row, _ in rows])
    notes = grouped(added, lambda note: note.evaluation)
    return [
        EvaluationHistory(row, plans[row.plan], datasets[row.dataset], notes[row.id], verdict) for row, verdict in rows
    ]


class EvaluationQueries(Queries):
    def get(self, id: str) -> EvaluationHistory:
        return self._seen(evaluation_histories(self.database, EvaluationRow.id == id), "evaluation", id)

    def listed(self, asked: EvaluationFilter) -> Slice[EvaluationHistory]:
        query = sa.select(EvaluationRow).filter_by(**given(model=asked.model, dataset=asked.dataset, plan=asked.plan))
        if asked.owner:
            query = query.where(EvaluationRow.plan.in_(sa.select(PlanVersion.plan).filter_by(owner=asked.owner)))
        query = query.where(
            self._in_sight(EvaluationRow.project, asked), of_identity(EvaluationRow.model, asked.sha256)
        )
        rows = self._slice(query, asked)
        ids = [row.id for row in rows.items]
        by_id = {each.row.id: each for each in evaluation_histories(self.database, EvaluationRow.id.in_(ids))}
        return rows.of(by_id[id] for id in ids)

    def on_datasets(self, datasets: Collection[str]) -> Sequence[str]:
        return self.database.all(sa.select(EvaluationRow.id).where(EvaluationRow.dataset.in_(datasets)))

    def jobs(self, ids: Collection[str]) -> dict[str, JobHistory]:
        rows = self.database.rows(_JOBS.where(EvaluationRow.id.in_(ids)))
        return {id: JobHistory(attempt, error, reported) for id, attempt, error, reported in rows}

    def unfinished(self) -> dict[str, int]:
        """The current attempt at each evaluation that has neither a report nor a failure of that attempt."""
        rows = self.database.rows(_JOBS.where(~sa.exists().where(ReportRow.evaluation == EvaluationRow.id)))
        return {id: attempt for id, attempt, error, _ in rows if error is None}

    def has_failure(self, id: str, attempt: int) -> bool:
        return self.database.first(sa.select(Failure.entry).filter_by(evaluation=id, attempt=attempt)) is not None

    def report(self, id: str) -> ReportRow | None:
        return self.database.first(sa.select(ReportRow).filter_by(evaluation=id))

    def reported(self) -> Sequence[str]:
        return self.database.all(sa.select(ReportRow.evaluation))

    def count_notes(self, id: str) -> int:
        return self.database.one(sa.select(sa.func.count()).where(NoteRow.evaluation == id))

    def totals(self) -> dict[str, int]:
        """How many unblindings, reports and failures the log records."""
        tables = {"unblindings": EvaluationRow, "reports": ReportRow, "failures": Failure}
        return {name: self.database.one(sa.select(sa.func.count()).select_from(each)) for name, each in tables.items()}
