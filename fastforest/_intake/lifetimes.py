"""A survival target: for each row a time, and whether it ended in an event or was censored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .columns import Column
from .sources import open_source
from .targets import read_column, to_floats

_FIELDS = ("event", "time")


def read_lifetimes(y: Any, n_rows: int, *, owner: str) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row had the event, as booleans, and its time, as float64."""
    event_column, time_column = _two_columns(y, n_rows, owner)
    events, times = to_floats(event_column, "The event"), to_floats(time_column, "The time")
    for name, values in zip(_FIELDS, (events, times), strict=True):
        if (is_missing := np.isnan(values)).any():
            raise ValueError(f"The {name} is missing in row {is_missing.argmax()}.")
    if (is_other := (events != 0) & (events != 1)).any():
        row = is_other.argmax()
        raise ValueError(
            f"The event must be 0 (censored) or 1, but it is {events[row]:g} in row {row}. "
            "For a status with other codes, pass a comparison, such as status == 2."
        )
    if (is_outside := (times < 0) | np.isinf(times)).any():
        row = is_outside.argmax()
        raise ValueError(f"The time must be finite and not negative, but it is {times[row]:g} in row {row}.")
    return events == 1, times.astype(np.float64)


def _two_columns(y: Any, n_rows: int, owner: str) -> list[Column]:
    """The event's and the time's."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    if isinstance(y, np.ndarray) and y.dtype.names:
        return [read_column(y[name], "y", n_rows) for name in _field_names(y.dtype, owner)]
    if isinstance(y, Mapping):
        _check_names(tuple(y), owner)
        return [read_column(y[name], "y", n_rows) for name in _FIELDS]
    source = open_source(y, "y")
    names = source.names or ()
    _check_names(names, owner)
    if source.shape[0] != n_rows:
        raise ValueError(f"Inconsistent numbers of samples: X has {n_rows} rows and y has {source.shape[0]}.")
    return [source.column(names.index(name)) for name in _FIELDS]


def _field_names(dtype: np.dtype, owner: str) -> tuple[str, ...]:
    """scikit-survival's fields have any names: the first is the event, as booleans."""
    names = dtype.names or ()
    if set(names) != set(_FIELDS) and len(names) == 2 and dtype[0].kind == "b":
        return names
    _check_names(names, owner)
    return _FIELDS


def _check_names(names: tuple[Any, ...], owner: str) -> None:
    if len(names) != 2 or set(names) != set(_FIELDS):
        found = f"has the columns {list(names)!s:.200}" if names else "has no column names"
        raise ValueError(
            f"{owner} needs y as two columns named 'event' and 'time', in a data frame or a dict, or as "
            f"scikit-survival's structured array. This y {found}."
        )
