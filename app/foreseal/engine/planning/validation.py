"""The rules of a plan that need only documents. Each refusal names its field."""

from collections.abc import Iterator
from math import fsum

from foreseal.engine.analysis_set.predictions import scores_model
from foreseal.engine.planning.criteria_validation import check_criteria
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.errors import UnsoundPlan
from foreseal.schema.faults import in_analysis
from foreseal.schema.matching import column_key, level_key
from foreseal.schema.plans import ColumnComparator, Decision, ModelComparator, PerPatient, Plan
from foreseal.schema.predictors import Cox, External, Onnx, Predictor, Regression
from foreseal.schema.study import Study
from foreseal.settings import Limits

Faults = Iterator[tuple[str, str]]
"""Each is a field and what is wrong with it."""

_SHOWN = 10
_ROUNDING = 0.005
"""How far shares that were rounded, such as three of 0.333, may be from adding up to 1."""


def check_plan(study: Study, limits: Limits) -> None:
    """Raises UnsoundPlan, naming each faulty field, if the plan does not fit its model and dataset."""
    rules = (_columns, _predictions, _decision, _separation, _design, _groups, _trial, _analysis, _series)
    faults = [*_limits(study, limits), *(fault for rule in rules for fault in rule(study))]
    if faults:
        raise UnsoundPlan(". ".join(f"{field}: {problem}" for field, problem in faults[:_SHOWN]))
    check_criteria(study)
    for id, further in study.further.items():
        with in_analysis(id):
            _check_changes(study.plan, further.plan)
            check_plan(further, limits)


def _check_changes(plan: Plan, further: Plan) -> None:
    """What is frozen, checked and erased with a plan is the same for all its analyses."""
    for field in ("separation", "independence"):
        if getattr(further.design, field) != getattr(plan.design, field):
            raise UnsoundPlan(f"design.{field}: it is checked for the whole plan, so an analysis cannot change it")
    file, comparator = (
        further.predictions and further.predictions.file,
        further.decision and further.decision.comparator,
    )
    if file and file != (plan.predictions and plan.predictions.file):
        raise UnsoundPlan("predictions.file: a plan has one predictions file; put these in another column of that one")
    if isinstance(comparator, ModelComparator) and comparator != (plan.decision and plan.decision.comparator):
        raise UnsoundPlan("decision.comparator.model: it must be the plan's own; give another's output as a column")


def _limits(study: Study, limits: Limits) -> Faults:
    plan, target = study.plan, study.plan.design.target_population
    for field, count, limit in (
        ("criteria", len(plan.criteria), limits.criteria),
        ("decision.thresholds", len(plan.decision.thresholds) if plan.decision else 0, limits.thresholds),
        ("design.subgroups", len(plan.design.subgroups), limits.subgroup_levels),
        ("design.target_population.shares", len(target.shares) if target else 0, limits.subgroup_levels),
    ):
        if count > limit:
            yield field, f"there are {count:,}, and the limit is {limit:,}"


def _named_columns(study: Study) -> Iterator[tuple[str, str]]:
    plan, design = study.plan, study.plan.design
    if plan.predictions and plan.predictions.file is None:
        yield "predictions.column", plan.predictions.column
    if scores_model(study):
        yield from (("model", column) for column in study.model.predictor.inputs)
    if study.comparator_model:
        yield from (("decision.comparator.model", column) for column in study.comparator_model.predictor.inputs)
    for field in ("comparator", "benefit", "harm"):
        if isinstance(part := getattr(plan.decision, field, None), ColumnComparator | PerPatient):
            yield f"decision.{field}.column", part.column
    yield from (("design.subgroups", column) for column in design.subgroup_columns)
    yield from (("design.adjust_for", column) for column in design.adjust_for or [])
    if design.unit and column_key(design.unit) not in map(column_key, study.dataset.columns.ids):
        yield "design.unit", design.unit
    if design.weights:
        yield "design.weights", design.weights
    if design.target_population:
        yield "design.target_population.column", design.target_population.column
    if design.trial:
        yield "design.trial.column", design.trial.column
    if design.trial and design.trial.cluster:
        yield "design.trial.cluster", design.trial.cluster


def _columns(study: Study) -> Faults:
    available = set(map(column_key, study.dataset.columns.available))
    sealed = set(map(column_key, study.dataset.outcome.columns))
    for field, column in _named_columns(study):
        if column_key(column) in sealed:
            yield field, f"'{column}' holds the outcome, so nothing may use it"
        elif column_key(column) not in available:
            yield field, f"'{column}' is not among the dataset's usable, site and date columns"


