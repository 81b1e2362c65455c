"""A model that reads ultrasound frames of gallbladder lesions, beside a radiologist. Every patient is simulated.

Pathology exists mostly where the radiologist referred the patient, so the rest are weighted to stand for those without
it. Whether that convinces is for whoever relies on the report, whose standard here accepts `missing_outcomes`.
"""

import numpy as np
import polars as pl

from foreseal import Client

random = np.random.default_rng(15)
patients = 1500
owner = np.repeat(np.arange(patients), random.choice([1, 2, 3], patients, p=[0.7, 0.2, 0.1]))
lesions = len(owner)
size = random.lognormal(2.1, 0.4, lesions)  # mm
odds = np.exp(-2.3 + 1.6 * np.log(size / 8) + random.normal(0, 2, lesions))
neoplastic = random.random(lesions) < odds / (1 + odds)
reader = np.log(odds) + random.normal(0, 1.8, lesions) > -0.5
referred = np.bincount(owner, reader) > 0
operated = (random.random(patients) < np.where(referred, 0.95, 0.45))[owner]
pathology = np.where(neoplastic, random.choice(["adenoma", "carcinoma"], lesions), "benign")

lesion = np.repeat(np.arange(lesions), random.integers(2, 6, lesions))  # of each frame
seen = odds[lesion] * random.lognormal(-0.3, 0.3, len(lesion))
frames = pl.DataFrame(
    {
        "patient_id": [f"G{number}" for number in owner[lesion]],
        "lesion": lesion,
        "hospital": random.choice(["North", "South", "West"], patients)[owner][lesion],
        "age": random.normal(57, 13, patients).round()[owner][lesion],
        "size": size.round(1)[lesion],
        "risk": (seen / (1 + seen)).round(4),
        "reader": reader[lesion].astype(int),
        "pathology": np.where(operated, pathology, "")[lesion],
    }
)


def at_least(id, metric, bound, rationale):
    return {"id": id, "metric": metric, "at_least": bound, "rule": "interval", "rationale": rationale}


study = {
    "title": "A second reader of gallbladder ultrasound (simulated)",
    "model": {"name": "gallbladder", "version": "1", "predictor": {"kind": "external", "sha256": "15" * 32}},
    "dataset": {
        "name": "Ultrasound frames (simulated)",
        "id_namespace": "example-radiology",
        "file": frames,
        "columns": {
            "patient_id": "patient_id",
            "usable": ["lesion", "age", "size", "risk", "reader"],
            "site": "hospital",
            "labels": {"age": "Age", "size": "Diameter", "risk": "Predicted risk", "reader": "Reader refers"},
            "units": {"age": "years", "size": "mm"},
        },
        "outcome": {"name": "neoplasm", "kind": "binary", "column": "pathology", "event": ["adenoma", "carcinoma"]},
    },
    "context": {
        "target": "A neoplastic gallbladder lesion",
        "population": "Adults with a gallbladder lesion on ultrasound",
        "setting": "Three radiology departments",
        "prediction_time": "At the scan",
        "horizon": "At the scan",
        "unit_of_analysis": "Lesion, by its most suspicious frame",
        "action": "Refer for surgery",
        "reference_standard": {"kind": "tissue", "description": "Simulated pathology", "independent_of_model": True},
    },
    "predictions": {"column": "risk", "scale": "probability"},
    "decision": {
        "threshold": 0.2,
        "comparator": {"column": "reader"},
        "combine": "or",
        "rationale": "Four needless referrals are worth one neoplasm found",
    },
    "design": {
        "separation": [],
        "independence": "The model was frozen before any of these scans",
        "records": "max",
        "unit": "lesion",
        "missing": "exclude",
        "subgroups": [{"column": "age", "cuts": [50, 65]}],
    },
    "criteria": [
        at_least("finds_more", "delta_sensitivity", 0.05, "A second reader must find what the first one misses"),
        at_least("worth_it", "delta_net_benefit", 0, "What it finds must outweigh the referrals that it adds"),
    ],
    "analyses": [
        {
            "id": "by_patient",
            "title": "By patient",
            "design": {"unit": None},
            "criteria": [at_least("patients_found", "sensitivity", 0.8, "It is a patient who is referred")],
        },
        {"id": "alone", "title": "The model without the reader", "decision": {"combine": None}},
    ],
}

with Client(standard={"name": "Partial pathology", "accept": ["missing_outcomes"]}) as client:
    verified = client.run(study)

for judged in verified.report.all_criteria:
    print(f"{judged.id}: {judged.estimate:.3f} ({judged.lower:.3f} to {judged.upper:.3f}), {judged.status}")
print("Verdict:", verified.verdict)
print("Approved:", verified.approved)
