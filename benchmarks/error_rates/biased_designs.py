"""Simulated populations in which the textbook estimates are biased, or speak of the wrong thing."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtr

from benchmarks.error_rates.populations import HORIZON, Binary, Continuous, Survival
from tests.stats.cohorts import study

AT_THE_THRESHOLD = ("risk_at_threshold", "calibration_boundary", "risk_near_threshold")


def standardised(setting, columns):
    return (logit(columns["prediction"]) - setting.centre) / setting.spread


@dataclass(frozen=True)
class Missing(Binary):
    """Only some rows have an outcome. Current care knows something of it that the model does not."""

    follows: str | None = "care"

    def population(self):
        return replace(super().population(), follows=None)

    def draw(self, random):
        columns = super().draw(random)
        z, event = standardised(self, columns), columns["event"]
        care = columns["comparator"] = z + 0.8 * event + random.normal(size=len(z)) > 0.7
        chance = {
            None: 1,
            "care": np.where(care, 0.95, 0.15),
            "model": np.where(columns["prediction"] >= self.threshold, 0.95, 0.4),
            "risk": expit(1.2 - z),
            "extremes": 0.35 + 0.6 * (np.abs(z) < 1),
            "chance": 0.9,
        }[self.follows]
        return columns | {"observed": random.random(len(z)) < chance}


@dataclass(frozen=True)
class MissingValues(Continuous):
    """Higher predictions are measured more often, and have larger errors."""

    complete: bool = False

    def population(self):
        return replace(super().population(), complete=True)

    def draw(self, random):
        columns = super().draw(random)
        chance = np.where(columns["prediction"] >= 25, 0.95, 0.5)
        return columns | {"observed": self.complete | (random.random(len(chance)) < chance)}


@dataclass(frozen=True)
class Leaving(Survival):
    """The hazard of leaving follow-up depends on the prediction, or on a frailty that the plan adjusts for."""

    ratio: float = 1.5
    """Of that hazard, for each SD of the predicted log odds."""
    shape: str = "proportional"
    """`proportional`; `early`, where the ratio holds only for two years; `u`; `yearly`, in ties; or `frail`."""

    def known(self):
        return {} if self.shape == "frail" else super().known()

    def draw(self, random):
        columns = Binary.draw(self, random)
        z, event, patient = standardised(self, columns), columns.pop("event"), columns["patient"]
        if self.shape == "frail":
            frail = random.random(len(z)) < 0.4
            event = random.random(len(z)) < expit(logit(columns["prediction"]) + 1.4 * frail - 0.6)
            z, columns["adjust:frail"] = 2 * frail - 0.8, frail
        other = ~event & (random.random(len(z)) < self.competing)
        # Higher risks have their events sooner, in a way that no proportional hazards model describes.
        ends = np.where(event | other, HORIZON * random.random(len(z)) ** np.exp(0.2 * z), 2 * HORIZON)
        hazard = -np.log1p(-self.censored) / HORIZON + 1e-300
        relative = self.ratio ** (z**2 - 1 if self.shape == "u" else z)
        luck = random.exponential(size=self.patients)[patient] / hazard
        lost = luck / relative
        if self.shape == "early":
            lost = np.where(lost < 2, lost, 2 + luck - 2 * relative)
        if self.shape == "yearly":
            lost = np.ceil(lost)
        return columns | {"time": np.minimum(ends, lost), "status": (ends <= lost) * (event + 2 * other)}


@dataclass(frozen=True)
class Sites(Binary):
    """Sites are drawn anew for each cohort, and differ in their patients' risks and in the model's calibration."""

    sites: int = 6
    sizes: float = 0.0
    """The log SD of the sites' sizes."""
    variation: float = 1.0
    """A factor on the sites' differences."""
    design: tuple = (("sites", "new"),)
    only: tuple[str, ...] = (
        "delta_net_benefit",
        "net_benefit",
        "sensitivity",
        "auroc",
        "oe_ratio",
        "calibration_slope",
    )

    def population(self):
        return replace(super().population(), sites=50_000, sizes=0, design=())

    def known(self):
        return {}

    def draw(self, random):
        columns, predictor, luck = self.people(random)
        share = random.lognormal(0, self.sizes, self.sites)
        site = random.choice(self.sites, self.patients, p=share / share.sum())[columns["patient"]]
        mix, shift, slope = random.normal(size=(3, self.sites))[:, site] * [[0.3], [0.35], [0.15]] * self.variation
        x = self.centre + mix + self.spread * predictor
        return columns | {
            "prediction": expit(x),
            "event": ndtr(luck) < expit(x + shift + slope * (x - self.centre)),
            "comparator": x + random.normal(0.3, 0.8, len(x)) > logit(self.threshold),
            "site": site % 1000,
        }


