"""How a file is to be read, and how it was."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from foreseal.schema.base import Document, Name, Omitted, Record

MissingMark = Annotated[str, StringConstraints(strip_whitespace=True, max_length=50), Field(coerce_numbers_to_str=True)]


class Format(Document):
    """What a file cannot show for itself. An error asks for each of these where it is needed."""

    date_order: Omitted[Literal["day_first", "month_first"]] = None
    decimal_mark: Omitted[Literal["point", "comma"]] = None
    """Needed only where nothing in the file shows whether 1,234 is about one or about a thousand."""
    sheet: Omitted[Name] = None
    encoding: Omitted[Name] = None
    missing: Omitted[Annotated[list[MissingMark], Field(max_length=100)]] = None
    """The cells that mean a missing value, in place of the usual ones such as NA. An empty cell is always missing."""
    time_zone: Omitted[Name] = None
    """The zone of the dates and times that are written without one, such as Europe/Zurich or UTC."""


class FileReading(Record):
    """What the report says about how one file was read. It holds no value of a patient."""

    format: Format
    """What the document declared."""
    kind: Omitted[str] = None
    """`text`, `json`, `xlsx`, `parquet`, `sas`, `spss` or `stata`. Release 0.1.0 did not record it."""
    compression: Omitted[str] = None
    encoding: Omitted[str] = None
    """The encoding in which text was read, whether or not it was declared."""
    separator: Omitted[str] = None
    sheet: Omitted[str] = None
    """The sheet of a workbook that was read."""
    other_sheets: Omitted[int] = None
    """How many other sheets of the workbook, hidden ones too, were not read."""
    hidden_rows: Omitted[int] = None
    """How many of the rows that were read are hidden, or filtered out, in the workbook."""
