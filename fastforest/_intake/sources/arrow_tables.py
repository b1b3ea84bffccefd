"""PyArrow tables and arrays. The plain types are read through Polars, which shares their memory."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ..columns import Column, coded, from_objects
from ..schema import column_names
from .polars_frames import from_polars
from .source import UNREAD, Source

_BRACKETS = {"left": ("[", ")"), "right": ("(", "]"), "both": ("[", "]"), "neither": ("(", ")")}
_PLAIN_TYPES = {
    pa.type_for_alias(name).id
    for name in (
        *("null", "bool", "float", "double", "string", "large_string", "string_view"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
}


def open_arrow(table: pa.Table, wanted: tuple[str, ...]) -> Source:
    """Open an Arrow table without the pandas index that it holds, unless a fitted model wants that."""
    names = table.schema.names
    if tuple(names) != wanted and table.schema.metadata:
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        kept = [i for i, name in enumerate(names) if name not in index or name in wanted]
        if kept:  # Otherwise the index was selected on purpose.
            table, names = table.select(kept), [names[i] for i in kept]
    return Source(
        table.shape,
        lambda i: from_arrow(table.column(i)),
        rows=lambda: zip(*map(arrow_cells, table.columns), strict=True),
        names=column_names(names),
        is_frame=True,
    )


def from_arrow(array: Any) -> Column:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _from_dictionary(array.chunks if isinstance(array, pa.ChunkedArray) else [array], kind)
    if getattr(kind, "extension_name", None) == "pandas.interval":
        return _from_intervals(array)
    if pa.types.is_decimal256(kind):  # Polars has no such type.
        return from_objects(np.fromiter(array.to_pylist(), object, len(array)))
    if pa.types.is_timestamp(kind):  # It is stored as UTC, and Polars refuses zones such as +05:30.
        array = array.cast(pa.timestamp(kind.unit))
    return from_polars(pl.Series(array))


def arrow_cells(array: Any) -> list[Any]:
    kind = array.type
    is_plain = (kind.value_type if isinstance(kind, pa.DictionaryType) else kind).id in _PLAIN_TYPES
    return array.to_pylist() if is_plain else [UNREAD] * len(array)


def _from_dictionary(chunks: list[Any], kind: Any) -> Column:
    """Read a dictionary array as a category. Chunks with different dictionaries declare no order."""
    dictionaries: list[Any] = []
    codes, offset = [np.empty(0, np.intp)], 0
    for chunk in filter(len, chunks):
        if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
            offset += len(dictionaries[-1]) if dictionaries else 0
            dictionaries.append(chunk.dictionary)
        indices = chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        codes.append(np.where(indices < 0, -1, indices + offset))
    column = coded(np.concatenate(codes), from_arrow(pa.chunked_array(dictionaries, kind.value_type)))
    return column._replace(is_category=True, is_ordered=kind.ordered and len(dictionaries) == 1)


def _from_intervals(array: Any) -> Column:
    """Read intervals as the text that pandas gives them."""
    opening, closing = _BRACKETS[array.type.closed]
    cells = [
        None if ends is None else f"{opening}{ends['left']}, {ends['right']}{closing}"
        for ends in array.to_pylist()
    ]
    return from_objects(np.array(cells, object))
