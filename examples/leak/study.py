"""A leak, caught while the outcomes are still sealed. The patients are simulated.

Admissions were split at random, so some patients are on both sides, and one export dropped the ids' leading zeros.
"""

import hashlib

import numpy as np
import polars as pl

from foreseal import Client
from foreseal.schema.errors import NotIndependent

random = np.random.default_rng(3)
development = pl.DataFrame({"mrn": range(1, 4001)})
numbers = [*random.choice(development["mrn"], 150, replace=False), *range(5001, 6851)]
risk = random.beta(1.2, 5, len(numbers))
cohort = pl.DataFrame(
    {"mrn": [f"{number:07}" for number in numbers], "risk": risk, "readmitted": random.binomial(1, risk)}
)

study = {
    "title": "Readmission within 30 days (simulated)",
    "model": {
        "name": "readmission",
        "version": "7",
        "predictor": {"kind": "external", "sha256": hashlib.sha256(b"the model's file").hexdigest()},
        "development": {"file": development, "patient_id": "mrn"},
    },
    "dataset": {
        "name": "Held-out admissions (simulated)",
        "id_namespace": "example-general-hospital",
        "file": cohort,
        "columns": {"patient_id": "mrn", "usable": ["risk"]},
        "outcome": {"name": "readmission in 30 days", "kind": "binary", "column": "readmitted", "event": "1"},
    },
    "context": {
        "target": "Unplanned readmission",
        "population": "Adults discharged home",
        "prediction_time": "At discharge",
        "horizon": "30 days",
        "unit_of_analysis": "patient",
        "action": "A nurse telephones within a week",
        "reference_standard": {"kind": "follow_up", "description": "Simulated records", "independent_of_model": True},
    },
    "predictions": {"column": "risk", "scale": "probability"},
    "decision": {"threshold": 0.2, "rationale": "Five calls to reach one such patient", "comparator": "treat_all"},
    "design": {"separation": ["patient"]},
    "criteria": [
        {"id": "ranking", "metric": "auroc", "at_least": 0.65, "rule": "interval", "rationale": "The old score's level"}
    ],
}

with Client() as client:
    plan = client.register_plan(study)
    try:
        client.evaluate(plan)
    except NotIndependent as refusal:
        print("Refused:", refusal)
    print("The dataset is still", client.dataset(plan.plan.dataset).state)

    study["design"]["exclude"] = ["development"]
    verified = client.evaluate(client.amend(plan.id, study, "Leave out patients who were in development"))

for exclusion in verified.report.sample.excluded:
    print(f"Left out {exclusion.rows} rows: {exclusion.reason}")
print("Verdict:", verified.verdict)
