"""Simulated populations, and the ways in which a study samples them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtr

from tests.stats.cohorts import CARE, TRIAL, study

HORIZON = 5


@dataclass(frozen=True)
class Setting:
    """What all populations share: how patients are drawn and weighted."""

    name: str
    patients: int
    rows: float = 1
    """A patient's mean number of rows."""
    uneven: bool = False
    """Whether that number is geometric, and higher in patients at higher risk."""
    correlation: float = 0.6
    """Between the latent outcomes of a patient's rows."""
    weights: str | None = None
    """`lognormal` sampling weights that rise with risk, or a `target` that makes 5% of patients 30%."""

    only: tuple[str, ...] = ()
    """The metrics to measure, if not all."""
    looks: tuple[float, ...] = ()
    """In a staged study, the share of the planned `patients` at each look."""

    def population(self):
        """A cohort so large that its results stand for the truth."""
        return replace(self, patients=int(np.clip(600 * self.patients * self.rows, 200_000, 2_000_000) / self.rows))

    def known(self):
        """Truths that have a formula."""
        return {}

    def people(self, random):
        """Columns of the design, then for each row a standard normal predictor and another for its outcome."""
        level = random.normal(size=self.patients)
        heavy = np.arange(self.patients) < 0.05 * self.patients
        if self.weights == "target":
            level += heavy
        size = np.full(self.patients, int(self.rows))
        if self.uneven:
            size = random.geometric(1 / (1 + (self.rows - 1) * np.exp(0.3 * level - 0.045)))
        patient = np.repeat(np.arange(self.patients), size)
        columns = {"patient": patient}
        if self.weights == "lognormal":
            columns["weight"] = np.exp(0.4 * level + 0.9 * random.normal(size=self.patients))[patient]
        if self.weights == "target":
            columns["weight"] = np.where(heavy, 0.3 / heavy.mean(), 0.7 / (1 - heavy.mean()))[patient]

        def within(of_patient):
            shared = self.correlation if self.rows > 1 else 1
            return shared**0.5 * of_patient[patient] + (1 - shared) ** 0.5 * random.normal(size=len(patient))

        return columns, within(level), within(random.normal(size=self.patients))


@dataclass(frozen=True)
class Binary(Setting):
    centre: float = -1.8
    spread: float = 1.2
    """Mean and standard deviation of the predicted log odds."""
    shift: float = 0.0
    slope: float = 1.0
    """The true log odds are shift + slope * predicted."""
    threshold: float = 0.2
    treat_all: bool = False
    own_stakes: bool = False
    older_model: bool = False
    """Whether the comparator is another model's risk, and not a yes or no."""
    combine: str | None = None
    design: tuple = ()
    """Further fields of the plan's design, as pairs."""

    def risk(self, x):
        return expit(self.shift + self.slope * x)

    def known(self):
        at = logit(self.threshold)
        return {"risk_at_threshold": self.risk(at), "calibration_boundary": expit((at - self.shift) / self.slope)}

    def decision(self):
        comparator = "treat_all" if self.treat_all else CARE
        if self.older_model:
            comparator = {"column": "older", "cutoff": self.threshold}
            return {"threshold": self.threshold, "comparator": comparator, "combine": self.combine}
        if self.own_stakes:
            return {"benefit": {"column": "b"}, "harm": {"column": "h"}, "comparator": comparator}
        acted = ndtr((self.centre - logit(self.threshold)) / self.spread)
        return {"threshold": self.threshold, "comparator": comparator, "capacity": float(0.7 * acted)}

    def study(self):
        return study(decision=self.decision(), **dict(self.design))

    def draw(self, random):
        columns, predictor, luck = self.people(random)
        x = self.centre + self.spread * predictor
        columns |= {"prediction": expit(x), "event": ndtr(luck) < self.risk(x)}
        if not self.treat_all:
            theirs = x + random.normal(0.3, 0.8, len(x))
            columns["comparator"] = expit(theirs) if self.older_model else theirs > logit(self.threshold)
        if self.own_stakes:
            columns |= {"benefit": random.lognormal(1.4, 0.7, len(x)), "harm": random.lognormal(0, 0.4, len(x))}
        return columns


