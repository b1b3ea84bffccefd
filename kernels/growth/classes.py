"""Gini scores for three or more classes, over only the classes in the node.

With L and R the two sides' weights by class, a cut's purity is sum(L²)/sum(L) + sum(R²)/sum(R),
and its score is that less the node's own. Weights lie on a grid, as in `squares`.
"""

from fastforest.kernels.growth.state import EPSILON, NO_SCORE, Bag, Work
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.vectors import (
    LANES,
    count_from,
    first_true,
    higher,
    highest,
    load,
    lower,
    running_sum,
    splat,
    store,
    where,
)

_TIE_ROUNDINGS = 32


@inline
def _clear_copies(sums: Pointer, n_classes: int) -> None:
    """Each class has four copies of (left, right). Rows take turns among them, so none waits for the last."""
    for label in range(n_classes):
        store(sums, 8 * label, splat(0.0))


@inline
def _join_copies(sums: Pointer, label: int) -> float:
    """A class's weight on the left."""
    return (sums[8 * label] + sums[8 * label + 2]) + (sums[8 * label + 4] + sums[8 * label + 6])


@inline
def has_third_class(bag: Bag, focus: Record, low: float, high: float) -> bool:
    targets, size = bag.targets + focus.start, focus.size
    for i in range(0, size, LANES):
        label = load(targets, i)
        if first_true((label > low) & (label < high) & (count_from(i) < size)) < LANES:
            return True
    return False


@helper
def prepare(bag: Bag, work: Work, focus: Record, low: int, high: int) -> None:
    """Number the node's classes, which lie in low..high, and write each row's class and weight."""
    targets, weights, size = bag.targets + focus.start, bag.weights + focus.start, focus.size
    sums, numbers, grid = work.areas, work.spare, 2.0 * focus.weight
    _clear_copies(sums, high - low + 1)
    for i in range(size):
        label, weight = int(targets[i]) - low, weights[i] + grid - grid
        work.labels[i], work.terms[i] = label, weight
        sums[8 * label + 2 * (i & 3)] += weight
    n_classes, weight, squares = 0, 0.0, 0.0
    for label in range(high - low + 1):
        own = _join_copies(sums, label)
        numbers[label], work.totals[n_classes] = n_classes, own
        weight, squares, n_classes = weight + own, squares + own * own, n_classes + (own > 0)
    for i in range(size):
        work.labels[i] = numbers[work.labels[i]]
    focus.n_classes, focus.weight, focus.baseline, focus.unit = n_classes, weight, squares / weight, 1.0
    focus.tolerance = _TIE_ROUNDINGS * EPSILON * weight


@helper
def scan_sorted(work: Work, focus: Record, order: Pointer, ranks: Pointer, first: int, end: int) -> float:
    """Score the cut after each sorted row from `first` to `end`, on from `work.left`. Returns the top."""
    left, totals, weight, min_weight = work.left, work.totals, focus.weight, focus.min_weight
    # A row's changes to sum(L²) and sum(R²), and its weight. The middle ones become sum(R²) itself.
    left_steps, right_squares, weights = (
        work.scores,
        work.scores + end + LANES,
        work.scores + 2 * (end + LANES),
    )
    start_weight = start_squares = 0.0
    for label in range(focus.n_classes):
        start_weight, start_squares = start_weight + left[label], start_squares + left[label] * left[label]
    for i in range(end):
        label, row_weight = work.labels[order[i]], work.terms[order[i]]
        before = left[label]
        left[label] = before + row_weight
        left_steps[i], weights[i] = row_weight * (before + before + row_weight), row_weight
        right_squares[i] = row_weight * (2.0 * (totals[label] - before) - row_weight)
    squares = 0.0
    for label in range(focus.n_classes):
        squares += (totals[label] - left[label]) * (totals[label] - left[label])
    for i in range(end - 1, -1, -1):  # Summed from the right, so that nothing cancels.
        right_squares[i], squares = squares, squares + right_squares[i]
    left_squares, left_weight, top = splat(start_squares), splat(start_weight), splat(NO_SCORE)
    for i in range(0, end, LANES):
        left_squares = running_sum(load(left_steps, i), left_squares)
        left_weight = running_sum(load(weights, i), left_weight)
        right_weight = weight - left_weight
        allowed = (load(ranks, i) != load(ranks, i + 1)) & (count_from(i) >= first) & (count_from(i) < end)
        allowed = allowed & (lower(left_weight, right_weight) >= min_weight)
        purity = (left_squares * right_weight + load(right_squares, i) * left_weight) / (
            left_weight * right_weight
        )
        scores = where(allowed, purity - focus.baseline, NO_SCORE)
        store(work.scores, i, scores)
        top = higher(top, scores)
    return highest(top)


