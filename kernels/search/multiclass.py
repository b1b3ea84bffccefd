"""Gini scores for three or more classes, over only the classes in the node.

A side's weighted impurity is twice its *pairs* over its weight, where pairs sums the products of the
weights of each two classes. A rare class then keeps its digits, which it would lose in a sum of squares.
"""

from collections.abc import Callable
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.gathers import store_pairs
from fastforest.kernels.jit.lanes import (
    HALF,
    add_at,
    add_by_label,
    half_lane_pairs,
    load_half,
    look_up,
    splat_half,
    truncated,
)
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import scratch, variable
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    any_bits,
    bit_length,
    count_from,
    first_true,
    higher,
    highest,
    load,
    lower,
    running_sum,
    splat,
    store,
    total,
    where,
    widen,
)
from fastforest.kernels.search.buckets import (
    BLOCK_ROWS,
    BucketSearch,
    bucket_count,
    bucket_origin,
    is_cut_after,
)
from fastforest.kernels.search.grids import grid_for, on_grid
from fastforest.kernels.search.state import EPSILON, NO_SCORE, Search, Shared

_TIE_ROUNDINGS = 4
_MASKED_CLASSES = 63  # Up to here, the classes in a node are the bits of one integer.
_STEP = 3 * HALF  # What the first pass over some lanes keeps for each row.


