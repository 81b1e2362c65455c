"""Punctuation and wrappers do not make a patient new. All the patients are simulated."""

import uuid
import zlib

import numpy as np
import polars as pl
import pytest

from tests.service.test_other_spellings import study
from tests.service.test_series import add
from tests.support.driver import check, refused
from tests.support.studies import cohort

pytestmark = pytest.mark.system

FORMS = {
    "uuid without dashes": (lambda n: str(uuid.UUID(int=n)), lambda n: uuid.UUID(int=n).hex),
    "uuid in braces": (lambda n: str(uuid.UUID(int=n)), lambda n: f"{{{uuid.UUID(int=n)}}}".upper()),
    "hash after 0x": (lambda n: f"{n:032x}", lambda n: f"0x{n:032x}"),
    "short hash": (lambda n: f"{n % 2**40:010x}", lambda n: f"{n % 2**40:010x}".replace("", "-", 3)[1:]),
    "grouped digits": (lambda n: f"{n % 10**10:010}", lambda n: f"{n % 10**10:013_}".replace("_", "-")),
    "two last digits apart": (lambda n: f"{n % 10**8:08}", lambda n: f"{n % 10**8 // 100:06}/{n % 100:02}"),
}
WITH_YEAR = (lambda n: f"{n % 10**7}", lambda n: f"2025-{n % 10**7:07}")


def spelt(name, forms, patients=600):
    """One cohort under each form of its ids, with predictions that have nothing in common."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    numbers, table = [int.from_bytes(rng.bytes(16)) for _ in range(patients)], cohort(patients)
    return [table.with_columns(id=pl.Series(map(form, numbers)), risk=rng.random(patients)) for form in forms]


@pytest.mark.parametrize("name", FORMS)
def test_every_development_patient_is_found(team, name):
    table, listed = spelt(f"list {name}", FORMS[name])
    model = team.analyst.model(development=listed.select("id").head(400))
    assert check(team.analyst.preview(model, team.dataset(table)), "patient_overlap")["patients"] == 400


@pytest.mark.parametrize("name", [*FORMS, "year"])
def test_a_second_look_is_found(team, name):
    first, second = spelt(f"look {name}", FORMS.get(name, WITH_YEAR))
    study(team, first)
    found = check(study(team, second.reverse().head(500)), "prior_exposure")
    assert (found["status"], found["patients"]) == ("failed", 500)


def test_a_batch_may_not_repeat_patients_under_another_form(team):
    first, second = spelt("batch", FORMS["grouped digits"])
    dataset = team.dataset(first.head(400))
    with refused(422, naming="400 rows"):
        add(team, dataset, second)
    assert add(team, dataset, second.tail(200))["profile"]["patients"] == 600
