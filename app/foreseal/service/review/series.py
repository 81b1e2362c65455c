"""Where the next look stands among the stages of its study, or among the attempts at its holdout."""

from collections.abc import Sequence

from foreseal.engine.analysis_set.blind_set import BlindAnalysisSet
from foreseal.schema.errors import Conflict
from foreseal.schema.looks import Attempt, Stage
from foreseal.schema.plans import Plan
from foreseal.schema.study import Study
from foreseal.store.histories import PlanHistory
from foreseal.wording import listed


def next_stage(study: Study, plan: PlanHistory | None, rows: BlindAnalysisSet, *, final: bool) -> Stage | None:
    if (planned := study.plan.analysis.stages) is None:
        return None
    before = plan.looks[-1].circumstances.look.stage if plan and plan.state == "continuing" else None
    patients = [*(before.patients if before else []), rows.observed["patient"].n_unique()]
    last = final or len(patients) >= planned.looks or patients[-1] >= planned.patients
    return Stage(patients=patients, planned=planned.patients, last=last)


def next_attempt(study: Study, evaluated: Sequence[PlanHistory], *, final: bool) -> Attempt | None:
    """`evaluated` has at least the other plans that have looked at the study's dataset."""
    if (allowed := study.dataset.attempts) is None:
        return None
    earlier = [plan for plan in evaluated if plan.current.dataset == study.plan.dataset]
    used_up = not all(plan.is_withheld for plan in earlier)
    return Attempt(number=len(earlier) + 1, of=allowed, last=final or used_up or len(earlier) + 1 >= allowed)


def refuse_beside_stages(plan: Plan, others: Sequence[PlanHistory]) -> None:
    """For what the documents show. `others` are the other plans on the same dataset."""
    if any(other.evaluations for other in others):
        return  # the plan then comes after a look, and the checks say what that means
    waiting = [other for other in others if other.state == "registered"]
    if clashing := [other.id for other in waiting if plan.analysis.stages or other.current.document.analysis.stages]:
        raise Conflict(
            f"A staged plan must be the only plan on its patients, so this one cannot wait beside {listed(clashing)}. "
            "Withdraw or amend that first."
        )
