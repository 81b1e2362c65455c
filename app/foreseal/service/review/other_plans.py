"""What a look records about the other plans on its patients, for its report and for its model's record."""

from dataclasses import dataclass

from foreseal.integrity.exposure import NEVER
from foreseal.integrity.linkage.records import Mask
from foreseal.schema.report import OtherPlan
from foreseal.service.review.nearby_plans import NearbyPlans

_NEARLY_ALL = 0.9
"""An approved study may leave out a tenth of its patients for want of an outcome."""


@dataclass(frozen=True)
class OwnPlans:
    """The ids of a model's other plans on the same patients."""

    earlier: list[str]
    """Those that were registered before this one, for any outcome, and have nearly all of its patients."""
    gone_ahead: list[str]
    """Those that were registered after it, for any outcome, and have looked."""
    waiting: list[str]
    """The others that ask something else of the same outcome, for any model that shares its record."""
    alongside: list[str]
    """Those that have looked at most of its patients, for any outcome and any model that shares its record."""


def other_plans(nearby: NearbyPlans, analysed: Mask) -> list[OtherPlan]:
    """Those on any of the analysed patients and the same outcome, in the order of registration."""
    declared, open_to_readers = nearby.declared(), (None, nearby.dataset.project)
    plans = {
        each.plan.id: each.plan for each in nearby.placed if (nearby.rows(each, declared).exposed & analysed).any()
    }
    return [
        OtherPlan(
            id=plan.id,
            title=plan.current.document.title if plan.project in open_to_readers else None,
            model=plan.current.model if plan.project in open_to_readers else None,
            same_model=nearby.is_of_same_model(plan),
            state=plan.state,
        )
        for plan in sorted(plans.values(), key=lambda plan: plan.versions[0].entry)
    ]


def own_plans(nearby: NearbyPlans, analysed: Mask) -> OwnPlans:
    registered, declared = nearby.own.versions[0].entry if nearby.own else NEVER, nearby.declared()
    contents, found = nearby.contents, OwnPlans([], [], [], [])
    content = contents.digest(nearby.plan)
    for each in nearby.placed:
        plan, in_order = each.plan, nearby.is_of_same_model(each.plan)
        if each.is_replaced or not (in_order or contents.families[plan.current.model] == nearby.model.family):
            continue
        rows, is_later = nearby.rows(each, declared), plan.versions[0].entry > registered
        shared = int((rows.any_outcome & analysed).sum())
        if each.look and 2 * shared > min(analysed.sum(), each.look.circumstances.analysed_rows or NEVER):
            found.alongside.append(plan.id)
        if in_order and not is_later:
            if shared >= _NEARLY_ALL * analysed.sum():
                found.earlier.append(plan.id)
        elif each.look:
            if in_order and shared >= _NEARLY_ALL * (each.look.circumstances.analysed_rows or NEVER):
                found.gone_ahead.append(plan.id)
        elif plan.state == "registered" and 2 * (rows.same_episodes & analysed).sum() > analysed.sum():
            found.waiting.extend([plan.id] if contents.digest(plan.current.document) != content else [])
    return found
