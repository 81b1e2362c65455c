"""The limits of a claim: what the study did not test, or tested only weakly."""

from collections.abc import Iterator

from foreseal.approval.harmful_decisions import harm_in_words
from foreseal.engine.analysis_set.covariates import describe_covariates
from foreseal.engine.spec import AnalysisSpec
from foreseal.schema.criteria import EveryLevel
from foreseal.schema.findings import Findings
from foreseal.schema.matching import column_key
from foreseal.schema.plans import ReferenceKind
from foreseal.schema.report import Blinding, Check, Look
from foreseal.schema.results import ClaimKind, SampleSummary
from foreseal.schema.study import Study
from foreseal.wording import counted, exact, listed, percent

_FEW = 100
"""The usual rule of thumb for a validation asks for 100 events and 100 non-events."""

_SEPARATION_CHECKS = {"patient": "patient_overlap", "site": "site_overlap", "time": "temporal_order"}
_REFERENCES: dict[ReferenceKind, str] = {
    "tissue": "A tissue reference covers only those who were sampled, and a sample can miss disease.",
    "adjudication": "An adjudicated reference is a judgement; it cannot show an error that model and panel share.",
    "follow_up": "Follow-up shows what happened under the care that was given, and misses events that went unrecorded.",
    "measurement": "The reference is a measurement, whose own error is counted here as the model's.",
    "registry_code": "Registry codes show what was recorded, which can differ from what happened.",
    "management_decision": "The reference is what clinicians decided, not what was true of the patient.",
}


class Grave(str):
    """A limit that could overturn the claim, as against one that most studies share."""


def unchecked_separation(study: Study, integrity: list[Check]) -> list[str]:
    """The separations from development data that the plan claims, but that no check could test."""
    checked = {check.check for check in integrity if check.status != "not_checked"}
    return [claim for claim in dict.fromkeys(study.plan.design.separation) if _SEPARATION_CHECKS[claim] not in checked]


def standing_limits(blinding: Blinding, look: Look, *, restored: bool) -> Iterator[str]:
    """What bears on every claim of the report."""
    if not (blinding.outcomes_after_plan or blinding.separate_custodian):
        yield Grave("Blindness is self-declared: the plan's author uploaded the outcomes before fixing the plan.")
    rivals = look.rivals or 1
    shared = (
        f"{rivals:,} models shared the error rate, and each criterion's confidence was raised to allow for that."
        if rivals > 1
        else "This 1 model had the whole error rate."
    )
    if attempt := look.attempt:
        shared = f"It was attempt {attempt.number} of {attempt.of} at this holdout, and they share the error rate."
    if (stage := look.stage) and not stage.last:
        yield (
            f"The study stopped early, at {stage.patients[-1]:,} of {counted(stage.planned, 'patient')}. "
            "The criteria's intervals allow for that, but estimates from a study that stops early tend to be extreme."
        )
    if attempt and attempt.number > 1:
        yield "The criteria's intervals allow for the earlier attempts, but the estimates tend to flatter the model."
    plans = f"{counted(look.plans, 'plan')} written for these patients and this outcome"
    yield f"This is look {look.number} of {'a staged study, with ' if look.stage else ''}{plans}. {shared}"
    if restored:
        yield Grave("The service's database was once restored from an older copy, so earlier looks may be unrecorded.")


def limits_of(
    kind: ClaimKind, study: Study, findings: Findings, sample: SampleSummary, integrity: list[Check]
) -> Iterator[str]:
    """The limits of one claim, as sentences. Those that could overturn it are `Grave`."""
    if kind == "modelled_utility":
        yield from _decisions(study, findings, sample)
    if kind == "clinical_validity" and findings.harms:
        yield Grave(harm_in_words(findings.harms[0]))
    if kind == "demonstrated_benefit":
        yield "The trial tested the model together with the care that followed from it, not the model alone."
        yield "It does not show the same benefit at other sites, in later periods or on other outcomes."
    else:
        yield from _transport(study, integrity)
        yield from _care(study)
    yield from _independence(study, integrity)
    yield _REFERENCES[study.plan.context.reference_standard.kind]
    yield from _sample(study, sample)
    yield from _assumptions(kind, study, findings, sample)
    yield from _missing(kind, findings)
    yield from _failing_sites(kind, findings)


