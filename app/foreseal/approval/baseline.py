"""The baseline, which every standard includes. Each function is one rule, and yields the shortfalls that it finds.

Before the look there is no report, and a rule then yields only what is certain already.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from foreseal.approval import metric_kinds
from foreseal.approval.dossier import Dossier
from foreseal.approval.earlier_failures import earlier_failures
from foreseal.approval.margins import Margin, may_only_react, shows, where_chance
from foreseal.approval.model_faults import model_faults
from foreseal.approval.row_counts import RowCounts
from foreseal.approval.trials import departures_from_assignment, favours_model
from foreseal.approval.verdicts import unmet_verdict
from foreseal.schema.criteria import Criterion
from foreseal.schema.standards import Shortfall
from foreseal.wording import listed, percent

Shortfalls = Iterator[Shortfall]

_MOST_DROPPED = 0.02


def baseline_shortfalls(dossier: Dossier, accepted: Collection[str]) -> Shortfalls:
    """`accepted` is what the standard waives. The caller drops those shortfalls; only counting needs them here."""
    yield from unmet_verdict(dossier)
    for rule in (_weak_criteria, _chance, _no_benefit, _missing_outcomes, _missing_predictions, model_faults):
        yield from rule(dossier)
    for rule in (_backward_comparator, _unexamined_trial, _overridden, _restored, _rejected, _amended):
        yield from rule(dossier)
    yield from earlier_failures(dossier, accepted)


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


def _weak_criteria(dossier: Dossier) -> Shortfalls:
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
        yield Shortfall(
            code="weak_criteria",
            detail=f"The criteria do not compare a trial's arms as they were assigned: the plan {listed(departures)}.",
            remedy="Count every patient once, which needs no predictions, and do the rest in a further analysis. If "
            "that cannot be done, whoever relies on the report can accept weak_criteria in their standard.",
        )
        return
    if metrics & metric_kinds.UTILITY:
        unshown = "is not shown to beat treating all and treating none" if dossier.report else "acts on all or on none"
        detail = f"The criteria are about utility, and the model {unshown}."
    elif metrics & metric_kinds.TRIAL:
        detail = "The criteria compare a trial's arms, and no randomised benefit of the model is shown."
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


def _backward_comparator(dossier: Dossier) -> Shortfalls:
    """Any model beats a good score that is read the wrong way round."""

    def upper(metric: str) -> float:
        result = dossier.result(f"{metric}_comparator")
        return 1 if result is None or result.upper is None else result.upper

    compared = any(each.metric in metric_kinds.OVER_COMPARATOR for each in dossier.plan.criteria)
    if compared and (upper("auroc") < 0.5 or upper("sensitivity") + upper("specificity") < 1):
        yield Shortfall(
            code="weak_criteria",
            detail="The criteria compare the model with a comparator that is clearly worse than chance.",
            remedy="A comparator acts at or above its cutoff. If its low values mean risk, the custodian retracts "
            "this report and registers the column turned round. If it is right as it is, a standard can accept this.",
        )


def _chance(dossier: Dossier) -> Shortfalls:
    """A trial is exempt, since it is judged by how patients fare. That holds only if its criteria do judge that."""
    counting = [criterion for criterion in dossier.firm_criteria() if _counts(dossier, criterion)]
    if any(criterion.metric in metric_kinds.TRIAL for criterion in counting or dossier.plan.criteria):
        return
    if not shows(dossier, "better_than_chance"):
        unshown = f"No interval of 95% or more shows that the predictions follow the outcome{where_chance(dossier)}."
        yield Shortfall(
            code="no_better_than_chance",
            detail=unshown if dossier.report else "Every patient has the same prediction.",
            remedy="Check that predictions and outcomes belong together. If so, the model or the cohort is too weak.",
        )
    elif may_only_react(dossier):
        yield Shortfall(
            code="concurrent_events",
            detail="Some outcomes may have been known by the time of a prediction, such as those of the same day. "
            "Without those predictions, the model is not shown to be better than chance.",
            remedy="If the model is meant to detect what is there already, as in a diagnosis, a standard can accept "
            "this. If it is meant to warn, the custodian retracts this report and registers finer times, with a true "
            "midnight as 00:00:01. Judge a repeated score by records: max.",
        )


def _no_benefit(dossier: Dossier) -> Shortfalls:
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


def _missing_outcomes(dossier: Dossier) -> Shortfalls:
    if not (rows := dossier.rows):
        return
    if rows.drops_non_events:
        yield Shortfall(
            code="missing_outcomes",
            detail=f"{rows.beyond_follow_up:,} rows without the event are left out as dated after their "
            "outcome, so the event is commoner in the analysis than in the cohort.",
            remedy="Without the event, the outcome's date is blank or the end of follow-up. The custodian can correct "
            "the report with such dates. If they are right as they are, a standard can accept missing_outcomes.",
        )
        return
    on_arms = any(each.metric in metric_kinds.TRIAL for each in dossier.plan.criteria)
    if many := rows.too_many("missing_outcome"):
        gaps = f"{many} have no outcome"
        gaps += ", or were censored before anyone had the event" if rows.censored_at_once else ""
        gaps += ", or one below a limit that the plan leaves out" if "below_limit" in rows.excluded else ""
    elif "losses" in rows.unlike_arms and (on_arms or dossier.blinding.own_trial):
        gaps = "Clearly more patients of one arm than of the other have no outcome or were censored"
    else:
        return
    if _filling_could_matter(dossier, rows):
        yield Shortfall(
            code="missing_outcomes",
            detail=f"{gaps}, and theirs could change the result.",
            remedy="Whoever relies on the report can accept missing_outcomes in their standard, if the report's "
            "allowance for them convinces. Outcomes can be added only before the look.",
        )


def _filling_could_matter(dossier: Dossier, rows: RowCounts) -> bool:
    """Only binary outcomes have a worst case to fill in, and only a report can show that it changes nothing.

    No filling changes the verdict of a plan that is lax enough, so the baseline has to hold at the worst too. In the
    model's own trial the gaps could hide harm, unless a criterion on the arms holds at the worst.
    """
    if dossier.outcome != "binary" or dossier.report is None:
        return dossier.outcome != "binary"
    filled = next((each for each in dossier.report.sensitivity_analyses if each.verdict_could_change is False), None)
    on_arms = any(each.metric in metric_kinds.TRIAL for each in dossier.firm_criteria())
    if filled is None or (dossier.blinding.own_trial and not on_arms):
        return True
    supported = dossier.report.claims.demonstrated_benefit.status == "supported"
    if "benefit" in (filled.baseline_at_risk or ()) and (supported or "losses" in rows.unlike_arms):
        return True
    as_found, at_worst = (
        {shortfall.code for rule in (_weak_criteria, _chance) for shortfall in rule(each)}
        for each in (dossier, replace(dossier, doubted=filled.baseline_at_risk or ()))
    )
    return bool(at_worst - as_found)


def _missing_predictions(dossier: Dossier) -> Shortfalls:
    if dossier.rows and (many := dossier.rows.too_many("missing_value")):
        yield Shortfall(
            code="missing_predictions",
            detail=f"{many} are left out for want of a prediction or another value.",
            remedy="Give every patient a prediction, as the model would have to in use.",
        )


def _unexamined_trial(dossier: Dossier) -> Shortfalls:
    """Harm would go unseen without the arms, without the patients who came off worst, or in another event."""
    if (own := dossier.blinding.own_trial) == "omitted":
        lack = "does not compare its arms as the dataset declares them"
        remedy = (
            "Before unblinding, copy the dataset's columns.trial to design.trial, or have the custodian put it right. "
            "A standard can accept this where that cannot be done, as with three arms, if the trial was of another "
            "model, or if another dataset describes the same file wrongly."
        )
    elif own and dossier.rows and dossier.rows.share_dropped_by_plan > _MOST_DROPPED:
        lack = f"leaves over {percent(_MOST_DROPPED)} of its rows or patients out of the comparison"
        remedy = (
            "Before unblinding, give every patient a prediction, and exclude none. A standard can accept this where "
            "some have to be left out, as development or exposed patients do."
        )
    elif own and dossier.rows and "competing_events" in dossier.rows.unlike_arms:
        lack = "does not ask why the model's arm has clearly more competing events"
        remedy = "If they are harmless, as an earlier discharge is, a standard can accept this."
    elif own and dossier.rows and (unlike := sorted(set(dossier.rows.unlike_arms) - {"losses"})):
        lack = f"cannot rule out harm, since the arms differ in their {listed(unlike)}"
        remedy = (
            "Before unblinding, check that the arms are those that were assigned, and that the dataset names any "
            "clusters. A standard can accept this if harm has been ruled out in another way."
        )
    else:
        return
    detail = f"The data is taken to be a randomised trial of this model, and the plan {lack}."
    yield Shortfall(code="unexamined_trial", detail=detail, remedy=remedy)


def _overridden(dossier: Dossier) -> Shortfalls:
    if dossier.overrides:
        yield Shortfall(
            code="overridden",
            detail=" ".join(
                ["The verdict can be met only by an override.", *(each.detail for each in dossier.overrides)]
            ),
            remedy="If the reason is sound, whoever relies on the report can accept this evaluation in their standard.",
            evaluation=dossier.report.evaluation if dossier.report else None,
        )


def _restored(dossier: Dossier) -> Shortfalls:
    if dossier.restored:
        yield Shortfall(
            code="restored",
            detail="The dataset predates a restore that could not tell what was lost, such as a look or a retraction.",
            remedy="The custodian checks the dataset's history against their own records, and then confirms it.",
        )


def _rejected(dossier: Dossier) -> Shortfalls:
    if dossier.rejected:
        yield Shortfall(
            code="rejected",
            detail="A reviewer has rejected this report, or another of this model on the same patients.",
            remedy="Their sign-off gives the reason. The same reviewer can lift it by approving this report, or "
            "the one that they rejected. If they have left, any reviewer can, once an admin has revoked them.",
        )


def _amended(dossier: Dossier) -> Shortfalls:
    if dossier.report and dossier.receipt_version not in (None, dossier.report.plan_version):
        yield Shortfall(
            code="plan_amended",
            detail=f"The receipt is for version {dossier.receipt_version} of the plan, "
            f"but version {dossier.report.plan_version} was evaluated.",
            remedy="Read the amendments. If you agree with them, verify with the last version's receipt.",
        )
