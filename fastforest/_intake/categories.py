"""Which columns are categories, their levels, and each row's code."""

from decimal import Decimal
from typing import Any

import numpy as np

from fastforest._plumbing.warnings import warn

from . import limits
from .choices import chosen_columns
from .columns import TEMPORAL_KINDS, Column
from .levels import NEW, LevelCodes
from .numbers import seconds
from .schema import Schema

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
    return chosen_columns(choice, schema, "categorical_features")


def learn_levels(column: Column, subject: str) -> tuple[np.ndarray, np.ndarray]:
    """A column's levels, and its codes as floats."""
    column = _as_levels(column)
    levels, codes = _declared_levels(column) if column.is_ordered else column.distinct()
    if len(levels) > limits.MAX_LEVELS:
        raise ValueError(f"{subject} has {len(levels):,} levels; the limit is {limits.MAX_LEVELS:,}.")
    return levels.astype(object) if column.kind == "text" else levels, _spread(np.arange(len(levels)), codes)


def warn_of_id(n_levels: int, n_present: int, subject: str) -> None:
    if n_levels >= ID_LEVELS and n_levels >= n_present / 2:
        warn(
            f"{subject} looks like an ID: it has {n_levels:,} levels in {n_present:,} rows. "
            "A model can learn little from it, and may memorise it, so consider dropping it."
        )


def match_levels(column: Column, known: LevelCodes) -> tuple[np.ndarray, list[tuple[Any, str]]]:
    """A column's codes among the levels of training, as floats; and the first cell of each kind of remark."""
    column = _as_levels(column)
    if column.codes is not None and len(column.values) <= len(column.codes):
        levels, codes = column.values, column.codes
    else:
        levels, codes = column.distinct()
    cells = levels.tolist()
    places, remarks = list(map(known.get, cells)), dict[bool, tuple[Any, str]]()
    if None in places:
        is_used = np.zeros(len(cells) + 1, bool)
        is_used[codes] = True
        for i in (i for i, place in enumerate(places) if place is None):
            places[i] = known.code_of(nearest := known.nearest(cells[i]))
            if is_used[i] and (nearest is NEW) not in remarks and (remark := known.remark(cells[i], nearest)):
                remarks[nearest is NEW] = cells[i], remark
    return _spread(places, codes), [*remarks.values()]


def as_category(column: Column, is_ordered: bool) -> Column:
    """A column of numbers as a category, whose levels ascend."""
    levels, codes = column.distinct()
    return Column(column.kind, levels, codes < 0, codes, True, is_ordered)


def _as_levels(column: Column) -> Column:
    """The column with times as seconds, and decimals as floats."""
    values = column.values
    if column.kind in TEMPORAL_KINDS:
        values = seconds(values)
    elif column.kind == "number" and values.dtype == object:
        values = np.array([float(value) if isinstance(value, Decimal) else value for value in values], object)
    return column._replace(values=values)


def _declared_levels(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The declared levels in order, and the codes. One that is declared twice keeps its first place."""
    _, firsts, ranks = np.unique(column.values, return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    return column.values[kept], np.append(np.searchsorted(kept, firsts[ranks]), -1)[column.codes]


def _spread(positions: Any, codes: np.ndarray) -> np.ndarray:
    return np.append(positions, np.nan).astype(np.float32).take(codes)
