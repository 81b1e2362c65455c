"""The simulated cohorts and plans that a saved deployment holds, registered through the HTTP API."""

import itertools
from datetime import date, timedelta

import numpy as np
import polars as pl

from tests.support.studies import criterion

PATIENTS = 120
GOOD_AUROC = [criterion(rule="interval", at_least=0.6)]

_seeds = itertools.count(1)


def patients(ids=None):
    """A marker, the calibrated risk that follows from it, and an outcome drawn at that risk."""
    seed = next(_seeds)
    rng = np.random.default_rng(seed)
    ids = ids or [f"S{seed}-{number}" for number in range(PATIENTS)]
    marker = rng.normal(0, 1, len(ids)).round(3)
    risk = (1 / (1 + np.exp(0.5 - 2.5 * marker))).clip(0.001, 0.999).round(4)
    return pl.DataFrame({"id": ids, "marker": marker, "risk": risk, "outcome": rng.binomial(1, risk)}), rng


def dated_patients():
    """Patients whose ids have leading zeros and capitals. The longer ids take two blocks of the keyed hash."""
    forms = ["000{}", "0MRN-{}", "NORTH-CLINIC-\N{LATIN CAPITAL LETTER A WITH RING ABOVE}-{}"]
    table, _ = patients([forms[number % 3].format(1000 + number) for number in range(PATIENTS)])
    return table.with_columns(seen=pl.Series([date(2024, 1, 1) + timedelta(day) for day in range(PATIENTS)]))


def plain(analyst, custodian, table=None, **fields):
    """A plan for an external model whose risks are a column of the cohort."""
    table = patients()[0] if table is None else table
    return analyst.plan(analyst.model(), custodian.dataset(table, **fields), criteria=GOOD_AUROC)


def multicentre(analyst, custodian, slope):
    """A plan for a regression that the service scores, with a development list, three sites and repeated rows."""
    development, _ = patients()
    table, _ = patients([f"M{slope}-{number % PATIENTS}" for number in range(PATIENTS + 40)])
    row = pl.int_range(pl.len())
    table = table.drop("risk").with_columns(
        visit=pl.format("V{}", row),
        site=pl.format("Site {}", row % 3),
        seen=pl.date(2024, 1, 1) + pl.duration(days=row),
    )
    development = development.select("id", site=pl.lit("Elsewhere"), seen=pl.date(2020, 6, 1))
    predictor = {"kind": "regression", "link": "logit", "intercept": -0.5, "coefficients": {"marker": slope}}
    model = analyst.model(predictor, development, site="site", date="seen")
    columns = {"record_id": "visit", "site": "site", "date": "seen"}
    dataset = custodian.dataset(table, usable=["marker"], columns=columns)
    design = {"separation": ["patient", "site", "time"], "records": "all", "subgroups": ["site"]}
    return analyst.plan(model, dataset, design=design, predictions=None, criteria=GOOD_AUROC)


def time_to_event(analyst, custodian):
    """A plan for censored outcomes, whose predictions are in a file of the analyst's."""
    table, rng = patients()
    event = rng.exponential(-365 / np.log1p(-table["risk"].to_numpy()))
    censoring = rng.uniform(200, 1500, PATIENTS)
    status = np.where(event <= censoring, "relapsed", "censored")
    cohort = table.select("id").with_columns(days=np.ceil(np.minimum(event, censoring)), status=pl.Series(status))
    levels = {"event": "relapsed", "censored": "censored"}
    outcome = {"kind": "time_to_event", "time": "days", "status": "status", "unit": "days", **levels}
    predictions = {"file": analyst.upload(table.select("id", "risk")), "column": "risk", "scale": "probability"}
    dataset = custodian.dataset(cohort, usable=[], outcome=outcome)
    return analyst.plan(analyst.model(), dataset, design={"horizon": 365}, predictions=predictions, criteria=GOOD_AUROC)


def continuous(analyst, custodian, largest_error):
    """A plan for a measured outcome. The model's mean absolute error is about 4."""
    table, rng = patients()
    predicted = (60 + 15 * table["marker"]).round(2)
    table = table.select("id", predicted=predicted, measured=(predicted + rng.normal(0, 5, PATIENTS)).round(1))
    outcome = {"name": "filtration rate", "kind": "continuous", "column": "measured", "unit": "mL/min"}
    return analyst.plan(
        analyst.model(),
        custodian.dataset(table, usable=["predicted"], outcome=outcome),
        predictions={"column": "predicted", "scale": "value"},
        decision=None,
        criteria=[criterion("mae", rule="interval", at_most=largest_error)],
    )


def outcomes_follow(analyst, custodian):
    """A plan that is registered, and amended, before its outcomes arrive."""
    table, _ = patients()
    dataset = custodian.dataset(table.drop("outcome"), outcomes_follow=True)
    plan = analyst.plan(analyst.model(), dataset, criteria=[criterion(rule="interval", at_least=0.55)])
    analyst.amend(plan, criteria=GOOD_AUROC)
    custodian.supply(dataset, "outcomes", table.select("id", "outcome").reverse())
    return plan


def rivals(analyst, custodian):
    """Plans for three different models on one cohort."""
    table, rng = patients()
    risks = {name: (1 / (1 + np.exp(0.5 - rng.normal(2.5 * table["marker"], 0.5)))).round(4) for name in "abc"}
    dataset = custodian.dataset(table.select("id", "outcome").with_columns(**risks), usable=list(risks))
    return [
        analyst.plan(
            analyst.model(), dataset, predictions={"column": name, "scale": "probability"}, criteria=GOOD_AUROC
        )
        for name in risks
    ]
