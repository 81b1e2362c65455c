"""Outcomes, in two parts: the index, which may be used while blind, and the values, which are sealed."""

from dataclasses import dataclass

import polars as pl

from foreseal.schema.datasets import BinaryOutcome, ContinuousOutcome, Dataset, Outcome, TimeToEventOutcome
from foreseal.schema.errors import BadData
from foreseal.schema.matching import level_key
from foreseal.tables.archive import Archive, pack
from foreseal.tables.dates import parse_latest
from foreseal.tables.ids import match_rows
from foreseal.tables.levels import encode_levels
from foreseal.tables.outcome_values import OutcomeValues
from foreseal.tables.table import Table

_BELOW = "^[<\u2264]=?\\s*"


@dataclass(frozen=True)
class OutcomeIndex:
    ids: pl.DataFrame | None
    """None where the outcomes came in the cohort's file, row for row."""
    missing: pl.Series
    below_limit: bool
    """Whether any value is written as below a limit. Which ones are would tell their size."""

    def locate(self, cohort: Table, dataset: Dataset) -> pl.Series:
        """For each cohort row, its row of the values; null where its outcome is missing."""
        if self.ids is not None:
            rows = match_rows(cohort, dataset.columns.ids, self.ids, "the outcomes")
            return rows.set(self.missing.gather(rows).fill_null(True), None)
        if len(self.missing) != cohort.height:
            raise BadData("the outcomes came with another cohort file; supply them again")
        return pl.int_range(cohort.height, dtype=pl.UInt32, eager=True).set(self.missing, None)

    def count_missing(self, cohort: Table, dataset: Dataset) -> int:
        return self.locate(cohort, dataset).null_count()

    def to_bytes(self) -> bytes:
        ids = {} if self.ids is None else self.ids.to_dict()
        return pack({"below_limit": self.below_limit}, {**ids, "missing": self.missing})

    @classmethod
    def from_bytes(cls, data: bytes) -> "OutcomeIndex":
        archive = Archive(data)
        ids = {name: archive[name] for name in archive if name != "missing"}
        return cls(pl.DataFrame(ids) if ids else None, archive["missing"], archive.facts["below_limit"])


@dataclass(frozen=True)
class Outcomes:
    index: OutcomeIndex
    values: OutcomeValues


def extract_outcomes(table: Table, outcome: Outcome, ids: pl.DataFrame | None) -> Outcomes:
    match outcome:
        case BinaryOutcome():
            values = _binary(table, outcome)
        case ContinuousOutcome():
            values = _continuous(table, outcome)
        case TimeToEventOutcome():
            values = _time_to_event(table, outcome)
    missing = values.select(pl.any_horizontal(pl.all().is_null())).to_series()
    if not isinstance(outcome, TimeToEventOutcome) and outcome.date:
        # An outcome dated by its day alone is not known to precede a prediction made on that day.
        values = values.with_columns(outcome_date=table.read_dates(outcome.date, parse_latest))
    below_limit = "below_limit" in values.columns and values["below_limit"].any()
    return Outcomes(OutcomeIndex(ids, missing, below_limit), OutcomeValues(values))


def _binary(table: Table, outcome: BinaryOutcome) -> pl.DataFrame:
    levels = table.levels(outcome.column)
    non_event = outcome.non_event
    if non_event is None:
        counts = levels.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])
        others = (level for level in counts["level"] if level_key(level) != level_key(outcome.event))
        non_event = next(others, outcome.event)
    codes = encode_levels(levels, {non_event: 0, outcome.event: 1})
    table.refuse(
        outcome.column,
        levels.is_not_null() & codes.is_null(),
        f"is neither the event, {outcome.event!r}, nor {non_event[:40]!r}; a binary outcome has two levels",
    )
    return pl.DataFrame({"event": codes == 1})


def _continuous(table: Table, outcome: ContinuousOutcome) -> pl.DataFrame:
    value = table.numbers(outcome.column, ignoring=_BELOW)
    below = table.text(outcome.column).str.contains(_BELOW)
    table.refuse(outcome.column, below & (value <= 0), "is below a limit that is not positive")
    return pl.DataFrame({"value": value, "below_limit": below})


def _time_to_event(table: Table, outcome: TimeToEventOutcome) -> pl.DataFrame:
    time, levels = table.numbers(outcome.time), table.levels(outcome.status)
    table.refuse(outcome.time, time < 0, "is negative, and follow-up starts at the prediction")
    status = encode_levels(levels, {outcome.censored: 0, outcome.event: 1, **dict.fromkeys(outcome.competing, 2)})
    table.refuse(
        outcome.status,
        levels.is_not_null() & status.is_null(),
        "is not the outcome's event, its censored level or one of its competing levels",
    )
    return pl.DataFrame({"time": time, "status": status.cast(pl.UInt8)})
