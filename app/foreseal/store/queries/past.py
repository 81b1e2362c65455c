"""Evaluations as they stood just after some entry of the log.

Facts are only ever added, so the past is found by leaving the later facts out.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar

import sqlalchemy as sa

from foreseal.store.database import Database
from foreseal.store.histories import DatasetHistory, EvaluationHistory, PlanHistory, in_log_order
from foreseal.store.queries.exposure import ExposureQueries
from foreseal.store.tables import Confirmation, EvaluationRow, Fact, ModelRow, ReportRow

Row = TypeVar("Row", bound=Fact)


def models_evaluated(database: Database, subject: str | None) -> Sequence[ModelRow]:
    """The models that were evaluated or tried in an evaluation, under a plan or on a dataset. With None, all."""
    evaluated, trials = sa.select(EvaluationRow.model), ExposureQueries(database).tried_models()
    if subject is not None:
        evaluated = evaluated.where(
            (EvaluationRow.id == subject) | (EvaluationRow.plan == subject) | (EvaluationRow.dataset == subject)
        )
    datasets = database.all(evaluated.with_only_columns(EvaluationRow.dataset)) if trials else []
    tried = {trials[each] for each in datasets if each in trials}
    return database.all(sa.select(ModelRow).where(ModelRow.id.in_(evaluated) | ModelRow.identity.in_(tried)))


class PastEvaluations:
    """All the evaluations of some families of models, and those of other models on their trials."""

    def __init__(self, database: Database, families: Collection[str]) -> None:
        exposure = ExposureQueries(database)
        own = exposure.evaluations_of(families)
        self.own = {each.row.id for each in own}
        self._now = in_log_order(own, exposure.evaluations_on_trials_of(families))
        self._verdicts = {each.row.id: each.signed_verdict for each in self._now}
        reports = sa.select(ReportRow.evaluation, ReportRow.entry).where(ReportRow.evaluation.in_(self._verdicts))
        self._reported = dict(database.rows(reports))
        self._lossy_restores = [each for each in exposure.restores() if each.losses_unknown]
        datasets = {each.row.dataset for each in self._now}
        self._confirmations = database.all(sa.select(Confirmation).where(Confirmation.dataset.in_(datasets)))

    def at(self, entry: int) -> list[EvaluationHistory]:
        """The evaluations as they stood just after that entry, in log order."""
        return [
            replace(
                each,
                plan=self._plan(each.plan, entry),
                dataset=self._dataset(each.dataset, entry),
                notes=_until(each.notes, entry),
                signed_verdict=each.signed_verdict if self._has_report(each.row, entry) else None,
            )
            for each in self._now
            if each.row.entry <= entry
        ]

    def _has_report(self, row: EvaluationRow, entry: int) -> bool:
        return self._reported.get(row.id, entry + 1) <= entry

    def _plan(self, plan: PlanHistory, entry: int) -> PlanHistory:
        evaluations = _until(plan.evaluations, entry)
        return replace(
            plan,
            versions=_until(plan.versions, entry),
            withdrawal=plan.withdrawal if plan.withdrawal and plan.withdrawal.entry <= entry else None,
            evaluations=evaluations,
            verdict=self._verdicts.get(evaluations[-1].id) if self._has_report(evaluations[-1], entry) else None,
        )

    def _dataset(self, dataset: DatasetHistory, entry: int) -> DatasetHistory:
        confirmed = [each.entry for each in _until(self._confirmations, entry) if each.dataset == dataset.row.id]
        return replace(
            dataset,
            attachments=_until(dataset.attachments, entry),
            corrections=_until(dataset.corrections, entry),
            erased_at=dataset.erased_at if dataset.erased_at and dataset.erased_at <= entry else None,
            awaits_confirmation=any(
                each.entry > max(confirmed, default=dataset.row.entry) for each in _until(self._lossy_restores, entry)
            ),
        )


def _until(rows: Sequence[Row], entry: int) -> list[Row]:
    return [row for row in rows if row.entry <= entry]
