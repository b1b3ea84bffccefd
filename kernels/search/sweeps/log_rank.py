"""The exact log-rank statistic of every cut, in O(log of the event times) for each row.

`life_table` has the symbols. When a row of weight w and stage k joins a side, V changes by

    w x (reach[k] - w x span[k] - 2 x overlap),   overlap = the sum of w' x min(span[k'], span[k])

over the side's earlier rows. A row that enters late joins as two: itself, and one of weight -w at its entry
stage. U² and V are the same from either side, so each cut is scored from its lighter one, where V has the
smaller sums. With competing risks, a cut's score is the weighted sum of the causes' statistics.
"""

import math
from typing import Self

from fastforest.kernels.jit.compile import helper, inline, kernel, wide
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.prefetch import prefetch
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import LANES, higher, lower, splat, store, where
from fastforest.kernels.search.state import EPSILON, NO_SCORE, Bag, BestCut, Node, Shared, Slots
from fastforest.kernels.search.sweeps.life_table import LifeTable
from fastforest.kernels.search.sweeps.overlaps import Overlaps
from fastforest.kernels.sorting import Sorter
from fastforest.kernels.table.sparse import spread_keys

_ROUNDING = 16 * EPSILON  # A variance below this share of its own terms is 0.
# With late entry, a few heavy rows of a small node can leave V half of its digits. It is then summed anew.
_DOUBTFUL, _DOUBTFUL_ROWS = 2.0**-26, 1024
_CACHED_ROWS = 8192  # A larger node's arrays outgrow the processor's near caches.
_LOOK_AHEAD = 12  # Rows: about as many as are swept while one line comes from memory.


