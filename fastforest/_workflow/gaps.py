"""Missing and infinite cells where a model can have none."""

import polars as pl

from fastforest._reader.cells import Places
from fastforest._reader.files import refuse

NO_GAPS = "A linear model needs a finite value in every cell: fill it in, or leave the row or column out."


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
