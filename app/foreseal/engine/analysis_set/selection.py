"""Which rows an evaluation will analyse. Whatever can fail without outcome values fails here, so no look is wasted."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from propcache import cached_property

from foreseal.engine.analysis_set.arms import check_trial, unlike_arms
from foreseal.engine.analysis_set.batch_units import check_batch_units
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.counting import count_patients
from foreseal.engine.analysis_set.covariates import read_covariates
from foreseal.engine.analysis_set.excess import with_excess
from foreseal.engine.analysis_set.idle_comparator import is_idle, lacks_an_input
from foreseal.engine.analysis_set.omissions import copied_rows, describe_omissions, thinned_levels
from foreseal.engine.analysis_set.outcome_chance import check_chances, with_chances
from foreseal.engine.analysis_set.predictions import Scored
from foreseal.engine.analysis_set.repeated_records import (
    check_reduction,
    chosen_rows,
    number_units,
    outcomes_exclude,
    reduce_units,
)
from foreseal.engine.analysis_set.subgroups import check_levels, check_target, read_levels
from foreseal.engine.rows import GROUP, STRAY_DATES
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.errors import BadData, UnsoundPlan
from foreseal.schema.matching import column_key
from foreseal.schema.plans import ColumnComparator, PerPatient
from foreseal.schema.predictors import External, Onnx
from foreseal.schema.study import Study
from foreseal.settings import Limits
from foreseal.stats.metric import Needs
from foreseal.stats.metrics import METRICS
from foreseal.tables import OutcomeIndex, Table
from foreseal.wording import listed

_MISSING_ADVICE = "set design.missing to 'exclude' to leave such rows out and count them"


class _Exclusions:
    """The cohort rows that are still in. Each row that leaves is counted once, under the first reason that applies."""

    def __init__(self, study: Study, cohort: Table) -> None:
        self._study, self._cohort, self._patient = study, cohort, cohort.codes(study.dataset.columns.patient_id)
        self.cohort_patients = count_patients(self._patient)
        smallest = study.dataset.min_group_size
        self._fewest = smallest if self.cohort_patients >= smallest else 1
        self.kept = pl.repeat(True, cohort.height, eager=True)
        self.counts: dict[str, int] = {}
        self.patients_lost: Counter[str] = Counter()

    @cached_property
    def chosen(self) -> pl.Series | None:
        return chosen_rows(self._study, self._cohort)

    def _remaining(self, kept: pl.Series) -> int:
        """The patients who are still in. One who has lost the first or last row of half their units counts as half."""
        if self.chosen is None:
            return count_patients(self._patient.filter(kept))
        chosen = pl.DataFrame({"patient": self._patient, "kept": kept}).filter(self.chosen)
        return round(chosen.group_by("patient").agg(pl.col("kept").mean())["kept"].sum())

    def would_lose(self, kept: pl.Series, rows: pl.Series) -> int:
        return self._remaining(kept) - self._remaining(kept & ~rows)

    def drop(self, reason: str, rows: pl.Series) -> None:
        """Refuses at once if too few patients are left, so that no later message can describe those few."""
        if not (count := int((self.kept & rows).sum())):
            return
        self.counts[reason] = self.counts.get(reason, 0) + count
        self.kept &= ~rows
        self.patients_lost[reason] += self.cohort_patients - self.patients_lost.total() - self._remaining(self.kept)
        if count_patients(self._patient.filter(self.kept)) >= self._fewest:
            return
        left = f"no row of {self._cohort.label} is"
        if self._fewest > 1:
            left = f"fewer patients of {self._cohort.label} than its min_group_size of {self._fewest:,} are"
        # A count would say how many of the few rows that an analyst picked have a value.
        raise BadData(f"{left} left to analyse after the exclusions for {listed(list(self.counts))}")


def select(
    study: Study,
    cohort: Table,
    scored: Scored,
    outcomes: OutcomeIndex | None,
    removed: Mapping[str, NDArray[np.bool_]],
    limits: Limits,
    batch_sizes: Sequence[int] = (),
) -> BlindAnalysisSet:
    """Applies the plan's exclusions, and checks all that can be checked of the remaining rows without outcomes."""
    design = study.plan.design
    exclusions = _Exclusions(study, cohort)
    for reason, mask in removed.items():
        exclusions.drop(reason, pl.Series(mask))
    eligible, by_column = exclusions.kept, dict[str, int]()
    for column, gap in [*scored.gaps.items(), *((name, cohort.missing(name)) for name in _used(study, cohort))]:
        if design.missing == "refuse":
            cohort.refuse(column, gap & exclusions.kept, f"is missing; {_remedy(study, column)}")
        if lacking := int((gap & exclusions.kept).sum()):
            by_column[column] = lacking
        exclusions.drop("missing_value", gap)

    kept, outcome_row = exclusions.kept, _locate(study, cohort, outcomes)
    unobserved = kept & outcome_row.is_null()
    _check_observed(study, cohort, unobserved)
    exclusions.drop("missing_outcome", unobserved)
    rows = _gather(study, cohort, scored, kept).with_columns(outcome_row=outcome_row)
    if len(batch_sizes) > 1:
        rows = rows.with_columns(batch=np.repeat(np.arange(len(batch_sizes), dtype=np.uint32) + 1, batch_sizes))
    omissions = describe_omissions(study, cohort, rows, exclusions.kept, by_column).model_dump(mode="json")
    if exclusions.patients_lost and exclusions.cohort_patients < cohort.height:
        omissions["patients_lost"] = dict(exclusions.patients_lost)
    if (both := eligible & ~kept & outcome_row.is_null()).any():
        patients = exclusions.would_lose(eligible, outcome_row.is_null()) - exclusions.patients_lost["missing_outcome"]
        omissions["lacking_both"] = {"rows": int(both.sum()), "patients": max(patients, 0)}
    gaps = {"missing_value": ~kept, "missing_outcome": outcome_row.is_null()}
    omissions |= _thinned(study, rows, eligible, gaps)
    unscored = _unscored(rows, eligible & ~kept & outcome_row.is_not_null(), exclusions)
    set_aside = _set_aside(study, rows, eligible, exclusions)
    rows = rows.filter(kept)

    omissions |= {"copied_rows": copies} if (copies := copied_rows(study, rows)) else {}
    check_batch_units(study, rows)
    if design.trial:
        check_trial(design.trial, rows)
        omissions |= {"unlike_arms": unlike} if (unlike := unlike_arms(study, cohort, rows, exclusions.chosen)) else {}
    rows, merged = _settle_units(study, cohort, number_units(study, cohort, rows))
    if design.target_population:
        check_target(study, design.target_population, rows)
    _check_analysable(study, reduce_units(study, rows.drop_nulls("outcome_row")), limits)
    spec = AnalysisSpec(study)
    if lacks_an_input(study, omissions.get("filled_in", {}), int(exclusions.kept.sum())) or is_idle(spec, rows):
        omissions["idle_comparator"] = True
    check_chances(spec, rows := with_chances(spec, rows))
    sizes = merged, cohort.height, exclusions.cohort_patients
    return BlindAnalysisSet(rows, exclusions.counts, *sizes, omissions, unscored=unscored, set_aside=set_aside)


