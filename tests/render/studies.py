"""Simulated studies of every shape that a report can take. Each takes a driver and returns the report's JSON."""

import numpy as np
import polars as pl

from tests.support.studies import cohort, criterion, firm

MARKUP = '<script>alert(1)</script> "q" #panic("x") $a_b$ *b* {{ 7*7 }} ]\\ Ζυρίχη Москва 東京'


def decision(**fields):
    return {"comparator": "treat_all", "rationale": "Agreed with the clinic", **fields}


def current_care(api):
    """Overstated risks, some missing outcomes, and criteria of each status."""
    rng = np.random.default_rng(1)
    table = cohort(
        1500, seed=7001, site=rng.choice(["North", "South", "West", "Tiny"], 1500, p=[0.5, 0.3, 0.197, 0.003])
    )
    table = table.with_columns(
        risk=pl.col("risk") ** 0.75,
        referred=(pl.col("risk") + rng.normal(0, 0.3, 1500) > 0.35).cast(int),
        outcome=pl.when(pl.int_range(1500) >= 90).then("outcome"),
    )
    dataset = api.dataset(table, usable=["risk", "referred"], columns={"site": "site"})
    plan = api.plan(
        api.model(development=cohort(seed=7002)),
        dataset,
        design={"separation": ["patient"], "missing": "exclude", "subgroups": ["site"]},
        decision=decision(threshold=0.25, thresholds=[0.1], comparator={"column": "referred"}, capacity=0.3),
        analysis={"reference_error": [0.05, 0.4]},
    )
    criteria = [
        criterion("delta_net_benefit", "interval", at_least=0),
        criterion("oe_ratio", "interval", at_least=0.95, at_most=1.05),
        criterion("auroc", "interval", at_least=0.79, subgroup={"column": "site", "level": "West"}, confidence=0.8),
    ]
    api.amend(plan, criteria=criteria)
    return api.evaluate(plan)


def regression(api):
    table = cohort(400, seed=7003, age=np.arange(400) % 50 + 30, sex=["f", "m"] * 200)
    table = table.with_columns(marker=pl.col("risk") / (1 - pl.col("risk")))
    age = {"column": "age", "min": 35, "max": 75, "divide_by": 10, "power": 2, "centre": 30}
    spline = {"column": "age", "spline": {"knots": [35, 55, 75], "basis": 1, "scaled": True}}
    terms = [
        {"coefficient": 1, "factors": [{"column": "marker", "log": "e"}]},
        {"coefficient": 0.002, "factors": [age, {"column": "sex", "level": "m"}]},
        {"coefficient": -0.001, "factors": [spline]},
    ]
    fitted = {"kind": "regression", "link": "logit", "intercept": -0.1}
    model = api.model({**fitted, "terms": terms, "levels": {"sex": ["f", "m"]}, "when_missing": {"age": 60}})
    rival = api.model({**fitted, "intercept": -1.5, "coefficients": {"marker": 0.3}})
    chosen = decision(benefit=2, harm=1, cost=0.01, comparator={"model": rival})
    return api.study(table, {"usable": ["marker", "age", "sex"]}, model, predictions=None, decision=chosen)


def leak(api):
    table = cohort(seed=7004)
    return api.study(table, model=api.model(development=table.head(40)), design={"separation": ["patient"]})


def score(api):
    table = cohort(600, seed=7005).with_columns((pl.col("risk") * 12).round())
    predictions = {"column": "risk", "scale": "score"}
    chosen = decision(threshold=0.25, cutoff=5)
    return api.study(table, predictions=predictions, decision=chosen, criteria=firm())


def fixed_rule(api):
    table = cohort(seed=7006).with_columns((pl.col("risk") > 0.3).cast(int))
    predictions = {"column": "risk", "scale": "decision"}
    return api.study(table, predictions=predictions, criteria=[criterion("sensitivity", at_least=0.7)])


def per_patient(api):
    table = cohort(seed=7007, gain=[2, 3, 4, 5] * 50)
    chosen = decision(benefit={"column": "gain"}, harm=1)
    criteria = [criterion("delta_expected_utility", "interval", at_least=0)]
    return api.study(table, {"usable": ["risk", "gain"]}, decision=chosen, criteria=criteria)


