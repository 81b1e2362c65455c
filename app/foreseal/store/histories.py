"""All the facts about one dataset, plan or evaluation, and the state that follows from them.

No state is stored. A dataset is "unblinded" because an evaluation of it exists, and so on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foreseal.schema.datasets import DatasetState
from foreseal.schema.model_records import CurrentVerdict, Verdict
from foreseal.schema.registration import PlanState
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
        return attachment.entry in [item.entry for item in (self.cohort, self.outcomes) if item]

    def correction_for(self, evaluation: EvaluationRow) -> CorrectionRow | None:
        """The correction whose outcomes the evaluation analyses."""
        return next((each for each in self.corrections if each.entry == evaluation.correction), None)


@dataclass(frozen=True)
class PlanHistory:
    versions: Sequence[PlanVersion]
    withdrawal: Withdrawal | None
    evaluations: Sequence[EvaluationRow]
    """Its unblinding, and then each correction of it."""
    verdict: Verdict | None
    """That of its latest report, as it was signed."""

    @property
    def id(self) -> str:
        return self.current.plan

    @property
    def current(self) -> PlanVersion:
        return self.versions[-1]

    @property
    def evaluation(self) -> EvaluationRow | None:
        """The latest, which is the one that stands."""
        return self.evaluations[-1] if self.evaluations else None

    @property
    def authors(self) -> set[str]:
        """Its owner, and any admin who wrote a version."""
        return {version.principal for version in self.versions}

    @property
    def state(self) -> PlanState:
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
    signed_verdict: Verdict | None

    @property
    def corrected_by(self) -> EvaluationRow | None:
        return next((each for each in self.plan.evaluations if each.corrects == self.row.id), None)

    @property
    def verdict(self) -> CurrentVerdict | None:
        """As it stands now. A correction supersedes every report on other outcomes of the same dataset."""
        if self.signed_verdict is None:
            return None
        if self.retractions:
            return "retracted"
        own, last = self.dataset.correction_for(self.row), self.dataset.last_correction
        outdated = (own and own.version) != (last and last.version)
        return "superseded" if self.corrected_by or outdated else self.signed_verdict

    @property
    def retractions(self) -> list[NoteRow]:
        return [note for note in self.notes if note.kind == "retraction"]
