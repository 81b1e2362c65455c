"""The blind analysis set joined with its outcomes. The look is spent by now, so nothing here refuses."""

from dataclasses import replace

import numpy as np
import polars as pl

from foreseal.engine.analysis import timing
from foreseal.engine.analysis.left_out import AFTER_OUTCOME, beyond_follow_up, odds_with_excluded, unscored_kind
from foreseal.engine.analysis_set.arms import unlike_follow_up
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.counting import count_patients
from foreseal.engine.analysis_set.final_rows import finish_rows
from foreseal.engine.analysis_set.omissions import emptied_levels
from foreseal.engine.analysis_set.outcome_chance import with_chances
from foreseal.engine.analysis_set.repeated_records import reduce_units
from foreseal.engine.analysis_set.subgroups import absent_target_levels, size_levels
from foreseal.engine.rows import GROUP, TRAIT, Analysed, has_event
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.findings import Distortion
from foreseal.schema.results import Exclusion, LevelSize, Omissions, SampleSummary
from foreseal.schema.study import Study
from foreseal.stats.disclosure import hidden_cells
from foreseal.tables.outcome_values import OutcomeValues

_COMMONER = 1.5


def join_outcomes(study: Study, blind_set: BlindAnalysisSet, outcomes: OutcomeValues) -> Analysed:
    """The rows to analyse, after the exclusions that need outcome values, with a count of all that left."""
    # A job that release 0.1.0 left unfinished has no chances of an outcome yet.
    spec = AnalysisSpec(study)
    blind_set = replace(blind_set, rows=with_chances(spec, blind_set.rows))
    joined, excluded, below_limit = rows_with_outcomes(study, blind_set, outcomes)
    if joined.height < blind_set.observed.height and _too_few(study, blind_set, joined):
        joined, excluded = joined.clear(), excluded | {"too_few_patients": joined.height}
    timely = timing.without_late_scores(spec, joined)
    units = timing.with_periods(spec, timing.silenced(spec, reduce_units(study, timely)))
    sizes, hidden = size_levels(study, units)
    unobserved = blind_set.unobserved
    rows, whole = finish_rows(study, sizes, units, unobserved), _whole(spec, sizes, timely, unobserved)
    omissions = Omissions.model_validate(blind_set.omissions)
    horizon = study.plan.design.horizon
    if study.plan.design.trial and horizon and units.height and (unlike := unlike_follow_up(horizon, units)):
        omissions = omissions.model_copy(update={"unlike_arms": sorted({*(omissions.unlike_arms or []), *unlike})})
    lost = emptied_levels(study, blind_set.observed, joined) if 0 < joined.height < blind_set.observed.height else []
    sample = SampleSummary(
        **dict(omissions) | {"emptied": [*(omissions.emptied or []), *lost] or None},
        period=timing.period(spec, units),
        follow_up=timing.follow_up(spec, units),
        lead_hours=timing.lead_hours(spec, joined),
        too_late=joined.filter(timing.too_late(spec, joined)).height if study.plan.design.lead_time else None,
        rows=rows.height,
        patients=count_patients(rows["patient"]),
        excluded=[Exclusion(reason=reason, rows=count) for reason, count in excluded.items() if count],
        cohort_rows=blind_set.cohort_rows,
        cohort_patients=blind_set.cohort_patients,
        merged_rows=blind_set.merged_rows + joined.height - units.height,
        below_limit=int(units["below_limit"].sum()) if study.plan.design.below_limit == "half" else below_limit,
        beyond_follow_up=beyond_follow_up(study, blind_set, outcomes.rows) or None,
        unscored_kind=unscored_kind(study, blind_set, outcomes.rows, joined),
        levels=_with_events(study, sizes, rows),
        hidden_levels=hidden,
        lost_target_levels=len(absent_target_levels(study, units)) or None,
    )
    complete_cases = finish_rows(study, sizes, units) if "chance" in units.columns else None
    sample = sample.model_copy(update=_count_outcomes(study, rows))
    lead_time = study.plan.design.lead_time
    as_predicted = finish_rows(study, sizes, reduce_units(study, joined), unobserved) if lead_time else None
    reweighted = dict[Distortion, pl.DataFrame]()
    if (event := has_event(study)) is not None:
        if odds := odds_with_excluded(study, blind_set, outcomes.rows, joined):
            weight = pl.col("weight") if "weight" in rows.columns else 1.0
            reweighted["exclusions"] = rows.with_columns(weight=weight * pl.when(event).then(odds).otherwise(1.0))
        if _has_sampling_fractions(units, event):
            inverted = units.with_columns(weight=1 / pl.col("weight"))
            reweighted["weights"] = finish_rows(study, sizes, inverted, unobserved)
    analysed = Analysed(rows, whole, sample, complete_cases, _traits(study, units), as_predicted, reweighted=reweighted)
    if (earlier := timing.before_outcomes(spec, joined)) is None:
        return analysed
    rows = finish_rows(study, sizes, reduce_units(study, earlier), unobserved)
    return replace(analysed, before_outcomes=Analysed(rows, _whole(spec, sizes, earlier, unobserved), sample))


