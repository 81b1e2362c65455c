"""However a table is saved and its ids are spelt, the service says the same about it."""

import os
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from tests.support.driver import check
from tests.support.inprocess import deployed, driving
from tests.support.studies import cohort, external, firm
from tests.tables.writers import FORMATS, SPELLINGS, as_csv

SEED = int(os.environ.get("TEST_SEED", "13"))
PATIENTS, IN_DEVELOPMENT = 150, 7

MODEL = {"name": "relapse-risk", "version": "1", "predictor": external()}
DATASET = {
    "name": "Outpatients",
    "id_namespace": "hospital",
    "usable": ["risk", "sex"],
    "columns": {"site": "site", "date": "seen"},
}
DESIGN = {"subgroups": ["site", "sex"], "exclude": ["development"], "missing": "exclude", "separation": ["time"]}
ABOUT_THE_FILE_OR_THE_RUN = {"evaluation", "origin", "issued_at", "plan", "plan_id", "model", "data", "timeline"}


def simulated():
    rng = np.random.default_rng(SEED)
    return cohort(
        PATIENTS,
        SEED,
        site=rng.choice(["Zürich", "St Mary, East"], PATIENTS),
        sex=rng.choice(["F", "M"], PATIENTS),
        seen=[date(2024, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 365, PATIENTS)],
    ).with_columns(
        id=10**7 + rng.choice(10**7, PATIENTS, replace=False),
        risk=pl.when(pl.int_range(pl.len()) % 50 != 20).then(pl.col("risk").round(6)),
    )


def findings(folder, content):
    """From a deployment of its own, in which no patient has been looked at."""
    listed = simulated().head(IN_DEVELOPMENT).select("id", seen=date(2023, 6, 30))
    with deployed(folder) as deployment, driving(deployment) as admin:
        development = {"file": admin.upload(listed), "patient_id": "id", "date": "seen"}
        model = admin.post("/v1/models", {**MODEL, "development": development})["id"]
        report = admin.study(content, DATASET, model, design=DESIGN, criteria=firm())
    return {name: part for name, part in report.items() if name not in ABOUT_THE_FILE_OR_THE_RUN}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return findings(tmp_path_factory.mktemp("plain"), as_csv(simulated()))


def test_the_plain_file_is_analysed_without_its_development_patients(expected):
    assert expected["sample"]["patients"] == simulated().slice(IN_DEVELOPMENT)["risk"].count()
    assert check(expected, "temporal_order")["status"] == "passed"


def pairings():
    """Every format, and every spelling at least once. None leaves the ids as numbers."""
    spellings = np.random.default_rng(SEED).permutation([*SPELLINGS, None])
    return [(name, spellings[place % len(spellings)]) for place, name in enumerate(FORMATS)]


@pytest.mark.parametrize(("kind", "spelling"), pairings())
def test_every_format_and_spelling_gives_the_same_report(tmp_path, expected, kind, spelling):
    table = simulated()
    if spelling:
        table = table.with_columns(id=pl.Series([SPELLINGS[spelling](id) for id in table["id"]]))
    assert findings(tmp_path, FORMATS[kind](table)) == expected
