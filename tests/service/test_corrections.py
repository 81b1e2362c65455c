"""The two honest ways on: a custodian corrects the outcomes, or declares a match false. Neither earns an approval."""

import numpy as np
import polars as pl
import pytest

from foreseal.attest.bundle import verify_bundle
from foreseal.attest.keys import load_public_key
from foreseal.attest.verification import read_bundle
from foreseal.schema.standards import Standard
from foreseal.service.operations.checking import alterations
from tests.support.driver import check, refused
from tests.support.studies import cohort, dataset_document, firm

OUTCOME = dataset_document()["outcome"]


def flipped(table, rows):
    return table.with_columns(pl.col("outcome").xor((pl.int_range(pl.len()) < rows).cast(pl.Int64)))


def shuffled(table):
    return table.with_columns(pl.col("outcome").shuffle(seed=1))


def verified(who, report):
    bundle = read_bundle(who.send("GET", f"/v1/evaluations/{report['evaluation']}/bundle").content)
    return verify_bundle(bundle, [load_public_key(who.get("/v1/keys")["keys"][0]["pem"].encode())]).require()


def study(team, table, **fields):
    return team.analyst.evaluate(
        team.analyst.plan(team.analyst.model(), team.dataset(table, **fields), criteria=firm())
    )


def test_one_corrected_cell_keeps_an_approval(team, deployment):
    table = cohort(400)
    first = study(team, table)
    second = team.custodian.correct(first["evaluation"], flipped(table, 1).select("id", "outcome").reverse())
    assert (second["correction"]["outcomes_changed"], second["look"]) == (1, first["look"])
    assert abs(second["sample"]["events"] - first["sample"]["events"]) == 1
    assert [team.analyst.standing(each) for each in (first, second)] == [("superseded", {"verdict"}), ("met", set())]
    assert (verified(team.analyst, first).verdict, verified(team.analyst, second).approved) == ("superseded", True)
    assert team.analyst.unblind(first["plan_id"]) == second["evaluation"]
    assert list(alterations(deployment)) == []


def test_corrected_dates_pass_the_check_that_the_wrong_ones_failed(team):
    table = cohort(400, at=["2024-03-01"] * 400).with_columns(on=pl.when(outcome=1).then(pl.lit("2024-06-01")))
    mistyped = table.with_columns(pl.col("on").str.replace("2024", "2023"))
    first = study(team, mistyped, columns={"date": "at"}, outcome={"date": "on"})
    second = team.custodian.correct(first["evaluation"], table)
    assert [check(each, "future_information")["status"] for each in (first, second)] == ["failed", "not_checked"]
    assert team.analyst.standing(second) == ("not_independent", {"overridden"})


def test_a_correction_that_makes_a_met_is_an_override_however_it_is_reached(team):
    table = cohort(400)
    report = team.custodian.correct(study(team, shuffled(table))["evaluation"], table)
    assert team.analyst.standing(report) == ("not_independent", {"overridden"})
    accepted = Standard(name="Ours", accept=[report["evaluation"]])
    assert (verified(team.analyst, report).approved, verified(team.analyst, report).under(accepted).approved) == (
        False,
        True,
    )
    for event in "01":  # swapping there and back launders nothing
        report = team.custodian.correct(report["evaluation"], outcome=OUTCOME | {"event": event})
    assert team.analyst.standing(report) == ("not_independent", {"overridden"})


@pytest.mark.parametrize(("author", "standing"), [(False, ("met", set())), (True, ("not_independent", {"overridden"}))])
def test_a_swapped_event_level_is_exempt_unless_the_author_swaps_it(team, admin, author, standing):
    custodian = admin if author else team.custodian
    dataset = custodian.dataset(cohort(400), outcome={"event": "0"})
    model = admin.model()
    wrong = admin.evaluate(admin.plan(model, dataset, criteria=firm()))
    assert admin.standing(custodian.correct(wrong["evaluation"], outcome=OUTCOME)) == standing
    later = admin.study(cohort(400), model=model, criteria=firm())
    assert admin.standing(later)[1] == ({"earlier_failure"} if author else set())


def test_a_correction_reaches_every_plan_on_the_dataset(team):
    table, analyst = cohort(400), team.analyst
    dataset = team.dataset(table)
    first, second, waiting = (analyst.plan(analyst.model(), dataset, criteria=firm()) for _ in range(3))
    first, second = analyst.evaluate(first), analyst.evaluate(second)
    corrected = team.custodian.correct(first["evaluation"], flipped(table, 3))
    assert analyst.standing(second)[0] == "superseded"
    reports = corrected, team.custodian.correct(second["evaluation"]), analyst.evaluate(waiting)
    assert [analyst.standing(each) for each in reports] == [("met", set())] * 3
    assert {(each["sample"]["events"], each["look"]["rivals"]) for each in reports} == {
        (flipped(table, 3)["outcome"].sum(), 3)
    }


