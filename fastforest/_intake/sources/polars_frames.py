"""Polars frames and series."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from ..columns import Column, coded, from_numpy, from_objects
from ..numbers import EXACT_INTEGERS
from .source import UNREAD, Source

FEW_ROWS = 2000  # Up to here, a Python loop is quicker than starting several Polars queries.
_FIRST_ROWS = 500
_TEMPORAL = {pl.Date, pl.Datetime, pl.Duration, pl.Time}


def open_polars(frame: pl.DataFrame) -> Source:
    def block() -> np.ndarray | None:
        dtypes = set(frame.dtypes)
        return frame.to_numpy(order="c") if len(dtypes) == 1 and dtypes.pop().is_float() else None

    return Source(
        frame.shape,
        lambda i: from_polars(frame.to_series(i)),
        block,
        lambda: _rows(frame),
        tuple(frame.columns),
        is_frame=True,
    )


def from_polars(series: pl.Series) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pl.String):
        return _from_text(series)
    if isinstance(dtype, pl.Enum):
        column = coded(_codes(series), Column("text", dtype.categories.to_numpy()))
        return column._replace(is_category=True, is_ordered=True)
    if isinstance(dtype, pl.Categorical):
        return _from_categorical(series)._replace(is_category=True)
    if isinstance(dtype, pl.Time):
        return from_polars(series.to_physical().cast(pl.Duration("ns")))._replace(kind="time")
    if dtype.is_float() or dtype.is_temporal():
        return from_numpy(series.to_numpy())
    if dtype.is_decimal():
        floats = series.cast(pl.String).cast(pl.Float64).to_numpy()  # Text gives the nearest float.
        if not (np.abs(floats) >= EXACT_INTEGERS).any():
            return from_numpy(floats)
    is_narrow = dtype.is_integer() and not isinstance(dtype, pl.Int128 | pl.UInt128)
    if is_narrow or isinstance(dtype, pl.Boolean):
        if not series.null_count():
            return from_numpy(series.to_numpy())
        filled = series.fill_null(0 if is_narrow else False)
        return from_numpy(filled.to_numpy())._replace(missing=series.is_null().to_numpy())
    return from_objects(np.fromiter(series.to_list(), object, len(series)))


def _from_text(series: pl.Series) -> Column:
    """Code a column of text. Hashing is slow, so it is repeated only for levels that the first rows lack."""
    first = (series if len(series) <= FEW_ROWS else series.head(_FIRST_ROWS)).to_list()
    levels = [level for level in dict.fromkeys(first) if level is not None]
    if len(series) <= FEW_ROWS:
        places = {level: place for place, level in enumerate(levels)} | {None: -1}
        codes = np.fromiter(map(places.__getitem__, first), np.int32, len(first))
        return coded(codes, Column("text", np.array(levels, object)))
    matched = series.cast(pl.Enum(levels), strict=False)
    codes = _codes(matched)
    if matched.null_count() > series.null_count():
        unmatched = np.flatnonzero(codes < 0)
        rest = series.gather(unmatched)
        others = rest.unique().drop_nulls()
        later = _codes(rest.cast(pl.Enum(others)))
        codes[unmatched] = np.where(later < 0, -1, later + len(levels))
        levels += others.to_list()
    return coded(codes, Column("text", np.array(levels, object)))


def _from_categorical(series: pl.Series) -> Column:
    """Code a Categorical anew. Its own codes are shared with other columns, and so may be large."""
    if len(series) <= FEW_ROWS:
        return _from_text(series)
    levels = series.unique().drop_nulls()
    used = _codes(levels)
    places = np.full(used.max(initial=-1) + 2, -1, np.int32)
    places[used] = np.arange(len(used))
    return coded(places[_codes(series)], Column("text", np.array(levels.to_list(), object)))


def _codes(category: pl.Series) -> np.ndarray:
    """A category's codes as a new array, with -1 for missing."""
    codes = category.to_physical().to_numpy()  # Floats, if any is missing.
    return (np.fmax(codes, -1) if category.null_count() else codes).astype(np.intp)


def _rows(frame: pl.DataFrame) -> Iterable[Sequence[Any]]:
    """The rows, with times left unread: Python's hold no nanoseconds and no year past 9999."""
    if not _TEMPORAL.intersection(map(type, frame.dtypes)):
        return frame.rows()
    unread = [UNREAD] * len(frame)
    columns = [unread if series.dtype.is_temporal() else series.to_list() for series in frame.get_columns()]
    return zip(*columns, strict=True)
