"""The signed payloads: in-toto Statements v1, in canonical JSON.

A report's subjects are the digests of its `model`, `plan` and `data`, and of the model's file where it has one. A
model's record has one subject, the model's identity. Digests are taken from the signed JSON, never from a parsed copy.
"""

import json
from dataclasses import dataclass
from typing import Any

from foreseal.schema.base import canonical, digest
from foreseal.schema.errors import NeedsNewer, NotAuthentic
from foreseal.schema.model_records import ModelRecord
from foreseal.schema.recorded import read_recorded
from foreseal.schema.report import Report

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:foreseal:validation-report:v1"
RECORD_TYPE = "urn:foreseal:model-record:v1"


@dataclass(frozen=True)
class ReportStatement:
    predicate: dict[str, Any]
    digests: dict[str, str]
    """Of its subjects, by name."""

    def report(self) -> Report:
        return read_recorded(Report, json.dumps(self.predicate), "the report")

    @property
    def model_identity(self) -> str:
        return self.digests.get("artifact") or digest(self.predicate["model"]["predictor"])


def write_statement(report: Report) -> bytes:
    predicate = report.model_dump(mode="json")
    return _write(PREDICATE_TYPE, subject_digests(predicate), predicate)


def write_record(record: ModelRecord) -> bytes:
    return _write(RECORD_TYPE, {"model": record.identity}, record.model_dump(mode="json"))


def read_report(payload: bytes) -> Report:
    """The report in a payload. This checks no signature: give it what `open_envelope` returned."""
    return read_statement(payload).report()


def read_statement(payload: bytes) -> ReportStatement:
    subjects, predicate = _read(PREDICATE_TYPE, payload)
    try:
        digests = subject_digests(predicate)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NotAuthentic("the statement's predicate is not a report") from None
    if subjects[: len(digests)] != list(digests.items()):
        raise NotAuthentic("the statement's subjects are not the digests of the report's model, plan and data")
    if len(subjects) > len(digests):
        raise NeedsNewer("the report has a subject that this release does not know. Upgrade Foreseal")
    return ReportStatement(predicate, digests)


def read_record(payload: bytes) -> ModelRecord:
    return read_recorded(ModelRecord, json.dumps(_read(RECORD_TYPE, payload)[1]), "the model's record")


def subject_digests(predicate: dict[str, Any]) -> dict[str, str]:
    digests = {name: digest(predicate[name]) for name in ("model", "plan", "data")}
    if artifact := predicate["model"].get("artifact_sha256"):
        digests["artifact"] = artifact
    return digests


def _write(kind: str, digests: dict[str, str], predicate: dict[str, Any]) -> bytes:
    subject = [{"name": name, "digest": {"sha256": sha256}} for name, sha256 in digests.items()]
    return canonical({"_type": STATEMENT_TYPE, "subject": subject, "predicateType": kind, "predicate": predicate})


def _read(kind: str, payload: bytes) -> tuple[list[tuple[str, str]], dict[str, Any]]:
    """The subjects and the predicate of a statement of that kind."""
    try:
        statement = json.loads(payload, parse_int=_whole_number)
        found = statement["predicateType"]
        if found != kind and found.rpartition(":v")[0] == kind.rpartition(":v")[0]:
            raise NeedsNewer(
                f"the statement is of type {found[:80]}, which this release does not know. Upgrade Foreseal"
            )
        if (statement["_type"], found) != (STATEMENT_TYPE, kind):
            raise NotAuthentic(f"the payload is not an in-toto statement of type {kind}")
        return [(each["name"], each["digest"]["sha256"]) for each in statement["subject"]], statement["predicate"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise NotAuthentic("the payload is not an in-toto statement") from None


def _whole_number(text: str) -> int | float:
    """RFC 8785 writes a float such as 1e17 without a point, and takes no integer that large back."""
    return int(text) if abs(float(text)) < 2**53 else float(text)
