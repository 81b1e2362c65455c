"""What a standard requires beyond the baseline. None of it can be waived."""

from collections.abc import Iterator

from foreseal.approval import metric_kinds
from foreseal.approval.claims import obstacles_by_design
from foreseal.approval.dossier import Dossier, are_as_strict
from foreseal.approval.margins import shows
from foreseal.approval.settings import Unmet, unmet_settings
from foreseal.approval.trials import departures_from_assignment
from foreseal.schema.standards import RequiredCriterion, Shortfall, Standard
from foreseal.wording import counted, listed, percent, required

_WHAT_A_CHECK_NEEDS = {
    "prior_exposure": "It passes only on patients whom no look has seen, for any model or outcome. Independence "
    "needs only that it does not fail, so the standard's holder may want to leave it out."
}
NEED_A_LIST = ("patient_overlap", "duplicate_records", "site_overlap", "temporal_order")


def unmet_requirements(dossier: Dossier, standard: Standard) -> Iterator[Shortfall]:
    for rule in (_criteria, unmet_settings, _events, _claims, _checks, _custody, _signoffs):
        for lack, remedy in rule(dossier, standard):
            yield Shortfall(code="standard", detail=f"The standard '{standard.name}' requires {lack}.", remedy=remedy)


def _criteria(dossier: Dossier, standard: Standard) -> Unmet:
    for wanted in standard.criteria or []:
        if not _in_plan(dossier, wanted):
            bounded = wanted.at_least is not None or wanted.at_most is not None
            bounds = f", {required(wanted.at_least, wanted.at_most)}" if bounded else ""
            at = f", at a threshold of {percent(wanted.threshold)}" if wanted.threshold else ""
            yield (
                f"a criterion on {wanted.metric}{bounds}{at}, judged by an interval of 95% or more on the whole cohort",
                "Put that criterion, or a stricter one, in the plan before unblinding.",
            )
        elif wanted.metric in metric_kinds.TRIAL and (faults := _faults_of_trial(dossier, standard)):
            yield (
                f"{wanted.metric} to compare this model's arms as they were randomised, and the plan {listed(faults)}",
                "Take the trial from the dataset's columns.trial, and count every patient once. Where that cannot be "
                "done, this standard must itself accept weak_criteria. If it is the dataset's, the custodian retracts "
                "any report and registers the dataset again with that.",
            )


def _faults_of_trial(dossier: Dossier, standard: Standard) -> list[str]:
    """The baseline asks this of a trial only where no other criterion counts. A standard may accept the departures."""
    if not dossier.randomised:
        return ["has no randomised trial that the dataset declares for this model"]
    return (
        []
        if "weak_criteria" in (standard.accept or [])
        else departures_from_assignment(dossier.plan.design, dossier.rows)
    )


def _in_plan(dossier: Dossier, wanted: RequiredCriterion) -> bool:
    own = [each for each in dossier.firm_criteria(wanted.threshold) if each.metric == wanted.metric]
    return are_as_strict(own, wanted.at_least, wanted.at_most)


def _events(dossier: Dossier, standard: Standard) -> Unmet:
    if standard.least_events is None:
        return
    wanted = f"at least {counted(standard.least_events, 'patient')} with the event"
    if dossier.outcome == "continuous":
        yield f"{wanted}, and a continuous outcome has no events", "Use a standard that was written for this outcome."
    elif dossier.report and (events := dossier.report.sample.patients_with_event or 0) < standard.least_events:
        yield f"{wanted}, and this study has {events:,}", "Validate on a larger cohort."
    elif not dossier.report and dossier.rows:
        stages = dossier.plan.analysis.stages
        left = min(dossier.rows.cohort - sum(dossier.rows.excluded.values()), dossier.rows.cohort_patients)
        if (most := max(left, stages.patients if stages else 0)) < standard.least_events:
            yield f"{wanted}, and the study can have only {counted(most, 'patient')}", "Use a larger cohort."


def _claims(dossier: Dossier, standard: Standard) -> Unmet:
    plan = dossier.plan
    firm = [each for each in dossier.firm_criteria() if not metric_kinds.is_backwards(each, plan.design.trial)]
    for name in standard.claims or []:
        if not any(each.metric in metric_kinds.OF_CLAIM[name] for each in firm):
            yield (
                f"the claim {name}, for which the plan has no criterion on the whole cohort",
                "Add one that tests it by an interval of 95% or more, at the plan's threshold.",
            )
        elif name == "clinical_validity" and not shows(dossier, "better_than_chance"):
            yield f"the claim {name}, and the predictions are not shown to beat chance", "Validate on a larger cohort."
        elif obstacles := list(obstacles_by_design(name, plan, firm, dossier.blinding, dossier.rows)):
            yield (
                f"the claim {name}, which this study cannot support",
                " ".join([*obstacles, "Mend that before unblinding."]),
            )
        elif dossier.report and dict(dossier.report.claims)[name].status != "supported":
            yield f"the claim {name}, which the report does not support", "The report's claim says what is lacking."


def _checks(dossier: Dossier, standard: Standard) -> Unmet:
    found = {check.check: check for check in dossier.checks}
    for name in standard.checks or []:
        if name in NEED_A_LIST and not dossier.has_development_list:
            yield f"the check {name} to pass, which needs a development list", "Register the model with its list."
        elif dossier.rows and (name not in found or found[name].status != "passed"):
            remedy = _WHAT_A_CHECK_NEEDS.get(name, "The check's finding says what it needs.")
            if name in found and any(each.detail in found[name].detail for each in dossier.overrides):
                remedy = (
                    "It cannot pass against a list that was withdrawn. If that list was wrong, the standard's holder "
                    "can read the finding, and then judge this study without that check."
                )
            yield f"the check {name} to pass, and it has not", remedy


def _custody(dossier: Dossier, standard: Standard) -> Unmet:
    if standard.separate_custodian and not dossier.held_apart:
        yield (
            "that neither an author of the plan nor the model's registrant held the outcomes",
            "Have a custodian register a cohort that you have not seen.",
        )
    if standard.scored_by_service and not dossier.scored_by_service:
        yield (
            "that the criteria judge predictions which the service computes",
            "Register the model as a regression, a Cox model or ONNX, with a criterion on its predictions.",
        )


def _signoffs(dossier: Dossier, standard: Standard) -> Unmet:
    if dossier.report and dossier.approvals < (standard.signoffs or 0):
        yield (
            f"the approval of {counted(standard.signoffs or 0, 'reviewer')}, and the report has {dossier.approvals}",
            "Ask a reviewer to sign the report off. Then fetch it again.",
        )
