"""Reading a node's keys from a sparse table, in time that follows the stored values.

A slot lists the stored values only, and after them one stand-in for all the node's zeros. Its second
half holds the position of each entry; the stand-in's is the node's size.
"""

from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, higher, lower, where

_SEARCH_COST = 8  # Stored values that can be scanned in the time of one binary search.
_LISTED_PER_DRAW = 40  # A node's values are listed if they are no more than so many for each drawn column.
_MOST_LISTED = 1 << 15
_LISTED = np.dtype([("next", "i8"), ("key", "i4"), ("position", "i4")])


class NodeColumns(Struct):
    """A small node's stored values, in a linked list for each column.

    Values are numbered on from node to node, so a number below `first` ends a list, and nothing is cleared.
    """

    heads: Pointer
    values: Pointer
    first: int = variable(1)
    count: int = variable()  # 0 if the node is not listed.

    @inline
    def clear(self) -> None:
        self.first += self.count
        self.count = 0

    @inline
    def add(self, column: int, key: int, position: int) -> None:
        value = self.values[self.count]
        value.next, value.key, value.position = self.heads[column], key, position
        self.heads[column] = self.first + self.count
        self.count += 1

    @inline
    def read(self, column: int, keys: Pointer, positions: Pointer) -> int:
        """Write a column's keys and positions, the last added first. Returns their number."""
        number, count = self.heads[column], 0
        while number >= self.first:
            value = self.values[number - self.first]
            number, keys[count], positions[count] = value.next, value.key, value.position
            count += 1
        return count


class SparseTable(Struct):
    """Stored values as ranks among those of the whole table. It is read as a `DenseTable` is."""

    column_starts: Pointer
    column_rows: Pointer
    column_keys: Pointer
    row_starts: Pointer
    row_columns: Pointer
    row_keys: Pointer
    zero_key: int
    row_length: float  # Stored values in the mean row.
    positions: Pointer  # Of each row of the node. Other rows keep what earlier nodes left.
    listed: NodeColumns

    is_sparse = True

    @classmethod
    def allocate(cls, **shared_fields: Any) -> Self:
        """Make one thread's reader, with scratch space of its own beside the arrays that threads share."""
        heads = scratch(len(shared_fields["column_starts"]), np.int64)
        return cls(
            **shared_fields,
            positions=scratch(len(shared_fields["row_starts"]), np.int32),
            listed=NodeColumns(heads=heads, values=scratch(_MOST_LISTED, _LISTED)),
        )

    @inline
    def stride(self, size: int) -> int:
        return 2 * ((size + 2 * LANES) & -(2 * LANES))

    @helper
    def enter(self, rows: Pointer, size: int, max_features: int) -> None:
        """Get ready to read a node's columns."""
        for i in range(size):
            self.positions[rows[i]] = i
        self.listed.clear()
        if size * self.row_length <= _LISTED_PER_DRAW * max_features:
            self._list_values(rows, size)

    @inline
    def _list_values(self, rows: Pointer, size: int) -> None:
        for i in range(size - 1, -1, -1):
            start, end = self.row_starts[rows[i]], self.row_starts[rows[i] + 1]
            if self.listed.count + end - start > _MOST_LISTED:
                self.listed.clear()
                return
            for stored in range(start, end):
                self.listed.add(self.row_columns[stored], self.row_keys[stored], i)

    @helper
    def read_keys(self, rows: Pointer, size: int, entry: Record, keys: Pointer) -> None:
        positions, count = keys + (self.stride(size) >> 1), 0
        start, end = self.column_starts[entry.column], self.column_starts[entry.column + 1]
        if self.listed.count:
            count = self.listed.read(entry.column, keys, positions)
        elif size * _SEARCH_COST < end - start:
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
def _find(rows: Pointer, start: int, end: int, row: int) -> int:
    """Find `row` in the ascending, non-empty rows[start:end] by binary search. Returns its place, or -1."""
    size = end - start
    while size > 1:
        start = where(rows[start + (size >> 1)] <= row, start + (size >> 1), start)
        size -= size >> 1
    return start if rows[start] == row else -1


@inline
def spread_keys(keys: Pointer, positions: Pointer, n_keys: int, size: int, spread: Pointer) -> None:
    """Write a slot's keys out by position."""
    for i in range(size):
        spread[i] = keys[n_keys - 1]
    for i in range(n_keys):
        spread[positions[i]] = keys[i]
