"""One look per patient: the cheats that must fail, and the honest designs that must not."""

import secrets

import numpy as np
import polars as pl
import pytest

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


def redrawn(table, seed=0):
    """The same patients, with outcomes that owe nothing to the old ones."""
    return table.with_columns(outcome=np.random.default_rng(seed).binomial(1, 0.35, table.height))


def with_rival(table):
    return table.with_columns(rival=pl.col("risk") ** 1.3)


def test_one_exposed_patient_among_new_ones_is_found(admin, place):
    first = cohort()
    admin.study(first, place)
    damaged = first.head(1).with_columns(pl.col("id").str.to_lowercase(), risk=0.5)
    assert exposure(admin.study(pl.concat([cohort(), damaged]), place)) == ("failed", 1)


def test_equal_ids_in_another_namespace_are_other_patients(admin):
    first = cohort()
    admin.study(first)
    assert exposure(admin.study(cohort().with_columns(id=first["id"]))) == ("passed", 0)


def test_outcome_and_namespace_are_matched_in_any_case_and_punctuation(admin, place):
    table = cohort()
    admin.study(table, place)
    shouted = {"id_namespace": f"({place['id_namespace'].upper()})", "outcome": {"name": "RE-LAPSE"}}
    assert exposure(admin.study(redrawn(table).with_columns(risk=cohort()["risk"]), shouted)) == ("failed", 200)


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
    ("first_day", "day", "new_outcomes", "expected"),
    [
        ("2024-01-01", "2025-01-01", True, "noted"),
        ("2024-01-01", "2025-01-01", False, "failed"),
        ("2024-01-01", "2024-01-01 08:00", True, "failed"),
        ("2024-01", "2024-01-31", True, "failed"),
        ("2024-01", "2024-02-01", True, "noted"),
        ("2024-01-01", "2023-01-01", True, "failed"),
        ("2024-01-01", None, True, "failed"),
    ],
)
def test_a_patient_returns_only_with_later_rows_and_new_outcomes(admin, place, first_day, day, new_outcomes, expected):
    first, dated = cohort(day=[first_day] * 200), {**place, "columns": {"date": "day"}}
    admin.study(first, dated)
    back = (redrawn(first) if new_outcomes else first).head(80).with_columns(day=pl.lit(day, pl.String))
    assert exposure(admin.study(pl.concat([back, cohort(day=["2025-01-01"] * 200)]), dated)) == (expected, 80)


@pytest.mark.parametrize("disguise", ["flipped", "lightly_corrected", "as_survival", "sorted", "as_values"])
def test_a_relabelled_copy_is_recognised_by_its_outcomes(admin, place, disguise):
    table, again, parts, first = cohort(300), {"outcome": {"name": "something else"}}, {}, {}
    copy = table.with_columns(risk=cohort(300)["risk"])
    if disguise == "flipped":
        copy = copy.with_columns(1 - pl.col("outcome"))
    elif disguise == "lightly_corrected":
        copy = copy.with_columns(pl.col("outcome").xor((pl.int_range(pl.len()) < 9).cast(pl.Int64)))
    elif disguise == "as_survival":
        copy, parts = copy.with_columns(time=pl.lit(2) - pl.col("outcome") * 1.5), {"design": {"horizon": 1}}
        again["outcome"] |= {"kind": "time_to_event", "time": "time", "status": "outcome", "unit": "years"}
        again["outcome"] |= {"event": "1", "censored": "0"}
    elif disguise == "sorted":  # only the namespace can tell this from another hospital's sorted file
        table, copy = (each.sort("outcome").with_columns(id=pl.int_range(pl.len()) + 10**6) for each in (table, copy))
        again |= place
    else:
        level = {"kind": "continuous", "column": "outcome", "unit": "mg"}
        table = table.with_columns(outcome=cohort(300)["risk"])
        copy, again["outcome"] = copy.with_columns(outcome=table["outcome"].log()), again["outcome"] | level
        parts = {"predictions": {"column": "risk", "scale": "value"}, "decision": None}
        parts["criteria"], first = [criterion("mae", at_most=9)], {"outcome": level}
    admin.study(table, {**place, **first}, **(parts if first else {}))
    assert exposure(admin.study(copy, again, **parts)) == ("failed", 300)


