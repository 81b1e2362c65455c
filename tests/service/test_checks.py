"""The checks against the development list and the clock, as a user meets them: blind, in a preview."""

import numpy as np
import polars as pl
import pytest

from tests.support.driver import check, refused
from tests.support.studies import cohort


def listed(count=3, **columns):
    return pl.DataFrame({"id": [f"D{number}" for number in range(count)], **columns})


def test_a_check_without_its_inputs_is_never_passed(admin):
    statuses = {
        item["check"]: item["status"] for item in admin.preview(admin.model(), admin.dataset(cohort()))["integrity"]
    }
    assert statuses == {
        **dict.fromkeys(["patient_overlap", "duplicate_records", "site_overlap"], "not_checked"),
        **dict.fromkeys(["temporal_order", "future_information"], "not_checked"),
        **dict.fromkeys(["reference_independence", "prior_exposure"], "passed"),
    }


def test_overlap_is_found_blind_and_names_nobody(admin):
    table = cohort()
    dataset = admin.dataset(table)
    plan = admin.plan(admin.model(development=table.select("id").head(7)), dataset)
    found = check(admin.get(f"/v1/plans/{plan}"), "patient_overlap")
    assert (found["status"], found["patients"]) == ("failed", 7)
    assert "design.exclude" in found["detail"] and table["id"][0] not in found["detail"]
    with refused(409, "not_independent", naming="patient_overlap"):
        admin.unblind(plan)
    assert admin.get(f"/v1/datasets/{dataset}")["state"] == "sealed"


def test_ids_of_another_namespace_prove_nothing_either_way(admin):
    table = cohort()
    model = admin.model(development=table.select("id"), id_namespace="another hospital")
    report = admin.study(table, model=model, design={"separation": ["patient"]})
    assert check(report, "patient_overlap")["status"] == "not_checked"
    assert (report["criteria_verdict"], report["verdict"]) == ("met", "inconclusive")


def test_columns_too_coarse_to_show_a_copy_do_not_pass(admin):
    table = cohort(300, ward=["east", "west", "north"] * 100)
    dataset = admin.dataset(table, usable=["risk", "ward"])
    copied = table.select(id=pl.format("old-{}", "id"), ward="ward")
    others = copied.with_columns(risk=cohort(300)["risk"])
    found = [
        check(admin.preview(admin.model(development=each), dataset), "duplicate_records") for each in (copied, others)
    ]
    assert [each["status"] for each in found] == ["not_checked", "passed"]


def test_excluding_development_removes_copies_under_other_ids_too(admin):
    table = cohort(300)
    copied = table.head(40).select(id=pl.format("old-{}", "id"), risk="risk")
    model = admin.model(
        development=pl.concat([copied, table.tail(5).select("id", "risk"), cohort().select("id", "risk")])
    )
    dataset = admin.dataset(table)
    assert check(admin.preview(model, dataset), "duplicate_records")["patients"] == 40
    report = admin.evaluate(admin.plan(model, dataset, design={"exclude": ["development"]}))
    assert (report["verdict"], report["sample"]["patients"]) == ("met", 255)


@pytest.mark.parametrize(
    ("site", "day", "statuses"),
    [
        ("South", "2024-12-31", ["passed", "passed"]),
        (" WEST", "2025-01-01", ["failed", "failed"]),
        (None, None, ["not_checked", "not_checked"]),
    ],
)
def test_one_row_decides_a_claim_of_new_sites_and_a_later_period(admin, site, day, statuses):
    development = listed(2, site=["North", site], day=["2023-01-01", day])
    model = admin.model(development=development, site="site", date="day")
    table = cohort(50, site=["West", *["East"] * 49], day=["2025-01-01", *["2025-06-01"] * 49])
    dataset = admin.dataset(table, columns={"site": "site", "date": "day"})
    preview = admin.preview(model, dataset, design={"separation": ["site", "time"]})
    assert [check(preview, name)["status"] for name in ("site_overlap", "temporal_order")] == statuses


