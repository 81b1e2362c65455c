"""The baseline's rules on whether meeting a plan's criteria shows that its model is any good."""

from collections.abc import Iterator

from foreseal.approval import metric_kinds
from foreseal.approval.dossier import Dossier
from foreseal.approval.margins import Margin, may_only_react, misses, shows, where_chance
from foreseal.approval.trials import departures_from_assignment, favours_model
from foreseal.schema.criteria import Criterion
from foreseal.schema.standards import Shortfall
from foreseal.wording import listed

Shortfalls = Iterator[Shortfall]


def _counts(dossier: Dossier, criterion: Criterion) -> bool:
    """Whether meeting the criterion would say that the model is good. Before the look, whether it could."""
    report, metric = dossier.report, criterion.metric
    if metric_kinds.is_backwards(criterion, dossier.plan.design.trial):
        return False
    if metric not in metric_kinds.TRIAL and _leans_on_comparator(dossier):
        return False
    if metric in metric_kinds.UTILITY:
        return shows(dossier, "beats_treat_all") and shows(dossier, "beats_treat_none")
    if metric in metric_kinds.TRIAL:
        shown = report is None or report.claims.demonstrated_benefit.status == "supported"
        return dossier.randomised and shown and not departures_from_assignment(dossier.plan.design, dossier.rows)
    if metric in metric_kinds.SQUARED_ERROR:
        return dossier.plan.analysis.error_cap is not None
    return metric in metric_kinds.VALIDITY


def _leans_on_comparator(dossier: Dossier) -> bool:
    """Whether a model that acts together with its comparator is not shown to add to it.

    Acting at random beside the comparator lies between it and treating all or none, so it cannot beat all three.
    """
    if not (dossier.plan.decision and dossier.plan.decision.combine):
        return False
    margins: tuple[Margin, ...] = ("beats_comparator", "beats_treat_all", "beats_treat_none")
    return not all(shows(dossier, margin) for margin in margins)


def weak_criteria(dossier: Dossier) -> Shortfalls:
    firm = dossier.firm_criteria()
    if any(_counts(dossier, criterion) for criterion in firm):
        return
    backwards = [each.id for each in firm if metric_kinds.is_backwards(each, dossier.plan.design.trial)]
    if backwards:
        yield Shortfall(
            code="weak_criteria",
            detail=f"The bounds of {listed(backwards)} keep out the best models, and not the worst.",
            remedy="Check at_least against at_most before unblinding. An error, such as mae, takes at_most. In a "
            "trial, check 'better' too, in the plan and in the dataset.",
        )
        return
    if _leans_on_comparator(dossier):
        yield Shortfall(
            code="weak_criteria",
            detail="The model acts together with the comparator, and the two are not shown to beat the comparator "
            "alone, treating all and treating none.",
            remedy="Validate on a larger cohort, or judge the model alone, with the combination as a further analysis.",
        )
        return
    metrics, trial = {criterion.metric for criterion in firm}, dossier.plan.design.trial
    if metrics & metric_kinds.TRIAL and trial and trial.randomised and not dossier.randomised:
        yield Shortfall(
            code="weak_criteria",
            detail="The criteria compare a trial's arms, and the dataset does not declare that trial of this model.",
            remedy="Take the arms and the model from the dataset's columns.trial. If it has none, the custodian "
            "registers the dataset again with one, before unblinding.",
        )
        return
    if metrics & metric_kinds.TRIAL and (departures := departures_from_assignment(dossier.plan.design, dossier.rows)):
        mend = "Count every patient once, which needs no predictions, and do the rest in a further analysis."
        if dossier.rows and set(dossier.rows.unlike_arms) - {"losses", "rows"}:
            mend = "The custodian checks that the dataset gives the arms, and any clusters, as they were assigned."
        yield Shortfall(
            code="weak_criteria",
            detail=f"The criteria do not compare a trial's arms as they were assigned: the plan {listed(departures)}.",
            remedy=f"{mend} If that cannot be done, whoever relies on the report can accept weak_criteria.",
        )
        return
    if metrics & metric_kinds.TRIAL and not metrics & metric_kinds.UTILITY:
        yield Shortfall(
            code="weak_criteria",
            detail="The criteria compare a trial's arms, and no randomised benefit of the model is shown.",
            remedy="If it is enough that patients fare no worse, as in a trial of non-inferiority, a standard can "
            "accept this. Otherwise give the plan an interval criterion on a metric such as auroc, before unblinding.",
        )
        return
    if metrics & metric_kinds.UTILITY:
        unshown = "is not shown to beat treating all and treating none" if dossier.report else "acts on all or on none"
        detail = f"The criteria are about utility, and the model {unshown}."
    elif metrics & metric_kinds.SQUARED_ERROR:
        detail = "The criteria are on squared errors, which count only with analysis.error_cap."
    else:
        detail = (
            "No criterion judges the model by an interval of 95% or more, on the whole cohort and at the plan's "
            "threshold."
        )
    example = "mae" if dossier.outcome == "continuous" else "auroc or sensitivity"
    remedy = f"Give the plan a criterion with the rule 'interval' on a metric such as {example}, before unblinding."
    yield Shortfall(code="weak_criteria", detail=detail, remedy=remedy)


