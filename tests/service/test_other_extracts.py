"""Another extract or description of the same patients hides nothing. They are all simulated."""

import secrets

import numpy as np
import polars as pl
import pytest

from tests.service.test_hopeful_analyst import OVERRIDDEN
from tests.service.test_model_record import APPROVED, TAINTED
from tests.service.test_other_spellings import row, study
from tests.support.driver import check, refused
from tests.support.studies import cohort, external, firm, plan_document

pytestmark = pytest.mark.system

TIMED = {"kind": "time_to_event", "time": "time", "status": "status", "event": "1", "censored": "0", "unit": "days"}
EARLY = {"at": pl.lit("2024-03-01"), "scored": pl.lit("2024-03-20"), "onset": pl.lit("2024-02-01")}
TIMES = {"columns": {"date": "at", "recorded_at": {"risk": "scored"}}}


def dates(days):
    return pl.Series(np.datetime64("2020-01-01") + np.asarray(days, int))


def exposure(team, dataset, **parts):
    return check(team.analyst.preview(team.analyst.model(), dataset, **parts), "prior_exposure")


@pytest.mark.parametrize(("later", "unit", "status"), [(30, 1, "failed"), (14, 30.44, "failed"), (2000, 1, "noted")])
def test_the_same_deaths_counted_from_a_later_day(team, place, later, unit, status):
    rng, table = np.random.default_rng(later), cohort(1200)
    entry = rng.integers(0, 365, 1200)
    first, second = (np.ceil(rng.exponential(-700 / np.log1p(-table["risk"].to_numpy()))) for _ in range(2))

    def extract(onset, start, until):
        times = {"time": np.minimum(onset, until - start) / unit, "status": (onset <= until - start) * 1}
        rows = table.with_columns(**times, at=dates(start)).filter(pl.col("time") > 0)
        return team.dataset(rows, columns={"date": "at"}, outcome=TIMED, **place)

    design = {"horizon": 365 / unit}
    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), extract(first, entry, 730), design=design))
    again = extract(first - later if status == "failed" else second, entry + later, 1460 + later)
    assert exposure(team, again, design=design)["status"] == status


@pytest.mark.parametrize("change", ["ids", "namespace", "outcome"])
def test_one_row_of_each_patient_who_was_seen(team, place, change):
    table = cohort(2400, pulse=np.random.default_rng(len(change)).normal(80, 12, 2400).round(1))
    table = table.with_columns(id=pl.format(secrets.token_hex(4) + "-{}", row // 8), at=dates(np.arange(2400) % 8))
    fields = {"usable": ["risk", "pulse"], "columns": {"date": "at"}}
    study(team, table, fields | place, design={"records": "all"})
    first = table.gather_every(8).with_columns(id=("p" if change == "ids" else "") + pl.col("id"))
    changed = {"ids": place, "namespace": {}, "outcome": place | {"outcome": {"name": "relapse at the first visit"}}}
    found = exposure(team, team.dataset(first, **fields, **changed[change]))
    assert (found["status"], found["patients"]) == ("failed", 300)


@pytest.mark.parametrize("spelt", ["{set:03}-{place}", "{serial:04}{group}"])
def test_studies_whose_ids_spell_out_the_outcome_can_be_declared_apart(team, spelt):
    def registered(seed):
        rng, serial = np.random.default_rng(seed), np.flatnonzero(np.random.default_rng(seed).random(900) > 0.1)
        case = serial % 3 == 0 if "set" in spelt else rng.random(len(serial)) < 0.3
        ids = [
            spelt.format(set=at // 3, place=at % 3, serial=at, group="KC"[int(y)])
            for at, y in zip(serial, case, strict=True)
        ]
        return team.dataset(
            pl.DataFrame({"id": ids, "risk": rng.uniform(0, 0.7, len(ids)) + 0.29 * case, "outcome": case * 1})
        )

    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), first := registered(len(spelt))))
    second = registered(len(spelt) + 100)
    assert exposure(team, second)["status"] == "failed"
    team.custodian.declare(second, first)
    assert exposure(team, second)["status"] == "noted"


def test_a_batch_cannot_repeat_patients_without_their_leading_zeros(team):
    table = cohort(300).with_columns(id=pl.format("00{}", row + 7_310_000))
    with refused(422, naming="leading zeros"):
        team.custodian.supply(team.dataset(table.head(200)), "batches", table.with_columns(pl.col("id").cast(int)))


