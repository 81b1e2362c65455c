"""A study whose plan, model or data is mended after a look goes on by a waiver. All the patients are simulated."""

import polars as pl
import pytest

from tests.service.test_hopeful_analyst import APPROVED, OVERRIDDEN
from tests.service.test_series import add, begun, look, stages
from tests.service.test_ways_on import design, goes_on_by_a_waiver, plan, with_more_events
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, external, firm

pytestmark = pytest.mark.system

IN_TIME, TOO_LATE = "criteria were registered", ("not_independent", {"verdict"})
OTHER = {"predictions": {"column": "other", "scale": "probability"}}
SMALL_WARD = criterion("auroc", "interval", id="ward", at_least=0.5, subgroup={"column": "ward", "level": "small"})
BY_SCORE = {"threshold": 0.25, "comparator": {"column": "other"}, "rationale": "Four visits for one relapse"}
MISFITS = {
    "repeated rows": ({}, {"design": design(records="equal")}, "design"),
    "percent": ({}, {"predictions": {"column": "risk", "scale": "percent"}}, "predictions"),
    "a small subgroup in a further analysis": (
        {"design": design(subgroups=["ward"]), "analyses": [{"id": "wards", "criteria": [SMALL_WARD]}]},
        {"analyses": [{"id": "wards"}]},
        "analyses",
    ),
    "a comparator that is a score": (
        {"decision": BY_SCORE},
        {"decision": BY_SCORE | {"comparator": {"column": "other", "cutoff": 0.4}}},
        "decision",
    ),
    "a small subgroup": (
        {"criteria": [*firm(), SMALL_WARD], "design": design(subgroups=["ward"])},
        {"criteria": firm()},
        "criteria",
    ),
}


def with_bad_cell(table):
    text = pl.when(pl.int_range(pl.len()) == 7).then(pl.lit("haemolysed")).otherwise(pl.col("risk").cast(pl.String))
    return table.with_columns(risk=text, other="risk")


def shuffled(table):
    return table.with_columns(pl.col("risk").shuffle(seed=1))


@pytest.mark.parametrize("misfit", MISFITS)
def test_a_locked_plan_that_does_not_fit_its_data(team, misfit):
    analyst, (written, mended, part) = team.analyst, MISFITS[misfit]
    table = cohort(500, ward=["small"] * 3 + ["large"] * 497).with_columns(other="risk")
    dataset, model = team.dataset(None, usable=["risk", "other", "ward"]), analyst.model()
    rival, ours = plan(team, dataset, design={"records": "all"}, **OTHER), plan(team, dataset, model, **written)
    table = table.with_columns(pl.col("risk") * 100) if misfit == "percent" else table
    team.custodian.supply(dataset, "cohort", pl.concat([table, table.tail(3 if misfit == "repeated rows" else 0)]))
    analyst.evaluate(rival)
    with refused(422):
        analyst.unblind(ours)
    with refused(409, "plan_locked", naming="new plan"):
        analyst.amend(ours, **mended)
    report = goes_on_by_a_waiver(analyst, plan(team, dataset, model, **written | mended), IN_TIME)
    assert check(report, "prior_exposure")["detail"].endswith(f"{ours}, it has changed in its {part}.")


@pytest.mark.parametrize(("criteria", "expected"), [(firm(), OVERRIDDEN), (firm(0.55), TOO_LATE)])
def test_a_bad_cell_that_only_the_second_rival_reads(team, place, criteria, expected):
    table, model = cohort(500), team.analyst.model()
    dataset = team.dataset(None, usable=["risk", "other"], **place)
    rivals, ours = [plan(team, dataset, **OTHER) for _ in range(2)], plan(team, dataset, model)
    team.custodian.supply(dataset, "cohort", with_bad_cell(table))
    team.analyst.evaluate(rivals[0])
    team.analyst.withdraw(ours)
    report = team.analyst.evaluate(plan(team, team.dataset(table, **place), model, criteria=criteria))
    assert team.analyst.standing(report) == expected
    assert expected == TOO_LATE or report["look"]["rivals"] == 3


