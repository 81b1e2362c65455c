"""The slope of a value where a few patients have far predictions, and most outcomes have no error at all."""

import numpy as np

from benchmarks.error_rates.populations import Continuous
from benchmarks.error_rates.simulation import measures
from foreseal.engine.spec import AnalysisSpec


def test_far_patients_who_show_no_scatter_by_chance_do_not_settle_the_slope():
    spec, random, missed = AnalysisSpec(Continuous("far", 400).study()), np.random.default_rng(5), 0
    for _ in range(150):
        prediction = random.normal(20, 0.2, 400) - 10 * (random.random(400) < 0.02)
        value = prediction + (random.random(400) < 0.1) * random.exponential(30, 400)
        columns = {"patient": np.arange(400), "prediction": prediction, "value": value}
        slope = measures(spec, columns, ["calibration_slope"])["calibration_slope"]
        missed += not slope.lower <= 1 <= slope.upper
    assert missed <= 8