@inline
def _with_cause(score: float, statistic: float) -> float:
    """Add one cause's weighted statistic to a cut's score. Either may be NO_SCORE."""
    return higher(score, higher(score, 0.0) + statistic)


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
    waiting: Pointer  # For each stage and side of one cut, the weight that has yet to enter.

    @classmethod
    def allocate(cls, shared: Shared, table: LifeTable) -> Self:
        return cls(
            **shared.fields("bag", "node", "slots", "best", "sorter", "is_sparse", "has_wide_weights"),
            table=table,
            overlaps=Overlaps.allocate(shared.bag.half),
            scores=scratch(shared.bag.half),
            waiting=scratch(2 * shared.bag.half * table.has_entries),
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
            top = self._score_sorted_cuts(keys)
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
        n_left = 0
        for i in range(self.node.size):
            n_left += keys[i] <= cut
        score = NO_SCORE
        if lower(n_left, self.node.size - n_left) >= self.node.min_rows:
            for cause in range(self.table.n_causes):
                if self.table.counts(cause):
                    score = _with_cause(score, self._statistic(keys, cut, cause))
        return score

    @helper
    def _statistic(self, keys: Pointer, cut: int, cause: int) -> float:
        """Find one cause's weighted statistic for one cut, in a pass back through time, with no sort."""
        table, rows = self.table, self.table.rows_of(cause)
        if table.has_entries:
            self._sum_waiting(keys, cut)
        left = right = left_excess = right_excess = variance = 0.0
        for i in range(self.node.size - 1, -1, -1):
            row, is_left = rows[i], 1.0 * (keys[i] <= cut)
            left += row.weight * is_left
            right += row.weight * (1.0 - is_left)
            left_excess += row.residual * is_left
            right_excess += row.residual * (1.0 - is_left)
            if table.has_entries:
                waiting = self.waiting + 2 * row.stage
                variance += row.factor * (left - waiting[0]) * (right - waiting[1])
            else:
                variance += row.factor * left * right
        excess = where(left <= right, left_excess, right_excess)
        is_cut = (lower(left, right) >= self.node.min_weight) & (variance > 0)
        return where(is_cut, table.cause_weights[cause] * excess / variance * excess, NO_SCORE)

    @inline
    def _sum_waiting(self, keys: Pointer, cut: int) -> None:
        table, end = self.table, 2 * (self.table.last_stage + 1)
        for place in range(end):
            self.waiting[place] = 0.0
        for i in range(self.node.size):
            self.waiting[2 * table.entry_stages[i] + (keys[i] > cut)] += table.weights[i]
        for place in range(end - 3, -1, -1):
            self.waiting[place] += self.waiting[place + 2]

    @inline
    def _score_sorted_cuts(self, keys: Pointer) -> float:
        """Fill `scores`, and return the top. The rows that share the middle row's key join neither side."""
        size, ranks, top = self.node.size, self.sorter.ranks, NO_SCORE
        for start in range(0, size, LANES):
            store(self.scores, start, splat(NO_SCORE))
        first = last = self._middle()
        while first > 0 and ranks[first - 1] == ranks[last]:
            first -= 1
        while last < size - 1 and ranks[last + 1] == ranks[first]:
            last += 1
        for cause in range(self.table.n_causes):
            if self.table.counts(cause):
                top = higher(top, self._sweep(keys, cause, 0, 1, first))
                top = higher(top, self._sweep(keys, cause, size - 1, -1, size - 1 - last))
        return top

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
    def _sweep(self, keys: Pointer, cause: int, place: int, step: int, n_rows: int) -> float:
        """Grow a side by so many sorted rows from one end, and add a cause to the cut beyond each.

        Returns the top score.
        """
        node, table, order, ranks = self.node, self.table, self.sorter.order, self.sorter.ranks
        if n_rows < node.min_rows:
            return NO_SCORE
        rows, spans, last_stage = table.rows_of(cause), table.spans_of(cause), table.last_stage
        behind, share, top = lower(step, 0), table.cause_weights[cause], NO_SCORE
        doubts = table.has_entries & (node.size <= _DOUBTFUL_ROWS)
        side_weight = excess = variance = terms = 0.0
        self.overlaps.clear(last_stage)
        next_stage, next_entry = wide(rows[order[place]].stage), wide(rows[order[place]].entry_stage)
        for count in range(1, lower(n_rows, node.size - node.min_rows) + 1):
            if node.size > _CACHED_ROWS and count + 2 * _LOOK_AHEAD <= node.size:
                self._look_ahead(rows, spans, place, step)
            # The stages are read a row early, since later reads may wait to know where `add` writes.
            row, following = rows[order[place]], rows[order[place + step]]
            stage, entry_stage = next_stage, next_entry
            next_stage, next_entry = wide(following.stage), wide(following.entry_stage)
            weight = row.weight
            overlap = self.overlaps.add(spans, last_stage, stage, weight)
            if table.has_entries:
                overlap -= self.overlaps.add(spans, last_stage, entry_stage, -weight)
            variance += row.alone - 2.0 * weight * overlap
            terms += row.bulk
            excess += row.residual
            side_weight += weight
            is_cut = (ranks[place] != ranks[place + step]) & (count >= node.min_rows)
            is_cut &= lower(side_weight, node.weight - side_weight) >= node.min_weight
            statistic = where(is_cut & (variance > _ROUNDING * terms), excess / variance * excess, NO_SCORE)
            statistic *= share
            if doubts & is_cut & (variance < _DOUBTFUL * terms):
                statistic = self._statistic(keys, keys[order[place + behind]], cause)
            self.scores[place + behind] = score = _with_cause(self.scores[place + behind], statistic)
            top = higher(top, score)
            place += step
        return top

    @inline
    def _look_ahead(self, rows: Pointer, spans: Pointer, place: int, step: int) -> None:
        """Prefetch a far row's own numbers and those of a nearer row's stages, as rows lie anywhere."""
        order = self.sorter.order
        far, near = order[place + 2 * _LOOK_AHEAD * step], rows[order[place + _LOOK_AHEAD * step]]
        prefetch(rows, far)
        prefetch(rows, far + 1)  # A row may end in the next line.
        self.overlaps.expect(spans, near.stage)
        if self.table.has_entries:
            self.overlaps.expect(spans, near.entry_stage)
