"""The baseline's rule that acting on a model must do no clear harm, as it can even where it ranks patients well."""

from collections.abc import Iterator
from typing import NamedTuple

from foreseal.approval.dossier import Dossier
from foreseal.approval.margins import Margin, misses
from foreseal.approval.metric_kinds import OVER_COMPARATOR, TRADED, TRIAL, UTILITY, is_backwards
from foreseal.approval.trials import favours_model
from foreseal.schema.base import digest
from foreseal.schema.findings import Harm
from foreseal.schema.plans import Decision, Plan
from foreseal.schema.report import Report
from foreseal.schema.standards import Shortfall
from foreseal.wording import percent

HARMLESS = "harmless"
"""Among a dossier's `doubted` tests, it says that the missing outcomes could hide harm."""
_SCOPES = {
    None: "",
    "sites": ", at half of the sites or of their patients",
    "batches": ", in batches with half of the patients",
    "capacity": ", within the capacity",
}
_OR_ACCEPT = (
    "If that is not how it will be used, or cases were oversampled and the plan has no design.prevalence, a standard "
    "can accept this."
)


class _Found(NamedTuple):
    analysis: str | None
    plan: Plan
    harm: Harm


def harmful_decisions(dossier: Dossier) -> Iterator[Shortfall]:
    """A report that missed its criteria has a plainer shortfall already."""
    if not dossier.report or dossier.report.criteria_verdict == "not_met":
        return
    if found := next(_harms(dossier), None):
        mend = "Recalibrate the model or fit it again, and validate it on other patients at that threshold."
        if not _is_the_models_own(dossier.plan, found.plan):
            mend = "Check the predictions and the plan's cutoff, cost, partner or lead time. Then use other patients."
        yield Shortfall(
            code="harmful_decisions", detail=harm_in_words(found.harm, found.analysis), remedy=f"{mend} {_OR_ACCEPT}"
        )
    elif lost := [id for id, each in ((None, dossier), *dossier.further) if _loses_to_comparator(dossier, each)]:
        where = f" in the analysis '{lost[0]}'" if lost[0] else ""
        yield Shortfall(
            code="harmful_decisions",
            detail=f"At the threshold{where}, acting on the model is clearly worse than acting on its comparator, "
            "and no criterion allows for that.",
            remedy="Improve or recalibrate the model, and validate it on other patients. If it is meant for places "
            "that lack the comparator, or the loss is agreed, a standard can accept this.",
        )


def _loses_to_comparator(primary: Dossier, dossier: Dossier) -> bool:
    """A model can rank as well as current care, and yet act worse. Other predictions, as in an ablation, may."""
    decision, report, first = dossier.plan.decision, dossier.report, primary.plan.decision
    if not (report and decision) or isinstance(decision.comparator, str) or _shows_benefit(dossier, report):
        return False
    if primary.plan.predictions not in (None, dossier.plan.predictions):
        return False
    inherited = primary.firm_criteria() if first and first.comparator == decision.comparator else []
    firm = (*inherited, *dossier.firm_criteria())
    held = {each.metric for each in firm if not is_backwards(each, dossier.plan.design.trial)}
    acting = dossier.result("action_rate")
    is_rationed = ((acting and acting.estimate) or 0) > (decision.capacity or 1) and "net_benefit_at_capacity" in held
    gain = report.over_comparator or dossier.result("delta_expected_utility")
    return bool(
        gain and (gain.upper or 0) < 0 and not (is_rationed or held >= TRADED or held & OVER_COMPARATOR & UTILITY)
    )


def harm_in_words(harm: Harm, analysis: str | None = None) -> str:
    at = f"a threshold of {percent(harm.threshold)}" if harm.threshold else "each patient's threshold"
    where = f" in the analysis '{analysis}'" if analysis else ""
    whom = "everyone" if harm.against == "treat_all" else "no one"
    return f"At {at}{where}, acting on the model is clearly worse than treating {whom}{_SCOPES[harm.scope]}."


def own_harm(dossier: Dossier) -> Harm | None:
    """The first that comes of the model's risks alone, and so counts against any use of it."""
    return next((each.harm for each in _harms(dossier) if _is_the_models_own(dossier.plan, each.plan)), None)


def all_harms(dossier: Dossier) -> Iterator[tuple[str | None, Harm, str | None]]:
    """Each with the id of the analysis that showed it and, unless it is the model's own, the use that it is of."""
    for id, plan, harm in _harms(dossier):
        yield id, harm, None if _is_the_models_own(dossier.plan, plan) else uses_of(plan)[0]


def harmful_uses(dossier: Dossier) -> list[str]:
    """The use under each analysis that showed harm."""
    return sorted({uses_of(each.plan)[0] for each in _harms(dossier)})


def uses_of(plan: Plan) -> list[str]:
    """A digest of how it acts on a model and weighs the actions. Then the same without a cost, which only adds harm."""
    if (decision := plan.decision) is None:
        return []
    partner = decision.combine and decision.model_dump(mode="json", include={"combine", "comparator"})
    use = [
        f"{decision.risk_threshold or 0:.2g}",
        decision.cutoff,
        partner,
        plan.design.prevalence,
        bool(plan.design.lead_time),
    ]
    return [digest([*use, has_cost]) for has_cost in (bool(decision.cost), False)]


def _is_the_models_own(primary: Plan, plan: Plan) -> bool:
    """True risks do no harm at any threshold. A plan's cutoff, cost, partner or lead time can."""
    decision, supplied = plan.decision, plan.predictions
    are_risks = supplied is None or supplied.scale in ("probability", "percent")
    if not (decision and are_risks) or (supplied, plan.design.horizon) != (primary.predictions, primary.design.horizon):
        return False
    return decision.cutoff in (None, decision.risk_threshold) and not (
        decision.cost or decision.combine or plan.design.lead_time
    )


def _harms(dossier: Dossier) -> Iterator[_Found]:
    """In each analysis that bears on the verdict."""
    for id, each in ((None, dossier), *dossier.further):
        if each.report and each.plan.decision and not _shows_benefit(each, each.report):
            feared = [Harm(against="treat_none")] if HARMLESS in each.doubted else []
            for harm in each.report.harms or _by_baseline(each.report, each.plan.decision) or feared:
                yield _Found(id, each.plan, harm)


def _by_baseline(report: Report, decision: Decision) -> list[Harm]:
    """Reports of earlier releases list no harms."""
    margins: dict[Margin, Harm] = {
        "beats_treat_none": Harm(against="treat_none", threshold=decision.risk_threshold),
        "beats_treat_all": Harm(against="treat_all", threshold=decision.risk_threshold),
    }
    is_plain = decision.capacity is None and not report.sample.too_late
    return [harm for margin, harm in margins.items() if is_plain and misses(report, margin)]


def _shows_benefit(dossier: Dossier, report: Report) -> bool:
    """An event that the model prevented counts as a false alarm, so a trial's benefit outweighs a modelled loss."""
    trial, at_95 = (
        dossier.plan.design.trial,
        report.between_arms or next(filter(None, map(dossier.result, TRIAL)), None),
    )
    return bool(trial and dossier.randomised and at_95 and favours_model(trial, at_95))
