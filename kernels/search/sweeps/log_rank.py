"""The exact log-rank statistic of every cut, in O(log of the event times) for each row.

`life_table` has the symbols. When a row of weight w and stage k joins a side, V changes by

    w x (reach[k] - w x span[k] - 2 x overlap),   overlap = the sum of w' x min(span[k'], span[k])

over the side's earlier rows. U² and V are the same from either side, so each cut is scored from its
lighter one: V is then never the small remainder of two large sums.
"""

import math
from typing import Self

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.prefetch import prefetch
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import (
    LANES,
    PADDING,
    count_from,
    higher,
    load,
    lower,
    splat,
    store,
    where,
)
from fastforest.kernels.search.state import EPSILON, NO_SCORE, Bag, BestCut, Node, Shared, Slots
from fastforest.kernels.search.sweeps.life_table import LifeTable
from fastforest.kernels.sorting import Sorter
from fastforest.kernels.table.sparse import spread_keys

_DIGIT_BITS = 3
assert 1 << _DIGIT_BITS == LANES
_ROUNDING = 16 * EPSILON  # A variance below this share of its own terms is 0.
_CACHED_ROWS = 8192  # A larger node's arrays outgrow the processor's near caches.
_LOOK_AHEAD = 12  # Rows: about as many as are swept while one line comes from memory.


class Overlaps(Struct):
    """A side's rows by stage, in a Fenwick-like tree of LANES children. A step is a vector, with no jump.

    A leaf holds a stage's overlap with the rows of its own block of stages. A branch above holds, for each
    child, the weight under its later siblings; and then the weight x span under its earlier ones.
    """

    table: LifeTable
    leaves: Pointer
    branches: Pointer  # Layer after layer, from the lowest.

    @classmethod
    def allocate(cls, table: LifeTable, most_stages: int) -> Self:
        # The layers shrink eightfold, to under a seventh in all. Each of ten at most is rounded up.
        n_branches = most_stages // (LANES - 1) + 10 * LANES
        return cls(table=table, leaves=scratch(most_stages + PADDING), branches=scratch(2 * n_branches))

    @inline
    def clear(self) -> None:
        last, end = self.table.last_stage, 0
        for start in range(0, last + 1, LANES):
            store(self.leaves, start, splat(0.0))
        while last >= LANES:
            last >>= _DIGIT_BITS
            end += _layer_size(last)
        for start in range(0, end, LANES):
            store(self.branches, start, splat(0.0))

    @inline
    def expect(self, stage: int) -> None:
        """Fetch what `add` will read of the two largest layers."""
        branch = 2 * (stage >> _DIGIT_BITS & -LANES)
        prefetch(self.leaves, stage)
        prefetch(self.branches, branch)
        prefetch(self.branches, branch + LANES)

    @inline
    def add(self, stage: int, weight: float, span: float) -> float:
        """Take in a row. Returns its overlap with those before it."""
        block, overlap = stage & -LANES, self.leaves[stage]
        store(
            self.leaves, block, load(self.leaves, block) + lower(load(self.table.spans, block), span) * weight
        )
        layer, last, child = self.branches, self.table.last_stage >> _DIGIT_BITS, stage >> _DIGIT_BITS
        while last:
            branch, digit = layer + 2 * (child & -LANES), child & (LANES - 1)
            overlap += span * branch[digit] + branch[LANES + digit]
            store(branch, 0, load(branch, 0) + where(count_from(0) < digit, splat(weight), 0.0))
            store(
                branch, LANES, load(branch, LANES) + where(count_from(0) > digit, splat(weight * span), 0.0)
            )
            layer = layer + _layer_size(last)
            last >>= _DIGIT_BITS
            child >>= _DIGIT_BITS
        return overlap


@inline
def _layer_size(last_child: int) -> int:
    return 2 * ((last_child | (LANES - 1)) + 1)


