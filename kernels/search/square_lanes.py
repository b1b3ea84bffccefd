"""Squared error for a whole bundle, with any number of outputs. Gini for two classes is the same.

A cut scores W / (L R) times the sum over the outputs of S², as in `squares`.
"""

import math
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.gathers import load_pairs, store_pairs
from fastforest.kernels.jit.lanes import look_up
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.permutes import nan_where, true_bits
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.row_reads import add_pair, pairs_at
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    higher,
    highest,
    load,
    lower,
    lowest,
    splat,
    store,
    total,
    where,
)
from fastforest.kernels.search.grids import grid_for, on_grid, scale_for
from fastforest.kernels.search.lanes import MOST_LANE_ROWS, BundleSearch, Lanes
from fastforest.kernels.search.state import NO_SCORE, SMOOTH_ROUNDING, TIE, Bag, BestCut, Node, Shared
from fastforest.kernels.table.dense import DenseTable


def _most_rows(shared: Shared, has_classes: bool) -> int:
    """Find the size up to which a node is quicker in lanes than in slots. Random cuts need no sort."""
    if shared.is_random:
        return MOST_LANE_ROWS
    if shared.targets.n_outputs > 1 or shared.has_leaf_limit:  # Buckets then have more to sum.
        return 256
    return 80 if has_classes else 128


