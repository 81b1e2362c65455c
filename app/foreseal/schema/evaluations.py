"""Evaluations, the notes added to them, and the bundle that proves both."""

from typing import Literal

from pydantic import AwareDatetime

from foreseal.schema.base import Document, Flag, Id, Omitted, Prose, Record, Sha256
from foreseal.schema.log import Consistency, Envelope, IncludedLeaf
from foreseal.schema.report import Blinding, Check, Look, OtherPlan, SealedData, Verdict

EvaluationState = Literal["queued", "running", "done", "failed"]
NoteKind = Literal["departure", "retraction"]


class Unblinding(Document):
    plan: Id
    plan_digest: Omitted[Sha256] = None
    """The version that the caller means. If the plan has changed since, nothing is unblinded."""
    accept_not_independent: Flag = False


class Circumstances(Record):
    """What was known at the moment of unblinding. The report states it as it was then."""

    data: SealedData
    integrity: list[Check]
    blinding: Blinding
    other_plans: list[OtherPlan]
    look: Look


class Note(Document):
    kind: NoteKind
    text: Prose


class NoteView(Record):
    kind: NoteKind
    text: str
    author: str
    """The principal's id."""
    added_at: AwareDatetime


class EvaluationView(Record):
    id: str
    plan: str
    plan_version: int
    state: EvaluationState
    verdict: Verdict | None
    error: Omitted[str] = None
    notes: list[NoteView]
    unblinded_by: str
    unblinded_at: AwareDatetime


class Bundle(Record):
    """A report with all that is needed to verify it offline."""

    version: Literal[1] = 1
    envelope: Envelope
    entries: list[IncludedLeaf]
    """In log order: every version of the plan, the unblinding, then the report and each note."""
    notes: list[NoteView]
    checkpoint: str
    """The log as it stood after the last of `entries`."""
    consistency: list[Consistency]
    """From the checkpoint in each plan version's receipt to `checkpoint`."""
