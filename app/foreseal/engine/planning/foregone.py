"""What the blind rows already show that no outcomes can change. A staged plan's later patients still may."""

from collections.abc import Iterator

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.counting import count_patients
from foreseal.engine.analysis_set.covariates import actions
from foreseal.engine.planning.size_warnings import beyond_reach
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.study import Study
from foreseal.wording import counted

_NEEDS_ACTION = {"sensitivity": True, "ppv": True, "specificity": False, "npv": False}
"""Whether the model must act on someone, or leave someone alone, for the metric to be above 0."""


def has_constant_predictions(study: Study, blind_set: BlindAnalysisSet) -> bool:
    predictions = blind_set.rows.get_column("prediction", default=None)
    return not study.plan.analysis.stages and predictions is not None and predictions.min() == predictions.max()


def unreachable_criteria(study: Study, blind_set: BlindAnalysisSet) -> Iterator[str]:
    """A sentence for each criterion on the whole cohort that cannot be met."""
    if study.plan.analysis.stages:
        return
    spec, rows, design = AnalysisSpec(study), blind_set.rows, study.plan.design
    as_they_are = design.records not in ("max", "mean") and not design.lead_time
    patients = count_patients(rows["patient"])
    for criterion in (each for each in study.plan.criteria if each.scope is None):
        cannot = f"The criterion '{criterion.id}' cannot be met, since"
        if criterion.rule == "interval" and beyond_reach(spec, criterion, patients):
            yield f"{cannot} no interval from {counted(patients, 'patient')} can clear its bound."
        elif criterion.metric in _NEEDS_ACTION and (criterion.at_least or 0) > 0 and as_they_are:
            needed = _NEEDS_ACTION[criterion.metric]
            if not (actions(spec, rows, spec.threshold_of(criterion))["model"] == needed).any():
                yield f"{cannot} the model acts on {'no' if needed else 'every'} patient."