def test_only_the_models_own_inputs_must_be_known_in_time(admin):
    times = {"at": ["2024-03-01 08:00"] * 50, "early": ["2024-03-01 08:00"] * 50, "late": ["2024-03-01 08:01"] * 50}
    columns = {"date": "at", "recorded_at": {"risk": "early", "scan": "late"}}
    dataset = admin.dataset(cohort(50, scan=np.arange(50) % 3, **times), usable=["risk", "scan"], columns=columns)

    def status(model, **parts):
        return check(admin.preview(model, dataset, **parts), "future_information")["status"]

    def regression(column):
        return admin.model({"kind": "regression", "link": "logit", "intercept": -1, "coefficients": {column: 1}})

    assert status(regression("risk"), predictions=None) == "passed"
    assert status(regression("scan"), predictions=None) == "failed"
    assert status(admin.model()) == "failed"


@pytest.mark.parametrize(("exclude", "verdict"), [([], "not_independent"), (["after_outcome"], "met")])
def test_an_outcome_before_its_prediction_is_found_before_the_look(admin, exclude, verdict):
    table = cohort(300, day=["2024-06-01"] * 300).with_columns(
        when=pl.when(pl.col("outcome") == 1).then(
            pl.when(pl.col("outcome").cum_sum() <= 2).then(pl.lit("2024-05-01")).otherwise(pl.lit("2024-07-01"))
        )
    )
    dataset = admin.dataset(table, columns={"date": "day"}, outcome={"date": "when"})
    plan = admin.plan(admin.model(), dataset, design={"exclude": exclude})
    assert (check(admin.get(f"/v1/plans/{plan}"), "future_information")["status"] == "failed") == (not exclude)
    report = admin.evaluate(plan)
    assert (report["verdict"], report["sample"]["rows"]) == (verdict, 298 if exclude else 300)


def test_sites_match_though_a_spreadsheet_dropped_their_zeros(admin):
    model = admin.model(development=listed(site=["1", "2", "3"]), site="site")
    dataset = admin.dataset(cohort(site=["01", "04"] * 100), columns={"site": "site"})
    assert check(admin.preview(model, dataset), "site_overlap")["patients"] == 100


def test_one_development_row_with_a_time_does_not_shorten_the_others_days(admin):
    model = admin.model(development=listed(at=["2023-01-01 10:00", "2024-03-01", "2024-03-01"]), date="at")
    dataset = admin.dataset(cohort(at=["2024-03-01 08:00"] * 200), columns={"date": "at"})
    assert check(admin.preview(model, dataset, design={"separation": ["time"]}), "temporal_order")["status"] == "failed"


@pytest.mark.parametrize(
    ("recorded", "predicted", "status"),
    [
        ("2024-03", "2024-03-01 08:00", "not_checked"),
        ("2024-03-01", "2024-03-01 08:00", "not_checked"),
        ("2024-02-29", "2024-03-01 08:00", "passed"),
        ("2024-03-01", "2024-03-01", "passed"),
    ],
)
def test_a_period_of_recording_must_end_by_the_prediction(admin, recorded, predicted, status):
    table = cohort(at=[predicted] * 200, recorded=[recorded] * 200)
    dataset = admin.dataset(table, columns={"date": "at", "recorded_at": {"risk": "recorded"}})
    assert check(admin.preview(admin.model(), dataset), "future_information")["status"] == status


@pytest.mark.parametrize(
    ("recorded", "status"),
    [
        (["2024-03-01 07:00"] + ["2024-03-01"] * 199, "not_checked"),
        ([f"2024-03-01 0{row % 8}:00" for row in range(200)], "passed"),
        (["2024-03"] + [f"2024-03-01 0{row % 8}:00" for row in range(199)], "not_checked"),
    ],
)
def test_midnight_is_a_time_of_recording_only_if_it_is_as_rare_as_the_others(admin, recorded, status):
    table = cohort(at=["2024-03-01 08:00"] * 200, recorded=recorded)
    dataset = admin.dataset(table, columns={"date": "at", "recorded_at": {"risk": "recorded"}})
    assert check(admin.preview(admin.model(), dataset), "future_information")["status"] == status
