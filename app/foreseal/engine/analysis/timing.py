"""How much warning each row gave of its event, and how long patients were followed."""

from datetime import timedelta

import numpy as np
import polars as pl

from foreseal.engine.analysis.estimates import round_significant
from foreseal.engine.analysis_set.counting import count_patients, has_repeats
from foreseal.engine.analysis_set.covariates import actions
from foreseal.engine.rows import STRAY_DATES
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.results import Quartiles
from foreseal.stats.metric import Needs

_SCORES = ("prediction", "comparator")
_AN_INSTANT = timedelta(microseconds=1)
_SHARE_TO_TEST, _ENOUGH_TO_TEST = 0.1, 50
_PERIODS = 12


def too_late(spec: AnalysisSpec, rows: pl.DataFrame) -> pl.Expr:
    """The rows that are not known to precede their event by the lead time. A false alarm is never excused."""
    event, onset = _event_and_onset(spec, rows)
    return event & (onset - pl.col("acts_by") < (spec.plan.design.least_warning or _AN_INSTANT)).fill_null(True)


def _event_and_onset(spec: AnalysisSpec, rows: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """Rows that are combined share their unit's first event."""
    event, onset = pl.col("event"), pl.col("outcome_onset")
    if "unit" in rows.columns and spec.plan.design.records in ("max", "mean"):
        return event.any().over("unit"), onset.filter(event).min().over("unit")
    return event, onset


def before_outcomes(spec: AnalysisSpec, rows: pl.DataFrame) -> pl.DataFrame | None:
    """The rows, not yet reduced, without those whose outcome may have been known by the time of their prediction.

    None if there are no such rows, or if the study is of a diagnosis.
    """
    if "time" in rows.columns:
        known = (rows["status"] != 0) & (rows["time"] <= 0)
    elif not {"acts_by", "outcome_onset"} <= set(rows.columns):
        return None
    elif "value" in rows.columns:
        known = (rows["outcome_onset"] <= rows["acts_by"]).fill_null(True)
        return rows.filter(~known) if known.any() and not known.all() else None
    else:
        late = rows.select(too_late(spec, rows)).to_series()
        rows = rows.with_columns(event=_event_and_onset(spec, rows)[0])
        ruled_out = _ruled_out(rows)
        # Under a lead time, the usual tests of chance already leave the late events out.
        if _is_of_a_diagnosis(rows, late) or (spec.plan.design.lead_time and not ruled_out.any()):
            return None
        known = late | ruled_out
    return rows.filter(~known) if known.any() else None


def _ruled_out(rows: pl.DataFrame) -> pl.Series:
    """The rows that were known at once to have no event. If hardly any others are left, their date is a placeholder."""
    at_once = ~rows["event"] & (rows["outcome_onset"] <= rows["acts_by"]).fill_null(False)
    without_event = int((~rows["event"]).sum())
    return at_once & (without_event - int(at_once.sum()) > min(_SHARE_TO_TEST * without_event, _ENOUGH_TO_TEST))


def _is_of_a_diagnosis(rows: pl.DataFrame, late: pl.Series) -> bool:
    """Whether no event is known to follow its prediction, and most come with their patient's first."""
    # Under `records: last`, a unit's earlier rows have gone already, and `steps` has counted them.
    repeated = pl.col("steps") > 1 if "steps" in rows.columns else pl.col("date") > pl.col("date").min().over("patient")
    events = rows["event"].sum()
    return late.sum() == events and 2 * rows.select((repeated & pl.col("event")).sum()).item() <= events


def without_late_scores(spec: AnalysisSpec, rows: pl.DataFrame) -> pl.DataFrame:
    """Blanks the scores of the late rows, so that they are no part of their unit's highest."""
    if spec.plan.design.lead_time is None:
        return rows
    return rows.with_columns(
        pl.when(~too_late(spec, rows)).then(name).alias(name) for name in _SCORES if name in rows.columns
    )


def silenced(spec: AnalysisSpec, units: pl.DataFrame) -> pl.DataFrame:
    """Gives a unit that has no timely score the lowest one, at which no rule acts."""
    if spec.plan.design.lead_time is None:
        return units
    cutoffs = {
        "prediction": spec.policy.cutoff if spec.scale == "score" else None,
        "comparator": spec.policy.comparator_cutoff if Needs.COMPARATOR_RANKING in spec.supplies else None,
    }

    def lowest(name: str) -> pl.Expr:
        if (cutoff := cutoffs[name]) is None:
            return pl.lit(0.0)
        return pl.min_horizontal(pl.col(name).min(), float(np.nextafter(cutoff, -np.inf)))

    units = units.with_columns(late=pl.col("prediction").is_null()) if "prediction" in units.columns else units
    return units.with_columns(pl.col(name).fill_null(lowest(name)) for name in _SCORES if name in units.columns)


def lead_hours(spec: AnalysisSpec, rows: pl.DataFrame) -> Quartiles | None:
    """From the first row on which the model acts to the event, in time or not. `rows` are not yet reduced."""
    if Needs.ACTIONS not in spec.supplies or not {"date", "outcome_date", "event"} <= set(rows.columns):
        return None
    caught = rows.filter(pl.Series(actions(spec, rows, spec.threshold)["model"]) & rows["event"])
    return _quartiles(spec, caught, (pl.col("outcome_onset") - pl.col("date")).dt.total_seconds() / 3600)


def follow_up(spec: AnalysisSpec, units: pl.DataFrame) -> Quartiles | None:
    return _quartiles(spec, units, pl.col("time")) if "time" in units.columns else None


def with_periods(spec: AnalysisSpec, units: pl.DataFrame) -> pl.DataFrame:
    """Numbers the twelfths of the time that the dates span. The date of a last row can depend on its outcome."""
    are_last = spec.plan.design.records == "last" and "unit" in units.columns
    if are_last or "date" not in units.columns or units["date"].drop_nulls().is_empty():
        return units
    at = pl.col("date").to_physical().cast(pl.Float64)
    first, last = at.quantile(STRAY_DATES), at.quantile(1 - STRAY_DATES)
    return units.with_columns(
        period=((at - first) / (last - first + 1) * _PERIODS).clip(0, _PERIODS - 1).cast(pl.UInt8)
    )


def period(spec: AnalysisSpec, units: pl.DataFrame) -> tuple[str, str] | None:
    """The months of the first and the last prediction."""
    if (
        "date" not in units.columns
        or count_patients(units.drop_nulls("date")["patient"]) < spec.study.dataset.min_group_size
    ):
        return None
    first, last = units.select(first=pl.col("date").min(), last=pl.col("date").max()).row(0)
    return f"{first:%Y-%m}", f"{last:%Y-%m}"


def _quartiles(spec: AnalysisSpec, rows: pl.DataFrame, length: pl.Expr) -> Quartiles | None:
    """Of each patient's greatest length of time."""
    lengths = rows.group_by("patient").agg(length=length.max()) if has_repeats(rows) else rows.select(length=length)
    longest = lengths["length"].drop_nulls().to_numpy()
    if len(longest) < spec.study.dataset.min_group_size:
        return None
    lower, median, upper = (round_significant(each) or 0.0 for each in np.quantile(longest, [0.25, 0.5, 0.75]))
    return Quartiles(patients=len(longest), lower=lower, median=median, upper=upper)