def test_a_bad_cell_in_a_holdout_that_only_the_second_version_reads(team, place):
    table, model = cohort(500), team.analyst.model()
    holdout = team.dataset(None, usable=["risk", "other"], attempts=3, **place)
    first, _ = plan(team, holdout, criteria=firm(0.99), **OTHER), plan(team, holdout, model)
    team.custodian.supply(holdout, "cohort", with_bad_cell(table))
    assert look(team, first)["verdict"] == "not_passed"
    report = goes_on_by_a_waiver(team.analyst, plan(team, team.dataset(table, **place), model), IN_TIME)
    assert report["criteria"][0]["confidence"] == pytest.approx(1 - 0.05 / 3)


def test_a_wrong_development_list_that_is_erased_after_a_rivals_look(team):
    analyst, table, predictor = team.analyst, cohort(500), external()
    dataset, wrong = team.dataset(table), analyst.model(predictor, table.select("id"))
    plan(team, dataset, wrong)
    analyst.evaluate(plan(team, dataset))
    analyst.post(f"/v1/models/{wrong}/erasure", {"reason": "The wrong list"})
    goes_on_by_a_waiver(analyst, plan(team, dataset, analyst.model(predictor, cohort(50).select("id"))), IN_TIME)


def test_a_wrong_cohort_that_is_put_right_after_a_look_elsewhere(team, place):
    table = cohort(500)
    first, second = team.dataset(table, **place), team.dataset(table, **place)
    ours = plan(team, second)
    team.analyst.evaluate(plan(team, first))
    for file in (cohort(300), table):
        team.custodian.supply(second, "cohort", file)
    goes_on_by_a_waiver(team.analyst, ours, IN_TIME)


@pytest.mark.parametrize("erased", [False, True])
def test_the_custodian_retracts_a_report_on_misaligned_predictions(team, place, erased):
    table, model = cohort(500), team.analyst.model()
    wrong = team.analyst.evaluate(plan(team, team.dataset(shuffled(table), **place), model))
    if erased:
        team.custodian.erase(wrong["data"]["id"])
    again = plan(team, team.dataset(table, **place), model)
    with refused(409, naming="retract it"):
        team.analyst.unblind(again)
    team.custodian.retract(wrong)
    goes_on_by_a_waiver(team.analyst, again, IN_TIME)


def test_an_analysts_retraction_gives_no_second_try(team, place):
    table, model = cohort(500), team.analyst.model()
    wrong = team.dataset(shuffled(table), **place)
    team.analyst.retract(team.analyst.evaluate(plan(team, wrong, model, criteria=firm(0.7))))
    report = team.analyst.evaluate(plan(team, team.dataset(table, **place), model, criteria=firm(0.7)))
    assert team.analyst.standing(report) == ("not_independent", {"verdict", "earlier_failure"})


def test_a_mended_study_that_misses_its_criteria_is_not_mended_again(team, place):
    table, model = cohort(500), team.analyst.model()
    dataset = team.dataset(table, **place)
    plan(team, dataset, model)
    team.analyst.evaluate(plan(team, dataset))
    team.analyst.evaluate(plan(team, team.dataset(shuffled(table), **place), model))
    report = team.analyst.evaluate(plan(team, team.dataset(table, **place), model))
    assert "verdict" in team.analyst.standing(report)[1]


def test_the_check_says_how_many_bounds_were_parked_on_empty_datasets(team, place):
    table, model, empty = cohort(500), team.analyst.model(), team.dataset(None, **place)
    plan(team, team.dataset(None), model, criteria=firm(0.9))
    parked = plan(team, empty, model, criteria=firm(0.7))
    team.analyst.evaluate(plan(team, team.dataset(table, **place), model))
    team.custodian.supply(empty, "cohort", table)
    goes_on_by_a_waiver(team.analyst, parked, "could have chosen 1 other set of criteria")


