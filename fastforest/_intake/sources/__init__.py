"""Arrays, dicts, and the frames and series of each library, as columns.

No frame library is imported until one of its objects arrives.
"""

from typing import Any

import narwhals.dependencies as libraries
import numpy as np

from .arrays import as_array, open_array
from .records import are_records, open_records
from .source import Source, open_vector

__all__ = ["Source", "open_source"]


def open_source(data: Any, argument: str, wanted: tuple[str, ...] | None = None) -> Source:
    """Open anything dense. `argument` names it in errors, and `wanted` is a fitted model's column names."""
    if isinstance(data, np.ndarray):
        return open_array(data, argument)
    if isinstance(data, Source):
        return data
    if are_records(data):
        return open_records(data, argument, wanted)
    if libraries.is_dask_dataframe(data) or _is_dask_series(data):
        data = data.compute()
    return _open_frame(data, argument, wanted or ()) or open_array(as_array(data, argument), argument)


def _open_frame(data: Any, argument: str, wanted: tuple[str, ...]) -> Source | None:
    """Open a frame or a series, or return None for anything else."""
    if libraries.is_pandas_like_dataframe(data):
        from .pandas_frames import open_pandas

        return open_pandas(data)
    if libraries.is_polars_dataframe(data):
        from .polars_frames import open_polars

        return open_polars(data)
    if libraries.is_polars_series(data):
        from .polars_frames import from_polars

        return open_vector(data, from_polars)
    if libraries.is_polars_lazyframe(data):
        raise ValueError(f"{argument} is a lazy frame: call its collect() first.")
    if hasattr(data, "factorize") and hasattr(data, "isna"):  # A pandas series, index or extension array.
        from .pandas_frames import from_pandas

        return open_vector(getattr(data, "array", data), from_pandas)
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return _open_arrow_export(data, argument, wanted)
    return None


def _open_arrow_export(data: Any, argument: str, wanted: tuple[str, ...]) -> Source:
    if (pyarrow := libraries.get_pyarrow()) and type(data).__module__.startswith("pyarrow"):
        from .arrow_tables import from_arrow, open_arrow

        if isinstance(data, pyarrow.Array | pyarrow.ChunkedArray):
            return open_vector(data, from_arrow)
        return open_arrow(data if isinstance(data, pyarrow.Table) else pyarrow.table(data), wanted)
    import polars as pl

    # DuckDB, or any other library that exports Arrow. Polars reads it whether or not PyArrow is installed.
    is_vector = hasattr(data, "type") and not hasattr(data, "columns")
    return open_source(pl.Series(data) if is_vector else pl.DataFrame(data), argument)


def _is_dask_series(data: Any) -> bool:
    dask = libraries.get_dask_dataframe()
    return dask is not None and isinstance(data, dask.Series)
