"""Scores for one output and squared error. Gini for two classes is the same on the class numbers.

A cut scores S² W / (L R), where S sums the left side's weighted residuals, and W = L + R is the weight.
"""

import math
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.gathers import (
    gather_pairs,
    load_quads,
    pairs_where,
    store_pairs,
    unzip_pairs,
)
from fastforest.kernels.jit.lanes import (
    HALF,
    add_pairs_at,
    first_half_places,
    half_lane_pairs,
    load_half,
    splat_half,
)
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.row_reads import add_pair
from fastforest.kernels.jit.structs import scratch, variable
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    count_from,
    higher,
    highest,
    load,
    lower,
    lowest,
    running_sum,
    splat,
    store,
    total,
    where,
)
from fastforest.kernels.search.buckets import (
    BLOCK_ROWS,
    BucketSearch,
    bucket_count,
    bucket_origin,
    is_cut_after,
)
from fastforest.kernels.search.grids import centre_on_grid, grid_for, on_grid, scale_for, term_grids
from fastforest.kernels.search.state import EPSILON, NO_SCORE, Bag, Node, Shared

_FEW_ROWS = 32  # Up to here, adding rows one by one costs less than finding their places first.
_COPIED_BUCKETS = 128  # Four copies of more would leave the first-level cache.


@inline
def survey(bag: Bag, node: Node) -> tuple[float, float, float]:
    """Set the node's weight. Returns its targets' mean, lowest and highest, each less the first target."""
    targets, weights = bag.targets + node.start, bag.weights + node.start
    weight_sum = moment = low = high = splat_half(0.0)
    last = (node.size - 1) & -HALF
    for i in range(0, last, HALF):
        weight, offset = load_half(weights, i), load_half(targets, i) - targets[0]
        weight_sum, moment = weight_sum + weight, moment + weight * offset
        low, high = lower(low, offset), higher(high, offset)
    inside = first_half_places() < float(node.size - last)
    weight = where(inside, load_half(weights, last), 0.0)
    offset = where(inside, load_half(targets, last) - targets[0], 0.0)
    weight_sum, moment = weight_sum + weight, moment + weight * offset
    low, high = lower(low, offset), higher(high, offset)
    node.weight = total(weight_sum)
    return total(moment) / node.weight, lowest(low), highest(high)


@inline
def split_score(left_sum: Vector, left_weight: Vector, weight: float, mean: float) -> Vector:
    centred = left_sum - left_weight * mean
    return centred * centred * weight / (left_weight * (weight - left_weight))


