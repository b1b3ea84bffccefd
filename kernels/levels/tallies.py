"""What a node's rows say about each level of a category, and how much of that chance would explain.

An *observation* is a row, or with groups all of one group's rows in one level. It is one piece of evidence
whatever its weight: a row that was drawn twice says nothing new.
"""

from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.gathers import add_to_quad
from fastforest.kernels.jit.lanes import HALF, add_quads, load_half, splat_half
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, count_from, higher, load, lower, splat, store, total, where
from fastforest.kernels.levels.numbering import LevelNumbers
from fastforest.kernels.search.grids import scale_for
from fastforest.kernels.search.squares import survey
from fastforest.kernels.search.state import Bag, Node, Shared
from fastforest.kernels.sorting import Sorter

# The parts of a level's quad. The first is its sum, if there is only one.
SUM, WEIGHT, SQUARED_WEIGHTS, ROWS = range(4)
_COPIED_LEVELS = 64


class Tallies(Struct):
    """A node's totals for each level of a category, where there is one sum: one output, or two classes."""

    bag: Bag
    node: Node
    targets: Any
    numbering: LevelNumbers
    quads: Pointer  # For each level, or each key in its column's range. Some may be empty.
    sums: Pointer  # Of weight x residual: `n_sums` for each, `step` apart.
    n_sums: int
    step: int
    residuals: Pointer  # For each output and position.
    means: Pointer  # The node's, of each sum.
    serial: int = variable()  # Of the node that these describe.
    squares: float = variable()  # The rows' weighted squared distance from the means.
    n_directions: float = variable(1.0)  # In how many independent ways the rows vary.

    has_many_sums = False

    @classmethod
    def allocate(cls, shared: Shared, **own_fields: Any) -> Self:
        room, targets = most_tallies(shared), shared.targets
        quads = scratch(4 * room + 12 * _COPIED_LEVELS)
        is_one = not cls.has_many_sums
        return cls(
            **shared.fields("bag", "node", "targets"),
            **own_fields,
            numbering=LevelNumbers.allocate(shared),
            quads=quads,
            sums=quads if is_one else scratch(room * targets.n_sums),
            n_sums=1 if is_one else targets.n_sums,
            step=4 if is_one else targets.n_sums,
            residuals=scratch(shared.bag.half * targets.n_outputs),
            means=scratch(targets.n_sums),
        )

    @inline
    def tally(self, entry: Record, keys: Pointer) -> int:
        """Turn a slot's keys into numbers of quads, and fill those. Returns how many there are."""
        node = self.node
        if self.serial != node.serial:
            self.serial = node.serial
            self.prepare()
        count, low = entry.high - entry.low + 1, entry.low
        if count > node.size:
            count = self.numbering.renumber(keys, node.size)
        elif low:
            for i in range(0, node.size, LANES):
                store(keys, i, load(keys, i) - low)
        self._fill_quads(keys, count)
        self.add_sums(keys, count)
        return count

    @inline
    def _fill_quads(self, keys: Pointer, count: int) -> None:
        """Add up the rows. Where many share a level, they take turns among copies so as not to wait."""
        size, weights, quads = self.node.size, self.bag.weights + self.node.start, self.quads
        step = 4 * count * ((count <= _COPIED_LEVELS) & (size >= 8 * count))
        for i in range(0, 4 * count + 3 * step, LANES):
            store(quads, i, splat(0.0))
        for i in range(0, size & -HALF, HALF):
            own = load_half(weights, i)
            add_quads(
                quads, step, keys + i, (own * load_half(self.residuals, i), own, own * own, splat_half(1.0))
            )
        for i in range(size & -HALF, size):
            add_to_quad(quads, keys[i], (weights[i] * self.residuals[i], weights[i], weights[i] ** 2, 1.0))
        for i in range(0, step, HALF):
            later = load_half(quads, 2 * step + i) + load_half(quads, 3 * step + i)
            store(quads, i, load_half(quads, i) + load_half(quads, step + i) + later)

    @helper
    def prepare(self) -> None:
        """Write the node's residuals. A subclass may take them from something other than the targets."""
        node, weight = self.node, self.node.weight
        mean, low, high = survey(self.bag, node)
        node.weight = weight  # The search may have rounded it.
        targets, scale, squares = self.bag.targets + node.start, scale_for(high - low), splat(0.0)
        for i in range(0, node.size, LANES):
            residuals = where(count_from(i) < node.size, (load(targets, i) - targets[0] - mean) * scale, 0.0)
            store(self.residuals, i, residuals)
            squares += load(self.bag.weights, node.start + i) * residuals * residuals
        self.squares = total(squares)

    @inline
    def add_sums(self, keys: Pointer, count: int) -> None:
        """Do nothing, as the quads already hold the only sum."""

    @inline
    def add_row(self, position: int, sums: Pointer) -> None:
        sums[0] += self.bag.weights[self.node.start + position] * self.residuals[position]

    @inline
    def spread_of(self, sums: Pointer, weight: float) -> float:
        """The weighted squared distance of some rows' means from the node's."""
        return sums[0] * sums[0] / weight


