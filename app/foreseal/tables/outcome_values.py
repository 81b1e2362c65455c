"""The sealed values of an outcome. An import contract lists the few modules that may decode them."""

from dataclasses import dataclass

import polars as pl

from foreseal.tables.archive import Archive, pack


@dataclass(frozen=True)
class OutcomeValues:
    rows: pl.DataFrame
    """`event`; or `value` and `below_limit`; or `time` and `status`. A date is a period.

    Its last instant is `outcome_date`, and its first is `outcome_onset`.
    """

    def to_bytes(self) -> bytes:
        return pack({}, self.rows.to_dict())

    @classmethod
    def from_bytes(cls, data: bytes) -> "OutcomeValues":
        rows, end = pl.DataFrame(dict(Archive(data))), pl.col("outcome_date")
        if "outcome_date" in rows.columns and "outcome_onset" not in rows.columns:
            # Earlier releases stored only the end of a period, which is taken for a day.
            whole_day = end.dt.microsecond() == 999_999
            rows = rows.with_columns(outcome_onset=pl.when(whole_day).then(end.dt.truncate("1d")).otherwise(end))
        return cls(rows)
