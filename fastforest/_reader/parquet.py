"""Parquet files, and folders of them, as blocks whose columns have the types that they were written with."""

import json
import os
from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from .cells import Blocks, Places

BLOCK_CELLS = 2**21
SUFFIXES = (".parquet", ".pq")


def folder_parts(folder: Path) -> list[Path]:
    """A folder's Parquet files in order of name, but for hidden ones and a writer's own, such as _tmp."""
    found = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    parts = [
        path for path in found if all(p[0] not in "._" or "=" in p for p in path.relative_to(folder).parts)
    ]
    if not parts:
        raise ValueError(f"it is a folder with no Parquet file. Name its files, as in '{folder / '*.csv'}'.")
    return parts


def parquet_blocks(path: Path, root: Path, wanted: Collection[str], n_cells: int) -> Blocks:
    """Each folder such as region=north between `root` and the file adds a column."""
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"  # Or it panics at a zone such as +05:30.
    with path.open("rb") as file:  # Python's errors are the clearer.
        pandas = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    index = [name for name in pandas.get("index_columns", []) if isinstance(name, str) and name not in wanted]
    table = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    schema = {name: dtype for name, dtype in table.collect_schema().items() if name not in index}
    keys = {name: cell for name, cell in _partition_keys(path, root, wanted).items() if name not in schema}
    described = {column.get("field_name"): column for column in pandas.get("columns", [])}
    declared = {name: "text" for name, dtype in schema.items() if dtype in (pl.String, pl.Categorical)}
    for name in described.keys() & {*schema, *keys}:
        kind = described[name].get("pandas_type")
        if name in keys and kind in ("unicode", "object", "categorical"):
            declared[name] = "text"
        elif kind == "categorical" and name not in declared:
            declared[name] = "ordered" if _is_ordered(described[name]) else "category"
    orders = _orders(path, [name for name, dtype in schema.items() if dtype == pl.Categorical], described)
    long = [name for name, dtype in schema.items() if isinstance(dtype, pl.Decimal) and dtype.precision > 38]
    beyond_polars = import_module("pyarrow.parquet").ParquetFile(path).read(long) if long else {}
    table = table.drop(long).with_columns(
        pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"),
        *(pl.lit(cell, pl.String).alias(name) for name, cell in keys.items()),
    )
    findings = {f"{name!r} is pandas' index, and no column." for name in index}
    step = max(1, (n_cells or BLOCK_CELLS) // max(1, len(schema)))
    for start in range(0, max(table.select(pl.len()).collect().item(), 1), step):
        decimals = [pl.Series(name, beyond_polars[name].slice(start, step).cast("double")) for name in long]
        block = table.slice(start, step).collect().hstack(decimals)[[*schema, *keys]]
        block = block.with_columns(block[name].cast(pl.String).cast(order) for name, order in orders.items())
        numbers = pl.int_range(start + 1, start + 1 + len(block), eager=True)
        yield block, Places("row", numbers, findings, declared=declared)


def _partition_keys(path: Path, root: Path, wanted: Collection[str]) -> dict[str, str | None]:
    """The columns that folders name. One above `root` counts only if its column is wanted."""
    keys = {}
    for folder in reversed(path.absolute().parents):
        name, equals, cell = map(unquote, folder.name.partition("="))
        if name and equals and (name in wanted or root.absolute() in folder.parents):
            keys[name] = None if cell == "__HIVE_DEFAULT_PARTITION__" else cell
    return keys


def _is_ordered(described: dict[str, Any]) -> bool:
    return bool((described.get("metadata") or {}).get("ordered"))


def _orders(path: Path, categories: list[str], described: dict[str, Any]) -> dict[str, pl.Enum]:
    """The levels of the ordered categories, whose order Polars does not read."""
    if not categories or not find_spec("pyarrow"):
        for name in (name for name in categories if _is_ordered(described.get(name, {}))):
            raise ImportError(f"The order of the category {name!r} needs PyArrow: run pip install pyarrow.")
        return {}
    with import_module("pyarrow.parquet").ParquetFile(path) as file:
        field = file.schema_arrow.field
        ordered = [name for name in categories if getattr(field(name).type, "ordered", False)]
        levels: dict[str, dict[str, None]] = {name: {} for name in ordered}
        for group in range(file.num_row_groups if ordered else 0):
            for name, column in zip(ordered, file.read_row_group(group, ordered).columns, strict=True):
                for chunk in column.chunks:
                    levels[name] |= dict.fromkeys(chunk.dictionary.to_pylist())
    return {name: pl.Enum([*own]) for name, own in levels.items() if own}
