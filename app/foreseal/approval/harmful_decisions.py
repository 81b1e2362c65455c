"""The baseline's rule that acting on a model must do no clear harm, as it can even where it ranks patients well."""

from collections.abc import Iterator

from foreseal.approval.dossier import Dossier
from foreseal.approval.margins import Margin, misses, shows
from foreseal.approval.metric_kinds import TRIAL
from foreseal.approval.trials import favours_model
from foreseal.schema.findings import Harm
from foreseal.schema.plans import Decision
from foreseal.schema.report import Report
from foreseal.schema.standards import Shortfall
from foreseal.wording import percent

_WHOM = {"treat_all": "everyone", "treat_none": "no one"}
_SCOPES = {None: "", "sites": ", at half of the sites or of their patients", "capacity": ", within the capacity"}
_OR_ACCEPT = (
    "If that is not how it will be used, or cases were oversampled and the plan has no design.prevalence, a standard "
    "can accept this."
)


def harmful_decisions(dossier: Dossier) -> Iterator[Shortfall]:
    """A report that missed its criteria has a plainer shortfall already."""
    if not dossier.report or dossier.report.criteria_verdict == "not_met":
        return
    if found := next(_harms(dossier), None):
        analysis, harm = found
        at = f"a threshold of {percent(harm.threshold)}" if harm.threshold else "each patient's threshold"
        mend = "Recalibrate the model, and validate it on other patients at that threshold."
        if not _is_the_models_own(analysis):
            mend = "Check the cutoff, the cost and any comparator that acts with it. Then validate on other patients."
        yield Shortfall(
            code="harmful_decisions",
            detail=f"At {at}, acting on the model is clearly worse than treating {_WHOM[harm.against]}"
            f"{_SCOPES[harm.scope]}.",
            remedy=f"{mend} {_OR_ACCEPT}",
        )


def own_harm(dossier: Dossier) -> Harm | None:
    """The first that comes of the model's risks alone, and so goes on its record."""
    return next((harm for analysis, harm in _harms(dossier) if _is_the_models_own(analysis)), None)


def does_harm(dossier: Dossier) -> bool:
    return any(_harms(dossier))


def _is_the_models_own(analysis: Dossier) -> bool:
    """True risks do no harm at any threshold. A cutoff, a cost or a partner can, and those are the plan's."""
    plan, decision = analysis.plan, analysis.plan.decision
    are_risks = plan.predictions is None or plan.predictions.scale in ("probability", "percent")
    return bool(decision and are_risks and not (decision.cutoff or decision.cost or decision.combine))


def _harms(dossier: Dossier) -> Iterator[tuple[Dossier, Harm]]:
    """In each analysis that bears on the verdict. Where a model does not beat chance, that is the plainer fault."""
    for each in (dossier, *(further for _, further in dossier.further)):
        if each.report and each.plan.decision and shows(each, "better_than_chance") and not _shows_benefit(each):
            yield from ((each, harm) for harm in each.report.harms or _by_baseline(each.report, each.plan.decision))


def _by_baseline(report: Report, decision: Decision) -> list[Harm]:
    """Reports of earlier releases list no harms."""
    margins: dict[Margin, Harm] = {
        "beats_treat_none": Harm(against="treat_none", threshold=decision.risk_threshold),
        "beats_treat_all": Harm(against="treat_all", threshold=decision.risk_threshold),
    }
    is_plain = decision.capacity is None and not report.sample.too_late
    return [harm for margin, harm in margins.items() if is_plain and misses(report, margin)]


def _shows_benefit(dossier: Dossier) -> bool:
    """An event that the model prevented counts as a false alarm, so a trial's benefit outweighs a modelled loss."""
    trial, results = dossier.plan.design.trial, filter(None, map(dossier.result, TRIAL))
    return bool(trial and dossier.randomised and any(favours_model(trial, each) for each in results))
