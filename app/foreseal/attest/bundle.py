"""Verifying a bundle offline, as numbered steps.

Each step returns what it established, or raises `NotAuthentic`. It raises `NeedsNewer` for something that is soundly
signed but from a later release. Every step runs, so that one pass names every fault. A step reads the report and the
log only through `_Signed`, which yields nothing that is not signed.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import takewhile
from typing import get_args

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from foreseal.attest import merkle
from foreseal.attest.checkpoint import Checkpoint, open_checkpoint
from foreseal.attest.confidence import check_confidence
from foreseal.attest.dsse import open_envelope
from foreseal.attest.entries import ProvenEntry, open_leaf, open_receipt, read_proof
from foreseal.attest.model_record import age_of, duration, open_record
from foreseal.attest.statement import ReportStatement, read_statement
from foreseal.attest.verification import Step, Verification, VerifiedReport
from foreseal.schema.base import digest
from foreseal.schema.errors import NeedsNewer, NotAuthentic
from foreseal.schema.evaluations import Bundle, Meaning, NoteKind
from foreseal.schema.log import NOTE_ENTRIES, Receipt
from foreseal.schema.model_records import ModelRecord
from foreseal.schema.report import Report, WithheldLook


@dataclass(frozen=True)
class _History:
    versions: list[ProvenEntry]
    unblinding: ProvenEntry
    issue: ProvenEntry
    notes: list[ProvenEntry]


@dataclass
class _Signed:
    """A bundle and what the verifier brought. Each property checks a signature or a proof before it gives a value."""

    bundle: Bundle
    keys: Sequence[Ed25519PublicKey]
    model_sha256: str | None
    receipt: Receipt | None
    max_age: timedelta | None

    @cached_property
    def payload(self) -> bytes:
        return open_envelope(self.bundle.envelope, self.keys)

    @property
    def payload_sha256(self) -> str:
        return hashlib.sha256(self.payload).hexdigest()

    @cached_property
    def statement(self) -> ReportStatement:
        return read_statement(self.payload)

    @cached_property
    def report(self) -> Report | WithheldLook:
        statement = self.statement
        if self.bundle.version != 1:
            raise NeedsNewer(
                f"the bundle has version {self.bundle.version}, and this release reads 1. Upgrade Foreseal"
            )
        return statement.result()

    @property
    def digests(self) -> dict[str, str]:
        return self.statement.digests

    @cached_property
    def record(self) -> ModelRecord | None:
        if self.bundle.record is None:
            return None
        return open_record(self.bundle.record, self.keys, self.statement.model_identity, self.max_age)

    @cached_property
    def receipt_version(self) -> int | None:
        """The version of the plan that the receipt is for.

        The consistency step proves that the log extends each version's root, so a receipt must hold one of those.
        """
        if self.receipt is None:
            return None
        held, checkpoint = open_receipt(self.receipt, self.keys)
        if (checkpoint.origin, held.entry.subject) != (self.report.origin, self.report.plan_id):
            raise NotAuthentic(
                f"the receipt is for {held.entry.subject} in {checkpoint.origin}, not this report's plan"
            )
        if held not in self.history.versions:
            raise NotAuthentic("the log does not extend the one in the receipt: its history was rewritten")
        return self.history.versions.index(held) + 1

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return open_checkpoint(self.bundle.checkpoint, self.keys)

    @cached_property
    def entries(self) -> list[ProvenEntry]:
        return [open_leaf(leaf, self.checkpoint) for leaf in self.bundle.entries]

    @cached_property
    def history(self) -> _History:
        """The entries by their part in the protocol, if they come in the protocol's order."""
        entries, versions = self.entries, self.report.plan_version
        notes = [proven for proven in entries[versions + 1 :] if proven.entry.type in NOTE_ENTRIES]
        steps = [proven for proven in entries if proven not in notes]
        found = [proven.entry.type for proven in steps]
        expected = ["plan_registered", *["plan_amended"] * (versions - 1), "unblinded", "report_issued"]
        if found != expected:
            raise NotAuthentic(f"the entries are [{', '.join(found)}]; expected [{', '.join(expected)}] and notes")
        indexes = [proven.index for proven in entries]
        if indexes != sorted(set(indexes)):
            raise NotAuthentic(f"the log holds these entries in another order: {indexes}")
        return _History(steps[:versions], steps[versions], steps[versions + 1], notes)


def _signature(signed: _Signed) -> str:
    return f"A pinned key signed the report ({len(signed.payload):,} bytes)."


def _subjects(signed: _Signed) -> str:
    return f"Its subjects are the digests of what it describes: {', '.join(signed.digests)}."


