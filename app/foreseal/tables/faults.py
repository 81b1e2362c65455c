"""How a parser reports cells that it cannot read, without knowing their file or who may see them."""

import polars as pl


class CellError(Exception):
    """The message completes a sentence about the cell, such as "is not a number"."""

    def __init__(self, at: pl.Series, problem: str) -> None:
        super().__init__(problem)
        self.at = at


def reject(at: pl.Series, problem: str) -> None:
    if at.any():
        raise CellError(at, problem)
