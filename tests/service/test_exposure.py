"""One look per patient: the cheats that must fail, and the honest designs that must not."""

import secrets

import numpy as np
import polars as pl
import pytest

from foreseal.service.protocol import unblinding
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, external
from tests.tables.files import workbook_of

RIVAL = {"column": "rival", "scale": "probability"}
STRICT = [criterion(at_least=0.99)]


def exposure(report):
    found = check(report, "prior_exposure")
    return found["status"], found["patients"]


def renamed(table):
    return table.with_columns(id=pl.format(secrets.token_hex(4) + "-{}", pl.int_range(pl.len())))


def with_rival(table):
    return table.with_columns(rival=pl.col("risk") ** 1.3)


@pytest.fixture
def place():
    return {"id_namespace": secrets.token_hex(8)}


def test_one_exposed_patient_among_new_ones_is_found(admin, place):
    first = cohort()
    admin.study(first, place)
    damaged = first.head(1).with_columns(pl.col("id").str.to_lowercase(), risk=0.5)
    assert exposure(admin.study(pl.concat([cohort(), damaged]), place)) == ("failed", 1)


def test_equal_ids_in_another_namespace_are_other_patients(admin):
    first = cohort()
    admin.study(first)
    assert exposure(admin.study(cohort().with_columns(id=first["id"]))) == ("passed", 0)


def test_outcome_and_namespace_are_matched_in_any_case(admin, place):
    table = cohort()
    admin.study(table, place)
    shouted = {"id_namespace": place["id_namespace"].upper(), "outcome": {"name": "RELAPSE"}}
    assert exposure(admin.study(table.with_columns(risk=cohort()["risk"]), shouted)) == ("failed", 200)


@pytest.mark.parametrize("changed", ["risk", "marker"])
def test_renamed_patients_are_followed_when_one_column_changed(admin, changed):
    table = cohort().with_columns(marker=cohort()["risk"] * 40)
    usable = {"usable": ["risk", "marker"]}
    admin.study(table, usable)
    again = renamed(table.with_columns(pl.col(changed) * 0.9))
    assert exposure(admin.study(again, usable)) == ("failed", 200)


def test_new_cohorts_with_coarse_columns_are_not_accused(admin):
    rng, model = np.random.default_rng(1), admin.model()
    for _ in range(4):
        table = cohort(1500, age=rng.integers(40, 90, 1500), sex=rng.integers(0, 2, 1500))
        report = admin.study(table.with_columns(pl.col("risk").round(3)), {"usable": ["risk", "age", "sex"]}, model)
        assert exposure(report) == ("passed", 0)


def test_patients_whose_outcome_was_missing_were_not_exposed(admin, place):
    table = cohort(400)
    half = table.with_columns(pl.when(pl.int_range(pl.len()) < 200).then("outcome"))
    admin.study(half, place, design={"missing": "exclude"})
    assert exposure(admin.study(table.tail(200), place)) == ("passed", 0)


@pytest.mark.parametrize(
    ("day", "new_content", "expected"),
    [
        ("2025-01-01", True, "noted"),
        ("2025-01-01", False, "failed"),
        ("2024-01-01 08:00", True, "failed"),
        (None, True, "failed"),
    ],
)
def test_a_patient_returns_only_with_later_and_different_rows(admin, place, day, new_content, expected):
    first, dated = cohort(day=["2024-01-01"] * 200), {**place, "columns": {"date": "day"}}
    admin.study(first, dated)
    back = first.head(20).with_columns(day=pl.lit(day, pl.String), risk=pl.col("risk") * (0.9 if new_content else 1))
    assert exposure(admin.study(pl.concat([back, cohort(day=["2025-01-01"] * 200)]), dated)) == (expected, 20)


@pytest.mark.parametrize("erased", [False, True])
def test_the_same_file_does_not_return_by_naming_a_later_column_as_its_date(admin, place, erased):
    table = with_rival(cohort(admitted=["2024-01-01"] * 200, discharged=["2024-01-09"] * 200))
    first = admin.dataset(table, **place, columns={"date": "admitted"})
    admin.evaluate(admin.plan(admin.model(), first))
    if erased:
        admin.erase(first)
    again = {**place, "usable": ["rival"], "columns": {"date": "discharged"}}
    assert exposure(admin.study(table, again, predictions=RIVAL)) == ("failed", 200)


