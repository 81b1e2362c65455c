"""How often each interval lies wholly on one side of the truth."""

import zlib
from collections import defaultdict
from itertools import count, islice

import numpy as np
import polars as pl
from scipy.stats import binom

from benchmarks.error_rates.bootstrap import COMPARED, percentile_limits
from foreseal.engine.analysis.criteria import judge_all
from foreseal.engine.analysis.estimates import OPEN_LIMIT, Measure, estimator_of
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.final_rows import finish_rows
from foreseal.engine.analysis_set.outcome_chance import with_chances
from foreseal.engine.spec import AnalysisSpec
from foreseal.stats.metrics import METRICS
from tests.stats.cohorts import frame

ROUNDING = 1e-9
MOST_FALSE_APPROVALS = 0.04
LEAST_COVERAGE = 0.9
BATCHES = (250, 250, 250, 250, 500, 500, 1000, 1000)
"""A metric is measured on more cohorts until its rate is clearly on one side of the limit, or these run out."""
RESCALED = {
    "expected_utility": "net_benefit",
    "delta_expected_utility": "delta_net_benefit",
    "break_even_cost": "delta_net_benefit",
    "delta_expected_utility_all": "interventions_avoided",
    "net_benefit_all": "prevalence",
    "expected_cost_all": "prevalence",
    "expected_cost_none": "prevalence",
}
"""With one threshold and no cost, each of these is a linear function of another metric, and errs just when it does."""


def metrics_of(setting):
    found = [metric.name for metric in AnalysisSpec(setting.study()).metrics if metric.has_interval]
    return list(setting.only) or [name for name in found if RESCALED.get(name) not in found]


def analysed_rows(spec, columns):
    """The rows as the engine weights them. Those that are not `observed` lose their outcomes on the way."""
    if "observed" not in columns and not spec.plan.design.records:
        return frame(**columns)
    rows = frame(**{"observed": np.ones(len(columns["patient"]))} | columns).with_row_index("position")
    rows = with_chances(spec, rows.with_columns(outcome_row=pl.when(observed=1).then("position")).drop("observed"))
    unobserved = pl.col("outcome_row").is_null()
    return finish_rows(spec.study, [], rows.filter(~unobserved), rows.filter(unobserved))


def random_for(setting):
    return np.random.default_rng(zlib.crc32(setting.name.encode()))


def measures(spec, columns, names, confidence=0.95):
    """Where the plan's criteria are contrasts, the measures are those of the contrasts."""
    cohort = AnalysisSet.of(spec, analysed_rows(spec, columns))
    if contrasts := [each for each in spec.plan.criteria if each.contrast and each.metric in names]:
        return {
            each.metric: Measure(each.estimate, each.lower, each.upper, decisive=each.reason in (None, OPEN_LIMIT))
            for each in judge_all(cohort, contrasts)
        }
    wanted = [(METRICS[name], spec.threshold) for name in names]
    estimator = estimator_of(cohort, wanted=wanted)
    return {metric.name: estimator.measure(metric, threshold, confidence) for metric, threshold in wanted}


def truths(setting, names):
    known, population = setting.known(), setting.population()
    unknown = [name for name in names if name not in known]
    if not unknown:
        return known
    found = measures(AnalysisSpec(population.study()), population.draw(np.random.default_rng(1)), unknown)
    return known | {name: measure.estimate for name, measure in found.items()}


def simulate(setting, truth, batches, bootstrapped=0, band=False):
    """For each metric in `truth`, the shares of cohorts where a criterion at the truth would be met, and more."""
    spec, random = AnalysisSpec(setting.study()), random_for(setting)
    ours, theirs, found, unsettled = defaultdict(list), defaultdict(dict), {}, list(truth)
    cohorts = count()
    for batch in batches:
        for cohort in islice(cohorts, batch if unsettled else 0):
            columns = setting.draw(random)
            for name, measure in measures(spec, columns, unsettled).items():
                ours[name].append([measure.lower, measure.upper, measure.decisive])
            if cohort < bootstrapped:
                for name, limits in percentile_limits(spec.plan, columns).items():
                    theirs[name][cohort] = limits
        for name in unsettled:
            rows = np.array(ours[name], dtype=float)
            found[name] = _summary(rows, truth[name]) | _compared(rows, theirs[name], truth[name])
        unsettled = [name for name in unsettled if not settled(found[name]) or (band and not _covers(found[name]))]
    return found


def settled(summary):
    """Whether a one-sided binomial test puts the rate below the limit, at 5%, or above it, at 0.1%."""
    errors, at_limit = (
        round(false_approvals(summary) * summary["cohorts"]),
        binom(summary["cohorts"], MOST_FALSE_APPROVALS),
    )
    return at_limit.cdf(errors) < 0.05 or at_limit.sf(errors - 1) < 0.001


def _covers(summary):
    """Whether a one-sided binomial test at 5% puts the coverage above its limit."""
    return binom.sf(round(summary["covered"] * summary["cohorts"]) - 1, summary["cohorts"], LEAST_COVERAGE) < 0.05


def study_setting(setting, names, bootstrap, band):
    truth = truths(setting, names)
    compared = bootstrap and not COMPARED.isdisjoint(names)
    return simulate(setting, {name: truth[name] for name in names}, BATCHES, BATCHES[0] * compared, band)


def false_approvals(summary):
    return max(summary["lower_too_high"], summary["upper_too_low"])


def _summary(rows, truth):
    lower, upper, decisive = rows.T
    too_high, too_low = lower > truth + ROUNDING, upper < truth - ROUNDING
    return {
        "cohorts": len(rows),
        "lower_too_high": float(np.mean(too_high * decisive)),
        "upper_too_low": float(np.mean(too_low * decisive)),
        "decisive": float(decisive.mean()),
        "covered": float(np.mean((lower <= truth) & (truth <= upper))),
    }


def _compared(rows, bootstrap, truth):
    if not bootstrap:
        return {}
    lower, upper = np.array(list(bootstrap.values())).T
    ours = rows[list(bootstrap)]
    return {
        "bootstrap": float(max(np.mean(lower > truth + ROUNDING), np.mean(upper < truth - ROUNDING))),
        "width": float(np.nanmedian(ours[:, 1] - ours[:, 0])),
        "bootstrap_width": float(np.median(upper - lower)),
    }
