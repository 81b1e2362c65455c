"""The sealed values of an outcome. An import contract lists the few modules that may decode them."""

from dataclasses import dataclass

import polars as pl

from foreseal.tables.archive import Archive, pack


@dataclass(frozen=True)
class OutcomeValues:
    rows: pl.DataFrame
    """`event`; or `value` and `below_limit`; or `time` and `status`. With a date, `outcome_date` too."""

    def to_bytes(self) -> bytes:
        return pack({}, self.rows.to_dict())

    @classmethod
    def from_bytes(cls, data: bytes) -> "OutcomeValues":
        return cls(pl.DataFrame(dict(Archive(data))))
