"""The sentences of a claim, for readers who are not statisticians."""

from foreseal.approval.claims import beats_comparator
from foreseal.schema.plans import ColumnComparator
from foreseal.schema.results import ClaimKind, JudgedCriterion, MetricInfo, SampleSummary
from foreseal.schema.study import Study
from foreseal.wording import counted, in_words, known, levels_in_words, listed, percent, required, rounded


def wins(criteria: list[JudgedCriterion]) -> list[JudgedCriterion]:
    """The criteria against the comparator in which the model was estimated to be the better."""
    return [c for c in criteria if beats_comparator(c) and c.estimate is not None and c.estimate > 0]


def state_support(kind: ClaimKind, study: Study, sample: SampleSummary, criteria: list[JudgedCriterion]) -> str:
    """The opening sentence of a claim that is supported."""
    whom = f"In this study of {counted(sample.patients, 'patient')}"
    if sample.rows > sample.patients:
        each = "patient" if study.plan.design.records == "equal" else f"of their {sample.rows:,} rows"
        whom += f", with each {each} counting once"
    if kind != "modelled_utility" and all(criterion.subgroup or criterion.contrast for criterion in criteria):
        whom += ", and only in the subgroups named here"
    model, outcome = f"{study.model.name} (version {study.model.version})", study.dataset.outcome.name
    if study.plan.decision and study.plan.decision.combine and kind != "demonstrated_benefit":
        model += ", used together with the comparator,"
    if kind == "clinical_validity":
        return f"{whom}, {model} predicted '{outcome}' as well as the plan required."
    if kind == "modelled_utility":
        scopes = listed(list(dict.fromkeys(describe_scope(each).strip() or "overall" for each in wins(criteria))))
        return (
            f"{whom}, acting on {model} was estimated to be better than {_comparator(study)} {scopes}, "
            "given the stated weight of a missed event against an unneeded action."
        )
    assert study.plan.design.trial is not None
    return (
        f"{whom}, those randomised to care guided by {model} fared better on '{outcome}' "
        f"than those randomised to '{study.plan.design.trial.comparator_arm}'."
    )


def describe_scope(criterion: JudgedCriterion) -> str:
    """The criterion's threshold and subgroup, as words to follow a metric's label."""
    threshold = "" if criterion.threshold is None else f" at a threshold of {percent(criterion.threshold)}"
    levels = levels_in_words(criterion)
    return f"{threshold} {levels}" if levels else threshold


def describe_criterion(criterion: JudgedCriterion, metric: MetricInfo) -> str:
    """One sentence that gives what was found, what was required and whether that was met."""
    bounds = criterion.at_least, criterion.at_most
    estimate, lower, upper = rounded([criterion.estimate, criterion.lower, criterion.upper], known(bounds))
    found = "could not be estimated" if criterion.estimate is None else f"was {estimate}"
    if criterion.lower is not None and criterion.upper is not None:
        found += f" ({percent(criterion.confidence)} interval {lower} to {upper})"
    status = in_words(criterion.status).lower()
    if criterion.imprecise:
        status += ", but imprecise, since the interval crosses the bound"
    elif criterion.reason and criterion.status != "met":
        status += f" ({criterion.reason.rstrip('.')})"
    judged = "the whole interval" if criterion.rule == "interval" else "the estimate"
    return f"{metric.label}{describe_scope(criterion)} {found}, and {judged} had to be {required(*bounds)}: {status}."


def _comparator(study: Study) -> str:
    comparator = study.plan.decision.comparator if study.plan.decision else None
    if isinstance(comparator, ColumnComparator):
        return f"current care as recorded in '{comparator.column}'"
    if study.comparator_model:
        return f"acting on {study.comparator_model.name} (version {study.comparator_model.version})"
    return "treating everyone" if comparator == "treat_all" else "treating no one"
