"""One table, as each of the field's programs would save it, and ids as they would spell them."""

import bz2
import csv
import gzip
import io
import lzma
import tempfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat

from tests.tables.files import workbook_of

SPELLINGS = {
    "plain": str,
    "spark": lambda id: f"{str(id)[0]}.{str(id)[1:].rstrip('0') or 0}E{len(str(id)) - 1}",
    "two decimals": "{}.00".format,
    "pandas from SAS": "b'{}'".format,
    "kept as text": '="00{}"'.format,
    "apostrophe": "'{}".format,
    "leading zeros": "{:012}".format,
    "commas": "{:,}".format,
    "points": lambda id: f"{id:,}".replace(",", "."),
    "no-break spaces": lambda id: f"{id:,}".replace(",", "\u00a0"),
}
"""Each spells a whole number."""


def as_csv(table, **options):
    return table.write_csv(**options).encode()


def as_workbook(table):
    return workbook_of(Cohort=[["Extract for validation"], [], table.columns, *table.rows()])


def as_parquet_with_an_interval(table):
    """As DuckDB writes it. pyarrow cannot, so a column of 12 bytes gets the converted type INTERVAL in the footer."""
    out = io.BytesIO()
    spare = pa.array([bytes(12)] * table.height, pa.binary(12))
    pq.write_table(table.to_arrow().append_column("stay", spare), out, store_schema=False)
    content = out.getvalue()
    before, name, after = content[:-8].partition(b"\x18\x04stay\x00")
    assert name
    return before + b"\x18\x04stay\x25\x2a\x00" + after + _grown_by_two(content[-8:-4]) + b"PAR1"


def _grown_by_two(length):
    return (int.from_bytes(length, "little") + 2).to_bytes(4, "little")


def _as_r_table(table, separator):
    """`write.table`, whose header has no cell for the row names."""
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(table.columns)
    for number, row in enumerate(table.rows(), 1):
        writer.writerow([str(number), *("NA" if cell is None else cell for cell in row)])
    return out.getvalue().encode()


def _zipped(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("extract/cohort.csv", content)
        archive.writestr("__MACOSX/._cohort.csv", b"\0")
    return out.getvalue()


def _saved_by(write, table):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        write(table, str(path))
        return path.read_bytes()


FORMATS = {
    "Windows": lambda table: as_csv(table, line_terminator="\r\n", include_bom=True, quote_style="always"),
    "European": lambda table: as_csv(table, separator=";", decimal_comma=True, date_format="%d.%m.%Y"),
    "titled": lambda table: b"Extract\n\n" + as_csv(table, separator="|", date_format="%d%b%Y", null_value="."),
    "UTF-16 tabs": lambda table: table.write_csv(separator="\t", date_format="%m/%d/%Y").encode("utf-16"),
    "spaces in gzip": lambda table: gzip.compress(as_csv(table, separator=" ", null_value="NA")),
    "R with spaces in bzip2": lambda table: bz2.compress(_as_r_table(table, " ")),
    "R with commas in zip": lambda table: _zipped(_as_r_table(table, ",")),
    "JSON Lines in xz": lambda table: lzma.compress(table.write_ndjson().encode()),
    "JSON": lambda table: table.write_json().encode(),
    "Parquet": as_parquet_with_an_interval,
    "xlsx": as_workbook,
    "SAS": lambda table: _saved_by(pyreadstat.write_xport, table),
    "SPSS": lambda table: _saved_by(pyreadstat.write_sav, table),
    "Stata": lambda table: _saved_by(pyreadstat.write_dta, table),
}
