"""Plans, with their versions and how they ended."""

from collections.abc import Collection

import sqlalchemy as sa

from foreseal.schema.listing import StudyFilter
from foreseal.store.database import Database
from foreseal.store.histories import PlanHistory
from foreseal.store.queries.base import IDS, Queries, Slice, given, grouped
from foreseal.store.queries.models import of_identity
from foreseal.store.tables import EvaluationRow, PlanVersion, ReportRow, Withdrawal

_WITHDRAWALS = sa.select(Withdrawal).where(Withdrawal.plan.in_(IDS))
WITH_VERDICTS = sa.select(EvaluationRow, ReportRow.verdict).outerjoin(ReportRow).order_by(EvaluationRow.entry)
_LOOKS = WITH_VERDICTS.where(EvaluationRow.plan.in_(IDS))
_VERSIONS = sa.select(PlanVersion).where(PlanVersion.plan.in_(IDS))


def plan_histories(database: Database, ids: Collection[str]) -> list[PlanHistory]:
    """The histories of these plans, in the order of registration. An id that names no plan is left out."""
    if not ids:
        return []
    # Withdrawals and looks are read first. No version can be added after either, so the three statements agree.
    with database.reading() as session:
        named = {"ids": list(ids)}
        withdrawals = {row.plan: row for row in session.scalars(_WITHDRAWALS, named)}
        evaluated = session.execute(_LOOKS, named).all()
        versions = grouped(session.scalars(_VERSIONS, named), lambda row: row.plan)
    evaluations = grouped((row for row, _ in evaluated), lambda row: row.plan)
    verdicts = {row.plan: verdict for row, verdict in evaluated}
    return [PlanHistory(rows, withdrawals.get(id), evaluations[id], verdicts.get(id)) for id, rows in versions.items()]


def plans_where(database: Database, *conditions: sa.ColumnElement[bool]) -> list[PlanHistory]:
    """The plans that have a version which meets the conditions."""
    return plan_histories(database, database.all(sa.select(PlanVersion.plan).where(*conditions).distinct()))


class PlanQueries(Queries):
    def get(self, id: str) -> PlanHistory:
        return self._seen(plan_histories(self.database, [id]), "plan", id)

    def listed(self, asked: StudyFilter) -> Slice[PlanHistory]:
        named = given(model=asked.model, dataset=asked.dataset, owner=asked.owner)
        query = sa.select(PlanVersion).filter_by(version=1, **named).where(of_identity(PlanVersion.model, asked.sha256))
        rows = self._slice(query.where(self._in_sight(PlanVersion.project, asked)), asked)
        by_id = {plan.id: plan for plan in plan_histories(self.database, [row.plan for row in rows.items])}
        return rows.of(by_id[row.plan] for row in rows.items)

    def own_with_digest(self, digest: str) -> PlanHistory | None:
        """The plan of the caller, or of their project, that has this document as a version and was not withdrawn."""
        own = (PlanVersion.owner == self.caller.id) | PlanVersion.project.in_(self.caller.projects)
        return next(
            (plan for plan in plans_where(self.database, PlanVersion.digest == digest, own) if not plan.withdrawal),
            None,
        )

    def using_model(self, model: str) -> list[PlanHistory]:
        """The plans that name this model, as the one to validate or as the comparator."""
        return plans_where(self.database, sa.cast(PlanVersion.document, sa.Text).contains(f'"model":"{model}"'))

    def on_datasets(self, datasets: Collection[str]) -> list[PlanHistory]:
        return plans_where(self.database, PlanVersion.dataset.in_(datasets))

    def predicting_with(self, file: str) -> list[PlanHistory]:
        return plans_where(self.database, PlanVersion.predictions_file == file)
