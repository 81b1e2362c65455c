"""The chance that a plan's criteria will be met if its model is calibrated, from the blind predictions alone."""

from dataclasses import replace

import numpy as np
import polars as pl

from foreseal.engine.analysis.criteria import Place, judge_all, judge_parts, parts_of, place
from foreseal.engine.analysis.estimates import Estimator
from foreseal.engine.analysis.samples import AnalysisSet, metric_input_of, sample_of
from foreseal.engine.rows import ADJUST, in_value_order
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.errors import Invalid
from foreseal.schema.planning import Anticipated, Assurance, CriterionChance
from foreseal.schema.plans import Subgroup
from foreseal.schema.study import Study
from foreseal.stats.decisions import Decisions
from foreseal.stats.estimate import Floats, Mask, Undefined
from foreseal.stats.metric import Needs
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.metrics import METRICS
from foreseal.stats.sample import Sample

_SEED = 20_250_101
_CELLS = 500
"""More rows than this are stood for by about this many, each with a count."""
_MOST_SIMULATIONS, _FEWEST_SIMULATIONS = 1000, 20
_WORK = 3000
"""Judgements of a simple criterion in one answer, at about half a millisecond each."""
_VALUE_WORK, _MOST_VALUES = 1_000_000, 50_000
"""Rows of a continuous outcome that are judged in one answer, and the most in one simulation."""


@np.errstate(all="ignore")
def assure(study: Study, rows: pl.DataFrame, anticipated: Anticipated | None = None) -> Assurance | str:
    """Draws outcomes from the predictions and judges the criteria on each draw, or says why it cannot."""
    spec, criteria = AnalysisSpec(study), study.plan.criteria
    if reason := _obstacle(spec, rows, anticipated):
        return reason
    random = np.random.default_rng(_SEED)
    if anticipated and spec.kind == "continuous":
        met = _simulate_values(spec, rows, anticipated, random)
    else:
        met = _simulate_events(spec, rows, 1 - ((anticipated and anticipated.censored) or 0), random)
    return Assurance(
        all_met=float(met.all(axis=1).mean()),
        criteria=[
            CriterionChance(id=criterion.id, chance=float(chance))
            for criterion, chance in zip(criteria, met.mean(axis=0), strict=True)
        ],
        expected_events=None if spec.kind == "continuous" else round(float(rows["prediction"].sum()), 1),
        simulations=len(met),
        assumptions=_assumptions(spec, rows, anticipated),
    )


def check_anticipated(study: Study, anticipated: Anticipated | None) -> None:
    """Refuses an assumption that is for another kind of outcome."""
    if anticipated is None:
        return
    needed = "time_to_event" if anticipated.censored else "continuous"
    if (kind := study.dataset.outcome.kind) != needed:
        raise Invalid(f"anticipated: this is for a {needed} outcome, and the dataset's is {kind}")


def _simulate_events(spec: AnalysisSpec, rows: pl.DataFrame, followed: float, random: np.random.Generator) -> Mask:
    """Whether each criterion is met, in each simulation. Only the share `followed` of the patients counts."""
    whole = AnalysisSet(spec, rows, (1.0, 1.0))
    parts = [parts_of(whole, criterion) for criterion in spec.plan.criteria]
    levels = list(dict.fromkeys(level for each in parts for level in each if level))
    cohort = AnalysisSet.of(spec, _representatives(spec, rows, levels, followed))
    cells = sample_of(spec, cohort.rows)
    members = {
        place(level): cohort.rows.select(cohort.membership(level)).to_series().to_numpy()
        if level
        else np.ones(len(cells), dtype=bool)
        for each in parts
        for level in each
    }
    return np.array([_simulate(spec, cells, parts, members, random) for _ in range(_simulations(spec, len(members)))])