def test_equal_content_with_unrelated_outcomes_is_another_study(admin):
    table = cohort(600)
    admin.study(table)
    assert exposure(admin.study(renamed(redrawn(table)))) == ("noted", 600)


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
    sheets = {"Data": table} | (
        {"Later": redrawn(table).with_columns(rival=cohort()["risk"])} if second == "Later" else {}
    )
    content = (
        workbook_of(**{name: [rows.columns, *rows.rows()] for name, rows in sheets.items()}) if workbook else table
    )
    admin.study(content, {**place, "columns": {"date": "admitted"}, "format": {"sheet": first}})
    again = {**place, "usable": ["rival"], "columns": {"date": "discharged"}, "format": {"sheet": second}}
    assert exposure(admin.study(content, again, predictions=RIVAL)) == (status, 200)


def test_the_same_predictions_under_another_name_pay_as_a_rival(admin):
    dataset = admin.dataset(cohort())
    strict, lenient = admin.plan(admin.model(), dataset, criteria=STRICT), admin.plan(admin.model(), dataset)
    admin.evaluate(strict)
    assert admin.evaluate(lenient)["criteria"][0]["confidence"] == 0.975


def test_rivals_keep_the_count_of_the_first_look_whoever_withdraws_or_is_erased(admin, place):
    table = cohort()
    dataset, elsewhere = admin.dataset(table, **place), admin.dataset(table.reverse(), **place)
    first, second, quitter = (admin.plan(admin.model(), dataset) for _ in range(3))
    early_quitter = admin.plan(admin.model(), dataset)
    admin.plan(admin.model(), elsewhere)
    admin.withdraw(early_quitter)
    assert admin.preview(admin.model(), dataset)["look"]["rivals"] == 5
    assert admin.evaluate(first)["look"] == {"number": 1, "plans": 5, "rivals": 4}
    admin.withdraw(quitter)
    admin.erase(elsewhere)
    report = admin.evaluate(second)
    assert (report["verdict"], report["look"]["rivals"], exposure(report)) == ("met", 4, ("noted", 200))


def test_a_rival_that_the_first_look_could_not_see_is_not_independent(admin):
    table = cohort()
    hidden = admin.plan(admin.model(), admin.dataset(table.with_columns(risk=cohort()["risk"])))
    assert admin.study(table)["look"]["rivals"] == 1
    assert "did not count" in check(admin.evaluate(hidden), "prior_exposure")["detail"]


@pytest.mark.parametrize("disguise", ["none", "other_name", "other_upload", "erased_upload", "replaced_upload"])
@pytest.mark.parametrize("withdrawn", ["never", "before", "after"])
def test_an_earlier_plan_counts_unless_withdrawn_before_the_first_look(admin, place, disguise, withdrawn):
    table, predictor = with_rival(cohort()), external()
    dataset, model = admin.dataset(table, usable=["risk", "rival"], **place), admin.model(predictor)
    elsewhere = admin.dataset(table.reverse(), **place) if "upload" in disguise else dataset
    earlier = admin.plan(admin.model(predictor) if disguise == "other_name" else model, elsewhere, criteria=STRICT)
    plan, rival = admin.plan(model, dataset), admin.plan(admin.model(), dataset, predictions=RIVAL)
    assert earlier in check(admin.get(f"/v1/plans/{plan}"), "prior_exposure")["detail"]
    if withdrawn == "before":
        admin.withdraw(earlier)
    admin.evaluate(rival)
    if withdrawn == "after":
        admin.withdraw(earlier)
    if disguise == "erased_upload":
        admin.erase(elsewhere)
    if disguise == "replaced_upload":
        admin.supply(elsewhere, "cohort", cohort())
    assert admin.evaluate(plan)["verdict"] == ("met" if withdrawn == "before" else "not_independent")


def test_own_plans_go_in_order_and_stop_at_the_first_that_is_not_met(admin):
    model, dataset = admin.model(), admin.dataset(cohort())
    bounds, design = (0.55, 0.56, 0.99, 0.57), {"exclude": ["exposed"]}
    plans = [admin.plan(model, dataset, design=design, criteria=[criterion(at_least=bound)]) for bound in bounds]
    with refused(409, "not_independent", naming=plans[0]):
        admin.unblind(plans[1])
    assert [admin.evaluate(plan)["verdict"] for plan in plans] == ["met", "met", "not_met", "not_independent"]


