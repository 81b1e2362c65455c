"""Studies and simulated rows for tests of the numbers, built without a server."""

import numpy as np
import polars as pl
from scipy.special import expit

from foreseal.engine.analysis.results import analyse
from foreseal.engine.rows import GROUP, Analysed
from foreseal.schema.results import SampleSummary
from foreseal.schema.study import Study

OUTCOMES = {
    "event": {"kind": "binary", "column": "y", "event": "1"},
    "value": {"kind": "continuous", "column": "y", "unit": "mg/L"},
    "time": {"kind": "time_to_event", "time": "t", "status": "s", "event": "1", "censored": "0", "unit": "years"},
}
TYPES = {"patient": pl.UInt32, "cluster": pl.UInt32, "event": pl.Boolean, "arm": pl.Boolean, "status": pl.UInt8}
TYPES["adjust:frail"] = pl.UInt32
TRIAL = {"column": "arm", "model_arm": "guided", "comparator_arm": "usual", "randomised": True, "better": "lower"}
CARE = {"column": "care"}


def criterion(metric, rule="point", **fields):
    return {"id": metric, "metric": metric, "rule": rule, "rationale": "Agreed", **fields}


def study(outcome="event", scale="probability", decision=None, criteria=None, analysis=None, least=10, **design):
    """A study of an external model. `outcome` is the column that holds the outcome: event, value or time."""
    words = dict.fromkeys(("target", "population", "prediction_time", "horizon", "unit_of_analysis", "action"), "Said")
    reference = {"kind": "follow_up", "description": "Said", "independent_of_model": True}
    fallback = ("mae" if scale else "mean_difference") if outcome == "value" else "prevalence"
    plan = {
        "title": "A test",
        "model": "model",
        "dataset": "dataset",
        "context": {**words, "reference_standard": reference},
        "predictions": scale and {"column": "prediction", "scale": scale},
        "decision": decision and {"rationale": "Agreed", **decision},
        "design": {"separation": [], "independence": "Simulated", **design},
        "analysis": analysis or {},
        "criteria": criteria or [criterion(fallback, at_most=0.5)],
    }
    dataset = {
        "name": "cohort",
        "id_namespace": "simulated",
        "min_group_size": least,
        "columns": {"patient_id": "id", "usable": [], "site": "site"},
        "outcome": {"name": "outcome", **OUTCOMES[outcome]},
    }
    model = {"name": "model", "version": "1", "predictor": {"kind": "external", "sha256": "0" * 64}}
    return Study.model_validate({"plan": plan, "model": model, "dataset": dataset})


def frame(groups=None, site=None, **columns):
    """Rows as the engine receives them. Each is a patient of its own unless `patient` is given."""
    columns.setdefault("patient", np.arange(len(next(iter(columns.values())))))
    series = [pl.Series(name, np.asarray(values)).cast(TYPES.get(name, pl.Float64)) for name, values in columns.items()]
    if site is not None:
        names = [f"S{code:03}" for code in range(np.max(site) + 1)]
        series.append(pl.Series("site", names, pl.Enum(names)).gather(site))
    for name, levels in (groups or {}).items():
        series.append(pl.Series(GROUP + name, list(levels), pl.Enum(sorted(set(levels) - {None}))))
    return pl.DataFrame(series)


class Found:
    """Findings, with results by name."""

    def __init__(self, plan, rows, unobserved=None):
        whole = None
        if unobserved is not None:
            whole = pl.concat([rows.with_columns(missing=False), unobserved.with_columns(missing=True)], how="diagonal")
        summary = SampleSummary(rows=len(rows), patients=0, excluded=[], cohort_rows=len(rows), cohort_patients=0)
        self.findings = analyse(plan, Analysed(rows, whole, summary))
        self.curves = self.findings.curves

    def result(self, metric, threshold=None, level=None):
        return next(
            result
            for result in self.findings.results
            if result.metric == metric
            and threshold in (None, result.threshold)
            and level == (result.subgroup and result.subgroup.level)
        )

    def __getitem__(self, metric):
        return self.result(metric).estimate

    def limits(self, metric):
        return self.result(metric).lower, self.result(metric).upper

    def status(self, name):
        return next(judged.status for judged in self.findings.criteria if judged.id == name)

    def sensitivity_analysis(self, kind):
        return next(analysis for analysis in self.findings.sensitivity_analyses if analysis.kind == kind)


def binary(n, seed=0):
    """Columns of a cohort with calibrated risks, and current care that follows them loosely."""
    random = np.random.default_rng(seed)
    x = random.normal(-1.2, 1.3, n)
    return {
        "prediction": expit(x),
        "event": random.random(n) < expit(x),
        "comparator": x + random.normal(0, 1.5, n) > -1,
    }


def survival(n, seed=0):
    """The same at a horizon of 5, with competing events, censoring and tied times."""
    random = np.random.default_rng([seed, 1])
    columns = binary(n, seed)
    event = columns.pop("event")
    competing = ~event & (random.random(n) < 0.15)
    ends = np.where(event | competing, random.uniform(0, 5, n), random.uniform(5.1, 12, n)).round(1)
    censored = random.uniform(0, 12, n).round(1)
    return {**columns, "time": np.minimum(ends, censored), "status": (ends <= censored) * (event + 2 * competing)}


def continuous(n, seed=0):
    random = np.random.default_rng(seed)
    prediction = random.lognormal(2, 0.5, n)
    return {"prediction": prediction, "value": prediction * random.lognormal(0, 0.3, n)}
