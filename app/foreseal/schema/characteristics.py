"""Who the patients are. A cell is null where it, or what could be worked out from it, would describe too few."""

from foreseal.schema.base import Omitted, Record


class LevelCount(Record):
    level: str
    rows: int | None


class ColumnSummary(Record):
    """One column among some rows, unweighted."""

    rows: int | None
    missing: int | None
    mean: Omitted[float] = None
    sd: Omitted[float] = None
    median: Omitted[float] = None
    levels: Omitted[list[LevelCount]] = None


class Characteristic(ColumnSummary):
    column: str
    by_outcome: Omitted[dict[str, ColumnSummary]] = None
    """Under `event` and `no_event`. With censoring, `no_event` means that none was seen by the horizon."""
    by_site: Omitted[dict[str, ColumnSummary]] = None
    development: Omitted[ColumnSummary] = None
    """The same column in the model's own development list."""
    standardised_difference: Omitted[float] = None
    """These rows less development's, in pooled standard deviations. For levels, that of the one that differs most."""


class TwoByTwo(Record):
    tp: int
    fp: int
    fn: int
    tn: int


class Counts(Record):
    """Rows by action and outcome, unweighted. A table with a cell that is too small to show is null."""

    model: TwoByTwo | None
    comparator: TwoByTwo | None
