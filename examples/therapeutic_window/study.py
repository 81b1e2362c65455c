"""A model of drug concentration, judged at both limits of a therapeutic window. Every patient is simulated.

It must be unbiased in each band of kidney function, since a good average can hide a band in which it is not.
"""

import numpy as np
import polars as pl

from foreseal import Client

random = np.random.default_rng(15)
count = 1200
clearance = random.lognormal(4.1, 0.55, count)  # mL/min
dose = random.lognormal(2.7, 0.25, count)  # mg/kg
error = random.normal(np.where(clearance < 30, 0.08, 0), np.where(clearance < 30, 0.25, 0.15))
cohort = pl.DataFrame(
    {
        "patient_id": [f"W{number}" for number in range(count)],
        "sex": random.choice(["female", "male"], count),
        "dose": dose.round(1),
        "clearance": clearance.round(),
        "trough": np.exp(2.6 + np.log(dose) - 0.65 * np.log(clearance) + error).round(1),
    }
)


def criterion(id, metric, rationale, **fields):
    return {"id": id, "metric": metric, "rule": "interval", "rationale": rationale, **fields}


study = {
    "title": "Trough concentration against its window (simulated)",
    "model": {
        "name": "window",
        "version": "1",
        "predictor": {
            "kind": "regression",
            "link": "log",
            "intercept": 2.61,
            "terms": [
                {"coefficient": 1.0, "factors": [{"column": "dose", "log": "e"}]},
                {"coefficient": -0.65, "factors": [{"column": "clearance", "log": "e"}]},
            ],
        },
    },
    "dataset": {
        "name": "Monitored inpatients (simulated)",
        "id_namespace": "example-wards",
        "file": cohort,
        "columns": {
            "patient_id": "patient_id",
            "usable": ["sex", "dose", "clearance"],
            "labels": {"sex": "Sex", "dose": "Dose", "clearance": "Creatinine clearance"},
            "units": {"dose": "mg/kg", "clearance": "mL/min"},
        },
        "outcome": {"name": "trough concentration", "kind": "continuous", "column": "trough", "unit": "mg/L"},
    },
    "context": {
        "target": "The trough concentration",
        "population": "Adult inpatients who start the drug",
        "setting": "General and renal wards",
        "prediction_time": "At the first dose",
        "horizon": "Before the fourth dose",
        "unit_of_analysis": "Patient",
        "action": "Change a dose that would leave the window",
        "reference_standard": {"kind": "measurement", "description": "Simulated assay", "independent_of_model": True},
    },
    "decision": {"flag_below": 10, "flag_at_or_above": 20, "rationale": "Less does not work, and more is toxic"},
    "design": {
        "separation": [],
        "independence": "The model was published before any of these patients was treated",
        "subgroups": [{"column": "clearance", "cuts": [30, 60, 90]}],
    },
    "analysis": {"fold": 1.5},
    "criteria": [
        criterion("close", "within_fold", "A larger error changes the dose", at_least=0.9),
        criterion("toxic", "sensitivity_above", "Most toxic troughs must be foreseen", at_least=0.65),
        criterion("ineffective", "sensitivity_below", "So must most that are too low", at_least=0.65),
        criterion(
            "unbiased",
            "geometric_mean_ratio",
            "A larger bias would move patients by a whole dose step",
            at_least=0.8,
            at_most=1.25,
            subgroup={"column": "clearance", "every": True},
        ),
    ],
}

with Client() as client:
    verified = client.run(study)

for judged in verified.report.criteria:
    print(f"{judged.id}: {judged.estimate:.2f} ({judged.lower:.2f} to {judged.upper:.2f}), {judged.status}")
print("Verdict:", verified.verdict)
