"""Gathers the other plans and looks on a plan's patients, as the plain values that `exposure_rules` takes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from propcache import cached_property

from foreseal.integrity.exposure_rules import (
    NEVER,
    Candidate,
    Exposure,
    NearbyPlan,
    PlanResult,
    PriorLook,
    Ruling,
    apply_rules,
)
from foreseal.integrity.linkage.recognition import SharedRows
from foreseal.integrity.linkage.records import Mask
from foreseal.schema.access import SYSTEM
from foreseal.schema.plans import Plan
from foreseal.schema.report import OtherPlan
from foreseal.service.model_records import result_of
from foreseal.service.review.exposed import load_exposed_rows
from foreseal.service.review.lost_unblindings import lost_looks
from foreseal.service.review.placement import Placed, arrivals, place
from foreseal.service.review.plan_content import PlanContents
from foreseal.service.review.scored_cohort import ScoredCohort
from foreseal.store.histories import PlanHistory
from foreseal.store.tables import Attachment, EvaluationRow


@dataclass(frozen=True)
class OwnPlans:
    """The ids of a model's other plans on mostly the same patients."""

    earlier: list[str]
    """Those that were registered before this one, for any outcome."""
    gone_ahead: list[str]
    """Those that were registered after it, for any outcome, and have looked."""
    waiting: list[str]
    """The others that ask something else of the same outcome, for any model that shares its record."""