def _verdict(signed: _Signed) -> str:
    report = signed.report
    if isinstance(report, WithheldLook):
        return "It is a withheld look, which claims nothing."
    if [judged.id for judged in report.all_criteria] != [planned.id for planned in report.plan.all_criteria]:
        raise NotAuthentic("the criteria that were judged are not the plan's")
    unmet = [judged.id for judged in report.all_criteria if judged.status != "met"]
    failed = [
        each.check for each in report.integrity if each.status == "failed" and not (each.waivable and report.overrides)
    ]
    if (report.verdict == "met" or report.overrides) and (unmet or failed):
        raise NotAuthentic(f"the verdict is met in spite of {', '.join(unmet + failed)}")
    return "It judges the plan's own criteria, and claims no more than they show."


def _confidence(signed: _Signed) -> str:
    report, stage = signed.report, signed.report.look.stage
    check_confidence(report)
    logged = report.look.model_dump(mode="json")
    signed.history.unblinding.require(**{name: logged.get(name) for name in ("rivals", "stage", "attempt")})
    if stage or report.look.attempt:
        signed.history.unblinding.require(confidence=report.plan.analysis.confidence)
    if stage and signed.record:
        looks = takewhile(lambda each: each.evaluation != report.evaluation, signed.record.evaluations)
        if sum(each.plan == report.plan_id and each.verdict == "continue" for each in looks) >= len(stage.patients):
            raise NotAuthentic("the model's record shows more looks of this study than were allowed for")
    return "Its confidence is the one that the logged rivals, stages and attempts imply."


def _files(signed: _Signed) -> str:
    if isinstance(signed.report, WithheldLook):
        return "A withheld look opens no file's commitment."
    opened = [(file, file.salt + file.sha256) for file in signed.report.data.files if file.salt and file.sha256]
    for file, opening in opened:
        try:
            commitment = hashlib.sha256(bytes.fromhex(opening)).hexdigest()
        except ValueError:
            raise NotAuthentic(f"the {file.part} file's salt or digest is not hexadecimal") from None
        if commitment != file.commitment:
            raise NotAuthentic(f"the {file.part} file's digest does not open the commitment made at its upload")
    return f"File digests open the commitments made at upload ({len(opened)} opened)."


def _checkpoint(signed: _Signed) -> str:
    checkpoint = signed.checkpoint
    if checkpoint.origin != signed.report.origin:
        raise NotAuthentic(f"the checkpoint is of the log {checkpoint.origin}; expected {signed.report.origin}")
    return f"A pinned key signed the log {checkpoint.origin} at {checkpoint.size:,} entries."


def _inclusion(signed: _Signed) -> str:
    return f"Each of the bundle's {len(signed.entries)} entries is in that log."


def _order(signed: _Signed) -> str:
    history = signed.history
    plan, unblinding, issue = history.versions[-1].index, history.unblinding.index, history.issue.index
    return f"The plan (entry {plan}) came before the unblinding ({unblinding}), and that before the report ({issue})."


def _binding(signed: _Signed) -> str:
    report, digests, history = signed.report, signed.digests, signed.history
    plan_digests = [*(amendment.previous_digest for amendment in report.amendments), digests["plan"]]
    if len(plan_digests) != len(history.versions):
        raise NotAuthentic(f"version {report.plan_version} of the plan lists {len(report.amendments)} amendments")
    for number, (version, plan_digest) in enumerate(zip(history.versions, plan_digests, strict=True), start=1):
        version.require(subject=report.plan_id, digest=plan_digest, plan_version=number, model_digest=digests["model"])
    history.unblinding.require(
        subject=report.evaluation,
        digest=digests["data"],
        dataset=report.plan.dataset,
        plan=report.plan_id,
        plan_version=report.plan_version,
        plan_digest=digests["plan"],
        model_digest=digests["model"],
    )
    if isinstance(report, Report):
        history.unblinding.require(dataset=report.data.id, corrects=report.correction and report.correction.of)
    history.issue.require(withheld=isinstance(report, WithheldLook) or None)
    history.issue.require(subject=report.evaluation, digest=signed.payload_sha256)
    history.issue.require(notes=sum(note.index < history.issue.index for note in history.notes))
    return "Those entries bind this model, plan, data and report."