@pytest.mark.parametrize(
    ("workbook", "first", "second", "status"),
    [
        (False, "a", "b", "failed"),
        (True, None, "Data", "failed"),
        (True, "Data", None, "failed"),
        (True, "Data", "data", "failed"),
        (True, "Data", "Later", "noted"),
    ],
)
def test_only_another_sheet_of_the_same_file_can_return(admin, place, workbook, first, second, status):
    table = with_rival(cohort(admitted=["2024-01-01"] * 200, discharged=["2024-01-09"] * 200))
    sheets = {"Data": table} | ({"Later": table.with_columns(rival=cohort()["risk"])} if second == "Later" else {})
    content = (
        workbook_of(**{name: [rows.columns, *rows.rows()] for name, rows in sheets.items()}) if workbook else table
    )
    admin.study(content, {**place, "columns": {"date": "admitted"}, "format": {"sheet": first}})
    again = {**place, "usable": ["rival"], "columns": {"date": "discharged"}, "format": {"sheet": second}}
    assert exposure(admin.study(content, again, predictions=RIVAL)) == (status, 200)


def test_the_same_predictions_under_another_name_are_the_same_model(admin):
    table = cohort().with_columns(rival=(pl.col("risk") * 100).round(8))
    dataset = admin.dataset(table, usable=["risk", "rival"])
    strict = admin.plan(admin.model(), dataset, criteria=STRICT)
    lenient = admin.plan(admin.model(), dataset, predictions={"column": "rival", "scale": "percent"})
    admin.evaluate(strict)
    report = admin.evaluate(lenient)
    assert report["verdict"] == "not_independent" and "same model" in check(report, "prior_exposure")["detail"]


def test_a_head_to_head_registered_in_advance_is_independent(admin):
    dataset = admin.dataset(with_rival(cohort()), usable=["risk", "rival"])
    first, second = admin.plan(admin.model(), dataset), admin.plan(admin.model(), dataset, predictions=RIVAL)
    assert admin.evaluate(first)["look"] == {"number": 1, "plans": 2}
    report = admin.evaluate(second)
    assert (report["verdict"], report["look"], exposure(report)) == ("met", {"number": 2, "plans": 2}, ("noted", 200))


@pytest.mark.parametrize("disguise", ["none", "other_name", "other_upload", "erased_upload"])
@pytest.mark.parametrize("withdrawn", ["never", "before", "after"])
def test_a_spare_plan_counts_unless_withdrawn_before_the_rivals_look(admin, place, disguise, withdrawn):
    table, predictor = with_rival(cohort()), external()
    dataset, model = admin.dataset(table, usable=["risk", "rival"], **place), admin.model(predictor)
    elsewhere = admin.dataset(table.reverse(), **place) if "upload" in disguise else dataset
    spare = admin.plan(admin.model() if disguise == "other_name" else model, elsewhere, criteria=STRICT)
    plan, rival = admin.plan(model, dataset), admin.plan(admin.model(), dataset, predictions=RIVAL)
    if withdrawn == "before":
        admin.withdraw(spare)
    admin.evaluate(rival)
    if withdrawn == "after":
        admin.withdraw(spare)
    if disguise == "erased_upload":
        admin.erase(elsewhere)
    assert admin.evaluate(plan)["verdict"] == ("met" if withdrawn == "before" else "not_independent")


def test_replacing_the_outcomes_after_a_look_freezes_the_plan_anew(admin, place):
    table = with_rival(cohort())
    dataset = admin.dataset(table.drop("outcome"), outcomes_follow=True, **place)
    plan = admin.plan(admin.model(), dataset)
    admin.study(table, {**place, "usable": ["rival"]}, predictions=RIVAL)
    admin.supply(dataset, "outcomes", table.select("id", "outcome"))
    assert admin.evaluate(plan)["verdict"] == "not_independent"


def test_a_look_at_any_of_its_patients_locks_a_plan(admin, place):
    table = cohort()
    plan = admin.plan(admin.model(), admin.dataset(table, **place))
    admin.study(table.head(30), {**place, "outcome": {"name": "death"}})
    assert admin.amend(plan, title="Still blind")["version"] == 2
    admin.study(pl.concat([table.head(1), cohort()]), place)
    with refused(409, "plan_locked"):
        admin.amend(plan, title="Too late")


def test_other_plans_are_those_on_these_patients_and_this_outcome(admin, place):
    table, model = cohort(), admin.model()
    withdrawn = admin.plan(model, admin.dataset(renamed(table)))
    admin.withdraw(withdrawn)
    admin.plan(model, admin.dataset(cohort(), **place))
    admin.plan(model, admin.dataset(table, outcome={"name": "death"}, **place))
    others = admin.study(table, place, model)["other_plans"]
    assert [(other["id"], other["state"], other["same_model"]) for other in others] == [(withdrawn, "withdrawn", True)]


