"""pydantic's validation errors, as sentences that name the field. The offending value is never repeated."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from foreseal.schema.errors import BadData, Invalid, NotFound, UnsoundPlan

_SHOWN = 10
_UNIONS_BY_KIND = ("outcome", "predictor")  # pydantic puts the kind in the path after these
_WORDING = {"extra_forbidden": "there is no such field", "missing": "it is required"}
_NOT_AN_OBJECT = ("model_type", "model_attributes_type", "dict_type")  # pydantic's own words name a class


def describe_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    sentences = list(dict.fromkeys(map(describe_fault, faults)))
    rest = [f"And {len(sentences) - _SHOWN} more."] if len(sentences) > _SHOWN else []
    return " ".join(sentences[:_SHOWN] + rest)


def describe_fault(fault: Mapping[str, Any], whole: str = "body") -> str:
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON: {fault['ctx']['error']}, at character {fault['loc'][-1]}."
    steps = fault["loc"][1:] if fault["loc"][:1] in [("body",), ("query",), ("path",), ("header",)] else fault["loc"]
    steps = [step for step in steps if not str(step).startswith("[")]  # tags of unions, which no user writes
    steps = [step for before, step in pairwise([None, *steps]) if before not in _UNIONS_BY_KIND]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
    message = _WORDING.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "string_pattern_mismatch" and "\\x00" in fault["ctx"]["pattern"]:
        message = "it may not hold control characters"
    elif fault.get("input", "") is None and fault["type"] not in _WORDING:
        message = "it needs a value"
    elif fault["type"] in _NOT_AN_OBJECT:
        message = "it must be an object with named fields"
    elif fault["type"] == "string_type" and isinstance(fault["input"], bool):
        message = "it must be text, so put it in quotes"
    return f"{path[:200] or whole}: {message[:500]}.".encode(errors="replace").decode()


@contextmanager
def named_by(field: str) -> Iterator[None]:
    """An id in a document that names nothing makes the document bad. It is not the URL that is wrong."""
    try:
        yield
    except NotFound as error:
        raise Invalid(f"{field}: {error}") from None


@contextmanager
def in_analysis(id: str) -> Iterator[None]:
    """Says which of a plan's further analyses a refusal is about."""
    try:
        yield
    except (UnsoundPlan, BadData) as error:
        raise type(error)(f"analyses: in '{id}', {error}") from None
