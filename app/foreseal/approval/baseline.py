"""The baseline, which every standard includes. Each function is one rule, and yields the shortfalls that it finds.

Before the look there is no report, and a rule then yields only what is certain already.
"""

from collections.abc import Collection
from dataclasses import replace

from foreseal.approval import metric_kinds
from foreseal.approval.dossier import Dossier
from foreseal.approval.earlier_failures import earlier_failures
from foreseal.approval.easy_criteria import easy_criteria
from foreseal.approval.evidence import Shortfalls, chance, concurrent_events, no_benefit, weak_criteria
from foreseal.approval.harmful_decisions import harmful_decisions
from foreseal.approval.model_faults import model_faults
from foreseal.approval.row_counts import RowCounts
from foreseal.approval.verdicts import unmet_verdict
from foreseal.schema.standards import Shortfall
from foreseal.wording import listed, percent

_MOST_DROPPED, _MOST_HALVED = 0.02, 0.25


def baseline_shortfalls(dossier: Dossier, accepted: Collection[str]) -> Shortfalls:
    """`accepted` is what the standard waives. The caller drops those shortfalls, so none of them may hide another."""
    yield from unmet_verdict(dossier)
    yield from weak_criteria(dossier)
    yield from (at_chance := list(chance(dossier)))
    if not at_chance or "no_better_than_chance" in accepted:  # otherwise these would only repeat that
        yield from concurrent_events(dossier)
        yield from harmful_decisions(dossier)
    for rule in (no_benefit, _missing_outcomes, _missing_predictions, model_faults):
        yield from rule(dossier)
    for rule in (easy_criteria, _unexamined_trial, _overridden, _restored, _rejected, _amended):
        yield from rule(dossier)
    yield from earlier_failures(dossier, accepted)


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
    sample = dossier.report and dossier.report.sample
    by_values = any(each.metric not in metric_kinds.OF_DECISIONS for each in dossier.plan.criteria)
    halved = sample and by_values and dossier.plan.design.below_limit == "half" and sample.below_limit
    if sample and halved and halved > _MOST_HALVED * sample.rows:
        yield Shortfall(
            code="missing_outcomes",
            detail=f"Over {percent(_MOST_HALVED)} of the outcomes are below a limit, and were set to half of it.",
            remedy="The errors are then largely against values that nobody measured. If all that matters is that those "
            "values are low, a standard can accept this.",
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
    rules = (weak_criteria, chance, concurrent_events, harmful_decisions)
    as_found, at_worst = (
        {shortfall.code for rule in rules for shortfall in rule(each)}
        for each in (dossier, replace(dossier, doubted=filled.baseline_at_risk or ()))
    )
    return bool(at_worst - as_found)


def _missing_predictions(dossier: Dossier) -> Shortfalls:
    if not (rows := dossier.rows):
        return
    kind = dossier.report and dossier.report.sample.unscored_kind
    if many := rows.too_many("missing_value") or (kind and f"Rows that may hold over 10% of those {kind} the event"):
        lacking = listed([f"'{each}'" for each in rows.lacking_columns] or ["a prediction or another value"])
        yield Shortfall(
            code="missing_predictions",
            detail=f"{many} are left out for want of {lacking}.",
            remedy="Before unblinding, give every patient those values, as they would need them in use. If the model "
            "is not meant for the patients who lack them, a standard can accept this.",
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
            "clusters. A column that merely follows from the arm should not be usable. A standard can accept this if "
            "harm has been ruled out in another way."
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
