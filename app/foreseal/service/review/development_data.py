"""Loading all the patients who helped to make a model, to compare them with a cohort."""

from collections.abc import Iterator, Sequence

from foreseal.integrity.exposure import NEVER
from foreseal.integrity.linkage.alignment import aligned
from foreseal.integrity.linkage.development import Overlap
from foreseal.integrity.linkage.records import Mask, Records, among
from foreseal.integrity.other_lists import Effect, OtherList
from foreseal.schema.datasets import Dataset
from foreseal.schema.model_keys import has_same_calibration
from foreseal.service.cohorts import development_records, load_development
from foreseal.service.deployment import Deployment
from foreseal.service.review.outcome_facts import StoredCohort
from foreseal.service.review.placement import declared_apart
from foreseal.service.review.references import PlanReferences
from foreseal.store.histories import ModelHistory
from foreseal.store.tables import ModelRow
from foreseal.tables import Table
from foreseal.wording import counted


def overlap_with_list(
    deployment: Deployment, cohort: Records, dataset: Dataset, model: ModelRow, table: Table | None
) -> Overlap | None:
    if table is None or (listed := model.document.development) is None:
        return None
    return Overlap(*aligned(cohort, development_records(deployment, table, listed, dataset)))


def comparator_warnings(
    deployment: Deployment, dataset: Dataset, comparator: ModelHistory, cohort: Records, analysed: Mask
) -> Iterator[str]:
    """Its own patients flatter it, which can only make an approval harder."""
    table = None if comparator.list_erased else load_development(deployment, comparator.row)
    overlap = overlap_with_list(deployment, cohort, dataset, comparator.row, table)
    if overlap and (rows := int((overlap.patients & analysed).sum())):
        yield (
            f"The comparator was developed on the patients of {counted(rows, 'analysed row')}. It will look better "
            "than it is, and a miss against it goes on this model's record. Use a cohort without them."
        )


def has_own_list(references: PlanReferences, registrations: Sequence[ModelHistory]) -> bool:
    """That of any registration of the model in this project will do."""
    rows = (references.model, *(each.row for each in registrations))
    return any(row.development_file and not references.is_foreign(row) for row in rows)


def listed_predecessors(
    deployment: Deployment, references: PlanReferences, registrations: Sequence[ModelHistory]
) -> list[ModelHistory]:
    """A new version without a list is taken to have learnt from the patients of the last one that has a list.

    Any that came after that one and was withdrawn counts too, since its list may have been right.
    """
    if has_own_list(references, registrations):
        return []
    model, versions = references.model, deployment.exposure.versions_of(references.model)
    listed = [
        each for each in versions if each.row.development_file and (references.draft or each.row.entry < model.entry)
    ]
    standing = max((each.row.entry for each in listed if not each.withdrawn), default=0)
    return [each for each in listed if each.row.entry >= standing]


def list_of_predecessor(deployment: Deployment, dataset: Dataset, model: ModelHistory, cohort: Records) -> OtherList:
    row = model.row
    table = None if model.list_erased else load_development(deployment, row)
    overlap = overlap_with_list(deployment, cohort, dataset, row, table)
    described = f"list of the earlier version {row.id}, which stands in until this model has its own"
    return OtherList(described, row.entry, overlap, "overrides")


def lists_of_other_registrations(
    deployment: Deployment,
    references: PlanReferences,
    registrations: Sequence[ModelHistory],
    cohort: Records,
    own: Overlap | None,
) -> Iterator[OtherList]:
    """One that was erased is left out if its bytes are here too, and are read in the same way."""
    listed = [each for each in registrations if each.row.development_file and not each.row.frozen.lineage]
    at_hand = {_as_read(each) for each in listed if not each.list_erased}
    for each in listed:
        row, dropped = each.row, each.withdrawn or each.list_erased
        if row.document.development == references.study.model.development:
            continue
        if each.list_erased and _as_read(each) in at_hand:
            continue
        table = None if each.list_erased else load_development(deployment, row)
        foreign = references.is_foreign(row)
        whose = "another project's registration of the model" if foreign else f"{row.id}, which is the same model"
        # A later registration of the same artifact can bring it into this model's family.
        kin = (other.row for other in registrations if other.row.family == references.model.family)
        joined = min((other.entry for other in kin if other.identity == row.identity), default=0)
        overlap = overlap_with_list(deployment, cohort, references.study.dataset, row, table)
        adds_patients = overlap is not None and not (own and among(overlap.listed.bare_ids, own.listed.bare_ids).all())
        if not (foreign or dropped) and _is_later_update(row, references.model, registrations):
            yield OtherList(f"list of {row.id}, which recalibrates the model", row.entry, overlap, "noted")
            continue
        yield OtherList(
            f"{'dropped ' if dropped else ''}list of {whose}",
            max(row.entry, joined),
            overlap,
            "noted" if foreign else "overrides" if dropped else "fails",
            says_where_and_when=adds_patients and not (foreign or dropped),
        )


def _is_later_update(other: ModelRow, model: ModelRow, registrations: Sequence[ModelHistory]) -> bool:
    """The patients on whom someone fitted another intercept did not help to make the original."""
    first = min((each.row.entry for each in registrations if each.row.key == model.key), default=NEVER)
    horizons = {getattr(each.frozen.original, "horizon", None) for each in (other, model)}
    return (
        other.entry > first
        and len(horizons) == 1
        and not (model.frozen.lineage or has_same_calibration(other.frozen, model.frozen))
    )


def _as_read(model: ModelHistory) -> tuple[str | None, str]:
    assert model.row.document.development is not None
    return model.list_sha256, model.row.document.development.model_dump_json(exclude={"file"})


def recalibration_cohorts(deployment: Deployment, references: PlanReferences, cohort: Records) -> Iterator[OtherList]:
    """One that was erased, or declared to be other patients, is only noted. `prior_exposure` still compares it."""
    if (lineage := (model := references.model).frozen.lineage) is None:
        return
    own = references.plan.dataset
    declared = declared_apart(own, deployment.exposure.declarations(own))
    for dataset in deployment.exposure.datasets(lineage.datasets):
        described = f"cohort of {dataset.row.id}, on which the model was recalibrated"
        if dataset.state == "erased" or dataset.cohort is None:
            yield OtherList(described, model.entry, None, "noted", says_where_and_when=True)
        else:
            stored = StoredCohort(deployment, dataset, dataset.cohort)
            assert stored.outcome_index is not None
            unused = stored.outcome_index.locate(stored.table, dataset.row.document).is_null().to_numpy()
            overlap = Overlap(*aligned(cohort, stored.records), unused if unused.any() else None, is_dataset=True)
            effect: Effect = "noted" if dataset.row.id in declared else "fails"
            yield OtherList(described, model.entry, overlap, effect, says_where_and_when=True)
