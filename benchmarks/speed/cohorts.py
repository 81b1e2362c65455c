"""Simulated cohorts on disk, each with the study that validates it."""

import itertools
import secrets
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tests.support.studies import criterion, external, plan_document

DESIGNS = {
    "plain": "plain",
    "wide": "with 30 numeric inputs",
    "dated": "with a time column",
    "parquet": "as Parquet",
    "missing": "with 2% of outcomes missing",
    "weighted": "with weights",
    "repeated": "with 10 rows a patient",
    "time_to_event": "time to event",
    "varied": "with 8 of 16 further columns",
}

_seeds = itertools.count()


def write_study(folder: Path, rows: int, design: str = "plain", seed: int | None = None) -> dict[str, Any]:
    """New patients of one hospital, with a development list a tenth their number. `design` is one of `DESIGNS`."""
    seed = next(_seeds) if seed is None else seed
    rng = np.random.default_rng(seed)
    patient = np.arange(rows) // (10 if design == "repeated" else 1)
    logit = -2 + rng.normal(0, 0.8, rows)[patient] + rng.normal(0, 1, rows)
    risk = 1 / (1 + np.exp(-logit))
    table = pl.DataFrame(
        {"id": rng.permutation(rows)[patient], "site": rng.integers(0, 20, rows)[patient], "risk": risk}
    )
    table = table.with_columns(
        id=pl.format(f"P{seed}-{{}}", "id"),
        site=pl.format("site-{}", "site"),
        comparator=pl.Series(logit + rng.normal(0, 1.5, rows) > -1).cast(pl.UInt8),
        **_further_columns(rng, rows, design),
    )
    columns = {"patient_id": "id", "site": "site", "usable": table.columns[2:]}
    outcome: dict[str, Any] = {"name": "event", "kind": "binary", "column": "outcome", "event": "1"}
    options: dict[str, Any] = {"separation": ["patient"], "records": "all"}
    table = table.with_columns(outcome=rng.binomial(1, risk))
    match design:
        case "dated":
            seconds = pl.Series(rng.integers(1_600_000_000, 1_700_000_000, rows))
            table, columns["date"] = table.with_columns(admitted=pl.from_epoch(seconds)), "admitted"
        case "missing":
            table = table.with_columns(outcome=pl.when(pl.Series(rng.random(rows) > 0.02)).then("outcome"))
            options["missing"] = "exclude"
        case "weighted":
            options["weights"] = "weight"
        case "time_to_event":
            event, censored = rng.exponential(-5 / np.log1p(-risk)), rng.uniform(1, 12, rows)
            table = table.with_columns(time=np.minimum(event, censored), outcome=(event <= censored).astype(np.uint8))
            outcome = {"name": "event", "kind": "time_to_event", "time": "time", "status": "outcome", "unit": "years"}
            outcome |= {"event": "1", "censored": "0"}
            options["horizon"] = 5
    if design == "parquet":
        table.write_parquet(file := folder / "cohort.parquet")
    else:
        table.write_csv(file := folder / "cohort.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    listed = pl.select(id=pl.format(f"D{seed}-{{}}", pl.int_range(rows // 10)), site=pl.lit("elsewhere"))
    listed.write_csv(folder / "development.csv")

    development = {"file": folder / "development.csv", "patient_id": "id", "site": "site"}
    model = {"name": secrets.token_hex(8), "version": "1", "predictor": external(), "development": development}
    dataset = {"name": "Simulated", "id_namespace": "hospital", "file": file, "outcome": outcome, "columns": columns}
    decision = {"threshold": 0.2, "comparator": {"column": "comparator"}, "rationale": "Simulated"}
    criteria = [criterion("delta_net_benefit", "interval", at_least=0)]
    return plan_document(model, dataset, options, decision=decision, criteria=criteria)


def _further_columns(rng: np.random.Generator, rows: int, design: str) -> dict[str, Any]:
    """Measurements have from none to three decimals, as a laboratory reports them. A few of `varied` are flags."""

    def measured(number: int) -> Any:
        return rng.normal(50, 12, rows).round(number % 4)

    match design:
        case "wide":
            return {f"x{number}": measured(number) for number in range(30)}
        case "varied":
            chosen = sorted(rng.choice(16, 8, replace=False))
            return {f"x{number}": measured(number) if number < 12 else rng.integers(0, 2, rows) for number in chosen}
        case "weighted":
            return {"weight": rng.lognormal(0, 0.5, rows)}
    return {}