class Squares(BucketSearch):
    """The search for squared error, whose two sums are those of the terms and of the weights."""

    terms: Pointer  # For each position the pair (weight x residual, weight); zeros to the end of the vector.
    signs: Pointer  # For each position, where its pair goes in a bucket's four sums.
    has_classes: bool  # If so, the targets are the numbers of two classes.
    has_whole_weights: bool
    centre: float = variable()  # The target whose residual is 0.
    signed: int = variable()  # The serial of the node that `signs` describe.
    total: float = variable()  # What rounding has left of the residuals' sum, and of their mean.
    mean: float = variable()
    lowest: float = variable()  # The extreme residuals.
    highest: float = variable()
    best_set_score: float = variable()  # Among the sets of levels that have been given a slot.

    @classmethod
    def allocate(cls, shared: Shared, has_classes: bool) -> Self:
        terms, signs = scratch(2 * shared.bag.half), scratch(shared.bag.half, np.int32)
        return cls(
            **cls.common_fields(shared),
            terms=terms,
            signs=signs,
            has_classes=has_classes,
            has_whole_weights=shared.has_small_counts,
        )

    @kernel
    def prepare(self) -> bool:
        mean, low, high = survey(self.bag, self.node)
        if low == high:
            return False
        self.write_terms(mean, low, high)
        return True

    @inline
    def write_terms(self, mean: float, low: float, high: float) -> None:
        """Write each row's pair, given the node's `survey`. Residuals are scaled to a range of at most 1."""
        node = self.node
        targets, weights = self.bag.targets + node.start, self.bag.weights + node.start
        scale, centre, weight_grid = scale_for(high - low), targets[0] + mean, grid_for(node.weight)
        residual_grid, grid = term_grids(targets, weights, node.size, node.weight, centre, scale)
        # Only those stand for repeated rows, which is worth the digits.
        residual_grid *= self.has_whole_weights
        centre = centre_on_grid(centre, scale, grid)
        weight_sum = term_sum = squares = zeros = splat_half(0.0)
        store_pairs(self.terms, (node.size - 1) & -LANES | HALF, zeros, zeros)
        # A whole weight, and its product with a residual on the grid, need no rounding.
        n_plain = (node.size & -HALF) * (residual_grid > 0.0)
        for i in range(0, n_plain, HALF):
            weight, residual = load_half(weights, i), on_grid((load_half(targets, i) - centre) * scale, grid)
            store_pairs(self.terms, i, weight * residual, weight)
            term_sum, squares = term_sum + weight * residual, squares + weight * residual * residual
            weight_sum += weight
        ahead = float(node.size - n_plain) - first_half_places()
        for i in range(n_plain, node.size, HALF):
            inside, ahead = ahead > 0.0, ahead - HALF
            weight = where(inside, load_half(weights, i), 0.0)
            residual = where(inside, on_grid((load_half(targets, i) - centre) * scale, residual_grid), 0.0)
            term = on_grid(weight * residual, grid)
            weight = on_grid(weight, weight_grid)
            store_pairs(self.terms, i, term, weight)
            weight_sum += weight
            term_sum += term
            squares += term * residual
        node.weight = total(weight_sum)
        node.is_one_sum, self.centre = True, centre
        self.total = total(term_sum)
        self.mean = self.total / node.weight
        # A term over its weight may pass its residual by the rounding of both.
        offset, rounding = targets[0] - centre, 2.0 * EPSILON * (grid + weight_grid)
        self.lowest = (low + offset) * scale - rounding
        self.highest = (high + offset) * scale + rounding
        self.best_set_score = NO_SCORE
        # Gini counts both classes, and does not care how far apart their numbers are.
        self.best.unit = where(self.has_classes, 2.0 / (high - low) ** 2, 1.0) / scale / scale
        self.best.set_impurity(total(squares))

    @kernel
    def scan_lanes(self, n_lanes: int) -> None:
        """Find each lane's best cut. Either side gives its score, so the right grows, from the last row."""
        node, lanes, mask = self.node, self.lanes, self.lanes.position_mask
        for first in range(0, n_lanes, HALF):
            words, left_size = lanes.in_hand() + first, splat_half(float(node.size))
            right_sum = right_weight = left_sizes = splat_half(0.0)
            tops = splat_half(NO_SCORE)
            for i in range(node.size - 1, node.min_rows - 1, -1):
                terms, weights = half_lane_pairs(self.terms, words + LANES * i, mask)
                right_sum, right_weight, left_size = (
                    right_sum + terms,
                    right_weight + weights,
                    left_size - 1.0,
                )
                if i > node.size - node.min_rows:
                    continue
                allowed = load_half(words, LANES * i) ^ load_half(words, LANES * (i - 1)) | mask != mask
                if node.min_weight > 1.0:
                    allowed = allowed & (lower(right_weight, node.weight - right_weight) >= node.min_weight)
                scores = where(
                    allowed, split_score(right_sum, right_weight, node.weight, self.mean), NO_SCORE
                )
                tops, left_sizes = self.best.keep_lowest(scores, left_size, tops, left_sizes)
            store(lanes.tops, first, tops)
            store(lanes.left_sizes, first, left_sizes)

    @kernel
    def score_lane_sides(self, n_lanes: int) -> None:
        node, sides = self.node, self.lanes.in_hand()
        right_sum = right_weight = splat(0.0)
        for i in range(node.size):
            is_right = load(sides, LANES * i) > 0
            right_sum += where(is_right, splat(self.terms[2 * i]), 0.0)
            right_weight += where(is_right, splat(self.terms[2 * i + 1]), 0.0)
        allowed = lower(right_weight, node.weight - right_weight) >= node.min_weight
        scores = split_score(right_sum, right_weight, node.weight, self.mean)
        store(self.lanes.tops, 0, where(allowed, scores, NO_SCORE))

    @inline
    def scan_sorted(self, entry: Record, order: Pointer, ranks: Pointer, first: int, end: int) -> float:
        weight = self.node.weight
        left_sum, left_weight, top = splat(self.left[0]), splat(self.left[1]), splat(NO_SCORE)
        for i in range(0, end, LANES):
            terms, weights = gather_pairs(self.terms, order, i)
            left_sum, left_weight = running_sum(terms, left_sum), running_sum(weights, left_weight)
            allowed = lower(left_weight, weight - left_weight) >= self.node.min_weight
            allowed = allowed & is_cut_after(ranks, i, first, end)
            scores = where(allowed, split_score(left_sum, left_weight, weight, self.mean), NO_SCORE)
            store(self.scores, i, scores)
            top = higher(top, scores)
        return highest(top)

    @inline
    def score_one_cut(self, entry: Record, keys: Pointer, room: Pointer) -> float:
        node, cut = self.node, entry.low
        pairs = pairs_where(self.terms, 0, load(keys, 0) <= cut)
        for i in range(LANES, node.size, LANES):
            pairs = pairs + pairs_where(self.terms, i, load(keys, i) <= cut)
        left_sums, left_weights = unzip_pairs(pairs)
        weight = total(left_weights)
        is_allowed = lower(weight, node.weight - weight) >= node.min_weight
        return where(is_allowed, split_score(total(left_sums), weight, node.weight, self.mean), NO_SCORE)

    @inline
    def sum_buckets(self, keys: Pointer, origin: int, shift: int, width: int, quads: Pointer) -> None:
        """Sum each bucket's positive pairs, and its others. `quads` needs room for 16 x `width` numbers."""
        if self.signed != self.node.serial:
            self.signed = self.node.serial
            for i in range(0, self.node.size, LANES):
                store(
                    self.signs,
                    i,
                    where(load(self.bag.targets, self.node.start + i) > self.centre, 0, splat(np.int32(2))),
                )
        low = origin + (1 << shift) - 1
        if self.node.size <= _FEW_ROWS or self.is_mostly_at(keys, low):
            self._sum_rows_above(keys, low, origin, shift, width, quads)
        else:
            self._sum_all_rows(keys, origin, shift, width, quads)

    @inline
    def _sum_rows_above(
        self, keys: Pointer, low: int, origin: int, shift: int, width: int, quads: Pointer
    ) -> None:
        """Add the rows above the lowest key. The first bucket has that key alone, and gets what is left."""
        for i in range(0, 4 * width, LANES):
            store(quads, i, splat(0.0))
        for i in range(self.list_above(keys, low, True)):
            position = self.members[i]
            bucket = (keys[position] - origin) >> shift
            add_pair(quads + (4 * bucket + self.signs[position]), self.terms + 2 * position)
        above = splat(0.0)
        for i in range(0, 4 * width, LANES):
            above += load(quads, i)
        is_sum = count_from(0) & 1 == 0
        quads[0] = self.total - total(where(is_sum, above, 0.0))
        quads[1] = self.node.weight - total(where(is_sum, 0.0, above))

    @inline
    def _sum_all_rows(self, keys: Pointer, origin: int, shift: int, width: int, quads: Pointer) -> None:
        size, signs, places = self.node.size, self.signs, self.places
        # Where many rows share a bucket, they take turns among four copies, so that none waits for the last.
        step = 4 * width * ((width <= _COPIED_BUCKETS) & (size >= 8 * width))
        for i in range(0, 4 * width + 3 * step, LANES):
            store(quads, i, splat(0.0))
        copies = (count_from(0) & 3) * step
        for block in range(0, size, BLOCK_ROWS):
            n_rows = lower(size - block, BLOCK_ROWS)
            for i in range(block, block + n_rows, LANES):
                store(places, i - block, (((load(keys, i) - origin) >> shift) << 2) + copies + load(signs, i))
            store(places, n_rows, splat(np.int32(0)))
            for i in range(0, n_rows, LANES):
                add_pairs_at(quads, places + i, self.terms + 2 * (block + i))
        for i in range(0, step, LANES):
            later = load(quads, 2 * step + i) + load(quads, 3 * step + i)
            store(quads, i, load(quads, i) + load(quads, step + i) + later)

    @helper
    def scan_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> float:
        node, width, shift = self.node, bucket_count(entry), entry.shift
        counts, quads = area + width, area + 4 * width
        for i in range(0, width, LANES):
            store(counts, i, splat(0.0))
        min_rows = self.count_rows(keys, entry, counts)
        self.sum_buckets(keys, bucket_origin(entry), shift, width, quads)
        left_sum = left_weight = left_rows = splat(0.0)
        top = splat(NO_SCORE)
        for i in range(0, width, LANES):
            gains, gains_weight, losses, losses_weight = load_quads(quads, i)
            sums, weights = gains + losses, gains_weight + losses_weight
            left_sum, left_weight = running_sum(sums, left_sum), running_sum(weights, left_weight)
            allowed = lower(left_weight, node.weight - left_weight) >= node.min_weight
            if min_rows:
                left_rows = running_sum(load(counts, i), left_rows)
                store(counts, i, left_rows)
                allowed = allowed & (lower(left_rows, node.size - left_rows) >= min_rows)
            scores = where(allowed, split_score(left_sum, left_weight, node.weight, self.mean), NO_SCORE)
            store(self.scores, i, scores)
            top = higher(top, scores)
            if shift > 0:
                bound = self._upper_bound(left_sum, left_weight, sums, weights, gains)
                store(area, i, where(weights > 1.5, bound, NO_SCORE))
                store(area, 2 * width + i, left_sum)
                store(area, 3 * width + i, left_weight)
        return highest(top)

    @inline
    def _upper_bound(
        self, end_sum: Vector, end_weight: Vector, sums: Vector, weights: Vector, gains: Vector
    ) -> Vector:
        """Bound the cuts inside a bucket, where the point (left weight, left sum) stays in a hexagon.

        It rises by at most the bucket's positive terms, falls by at most its negative ones, and does neither
        faster than the extreme residuals allow. The score is convex, so it is highest at a corner.
        """
        start_sum, start_weight, losses = end_sum - sums, end_weight - weights, gains - sums
        climb, descent = gains * (1 / self.highest), losses * (-1 / self.lowest)
        peak = self._higher_corner(start_sum + gains, start_weight + climb, end_weight - descent)
        trough = self._higher_corner(start_sum - losses, start_weight + descent, end_weight - climb)
        bound = higher(peak, trough)
        if self.node.min_rows > 1 or self.node.min_weight > 1:  # Otherwise the two ends have been scored.
            bound = higher(bound, self._higher_corner(start_sum, start_weight, start_weight))
            bound = higher(bound, self._higher_corner(end_sum, end_weight, end_weight))
        return bound

    @inline
    def _higher_corner(self, left_sum: Vector, first: Vector, second: Vector) -> Vector:
        """The higher score of one sum at two left weights. Each side of a real cut weighs at least 1."""
        weight = self.node.weight
        nearest_end = higher(lower(lower(first, second), weight - higher(first, second)), 1.0)
        centred = higher(left_sum, 0.0 - left_sum) + abs(self.mean) * weight  # Vectors have no `abs`.
        return centred * centred * weight / (nearest_end * (weight - nearest_end))

    @inline
    def best_by_mean(
        self, sums: Pointer, weights: Pointer, means: Pointer, count: int
    ) -> tuple[float, float]:
        """Find the best split of a few groups of rows: its score, and the top mean residual on its left.

        The best split is in order of their means. With so few, comparing all pairs costs less than a sort.
        """
        weight = self.node.weight
        for i in range(0, count, LANES):
            store(means, i, where(count_from(i) < count, load(sums, i) / load(weights, i), math.nan))
        top, limit = splat(NO_SCORE), splat(0.0)
        for i in range(0, count, LANES):
            limits = load(means, i)
            left_sum = left_weight = splat(0.0)
            for group in range(count):
                is_left = limits >= means[group]
                left_sum += where(is_left, splat(sums[group]), 0.0)
                left_weight += where(is_left, splat(weights[group]), 0.0)
            scores = split_score(left_sum, left_weight, weight, self.mean)
            is_better = (scores > top) & (lower(left_weight, weight - left_weight) > 0.0)
            top, limit = where(is_better, scores, top), where(is_better, limits, limit)
        bar = highest(top) - self.best.margin(highest(top))
        return highest(top), lowest(where(top >= bar, limit, math.inf))

    @kernel
    def best_possible(self) -> float:
        """A score that ties with the best of all splits of a tiny node, whatever its columns."""
        size, room = self.node.size, self.scores
        sums, weights = unzip_pairs(pairs_where(self.terms, 0, count_from(0) < size))
        store(room, 0, sums)
        store(room, LANES, weights)
        top = self.best_by_mean(room, room + LANES, room + 2 * LANES, size)[0]
        return where(top > NO_SCORE, top - self.best.margin(top), math.inf)


