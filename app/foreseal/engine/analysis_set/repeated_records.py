"""Repeated records, reduced to one row for each unit of analysis."""

import polars as pl

from foreseal.engine.analysis_set.counting import has_repeats
from foreseal.engine.analysis_set.excess import with_excess
from foreseal.engine.rows import ADJUST, GROUP, TRAIT
from foreseal.schema.errors import BadData, UnsoundPlan
from foreseal.schema.plans import ColumnComparator
from foreseal.schema.study import Study
from foreseal.tables import Table

_COMBINED = ("prediction", "comparator", "value")
_MEAN_DIGITS = 13
"""Rounding puts the mean of three risks of 0.7 on a threshold of 0.7, in whatever order they were added."""


def number_units(study: Study, cohort: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `unit` if there is anything to reduce. A unit never spans patients: visit 1 is each patient's own."""
    design, patient_id = study.plan.design, study.dataset.columns.patient_id
    if design.records in ("all", "equal") or not has_repeats(rows):
        return rows
    if design.records is None:
        raise UnsoundPlan(
            f"design.records: some patients have several rows under one '{patient_id}'; say whether to count "
            "them all, to count them with equal weight for each patient, or to take the first, last, max or mean"
        )
    unit = _unit_codes(study, cohort, rows)
    return rows if unit.n_unique() == rows.height else rows.with_columns(unit=unit)


def check_reduction(study: Study, cohort: Table, rows: pl.DataFrame) -> None:
    """Refuses, while blind, whatever could make the reduction arbitrary."""
    if study.plan.design.records in ("first", "last"):
        _check_order(study, cohort, rows)
    else:
        _check_combination(study, rows)


def reduce_units(study: Study, rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each unit, chosen or combined as `design.records` says."""
    records = study.plan.design.records
    if "unit" not in rows.columns:
        return rows
    has_outcomes = not {"event", "value", "time"}.isdisjoint(rows.columns)  # a preview needs no excess
    if records != "first" and has_outcomes and "prediction" in rows.columns and "excess" not in rows.columns:
        rows = with_excess(rows, records)
    if records in ("first", "last"):
        return rows.filter(pl.col("date") == _chosen_date(study)).unique("unit", keep="first", maintain_order=True)

    def combine(name: str) -> pl.Expr:
        column = pl.col(name)
        if name in _COMBINED:
            return column.max() if records == "max" else column.mean().round_sig_figs(_MEAN_DIGITS)
        if name in ("site", "date") or name.startswith((ADJUST, TRAIT)):  # no order of the rows may decide these
            return column.mean() if rows[name].dtype.is_float() else column.min()
        if name == "missing":  # one event settles a unit's outcome, whatever its other rows lack
            return column.any() & ~pl.col("event").any() if "event" in rows.columns else column.any()
        return column.any() if name == "event" else column.first()

    return rows.group_by("unit", maintain_order=True).agg(combine(name) for name in rows.columns if name != "unit")


def chosen_rows(study: Study, cohort: Table) -> pl.Series | None:
    """Marks each unit's first or last row in the whole cohort. None if the plan chooses none, or outcomes will."""
    design, columns = study.plan.design, study.dataset.columns
    if design.records not in ("first", "last") or not columns.date:
        return None
    if design.records == "last" and outcomes_exclude(study):
        return None
    rows = pl.DataFrame({"patient": cohort.codes(columns.patient_id), "date": cohort.dates(columns.date)})
    rows = rows.with_row_index("position")
    rows = rows.with_columns(unit=_unit_codes(study, cohort, rows))
    return rows.select(pl.col("date") == _chosen_date(study)).to_series().fill_null(True)


def _unit_codes(study: Study, cohort: Table, rows: pl.DataFrame) -> pl.Series:
    patient, unit = rows["patient"].cast(pl.UInt64), study.plan.design.unit
    return patient * 2**32 + cohort.codes(unit).gather(rows["position"]) if unit else patient


def outcomes_exclude(study: Study) -> bool:
    """Whether outcome values will remove rows, so that any row may turn out to be its unit's first or last."""
    return "after_outcome" in study.plan.design.exclude or study.plan.design.below_limit == "exclude"


def _chosen_date(study: Study) -> pl.Expr:
    date = pl.col("date")
    return (date.min() if study.plan.design.records == "first" else date.max()).over("unit")


def _check_order(study: Study, cohort: Table, rows: pl.DataFrame) -> None:
    design, column = study.plan.design, study.dataset.columns.date
    if column is None:
        raise UnsoundPlan(f"design.records: '{design.records}' needs the dataset's columns.date")
    contenders = rows if outcomes_exclude(study) else rows.filter(pl.col("date") == _chosen_date(study))
    tied = contenders.filter(pl.struct("unit", "date").is_duplicated())["position"]
    cohort.refuse(
        column,
        pl.int_range(cohort.height, dtype=pl.UInt32, eager=True).is_in(tied.implode()),
        f"is the same in another row of its unit, so design.records cannot tell which is {design.records}",
    )


def _check_combination(study: Study, rows: pl.DataFrame) -> None:
    plan, records = study.plan, study.plan.design.records
    if study.dataset.outcome.kind == "time_to_event":
        raise UnsoundPlan(f"design.records: '{records}' has no one start for follow-up; use first, last or all")
    comparator = plan.decision.comparator if plan.decision else None
    flags = isinstance(comparator, ColumnComparator) and comparator.cutoff is None
    if records == "mean":
        decided = {"prediction": plan.predictions and plan.predictions.scale == "decision", "comparator": flags}
        for name in filter(decided.get, decided):
            if varies_within(rows, name, "unit"):
                raise UnsoundPlan(f"design.records: the mean of a {name} of 0 and 1 is no decision; use max")
    for name in rows.columns:
        if (name in ("benefit", "harm", "weight") or name.startswith(GROUP)) and varies_within(rows, name, "unit"):
            what = f"'{name.removeprefix(GROUP)}'" if name.startswith(GROUP) else f"the {name}"
            raise BadData(f"design.records: '{records}' makes one row of each unit, but {what} varies within a unit")


def varies_within(rows: pl.DataFrame, column: str, group: str) -> bool:
    """Whether the column has two values among the rows of any one group."""
    return rows.n_unique([group, column]) > rows[group].n_unique()
