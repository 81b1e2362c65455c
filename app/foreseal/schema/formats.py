"""How a file is to be read, and how it was."""

from typing import Literal

from foreseal.schema.base import Document, Name, Omitted, Record


class Format(Document):
    date_order: Omitted[Literal["day_first", "month_first"]] = None
    decimal_mark: Omitted[Literal["point", "comma"]] = None
    """Needed only where nothing in the file shows whether 1,234 is about one or about a thousand."""
    sheet: Omitted[Name] = None
    encoding: Omitted[Name] = None


class FileReading(Record):
    """What the report says about how one file was read. It holds no value of a patient."""

    format: Format
    """What the document declared."""
    sheet: Omitted[str] = None
    """The sheet of a workbook that was read."""
