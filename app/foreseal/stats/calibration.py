"""How predicted risks agree with observed ones, overall."""

import numpy as np

from foreseal.stats import logistic
from foreseal.stats.choice import Group
from foreseal.stats.estimate import Estimate, Floats, Undefined
from foreseal.stats.evidence import Evidence
from foreseal.stats.sample import COULD_ACT, COULD_BE_EVENT, Sample

FROM_CURVE = "from the calibration curve; no interval"


def _could_predict(sample: Sample) -> Floats:
    """The extra patient has the lowest or the highest prediction seen."""
    return sample.prediction[np.where(COULD_ACT == 1, -1, 0)]


def _squared_error(sample: Sample, risk: Floats | float, could_be: Floats | float) -> Floats:
    return sample.total((risk - sample.outcome) ** 2, (could_be - COULD_BE_EVENT) ** 2)


def brier(evidence: Evidence) -> Estimate:
    known = evidence.sample.completed
    return known.average(_squared_error(known, known.prediction, _could_predict(known)))


def scaled_brier(evidence: Evidence) -> Estimate:
    known = evidence.sample.completed
    prevalence = known.mean(known.outcome)
    of_model = _squared_error(known, known.prediction, _could_predict(known))
    of_prevalence = _squared_error(known, prevalence, prevalence)
    return known.ratio(of_model, of_prevalence, "every row has the same outcome").map(lambda ratio: 1 - ratio)


def oe_ratio(evidence: Evidence) -> Estimate:
    sample = evidence.sample
    expected = sample.total(sample.prediction, _could_predict(sample))
    return sample.ratio(Group.everyone(sample).events, expected, "every predicted risk is 0")


def calibration_intercept(evidence: Evidence) -> Estimate:
    cells = evidence.calibration.cells
    return logistic.fit(cells, np.ones((len(cells.x), 1)), offset=cells.x).estimate(np.ones(1))


def calibration_slope(evidence: Evidence) -> Estimate:
    cells = evidence.calibration.cells
    cells.require_overlap()
    spread = cells.x.std()
    if spread < 1e-9:
        raise Undefined("every prediction is the same")
    design = np.column_stack([np.ones_like(cells.x), (cells.x - cells.x.mean()) / spread])
    return logistic.fit(cells, design).estimate(np.array([0, 1 / spread]))


def ici(evidence: Evidence) -> Estimate:
    calibration = evidence.calibration
    return Estimate(evidence.sample.mean(np.abs(calibration.at_rows - evidence.sample.prediction)), FROM_CURVE)
