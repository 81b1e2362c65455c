"""Dates and times as people write them, read as microseconds in UTC."""

from typing import Literal

import polars as pl

from foreseal.tables.faults import CellError, reject

Order = Literal["day_first", "month_first"]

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
_WHOLE_YEAR = r"^(?:19|20)[0-9]{2}$"
_WHOLE_MONTH = r"^(?:19|20)[0-9]{2}-[0-9]{2}$"
_ISO = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$": "%Y-%m-%dT%H:%M:%S%.f",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$": "%Y-%m-%d %H:%M:%S%.f",
}
_NOT_A_DATE = "is not a date; write it as 2024-03-31 or 2024-03-31 14:30"


def parse_dates(text: pl.Series, order: Order | None) -> pl.Series:
    """The first instant that each cell can mean. A time without a zone is taken as UTC."""
    dates = _parse(text, order)
    reject(text.is_not_null() & (dates.is_null() | (dates.dt.year() < 1000)), _NOT_A_DATE)
    return dates


def parse_latest(text: pl.Series, order: Order | None) -> pl.Series:
    """The last instant that each cell can mean. Midnight is how typed formats hold a day without a time."""
    dates = parse_dates(text, order)
    period = "1y" if _all_match(text, _WHOLE_YEAR) else "1mo" if _all_match(text, _WHOLE_MONTH) else "1d"
    return dates.zip_with(dates != dates.dt.truncate("1d"), dates.dt.offset_by(period).dt.offset_by("-1us"))


def _parse(text: pl.Series, order: Order | None) -> pl.Series:
    for pattern, layout in _ISO.items():
        if _all_match(text, pattern):
            return text.str.to_datetime(layout, time_unit="us", strict=False)
    for pattern, rest in ((_WHOLE_YEAR, "-01-01"), (_WHOLE_MONTH, "-01")):
        if _all_match(text, pattern):
            return (text + rest).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    parts = text.str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()
    if parts["zone"].is_not_null().any():
        reject(parts["hour"].is_not_null() & parts["zone"].is_null(), "has no time zone, but other cells have one")
    distinct = parts["day"].unique().drop_nulls()
    try:
        days = _parse_days(distinct.str.replace(_WEEKDAY, ""), order)
    except CellError as error:
        raise CellError(parts["day"].is_in(distinct.filter(error.at).implode()), str(error)) from None
    day = pl.col("day").replace_strict(distinct, days, default=None, return_dtype=pl.Date)
    return parts.select(day.cast(pl.Datetime("us")) + _time_of_day()).to_series()


def _all_match(text: pl.Series, pattern: str) -> bool:
    return text.head(64).str.contains(pattern).all() and text.str.contains(pattern).all()


def _parse_days(text: pl.Series, order: Order | None) -> pl.Series:
    days = _parse_year_last(text, order)
    for pattern in _PLAIN_DAYS:
        days = days.fill_null(_calendar(text.str.extract_groups(pattern).struct.unnest()))
    return days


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
    """From the day's start in UTC; null for a time that no clock shows."""
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    twelve_hour = pl.col("half").is_not_null()
    valid = (hour <= pl.when(twelve_hour).then(12).otherwise(23)) & (minute < 60) & (second < 60)
    hour = pl.when(twelve_hour).then(hour % 12 + 12 * (pl.col("half") == "p").cast(pl.Int64)).otherwise(hour)
    offset = (zone_hour * 60 + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    micro = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    return pl.when(valid).then(((hour * 60 + minute - offset) * 60 + second) * 10**6 + micro).cast(pl.Duration("us"))
