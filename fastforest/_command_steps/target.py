"""The task that a target column stands for."""

import polars as pl

from fastforest._command_steps.gaps import require_finite
from fastforest._reader.cells import Places

MAX_INFERRED_CLASSES = 20  # A target of more distinct whole numbers is taken for a quantity.


def infer_task(y: pl.Series, n_rows: int | None = None, n_distinct: int | None = None) -> tuple[str, str]:
    """The task, and the reason for it. With the two counts, `y` need hold only some of the values."""
    if y.dtype.is_temporal():
        raise ValueError(f"the target {y.name!r} holds dates or times. Make it a number, or use --category.")
    n_rows, n_distinct = n_rows or len(y), n_distinct or y.n_unique()
    if not y.dtype.is_numeric():
        return "classification", f"{y.name!r} has {n_distinct:,} distinct labels"
    if (y != y.floor()).any():
        return "regression", f"{y.name!r} has numbers with fractions"
    are_few = n_distinct <= max(2, min(MAX_INFERRED_CLASSES, n_rows / 2))
    reason = f"{y.name!r} has {'only ' * are_few}{n_distinct:,} distinct whole numbers"
    return "classification" if are_few else "regression", reason


def as_target(y: pl.Series, task: str) -> pl.Series:
    """The column as the task's estimators take it."""
    if task == "regression" and not (y.dtype.is_numeric() or y.dtype == pl.Boolean):
        raise ValueError(f"regression needs numbers, but the target {y.name!r} holds {str(y[0])[:60]!r}.")
    if task == "classification" and y.dtype.is_float():  # The estimators take fractions for a quantity.
        whole = y.cast(pl.Int64, strict=False)
        return whole if (whole == y).sum() == len(y) else y.cast(pl.String)
    return y


def as_lifetimes(times: pl.Series, events: pl.Series, places: Places) -> pl.DataFrame:
    """The two columns as survival models take them. A bad time is refused by its place in the file."""
    require_finite(times.to_frame(), places, "A time must be finite.")
    numbers = times.cast(pl.Float64) if times.dtype.is_numeric() else None
    if (bad := times.is_not_null() if numbers is None else numbers < 0).any():
        raise ValueError(f"{places.first(times, bad)}, but a time is a number, 0 or more.")
    return pl.DataFrame({"event": events.cast(pl.Float64), "time": numbers})