@pytest.mark.parametrize("copied", [True, False])
@pytest.mark.parametrize("how", ["zeros", "site"])
def test_copies_under_a_respelt_id_show_on_coarse_columns(team, how, copied):
    def ward(seed):
        table = cohort(300, seed=seed, age=np.random.default_rng(seed).integers(40, 90, 300), site=["North"] * 300)
        return table.with_columns(pl.col("risk").round(1), id=pl.format("00{}", row + 8_420_000))

    respelt = pl.col("id").str.slice(2) if how == "zeros" else pl.lit("North Hospital").alias("site")
    table = pl.concat([ward(41), ward(41 if copied else 42).with_columns(respelt)])
    dataset = team.dataset(table, usable=["risk", "age"], columns={"site": "site", "ids_per_site": how == "site"})
    found = check(team.analyst.preview(team.analyst.model(), dataset), "duplicate_records")
    assert found["status"] == ("failed" if copied else "not_checked")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (TIMES, {}, OVERRIDDEN),
        ({"columns": {"date": "at"}, "outcome": {"date": "onset"}}, {"columns": {"date": "at"}}, OVERRIDDEN),
        (TIMES, {"columns": {"date": "scored", "recorded_at": {"risk": "at"}}}, APPROVED),
        ({"columns": {"date": "scored", "recorded_at": {"risk": "at"}}}, {}, APPROVED),
    ],
)
def test_the_times_that_failed_a_file_cannot_be_left_out_of_its_description(team, first, second, expected):
    team.dataset(table := cohort(500).with_columns(**EARLY), **first)
    assert team.analyst.standing(study(team, table, second, criteria=firm())) == expected


def test_a_leak_that_a_later_study_shows_reaches_the_first_report(team, place):
    table, model = cohort(500).with_columns(**EARLY), team.analyst.model()
    first = study(team, table, place, model, criteria=firm())
    study(team, table, place | TIMES, model, criteria=firm())
    assert team.analyst.standing(first) == TAINTED


@pytest.mark.parametrize(("skill", "expected"), [(0, ("met", {"concurrent_events"})), (1, APPROVED)])
def test_knowing_who_already_had_the_event_is_no_skill(team, skill, expected):
    rng, table = np.random.default_rng(5), cohort(1200, seed=9600 + skill)
    had, onset = rng.random(1200) < 0.15, np.ceil(rng.exponential(2500 / (3 * table["risk"].to_numpy()) ** skill))
    times = {"time": np.minimum(onset, 500) * ~had, "status": (had | (onset < 500)) * 1}
    table = table.with_columns(**times, risk=(pl.col("risk") + had) / 2)
    report = study(team, table, {"outcome": TIMED}, design={"horizon": 365}, criteria=firm(0.7))
    assert team.analyst.standing(report) == expected


def test_a_colleagues_registration_does_not_part_the_developer_from_the_data(admin):
    developer, colleague, predictor = admin.principal("custodian", "analyst"), admin.principal("analyst"), external()
    dataset = developer.dataset(cohort(300), standard={"name": "Ours", "separate_custodian": True})
    developer.model(predictor)
    with refused(422, naming="held the outcomes"):
        colleague.plan(colleague.model(predictor), dataset, criteria=firm())


@pytest.mark.parametrize(("share", "expected"), [(0.6, ("met", {"concurrent_events"})), (1, APPROVED)])
def test_nor_is_knowing_a_binary_outcome_that_came_at_once_unless_it_is_a_diagnosis(team, share, expected):
    rng, table = np.random.default_rng(int(10 * share)), cohort(800, at=["2024-03-01 08:30"] * 800)
    had = (table["outcome"] == 1).to_numpy() & (rng.random(800) < share)
    onset = np.where(had, "2024-03-01 08:30", "2024-03-05 10:00")
    table = table.with_columns(risk=rng.uniform(0, 0.6, 800) + 0.39 * had, onset=pl.Series(onset))
    report = study(team, table, {"columns": {"date": "at"}, "outcome": {"date": "onset"}}, criteria=firm())
    assert team.analyst.standing(report) == expected


def test_a_plan_that_calls_the_reference_independent_is_no_copy_of_one_that_does_not(team):
    dataset, model, context = team.dataset(cohort(400)), team.analyst.model(), plan_document("", "")["context"]
    context["reference_standard"]["independent_of_model"] = False
    plans = [team.analyst.plan(model, dataset, criteria=firm(), **parts) for parts in ({"context": context}, {})]
    assert [team.analyst.evaluate(each)["verdict"] for each in plans] == ["not_independent"] * 2


def test_sorted_studies_whose_labels_follow_their_rows_can_be_declared_apart(team):
    def registered():
        table = cohort(300).with_columns(outcome=(row < 100) * 1, slide=pl.format("slide {}.svs", row))
        return team.dataset(table, usable=["risk", "slide"])

    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), first := registered()))
    second = registered()
    assert exposure(team, second)["status"] == "failed"
    team.custodian.declare(second, first)
    assert exposure(team, second)["status"] == "noted"


def test_strangers_who_look_like_returning_patients_are_not_exposed(team):
    first, later = (cohort(size).with_columns(pl.col("risk").round(4)) for size in (500, 2500))
    study(team, first)
    assert later["risk"].is_in(first["risk"].implode()).sum() > 50
    assert exposure(team, team.dataset(pl.concat([first, later])))["patients"] == 500


def test_nor_are_those_who_share_only_their_coarse_columns(team):
    rng, usable = np.random.default_rng(8), ["risk", "age", "ward"]
    first, later = (cohort(size, age=rng.integers(40, 90, size), ward=rng.integers(0, 20, size)) for size in (600, 400))
    study(team, first, {"usable": usable})
    again = pl.concat([first.with_columns(id=pl.format("Z{}", pl.col("id").hash())), later])
    assert exposure(team, team.dataset(again, usable=usable))["patients"] == 600


