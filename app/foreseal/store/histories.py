"""All the facts about one dataset, plan or evaluation, and the state that follows from them.

No state is stored. A dataset is "unblinded" because an evaluation of it exists, and so on.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from foreseal.schema.datasets import DatasetState
from foreseal.schema.model_records import WITHHELD, CurrentVerdict, SignedVerdict
from foreseal.schema.report import PlanState
from foreseal.store.tables import (
    Attachment,
    CorrectionRow,
    DatasetRow,
    EvaluationRow,
    FileRow,
    ModelRow,
    NoteRow,
    PlanVersion,
    Withdrawal,
)


@dataclass(frozen=True)
class ModelHistory:
    row: ModelRow
    withdrawn: bool
    list_erased: bool
    list_sha256: str | None
    """The digest of its development list's file."""

    @property
    def project(self) -> str | None:
        return self.row.project


@dataclass(frozen=True)
class DatasetHistory:
    row: DatasetRow
    attachments: Sequence[Attachment]
    """In log order. The latest of each part is in force."""
    corrections: Sequence[CorrectionRow]
    files: Mapping[str, FileRow]
    """Every file that an attachment or a correction names."""
    unblinded: bool
    erased_at: int | None
    """The entry of its erasure."""
    awaits_confirmation: bool
    """True if it predates a restore that could not tell what was lost, and its custodian has not confirmed it."""

    @property
    def project(self) -> str | None:
        return self.row.project

    @property
    def cohort(self) -> Attachment | None:
        return next((item for item in reversed(self.attachments) if item.table_blob), None)

    @property
    def outcomes(self) -> Attachment | None:
        """The attachment that holds the outcomes. It is the cohort's own where both came in one file."""
        return next((item for item in reversed(self.attachments) if item.sealed_blob), None)

    @property
    def last_correction(self) -> CorrectionRow | None:
        return self.corrections[-1] if self.corrections else None

    @property
    def state(self) -> DatasetState:
        if self.erased_at is not None:
            return "erased"
        if self.unblinded:
            return "unblinded"
        return "awaiting_cohort" if self.cohort is None else "awaiting_outcomes" if self.outcomes is None else "sealed"

    def in_force(self, attachment: Attachment) -> bool:
        """Whether its file is one of those that make up the dataset now."""
        return attachment.entry in [item.entry for item in self.parts]

    @cached_property
    def parts(self) -> list[Attachment]:
        """The attachments in force, in log order: the cohort, its outcomes, and each batch that was not replaced."""
        first = replace(self, attachments=[item for item in self.attachments if not item.batch])
        by_entry, entries = {item.entry: item for item in self.attachments}, set()
        for item in (first.outcomes, self.cohort):
            while item:
                entries.add(item.entry)
                item = by_entry.get(item.extends or -1)
        return [by_entry[entry] for entry in sorted(entries)]

    @property
    def batch_sizes(self) -> list[int]:
        """The rows that each of the cohort's files brought, the first one included."""
        totals = [0, *(each.profile.rows for each in self.parts if each.table_blob)]
        return [after - before for before, after in pairwise(totals)]

    def has_outgrown(self, attachment: Attachment) -> bool:
        """Whether a later batch holds all its rows."""
        return self.in_force(attachment) and self.cohort is not None and attachment.entry < self.cohort.entry

    def correction_for(self, evaluation: EvaluationRow) -> CorrectionRow | None:
        """The correction whose outcomes the evaluation analyses."""
        return next((each for each in self.corrections if each.entry == evaluation.correction), None)


@dataclass(frozen=True)
class PlanHistory:
    versions: Sequence[PlanVersion]
    withdrawal: Withdrawal | None
    evaluations: Sequence[EvaluationRow]
    """Its looks, of which only a staged plan has several, and then each correction of the last."""
    verdict: SignedVerdict | None
    """The verdict of its latest evaluation, as it was signed. None until that is computed."""

    @property
    def project(self) -> str | None:
        return self.current.project

    @property
    def id(self) -> str:
        return self.current.plan

    @property
    def current(self) -> PlanVersion:
        return self.versions[-1]

    def version_at(self, entry: int) -> PlanVersion:
        """The one that was current at that entry, or else the first."""
        return next((each for each in reversed(self.versions) if each.entry < entry), self.versions[0])

    @property
    def evaluation(self) -> EvaluationRow | None:
        """Its latest evaluation, which is the one that stands."""
        return self.evaluations[-1] if self.evaluations else None

    @property
    def authors(self) -> set[str]:
        """Its owner, and any admin who wrote a version."""
        return {version.principal for version in self.versions}

    @property
    def looks(self) -> list[EvaluationRow]:
        return [each for each in self.evaluations if each.corrects is None]

    @property
    def is_withheld(self) -> bool:
        """Whether its last look has told nothing but a verdict or, if that is still being computed, may do so."""
        last = self.evaluation
        if last is None or last.corrects or not last.circumstances.look.may_be_withheld:
            return False
        return self.verdict is None or self.verdict in WITHHELD

    @property
    def state(self) -> PlanState:
        if self.is_withheld and self.current.document.analysis.stages:
            return "continuing"
        return "evaluated" if self.evaluations else "withdrawn" if self.withdrawal else "registered"


@dataclass(frozen=True)
class JobHistory:
    """The attempts to compute one evaluation."""

    attempt: int
    error: str | None
    """Why that attempt failed."""
    reported: bool


@dataclass(frozen=True)
class EvaluationHistory:
    row: EvaluationRow
    plan: PlanHistory
    dataset: DatasetHistory
    notes: Sequence[NoteRow]
    signed_verdict: SignedVerdict | None

    @property
    def project(self) -> str | None:
        return self.row.project

    @property
    def corrected_by(self) -> EvaluationRow | None:
        return next((each for each in self.plan.evaluations if each.corrects == self.row.id), None)

    @property
    def verdict(self) -> CurrentVerdict | None:
        """The verdict now. A correction supersedes every report on other outcomes of the same dataset."""
        if self.signed_verdict is None:
            return None
        if self.retractions:
            return "retracted"
        if self.signed_verdict in WITHHELD:
            return self.signed_verdict
        return "superseded" if self.corrected_by or not self.has_current_outcomes else self.signed_verdict

    @property
    def has_current_outcomes(self) -> bool:
        own, last = self.dataset.correction_for(self.row), self.dataset.last_correction
        return (own and own.version) == (last and last.version)

    @property
    def retractions(self) -> list[NoteRow]:
        return [note for note in self.notes if note.kind == "retraction"]

    @property
    def is_retracted_by_custodian(self) -> bool:
        return any(note.capacity == "custodian" for note in self.retractions)

    @property
    def signoffs(self) -> list[NoteRow]:
        return [note for note in self.notes if note.report_sha256]

    def is_by_the_analysts(self, act: NoteRow | EvaluationRow) -> bool:
        """Whether a note or a correction is from the plan's own side: an author, or an analyst of its project."""
        return act.principal in self.plan.authors or (isinstance(act, NoteRow) and act.capacity == "analyst")


def in_log_order(*found: Iterable[EvaluationHistory]) -> list[EvaluationHistory]:
    """Each evaluation once."""
    by_entry = {each.row.entry: each for some in found for each in some}
    return [by_entry[entry] for entry in sorted(by_entry)]
