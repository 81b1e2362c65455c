"""The baseline's rule about the verdict, and what to do about each one that is not `met`."""

from collections.abc import Iterator

from foreseal.approval.distortions import causes_and_remedies
from foreseal.approval.dossier import Dossier
from foreseal.schema.results import JudgedCriterion
from foreseal.schema.standards import Shortfall

_NEW_PATIENTS = "Validate on patients who have not been unblinded."
_AFTER_VERDICT = {
    "not_met": ("The model did not meet its plan.", "Improve the model, and validate it on other patients."),
    "inconclusive": (
        "The study was inconclusive.",
        "Validate on other patients. With analysis.stages, they can be added until the study is decided.",
    ),
    "not_independent": ("The evaluation was not independent.", f"Mend what the failed checks name. {_NEW_PATIENTS}"),
    "continue": (
        "This look decided nothing, so the study goes on.",
        "When the custodian has added a batch of patients, evaluate the plan again. A final look ends it sooner.",
    ),
    "not_passed": ("The attempt did not pass.", "Another model or plan can take the holdout's next attempt."),
    "retracted": (
        "The report was retracted.",
        "If only the outcomes were wrong, the custodian can correct them. Anything else needs a new dataset.",
    ),
    "superseded": (
        "The dataset's outcomes were corrected, so this report no longer stands.",
        "Use this plan's corrected report. If there is none yet, the custodian can ask for it.",
    ),
}


def unmet_verdict(dossier: Dossier) -> Iterator[Shortfall]:
    for obstacle in dossier.obstacles:
        yield Shortfall(code="verdict", detail=obstacle, remedy="Mend that before unblinding.")
    only_overridden = dossier.verdict == "not_independent" and dossier.overrides
    if dossier.report and (dossier.verdict, dossier.report.criteria_verdict) == ("inconclusive", "met"):
        yield Shortfall(
            code="verdict",
            detail="The criteria were met, but the plan claims a separation that could not be checked, or a level of "
            "its target population has no patients left.",
            remedy="The report's claims say which. The custodian can retract the report, and the study can then be "
            "mended in a new plan.",
        )
    elif dossier.verdict == "inconclusive" and (unjudged := _unjudged(dossier)):
        yield Shortfall(
            code="verdict",
            detail=f"The criterion '{unjudged.id}' could not be judged: {(unjudged.reason or '').rstrip('.')}.",
            remedy="If more patients would mend that, validate on other patients. If the plan or the data was wrong, "
            "the custodian can retract the report, and the study can then be mended in a new plan.",
        )
    elif dossier.verdict == "not_met" and (distorted := causes_and_remedies(dossier)):
        cause, remedy = distorted[0]
        yield Shortfall(
            code="verdict",
            detail=f"The plan was not met, but the data may be at fault. {cause}, which decides a criterion.",
            remedy=f"{remedy} Do not recalibrate the model on this cohort until that is settled.",
        )
    elif dossier.verdict and dossier.verdict != "met" and not only_overridden:
        yield verdict_shortfall(dossier.verdict)


def _unjudged(dossier: Dossier) -> JudgedCriterion | None:
    criteria = dossier.report.all_criteria if dossier.report else ()
    return next((each for each in criteria if each.status != "met" and each.reason), None)


def verdict_shortfall(verdict: str) -> Shortfall:
    detail, remedy = _AFTER_VERDICT[verdict]
    return Shortfall(code="verdict", detail=detail, remedy=remedy)
