"""Reading a document that was stored or signed earlier.

The rules for input, such as the length of a name, may get stricter from one release to the next, and what was accepted
once must still open. So a recorded document is read by its shape alone: its fields and their types.

A field or a choice that this release does not know could change what the document means. It is never skipped: reading
raises `NeedsNewer`.
"""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from foreseal.schema.errors import NeedsNewer

T = TypeVar("T")

_INPUT_RULES = {"pattern", "min_length", "max_length", "gt", "ge", "lt", "le", "strip_whitespace", "to_lower"}
_VALIDATORS = {"function-before", "function-after", "function-wrap"}
_NOT_SCHEMAS = {"default", "metadata", "serialization"}


def read_recorded(shape: type[T], text: str | bytes, what: str) -> T:
    """`text` is JSON that some release of Foreseal wrote, and `what` names it in the error."""
    try:
        document: T = _reader(shape).validate_json(text, extra="forbid")  # type: ignore[arg-type]
    except ValidationError as error:
        field = ".".join(str(step) for step in error.errors()[0]["loc"] if not str(step).startswith("["))
        raise NeedsNewer(f"{what} has '{field}' in a form that this release does not know. Upgrade Foreseal") from None
    return document


@cache
def _reader(shape: type) -> SchemaValidator:
    # Without the last argument, each class's own validator, with all its rules, would be used again.
    return SchemaValidator(_shape_alone(TypeAdapter(shape).core_schema), _use_prebuilt=False)


def _shape_alone(schema: Any) -> Any:
    """A copy of a pydantic core schema without its constraints and validator functions."""
    if isinstance(schema, list | tuple):
        return type(schema)(map(_shape_alone, schema))
    if not isinstance(schema, dict):
        return schema
    if not isinstance(schema.get("type"), str):  # a mapping from the names of fields, or of a union's members
        return {name: _shape_alone(inner) for name, inner in schema.items()}
    if schema["type"] in _VALIDATORS:
        return _shape_alone(schema["schema"]) | ({"ref": schema["ref"]} if "ref" in schema else {})
    return {
        key: value if key in _NOT_SCHEMAS else _shape_alone(value)
        for key, value in schema.items()
        if key not in _INPUT_RULES
    }
