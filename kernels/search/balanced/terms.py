"""What a node's rows add to a side, and whether a side is *balanced*.

With u a row's weight and w its treatment less the node's mean, a side is balanced if it has enough rows with
w below 0, enough with w not below 0, and enough *spread*: the sum of u (w - the side's mean)². No row lowers
any of the three. So the cuts whose sides are both balanced are one run of keys.
"""

import math
from typing import Self

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.gathers import store_pairs
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    count_from,
    higher,
    highest,
    load,
    lower,
    splat,
    total,
    where,
)
from fastforest.kernels.search.grids import grid_for, on_grid, scale_for
from fastforest.kernels.search.state import SMOOTH_ROUNDING, Bag, BestCut, Node, Shared

# A side's six sums, in the order of the rows' three pairs.
TERM, WEIGHT, MOMENT, SQUARES, BELOW, ABOVE = range(6)
_ALMOST = 1 - 1e-9  # A side that just meets a limit must not miss it by rounding.


class Terms(Struct):
    """A node's rows as three pairs each, on a grid that makes their sums exact. Zeros pad them."""

    bag: Bag
    node: Node
    best: BestCut
    treatments: Pointer  # Each position's w, which whoever relabels the node has written.
    side_rows: int  # The fewest on each side of the mean treatment, in each child.
    spread_share: float  # The least of the node's spread that a child has.
    terms: Pointer  # u x target, and u.
    moments: Pointer  # u w, and u w².
    sides: Pointer  # 1 and 0 if w is below 0, and otherwise 0 and 1.
    totals: Pointer
    mean: float = variable()  # Of the targets.
    least_spread: float = variable()
    least_weight: float = variable()  # No lighter side is balanced.

    @classmethod
    def allocate(cls, shared: Shared, treatments: Pointer, side_rows: int, spread_share: float) -> Self:
        return cls(
            **shared.fields("bag", "node", "best"),
            **{name: scratch(2 * shared.bag.half) for name in ("terms", "moments", "sides")},
            treatments=treatments,
            side_rows=side_rows,
            spread_share=spread_share,
            totals=scratch(LANES),
        )

    @kernel
    def prepare(self) -> bool:
        node, totals = self.node, self.totals
        weight, reach, widest = self._survey()
        if reach == 0:
            return False
        scale, treatment_scale = scale_for(reach), scale_for(math.sqrt(widest))
        impurity = self._write_pairs(scale, treatment_scale, grid_for(weight))
        node.weight, self.mean = totals[WEIGHT], totals[TERM] / totals[WEIGHT]
        spread = totals[SQUARES] - totals[MOMENT] ** 2 / node.weight
        self.least_spread = _ALMOST * self.spread_share * spread
        lightest = self.least_spread / (widest * treatment_scale * treatment_scale)
        self.least_weight = _ALMOST * higher(lightest, 2.0 * self.side_rows)
        self.best.unit, self.best.tolerance = 1.0 / scale / scale, SMOOTH_ROUNDING * impurity
        return lower(totals[BELOW], totals[ABOVE]) >= 2 * self.side_rows

    @inline
    def _survey(self) -> tuple[float, float, float]:
        """Find the node's weight, the largest size of a target, and the largest w²."""
        size, weights = self.node.size, self.bag.weights + self.node.start
        weight = reach = widest = splat(0.0)
        for i in range(0, size, LANES):
            inside = count_from(i) < size
            target = where(inside, load(self.bag.targets, self.node.start + i), 0.0)
            w = where(inside, load(self.treatments, i), 0.0)
            weight += where(inside, load(weights, i), 0.0)
            reach, widest = higher(reach, higher(target, 0.0 - target)), higher(widest, w * w)
        return total(weight), highest(reach), highest(widest)

    @inline
    def _write_pairs(self, scale: float, treatment_scale: float, grid: float) -> float:
        """Write the pairs and their totals. Returns the weighted sum of the targets' squares."""
        size, start, totals = self.node.size, self.node.start, self.totals
        term_sum = weight_sum = moment_sum = squares_sum = n_below = impurity = splat(0.0)
        for i in range(0, size, LANES):
            inside = count_from(i) < size
            weight = on_grid(where(inside, load(self.bag.weights, start + i), 0.0), grid)
            target = where(inside, load(self.bag.targets, start + i) * scale, 0.0)
            w = where(inside, load(self.treatments, i) * treatment_scale, 0.0)
            term, moment = on_grid(weight * target, grid), on_grid(weight * w, grid)
            squares, below = on_grid(weight * w * w, grid), where(w < 0.0, splat(1.0), 0.0)
            store_pairs(self.terms, i, term, weight)
            store_pairs(self.moments, i, moment, squares)
            store_pairs(self.sides, i, below, where(inside, 1.0 - below, 0.0))
            term_sum, weight_sum, impurity = term_sum + term, weight_sum + weight, impurity + term * target
            moment_sum, squares_sum, n_below = moment_sum + moment, squares_sum + squares, n_below + below
        totals[TERM], totals[WEIGHT] = total(term_sum), total(weight_sum)
        totals[MOMENT], totals[SQUARES] = total(moment_sum), total(squares_sum)
        totals[BELOW], totals[ABOVE] = total(n_below), size - total(n_below)
        return total(impurity)

    @inline
    def add_row(self, position: int, sums: Pointer) -> None:
        for member in range(2):
            sums[TERM + member] += self.terms[2 * position + member]
            sums[MOMENT + member] += self.moments[2 * position + member]
            sums[BELOW + member] += self.sides[2 * position + member]

    @inline
    def is_balanced(
        self, weight: Vector, moment: Vector, squares: Vector, below: Vector, above: Vector
    ) -> Vector:
        has_spread = squares * weight - moment * moment >= self.least_spread * weight
        return has_spread & (lower(below, above) >= self.side_rows)

    @inline
    def is_rest_balanced(
        self, weight: Vector, moment: Vector, squares: Vector, below: Vector, above: Vector
    ) -> Vector:
        """Tell whether the node's rows outside a side are balanced."""
        totals = self.totals
        rest = totals[WEIGHT] - weight, totals[MOMENT] - moment, totals[SQUARES] - squares
        return self.is_balanced(rest[0], rest[1], rest[2], totals[BELOW] - below, totals[ABOVE] - above)

    @inline
    def score(self, term: Vector, weight: Vector) -> Vector:
        """Score the cut that has a side of these two sums."""
        centred = term - weight * self.mean
        return centred * centred * self.node.weight / (weight * (self.node.weight - weight))

    @inline
    def gain(self, sums: Pointer) -> float:
        """Score the cut that has a side of these six sums. It is 0 unless both sides are balanced."""
        side = sums[WEIGHT], sums[MOMENT], sums[SQUARES], sums[BELOW], sums[ABOVE]
        is_allowed = self.is_balanced(side[0], side[1], side[2], side[3], side[4])
        is_allowed &= self.is_rest_balanced(side[0], side[1], side[2], side[3], side[4])
        return where(is_allowed, self.score(sums[TERM], sums[WEIGHT]), 0.0)
