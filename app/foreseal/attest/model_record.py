"""Opening a model's signed record."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from foreseal.attest.dsse import open_envelope
from foreseal.attest.statement import read_record
from foreseal.schema.errors import NotAuthentic
from foreseal.schema.log import Envelope
from foreseal.schema.model_records import ModelRecord
from foreseal.wording import counted


def open_record(
    envelope: Envelope, public_keys: Sequence[Ed25519PublicKey], identity: str, max_age: timedelta | None
) -> ModelRecord:
    """The record, if a pinned key signed it, it is about that model, and it is no older than `max_age`."""
    record = read_record(open_envelope(envelope, public_keys))
    if record.identity != identity:
        raise NotAuthentic(f"the record is of the model {record.identity}; expected {identity}")
    if max_age is not None and age_of(record) > max_age:
        raise NotAuthentic(
            f"the model's record is {duration(age_of(record))} old, past the limit of {duration(max_age)}"
        )
    return record


def age_of(record: ModelRecord) -> timedelta:
    return max(datetime.now(UTC) - record.issued_at, timedelta())


def duration(span: timedelta) -> str:
    """A span in words, in the largest unit of which it holds at least two: "36 hours", "2 days"."""
    units = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
    unit = next((unit for unit, seconds in units.items() if span.total_seconds() >= 2 * seconds), "second")
    return counted(int(span.total_seconds() // units[unit]), unit)
