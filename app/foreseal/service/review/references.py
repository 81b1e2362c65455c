"""A plan together with the stored rows that it refers to."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from propcache import cached_property

from foreseal.schema.faults import named_by
from foreseal.schema.plans import ModelComparator, Plan
from foreseal.schema.standards import Standard
from foreseal.schema.study import Study
from foreseal.service.cohorts import memory_for
from foreseal.service.reading import StoredTable
from foreseal.store.histories import DatasetHistory
from foreseal.store.queries import Facts
from foreseal.store.tables import ModelRow


@dataclass(frozen=True)
class DraftModel:
    """A model that has been read and checked, but is not registered."""

    row: ModelRow
    development: StoredTable | None


@dataclass(frozen=True)
class PlanReferences:
    plan: Plan
    model: ModelRow
    dataset: DatasetHistory
    comparator: ModelRow | None
    project_standard: Standard | None
    draft: DraftModel | None = None
    """Only in the preview of a whole model."""

    @cached_property
    def study(self) -> Study:
        """The documents alone, which is all that the engine sees."""
        comparator = self.comparator and self.comparator.document
        dataset = self.dataset.row.document
        own, other = (row and row.frozen.lineage for row in (self.model, self.comparator))
        return Study(
            plan=self.plan,
            model=self.model.document,
            dataset=dataset,
            comparator_model=comparator,
            recalibration=own and own.overall,
            comparator_recalibration=other and other.overall,
        )

    def is_foreign(self, registration: ModelRow) -> bool:
        return registration.project not in (None, self.dataset.project, self.model.project)

    def memory(self) -> AbstractContextManager[None]:
        """A share of this process's memory, large enough to review the plan."""
        return memory_for(self.dataset.row.document, self.dataset.cohort)

    @property
    def predictions_file(self) -> str | None:
        return self.plan.predictions.file if self.plan.predictions else None

    @property
    def fitted_on(self) -> tuple[str, ...]:
        """The datasets on which the model was recalibrated."""
        lineage = self.model.frozen.lineage
        return tuple(lineage.datasets) if lineage else ()

    @property
    def erasable(self) -> list[str]:
        """Ids of the model, the dataset and the predictions file. If any is erased, the plan cannot be evaluated."""
        return [id for id in (self.model.id, self.dataset.row.id, self.predictions_file) if id]

    @property
    def models(self) -> list[str]:
        """Ids of the registered models that the plan names."""
        return [row.id for row in (None if self.draft else self.model, self.comparator) if row]


def references_of(facts: Facts, plan: Plan, draft: DraftModel | None = None) -> PlanReferences:
    with named_by("model"):
        model = draft.row if draft else facts.models.get(plan.model).row
    with named_by("dataset"):
        dataset = facts.datasets.get(plan.dataset)
    named = plan.decision and plan.decision.comparator
    with named_by("decision.comparator.model"):
        comparator = facts.models.get(named.model).row if isinstance(named, ModelComparator) else None
    standard = facts.projects.get(dataset.project).document.standard if dataset.project else None
    return PlanReferences(plan, model, dataset, comparator, standard, draft)
