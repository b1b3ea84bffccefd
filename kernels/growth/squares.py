"""Scores for one output and squared error. Gini for two classes is the same on the class numbers.

Each row's weight and weighted residual are rounded once, to a grid on which all the node's sums
are exact. So a set of rows has one score, in whatever order or by whichever method it is summed,
and the right side's sums can be had by subtraction.
"""

import math

from fastforest.kernels.growth.state import EPSILON, NO_SCORE, Bag, Work
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.gathers import (
    add_pair_to_quad,
    gather_pairs,
    load_quads,
    pairs_where,
    store_pairs,
    unzip_pairs,
)
from fastforest.kernels.jit.pointers import Pointer, Record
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

_TIE_ROUNDINGS = 32
_COPIED_BUCKETS = 128  # Four copies of more would leave the first-level cache.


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
    focus.total = total(residual_sum)
    focus.mean = focus.total / focus.weight
    rounding = 2.0 * EPSILON * grid
    focus.lowest, focus.highest = (low - mean) * scale - rounding, (high - mean) * scale + rounding
    focus.n_classes, focus.unit = 0, spread * spread
    focus.tolerance = _TIE_ROUNDINGS * EPSILON * focus.weight * math.sqrt(total(squares))


@inline
def split_score(left_sum: Vector, left_weight: Vector, weight: float, mean: float) -> Vector:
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
        scores = where(allowed, split_score(left_sum, left_weight, weight, mean), NO_SCORE)
        store(work.scores, i, scores)
        top = higher(top, scores)
    return highest(top)


@inline
def score_one_cut(work: Work, focus: Record, keys: Pointer, cut: int) -> float:
    """The score of one cut, from masked sums. The terms past the last row are zero."""
    pairs = pairs_where(work.terms, 0, load(keys, 0) <= cut)
    for i in range(LANES, focus.size, LANES):
        pairs = pairs + pairs_where(work.terms, i, load(keys, i) <= cut)
    left_sums, left_weights = unzip_pairs(pairs)
    weight = total(left_weights)
    is_allowed = lower(weight, focus.weight - weight) >= focus.min_weight
    return where(is_allowed, split_score(total(left_sums), weight, focus.weight, focus.mean), NO_SCORE)


@inline
def sum_buckets(
    terms: Pointer, keys: Pointer, size: int, before: int, shift: int, width: int, quads: Pointer
) -> None:
    """Each bucket's residual sum, weight, sum of positive terms, and rows. It takes 16 x `width` numbers."""
    # Where many rows share a bucket, they take turns among four copies, so that none waits for the last.
    step = 4 * width * ((width <= _COPIED_BUCKETS) & (size >= 4 * width))
    for i in range(0, 4 * width + 3 * step, LANES):
        store(quads, i, splat(0.0))
    for i in range(size):
        add_pair_to_quad(quads + (i & 3) * step, (keys[i] - before) >> shift, terms, i)
    for i in range(0, step, LANES):
        later = load(quads, 2 * step + i) + load(quads, 3 * step + i)
        store(quads, i, load(quads, i) + load(quads, step + i) + later)


@inline
def best_by_mean(
    focus: Record, sums: Pointer, weights: Pointer, means: Pointer, count: int
) -> tuple[float, float]:
    """The best split of a few groups of rows: its score, and the highest mean residual on its left.

    The best split is in order of their means. With so few, comparing all pairs costs less than a sort.
    """
    for i in range(0, count, LANES):
        store(means, i, where(count_from(i) < count, load(sums, i) / load(weights, i), math.nan))
    top, limit = splat(NO_SCORE), splat(0.0)
    for i in range(0, count, LANES):
        limits = load(means, i)
        left_sum = left_weight = splat(0.0)
        for group in range(count):
            is_left = limits >= means[group]
            left_sum = left_sum + where(is_left, splat(sums[group]), 0.0)
            left_weight = left_weight + where(is_left, splat(weights[group]), 0.0)
        scores = split_score(left_sum, left_weight, focus.weight, focus.mean)
        is_better = (scores > top) & (lower(left_weight, focus.weight - left_weight) > 0.0)
        top, limit = where(is_better, scores, top), where(is_better, limits, limit)
    return highest(top), lowest(where(top == highest(top), limit, math.inf))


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
    quads = area + 4 * width
    sum_buckets(work.terms, keys, focus.size, low - (1 << shift) + 1, shift, width, quads)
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
        scores = where(allowed, split_score(left_sum, left_weight, weight, mean), NO_SCORE)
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
