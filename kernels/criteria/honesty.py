"""Honest trees: one part of a bag chooses the splits, and the other is sent down them to fill the leaves."""

import math
from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel, wide
from fastforest.kernels.jit.lanes import list_true
from fastforest.kernels.jit.pointers import Pointer, Record, pointers
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import LANES, count_from, higher, load, lower, splat, store, where
from fastforest.kernels.random import uniform
from fastforest.kernels.search.state import Bag, Slots
from fastforest.kernels.table.sparse import spread_keys
from fastforest.kernels.table.values import RankValues
from fastforest.kernels.trees.grown import GrownTree
from fastforest.kernels.trees.traversal import is_listed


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
    missing_keys: Pointer
    order: Pointer  # Room for a node's positions.
    numbers: Pointer  # Each node's, once the empty ones are gone.

    @kernel
    def refill(self, roots: Any, splits: Any, levels: Any, counts: Any, weights: Any, targets: Any) -> None:
        """Send each tree's row of `counts` down its `splits`, and drop the nodes that no row reaches.

        `roots` has each tree's first node and then the end. It is changed to their new numbers.
        """
        nodes, root_of, start = self.tree.nodes, pointers(roots), 0
        for number in range(self.tree.n_nodes):
            nodes[number].size = 0
        for tree in range(len(counts)):
            root, own_counts = nodes[root_of[tree]], pointers(counts) + tree * len(targets)
            root.start, root.size = start, self.bag.list_drawn(start, own_counts, weights, len(targets))
            start += root.size
            for number in range(root_of[tree], root_of[tree + 1]):
                if nodes[number].size:
                    self._pass_down(number, pointers(splits), pointers(levels))
                if nodes[number].child == 0:
                    self._fill_leaf(nodes[number], own_counts, weights, pointers(targets))
        self._drop_empty_nodes()
        for tree in range(len(roots)):
            root_of[tree] = self.numbers[root_of[tree]]

    @inline
    def _fill_leaf(self, leaf: Record, counts: Pointer, weights: Any, targets: Pointer) -> None:
        """Give a leaf's rows their weights and targets, which did not travel with them."""
        for place in range(leaf.start, leaf.start + leaf.size):
            row = self.bag.rows[place]
            self.bag.weights[place] = counts[row] * (pointers(weights)[row] if len(weights) else 1.0)
            self.bag.targets[place] = targets[row]

    @helper
    def _pass_down(self, number: int, splits: Pointer, levels: Pointer) -> None:
        """Divide a node's rows between its children. A split with an empty child gives way to the other."""
        nodes, source = self.tree.nodes, number
        start, size = wide(nodes[number].start), wide(nodes[number].size)
        target = self.bag.other_half(start)
        while splits[source].child:
            split = splits[source]
            n_left = self._divide(split, levels, self.bag.rows + start, size, self.bag.rows + target)
            if 0 < n_left < size:
                left, right = nodes[split.child], nodes[split.child + 1]
                left.start, left.size = target, n_left
                right.start, right.size = target + n_left, size - n_left
                break
            source = split.child + (n_left == 0)
        if source != number:
            nodes[number] = nodes[source]
        node = nodes[number]
        node.start, node.size, node.threshold = start, size, splits[source].threshold

    @inline
    def _divide(self, split: Record, levels: Pointer, rows: Pointer, size: int, divided: Pointer) -> int:
        """Copy some rows to `divided`, with those that go left first. Returns the number of those."""
        sides, n_left = self._find_sides(split, levels, self._read_keys(split.column, rows, size), size), 0
        for i in range(0, size, LANES):
            n_left = list_true(self.order, n_left, (load(sides, i) == 0) & (count_from(i) < size), i)
        if 0 < n_left < size:
            end = n_left
            for i in range(0, size, LANES):
                end = list_true(self.order, end, (load(sides, i) != 0) & (count_from(i) < size), i)
            for i in range(size):
                divided[i] = rows[self.order[i]]
        return n_left

    @inline
    def _find_sides(self, split: Record, levels: Pointer, keys: Pointer, size: int) -> Pointer:
        """Replace each key by 1 if its row goes right, and otherwise by 0."""
        column, threshold, missing_right = wide(split.column), split.threshold, split.missing_right
        missing = self.missing_keys[column]
        if math.isnan(threshold):
            for i in range(size):
                keys[i] = where(keys[i] == missing, missing_right, 1 - is_listed(levels, split, keys[i]))
        else:
            cut = self.values.last_at_most(column, threshold)
            for i in range(0, size, LANES):
                sides = where(load(keys, i) > cut, splat(np.int32(1)), 0)
                store(keys, i, where(load(keys, i) == missing, missing_right, sides))
        return keys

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
