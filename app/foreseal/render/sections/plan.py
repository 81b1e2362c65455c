"""The locked plan, in words, with the model and the data that it names."""

from dataclasses import dataclass, replace
from typing import Self

from foreseal.render.outline import Block, Facts, Heading
from foreseal.render.reading import Reading, quoted
from foreseal.render.sections.model import describe_model, describe_predictions
from foreseal.schema.datasets import BinaryOutcome, ContinuousOutcome, Outcome, TimeToEventOutcome, event_levels
from foreseal.schema.plans import (
    Bands,
    ColumnComparator,
    Context,
    Decision,
    FurtherAnalysis,
    ModelComparator,
    PerPatient,
    Plan,
    TargetPopulation,
    Trial,
)
from foreseal.schema.report import FrozenModel, Report, SealedData
from foreseal.wording import counted, exact, in_words, percent

_RECORDS = {
    "all": "Every row counts; the patient is the independent unit",
    "equal": "Every row counts, and each patient weighs the same",
    "first": "The first row of each {unit}",
    "last": "The last row of each {unit}",
    "max": "The highest prediction of each {unit}",
    "mean": "The mean prediction of each {unit}",
}
_EXCLUDED = {
    "development": "patients in the development list",
    "exposed": "patients whose outcome was already unblinded",
    "after_outcome": "rows dated after their outcome",
}


_COMBINED = {
    "or": "It acts where the model or the comparator would",
    "and": "It acts only where both the model and the comparator would",
}


@dataclass(frozen=True)
class Planned:
    """A plan with what it names. All of it is known before unblinding."""

    plan: Plan
    model: FrozenModel
    comparator_model: FrozenModel | None
    data: SealedData

    @classmethod
    def of(cls, report: Report) -> Self:
        return cls(report.plan, report.model, report.comparator_model, report.data)


def plan(reading: Reading) -> list[Block]:
    return describe_plan(Planned.of(reading.report))


def changes(planned: Planned, analysis: FurtherAnalysis) -> Facts:
    """What a further analysis does differently."""

    def facts(of: Planned) -> dict[str, str | None]:
        decided = dict(_decision(of, of.plan.decision).pairs) if of.plan.decision else {}
        return {"Predictions": describe_predictions(of.plan.predictions), **decided, **_design(of)}

    before, after = facts(planned), facts(replace(planned, plan=planned.plan.varied(analysis)))
    differing = [name for name in before | after if (before.get(name) or None) != (after.get(name) or None)]
    return Facts.of({name: after.get(name) or "None" for name in differing} or {"Changes": "None"})


def describe_plan(planned: Planned) -> list[Block]:
    decision = planned.plan.decision
    blocks: list[Block] = [Heading("Context of use"), _context(planned.plan.context)]
    if decision:
        blocks += [Heading("Decision"), _decision(planned, decision)]
    blocks += [
        Heading("Design and analysis"),
        Facts.of(_design(planned) | _analysis(planned.plan)),
    ]
    blocks += [
        Heading("Data"),
        _data(planned),
        Heading("Model"),
        *describe_model(planned.model, planned.plan.predictions),
    ]
    if planned.comparator_model:
        blocks += [Heading("Comparator model"), *describe_model(planned.comparator_model, None)]
    return blocks


def comparator(planned: Planned) -> str | None:
    if trial := planned.plan.design.trial:
        return f"The trial's {quoted(trial.comparator_arm)} arm"
    chosen = planned.plan.decision.comparator if planned.plan.decision else None
    if isinstance(chosen, ModelComparator) and (rival := planned.comparator_model):
        acts = "" if chosen.cutoff is None else f", which acts at a risk of {exact(chosen.cutoff)}"
        return f"The model {rival.name}, version {rival.version}{acts}"
    if isinstance(chosen, ColumnComparator):
        acts = "1" if chosen.cutoff is None else f"at least {exact(chosen.cutoff)}"
        return f"Current care, which acts where {quoted(chosen.column)} is {acts}"
    return in_words(chosen) if isinstance(chosen, str) else None


def horizon(planned: Planned) -> str | None:
    time, outcome = planned.plan.design.horizon, planned.data.outcome
    return f"{exact(time)} {outcome.unit}" if time and isinstance(outcome, TimeToEventOutcome) else None


def _context(context: Context) -> Facts:
    reference = context.reference_standard
    independence = "independent of the model" if reference.independent_of_model else "not independent of the model"
    return Facts.of(
        {
            "Question": context.question,
            "Target": context.target,
            "Population": context.population,
            "Setting": context.setting,
            "Prediction time": context.prediction_time,
            "Horizon": context.horizon,
            "Unit of analysis": context.unit_of_analysis,
            "Action": context.action,
            "Reference standard": reference.description,
            "Kind of reference": f"{in_words(reference.kind)}, {independence}",
            "Care during follow-up": context.care_during_follow_up,
            "Model risk": context.model_risk,
        }
    )


