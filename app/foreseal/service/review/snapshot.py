"""What a report says about the moment of unblinding: the data, who could have seen it, and the other plans."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from foreseal.approval.trials import has_declared_arms, is_declared
from foreseal.integrity.exposure import NEVER
from foreseal.schema.evaluations import Snapshot
from foreseal.schema.formats import FileReading
from foreseal.schema.report import Blinding, Declared, SealedData, SealedFile
from foreseal.service.deployment import Deployment
from foreseal.service.review.other_plans import own_plans
from foreseal.service.review.plan_review import PlanUnderReview
from foreseal.service.review.references import PlanReferences
from foreseal.service.review.same_file import trial_descriptions
from foreseal.store.histories import DatasetHistory, PlanHistory
from foreseal.store.queries import Facts
from foreseal.store.tables import CorrectionRow, DeclarationRow, FileRow, ModelRow


def snapshot_of(facts: Facts, plan: PlanHistory, review: PlanUnderReview) -> Snapshot:
    cohort, dataset = review.cohort, review.cohort.references.dataset
    files = [
        _sealed(each.part, dataset.files[each.file], each.reading, used=dataset.in_force(each))
        for each in dataset.attachments
    ]
    if (predictions := cohort.references.predictions_file) and cohort.predictions_table:
        files.append(_sealed("predictions", facts.files.get(predictions), cohort.predictions_table.reading))
    data = SealedData(**dict(dataset.row.document), id=dataset.row.id, files=files)
    if correction := dataset.last_correction:
        data = corrected_data(data, correction, dataset.files[correction.file])
    own = own_plans(review.nearby, review.analysed)
    return Snapshot(
        data=data,
        integrity=review.checks,
        blinding=blinding_of(cohort.deployment, cohort.references, review, plan.authors, plan.current.entry),
        other_plans=review.other_plans,
        look=review.look,
        rival_counts=review.rival_counts,
        frozen=review.frozen,
        forerunners=review.forerunners or None,
        follows=own.earlier,
        precedes=own.gone_ahead or None,
        alongside=own.alongside or None,
        left_waiting=own.waiting or None,
        analysed_rows=int(review.analysed.sum()),
        chose_patients=review.blind_set.row_counts.leaves_out_outcomes or None,
        overrides=review.overrides or None,
        declarations=[_as_seen(cohort.deployment, each, dataset) for each in review.nearby.declarations] or None,
        # A cohort is kept for some minutes, and its project's standard may have changed since.
        project_standard=facts.projects.get(dataset.project).document.standard if dataset.project else None,
    )


def _as_seen(deployment: Deployment, row: DeclarationRow, dataset: DatasetHistory) -> Declared:
    if all(each.project in (None, dataset.project) for each in deployment.exposure.datasets([row.dataset])):
        return declaration_view(row)
    return declaration_view(row).model_copy(update={"reason": "The reason is another project's."})


def declaration_view(row: DeclarationRow) -> Declared:
    return Declared(
        dataset=row.dataset,
        other_patients_than=row.other,
        reason=row.reason,
        declared_by=row.principal,
        declared_at=row.time,
    )


def corrected_data(data: SealedData, correction: CorrectionRow, file: FileRow) -> SealedData:
    files = [*(each for each in data.files if each.part != "correction"), _sealed("correction", file, None)]
    return data.model_copy(update={"outcome": correction.outcome, "files": files})


def blinding_of(
    deployment: Deployment,
    references: PlanReferences,
    review: PlanUnderReview | None,
    authors: Collection[str],
    entry: int,
) -> Blinding:
    """Every upload that held these outcomes counts: a replaced file, the same bytes from anyone else, and the files of
    other datasets that have the same patients and outcome. `entry` is that of the plan's last version.
    """
    dataset, trial = references.dataset, references.plan.design.trial
    holders = [dataset, *(_with_same_outcomes(review) if review else [])]
    digests = {each.files[item.file].sha256 for each in holders for item in each.attachments if item.sealed_blob}
    digests |= {each.files[correction.file].sha256 for each in holders for correction in each.corrections}
    uploads = deployment.exposure.uploads(digests)
    custodians = {dataset.row.principal, *(upload.principal for upload in uploads)}
    columns, by_author = dataset.row.document.columns, dataset.row.principal in authors
    registrations = [each.row for each in deployment.exposure.registrations(references.model.family)]
    registrants = {each.principal for each in (references.model, *registrations) if not references.is_foreign(each)}
    return Blinding(
        outcomes_after_plan=all(upload.entry > entry for upload in uploads),
        separate_custodian=custodians.isdisjoint(authors),
        held_by_registrant=(custodians.isdisjoint(authors) and not custodians.isdisjoint(registrants)) or None,
        trial_declared=trial and is_declared(trial, columns, references.model.identity, by_author=by_author),
        own_trial=_own_trial(deployment, references, registrations),
    )


def _with_same_outcomes(review: PlanUnderReview) -> Iterator[DatasetHistory]:
    declared = review.nearby.declared()
    for other in review.nearby.overlapping[1:]:
        if (other.shared.rows(declared=other.dataset.row.id in declared).same_episodes & review.analysed).any():
            yield other.dataset


def _sealed(part: str, file: FileRow, reading: FileReading | None, *, used: bool = True) -> SealedFile:
    """A file that was replaced was not analysed, so its commitment stays closed."""
    opened = {"sha256": file.sha256, "salt": file.salt, "reading": reading} if used else {}
    return SealedFile.model_validate({"part": part, "commitment": file.commitment, "replaced": not used, **opened})


def _own_trial(
    deployment: Deployment, references: PlanReferences, registrations: Sequence[ModelRow]
) -> Literal["compared", "omitted"] | None:
    """A dataset can name the wrong digest. So a trial is the model's if the plan says so, or if it is no other's."""
    planned, model = references.plan.design.trial, references.model
    digests = {digest for each in (model, *registrations) for digest in (each.identity, each.family, each.digest)}
    # A model that is registered only once both are here could be a stand-in for a mistyped digest.
    known = max(references.dataset.row.entry, min((each.entry for each in registrations), default=NEVER))
    for columns in trial_descriptions(deployment, references.dataset):
        assert columns.trial is not None
        compared = planned is not None and has_declared_arms(planned, columns)
        if compared or not columns.trial.randomised:
            continue
        named = (
            each.row for each in deployment.exposure.registrations(columns.trial.model_sha256) if each.row.entry < known
        )
        if columns.trial.model_sha256 in digests or all(map(references.is_foreign, named)):
            return "omitted"
    return "compared" if planned and planned.randomised else None
