"""What a standard requires beyond the baseline. None of it can be waived."""

from collections.abc import Iterator

from foreseal.approval import metric_kinds
from foreseal.approval.claims import obstacles_by_design
from foreseal.approval.dossier import Dossier
from foreseal.approval.margins import shows
from foreseal.schema.base import canonical
from foreseal.schema.matching import column_key, name_key
from foreseal.schema.plans import USUAL_FOLD
from foreseal.schema.standards import RequiredCriterion, RequiredSettings, Shortfall, Standard
from foreseal.wording import counted, listed, percent, required

Unmet = Iterator[tuple[str, str]]
"""Each is what the standard requires and the study lacks, and what to do about it."""

_OF_THE_CURVE = {"risk_at_threshold", "calibration_boundary"}
NEED_A_LIST = ("patient_overlap", "duplicate_records", "site_overlap", "temporal_order")


def unmet_requirements(dossier: Dossier, standard: Standard) -> Iterator[Shortfall]:
    for rule in (_criteria, _settings, _question, _events, _claims, _checks, _custody, _signoffs):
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


def _in_plan(dossier: Dossier, wanted: RequiredCriterion) -> bool:
    """The two bounds may come from two criteria, since the verdict needs all of them."""
    own = [each for each in dossier.firm_criteria(wanted.threshold) if each.metric == wanted.metric]
    floors, ceilings = [each.at_least for each in own], [each.at_most for each in own]
    return (
        bool(own)
        and (wanted.at_least is None or any(bound is not None and bound >= wanted.at_least for bound in floors))
        and (wanted.at_most is None or any(bound is not None and bound <= wanted.at_most for bound in ceilings))
    )


def _settings(dossier: Dossier, standard: Standard) -> Unmet:
    """Any model is within a fold of 100, and has a fine PPV where the prevalence is said to be 95%."""
    bounded = {each.metric for each in standard.criteria or [] if (each.at_least, each.at_most) != (None, None)}
    bounded |= {"delta_net_benefit"} if "modelled_utility" in (standard.claims or []) else set()
    wanted, analysis, design = standard.settings or RequiredSettings(), dossier.plan.analysis, dossier.plan.design
    decision = dossier.plan.decision
    # A cutoff moves the model's actions away from the threshold. Only utility pays for that.
    at_thresholds = {each.metric for each in standard.criteria or [] if each.threshold} & bounded - metric_kinds.UTILITY
    in_units = {each.metric for each in standard.criteria or [] if each.at_least or each.at_most}
    in_units = bounded & metric_kinds.UTILITY if wanted.cost else in_units & metric_kinds.IN_UNITS_OF_BENEFIT
    in_units = bounded - {"auroc"} if decision and decision.per_patient else in_units  # a column sets each threshold
    for name, metrics, same in [
        ("analysis.fold", bounded & {"within_fold"}, analysis.fold_limit == (wanted.fold or USUAL_FOLD)),
        ("analysis.error_cap", bounded & metric_kinds.SQUARED_ERROR, analysis.error_cap == wanted.error_cap),
        ("analysis.calibration_knots", bounded & _OF_THE_CURVE, analysis.calibration_knots == wanted.calibration_knots),
        ("analysis.censoring", bounded, (analysis.censoring or "adjusted") == (wanted.censoring or "adjusted")),
        ("design.prevalence", bounded - metric_kinds.AT_ANY_PREVALENCE, design.prevalence == wanted.prevalence),
        ("decision.combine", bounded - {"auroc"}, (decision.combine if decision else None) == wanted.combine),
        ("decision.cutoff", at_thresholds, (decision.cutoff if decision else None) == wanted.cutoff),
        ("decision.benefit", in_units, (decision.benefit if decision else None) == wanted.benefit),
        ("decision.harm", in_units, (decision.harm if decision else None) == wanted.harm),
        ("design.weights", bounded, column_key(design.weights or "") == column_key(wanted.weights or "")),
        ("design.target_population", bounded, design.target_population == wanted.target_population),
    ]:
        if not same and (value := getattr(wanted, name.partition(".")[2])) is not None:
            yield _named(name, value)
        elif metrics and not same:
            yield (
                f"its bounds on {listed(sorted(metrics))} to hold under another {name} than the plan's",
                "Use the value in the standard's settings, or the default where it has none. If the plan's value is "
                "right, the standard's holder can put it there.",
            )


def _named(setting: str, value: object) -> tuple[str, str]:
    return f"{setting} to be {canonical(value).decode()}", "Give the plan that value before unblinding."


def _question(dossier: Dossier, standard: Standard) -> Unmet:
    """Any model has a fine sensitivity for a window of no width, and may beat a comparator of the plan's choosing."""
    wanted, plan = standard.settings or RequiredSettings(), dossier.plan
    for part, names in (
        ("design", ("horizon", "lead_time", "records", "below_limit")),
        ("decision", ("comparator", "cost", "capacity", "flag_below", "flag_at_or_above")),
    ):
        for name in names:
            if (value := getattr(wanted, name)) is not None and getattr(getattr(plan, part), name, None) != value:
                yield _named(f"{part}.{name}", value)
    limits = ("flag_below", "flag_at_or_above")
    for name in limits if any(getattr(wanted, each) is not None for each in limits) else ():
        if getattr(wanted, name) is None and getattr(plan.decision, name, None) is not None:
            yield f"decision.{name} to be left out", "A second limit changes which values are flagged."
    if wanted.sites and (plan.design.sites or "these") != wanted.sites:
        yield _named("design.sites", wanted.sites)
    if wanted.outcome_unit and name_key(dossier.outcome_unit or "") != name_key(wanted.outcome_unit):
        yield f"an outcome in {wanted.outcome_unit}", "Use a dataset in that unit, or a standard for this one."
    if wanted.records and column_key(plan.design.unit or "") != column_key(wanted.unit or ""):
        yield f"design.unit to be {wanted.unit or 'left out'}", "It decides which rows design.records reduces."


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
    plan, firm = dossier.plan, dossier.firm_criteria()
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
            yield f"the check {name} to pass, and it has not", "The check's finding says what it needs."


def _custody(dossier: Dossier, standard: Standard) -> Unmet:
    if standard.separate_custodian and not dossier.blinding.separate_custodian:
        yield (
            "that no author of the plan held the outcomes",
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