def test_a_correction_reaches_the_custodians_other_datasets_on_the_file(team, admin, deployment, place):
    table, analyst, colleague = cohort(400), team.analyst, admin.principal("custodian")
    datasets = [team.dataset(table, **place) for _ in range(3)] + [colleague.dataset(table, **place)]
    colleague.post(f"/v1/datasets/{datasets[-1]}/grants", {"principal": analyst.id})
    plans = [analyst.plan(analyst.model(), each, criteria=firm()) for each in datasets]
    first, second, theirs = map(analyst.evaluate, plans[:2] + plans[3:])
    team.custodian.correct(first["evaluation"], flipped(table, 3))
    assert [analyst.standing(each)[0] for each in (second, theirs)] == ["superseded", "met"]
    with refused(409, naming="corrected"):
        team.custodian.supply(datasets[2], "cohort", table.reverse())
    with refused(409, naming="corrected"):
        team.custodian.supply(datasets[2], "batches", cohort(50))
    reports = team.custodian.correct(second["evaluation"]), analyst.evaluate(plans[2])
    assert [analyst.standing(each) for each in reports] == [("met", set())] * 2
    assert {each["sample"]["events"] for each in reports} == {flipped(table, 3)["outcome"].sum()}
    assert all(verified(analyst, each).approved for each in reports) and list(alterations(deployment)) == []


def test_a_waiting_plan_that_only_the_corrected_outcomes_meet_is_overridden(team):
    table, analyst = cohort(400), team.analyst
    dataset = team.dataset(shuffled(table))
    first, waiting = (analyst.plan(analyst.model(), dataset, criteria=firm()) for _ in range(2))
    team.custodian.correct(analyst.evaluate(first)["evaluation"], table)
    assert analyst.standing(analyst.evaluate(waiting)) == ("not_independent", {"overridden"})


