"""The cells that stand for no value: missing marks, and the errors that a spreadsheet leaves in place of a result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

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
_FEWEST_VALUES, _A_PILE = 10, 5
_ORIGINS_AND_ENDS = [date(year, 1, 1) for year in (1900, 1901, 1904, 1960, 1970, 2099, 2100)]
_LATEST_ORIGIN, _EARLIEST_END, _NEVER, _YEARS = 1970, 2098, 2999, 10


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


def undeclared_codes(values: pl.Series, *, of_days: bool = False) -> pl.Series:
    """Marks a usual code that lies far from the other values, or that alone is clearly negative.

    Far is twice their range. Half of it will do for a pile of one code above them, unless they nearly reach the code.
    """
    codes = [*_SURE_CODES, *_CODES_IF_REPEATED]
    nowhere = pl.repeat(False, len(values), eager=True)
    if values.min() not in codes and values.max() not in codes:
        return nowhere
    counts = dict(values.filter(values.is_in(codes)).alias("code").value_counts().iter_rows())
    piled = not of_days or values.max() in (99, *_SURE_CODES)  # a last visit on day 98 makes a pile too
    while counts:
        others = values.filter(~values.is_in([*counts])).to_numpy()
        if len(others) < _FEWEST_VALUES or not (spread := np.ptp(others)):
            return nowhere
        least, most = others.min(), others.max()
        below = 2 * spread if least < 0 else min(2 * spread, max(least, 1))
        far = {
            code: count
            for code, count in counts.items()
            if not least - below <= code <= most + 2 * spread
            or (piled and count >= _A_PILE and code - most > max(spread / 2, abs(code) / 3))
        }
        if far == counts:
            break
        counts = far
    return values.is_in([code for code, count in counts.items() if count > 1 or code in _SURE_CODES]).fill_null(False)


def placeholder_dates(dates: pl.Series) -> pl.Series:
    """Marks the first and last days of programs' calendars, where the column's other dates are years away."""
    year, day = dates.dt.year(), dates.dt.date()
    if not ((year <= _LATEST_ORIGIN) | (year >= _EARLIEST_END)).any():
        return pl.repeat(False, len(dates), eager=True)
    # A day's slack on each side allows for a time zone.
    usual = day.is_in([each + timedelta(days) for each in _ORIGINS_AND_ENDS for days in (-1, 0, 1)]) | (year < 1900)
    others = year.filter(~usual & (year < _NEVER)).unique().to_list()
    lone = [each for each in year.filter(usual).unique() if others and min(abs(each - at) for at in others) > _YEARS]
    return ((usual & year.is_in(lone)) | (year >= _NEVER)).fill_null(False)
