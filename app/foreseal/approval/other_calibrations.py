"""Whether a plan answers a failure that its model had with another calibration."""

from collections.abc import Sequence

from foreseal.approval.dossier import Dossier, are_as_strict, is_confident
from foreseal.approval.harmful_decisions import uses_of
from foreseal.approval.questions import analyses_of, are_near, question_of
from foreseal.schema.matching import column_key, level_key, name_key
from foreseal.schema.model_records import MissedCriterion, RecordedEvaluation, Threshold
from foreseal.schema.plans import Decision, Plan
from foreseal.schema.standards import Shortfall
from foreseal.wording import counted, exact, levels_in_words, listed, required

_OR_ACCEPT = "If that study was of another use, a standard can accept its id."


def unanswered(dossier: Dossier, other: RecordedEvaluation, *, came_first: bool = True) -> Shortfall | None:
    """Only a failure that `came_first` can have been retested."""
    if other.failed_at and _acts_elsewhere(dossier.plan, other.failed_at, other.acted_at or []):
        detail = (
            f"This model's decisions failed or did harm in {other.evaluation}, with another calibration. "
            "This plan's own threshold or cutoff could undo the difference."
        )
        remedy = (
            f"Act at that study's threshold ({_in_words(other.failed_at)}), with its cutoff or none. If studies failed "
            "at several thresholds, act at one, and give each of the others a further analysis with criteria."
        )
    elif came_first and (lacking := [each for each in other.missed or () if not _tests(dossier, each)]):
        detail = (
            f"With another calibration, this model failed in {other.evaluation}. "
            "This plan does not test whether that is mended."
        )
        detail += " Its line was fitted to that report, which no longer stands." if other.fitted else ""
        remedy = (
            f"Before unblinding, ask for {listed([*map(_asked_in_words, lacking)])}. Use intervals of 95% or more, "
            f"and the settings of {other.plan}, with its names for any columns."
        )
    else:
        return None
    return Shortfall(
        code="earlier_failure", detail=detail, remedy=f"{remedy} {_OR_ACCEPT}", evaluation=other.evaluation
    )


def _tests(dossier: Dossier, missed: MissedCriterion) -> bool:
    plan = dossier.plan
    if missed.use and missed.use not in uses_of(plan):
        return True
    alike = [
        asked
        for id, each in _at_the_horizon(plan, missed).items()
        if (missed.weighted or not each.design.weights) and _has_levels(dossier, id, missed)
        for asked in each.criteria
        if is_confident(each.analysis, asked) and question_of(plan, each, asked) == missed.question
    ]
    return are_as_strict(alike, missed.at_least, missed.at_most) and _has_like_data(dossier, missed)


def _at_the_horizon(plan: Plan, missed: MissedCriterion) -> dict[str | None, Plan]:
    """The analyses at the one that failed. Where there is none, as in another unit of time, those in its place."""
    analyses = analyses_of(plan).items()
    return {id: each for id, each in analyses if are_near(each.design.horizon, missed.horizon)} or {
        id: each for id, each in analyses if (each.design.horizon != plan.design.horizon) == bool(missed.second_horizon)
    }


def _has_like_data(dossier: Dossier, missed: MissedCriterion) -> bool:
    """What is not known before the look is taken to be so."""
    rows = dossier.rows
    lacks = (
        rows and rows.analysed < (missed.least_rows or 0),
        rows and missed.repeats and not rows.repeats,
        missed.at_sites and not dossier.has_sites,
        missed.competing and not dossier.has_competing,
        missed.unit and name_key(missed.unit) != name_key(dossier.outcome_unit or ""),
    )
    return not any(lacks)


def _has_levels(dossier: Dossier, analysis: str | None, missed: MissedCriterion) -> bool:
    if dossier.levels is None or not (missed.subgroup and missed.levels):
        return True
    column = column_key(missed.subgroup.column)
    present = {level_key(each.level) for each in dossier.levels[analysis] if column_key(each.column) == column}
    return present.issuperset(map(level_key, missed.levels))


def _asked_in_words(missed: MissedCriterion) -> str:
    details = [
        f"as in '{missed.id}'" if missed.id else "",
        f"with the settings of the analysis '{missed.analysis}'" if missed.analysis else "",
        f"at its horizon of {exact(missed.horizon)}" if missed.horizon else "",
        levels_in_words(missed),
        "with competing events that are not coded as censored" if missed.competing else "",
        "with several rows for each patient" if missed.repeats else "",
        f"in a dataset whose outcome is in {missed.unit}" if missed.unit else "",
        f"with patients in {listed([*map(repr, missed.levels)])}" if missed.levels else "",
        f"at a threshold of {_in_words(missed.threshold)}" if missed.threshold else "",
        "in a dataset with several sites that are large enough to name" if missed.at_sites else "",
        f"on at least {counted(missed.least_rows, 'row')}" if missed.least_rows else "",
        "" if missed.weighted else "without weights",
    ]
    given = [each for each in details if each]
    return f"{missed.metric} of {required(missed.at_least, missed.at_most)} ({', '.join(given)})"


def acts_at(plan: Plan) -> list[Threshold]:
    """Where its primary analysis acts or, if that has no decision, where the further ones do."""
    decisions = (each.decision for each in ([plan] if plan.decision else analyses_of(plan).values()))
    return list(dict.fromkeys(map(_cutoff, filter(None, decisions))))


def _acts_elsewhere(plan: Plan, failed_at: Threshold, acted_at: Sequence[Threshold]) -> bool:
    """Whether it is not judged where the other study failed, or acts where that one did not."""
    before = {*map(_in_words, (failed_at, *acted_at))}
    judged_at: list[Threshold] = []
    for each in analyses_of(plan).values():
        if decision := each.decision:
            asked = [] if decision.cutoff else [asked.threshold for asked in each.criteria if asked.threshold]
            judged_at += [_cutoff(decision), *asked]
            if decision.risk_threshold and _in_words(_cutoff(decision)) in before:
                judged_at.append(decision.risk_threshold)
    judged, acts = ({*map(_in_words, each)} for each in (judged_at, acts_at(plan)))
    return bool(judged) and (_in_words(failed_at) not in judged or not acts <= before)


def _cutoff(decision: Decision) -> Threshold:
    return decision.cutoff or decision.risk_threshold or "per_patient"


def _in_words(threshold: Threshold) -> str:
    """Thresholds are the same if they read the same, as 0.3333 and a third do."""
    return "each patient's own" if isinstance(threshold, str) else f"{threshold:.4g}"
