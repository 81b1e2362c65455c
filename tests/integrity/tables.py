"""Records for the checks, read the way the service reads a file."""

import polars as pl

from foreseal.integrity.linkage.records import Records, column_set
from foreseal.schema.models import Development
from foreseal.settings import Limits
from foreseal.tables import Source, read_development


def records(prefix, **columns):
    frame = pl.DataFrame(columns)
    frame = frame.with_columns(id=pl.format(prefix + "{}", pl.int_range(pl.len())))
    table = read_development(
        Source("t.csv", frame.write_csv().encode()), Development(file="f", patient_id="id"), Limits()
    )
    return Records(table, "id", None, None, column_set(columns), "hospital", bytes(32))
