"""One page of a list."""

from typing import Generic, TypeVar

from foreseal.schema.base import Record

T = TypeVar("T")


class Page(Record, Generic[T]):
    items: list[T]
    next: int | None
    """Pass it as `start` for the next page. Null on the last."""
