"""Gini scores for three or more classes, over only the classes in the node.

With L and R the two sides' weights by class, a cut's purity is sum(L²)/sum(L) + sum(R²)/sum(R),
and its score is that less the node's own. Weights lie on a grid, as in `squares`.
"""

from collections.abc import Callable
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import scratch, variable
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
from fastforest.kernels.search.buckets import BucketSearch, bucket_count, bucket_origin
from fastforest.kernels.search.squares import Squares, on_grid, survey
from fastforest.kernels.search.state import EPSILON, NO_SCORE, Shared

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


class Multiclass(BucketSearch):
    """Its sums are the weights of the node's classes. A node with only two goes to `two_classes`."""

    two_classes: Squares
    search_two_classes: Callable[[int], None]
    labels: Pointer  # For each position, its class among those in the node, and its weight.
    weights: Pointer
    numbers: Pointer  # For each class, its number among those in the node.
    totals: Pointer
    right_squares: Pointer  # For each sorted row, sum(R²) after it, and its weight.
    sorted_weights: Pointer
    purity: float = variable()  # Of the node unsplit.

    sort_rows = 256  # Buckets of many classes cost more and prune less.

    @classmethod
    def allocate(cls, shared: Shared, two_classes: Squares) -> Self:
        n_rows, n_classes = shared.bag.half, shared.targets.n_sums
        return cls(
            **cls.common_fields(shared),
            two_classes=two_classes,
            search_two_classes=two_classes.search_slots,
            labels=scratch(n_rows, np.int32),
            weights=scratch(n_rows),
            numbers=scratch(n_classes, np.int32),
            totals=scratch(n_classes + 1),  # One past the last is written before it is known to be empty.
            right_squares=scratch(n_rows),
            sorted_weights=scratch(n_rows),
        )

    @kernel
    def prepare(self) -> bool:
        mean, low, high = survey(self.bag, self.node)
        if low == high:
            return False
        first = self.bag.targets[self.node.start]
        if self._has_class_between(first + low, first + high):
            self._number_classes(int(first + low), int(first + high))
        else:
            self.two_classes.write_terms(mean, low, high)
        return True

    @kernel
    def search_slots(self, n_slots: int) -> None:
        if self.node.is_one_sum:
            self.search_two_classes(n_slots)
        else:
            self.search_batch(n_slots)

    @inline
    def _has_class_between(self, low: float, high: float) -> bool:
        targets, size = self.bag.targets + self.node.start, self.node.size
        for i in range(0, size, LANES):
            label = load(targets, i)
            if first_true((label > low) & (label < high) & (count_from(i) < size)) < LANES:
                return True
        return False

    @inline
    def _number_classes(self, low: int, high: int) -> None:
        """Number the node's classes, which lie in low..high, and write each row's class and weight."""
        node, sums = self.node, self.areas
        targets, weights = self.bag.targets + node.start, self.bag.weights + node.start
        _clear_copies(sums, high - low + 1)
        for i in range(node.size):
            label = int(targets[i]) - low
            weight = on_grid(weights[i], 2.0 * node.weight)
            self.labels[i], self.weights[i] = label, weight
            sums[8 * label + 2 * (i & 3)] += weight
        n_classes, weight, squares = 0, 0.0, 0.0
        for label in range(high - low + 1):
            own = _join_copies(sums, label)
            self.numbers[label] = n_classes
            self.totals[n_classes] = own
            weight += own
            squares += own * own
            n_classes += own > 0
        for i in range(node.size):
            self.labels[i] = self.numbers[self.labels[i]]
        node.weight = weight
        node.is_one_sum = False
        self.n_sums = n_classes
        self.purity = squares / weight
        self.best.unit = 1.0
        self.best.tolerance = _TIE_ROUNDINGS * EPSILON * weight

    @helper
    def scan_sorted(self, order: Pointer, ranks: Pointer, first: int, end: int) -> float:
        """Score the cut after each sorted row from `first` to `end`, on from `left`. Returns the top."""
        weight, start_weight, start_squares = self.node.weight, 0.0, 0.0
        for label in range(self.n_sums):
            start_weight += self.left[label]
            start_squares += self.left[label] * self.left[label]
        self._move_rows_left(order, end)
        left_squares, left_weight, top = splat(start_squares), splat(start_weight), splat(NO_SCORE)
        for i in range(0, end, LANES):
            left_squares = running_sum(load(self.scores, i), left_squares)
            left_weight = running_sum(load(self.sorted_weights, i), left_weight)
            right_weight = weight - left_weight
            allowed = (
                (load(ranks, i) != load(ranks, i + 1)) & (count_from(i) >= first) & (count_from(i) < end)
            )
            allowed = allowed & (lower(left_weight, right_weight) >= self.node.min_weight)
            both = left_squares * right_weight + load(self.right_squares, i) * left_weight
            scores = where(allowed, both / (left_weight * right_weight) - self.purity, NO_SCORE)
            store(self.scores, i, scores)
            top = higher(top, scores)
        return highest(top)

    @inline
    def _move_rows_left(self, order: Pointer, end: int) -> None:
        """For each sorted row, write its weight, what it adds to sum(L²) (in `scores`), and sum(R²)."""
        left, totals, right_squares = self.left, self.totals, self.right_squares
        for i in range(end):
            label, weight = self.labels[order[i]], self.weights[order[i]]
            before = left[label]
            left[label] = before + weight
            self.sorted_weights[i] = weight
            self.scores[i] = weight * (before + before + weight)
            right_squares[i] = weight * (2.0 * (totals[label] - before) - weight)
        squares = 0.0
        for label in range(self.n_sums):
            squares += (totals[label] - left[label]) * (totals[label] - left[label])
        for i in range(end - 1, -1, -1):  # Summed from the right, so that nothing cancels.
            step = right_squares[i]
            right_squares[i] = squares
            squares += step

    @helper
    def score_one_cut(self, keys: Pointer, low: int, sums: Pointer) -> float:
        """The score of the only cut of keys that are `low` or the next."""
        node = self.node
        _clear_copies(sums, self.n_sums)
        for i in range(node.size):
            (sums + (2 * (i & 3) - low))[8 * self.labels[i] + keys[i]] += self.weights[i]
        left_weight = left_squares = right_squares = 0.0
        for label in range(self.n_sums):
            left = _join_copies(sums, label)
            right = self.totals[label] - left
            left_weight += left
            left_squares += left * left
            right_squares += right * right
        right_weight = node.weight - left_weight
        score = left_squares / left_weight + (right_squares / right_weight - self.purity)
        return where(lower(left_weight, right_weight) >= node.min_weight, score, NO_SCORE)

    @inline
    def _sum_buckets(self, keys: Pointer, entry: Record, counts: Pointer) -> None:
        """Each bucket's rows, if leaves have a least number; then its weight of each class."""
        width, origin, shift = bucket_count(entry), bucket_origin(entry), entry.shift
        sums = counts + width
        for i in range(0, (self.n_sums + 1) * width, LANES):
            store(counts, i, splat(0.0))
        for i in range(self.node.size):
            sums[self.labels[i] * width + ((keys[i] - origin) >> shift)] += self.weights[i]
        if self.node.min_rows > 1:
            for i in range(self.node.size):
                counts[(keys[i] - origin) >> shift] += 1.0

    @helper
    def scan_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> float:
        """Score the cut after each bucket, and return the top.

        A side's impurity never falls when it gains a row, so no cut inside a bucket does better than
        leaving that bucket's rows out of both sides. That is the upper bound.
        """
        node, width, shift = self.node, bucket_count(entry), entry.shift
        counts, sums = area + width, area + 2 * width
        self._sum_buckets(keys, entry, counts)
        min_rows = where(node.min_rows > 1, node.min_rows, 0)
        left_rows, top = splat(0.0), splat(NO_SCORE)
        for i in range(0, width, LANES):
            left_weight = left_squares = right_squares = start_weight = start_squares = splat(0.0)
            for label in range(self.n_sums):
                at = label * width + i
                own = load(sums, at)
                left = running_sum(own, load(sums, at - LANES) if i else splat(0.0))
                store(sums, at, left)
                start, right = left - own, self.totals[label] - left
                left_weight += left
                left_squares += left * left
                start_weight += start
                start_squares += start * start
                right_squares += right * right
            left_rows = running_sum(load(counts, i), left_rows)
            store(counts, i, left_rows)
            right_weight = node.weight - left_weight
            allowed = lower(left_weight, right_weight) >= node.min_weight
            allowed = allowed & (lower(left_rows, node.size - left_rows) >= min_rows)
            right_part = right_squares / higher(right_weight, 0.5) - self.purity
            scores = where(allowed, left_squares / left_weight + right_part, NO_SCORE)
            store(self.scores, i, scores)
            top = higher(top, scores)
            if shift > 0:
                bound = start_squares / higher(start_weight, 0.5) + (left_weight - start_weight) + right_part
                store(area, i, where(left_weight - start_weight > 1.5, bound, NO_SCORE))
        return highest(top)
