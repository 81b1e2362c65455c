"""When two lists of coefficients are one fit. All of them are simulated."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from foreseal.schema.fitted_numbers import common_factor


@pytest.mark.parametrize(("count", "places"), [(2, 9), (3, 6), (5, 4), (8, 3)])
def test_a_shrunk_fit_is_known_after_rounding(count, places):
    random = np.random.default_rng(count)
    for _ in range(300):
        fitted, factor = (
            np.sort(random.uniform(0.2, 1.5, count) * random.choice([-1, 1], count)),
            random.uniform(0.7, 1),
        )
        assert common_factor(fitted.tolist(), (factor * fitted).round(places).tolist()) == approx(factor, rel=0.01)


@pytest.mark.parametrize(("count", "places"), [(2, 3), (2, 9), (3, 3), (3, 6), (5, 2), (8, 3), (100, 2)])
def test_fits_of_one_truth_to_other_patients_seldom_are(count, places):
    random = np.random.default_rng(places)
    fits = np.sort(random.uniform(0.2, 1.5, count) + random.normal(0, 0.05, (60, count))).round(places).tolist()
    assert np.mean([bool(common_factor(*pair)) for pair in combinations(fits, 2)]) < 0.002


@pytest.mark.parametrize("first", [[1.0, 2.0, 3.0], [0.275, 0.412], [0.7312345, 0.7312345], [0.7312345], []])
def test_numbers_that_could_agree_by_chance_are_not(first):
    assert common_factor(first, [3 * each for each in first]) is None
