"""Arrays, and the frames and series of each library, as columns.

No frame library is imported until one of its objects arrives. Arrow is read through Polars, which shares
its memory.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import narwhals.dependencies as libraries
import numpy as np

from .columns import Column, coded, from_numpy, from_objects
from .numbers import EXACT_INTEGERS
from .schema import column_names

FEW_ROWS = 4000  # Up to here, a Python loop is quicker than starting several Polars queries.


class Source(NamedTuple):
    """A table or vector that has been opened but not yet read.

    Attributes
    ----------
    block
        All of it as one array, if it is numbers of one dtype.
    """

    shape: tuple[int, ...]
    columns: Callable[[], Iterator[Column]]
    block: np.ndarray | None = None
    names: tuple[str, ...] | None = None
    is_frame: bool = False


def open_source(data: Any, argument: str) -> Source:
    """Open anything dense. `argument` names it in errors."""
    if isinstance(data, np.ndarray):
        return _open_array(data, argument)
    if libraries.is_pandas_like_dataframe(data):
        return _open_pandas(data)
    if libraries.is_polars_dataframe(data):
        return _open_polars(data)
    if libraries.is_pandas_like_series(data) or libraries.is_pandas_like_index(data):
        return _open_vector(data, _from_pandas)
    if libraries.is_polars_series(data):
        return _open_vector(data, _from_polars)
    if libraries.is_polars_lazyframe(data):
        raise ValueError(f"{argument} is a lazy frame: call its collect() first.")
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return _open_arrow(data)
    if hasattr(data, "factorize") and hasattr(data, "isna"):  # pandas' extension arrays
        import pandas as pd

        return _open_vector(pd.Series(data), _from_pandas)
    return _open_array(_as_array(data, argument), argument)


def _as_array(data: Any, argument: str) -> np.ndarray:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {argument} must all have the same length.") from error
    if isinstance(data, list | tuple):
        # NumPy turns numbers beside text into text, and rounds large integers beside floats.
        if array.dtype.kind == "U":
            objects = np.array(data, object)
            return array if all(isinstance(cell, str) for cell in objects.flat) else objects
        if array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any():
            return np.array(data, object)
    return array


def _open_array(array: np.ndarray, argument: str) -> Source:
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {argument} has dtype {array.dtype}.")
    if not np.ma.is_masked(array):
        array = np.asarray(array)
    is_block = array.dtype.kind in "biuf" and not np.ma.is_masked(array)
    return Source(
        array.shape,
        lambda: map(from_numpy, array.T if array.ndim == 2 else [array]),
        array if is_block else None,
    )


def _open_vector(series: Any, read: Callable[[Any], Column]) -> Source:
    return Source((len(series),), lambda: map(read, [series]))


def _open_pandas(frame: Any) -> Source:
    names = column_names(frame.columns.tolist())
    dtypes = set(frame.dtypes.tolist())
    is_block = len(dtypes) == 1 and all(isinstance(d, np.dtype) and d.kind in "iuf" for d in dtypes)
    return Source(
        frame.shape,
        lambda: (_from_pandas(series) for _, series in frame.items()),
        frame.to_numpy() if is_block else None,
        names,
        is_frame=True,
    )


def _open_polars(frame: Any) -> Source:
    dtypes = set(frame.dtypes)
    is_block = len(dtypes) == 1 and dtypes.pop().is_float()
    return Source(
        frame.shape,
        lambda: map(_from_polars, frame.iter_columns()),
        frame.to_numpy(order="c") if is_block else None,
        tuple(frame.columns),
        is_frame=True,
    )


def _open_arrow(data: Any) -> Source:
    if hasattr(data, "type"):
        return _open_vector(data, _from_arrow)
    if hasattr(data, "itercolumns"):
        names = column_names(data.column_names)
        return Source(data.shape, lambda: map(_from_arrow, data.itercolumns()), None, names, is_frame=True)
    import polars as pl

    return _open_polars(pl.DataFrame(data))  # Any other library that exports Arrow.


def _from_arrow(array: Any) -> Column:
    import polars as pl

    # Polars decodes a dictionary of anything but strings, and forgets that it was one.
    return _from_polars(pl.Series(array))._replace(is_category=hasattr(array.type, "index_type"))


def _from_pandas(series: Any) -> Column:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dtype.categories
        if isinstance(categories, pd.IntervalIndex):  # From pd.cut.
            categories = categories.astype(str)
        return coded(series.array.codes, _from_pandas(categories), is_category=True)
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(series.array.__arrow_array__())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return from_numpy(series.array.tz_convert(None).to_numpy())
    if isinstance(dtype, pd.PeriodDtype):
        return from_numpy(series.array.to_timestamp().to_numpy())
    if isinstance(dtype, pd.SparseDtype):
        return from_numpy(np.asarray(series))
    if dtype.kind in "biuf":  # Nullable.
        column = from_numpy(series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)))
        return column._replace(missing=np.asarray(series.isna()))
    try:
        codes, distinct = series.array.factorize()
    except TypeError:  # Unhashable: lists, dicts, arrays.
        return Column(None, series.to_numpy())
    objects = np.asarray(distinct, object)
    return coded(
        codes, Column("text", objects) if isinstance(dtype, pd.StringDtype) else from_objects(objects)
    )


def _from_polars(series: Any) -> Column:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return _from_polars_text(series)._replace(is_category=dtype != pl.String)
    if dtype == pl.Time:
        return _from_polars(series.to_physical().cast(pl.Duration("ns")))._replace(kind="time")
    if dtype.is_decimal():  # Through text, which gives the nearest float.
        return _from_polars(series.cast(pl.String).cast(pl.Float64))
    if dtype.is_float() or dtype.is_temporal():
        return from_numpy(series.to_numpy())
    if dtype == pl.Boolean or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)):
        if not series.null_count():
            return from_numpy(series.to_numpy())
        filled = series.fill_null(False if dtype == pl.Boolean else 0)
        return from_numpy(filled.to_numpy())._replace(missing=series.is_null().to_numpy())
    return from_objects(np.fromiter(series.to_list(), object, len(series)))


def _from_polars_text(series: Any) -> Column:
    import polars as pl

    if len(series) <= FEW_ROWS:
        cells = series.to_list()
        distinct = [level for level in dict.fromkeys(cells) if level is not None]
        places = {level: place for place, level in enumerate(distinct)} | {None: -1}
        codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
        return coded(codes, Column("text", np.array(distinct, object)))
    text = series.cast(pl.String)
    levels = text.drop_nulls().unique()
    codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return coded(codes, Column("text", levels.to_numpy()))