@helper
def score_one_cut(work: Work, focus: Record, keys: Pointer, low: int, sums: Pointer) -> float:
    """The score of the only cut of keys that are `low` or the next."""
    _clear_copies(sums, focus.n_classes)
    for i in range(focus.size):
        (sums + (2 * (i & 3) - low))[8 * work.labels[i] + keys[i]] += work.terms[i]
    left_weight = left_squares = right_squares = 0.0
    for label in range(focus.n_classes):
        left = _join_copies(sums, label)
        right = work.totals[label] - left
        left_weight, left_squares = left_weight + left, left_squares + left * left
        right_squares += right * right
    right_weight = focus.weight - left_weight
    score = left_squares / left_weight + (right_squares / right_weight - focus.baseline)
    return where(lower(left_weight, right_weight) >= focus.min_weight, score, NO_SCORE)


@helper
def scan_buckets(
    work: Work, focus: Record, keys: Pointer, low: int, shift: int, width: int, area: Pointer
) -> float:
    """Score the cut after each of `width` buckets, and return the top.

    Leaves in `area`, `width` apart: ceilings, then running rows, then each class's running weight.

    A side's impurity never falls when it gains a row, so no cut inside a bucket does better than
    leaving that bucket's rows out of both sides. That is the ceiling.
    """
    counts, sums, before = area + width, area + 2 * width, low - (1 << shift) + 1
    size, weight, n_classes, labels, weights = (
        focus.size,
        focus.weight,
        focus.n_classes,
        work.labels,
        work.terms,
    )
    for i in range(0, (n_classes + 1) * width, LANES):
        store(counts, i, splat(0.0))
    for i in range(size):
        sums[labels[i] * width + ((keys[i] - before) >> shift)] += weights[i]
    if focus.min_rows > 1:
        for i in range(size):
            counts[(keys[i] - before) >> shift] += 1.0
    min_rows = where(focus.min_rows > 1, focus.min_rows, 0)
    left_rows, top = splat(0.0), splat(NO_SCORE)
    for i in range(0, width, LANES):
        left_weight = left_squares = right_squares = start_weight = start_squares = splat(0.0)
        for label in range(n_classes):
            at = label * width + i
            own = load(sums, at)
            left = running_sum(own, load(sums, at - LANES) if i else splat(0.0))
            store(sums, at, left)
            start, right = left - own, work.totals[label] - left
            left_weight, left_squares = left_weight + left, left_squares + left * left
            start_weight, start_squares = start_weight + start, start_squares + start * start
            right_squares = right_squares + right * right
        left_rows, right_weight = running_sum(load(counts, i), left_rows), weight - left_weight
        store(counts, i, left_rows)
        allowed = (lower(left_weight, right_weight) >= focus.min_weight) & (
            lower(left_rows, size - left_rows) >= min_rows
        )
        right_part = right_squares / higher(right_weight, 0.5) - focus.baseline
        scores = where(allowed, left_squares / left_weight + right_part, NO_SCORE)
        store(work.scores, i, scores)
        top = higher(top, scores)
        if shift > 0:
            ceiling = start_squares / higher(start_weight, 0.5) + (left_weight - start_weight) + right_part
            store(area, i, where(left_weight - start_weight > 1.5, ceiling, NO_SCORE))
    return highest(top)
