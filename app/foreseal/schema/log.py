"""Log entries, and the proofs that carry them outside the service."""

from typing import Literal

from pydantic import AwareDatetime, JsonValue

from foreseal.schema.base import Record

EntryType = Literal[
    "deployment_created",
    "keys_rotated",
    "database_restored",
    "principal_created",
    "principal_changed",
    "token_replaced",
    "principal_revoked",
    "file_uploaded",
    "model_registered",
    "model_withdrawn",
    "dataset_registered",
    "cohort_attached",
    "outcomes_attached",
    "batch_attached",
    "outcomes_corrected",
    "patients_declared",
    "dataset_confirmed",
    "grant_given",
    "grant_revoked",
    "plan_registered",
    "plan_amended",
    "plan_withdrawn",
    "unblinded",
    "evaluation_failed",
    "evaluation_retried",
    "report_issued",
    "note_added",
    "signoff_added",
    "erased",
    "project_created",
    "project_changed",
    "member_added",
    "member_removed",
    "webhook_created",
    "webhook_deleted",
]
NOTE_ENTRIES = ("note_added", "signoff_added")


class Entry(Record):
    """A leaf of the log, hashed as canonical JSON. It holds ids and digests: no patient data, and no free text.

    | type | subject | digest of | details |
    |---|---|---|---|
    | plan_registered, plan_amended | plan | the plan | plan_version, model_digest |
    | unblinded | evaluation | the report's `data` | plan, plan_version, plan_digest, model_digest, dataset, rivals |
    | report_issued | evaluation | the envelope's payload bytes | notes (how many came before) |
    | note_added | evaluation | the note's `kind` and `text` | kind, number (from 1) |
    | signoff_added | evaluation | its `kind` and `text` | kind, number (among the notes), signed_in_by, report_sha256 |

    The unblinding of a correction also has `corrects`, the evaluation that it replaces. That of a stage or an attempt
    has `stage` or `attempt`, the plan's `confidence` and the `confidence_used`. The entry of a withheld result has
    `withheld`.
    """

    version: Literal[1] = 1
    type: EntryType
    time: AwareDatetime
    principal: str
    subject: str
    digest: str
    details: dict[str, JsonValue] = {}


class Leaf(Record):
    index: int
    leaf: str
    """Base64 of the exact bytes that were hashed."""


class IncludedLeaf(Leaf):
    proof: list[str]
    """Base64 hashes that lead from this leaf to the root of the checkpoint beside it."""


class Proof(Record):
    hashes: list[str]


class Consistency(Proof):
    old: int


class Receipt(Record):
    """Proof that a plan version is in the log: it is the last leaf of `checkpoint`."""

    version: Literal[1] = 1
    entry: IncludedLeaf
    checkpoint: str


class Signature(Record):
    keyid: str = ""
    sig: str


class Envelope(Record):
    """A DSSE envelope."""

    payload: str
    payloadType: str  # noqa: N815
    signatures: list[Signature]


class PublicKey(Record):
    keyid: str
    pem: str


class PublicKeys(Record):
    keys: list[PublicKey]
