"""Which columns are categories, their levels, and each row's code."""

from typing import Any

import numpy as np

from fastforest._warnings import warn

from . import limits
from .columns import TEMPORAL_KINDS, Column
from .numbers import seconds
from .schema import Schema

UNSEEN = -1
# A column looks like an ID when it has this many levels, and at most two rows a level.
ID_LEVELS = 20


def chosen_categories(choice: Any, schema: Schema) -> set[int] | None:
    """The columns that `categorical_features` names, or None for "auto"."""
    if isinstance(choice, str) and choice == "auto":
        return None
    if choice is None:
        return set()
    if isinstance(choice, str) or not np.iterable(choice):
        raise ValueError(
            "The 'categorical_features' parameter must be 'auto', None, or a list of column names, "
            f"indices or booleans. Got {choice!r} instead."
        )
    items = list(choice)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != schema.n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(items)} values, "
                f"but X has {schema.n_columns} columns."
            )
        return {column for column, chosen in enumerate(items) if chosen}
    return {_column_index(item, schema) for item in items}


def _column_index(item: Any, schema: Schema) -> int:
    if isinstance(item, str):
        if schema.names is None:
            raise ValueError(f"categorical_features names {item!r}, but X has no column names: use indices.")
        if item not in schema.names:
            raise ValueError(f"categorical_features names {item!r}, which is not a column of X.")
        return schema.names.index(item)
    if isinstance(item, bool) or not isinstance(item, int | np.integer) or not 0 <= item < schema.n_columns:
        raise ValueError(
            f"categorical_features holds {item!r}, which is neither a column name "
            f"nor an index from 0 to {schema.n_columns - 1}."
        )
    return int(item)


def learn_levels(column: Column, subject: str) -> tuple[np.ndarray, np.ndarray]:
    """A column's levels, and its codes as floats."""
    levels, codes = _levels_and_codes(column)
    if len(levels) > limits.MAX_LEVELS:
        raise ValueError(f"{subject} has {len(levels):,} levels; the limit is {limits.MAX_LEVELS:,}.")
    n_present = np.count_nonzero(codes >= 0)
    if len(levels) >= max(ID_LEVELS, n_present / 2):
        warn(
            f"{subject} looks like an ID: it has {len(levels):,} levels in {n_present:,} rows. "
            "A model can memorise it but learn nothing from it, so consider dropping it.",
            stacklevel=5,
        )
    return levels, _spread(np.arange(len(levels)), codes)


def match_levels(column: Column, known: np.ndarray) -> np.ndarray:
    """A column's codes among the levels of training, as floats."""
    levels, codes = _levels_and_codes(column)
    positions = np.full(len(levels), UNSEEN)
    if len(known):
        if levels.dtype != known.dtype:  # Python compares integers with floats exactly; NumPy rounds.
            levels, known = levels.astype(object), known.astype(object)
        nearest = np.searchsorted(known, levels).clip(max=len(known) - 1)
        positions = np.where(known[nearest] == levels, nearest, UNSEEN)
    return _spread(positions, codes)


def _levels_and_codes(column: Column) -> tuple[np.ndarray, np.ndarray]:
    if column.kind in TEMPORAL_KINDS:
        column = column._replace(values=seconds(column.values))
    levels, codes = column.distinct()
    return levels.astype(object) if column.kind == "text" else levels, codes


def _spread(positions: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.append(positions, np.nan).astype(np.float32)[codes]