def test_the_slower_rival_after_a_blind_dataset_is_erased_and_registered_again(team, place):
    table, model = cohort(500), team.analyst.model()
    plan(team, wrong := team.dataset(table.head(100), **place), model)
    team.custodian.erase(wrong)
    team.analyst.evaluate(plan(team, right := team.dataset(table, **place)))
    assert goes_on_by_a_waiver(team.analyst, plan(team, right, model), IN_TIME)["look"]["rivals"] == 2


def test_a_correction_keeps_the_waiver_of_a_mended_study(team, place):
    table, model = cohort(500), team.analyst.model()
    team.custodian.retract(team.analyst.evaluate(plan(team, team.dataset(shuffled(table), **place), model)))
    mended = team.analyst.evaluate(plan(team, team.dataset(table, **place), model))
    corrected = team.custodian.correct(mended["evaluation"], with_more_events(table))
    assert team.analyst.standing(corrected) == OVERRIDDEN
    assert check(corrected, "prior_exposure") == check(mended, "prior_exposure")


def test_a_plan_leaves_out_the_patients_of_another_registrations_list(team):
    table, predictor = cohort(500), external()
    ours = plan(team, team.dataset(table), team.analyst.model(predictor))
    with refused(422, naming="development list"):
        team.analyst.amend(ours, design=design(exclude=["development"]))
    team.analyst.model(predictor, table.head(2).select("id"))
    team.analyst.amend(ours, design=design(exclude=["development"]))
    report = team.analyst.evaluate(ours)
    assert (team.analyst.standing(report), report["sample"]["patients"]) == (APPROVED, 498)


def test_rivals_on_one_wrong_file_are_mended_one_after_the_other(team, place):
    table, models = cohort(500), [team.analyst.model() for _ in range(2)]
    lost = shuffled(table).with_columns(risk=pl.when(pl.int_range(pl.len()) >= 30).then("risk"), other="risk")
    wrong, right = team.dataset(lost, usable=["risk", "other"], **place), team.dataset(table, **place)
    for each in [plan(team, wrong, models[0], design={"missing": "exclude"}), plan(team, wrong, models[1], **OTHER)]:
        team.custodian.retract(team.analyst.evaluate(each))
    for model in models:
        assert goes_on_by_a_waiver(team.analyst, plan(team, right, model), IN_TIME)["look"]["rivals"] >= 2


def test_a_staged_study_under_way_on_wrong_data_starts_again(team, place):
    first, batch, model, staged = cohort(200), cohort(100), team.analyst.model(), stages(0.55, patients=3000)
    wrong = plan(team, dataset := team.dataset(shuffled(first), **place), model, **staged)
    look(team, wrong)
    add(team, dataset, shuffled(batch))
    last = look(team, wrong)
    again = plan(team, team.dataset(pl.concat([first, batch]), **place), model, **staged)
    with refused(409, naming="only plan"):
        team.analyst.unblind(again, accept_not_independent=True)
    team.custodian.retract(last)
    assert team.analyst.standing(look(team, again, accept_not_independent=True, final=True)) == OVERRIDDEN


def test_a_mended_plan_keeps_its_place_before_a_later_plan_that_missed(team, place):
    table, model = cohort(500), team.analyst.model()
    plans = [plan(team, team.dataset(table, **place), model, criteria=firm(bound)) for bound in (0.6, 0.99)]
    first, _ = map(team.analyst.evaluate, plans)
    team.custodian.retract(first)
    mended = team.analyst.evaluate(plan(team, team.dataset(table, **place), model))
    assert check(mended, "prior_exposure")["waivable"]


