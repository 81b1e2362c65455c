"""Honest studies that meet an ordinary mishap, and how each goes on. All the patients are simulated."""

import polars as pl
import pytest

from foreseal.schema.standards import Standard
from tests.service.test_hopeful_analyst import APPROVED, OVERRIDDEN, RIGHT, sign
from tests.service.test_recalibration import recalibrated
from tests.service.test_series import add, audited, look, stages, verified
from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, external, firm, plan_document

ADULTS = plan_document("", "")["context"] | {"population": "Simulated adults"}
WAIVER = {"name": "Ours", "accept": ["overridden"]}


def design(**fields):
    return plan_document("", "", design=fields)["design"]


def plan(team, dataset, model=None, **parts):
    return team.analyst.plan(model or team.analyst.model(), dataset, **{"criteria": firm()} | parts)


def numbered(table):
    return table.with_columns(id=pl.int_range(1, pl.len() + 1))


def with_more_events(table):
    return table.with_columns(outcome=pl.when(pl.int_range(pl.len()) < 30).then(1).otherwise("outcome"))


def goes_on_by_a_waiver(analyst, plan, cause):
    with refused(409, "not_independent", naming=cause):
        analyst.unblind(plan)
    report = analyst.evaluate(plan)
    assert (analyst.standing(report), check(report, "prior_exposure")["status"]) == (OVERRIDDEN, "failed")
    standard = Standard(name="Ours", accept=[report["evaluation"]], claims=["clinical_validity"])
    assert verified(analyst, report).under(standard).approved
    return report


def test_a_rivals_look_leaves_a_plan_free_to_allow_for_gaps(team):
    analyst, table = team.analyst, cohort(500)
    dataset = team.dataset(table.drop("outcome"), outcomes_follow=True)
    rival, ours = plan(team, dataset, design={"missing": "exclude"}), plan(team, dataset)
    team.custodian.supply(dataset, "outcomes", table.select("id", "outcome").slice(2))
    analyst.evaluate(rival)
    for changed in ({"criteria": firm(0.55)}, {"design": design(missing="exclude", independence="Reworded")}):
        with refused(409, naming="design.missing"):
            analyst.amend(ours, **{"design": design(missing="exclude")} | changed)
    analyst.amend(ours, design=design(missing="exclude"))
    with refused(409, naming="since it was frozen"):
        analyst.amend(ours, criteria=firm(0.55))
    report = analyst.evaluate(ours)
    assert (verified(analyst, report).approved, report["look"]["rivals"]) == (True, 2)


def test_a_plan_that_is_granted_late_can_leave_out_last_years_patients(team, admin, place):
    old, late = cohort(300), admin.principal("analyst")
    team.analyst.evaluate(plan(team, team.dataset(old, **place)))
    dataset = team.dataset(pl.concat([old.head(3), cohort(500)]), **place)
    ours = late.plan(late.model(), dataset, criteria=firm())
    team.analyst.evaluate(plan(team, dataset, design={"exclude": ["exposed"]}))
    team.custodian.post(f"/v1/datasets/{dataset}/grants", {"principal": late.id})
    late.amend(ours, design=design(exclude=["exposed"]))
    report = late.evaluate(ours)
    assert (late.standing(report), report["sample"]["patients"]) == (APPROVED, 500)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"title": "As asked"}, APPROVED),
        ({"context": ADULTS}, OVERRIDDEN),
        ({"criteria": firm(0.55)}, ("not_independent", {"verdict"})),
    ],
)
def test_only_a_change_of_substance_before_the_grant_costs_a_plan_its_place(team, admin, place, change, expected):
    table, late = cohort(400), admin.principal("analyst")
    first, second = team.dataset(table, **place), team.dataset(table, **place)
    ours = late.plan(late.model(), second, criteria=firm())
    team.analyst.evaluate(plan(team, first))
    late.amend(ours, **change)
    team.custodian.post(f"/v1/datasets/{second}/grants", {"principal": late.id})
    assert late.standing(late.evaluate(ours)) == expected


def test_a_plan_on_a_like_outcome_that_the_first_look_missed(team, place):
    table = cohort(500)
    first = plan(team, team.dataset(table, outcome={"name": "death in hospital"}, **place))
    second = plan(team, team.dataset(with_more_events(table), outcome={"name": "death in 30 days"}, **place))
    team.analyst.evaluate(first)
    assert goes_on_by_a_waiver(team.analyst, second, "did not count")["look"]["rivals"] == 2


