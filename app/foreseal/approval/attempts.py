"""The rule that a model's next attempt at a holdout hides nothing that an earlier one may have failed."""

from foreseal.approval.dossier import Dossier
from foreseal.approval.metric_kinds import is_of_model
from foreseal.approval.questions import analyses_of, topic_of
from foreseal.schema.model_records import AskedCriterion, RecordedEvaluation
from foreseal.schema.plans import Plan
from foreseal.schema.standards import Shortfall
from foreseal.wording import levels_in_words, listed


def of_own_predictions(plan: Plan) -> dict[str | None, Plan]:
    return {id: each for id, each in analyses_of(plan).items() if each.predictions == plan.predictions}


def asked_by(plan: Plan) -> list[AskedCriterion]:
    return [
        AskedCriterion(**dict(asked), topic=topic_of(each, asked.metric, asked))
        for each in of_own_predictions(plan).values()
        for asked in each.criteria
        if is_of_model(asked.metric)
    ]


def dropped_criteria(dossier: Dossier, attempt: RecordedEvaluation) -> Shortfall | None:
    """A report gives every metric for the whole cohort, whether or not its plan has a criterion on it."""
    if not attempt.asked or attempt.dataset != dossier.plan.dataset:
        return None
    shown = {each.topic for each in asked_by(dossier.plan)}
    shown |= {
        topic_of(plan, each.metric) for plan in of_own_predictions(dossier.plan).values() for each in attempt.asked
    }
    dropped = [f"{each.metric} {levels_in_words(each)}".strip() for each in attempt.asked if each.topic not in shown]
    if not dropped:
        return None
    return Shortfall(
        code="earlier_failure",
        detail=f"This model did not pass in {attempt.evaluation}, and this plan hides what it may have failed.",
        remedy=f"Before unblinding, keep a criterion on {listed([*dict.fromkeys(dropped)])}, with the comparator and "
        f"the other settings of {attempt.plan}. It may be in a further analysis, and its bound and threshold may "
        "change. If that attempt was of another use, a standard can accept its id.",
        evaluation=attempt.evaluation,
    )
