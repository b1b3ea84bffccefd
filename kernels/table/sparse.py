"""Reading a node's keys from a sparse table, in time that follows the stored values.

A slot lists the stored values only, and after them one stand-in for all the node's zeros. Its second
half holds the position of each entry; the stand-in's is the node's size.
"""

from typing import Any

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import LANES, higher, lower

_SEARCH_COST = 8  # Stored values that can be scanned in the time of one binary search.


class SparseTable(Struct):
    """Stored values as ranks among those of the whole table. Its methods are those of `DenseTable`."""

    column_starts: Pointer
    column_rows: Pointer
    column_keys: Pointer
    row_starts: Pointer
    row_columns: Pointer
    zero_key: int
    row_length: float  # Stored values in the mean row.
    positions: Pointer  # Of each row of the node. Other rows keep what earlier nodes left.

    is_sparse = True

    @inline
    def stride(self, size: int) -> int:
        return 2 * ((size + 2 * LANES) & -(2 * LANES))

    @helper
    def enter(self, rows: Pointer, size: int, draws: Any, n_constant: int) -> int:
        for i in range(size):
            self.positions[rows[i]] = i
        if size * self.row_length >= draws.n_columns - n_constant:
            return n_constant
        # Many of the other columns must be all zero here: set aside those that are not, and drop the rest.
        first_stored = draws.n_columns
        for i in range(size):
            for stored in range(self.row_starts[rows[i]], self.row_starts[rows[i] + 1]):
                place = draws.places[self.row_columns[stored]]
                if n_constant <= place < first_stored:
                    first_stored -= 1
                    draws.swap(place, first_stored)
        return first_stored

    @helper
    def read_keys(self, rows: Pointer, size: int, entry: Record, keys: Pointer) -> None:
        positions, count = keys + (self.stride(size) >> 1), 0
        start, end = self.column_starts[entry.column], self.column_starts[entry.column + 1]
        if size * _SEARCH_COST < end - start:
            for i in range(size):
                stored = _find(self.column_rows, start, end, rows[i])
                keys[count], positions[count] = self.column_keys[higher(stored, 0)], i
                count += stored >= 0
        else:
            for stored in range(start, end):
                row = self.column_rows[stored]
                position = lower(self.positions[row], size - 1)
                keys[count], positions[count] = self.column_keys[stored], position
                count += rows[position] == row
        if count < size:
            keys[count], positions[count] = self.zero_key, size
            count += 1
        low = high = keys[0]
        for i in range(count):
            low, high = lower(low, keys[i]), higher(high, keys[i])
        entry.size = count
        entry.low, entry.high = low, high

    @inline
    def key_at(self, row: int, column: int) -> int:
        start, end = self.column_starts[column], self.column_starts[column + 1]
        stored = _find(self.column_rows, start, end, row)
        return self.zero_key if stored < 0 else self.column_keys[stored]


@inline
def _find(rows: Pointer, start: int, end: int, row: int) -> int:
    """Where the ascending, non-empty rows[start:end] hold `row`, or -1."""
    size = end - start
    while size > 1:
        start += (size >> 1) * (rows[start + (size >> 1)] <= row)
        size -= size >> 1
    return start if rows[start] == row else -1


@inline
def spread_keys(keys: Pointer, positions: Pointer, n_keys: int, size: int, spread: Pointer) -> None:
    """Write a slot's keys out by position."""
    for i in range(size):
        spread[i] = keys[n_keys - 1]
    for i in range(n_keys):
        spread[positions[i]] = keys[i]