def test_a_second_horizon_whose_outcomes_come_after_the_first_look(team, place):
    table, model = cohort(500), team.analyst.model()
    first = plan(team, team.dataset(table, outcome={"name": "death in 30 days"}, **place), model)
    late = team.dataset(table.drop("outcome"), outcome={"name": "death in 90 days"}, outcomes_follow=True, **place)
    second = plan(team, late, model)
    team.analyst.evaluate(first)
    team.custodian.supply(late, "outcomes", with_more_events(table).select("id", "outcome"))
    goes_on_by_a_waiver(team.analyst, second, "criteria were registered")


def test_a_stale_plan_that_is_withdrawn_after_a_rivals_look(team, place):
    table, model = cohort(400), team.analyst.model()
    stale, dataset = (
        plan(team, team.dataset(table, outcome={"event": "0"}, **place), model),
        team.dataset(table, **place),
    )
    real = plan(team, dataset, model)
    team.analyst.evaluate(plan(team, dataset))
    team.analyst.withdraw(stale)
    goes_on_by_a_waiver(team.analyst, real, "dropped after")


def test_a_plan_behind_one_that_a_correction_made_met(team):
    table, model = cohort(400), team.analyst.model()
    dataset = team.dataset(table.with_columns(pl.col("outcome").shuffle(seed=1)))
    first, second = plan(team, dataset, model), plan(team, dataset, model, criteria=firm(0.65))
    team.custodian.correct(team.analyst.evaluate(first)["evaluation"], table)
    goes_on_by_a_waiver(team.analyst, second, "did not earn an approval")


def test_no_waiver_helps_a_plan_that_was_also_written_too_late(team):
    dataset, model = team.dataset(cohort(400), standard=WAIVER), team.analyst.model()
    dropped = plan(team, dataset, model, criteria=firm(0.95))
    team.analyst.evaluate(plan(team, dataset))
    team.analyst.withdraw(dropped)
    assert team.analyst.standing(team.analyst.evaluate(plan(team, dataset, model))) == ("not_independent", {"verdict"})


def test_a_staged_study_with_an_accepted_override_waits_for_its_events(team):
    table, predictor = cohort(400), external()
    dataset = team.dataset(table, standard=WAIVER | {"least_events": 200})
    wrong = team.analyst.model(predictor, table.head(2).select("id"))
    team.analyst.post(f"/v1/models/{wrong}/withdrawal", {"reason": "The wrong list"})
    staged = plan(team, dataset, team.analyst.model(predictor, cohort(100).select("id")), **stages(0.6))
    assert look(team, staged)["verdict"] == "continue"
    add(team, dataset, cohort(400))
    assert team.analyst.standing(look(team, staged)) == ("not_independent", set())


def test_any_reviewer_can_lift_the_rejection_of_one_who_was_revoked(team, admin):
    gone, staying = admin.principal("reviewer"), admin.principal("reviewer")
    report = team.analyst.evaluate(plan(team, team.dataset(cohort(400))))
    sign(gone, report, "reject")
    sign(staying, report, "approve")
    admin.send("DELETE", f"/v1/principals/{gone.id}")
    assert team.analyst.standing(report) == ("met", {"rejected"})
    sign(staying, report, "approve")
    assert verified(team.analyst, report).approved


@pytest.mark.parametrize(("by_author", "expected"), [(False, APPROVED), (True, OVERRIDDEN)])
def test_a_declaration_reaches_the_cohort_that_recalibrated_a_model(team, admin, place, by_author, expected):
    analyst = admin.principal("analyst", "custodian")
    first = analyst.study(numbered(cohort(400)), place, criteria=firm())
    custodian, child = analyst if by_author else team.custodian, recalibrated(analyst, first)["id"]
    second = custodian.dataset(numbered(cohort(400)), outcome={"name": "death"}, **place)
    custodian.post(f"/v1/datasets/{second}/grants", {"principal": analyst.id})
    ours = analyst.plan(child, second, criteria=firm())
    custodian.declare(second, first["evaluation"])
    assert analyst.standing(analyst.evaluate(ours)) == expected


