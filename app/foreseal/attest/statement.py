"""The signed payload: an in-toto Statement v1, in canonical JSON, whose predicate is the report.

Its subjects are the digests of the report's `model`, `plan` and `data`, and of the model's file where it has one.
"""

import json
from typing import Any

from pydantic import ValidationError

from foreseal.schema.base import canonical, digest
from foreseal.schema.errors import NotAuthentic
from foreseal.schema.report import Report

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:foreseal:validation-report:v1"


def write_statement(report: Report) -> bytes:
    predicate = report.model_dump(mode="json")
    subject = [{"name": name, "digest": {"sha256": sha256}} for name, sha256 in subject_digests(predicate).items()]
    return canonical(
        {"_type": STATEMENT_TYPE, "subject": subject, "predicateType": PREDICATE_TYPE, "predicate": predicate}
    )


def read_report(payload: bytes) -> Report:
    """The report in a payload. This checks no signature: give it what `open_envelope` returned."""
    return read_statement(payload)[0]


def read_statement(payload: bytes) -> tuple[Report, dict[str, str]]:
    """The report, and its subjects' digests by name, recomputed from the signed JSON and not from a parsed copy."""
    try:
        statement = json.loads(payload, parse_int=_whole_number)
        if (statement["_type"], statement["predicateType"]) != (STATEMENT_TYPE, PREDICATE_TYPE):
            raise NotAuthentic(f"the payload is not an in-toto statement of type {PREDICATE_TYPE}")
        report = Report.model_validate(statement["predicate"])
        digests = subject_digests(statement["predicate"])
        stated = [(subject["name"], subject["digest"]["sha256"]) for subject in statement["subject"]]
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise NotAuthentic(f"this version of Foreseal cannot read the report's field '{field}'") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise NotAuthentic("the payload is not an in-toto statement") from None
    if stated != list(digests.items()):
        raise NotAuthentic("the statement's subjects are not the digests of the report's model, plan and data")
    return report, digests


def subject_digests(predicate: dict[str, Any]) -> dict[str, str]:
    digests = {name: digest(predicate[name]) for name in ("model", "plan", "data")}
    if artifact := predicate["model"].get("artifact_sha256"):
        digests["artifact"] = artifact
    return digests


def _whole_number(text: str) -> int | float:
    """RFC 8785 writes a float such as 1e17 without a point, and takes no integer that large back."""
    return int(text) if abs(float(text)) < 2**53 else float(text)
