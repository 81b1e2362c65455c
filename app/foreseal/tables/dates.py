"""Dates and times as people write them, read as microseconds in UTC."""

from functools import partial
from typing import Literal

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.schema.formats import Format
from foreseal.tables.faults import CellError, reject

Order = Literal["day_first", "month_first"]

_MIDNIGHTS = 1.5
_MINUTE = 60 * 10**6  # microseconds
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {word: number for number, name in enumerate(_NAMES.split(), 1) for word in (name, name[:3])} | {"sept": 9}
_MOMENT = (
    r"^(?<day>.+?)(?:(?:t|:|,?\s+(?:at\s+)?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]{1,9}))?)?\s*(?:(?<half>[ap])\.?m\.?)?"
    r"\s*(?<zone>z|utc|gmt|(?:utc|gmt)?(?<sign>[-+])(?<zone_hour>[01][0-9]):?(?<zone_minute>[0-5][0-9])?)?)?$"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_GAP = r"[-/., ]"
_YEAR, _PART, _WORD = r"(?<y>[0-9]{4}|[0-9]{2})", "[0-9]{1,2}", r"(?<m>[a-z]{3,9})"
_DAY = rf"(?<d>{_PART})(?:st|nd|rd|th)?"
_PLAIN_DAYS = (
    rf"^(?<y>[0-9]{{4}}){_GAP}+(?<m>{_PART}|[a-z]{{3,9}}){_GAP}+{_DAY}\.?$",
    r"^(?<y>[0-9]{4})(?<m>[0-9]{2})(?<d>[0-9]{2})$",
    rf"^{_DAY}{_GAP}*{_WORD}{_GAP}*{_YEAR}$",
    rf"^{_WORD}{_GAP}+{_DAY}{_GAP}+{_YEAR}$",
)
_YEAR_LAST = rf"^(?<d>{_PART}){_GAP}+(?<m>{_PART}){_GAP}+{_YEAR}$"
_SHORT_YEAR_FIRST = r"^(?<y>[0-9]{2})-(?<m>[0-9]{2})-(?<d>[0-9]{2})$"
_FULL_YEAR = "(?<y>(?:19|20)[0-9]{2})"
_WHOLE_YEAR = rf"^{_FULL_YEAR}$"
_WHOLE_MONTHS = (
    rf"(?i)^{_FULL_YEAR}[-/ ](?<m>{_PART}|[a-z]{{3,9}})$",
    rf"(?i)^(?<m>{_PART}|[a-z]{{3,9}})[-/ ]{_FULL_YEAR}$",
)
_ISO = {
    rf"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}{gap}[0-9]{{2}}:[0-9]{{2}}{pattern}$": f"%Y-%m-%d{gap}%H:%M{layout}"
    for gap in "T "
    for pattern, layout in (("", ""), (":[0-5][0-9]", ":%S"), (r":[0-5][0-9](?:\.[0-9]{1,6})?", ":%S%.f"))
}
_ZONED = r"(?i):[0-9]{2}[0-9.,: apm]*(?:z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)$"
_NOT_A_DATE = "is not a date; write it as 2024-03-31 or 2024-03-31 14:30, or list it in format.missing"


def parse_dates(cells: pl.Series, form: Format) -> pl.Series:
    """The first instant that each cell can mean."""
    return _in_utc(*_read_clock(cells, form), form)


def parse_periods(cells: pl.Series, form: Format) -> tuple[pl.Series, pl.Series]:
    """The first and the last instant that each cell can mean. A cell without a time is a whole day, month or year.

    Midnight, on the cell's own clock or in `format.time_zone`, is how typed formats hold a day without a time.
    """
    clock, offset = _read_clock(cells, form)
    if offset is not None and form.time_zone:
        local = _in_utc(clock, offset, form).dt.replace_time_zone("UTC").dt.convert_time_zone(form.time_zone)
        local = local.dt.replace_time_zone(None)
        midnight = (local == local.dt.truncate("1d")).fill_null(False)
        clock, offset = local.zip_with(midnight, clock), offset.set(midnight, None)
    first, days = _in_utc(clock, offset, form), (clock == clock.dt.truncate("1d")).arg_true()
    if days.is_empty():
        return first, first
    cell = pl.col("cell").cast(pl.String)
    month = pl.any_horizontal(cell.str.contains(pattern) for pattern in _WHOLE_MONTHS)
    period = pl.when(cell.str.contains(_WHOLE_YEAR)).then(pl.lit("1y")).when(month).then(pl.lit("1mo"))
    end = pl.col("start").dt.offset_by(period.otherwise(pl.lit("1d"))).dt.offset_by("-1us")
    ends = pl.DataFrame({"cell": cells.gather(days), "start": clock.gather(days)}).select(end).to_series()
    return first, _in_utc(clock.clone().scatter(days, ends), offset, form)


def last_instants(first: pl.Series, last: pl.Series) -> pl.Series:
    """The ends of `parse_periods`, but midnight is a time like any other unless it is much commoner than they are."""
    days = (last > first) & ((last - first).dt.total_days() <= 1)
    if not days.any():
        return last
    times = first.filter(first == last).dt.time().unique_counts().to_numpy()
    midnights = len(times) and days.sum() <= _MIDNIGHTS * (times.max() + 2)
    return first.zip_with(days.fill_null(False), last) if midnights else last


def shows_zone(cells: pl.Series) -> bool:
    """Whether the column's times say which zone they are in."""
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dtype.time_zone is not None
    timed = cells.filter(cells.str.contains(":", literal=True))
    return timed.head(1).str.contains(_ZONED).any()  # A column that mixes the two kinds was refused.


def _in_utc(clock: pl.Series, offset: pl.Series | None, form: Format) -> pl.Series:
    """A time without an offset is in `format.time_zone`, or else is left as it is."""
    unzoned = clock
    if form.time_zone:
        place = partial(_from_zone, zone=form.time_zone)
        unzoned = place(clock).fill_null(place(clock.dt.offset_by("1h")))  # The hour that summer time skips.
    return unzoned if offset is None else (clock - offset).fill_null(unzoned)


def _from_zone(clock: pl.Series, zone: str) -> pl.Series:
    try:
        local = clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    except pl.exceptions.PolarsError:
        raise BadData(f"format.time_zone: '{zone}' is not the name of a zone, such as Europe/Zurich or UTC") from None
    return local.dt.convert_time_zone("UTC").dt.replace_time_zone(None)


def _read_clock(cells: pl.Series, form: Format) -> tuple[pl.Series, pl.Series | None]:
    """What the clock showed and, where a cell says so, how far ahead of UTC it was."""
    if isinstance(cells.dtype, pl.Datetime):
        clock = cells.dt.replace_time_zone(None)
        offset = cells.dt.base_utc_offset() + cells.dt.dst_offset() if cells.dtype.time_zone else None
        offset = None if offset is None else offset.dt.cast_time_unit("us")
    else:
        clock, offset = _parse_iso(cells) or _parse_any(cells, form)
    reject(cells.is_not_null() & (clock.is_null() | (clock.dt.year() < 1000)), _NOT_A_DATE)
    return clock, offset


def _parse_iso(text: pl.Series) -> tuple[pl.Series, pl.Series | None] | None:
    """The fast way, for a column of timestamps that a program wrote. None for any other column."""
    offset = None
    if _all_match(text, "Z$"):
        text, offset = text.str.head(-1), pl.zeros(len(text), pl.Int64, eager=True).cast(pl.Duration("us"))
    elif _all_match(text, "[-+][01][0-9]:[0-5][0-9]$"):
        hours, minutes = (text.str.slice(at, 2).cast(pl.Int64) for at in (-5, -2))
        sign = 1 - 2 * (text.str.slice(-6, 1) == "-").cast(pl.Int64)
        text, offset = text.str.head(-6), (sign * (hours * 60 + minutes) * _MINUTE).cast(pl.Duration("us"))
    for pattern, layout in _ISO.items():
        if _all_match(text, pattern):
            return text.str.to_datetime(layout, time_unit="us", strict=False, cache=False), offset
    return None


def _parse_any(text: pl.Series, form: Format) -> tuple[pl.Series, pl.Series]:
    text = text.str.to_lowercase().str.replace(_WHOLE_YEAR, "${y}-01-01")
    for pattern in _WHOLE_MONTHS:
        text = text.str.replace(pattern, "${y}-${m}-01")
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    if parts["zone"].is_not_null().any() and not form.time_zone:
        unzoned = parts["hour"].is_not_null() & parts["zone"].is_null()
        reject(unzoned, "has no time zone, but other cells have one; give format.time_zone")
    distinct = parts["day"].unique().drop_nulls()
    try:
        days = _parse_days(distinct.str.replace(_WEEKDAY, ""), form.date_order)
    except CellError as error:
        raise CellError(parts["day"].is_in(distinct.filter(error.at).implode()), str(error)) from None
    day = pl.col("day").replace_strict(distinct, days, default=None, return_dtype=pl.Date)
    clock, offset = parts.select(clock=day.cast(pl.Datetime("us")) + _time_of_day(), offset=_zone_offset())
    return clock, offset


def _all_match(text: pl.Series, pattern: str) -> bool:
    return text.head(64).str.contains(pattern).all() and text.str.contains(pattern).all()


def _parse_days(text: pl.Series, order: Order | None) -> pl.Series:
    year_last = _parse_year_last(text, order)
    days = year_last
    for pattern in _PLAIN_DAYS:
        days = days.fill_null(_calendar(text.str.extract_groups(pattern).struct.unnest()))
    _check_not_half_converted(year_last, days.set(year_last.is_not_null(), None))
    return days


def _check_not_half_converted(year_last: pl.Series, others: pl.Series) -> None:
    """A spreadsheet that expects the month first turns 07/03 into 3 July, and leaves 13/03 as text."""
    if year_last.count() and (year_last.dt.day() > 12).all() and (others.dt.day() <= 12).all():
        reject(
            others.dt.day() != others.dt.month(),
            "may have had its day and month swapped by a spreadsheet, which left the dates after the 12th as text; "
            "export the column again from its source, with every date written as 2024-03-31",
        )


def _parse_year_last(text: pl.Series, order: Order | None) -> pl.Series:
    """Such as 03/04/2024, whose order is declared or is the only one that fits the whole column."""
    parts = text.str.extract_groups(_YEAR_LAST).struct.unnest()
    readings = {"day_first": _calendar(parts), "month_first": _calendar(parts.rename({"d": "m", "m": "d"}))}
    day_first, month_first = readings.values()
    possible = day_first.is_not_null() | month_first.is_not_null()
    if order is not None:
        reject(possible & readings[order].is_null(), f"is not a date in the order of format.date_order, {order}")
        return readings[order]
    year_first = _calendar(text.str.extract_groups(_SHORT_YEAR_FIRST).struct.unnest())
    if year_first.is_not_null().equals(possible):
        reject(possible, "could have the year first or last; write it in four digits, or give format.date_order")
    commoner = min(day_first, month_first, key=pl.Series.null_count)
    reject(possible & commoner.is_null(), "has day and month in another order than the rest of the column")
    if day_first.null_count() == month_first.null_count():
        reject(day_first != month_first, "could have the day or the month first; give format.date_order")
    return commoner


def _calendar(parts: pl.DataFrame) -> pl.Series:
    written = pl.col("y").cast(pl.Int32)
    # Two-digit years follow POSIX: 69 is 1969 and 68 is 2068.
    century = pl.when(pl.col("y").str.len_bytes() == 4).then(0).when(written < 69).then(2000).otherwise(1900)
    month = pl.col("m").replace({name: str(number) for name, number in _MONTHS.items()})
    iso = pl.concat_str(written + century, month, pl.col("d"), separator="-")
    return parts.select(iso.str.to_date("%Y-%m-%d", strict=False)).to_series()


def _time_of_day() -> pl.Expr:
    """From the day's start; null for a time that no clock shows."""
    hour, minute, second = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second"))
    twelve_hour = pl.col("half").is_not_null()
    valid = (hour <= pl.when(twelve_hour).then(12).otherwise(23)) & (minute < 60) & (second < 60)
    hour = pl.when(twelve_hour).then(hour % 12 + 12 * (pl.col("half") == "p").cast(pl.Int64)).otherwise(hour)
    micro = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    return pl.when(valid).then((hour * 60 + minute) * _MINUTE + second * 10**6 + micro).cast(pl.Duration("us"))


def _zone_offset() -> pl.Expr:
    hours, minutes = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("zone_hour", "zone_minute"))
    ahead = (hours * 60 + minutes) * pl.when(pl.col("sign") == "-").then(-_MINUTE).otherwise(_MINUTE).cast(pl.Int64)
    return pl.when(pl.col("zone").is_not_null()).then(ahead).cast(pl.Duration("us"))
