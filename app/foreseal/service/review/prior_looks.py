"""Turns the plans and looks on a plan's patients into the plain values that `exposure_rules` takes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from propcache import cached_property

from foreseal.integrity.exposure import (
    NEVER,
    Asked,
    Candidate,
    Exposure,
    LostLook,
    NearbyPlan,
    PlanResult,
    PriorLook,
    RegisteredPlan,
    Ruling,
)
from foreseal.integrity.exposure_rules import apply_rules
from foreseal.integrity.linkage.records import Mask
from foreseal.schema.plans import Plan
from foreseal.service.model_records import result_of
from foreseal.service.review.exposed import load_exposed_rows
from foreseal.service.review.nearby_plans import NearbyPlans
from foreseal.service.review.placement import Placed, arrivals
from foreseal.store.histories import PlanHistory
from foreseal.store.tables import Attachment, EvaluationRow


class PriorLooks:
    """For one set of declarations: `declared` holds what is taken to be other patients."""

    def __init__(self, nearby: NearbyPlans, declared: Collection[str]) -> None:
        assert nearby.dataset.cohort is not None
        self._nearby, self.declared, self._height = nearby, declared, nearby.dataset.cohort.profile.rows

    def ruling(self, frozen: int, lost: Sequence[LostLook]) -> Ruling:
        own = self._nearby.own
        others = [*map(self._as_placed, self._nearby.placed), *self._on_erased_cohorts()]
        if self._nearby.plan.analysis.stages:  # it shares with nobody, so no waiting plan is its rival
            others = [each for each in others if each.until != NEVER]
        plan = self.candidate(frozen, by_batch=own is not None and own.state == "continuing")
        ruling = apply_rules(plan, others, self.looks, lost)
        return replace(ruling, exposures=[*ruling.exposures, *self._beside_stages(), *self._harmless()])

    def candidate(self, frozen: int, *, by_batch: bool) -> Candidate:
        plan, own = self._nearby.plan, self._nearby.own
        return Candidate(
            id=own.id if own else None,
            model=self._contender(plan),
            asked=self._asked(plan),
            registered=own.versions[0].entry if own else NEVER,
            frozen=np.maximum(frozen, arrivals(self._nearby.dataset, by_batch=by_batch)),
            rows=self._height,
            unspent=list(map(self._registered, self._nearby.unspent)),
            attempts=self._nearby.holdouts.get(plan.dataset),
        )

    @cached_property
    def looks(self) -> list[PriorLook]:
        holdouts = self._nearby.holdouts
        return [
            PriorLook(
                evaluation=look.id,
                entry=look.entry,
                model=self._contender(each.plan.current.document),
                rivals=look.circumstances.look.rivals or 1,
                rows=rows.exposed,
                same_episodes=rows.same_episodes,
                rival_counts=look.circumstances.rival_counts,
                attempt=("withheld" if each.plan.is_withheld else "told") if look.dataset in holdouts else None,
                attempts=holdouts.get(look.dataset, 1),
            )
            for each in self._nearby.placed
            if (look := each.look) and (rows := self._nearby.rows(each, self.declared)).exposed.any()
        ]

    @cached_property
    def seen_at_earlier_stages(self) -> Mask:
        seen, own = np.zeros(self._height, bool), self._nearby.own
        for look in own.looks if own and own.state == "continuing" else []:
            rows = load_exposed_rows(self._nearby.deployment, look)
            seen[: len(rows)] |= rows
        return seen

    def passed_over(self, looks: Collection[str]) -> Mask:
        """The whole cohorts of those of the looks whose plans chose among their patients."""
        rows = np.zeros(self._height, bool)
        for each in self._nearby.placed:
            if each.look and each.look.id in looks and each.look.circumstances.chose_patients:
                rows |= self._nearby.rows(replace(each, look=None), self.declared).exposed
        return rows

    def _beside_stages(self) -> Iterator[Exposure]:
        """A staged plan is the only plan on its patients, until it ends. Plans that come too late do not stop it."""
        own, seen = self._nearby.plan, self.seen_at_earlier_stages
        for placed in {(each.plan.id, each.cohort.source.entry): each for each in self._nearby.placed}.values():
            plan, cohort = placed.plan, placed.cohort
            waiting = plan.state == "registered" and self._as_placed(placed).until == NEVER
            goes_on = plan.state == "continuing" and isinstance(cohort.source, Attachment) and not placed.is_replaced
            if (
                not (waiting or goes_on)
                or plan.current.model in self._nearby.erasures
                or plan.id in self._nearby.retracted
            ):
                continue
            too_late = seen.any() and plan.current.dataset == own.dataset
            if (own.analysis.stages or plan.current.document.analysis.stages) and not too_late:
                rows = self._nearby.rows(replace(placed, look=None), self.declared).same_episodes
                # A staged plan that came after a look has no claim on the patients of that look.
                came = max(plan.current.entry, cohort.source.entry) if plan.current.document.analysis.stages else 0
                its_own = {each.id for each in plan.looks}
                before = [look.rows for look in self.looks if look.entry < came and look.evaluation not in its_own]
                yield Exposure(plan.id, "staged", rows & ~np.logical_or.reduce([seen, *before]))

    def _contender(self, plan: Plan) -> str:
        """Who shares the error rate with others: a model, or a holdout with all its attempts."""
        return plan.dataset if plan.dataset in self._nearby.holdouts else self._nearby.contents.model_keys[plan.model]

    def _asked(self, plan: Plan) -> Asked:
        contents = self._nearby.contents
        return Asked(
            plan.dataset if plan.dataset in self._nearby.holdouts else contents.digest(plan), contents.question(plan)
        )

    def _as_placed(self, placed: Placed) -> NearbyPlan:
        source, rows = placed.cohort.source, self._nearby.rows(placed, self.declared).same_episodes
        if isinstance(source, EvaluationRow):
            return self._as_value(placed.plan, rows, 0, NEVER, evaluated=True)
        dataset = placed.cohort.dataset
        since = dataset.parts[0].entry if source.batch and dataset.in_force(source) else source.entry
        return self._as_value(placed.plan, rows, since, placed.cohort.replaced, evaluated=placed.look is not None)

    def _on_erased_cohorts(self) -> Iterator[NearbyPlan]:
        """Such a plan is taken to have waited on all the patients of each look that listed it as waiting."""
        nearby, exposure = self._nearby, self._nearby.deployment.exposure
        datasets = exposure.datasets({plan.current.dataset for plan in nearby.unplaced})
        parts = {each.row.id: [each.row.id, *(item.file for item in each.attachments)] for each in datasets}
        erasures = exposure.erasures([id for ids in parts.values() for id in ids]) if parts else {}
        for plan in nearby.unplaced:
            erased = min((erasures[id] for id in parts[plan.current.dataset] if id in erasures), default=None)
            for placed in nearby.placed if erased and plan.current.dataset not in self.declared else []:
                listed = placed.look.circumstances.other_plans if placed.look else []
                if erased and any(other.id == plan.id and other.state == "registered" for other in listed):
                    rows = nearby.rows(placed, self.declared).same_episodes
                    yield self._as_value(plan, rows, 0, erased, evaluated=bool(plan.evaluations))

    def _as_value(self, plan: PlanHistory, rows: Mask, attached: int, lost: int, *, evaluated: bool) -> NearbyPlan:
        """`attached` and `lost` are the entries between which its dataset held these patients."""
        version, registered = plan.current, plan.versions[0].entry
        ends = [each.entry for each in (plan.withdrawal, *plan.evaluations) if each]
        ends += [self._nearby.erasures.get(id or "", NEVER) for id in (version.model, version.predictions_file)]
        return NearbyPlan(
            **vars(self._registered(plan)),
            since=max(registered, attached),
            until=min(lost, *ends),
            result=self._result(plan) if evaluated else None,
            rows=rows,
        )

    def _registered(self, plan: PlanHistory) -> RegisteredPlan:
        return RegisteredPlan(
            id=plan.id,
            model=self._contender(plan.current.document),
            asked=self._asked(plan.current.document),
            registered=plan.versions[0].entry,
            before={new.entry: self._asked(old.document) for old, new in pairwise(plan.versions)},
            attempts=self._nearby.holdouts.get(plan.current.dataset, 1),
        )

    def _result(self, plan: PlanHistory) -> PlanResult:
        """A check that failed at the unblinding settles it, even while the report is still being computed."""
        if plan.id in self._nearby.retracted:
            return "retracted"
        if any(check.bars_approval for check in plan.looks[-1].circumstances.integrity):
            return "not_independent"
        # The rules ask only about the model's own results.
        own = self._nearby.has_same_weights(plan)
        return result_of(self._nearby.deployment, plan) if own else "unmet"

    def _harmless(self) -> Iterator[Exposure]:
        """Earlier looks at these patients that fail no rule, and that a reader should know of."""
        for each in self._nearby.placed:
            if each.look:
                rows = self._nearby.rows(each, self.declared)
                yield Exposure(each.look.id, "returning", rows.returning)
                yield Exposure(each.look.id, "other_outcome", rows.other_outcome)
                if each.cohort.dataset.row.id in self.declared:
                    yield Exposure(each.look.id, "declared", self._nearby.rows(each, ()).exposed & ~rows.exposed)
