"""A model of drug concentration, on simulated patients, judged for a clinic with more kidney disease than the sample.

The model does worse where the kidneys are impaired, so the plain average would flatter it.
"""

import numpy as np
import polars as pl

from foreseal import Client

random = np.random.default_rng(2)
count = 900
impaired = random.random(count) < 0.2
dose = random.lognormal(2.7, 0.25, count)  # mg/kg
clearance = np.where(impaired, random.lognormal(3.6, 0.2, count), random.lognormal(4.5, 0.2, count))  # mL/min
trough = np.exp(2.6 + np.log(dose) - 0.65 * np.log(clearance) + random.normal(0, np.where(impaired, 0.4, 0.2)))
cohort = pl.DataFrame(
    {
        "patient_id": [f"K{number}" for number in range(count)],
        "kidneys": np.where(impaired, "impaired", "normal"),
        "dose": dose.round(1),
        "clearance": clearance.round(),
        "trough": trough.round(1),
    }
)

study = {
    "title": "Trough concentration before the fourth dose (simulated)",
    "model": {
        "name": "trough",
        "version": "3",
        "predictor": {
            "kind": "regression",
            "link": "log",
            "intercept": 2.6,
            "terms": [
                {"coefficient": 1.0, "factors": [{"column": "dose", "log": "e"}]},
                {"coefficient": -0.65, "factors": [{"column": "clearance", "log": "e"}]},
            ],
        },
    },
    "dataset": {
        "name": "Monitored inpatients (simulated)",
        "id_namespace": "example-pharmacy",
        "file": cohort,
        "columns": {"patient_id": "patient_id", "usable": ["kidneys", "dose", "clearance"]},
        "outcome": {"name": "trough concentration", "kind": "continuous", "column": "trough", "unit": "mg/L"},
    },
    "context": {
        "target": "The trough concentration",
        "population": "Inpatients of a renal clinic, half of whom have impaired kidneys",
        "prediction_time": "At the first dose",
        "horizon": "Before the fourth dose",
        "unit_of_analysis": "patient",
        "action": "Choose the maintenance dose",
        "reference_standard": {"kind": "measurement", "description": "Simulated assay", "independent_of_model": True},
    },
    "design": {
        "separation": [],
        "independence": "The model was published before any of these patients was treated",
        "target_population": {"column": "kidneys", "shares": {"impaired": 0.5, "normal": 0.5}},
    },
    "criteria": [
        {
            "id": "bias",
            "metric": "geometric_mean_ratio",
            "at_least": 0.8,
            "at_most": 1.25,
            "rule": "interval",
            "rationale": "A larger bias would move patients by a whole dose step",
        },
        {
            "id": "precision",
            "metric": "fold_error",
            "at_most": 1.5,
            "rule": "interval",
            "rationale": "The therapeutic range spans about a factor of two",
        },
    ],
}

with Client() as client:
    verified = client.run(study)

for judged in verified.report.criteria:
    print(f"{judged.id}: {judged.estimate:.2f} ({judged.lower:.2f} to {judged.upper:.2f}), {judged.status}")
print("Verdict:", verified.verdict)
