"""One column of a table, held compactly. Whatever the file's format, it can be given back as text.

| Part | Holds |
|---|---|
| `values` | trimmed text, null where missing; or, in a long column of distinct cells, Float64 or Datetime |
| `index` | for a column with few distinct cells, each row's place in `values` |
| `odd_rows`, `odd_text` | for Float64, the cells whose spelling may matter, such as `007` and `1.10` |
| `marks` | beside text `values`, the missing mark that each null was written as, if any was |
"""

from dataclasses import dataclass

import polars as pl

from foreseal.tables.missing import MissingMarks
from foreseal.tables.numbers import could_be_grouped

_SAMPLE = 4096
_EXACT_BITS: dict[object, int] = {pl.Float16: 11, pl.Float32: 24, pl.Float64: 53}


@dataclass(frozen=True)
class StoredColumn:
    values: pl.Series
    index: pl.Series | None = None
    odd_rows: pl.Series | None = None
    odd_text: pl.Series | None = None
    marks: pl.Series | None = None

    @classmethod
    def compact(cls, raw: pl.Series, missing: MissingMarks, *, identifier: bool) -> "StoredColumn":
        """Chooses the smallest form from a sample of the rows."""
        sample = raw.gather_every(max(1, len(raw) // _SAMPLE))
        if _few_distinct(sample, len(raw)):
            distinct = raw.unique().drop_nulls().sort()
            return cls._of_text(distinct, missing, _places(raw, distinct))
        if len(raw) > _SAMPLE and not identifier:
            if raw.dtype == pl.Datetime and not missing.marks:
                return cls(raw.rechunk())
            if _are_measurements(sample) and (measurements := cls._of_measurements(raw, missing)):
                return measurements
        return cls._of_text(raw, missing)

    @classmethod
    def _of_text(cls, raw: pl.Series, missing: MissingMarks, index: pl.Series | None = None) -> "StoredColumn":
        text = as_text(raw).str.strip_chars()
        absent = missing.found_in(text)
        if not absent.any():
            return cls(text, index)
        marks = text.set(~absent | (text == ""), None)
        return cls(text.set(absent, None), index, marks=marks if marks.count() else None)

    @classmethod
    def _of_measurements(cls, raw: pl.Series, missing: MissingMarks) -> "StoredColumn | None":
        """None if a cell is neither a number nor missing."""
        numbers = (raw if raw.dtype == pl.Float64 else as_text(raw).cast(pl.Float64, strict=False)).rechunk()
        odd = (numbers == numbers.floor()).fill_null(True)  # polars holds NaN equal to itself
        if raw.dtype == pl.String:
            odd |= raw.str.ends_with("0")
        if missing.numbers:
            odd |= numbers.is_in(missing.numbers)
        odd_rows = odd.arg_true()
        odd_text = cls._of_text(raw.gather(odd_rows), missing).values
        odd_numbers = odd_text.cast(pl.Float64, strict=False).fill_nan(None)
        if odd_numbers.null_count() > odd_text.null_count():
            return None
        return cls(
            numbers.scatter(odd_rows, odd_numbers) if odd_text.has_nulls() else numbers, None, odd_rows, odd_text
        )

    @property
    def spellings(self) -> pl.Series:
        """`values` as text."""
        if self.odd_rows is None or self.odd_text is None:
            return as_text(self.values)
        text = self.values.cast(pl.String)
        return text.scatter(self.odd_rows, self.odd_text) if len(self.odd_rows) else text

    def spread(self, per_value: pl.Series) -> pl.Series:
        """From one result for each of `values` to one for each row."""
        return per_value if self.index is None else per_value.gather(self.index)

    @property
    def for_dates(self) -> pl.Series:
        """Timestamps as they are, and all else as text."""
        return self.values if self.values.dtype == pl.Datetime else self.spellings


def as_text(values: pl.Series) -> pl.Series:
    """Typed values as a text file would hold them, so that one set of rules reads every format."""
    kind = values.dtype
    if isinstance(kind, pl.Datetime):
        return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if kind.time_zone else ""))
    text = values.cast(pl.String)
    if kind.is_float():
        # pandas makes floats of integers that have gaps. One too long to be exact gets an exponent, so is no id.
        rounded = text.str.ends_with(".0") & (values.abs() >= 2.0 ** _EXACT_BITS[kind.base_type()])
        bare = text.str.strip_suffix(".0")
        return (bare + "e+00").zip_with(rounded, bare) if rounded.any() else bare
    return text.str.replace(r"\.0+$", "") if kind.is_decimal() else text


def _few_distinct(sample: pl.Series, rows: int) -> bool:
    """Whether half of the sample repeats, or else the whole column seems to have twenty rows for each distinct cell."""
    counts = sample.unique_counts().to_list()
    if len(counts) <= len(sample) // 2:
        return True
    unseen = counts.count(1) ** 2 / (2 * counts.count(2) + 1)  # from the cells that were seen once, and twice
    return 20 * (len(counts) + unseen) <= rows


def _places(raw: pl.Series, distinct: pl.Series) -> pl.Series:
    if raw.dtype == pl.String:
        return raw.cast(pl.Enum(distinct)).to_physical().rechunk()
    places = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True).shrink_dtype()
    return raw.replace_strict(distinct, places, default=None, return_dtype=places.dtype).rechunk()


def _are_measurements(sample: pl.Series) -> bool:
    text = as_text(sample)
    fractions = text.str.contains(r"^-?(?:0|[1-9][0-9]*)\.[0-9]+$")
    return fractions.sum() > 0.6 * text.count() and not (sample.dtype == pl.String and could_be_grouped(text))