def test_plans_that_differ_only_in_prose_or_author_count_as_one(team, admin):
    table, predictor = cohort(), external()
    dataset = team.dataset(table)

    def plan(who, **parts):
        file = who.upload(table.select("id", "risk"))
        return who.plan(who.model(predictor), dataset, predictions={**RIVAL, "column": "risk", "file": file}, **parts)

    plan(admin)
    mine = plan(
        team.analyst, title="In my own words", criteria=[criterion(at_least=0.55, id="ranks", rationale="Mine")]
    )
    assert team.analyst.evaluate(mine)["verdict"] == "met"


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
    admin.study(redrawn(table).head(30), {**place, "outcome": {"name": "death"}})
    assert admin.amend(plan, title="Still blind")["version"] == 2
    admin.study(pl.concat([table.head(1), cohort()]), place)
    with refused(409, "plan_locked"):
        admin.amend(plan, title="Too late")


def test_other_plans_are_those_on_these_patients_and_this_outcome(admin, place):
    table, model = cohort(), admin.model()
    withdrawn = admin.plan(model, admin.dataset(renamed(table)))
    admin.withdraw(withdrawn)
    admin.plan(model, admin.dataset(cohort(), **place))
    admin.plan(model, admin.dataset(redrawn(table), outcome={"name": "death"}, **place))
    others = admin.study(table, place, model)["other_plans"]
    assert [(other["id"], other["state"], other["same_model"]) for other in others] == [(withdrawn, "withdrawn", True)]


def test_renamed_patients_are_followed_by_coarse_columns_when_the_risks_changed(admin):
    rng = np.random.default_rng(2)
    table = cohort(300, **{name: rng.integers(0, 40, 300) for name in ("age", "pulse", "pressure")})
    usable = ["risk", "age", "pulse", "pressure"]
    admin.study(table, {"usable": usable})
    again = renamed(with_rival(table).with_columns(pl.col("risk") / 2))
    assert exposure(admin.study(again, {"usable": [*usable, "rival"]}, predictions=RIVAL)) == ("failed", 300)


def test_a_coarse_file_under_another_namespace_and_other_ids(admin):
    table = cohort(12).with_columns(pl.col("risk").round(1), other=pl.format("x{}", "id"))
    admin.study(table)
    assert exposure(admin.study(table, {"columns": {"patient_id": "other"}, "outcome": {"name": "x"}})) == (
        "failed",
        12,
    )


def test_last_years_finished_plan_does_not_hold_up_this_years(admin, place):
    model, dated = admin.model(), {**place, "columns": {"date": "day"}}
    earlier = cohort(day=["2023-01-01"] * 200)
    admin.study(earlier, dated, model)
    later = with_rival(cohort(day=["2024-01-01"] * 200).with_columns(id=earlier["id"]))
    dataset = admin.dataset(later, usable=["risk", "rival"], **dated)
    plan = admin.plan(model, dataset)
    admin.evaluate(admin.plan(admin.model(), dataset, predictions=RIVAL))
    assert admin.evaluate(plan)["verdict"] == "met"


def test_erasing_the_first_look_does_not_free_the_next_plan(admin, place):
    table, model = cohort(), admin.model()
    first = admin.dataset(table, **place)
    strict, lenient = (
        admin.plan(model, first, criteria=STRICT),
        admin.plan(model, admin.dataset(table.reverse(), **place)),
    )
    admin.evaluate(strict)
    admin.erase(first)
    assert admin.evaluate(lenient)["verdict"] == "not_independent"


def test_erasing_other_patients_holds_up_no_plan(admin, place):
    model, dataset, unrelated = admin.model(), admin.dataset(cohort(), **place), admin.dataset(cohort(), **place)
    admin.plan(model, unrelated)
    plan = admin.plan(model, dataset)
    admin.evaluate(admin.plan(admin.model(), dataset))
    admin.erase(unrelated)
    assert admin.evaluate(plan)["verdict"] == "met"
