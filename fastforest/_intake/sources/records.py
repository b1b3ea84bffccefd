"""A row as a dict, or rows as a list of dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..columns import Column, from_objects
from ..schema import NAMES_SHOWN
from .source import Source


def are_records(data: Any) -> bool:
    return isinstance(data, Mapping) or (
        isinstance(data, list | tuple) and len(data) > 0 and isinstance(data[0], Mapping)
    )


def open_records(data: Any, argument: str, names: tuple[str, ...] | None) -> Source:
    """Open dicts as rows of the values under `names`. Other keys are ignored."""
    if names is None:
        raise ValueError(
            f"{argument} is a dict or a list of dicts, which is taken only as the rows to predict, by a "
            "model that was fitted with column names. Pass a data frame or an array."
        )
    records = [data] if isinstance(data, Mapping) else data
    rows = [_cells(record, names, number) for number, record in enumerate(records)]

    def column(i: int) -> Column:
        cells = np.fromiter((row[i] for row in rows), object, len(rows))
        if isinstance(cells[0], list | np.ndarray):
            raise ValueError(
                f"{argument} has several values under {names[i]!r}, but a dict is one row. "
                "For several rows, pass a list of dicts or a data frame."
            )
        return from_objects(cells)

    return Source((len(rows), len(names)), column, rows=lambda: rows, names=names, is_frame=True)


def _cells(record: Any, names: tuple[str, ...], number: int) -> Sequence[Any]:
    if type(record) is not dict:
        if not isinstance(record, Mapping):
            raise ValueError(f"Row {number} is a {type(record).__name__}, but the first row is a dict.")
        record = dict(record)  # A defaultdict would make up the absent keys.
    try:
        return [record[name] for name in names]
    except KeyError:
        absent = [name for name in names if name not in record]
    shown = ", ".join(map(repr, absent[:NAMES_SHOWN]))
    more = f" and {len(absent) - NAMES_SHOWN:,} more" if len(absent) > NAMES_SHOWN else ""
    raise ValueError(
        f"Row {number} lacks {shown}{more}, which the model needs. Give None for a missing value."
    )
