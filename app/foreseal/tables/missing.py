"""The cells that stand for no value: missing marks, and the errors that a spreadsheet leaves in place of a result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foreseal.schema.formats import FileReading

USUAL_MARKS = ("NA", "N/A", "NaN", "NULL", "#N/A", "<NA>", ".", "#NULL!")

SPREADSHEET_ERROR = r"^(?:#[^a-z1-9]{2,}[!?]|#N/?[ABDV]|#{3,}|Err:5[0-9]{2})$"
"""Such as `#REF!` and `#DIV/0!`, in any language, and the row of hashes that fills a column that is too narrow."""

_WITHOUT_NULLS = ("text", "xlsx")
_LONG_CODES = [float(ends[0] * more + ends) for more in range(1, 8) for ends in ("77", "88", "97", "98", "99")]
_SURE_CODES = [*_LONG_CODES, *(-each for each in _LONG_CODES), -99.0]
_CODES_IF_REPEATED = [-9.0, -8.0, -7.0, -1.0, 77.0, 88.0, 97.0, 98.0, 99.0]
_FEWEST_VALUES = 10


@dataclass(frozen=True)
class MissingMarks:
    """An empty cell is always missing. Marks match regardless of case, and `-99` matches `-99.0` too."""

    marks: Sequence[str]

    @classmethod
    def of(cls, reading: FileReading, *, identifier: bool) -> "MissingMarks":
        """A format with true nulls needs no marks, so there `NA` is a level unless the document says otherwise."""
        declared = reading.format.missing
        if declared is None:
            return cls(USUAL_MARKS if reading.kind in _WITHOUT_NULLS else ())
        # A code such as 999 stands for a measurement that was not taken. Patient 999 is still a patient.
        return cls([mark for mark in declared if not (identifier and mark.isdigit())])

    def found_in(self, text: pl.Series) -> pl.Series:
        """Marks the missing cells of trimmed text."""
        patterns = (
            pl.escape_regex(mark) + ("(?:[.,]0+)?" if re.fullmatch("-?[0-9]+", mark) else "") for mark in self.marks
        )
        return text.str.contains(f"(?i)^(?:|{'|'.join(patterns)})$").fill_null(True)

    @property
    def numbers(self) -> list[float]:
        return pl.Series(self.marks, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()


def undeclared_codes(values: pl.Series) -> pl.Series:
    """Marks a usual code that is twice the others' range away from them, or that alone is clearly negative."""
    far = values.is_in([*_SURE_CODES, *_CODES_IF_REPEATED]).fill_null(False)
    while far.any():
        others = values.filter(~far).drop_nulls().to_numpy()
        if len(others) < _FEWEST_VALUES or not (reach := 2 * np.ptp(others)):
            return far.clear()
        least = others.min()
        below = reach if least < 0 else min(reach, max(least, 1))
        if not (near := far & values.is_between(least - below, others.max() + reach)).any():
            return far & (values.is_in(_SURE_CODES) | values.is_duplicated())
        far &= ~near
    return far
