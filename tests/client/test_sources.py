"""Folders of Parquet parts, on disk and in S3."""

import io
import os
import secrets

import obstore
import polars as pl
import pyarrow.dataset
import pytest
from obstore.store import S3Store

from foreseal.client import buckets
from foreseal.client.sources import as_source
from foreseal.schema.errors import Invalid
from tests.client.studies import cohort, study

SITES = ["007", "7", "North / 50%", None]


def write_parts(folder, name):
    """By another library than the reader's, with the markers that Spark leaves. Returns the rows."""
    table = cohort(name).with_columns(
        site=pl.Series(SITES * 100), ward=pl.Series(["b", "a"] * 200, dtype=pl.Categorical)
    )
    options = {
        "partitioning": ["site"],
        "partitioning_flavor": "hive",
        "max_rows_per_file": 60,
        "max_rows_per_group": 60,
    }
    pyarrow.dataset.write_dataset(
        table.to_arrow(compat_level=pl.CompatLevel.oldest()), folder, format="parquet", **options
    )
    (folder / "_SUCCESS").touch()
    (folder / "site=7" / ".part-0.parquet.crc").write_bytes(b"crc")
    return table.with_columns(pl.col("ward").cast(pl.String))


def content(place):
    return as_source(place).open().read()


def test_a_folder_gives_all_its_rows_and_a_rerun_finds_its_report(client, name, tmp_path):
    table = write_parts(folder := tmp_path / "cohort", name)
    joined = content(folder)
    assert pl.read_parquet(joined).select(table.columns).sort("patient_id").equals(table)
    first = client.run(study(name, file=folder))
    size = client.audit().head.size
    assert content(str(folder)) == joined and first.approved
    assert client.run(study(name, file=folder)).statement == first.statement and client.audit().head.size == size


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def test_parts_may_differ_in_order_of_columns_and_where_one_is_empty(tmp_path):
    (tmp_path / "a").write_bytes(parquet(id=[1], died=[None]))
    (tmp_path / "b").write_bytes(parquet(died=[True], id=[2]))
    assert pl.read_parquet(content(tmp_path)).rows() == [(1, None), (2, True)]


@pytest.mark.parametrize(
    ("path", "stored", "cause"),
    [
        ("b.parquet", parquet(id=["2"]), "'id' is Int64 in a.parquet but String in b.parquet"),
        ("b.parquet", parquet(id=[2], age=[40]), "has the column 'age'"),
        ("site=1/b.parquet", parquet(id=[2]), "has the column 'site'"),
        ("b.parquet", parquet(id=[2])[:-9], "b.parquet .* not a whole Parquet file"),
        ("b.parquet", b"", "b.parquet .* not a whole Parquet file"),
        ("more.csv", b"id\n2\n", "more.csv .* not a whole Parquet file"),
        ("_delta_log/0.json", b"{}", "Delta table"),
        ("_temporary/0/b.parquet", parquet(id=[2]), "still being written"),
    ],
    ids=range(8),
)
def test_a_folder_that_would_lose_or_change_rows_is_refused(tmp_path, path, stored, cause):
    (tmp_path / "a.parquet").write_bytes(parquet(id=[1]))
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_bytes(stored)
    with pytest.raises(Invalid, match=cause):
        as_source(tmp_path)


@pytest.mark.cluster
def test_s3_gives_the_same_bytes_as_a_disk(client, name, tmp_path, monkeypatch):
    assert os.environ["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:") and os.environ["AWS_ACCESS_KEY_ID"]
    monkeypatch.setattr(buckets, "_PIECE_BYTES", 5000)
    bucket, prefix = os.environ["TEST_S3_URL"], secrets.token_hex(6)
    store, table = S3Store.from_url(bucket), write_parts(tmp_path / "cohort", name)
    table.write_csv(tmp_path / "cohort one.csv")
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        obstore.put(store, f"{prefix}/{file.relative_to(tmp_path)}", file.read_bytes())
    for path in ("cohort one.csv", "cohort", "cohort/"):
        assert content(f"{bucket}/{prefix}/{path}") == content(tmp_path / path)
    assert client.run(study(name, file=f"{bucket}/{prefix}/cohort/")).approved
    with pytest.raises(Invalid, match="nothing at or under"):
        as_source(f"{bucket}/{prefix}/coh")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(Invalid, match="cannot be read"):
        as_source(f"{bucket}/{prefix}/cohort one.csv")
