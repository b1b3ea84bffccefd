"""Gini scores for three or more classes, over only the classes in the node.

A side's weighted impurity is twice its *pairs* over its weight, where pairs sums the products of the
weights of each two classes. A rare class then keeps its digits, which it would lose in a sum of squares.
"""

from collections.abc import Callable
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import scratch, variable
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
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
from fastforest.kernels.search.buckets import BucketSearch, bucket_count, bucket_origin, is_cut_after
from fastforest.kernels.search.grids import grid_for, on_grid
from fastforest.kernels.search.squares import Squares, survey
from fastforest.kernels.search.state import EPSILON, NO_SCORE, Shared

_TIE_ROUNDINGS = 4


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
    right_pairs: Pointer  # These two are for the cut after each sorted row.
    left_weights: Pointer
    impurity: float = variable()  # The node's pairs over its weight.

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
            right_pairs=scratch(n_rows),
            left_weights=scratch(n_rows),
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
        grid = grid_for(node.weight)
        _clear_copies(sums, high - low + 1)
        for i in range(node.size):
            label = int(targets[i]) - low
            weight = on_grid(weights[i], grid)
            self.labels[i], self.weights[i] = label, weight
            sums[8 * label + 2 * (i & 3)] += weight
        n_classes, weight, pairs = 0, 0.0, 0.0
        for label in range(high - low + 1):
            own = _join_copies(sums, label)
            self.numbers[label] = n_classes
            self.totals[n_classes] = own
            pairs += own * weight
            weight += own
            n_classes += own > 0
        for i in range(node.size):
            self.labels[i] = self.numbers[self.labels[i]]
        node.weight = weight
        node.is_one_sum = False
        self.n_sums = n_classes
        self.impurity = pairs / weight
        self.best.unit = 2.0
        self.best.tolerance = _TIE_ROUNDINGS * EPSILON * self.impurity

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
        node, low = self.node, entry.low
        _clear_copies(sums, self.n_sums)
        for i in range(node.size):
            (sums + (2 * (i & 3) - low))[8 * self.labels[i] + keys[i]] += self.weights[i]
        left_weight = right_weight = left_pairs = right_pairs = 0.0
        for label in range(self.n_sums):
            left = _join_copies(sums, label)
            right = self.totals[label] - left
            left_pairs += left * left_weight
            right_pairs += right * right_weight
            left_weight += left
            right_weight += right
        is_allowed = lower(left_weight, right_weight) >= node.min_weight
        return where(is_allowed, self._score(left_pairs, left_weight, right_pairs), NO_SCORE)

    @helper
    def scan_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> float:
        """A side's impurity never falls when it gains a row.

        So no cut inside a bucket does better than leaving that bucket's rows out of both sides.
        """
        node, width, origin, shift = self.node, bucket_count(entry), bucket_origin(entry), entry.shift
        counts, sums = area + width, area + 2 * width
        for i in range(0, (self.n_sums + 1) * width, LANES):
            store(counts, i, splat(0.0))
        for i in range(node.size):
            sums[self.labels[i] * width + ((keys[i] - origin) >> shift)] += self.weights[i]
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
