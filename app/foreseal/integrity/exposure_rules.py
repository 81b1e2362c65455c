"""The rules that give each patient's outcome one look. This module does no I/O: it turns plain values into causes.

A *look* is an unblinding. It *exposes* the patients whom it analyses, for its outcome. A plan is *frozen* at the latest
log entry among its last version that changed what it asks, its dataset's files and the development lists that leave
rows out of it. "Before" always means the order of the log.

1. A plan frozen before its patients' first look is independent. One frozen after it is not, because its author could
   have known the result.

2. Rivals share the error rate. If k models had a plan waiting on a patient at that patient's first look, each is
   judged with a k-th of the tail, and a plan's k is the greatest over its patients. The first look writes each
   waiting plan's k into the log, so that no later withdrawal or erasure lowers it. A rival that the first look did not
   count is not independent, because nothing was set aside for it.

3. One model's own plans on the same patients go in the order of their registration. A plan fails unless each earlier
   one was met, or ended unevaluated before the first look. Testing in a fixed order and stopping at the first failure
   keeps the error rate, so these plans need not share it. Plans that differ only in prose or author count as one,
   provided that they analyse the same patients. A plan that went ahead of its turn, because nothing yet showed that
   the patients were the same, counts as earlier. The others stand in line as they were at the first look, so that no
   later amendment reorders them.

A look at a nested outcome, or at later episodes, makes no rival. It can still show which plans would pass, so rules 2
and 3 also count the plans that were waiting then.

A plan's *question* is its model, in any packaging, and its criteria on the whole cohort. A plan that is late under
rule 1 has a *forerunner* if that question had been put before the look, by the plan itself or by another that is
*unspent*: never evaluated, or retracted by the custodian. It takes that one's rivals and place in line, which is how a
mended study goes on. No forerunner helps with patients on whom the question has been missed.

Some causes leave no doubt that the question was put in time: the plan has a forerunner, the first look missed it, or
the plan before it was dropped too late, retracted or met with too little for an approval. They fail the check like any
other, but whoever relies on the report may waive them.

A holdout with attempts counts as one model here, which divides its share among the attempts. An attempt whose result
was withheld told too little to shape a plan, so rule 1 passes over it for the later ones. Once one has been told in
full, the holdout is used up. A plan on another dataset that is late only for withheld attempts is waivable, at an
attempt's share. If more plans than attempts were waiting at a look from outside the holdout, they divide its share
instead.

Once a staged study has begun, each patient counts from the batch that brought them.

A look that a restore of the database has lost counts against every plan but its own, since nothing shows any longer
which plans were waiting then. It is waivable for a question that the restored backup already held.
"""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np

from foreseal.integrity.exposure import (
    NEVER,
    Candidate,
    Cause,
    Counts,
    Exposure,
    LostLook,
    Mask,
    NearbyPlan,
    PlanResult,
    PriorLook,
    RegisteredPlan,
    Ruling,
)

_MISSED: tuple[PlanResult, ...] = ("unmet", "met_with_shortfall", "retracted")
_ATTEMPTS: dict[str, Cause] = {"withheld": "attempt", "told": "used_up"}


def apply_rules(
    plan: Candidate, others: Sequence[NearbyPlan], looks: Sequence[PriorLook], lost: Sequence[LostLook] = ()
) -> Ruling:
    rivals, unexposed = np.ones(plan.rows, np.uint32), np.ones(plan.rows, bool)
    forerunners: dict[str, int] = {}
    missed = _missed(plan, others)
    exposures = [Exposure(look.evaluation, _lost_cause(plan, look, missed), look.rows) for look in lost]
    unseen = np.ones(plan.rows, bool)  # by any look, even one that makes no rival
    least = np.ones(plan.rows, np.uint32)  # the rivals that such looks and withheld attempts call for

    for look in sorted(looks, key=lambda look: look.entry):
        in_time, earlier = np.broadcast_to(plan.frozen < look.entry, plan.rows), []  # rule 1
        if look.attempt and look.model == plan.model:
            touched = np.ones(plan.rows, bool) if look.attempt == "told" else look.rows
            exposures.append(Exposure(look.evaluation, _ATTEMPTS[look.attempt], touched))
        else:
            late = look.rows & ~in_time
            earlier = _forerunners(plan, look) if (late & ~missed).any() else []
            forerunners = {each.id: look.entry for each in earlier} | forerunners
            untold = look.attempt == "withheld"
            covered = late & ~missed & bool(earlier or untold)
            exposures.append(Exposure(look.evaluation, "before_plan", late & ~covered))
            exposures.append(Exposure(look.evaluation, "completed_late" if earlier else "after_attempts", covered))
            exposures.append(Exposure(look.evaluation, "after_plan", look.rows & in_time))
            if untold and not earlier:
                np.maximum(least, look.rivals * look.attempts, out=least, where=covered)
        if (glimpsed := look.rows & ~look.same_episodes & unseen).any():
            np.maximum(least, _count_models(plan, _waiting(others, look.entry)), out=least, where=glimpsed)
            exposures += _out_of_order(plan, others, look.entry, glimpsed, earlier)
        unseen &= ~look.rows
        opened = look.same_episodes & unexposed
        if not opened.any():
            continue
        unexposed &= ~opened
        forms: list[Candidate | RegisteredPlan] = [plan, *earlier]
        if look.rival_counts is None:  # rule 2
            np.copyto(rivals, _count_models(plan, _waiting(others, look.entry)), where=opened)
        elif logged := [look.rival_counts[each.id] for each in forms if each.id and each.id in look.rival_counts]:
            rivals[opened] = max(logged)
        elif any(each.model == look.model for each in forms):
            rivals[opened] = look.rivals
        else:
            rivals[opened if earlier else opened & in_time] = look.rivals + 1
            exposures.append(Exposure(look.evaluation, "uncounted", opened & in_time))
        rivals[opened] *= max((each.attempts for each in earlier if each.model != plan.model), default=1)
        exposures += _out_of_order(plan, others, look.entry, opened, earlier)  # rule 3

    # For the other patients, this plan's own look would be the first.
    waiting = _waiting(others, NEVER)
    np.copyto(rivals, _count_models(plan, waiting), where=unexposed)
    exposures += _out_of_order(plan, others, NEVER, unexposed)
    for gone in lost:
        np.maximum(rivals, gone.rivals, out=rivals, where=gone.rows)
    rivals = np.maximum(rivals, least) * np.uint32(_plans_for_each_attempt(plan, others, looks))
    found = [exposure for exposure in exposures if exposure.rows.any()]
    twins = [other for other in others if other.asked == plan.asked and not plan.attempts]
    tried = [twin for twin in twins if twin.result in _MISSED]
    return Ruling(found, rivals, unexposed, {other.id: other.rows for other in waiting}, tried, forerunners)


