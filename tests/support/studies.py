"""Simulated cohorts, and the documents that register them."""

import itertools
import secrets
import zlib

import numpy as np
import polars as pl

_seeds = itertools.count(1_000_000)


def draw_patients_for(test):
    """Makes a test's cohorts the same whichever tests its process ran before."""
    global _seeds
    _seeds = itertools.count(1_000_000 + 1000 * zlib.crc32(test.encode()))


def cohort(patients=200, seed=None, **columns):
    """Calibrated risks. Without a seed, each call brings patients that the service has not met."""
    seed = next(_seeds) if seed is None else seed
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(-rng.normal(-1, 1.5, patients)))
    ids = [f"C{seed}-{number}" for number in range(patients)]
    return pl.DataFrame({"id": ids, "risk": risk, "outcome": rng.binomial(1, risk), **columns})


def external():
    return {"kind": "external", "sha256": secrets.token_hex(32)}


def dataset_document(usable=("risk",), columns=None, outcome=None, **fields):
    outcome = outcome or {}
    binary = {} if "kind" in outcome else {"kind": "binary", "column": "outcome", "event": "1"}
    return {
        "name": f"Cohort {secrets.token_hex(4)}",
        "id_namespace": secrets.token_hex(8),
        "columns": {"patient_id": "id", "usable": list(usable), **(columns or {})},
        "outcome": {"name": "relapse", **binary, **outcome},
        **fields,
    }


def criterion(metric="auroc", rule="point", **fields):
    return {"id": metric, "metric": metric, "rule": rule, "rationale": "Set by the review board", **fields}


def firm(at_least=0.6, **fields):
    """Criteria that are enough for an approval, and that a calibrated model meets."""
    return [criterion(rule="interval", at_least=at_least, **fields)]


def plan_document(model, dataset, design=None, **parts):
    """A plan that a calibrated model meets. A part given as None is left out."""
    document = {
        "title": "Relapse risk",
        "model": model,
        "dataset": dataset,
        "context": {
            "target": "Relapse within a year",
            "population": "Simulated outpatients",
            "prediction_time": "At discharge",
            "horizon": "One year",
            "unit_of_analysis": "patient",
            "action": "Offer an early visit",
            "reference_standard": {"kind": "follow_up", "description": "Clinic records", "independent_of_model": True},
        },
        "predictions": {"column": "risk", "scale": "probability"},
        "decision": {"threshold": 0.25, "comparator": "treat_all", "rationale": "Four visits for one relapse"},
        "design": {"separation": [], "independence": "Developed elsewhere", **(design or {})},
        "criteria": [criterion(at_least=0.55)],
        **parts,
    }
    return {name: part for name, part in document.items() if part is not None}
