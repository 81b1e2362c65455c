"""Checking that a look used the confidence that its place among the looks implies."""

from math import isclose

from foreseal.approval.spending import confidence_used
from foreseal.schema.errors import NotAuthentic
from foreseal.schema.looks import Share
from foreseal.schema.report import Report, WithheldLook


def require_implied(used: float, planned: float, share: Share) -> None:
    """The tails must agree to three digits, since two machines may round a stage's last digit differently."""
    implied = confidence_used(planned, share)
    if not isclose(1 - used, 1 - implied, rel_tol=2e-3):
        raise NotAuthentic(f"a confidence of {used} was used, where the looks imply {implied}")


def check_confidence(result: Report | WithheldLook) -> None:
    """The look's share must fit the plan and the data, and each criterion's confidence must fit the share."""
    plan, look = result.plan, result.look
    stage, planned = look.stage, plan.analysis.stages
    if (stage and stage.planned) != (planned and planned.patients):
        raise NotAuthentic("the look's stage is not one of the plan's")
    if stage and planned and len(stage.patients) > planned.looks - (not stage.last):
        raise NotAuthentic(f"the study goes past the {planned.looks} looks of its plan")
    if isinstance(result, WithheldLook):
        require_implied(result.confidence, plan.analysis.confidence, look)
        return
    if (look.attempt and look.attempt.of) != result.data.attempts:
        raise NotAuthentic("the look does not allow for the attempts that the dataset has")
    if look.attempt and look.attempt.number > look.attempt.of and result.verdict == "met":
        raise NotAuthentic(f"attempt {look.attempt.number} is met, and the dataset allows {look.attempt.of}")
    for judged, criterion in zip(result.all_criteria, plan.all_criteria, strict=False):
        require_implied(judged.confidence, criterion.confidence or plan.analysis.confidence, look)
