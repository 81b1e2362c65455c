"""The signed payloads: in-toto Statements v1, in canonical JSON.

A report's subjects are the digests of its `model`, `plan` and `data`, and of the model's file where it has one. So are
a withheld look's. A model's record has one subject, the model's identity. Digests are taken from the signed JSON, never
from a parsed copy.
"""

import json
from dataclasses import dataclass
from typing import Any

from foreseal.schema.base import canonical, digest
from foreseal.schema.errors import NeedsNewer, NotAuthentic
from foreseal.schema.model_records import ModelRecord
from foreseal.schema.recorded import read_recorded
from foreseal.schema.report import Report, WithheldLook

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:foreseal:validation-report:v1"
WITHHELD_TYPE = "urn:foreseal:withheld-look:v1"
RECORD_TYPE = "urn:foreseal:model-record:v1"


@dataclass(frozen=True)
class ReportStatement:
    predicate: dict[str, Any]
    digests: dict[str, str]
    """The digests of its subjects, by name."""
    withheld: bool

    def result(self) -> Report | WithheldLook:
        if self.withheld:
            return read_recorded(WithheldLook, json.dumps(self.predicate), "the look")
        return read_recorded(Report, json.dumps(self.predicate), "the report")

    @property
    def model_identity(self) -> str:
        return self.digests.get("artifact") or digest(self.predicate["model"]["predictor"])


def write_statement(report: Report | WithheldLook) -> bytes:
    predicate = report.model_dump(mode="json")
    return _write(
        PREDICATE_TYPE if isinstance(report, Report) else WITHHELD_TYPE, subject_digests(predicate), predicate
    )


def write_record(record: ModelRecord) -> bytes:
    return _write(RECORD_TYPE, {"model": record.identity}, record.model_dump(mode="json"))


def read_statement(payload: bytes) -> ReportStatement:
    kind, subjects, predicate = _read(payload, PREDICATE_TYPE, WITHHELD_TYPE)
    try:
        digests = subject_digests(predicate)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NotAuthentic("the statement's predicate is not a report") from None
    if subjects[: len(digests)] != list(digests.items()):
        raise NotAuthentic("the statement's subjects are not the digests of the report's model, plan and data")
    if len(subjects) > len(digests):
        raise NeedsNewer("the report has a subject that this release does not know. Upgrade Foreseal")
    return ReportStatement(predicate, digests, withheld=kind == WITHHELD_TYPE)


def read_record(payload: bytes) -> ModelRecord:
    return read_recorded(ModelRecord, json.dumps(_read(payload, RECORD_TYPE)[2]), "the model's record")


def subject_digests(predicate: dict[str, Any]) -> dict[str, str]:
    digests = {name: digest(predicate[name]) for name in ("model", "plan")}
    digests["data"] = digest(predicate["data"]) if "data" in predicate else predicate["data_digest"]
    if artifact := predicate["model"].get("artifact_sha256"):
        digests["artifact"] = artifact
    return digests


def _write(kind: str, digests: dict[str, str], predicate: dict[str, Any]) -> bytes:
    subject = [{"name": name, "digest": {"sha256": sha256}} for name, sha256 in digests.items()]
    return canonical({"_type": STATEMENT_TYPE, "subject": subject, "predicateType": kind, "predicate": predicate})


def _read(payload: bytes, *kinds: str) -> tuple[str, list[tuple[str, str]], dict[str, Any]]:
    """The kind, the subjects and the predicate of a statement of one of those kinds."""
    try:
        statement = json.loads(payload, parse_int=_whole_number)
        found = statement["predicateType"]
        if found not in kinds and found.rpartition(":v")[0] in [kind.rpartition(":v")[0] for kind in kinds]:
            raise NeedsNewer(
                f"the statement is of type {found[:80]}, which this release does not know. Upgrade Foreseal"
            )
        if statement["_type"] != STATEMENT_TYPE or found not in kinds:
            raise NotAuthentic(f"the payload is not an in-toto statement of type {kinds[0]}")
        subjects = [(each["name"], each["digest"]["sha256"]) for each in statement["subject"]]
        return found, subjects, statement["predicate"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise NotAuthentic("the payload is not an in-toto statement") from None


def _whole_number(text: str) -> int | float:
    """RFC 8785 writes a float such as 1e17 without a point, and takes no integer that large back."""
    return int(text) if abs(float(text)) < 2**53 else float(text)