class LogRankSearch(Struct):
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    sorter: Sorter
    table: LifeTable
    overlaps: Overlaps
    is_sparse: bool
    has_wide_weights: bool
    scores: Pointer  # Of the cut after each sorted row.

    @classmethod
    def allocate(cls, shared: Shared, table: LifeTable) -> Self:
        return cls(
            **shared.fields("bag", "node", "slots", "best", "sorter", "is_sparse", "has_wide_weights"),
            table=table,
            overlaps=Overlaps.allocate(table, shared.bag.half),
            scores=scratch(shared.bag.half),
        )

    @kernel
    def prepare(self) -> bool:
        if not self.table.fill():
            return False
        self.best.unit = 1.0
        self.best.tolerance = (32.0 + math.sqrt(self.node.size)) * EPSILON * self.node.weight
        return True

    @kernel
    def search_slots(self, n_slots: int) -> None:
        best = self.best
        for slot in range(n_slots):
            entry, keys = self.slots.entries[slot], self._all_keys(slot)
            if entry.high == entry.low + 1:
                top = self._score_only_cut(keys, entry.low)
                if top > NO_SCORE and best.may_lose_to(top, slot):
                    best.offer(top, slot, entry.low)
                continue
            self.sorter.sort(keys, self.node.size, entry.low, entry.high)
            top = self._score_sorted_cuts()
            if top > NO_SCORE and best.may_lose_to(top, slot):
                best.offer(top, slot, entry.low + self.sorter.ranks[best.first_tied(self.scores, top)])

    @inline
    def _all_keys(self, slot: int) -> Pointer:
        """Get a slot's keys with one for each position, a sparse column's zeros too."""
        slots, keys = self.slots, self.slots.keys_of(slot)
        if not self.is_sparse:
            return keys
        spread = slots.keys + slots.spare_start
        spread_keys(keys, keys + (slots.stride >> 1), slots.entries[slot].size, self.node.size, spread)
        return spread

    @inline
    def _score_only_cut(self, keys: Pointer, cut: int) -> float:
        """Score a slot's only cut in one pass back through time, with no sort."""
        node, table, weights = self.node, self.table, self.bag.weights + self.node.start
        n_left, left, right, left_excess, right_excess, variance = 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(node.size - 1, -1, -1):
            position = table.by_time[i]
            is_left = keys[position] <= cut
            n_left += is_left
            left += weights[position] * is_left
            right += weights[position] * (1 - is_left)
            left_excess += table.residuals[position] * is_left
            right_excess += table.residuals[position] * (1 - is_left)
            variance += table.factors[i] * left * right
        has_room = (lower(n_left, node.size - n_left) >= node.min_rows) & (
            lower(left, right) >= node.min_weight
        )
        excess = where(left <= right, left_excess, right_excess)
        return where(has_room & (variance > 0), excess / variance * excess, NO_SCORE)

    @inline
    def _score_sorted_cuts(self) -> float:
        """Fill `scores`, and return the top. The rows that share the middle row's key join neither side."""
        size, ranks = self.node.size, self.sorter.ranks
        for start in range(0, size, LANES):
            store(self.scores, start, splat(NO_SCORE))
        first = last = self._middle()
        while first > 0 and ranks[first - 1] == ranks[last]:
            first -= 1
        while last < size - 1 and ranks[last + 1] == ranks[first]:
            last += 1
        return higher(self._sweep(0, 1, first), self._sweep(size - 1, -1, size - 1 - last))

    @inline
    def _middle(self) -> int:
        """A place among the sorted rows with about half of the weight on either side."""
        if not self.has_wide_weights:
            return self.node.size >> 1
        weights, remaining = self.bag.weights + self.node.start, 0.5 * self.node.weight
        for place in range(self.node.size):
            remaining -= weights[self.sorter.order[place]]
            if remaining <= 0:
                return place
        return self.node.size - 1

    @helper
    def _sweep(self, place: int, step: int, n_rows: int) -> float:
        """Grow a side by so many sorted rows from one end, and score the cut beyond each. Returns the top."""
        node, table, ranks = self.node, self.table, self.sorter.ranks
        weights, scores = self.bag.weights + node.start, self.scores + lower(step, 0)
        side_weight = excess = variance = terms = 0.0
        top = NO_SCORE
        self.overlaps.clear()
        for count in range(1, lower(n_rows, node.size - node.min_rows) + 1):
            if node.size > _CACHED_ROWS and count + 2 * _LOOK_AHEAD <= node.size:
                self._look_ahead(place, step)
            position = self.sorter.order[place]
            stage, weight = table.stages[position], weights[position]
            reach, span = table.entries[stage].reach, table.spans[stage]
            variance += weight * (reach - weight * span - 2.0 * self.overlaps.add(stage, weight, span))
            terms += weight * reach
            excess += table.residuals[position]
            side_weight += weight
            is_cut = (ranks[place] != ranks[place + step]) & (variance > _ROUNDING * terms)
            has_room = (count >= node.min_rows) & (
                lower(side_weight, node.weight - side_weight) >= node.min_weight
            )
            scores[place] = score = where(is_cut & has_room, excess / variance * excess, NO_SCORE)
            top = higher(top, score)
            place += step
        return top

    @inline
    def _look_ahead(self, place: int, step: int) -> None:
        """Prefetch a far row's own numbers and those of a nearer row's stage, as sorted rows lie anywhere."""
        table, order = self.table, self.sorter.order
        position = order[place + 2 * _LOOK_AHEAD * step]
        prefetch(table.stages, position)
        prefetch(table.residuals, position)
        prefetch(self.bag.weights, self.node.start + position)
        stage = table.stages[order[place + _LOOK_AHEAD * step]]
        prefetch(table.entries, stage)
        prefetch(table.spans, stage)
        self.overlaps.expect(stage)
