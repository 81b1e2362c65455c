"""Three versions of a model through four quarters. The patients are simulated.

Version 1 overstates the risk and fails. Version 2 is its recalibration, and is validated in stages as patients come.
Version 3 adds a marker, and has three attempts to beat version 2 on the last quarter.
"""

import numpy as np
import polars as pl

from foreseal import Client, VerifiedReport

random = np.random.default_rng(16)


def quarter(number: int, patients: int = 2000) -> pl.DataFrame:
    news, lactate, marker = random.normal(size=(3, patients))
    risk = 1 / (1 + np.exp(2 - 0.9 * news - 0.6 * lactate - 0.9 * marker))
    ids = [f"Q{number}-{each}" for each in range(patients)]
    return pl.DataFrame(
        {"mrn": ids, "news": news, "lactate": lactate, "marker": marker, "sepsis": random.binomial(1, risk)}
    )


def dataset(name: str, table: pl.DataFrame, **fields: object) -> dict:
    return {
        "name": f"{name} (simulated)",
        "id_namespace": "example-wards",
        "file": table,
        "columns": {"patient_id": "mrn", "usable": ["news", "lactate", "marker"]},
        "outcome": {"name": "sepsis", "kind": "binary", "column": "sepsis", "event": "1"},
        **fields,
    }


def regression(version: str, intercept: float, **coefficients: float) -> dict:
    predictor = {"kind": "regression", "link": "logit", "intercept": intercept, "coefficients": coefficients}
    return {"name": "sepsis", "version": version, "predictor": predictor}


def study(model: dict | str, data: dict | str, criteria: list[dict], comparator: object = "treat_all", **parts) -> dict:
    return {
        "title": "Sepsis alert (simulated)",
        "model": model,
        "dataset": data,
        "context": {
            "target": "Sepsis",
            "population": "Adults on general wards",
            "prediction_time": "At admission",
            "horizon": "48 hours",
            "unit_of_analysis": "patient",
            "action": "Review by the outreach team",
            "reference_standard": {"kind": "adjudication", "description": "Simulated", "independent_of_model": True},
        },
        "decision": {"threshold": 0.2, "rationale": "Five reviews for one case", "comparator": comparator},
        "design": {"separation": [], "independence": "Each quarter has new patients"},
        "criteria": [{"id": each["metric"], "rule": "interval", "rationale": "Agreed", **each} for each in criteria],
        **parts,
    }


def show(what: str, verified: VerifiedReport) -> VerifiedReport:
    print(f"{what}. Verdict: {verified.verdict}. Approved: {verified.approved}.")
    return verified


SOUND = [{"metric": "auroc", "at_least": 0.68}, {"metric": "oe_ratio", "at_least": 0.8, "at_most": 1.25}]
BETTER = [{"metric": "delta_net_benefit", "at_least": 0}]

with Client() as client:
    first = regression("1", -1, news=1.2, lactate=0.8)
    failed = show("Quarter 1, version 1", client.run(study(first, dataset("Quarter 1", quarter(1)), SOUND)))

    second = client.recalibrate(failed.report.evaluation, "sepsis", "2").id
    accruing = client.register_dataset(dataset("Quarters 2 and 3", quarter(2))).id
    staged = study(second, accruing, SOUND, analysis={"stages": {"patients": 6000, "looks": 3}})
    show("Quarter 2, version 2", client.run(staged))
    client.add_batch(accruing, quarter(3))
    passed = show("Quarter 3, version 2", client.run(staged))
    print(f"It stopped at {passed.report.sample.patients:,} of the 6,000 patients planned.")

    holdout = client.register_dataset(dataset("Quarter 4", quarter(4, 4000), attempts=3)).id
    for version, marker in (("3-rc1", 0.02), ("3", 0.9)):
        third = regression(version, -2, news=0.9, lactate=0.6, marker=marker)
        show(f"Quarter 4, version {version}", client.run(study(third, holdout, BETTER, {"model": second})))
