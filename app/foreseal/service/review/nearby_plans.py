"""The other plans that wait on some of a plan's patients or have looked at them, and which rows each of them has."""

from collections.abc import Collection
from typing import Self

from propcache import cached_property

from foreseal.integrity.linkage.recognition import SharedRows
from foreseal.schema.access import SYSTEM
from foreseal.schema.model_keys import weights_key
from foreseal.schema.plans import Plan
from foreseal.service.deployment import Deployment
from foreseal.service.review.overlapping_cohorts import OverlappingCohort
from foreseal.service.review.placement import Placed, declared_apart, place
from foreseal.service.review.plan_content import PlanContents
from foreseal.service.review.scored_cohort import ScoredCohort
from foreseal.store.histories import PlanHistory
from foreseal.store.tables import ModelRow


class NearbyPlans:
    """As the log stood when this was made. `own` is the history of `plan`, unless that is not registered yet.

    `overlapping` begins with the plan's own cohort. The waiting plans of the model `displaced` are left out.
    """

    def __init__(
        self,
        deployment: Deployment,
        plan: Plan,
        model: ModelRow,
        own: PlanHistory | None,
        overlapping: list[OverlappingCohort],
        displaced: str | None = None,
        authors: Collection[str] = (),
    ) -> None:
        self.deployment, self.plan, self.model, self.own, self.overlapping = deployment, plan, model, own, overlapping
        self.dataset, exposure = overlapping[0].dataset, deployment.exposure
        self._authors = {*authors, *(own.authors if own else ())}
        self.declarations = exposure.declarations(plan.dataset)
        others = [
            each
            for each in exposure.plans_on({each.dataset.row.id for each in overlapping})
            if each.id != (own and own.id) and (each.evaluations or each.current.model != displaced)
        ]
        self.placed = [placed for each in overlapping for other in others for placed in place(other, each)]
        self.holdouts = {
            each.dataset.row.id: most for each in overlapping if (most := each.dataset.row.document.attempts)
        }
        """With the attempts that each allows."""
        listed = {other.id for each in self.placed if each.look for other in each.look.circumstances.other_plans}
        self.unplaced = exposure.plans(listed - {each.plan.id for each in self.placed} - {own.id if own else ""})
        """Where a cohort was erased, a plan that waited on it is known only from the looks that listed it."""
        self.of_model = self._plans_of_model() if any(each.look for each in self.placed) or exposure.restores() else []
        """On any patients. Only an earlier look makes them matter."""
        versions = (each.document for other in (*others, *self.unplaced, *self.of_model) for each in other.versions)
        self.contents = PlanContents(exposure, [plan, *versions], model)
        self.erasures = exposure.erasures(self.contents.named)

    @classmethod
    def of(cls, cohort: ScoredCohort, own: PlanHistory | None, authors: Collection[str] = ()) -> Self:
        deployment, model = cohort.deployment, cohort.references.model
        # Registering a draft takes its name and version from another model, whose waiting plans are then withdrawn.
        models = deployment.facts(SYSTEM).models
        holder = models.named(model.name, model.version, model.project) if cohort.references.draft else None
        displaced = holder.row.id if holder else None
        return cls(deployment, cohort.study.plan, model, own, cohort.overlapping.current(), displaced, authors)

    def _plans_of_model(self) -> list[PlanHistory]:
        exposure = self.deployment.exposure
        own, registrations = weights_key(self.model.frozen), exposure.registrations(self.model.family)
        return exposure.plans_for([each.row.id for each in registrations if weights_key(each.row.frozen) == own])

    @cached_property
    def unspent(self) -> list[PlanHistory]:
        """The plan itself, and those of its model and project that have no report which counts."""
        known = (None, self.dataset.project)  # another project's plan is known only to its author
        visible = (each for each in self.of_model if each.project in known or self._authors & each.authors)
        spared = set(self.retracted)
        if self.own:  # a correction keeps the forerunners that the look had
            spared |= {self.own.id, *(id for look in self.own.looks for id in look.circumstances.forerunners or ())}
        return [each for each in visible if not each.evaluations or each.id in spared]

    @cached_property
    def retracted(self) -> set[str]:
        """The model's own plans, and the staged studies under way, whose last look a custodian has retracted."""
        staged = (each.plan for each in self.placed if each.plan.state == "continuing")
        last = {each.evaluations[-1].id for each in (*self.of_model, *staged) if each.evaluations}
        return {each.plan.id for each in self.deployment.exposure.evaluations(last) if each.is_retracted_by_custodian}

    def declared(self, excepting: Collection[str] = ()) -> set[str]:
        return declared_apart(self.plan.dataset, self.declarations, excepting)

    def rows(self, placed: Placed, declared: Collection[str]) -> SharedRows:
        """The patients whom a plan analysed or, if it has not been evaluated, all of its cohort."""
        set_aside = placed.cohort.dataset.row.id in declared
        if placed.look:
            return placed.cohort.exposed_by(self.deployment, placed.look, declared=set_aside)
        return placed.cohort.shared.rows(declared=set_aside)

    def is_of_same_model(self, other: PlanHistory) -> bool:
        return self.contents.model_keys[other.current.model] == self.model.key

    def has_same_weights(self, other: PlanHistory) -> bool:
        return self.contents.weights_keys[other.current.model] == self.contents.weights_keys[self.model.id]

    def evaluated(self) -> list[PlanHistory]:
        """Those that have looked at an overlapping cohort, in the order of their first looks."""
        plans = {each.plan.id: each.plan for each in self.placed if each.look}
        return sorted(plans.values(), key=lambda plan: plan.evaluations[0].entry)