def _transport(study: Study, integrity: list[Check]) -> Iterator[str]:
    passed = {check.check for check in integrity if check.status == "passed"}
    if "site_overlap" in passed:
        yield "The sites differ from those of development, but other sites than these were not tested."
    else:
        yield "It was not shown that the model holds at other sites than those it was developed at."
    if "temporal_order" in passed:
        yield "The data is later than the development data, but performance can drift in later periods still."
    else:
        yield "It was not shown that the model holds in later periods than those it was developed on."


def _independence(study: Study, integrity: list[Check]) -> Iterator[str]:
    if claimed := unchecked_separation(study, integrity):
        yield Grave(f"The plan claims separation from development by {listed(claimed)}, but that could not be checked.")
    elif not study.plan.design.separation:
        yield "Independence from the development data is the author's statement; the plan claims no checked separation."
    if unchecked := [check.check.replace("_", " ") for check in integrity if check.status == "not_checked"]:
        yield f"For want of their inputs, these were not checked: {listed(unchecked)}."
    if study.plan.predictions:
        yield "The predictions were supplied; the service cannot confirm that the registered model made them."


def _care(study: Study) -> Iterator[str]:
    context = study.plan.context
    if context.care_during_follow_up:
        yield f"Care during follow-up may have changed outcomes. The plan says: {context.care_during_follow_up}"
    elif context.reference_standard.kind == "follow_up" or study.dataset.outcome.kind == "time_to_event":
        yield "The plan does not describe care during follow-up, which may have prevented events that were predicted."


def _decisions(study: Study, findings: Findings, sample: SampleSummary) -> Iterator[str]:
    decision = study.plan.decision
    assert decision is not None
    yield "The gain is modelled: it assumes that clinicians act as the model says, with the stated benefit and harm."
    if decision.comparator in ("treat_all", "treat_none"):
        whom = "everyone" if decision.comparator == "treat_all" else "no one"
        yield f"The comparator is treating {whom}, which is weak: current care may do better than that."
    overall = {(r.metric, r.threshold): r.estimate for r in findings.results if r.subgroup is None}
    best = overall.get(("delta_net_benefit_best", decision.risk_threshold))
    if best is not None and best <= 0:
        yield Grave("At the plan's threshold, the comparator, treating all or treating none did at least as well.")
    ranking = next((each for each in findings.results if each.metric == "auroc_comparator" and not each.subgroup), None)
    if ranking and ranking.lower is not None and ranking.lower <= 0.5:
        yield Grave(
            "The comparator is not shown to be better than chance, as if its column did not belong to the rows."
        )
    acted = overall.get(("action_rate", decision.risk_threshold))
    if decision.capacity is not None and acted is not None and acted > decision.capacity:
        yield Grave(
            f"The model would act on {acted:.1%} of rows, and the plan has capacity for {percent(decision.capacity)}. "
            "Only net benefit at capacity allows for that; the comparisons do not."
        )
    changed = overall.get(("decisions_changed", decision.risk_threshold))
    if changed is not None and (patients := round(changed * sample.patients)) < _FEW:
        yield f"The comparison rests on few changed decisions: those of about {counted(patients, 'patient')}."