def rare_outcome(api):
    table = cohort(20_000, seed=7014).with_columns(pl.col("risk") ** 3 / 20)
    table = table.with_columns(outcome=np.random.default_rng(5).binomial(1, table["risk"]))
    return api.study(table, decision=decision(threshold=0.002))


def no_events(api):
    return api.study(cohort(30, seed=7008).with_columns(outcome=0, risk=0.1))


def four_patients(api):
    return api.study(cohort(4, seed=7009, outcome=[0, 1, 0, 1]))


def continuous(api):
    rng = np.random.default_rng(2)
    level = rng.lognormal(2, 0.5, 300)
    table = cohort(
        300, seed=7010, risk=level, outcome=level * rng.lognormal(0, 0.2, 300), kidneys=["fine", "weak"] * 150
    )
    outcome = {"kind": "continuous", "column": "outcome", "unit": "mg/L"}
    return api.study(
        table,
        {"usable": ["risk", "kidneys"], "outcome": outcome},
        predictions={"column": "risk", "scale": "value"},
        decision={"flag_at_or_above": 12, "rationale": "Toxic from there up"},
        design={"target_population": {"column": "kidneys", "shares": {"fine": 0.7, "weak": 0.3}}},
        criteria=[criterion("mae", "interval", at_most=2)],
    )


def time_to_event(api):
    rng, table = np.random.default_rng(3), cohort(800, seed=7011)
    times = [rng.exponential(12, 800), rng.exponential(-5 / np.log1p(-table["risk"])), rng.exponential(40, 800)]
    table = table.with_columns(years=np.min(times, axis=0), outcome=np.argmin(times, axis=0))
    levels = {"censored": "0", "event": "1", "competing": ["2"]}
    outcome = {"kind": "time_to_event", "time": "years", "status": "outcome", "unit": "years", **levels}
    return api.study(table, {"outcome": outcome}, design={"horizon": 5})


def trial(api):
    outcome = np.random.default_rng(4).binomial(1, [0.15, 0.3] * 300)
    table = cohort(600, seed=7012, arm=["guided", "usual"] * 300, outcome=outcome, sex=["f"] * 300 + ["m"] * 300)
    arms = {"column": "arm", "model_arm": "guided", "comparator_arm": "usual", "randomised": True, "better": "lower"}
    return api.study(
        table,
        {"usable": ["arm", "sex"]},
        predictions=None,
        decision=None,
        design={"trial": arms, "subgroups": ["sex"]},
        criteria=[criterion("risk_difference", "interval", at_most=0)],
    )


def six_sites(api):
    table = cohort(3000, seed=7015, site=[f"Hospital {number}" for number in range(1, 7)] * 500)
    truth = np.minimum(table["risk"].to_numpy() * np.tile([0.5, 0.8, 1, 1, 1.2, 1.6], 500), 1)
    table = table.with_columns(outcome=np.random.default_rng(6).binomial(1, truth))
    criteria = [criterion("oe_ratio", "interval", at_least=0.9, at_most=1.1)]
    return api.study(table, {"columns": {"site": "site"}}, design={"sites": "new"}, criteria=criteria)


def many_levels(api, levels=60):
    table = cohort(20 * levels, seed=7013 + levels, ward=[f"Ward {number}" for number in range(levels)] * 20)
    return api.study(table, {"usable": ["risk", "ward"]}, design={"subgroups": ["ward"]})


def markup(api):
    table = cohort(seed=7013, ward=[MARKUP, "w" * 200] * 100)
    return api.study(
        table,
        {
            "usable": ["risk", "ward"],
            "name": MARKUP,
            "outcome": {"kind": "continuous", "column": "outcome", "unit": MARKUP},
        },
        title=MARKUP,
        predictions={"column": "risk", "scale": "value"},
        decision=None,
        design={"subgroups": ["ward"]},
        criteria=[criterion("mae", id=MARKUP, at_most=0.9, rationale=f"{MARKUP}\n" * 60 + "The end")],
    )


STUDIES = {
    study.__name__: study
    for study in (
        *(current_care, regression, leak, score, fixed_rule, per_patient, rare_outcome, no_events),
        *(four_patients, continuous, time_to_event, trial, six_sites, many_levels, markup),
    )
}
