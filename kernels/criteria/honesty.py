"""Honest trees: one part of a bag chooses the splits, and the other is sent down them to fill the leaves."""

import math
from typing import Any

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record, pointers
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import higher, lower, where
from fastforest.kernels.random import uniform
from fastforest.kernels.search.state import Bag, Slots
from fastforest.kernels.table.sparse import spread_keys
from fastforest.kernels.table.values import RankValues
from fastforest.kernels.trees.grown import GrownTree
from fastforest.kernels.trees.traversal import split_sends_right


@kernel
def keep_part(seeds: Any, fraction: float, keeps_first: bool, counts: Any) -> None:
    """Divide the drawn units of each row of `counts` in two by selection sampling, and clear one part.

    The first part has `fraction` of them. The second is never empty, nor is the first if there are two units.
    """
    n_units = counts.shape[1]
    for bag in range(len(seeds)):
        seed, count, n_left = pointers(seeds)[bag], pointers(counts) + bag * n_units, 0
        for unit in range(n_units):
            n_left += count[unit] > 0
        n_wanted = lower(higher(int(fraction * n_left + 0.5), 1), n_left - 1)
        for unit in range(n_units):
            is_drawn = count[unit] > 0
            is_first = is_drawn & (int(uniform(seed, unit) * n_left) < n_wanted)
            n_left -= is_drawn
            n_wanted -= is_first
            count[unit] *= is_first == keeps_first


class Refiller(Struct):
    """The step that leaves grown trees as if they had been grown on other rows."""

    tree: GrownTree
    bag: Bag
    slots: Slots  # Only as room for keys.
    table: Any
    values: RankValues
    is_category: Pointer
    missing_keys: Pointer
    numbers: Pointer  # Each node's, once the empty ones are gone.

    @kernel
    def refill(self, roots: Any, splits: Any, levels: Any, counts: Any, weights: Any, targets: Any) -> None:
        """Send each tree's row of `counts` down its `splits`, and drop the nodes that no row reaches.

        `roots` has each tree's first node and then the end. It is changed to their new numbers.
        """
        nodes, start = self.tree.nodes, 0
        for number in range(self.tree.n_nodes):
            nodes[number].size = 0
        for tree in range(len(counts)):
            root = nodes[pointers(roots)[tree]]
            root.start = start
            root.size = self._list_rows(start, pointers(counts) + tree * len(targets), weights, targets)
            start += root.size
        for number in range(self.tree.n_nodes):
            if nodes[number].size:
                self._pass_down(number, pointers(splits), pointers(levels))
        self._drop_empty_nodes()
        for tree in range(len(roots)):
            pointers(roots)[tree] = self.numbers[pointers(roots)[tree]]

    @inline
    def _list_rows(self, start: int, counts: Pointer, weights: Any, targets: Any) -> int:
        """Put the drawn rows of positive weight in the bag from `start` on, and return their number."""
        bag, end = self.bag, start
        for row in range(len(targets)):
            weight = counts[row] * (pointers(weights)[row] if len(weights) else 1.0)
            bag.rows[end], bag.weights[end], bag.targets[end] = row, weight, pointers(targets)[row]
            end += weight > 0
        return end - start

    @helper
    def _pass_down(self, number: int, splits: Pointer, levels: Pointer) -> None:
        """Divide a node's rows between its children. A split with an empty child gives way to the other."""
        nodes, source = self.tree.nodes, number
        start, size = nodes[number].start + 0, nodes[number].size + 0
        target = where(start < self.bag.half, start + self.bag.half, start - self.bag.half)
        while splits[source].child:
            split = splits[source]
            n_left = self._divide(split, levels, start, size, target)
            if 0 < n_left < size:
                left, right = nodes[split.child], nodes[split.child + 1]
                left.start, left.size, right.start, right.size = (
                    target,
                    n_left,
                    target + n_left,
                    size - n_left,
                )
                break
            source = split.child + (n_left == 0)
        nodes[number] = nodes[source]
        node = nodes[number]
        node.start, node.size, node.threshold = start, size, splits[source].threshold

    @inline
    def _divide(self, split: Record, levels: Pointer, start: int, size: int, target: int) -> int:
        """Copy a range of the bag to `target`, with the rows that go left first. Returns their number."""
        column, left, right = split.column, target, target + size - 1
        keys, missing = self._read_keys(column, self.bag.rows + start, size), self.missing_keys[column]
        for i in range(size):
            value = math.nan
            if keys[i] != missing:
                value = float(keys[i]) if self.is_category[column] else self.values.at(column, keys[i])
            goes_right = split_sends_right(split, levels, value)
            self.bag.move(start + i, where(goes_right != 0, right, left))
            left += 1 - goes_right
            right -= goes_right
        return left - target

    @inline
    def _read_keys(self, column: int, rows: Pointer, size: int) -> Pointer:
        entry = self.slots.entries[0]
        entry.column = column
        self.table.read_keys(rows, size, entry, self.slots.keys)
        return self.slots.keys

    @inline
    def _drop_empty_nodes(self) -> None:
        nodes, n_nodes, n_kept = self.tree.nodes, self.tree.n_nodes, 0
        for number in range(n_nodes):
            self.numbers[number] = n_kept
            n_kept += nodes[number].size > 0
        self.numbers[n_nodes] = self.tree.n_nodes = n_kept
        for number in range(n_nodes):
            if nodes[number].size:
                nodes[number].child = self.numbers[nodes[number].child]
                nodes[self.numbers[number]] = nodes[number]


class SparseRefiller(Refiller):
    @inline
    def _read_keys(self, column: int, rows: Pointer, size: int) -> Pointer:
        entry, keys, spread = self.slots.entries[0], self.slots.keys, self.slots.keys + self.slots.spare_start
        entry.column = column
        self.table.enter(rows, size, 1)
        self.table.read_keys(rows, size, entry, keys)
        spread_keys(keys, keys + (self.table.stride(size) >> 1), entry.size, size, spread)
        return spread