def _simulate_values(
    spec: AnalysisSpec, rows: pl.DataFrame, anticipated: Anticipated, random: np.random.Generator
) -> Mask:
    """The same for a continuous outcome, with normal errors that all of a patient's rows share."""
    rows = in_value_order(rows)
    prediction, patient = rows["prediction"].to_numpy(), np.unique(rows["patient"].to_numpy(), return_inverse=True)[1]
    met = []
    for _ in range(
        int(np.clip(_VALUE_WORK // (rows.height + 2000) // len(spec.plan.criteria), _FEWEST_SIMULATIONS, 200))
    ):
        error = random.normal(size=patient.max() + 1)[patient]
        value = prediction * np.exp((anticipated.log_error_sd or 0) * error) + (anticipated.error_sd or 0) * error
        cohort = AnalysisSet.of(spec, rows.with_columns(value=value))
        met.append([each.status == "met" for each in judge_all(cohort, spec.plan.criteria)])
    return np.array(met)


def _obstacle(spec: AnalysisSpec, rows: pl.DataFrame, anticipated: Anticipated | None) -> str | None:
    if spec.plan.design.trial:
        return "predictions cannot say what a trial's intervention will change"
    if spec.new_sites:
        return "predictions cannot say how much the sites will differ"
    if spec.plan.design.lead_time:
        return "predictions cannot say how soon the events will come"
    if spec.scale == "value":
        if anticipated is None:
            return "the plan has no predicted risks; for values, give anticipated.error_sd or anticipated.log_error_sd"
        if rows.height > _MOST_VALUES:
            return f"values are simulated for at most {_MOST_VALUES:,} rows"
    elif spec.scale != "probability":
        return "the plan has no predicted risks to simulate outcomes from"
    if spec.plan.design.prevalence is not None:
        return "a case-control sample was drawn by outcome, so its predicted risks are not its chances of the event"
    return "there are no rows to analyse" if rows.is_empty() else None


def _assumptions(spec: AnalysisSpec, rows: pl.DataFrame, anticipated: Anticipated | None) -> str:
    assumed = ["Each predicted risk is the true one, and the comparator knows nothing that the model does not."]
    if spec.kind == "continuous":
        assumed = ["The predictions are unbiased, and their errors are normal with the anticipated spread."]
    elif anticipated and anticipated.censored:
        assumed.append("The anticipated share of patients is censored at random, and tells nothing.")
    elif spec.kind == "time_to_event":
        assumed.append("No one is censored before the horizon; censoring will lower these chances.")
    if len(spec.plan.all_criteria) > len(spec.plan.criteria):
        assumed.append("The criteria of the further analyses are not simulated, and they must be met too.")
    if rows["patient"].n_unique() < len(rows):
        assumed.append("A patient's rows tell no more than one of them does.")
    return " ".join(assumed)


def _simulations(spec: AnalysisSpec, places: int) -> int:
    """As many as fit a fixed amount of work. A clock would make the answer differ from one call to the next."""
    fitted = sum(bool(METRICS[each.metric].needs & (Needs.RANKING | Needs.RISKS)) for each in spec.plan.criteria)
    work = places + len(spec.plan.criteria) + 4 * fitted
    return int(np.clip(_WORK // work, _FEWEST_SIMULATIONS, _MOST_SIMULATIONS))


def _representatives(spec: AnalysisSpec, rows: pl.DataFrame, levels: list[Subgroup], followed: float) -> pl.DataFrame:
    """A few rows with counts that add up to the patients, each the mean of rows that the criteria treat alike."""
    sizes, criteria = rows["patient"].unique_counts().to_numpy().astype(float), spec.plan.criteria
    patients = max(followed * sizes.sum() ** 2 / (sizes @ sizes), 1)  # Kish's effective number
    cohort = AnalysisSet(spec, rows.drop("patient", "site", pl.selectors.starts_with(ADJUST), strict=False), (1.0, 1.0))
    sample, rows = sample_of(spec, cohort.rows), cohort.rows
    keys: list[pl.Expr | pl.Series] = [cohort.membership(level) for level in levels]
    if any(METRICS[each.metric].needs & (Needs.COMPARATOR_RANKING | Needs.COMPARATOR_RISKS) for each in criteria):
        keys.append(_binned(rows["comparator"].to_numpy(), 30))
    keys += _actions(spec, sample)
    utilities = [name for name in ("weight", "benefit", "harm") if name in rows.columns]
    # Quantiles would average away the few large weights that decide the precision.
    keys += [rows[name].log(2).round() if name == "weight" else _binned(rows[name].to_numpy(), 4) for name in utilities]
    keys.append(_binned(sample.prediction, max(_CELLS // 4 ** len(utilities), 30)))
    # A cell takes the mean prediction, and one row's comparator, which leaves both on the side that they were on.
    mean = pl.col("prediction").mean().clip(pl.col("prediction").min(), pl.col("prediction").max())
    others = pl.exclude("prediction", *utilities).min()
    cells = rows.group_by([key.alias(f"key{index}") for index, key in enumerate(keys)]).agg(
        mean, *(pl.col(name).mean() for name in utilities), others, count=pl.len()
    )
    cells = cells.sort(cells.columns[: len(keys)])
    ends = np.round(np.cumsum(cells["count"].to_numpy(), dtype=float) * patients / len(rows))
    return cells.with_columns(count=np.diff(ends, prepend=0)).filter(pl.col("count") > 0)


def _actions(spec: AnalysisSpec, sample: Sample) -> list[pl.Series]:
    """At how many of the criteria's thresholds the model acts on each row, and the comparator. That also says which."""
    model, comparator = np.zeros((2, len(sample)), dtype=np.uint8)
    for threshold in {spec.threshold_of(each) or spec.threshold for each in spec.plan.criteria}:
        decisions = Decisions.of(sample, spec.policy, threshold)
        model += decisions.model.share > 0
        comparator += decisions.comparator.share > 0
    return [pl.Series(model), pl.Series(comparator)]


def _binned(values: Floats, bins: int) -> pl.Series:
    edges = np.unique(np.sort(values)[np.arange(bins) * len(values) // bins])
    return pl.Series(np.searchsorted(edges, values, "right"))


def _simulate(
    spec: AnalysisSpec,
    cells: Sample,
    parts: list[list[Subgroup | None]],
    members: dict[Place, Mask],
    random: np.random.Generator,
) -> list[bool]:
    events = random.binomial(cells.count.astype(int), cells.prediction)
    count = np.column_stack([cells.count - events, events]).ravel()
    both = replace(
        cells.select(np.repeat(np.arange(len(cells)), 2)), outcome=np.tile([0.0, 1.0], len(cells)), count=count
    )

    def estimator(member: Mask) -> Estimator:
        def gather() -> MetricInput:
            if not member.any():
                raise Undefined("there are no rows to analyse")
            return metric_input_of(spec, both.select(np.repeat(member, 2) & (count > 0)))

        return Estimator(spec, gather)

    estimators = {where: estimator(member) for where, member in members.items()}
    return [
        judge_parts(spec, criterion, [(level, estimators[place(level)]) for level in levels]).status == "met"
        for criterion, levels in zip(spec.plan.criteria, parts, strict=True)
    ]
