"""How often each interval lies wholly on one side of the truth."""

import zlib
from collections import defaultdict

import numpy as np

from benchmarks.error_rates.bootstrap import COMPARED, percentile_limits
from foreseal.engine.analysis.estimates import Estimator
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.stats.metrics import METRICS
from tests.stats.cohorts import frame

ROUNDING = 1e-9
COHORTS = 1000
BOOTSTRAPPED = 500
IN_DOUBT, MORE_COHORTS = 0.034, 5000
"""A rate above the first may be chance, so the metric is measured again on this many fresh cohorts."""


def metrics_of(setting):
    found = [metric.name for metric in AnalysisSpec(setting.study()).metrics if metric.has_interval]
    return list(setting.only or found)


def _measures(spec, columns, names):
    estimator = Estimator(spec.kind, AnalysisSet.of(spec, frame(**columns)).metric_input)
    return {name: estimator.measure(METRICS[name], spec.threshold, 0.95) for name in names}


def truths(setting, names):
    known, population = setting.known(), setting.population()
    unknown = [name for name in names if name not in known]
    if not unknown:
        return known
    measures = _measures(AnalysisSpec(population.study()), population.draw(np.random.default_rng(1)), unknown)
    return known | {name: measure.estimate for name, measure in measures.items()}


def simulate(setting, truth, cohorts, bootstrapped=0):
    """For each metric in `truth`, the shares of cohorts where a criterion at the truth would be met, and more."""
    spec, random = AnalysisSpec(setting.study()), np.random.default_rng([zlib.crc32(setting.name.encode()), cohorts])
    ours, theirs = defaultdict(list), defaultdict(dict)
    for cohort in range(cohorts):
        columns = setting.draw(random)
        for name, measure in _measures(spec, columns, truth).items():
            ours[name].append([measure.lower, measure.upper, measure.decisive])
        if cohort < bootstrapped:
            for name, limits in percentile_limits(spec.plan, columns).items():
                theirs[name][cohort] = limits
    found = {name: np.array(rows, dtype=float) for name, rows in ours.items()}
    return {
        name: _summary(rows, truth[name]) | _compared(rows, theirs[name], truth[name]) for name, rows in found.items()
    }


def study_setting(setting, names):
    truth = truths(setting, names)
    compared = not COMPARED.isdisjoint(names)
    found = simulate(setting, {name: truth[name] for name in names}, COHORTS, BOOTSTRAPPED * compared)
    doubtful = {name: truth[name] for name in names if false_approvals(found[name]) > IN_DOUBT}
    for name, summary in (simulate(setting, doubtful, MORE_COHORTS) if doubtful else {}).items():
        found[name] |= summary
    return found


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