def _decision(planned: Planned, decision: Decision) -> Facts:
    return Facts.of(
        {
            "Risk threshold": percent(decision.risk_threshold) if decision.risk_threshold else None,
            "Benefit": _amount(decision.benefit),
            "Harm": _amount(decision.harm),
            "Flag at or above": _amount(decision.flag_at_or_above),
            "Flag below": _amount(decision.flag_below),
            "Model's cutoff": _amount(decision.cutoff),
            "Rationale": decision.rationale,
            "Comparator": comparator(planned),
            "Combined rule": _COMBINED[decision.combine] if decision.combine else None,
            "Cost per patient": _amount(decision.cost),
            "Capacity": percent(decision.capacity) if decision.capacity else None,
            "Further thresholds": ", ".join(map(percent, decision.thresholds)),
        }
    )


def _design(planned: Planned) -> dict[str, str | None]:
    design, target = planned.plan.design, planned.plan.design.target_population
    return {
        "Separation claimed": f"By {', '.join(design.separation)}" if design.separation else "None",
        "Why independent": design.independence,
        "Excluded by design": ", ".join(_EXCLUDED[rule] for rule in design.exclude).capitalize(),
        "Missing values": "Rows with one are excluded and counted" if design.missing == "exclude" else "None allowed",
        "Repeated records": _RECORDS[design.records].format(unit=design.unit or "patient") if design.records else None,
        "Analysed at": horizon(planned),
        "Adjusted for": ", ".join(design.adjust_for or []),
        "Intervals speak of": {"these": "These sites", "new": "Sites like these", None: None}[design.sites],
        "Lead time": f"{exact(lead.total_seconds() / 60)} minutes or more" if (lead := design.least_warning) else None,
        "Subgroups": ", ".join(map(_grouping, design.subgroups)),
        "Target population": _shares(target) if target else None,
        "Sampling weights": design.weights,
        "Case-control": f"Weighted to a prevalence of {percent(design.prevalence)}" if design.prevalence else None,
        "Below the limit": {"half": "Set to half the limit", "exclude": "Excluded", None: None}[design.below_limit],
        "Trial": _trial(design.trial) if design.trial else None,
    }


def _grouping(grouping: str | Bands) -> str:
    return (
        grouping if isinstance(grouping, str) else f"{grouping.column} (cut at {'; '.join(map(exact, grouping.cuts))})"
    )


def _shares(target: TargetPopulation) -> str:
    return f"By {target.column}: " + ", ".join(f"{level} {percent(share)}" for level, share in target.shares.items())


def _trial(trial: Trial) -> str:
    assigned = ("Randomised" if trial.randomised else "Not randomised") + (
        f", in clusters by {trial.cluster}" if trial.cluster else ""
    )
    return (
        f"{assigned}. The column {quoted(trial.column)} is {quoted(trial.model_arm)} in the model's arm and "
        f"{quoted(trial.comparator_arm)} in the comparator's. {trial.better.capitalize()} is better."
    )


def _analysis(plan: Plan) -> dict[str, str | None]:
    stages = plan.analysis.stages
    return {
        "Confidence": percent(plan.analysis.confidence),
        "Stages": f"Up to {stages.looks} looks, as up to {stages.patients:,} patients come" if stages else None,
        "Calibration knots": _amount(plan.analysis.calibration_knots),
        "Censoring": plan.analysis.censoring and in_words(plan.analysis.censoring),
        "Errors capped at": _amount(plan.analysis.error_cap),
        "Fold": _amount(plan.analysis.fold),
        "Reference error rates": ", ".join(map(percent, plan.analysis.reference_error)),
    }


def _data(planned: Planned) -> Facts:
    data = planned.data
    replaced = sum(file.replaced for file in data.files)
    return Facts.of(
        {
            "Dataset": data.name,
            "Whose patient ids": data.id_namespace,
            "Outcome": f"{data.outcome.name}: {_outcome(data.outcome)}",
            "Usable columns": ", ".join(data.columns.available),
            "Trial": f"Declared, with its arms in {quoted(trial.column)}" if (trial := data.columns.trial) else None,
            "Attempts": f"Up to {data.attempts}, which share the error rate" if data.attempts else None,
            "Replaced while blind": counted(replaced, "file") if replaced else None,
        }
    )


def _outcome(outcome: Outcome) -> str:
    if isinstance(outcome, BinaryOutcome):
        return f"an event where {quoted(outcome.column)} is {' or '.join(event_levels(outcome))}"
    if isinstance(outcome, ContinuousOutcome):
        return f"the value of {quoted(outcome.column)}, in {outcome.unit}"
    competing = f", a competing event where it is {' or '.join(outcome.competing)}" if outcome.competing else ""
    return (
        f"an event where {quoted(outcome.status)} is {' or '.join(event_levels(outcome))}{competing}, "
        f"censored where it is {outcome.censored}; {quoted(outcome.time)} is in {outcome.unit}"
    )


def _amount(amount: float | PerPatient | None) -> str | None:
    if isinstance(amount, PerPatient):
        return f"Each patient's own, from {quoted(amount.column)}"
    return None if amount is None else exact(amount)