class PriorLooks:
    """As the log stood when this was made. `own` is the plan under review, unless that is not registered yet."""

    def __init__(self, cohort: ScoredCohort, own: PlanHistory | None) -> None:
        self._cohort, self._own = cohort, own
        self._exposure = cohort.deployment.exposure
        self.overlapping = cohort.overlapping.current()
        self.declarations = self._exposure.declarations(cohort.study.plan.dataset)
        plans = self._exposure.plans_on({each.dataset.row.id for each in self.overlapping})
        others = [plan for plan in plans if not own or plan.id != own.id]
        if cohort.references.draft:
            # Registering the model takes its name and version from another, whose waiting plans are then withdrawn.
            draft = cohort.references.model
            holder = cohort.deployment.facts(SYSTEM).models.named(draft.name, draft.version, draft.project)
            others = [plan for plan in others if plan.evaluations or not holder or plan.current.model != holder.row.id]
        self._placed = [placed for each in self.overlapping for plan in others for placed in place(plan, each)]
        self._holdouts = {each.dataset.row.id for each in self.overlapping if each.dataset.row.document.attempts}
        # Where a cohort was erased, a plan that waited on it is known only from the looks that listed it.
        listed = {other.id for each in self._placed if each.look for other in each.look.circumstances.other_plans}
        self._unplaced = self._exposure.plans(
            listed - {each.plan.id for each in self._placed} - {own.id if own else ""}
        )
        documents = [
            cohort.study.plan,
            *(each.document for plan in (*others, *self._unplaced) for each in plan.versions),
        ]
        self._contents = PlanContents(self._exposure, documents, cohort.references.model)
        self._models = self._contents.model_keys
        self._model = self._models[cohort.references.model.id]
        self._erasures = self._exposure.erasures(self._contents.named)

    def declared(self, excepting: Collection[str] = ()) -> set[str]:
        """The datasets and lost looks that were declared to be other patients, by anyone but those principals."""
        sides = {
            id for each in self.declarations if each.principal not in excepting for id in (each.dataset, each.other)
        }
        return sides - {self._cohort.study.plan.dataset}

    def ruling(self, frozen: int, completed: int, declared: Collection[str]) -> Ruling:
        """The two entries are the plan's own. Its dataset's files may have come later."""
        document, dataset = self._cohort.study.plan, self._cohort.references.dataset
        begun = self._own is not None and self._own.state == "continuing"
        rows_arrived, outcomes_arrived = arrivals(dataset, by_batch=begun)
        plan = Candidate(
            id=self._own.id if self._own else None,
            model=self._contender(document),
            content=self._content(document),
            registered=self._own.versions[0].entry if self._own else NEVER,
            frozen=np.maximum(frozen, rows_arrived),
            rows=self._cohort.table.height,
            completed=np.maximum(completed, outcomes_arrived),
        )
        others = [*(self._nearby(each, declared) for each in self._placed), *self._on_erased_cohorts(declared)]
        looks = self.looks(declared)
        beside_stages = list(self._beside_stages(declared, looks))
        if document.analysis.stages:  # it shares with nobody, so no waiting plan is its rival
            others = [each for each in others if each.until != NEVER]
        lost = list(lost_looks(self._cohort, max(frozen, completed, dataset.attachments[-1].entry), declared))
        ruling = apply_rules(plan, others, looks, lost)
        return replace(ruling, exposures=[*ruling.exposures, *beside_stages, *self._harmless(declared)])

    @cached_property
    def seen_at_earlier_stages(self) -> Mask:
        seen = np.zeros(self._cohort.table.height, bool)
        for look in self._own.looks if self._own and self._own.state == "continuing" else []:
            rows = load_exposed_rows(self._cohort.deployment, look)
            seen[: len(rows)] |= rows
        return seen

    def evaluated(self) -> list[PlanHistory]:
        """The other plans that have looked at an overlapping cohort, in the order of their first looks."""
        plans = {each.plan.id: each.plan for each in self._placed if each.look}
        return sorted(plans.values(), key=lambda plan: plan.evaluations[0].entry)

    def _beside_stages(self, declared: Collection[str], looks: Sequence[PriorLook]) -> Iterator[Exposure]:
        """A staged plan is the only plan on its patients, until it ends. Plans that come too late do not stop it."""
        own, seen = self._cohort.study.plan, self.seen_at_earlier_stages
        for placed in {(each.plan.id, each.cohort.source.entry): each for each in self._placed}.values():
            plan, cohort = placed.plan, placed.cohort
            waiting = plan.state == "registered" and self._nearby(placed, declared).until == NEVER
            goes_on = plan.state == "continuing" and isinstance(cohort.source, Attachment) and not placed.is_replaced
            if not (waiting or goes_on) or plan.current.model in self._erasures:
                continue
            too_late = seen.any() and plan.current.dataset == own.dataset
            if (own.analysis.stages or plan.current.document.analysis.stages) and not too_late:
                rows = cohort.shared.rows(declared=cohort.dataset.row.id in declared).same_episodes
                # A staged plan that came after a look has no claim on the patients of that look.
                came = max(plan.current.entry, cohort.source.entry) if plan.current.document.analysis.stages else 0
                its_own = {each.id for each in plan.looks}
                before = [look.rows for look in looks if look.entry < came and look.evaluation not in its_own]
                yield Exposure(plan.id, "staged", rows & ~np.logical_or.reduce([seen, *before]))

    def _contender(self, plan: Plan) -> str:
        """Who shares the error rate with others: a model, or a holdout with all its attempts."""
        return plan.dataset if plan.dataset in self._holdouts else self._models[plan.model]

    def _content(self, plan: Plan) -> str:
        return plan.dataset if plan.dataset in self._holdouts else self._contents.digest(plan)

    def looks(self, declared: Collection[str]) -> list[PriorLook]:
        own_holdout = self._holdouts & {self._cohort.study.plan.dataset}
        return [
            PriorLook(
                evaluation=look.id,
                entry=look.entry,
                model=self._contender(each.plan.current.document),
                rivals=look.circumstances.look.rivals or 1,
                rows=rows.exposed,
                same_episodes=rows.same_episodes,
                rival_counts=look.circumstances.rival_counts,
                attempt=("withheld" if each.plan.is_withheld else "told") if look.dataset in own_holdout else None,
            )
            for each in self._placed
            if (look := each.look) and (rows := self._rows(each, declared)).exposed.any()
        ]

    def other_plans(self, analysed: Mask) -> list[OtherPlan]:
        """Those on any of the analysed patients and the same outcome, in the order of registration."""
        declared, open_to_readers = self.declared(), (None, self._cohort.references.dataset.project)
        plans = {
            each.plan.id: each.plan for each in self._placed if (self._rows(each, declared).exposed & analysed).any()
        }
        return [
            OtherPlan(
                id=plan.id,
                title=plan.current.document.title if plan.project in open_to_readers else None,
                model=plan.current.model if plan.project in open_to_readers else None,
                same_model=self._models[plan.current.model] == self._model,
                state=plan.state,
            )
            for plan in sorted(plans.values(), key=lambda plan: plan.versions[0].entry)
        ]

    def own_plans(self, analysed: Mask) -> OwnPlans:
        registered, declared = self._own.versions[0].entry if self._own else NEVER, self.declared()
        family, content = self._cohort.references.model.family, self._contents.digest(self._cohort.study.plan)
        found = OwnPlans([], [], [])
        for each in self._placed:
            plan, model = each.plan, each.plan.current.model
            in_order = self._models[model] == self._model
            if each.is_replaced or not (in_order or self._contents.families[model] == family):
                continue
            rows, is_later = self._rows(each, declared), plan.versions[0].entry > registered
            shared = int((rows.any_outcome & analysed).sum())
            if in_order and not is_later:
                if 2 * shared > analysed.sum():
                    found.earlier.append(plan.id)
            elif each.look:
                if in_order and 2 * shared > (each.look.circumstances.analysed_rows or NEVER):
                    found.gone_ahead.append(plan.id)
            elif plan.state == "registered" and 2 * (rows.same_episodes & analysed).sum() > analysed.sum():
                found.waiting.extend([plan.id] if self._contents.digest(plan.current.document) != content else [])
        return found

    def twins_on_other_patients(self, analysed: Mask) -> Iterator[Exposure]:
        """Plans that ask the same are one test only if they analyse the same patients. Exclusions can change."""
        document = self._cohort.study.plan
        content = self._contents.digest(document)
        for each in self._placed if document.dataset not in self._holdouts else []:
            if not each.look or self._contents.digest(each.plan.current.document) != content:
                continue
            same = np.array_equal(self._rows(each, ()).same_episodes, self._cohort.records.whole_patients(analysed))
            if not same and self._result(each.plan) in ("unmet", "met_with_shortfall"):
                yield Exposure(each.plan.id, "earlier_plan", analysed)

    def passed_over(self, looks: Collection[str]) -> Mask:
        """The whole cohorts of those of the looks whose plans chose among their patients."""
        declared, rows = self.declared(), np.zeros(self._cohort.table.height, bool)
        for each in self._placed:
            if each.look and each.look.id in looks and each.look.circumstances.chose_patients:
                rows |= self._rows(replace(each, look=None), declared).exposed
        return rows

    def _rows(self, placed: Placed, declared: Collection[str]) -> SharedRows:
        """The patients whom a plan analysed or, if it has not been evaluated, all of its cohort."""
        set_aside = placed.cohort.dataset.row.id in declared
        if placed.look:
            return placed.cohort.exposed_by(self._cohort.deployment, placed.look, declared=set_aside)
        return placed.cohort.shared.rows(declared=set_aside)

    def _nearby(self, placed: Placed, declared: Collection[str]) -> NearbyPlan:
        source, rows = placed.cohort.source, self._rows(placed, declared).same_episodes
        if isinstance(source, EvaluationRow):
            return self._as_value(placed.plan, rows, 0, NEVER, evaluated=True)
        replacements = (each.entry for each in placed.cohort.dataset.attachments if each.table_blob)
        replaced = min((entry for entry in replacements if entry > source.entry), default=NEVER)
        dataset = placed.cohort.dataset
        since = dataset.parts[0].entry if source.batch and dataset.in_force(source) else source.entry
        return self._as_value(placed.plan, rows, since, replaced, evaluated=placed.look is not None)

    def _on_erased_cohorts(self, declared: Collection[str]) -> Iterator[NearbyPlan]:
        """Such a plan is taken to have waited on all the patients of each look that listed it as waiting."""
        datasets = self._exposure.datasets({plan.current.dataset for plan in self._unplaced})
        parts = {each.row.id: [each.row.id, *(item.file for item in each.attachments)] for each in datasets}
        erasures = self._exposure.erasures([id for ids in parts.values() for id in ids]) if parts else {}
        for plan in self._unplaced:
            erased = min((erasures[id] for id in parts[plan.current.dataset] if id in erasures), default=None)
            for placed in self._placed if erased and plan.current.dataset not in declared else []:
                listed = placed.look.circumstances.other_plans if placed.look else []
                if erased and any(other.id == plan.id and other.state == "registered" for other in listed):
                    rows = self._rows(placed, declared).same_episodes
                    yield self._as_value(plan, rows, 0, erased, evaluated=bool(plan.evaluations))

    def _as_value(self, plan: PlanHistory, rows: Mask, attached: int, lost: int, *, evaluated: bool) -> NearbyPlan:
        """`attached` and `lost` are the entries between which its dataset held these patients."""
        version, registered = plan.current, plan.versions[0].entry
        ends = [each.entry for each in (plan.withdrawal, *plan.evaluations) if each]
        ends += [self._erasures.get(id or "", NEVER) for id in (version.model, version.predictions_file)]
        return NearbyPlan(
            id=plan.id,
            model=self._contender(version.document),
            content=self._content(version.document),
            registered=registered,
            since=max(registered, attached),
            until=min(lost, *ends),
            result=self._result(plan) if evaluated else None,
            rows=rows,
            before={new.entry: self._content(old.document) for old, new in pairwise(plan.versions)},
        )

    def _result(self, plan: PlanHistory) -> PlanResult:
        """A check that failed at the unblinding settles it, even while the report is still being computed."""
        if any(check.bars_approval for check in plan.looks[-1].circumstances.integrity):
            return "not_independent"
        # The rules ask only about the model's own results, and a holdout's attempts do not go in order.
        own = self._contender(plan.current.document) == self._model
        return result_of(self._cohort.deployment, plan) if own else "unmet"

    def _harmless(self, declared: Collection[str]) -> Iterator[Exposure]:
        """Earlier looks at these patients that fail no rule, and that a reader should know of."""
        for each in self._placed:
            if each.look:
                rows = self._rows(each, declared)
                yield Exposure(each.look.id, "returning", rows.returning)
                yield Exposure(each.look.id, "other_outcome", rows.other_outcome)
                if each.cohort.dataset.row.id in declared:
                    yield Exposure(each.look.id, "declared", self._rows(each, ()).exposed & ~rows.exposed)
