"""Which columns vary in a node: small nodes find them all, and large ones remember those that do not."""

from typing import Self

import numpy as np

from fastforest.kernels.growth.draws import MARKED, UNLISTED, ColumnDraws
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.gathers import gather_words
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, load, splat, store, where
from fastforest.kernels.search.state import Bag, Node
from fastforest.kernels.table.dense import DenseTable
from fastforest.kernels.table.sparse import SparseTable


class VaryingColumns(Struct):
    """One pass that marks all varying columns: those with a bit that differs between two packed rows."""

    bag: Bag
    node: Node
    marks: Pointer
    n_columns: int
    row_words: Pointer  # The table by row, as int32.
    n_words: int
    differences: Pointer  # The bits of a row that vary: as int32, and the same as bytes.
    different_bytes: Pointer
    offsets: Pointer  # For each column, its first byte in a row and its bits from there on.
    masks: Pointer

    @classmethod
    def allocate(cls, bag: Bag, table: DenseTable, draws: ColumnDraws) -> Self:
        n_columns, n_words = len(table.fields), table.row_bytes // 4
        differences, (offsets, masks) = (
            scratch(n_words + LANES, np.int32),
            np.zeros((2, n_columns + LANES), np.int32),
        )
        offsets[:n_columns] = table.fields["row_bit"] >> 3
        masks[:n_columns] = table.fields["mask"] << (table.fields["row_bit"] & 7)
        return cls(
            bag=bag,
            node=draws.node,
            marks=draws.shuffle.marks,
            n_columns=n_columns,
            row_words=table.by_row.view(np.int32),
            n_words=n_words,
            differences=differences,
            different_bytes=differences.view(np.uint8),
            offsets=offsets,
            masks=masks,
        )

    @kernel
    def mark_columns(self) -> int:
        rows = self.bag.rows + self.node.start
        for word in range(0, self.n_words, LANES):
            first, differences = load(self.row_words, rows[0] * self.n_words + word), splat(np.int32(0))
            for i in range(1, self.node.size):
                differences = differences | (first ^ load(self.row_words, rows[i] * self.n_words + word))
            store(self.differences, word, differences)
        for column in range(0, self.n_columns, LANES):
            bits = gather_words(self.different_bytes, 1, self.offsets, column) & load(self.masks, column)
            store(self.marks, column, where(bits != 0, splat(np.int32(1)), 0))
        return MARKED


class StoredColumns(Struct):
    """A list of the sparse columns that have a stored value in the node, as only those can vary."""

    table: SparseTable
    bag: Bag
    node: Node
    draws: ColumnDraws
    marks: Pointer  # For each column, the last list that it was in.
    n_lists: int = variable()

    @kernel
    def list_columns(self) -> int:
        """Enter the node, and list the columns that may vary, unless it has so many values that most do."""
        table, shuffle, rows, size = (
            self.table,
            self.draws.shuffle,
            self.bag.rows + self.node.start,
            self.node.size,
        )
        table.enter(rows, size, self.draws.max_features)
        if size * table.row_length >= shuffle.n_columns:
            return UNLISTED
        self.n_lists += 1
        count = 0
        for i in range(size):
            for stored in range(table.row_starts[rows[i]], table.row_starts[rows[i] + 1]):
                shuffle.listed[count] = column = table.row_columns[stored]
                count += self.marks[column] != self.n_lists
                self.marks[column] = self.n_lists
        return count


class KnownConstants(Struct):
    """For each column, the last range of the bag in which it proved constant. Any part of that is too."""

    bag: Bag
    node: Node
    ranges: Pointer
    origin: int = 0  # Places count on from one filling of the bag to the next, so nothing is cleared.

    def forget(self) -> None:
        self.origin += self.bag.half

    @inline
    def _start(self) -> int:
        return self.origin + self.node.start - where(self.node.start < self.bag.half, 0, self.bag.half)

    @inline
    def has(self, column: int) -> bool:
        start = self._start()
        return (self.ranges[2 * column] <= start) & (start + self.node.size <= self.ranges[2 * column + 1])

    @inline
    def add(self, column: int) -> None:
        self.ranges[2 * column], self.ranges[2 * column + 1] = self._start(), self._start() + self.node.size