def _thinned(study: Study, rows: pl.DataFrame, eligible: pl.Series, gaps: dict[str, pl.Series]) -> dict[str, object]:
    if not any(each.scope for each in study.plan.criteria):
        return {}
    levels = {why: thinned_levels(study, rows.filter(eligible), gap.filter(eligible)) for why, gap in gaps.items()}
    thinned = {why: [each.model_dump() for each in found] for why, found in levels.items() if found}
    return {"thinned": thinned} if thinned else {}


def _unscored(rows: pl.DataFrame, lost: pl.Series, exclusions: _Exclusions) -> pl.DataFrame:
    """Those of the lost rows that `design.records` would have used."""
    if not lost.any():
        return pl.DataFrame()
    wanted = lost if exclusions.chosen is None else lost & exclusions.chosen
    return rows.select(pl.selectors.by_name("patient", "outcome_row", "date", require_all=False)).filter(wanted)


def _set_aside(study: Study, rows: pl.DataFrame, eligible: pl.Series, exclusions: _Exclusions) -> pl.DataFrame:
    """Chosen as the analysed rows are. Patients of another period may differ for good reasons, so are no part of it."""
    if eligible.all():
        return pl.DataFrame()
    wanted = [~pl.col("patient").is_in(rows["patient"].filter(eligible).implode()), pl.col("outcome_row").is_not_null()]
    used = eligible
    if exclusions.chosen is not None and not outcomes_exclude(study):
        used, wanted = eligible & exclusions.chosen, [*wanted, pl.lit(exclusions.chosen)]
    if "date" in rows.columns:
        first, last = (pl.col("date").filter(used).quantile(share) for share in (STRAY_DATES, 1 - STRAY_DATES))
        wanted.append(pl.col("date").is_between(first, last).fill_null(True))
    names = "patient", "outcome_row", "prediction", "date", "weight", "site", "batch"
    return rows.filter(wanted).select(pl.selectors.by_name(names, require_all=False))