class ManyTallies(Tallies):
    """Tallies for several outputs, or for three or more classes."""

    has_many_sums = True

    @helper
    def prepare(self) -> None:
        node, targets, reach = self.node, self.targets, 0.0
        rows, weights = self.bag.rows + node.start, self.bag.weights + node.start
        for output in range(targets.n_outputs):
            origin = targets.amount(rows[0], output) * targets.has_unit
            for i in range(node.size):
                self.residuals[output * node.size + i] = residual = targets.amount(rows[i], output) - origin
                reach = higher(reach, abs(residual))
        scale, squares = 1.0 / higher(reach, 1e-300), 0.0
        for output in range(targets.n_outputs):
            for i in range(node.size):
                self.residuals[output * node.size + i] = residual = (
                    self.residuals[output * node.size + i] * scale
                )
                squares += weights[i] * residual * residual
        for place in range(self.n_sums):
            self.means[place] = 0.0
        for i in range(node.size):
            self.add_row(i, self.means)
        second = third = 0.0
        for place in range(self.n_sums):
            self.means[place] = mean = self.means[place] / node.weight
            second += mean * mean
            third += mean * mean * mean
        self.squares = squares - node.weight * second
        if targets.n_outputs == 1:  # From the covariance C of the classes' indicators: tr(C)² / tr(C²).
            directions = (1.0 - second) ** 2 / higher(second - 2.0 * third + second * second, 1e-300)
            self.n_directions = lower(higher(directions, 1.0), self.n_sums)

    @inline
    def add_sums(self, keys: Pointer, count: int) -> None:
        for i in range(count * self.n_sums):
            self.sums[i] = 0.0
        for i in range(self.node.size):
            self.add_row(i, self.sums + keys[i] * self.n_sums)

    @inline
    def add_row(self, position: int, sums: Pointer) -> None:
        row, weight = self.bag.rows[self.node.start + position], self.bag.weights[self.node.start + position]
        for output in range(self.targets.n_outputs):
            sums[self.targets.place(row, output)] += (
                weight * self.residuals[output * self.node.size + position]
            )

    @inline
    def spread_of(self, sums: Pointer, weight: float) -> float:
        spread = 0.0
        for place in range(self.n_sums):
            spread += (sums[place] - weight * self.means[place]) ** 2
        return spread / weight


def most_tallies(shared: Shared) -> int:
    """The room for tallies: the fewer of a node's rows and a column's levels, and a vector for clearing."""
    return min(shared.most_levels, shared.bag.half) + LANES


class RowObservations(Struct):
    @inline
    def count(self, tallies: Any, keys: Pointer, n_quads: int) -> tuple[int, float]:
        """Count the node's observations, and sum their weighted squared distances from its means."""
        return tallies.node.size, tallies.squares


class GroupObservations(Struct):
    groups: Pointer  # For each row of the table.
    sorter: Sorter  # The node's positions by group. Its own, as it lasts from column to column.
    node_groups: Pointer
    weights: Pointer  # These two are for each level, of the group in hand. They are zeros between groups.
    sums: Pointer
    serial: int = variable()

    @classmethod
    def allocate(cls, shared: Shared) -> Self:
        return cls(
            groups=shared.groups,
            sorter=Sorter.allocate(shared.bag.half),
            node_groups=scratch(shared.bag.half, np.int32),
            weights=scratch(most_tallies(shared)),
            sums=scratch(most_tallies(shared) * shared.targets.n_sums),
        )

    @helper
    def count(self, tallies: Any, keys: Pointer, n_quads: int) -> tuple[int, float]:
        """Count and sum as `RowObservations` does, by group, and put the squared weights in the quads."""
        node, order, ranks, n_sums = tallies.node, self.sorter.order, self.sorter.ranks, tallies.n_sums
        if self.serial != node.serial:
            self.serial = node.serial
            self._sort_by_group(tallies.bag.rows + node.start, node.size)
        for level in range(n_quads):
            tallies.quads[4 * level + SQUARED_WEIGHTS] = 0.0
        n_observations, squares, start = 0, 0.0, 0
        while start < node.size:
            end = start
            while end < node.size and ranks[end] == ranks[start]:
                self.weights[keys[order[end]]] += tallies.bag.weights[node.start + order[end]]
                tallies.add_row(order[end], self.sums + keys[order[end]] * n_sums)
                end += 1
            for i in range(start, end):
                level = keys[order[i]]
                if self.weights[level] > 0:
                    n_observations += 1
                    squares += tallies.spread_of(self.sums + level * n_sums, self.weights[level])
                    tallies.quads[4 * level + SQUARED_WEIGHTS] += self.weights[level] ** 2
                    self._clear(level, n_sums)
            start = end
        return n_observations, squares

    @inline
    def _clear(self, level: int, n_sums: int) -> None:
        self.weights[level] = 0.0
        for place in range(n_sums):
            self.sums[level * n_sums + place] = 0.0

    @inline
    def _sort_by_group(self, rows: Pointer, size: int) -> None:
        high = 0
        for i in range(size):
            self.node_groups[i] = self.groups[rows[i]]
            high = higher(high, self.node_groups[i])
        self.sorter.sort(self.node_groups, size, 0, high + 1)
