"""A checksum of a table's values that is the same for float32 and float64, dense and sparse."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.jit.vectors import where

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX = np.uint64(0xBF58476D1CE4E5B9)


@inline
def _cell_hash(value: float, place: int) -> Any:
    bits: Any = np.float64(where(value == value, value, np.nan)).view(np.uint64) + np.uint64(place) * _STEP
    bits = (bits ^ bits >> np.uint64(32)) * _MIX
    return (bits ^ bits >> np.uint64(29)) * np.uint64(value != 0)


@kernel
def dense_checksum(X: Any, first: int, end: int) -> int:
    """Compute the checksum of rows first..end. Those of several ranges add up, modulo 2**64."""
    cells, checksum = pointers(X), np.uint64(0)
    for place in range(first * X.shape[1], end * X.shape[1]):
        checksum += _cell_hash(cells[place], place)
    return checksum  # type: ignore[return-value]


@kernel
def column_checksum(values: Any, column: int, n_columns: int) -> int:
    """Compute one column's part of `dense_checksum`."""
    cells, checksum = pointers(values), np.uint64(0)
    for row in range(len(values)):
        checksum += _cell_hash(cells[row], row * n_columns + column)
    return checksum  # type: ignore[return-value]


@kernel
def sparse_checksum(values: Any, places: Any) -> int:
    """Compute the checksum of stored values. `places` holds row x columns + column for each."""
    checksum = np.uint64(0)
    for stored in range(len(values)):
        checksum += _cell_hash(values[stored], places[stored])
    return checksum  # type: ignore[return-value]
