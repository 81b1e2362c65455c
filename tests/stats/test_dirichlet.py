import numpy as np
import pytest
from pytest import approx

from foreseal.stats.decisions import Decisions, Policy
from foreseal.stats.dirichlet import Ratio
from foreseal.stats.sample import Sample, renumber
from tests.stats.cohorts import Found, frame, study

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.lognormal(0, 1, 40)
CASES = {
    "a few missed events among many false alarms": ([1, -1, 0.02, 0], [1] * 4, [1, 1, 25, 73], [-1, 1], [1, 1]),
    "no decision changed": ([0], [1], [200], [-1, 1], [1, 1]),
    "large counts": ([1, -0.25, -1, 0.25, 0], [1] * 5, [60, 160, 20, 80, 1680], [-1, 1], [1, 1]),
    "uneven weights": (WEIGHTS * (RANDOM.random(40) < 0.7), WEIGHTS, [1] * 40, [0, 4], [4, 4]),
    "a ratio to few events": ([1, 0, -0.25], [1, 1, 0], [12, 3, 20], [0, 1], [1, 1]),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("confidence", [0.6, 0.95])
def test_limits_are_those_of_real_dirichlet_draws(case, confidence):
    tops, bottoms, count, extra_tops, extra_bottoms = (np.array(part, dtype=float) for part in CASES[case])
    random = np.random.default_rng(1)
    draws, extra = random.gamma(count, size=(100_000, len(count))), random.exponential(size=100_000)
    drawn = [
        np.quantile((draws @ tops + extra * extra_tops[side]) / (draws @ bottoms + extra * extra_bottoms[side]), level)
        for side, level in enumerate([(1 - confidence) / 2, (1 + confidence) / 2])
    ]
    limits = Ratio(np.append(tops, extra_tops), np.append(bottoms, extra_bottoms), count).limits(confidence)
    assert limits == approx(drawn, abs=0.05 * np.ptp(drawn))


def test_a_count_is_the_same_as_that_many_rows():
    tops, count = np.array([1, -0.25, 0, -1, 1]), np.array([9000, 14_000, 30_000])
    spelt_out = np.append(np.repeat(tops[:3], count), tops[3:])
    by_row = Ratio(spelt_out, np.ones_like(spelt_out), np.ones(count.sum()))
    assert Ratio(tops, np.ones(5), count.astype(float)).limits(0.95) == approx(by_row.limits(0.95), rel=1e-9)


@pytest.mark.parametrize(("metric", "flagged_in_vain"), [("sensitivity", 100), ("ppv", 0)])
def test_more_rows_for_a_few_patients_narrow_nothing(metric, flagged_in_vain):
    def lower(rows):
        patient = np.append(np.arange(1000), 1000 + np.repeat(np.arange(8), rows))
        event = patient >= 1000
        columns = {"patient": patient, "event": event, "prediction": event | (patient < flagged_in_vain)}
        plan = study(scale="decision", decision={"threshold": 0.2, "comparator": "treat_all"})
        return Found(plan, frame(**columns)).limits(metric)[0]

    assert lower(30) == pytest.approx(lower(1)) == pytest.approx(0.025 ** (1 / 8))


@pytest.mark.parametrize("seed", range(5))
def test_pseudo_patient_of_a_difference_weighs_what_the_manual_says(seed):
    random = np.random.default_rng(seed)
    patient = random.integers(0, 30, 300)
    prediction, weight = np.sort(random.random(300)), random.uniform(1, 1.5, 300)
    event = random.random(300) < prediction / 4**seed
    care = prediction + random.normal(0, 0.3, 300) > 0.5
    sample = Sample(prediction, event * 1.0, weight, np.ones(300), renumber(patient), comparator=care * 1.0)
    decisions, changed = Decisions.of(sample, Policy(comparator_cutoff=1), 0.6), (prediction >= 0.6) != care

    def totals(rows):
        return np.array([weight[rows & (patient == each)].sum() for each in set(patient)])

    def typical(rows):
        return (totals(rows) ** 2).sum() / totals(rows).sum() if rows.any() else 0

    share = np.average(totals(changed) / totals(weight > 0), weights=totals(changed))
    unseen = typical(changed) ** 2 / np.hypot(typical(changed), np.linalg.norm(totals(changed & event)))
    expected = max((weight**3).sum() / (weight**2).sum(), typical(changed & event), typical(event) * share, unseen)
    assert decisions.model.pseudo_weight_against(decisions.comparator) == pytest.approx(np.full(8, expected))
