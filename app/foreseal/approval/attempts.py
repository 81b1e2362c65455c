"""The rule that a model's next attempt at a holdout hides nothing that an earlier one may have failed."""

from foreseal.approval.dossier import Dossier
from foreseal.approval.metric_kinds import is_of_model
from foreseal.approval.questions import analyses_of, are_near, topic_of
from foreseal.schema.model_records import AskedCriterion, RecordedEvaluation
from foreseal.schema.plans import Plan
from foreseal.schema.standards import Shortfall
from foreseal.wording import exact, levels_in_words, listed


def of_own_predictions(plan: Plan) -> dict[str | None, Plan]:
    """Its analyses, but for those of other predictions for the same horizon, such as an ablation."""
    return {
        id: each
        for id, each in analyses_of(plan).items()
        if each.predictions == plan.predictions or each.design.horizon != plan.design.horizon
    }


def asked_by(plan: Plan) -> list[AskedCriterion]:
    return [
        AskedCriterion(**dict(asked), horizon=each.design.horizon, topic=topic_of(each, asked.metric, asked))
        for each in of_own_predictions(plan).values()
        for asked in each.criteria
        if is_of_model(asked.metric)
    ]


def dropped_criteria(dossier: Dossier, attempt: RecordedEvaluation) -> Shortfall | None:
    if attempt.dataset != dossier.plan.dataset:
        return None
    dropped = [_in_words(each) for each in attempt.asked or () if not _shows(dossier, each)]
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


def _shows(dossier: Dossier, asked: AskedCriterion) -> bool:
    """A report gives every metric for the whole cohort, whatever its criteria. A Cox model has only one horizon."""
    for plan in of_own_predictions(dossier.plan).values():
        topics = [topic_of(plan, asked.metric), *(topic_of(plan, each.metric, each) for each in plan.criteria)]
        if asked.topic in topics and (dossier.predictor.kind == "cox" or are_near(asked.horizon, plan.design.horizon)):
            return True
    return False


def _in_words(asked: AskedCriterion) -> str:
    horizon = f"at a horizon of {exact(asked.horizon)}" if asked.horizon else ""
    return " ".join(filter(None, [asked.metric, horizon, levels_in_words(asked)]))
