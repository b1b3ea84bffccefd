"""Narrow rows that travel with their node, so that reading a column is one pass with no look-up.

A *strand* is one int32 of each of a node's packed rows. They are copied from the table when a branch is
small enough for the *window*, and each split below moves them as it moves the bag.
"""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.permutes import count_bits, to_front, transpose, true_bits
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.prefetch import prefetch
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    any_bits,
    count_from,
    higher,
    highest,
    load,
    lower,
    lowest,
    splat,
    store,
    where,
)
from fastforest.kernels.search.lanes import MOST_LANE_ROWS
from fastforest.kernels.search.state import Bag, Node, Shared
from fastforest.kernels.table.dense import DenseTable

WINDOW_BYTES = 3 << 20
_STRANDS_A_DRAW = 3  # Moving more costs as much as looking up the drawn columns.
LEAST_ROWS = 72  # From here on, a node leaves a vector's room before the next: see `_place`.
_ROWS_AHEAD = 32


class Strands(Struct):
    """Each strand has two halves, as the bag has, and then room for a child that is too small to keep it."""

    table: DenseTable
    bag: Bag
    node: Node
    row_words: Pointer  # The table by row, as int32.
    words: Pointer
    block: Pointer  # Room for LANES vectors.
    n_strands: int
    half: int
    stride: int  # From one strand to the next.
    most_rows: int
    least_rows: int = LEAST_ROWS
    first: int = variable()  # The window's range of the bag's first half.
    end: int = variable()
    serial: int = variable(-1)  # Of the last node that had its rows here, and where they begin.
    start: int = variable()

    @classmethod
    def allocate(cls, shared: Shared, n_drawn: int, most_bytes: int) -> Self:
        fields, n_strands, most_rows = shared.table.fields, 0, 0
        if shared.table.row_bytes:
            n_strands = max((int(fields["row_bit"][-1]) + int(fields["mask"][-1]).bit_length() + 31) >> 5, 2)
            most_rows = min(min(WINDOW_BYTES, most_bytes) // (10 * n_strands), shared.bag.half)
            most_rows *= n_strands <= _STRANDS_A_DRAW * n_drawn
        half = most_rows + (most_rows >> 2) + 2 * LANES & -LANES
        # An odd number of cache lines, so that the strands do not compete for the same ones.
        stride = (2 * half + MOST_LANE_ROWS + 4 * LANES & -2 * LANES | 2 * LANES) * (most_rows > 0)
        return cls(
            **shared.fields("table", "bag", "node"),
            row_words=shared.table.by_row.view(np.int32),
            words=scratch(n_strands * stride, np.int32),
            block=scratch(LANES * LANES, np.int32),
            n_strands=n_strands,
            half=half,
            stride=stride,
            most_rows=most_rows,
        )

    def forget(self) -> None:
        self.end = 0

    @inline
    def holds_node(self) -> bool:
        return self.serial == self.node.serial

    @inline
    def _place(self, start: int) -> int:
        """Find where the rows from a place in the bag on begin in a strand."""
        is_second = start >= self.bag.half
        offset = start - is_second * self.bag.half - self.first
        return is_second * self.half + (offset + (offset >> 2) & -LANES)

    @kernel
    def enter(self) -> None:
        """Find the node's rows in the window, or make it the node's own, if it has the size."""
        node = self.node
        if not self.least_rows <= node.size <= self.most_rows:
            return
        first = node.start - (node.start >= self.bag.half) * self.bag.half
        is_inside = (self.first <= first) & (first + node.size <= self.end)
        if not is_inside:
            self.first, self.end = first, first + node.size
        self.serial, self.start = node.serial, self._place(node.start)
        if not is_inside:
            self._copy_rows()

    @inline
    def _copy_rows(self) -> None:
        rows, n_words, size = self.bag.rows + self.node.start, self.table.row_bytes >> 2, self.node.size
        for i in range(0, size, LANES):
            for ahead in range(lower(i + _ROWS_AHEAD, size), lower(i + _ROWS_AHEAD + LANES, size)):
                prefetch(self.row_words, rows[ahead] * n_words)
                prefetch(self.row_words, rows[ahead] * n_words + n_words - 1)
            for first in range(0, self.n_strands, LANES):
                transpose(self.row_words + first, rows + i, n_words, self.block)
                for strand in range(first, lower(first + LANES, self.n_strands)):
                    own = load(self.block, LANES * (strand - first))
                    store(self.words, strand * self.stride + self.start + i, own)

    @inline
    def read_keys(self, entry: Record, keys: Pointer) -> None:
        """Fill a slot as `DenseTable.read_keys` does."""
        field, size = self.table.fields[entry.column], self.node.size
        words, shift = self.words + ((field.row_bit >> 5) * self.stride + self.start), field.row_bit & 31
        mask, last = field.mask, (size - 1) & -LANES
        is_divided = mask << shift >> 32 != 0
        low, high = splat(np.int32(2**31 - 1)), splat(np.int32(0))
        for i in range(0, last, LANES):
            ranks = self._keys(words, i, shift, is_divided) & mask
            store(keys, i, ranks)
            low, high = lower(low, ranks), higher(high, ranks)
        ranks, inside = self._keys(words, last, shift, is_divided) & mask, count_from(last) < size
        store(keys, last, ranks)
        entry.size = size
        entry.low = lowest(where(inside, lower(low, ranks), low))
        entry.high = highest(where(inside, higher(high, ranks), high))

    @inline
    def _keys(self, words: Pointer, i: int, shift: int, is_divided: bool) -> Vector:
        """Shift some keys down. Their bits may go on into the next strand."""
        if is_divided:
            return load(words, i) >> shift | load(words, self.stride + i) << 32 - shift
        return load(words, i) >> shift

    @inline
    def survey(self, differences: Pointer) -> None:
        """Find the bits of each strand in which the node's rows differ."""
        size = self.node.size
        for strand in range(self.n_strands):
            words = self.words + (strand * self.stride + self.start)
            bits = load(words, size - LANES) ^ words[0]
            for i in range(0, size - LANES, LANES):
                bits = bits | (load(words, i) ^ words[0])
            differences[strand] = any_bits(bits)

    @inline
    def divide(self, keys: Pointer, cut: int, child_start: int, left_size: int) -> None:
        """Move the node's rows to its children, which begin at a place in the bag."""
        right_size = self.node.size - left_size
        if higher(left_size, right_size) < self.least_rows:
            return
        left = where(left_size < self.least_rows, 2 * self.half, self._place(child_start))
        right = where(right_size < self.least_rows, 2 * self.half, self._place(child_start + left_size))
        n_left = self.n_strands
        while n_left:
            count = where((n_left == 2) | (n_left == 4), 2, 3)
            n_left -= count
            if count == 2:  # With a constant count, the inner loop is unrolled.
                self._move(self.words + n_left * self.stride, 2, keys, cut, left, right)
            else:
                self._move(self.words + n_left * self.stride, 3, keys, cut, left, right)

    @inline
    def _move(self, words: Pointer, count: int, keys: Pointer, cut: int, left: int, right: int) -> None:
        start = self.start
        for i in range(0, self.node.size, LANES):
            rights = true_bits(load(keys, i) > cut)
            for strand in range(count):
                own = words + strand * self.stride
                rows = load(own, start + i)
                store(own, left, to_front(rows, rights ^ 255))
                store(own, right, to_front(rows, rights))
            left, right = left + LANES - count_bits(rights), right + count_bits(rights)
