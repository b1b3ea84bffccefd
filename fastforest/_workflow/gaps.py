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
