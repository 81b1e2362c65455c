"""Recognising a study that was evaluated before: under other ids, by another principal, or with its rows reordered.

Outcomes are compared only with ones that were unblinded already, and only as a whole.
"""

from collections.abc import Sequence
from typing import Any

import polars as pl

from foreseal.schema.model_keys import scoring_key
from foreseal.service.cohorts import load_development
from foreseal.service.deployment import Deployment
from foreseal.service.review.outcome_facts import StoredCohort
from foreseal.service.review.references import PlanReferences, references_of
from foreseal.service.review.scored_cohort import load_predictions
from foreseal.store.histories import DatasetHistory, PlanHistory
from foreseal.store.queries import Facts
from foreseal.tables import Table
from foreseal.tables.outcome_values import OutcomeValues

_IDS: dict[str, Any] = {
    "model": True,
    "dataset": True,
    "predictions": {"file"},
    "decision": {"comparator": {"model"}},
    "analyses": {"__all__": {"predictions": {"file"}}},
}


def first_run(
    deployment: Deployment, facts: Facts, ours: PlanReferences, evaluated: Sequence[PlanHistory]
) -> str | None:
    """The evaluation that stands for the same study. Give plans on other datasets only under a grant for this one."""
    text = ours.plan.model_dump(exclude=_IDS)
    for plan in evaluated:
        if plan.project != ours.dataset.project:
            continue
        if plan.evaluation and plan.current.document.model_dump(exclude=_IDS) == text:
            theirs = references_of(facts, plan.current.document)
            same_documents = _documents(ours) == _documents(theirs) and not facts.files.erased(theirs.erasable)
            if same_documents and _same_rows(deployment, ours, theirs):
                return plan.evaluation.id
    return None


def _documents(references: PlanReferences) -> list[object]:
    models = [row and scoring_key(row.frozen) for row in (references.model, references.comparator)]
    listed, corrected = references.study.model.development, references.dataset.last_correction
    return [
        *models,
        listed and listed.model_dump(exclude={"file"}),
        references.study.dataset.model_dump(exclude={"file", "outcome"}),
        corrected.outcome if corrected else references.study.dataset.outcome,
        references.predictions_file is None,
    ]


def _same_rows(deployment: Deployment, ours: PlanReferences, theirs: PlanReferences) -> bool:
    def development(references: PlanReferences) -> Table | None:
        if references.draft and references.draft.development:
            return references.draft.development.open("the development list")
        return load_development(deployment, references.model)

    both = ours, theirs
    return (
        _equal(*(_cells(development(each)) for each in both))
        and _equal(*(_cells(load_predictions(deployment, each.study)) for each in both))
        and (ours.plan.dataset == theirs.plan.dataset or _equal(*(_cohort(deployment, each.dataset) for each in both)))
    )


def _cohort(deployment: Deployment, dataset: DatasetHistory) -> pl.DataFrame:
    assert dataset.cohort is not None
    cohort, sealed = StoredCohort(deployment, dataset, dataset.cohort), dataset.last_correction or dataset.outcomes
    if not (sealed and sealed.sealed_blob and cohort.outcome_index):
        return _cells(cohort.table)
    rows = cohort.outcome_index.locate(cohort.table, dataset.row.document)
    values = OutcomeValues.from_bytes(deployment.blobs.read(sealed.sealed_blob)).rows
    return _cells(cohort.table).hstack([column.gather(rows).alias(f"\n{column.name}") for column in values])


def _cells(table: Table | None) -> pl.DataFrame:
    return pl.DataFrame([table.text(column) for column in sorted(table.columns)] if table else [])


def _equal(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """In any order."""
    if (first.schema, first.height) != (second.schema, second.height):
        return False
    return first.equals(second) or first.sort(first.columns).equals(second.sort(second.columns))
