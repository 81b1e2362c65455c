"""A staged study is judged more strictly once its batches differ in their mix of patients."""

import polars as pl
from pytest import approx
from sklearn.metrics import roc_auc_score

from foreseal.approval.spending import spent
from tests.service.test_series import add, look, stages, verified
from tests.support.studies import cohort


def in_three_batches(team, table):
    bound = round(roc_auc_score(table["outcome"], table["risk"]), 2)
    dataset = team.dataset(table.head(900))
    plan = team.analyst.plan(team.analyst.model(), dataset, **stages(bound, looks=3))
    looks = [look(team, plan)]
    for start in (900, 1050):
        add(team, dataset, table.slice(start, 150))
        looks.append(look(team, plan))
    assert [each["verdict"] for each in looks[:2]] == ["continue"] * 2
    return looks


def test_late_cases_leave_a_look_only_what_it_adds_to_the_spending(team):
    table = cohort(1200, seed=79)
    _, withheld, report = in_three_batches(team, table.sort(pl.col("outcome") * (pl.int_range(pl.len()) > 200)))
    assert "mix_changed" not in withheld["look"] and report["look"]["mix_changed"]
    assert (1 - report["criteria"][0]["confidence"]) / 2 == approx(0.025 - spent(0.025, 1050 / 1200), rel=1e-3)
    assert report["stages"][-1]["confidence"] == report["criteria"][0]["confidence"] > withheld["confidence"]
    assert verified(team.analyst, report).report.look.mix_changed


def test_an_even_mix_keeps_the_logged_confidence(team):
    report = in_three_batches(team, cohort(1200, seed=78))[-1]
    assert "mix_changed" not in report["look"] and report["criteria"][0]["confidence"] < 0.965
