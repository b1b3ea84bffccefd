"""Which columns vary in a node: small nodes find them all, and large ones remember those that do not."""

from typing import Self

import numpy as np

from fastforest.kernels.growth.draws import UNLISTED, ColumnDraws
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, load, splat, store, where
from fastforest.kernels.search.state import Bag, Node
from fastforest.kernels.table.dense import DenseTable
from fastforest.kernels.table.sparse import SparseTable


class SurveyedColumns(Struct):
    """A test for a dense table's columns. After a *survey* of the node, it reads no row."""

    table: DenseTable
    bag: Bag
    row_words: Pointer  # The table by row, as int32.
    differences: Pointer  # The bits in which the surveyed rows differ: as int32, and the same as int64.
    long_differences: Pointer
    words: Pointer  # For each column, its int64 of a row, and its bits in that.
    masks: Pointer
    start: int = variable()
    size: int = variable()
    is_surveyed: bool = variable(False)

    @classmethod
    def allocate(cls, bag: Bag, table: DenseTable) -> Self:
        differences, row_bits = scratch(table.row_bytes // 4 + LANES, np.int32), table.fields["row_bit"]
        return cls(
            table=table,
            bag=bag,
            row_words=table.by_row.view(np.int32),
            differences=differences,
            long_differences=differences.view(np.int64),
            words=row_bits >> 6,
            masks=table.fields["mask"].astype(np.int64) << (row_bits & 63),
        )

    @inline
    def begin(self, start: int, size: int, surveys: bool) -> None:
        """Turn to a range of the bag. A survey is one XOR and one OR for each of its rows."""
        self.start, self.size, self.is_surveyed = start, size, surveys
        rows, n_words = self.bag.rows + start, self.table.row_bytes >> 2
        for word in range(0, n_words * surveys, LANES):
            first, differences = load(self.row_words, rows[0] * n_words + word), splat(np.int32(0))
            for i in range(1, size):
                differences = differences | (first ^ load(self.row_words, rows[i] * n_words + word))
            store(self.differences, word, differences)

    @inline
    def may_vary(self, column: int) -> bool:
        """Rule out only the columns that a survey found constant. Reading a slot tells of the others."""
        return not self.is_surveyed or self.long_differences[self.words[column]] & self.masks[column] != 0


class VaryingColumns(SurveyedColumns):
    @inline
    def may_vary(self, column: int) -> bool:
        """Tell for certain whether a column varies."""
        if self.is_surveyed:
            return self.long_differences[self.words[column]] & self.masks[column] != 0
        words, stride = self.table.row_words + self.words[column], self.table.row_bytes >> 3
        rows, i = self.bag.rows + self.start, self.size - 1
        while i > 0 and not (words[rows[i] * stride] ^ words[rows[0] * stride]) & self.masks[column]:
            i -= 1
        return i > 0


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