@dataclass(frozen=True)
class Bump(Binary):
    """Calibrated but for a smooth rise in risk near the threshold."""

    height: float = 0.6
    only: tuple[str, ...] = ("risk_at_threshold", "risk_near_threshold")

    def risk(self, x):
        return expit(x + self.height * np.exp(-(((x - logit(self.threshold) + 0.114) / 0.5) ** 2)))

    def known(self):
        """These cohorts are too large for a simulated population to stand for the truth."""
        x = logit(self.threshold) + np.linspace(-0.5, 0.5, 10_001)
        density = np.exp(-(((x - self.centre) / self.spread) ** 2) / 2)
        near = self.threshold + np.average(self.risk(x) - expit(x), weights=density)
        return super().known() | {"risk_near_threshold": near}


@dataclass(frozen=True)
class Watched(Binary):
    """Some patients, the ill or those at high risk, are measured ten times. The others are measured once."""

    closely: str = "event"

    def known(self):
        return {}

    def draw(self, random):
        columns = super().draw(random)
        watched = columns["event"] if self.closely == "event" else columns["prediction"] >= self.threshold
        return {name: np.repeat(values, np.where(watched, 10, 1)) for name, values in columns.items()}


@dataclass(frozen=True)
class Verified(Binary):
    """Everyone at or above the threshold has a reference test, but only one in twenty of the others."""

    def population(self):
        return Binary(self.name, 2_000_000, centre=self.centre, spread=self.spread, threshold=self.threshold)

    def draw(self, random):
        columns = super().draw(random)
        weight = np.where(columns["prediction"] >= self.threshold, 1.0, 20.0)
        kept = random.random(self.patients) * weight < 1
        columns = {name: values[kept] for name, values in (columns | {"weight": weight}).items()}
        return columns | {"patient": np.arange(kept.sum())}


@dataclass(frozen=True)
class CaseControl(Binary):
    cases: int = 50

    @property
    def prevalence(self):
        points, weights = np.polynomial.hermite_e.hermegauss(60)
        return float(np.average(self.risk(self.centre + self.spread * points), weights=weights))

    def population(self):
        cases = int(1_500_000 * self.prevalence)
        return replace(self, patients=cases + 300_000, cases=cases)

    def study(self):
        return study(decision=self.decision(), prevalence=self.prevalence)

    def draw(self, random):
        source = int((self.cases + 6 * self.cases**0.5 + 10) / self.prevalence) + 2 * (self.patients - self.cases)
        columns = Binary.draw(replace(self, patients=source), random)
        cases, controls = np.flatnonzero(columns["event"]), np.flatnonzero(~columns["event"])
        kept = np.append(cases[: self.cases], controls[: self.patients - self.cases])
        return {name: values[kept] for name, values in columns.items()} | {"patient": np.arange(self.patients)}


def followed(random, event, censored, competing):
    """Times and statuses for rows whose outcome at the horizon is `event`. A share `censored` is lost by then."""
    other = ~event & (random.random(len(event)) < competing)
    ends = np.where(event | other, random.uniform(0, HORIZON, len(event)), 2 * HORIZON)
    lost = random.uniform(0, HORIZON, len(event)) / censored if censored else np.inf
    return {"time": np.minimum(ends, lost), "status": (ends <= lost) * (event + 2 * other)}


@dataclass(frozen=True)
class Survival(Binary):
    censored: float = 0.3
    competing: float = 0.0

    censoring: str | None = None
    """The plan's `analysis.censoring`."""

    def population(self):
        return replace(super().population(), censored=0)

    def study(self):
        analysis = {"censoring": self.censoring}
        return study("time", decision=self.decision(), analysis=analysis, horizon=HORIZON, **dict(self.design))

    def draw(self, random):
        columns = super().draw(random)
        event = columns.pop("event")
        return columns | followed(random, event, self.censored, self.competing)


