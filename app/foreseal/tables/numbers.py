"""Numbers as people write them. One column has one decimal mark."""

import re
from collections.abc import Callable, Iterable
from typing import Literal

import polars as pl

from foreseal.tables.faults import CellError, reject

Mark = Literal["point", "comma"]

_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_SPACERS = "[ \u00a0\u2009\u202f'\u2019]"
_IF_MISSING = "if it stands for a missing value, list it in format.missing"
_SIGN_OR_UNIT = r"^\p{Sc}\s*|\s*[\p{Sc}%]$|\s+[\p{L}°][\p{L}/]*[23]?$"
_GROUPED = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_MINUS = "\u2212"
_SIGNS: dict[Mark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}


def parse_numbers(text: pl.Series, file_mark: Callable[[], Mark | None]) -> pl.Series:
    """Float64. `file_mark` is asked only about a column that both decimal marks would fit."""
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and not could_be_grouped(text):
        return plain
    truth = text.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Float64)
    if truth.null_count() == text.null_count():
        return truth
    readings = {mark: read_with(text, mark) for mark in _SIGNS}
    fitting = [mark for mark, numbers in readings.items() if numbers.null_count() == text.null_count()]
    if not fitting:
        raise _explain(text, readings["point"], readings["comma"])
    differ = readings["point"] != readings["comma"]
    if len(fitting) == 1 or not differ.any():
        return readings[fitting[0]]
    if (mark := file_mark()) is None:
        raise CellError(differ, "could have a decimal mark or a thousands separator; give format.decimal_mark")
    return readings[mark]


def parse_typed(text: pl.Series) -> pl.Series:
    """A column that its file held as numbers, but for any cell that someone typed as text."""
    numbers = text.cast(pl.Float64, strict=False)
    reject(
        text.is_not_null() & numbers.is_null(),
        f"is not a number, but text among numbers; enter it as a plain number or, {_IF_MISSING}",
    )
    return numbers


def read_with(text: pl.Series, mark: Mark) -> pl.Series:
    """Each cell as a number with that decimal mark, or null."""
    decimal, grouping = _SIGNS[mark]
    separator = f"(?:[{grouping}]|{_SPACERS})"
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+)"
    fits = pl.first().str.contains(rf"^[-+{_MINUS}]?{whole}(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$")
    plain = pl.first().str.replace_all(separator, "").str.replace_many([decimal, _MINUS], [".", "-"])
    return text.to_frame().select(pl.when(fits).then(plain).cast(pl.Float64, strict=False)).to_series()


def read_loosely(text: pl.Series) -> pl.Series:
    """Each cell as a number, or null, whatever its decimal mark, currency sign or unit. For finding copied rows."""
    bare = text.str.normalize("NFKC").str.replace_all(_SIGN_OR_UNIT, "")
    return read_with(bare, "point").fill_null(read_with(bare, "comma"))


def could_be_grouped(text: pl.Series) -> bool:
    """Whether there are points, and each could separate thousands, as in 1.234."""
    if not (pointed := text.str.contains(".", literal=True)).any():
        return False
    first = text[pointed.arg_max() or 0]  # It nearly always settles the matter.
    return re.match(_GROUPED, first) is not None and text.filter(pointed).str.contains(_GROUPED).all()


def marks_shown(columns: Iterable[pl.Series]) -> set[Mark]:
    """The decimal marks of the numeric columns that only one mark fits."""
    shown: set[Mark] = set()
    for text in columns:
        if text.head(256).str.contains("[A-DF-Za-df-z]").any():
            continue  # ids and words, which are slow to read as numbers
        fitting = [mark for mark in _SIGNS if read_with(text, mark).null_count() == text.null_count()]
        if len(fitting) == 1:
            shown.add(fitting[0])
    return shown


def with_points(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Text that `parse_typed` reads as these numbers. A cell keeps its zeros, since `1.10` may be a code."""
    pointed = text.str.replace(",", ".", literal=True)
    return pointed.zip_with(pointed.cast(pl.Float64, strict=False).eq_missing(numbers), numbers.cast(pl.String))


def hundredths(numbers: pl.Series) -> pl.Series:
    """Divides by 100 in decimals: 2.9 / 100 in floats is below 0.029."""
    shifted = (numbers.cast(pl.String) + "e-2").cast(pl.Float64, strict=False)
    return shifted.fill_null(numbers / 100)


def _explain(text: pl.Series, point: pl.Series, comma: pl.Series) -> CellError:
    reject(text.cast(pl.Float64, strict=False).is_infinite(), "is infinite")
    reject(
        text.is_not_null() & point.is_null() & comma.is_null(),
        f"is not a number; write it in the digits 0 to 9, without a unit or, {_IF_MISSING}",
    )
    commoner = min(point, comma, key=pl.Series.null_count)
    return CellError(text.is_not_null() & commoner.is_null(), "has another decimal mark than the rest of the column")
