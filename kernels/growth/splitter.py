"""Choosing a node's split: draw columns, turn each into slots, and have the slots searched in batches."""

import math
from collections.abc import Callable
from typing import Any

from fastforest.kernels.growth.draws import KNOWN_CONSTANT, ColumnDraws
from fastforest.kernels.growth.nodes import GrownTree
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import (
    LANES,
    count_from,
    higher,
    highest,
    load,
    lower,
    lowest,
    splat,
    where,
)
from fastforest.kernels.search.state import (
    CONSTANT,
    HEAVIER,
    NO_SCORE,
    PASSED_OVER,
    Bag,
    BestCut,
    Node,
    Slots,
)
from fastforest.kernels.table.sparse import spread_keys

_COLUMNS_WORTH_STOPPING = 5  # With fewer, taking draws back costs more than stopping saves.


class Splitter(Struct):
    """The first four links are those of a `Search`."""

    tree: GrownTree
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    draws: ColumnDraws
    reader: Any
    prepare: Callable[[], bool]
    search_slots: Callable[[int], None]
    best_possible: Callable[[], float]
    bound_children: Callable[[int], None]
    move_cut_to_middle: Callable[[], None]
    record_levels: Callable[[], None]
    settle_missing: Callable[[], None]
    search_tiny: Callable[[float], None]
    tiny_size: int  # Up to here `search_tiny` takes a node of one sum.
    is_monotonic: bool
    min_gain: float = 0.0

    @kernel
    def find_split(self) -> bool:
        """Whether `node` is to be split. If so, `best` has the cut and a key for each position."""
        grown, best = self.tree.nodes[self.node.number], self.best
        if not self.prepare():
            return False
        self._search_columns(grown)
        if best.score == NO_SCORE or (best.score + best.margin(best.score)) * best.unit < self.min_gain:
            return False
        if self.reader.table.is_sparse:
            self._spread_best_keys()
        if best.score <= best.tolerance:
            self.move_cut_to_middle()
        if self.reader.is_category[grown.column]:
            self.record_levels()
        elif grown.missing_side != HEAVIER:
            self.settle_missing()
        if self.is_monotonic:
            self.bound_children(grown.column)
        return True

    @inline
    def _search_columns(self, grown: Record) -> None:
        """In a tiny node, the draws stop at a cut that nothing can beat. One soon comes.

        Ties go to the first drawn, so the node gets the same split. But repeated rows make a node larger than
        weights do, and the two must still grow one tree. So whenever the draws *could* have stopped, they are
        taken back.
        """
        node, draws, best, table = self.node, self.draws, self.best, self.reader.table
        self.slots.stride = table.stride(node.size)
        draws.stream.begin(grown.path)
        draws.begin(table.enter(self.bag.rows + node.start, node.size, draws, grown.n_constant))
        batch, enough = self.slots.batch_size(), math.inf
        may_stop = not table.is_sparse and node.is_one_sum and draws.max_features >= _COLUMNS_WORTH_STOPPING
        if may_stop and node.size <= LANES and node.size < draws.max_features:
            batch, enough = higher(node.size - 2, 1), self.best_possible()
        best.score = NO_SCORE
        is_done = draws.is_done()
        if node.size <= self.tiny_size and node.is_one_sum:
            self.search_tiny(enough)
            is_done = True
            self._keep_best(grown, is_done)
        while not is_done:
            n_slots = self._fill_batch(batch)
            best.slot = -1
            self.search_slots(n_slots)
            is_done = draws.is_done()
            if best.slot >= 0:
                is_done |= best.score >= enough
                self._keep_best(grown, is_done)
        if may_stop and best.score > NO_SCORE and self._separates_targets():
            draws.take_back()
        else:
            grown.n_constant = draws.n_constant

    @inline
    def _fill_batch(self, batch: int) -> int:
        """Draw columns until so many slots are full, or no more are wanted. Returns the number of slots."""
        draws, n_slots = self.draws, 0
        while n_slots < batch and not draws.is_done():
            place = draws.draw()
            if place == KNOWN_CONSTANT:
                continue
            added = self.reader.fill(n_slots, draws.columns[place])
            if added == CONSTANT:
                draws.note_constant(place)
            elif added == PASSED_OVER:
                draws.note_passed_over(place)
            else:
                draws.note_varying(place)
                n_slots += added
        return n_slots

    @inline
    def _keep_best(self, grown: Record, is_last_batch: bool) -> None:
        best, slots = self.best, self.slots
        entry = slots.entries[best.slot]
        grown.column = entry.column
        grown.missing_side = entry.missing_side
        grown.threshold = entry.threshold
        best.keys, best.n_keys = (best.slot + 1) * slots.stride, entry.size
        if not is_last_batch:
            keys = slots.keys + best.keys
            for i in range(slots.stride):
                slots.keys[i] = keys[i]
            best.keys = 0

    @inline
    def _spread_best_keys(self) -> None:
        slots, keys = self.slots, self.slots.keys + self.best.keys
        positions = keys + (slots.stride >> 1)
        spread_keys(keys, positions, self.best.n_keys, self.node.size, slots.keys + slots.spare_start)
        self.best.keys = slots.spare_start

    @inline
    def _separates_targets(self) -> bool:
        """Whether all targets on one side of the best cut lie below all on the other."""
        node, keys, cut = self.node, self.slots.keys + self.best.keys, self.best.cut
        left_low = right_low = splat(math.inf)
        left_high = right_high = splat(-math.inf)
        for i in range(0, node.size, LANES):
            targets, inside = load(self.bag.targets, node.start + i), count_from(i) < node.size
            is_left, is_right = inside & (load(keys, i) <= cut), inside & (load(keys, i) > cut)
            left_low = where(is_left, lower(left_low, targets), left_low)
            left_high = where(is_left, higher(left_high, targets), left_high)
            right_low = where(is_right, lower(right_low, targets), right_low)
            right_high = where(is_right, higher(right_high, targets), right_high)
            if highest(left_high) >= lowest(right_low) and highest(right_high) >= lowest(left_low):
                return False
        return True
