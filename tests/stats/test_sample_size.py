from itertools import count

import numpy as np
import pytest
from scipy.special import expit, logit

from foreseal.schema.errors import Invalid
from foreseal.schema.planning import SampleSizeRequest
from foreseal.stats.sample_size import sample_size


def patients(widths, prevalence=0.43, auroc=0.77, risks=None, **rest):
    risks = risks or {"beta": [1.33, 1.75]}
    return sample_size(SampleSizeRequest(prevalence=prevalence, auroc=auroc, risks=risks, widths=widths, **rest))


def test_rileys_published_example():
    size = patients({"oe_ratio": 0.22, "calibration_slope": 0.3, "auroc": 0.1})
    assert size.by_metric == pytest.approx({"oe_ratio": 423, "calibration_slope": 949, "auroc": 347}, abs=1)
    assert size.patients == size.by_metric["calibration_slope"]


@pytest.mark.parametrize(("f", "c"), [(0.02, 0.9), (0.3, 0.5), (0.5, 0.99)])
def test_auroc_needs_the_least_number_that_reaches_the_width(f, c):
    def variance(n):
        return c * (1 - c) * (1 + (n / 2 - 1) * ((1 - c) / (2 - c) + c / (1 + c))) / (n**2 * f * (1 - f))

    assert patients({"auroc": 0.1}, f, c).patients == next(n for n in count(1) if variance(n) <= (0.1 / 3.92) ** 2)


@pytest.mark.parametrize("risks", [{"beta": [0.8, 4]}, {"logit_normal": [-2, 1.2]}])
def test_slope_and_net_benefit_agree_with_simulated_patients(risks):
    rng, n, t = np.random.default_rng(0), 500_000, 0.2
    q = rng.beta(*risks["beta"], n) if "beta" in risks else expit(rng.normal(*risks["logit_normal"], n))
    y, design = rng.random(n) < q, np.column_stack([np.ones(n), logit(q)])
    slope = np.linalg.inv(design.T * (q * (1 - q)) @ design / n)[1, 1]
    gain = (q >= t) * (y - t / (1 - t) * ~y)
    benefit = np.var(gain - y * gain.mean() / y.mean()) / y.mean() ** 2
    widths = {"calibration_slope": 0.1, "standardized_net_benefit": 0.1}
    found = patients(widths, float(q.mean()), risks=risks, threshold=t).by_metric
    assert list(found.values()) == pytest.approx(np.array([slope, benefit]) / (0.1 / 3.92) ** 2, rel=0.02)


@pytest.mark.parametrize(
    ("widths", "risks"),
    [
        ({"auroc": 1e-200}, None),
        ({"oe_ratio": 1e-9}, None),
        ({"calibration_slope": 0.1}, {"logit_normal": [1e4, 1]}),
        ({"calibration_slope": 0.1}, {"beta": [1e300, 1e300]}),
    ],
)
def test_a_width_out_of_reach_is_refused(widths, risks):
    with pytest.raises(Invalid, match="widths"):
        patients(widths, risks=risks)