def interval(metric, bound):
    return [criterion(metric, "interval", at_least=bound)]


@pytest.mark.parametrize(
    ("patients", "risk", "criteria", "standard", "code"),
    [
        (800, "risk", interval("net_benefit", 0.05), {"claims": ["modelled_utility"]}, "standard"),
        (800, "risk", interval("delta_net_benefit", -0.01), {"claims": ["modelled_utility"]}, "standard"),
        (800, "risk", interval("delta_net_benefit", 0), {"claims": ["modelled_utility"]}, None),
        (400, 0.3, firm(), {}, "no_better_than_chance"),
        (400, pl.col("risk") / 100, interval("sensitivity", 0.6), {}, "verdict weak_criteria"),
        (400, pl.col("risk") / 100, interval("specificity", 0.6), {}, "weak_criteria"),
        (400, pl.col("risk") / 2 + 0.5, interval("specificity", 0.6), {}, "verdict weak_criteria"),
        (60, "risk", interval("sensitivity", 0.97), {}, "verdict"),
        (400, pl.col("risk") / 100, interval("delta_net_benefit", 0), {}, "weak_criteria"),
        (400, pl.col("risk") / 2 + 0.5, interval("net_benefit", 0), {}, "weak_criteria"),
    ],
)
def test_what_is_certain_is_told_before_the_look(team, patients, risk, criteria, standard, code):
    dataset, standard = team.dataset(cohort(patients).with_columns(risk=risk)), {"name": "Ours", **standard}
    preview = team.analyst.preview(team.analyst.model(), dataset, criteria=criteria, standard=standard)
    assert [each["code"] for each in preview["shortfalls"]] == (code or "").split()


def test_too_few_patients_for_the_standards_events_are_counted_after_exclusions(team, place):
    old = cohort(400)
    team.analyst.evaluate(plan(team, team.dataset(old, **place)))
    dataset = team.dataset(pl.concat([old, cohort(90)]), standard={"name": "Ours", "least_events": 100}, **place)
    preview = team.analyst.preview(team.analyst.model(), dataset, criteria=firm(), design={"exclude": ["exposed"]})
    assert "only 90 patients" in preview["shortfalls"][0]["detail"]


@pytest.mark.parametrize("batches", [0, 1])
def test_a_wrong_last_batch_is_taken_away_by_the_last_file_that_was_seen(team, place, batches):
    old, seen = cohort(200), cohort(200, seed=8101 + batches)
    team.analyst.evaluate(plan(team, team.dataset(old, **place)))
    dataset = team.dataset(seen, **place)
    staged = plan(team, dataset, **stages(0.68, patients=9000))
    assert look(team, staged)["verdict"] == "continue"
    if batches:
        add(team, dataset, seen := cohort(200, seed=8103))
        assert look(team, staged)["verdict"] == "continue"
    add(team, dataset, old)
    with refused(409, naming="take them away"):
        team.analyst.unblind(staged, final=True)
    add(team, dataset, seen, replace_unseen=True)
    assert len(look(team, staged)["look"]["stage"]["patients"]) == 1 + batches, "no look is spent on nobody new"
    report = look(team, staged, final=True)
    assert (verified(team.analyst, report).approved, report["sample"]["patients"]) == (True, 200 + 200 * batches)


def test_a_staged_study_that_a_wrong_event_level_ended_is_corrected_as_a_final_look(team, admin):
    staged = plan(team, team.dataset(cohort(400, seed=8104), outcome={"event": "0"}), **stages(0.68, patients=4000))
    wrong = look(team, staged)
    right = team.custodian.correct(wrong["evaluation"], outcome=RIGHT)
    assert [each["criteria"][0]["confidence"] > 0.999 for each in (wrong, right)] == [True, False]
    assert verified(team.analyst, right).approved
    assert audited(admin).entries["outcomes_corrected"] >= 1


