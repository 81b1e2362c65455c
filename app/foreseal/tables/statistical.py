"""The files of SAS, SPSS and Stata, read with the extra `readstat`."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.schema.formats import FileReading
from foreseal.settings import Limits
from foreseal.tables.columns import as_text
from foreseal.tables.raw import ColumnRequest, RawTable, check_cells, check_rows
from foreseal.tables.typed_frames import from_typed

PROGRAMS = {"sas": "SAS", "spss": "SPSS", "stata": "Stata"}


def read_statistical(content: bytes, request: ColumnRequest, reading: FileReading, limits: Limits) -> RawTable:
    """Runs in the child process. Missing values of every kind, such as Stata's `.a`, become null."""
    read = partial(_read, content, reading)
    described = read(metadataonly=True)[1]
    names = [described.column_names[position] for position in request.locate(described.column_names, limits).values()]
    check_rows(described.number_rows or 0, limits)  # A SAS transport file does not say.
    frame = read(usecols=names, row_limit=limits.rows + 1)[0]
    check_rows(frame.height, limits)
    check_cells(frame.height * frame.width, limits)
    for name in names:
        if described.readstat_variable_types[name] == "float" and frame[name].dtype == pl.Float64:
            frame = frame.cast({name: pl.Float32})  # Widened, a risk of 0.7 would be just under a threshold of 0.7.
        if request.identifies(name) and (labels := described.variable_value_labels.get(name)):
            frame = frame.with_columns(_labelled(frame[name], labels))

    def unread() -> Iterator[pl.Series]:
        if others := [name for name in described.column_names if name not in names]:
            yield from read(usecols=others, row_limit=frame.height)[0].iter_columns()

    return from_typed(frame, unread(), reading)


def _read(content: bytes, reading: FileReading, **options: Any) -> tuple[pl.DataFrame, Any]:
    import pyreadstat

    sas = pyreadstat.read_xport if content.startswith(b"HEADER") else pyreadstat.read_sas7bdat
    reader: Any = {"spss": pyreadstat.read_sav, "stata": pyreadstat.read_dta}.get(str(reading.kind), sas)
    try:
        frame, described = reader(
            io.BytesIO(content), output_format="polars", encoding=reading.format.encoding, **options
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        program = PROGRAMS[str(reading.kind)]
        raise BadData(f"it is a {program} file that is damaged, or that needs format.encoding") from None
    return frame, described


def _labelled(codes: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """A site or an id is known to other files by its label. Its code, as from Stata's `encode`, is this file's own."""
    named = pl.Series(codes.name, [labels.get(code) for code in codes], dtype=pl.String)
    distinct = len(set(labels.values())) == len(labels)
    return named.fill_null(as_text(codes)) if distinct else codes
