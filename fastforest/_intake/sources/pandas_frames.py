"""pandas frames, and the arrays behind their columns."""

from typing import Any

import numpy as np
import pandas as pd

from ..columns import Column, coded, from_numpy, from_objects
from ..schema import column_names
from .source import UNREAD, Source

_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def open_pandas(frame: Any) -> Source:
    names = column_names(np.asarray(frame.columns, object).tolist())
    # Making a Series of each column takes longer than predicting a row, so pandas' own shortcut is used.
    array = getattr(frame, "_get_column_array", lambda i: frame.iloc[:, i].array)

    def block() -> np.ndarray | None:
        dtypes = set(frame.dtypes.tolist())
        is_block = len(dtypes) == 1 and all(isinstance(d, np.dtype) and d.kind in "iuf" for d in dtypes)
        return frame.to_numpy() if is_block else None

    return Source(
        frame.shape,
        lambda i: from_pandas(array(i)),
        block,
        lambda: zip(*[_cells(array(i)) for i in range(frame.shape[1])], strict=True),
        names,
        is_frame=True,
    )


def from_pandas(array: Any) -> Column:
    """A column from a NumPy or extension array."""
    dtype = array.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(np.asarray(array))
    if type(array) is pd.arrays.NumpyExtensionArray:
        return from_pandas(np.asarray(array))
    if isinstance(dtype, pd.CategoricalDtype):
        column = coded(array.codes, _from_levels(dtype.categories))
        return column._replace(is_category=True, is_ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype):
        from .arrow_tables import from_arrow

        return from_arrow(array.__arrow_array__())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return from_numpy(array.tz_convert(None).to_numpy())
    if isinstance(dtype, pd.PeriodDtype):
        return from_numpy(array.to_timestamp().to_numpy())
    if isinstance(dtype, pd.SparseDtype):
        return from_numpy(np.asarray(array))
    if dtype.kind in "biuf":  # Nullable.
        column = from_numpy(array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)))
        return column._replace(missing=np.asarray(array.isna()))
    return _from_hashable(array)


def _from_levels(levels: Any) -> Column:
    """Read a category's own levels, which are distinct and never missing."""
    if isinstance(levels.dtype, pd.StringDtype):
        return Column("text", np.asarray(levels, object))
    return from_pandas(getattr(levels, "array", levels))


def _from_hashable(array: Any) -> Column:
    try:
        codes, distinct = pd.factorize(array)
    except TypeError:  # Unhashable: lists, dicts, arrays.
        return Column(None, np.asarray(array))
    objects = np.asarray(distinct, object)
    is_text = isinstance(array.dtype, pd.StringDtype)
    levels = Column("text", objects) if is_text else from_objects(objects)
    if levels.kind == "datetime" and array.dtype == object:  # pandas has merged equal local times.
        return from_objects(np.asarray(array))
    return coded(codes, levels)


def _cells(array: Any) -> list[Any]:
    """List an array's cells. The commonest types are tested first, by class, as a dtype is slow to get."""
    container = type(array)
    if container is np.ndarray and array.dtype.kind in "biufO":
        return array.tolist()
    if container is pd.arrays.ArrowStringArray:
        return array.__arrow_array__().to_pylist()
    if container is pd.Categorical:
        return list(map(array.__getitem__, range(len(array)))) if len(array) == 1 else array.tolist()
    if container is pd.arrays.StringArray or container in _NULLABLE:
        return array.tolist()
    if container is pd.arrays.ArrowExtensionArray:
        from .arrow_tables import arrow_cells

        return arrow_cells(array.__arrow_array__())
    return [UNREAD] * len(array)
