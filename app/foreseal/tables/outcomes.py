"""Outcomes, in two parts: the index, which may be used while blind, and the values, which are sealed."""

import math
from dataclasses import dataclass
from functools import partial

import polars as pl

from foreseal.schema.datasets import (
    BinaryOutcome,
    ContinuousOutcome,
    Dataset,
    Outcome,
    TimeToEventOutcome,
    event_levels,
)
from foreseal.schema.errors import BadData
from foreseal.schema.matching import level_key
from foreseal.tables.archive import Archive, pack
from foreseal.tables.ids import match_rows
from foreseal.tables.levels import encode_levels
from foreseal.tables.missing import USUAL_MARKS
from foreseal.tables.outcome_values import OutcomeValues
from foreseal.tables.table import Table

_BELOW = "^[<\u2264]=?\\s*"
_FEWEST_UNDATED, _CLEARLY = 5, 3.3
"""Rows, and standard errors."""
_UNDATED_EVENT = (
    "is missing, although the status says that an event came. Such rows lack a time far more often than others, so "
    "leaving them out would hide events. Give each its best known time, such as midway between two contacts. "
    "Remove from the file anyone who had it before the prediction"
)
_UNDATED_CENSORING = "is missing, as it is for most censored rows. Give each the time for which it was followed"
_DOES_BLANK_MEAN_NO_EVENT = (
    "Does {gap} mean no event? If so, write a level such as 0 for each of those patients. "
    "If not, the outcomes of patients without the event are still to be collected"
)


@dataclass(frozen=True)
class OutcomeIndex:
    """Which rows have an outcome, and nothing of what it is."""

    ids: pl.DataFrame | None
    """None where the outcomes came in the cohort's file, row for row."""
    missing: pl.Series
    below_limit: bool
    """Whether any value is written as below a limit. Which ones are would tell their size."""
    only_events: bool = False
    """Whether a separate file has no level but the event. A cohort row that it lacks is then refused."""
    zoned: bool | None = None
    """Whether the outcomes' dates have a time zone, if they have dates."""
    non_event: str | None = None
    """The level that a binary outcome has besides the event, if it has one."""

    def locate(self, cohort: Table, dataset: Dataset) -> pl.Series:
        """For each cohort row, its row of the values; null where its outcome is missing."""
        if dataset.columns.date:
            check_same_clock(cohort, dataset.columns.date, self.zoned, "the outcome's date")
        if self.ids is not None:
            rows = match_rows(cohort, dataset.columns.ids, self.ids, "the outcomes")
            if self.only_events and rows.has_nulls():
                question = _DOES_BLANK_MEAN_NO_EVENT.format(gap="a missing row, like a blank,")
                raise BadData(f"the outcomes list only events, and leave some of the cohort out. {question}")
            return rows.set(self.missing.gather(rows).fill_null(True), None)
        if len(self.missing) != cohort.height:
            raise BadData("the outcomes came with another cohort file; supply them again")
        return pl.int_range(cohort.height, dtype=pl.UInt32, eager=True).set(self.missing, None)

    def count_missing(self, cohort: Table, dataset: Dataset) -> int:
        return self.locate(cohort, dataset).null_count()

    def to_bytes(self) -> bytes:
        ids = {} if self.ids is None else self.ids.to_dict()
        facts = {name: value for name, value in vars(self).items() if name not in ("ids", "missing")}
        return pack(facts, {**ids, "missing": self.missing})

    @classmethod
    def from_bytes(cls, data: bytes) -> "OutcomeIndex":
        archive = Archive(data)
        ids = {name: archive[name] for name in archive if name != "missing"}
        return cls(pl.DataFrame(ids) if ids else None, archive["missing"], **archive.facts)


@dataclass(frozen=True)
class Outcomes:
    index: OutcomeIndex
    values: OutcomeValues


def check_same_clock(cohort: Table, date: str, zoned: bool | None, other: str) -> None:
    """Refuses to compare the time of prediction with another time, if only one of the two has a zone."""
    if zoned is not None and not cohort.exact_ids and cohort.has_zone(date) not in (None, zoned):
        having, lacking = (other, f"'{date}'") if zoned else (f"'{date}'", other)
        raise BadData(
            f"{cohort.label}: {having} has a time zone and {lacking} has none, so they cannot be compared; "
            f"give the zone of {lacking} as format.time_zone, such as Europe/Zurich or UTC"
        )


