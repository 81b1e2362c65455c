"""Evaluations, the notes added to them, and the bundle that proves both."""

from typing import Literal

from pydantic import AwareDatetime

from foreseal.schema.base import Document, Flag, Id, Omitted, Prose, Record, Sha256
from foreseal.schema.datasets import Outcome
from foreseal.schema.log import Consistency, Envelope, IncludedLeaf
from foreseal.schema.looks import Attempt, Stage
from foreseal.schema.model_records import CurrentVerdict
from foreseal.schema.report import Blinding, Check, Declared, Look, OtherPlan, Override, SealedData
from foreseal.schema.standards import Shortfall, Standard

EvaluationState = Literal["queued", "running", "done", "failed"]
NoteKind = Literal["departure", "retraction"]
Meaning = Literal["approve", "reject"]


class Unblinding(Document):
    plan: Id
    plan_digest: Omitted[Sha256] = None
    """The version that the caller means. If the plan has changed since, nothing is unblinded."""
    accept_not_independent: Flag = False
    final: Flag = False
    """Ends a staged study at this look, with all of the error rate that is left. On a holdout, it uses that up."""


class Snapshot(Record):
    """What was known at the moment of unblinding. The report states it as it was then."""

    data: SealedData
    integrity: list[Check]
    blinding: Blinding
    other_plans: list[OtherPlan]
    look: Look
    rival_counts: Omitted[dict[str, int]] = None
    """For each other plan that was waiting on these patients, the number of rivals that this look fixed for it."""
    frozen: Omitted[int] = None
    """The entry at which the plan was frozen, apart from its dataset's files."""
    forerunners: Omitted[list[str]] = None
    """The plans that had put this one's question in time, where it came late itself."""
    follows: Omitted[list[str]] = None
    """The model's own plans on the same patients that were registered before this one."""
    precedes: Omitted[list[str]] = None
    """Those that were registered after it and evaluated before it, where it analyses nearly all their patients."""
    alongside: Omitted[list[str]] = None
    """The plans under its model's record that had looked at mostly the same patients."""
    left_waiting: Omitted[list[str]] = None
    """The other plans under its model's record that still wait, where its report will show how they would do."""
    analysed_rows: Omitted[int] = None
    chose_patients: Omitted[bool] = None
    """True if the plan left out rows of its cohort that had an outcome."""
    overrides: Omitted[list[Override]] = None
    declarations: Omitted[list[Declared]] = None
    project_standard: Omitted[Standard] = None


class Correction(Document):
    """Other outcomes for a plan that was evaluated. What is left out stays as the dataset's last correction has it."""

    reason: Prose
    file: Omitted[Id] = None
    outcome: Omitted[Outcome] = None


class Note(Document):
    kind: NoteKind
    text: Prose


class Signoff(Document):
    """A reviewer's decision on a report. Their latest is the one that stands."""

    meaning: Meaning
    text: Prose


class NoteView(Record):
    """A note or a sign-off."""

    kind: str
    """`departure` or `retraction`; for a sign-off, `approve` or `reject`."""
    text: str
    author: str
    """The principal's id."""
    added_at: AwareDatetime
    signed_in_by: Omitted[str] = None
    """How a reviewer had signed in."""
    report_sha256: Omitted[str] = None
    """Of the signed statement that a reviewer decided on."""


class EvaluationView(Record):
    id: str
    plan: str
    plan_version: int
    model: str
    dataset: str
    project: Omitted[str] = None
    state: EvaluationState
    verdict: CurrentVerdict | None
    approved: bool
    """True if the report has no shortfall against the baseline and the dataset's standard, as things stand now."""
    shortfalls: list[Shortfall]
    corrects: Omitted[str] = None
    corrected_by: Omitted[str] = None
    stage: Omitted[Stage] = None
    attempt: Omitted[Attempt] = None
    error: Omitted[str] = None
    notes: list[NoteView]
    """With the sign-offs."""
    unblinded_by: str
    unblinded_at: AwareDatetime


class Bundle(Record):
    """A report with all that is needed to verify it offline."""

    version: int = 1
    envelope: Envelope
    entries: list[IncludedLeaf]
    """In log order: every version of the plan, the unblinding, then the report and each note."""
    notes: list[NoteView]
    checkpoint: str
    """The log as it stood after the last of `entries`."""
    consistency: list[Consistency]
    """From the checkpoint in each plan version's receipt to `checkpoint`."""
    record: Omitted[Envelope] = None
    """The model's record, signed when this bundle was made."""
