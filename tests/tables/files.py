"""Small files, and the documents that describe them."""

import csv
import io

import openpyxl
import polars as pl

from foreseal.schema.datasets import Dataset
from foreseal.settings import Limits
from foreseal.tables import Source, read_cohort

LIMITS = Limits()
BINARY = {"name": "event", "kind": "binary", "column": "outcome", "event": "1"}


def csv_of(columns, separator=","):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator)
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return out.getvalue()


def workbook_of(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet_of(**columns):
    out = io.BytesIO()
    pl.DataFrame(columns).write_parquet(out)
    return out.getvalue()


def source(content):
    return Source("cohort.csv", content.encode() if isinstance(content, str) else content)


def dataset(usable=("site", "risk"), outcome=BINARY, columns=None, **fields):
    columns = {"patient_id": "patient_id", "usable": list(usable), **(columns or {})}
    return Dataset(name="d", id_namespace="n", columns=columns, outcome=outcome, **fields)


def cohort_of(content, *described, limits=LIMITS, **fields):
    return read_cohort(source(content), dataset(*described, **fields), limits)


def table_of(separator=",", form=None, **columns):
    """A table with these usable columns."""
    rows = len(next(iter(columns.values())))
    content = csv_of({"patient_id": range(rows), **columns, "outcome": [1] * rows}, separator)
    return cohort_of(content, columns, format=form or {}).table


def comparable(table, column):
    """Each row's cell as a number, and as a word."""
    return table.comparable(column, lambda numbers, _: numbers), table.comparable(column, lambda _, words: words)
