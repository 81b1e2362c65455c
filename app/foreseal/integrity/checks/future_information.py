"""Nothing that the model used may have been recorded after the prediction, and the outcome may not precede it."""

from datetime import timedelta

import numpy as np
import polars as pl

from foreseal.integrity.evidence import Evidence, Finding
from foreseal.integrity.linkage.records import Columns, Records, column_set
from foreseal.integrity.wording import Count, listing
from foreseal.schema.matching import column_key
from foreseal.schema.plans import ColumnComparator, PerPatient
from foreseal.schema.report import Check
from foreseal.schema.study import Study

_OVER_A_DAY = timedelta(days=2)


def check(evidence: Evidence) -> Finding:
    """The half that runs blind."""
    study = evidence.study
    own, beside = column_set(study.model.predictor.inputs), _inputs_of_decisions(study)
    recorded_at = study.dataset.columns.recorded_at
    timed = {column: time for column, time in recorded_at.items() if not own or column_key(column) in own | beside}
    if not timed:
        return Finding(
            "not_checked",
            "No model input has a time of recording. Name those times in columns.recorded_at to have them checked.",
        )
    cohort = evidence.cohort
    late, unknown, culprits = np.zeros_like(evidence.analysed), np.zeros_like(evidence.analysed), []
    for column, time in timed.items():
        used = ~cohort.cells.missing(column).to_numpy() & evidence.analysed
        after = cohort.cells.dates(time) > cohort.dates
        unknown |= used & (after.is_null() | _too_vague(cohort, time)).to_numpy()
        if (rows := used & after.fill_null(False).to_numpy()).any():
            late |= rows
            culprits.append(column)
    found = evidence.count(late)
    compared = f"Compared when {listing(timed)} was recorded with the time of prediction, for {evidence.everyone}."
    known = column_set(filter(None, (cohort.site, cohort.date)))
    if untimed := ((own or _possible_inputs(study)) | beside) - column_set(timed) - known:
        compared += f" No such time is given for {listing(untimed)}."
    if found.rows:
        remedy = (
            "Supply the values as they were known at the time of prediction. A prediction that has only a day, month "
            "or year is taken to be made at its start."
        )
        return Finding("failed", f"{compared} Recorded later, in {listing(culprits)}: {found}. {remedy}", found)
    if unknown.any():
        return Finding(
            "not_checked",
            f"{compared} None is later, but a time is missing, or too vague to tell, for {evidence.count(unknown)}.",
        )
    if untimed:
        remedy = "For a column that is always known by then, such as age, give columns.date as its time."
        return Finding("not_checked", f"{compared} None of the others was recorded later. {remedy}")
    return Finding("passed", f"{compared} None was recorded later.", found)


def _inputs_of_decisions(study: Study) -> Columns:
    """What decides on an action beside the model: a patient's own threshold, and a comparator that acts with it."""
    names: list[str] = []
    for each in (study, *study.further.values()):
        if decision := each.plan.decision:
            parts = decision.benefit, decision.harm, decision.comparator if decision.combine else None
            names += [part.column for part in parts if isinstance(part, PerPatient | ColumnComparator)]
            names += each.comparator_model.predictor.inputs if decision.combine and each.comparator_model else []
    return column_set(names)


def _possible_inputs(study: Study) -> Columns:
    """An external model may have read any column, unless its predictions themselves are timed."""
    columns, supplied = study.dataset.columns, study.plan.predictions
    own = column_set([supplied.column] if supplied and not supplied.file else [])
    return own & column_set(columns.recorded_at) or column_set(columns.usable) - own


def _too_vague(cohort: Records, time: str) -> pl.Series | bool:
    """The rows whose time of recording is a period that goes on after the prediction, or is on another clock."""
    if cohort.date is None or cohort.cells.has_zone(time) != cohort.cells.has_zone(cohort.date):
        return True
    end = cohort.cells.last_instants(time)
    if not (periods := end > cohort.cells.dates(time)).any():
        return False
    # Two columns that give the same month or year do not say which came first.
    last = cohort.cells.last_instants(cohort.date)
    alike = (last - cohort.dates > _OVER_A_DAY) & (end == last) & (column_key(time) != column_key(cohort.date))
    return (periods & ((end > last) | alike)).fill_null(True)


def with_outcome_dates(blind: Check, early: Count) -> Check:
    """Adds the half that needs outcomes: `early` had theirs before the time of prediction."""
    if not early.rows:
        return blind.model_copy(update={"detail": f"{blind.detail} No outcome is dated before its prediction."})
    detail = (
        f"{blind.detail} The outcome is dated before the prediction for {early}. "
        "A plan leaves such rows out with 'after_outcome' in design.exclude."
    )
    return Finding("failed", detail, max(early, Count(blind.patients or 0, blind.rows or 0))).named(blind.check)
