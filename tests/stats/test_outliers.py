"""Groups whose odds of the event are far from the others'. All the counts are simulated."""

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.stats.contingency_tables import StratifiedTable

from foreseal.stats.outliers import outlying_groups


def counts(rng, size, shifts):
    patients = rng.poisson(size, (len(shifts), 10))
    events = rng.binomial(patients, expit(np.linspace(-4, 0, 10) + np.array(shifts)[:, None]))
    return events.astype(float), (patients - events).astype(float)


@pytest.mark.parametrize("seed", range(40))
def test_two_groups_against_statsmodels(seed):
    rng = np.random.default_rng(seed)
    events, others = counts(rng, rng.integers(8, 40), [0, rng.uniform(-3, 3)])
    table = StratifiedTable(np.stack([events, others], axis=1))
    far = max(table.oddsratio_pooled, 1 / table.oddsratio_pooled) > 5
    assert outlying_groups(events, others).sum() == (far and table.test_null_odds(correction=True).pvalue < 0.0005)


def test_a_large_outlier_does_not_make_outliers_of_the_rest():
    events, others = counts(np.random.default_rng(1), 50, [0, 0, 0, 0])
    events[0], others[0] = 0, 5000
    assert outlying_groups(events, others).tolist() == [True, False, False, False]


def test_nor_does_a_sample_of_cases_and_controls_beside_a_rare_event():
    assert outlying_groups(*counts(np.random.default_rng(5), 200, [2, -2, -2, -2])).tolist() == [
        True,
        False,
        False,
        False,
    ]


def test_a_group_with_the_usual_events_in_other_strata_is_none():
    events, others = (np.pad(each, ((0, 0), (0, 6))) for each in counts(np.random.default_rng(3), 200, [0, 0, 0]))
    events[0], others[0] = np.roll(events[0], 6), np.roll(others[0], 6)
    assert StratifiedTable(np.stack([events[:2], others[:2]], axis=1)[..., 6:10]).oddsratio_pooled < 0.2
    assert not outlying_groups(events, others).any()


def test_groups_that_differ_as_hospitals_do_are_seldom_outliers():
    rng = np.random.default_rng(2)
    assert sum(outlying_groups(*counts(rng, 30, rng.normal(0, 0.4, 20))).any() for _ in range(200)) <= 4
