"""An early look of a staged study asks for one-sided tails down to 1e-9."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

from benchmarks.error_rates.settings import DESIGNS
from benchmarks.error_rates.simulation import analysed_rows, metrics_of, random_for
from foreseal.engine.analysis.estimates import estimator_of
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.spec import AnalysisSpec
from foreseal.stats.dirichlet import Ratio
from foreseal.stats.metrics import METRICS

TAILS = (0.025, 1e-3, 1e-5, 1e-7, 1e-9)
SETTINGS = {
    f"{design}: {each.name}": each
    for design, settings in DESIGNS.items()
    for each in settings
    if design not in ("power", "stages", "attempts", "contrasts") and each.patients * each.rows <= 1000
}


@pytest.mark.parametrize("name", SETTINGS)
def test_every_interval_only_widens_as_its_tail_shrinks(name):
    setting = SETTINGS[name]
    spec = AnalysisSpec(setting.study())
    wanted = [(METRICS[each], spec.threshold) for each in metrics_of(setting)]
    rows = analysed_rows(spec, setting.draw(random_for(setting)))
    estimator = estimator_of(AnalysisSet.of(spec, rows), wanted=wanted)
    for metric, threshold in wanted:
        found = [estimator.measure(metric, threshold, 1 - 2 * tail) for tail in TAILS]
        assert len({each.estimate for each in found}) == 1, metric.name
        ends = [np.nan_to_num(np.array([each.lower, each.upper], dtype=float) * [-1, 1], nan=np.inf) for each in found]
        assert all((wider >= narrower - 1e-7).all() for narrower, wider in pairwise(ends)), (metric.name, ends)


def chance_below_zero(values):
    """Of the sum of the values with exponential weights, by Lugannani and Rice's saddlepoint formula."""
    point = brentq(lambda s: np.sum(values / (1 - s * values)), (1 - 1e-12) / values.min(), 0, xtol=1e-300)
    w = -np.sqrt(2 * np.log1p(-point * values).sum())
    u = point * np.linalg.norm(values / (1 - point * values))
    return stats.norm.cdf(w) + stats.norm.pdf(w) * (1 / w - 1 / u)


@pytest.mark.parametrize("tail", TAILS[1:])
@pytest.mark.parametrize("patients", [30, 300, 3000])
@pytest.mark.parametrize("kind", ["changed decisions", "weighted share", "squared errors"])
def test_far_dirichlet_limits_leave_about_their_tail_or_less(kind, patients, tail):
    random = np.random.default_rng(patients)
    size = random.lognormal(0, 0.7, patients + 2) if kind == "weighted share" else np.ones(patients + 2)
    values, ends = {
        "changed decisions": (
            random.choice([0, 1, -1, 0.25, -0.25], patients, p=[0.7, 0.06, 0.03, 0.14, 0.07]),
            [-1, 1],
        ),
        "weighted share": (random.random(patients) < 0.8, [0, 1]),
        "squared errors": (random.beta(0.4, 2, patients), [0, 1]),
    }[kind]
    totals = np.append(values, ends) * size
    lower, upper = Ratio(totals, size, np.ones(patients)).limits(1 - 2 * tail)
    for excess in (np.delete(totals - lower * size, -1), np.delete(upper * size - totals, -2)):
        assert excess.min() >= 0 or chance_below_zero(excess) < (1.5 if tail > 1e-6 else 4) * tail
