"""What a form sent, and the documents that are made of it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.datastructures import ImmutableMultiDict

from foreseal.schema.errors import Invalid
from foreseal.schema.faults import describe_faults

Shape = TypeVar("Shape", bound=BaseModel)


class Fields(ImmutableMultiDict[str, str]):
    """A field that is left blank counts as not given."""

    def text(self, name: str) -> str:
        return self.get(name, "").strip().replace("\r\n", "\n")

    def given(self, *names: str) -> dict[str, str]:
        return {name: self.text(name) for name in names if self.text(name)}

    def numbers(self, *names: str) -> dict[str, float | str]:
        """What is no number stays text, so that the document's own check names the field."""
        return {name: _number(text) for name, text in self.given(*names).items()}

    def every(self, name: str) -> list[str]:
        return [value.strip() for value in self.getlist(name) if value.strip()]

    def require_ticked(self, name: str = "understood") -> None:
        if name not in self:
            raise Invalid("Nothing was done. Tick the box to confirm that you understand what this does.")


def _number(text: str) -> float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def checked(shape: type[Shape], fields: Mapping[str, Any]) -> Shape:
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise Invalid(describe_faults(error.errors())) from None
