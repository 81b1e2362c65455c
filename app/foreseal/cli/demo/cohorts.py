"""Simulated patients for the demo."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from foreseal.schema.predictors import Regression

_SEED = 2024


def write_cohorts(folder: Path, model: Regression) -> None:
    """The model's development patients, and a later cohort elsewhere in which its risks are a little too extreme."""
    random = np.random.default_rng(_SEED)
    simulate_patients(random, range(3000), ["Central"], date(2023, 1, 1)).write_csv(folder / "development.csv")
    simulate_cohort(random, model, range(3000, 9000), date(2025, 1, 1)).write_csv(folder / "cohort.csv")


def simulate_cohort(random: np.random.Generator, model: Regression, numbers: range, start: date) -> pl.DataFrame:
    """A year's patients at two hospitals, with their outcomes."""
    cohort = simulate_patients(random, numbers, ["North", "Riverside"], start)
    logit = model.intercept + sum(weight * cohort[name].to_numpy() for name, weight in model.coefficients.items())
    sepsis = random.logistic(size=cohort.height) < 0.92 * logit - 0.1
    return cohort.with_columns(
        nurse_alert=((pl.col("respiratory_rate") >= 25) | (pl.col("heart_rate") >= 120)).cast(pl.Int8),
        sepsis=pl.Series(np.where(sepsis, "Yes", "No")),
    )


def simulate_patients(
    random: np.random.Generator, numbers: range, hospitals: Sequence[str], start: date
) -> pl.DataFrame:
    count = len(numbers)
    severity = random.normal(size=count)
    return pl.DataFrame(
        {
            "patient_id": [f"P{number:05}" for number in numbers],
            "hospital": random.choice(hospitals, count),
            "assessed_on": np.datetime64(start) + random.integers(0, 365, count),
            "age": random.normal(66, 15, count).clip(18, 100).astype(int),
            "sex": random.choice(["Female", "Male"], count),
            "respiratory_rate": (random.normal(19, 3.5, count) + 1.5 * severity).clip(8).astype(int),
            "lactate": np.exp(random.normal(0.4, 0.4, count) + 0.25 * severity).round(1),
            "heart_rate": (random.normal(92, 14, count) + 6 * severity).astype(int),
        }
    )
