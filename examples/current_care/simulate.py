"""Writes a simulated biopsy cohort, a development list and a stand-in for the model's file."""

from pathlib import Path

import numpy as np
import polars as pl

random = np.random.default_rng(1)
count = 3000

log_psa = random.normal(1.7, 0.6, count)
imaging = random.normal(size=count)
logit = -3.6 + 1.1 * log_psa + 1.3 * imaging

pl.DataFrame(
    {
        "patient_id": [f"U{number:05}" for number in range(2000, 2000 + count)],
        "clinic": random.choice(["East", "West"], count),
        "psa": np.exp(log_psa).round(1),
        "risk": (1 / (1 + np.exp(-logit))).round(4),
        "biopsy": np.where(random.logistic(size=count) < logit, "Cancer", "Benign"),
    }
).write_csv("cohort.csv")
pl.DataFrame({"patient_id": [f"U{number:05}" for number in range(2000)]}).write_csv("development.csv")
Path("model.bin").write_bytes(b"The file that made the risks would go here.\n")