@dataclass(frozen=True)
class UnevenlyFollowed(Survival):
    """Only the patients on one side of the threshold are lost, which biases whatever pools the two sides."""

    lost_if_acted_on: bool = True

    def draw(self, random):
        columns = Binary.draw(self, random)
        event, lost = columns.pop("event"), (columns["prediction"] >= self.threshold) == self.lost_if_acted_on
        poorly, fully = (followed(random, event, share, self.competing) for share in (self.censored, 0))
        return columns | {name: np.where(lost, poorly[name], fully[name]) for name in fully}


@dataclass(frozen=True)
class Continuous(Setting):
    errors: str = "normal"
    """`normal`; `skewed`, lognormal with log SD 1; `proportional`, a factor with log SD 0.5; or `outliers`."""
    cap: float | None = None
    flag_below: float | None = None

    def study(self):
        decision = {"flag_at_or_above": 25, "flag_below": self.flag_below}
        return study("value", "value", decision=decision, analysis={"error_cap": self.cap})

    def draw(self, random):
        columns, predictor, luck = self.people(random)
        prediction = 12 + 8 * np.exp(0.5 * predictor)
        value = {
            "normal": prediction + 2 * luck,
            "outliers": prediction + 2 * luck * np.where(predictor * 1e4 % 1 < 0.01, 10, 1),
            "skewed": prediction + 2 * np.exp(luck) - 2,
            "proportional": prediction * np.exp(0.5 * luck),
        }[self.errors]
        return columns | {"prediction": prediction, "value": value}


@dataclass(frozen=True)
class Trial(Setting):
    """Here a patient with several rows is an assigned cluster of patients, unless events are recurring."""

    outcome: str = "event"
    risks: tuple[float, float] = (0.1, 0.15)
    """In the model arm and in the comparator arm."""
    allocation: int = 2
    """One in this many is assigned to the model arm."""
    skew: float = 0.0
    """The log SD of a lognormal outcome, or 0 for a normal one."""
    censored: float = 0.5
    recurring: bool = False
    """Whether, in both arms alike, one patient in forty has nearly all the events."""
    ratio: float = 1.2
    """Of the model arm's values to the comparator arm's."""

    def population(self):
        return replace(super().population(), censored=0)

    def known(self):
        return {"risk_difference": 0 if self.recurring else self.risks[0] - self.risks[1]}

    def study(self):
        horizon = {"horizon": HORIZON} if self.outcome == "time" else {}
        return study(self.outcome, None, trial=TRIAL, **horizon)

    def draw(self, random):
        columns, _, luck = self.people(random)
        arm = columns["patient"] % self.allocation == 0
        if self.rows > 1 and not self.recurring:
            columns["cluster"] = columns["patient"]
        if self.outcome == "value":
            return columns | {
                "arm": arm,
                "value": (np.exp(self.skew * luck) if self.skew else luck + 5) * np.where(arm, self.ratio, 1),
            }
        event = ndtr(luck) < np.where(arm, *self.risks)
        if self.recurring:
            prone = random.random(self.patients) < 0.025
            event = random.random(len(arm)) < np.where(prone[columns["patient"]], 0.8, 0.005)
        return (
            columns
            | {"arm": arm}
            | (followed(random, event, self.censored, 0.1) if self.outcome == "time" else {"event": event})
        )


@dataclass(frozen=True)
class Holdout(Binary):
    """Models that are mostly noise. All are equally good, and their luck in ranking a cohort is nearly independent."""

    attempts: int = 5
    treat_all: bool = True
    only: tuple[str, ...] = ("auroc", "net_benefit")

    def known(self):
        return {}

    def holdout(self, random):
        """The outcomes, and the one input that bears on them."""
        columns, signal, luck = self.people(random)
        return columns | {"event": ndtr(luck) < self.risk(self.centre + self.spread * signal)}, signal

    def predict(self, signal, noise):
        return expit(self.centre + self.spread * (0.4 * signal + np.sqrt(1 - 0.4**2) * noise))

    def draw(self, random):
        columns, signal = self.holdout(random)
        return columns | {"prediction": self.predict(signal, random.normal(size=len(signal)))}
