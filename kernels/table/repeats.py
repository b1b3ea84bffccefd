"""Finding equal rows by their hashes, which are the same for float32 and float64, dense and sparse."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.jit.vectors import where

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


@inline
def _value_hash(value: float, column: int) -> Any:
    """Mix a value with its column as SplitMix64 does. A zero gives 0, as a sparse table has none to add."""
    bits: Any = np.float64(where(value == value, value, np.nan)).view(np.uint64) + np.uint64(column) * _STEP
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST_MIX
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND_MIX
    return (bits ^ bits >> np.uint64(31)) * np.uint64(value != 0)


@kernel
def add_dense_hashes(X: Any, first_column: int, hashes: Any) -> None:
    """Add the hashes of each row's values to its own. The columns are counted from `first_column`."""
    n_columns, out = X.shape[1], pointers(hashes)
    for row in range(len(hashes)):
        values, total = pointers(X) + row * n_columns, np.uint64(0)
        for column in range(n_columns):
            total += _value_hash(values[column], first_column + column)
        out[row] += total


@kernel
def add_sparse_hashes(values: Any, rows: Any, columns: Any, hashes: Any) -> None:
    """Add the hash of each stored value to its row's."""
    for stored in range(len(values)):
        hashes[rows[stored]] += _value_hash(values[stored], columns[stored])


@kernel
def match_hashes(hashes: Any, rows: Any, slots: Any, firsts: Any, sizes: Any) -> None:
    """Note for some ascending rows the first row with the same hash, and count them in its size.

    `slots` is a hash table with linear probing: 1 + a row, or 0. Its length is a power of two above the rows.
    """
    of_row, table, mask = pointers(hashes), pointers(slots), len(slots) - 1
    for place in range(len(rows)):
        row = pointers(rows)[place]
        slot = np.int64(of_row[row] >> np.uint64(16)) & mask
        while table[slot] != 0 and of_row[table[slot] - 1] != of_row[row]:
            slot = (slot + 1) & mask
        if table[slot] == 0:
            table[slot] = row + 1
        pointers(firsts)[row] = table[slot] - 1
        pointers(sizes)[table[slot] - 1] += 1