@dataclass(frozen=True)
class RuleOut(Binary):
    """The threshold lies below nearly all the events, where the true risk bends away from the predicted one."""

    centre: float = -2.6
    spread: float = 1.6
    threshold: float = 0.02
    bend: str = "floor"
    only: tuple[str, ...] = AT_THE_THRESHOLD

    def risk(self, x):
        at = logit(self.threshold)
        if self.bend == "floor":
            return 0.012 + 0.988 * expit(x)
        return (
            expit(x + 0.8 * np.minimum(x - at - 0.5, 0))
            if self.bend == "drop"
            else expit(x + 0.7 * ndtr(at + 1 - x) ** 4)
        )

    def known(self):
        x = np.linspace(-12, 0, 100_000)
        boundary = expit(np.interp(self.threshold, self.risk(x), x))
        return {"risk_at_threshold": self.risk(logit(self.threshold)), "calibration_boundary": boundary}


@dataclass(frozen=True)
class Points(Binary):
    """A score of eight levels, whose risks lie on no smooth curve. It acts from its second level."""

    threshold: float = 0.013
    only: tuple[str, ...] = ("risk_at_threshold", "auroc", "youden_index")

    def known(self):
        return {"risk_at_threshold": 0.011}

    def study(self):
        return study(scale="score", decision={**self.decision(), "cutoff": 1})

    def draw(self, random):
        points = random.choice(8, self.patients, p=[0.12, 0.17, 0.2, 0.2, 0.14, 0.09, 0.05, 0.03])
        event = random.random(self.patients) < np.array([0.008, 0.011, 0.04, 0.055, 0.08, 0.12, 0.15, 0.18])[points]
        return {"patient": np.arange(self.patients), "prediction": points, "event": event, "comparator": points > 2}


@dataclass(frozen=True)
class Zeros(Binary):
    """As a forest would, the model gives exactly 0 to the lowest 1% of risks."""

    only: tuple[str, ...] = ("calibration_slope", "calibration_intercept")

    def draw(self, random):
        columns = super().draw(random)
        return columns | {"prediction": columns["prediction"] * (standardised(self, columns) > -2.33)}


@dataclass(frozen=True)
class HiddenMisses(Binary):
    """A sharp model that ranks a few patients with the event lowest of all, as it might where an input is lost."""

    only: tuple[str, ...] = ("auroc", "delta_net_benefit", "sensitivity")

    def draw(self, random):
        columns = super().draw(random)
        missed = columns["event"] & (random.random(self.patients) < 0.02)[columns["patient"]]
        return columns | {"prediction": np.where(missed, 1e-9, columns["prediction"])}


@dataclass(frozen=True)
class Recurring(Binary):
    """The rules act alike on all of a patient's rows. Events are isolated, but for a few patients with nothing else."""

    only: tuple[str, ...] = ("delta_net_benefit", "interventions_avoided")

    def population(self):
        return replace(self, patients=200_000)

    def draw(self, random):
        columns = {name: np.repeat(values, self.rows) for name, values in super().draw(random).items()}
        prone = (random.random(self.patients) < 0.02)[columns["patient"]]
        return columns | {"event": prone | (random.random(len(prone)) < columns["prediction"] / 4)}

    def people(self, random):
        return Binary.people(replace(self, rows=1), random)