def _remedy(study: Study, column: str) -> str:
    """A model that will meet missing inputs in use should be validated with them, so that advice comes first."""
    for model in filter(None, (study.model, study.comparator_model)):
        predictor = model.predictor
        if not isinstance(predictor, External) and column_key(column) in map(column_key, predictor.inputs):
            field = "accepts_missing" if isinstance(predictor, Onnx) else "when_missing"
            return (
                f"if model '{model.name}' scores such rows in use, register it with predictor.{field}; "
                f"otherwise {_MISSING_ADVICE}"
            )
    return _MISSING_ADVICE


def _used(study: Study, cohort: Table) -> list[str]:
    """The columns that every analysed row must have, beside those that predictions come from."""
    design, decision, columns = study.plan.design, study.plan.decision, study.dataset.columns
    utilities = (decision.benefit, decision.harm) if decision else ()
    ordered = design.records in ("first", "last") and cohort.count_ids(columns.patient_id) < cohort.height
    names = [
        design.target_population.column if design.target_population else None,
        columns.date if design.lead_time else None,
        *(utility.column for utility in utilities if isinstance(utility, PerPatient)),
        *((design.trial.column, design.trial.cluster) if design.trial else ()),
        design.unit,
        design.weights,
        columns.site if "site" in design.separation or design.sites == "new" else None,
        columns.date if ordered or "time" in design.separation or "after_outcome" in design.exclude else None,
    ]
    return [name for name in names if name]


def _gather(study: Study, cohort: Table, scored: Scored, kept: pl.Series) -> pl.DataFrame:
    """The plan's columns for the whole cohort, with their values checked in the kept rows."""
    design, decision, columns = study.plan.design, study.plan.decision, study.dataset.columns

    def positive(column: str, role: str) -> pl.Series:
        values = cohort.numbers(column)
        cohort.refuse(column, kept & (values <= 0), f"is not above 0, as a {role} must be")
        return values

    parts: dict[str, pl.Series | float | None] = {
        "patient": cohort.codes(columns.patient_id),
        "prediction": scored.prediction,
        "comparator": scored.comparator,
        "weight": positive(design.weights, "weight") if design.weights else None,
        "date": cohort.dates(columns.date) if columns.date else None,
        **{GROUP + column: read_levels(study, cohort, column) for column in AnalysisSpec(study).group_columns.values()},
        "site": cohort.levels(columns.site) if columns.site else None,
        **read_covariates(AnalysisSpec(study), cohort),
    }
    if columns.date and getattr(study.dataset.outcome, "date", None):
        parts["acts_by"] = cohort.last_instants(columns.date)
    if decision and decision.per_patient:
        for role, utility in (("benefit", decision.benefit), ("harm", decision.harm)):
            parts[role] = positive(utility.column, role) if isinstance(utility, PerPatient) else utility
    if trial := design.trial:
        arm = cohort.encode(trial.column, {trial.comparator_arm: 0, trial.model_arm: 1})
        cohort.refuse(trial.column, kept & arm.is_null(), "is neither design.trial.model_arm nor comparator_arm")
        parts["arm"] = arm == 1
        parts["cluster"] = cohort.levels(trial.cluster).to_physical().cast(pl.UInt32) if trial.cluster else None
    return pl.DataFrame({name: part for name, part in parts.items() if part is not None}).with_row_index("position")


