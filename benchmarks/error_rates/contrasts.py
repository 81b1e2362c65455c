"""Populations with two levels of a subgroup, which the plan's criteria contrast. The model is worse in the first."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtr

from benchmarks.error_rates.populations import HORIZON, Binary, Continuous, followed
from tests.stats.cohorts import criterion, study


def _contrasting(names):
    contrast = {"column": "group", "level": "a", "versus": "b"}
    criteria = [criterion(name, "interval", at_least=0, contrast=contrast) for name in names]
    return {"criteria": criteria, "subgroups": ["group"]}


def _levels(first):
    return {"groups": {"group": np.where(first, "a", "b").tolist()}}


@dataclass(frozen=True)
class TwoLevels(Binary):
    share: float = 0.5
    """Of the first level."""
    by_row: bool = False
    """Whether a patient has rows in both levels."""
    only: tuple[str, ...] = ("sensitivity", "net_benefit", "auroc", "oe_ratio", "calibration_slope")

    def study(self):
        return study(decision=self.decision(), **_contrasting(self.only))

    def draw(self, random):
        columns, predictor, luck = self.people(random)
        x = self.centre + self.spread * predictor
        first = random.random(len(x))[slice(None) if self.by_row else columns["patient"]] < self.share
        return columns | {
            "prediction": expit(x),
            "event": ndtr(luck) < expit(np.where(first, 0.7 * x - 0.2, x)),
            "comparator": x + random.normal(0.3, 0.8, len(x)) > logit(self.threshold),
            **_levels(first),
        }


@dataclass(frozen=True)
class TwoLevelsFollowed(TwoLevels):
    censored: float = 0.4
    only: tuple[str, ...] = ("sensitivity", "auroc", "oe_ratio")

    def population(self):
        return replace(super().population(), censored=0)

    def study(self):
        return study("time", decision=self.decision(), horizon=HORIZON, **_contrasting(self.only))

    def draw(self, random):
        columns = super().draw(random)
        event = columns.pop("event")
        return columns | followed(random, event, self.censored, 0)


@dataclass(frozen=True)
class TwoLevelsOfValues(Continuous):
    only: tuple[str, ...] = ("mean_error", "mae", "rmse")

    def study(self):
        return study("value", "value", **_contrasting(self.only))

    def draw(self, random):
        columns = super().draw(random)
        first, error = random.random(len(columns["value"])) < 0.3, columns["value"] - columns["prediction"]
        return columns | {"value": columns["value"] + first * error, **_levels(first)}
