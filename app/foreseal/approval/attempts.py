"""The rule that a model's next attempt at a holdout drops no question that the last one may have failed."""

from foreseal.approval.dossier import Dossier
from foreseal.approval.metric_kinds import AT_A_THRESHOLD, OVER_COMPARATOR
from foreseal.approval.questions import analyses_of, scope_of
from foreseal.schema.criteria import Criterion
from foreseal.schema.model_records import RecordedEvaluation
from foreseal.schema.plans import Plan
from foreseal.schema.standards import Shortfall
from foreseal.wording import levels_in_words, listed


def to_keep(plan: Plan) -> list[Criterion]:
    """Every report answers the others, whatever its plan asks."""
    return [each for each in _of_own_predictions(plan) if each.scope or each.metric in AT_A_THRESHOLD | OVER_COMPARATOR]


def dropped_criteria(dossier: Dossier, attempt: RecordedEvaluation) -> Shortfall | None:
    kept = [(each.metric, scope_of(each)) for each in _of_own_predictions(dossier.plan)]
    dropped = [each for each in attempt.asked or () if (each.metric, scope_of(each)) not in kept]
    if not dropped or attempt.dataset != dossier.plan.dataset:
        return None
    asked = dict.fromkeys(f"{each.metric} {levels_in_words(each)}".strip() for each in dropped)
    return Shortfall(
        code="earlier_failure",
        detail=f"This model did not pass in {attempt.evaluation}, and this plan drops what it may have failed.",
        remedy=f"Before unblinding, keep a criterion on {listed([*asked])}. Its bound may be another. If that attempt "
        "was of another use, a standard can accept its id.",
        evaluation=attempt.evaluation,
    )


def _of_own_predictions(plan: Plan) -> list[Criterion]:
    return [asked for each in analyses_of(plan) if each.predictions == plan.predictions for asked in each.criteria]
