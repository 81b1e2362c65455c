"""The tails of stages, against published boundaries and against scipy's multivariate normal distribution."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import multivariate_normal, norm

from foreseal.approval.spending import confidence_used, stage_tail
from foreseal.schema.looks import Attempt, Share, Stage


def tails(patients, planned, tail=0.025):
    return [
        stage_tail(tail, Stage(patients=patients[:look], planned=planned, last=look == len(patients)))
        for look in range(1, len(patients) + 1)
    ]


def test_even_looks_give_the_usual_boundaries():
    assert tails([100, 200, 300, 400], 400) == approx([7.37e-6, 0.00152, 0.00916, 0.0220], rel=0.004)


@pytest.mark.parametrize(
    "patients", [[300, 1000], [10, 20, 900], [500, 501, 502, 800], [990, 999, 5000], [700, 950], [1, 2, 3]]
)
def test_all_looks_together_spend_the_whole_tail(patients):
    correlation = np.sqrt(np.minimum.outer(patients, patients) / np.maximum.outer(patients, patients))
    never = multivariate_normal(cov=correlation, seed=1).cdf(norm.isf(tails(patients, 1000)))
    assert 1 - never == approx(0.025, abs=0.0002)


def test_ending_without_new_patients_spends_what_is_left():
    assert tails([500, 500], 1000)[-1] == 0.025
    assert tails([300, 300, 600], 1000)[-1] == tails([300, 600], 1000)[-1]
    assert tails([300, 600, 600], 1000)[-1] == tails([300, 600], 1000)[-1]


def test_rivals_and_attempts_divide_the_tail():
    assert confidence_used(0.95, Share()) == 0.95
    assert confidence_used(0.95, Share(rivals=2, attempt=Attempt(number=1, of=5, last=False))) == 0.995
