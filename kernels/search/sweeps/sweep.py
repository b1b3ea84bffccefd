"""The general search: sort a slot, then sweep it from each end.

It serves what the search by buckets does not: absolute error, misclassification, most sparse tables, and
weights too far apart to share one grid.
"""

from typing import Any

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import higher
from fastforest.kernels.search.monotonic import Monotonic
from fastforest.kernels.search.state import NO_SCORE, Bag, BestCut, Node, Search, Shared, Slots
from fastforest.kernels.sorting import Sorter
from fastforest.kernels.table.sparse import spread_keys


class Sweep(Struct):
    side: Any
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    sorter: Sorter
    is_sparse: bool
    lists_zeros: bool  # Whether a sparse column's zeros are swept one by one, and not as one entry.
    monotonic: Monotonic
    scores: Pointer  # For each cut, and what its right side predicts.
    right_values: Pointer
    zeros_weight: float = variable()

    @classmethod
    def search(cls, shared: Shared, side: Any) -> Search:
        sweep = cls(
            **shared.fields("bag", "node", "slots", "best", "sorter", "is_sparse"),
            side=side,
            lists_zeros=shared.is_sparse and (shared.has_wide_weights or not side.subtracts_zeros),
            monotonic=Monotonic.allocate(shared),
            scores=scratch(shared.bag.half),
            right_values=scratch(shared.bag.half),
        )
        return sweep.monotonic.constrain(Search(sweep.prepare, sweep.search_slots), sweep)

    @kernel
    def prepare(self) -> bool:
        node, y, n_outputs = self.node, self.side.targets.y, self.side.targets.n_outputs
        rows, weights = self.bag.rows + node.start, self.bag.weights + node.start
        weight, heaviest, varies = 0.0, 0, False
        for i in range(node.size):
            weight += weights[i]
            if weights[i] > weights[heaviest]:
                heaviest = i
            for output in range(n_outputs):
                varies |= y[rows[i] * n_outputs + output] != y[rows[0] * n_outputs + output]
        if not varies:
            return False
        node.weight = weight
        self.best.tolerance = self.side.prepare(rows[heaviest])
        self.best.unit = self.side.unit / n_outputs
        return self.best.tolerance > NO_SCORE

    @kernel
    def search_slots(self, n_slots: int) -> None:
        best = self.best
        for slot in range(n_slots):
            entry, count = self.slots.entries[slot], self._sort(slot)
            direction = self.monotonic.direction(entry)
            self._score_right_sides(count, direction)
            top = self._add_left_sides(count, direction)
            if best.may_lose_to(top, slot):
                best.offer(top, slot, entry.low + self.sorter.ranks[best.first_tied(self.scores, top)])

    @inline
    def _sort(self, slot: int) -> int:
        """Leave a slot's positions in the sorter, by key. Returns their number."""
        slots, size, order = self.slots, self.node.size, self.sorter.order
        entry, keys = slots.entries[slot], slots.keys_of(slot)
        positions, count = keys + (slots.stride >> 1), entry.size
        if self.lists_zeros:
            spread = slots.keys + slots.spare_start
            spread_keys(keys, positions, count, size, spread)
            keys, count = spread, size
        self.sorter.sort(keys, count, entry.low, entry.high)
        if self.is_sparse and not self.lists_zeros:
            for i in range(count):
                order[i] = positions[order[i]]
            if positions[count - 1] == size:
                self._sum_zeros(positions, count - 1)
        return count

    @inline
    def _sum_zeros(self, positions: Pointer, n_stored: int) -> None:
        self.side.clear()
        self.zeros_weight = self.node.weight
        for i in range(n_stored):
            self.zeros_weight -= self.side.add_row(positions[i])
        self.side.note_zeros(n_stored)

    @inline
    def _add_entry(self, place: int, count: int) -> tuple[int, float]:
        """Give the side a sorted entry: a row, or all the zeros. Returns its rows and weight."""
        position = self.sorter.order[place]
        if position < self.node.size:
            return 1, self.side.add_row(position)
        self.side.add_zeros()
        return self.node.size - count + 1, self.zeros_weight

    @helper
    def _score_right_sides(self, count: int, direction: int) -> None:
        """Write the right side's score for the cut after each sorted entry."""
        node, ranks, n_rows, weight = self.node, self.sorter.ranks, 0, 0.0
        self.side.clear()
        for cut in range(count - 2, -1, -1):
            entry_rows, entry_weight = self._add_entry(cut + 1, count)
            n_rows += entry_rows
            weight += entry_weight
            score = NO_SCORE
            if (ranks[cut] != ranks[cut + 1]) & (n_rows >= node.min_rows) & (weight >= node.min_weight):
                score = self.side.score(weight)
                if direction:
                    self.right_values[cut] = self.side.prediction(weight)
            self.scores[cut] = score

    @helper
    def _add_left_sides(self, count: int, direction: int) -> float:
        """Complete each cut's score, and return the top."""
        node, n_rows, weight, top = self.node, 0, 0.0, NO_SCORE
        self.side.clear()
        for cut in range(count - 1):
            entry_rows, entry_weight = self._add_entry(cut, count)
            n_rows += entry_rows
            weight += entry_weight
            score = NO_SCORE
            if (self.scores[cut] > NO_SCORE) & (n_rows >= node.min_rows) & (weight >= node.min_weight):
                score = self.scores[cut] + self.side.score(weight)
                if direction:
                    value = self.side.prediction(weight)
                    if not self.monotonic.allows(direction, value, self.right_values[cut]):
                        score = NO_SCORE
            self.scores[cut] = score
            top = higher(top, score)
        return top

    @kernel
    def bound_children(self, column: int) -> None:
        self.monotonic.bound_children(column, self._predict_side(False), self._predict_side(True))

    @helper
    def _predict_side(self, is_right: bool) -> float:
        keys, weight = self.slots.keys + self.best.keys, 0.0
        self.side.clear()
        for position in range(self.node.size):
            if (keys[position] > self.best.cut) == is_right:
                weight += self.side.add_row(position)
        return self.side.prediction(weight)
