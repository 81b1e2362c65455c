"""What the blind rows already show that no outcomes can change. A staged plan's later patients still may."""

from collections.abc import Iterator

from foreseal.engine.analysis.baseline import BEATS_TREAT_ALL, BEATS_TREAT_NONE, BETTER_THAN_CHANCE
from foreseal.engine.analysis.samples import AnalysisSet
from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.engine.analysis_set.counting import count_patients
from foreseal.engine.analysis_set.covariates import actions
from foreseal.engine.analysis_set.final_rows import blind_rows
from foreseal.engine.planning.size_warnings import beyond_reach, fewest_patients
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.study import Study
from foreseal.wording import counted

_NEEDS_ACTION = {"sensitivity": True, "ppv": True, "specificity": False, "npv": False}
"""Whether the model must act on someone, or leave someone alone, for the metric to be above 0."""


def unreachable_baseline(study: Study, blind_set: BlindAnalysisSet) -> list[str]:
    """The ids of the baseline's tests that cannot be met."""
    if study.plan.analysis.stages or "prediction" not in blind_set.rows.columns:
        return []
    spec, predictions = AnalysisSpec(study), blind_set.rows["prediction"]
    always = _sole_action(spec, blind_set, spec.threshold)
    constant = predictions.min() == predictions.max()
    unmet = {BETTER_THAN_CHANCE: constant, BEATS_TREAT_ALL: always is True, BEATS_TREAT_NONE: always is False}
    return [id for id, certain in unmet.items() if certain]


def unreachable_criteria(study: Study, blind_set: BlindAnalysisSet) -> Iterator[str]:
    """A sentence for each criterion that cannot be met, in any of the plan's analyses."""
    if study.plan.analysis.stages:
        return
    spec = AnalysisSpec(study)
    scoped = any(each.scope for each in study.plan.criteria)
    cohort = AnalysisSet(spec, blind_rows(study, blind_set), None) if scoped else None
    everyone = count_patients(blind_set.rows["patient"])
    for criterion in study.plan.criteria:
        cannot = f"The criterion '{criterion.id}' cannot be met, since"
        patients = fewest_patients(cohort, criterion) if cohort and criterion.scope else everyone
        needed = None if criterion.contrast or (criterion.at_least or 0) <= 0 else _NEEDS_ACTION.get(criterion.metric)
        if criterion.rule == "interval" and patients and beyond_reach(spec, criterion, patients):
            yield f"{cannot} no interval from {counted(patients, 'patient')} can clear its bound."
        elif needed is not None and _sole_action(spec, blind_set, spec.threshold_of(criterion)) is (not needed):
            yield f"{cannot} the model acts on {'no' if needed else 'every'} patient."
    for id, further in study.further.items():
        yield from unreachable_criteria(further, blind_set.further[id])


def _sole_action(spec: AnalysisSpec, blind_set: BlindAnalysisSet, threshold: float | None) -> bool | None:
    """True if the model acts in every row, and False if in none."""
    acts = actions(spec, blind_set.rows, threshold).get("model")
    if acts is None:
        return None
    return False if not acts.any() else True if acts.all() and not spec.plan.design.lead_time else None