class SquareLanes(Struct):
    """Each row has a weight and a term for each output, and these lie in *planes* of pairs."""

    bag: Bag
    node: Node
    best: BestCut
    lanes: Lanes
    table: DenseTable
    y: Pointer
    n_outputs: int
    has_classes: bool
    has_whole_weights: bool
    room: int  # For a vector at each position.
    values: Pointer  # The weights, and then each output, as such vectors.
    pairs: Pointer
    centres: Pointer  # A vector for each output.
    places: Pointer  # These three are for each sorted row: where its pair is, and about the cut after it.
    is_barred: Pointer
    squares: Pointer  # Of the left sums of all the outputs but the first.
    levels: Pointer  # A pair for each level, and then their means.

    @classmethod
    def search(cls, shared: Shared, has_classes: bool) -> BundleSearch:
        n_outputs, most_rows = (
            shared.targets.n_outputs,
            min(shared.lanes.most_rows, _most_rows(shared, has_classes)),
        )
        room = LANES * most_rows
        own = cls._allocate(shared, has_classes, room)
        if shared.is_random:
            return BundleSearch(own.prepare, own.score_sides, most_rows)
        has_levels = shared.most_levels > 2 and n_outputs == 1 and shared.node.min_rows == 1
        return BundleSearch(
            own.prepare, own.scan, most_rows, score_levels=own.score_levels if has_levels else never_called
        )

    @classmethod
    def _allocate(cls, shared: Shared, has_classes: bool, room: int) -> Self:
        n_outputs = shared.targets.n_outputs
        return cls(
            **shared.fields("bag", "node", "best", "lanes", "table"),
            y=shared.targets.y,
            n_outputs=n_outputs,
            has_classes=has_classes,
            has_whole_weights=shared.has_small_counts,
            room=room,
            values=scratch((n_outputs + 1) * room),
            pairs=scratch((n_outputs + 2) * room),
            centres=scratch(n_outputs * LANES),
            places=scratch(room, np.int32),
            is_barred=scratch(room, np.int32),
            squares=scratch(room),
            levels=scratch(3 * LANES),
        )

    @kernel
    def prepare(self) -> int:
        bundle, weight = self.lanes.bundle, splat(0.0)
        starts, sizes = load(bundle.starts, 0), load(bundle.sizes, 0)
        for i in range(bundle.size):
            own = where(sizes > i, look_up(self.bag.weights + i, starts), 0.0)
            store(self.values, LANES * i, own)
            weight += own
        if not self.has_whole_weights:
            weight = self._round_weights(grid_for(weight))
        reach, impurity = splat(0.0), splat(0.0)
        for output in range(self.n_outputs):
            reach = higher(reach, self._survey(output, weight))
        scale = scale_for(reach)
        for output in range(self.n_outputs):
            impurity += self._write_terms(output, weight, scale)
        # Gini counts both classes, and does not care how far apart their numbers are.
        factor = 2.0 / (reach * reach) if self.has_classes else splat(1.0)
        store(bundle.weights, 0, weight)
        store(bundle.units, 0, factor / scale / scale / float(self.n_outputs))
        store(bundle.tolerances, 0, SMOOTH_ROUNDING * impurity)
        return true_bits(reach > 0.0)

    @inline
    def _round_weights(self, grid: Vector) -> Vector:
        """Put the weights on a grid, so that a light side's is exact by subtraction. Returns their sum."""
        weight = splat(0.0)
        for i in range(0, LANES * self.lanes.bundle.size, LANES):
            store(self.values, i, on_grid(load(self.values, i), grid))
            weight += load(self.values, i)
        return weight

    @inline
    def _survey(self, output: int, weight: Vector) -> Vector:
        """Write an output's values, each less its node's first, and their means. Returns their ranges."""
        bundle, values = self.lanes.bundle, self.values + (output + 1) * self.room
        starts, sizes = load(bundle.starts, 0), load(bundle.sizes, 0)
        if output:
            for i in range(0, LANES * bundle.size):
                values[i] = self.y[bundle.rows[i] * self.n_outputs + output]
        first = load(values, 0) if output else look_up(self.bag.targets, starts)
        moment = low = high = splat(0.0)
        for i in range(bundle.size):
            value = load(values, LANES * i) if output else look_up(self.bag.targets + i, starts)
            offset = where(sizes > i, value - first, 0.0)
            store(values, LANES * i, offset)
            moment += offset * load(self.values, LANES * i)
            low, high = lower(low, offset), higher(high, offset)
        store(self.centres, LANES * output, moment / weight)
        return high - low

    @inline
    def _write_terms(self, output: int, weight: Vector, scale: Vector) -> Vector:
        """Turn an output's values into terms on a grid, and pair them. Returns its impurities.

        The first row's term takes what rounding has left of their sum, so both sides of a cut give one score.
        """
        values, end = self.values + (output + 1) * self.room, LANES * self.lanes.bundle.size
        centre, rest, bound = load(self.centres, LANES * output), splat(0.0), weight
        if not self.has_whole_weights:  # Beside heavy rows, a light one needs a truer mean and a finer grid.
            bound = splat(1.0)
            for i in range(0, end, LANES):
                term = (load(values, i) - centre) * load(self.values, i)
                rest, bound = rest + term, bound + higher(term, 0.0 - term) * scale
            rest = rest / weight
        grid, term_sum, impurity = grid_for(bound), splat(0.0), splat(0.0)
        for i in range(end - LANES, -1, -LANES):
            residual = (load(values, i) - centre - rest) * scale
            term = on_grid(residual * load(self.values, i), grid) if i else 0.0 - term_sum
            term_sum, impurity = term_sum + term, impurity + term * residual
            if output & 1:
                store(values, i, term)
                store_pairs(self.pairs + (output + 1) * self.room, i, term, splat(0.0))
            else:
                store_pairs(self.pairs + output * self.room, i, load(values, i - self.room), term)
        return impurity

    @kernel
    def scan(self, n_lanes: int) -> None:
        """Find each lane's best cut. One takes the lead only if it does more than tie with the leader."""
        lanes, end = self.lanes, LANES * (self.lanes.bundle.size - 1)
        words, seats = lanes.in_hand(), 2 * load(lanes.seats, 0)
        for i in range(0, end, LANES):
            store(self.places, i, (load(words, i) & lanes.position_mask) << 4 | seats)
        lanes.bar_cuts(self.node.min_rows, self.is_barred)
        for plane in range(2, self.n_outputs + 1, 2):
            self._add_squares(self.pairs + plane * self.room, end, plane > 2)
        weight = look_up(lanes.bundle.weights, lanes.seats)
        if (self.n_outputs == 1) & (self.node.min_weight <= 1.0):
            bar, left_sizes = self._find_leaders(end, weight, True)
        else:
            bar, left_sizes = self._find_leaders(end, weight, False)
        store(lanes.tops, 0, where(left_sizes > 0.0, bar * weight * (1.0 / (1.0 + TIE)), NO_SCORE))
        store(lanes.left_sizes, 0, left_sizes)

    @inline
    def _add_squares(self, pairs: Pointer, end: int, goes_on: bool) -> None:
        first_sum = second_sum = splat(0.0)
        for i in range(0, end, LANES):
            firsts, seconds = pairs_at(pairs, self.places + i)
            first_sum, second_sum = first_sum + firsts, second_sum + seconds
            squares = first_sum * first_sum + second_sum * second_sum
            store(self.squares, i, squares + load(self.squares, i) if goes_on else squares)

    @inline
    def _find_leaders(self, end: int, weight: Vector, is_plain: bool) -> tuple[Vector, Vector]:
        left_sum = left_weight = left_size = left_sizes = splat(0.0)
        bar = splat(-1.0)
        for i in range(0, end, LANES):
            weights, terms = pairs_at(self.pairs, self.places + i)
            left_sum, left_weight, left_size = left_sum + terms, left_weight + weights, left_size + 1.0
            squares, right_weight = left_sum * left_sum, weight - left_weight
            if not is_plain:
                is_allowed = lower(left_weight, right_weight) >= self.node.min_weight
                squares = where(is_allowed, squares + load(self.squares, i), math.nan)
            scores = nan_where(load(self.is_barred, i), squares) / (left_weight * right_weight)
            left_sizes = where(scores > bar, left_size, left_sizes)
            bar = where(scores > bar, scores * (1.0 + TIE), bar)
        return bar, left_sizes

    @kernel
    def score_sides(self, n_lanes: int) -> None:
        """Score the one cut of each lane, whose words are its rows' sides."""
        lanes, sides, seats = self.lanes, self.lanes.in_hand(), 2 * load(self.lanes.seats, 0)
        squares = right_weight = splat(0.0)
        for plane in range(0, self.n_outputs + 1, 2):
            first_sum = second_sum = splat(0.0)
            for i in range(0, LANES * lanes.bundle.size, LANES):
                firsts, seconds = pairs_at(self.pairs + (plane * self.room + 2 * i), seats)
                first_sum += where(load(sides, i) > 0, firsts, 0.0)
                second_sum += where(load(sides, i) > 0, seconds, 0.0)
            if plane == 0:
                right_weight, first_sum = first_sum, splat(0.0)
            squares += first_sum * first_sum + second_sum * second_sum
        weight = look_up(lanes.bundle.weights, lanes.seats)
        is_allowed = lower(right_weight, weight - right_weight) >= self.node.min_weight
        scores = squares * weight / (right_weight * (weight - right_weight))
        store(lanes.tops, 0, where(is_allowed, scores, NO_SCORE))

    @kernel
    def score_levels(self, seat: int, column: int) -> int:
        """Find a category's best set, which is in order of its levels' means. Returns a bit for each level.

        Its score is left in the first of `tops`. If no set can reach `best`, that may be any lower score.
        """
        bundle, best, sums, means = self.lanes.bundle, self.best, self.levels, self.levels + 2 * LANES
        words, stride, shift, mask = self.table.locate(column)
        store_pairs(sums, 0, splat(0.0), splat(0.0))
        for i in range(seat, LANES * bundle.sizes[seat], LANES):
            add_pair(sums + 2 * (words[bundle.rows[i] * stride] >> shift & mask), self.pairs + 2 * i)
        weights, terms = load_pairs(sums, 0)
        limits, weight = terms / weights, bundle.weights[seat]
        self.lanes.tops[0] = 0.0
        if total(where(weights > 0.0, terms * limits, 0.0)) < best.score - 2.0 * best.margin(best.score):
            return 0  # Not even a leaf for each level would do.
        store(means, 0, limits)
        left_sum = left_weight = splat(0.0)
        for level in range(mask + 1):
            is_left = limits >= means[level]
            left_weight += where(is_left, splat(sums[2 * level]), 0.0)
            left_sum += where(is_left, splat(sums[2 * level + 1]), 0.0)
        scores = left_sum * left_sum * weight / (left_weight * (weight - left_weight))
        scores = where(lower(left_weight, weight - left_weight) > 0.5, scores, 0.0)
        self.lanes.tops[0] = top = highest(scores)
        return true_bits(limits > lowest(where(scores >= top - best.margin(top), limits, math.inf)))
