"""Reading a few rows cell by cell, which spares the fixed cost of reading each column.

This is only a shortcut. A reader gives None for any cell that is not plainly of its column's kind or one of
its levels, and that column is then read in the general way, with the general way's errors and warnings.
"""

from collections.abc import Callable, Iterable, Sequence
from operator import call
from typing import Any

import numpy as np

from .columns import is_missing
from .numbers import EXACT_INTEGERS
from .schema import Schema

CellReader = Callable[[Any], float | None]

FEW_ROWS = 100  # Up to here, cells are quicker than columns.

_FLOATS = {float, np.float64, np.float32}
_INTEGERS = {int, bool, np.int64, np.int32, np.bool_}


def read_rows(
    rows: Iterable[Sequence[Any]], schema: Schema, read_column: Callable[[int], np.ndarray]
) -> np.ndarray:
    """The rows as a float64 matrix."""
    if (readers := schema.views.get("cell readers")) is None:
        readers = schema.views["cell readers"] = [_reader(schema, i) for i in range(schema.n_columns)]
    floats = [list(map(call, readers, row)) for row in rows]
    matrix = np.array(floats, np.float64)
    unread = {i for row in floats if None in row for i, cell in enumerate(row) if cell is None}
    for i in sorted(unread):
        matrix[:, i] = read_column(i)
    return matrix


def _reader(schema: Schema, column: int) -> CellReader:
    kind = schema.kind(column)
    if kind not in ("number", "boolean", "text"):
        return _read_missing
    if column not in schema.levels:
        return _read_number
    codes = schema.level_codes(column)

    def read_text(cell: Any) -> float | None:
        return codes.get(cell) if type(cell) is str or type(cell) is np.str_ else _read_missing(cell)

    def read_numeric_level(cell: Any) -> float | None:
        number = _read_number(cell)
        return number if number is None or number != number else codes.get(number)

    return read_text if kind == "text" else read_numeric_level


def _read_number(cell: Any) -> float | None:
    if type(cell) in _FLOATS or (type(cell) in _INTEGERS and -EXACT_INTEGERS <= cell <= EXACT_INTEGERS):
        return float(cell)
    return _read_missing(cell)


def _read_missing(cell: Any) -> float | None:
    return np.nan if is_missing(cell) else None