def _has_sampling_fractions(units: pl.DataFrame, event: pl.Expr) -> bool:
    """Those are at most 1, and highest for the cases, where their inverses would be lowest."""
    if "weight" not in units.columns:
        return False
    weight = pl.col("weight")
    favours_cases = weight.filter(event).mean() > _COMMONER * weight.filter(~event).mean()
    return bool(units.select(favours_cases & (weight.max() <= 1)).item())


def _whole(
    spec: AnalysisSpec, sizes: list[LevelSize], rows: pl.DataFrame, unobserved: pl.DataFrame
) -> pl.DataFrame | None:
    """The units as they would be if no outcome were missing."""
    if unobserved.is_empty():
        return None
    both = pl.concat([rows.with_columns(missing=False), unobserved.with_columns(missing=True)], how="diagonal")
    return finish_rows(spec.study, sizes, timing.silenced(spec, reduce_units(spec.study, both)))


def _too_few(study: Study, blind_set: BlindAnalysisSet, rows: pl.DataFrame) -> bool:
    """Whether exclusions that needed the outcomes have left fewer patients than a report may describe."""
    return count_patients(rows["patient"]) < study.dataset.min_group_size <= blind_set.cohort_patients


def dated_after_outcome(study: Study, blind_set: BlindAnalysisSet, outcomes: OutcomeValues) -> tuple[int, int] | None:
    """The patients and rows, still analysed, whose outcome came before the prediction. None without both dates."""
    if "date" not in blind_set.rows.columns or "outcome_date" not in outcomes.rows.columns:
        return None
    rows = rows_with_outcomes(study, blind_set, outcomes)[0]
    if rows.drop_nulls(["date", "outcome_date"]).is_empty() and "after_outcome" not in study.plan.design.exclude:
        return None
    late = rows.filter(AFTER_OUTCOME)
    return late["patient"].n_unique(), late.height


def rows_with_outcomes(
    study: Study, blind_set: BlindAnalysisSet, outcomes: OutcomeValues
) -> tuple[pl.DataFrame, dict[str, int], int | None]:
    """The rows with their outcomes, the count of every exclusion, and how many values were below a limit."""
    design, observed = study.plan.design, blind_set.observed
    rows = observed.hstack(outcomes.rows[observed["outcome_row"]])
    excluded = dict(blind_set.excluded)
    if "after_outcome" in design.exclude:
        rows = rows.filter(~AFTER_OUTCOME)
        excluded["after_outcome"] = observed.height - rows.height
    if design.below_limit is None:
        return rows, excluded, None
    below, value = pl.col("below_limit"), pl.col("value")
    count = int(rows["below_limit"].sum())
    if design.below_limit == "half":
        return rows.with_columns(value=pl.when(below).then(value / 2).otherwise(value)), excluded, count
    return rows.filter(~below), excluded | {"below_limit": count}, count


def _traits(study: Study, units: pl.DataFrame) -> pl.DataFrame:
    traits = units.select(pl.selectors.by_name("patient", "site", require_all=False) | pl.selectors.starts_with(TRAIT))
    return traits if (event := has_event(study)) is None else traits.hstack(units.select(event=event))


def _with_events(study: Study, sizes: list[LevelSize], rows: pl.DataFrame) -> list[LevelSize]:
    """Adds each level's patients with the event, where that shows no small group, by subtraction either."""
    if (event := has_event(study)) is None:
        return sizes
    patient, shown = pl.col("patient"), dict[tuple[str, str], int]()
    for column in dict.fromkeys(size.subgroup.column for size in sizes):
        counts = rows.group_by(level=rows[GROUP + column]).agg(
            events=patient.filter(event).n_unique(), all=patient.n_unique()
        )
        counts = counts.sort("level")
        table = counts.select("events", others=pl.col("all") - pl.col("events")).to_numpy().astype(np.int64)
        hidden = np.asarray(hidden_cells(table, study.dataset.min_group_size).any(axis=1))
        shown |= {(column, level): events for level, events, _ in counts.filter(pl.Series(~hidden)).iter_rows()}
    return [
        size.model_copy(update={"events": shown.get((size.subgroup.column, size.subgroup.level))}) for size in sizes
    ]


def _count_outcomes(study: Study, rows: pl.DataFrame) -> dict[str, int]:
    if (event := has_event(study)) is None:
        return {}
    time, status, others = pl.col("time"), pl.col("status"), {}
    if (horizon := study.plan.design.horizon) is not None:
        others = {"censored": (status == 0) & (time < horizon), "competing_events": (status == 2) & (time <= horizon)}
        early = (time < time.filter(event & (time > 0)).min()).fill_null(time == 0)
        others["censored_at_once"] = others["censored"] & early
    return rows.select(
        events=event.sum(),
        patients_with_event=pl.col("patient").filter(event).n_unique(),
        **{name: marked.sum() for name, marked in others.items()},
    ).row(0, named=True)
