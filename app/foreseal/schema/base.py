"""What every document is built from: base classes, field types and the canonical digest."""

import hashlib
from typing import Annotated, Any, TypeVar

import rfc8785
from pydantic import BaseModel, ConfigDict, Field, Strict, StringConstraints

T = TypeVar("T")

Omitted = Annotated[T | None, Field(exclude_if=lambda value: value is None)]
"""An optional field that is left out when empty, so that adding one changes no existing digest."""

_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"
_PROSE = r"^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=_PRINTABLE)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000, pattern=_PROSE)]
Column = Name
Level = Annotated[Name, Field(coerce_numbers_to_str=True)]
Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Sha256 = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[0-9a-fA-F]{64}$")]

Number = Annotated[float, Strict()]
Positive = Annotated[Number, Field(gt=0)]
Probability = Annotated[Number, Field(gt=0, lt=1)]
Flag = Annotated[bool, Strict()]


class Document(BaseModel):
    """Something a user writes. Unknown fields are refused, so a misspelt option cannot pass unnoticed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Record(BaseModel):
    """Something the service writes. Unknown fields are ignored, so a reader outlives additions."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, use_attribute_docstrings=True)


def canonical(value: Any) -> bytes:
    """RFC 8785 JSON of a document, or of plain JSON values."""
    return rfc8785.dumps(value.model_dump(mode="json") if isinstance(value, BaseModel) else value)


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()
