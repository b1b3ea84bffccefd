"""Missing and infinite cells where a model can have none."""

from typing import Any

import polars as pl

from fastforest._reader.cells import Places
from fastforest._reader.files import refuse

_NO_GAPS = (
    "A linear model needs a value in every cell: fit it with missing=indicator, fill the cell in, "
    "or leave the row or column out."
)
_NO_INFINITY = "A linear model needs finite values."


def require_finite(table: pl.DataFrame, places: Places, remedy: str) -> None:
    """Refuse missing and infinite cells, by their places in the file."""
    faults: dict[str, str] = {}
    for column in table.iter_columns():
        bad = ~column.is_finite().fill_null(False) if column.dtype.is_float() else column.is_null()
        if bad.any():
            faults[column.name] = f"{places.first(column, bad)}." + ("" if faults else f" {remedy}")
    refuse(faults)


def require_weights(weights: pl.Series, places: Places) -> None:
    require_finite(weights.to_frame(), places, "The weights need a value in every row.")
    is_number = weights.dtype.is_numeric() or weights.dtype == pl.Boolean
    if (bad := weights.cast(pl.Float64) < 0 if is_number else weights.is_not_null()).any():
        raise ValueError(f"{places.first(weights, bad)}, but a weight is a number, 0 or more.")


def require_linear_input(model: Any, table: pl.DataFrame, places: Places) -> None:
    """Refuse the cells that this linear model cannot take."""
    if model.missing != "indicator":
        require_finite(table, places, _NO_GAPS)
    else:
        floats = table.select(pl.selectors.float())
        require_finite(floats.fill_nan(0).fill_null(0), places, _NO_INFINITY)
