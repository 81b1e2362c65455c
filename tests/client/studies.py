"""Small studies, each on simulated patients that no other test has shown the server."""

import hashlib
import re
import zlib

import numpy as np
import polars as pl
import yaml

from foreseal import Client


def cohort(name, count=400):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    marker = random.normal(-1, 1.5, count)
    risk = 1 / (1 + np.exp(-marker))
    ids = [f"{number:04}" for number in range(count)]
    return pl.DataFrame({"patient_id": ids, "marker": marker, "risk": risk, "outcome": random.binomial(1, risk)})


def study(name, at_least=0.6, file=None):
    name = re.sub(r"\W", "-", name)[-150:]
    prose = dict.fromkeys(["target", "population", "prediction_time", "horizon", "unit_of_analysis", "action"], "Any")
    reference = {"kind": "follow_up", "description": "Simulated", "independent_of_model": True}
    return {
        "title": "A simulated study",
        "model": {
            "name": name,
            "version": "1",
            "predictor": {"kind": "external", "sha256": hashlib.sha256(name.encode()).hexdigest()},
        },
        "dataset": {
            "name": name,
            "id_namespace": name,
            "file": cohort(name) if file is None else file,
            "columns": {"patient_id": "patient_id", "usable": ["risk", "marker"]},
            "outcome": {"name": "event", "kind": "binary", "column": "outcome", "event": "1"},
        },
        "context": prose | {"reference_standard": reference},
        "predictions": {"column": "risk", "scale": "probability"},
        "decision": {"threshold": 0.2, "rationale": "Agreed", "comparator": "treat_all"},
        "design": {"separation": [], "independence": "Simulated afresh"},
        "criteria": [
            {"id": "auroc", "metric": "auroc", "at_least": at_least, "rule": "interval", "rationale": "Agreed"}
        ],
    }


def write_study(folder, name, at_least=0.6, **parts):
    cohort(name).write_csv(folder / "cohort.csv")
    document = study(name, at_least, file="cohort.csv") | parts
    (folder / "study.yaml").write_text(yaml.safe_dump({key: part for key, part in document.items() if part}))
    return folder / "study.yaml"


def pinned_client(server, url=None, **options):
    with Client(server.url, keys=[]) as stranger:
        keys = stranger.offered_keys()
    return Client(url or server.url, **{"token": server.token, "keys": keys} | options)
