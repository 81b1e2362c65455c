"""Damaged files give a table or one of our errors. FUZZ_ROUNDS asks for a longer run."""

import io
import os
import random
import zipfile
from collections import Counter
from contextlib import suppress

from foreseal.schema.errors import BadData, TooLarge
from foreseal.tables import Table
from tests.engine.blind import CONTINUOUS
from tests.tables.files import cohort_of, comparable, csv_of, parquet_of, workbook_of

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
COLUMNS = {
    "patient_id": ["007", "7", "8", "9"],
    "site": ["Zürich", "a, b", "", "x"],
    "risk": ["0.8", "1,234.5", "1e-3", ""],
    "day": ["2024-03-01T08:00:00", "31/03/2024 2:05 pm", "21 Mar 24", "20240301"],
    "outcome": ["1.5", "<0.05", "", "2"],
}
PIECES = [
    *(bytes([byte]) for byte in b',;\t|"\n\r\0 .-:+e0129\xff\xc3'),
    *(b'""', b"NA", b"inf", b"9" * 30, b"\xef\xbb\xbf", b"\xff\xfe", b"risk", b"0000", "\u0663\u0130".encode()),
]


def damage(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content) + 1)
        content[at : at + rng.choice([0, 1, 1, 4])] = rng.choice([*PIECES, b"", rng.randbytes(1)])
    return bytes(content)


def damage_sheet(content, rng):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w") as new:
        for name in old.namelist():
            new.writestr(name, damage(old.read(name), rng) if "sheet1" in name else old.read(name))
    return out.getvalue()


def fate(content):
    try:
        cohort = cohort_of(content, outcome=CONTINUOUS, columns={"date": "day"})
    except (BadData, TooLarge):
        return "refused"
    table = Table.from_bytes(cohort.table.to_bytes(), "the cohort")
    for column in table.columns:
        assert {len(part) for part in (*comparable(table, column), table.levels(column))} == {table.height}
        for read in (table.numbers, table.percents, table.dates):
            with suppress(BadData):
                assert read(column).is_null().equals(table.missing(column))
    return "read"


def test_delimited_text():
    rng = random.Random(1)
    files = [csv_of(COLUMNS).encode(), csv_of(COLUMNS, ";").encode("cp1252"), csv_of(COLUMNS, "\t").encode("utf-16")]
    fates = Counter(fate(damage(rng.choice(files), rng)) for _ in range(120 * ROUNDS))
    assert fates["read"] and fates["refused"]


def test_workbooks_and_parquet():
    rng = random.Random(2)
    workbook, parquet = workbook_of(Data=[list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]), parquet_of(**COLUMNS)
    assert fate(workbook) == fate(parquet) == "read"
    ways = [(damage, workbook), (damage_sheet, workbook), (damage, parquet)] * 2 * ROUNDS
    assert "refused" in [fate(way(content, rng)) for way, content in ways]
