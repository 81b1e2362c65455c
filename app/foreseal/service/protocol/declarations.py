"""A custodian's declaration that two datasets, which a check matched, hold different patients."""

from foreseal.schema.access import Caller
from foreseal.schema.datasets import Declaration
from foreseal.schema.errors import Invalid
from foreseal.schema.report import Declared
from foreseal.service.cohorts import memory_for
from foreseal.service.deployment import Deployment
from foreseal.service.review.lost_unblindings import lost_traces
from foreseal.service.review.overlapping_cohorts import OverlappingCohorts, retry_on_conflict, sheets_may_be_one
from foreseal.service.review.snapshot import declaration_view
from foreseal.store.histories import DatasetHistory
from foreseal.store.tables import DeclarationRow


def declare(deployment: Deployment, caller: Caller, id: str, declaration: Declaration) -> tuple[Declared, bool]:
    """The declaration, and whether it is new. Each review tests it again, since a file can be replaced afterwards."""
    facts = deployment.facts(caller)
    dataset = facts.datasets.get(id)
    caller.require_own("custodian", dataset.row)
    facts.files.refuse_erased(id)
    other = deployment.exposure.dataset_of(declaration.other_patients_than) or declaration.other_patients_than
    if other == id:
        raise Invalid("other_patients_than: it names this very dataset.")
    with memory_for(dataset.row.document, dataset.cohort):
        retry_on_conflict(lambda: _refuse_untrue(deployment, dataset, other))

    with deployment.log.writing(caller) as writing:
        for same in deployment.exposure.declarations(id):
            if (same.dataset, same.other, same.principal) == (id, other, caller.id):
                return declaration_view(same), False
        row = DeclarationRow(dataset=id, other=other, reason=declaration.reason)
        writing.record(row, "patients_declared", id, other=other)
    return declaration_view(row), True


def _refuse_untrue(deployment: Deployment, dataset: DatasetHistory, other: str) -> None:
    named = deployment.exposure.datasets([other])
    lost = [trace for _, trace in lost_traces(deployment) if trace.evaluation == other]
    if not named and not lost:
        raise Invalid(f"other_patients_than: there is no dataset or evaluation '{other}'.")
    files = [(sha256, trace.sheet) for trace in lost for sha256 in trace.file_digests]
    files += [(each.files[item.file].sha256, item.sheet) for each in named for item in each.parts if item.table_blob]
    if dataset.cohort is None:
        return
    overlapping = OverlappingCohorts(deployment, dataset, frozenset())
    own, own_sheet = dataset.files[dataset.cohort.file].sha256, overlapping.own.table.sheet
    if any(sha256 == own and sheets_may_be_one(own_sheet, sheet) for sha256, sheet in files):
        raise Invalid(
            "other_patients_than: both have the very same file, so they hold the same patients. "
            "If the other one gave a different outcome this one's name, register this one again with a fuller name."
        )
    for cohort in overlapping.current():
        if cohort.dataset.row.id == other and cohort.shared.rows(declared=True).exposed.any():
            raise Invalid("other_patients_than: the outcomes agree beyond chance, so these are the same patients.")