def _is_judged_by_arms(dossier: Dossier) -> bool:
    """Such a trial need not beat chance, since what counts is how patients fare."""
    counting = [criterion for criterion in dossier.firm_criteria() if _counts(dossier, criterion)]
    return any(criterion.metric in metric_kinds.TRIAL for criterion in counting or dossier.plan.criteria)


def chance(dossier: Dossier) -> Shortfalls:
    if _is_judged_by_arms(dossier):
        if dossier.report and misses(dossier.report, "better_than_chance"):
            yield Shortfall(
                code="no_better_than_chance",
                detail="The predictions run clearly against the outcome, so what looks like a benefit may be a harm.",
                remedy="Check which level is the event. If it is the wrong one, the custodian corrects the report.",
            )
    elif not shows(dossier, "better_than_chance"):
        unshown = f"No interval of 95% or more shows that the predictions follow the outcome{where_chance(dossier)}."
        yield Shortfall(
            code="no_better_than_chance",
            detail=unshown if dossier.report else "Every patient has the same prediction.",
            remedy="Check that predictions and outcomes belong together. If so, the model or the cohort is too weak.",
        )


def concurrent_events(dossier: Dossier) -> Shortfalls:
    if may_only_react(dossier) and not _is_judged_by_arms(dossier):
        yield Shortfall(
            code="concurrent_events",
            detail="Some outcomes may have been known by the time of a prediction, such as those of the same day. "
            "Without those predictions, the model is not shown to be better than chance, or clearly misses a "
            "criterion.",
            remedy="If the model is meant to detect what is there already, as in a diagnosis, a standard can accept "
            "this. If it is meant to warn, the custodian retracts this report and registers finer times, with a true "
            "midnight as 00:00:01. Judge a repeated score by records: max.",
        )


def no_benefit(dossier: Dossier) -> Shortfalls:
    """Whoever accepts a trial that departs from its arms has not accepted one that shows no benefit."""
    trial = dossier.plan.design.trial
    if not (dossier.report and trial and departures_from_assignment(dossier.plan.design, dossier.rows)):
        return
    on_arms = [each for each in dossier.report.criteria if each.metric in metric_kinds.TRIAL]
    overall = [each for each in on_arms if not (each.subgroup or each.contrast)]
    results = [result for each in on_arms if (result := dossier.result(each.metric))]
    if on_arms and not any(favours_model(trial, each) for each in overall or results):
        yield Shortfall(
            code="no_better_than_chance",
            detail="The interval for the difference between the arms does not wholly favour the model.",
            remedy="Validate the model in another trial.",
        )
