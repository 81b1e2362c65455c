"""How many patients our intervals need, against the usual influence-function interval, written apart from ours."""

import numpy as np
from scipy.stats import rankdata, t

from benchmarks.error_rates.simulation import measures, random_for, truths
from foreseal.engine.spec import AnalysisSpec

COHORTS = 2000
POWER = 0.8


def study_power(setting, names):
    """A criterion has 80% power where its bound is at the 20th centile of the lower limits.

    The patients that a method needs grow with the square of that bound's distance from the truth.
    """
    spec, truth = AnalysisSpec(setting.study()), truths(setting, names)
    random = random_for(setting)
    ours, usual = [], []
    for _ in range(COHORTS):
        columns = setting.draw(random)
        ours.append([measure.lower for measure in measures(spec, columns, names).values()])
        usual.append([_usual_lower(columns, *_INFLUENCES[name](setting, columns)) for name in names])
    found = {}
    for name, lower, usual_lower in zip(names, np.transpose(ours), np.transpose(usual), strict=True):
        bound, usual_bound = (np.quantile(each, 1 - POWER) for each in (lower, usual_lower))
        found[name] = {
            "lower_too_high": float(np.mean(lower > truth[name])),
            "upper_too_low": 0.0,
            "usual": float(np.mean(usual_lower > truth[name])),
            "power": float(np.mean(lower > usual_bound)),
            "patients": float(((truth[name] - bound) / (truth[name] - usual_bound)) ** 2),
        }
    return found


def _usual_lower(columns, estimate, influence):
    totals = np.bincount(columns["patient"], influence) / len(influence)
    return estimate - t.ppf(0.975, len(totals) - 1) * np.sqrt(len(totals) * totals.var(ddof=1))


def _delta_net_benefit(setting, columns):
    changed = (columns["prediction"] >= setting.threshold) * 1.0 - columns.get("comparator", 1)
    gain = changed * (columns["event"] - setting.threshold) / (1 - setting.threshold)
    return gain.mean(), gain - gain.mean()


def _auroc(setting, columns):
    q, event = columns["prediction"], columns["event"]
    others_below = rankdata(q)
    for rows in (event, ~event):
        others_below[rows] -= rankdata(q[rows])
    placement = np.where(event, others_below / (~event).sum(), 1 - others_below / event.sum())
    area = placement[event].mean()
    return area, (placement - area) / np.where(event, event.mean(), 1 - event.mean())


_INFLUENCES = {"delta_net_benefit": _delta_net_benefit, "auroc": _auroc}
