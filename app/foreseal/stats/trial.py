"""The model arm of a trial less its comparator arm, by assignment."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri, stdtrit

from foreseal.stats.decisions import Group
from foreseal.stats.estimate import Estimate, Floats, Limits, Undefined
from foreseal.stats.metric_input import MetricInput
from foreseal.stats.sample import Sample

FEWEST_CLUSTERS = 4
_NONE = 1e-12


@dataclass(frozen=True, eq=False)
class TrialArm:
    """One arm's mean outcome, with the moments that its intervals need."""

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
        return self.sample.plain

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
            # An early event has a small variance, and says nothing of those who were censored after it.
            at_most = self.known_rows if p * (1 - p) > _NONE else self.sample.effective_patients(self._known)
            n = float(min(self.sample.count.sum() / max(_NONE, *(arm.design_effect for arm in arms)), at_most))
            z = float(stdtrit(self.freedom, (1 + confidence) / 2))
        return _wilson(p, n, z)

    @property
    def _known(self) -> Floats:
        return self.sample.seen[0] + self.sample.seen[1]

    @property
    def known_rows(self) -> float:
        """Kish's effective number of rows whose outcome is known."""
        weight = self.sample.weight * self._known
        return float((self.sample.count @ weight) ** 2 / (self.sample.count @ weight**2))

    def cluster_variance(self) -> tuple[float, float]:
        """Bell and McCaffrey's bias-reduced variance of the mean (CR2), and Satterthwaite's degrees of freedom.

        The degrees of freedom take a cluster's rows to be wholly correlated, which gives the fewest.
        """
        sample = self.sample
        share = sample.by_patient(np.ones(len(sample))) / sample.mass.sum()
        residuals = sample.by_patient(Group.everyone(sample).outcome - self.mean) / sample.mass.sum()
        scale, working = 1 / (1 - share), share**2
        # The residuals' covariance is diag(working) + u share' + share u', so its traces need no matrix.
        u = share * working.sum() / 2 - working
        trace = scale @ (working + 2 * u * share)
        of_square = (
            scale**2 @ (working**2 + 4 * working * u * share)
            + 2 * (scale @ (u * share)) ** 2
            + 2 * (scale @ u**2) * (scale @ share**2)
        )
        return float(scale @ residuals**2), float(trace**2 / of_square)

    def mean_limits(self, confidence: float) -> Limits:
        margin = float(stdtrit(self.freedom, (1 + confidence) / 2) * np.sqrt(self.variance))
        return self.mean - margin, self.mean + margin


def _wilson(p: float, n: float, z: float) -> Limits:
    centre, margin = n * p + z**2 / 2, z * np.sqrt(n * p * (1 - p) + z**2 / 4)
    return float((centre - margin) / (n + z**2)), float((centre + margin) / (n + z**2))


def _newcombe(model: TrialArm, comparator: TrialArm, of_model: Limits, of_comparator: Limits) -> Limits:
    """The limits of a difference, from each arm's own."""
    difference = model.mean - comparator.mean
    down = np.hypot(model.mean - of_model[0], of_comparator[1] - comparator.mean)
    up = np.hypot(of_model[1] - model.mean, comparator.mean - of_comparator[0])
    return float(difference - down), float(difference + up)


def _cluster_limits(model: TrialArm, comparator: TrialArm, confidence: float) -> Limits:
    """Student's interval on the CR2 variance, and never narrower than Newcombe's would be for independent rows."""
    arms, tail = (model, comparator), (1 + confidence) / 2
    variances, freedoms = np.array([arm.cluster_variance() for arm in arms]).T
    expected = np.array([1 / arm.sample.effective_size for arm in arms])
    freedom = expected.sum() ** 2 / (expected**2 / freedoms).sum()
    # A small arm can miss the few clusters with many events, so the variance is at least that of the arms pooled.
    pooled = np.average(variances / expected, weights=1 / expected) * expected.sum()
    margin = float(stdtrit(freedom, tail) * np.sqrt(max(variances.sum(), pooled)))
    difference = model.mean - comparator.mean
    ours, theirs = (_wilson(min(max(arm.mean, 0), 1), arm.known_rows, float(ndtri(tail))) for arm in arms)
    lower, upper = _newcombe(model, comparator, ours, theirs)
    return min(lower, difference - margin), max(upper, difference + margin)


def _cautious(estimate: Estimate, *arms: TrialArm) -> Estimate:
    smallest = min(arm.sample.effective_size for arm in arms)
    estimate = replace(estimate, standard_error=lambda: float(np.sqrt(sum(arm.variance for arm in arms))))
    return estimate.needing(FEWEST_CLUSTERS, smallest, "patients or clusters in each arm")


def risk_difference(data: MetricInput) -> Estimate:
    """With Newcombe's interval, or Student's on the CR2 variance where clusters were assigned."""
    model, comparator = TrialArm.of(data.sample, True), TrialArm.of(data.sample, False)
    difference = model.mean - comparator.mean
    if data.sample.assigned_clusters and min(model.sample.patients, comparator.sample.patients) > 1:
        method = "CR2 over clusters, with Satterthwaite's degrees of freedom"
        return _cautious(Estimate(difference, method, partial(_cluster_limits, model, comparator)), model, comparator)

    def limits(confidence: float) -> Limits:
        ours, theirs = model.risk_limits(confidence, comparator), comparator.risk_limits(confidence, model)
        return _newcombe(model, comparator, ours, theirs)

    method = "Newcombe" if model.plain and comparator.plain else "Newcombe, on effective sizes"
    return _cautious(Estimate(difference, method, limits), model, comparator)


def mean_difference(data: MetricInput) -> Estimate:
    """With Welch's interval, widened by Johnson's term for skewness."""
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