def extract_outcomes(table: Table, outcome: Outcome, ids: pl.DataFrame | None, *, to_seal: bool = True) -> Outcomes:
    """Reads the outcome's columns. `ids` are those of a file of outcomes, and None for the cohort's own file.

    Outcomes that are not `to_seal` are only compared with sealed ones, so a code among them does no harm.
    """
    read = partial(table.measurements, of_days=isinstance(outcome, TimeToEventOutcome)) if to_seal else table.numbers
    non_event = None
    match outcome:
        case BinaryOutcome():
            values, non_event = _binary(table, outcome)
        case ContinuousOutcome():
            values = _continuous(table, outcome, read(outcome.column, ignoring=_BELOW))
        case TimeToEventOutcome():
            values = _time_to_event(table, outcome, read(outcome.time))
            if to_seal:
                _refuse_undated_events(table, outcome.time, values)
    missing = values.select(pl.any_horizontal(pl.all().is_null())).to_series()
    zoned = None
    if not isinstance(outcome, TimeToEventOutcome) and outcome.date:
        zoned = table.has_zone(outcome.date)
        if to_seal:
            table.refuse_placeholder_dates(outcome.date)
        # An outcome dated by its day alone is not known to precede a prediction made on that day.
        values = values.with_columns(outcome_date=table.latest(outcome.date), outcome_onset=table.dates(outcome.date))
    below_limit = "below_limit" in values.columns and values["below_limit"].any()
    only_events = ids is not None and "event" in values.columns and values["event"].all(ignore_nulls=False) is True
    return Outcomes(OutcomeIndex(ids, missing, below_limit, only_events, zoned, non_event), OutcomeValues(values))


def _binary(table: Table, outcome: BinaryOutcome) -> tuple[pl.DataFrame, str | None]:
    levels = table.levels(outcome.column)
    non_event, events = outcome.non_event, event_levels(outcome)
    if non_event is None:
        counts = levels.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])
        # A format with true nulls keeps NA as a level, but nobody means it as the absence of the event.
        never = set(map(level_key, (*events, *USUAL_MARKS)))
        others = (level for level in counts["level"] if level_key(level) not in never)
        non_event = next(others, events[0])
    codes = encode_levels(levels, {non_event: 0, **dict.fromkeys(events, 1)})
    table.refuse(
        outcome.column,
        levels.is_not_null() & codes.is_null(),
        f"is neither the event, {outcome.event!r}, nor {non_event[:40]!r}; a binary outcome has two levels, "
        "so list any that stands for a missing value in format.missing",
    )
    if (codes == 1).any() and not (codes == 0).any():
        question = _DOES_BLANK_MEAN_NO_EVENT.format(gap="blank")
        table.refuse(outcome.column, codes.is_null(), f"is blank, and every other outcome is the event. {question}")
    return pl.DataFrame({"event": codes == 1}), non_event if (codes == 0).any() else None


def _continuous(table: Table, outcome: ContinuousOutcome, value: pl.Series) -> pl.DataFrame:
    below = table.text(outcome.column).str.contains(_BELOW)
    table.refuse(outcome.column, below & (value <= 0), "is below a limit that is not positive")
    return pl.DataFrame({"value": value, "below_limit": below})


def _time_to_event(table: Table, outcome: TimeToEventOutcome, time: pl.Series) -> pl.DataFrame:
    levels = table.levels(outcome.status)
    table.refuse(outcome.time, time < 0, "is negative, and follow-up starts at the prediction")
    events = dict.fromkeys(event_levels(outcome), 1)
    status = encode_levels(levels, {outcome.censored: 0, **events, **dict.fromkeys(outcome.competing, 2)})
    table.refuse(
        outcome.status,
        levels.is_not_null() & status.is_null(),
        "is not the outcome's event, its censored level or one of its competing levels",
    )
    return pl.DataFrame({"time": time, "status": status.cast(pl.UInt8)})


def _refuse_undated_events(table: Table, column: str, values: pl.DataFrame) -> None:
    """A row without a time has no outcome. That is harmless only if it says nothing about who had an event."""
    status = values["status"]
    undated = values["time"].is_null() & status.is_not_null()
    if 2 * (censored := (undated & (status == 0)).fill_null(False)).sum() > max((status == 0).sum(), _FEWEST_UNDATED):
        table.refuse(column, censored, _UNDATED_CENSORING)
    for ended in (status == 1, status > 1) if undated.any() else ():
        lost, gaps, share = (undated & ended).fill_null(False), int(undated.sum()), int(ended.sum()) / status.count()
        if (count := int(lost.sum())) >= _FEWEST_UNDATED and count - gaps * share > _CLEARLY * math.sqrt(
            gaps * share * (1 - share)
        ):
            table.refuse(column, lost, _UNDATED_EVENT)
