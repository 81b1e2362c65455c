"""Parquet. Its typed values become text, so that one set of rules reads every format."""

from dataclasses import replace

import polars as pl

from foreseal.schema.errors import BadData
from foreseal.schema.matching import column_key
from foreseal.settings import Limits
from foreseal.tables.grid import Grid, Wanted, check_cells, check_rows, gather_rows

_EXACT_BITS: dict[object, int] = {pl.Float16: 11, pl.Float32: 24, pl.Float64: 53}


def read_parquet(content: bytes, wanted: Wanted, limits: Limits) -> Grid:
    try:
        return _read(pl.scan_parquet(content), wanted, limits)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise BadData("it is a Parquet file that is damaged, cut short or encrypted") from None


def _read(file: pl.LazyFrame, wanted: Wanted, limits: Limits) -> Grid:
    schema = file.collect_schema()
    types = schema.dtypes()
    positions = wanted.locate(schema.names(), limits)
    declared = set(map(column_key, (*wanted.required, *wanted.optional)))
    for name, position in list(positions.items()):
        if types[position].is_nested() or types[position] == pl.Duration:
            if column_key(name) in declared:
                raise BadData(f"column '{name}' holds {types[position].base_type()} values, not text, numbers or dates")
            del positions[name]
    rows = file.select(pl.len()).collect().item()
    check_rows(rows, limits)
    check_cells(rows * len(positions), limits)
    kept = set(positions.values())
    # Of the other columns it matters only whether a cell is filled, which keeps its row from being blank.
    cells = file.select(
        (_as_text(pl.nth(at), kind) if at in kept else pl.when(pl.nth(at).is_not_null()).then(pl.lit("-"))).alias(
            str(at)
        )
        for at, kind in enumerate(types)
    )
    typed = [name for name, at in positions.items() if types[at].is_numeric()]
    return replace(gather_rows(cells, positions, 1, limits), typed=typed)


def _as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.Datetime):
        utc = column.dt.convert_time_zone("UTC") if kind.time_zone else column
        return utc.dt.cast_time_unit("us").dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if kind.is_float():
        # pandas makes floats of integers that have gaps. One too long to be exact gets an exponent, so is no id.
        text = column.cast(pl.String)
        rounded = text.str.ends_with(".0") & (column.abs() >= 2.0 ** _EXACT_BITS[kind.base_type()])
        return text.str.strip_suffix(".0") + pl.when(rounded).then(pl.lit("e+00")).otherwise(pl.lit(""))
    return column.cast(pl.String).str.replace(r"\.0+$", "") if kind.is_decimal() else column.cast(pl.String)
