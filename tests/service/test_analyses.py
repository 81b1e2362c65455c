"""Further analyses and combined rules through the API, and the views of plans and reports."""

import csv
import io
import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import polars as pl

from tests.support.driver import check, refused
from tests.support.studies import cohort, criterion, firm

FORMULA = "=SUM(1)<b>"


def test_an_analysis_that_fails_decides_the_verdict_and_the_models_record(team):
    model, strict = team.analyst.model(), {"id": "strict", "criteria": firm(0.99, id="high")}
    plan = team.analyst.plan(model, team.dataset(cohort(400)), criteria=firm(), decision=None, analyses=[strict])
    assert team.analyst.standing(team.analyst.evaluate(plan)) == ("not_met", {"verdict"})
    again = team.analyst.evaluate(team.analyst.plan(model, team.dataset(cohort(400)), criteria=firm(), decision=None))
    assert team.analyst.standing(again) == ("met", {"earlier_failure"})


def test_the_checks_cover_rows_that_only_a_further_analysis_uses(team):
    table = cohort(200)
    model, dataset = team.analyst.model(development=table.head(30).select("id")), team.dataset(table)
    design, everyone = {"separation": ["patient"], "exclude": ["development"]}, {"id": "all", "design": {"exclude": []}}
    for analyses, status in ((None, "passed"), ([everyone], "failed")):
        preview = team.analyst.preview(model, dataset, design=design, analyses=analyses)
        assert check(preview, "patient_overlap")["status"] == status


def test_what_would_fail_in_a_further_analysis_is_refused_while_blind(team):
    dataset = team.dataset(cohort(50, late=[None, *[0.5] * 49]), usable=["risk", "late"])
    late = {"id": "late", "predictions": {"column": "late", "scale": "probability"}}
    with refused(422, naming="in 'late'"):
        team.analyst.plan(team.analyst.model(), dataset, analyses=[late])


def test_a_model_that_adds_nothing_to_a_reader_is_not_approved(team):
    table = cohort(1500).with_columns(reader=(pl.col("risk") > 0.25).cast(int), risk=pl.col("risk") / 2)
    choice = {"threshold": 0.25, "comparator": {"column": "reader"}, "combine": "or", "rationale": "Agreed"}
    criteria = [criterion("sensitivity", "interval", at_least=0.6)]
    dataset = team.dataset(table, usable=["risk", "reader"])
    report = team.analyst.evaluate(team.analyst.plan(team.analyst.model(), dataset, decision=choice, criteria=criteria))
    assert team.analyst.standing(report) == ("met", {"weak_criteria"})


def test_views_keep_users_text_as_text(team):
    table = cohort(200, ward=np.tile([FORMULA, "B"], 100))
    dataset = team.dataset(table, usable=["risk", "ward"], columns={"labels": {"ward": FORMULA}})
    further = [{"id": "lax", "title": FORMULA, "decision": {"threshold": 0.1}}]
    plan = team.analyst.plan(team.analyst.model(), dataset, design={"subgroups": ["ward"]}, analyses=further)
    page = team.analyst.request("GET", f"/v1/plans/{plan}/plan.html").text
    assert "has not been evaluated" in page and "=SUM(1)&lt;b&gt;" in page and FORMULA not in page

    path = f"/v1/evaluations/{team.analyst.evaluate(plan)['evaluation']}"
    page, results = (team.analyst.request("GET", f"{path}/{view}").text for view in ("report.html", "results.csv"))
    tables, figures = (
        [b64decode(each).decode("utf-8-sig") for each in re.findall(f'data:{kind};base64,([^"]+)', page)]
        for kind in ("text/csv", r"image/svg\+xml")
    )
    assert len(figures) == page.count("<figure") and len(tables) == page.count("<thead>")
    assert any(FORMULA in "".join(each.itertext()) for each in list(map(ElementTree.fromstring, figures)))
    cells = [cell for text in (results, *tables) for row in csv.reader(io.StringIO(text)) for cell in row]
    assert f"'{FORMULA}" in cells and "lax" in cells and not any(cell.startswith("=") for cell in cells)
