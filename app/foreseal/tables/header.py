"""The column names of a file about which nothing is declared yet."""

from foreseal.schema.formats import Format
from foreseal.settings import Limits
from foreseal.tables.formats import read_raw
from foreseal.tables.raw import ColumnRequest


def read_header(content: bytes) -> list[str]:
    """A guess: the first of the leading rows that has the most words."""
    return list(read_raw(content, ColumnRequest([], others=True), Format(), Limits()).columns)