def test_a_look_that_commits_while_another_is_being_prepared_is_seen(admin, place, monkeypatch):
    table, model = cohort(), admin.model()
    plan = admin.plan(model, admin.dataset(table, **place))
    encode = unblinding.encode_exposed_rows

    def overtaken(*arguments):
        monkeypatch.setattr(unblinding, "encode_exposed_rows", encode)
        admin.study(table.reverse(), place, model)
        return encode(*arguments)

    monkeypatch.setattr(unblinding, "encode_exposed_rows", overtaken)
    with refused(409, "not_independent"):
        admin.unblind(plan)


def test_renamed_patients_are_followed_by_coarse_columns_when_the_risks_changed(admin):
    rng = np.random.default_rng(2)
    table = cohort(300, **{name: rng.integers(0, 40, 300) for name in ("age", "pulse", "pressure")})
    usable = ["risk", "age", "pulse", "pressure"]
    admin.study(table, {"usable": usable})
    again = renamed(with_rival(table).with_columns(pl.col("risk") / 2))
    assert exposure(admin.study(again, {"usable": [*usable, "rival"]}, predictions=RIVAL)) == ("failed", 300)


@pytest.mark.parametrize(("same_model", "status"), [(True, "failed"), (False, "noted")])
def test_a_coarse_file_under_another_namespace(admin, same_model, status):
    table, model = cohort().with_columns(pl.col("risk").round(1)), admin.model()
    admin.study(table, model=model)
    assert exposure(admin.study(table, model=model if same_model else None)) == (status, 200)


def test_rival_alerts_on_hourly_rows_are_not_one_model(admin):
    rng = np.random.default_rng(3)
    table = cohort(60).gather(np.repeat(np.arange(60), 24))
    table = table.with_columns(risk=rng.integers(0, 2, 1440), rival=rng.integers(0, 2, 1440))
    dataset = admin.dataset(table, usable=["risk", "rival"])
    parts = {"design": {"records": "all"}, "criteria": [criterion("sensitivity", at_least=0.1)]}
    plans = [
        admin.plan(admin.model(), dataset, predictions={"column": column, "scale": "decision"}, **parts)
        for column in ("risk", "rival", "risk")
    ]
    admin.evaluate(plans[0])
    assert [exposure(admin.evaluate(plan))[0] for plan in plans[1:]] == ["noted", "failed"]


def test_last_years_finished_plan_is_no_spare_plan(admin, place):
    model, dated = admin.model(), {**place, "columns": {"date": "day"}}
    earlier = cohort(day=["2023-01-01"] * 200)
    admin.study(earlier, dated, model)
    later = with_rival(cohort(day=["2024-01-01"] * 200).with_columns(id=earlier["id"]))
    dataset = admin.dataset(later, usable=["risk", "rival"], **dated)
    plan = admin.plan(model, dataset)
    admin.evaluate(admin.plan(admin.model(), dataset, predictions=RIVAL))
    assert admin.evaluate(plan)["verdict"] == "met"


def test_erasing_the_first_look_does_not_make_the_same_model_a_rival(admin, place):
    table = cohort()
    first = admin.dataset(table, **place)
    strict = admin.plan(admin.model(), first, criteria=STRICT)
    lenient = admin.plan(admin.model(), admin.dataset(table.reverse(), **place))
    admin.evaluate(strict)
    admin.erase(first)
    assert admin.evaluate(lenient)["verdict"] == "not_independent"


@pytest.mark.parametrize(("erased", "verdict"), [("spare predictions", "not_independent"), ("other patients", "met")])
def test_erasure_after_a_rivals_look_hides_no_spare_plan_and_invents_none(admin, place, erased, verdict):
    table, model = with_rival(cohort()), admin.model()
    dataset, unrelated = admin.dataset(table, usable=["risk", "rival"], **place), admin.dataset(cohort(), **place)
    plan, own = admin.plan(model, dataset), table.select("id", "risk")
    admin.plan(model, unrelated)
    if erased == "spare predictions":
        admin.plan(admin.model(), dataset, predictions={**RIVAL, "column": "risk", "file": admin.upload(own)})
    admin.evaluate(admin.plan(admin.model(), dataset, predictions=RIVAL))
    admin.erase(unrelated)
    admin.post(f"/v1/models/{admin.model(development=own)}/erasure", {"reason": "The same file"})
    assert admin.evaluate(plan)["verdict"] == verdict
