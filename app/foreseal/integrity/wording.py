"""How checks say what they counted."""

from collections.abc import Iterable
from typing import NamedTuple

_LISTED = 8


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(names: Iterable[str]) -> str:
    ordered = sorted(set(names))
    rest = f" and {len(ordered) - _LISTED:,} more" if len(ordered) > _LISTED else ""
    return ", ".join(ordered[:_LISTED]) + rest


class Count(NamedTuple):
    patients: int
    rows: int

    def __str__(self) -> str:
        return f"{plural(self.patients, 'patient')} ({plural(self.rows, 'row')})"