def _missed(plan: Candidate, others: Sequence[NearbyPlan]) -> Mask:
    """The rows on which the plan's question was missed.

    A plan that waited behind one that has since been retracted, such as a second horizon, was no try at mending it.
    """
    asking = [other for other in others if other.asked.question == plan.asked.question]
    missed = np.zeros(plan.rows, bool)
    for other in (other for other in asking if other.result in ("unmet", "not_independent")):
        ahead = (each for each in asking if each.result == "retracted" and each.asked.content != other.asked.content)
        if not any(
            each.registered < other.registered and max([other.registered, *other.before]) < each.until for each in ahead
        ):
            missed |= other.rows
    return missed


def _lost_cause(plan: Candidate, look: LostLook, missed: Mask) -> Cause:
    if look.rerun:
        return "rerun"
    in_backup = any(_had_asked(each, plan, look.restored) for each in plan.unspent)
    return "lost_later" if in_backup and not (missed & look.rows).any() else "lost"


def _had_asked(other: RegisteredPlan, plan: Candidate, entry: int) -> bool:
    return other.registered < entry and other.asked_at(entry).question == plan.asked.question


def _forerunners(plan: Candidate, look: PriorLook) -> list[RegisteredPlan]:
    def deadline(other: RegisteredPlan) -> int:
        return NEVER if (look.attempt, look.model) == ("withheld", other.model) else look.entry

    return [other for other in plan.unspent if _had_asked(other, plan, deadline(other))]


def _plans_for_each_attempt(plan: Candidate, others: Sequence[NearbyPlan], looks: Sequence[PriorLook]) -> int:
    """A look from outside its holdout could show which of the plans that were waiting there to spend an attempt on."""
    if not plan.attempts:
        return 1
    outside = (_waiting(others, look.entry) for look in looks if look.model != plan.model)
    beside = max((len({other.id for other in each if other.model == plan.model}) for each in outside), default=0)
    return ceil((1 + beside) / plan.attempts)


def _waiting(others: Sequence[NearbyPlan], entry: int) -> list[NearbyPlan]:
    return [other for other in others if other.since < entry <= other.until]


def _count_models(plan: Candidate, waiting: Sequence[NearbyPlan]) -> Counts:
    """For each row, how many models have one of those plans on it, the candidate's own included."""
    count = np.ones(plan.rows, np.uint32)
    for model in {other.model for other in waiting} - {plan.model}:
        count += np.logical_or.reduce([other.rows for other in waiting if other.model == model])
    return count


def _out_of_order(
    plan: Candidate,
    others: Sequence[NearbyPlan],
    first_look: int,
    rows: Mask,
    forerunners: Sequence[RegisteredPlan] = (),
) -> Iterator[Exposure]:
    """Rule 3, for rows that share their first look."""
    models = {plan.model, *(each.model for each in forerunners if each.attempts == 1)}
    own = [other for other in others if other.model in models and other.id not in {each.id for each in forerunners}]
    met = {other.asked.content for other in own if other.result == "met"}
    short = {other.asked.content for other in own if other.result == "met_with_shortfall"}
    standing = [other for other in own if other.since < first_look and (other.result or first_look <= other.until)]
    twins = [other for other in standing if other.asked_at(first_look).content == plan.asked.content]
    place = min([plan.registered, *(each.registered for each in (*twins, *forerunners))])
    mended = [
        other for other in others if other.result == "retracted" and other.id in {each.id for each in forerunners}
    ]
    turn = min((each.until for each in mended), default=NEVER)
    for other in standing:
        then = other.asked_at(first_look).content
        went_ahead = other.result in _MISSED and then != plan.asked.content and other.until <= turn
        if (other.registered < place or went_ahead) and then not in met and other.result != "met":
            dropped = other.result in (None, "retracted") and other.until != NEVER
            nearly = then in short or other.result == "met_with_shortfall"
            cause: Cause = "after_shortfall" if nearly else "dropped_plan" if dropped else "earlier_plan"
            yield Exposure(other.id, cause, other.rows & rows)