def test_repeated_rows_are_corrected_row_for_row(admin):
    table = cohort(300).with_columns(id=pl.format("R{}", pl.int_range(pl.len()) // 3))
    report = admin.study(table, design={"records": "all"})
    with refused(422, naming="in order"):
        admin.correct(report["evaluation"], table.reverse())
    assert admin.correct(report["evaluation"], flipped(table, 2))["correction"]["outcomes_changed"] == 2


def test_what_a_correction_may_not_do(team):
    table = cohort()
    report = study(team, table)
    id, size = report["evaluation"], team.custodian.log_size()
    for fields, cause in [
        ({}, "already rests"),
        ({"outcome": OUTCOME | {"name": "death"}}, "name, kind and unit"),
        ({"outcome": OUTCOME | {"column": "risk"}}, "no other role"),
    ]:
        with refused(422, naming=cause):
            team.custodian.correct(id, **fields)
    assert team.custodian.log_size() == size
    with refused(422, naming="keeps the patients"):
        team.custodian.correct(id, table.head(150))
    corrected = team.custodian.correct(id, flipped(table, 1))
    assert team.custodian.correct(id, flipped(table, 1)) == corrected
    with refused(409, naming=corrected["evaluation"]):
        team.custodian.correct(id, flipped(table, 2))


def numbered(patients=300):
    return cohort(patients).with_columns(id=pl.Series(np.arange(patients) + 7 * 10**6))


@pytest.mark.parametrize(("author", "standing"), [(False, ("met", set())), (True, ("not_independent", {"overridden"}))])
def test_a_declaration_sets_a_false_match_aside(team, admin, place, author, standing):
    earlier, custodian = admin.study(numbered(), place), admin if author else team.custodian
    dataset = custodian.dataset(numbered(), **place)
    plan = admin.plan(admin.model(), dataset, criteria=firm())
    with refused(409, "not_independent", naming=earlier["evaluation"]):
        admin.unblind(plan)
    custodian.declare(dataset, earlier["evaluation"])
    report = admin.report(admin.unblind(plan))
    assert (admin.standing(report), check(report, "prior_exposure")["status"]) == (standing, "noted")
    assert report["declarations"][0]["other_patients_than"] == earlier["data"]["id"]


def test_a_true_match_cannot_be_declared_away(team, place):
    table = numbered()
    first = study(team, table, **place)["data"]["id"]
    for copy, cause in [(table, "same file"), (table.reverse(), "agree beyond chance")]:
        with refused(422, naming=cause):
            team.custodian.declare(team.dataset(copy, **place), first)
    dataset = team.dataset(numbered(), **place)
    team.custodian.declare(dataset, first)
    team.custodian.supply(dataset, "cohort", table.reverse())
    assert check(team.analyst.preview(team.analyst.model(), dataset), "prior_exposure")["status"] == "failed"


def test_a_correction_does_not_undo_an_authors_retraction(team):
    table = cohort(400)
    first = study(team, table)
    team.analyst.retract(first)
    corrected = team.custodian.correct(first["evaluation"], table.reverse())
    assert team.analyst.standing(corrected) == ("not_independent", {"overridden"})


def test_a_failure_stands_until_its_correction_has_a_report(team):
    analyst, model, table = team.analyst, team.analyst.model(), shuffled(cohort(400))
    passed, failed = (
        analyst.evaluate(analyst.plan(model, team.dataset(each), criteria=firm(0.7))) for each in (cohort(600), table)
    )
    request = {"reason": "Sorted again", "file": team.custodian.upload(table.reverse())}
    queued = team.custodian.post(f"/v1/evaluations/{failed['evaluation']}/corrections", request)
    assert analyst.standing(passed) == ("met", {"earlier_failure"})
    assert team.custodian.report(queued["id"])["verdict"] == "not_met"


def test_a_column_that_a_correction_seals_is_usable_nowhere(team):
    table = cohort(300).with_columns(reviewed="outcome")
    outcome = dataset_document()["outcome"] | {"column": "reviewed"}
    team.custodian.correct(study(team, table)["evaluation"], outcome=outcome)
    with refused(422, naming="reviewed"):
        team.dataset(table, usable=["risk", "reviewed"])


def test_an_author_who_supplies_a_correction_has_held_the_outcomes(team, admin):
    table = cohort(400)
    first = admin.evaluate(admin.plan(admin.model(), team.custodian.dataset(table), criteria=firm()))
    corrected = admin.correct(first["evaluation"], flipped(table, 1))
    assert [each["blinding"]["separate_custodian"] for each in (first, corrected)] == [True, False]


@pytest.mark.parametrize("described", [{"format": {"missing": ["NA", "-99"]}}, {"outcome": {"non_event": "0"}}])
def test_a_correction_covers_a_copy_that_describes_the_same_outcomes_otherwise(team, described):
    file = team.custodian.upload(table := cohort(400))
    datasets = [team.dataset(None, file=file, **each) for each in ({}, described)]
    plans = [team.analyst.plan(team.analyst.model(), each) for each in datasets]
    first, second = map(team.analyst.evaluate, plans)
    team.custodian.correct(first["evaluation"], shuffled(table))
    assert team.analyst.standing(second)[0] == "superseded"


def test_a_correction_keeps_the_unit_in_which_the_horizon_was_given(team):
    table = cohort(300).with_columns(t=14 - 6 * pl.col("outcome"))
    timed = {"kind": "time_to_event", "time": "t", "status": "outcome", "event": "1", "censored": "0", "unit": "months"}
    plan = team.analyst.plan(team.analyst.model(), team.dataset(table, outcome=timed), design={"horizon": 12})
    evaluation, in_days = team.analyst.evaluate(plan)["evaluation"], timed | {"name": "relapse", "unit": "days"}
    with refused(422, naming="unit"):
        team.custodian.correct(evaluation, table.with_columns(pl.col("t") * 30), outcome=in_days)


def test_new_outcomes_do_not_lift_a_retraction_but_a_reason_alone_does(team):
    first = study(team, table := cohort(400))
    team.custodian.retract(first)
    corrected = team.custodian.correct(first["evaluation"], table.with_columns(pl.col("risk").reverse()))
    assert team.analyst.standing(corrected) == ("not_independent", {"overridden"})
    with refused(422, naming="a reason alone"):
        team.custodian.correct(corrected["evaluation"], table.with_columns(pl.col("risk").reverse()))
    assert team.analyst.standing(team.custodian.correct(corrected["evaluation"])) == ("met", set())


def test_a_correction_does_not_drop_added_outcomes_in_silence(team):
    table = cohort(400)
    gaps = table.with_columns(pl.when(pl.int_range(400) >= 20).then("outcome"))
    first = team.analyst.evaluate(
        team.analyst.plan(team.analyst.model(), team.dataset(gaps), design={"missing": "exclude"})
    )
    with refused(422, naming="20 rows"):
        team.custodian.correct(first["evaluation"], table)
