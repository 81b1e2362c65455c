"""Takes a small table through the blind half of the engine and the assembly, by way of the stored forms."""

from dataclasses import dataclass

import numpy as np

from foreseal.engine.analysis.join_outcomes import join_outcomes
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.predictions import score
from foreseal.engine.analysis_set.selection import select
from foreseal.engine.planning.validation import check_plan
from foreseal.schema.study import Study
from foreseal.tables import OutcomeIndex, Table, read_cohort, read_predictions
from foreseal.tables.outcome_values import OutcomeValues
from tests.tables.files import BINARY, LIMITS, csv_of, source

CONTINUOUS = {"name": "level", "kind": "continuous", "column": "outcome", "unit": "mg/L"}
SURVIVAL = {
    "name": "relapse",
    "kind": "time_to_event",
    "time": "time",
    "status": "status",
    "event": "1",
    "censored": "0",
    "competing": ["2"],
    "unit": "years",
}
EXTERNAL = {"kind": "external", "sha256": "a" * 64}
CONTEXT = dict.fromkeys(("target", "population", "prediction_time", "horizon", "unit_of_analysis", "action"), "Said")
TRIAL = {"column": "arm", "model_arm": "model", "comparator_arm": "usual", "randomised": True, "better": "lower"}


def criterion(metric="net_benefit", **fields):
    return {"id": metric, "metric": metric, "rule": "point", "rationale": "Agreed", **(fields or {"at_least": 0.01})}


def decision(**fields):
    return {"threshold": 0.2, "comparator": "treat_all", "rationale": "Agreed", **fields}


AS_VALUES = {
    "outcome": CONTINUOUS,
    "predictions": {"column": "risk", "scale": "value"},
    "decision": None,
    "criteria": [criterion("mae", at_most=1)],
}
AS_TRIAL = {"predictions": None, "decision": None, "criteria": [criterion("risk_difference", at_most=0)]}


def study_of(
    usable=("risk",),
    *,
    outcome=BINARY,
    columns=None,
    predictor=EXTERNAL,
    rival=None,
    development=None,
    design=None,
    reference="follow_up",
    smallest=1,
    **plan,
):
    standard = {"kind": reference, "description": "As recorded", "independent_of_model": True}
    return Study(
        plan={
            "title": "Test",
            "model": "m",
            "dataset": "d",
            "context": {**CONTEXT, "reference_standard": standard},
            "predictions": {"column": "risk", "scale": "probability"} if predictor is EXTERNAL else None,
            "decision": decision(comparator={"model": "r"}) if rival else decision(),
            "design": {"separation": [], "independence": "Another hospital", **(design or {})},
            "criteria": [criterion()],
            **plan,
        },
        model={"name": "Sepsis", "version": "2", "predictor": predictor, "development": development},
        comparator_model=rival and {"name": "Older", "version": "1", "predictor": rival},
        dataset={
            "name": "d",
            "id_namespace": "n",
            "min_group_size": smallest,
            "columns": {"patient_id": "patient_id", "usable": list(usable), **(columns or {})},
            "outcome": outcome,
        },
    )


@dataclass
class Run:
    study: Study
    blind_set: BlindAnalysisSet
    values: OutcomeValues

    @property
    def analysed(self):
        return join_outcomes(self.study, self.blind_set, self.values)

    def column(self, name):
        return self.analysed.rows[name].to_list()

    @property
    def excluded(self):
        return {exclusion.reason: exclusion.rows for exclusion in self.analysed.sample.excluded}


def run(data, *, removed=None, supplied=None, limits=LIMITS, **parts):
    data = {"patient_id": range(len(next(iter(data.values())))), **data}
    study = study_of([name for name in data if name not in ("patient_id", "outcome", "time", "status", "on")], **parts)
    check_plan(study, limits)
    cohort = read_cohort(source(csv_of(data)), study.dataset, limits)
    table = Table.from_bytes(cohort.table.to_bytes(), "the cohort")
    predictions = supplied and read_predictions(source(csv_of(supplied)), study.dataset, "risk", limits)
    masks = {reason: np.array(mask, dtype=bool) for reason, mask in (removed or {}).items()}
    index = OutcomeIndex.from_bytes(cohort.outcomes.index.to_bytes())
    blind_set = select(study, table, score(study, table, predictions, {}, limits), index, masks, limits)
    values = OutcomeValues.from_bytes(cohort.outcomes.values.to_bytes())
    return Run(study, BlindAnalysisSet.from_bytes(blind_set.to_bytes()), values)
