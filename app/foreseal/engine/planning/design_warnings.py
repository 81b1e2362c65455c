"""Choices in a plan that look like slips, told before the look. No outcome is used."""

import math
import re
from collections.abc import Iterator
from itertools import product

import polars as pl

from foreseal.approval.dossier import is_firm
from foreseal.approval.metric_kinds import TRIAL
from foreseal.approval.questions import analyses_of
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.schema.criteria import Criterion
from foreseal.schema.plans import Trial
from foreseal.schema.study import Study
from foreseal.wording import exact

_CLEARLY = 3.3
"""Standard errors."""
_MOST_ROWS = 0.9
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "year": 365.25}


def design_warnings(study: Study, blind_set: BlindAnalysisSet, rows: pl.DataFrame) -> Iterator[str]:
    """`rows` are the `blind_rows`."""
    if _opposes_comparator(rows):
        yield (
            "The comparator is high where the model is low. It acts at or above its cutoff, so a score whose low "
            "values mean risk must be turned round first. Beating a comparator that is worse than chance earns no "
            "approval."
        )
    design = study.plan.design
    if design.lead_time and (untimed := (blind_set.rows["acts_by"] > blind_set.rows["date"]).sum()):
        yield (
            f"The lead time counts from the end of the day, month or year for {untimed:,} of the predictions, since "
            "they have no time of day or that of midnight. If they were made at midnight, write 00:00:01."
        )
    chosen = blind_set.rows.height < _MOST_ROWS * blind_set.cohort_rows
    if design.horizon and (chosen or any(each.scope for each in study.plan.criteria)):
        yield (
            "While blind, follow-up is checked only for the whole dataset. Ask the custodian whether "
            f"{'the rows that this plan keeps' if chosen else 'the levels that the criteria judge'} are followed to "
            "the horizon. If they are not, the look decides nothing."
        )
    if "losses" in blind_set.row_counts.unlike_arms:
        yield (
            "One arm has clearly more missing outcomes. Unless the benefit holds at their worst, the report will have "
            "the shortfall missing_outcomes. Outcomes can be added only before the look."
        )
    if design.lead_time and design.records == "last" and "unit" in blind_set.rows.columns:
        yield (
            "Under records: last, an event is missed if its last row comes within the lead time, whatever the earlier "
            "rows said. For a score that is repeated until the event, use records: max."
        )


def plan_warnings(study: Study) -> Iterator[str]:
    """Those that the documents alone show, for the primary analysis."""
    plan, trial = study.plan, study.plan.design.trial
    firm = [each for each in plan.criteria if is_firm(plan.analysis, each)]
    if trial and firm and all(each.metric in TRIAL and _allows_no_benefit(trial, each) for each in firm):
        yield (
            "The criteria ask only that the model's arm be little worse. Unless it is shown to be better, the report "
            "will have the shortfall weak_criteria. Add an interval criterion on the predictions, such as auroc, or "
            "agree on a standard that accepts that shortfall."
        )
    if trial and trial.better == "higher" and plan.decision and study.dataset.outcome.kind != "continuous":
        yield (
            "design.trial.better says that more events are better, yet the plan acts on those who are likeliest to "
            "have one. If the event is bad, it must be 'lower', or a harm would be reported as a benefit."
        )
    for id, each in analyses_of(plan).items() if study.recalibration else ():
        if (each.design.horizon, each.predictions) != (plan.design.horizon, plan.predictions):
            yield (
                f"The model's one calibration line is applied to the analysis '{id}' too. If it was not fitted to that "
                "horizon and those predictions, it can spoil them, and a miss counts against the whole model. Drop "
                "those criteria, unless a retest needs them, or register a new model with a line for each horizon."
            )
    outcome, stated = study.dataset.outcome, _in_days(plan.context.horizon)
    horizon = f"{exact(plan.design.horizon or 0)} {outcome.unit}" if outcome.kind == "time_to_event" else ""
    pairs = list(product(stated, _in_days(horizon)))
    if pairs and not any(math.isclose(*each, rel_tol=0.1) for each in pairs):
        yield f"design.horizon is in the outcome's unit, so it is {horizon}. That is not what context.horizon says."


def _allows_no_benefit(trial: Trial, criterion: Criterion) -> bool:
    return (criterion.at_most or 0) > 0 if trial.better == "lower" else (criterion.at_least or 0) < 0


def _in_days(text: str) -> list[float]:
    found = re.findall(rf"([0-9]+(?:\.[0-9]+)?)[ -]*({'|'.join(_DAYS)})", text.lower().replace(",", ""))
    return [float(number) * _DAYS[unit] for number, unit in found]


def _opposes_comparator(rows: pl.DataFrame) -> bool:
    if not {"prediction", "comparator"} <= set(rows.columns):
        return False
    correlation: float = rows.select(pl.corr("prediction", "comparator", method="spearman")).item() or 0
    return correlation * math.sqrt(rows["patient"].n_unique()) < -_CLEARLY