def _locate(study: Study, cohort: Table, outcomes: OutcomeIndex | None) -> pl.Series:
    if outcomes is None:
        return pl.zeros(cohort.height, pl.UInt32, eager=True)  # Until they arrive, every row is taken to have one.
    if outcomes.below_limit and study.plan.design.below_limit is None:
        raise UnsoundPlan(
            "design.below_limit: some outcomes are written as below a limit, such as <0.05; "
            "say whether to take 'half' the limit or to 'exclude' them"
        )
    return outcomes.locate(cohort, study.dataset)


def _check_observed(study: Study, cohort: Table, unobserved: pl.Series) -> None:
    """Refuses rows without an outcome, unless the plan allows them."""
    positions = unobserved.arg_true()
    if len(positions) and study.plan.design.missing == "refuse":
        outcome = study.dataset.outcome
        names = f"'{outcome.time}' or '{outcome.status}'" if outcome.kind == "time_to_event" else f"'{outcome.column}'"
        raise BadData(
            f"the outcome, {names}, is missing for {len(positions):,} of the rows in {cohort.label}, "
            f"first row {cohort.row_number(positions[0])}; {_MISSING_ADVICE}"
        )


def _settle_units(study: Study, cohort: Table, rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Drops the rows that no outcome could bring into the analysis, so that theirs stay unseen; counts those merged."""
    if "unit" not in rows.columns:
        return rows, 0
    observed = rows.drop_nulls("outcome_row")
    check_reduction(study, cohort, observed)
    if observed.height < rows.height:
        check_reduction(study, cohort, rows)  # as the analysis of missing outcomes will reduce them
    if study.plan.design.records not in ("first", "last") or outcomes_exclude(study):
        return rows, 0
    if study.plan.design.records == "last" and "prediction" in rows.columns:  # while the earlier rows are still here
        seen = pl.col("outcome_row").is_not_null()
        rows = with_excess(rows, "last", among=seen | ~seen.any().over("unit"))
    chosen = reduce_units(study, observed)["position"]
    kept = pl.col("position").is_in(chosen.implode()) | pl.col("outcome_row").is_null()
    return rows.filter(kept), observed.height - len(chosen)


def _check_analysable(study: Study, units: pl.DataFrame, limits: Limits) -> None:
    decision = study.plan.decision
    if decision and isinstance(comparator := decision.comparator, ColumnComparator):
        acts = units["comparator"] >= (1 if comparator.cutoff is None else comparator.cutoff)
        if acts.all() or not acts.any():
            raise BadData(
                f"decision.comparator: '{comparator.column}' {'acts' if acts.all() else 'does not act'} in every "
                "analysed row. If only referred patients have an outcome, these rows cannot compare the model with "
                f"current care; otherwise the comparator is '{'treat_all' if acts.all() else 'treat_none'}'"
            )
    for criterion in study.plan.criteria:
        if Needs.COMPARATOR_RISKS in METRICS[criterion.metric].needs and not units["comparator"].is_between(0, 1).all():
            raise BadData(f"decision.comparator: {criterion.metric} needs it to be a risk from 0 to 1 in every row")
    if study.plan.design.sites == "new" and units["site"].n_unique() < 2:
        raise BadData("design.sites: 'new' needs rows from two or more sites, to see how much sites differ")
    levels = sum(map(len, check_levels(study, units, limits).values()))
    if (results := AnalysisSpec(study).count_results(levels)) > limits.results:
        raise UnsoundPlan(
            f"design.subgroups: their levels and the thresholds make {results:,} results, "
            f"and the limit is {limits.results:,}"
        )
