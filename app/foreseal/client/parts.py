"""A folder of Parquet parts, as Spark, Arrow and DuckDB write one, made into a single Parquet file.

The parts are joined in the order of their paths and written with fixed options, so the same folder gives the same
bytes. No file is passed over but the writers' own markers, and no value changes its type.
"""

import io
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import unquote

from foreseal.schema.errors import Invalid, MissingExtra

if TYPE_CHECKING:
    import polars as pl

Parts = Mapping[str, Callable[[], bytes]]
"""How to read each file, by its path within the folder."""

_HOLDS_OLD_ROWS = "keeps the files of its earlier versions too. Export the rows that you mean as plain Parquet"
_REFUSED_FOLDERS = {
    "_delta_log": f"is a Delta table, which {_HOLDS_OLD_ROWS}",
    ".hoodie": f"is a Hudi table, which {_HOLDS_OLD_ROWS}",
    "_temporary": "is still being written, or its writer failed",
}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_ROWS_IN_A_GROUP = 1 << 18


def joined_parquet(folder: str, parts: Parts) -> bytes:
    try:
        import polars as pl
    except ImportError:
        raise MissingExtra("a folder of Parquet parts needs the extra `parquet`: pip install polars") from None

    frames = {}
    for path in _data_files(folder, parts):
        try:
            frame = pl.read_parquet(parts[path]())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise Invalid(f"{path} in {folder} is not a whole Parquet file. The folder may hold only those") from None
        # As text, since a folder's name has no type: site=007 is not site 7.
        named = [pl.lit(value, pl.String).alias(name) for name, value in _partition(path) if name not in frame.columns]
        # A dictionary's codes depend on what else this process has read.
        frames[path] = frame.with_columns(pl.selectors.categorical().cast(pl.String), *named)
    _require_alike(folder, frames)
    whole, content = pl.concat(frames.values(), how="diagonal_relaxed", rechunk=True), io.BytesIO()
    whole.write_parquet(content, compression="snappy", statistics=False, row_group_size=_ROWS_IN_A_GROUP)
    return content.getvalue()


def _data_files(folder: str, parts: Parts) -> list[str]:
    steps = {path: path.split("/") for path in sorted(parts)}
    for name in (name for each in steps.values() for name in each):
        if name in _REFUSED_FOLDERS:
            raise Invalid(f"{folder} {_REFUSED_FOLDERS[name]}")
    # Such as _SUCCESS and .part-0.crc. A partition's column may start with an underscore too.
    files = [path for path, each in steps.items() if not any(name[0] in "._" and "=" not in name for name in each)]
    if not files:
        raise Invalid(f"{folder} holds no Parquet file")
    return files


def _partition(path: str) -> list[tuple[str, str | None]]:
    """The columns that the folders above a part stand for, such as site=North."""
    pairs = [name.split("=", 1) for name in path.split("/")[:-1] if "=" in name]
    return [(unquote(name), None if value == _NO_VALUE else unquote(value)) for name, value in pairs]


def _require_alike(folder: str, frames: Mapping[str, "pl.DataFrame"]) -> None:
    """A part in which a column is empty throughout may give it no type."""
    first, typed_in = next(iter(frames)), dict[str, str]()
    for path, frame in frames.items():
        if odd := set(frame.columns) ^ set(frames[first].columns):
            raise Invalid(f"in {folder}, only one of {first} and {path} has the column '{min(odd)}'")
        for name, kind in frame.schema.items():
            if str(kind) != "Null" and (other := frames[typed_in.setdefault(name, path)].schema[name]) != kind:
                raise Invalid(f"in {folder}, the column '{name}' is {other} in {typed_in[name]} but {kind} in {path}")
