"""The further test of chance for a value, on simulated patients."""

import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr

from foreseal.stats.continuous import guarded_slope
from foreseal.stats.sample import Sample

SIZE = 300
PREDICTIONS = {
    "normal": lambda rng: rng.normal(size=SIZE),
    "ten low": lambda _: np.arange(SIZE) >= 10,
    "three high": lambda _: np.arange(SIZE) < 3,
}
OUTCOMES = {
    "lognormal": lambda rng: rng.lognormal(0, 1.5, SIZE),
    "mostly zero": lambda rng: rng.exponential(5, SIZE) * (rng.random(SIZE) < 0.08),
    "mostly at a ceiling": lambda rng: np.minimum(rng.normal(size=SIZE), -1.3),
}


def by_rank(prediction, outcome):
    order, ones = np.argsort(prediction), np.ones(SIZE)
    sample = Sample(
        prediction=rankdata(prediction)[order], outcome=rankdata(outcome)[order], weight=ones, count=ones, patient=None
    )
    return guarded_slope(sample)


def test_without_ties_it_is_spearmans_correlation():
    prediction, error = np.random.default_rng(1).normal(size=(2, SIZE))
    estimate = by_rank(prediction, prediction + error)
    assert estimate.value == pytest.approx(spearmanr(prediction, prediction + error).statistic)
    assert estimate.limits(0.95)[0] > 0.5


@pytest.mark.parametrize("prediction", PREDICTIONS)
@pytest.mark.parametrize("outcome", OUTCOMES)
def test_noise_seldom_passes_however_skewed(prediction, outcome):
    rng = np.random.default_rng(2)
    lower = [by_rank(PREDICTIONS[prediction](rng), OUTCOMES[outcome](rng)).limits(0.95)[0] for _ in range(300)]
    assert np.mean(np.array(lower) > 0) <= 0.04