def _sample(study: Study, sample: SampleSummary) -> Iterator[str]:
    if sample.events is None:
        if sample.patients < _FEW:
            yield f"With only {counted(sample.patients, 'patient')}, large but rare errors may have gone unseen."
    elif sample.events < _FEW:
        yield f"There were few events ({sample.events:,}), so the estimates are unstable."
    elif sample.patients_with_event is not None and sample.patients_with_event < _FEW:
        yield f"The events were those of few patients ({sample.patients_with_event}), so the estimates are unstable."
    elif sample.rows - sample.events < _FEW:
        yield f"There were few rows without the event ({sample.rows - sample.events:,}), so the estimates are unstable."
    if excluded := sum(exclusion.rows for exclusion in sample.excluded):
        limit = f"The claim does not cover the {counted(excluded, 'row')} of {sample.cohort_rows:,} that were left out."
        # The analyst writes the development list, and could put awkward patients on it.
        listed_by_author = sum(each.rows for each in sample.excluded if each.reason == "development")
        yield Grave(limit) if max(2 * excluded, 10 * listed_by_author) > sample.cohort_rows else limit
    if emptied := [f"{each.column} '{each.level}'" for each in sample.emptied or []]:
        yield Grave(f"Exclusions left no one from {listed(emptied)}, so the results do not describe them.")
    every = {column_key(each.subgroup.column) for each in study.plan.criteria if isinstance(each.subgroup, EveryLevel)}
    for hidden in sample.hidden_levels:
        if column_key(hidden.column) in every:
            yield f"'{hidden.column}' has {counted(hidden.levels, 'level')} too small for any criterion to be judged."
    if sample.rows > sample.patients and study.plan.design.records != "equal":
        yield "The figures describe rows, not patients: a patient with more rows counts for more."
    if prevalence := study.plan.design.prevalence:
        yield f"Results are weighted to a prevalence of {prevalence:g}, which was stated, not measured."
    if target := study.plan.design.target_population:
        yield f"Results are weighted to the target population by '{target.column}' only; it may differ in other ways."


def _assumptions(kind: ClaimKind, study: Study, findings: Findings, sample: SampleSummary) -> Iterator[str]:
    """What the estimators take for granted, and no data can confirm."""
    varied = {analysis.kind for analysis in findings.sensitivity_analyses}
    alike = f" and were alike in {describe_covariates(AnalysisSpec(study))}"
    if sample.censored:
        stayed = "those who stayed" + (alike if "censoring" in varied else "")
        yield f"Patients whose follow-up ended early are assumed to have had the same risk as {stayed}."
    if "complete_cases" in varied:
        yield f"Rows without an outcome are assumed to have fared like those that had one{alike}."
    own = _own_criteria(kind, findings)
    squared = any(each.id in own and each.metric in ("rmse", "r_squared") for each in findings.criteria)
    if cap := squared and study.plan.analysis.error_cap:
        yield f"In squared errors, an error above {exact(cap)} counts as only that much."
    elif squared:
        yield Grave("Squared errors are not capped, so rare large errors that this study missed could change them.")
    if findings.sites and study.plan.design.sites != "new":
        yield "The intervals speak of these sites taken together, not of any one of them or of a new one."


def _own_criteria(kind: ClaimKind, findings: Findings) -> set[str]:
    metrics = {metric.name for metric in findings.metrics if metric.claim == kind}
    return {criterion.id for criterion in findings.criteria if criterion.metric in metrics}


def _missing(kind: ClaimKind, findings: Findings) -> Iterator[str]:
    own = _own_criteria(kind, findings)
    for analysis in findings.sensitivity_analyses:
        if analysis.verdict_could_change:
            yield Grave("The verdict could change if the missing outcomes were known.")
        elif any(each.id in own and (each.worst == "met") != (each.best == "met") for each in analysis.criteria):
            yield Grave("This claim could change if the missing outcomes were known.")


def _failing_sites(kind: ClaimKind, findings: Findings) -> Iterator[str]:
    own = _own_criteria(kind, findings)
    for failure in findings.site_failures or []:
        if failure.criterion in own:
            where = f"{len(failure.failed)} of {counted(failure.sites, 'site')}"
            yield Grave(f"The criterion '{failure.criterion}' was not met at {where}: {listed(failure.failed)}.")
    for each in findings.met_only_across_sites:
        if each.id in own:
            yield Grave(f"The criterion '{each.id}' is met across sites, but their pooled result clearly misses it.")
