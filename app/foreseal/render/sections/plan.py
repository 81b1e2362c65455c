"""The locked plan, in words, with the model and the data that it names."""

from foreseal.render.outline import Block, Facts, Heading
from foreseal.render.reading import Reading, quoted
from foreseal.render.sections.model import describe_model
from foreseal.schema.datasets import BinaryOutcome, ContinuousOutcome, Outcome, TimeToEventOutcome
from foreseal.schema.plans import ColumnComparator, Context, Decision, PerPatient, Plan, TargetPopulation, Trial
from foreseal.schema.report import Report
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


def plan(reading: Reading) -> list[Block]:
    report, decision = reading.report, reading.report.plan.decision
    blocks: list[Block] = [Heading("Context of use"), _context(report.plan.context)]
    if decision:
        blocks += [Heading("Decision"), _decision(report, decision)]
    blocks += [
        Heading("Design and analysis"),
        Facts.of(_design(report) | _analysis(report.plan)),
    ]
    blocks += [Heading("Data"), _data(report), Heading("Model"), *describe_model(report.model, report.plan.predictions)]
    if report.comparator_model:
        blocks += [Heading("Comparator model"), *describe_model(report.comparator_model, None)]
    return blocks


def comparator(report: Report) -> str | None:
    if trial := report.plan.design.trial:
        return f"The trial's {quoted(trial.comparator_arm)} arm"
    if rival := report.comparator_model:
        return f"The model {rival.name}, version {rival.version}"
    chosen = report.plan.decision.comparator if report.plan.decision else None
    if isinstance(chosen, ColumnComparator):
        acts = "1" if chosen.cutoff is None else f"at least {exact(chosen.cutoff)}"
        return f"Current care, which acts where {quoted(chosen.column)} is {acts}"
    return in_words(chosen) if isinstance(chosen, str) else None


def horizon(report: Report) -> str | None:
    time, outcome = report.plan.design.horizon, report.data.outcome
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


def _decision(report: Report, decision: Decision) -> Facts:
    return Facts.of(
        {
            "Risk threshold": percent(decision.risk_threshold) if decision.risk_threshold else None,
            "Benefit": _amount(decision.benefit),
            "Harm": _amount(decision.harm),
            "Flag at or above": _amount(decision.flag_at_or_above),
            "Flag below": _amount(decision.flag_below),
            "Model's cutoff": _amount(decision.cutoff),
            "Rationale": decision.rationale,
            "Comparator": comparator(report),
            "Cost per patient": _amount(decision.cost),
            "Capacity": percent(decision.capacity) if decision.capacity else None,
            "Further thresholds": ", ".join(map(percent, decision.thresholds)),
        }
    )


def _design(report: Report) -> dict[str, str | None]:
    design, target = report.plan.design, report.plan.design.target_population
    return {
        "Separation claimed": f"By {', '.join(design.separation)}" if design.separation else "None",
        "Why independent": design.independence,
        "Excluded by design": ", ".join(_EXCLUDED[rule] for rule in design.exclude).capitalize(),
        "Missing values": "Rows with one are excluded and counted" if design.missing == "exclude" else "None allowed",
        "Repeated records": _RECORDS[design.records].format(unit=design.unit or "patient") if design.records else None,
        "Analysed at": horizon(report),
        "Adjusted for": ", ".join(design.adjust_for or []),
        "Intervals speak of": {"these": "These sites", "new": "Sites like these", None: None}[design.sites],
        "Subgroups": ", ".join(design.subgroups),
        "Target population": _shares(target) if target else None,
        "Sampling weights": design.weights,
        "Case-control": f"Weighted to a prevalence of {percent(design.prevalence)}" if design.prevalence else None,
        "Below the limit": {"half": "Set to half the limit", "exclude": "Excluded", None: None}[design.below_limit],
        "Trial": _trial(design.trial) if design.trial else None,
    }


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
    return {
        "Confidence": percent(plan.analysis.confidence),
        "Calibration knots": _amount(plan.analysis.calibration_knots),
        "Censoring": plan.analysis.censoring and in_words(plan.analysis.censoring),
        "Errors capped at": _amount(plan.analysis.error_cap),
        "Fold": _amount(plan.analysis.fold),
        "Reference error rates": ", ".join(map(percent, plan.analysis.reference_error)),
    }


def _data(report: Report) -> Facts:
    data = report.data
    replaced = sum(file.replaced for file in data.files)
    return Facts.of(
        {
            "Dataset": data.name,
            "Whose patient ids": data.id_namespace,
            "Outcome": f"{data.outcome.name}: {_outcome(data.outcome)}",
            "Usable columns": ", ".join(data.columns.available),
            "Replaced while blind": counted(replaced, "file") if replaced else None,
        }
    )


def _outcome(outcome: Outcome) -> str:
    if isinstance(outcome, BinaryOutcome):
        return f"an event where {quoted(outcome.column)} is {outcome.event}"
    if isinstance(outcome, ContinuousOutcome):
        return f"the value of {quoted(outcome.column)}, in {outcome.unit}"
    competing = f", a competing event where it is {' or '.join(outcome.competing)}" if outcome.competing else ""
    return (
        f"an event where {quoted(outcome.status)} is {outcome.event}{competing}, "
        f"censored where it is {outcome.censored}; {quoted(outcome.time)} is in {outcome.unit}"
    )


def _amount(amount: float | PerPatient | None) -> str | None:
    if isinstance(amount, PerPatient):
        return f"Each patient's own, from {quoted(amount.column)}"
    return None if amount is None else exact(amount)