class Multiclass(BucketSearch):
    """The Gini search, whose sums are the node's class weights. A node of two classes goes to `Squares`.

    Where rows add to few sums, each lane has a copy of them, so that no row waits for the last.
    """

    prepare_two: Callable[[], bool]
    search_two: Callable[[int], None]
    score_lanes_of_two: Callable[[int], None]
    n_classes: int
    labels: Pointer  # For each position, its class among those in the node, and its weight; then zeros.
    weights: Pointer
    numbers: Pointer  # For each class, its number among those in the node.
    totals: Pointer
    right_pairs: Pointer  # These two are for the cut after each sorted row.
    left_weights: Pointer
    lane_terms: Pointer  # For each position of a small node, its weight and that of the other classes.
    lane_steps: Pointer
    impurity: float = variable()  # The node's pairs over its weight.
    best_set_score: float = variable()  # Among the sets of levels that have been given a slot.
    sort_rows: int = 256  # Buckets of many classes cost more and prune less.

    @classmethod
    def allocate(cls, shared: Shared, two_classes: Search) -> Self:
        n_rows, n_classes = shared.bag.half, shared.targets.n_sums
        return cls(
            **cls.common_fields(shared),
            prepare_two=two_classes.prepare,
            search_two=two_classes.search_slots,
            score_lanes_of_two=two_classes.score_lanes,
            n_classes=n_classes,
            labels=scratch(n_rows, np.int32),
            weights=scratch(n_rows),
            numbers=scratch(n_classes, np.int32),
            totals=scratch(n_classes),
            right_pairs=scratch(n_rows),
            left_weights=scratch(n_rows),
            lane_terms=scratch(2 * (shared.lanes.most_rows + LANES)),
            lane_steps=scratch(_STEP * shared.lanes.most_rows),
        )

    @kernel
    def prepare(self) -> bool:
        n_present, weight = self._number_classes()
        if n_present <= 2:
            return n_present == 2 and self.prepare_two()
        self.n_sums = n_present
        self._sum_classes(grid_for(weight))
        return True

    @kernel
    def search_slots(self, n_slots: int) -> None:
        if self.node.is_one_sum:
            self.search_two(n_slots)
        else:
            self.search_batch(n_slots)

    @inline
    def _number_classes(self) -> tuple[int, float]:
        """Fill `numbers` for the node's classes. Returns how many there are, and about the node's weight."""
        node, numbers, n_present = self.node, self.numbers, 0
        targets, weights = self.bag.targets + node.start, self.bag.weights + node.start
        bits, weight = splat(0), splat(0.0)
        for i in range(0, node.size, LANES):
            inside = count_from(i) < node.size
            bits = bits | where(inside, splat(1) << widen(truncated(load(targets, i)) & _MASKED_CLASSES), 0)
            weight += where(inside, load(weights, i), 0.0)
        if self.n_classes <= _MASKED_CLASSES:
            present = any_bits(bits)
            while present:
                numbers[bit_length(present & -present) - 1] = n_present
                present &= present - 1
                n_present += 1
            return n_present, total(weight)
        for i in range(node.size):
            numbers[int(targets[i])] = -1
        for i in range(node.size):
            if numbers[int(targets[i])] < 0:
                numbers[int(targets[i])] = n_present
                n_present += 1
        return n_present, total(weight)

    @inline
    def _sum_classes(self, grid: float) -> None:
        """Write each row's class and weight, and each class's total."""
        node, copies = self.node, self.areas
        targets, weights = self.bag.targets + node.start, self.bag.weights + node.start
        for label in range(self.n_sums):
            store(copies, LANES * label, splat(0.0))
        for i in range(0, node.size, LANES):
            inside = count_from(i) < node.size
            labels = look_up(self.numbers, truncated(where(inside, load(targets, i), targets[0])))
            store(self.labels, i, labels)
            store(self.weights, i, where(inside, on_grid(load(weights, i), grid), 0.0))
        for i in range(0, node.size, LANES):
            add_at(copies, load(self.labels, i) * LANES + count_from(0), self.weights + i, 1)
        weight = pairs = 0.0
        for label in range(self.n_sums):
            self.totals[label] = own = total(load(copies, LANES * label))
            pairs += own * weight
            weight += own
        node.weight, node.is_one_sum = weight, False
        self.impurity, self.best_set_score = pairs / weight, NO_SCORE
        self.best.unit, self.best.enough = 2.0, np.inf
        self.best.tolerance = _TIE_ROUNDINGS * EPSILON * self.impurity

    @kernel
    def scan_lanes(self, n_lanes: int) -> None:
        node = self.node
        if node.is_one_sum:
            self.score_lanes_of_two(n_lanes)
            return
        for i in range(0, node.size, LANES):
            strangers = node.weight - look_up(self.totals, load(self.labels, i))
            store_pairs(self.lane_terms, i, load(self.weights, i), strangers)
        for first in range(0, n_lanes, HALF):
            self._move_lanes_left(self.lanes.in_hand() + first)
            self._score_lanes_from_right(first)

    @inline
    def _move_lanes_left(self, words: Pointer) -> None:
        """For each sorted row, keep the pairs and the weight before it, and its own pairs with later rows."""
        lefts, mask = self.areas, self.lanes.position_mask
        for i in range(0, HALF * self.n_sums, LANES):
            store(lefts, i, splat(0.0))
        pairs = left_weight = splat_half(0.0)
        for i in range(self.node.size):
            weight, strangers = half_lane_pairs(self.lane_terms, words + LANES * i, mask)
            others = left_weight - add_by_label(lefts, self.labels, words + LANES * i, mask, weight)
            store(self.lane_steps, _STEP * i, pairs)
            store(self.lane_steps, _STEP * i + HALF, left_weight)
            store(self.lane_steps, _STEP * i + 2 * HALF, weight * (strangers - others))
            pairs, left_weight = pairs + weight * others, left_weight + weight

    @inline
    def _score_lanes_from_right(self, first: int) -> None:
        """Find the best cuts of HALF lanes. The right pairs are summed from the right, so nothing cancels."""
        node, lanes, mask = self.node, self.lanes, self.lanes.position_mask
        words, left_size, tops = lanes.in_hand() + first, splat_half(float(node.size)), splat_half(NO_SCORE)
        right_pairs = left_sizes = splat_half(0.0)
        for i in range(node.size - 1, node.min_rows - 1, -1):
            step = self.lane_steps + _STEP * i
            right_pairs, left_size = right_pairs + load_half(step, 2 * HALF), left_size - 1.0
            if i > node.size - node.min_rows:
                continue
            left_weight = load_half(step, HALF)
            allowed = lower(left_weight, node.weight - left_weight) >= node.min_weight
            allowed = allowed & (
                load_half(words, LANES * i) ^ load_half(words, LANES * (i - 1)) | mask != mask
            )
            scores = where(allowed, self._score(load_half(step, 0), left_weight, right_pairs), NO_SCORE)
            tops, left_sizes = self.best.keep_lowest(scores, left_size, tops, left_sizes)
        store(lanes.tops, first, tops)
        store(lanes.left_sizes, first, left_sizes)

    @kernel
    def score_lane_sides(self, n_lanes: int) -> None:
        node, sides, lefts = self.node, self.lanes.in_hand(), self.areas
        if node.is_one_sum:
            self.score_lanes_of_two(n_lanes)
            return
        for label in range(self.n_sums):
            store(lefts, LANES * label, splat(0.0))
        label = self.labels[0]
        for i in range(node.size):
            at, label = LANES * label, self.labels[i + 1]
            store(lefts, at, load(lefts, at) + where(load(sides, LANES * i) > 0, 0.0, splat(self.weights[i])))
        store(self.lanes.tops, 0, self.score_lefts(lefts))

    @inline
    def sum_levels(self, keys: Pointer, entry: Record, sums: Pointer) -> None:
        """Write for each class a vector of its weight at each of a slot's few keys."""
        for label in range(self.n_sums):
            store(sums, LANES * label, splat(0.0))
        for i in range(self.node.size):
            sums[LANES * self.labels[i] + keys[i] - entry.low] += self.weights[i]

    @inline
    def score_lefts(self, lefts: Pointer) -> Vector:
        """Score LANES cuts, given a vector of each class's weight on their left."""
        left_weight = right_weight = left_pairs = right_pairs = splat(0.0)
        for label in range(self.n_sums):
            left = load(lefts, LANES * label)
            right = self.totals[label] - left
            left_pairs += left * left_weight
            right_pairs += right * right_weight
            left_weight += left
            right_weight += right
        is_allowed = lower(left_weight, right_weight) >= self.node.min_weight
        return where(is_allowed, self._score(left_pairs, left_weight, right_pairs), NO_SCORE)

    @inline
    def _score(self, left_pairs: Vector, left_weight: Vector, right_pairs: Vector) -> Vector:
        right_weight = self.node.weight - left_weight
        return self.impurity - (left_pairs * right_weight + right_pairs * left_weight) / (
            left_weight * right_weight
        )

    @helper
    def scan_sorted(self, entry: Record, order: Pointer, ranks: Pointer, first: int, end: int) -> float:
        self._move_rows_left(order, end)
        top = splat(NO_SCORE)
        for i in range(0, end, LANES):
            left_weight = load(self.left_weights, i)
            allowed = lower(left_weight, self.node.weight - left_weight) >= self.node.min_weight
            scores = self._score(load(self.scores, i), left_weight, load(self.right_pairs, i))
            scores = where(allowed & is_cut_after(ranks, i, first, end), scores, NO_SCORE)
            store(self.scores, i, scores)
            top = higher(top, scores)
        return highest(top)

    @inline
    def _move_rows_left(self, order: Pointer, end: int) -> None:
        """After each sorted row, write the left side's weight and pairs (in `scores`), and the right's."""
        left, totals, right_pairs, node_weight = self.left, self.totals, self.right_pairs, self.node.weight
        left_weight = pairs = 0.0
        for label in range(self.n_sums):
            pairs += left[label] * left_weight
            left_weight += left[label]
        for i in range(end):
            label, weight = self.labels[order[i]], self.weights[order[i]]
            others = left_weight - left[label]
            left[label] += weight
            left_weight += weight
            pairs += weight * others
            self.left_weights[i], self.scores[i] = left_weight, pairs
            right_pairs[i] = weight * (node_weight - totals[label] - others)
        right_weight = pairs = 0.0
        for label in range(self.n_sums):
            pairs += (totals[label] - left[label]) * right_weight
            right_weight += totals[label] - left[label]
        for i in range(end - 1, -1, -1):  # Summed from the right, so that nothing cancels.
            step = right_pairs[i]
            right_pairs[i] = pairs
            pairs += step

    @helper
    def score_one_cut(self, entry: Record, keys: Pointer, sums: Pointer) -> float:
        """Score the cut from its smaller side, as the score is the same from either."""
        for label in range(self.n_sums):
            store(sums, LANES * label, splat(0.0))
        for i in range(self.list_above(keys, entry.low, self.is_mostly_at(keys, entry.low))):
            position = self.members[i]
            sums[LANES * self.labels[position] + (i & LANES - 1)] += self.weights[position]
        for label in range(self.n_sums):
            store(sums, LANES * label, splat(total(load(sums, LANES * label))))
        return highest(self.score_lefts(sums))

    @inline
    def _sum_buckets(self, keys: Pointer, entry: Record, width: int, sums: Pointer) -> None:
        size, origin, shift = self.node.size, bucket_origin(entry), entry.shift
        for i in range(0, self.n_sums * width, LANES):
            store(sums, i, splat(0.0))
        if self.is_mostly_at(keys, entry.low):
            self._sum_rows_above(keys, entry, width, sums)
            return
        for block in range(0, size, BLOCK_ROWS):
            n_rows = lower(size - block, BLOCK_ROWS)
            for i in range(block, block + n_rows, LANES):
                store(
                    self.places, i - block, load(self.labels, i) * width + ((load(keys, i) - origin) >> shift)
                )
            store(self.places, n_rows, splat(np.int32(0)))
            for i in range(0, n_rows, LANES):
                add_at(sums, self.places + i, self.weights + (block + i), 1)

    @inline
    def _sum_rows_above(self, keys: Pointer, entry: Record, width: int, sums: Pointer) -> None:
        """Add the rows above the lowest key. The first bucket has that key alone, and gets what is left."""
        origin, shift = bucket_origin(entry), entry.shift
        for i in range(self.list_above(keys, entry.low, True)):
            position = self.members[i]
            sums[self.labels[position] * width + ((keys[position] - origin) >> shift)] += self.weights[
                position
            ]
        for label in range(self.n_sums):
            above = splat(0.0)
            for i in range(label * width, (label + 1) * width, LANES):
                above += load(sums, i)
            sums[label * width] = self.totals[label] - total(above)

    @inline
    def tighten_bounds(self, area: Pointer, width: int, bar: float) -> None:
        """Lower the open bounds: a score is W / (2 L R) times the sum of the classes' squared left excess.

        Inside a bucket, an excess is highest if the class's rows come first, and lowest if they come last.
        """
        weight, sums = self.node.weight, area + 2 * width
        for i in range(0, width, LANES):
            if first_true(load(area, i) > bar) == LANES:
                continue
            start_weight = end_weight = squares = splat(0.0)
            for label in range(self.n_sums):
                end_weight += load(sums, label * width + i)
                start_weight += load(sums, label * width + i - 1)
            for label in range(self.n_sums):
                end, start = load(sums, label * width + i), load(sums, label * width + i - 1)
                own, share = end - start, self.totals[label] / weight
                excess = higher(end - (start_weight + own) * share, (end_weight - own) * share - start)
                excess += 4.0 * EPSILON * weight
                squares += excess * excess
            edge = lower(start_weight, weight - end_weight) + 1.0
            bounds = squares * (0.500001 * weight) / (edge * (weight - edge))
            store(area, i, where(load(area, i) > bar, lower(bounds, load(area, i)), NO_SCORE))

    @helper
    def scan_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> float:
        """Score the cut after each bucket, bound those inside it, and return the top.

        A side's impurity never falls when it gains a row, so no cut inside a bucket does better than leaving
        that bucket's rows out of both sides.
        """
        node, width, shift = self.node, bucket_count(entry), entry.shift
        counts, sums = area + width, area + 2 * width
        for i in range(0, width, LANES):
            store(counts, i, splat(0.0))
        self._sum_buckets(keys, entry, width, sums)
        min_rows = self.count_rows(keys, entry, counts)
        left_rows, top = splat(0.0), splat(NO_SCORE)
        for i in range(0, width, LANES):
            left_weight = right_weight = start_weight = left_pairs = right_pairs = start_pairs = splat(0.0)
            for label in range(self.n_sums):
                at = label * width + i
                own = load(sums, at)
                left = running_sum(own, load(sums, at - LANES) if i else splat(0.0))
                store(sums, at, left)
                start, right = left - own, self.totals[label] - left
                left_pairs += left * left_weight
                right_pairs += right * right_weight
                start_pairs += start * start_weight
                left_weight += left
                right_weight += right
                start_weight += start
            left_rows = running_sum(load(counts, i), left_rows)
            store(counts, i, left_rows)
            allowed = lower(left_weight, right_weight) >= node.min_weight
            allowed = allowed & (lower(left_rows, node.size - left_rows) >= min_rows)
            scores = where(allowed, self._score(left_pairs, left_weight, right_pairs), NO_SCORE)
            store(self.scores, i, scores)
            top = higher(top, scores)
            if shift > 0:
                rest = start_pairs / higher(start_weight, 0.5) + right_pairs / higher(right_weight, 0.5)
                store(area, i, where(left_weight - start_weight > 1.5, self.impurity - rest, NO_SCORE))
        return highest(top)
