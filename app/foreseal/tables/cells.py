"""A column of text, held compactly and without loss.

| Part | Holds |
|---|---|
| `values` | trimmed text, null where missing; or Float64, for a long column of measurements |
| `index` | for a column with few distinct cells, each row's place in `values` |
| `odd_rows`, `odd_text` | for Float64, the cells that the file spells otherwise than polars would |
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import polars as pl

from foreseal.tables.faults import CellError
from foreseal.tables.numbers import could_be_grouped

_MISSING = [
    "".join(letters)
    for word in ("", "na", "n/a", "nan", "null", "#n/a", "<na>")
    for letters in product(*({letter, letter.upper()} for letter in word))
]
_SAMPLE = 4096


@dataclass(frozen=True)
class Cells:
    values: pl.Series
    index: pl.Series | None = None
    odd_rows: pl.Series | None = None
    odd_text: pl.Series | None = None

    @classmethod
    def compact(cls, raw: pl.Series) -> "Cells":
        sample = raw.gather_every(max(1, len(raw) // _SAMPLE))
        if sample.n_unique() <= len(sample) // 2:
            distinct = raw.unique().drop_nulls().sort()
            return cls(_clean(distinct), raw.cast(pl.Enum(distinct)).to_physical().rechunk())
        if len(raw) > _SAMPLE and _are_measurements(sample):
            numbers = raw.cast(pl.Float64, strict=False).fill_nan(None).rechunk()
            odd_rows = numbers.cast(pl.String).ne_missing(raw).arg_true()
            odd_text = _clean(raw.gather(odd_rows))
            if odd_text.null_count() == numbers.gather(odd_rows).null_count():
                return cls(numbers, None, odd_rows, odd_text)
        return cls(_clean(raw))

    @property
    def spellings(self) -> pl.Series:
        """`values` as text."""
        if self.odd_rows is None or self.odd_text is None:
            return self.values
        text = self.values.cast(pl.String)
        return text.scatter(self.odd_rows, self.odd_text) if len(self.odd_rows) else text

    def spread(self, per_value: pl.Series) -> pl.Series:
        """From one result for each of `values` to one for each row."""
        return per_value if self.index is None else per_value.gather(self.index)

    def read(self, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
        """Parses each distinct cell once."""
        try:
            return self.spread(parse(self.spellings))
        except CellError as error:
            raise CellError(self.spread(error.at), str(error)) from None


def _clean(raw: pl.Series) -> pl.Series:
    cell = pl.first().str.strip_chars()
    return raw.to_frame().select(cell).select(pl.when(~pl.first().is_in(_MISSING)).then(pl.first())).to_series()


def _are_measurements(sample: pl.Series) -> bool:
    round_trip = sample.cast(pl.Float64, strict=False).cast(pl.String) == sample
    return round_trip.sum() > 0.6 * len(sample) and not could_be_grouped(sample)
