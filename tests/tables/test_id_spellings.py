"""Every spelling of an id meets every other, also when only its hash from release 0.1.0 is left."""

import numpy as np
import polars as pl
import pytest

from foreseal.integrity.linkage.matching import Link
from foreseal.integrity.linkage.pseudonyms import pseudonyms
from foreseal.integrity.linkage.records import Records
from tests.tables.files import cohort_of, csv_of
from tests.tables.writers import SPELLINGS

SECRET = bytes(32)
EXPOSED, OTHERS = [10234567, 10230000, 99998, 12000], [10234568, 99999]


def records(ids):
    table = cohort_of(csv_of({"patient_id": ids, "outcome": [0] * len(ids)}), []).table
    return Records(table, "patient_id", None, None, frozenset(), "hospital", SECRET)


def recognised(ids, stored):
    """The release hashed each id as its file spelt it."""
    hashes = pseudonyms(pl.Series(stored), "Hospital", SECRET)
    link = Link.to_stored(records(ids), "Hospital", hashes, pl.Series([None] * len(stored), dtype=pl.Datetime("us")))
    return link.paired(link.by_id, np.ones(len(stored), bool)).tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_is_the_same_patient_as_the_plain_number(spelling):
    respelt = records([*map(SPELLINGS[spelling], EXPOSED + OTHERS)])
    assert respelt.shares_id_with(records(EXPOSED)).tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize("then", sorted(set(SPELLINGS) - {"commas"}))  # The release refused ids with commas.
def test_patients_that_the_release_exposed_under_any_spelling_are_recognised(then):
    stored = [*map(SPELLINGS[then], EXPOSED)]
    for now in (then, "plain"):
        assert recognised([*map(SPELLINGS[now], EXPOSED + OTHERS)], stored) == [True] * 4 + [False] * 2


@pytest.mark.parametrize("then", ["Zoe\u0308 1", "Zoë\u00a01", "b'ZOË 1'"])
def test_so_are_those_whose_ids_have_letters(then):
    assert recognised(["Zoë 1", "Zoë 2"], [then]) == [True, False]