class SparseSquares(Squares):
    """Sparse `Squares`, for leaves of any size. The zeros' term comes by subtraction, after the rows'."""

    @kernel
    def search_slots(self, n_slots: int) -> None:
        size, best, order, ranks = self.node.size, self.best, self.sorter.order, self.sorter.ranks
        for slot in range(n_slots):
            entry, keys = self.slots.entries[slot], self.slots.keys_of(slot)
            positions, last = keys + (self.slots.stride >> 1), entry.size - 1
            if entry.high == entry.low + 1 and keys[last] == entry.low:  # Such as a word, present or not.
                self._offer_only_sparse_cut(slot, keys, positions)
                continue
            if positions[last] == size:
                zeros_sum, zeros_weight = self.total, self.node.weight
                for i in range(last):
                    zeros_sum -= self.terms[2 * positions[i]]
                    zeros_weight -= self.terms[2 * positions[i] + 1]
                self.terms[2 * size] = zeros_sum
                self.terms[2 * size + 1] = zeros_weight
            self.sorter.sort(keys, entry.size, entry.low, entry.high)
            for i in range(entry.size):
                order[i] = positions[order[i]]
            self.left[0] = self.left[1] = 0.0
            top = self.scan_sorted(entry, order, ranks, 0, last)
            if best.may_lose_to(top, slot):
                best.offer(top, slot, entry.low + ranks[best.first_tied(self.scores, top)])

    @inline
    def _offer_only_sparse_cut(self, slot: int, keys: Pointer, positions: Pointer) -> None:
        """Offer a slot's only cut. Its last entry, which may stand for the zeros, must be on the left."""
        node, entry, left_sum, weight = self.node, self.slots.entries[slot], self.total, self.node.weight
        for i in range(entry.size - 1):
            left_sum -= where(keys[i] > entry.low, self.terms[2 * positions[i]], 0.0)
            weight -= where(keys[i] > entry.low, self.terms[2 * positions[i] + 1], 0.0)
        top = split_score(left_sum, weight, node.weight, self.mean)
        if (lower(weight, node.weight - weight) >= node.min_weight) & self.best.may_lose_to(top, slot):
            self.best.offer(top, slot, entry.low)
