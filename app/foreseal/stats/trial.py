"""The model arm of a trial less its comparator arm, by assignment."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from foreseal.stats.decisions import Group
from foreseal.stats.estimate import Estimate, Limits, Undefined
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import Sample

FEWEST_CLUSTERS = 4
_NONE = 1e-12


@dataclass(frozen=True, eq=False)
class TrialArm:
    sample: Sample
    mean: float
    variance: float
    """Of the mean, by the jackknife over patients or clusters."""
    third_moment: float

    @classmethod
    def of(cls, trial: Sample, model: bool) -> "TrialArm":
        assert trial.arm is not None
        sample = trial.select(trial.arm == model)
        if not len(sample):
            raise Undefined(f"no one here is in the {'model' if model else 'comparator'} arm")
        everyone = np.ones(len(sample))
        outcome = Group.everyone(sample).outcome
        mean = sample.mean(outcome)
        if sample.patients < 2:
            return cls(sample, mean, np.inf, 0.0)
        shifts = sample.by_patient(outcome - mean) / (sample.mass.sum() - sample.by_patient(everyone))
        variance = float(sample.patient_count @ shifts**2) * (1 - 1 / sample.patients)
        return cls(sample, mean, variance, float(sample.patient_count @ shifts**3))

    @property
    def plain(self) -> bool:
        return self.sample.patient is None and self.sample.follow_up is None and not np.ptp(self.sample.weight)

    @property
    def freedom(self) -> float:
        return max(self.sample.effective_size - 1, 1)

    @property
    def design_effect(self) -> float:
        """The variance of the risk over that of as many independent rows. 1 where no outcome differs from another."""
        spread = self.mean * (1 - self.mean)
        return float(self.sample.count.sum() * self.variance / spread) if spread > _NONE else 1.0

    def risk_limits(self, confidence: float, other: "TrialArm | None" = None) -> Limits:
        """Wilson's. Under any other design, with Student's quantile and the size that gives the observed variance.

        By chance an arm can lack the patients whose many events make up that variance, so the `other` arm's
        design effect stands where it is larger.
        """
        p, n, z = min(max(self.mean, 0), 1), self.sample.patients, float(ndtri((1 + confidence) / 2))
        arms = [self, other] if other else [self]
        if not all(arm.plain for arm in arms):
            known = self.sample.censoring_weighted
            # An early event has a small variance, and says nothing of those who were censored after it.
            at_most = (
                known.mass.sum() ** 2 / (known.mass @ known.weight) if p * (1 - p) > _NONE else known.effective_size
            )
            n = float(min(self.sample.count.sum() / max(_NONE, *(arm.design_effect for arm in arms)), at_most))
            z = float(stdtrit(self.freedom, (1 + confidence) / 2))
        centre, margin = n * p + z**2 / 2, z * np.sqrt(n * p * (1 - p) + z**2 / 4)
        return float((centre - margin) / (n + z**2)), float((centre + margin) / (n + z**2))

    def mean_limits(self, confidence: float) -> Limits:
        margin = float(stdtrit(self.freedom, (1 + confidence) / 2) * np.sqrt(self.variance))
        return self.mean - margin, self.mean + margin


def _cautious(estimate: Estimate, *arms: TrialArm) -> Estimate:
    smallest = min(arm.sample.effective_size for arm in arms)
    return estimate.needing(FEWEST_CLUSTERS, smallest, "patients or clusters in each arm")


def risk_difference(data: MetricInput) -> Estimate:
    model, comparator = TrialArm.of(data.sample, True), TrialArm.of(data.sample, False)
    difference = model.mean - comparator.mean

    def limits(confidence: float) -> Limits:
        model_low, model_high = model.risk_limits(confidence, comparator)
        low, high = comparator.risk_limits(confidence, model)
        down = np.hypot(model.mean - model_low, high - comparator.mean)
        up = np.hypot(model_high - model.mean, comparator.mean - low)
        return float(difference - down), float(difference + up)

    method = "Newcombe" if model.plain and comparator.plain else "Newcombe, on effective sizes"
    return _cautious(Estimate(difference, method, limits), model, comparator)


def mean_difference(data: MetricInput) -> Estimate:
    arms = TrialArm.of(data.sample, True), TrialArm.of(data.sample, False)
    difference = arms[0].mean - arms[1].mean

    def limits(confidence: float) -> Limits:
        # A small arm can miss a long tail that the other shows, so neither is taken as tamer than the two together.
        sizes = np.array([arm.sample.effective_size for arm in arms])
        own = np.array([[arm.variance, arm.third_moment] for arm in arms]).T
        per_patient = sizes ** np.array([[1], [2]])
        pooled = np.average(own * per_patient, axis=1, weights=sizes)[:, None] / per_patient
        variances, third_moments = np.where(np.abs(own) > np.abs(pooled), own, pooled)
        if not variances.any():
            return -np.inf, np.inf
        freedom = 1 / ((variances / variances.sum()) ** 2 / [arm.freedom for arm in arms]).sum()
        margin = stdtrit(freedom, (1 + confidence) / 2) * np.sqrt(variances.sum())
        # Johnson's term for skewness. Each arm's long tail widens its own side, and never narrows the other.
        pulls = third_moments * [1, -1] / variances.sum()
        pulls *= (2 * ndtri((1 + confidence) / 2) ** 2 + 1) / 6
        return float(difference - margin + pulls[pulls < 0].sum()), float(difference + margin + pulls[pulls > 0].sum())

    return _cautious(Estimate(difference, "Welch, widened for skewness", limits), *arms)
