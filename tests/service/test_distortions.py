"""Criteria that are met only because the event was made rarer or commoner. All the patients are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from tests.service.test_model_record import APPROVED
from tests.service.test_other_spellings import row, study
from tests.service.test_overlooked_faults import shifted
from tests.service.test_series import add
from tests.service.test_shifted_samples import IN_DAYS
from tests.support.studies import cohort, criterion, firm

pytestmark = pytest.mark.system
SITED, WEAK = {"columns": {"site": "site"}}, ("met", {"weak_criteria"})
CALIBRATED = firm(0.7, metric="oe_ratio", at_most=1.3)
WITHOUT_DEVELOPMENT = {"exclude": ["development"]}


def found(team, report):
    return report.get("distortions"), team.analyst.standing(report)


def cases_and_controls(table):
    return table.filter(pl.when(outcome=1).then(row % 3 > 0).otherwise(row % 20 == 0))


@pytest.mark.parametrize(("criteria", "expected"), [(CALIBRATED, (["exclusions"], WEAK)), (firm(), (None, APPROVED))])
def test_a_development_sample_that_took_most_of_the_cases(team, criteria, expected):
    table = shifted(cohort(6000), -1.1)
    model = team.analyst.model(development=cases_and_controls(table).select("id"))
    assert (
        found(team, study(team, table, None, model, design=WITHOUT_DEVELOPMENT, criteria=criteria, decision=None))
        == expected
    )


def test_an_earlier_study_of_cases_and_controls(team):
    table, same = shifted(cohort(6000), -1.1), {"id_namespace": "cases taken first"}
    study(team, cases_and_controls(table), same, decision=None)
    report = study(team, table, same, design={"exclude": ["exposed"]}, criteria=CALIBRATED, decision=None)
    assert found(team, report) == (["exclusions"], WEAK)


@pytest.mark.parametrize("column", ["site", "date"])
def test_development_patients_of_another_place_or_time_may_differ(team, column):
    sicker = cohort(3000, where=["2020-01-01"] * 3000).filter((pl.col("outcome") == 1) | (row % 3 == 0))
    table = pl.concat([sicker, cohort(2000, where=["2024-01-01"] * 2000)])
    model, dataset = team.analyst.model(development=sicker.select("id")), {"columns": {column: "where"}}
    report = study(team, table, dataset, model, design=WITHOUT_DEVELOPMENT, criteria=CALIBRATED)
    assert found(team, report) == (None, APPROVED)


def test_one_patient_whom_the_list_missed_does_not_make_their_site_comparable(team):
    sicker = cohort(3000, site=["A"] * 3000).filter((pl.col("outcome") == 1) | (row % 3 == 0))
    table, model = (
        pl.concat([sicker, cohort(2000, site=["B"] * 2000)]),
        team.analyst.model(development=sicker[1:, ["id"]]),
    )
    assert found(team, study(team, table, SITED, model, design=WITHOUT_DEVELOPMENT, criteria=CALIBRATED)) == (
        None,
        APPROVED,
    )


def test_those_who_were_left_out_count_by_their_first_row_too(team):
    on = pl.date(2020, 1, 1) + pl.duration(days=row // 4 % 900 + row % 4)
    table = cohort(8000).with_columns(id=pl.col("id").gather(row // 4), on=on)
    model = team.analyst.model(development=table.filter(row % 8 == 0).select("id"))
    parts = {"design": WITHOUT_DEVELOPMENT | {"records": "first"}, "criteria": CALIBRATED}
    assert found(team, study(team, table, {"columns": {"date": "on"}}, model, **parts)) == (None, APPROVED)


def test_and_with_their_weights(team):
    sampled = cohort(9000).filter((pl.col("outcome") == 1) | (row % 5 == 0)).with_columns(w=5 - 4 * pl.col("outcome"))
    whole = cohort(3000).with_columns(w=pl.lit(1, pl.Int64))
    model, parts = (
        team.analyst.model(development=whole.select("id")),
        {"design": WITHOUT_DEVELOPMENT | {"weights": "w"}},
    )
    report = study(
        team,
        pl.concat([sampled, whole], how="vertical_relaxed"),
        {"usable": ["risk", "w"]},
        model,
        criteria=CALIBRATED,
        **parts,
    )
    assert found(team, report) == (None, APPROVED)


def test_development_patients_who_were_picked_by_a_predictor_may_differ(team):
    table = cohort(8000)
    model = team.analyst.model(development=table.filter((pl.col("risk") > 0.3) & (row % 4 > 0)).select("id"))
    assert found(team, study(team, table, None, model, design=WITHOUT_DEVELOPMENT, criteria=CALIBRATED)) == (
        None,
        APPROVED,
    )


def test_further_analyses_share_one_flag(team):
    table = shifted(cohort(6000), -1.1)
    model = team.analyst.model(development=cases_and_controls(table).select("id"))
    parts = {"design": WITHOUT_DEVELOPMENT, "decision": None, "analyses": [{"id": "fit", "criteria": CALIBRATED}]}
    report = study(team, table, None, model, criteria=firm(id="ranking"), **parts)
    assert found(team, report) == (["exclusions"], WEAK) and "distortions" not in report["analyses"][0]


@pytest.mark.parametrize("linked", [0, 0.1])
@pytest.mark.parametrize(("bound", "expected"), [(0.9, (["site"], WEAK)), (0.8, (None, APPROVED))])
def test_a_site_whose_outcomes_were_not_linked(team, linked, bound, expected):
    table = cohort(6000, site=np.maximum(np.arange(6000) % 13 - 4, 0))
    table = table.with_columns(pl.col("outcome") * ((pl.col("site") > 0) | (row < 6000 * linked)))
    assert found(team, study(team, table, SITED, criteria=firm(bound, metric="npv"))) == expected


def test_so_it_is_for_a_time_to_event_but_not_for_a_site_that_joined_late(team):
    def report(left_at, linked):
        table = cohort(6000, site=np.maximum(np.arange(6000) % 13 - 4, 0))
        ends = pl.when(site=0).then(left_at).otherwise(400)
        at = pl.when(outcome=1).then(1 + row % 360).otherwise(400)
        seen = (at <= ends) & (pl.col("outcome") == 1) & ((pl.col("site") > 0) | linked)
        table = table.with_columns(s=seen.cast(int), t=pl.when(seen).then(at).otherwise(ends)).drop("outcome")
        parts = {"design": {"horizon": 365}, "criteria": firm(0.85 if linked else 0.9, metric="npv")}
        return study(team, table, SITED | {"outcome": IN_DAYS}, **parts)

    assert found(team, report(400, linked=False)) == (["site"], WEAK)
    assert found(team, report(40, linked=True)) == (None, APPROVED)


def test_a_batch_whose_outcomes_were_not_linked(team):
    dataset = team.dataset(cohort(1500))
    for table in (cohort(1500), cohort(1500), cohort(3000).with_columns(outcome=0)):
        add(team, dataset, table)
    plan = team.analyst.plan(team.analyst.model(), dataset, criteria=firm(0.9, metric="npv"))
    assert found(team, team.analyst.evaluate(plan)) == (["batch"], WEAK)


def test_most_of_the_sites_may_be_the_unlinked_ones(team):
    table = cohort(6000, site=np.arange(6000) % 5).with_columns(pl.col("risk") / 4, pl.col("outcome") * (row % 5 == 0))
    report = study(team, table, SITED, decision=None, criteria=[criterion("brier", "interval", at_most=0.1)])
    assert report["verdict"] == "met" and report["distortions"] == ["site"]


@pytest.mark.parametrize("later", [0, 1])
def test_the_order_of_a_patients_rows_does_not_choose_their_period(team, later):
    on = pl.date(2022, 1, 1) + pl.duration(days=row // 2 % 200 + 500 * ((row + later) % 2))
    table = cohort(600).with_columns(pl.col("id", "outcome").gather(row // 2), on=on)
    report = study(team, table, {"columns": {"date": "on"}}, design={"records": "max"})
    assert report["sample"]["period"] == ["2022-01", "2022-07"]


def test_the_last_months_whose_outcomes_are_not_linked_yet(team):
    table = cohort(5000).with_columns(on=pl.date(2022, 1, 1) + pl.duration(days=row % 720), risk=pl.col("risk") * 0.7)
    table = table.with_columns(pl.col("outcome") * (row % 720 < 500))
    report = study(
        team, table, {"columns": {"date": "on"}}, decision=None, criteria=CALIBRATED, design={"records": "last"}
    )
    assert found(team, report) == (["period"], WEAK)


def test_a_good_model_that_fails_for_one_is_not_told_to_improve(team):
    table = cohort(6000)
    model = team.analyst.model(development=cases_and_controls(table).select("id"))
    report = study(team, table, None, model, design=WITHOUT_DEVELOPMENT, criteria=CALIBRATED, decision=None)
    assert found(team, report) == (["exclusions"], ("not_met", {"verdict"}))
    (shortfall,) = team.analyst.get(f"/v1/evaluations/{report['evaluation']}")["shortfalls"]
    assert "the data may be at fault" in shortfall["detail"]


def test_a_registry_of_cases_that_hides_harm(team):
    registry = cohort(4000, site=[99] * 4000).filter(outcome=1)
    table = shifted(pl.concat([cohort(3000, site=np.arange(3000) % 30), registry]), 2.2)
    decision = {"threshold": 0.6, "comparator": "treat_all", "rationale": "The board's"}
    report = study(team, table, SITED, decision=decision, criteria=firm())
    assert "harms" not in report and found(team, report) == (["site"], WEAK)


def test_a_clinic_with_few_events_whose_patients_are_at_low_risk(team):
    table = cohort(5000).with_columns(site=pl.when(pl.col("risk") < 0.04).then(99).otherwise(row % 4))
    assert found(team, study(team, table, SITED, criteria=firm(0.85, metric="npv"))) == (None, APPROVED)


def test_nor_an_intensive_care_unit_where_the_event_is_rare_elsewhere(team):
    rng, site = np.random.default_rng(4), np.r_[np.arange(19_400) % 5, [9] * 600]
    risk = expit(rng.normal(np.where(site == 9, -0.7, -4.5)))
    table = cohort(20_000, site=site).with_columns(risk=risk, outcome=rng.binomial(1, risk))
    report = study(team, table, SITED, decision=None, criteria=firm(0.8))
    assert report["verdict"] == "met" and "distortions" not in report


@pytest.mark.parametrize("target", [None, {"column": "sex", "shares": {"0": 0.5, "1": 0.5}}])
@pytest.mark.parametrize(
    ("of_controls", "of_cases", "shift", "threshold", "expected"),
    [(0.2, 1, 3.2, 0.8, (["weights"], WEAK)), (1, 0.2, 0, 0.7, (None, APPROVED))],
)
def test_sampling_fractions_in_the_place_of_weights(team, of_controls, of_cases, shift, threshold, expected, target):
    table = shifted(cohort(8000), shift).filter((pl.col("outcome") == 1) | (row % 5 == 0))
    table = table.with_columns(w=pl.when(outcome=1).then(of_cases).otherwise(of_controls), sex=row % 2)
    decision = {"threshold": threshold, "comparator": "treat_all", "rationale": "The board's"}
    parts = {
        "design": {"weights": "w", "target_population": target},
        "criteria": firm(0.65, metric="ppv"),
        "decision": decision,
    }
    assert found(team, study(team, table, {"usable": ["risk", "w", "sex"]}, **parts)) == expected