@pytest.mark.parametrize("where", ["subgroup", "further analysis"])
def test_a_criterion_that_cannot_be_met_is_told_wherever_it_is(team, where):
    table = cohort(400, ward=["small"] * 30 + ["large"] * 370).with_columns(pl.col("risk") * 0.9)
    small = criterion("sensitivity", "interval", at_least=0.9, subgroup={"column": "ward", "level": "small"})
    parts = {"criteria": [*firm(), small], "design": {"subgroups": ["ward"]}}
    if where == "further analysis":
        high = {"id": "high", "decision": {"threshold": 0.95}, "criteria": interval("sensitivity", 0.1)}
        parts = {"criteria": firm(), "analyses": [high]}
    preview = team.analyst.preview(team.analyst.model(), team.dataset(table, usable=["risk", "ward"]), **parts)
    assert ["'sensitivity' cannot be met" in each["detail"] for each in preview["shortfalls"]] == [True]


def test_exposed_keeps_the_patients_whom_a_waiver_can_cover(team, place):
    old, model = cohort(300), team.analyst.model()
    team.analyst.evaluate(plan(team, team.dataset(old, outcome={"name": "death in 90 days"}, **place)))
    table, fresh = pl.concat([old.head(20), cohort(500)]), {"exclude": ["exposed"]}
    first = plan(team, team.dataset(table, outcome={"name": "death in 30 days"}, **place), model, design=fresh)
    late = team.dataset(table.drop("outcome"), outcome={"name": "death in 90 days"}, outcomes_follow=True, **place)
    second = plan(team, late, model, design=fresh)
    team.analyst.evaluate(first)
    team.custodian.supply(late, "outcomes", with_more_events(table).select("id", "outcome"))
    assert goes_on_by_a_waiver(team.analyst, second, "criteria were registered")["sample"]["patients"] == 500


def test_one_equation_on_two_inputs_is_two_rivals(team):
    table = cohort(500, seed=8105).with_columns(bedside=pl.col("risk").shuffle(seed=1))
    dataset, plans = team.dataset(table, usable=["risk", "bedside"]), []
    for column in ("bedside", "risk"):
        predictor = {"kind": "regression", "link": "logit", "intercept": -2.613, "coefficients": {column: 4.77}}
        plans.append(
            plan(team, dataset, team.analyst.model(predictor), predictions=None, decision=None, criteria=firm(0.5))
        )
    first, second = map(team.analyst.evaluate, plans)
    assert (first["verdict"], team.analyst.standing(second), second["look"]["rivals"]) == ("inconclusive", APPROVED, 2)


def test_a_retracted_attempt_leaves_the_next_alone(team):
    model, dataset = team.analyst.model(), team.dataset(cohort(400), attempts=3)
    team.custodian.retract(look(team, plan(team, dataset, model, criteria=firm(0.99))))
    assert team.analyst.standing(look(team, plan(team, dataset, model))) == APPROVED


def test_two_staged_studies_go_on_once_their_crossed_batches_are_put_right(team, place):
    datasets, batches = [team.dataset(cohort(200), **place) for _ in range(2)], [cohort(1500), cohort(1500)]
    plans = [plan(team, each, **stages(0.72, patients=3000)) for each in datasets]
    assert [look(team, each)["verdict"] for each in plans] == ["continue"] * 2
    for order, replace in ((batches[::-1], False), (batches, True)):
        for dataset, batch in zip(datasets, order, strict=True):
            add(team, dataset, batch, replace_unseen=replace)
    assert [team.analyst.standing(look(team, each)) for each in plans] == [APPROVED] * 2


def test_a_staged_study_goes_on_whose_first_outcomes_were_replaced(team):
    dataset = team.dataset(table := cohort(200))
    team.custodian.supply(dataset, "outcomes", table.select("id", "outcome"))
    staged = plan(team, dataset, **stages(0.72, patients=3000))
    assert look(team, staged)["verdict"] == "continue"
    add(team, dataset, cohort(1500))
    assert team.analyst.standing(look(team, staged)) == APPROVED


def test_a_staged_study_whose_model_was_erased_holds_nobody_back(team, place):
    model, dataset = team.analyst.model(development=cohort(50).select("id")), team.dataset(cohort(200), **place)
    assert look(team, plan(team, dataset, model, **stages()))["verdict"] == "continue"
    add(team, dataset, unseen := cohort(400))
    team.analyst.post(f"/v1/models/{model}/erasure", {"reason": "Consent withdrawn"})
    assert team.analyst.standing(look(team, plan(team, team.dataset(unseen, **place)))) == APPROVED
