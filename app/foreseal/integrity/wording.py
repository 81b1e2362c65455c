"""How checks say what they counted."""

from collections.abc import Iterable
from typing import NamedTuple

from foreseal.wording import counted

_LISTED = 8


def listing(names: Iterable[str]) -> str:
    ordered = sorted(set(names))
    rest = f" and {len(ordered) - _LISTED:,} more" if len(ordered) > _LISTED else ""
    return ", ".join(ordered[:_LISTED]) + rest


class Count(NamedTuple):
    patients: int
    rows: int

    def __str__(self) -> str:
        return f"{counted(self.patients, 'patient')} ({counted(self.rows, 'row')})"
