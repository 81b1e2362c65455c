from dataclasses import replace

import numpy as np
import pytest

from foreseal.integrity.linkage.chance_agreement import FrequencyTable, Side, beyond_chance
from foreseal.integrity.linkage.copies import originals
from foreseal.integrity.linkage.development import Overlap
from foreseal.integrity.linkage.id_numbers import share_ids
from foreseal.integrity.linkage.index import FrequencyIndex
from foreseal.integrity.linkage.sketch import Comparison, Sketch
from tests.integrity.tables import records


def clinic(rng, n):
    """Coarse inputs, and two fine-looking columns that are mere functions of them."""
    age, height, weight = rng.integers(30, 90, n), rng.normal(170, 9, n).round(), rng.normal(78, 14, n).round()
    risk = 1 / (1 + np.exp(6 - 0.05 * age - 0.02 * weight))
    return {"age": age, "height": height, "weight": weight, "bmi": weight / (height / 100) ** 2, "risk": risk}


POPULATIONS = {
    "flags": lambda rng, n: {name: rng.integers(0, 2, n) for name in "abcdefghijklmn"},
    "derived": clinic,
    "rounded_risk": lambda rng, n: {"risk": rng.beta(1, 6, n).round(4)},
    "row_numbers": lambda rng, n: {"row": np.arange(1, n + 1), "sex": np.arange(n) % 2},
    "sparse": lambda rng, n: {name: [x if x > 1.5 else None for x in rng.normal(size=n).round(2)] for name in "abc"},
}


def copies(cohort, listed):
    return Overlap(records("V", **cohort), records("D", **listed)).by_content


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize("sizes", [(300, 300), (100, 3000), (2000, 500)])
def test_independent_samples_are_not_accused(population, sizes):
    rng = np.random.default_rng(1)
    for _ in range(8):
        assert not copies(*(POPULATIONS[population](rng, n) for n in sizes)).any()


@pytest.mark.parametrize(("columns", "copied"), [(1, 30), (3, 4), (6, 2)])
def test_the_finer_the_columns_the_fewer_copies_show(columns, copied):
    values = np.random.default_rng(2).normal(size=(800, columns)).round(9)
    values[400 : 400 + copied] = values[:copied]
    halves = [{f"x{at}": half[:, at] for at in range(columns)} for half in np.split(values, 2)]
    assert np.flatnonzero(copies(*halves)).tolist() == list(range(copied))


def test_a_row_repeated_within_a_file_does_not_hide_copies():
    values = np.random.default_rng(6).normal(size=(600, 3)).round(5)
    values[300:315], values[599] = values[:15], values[598]
    halves = [dict(zip("abc", half.T, strict=True)) for half in np.split(values, 2)]
    assert copies(*halves).sum() == 15


def test_copies_show_through_a_spreadsheets_rounding_and_case():
    risk = np.random.default_rng(3).random(100)
    resaved = {"risk": [float(f"{value:.15g}") for value in risk], "sex": ["FEMALE", "MALE"] * 50}
    assert copies({"risk": risk, "sex": ["female", "male"] * 50}, resaved).all()


@pytest.mark.parametrize("change", ["recoded", "rounded", "emptied"])
def test_one_column_saved_otherwise_does_not_hide_copies(change):
    rng = np.random.default_rng(7)
    cohort = {name: rng.integers(20, 90, 400) for name in ("age", "pulse", "weight")} | {"bmi": rng.normal(27, 4, 400)}
    bmi = {"recoded": np.where(cohort["bmi"] > 30, "obese", "not"), "rounded": cohort["bmi"].round(1)}
    assert copies(cohort, cohort | {"bmi": bmi.get(change, [None] * 400)}).all()


def test_index_finds_what_comparing_every_pair_finds():
    rng = np.random.default_rng(4)
    mine = rng.random(400).round(4)
    ours, columns, index, expected = records("M", risk=mine), frozenset(["risk"]), FrequencyIndex(), set()
    side = Side.of(ours, columns)
    for key in range(37):
        theirs = rng.random(rng.integers(50, 600)).round(4)
        copied = min(len(theirs), rng.choice([0, 0, 20, 200]))
        theirs[:copied] = mine[:copied]
        other = Side.of(records(f"T{key}-", risk=theirs), columns)
        index.add(key, other.census)
        expected |= {key} if beyond_chance(side, other, columns) else set()
    assert expected and index.look_up(side.census).too_many == expected