def test_exposed_keeps_the_patients_of_a_mended_study_that_had_lost_some(team, place):
    old, new, model = cohort(200), cohort(600), team.analyst.model()
    team.analyst.evaluate(plan(team, team.dataset(old, **place)))
    lost = shuffled(new).with_columns(risk=pl.when(pl.int_range(pl.len()) >= 70).then("risk"))
    fresh = {"exclude": ["exposed"], "missing": "exclude"}
    team.custodian.retract(
        team.analyst.evaluate(plan(team, team.dataset(pl.concat([old, lost]), **place), model, design=fresh))
    )
    again = plan(team, team.dataset(pl.concat([old, new]), **place), model, design=fresh)
    assert goes_on_by_a_waiver(team.analyst, again, IN_TIME)["sample"]["patients"] == 600


def test_a_second_mend_is_compared_with_the_plan_that_was_in_time_for_the_first_look(team, place):
    table, model = cohort(500), team.analyst.model()
    wrong = team.analyst.evaluate(first := plan(team, team.dataset(shuffled(table), **place), model))
    hasty = team.analyst.evaluate(plan(team, right := team.dataset(table, **place), model))
    for report in (wrong, hasty):
        team.custodian.retract(report)
    found = check(team.analyst.evaluate(plan(team, right, model, title="Again")), "prior_exposure")
    assert found["waivable"] and found["detail"].endswith(f"{first}, it has changed in its dataset.")


def test_misaligned_predictions_are_mended_on_the_same_dataset(team):
    table, model = cohort(500), team.analyst.model()
    dataset = team.dataset(table)

    def supplied(rows):
        return {"file": team.analyst.upload(rows.select("id", p="risk")), "column": "p", "scale": "probability"}

    team.custodian.retract(team.analyst.evaluate(plan(team, dataset, model, predictions=supplied(shuffled(table)))))
    preview = team.analyst.preview(model, dataset, criteria=firm(), predictions=supplied(table))
    assert [each["code"] for each in preview["shortfalls"]] == ["overridden"]
    report = team.analyst.evaluate(plan(team, dataset, model, predictions=supplied(table)))
    assert team.analyst.standing(report) == OVERRIDDEN


def test_a_later_plan_with_the_same_bound_does_not_bar_the_mend_of_the_first(team, place):
    table, model = cohort(500).with_columns(other=pl.col("risk").shuffle(seed=2)), team.analyst.model()
    dataset = team.dataset(table, usable=["risk", "other"], **place)
    plans = (
        plan(team, dataset, model),
        plan(team, dataset, model, predictions={"column": "other", "scale": "probability"}),
    )
    first, second = map(team.analyst.evaluate, plans)
    assert (first["verdict"], second["verdict"]) == ("met", "not_met")
    team.custodian.retract(first)
    report = team.analyst.evaluate(plan(team, team.dataset(table.reverse(), **place), model))
    assert team.analyst.standing(report) == ("not_independent", {"overridden", "earlier_failure"})


def test_a_forgotten_unit_is_mended_in_the_model(team):
    def model(**step):
        terms = [{"coefficient": 4.7713, "factors": [{"column": "lactate", **step}]}]
        return team.analyst.model({"kind": "regression", "link": "logit", "intercept": -2.6141, "terms": terms})

    dataset = team.dataset(cohort(500).with_columns(lactate=pl.col("risk") * 10), usable=["lactate"])
    team.custodian.retract(team.analyst.evaluate(plan(team, dataset, model(), predictions=None)))
    report = team.analyst.evaluate(plan(team, dataset, model(divide_by=10), predictions=None))
    assert team.analyst.standing(report) == OVERRIDDEN and "other units" in check(report, "prior_exposure")["detail"]


def test_a_retracted_staged_study_holds_up_no_other_model(team, place):
    dataset, _, first = begun(team, **place)
    add(team, dataset, unseen := cohort(500))
    team.custodian.retract(first)
    assert team.analyst.standing(team.analyst.evaluate(plan(team, team.dataset(unseen, **place)))) == APPROVED