@pytest.mark.parametrize(
    ("form", "first", "status"),
    [("MRN-0{}", 7_300_000, "failed"), ("{}_1", 7_310_000, "failed"), ("MRN-{}A", 7_320_000, "passed")],
)
def test_another_form_of_id_hides_no_look_and_joins_no_strangers(team, place, form, first, status):
    same_patients = status == "failed"
    table = cohort(500).with_columns(id=first + pl.int_range(500))
    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), team.dataset(table, **place)))
    again = (table if same_patients else cohort(500)).with_columns(
        id=pl.format(form, table["id"]), risk=(pl.col("risk") + np.random.default_rng(1).random(500)) / 2
    )
    preview = team.analyst.preview(team.analyst.model(), team.dataset(again, **place))
    assert check(preview, "prior_exposure")["status"] == status


@pytest.mark.parametrize(
    ("change", "status"), [("namespace", "failed"), ("dates", "failed"), ("dates and values", "noted")]
)
def test_late_events_do_not_make_an_extract_new(team, place, change, status):
    table = cohort(1500, at=["2024-03-01"] * 1500)
    described = place | {"columns": {"date": "at"}}
    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), team.dataset(table, **described)))
    again = table.with_columns(outcome=pl.when(row % 6 == 0).then(1).otherwise("outcome"))
    if change != "dates":
        again = again.with_columns(risk=(pl.col("risk") + np.random.default_rng(2).random(1500)) / 2)
    if change == "namespace":
        described["id_namespace"] = secrets.token_hex(8)
    else:
        again = again.with_columns(at=pl.lit("2024-03-06"))
    preview = team.analyst.preview(team.analyst.model(), team.dataset(again, **described))
    assert check(preview, "prior_exposure")["status"] == status


def test_a_genetic_score_does_not_make_a_later_episode_the_same(team, place):
    table = cohort(1500, at=["2023-03-01"] * 1500, genes=np.random.default_rng(3).normal(size=1500))
    described = place | {"columns": {"date": "at"}, "usable": ["risk", "genes"]}
    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), team.dataset(table, **described)))
    outcome = pl.when(row % 6 == 0).then(1).otherwise("outcome")
    again = table.with_columns(outcome=outcome, risk=pl.col("risk") ** 0.9, at=pl.lit("2024-03-01"))
    preview = team.analyst.preview(team.analyst.model(), team.dataset(again, **described))
    assert check(preview, "prior_exposure")["status"] == "noted"


@pytest.mark.parametrize("slip", ["encounters", "namespace"])
def test_development_patients_are_found_under_another_column_or_namespace(team, slip):
    numbers = np.random.default_rng(len(slip)).choice(10**9 if slip == "encounters" else 5000, 300, replace=False)
    table = cohort(300, mrn=numbers) if slip == "encounters" else cohort(300).with_columns(id=numbers)
    listed = {"file": team.analyst.upload(pl.DataFrame({"mrn": numbers[:100]})), "patient_id": "mrn"}
    listed |= {"id_namespace": "north"} if slip == "namespace" else {}
    document = {"name": secrets.token_hex(4), "version": "1", "predictor": external(), "development": listed}
    dataset = team.dataset(table, usable=["risk", "mrn"] if slip == "encounters" else ["risk"])
    found = check(team.analyst.preview(team.analyst.post("/v1/models", document)["id"], dataset), "patient_overlap")
    assert (found["status"], found["patients"]) == ("failed", 100)


@pytest.mark.parametrize(("in_order_of", "status"), [("arrival", "failed"), ("outcome", "passed")])
def test_new_pseudonyms_do_not_hide_rows_in_the_same_order(team, in_order_of, status):
    rng = np.random.default_rng(len(in_order_of))
    age = rng.integers(40, 90, 600)
    first, second = (cohort(600, age=age).with_columns(id=rng.permutation(10**6)[:600]) for _ in range(2))
    if in_order_of == "outcome":  # two studies of one matched design
        first, second = (each.with_columns(outcome=(row < 200).cast(int)) for each in (first, second))
    else:
        second = second.with_columns(first["outcome"])
    described = {"usable": ["risk", "age"], "outcome": {"name": secrets.token_hex(4)}}
    study(team, first, described)
    again = team.dataset(second, **described | {"outcome": {"name": "another"}})
    assert (check(team.analyst.preview(team.analyst.model(), again), "prior_exposure")["status"] == "failed") == (
        status == "failed"
    )


def test_two_series_of_ids_may_share_one_file_of_outcomes(team):
    both = cohort(400).with_columns(id=pl.format("{}{}", pl.Series([*"AB"] * 200), 7_340_000 + row // 2))
    first, second = (team.dataset(both[start::2].drop("outcome"), outcomes_follow=True) for start in (0, 1))
    for dataset in (first, second):
        team.custodian.supply(dataset, "outcomes", both.select("id", "outcome"))
    team.analyst.evaluate(team.analyst.plan(team.analyst.model(), first))
    assert check(team.analyst.preview(team.analyst.model(), second), "prior_exposure")["status"] == "passed"
