"""Balanced cuts of slots, by branch and bound over buckets.

1. Every slot's terms are summed into buckets. That bounds its score, whatever the treatments are.
2. The slots are taken in turn, the likeliest first. Only one whose bound reaches the best score has its
   treatments summed too, which settles the cuts between its buckets.
3. The rows of the buckets that could still hide a better balanced cut are sorted and scanned.
"""

import math
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.gathers import load_pairs, load_quads
from fastforest.kernels.jit.lanes import add_pairs_at
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    bit_length,
    count_from,
    higher,
    highest,
    load,
    lower,
    running_sum,
    splat,
    store,
    where,
)
from fastforest.kernels.search.balanced.terms import ABOVE, BELOW, MOMENT, SQUARES, TERM, WEIGHT, Terms
from fastforest.kernels.search.state import NO_SCORE, BestCut, Node, Shared, Slots
from fastforest.kernels.sorting import Sorter
from fastforest.kernels.table.sparse import spread_keys

_MOST_BUCKETS = 1024  # More would leave the first-level cache.
_BUCKETS_A_ROOT = 4  # Of the node's rows. A bucket's terms are then small beside the noise of a side's.
_STRIDE = _MOST_BUCKETS + LANES


class BalancedBuckets(Struct):
    """A bucket is a *quad*: the sum of a pair over its rows of positive term, and then over its others."""

    terms: Terms
    node: Node
    slots: Slots
    best: BestCut
    sorter: Sorter
    is_sparse: bool
    areas: Pointer  # Each slot's quads of terms.
    quads: Pointer  # Those of the other two pairs, for the slot in hand.
    before: Pointer  # _STRIDE apart for each of the six sums: its total below each bucket.
    bounds: Pointer  # This and the next are for each bucket.
    scores: Pointer
    slot_bounds: Pointer  # This and the next are for each slot.
    promises: Pointer  # Its best score between two buckets, balanced or not.
    signs: Pointer  # This and the next three are for each position. 2 unless its term is positive.
    places: Pointer  # Of its pair among the quads.
    members: Pointer
    member_keys: Pointer
    side: Pointer  # Six sums.
    n_buckets: int = variable()  # The most for a slot of this node: a multiple of LANES.

    @classmethod
    def allocate(cls, shared: Shared, terms: Terms) -> Self:
        n_slots, n_rows = len(shared.slots.entries), shared.bag.half
        return cls(
            **shared.fields("node", "slots", "best", "sorter", "is_sparse"),
            **{name: scratch(n_rows, np.int32) for name in ("signs", "places", "members", "member_keys")},
            **{name: scratch(n_slots) for name in ("slot_bounds", "promises")},
            **{name: scratch(_MOST_BUCKETS) for name in ("bounds", "scores")},
            terms=terms,
            areas=scratch(n_slots * 4 * _MOST_BUCKETS),
            quads=scratch(2 * 4 * _MOST_BUCKETS),
            before=scratch(6 * _STRIDE),
            side=scratch(LANES),
        )

    @kernel
    def search_slots(self, n_slots: int) -> None:
        size = self.node.size
        self.n_buckets = lower(int(_BUCKETS_A_ROOT * math.sqrt(size)) + LANES & -LANES, _MOST_BUCKETS)
        for i in range(0, size, LANES):
            store(self.signs, i, where(load_pairs(self.terms.terms, i)[0] > 0.0, 0, splat(np.int32(2))))
        for slot in range(n_slots):
            self._bound_slot(slot)
        for _ in range(n_slots):
            likeliest = 0
            for slot in range(n_slots):
                likeliest = where(self.promises[slot] > self.promises[likeliest], slot, likeliest)
            self.promises[likeliest] = NO_SCORE
            if self.slot_bounds[likeliest] > self._bar(likeliest):
                self._search_slot(likeliest)

    @inline
    def _bar(self, slot: int) -> float:
        """The score above which a slot's cut may win or tie. Bounds are rounded too, hence two margins."""
        best = self.best
        return higher(best.score - 2.0 * best.margin(best.score), 0.0) / self.slots.entries[slot].credit

    @inline
    def _shape(self, entry: Record) -> tuple[int, int]:
        """Choose the low bits of a key that its bucket ignores, and count the buckets in whole vectors."""
        shift = bit_length((entry.high - entry.low) // self.n_buckets)
        return shift, ((entry.high - entry.low) >> shift) + LANES & -LANES

    @inline
    def _place_rows(self, slot: int, shift: int) -> Pointer:
        """Fill `places` for a slot, and return a key for each position."""
        slots, size, low, keys = (
            self.slots,
            self.node.size,
            self.slots.entries[slot].low,
            self.slots.keys_of(slot),
        )
        if self.is_sparse:
            spread = slots.keys + slots.spare_start
            spread_keys(keys, keys + (slots.stride >> 1), slots.entries[slot].size, size, spread)
            keys = spread
        for i in range(0, size, LANES):
            places = (((load(keys, i) - low) >> shift) << 2) + load(self.signs, i)
            store(self.places, i, where(count_from(i) < size, places, 0))
        return keys

    @helper
    def _sum_pairs(self, pairs: Pointer, width: int, quads: Pointer) -> None:
        for i in range(0, 4 * width, LANES):
            store(quads, i, splat(0.0))
        for i in range(0, self.node.size, LANES):
            add_pairs_at(quads, self.places + i, pairs + 2 * i)

    @inline
    def _bound_slot(self, slot: int) -> None:
        terms, entry, area = self.terms, self.slots.entries[slot], self.areas + 4 * self.n_buckets * slot
        shift, width = self._shape(entry)
        self._place_rows(slot, shift)
        self._sum_pairs(terms.terms, width, area)
        end_sum = end_weight = bound = promise = splat(0.0)
        for i in range(0, width, LANES):
            gains, gains_weight, losses, losses_weight = load_quads(area, i)
            weights = gains_weight + losses_weight
            end_sum, end_weight = running_sum(gains + losses, end_sum), running_sum(weights, end_weight)
            bound = higher(bound, self._upper_bound(end_sum, end_weight, gains, losses, weights))
            has_room = lower(end_weight, self.node.weight - end_weight) >= terms.least_weight
            promise = higher(promise, where(has_room, terms.score(end_sum, end_weight), 0.0))
        self.slot_bounds[slot], self.promises[slot] = highest(bound), highest(promise) * entry.credit

    @inline
    def _upper_bound(
        self, end_sum: Vector, end_weight: Vector, gains: Vector, losses: Vector, weights: Vector
    ) -> Vector:
        """Bound the balanced cuts in and after buckets, by their farthest sum at their most uneven weight."""
        weight, least = self.node.weight, self.terms.least_weight
        farthest = higher(end_sum - losses, gains - end_sum) + abs(self.terms.mean) * weight
        lightest, heaviest = higher(end_weight - weights, least), lower(end_weight, weight - least)
        lighter = lower(lightest, weight - heaviest)
        return where(lightest <= heaviest, farthest * farthest * weight / (lighter * (weight - lighter)), 0.0)

    @helper
    def _search_slot(self, slot: int) -> None:
        entry, best = self.slots.entries[slot], self.best
        shift, width = self._shape(entry)
        keys = self._place_rows(slot, shift)
        self._sum_pairs(self.terms.moments, width, self.quads)
        self._sum_pairs(self.terms.sides, width, self.quads + 4 * width)
        area = self.areas + 4 * self.n_buckets * slot
        self._accumulate(area, width, TERM)
        self._accumulate(self.quads, width, MOMENT)
        self._accumulate(self.quads + 4 * width, width, BELOW)
        top, bound = self._score_buckets(area, width)
        if top > best.tolerance and best.may_lose_to(top, slot):
            best.offer(top, slot, entry.low + ((best.first_tied(self.scores, top) + 1) << shift) - 1)
        if shift > 0 and bound > self._bar(slot):
            self._scan_open_buckets(slot, keys, shift)

    @helper
    def _accumulate(self, quads: Pointer, width: int, first_sum: int) -> None:
        """Fill `before` for the two sums of a pair. Nothing lies below the first bucket."""
        firsts = seconds = splat(0.0)
        for i in range(0, width, LANES):
            first, second, other_first, other_second = load_quads(quads, i)
            firsts, seconds = (
                running_sum(first + other_first, firsts),
                running_sum(second + other_second, seconds),
            )
            store(self.before, first_sum * _STRIDE + i + 1, firsts)
            store(self.before, (first_sum + 1) * _STRIDE + i + 1, seconds)

    @inline
    def _sums_before(self, bucket: int) -> tuple[Vector, Vector, Vector, Vector, Vector]:
        """Read all the sums but that of the terms, below LANES buckets."""
        sums = self.before + bucket
        return (
            load(sums, WEIGHT * _STRIDE),
            load(sums, MOMENT * _STRIDE),
            load(sums, SQUARES * _STRIDE),
            load(sums, BELOW * _STRIDE),
            load(sums, ABOVE * _STRIDE),
        )

    @inline
    def _score_buckets(self, area: Pointer, width: int) -> tuple[float, float]:
        """Score the cut after each bucket, and bound those inside. Returns the highest of each."""
        terms, top, top_bound = self.terms, splat(0.0), splat(0.0)
        for i in range(0, width, LANES):
            start, end, end_sum = self._sums_before(i), self._sums_before(i + 1), load(self.before, i + 1)
            is_left_enough = terms.is_balanced(end[0], end[1], end[2], end[3], end[4])
            is_allowed = is_left_enough & terms.is_rest_balanced(end[0], end[1], end[2], end[3], end[4])
            may_hold = is_left_enough & terms.is_rest_balanced(
                start[0], start[1], start[2], start[3], start[4]
            )
            gains, _, losses, _ = load_quads(area, i)
            scores = where(is_allowed, terms.score(end_sum, end[0]), NO_SCORE)
            bounds = where(
                may_hold, self._upper_bound(end_sum, end[0], gains, losses, end[0] - start[0]), 0.0
            )
            store(self.scores, i, scores)
            store(self.bounds, i, bounds)
            top, top_bound = higher(top, scores), higher(top_bound, bounds)
        return highest(top), highest(top_bound)

    @inline
    def _scan_open_buckets(self, slot: int, keys: Pointer, shift: int) -> None:
        entry, best, ranks, bar, count = (
            self.slots.entries[slot],
            self.best,
            self.sorter.ranks,
            self._bar(slot),
            0,
        )
        for position in range(self.node.size):
            self.members[count] = position
            count += self.bounds[self.places[position] >> 2] > bar
        for i in range(count):
            self.member_keys[i] = keys[self.members[i]]
        self.sorter.sort(self.member_keys, count, entry.low, entry.high)
        bucket = -1
        for i in range(count - 1):
            if ranks[i] >> shift != bucket:
                bucket = ranks[i] >> shift
                for part in range(ABOVE + 1):
                    self.side[part] = self.before[part * _STRIDE + bucket]
            self.terms.add_row(self.members[self.sorter.order[i]], self.side)
            gain = self.terms.gain(self.side)
            if (ranks[i] != ranks[i + 1]) & (gain > best.tolerance) & best.may_lose_to(gain, slot):
                best.offer(gain, slot, entry.low + ranks[i])
