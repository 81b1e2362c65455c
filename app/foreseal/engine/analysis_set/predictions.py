"""The model's and the comparator's output for each row of the cohort, checked against the declared scale."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from foreseal.engine.spec import AnalysisSpec
from foreseal.predictors import predict, required_inputs
from foreseal.schema.errors import BadData, BadModel
from foreseal.schema.models import Model
from foreseal.schema.plans import ColumnComparator, Predictions
from foreseal.schema.predictors import External, Onnx, Recalibration
from foreseal.schema.study import Study
from foreseal.settings import Limits
from foreseal.tables import Table
from foreseal.tables.ids import id_frame, match_rows, repeats

_SINGLE_PRECISION = 1e-5
"""A forest that sums its trees in float32 returns risks such as 1.00000012."""


@dataclass(frozen=True)
class Scored:
    prediction: pl.Series | None
    """One value for each cohort row, null where it is missing. None for a trial that assesses no predictions."""
    comparator: pl.Series | None
    gaps: Mapping[str, pl.Series]
    """For each column that the two are read or computed from, the cohort rows that lack it."""


def scores_model(study: Study) -> bool:
    """Whether the service computes the predictions."""
    return not isinstance(study.model.predictor, External) and AnalysisSpec(study).scale is not None


def score(
    study: Study, cohort: Table, predictions: Table | None, artifacts: Mapping[str, bytes], limits: Limits
) -> Scored:
    """Runs the model and the comparator on the cohort, or reads their output from the columns that the plan names."""
    plan = study.plan
    gaps: dict[str, pl.Series] = {}

    def run(model: Model) -> pl.Series:
        predictor = model.predictor
        assert not isinstance(predictor, External)
        gaps.update({column: cohort.missing(column) for column in required_inputs(predictor)})
        artifact = artifacts[predictor.file] if isinstance(predictor, Onnx) else None
        return _check_output(study, model, predict(predictor, artifact, cohort, limits), cohort)

    prediction = comparator = None
    if plan.predictions is not None:
        prediction = _read_scale(study, plan.predictions, predictions or cohort)
        if predictions is not None:
            prediction = prediction.gather(_join(study, cohort, predictions))
        gaps[plan.predictions.column] = prediction.is_null()
    elif scores_model(study):
        prediction = run(study.model)

    if plan.decision and isinstance(current := plan.decision.comparator, ColumnComparator):
        comparator = cohort.numbers(current.column) if current.cutoff is None else cohort.measurements(current.column)
        if current.cutoff is None:
            _check_flags(cohort, comparator, "a score needs decision.comparator.cutoff")
        gaps[current.column] = comparator.is_null() | gaps.get(current.column, False)
    elif study.comparator_model is not None:
        comparator = run(study.comparator_model)
        comparator = _recalibrated(comparator, study.comparator_recalibration)
    return Scored(None if prediction is None else _recalibrated(prediction, study.recalibration), comparator, gaps)


def _recalibrated(risks: pl.Series, line: Recalibration | None) -> pl.Series:
    """A risk of exactly 0 or 1 stays as it is."""
    if line is None:
        return risks
    return 1 / (1 + (-line.intercept - line.slope * (risks / (1 - risks)).log()).exp())


def _read_scale(study: Study, declared: Predictions, table: Table) -> pl.Series:
    column = declared.column
    if declared.scale == "percent":
        risks = table.percents(column)
        table.refuse(column, ~risks.is_between(0, 1), "is not a percentage from 0 to 100")
        _check_not_fractions(study, table, column, risks)
        return risks
    values = table.measurements(column) if declared.scale in ("score", "value") else table.numbers(column)
    if declared.scale == "probability":
        advice = "for percentages, set predictions.scale to 'percent'"
        table.refuse(column, ~values.is_between(0, 1), f"is not a probability from 0 to 1; {advice}")
    elif declared.scale == "decision":
        _check_flags(table, values, "predictions.scale says that it is a decision")
    return values


def _check_flags(table: Table, values: pl.Series, advice: str) -> None:
    table.refuse(values.name, (values != 0) & (values != 1), f"is not 0 or 1, and {advice}")


def _check_not_fractions(study: Study, table: Table, column: str, risks: pl.Series) -> None:
    """A spreadsheet shows 0.29 as 29%. Read as 0.29%, such risks would spend the look on a model that never acts."""
    decision = study.plan.decision
    acts_at = (decision.cutoff or decision.risk_threshold or 1) if decision else 1
    if (risks <= 0.01).all() and (risks < acts_at).all() and not table.text(column).str.ends_with("%").any():
        table.refuse(
            column,
            risks > 0,
            "is at most 1, like every other, and the model would never act; "
            "if these are fractions, set predictions.scale to 'probability'",
        )


def _join(study: Study, cohort: Table, predictions: Table) -> pl.Series:
    ids = [column for column in study.dataset.columns.ids if predictions.has(column)]
    rows = match_rows(cohort, ids, id_frame(predictions, ids), predictions.label)
    if (repeats(cohort, ids) & rows.is_not_null()).any():
        raise BadData(
            f"several rows of the cohort share their {' and '.join(map(repr, ids))}, so {predictions.label} "
            "cannot say which prediction is whose; both need a columns.record_id that tells them apart"
        )
    return rows


def _check_output(study: Study, model: Model, values: pl.Series, cohort: Table) -> pl.Series:
    risks = study.dataset.outcome.kind != "continuous"
    slack = _SINGLE_PRECISION if isinstance(model.predictor, Onnx) else 0
    wrong = ~values.is_between(-slack, 1 + slack) if risks else ~values.is_finite()
    if wrong.any():
        raise BadModel(
            f"model '{model.name}' gives no {'risk from 0 to 1' if risks else 'finite value'} for "
            f"{wrong.sum():,} of the rows in {cohort.label}, first row {cohort.row_number(wrong.arg_true()[0])}"
        )
    return values.clip(0, 1) if risks else values