def _notes(signed: _Signed) -> str:
    """Checks that the bundle shows every note that was logged up to its checkpoint.

    Notes are numbered, so none can be cut from the middle. The report's entry counts those that came before it. The
    checkpoint ends at the bundle's last entry, so none can be cut from the end.
    """
    notes, logged = signed.bundle.notes, signed.history.notes
    if signed.entries[-1].index != signed.checkpoint.size - 1:
        raise NotAuthentic("the checkpoint goes on past the bundle's last entry, so a note may have been removed")
    if len(notes) != len(logged):
        raise NotAuthentic(f"the bundle shows {len(notes)} notes, but its entries record {len(logged)}")
    for number, (note, proven) in enumerate(zip(notes, logged, strict=True), start=1):
        proven.require(
            subject=signed.report.evaluation,
            number=number,
            digest=digest({"kind": note.kind, "text": note.text}),
            principal=note.author,
            time=note.added_at,
            signed_in_by=note.signed_in_by,
            report_sha256=note.report_sha256,
        )
        if note.kind in get_args(Meaning):
            proven.require(type="signoff_added", report_sha256=signed.payload_sha256)
        elif note.kind not in get_args(NoteKind):
            raise NeedsNewer(f"note {number} is of a kind that this release does not know. Upgrade Foreseal")
    return f"The notes are as logged ({len(notes)} up to {signed.entries[-1].entry.time:%Y-%m-%d %H:%M %Z})."


def _consistency(signed: _Signed) -> str:
    versions, proofs, head = signed.history.versions, signed.bundle.consistency, signed.checkpoint
    if [proof.old for proof in proofs] != [version.index + 1 for version in versions]:
        raise NotAuthentic("the bundle does not hold one consistency proof for each version of the plan")
    for version, proof in zip(versions, proofs, strict=True):
        merkle.check_consistency(read_proof(proof.hashes), proof.old, version.root_when_added, head.size, head.root)
    return "The log only grew after each version of the plan."


def _receipt(signed: _Signed) -> str | None:
    if (version := signed.receipt_version) is None:
        return None
    return f"The log extends your receipt, which is for version {version} of {signed.report.plan_version}."


def _record(signed: _Signed) -> str | None:
    """Without the record, a later failure of the model or a correction of its data could be hidden."""
    record, report = signed.record, signed.report
    if record is None:
        if isinstance(report, WithheldLook) or report.model_history is not None or signed.max_age is not None:
            raise NotAuthentic("the bundle lacks the model's record. Fetch the bundle again")
        return None
    own = next((each for each in record.evaluations if each.evaluation == report.evaluation), None)
    if record.origin != report.origin or own is None or own.verdict is None:
        raise NotAuthentic("the model's record does not list this report")
    if own.dataset is None:
        raise NotAuthentic("the model's record was made for another project, so it hides this one's failures")
    return f"A pinned key signed the model's record, which is {duration(age_of(record))} old."


def _model(signed: _Signed) -> str | None:
    if signed.model_sha256 is None:
        return None
    if (found := signed.statement.model_identity) != signed.model_sha256.lower():
        raise NotAuthentic(f"the report is about the model {found}; expected {signed.model_sha256}")
    return "The report is about the model that you named."


_STEPS: dict[str, Callable[[_Signed], str | None]] = {
    "signature": _signature,
    "subjects": _subjects,
    "verdict": _verdict,
    "files": _files,
    "checkpoint": _checkpoint,
    "inclusion": _inclusion,
    "order": _order,
    "binding": _binding,
    "notes": _notes,
    "consistency": _consistency,
    "receipt": _receipt,
    "model": _model,
    "record": _record,
    "confidence": _confidence,
}


def verify_bundle(
    bundle: Bundle,
    public_keys: Sequence[Ed25519PublicKey],
    *,
    model_sha256: str | None = None,
    receipt: Receipt | None = None,
    max_age: timedelta | None = None,
) -> Verification:
    """Runs every step. The result holds the report only if no step found a fault."""
    signed = _Signed(bundle, public_keys, model_sha256, receipt, max_age)
    steps: list[Step] = []
    first_to_fail: dict[str, int] = {}
    for number, (name, step) in enumerate(_STEPS.items(), start=1):
        try:
            found = step(signed)
            steps.append(Step(number, name, "passed" if found else "not_checked", found or "None was given."))
        except (NotAuthentic, NeedsNewer) as error:
            cause = first_to_fail.setdefault(str(error), number)
            fault = Step(number, name, "needs_newer" if isinstance(error, NeedsNewer) else "failed", str(error))
            steps.append(fault if cause == number else Step(number, name, "not_checked", f"Needs step {cause}."))
    if first_to_fail:
        return Verification(steps, None)
    verified = VerifiedReport(signed.report, signed.digests, bundle, signed.record, signed.receipt_version)
    return Verification(steps, verified)
