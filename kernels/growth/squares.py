"""Scores for one output and squared error. Gini for two classes is the same on the class numbers.

Each row's weight and weighted residual are rounded once, to a grid on which all the node's sums
are exact. So a set of rows has one score, in whatever order or by whichever method it is summed,
and the right side's sums can be had by subtraction.
"""

import math

from fastforest.kernels.compile import helper, inline
from fastforest.kernels.gathers import add_pair_to_quad, gather_pairs, load_pairs, load_quads, store_pairs
from fastforest.kernels.growth.state import EPSILON, NO_SCORE, Bag, Work
from fastforest.kernels.pointers import Pointer, Record
from fastforest.kernels.vectors import (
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

_TIE_ROUNDINGS = 32


@inline
def survey(bag: Bag, focus: Record) -> tuple[float, float, float]:
    """Set the node's weight. Returns its targets' mean, lowest and highest, each less the first target."""
    targets, weights, size = bag.targets + focus.start, bag.weights + focus.start, focus.size
    weight_sum = moment = low = high = splat(0.0)
    for i in range(0, size, LANES):
        inside = count_from(i) < size
        weight, offset = (
            where(inside, load(weights, i), 0.0),
            where(inside, load(targets, i) - targets[0], 0.0),
        )
        weight_sum, moment = weight_sum + weight, moment + weight * offset
        low, high = lower(low, offset), higher(high, offset)
    focus.weight = total(weight_sum)
    return total(moment) / focus.weight, lowest(low), highest(high)


@inline
def prepare(bag: Bag, work: Work, focus: Record, mean: float, low: float, high: float) -> None:
    """Write each row's terms, with residuals scaled to a range of 1."""
    targets, weights, size = bag.targets + focus.start, bag.weights + focus.start, focus.size
    spread = higher(high - low, 1e-300)
    scale, grid, origin = 1.0 / spread, 2.0 * focus.weight, targets[0]
    weight_sum = residual_sum = squares = splat(0.0)
    for i in range(0, size, LANES):
        inside = count_from(i) < size
        weight = where(inside, load(weights, i), 0.0)
        residual = where(inside, (load(targets, i) - origin - mean) * scale, 0.0)
        term, weight = weight * residual + grid - grid, weight + grid - grid
        store_pairs(work.terms, i, term, weight)
        weight_sum, residual_sum, squares = (
            weight_sum + weight,
            residual_sum + term,
            squares + term * residual,
        )
    focus.weight = total(weight_sum)
    focus.mean = total(residual_sum) / focus.weight
    rounding = 2.0 * EPSILON * grid
    focus.lowest, focus.highest = (low - mean) * scale - rounding, (high - mean) * scale + rounding
    focus.n_classes, focus.unit = 0, spread * spread
    focus.tolerance = _TIE_ROUNDINGS * EPSILON * focus.weight * math.sqrt(total(squares))


@inline
def _score(left_sum: Vector, left_weight: Vector, weight: float, mean: float) -> Vector:
    centred = left_sum - left_weight * mean
    return centred * centred * weight / (left_weight * (weight - left_weight))


@inline
def scan_sorted(work: Work, focus: Record, order: Pointer, ranks: Pointer, first: int, end: int) -> float:
    """Score the cut after each sorted row from `first` to `end`, on from `work.left`. Returns the top."""
    weight, mean, min_weight = focus.weight, focus.mean, focus.min_weight
    left_sum, left_weight, top = splat(work.left[0]), splat(work.left[1]), splat(NO_SCORE)
    for i in range(0, end, LANES):
        terms, weights = gather_pairs(work.terms, order, i)
        left_sum, left_weight = running_sum(terms, left_sum), running_sum(weights, left_weight)
        allowed = (load(ranks, i) != load(ranks, i + 1)) & (count_from(i) >= first) & (count_from(i) < end)
        allowed = allowed & (lower(left_weight, weight - left_weight) >= min_weight)
        scores = where(allowed, _score(left_sum, left_weight, weight, mean), NO_SCORE)
        store(work.scores, i, scores)
        top = higher(top, scores)
    return highest(top)


@inline
def score_one_cut(work: Work, focus: Record, keys: Pointer, cut: int) -> float:
    """The score of one cut, from masked sums."""
    size = focus.size
    left_sum = left_weight = left_rows = splat(0.0)
    for i in range(0, size, LANES):
        terms, weights = load_pairs(work.terms, i)
        goes_left = (load(keys, i) <= cut) & (count_from(i) < size)
        left_sum, left_weight = (
            left_sum + where(goes_left, terms, 0.0),
            left_weight + where(goes_left, weights, 0.0),
        )
        left_rows = left_rows + where(goes_left, splat(1.0), 0.0)
    rows, weight = total(left_rows), total(left_weight)
    allowed = (lower(rows, size - rows) >= focus.min_rows) & (
        lower(weight, focus.weight - weight) >= focus.min_weight
    )
    return where(allowed, _score(total(left_sum), weight, focus.weight, focus.mean), NO_SCORE)


@helper
def scan_buckets(
    work: Work, focus: Record, keys: Pointer, low: int, shift: int, width: int, area: Pointer
) -> float:
    """Score the cut after each of `width` buckets, and return the top.

    Leaves in `area`, `width` apart: ceilings, then running rows, residual sums and weights.

    Inside a bucket, the point (left weight, left sum) stays in a hexagon: it rises by at most the
    bucket's positive terms, falls by at most its negative ones, and does neither faster than the
    extreme residuals allow. The score is convex, so it is highest at one of the six corners.
    """
    quads, terms, before = area + 4 * width, work.terms, low - (1 << shift) + 1
    for i in range(0, 4 * width, LANES):
        store(quads, i, splat(0.0))
    for i in range(focus.size):
        add_pair_to_quad(quads, (keys[i] - before) >> shift, terms, i)
    weight, mean, size = focus.weight, focus.mean, focus.size
    min_weight, min_rows, rise, fall = (
        focus.min_weight,
        focus.min_rows - 0.5,
        1 / focus.highest,
        -1 / focus.lowest,
    )
    left_sum = left_weight = left_rows = splat(0.0)
    top = splat(NO_SCORE)
    for i in range(0, width, LANES):
        sums, weights, gains, rows = load_quads(quads, i)
        left_sum, left_weight = running_sum(sums, left_sum), running_sum(weights, left_weight)
        left_rows = running_sum(rows, left_rows)
        allowed = (lower(left_weight, weight - left_weight) >= min_weight) & (
            lower(left_rows, size - left_rows) >= min_rows
        )
        scores = where(allowed, _score(left_sum, left_weight, weight, mean), NO_SCORE)
        store(work.scores, i, scores)
        top = higher(top, scores)
        if shift > 0:
            start_sum, start_weight, losses = left_sum - sums, left_weight - weights, gains - sums
            peak, trough, climb, descent = start_sum + gains, start_sum - losses, gains * rise, losses * fall
            ceiling = _higher_corner(peak, start_weight + climb, left_weight - descent, weight, mean)
            ceiling = higher(
                ceiling, _higher_corner(trough, start_weight + descent, left_weight - climb, weight, mean)
            )
            if min_rows > 1 or min_weight > 1:  # Otherwise the two ends are cuts that have been scored.
                ceiling = higher(ceiling, _higher_corner(start_sum, start_weight, start_weight, weight, mean))
                ceiling = higher(ceiling, _higher_corner(left_sum, left_weight, left_weight, weight, mean))
            store(area, i, where(rows > 1.5, ceiling, NO_SCORE))
            store(area, width + i, left_rows)
            store(area, 2 * width + i, left_sum)
            store(area, 3 * width + i, left_weight)
    return highest(top)


@inline
def _higher_corner(left_sum: Vector, first: Vector, second: Vector, weight: float, mean: float) -> Vector:
    """The higher score of one sum at two left weights. Each side of a real cut weighs at least 1."""
    nearest_end = higher(lower(lower(first, second), weight - higher(first, second)), 1.0)
    centred = higher(left_sum, 0.0 - left_sum) + abs(mean) * weight
    return centred * centred * weight / (nearest_end * (weight - nearest_end))