def _predictions(study: Study) -> Faults:
    plan, continuous = study.plan, study.dataset.outcome.kind == "continuous"
    if continuous and study.recalibration:
        yield "model", "it gives a risk, but the outcome is continuous"
    if not isinstance(study.model.predictor, External):
        if plan.predictions:
            yield "predictions", "the service scores this model itself, so leave this out"
        if scores_model(study):
            yield from _fit_to_outcome(study, "model", study.model.predictor)
    elif plan.predictions is None:
        if plan.design.trial is None or plan.decision:
            yield "predictions", "an external model needs them: name their column and scale"
    elif study.recalibration and plan.predictions.scale not in ("probability", "percent"):
        yield "predictions.scale", "give the original model's risks, which the service recalibrates"
    elif continuous != (plan.predictions.scale == "value"):
        yield "predictions.scale", "'value' is the scale for a continuous outcome, and for no other"


def _fit_to_outcome(study: Study, field: str, predictor: Predictor) -> Faults:
    kind, horizon = study.dataset.outcome.kind, study.plan.design.horizon
    match predictor:
        case Cox() if kind != "time_to_event":
            yield field, "a Cox model needs a time-to-event outcome"
        case Cox() if horizon is not None and predictor.horizon != horizon:
            yield field, f"the Cox model's horizon is {predictor.horizon:g}, but design.horizon is {horizon:g}"
        case Regression(link="logit" | "probit" | "cloglog") | Onnx(event_class=str()) if kind == "continuous":
            yield field, "it gives a risk, but the outcome is continuous"


def _decision(study: Study) -> Faults:
    decision, kind = study.plan.decision, study.dataset.outcome.kind
    if decision is None:
        if AnalysisSpec(study).scale == "decision" and study.plan.design.trial is None:
            yield "decision", "predictions of 0 and 1 are judged as a decision: give a threshold and a comparator"
    elif kind == "continuous":
        for field in ("threshold", "benefit", "comparator", "combine", "cutoff", "cost", "capacity", "thresholds"):
            if getattr(decision, field) not in (None, []):
                yield f"decision.{field}", "a continuous outcome takes only flag_at_or_above or flag_below"
    else:
        yield from _flags(decision)
        yield from _cutoff(study, decision)
        yield from _comparator(study, decision)


def _flags(decision: Decision) -> Faults:
    for field in ("flag_at_or_above", "flag_below"):
        if getattr(decision, field) is not None:
            yield f"decision.{field}", "this is for a continuous outcome; give threshold, or benefit and harm"


def _cutoff(study: Study, decision: Decision) -> Faults:
    scale = AnalysisSpec(study).scale
    if decision.cutoff is None:
        if scale == "score":
            yield "decision.cutoff", "a score needs the value at which it acts"
    elif scale == "decision":
        yield "decision.cutoff", "predictions on the scale 'decision' already say when to act"
    elif scale == "probability" and not 0 < decision.cutoff < 1:
        yield "decision.cutoff", "a risk's cutoff is a probability between 0 and 1, even where predictions are percent"


def _comparator(study: Study, decision: Decision) -> Faults:
    if decision.comparator is None:
        yield "decision.comparator", "say what happens without the model: treat_all, treat_none, a column or a model"
    elif decision.combine and isinstance(decision.comparator, str):
        yield "decision.combine", "it needs a comparator that is a column or a model"
    if decision.combine and decision.capacity is not None:
        yield "decision.capacity", "with decision.combine, the model's predictions alone do not say who is acted on"
    supplied, column = study.plan.predictions, decision.comparator
    if supplied and isinstance(column, ColumnComparator) and supplied.scale != "percent" and not study.recalibration:
        acts_at = None if supplied.scale == "decision" else decision.cutoff or decision.risk_threshold
        if not supplied.file and (column_key(column.column), column.cutoff) == (column_key(supplied.column), acts_at):
            yield "decision.comparator", "it is the model's own column and cutoff, so the two can never differ"
    if study.comparator_model is None:
        return
    predictor = study.comparator_model.predictor
    if isinstance(predictor, External):
        yield "decision.comparator.model", "the service cannot score an external model; give its output as a column"
    elif decision.cutoff is None and (predictor, study.comparator_recalibration) == (
        study.model.predictor,
        study.recalibration,
    ):
        yield "decision.comparator.model", "it is the model itself, so the two can never differ"
    yield from _fit_to_outcome(study, "decision.comparator.model", predictor)


