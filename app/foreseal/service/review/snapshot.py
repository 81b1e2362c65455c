"""What a report says about the moment of unblinding: the data, who could have seen it, and the other plans."""

import sqlalchemy as sa

from foreseal.integrity.evidence import FAILING
from foreseal.schema.evaluations import Circumstances
from foreseal.schema.report import Blinding, Look, SealedData, SealedFile
from foreseal.service.deployment import Deployment
from foreseal.service.lookup import PlanHistory, find
from foreseal.service.review.plan_review import Case, Review
from foreseal.store.database import Database
from foreseal.store.tables import FileRow


def circumstances(deployment: Deployment, history: PlanHistory, case: Case, review: Review) -> Circumstances:
    analysed = review.evidence.analysed
    others = review.neighbourhood.other_plans(analysed)
    earlier_looks = {
        exposure.evaluation
        for exposure in review.evidence.exposures
        if exposure.cause in (*FAILING, "rival") and (exposure.rows & analysed).any()
    }
    return Circumstances(
        data=_sealed_data(deployment.database, case),
        integrity=review.checks,
        blinding=_blinding(deployment.database, history, case),
        other_plans=others,
        look=Look(number=len(earlier_looks) + 1, plans=len(others) + 1),
    )


def _sealed_data(database: Database, case: Case) -> SealedData:
    subjects = case.file.subjects
    parts: list[tuple[str, str, bool]] = [
        (item.part, item.file, case.files.in_force(item)) for item in case.files.attachments
    ]
    if subjects.predictions_file:
        parts.append(("predictions", subjects.predictions_file, True))
    files = []
    for part, id, used in parts:
        file = find(database, FileRow, id)
        opened = {"sha256": file.sha256, "salt": file.salt} if used else {}
        files.append(
            SealedFile.model_validate({"part": part, "commitment": file.commitment, "replaced": not used, **opened})
        )
    return SealedData(**dict(subjects.dataset.document), id=subjects.dataset.id, files=files)


def _blinding(database: Database, history: PlanHistory, case: Case) -> Blinding:
    """Every upload of a file that held the outcomes counts: a replaced one, and the same bytes from anyone else."""
    carriers = sa.select(FileRow.sha256).where(
        FileRow.id.in_(item.file for item in case.files.attachments if item.sealed_blob)
    )
    uploads = database.all(sa.select(FileRow).where(FileRow.sha256.in_(database.all(carriers))))
    authors = {version.principal for version in history.versions}
    return Blinding(
        outcomes_after_plan=all(upload.entry > history.current.entry for upload in uploads),
        separate_custodian=authors.isdisjoint(upload.principal for upload in uploads),
    )
