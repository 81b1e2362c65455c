"""States as the console words and colours them."""

from foreseal.render.outline import Status, Tone
from foreseal.schema.evaluations import EvaluationView
from foreseal.service.protocol.studies import Standing, StudyOverview, standing_of
from foreseal.wording import in_words

STANDINGS: dict[Standing, Status] = {
    "awaiting_grant": Status("Awaiting a grant", "plain"),
    "awaiting_data": Status("Awaiting data", "plain"),
    "ready": Status("Ready to unblind", "plain"),
    "running": Status("Being computed", "plain"),
    "failed": Status("Computing failed", "unsure"),
    "continuing": Status("The study goes on", "plain"),
    "approved": Status("Approved", "good"),
    "not_approved": Status("Not approved", "bad"),
    "withdrawn": Status("Withdrawn", "plain"),
    "erased": Status("Data erased", "plain"),
}
STANDING_LABELS = {name: status.label for name, status in STANDINGS.items()}
SHORTFALL = Status("Shortfall", "bad")
NOTES = {
    "approve": Status("Approves", "good"),
    "reject": Status("Rejects", "bad"),
    "retraction": Status("Retraction", "bad"),
    "departure": Status("Departure", "unsure"),
}
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("passed", "up_to_date"), "good"),
    **dict.fromkeys(("failed", "failing", "host_not_allowed"), "bad"),
    **dict.fromkeys(("not_checked", "noted", "awaiting_cohort", "awaiting_outcomes", "expired"), "unsure"),
}
_WORDS = {"not_met": "Criteria not met", "not_passed": "Did not pass", "continue": "The study goes on"}


def of(state: str) -> Status:
    """Of a check, a dataset or a webhook, or of a verdict that is not known to be an approval."""
    return Status(_WORDS.get(state) or in_words(state), _TONES.get(state, "plain"))


def of_evaluation(evaluation: EvaluationView) -> Status:
    standing, verdict = standing_of(evaluation), evaluation.verdict
    if standing != "not_approved" or verdict is None:
        return STANDINGS[standing]
    if verdict == "met":
        rejected = any(each.code == "rejected" for each in evaluation.shortfalls)
        return Status("Rejected", "bad") if rejected else Status("Met, not approved", "unsure")
    return Status(of(verdict).label, "unsure" if verdict == "inconclusive" else "bad")


def of_study(study: StudyOverview) -> Status:
    standing = study.standing
    return of_evaluation(study.evaluation) if study.evaluation and standing != "erased" else STANDINGS[standing]