def test_frequencies_are_those_that_counting_gives():
    rng = np.random.default_rng(8)
    for size in (0, 1, 2, 3, 10, 200):
        content = rng.integers(0, size // 2 + 2, size).astype(np.uint64)
        hashes, counts = np.unique(content[content > 0], return_counts=True)
        found = FrequencyTable.of(content, None)
        assert (found.hashes.tolist(), found.counts.tolist()) == (hashes.tolist(), counts.clip(max=3).tolist())
        assert (found.size, found.pairs) == (counts.sum(), (counts == 2).sum())


def test_values_that_change_columns_make_another_row():
    content = records("P", a=[1.5, 2.5, None, None], b=[2.5, 1.5, 1.5, None]).content(frozenset("ab"))
    assert len(set(content)) == 4 and content[3] == 0


def test_index_finds_every_cohort_that_holds_an_id():
    rng, index = np.random.default_rng(5), FrequencyIndex()
    hashes = rng.integers(1, 2**64, 5000, np.uint64)
    cohorts, wanted = [rng.choice(hashes, rng.integers(0, 60)) for _ in range(100)], rng.choice(hashes, 80)
    for key, ids in enumerate(cohorts):
        index.add(key, FrequencyTable.of(ids, None))
        if rng.random() < 0.3:  # a look-up merges what was added
            assert index.look_up(FrequencyTable.of(ids, None)).some >= ({key} if len(ids) else set())
    expected = {key for key, ids in enumerate(cohorts) if set(ids) & set(wanted)}
    assert 10 < len(expected) < 90 and index.look_up(FrequencyTable.of(wanted, None)).some == expected


@pytest.mark.parametrize("gaps", [0, 0.3, 1])
def test_comparing_sketches_misses_nothing_that_comparing_in_full_finds(gaps):
    """Where `a` is missing, rows can match on more columns although none matches on `a` alone."""
    rng, choices, found = np.random.default_rng(9), [frozenset(each) for each in ("a", "ab", "abc", "c")], []

    def values():
        fine = np.where(rng.random(300) < gaps, None, rng.random(300))
        return {"a": fine.tolist(), "b": rng.random(300).round(3), "c": rng.integers(0, 900, 300)}

    ours = records("M", **(mine := values()))
    (sketch := Sketch.of(ours)).add(ours, ours.columns)
    for copied in (0, 10, 100):
        theirs = values()
        for row in range(copied):
            if mine["a"][row] is None or not gaps:
                theirs["a"][row] = mine["a"][row]
            theirs["b"][row], theirs["c"][row] = mine["b"][row], mine["c"][row] + (row % 2)
        other = records("T", **theirs)
        (their_sketch := Sketch.of(other)).add(other, other.columns)
        for some in (choices, choices[:3]):
            expected = any(beyond_chance(Side.of(ours, each), Side.of(other, each), each) for each in some)
            assert Comparison(sketch, some).shares_too_many(their_sketch, []) >= expected
            found.append(expected)
    assert any(found) and not all(found)


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize("n", [200, 3000])
def test_a_random_sample_has_no_copies_of_its_own(population, n):
    rng = np.random.default_rng(8)
    assert all(originals(records("V", **POPULATIONS[population](rng, n))) is None for _ in range(8))


def test_a_balanced_design_has_no_copies():
    age, dose = (np.tile(each.ravel(), 2) for each in np.meshgrid(np.arange(40, 80), np.arange(10) / 4))
    assert originals(records("V", age=age, dose=dose, risk=age * (1 + dose) / 400)) is None


@pytest.mark.parametrize(("times", "once"), [(2, 0), (2, 300), (4, 0), (7, 50)])
def test_copies_within_a_file_are_found_and_do_not_hide_it_from_a_cohort(times, once):
    values = np.random.default_rng(9).normal(size=(300 + once, 3)).round(3)
    listed = dict(zip("abc", np.vstack([values, *[values[:300]] * (times - 1)]).T, strict=True))
    assert len(set(originals(records("V", **listed)))) == 300 + once
    assert copies(dict(zip("abc", values[:100].T, strict=True)), listed).all()


def test_copies_are_found_where_one_column_differs():
    rng = np.random.default_rng(10)
    same = np.tile(rng.normal(size=(3, 300)).round(3), 2)
    assert len(set(originals(records("V", **dict(zip("abc", same, strict=True)), risk=rng.random(600))))) == 300


def test_a_cluster_sample_has_no_copies():
    rng = np.random.default_rng(11)
    of_villages = dict(zip("abcd", np.repeat(rng.normal(size=(4, 150)).round(3), 6, axis=1), strict=True))
    own = {"age": rng.integers(1, 80, 900), "sex": rng.integers(0, 2, 900), "fever": rng.normal(37, 1, 900).round(1)}
    assert originals(records("V", **of_villages, **own)) is None


def test_copies_are_found_beside_joined_codes_and_patients_without_results():
    rng = np.random.default_rng(12)
    labs = [[*np.tile(rng.normal(size=200).round(3), 2).tolist(), *[None] * 100] for _ in range(5)]
    codes = {name: np.arange(500) // 200 + rng.integers(0, 3, 500) for name in ("ward", "drug")}
    own = {name: np.append(np.tile(rng.integers(30, 90, 200), 2), rng.integers(30, 90, 100)) for name in "fg"}
    assert len(set(originals(records("V", **dict(zip("abcde", labs, strict=True)), **codes, **own)))) == 300


@pytest.mark.parametrize(("drawn_from", "once"), [(12, 1500), (200, 1500), (1500, 0)])
def test_rows_that_were_drawn_with_replacement_are_copies(drawn_from, once):
    rng = np.random.default_rng(13)
    values = rng.normal(size=(drawn_from + once, 4)).round(3)
    rows = np.append(rng.integers(0, drawn_from, 1500), np.arange(once) + drawn_from)
    assert len(set(originals(records("V", **dict(zip("abcd", values[rows].T, strict=True)))))) == len(set(rows))


def test_patients_whose_results_were_filled_in_are_no_copies():
    rng = np.random.default_rng(14)
    age, labs = rng.integers(20, 90, 4000), rng.normal(size=(3, 4000)).round(3) * (rng.random(4000) < 0.7)
    risk = 1 / (1 + np.exp(3 - age / 40 - labs.sum(axis=0)))
    assert originals(records("V", age=age, risk=risk, **dict(zip("abc", labs, strict=True)))) is None


def test_two_hospitals_with_one_scheme_of_check_digits_share_no_patients():
    rng = np.random.default_rng(15)
    issued = np.arange(100_000, 200_000) * 10 + rng.integers(0, 10, 100_000)
    north, south = (
        replace(records("V", mrn=rng.choice(issued, n, replace=False)), patient_id="mrn") for n in (3000, 5000)
    )
    assert not share_ids(north, south)
    assert share_ids(north, north)
