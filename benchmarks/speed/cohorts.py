"""Simulated cohorts on disk, each with the study that validates it."""

import itertools
import secrets
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tests.support.studies import criterion, external, plan_document

_seeds = itertools.count()


def write_study(folder: Path, rows: int, design: str = "plain") -> dict[str, Any]:
    """New patients of one hospital, with a development list a tenth their number.

    `design` is plain, repeated (ten rows a patient) or time_to_event.
    """
    seed = next(_seeds)
    rng = np.random.default_rng(seed)
    patient = np.arange(rows) // (10 if design == "repeated" else 1)
    logit = -2 + rng.normal(0, 0.8, rows)[patient] + rng.normal(0, 1, rows)
    risk = 1 / (1 + np.exp(-logit))
    table = pl.DataFrame({"id": rng.permutation(rows)[patient], "site": rng.integers(0, 20, rows), "risk": risk})
    table = table.with_columns(
        id=pl.format(f"P{seed}-{{}}", "id"),
        site=pl.format("site-{}", "site"),
        comparator=pl.Series(logit + rng.normal(0, 1.5, rows) > -1).cast(pl.UInt8),
    )
    outcome: dict[str, Any] = {"name": "event", "kind": "binary", "column": "outcome", "event": "1"}
    options: dict[str, Any] = {"separation": ["patient"], "records": "all"}
    if design == "time_to_event":
        event, censored = rng.exponential(-5 / np.log1p(-risk)), rng.uniform(1, 12, rows)
        table = table.with_columns(time=np.minimum(event, censored), outcome=(event <= censored).astype(np.uint8))
        outcome = {"name": "event", "kind": "time_to_event", "time": "time", "status": "outcome", "unit": "years"}
        outcome |= {"event": "1", "censored": "0"}
        options["horizon"] = 5
    else:
        table = table.with_columns(outcome=rng.binomial(1, risk))
    table.write_csv(folder / "cohort.csv")
    listed = pl.select(id=pl.format(f"D{seed}-{{}}", pl.int_range(rows // 10)), site=pl.lit("elsewhere"))
    listed.write_csv(folder / "development.csv")

    development = {"file": folder / "development.csv", "patient_id": "id", "site": "site"}
    model = {"name": secrets.token_hex(8), "version": "1", "predictor": external(), "development": development}
    dataset = {"name": "Simulated", "id_namespace": "hospital", "file": folder / "cohort.csv", "outcome": outcome}
    dataset["columns"] = {"patient_id": "id", "site": "site", "usable": ["risk", "comparator"]}
    decision = {"threshold": 0.2, "comparator": {"column": "comparator"}, "rationale": "Simulated"}
    criteria = [criterion("delta_net_benefit", "interval", at_least=0)]
    return plan_document(model, dataset, options, decision=decision, criteria=criteria)
