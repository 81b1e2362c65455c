"""What a model needs of a table."""

from collections.abc import Mapping
from typing import Protocol

import polars as pl


class Inputs(Protocol):
    """The methods are those of `tables.Table`, which explains each."""

    @property
    def height(self) -> int: ...

    def missing(self, column: str) -> pl.Series: ...

    def numbers(self, column: str) -> pl.Series: ...

    def measurements(self, column: str) -> pl.Series: ...

    def text(self, column: str) -> pl.Series: ...

    def written(self, column: str) -> pl.Series: ...

    def encode(self, column: str, codes: Mapping[str, int]) -> pl.Series: ...

    def refuse(self, column: str, at: pl.Series, problem: str) -> None: ...
