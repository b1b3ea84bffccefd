"""The columns that a parameter picks by name, by index or by a mask."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .schema import Schema


def chosen_columns(choice: Iterable[Any], schema: Schema, parameter: str) -> set[int]:
    items = list(choice)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != schema.n_columns:
            raise ValueError(
                f"{parameter} is a mask of {len(items)} values, but X has {schema.n_columns} columns."
            )
        return {column for column, chosen in enumerate(items) if chosen}
    return {column_index(item, schema, parameter) for item in items}


def column_index(item: Any, schema: Schema, parameter: str) -> int:
    if isinstance(item, str):
        if schema.names is None:
            raise ValueError(f"{parameter} names {item!r}, but X has no column names: use indices.")
        if item not in schema.names:
            raise ValueError(f"{parameter} names {item!r}, which is not a column of X.")
        return schema.names.index(item)
    if isinstance(item, bool) or not isinstance(item, int | np.integer) or not 0 <= item < schema.n_columns:
        raise ValueError(
            f"{parameter} holds {item!r}, which is neither a column name "
            f"nor an index from 0 to {schema.n_columns - 1}."
        )
    return int(item)