def _separation(study: Study) -> Faults:
    design, development, columns = study.plan.design, study.model.development, study.dataset.columns
    if development is None:
        if design.separation:
            yield "design.separation", "it cannot be checked, since the model has no development list"
    else:
        for claim, field in (("site", "site"), ("time", "date")):
            if claim in design.separation and not (getattr(development, field) and getattr(columns, field)):
                yield "design.separation", f"'{claim}' needs development.{field} and the dataset's columns.{field}"
    if "after_outcome" in design.exclude and not (columns.date and getattr(study.dataset.outcome, "date", None)):
        yield "design.exclude", "'after_outcome' needs the dataset's columns.date and outcome.date"


def _design(study: Study) -> Faults:
    design, kind = study.plan.design, study.dataset.outcome.kind
    for field, needed in (("horizon", "time_to_event"), ("prevalence", "binary"), ("below_limit", "continuous")):
        if getattr(design, field) is not None and kind != needed:
            yield f"design.{field}", f"this is for a {needed} outcome, and the dataset's is {kind}"
    if kind == "time_to_event" and design.horizon is None:
        yield "design.horizon", "a time-to-event outcome needs the time at which risk is judged"
    if design.lead_time:
        if kind != "binary" or not (study.dataset.columns.date and getattr(study.dataset.outcome, "date", None)):
            yield "design.lead_time", "it needs a binary outcome, with the dataset's columns.date and outcome.date"
        elif study.plan.decision is None:
            yield "design.lead_time", "it needs a decision, since it says when acting is too late"
        if design.records == "mean":
            yield "design.records", "with a lead time, only patients with the event lose rows from a mean; use 'max'"
    if design.unit and design.records in (None, "all", "equal"):
        yield "design.unit", "it has no effect unless design.records is first, last, max or mean"
    if design.sites and not study.dataset.columns.site:
        yield "design.sites", "it needs the dataset's columns.site"
    if design.adjust_for and design.missing == "refuse" and not AnalysisSpec(study).adjusts_for_censoring:
        yield "design.adjust_for", "it has no effect unless design.missing is 'exclude' or censoring is adjusted for"
    if design.adjust_for and len(set(map(column_key, design.adjust_for))) < len(design.adjust_for):
        yield "design.adjust_for", "a column is named twice"


def _groups(study: Study) -> Faults:
    design = study.plan.design
    groups = list(map(column_key, design.subgroup_columns))
    if len(set(groups)) < len(groups):
        yield "design.subgroups", "a column is named twice"
    if target := design.target_population:
        if len(set(map(level_key, target.shares))) < len(target.shares):
            yield "design.target_population.shares", "a level is named twice"
        if abs((total := fsum(target.shares.values())) - 1) > _ROUNDING:
            yield "design.target_population.shares", f"they add up to {total:g}, not 1"


def _trial(study: Study) -> Faults:
    design = study.plan.design
    if (trial := design.trial) is None:
        return
    if level_key(trial.model_arm) == level_key(trial.comparator_arm):
        yield "design.trial", "model_arm and comparator_arm are the same level"
    if trial.cluster and column_key(trial.cluster) == column_key(trial.column):
        yield "design.trial.cluster", "it is the column of the arms, which would leave one cluster in each"


def _analysis(study: Study) -> Faults:
    plan, kind = study.plan, study.dataset.outcome.kind
    scale = AnalysisSpec(study).scale
    if plan.analysis.calibration_knots and scale not in ("probability", "score"):
        yield "analysis.calibration_knots", "only risks and scores have a calibration curve"
    for field in ("fold", "error_cap"):
        if getattr(plan.analysis, field) and scale != "value":
            yield f"analysis.{field}", "this is for predictions of a continuous outcome"
    if plan.analysis.censoring and kind != "time_to_event":
        yield "analysis.censoring", f"this is for a time_to_event outcome, and the dataset's is {kind}"
    if plan.analysis.reference_error and not (kind == "binary" and plan.decision):
        yield "analysis.reference_error", "this is for decisions about a binary outcome"


def _series(study: Study) -> Faults:
    plan, stages, attempts = study.plan, study.plan.analysis.stages, study.dataset.attempts
    if stages and attempts:
        yield "analysis.stages", "the dataset allows attempts, and a staged plan must be the only one on its patients"
    if stages and plan.predictions and plan.predictions.file:
        yield "predictions.file", "a staged plan's predictions come with each batch: name a usable column"
    for criterion in plan.criteria if stages or attempts else []:
        if criterion.rule == "point":
            design = "stages" if stages else "attempts"
            yield "criteria", f"'{criterion.id}' has the rule 'point', which cannot allow for {design}; use 'interval'"
