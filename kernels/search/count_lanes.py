"""Gini and entropy for a whole bundle, where weights are small whole numbers.

A row changes either score only through the weight that its own class already has on the left. One int32 holds
the counts of a *group* of classes, in 8 or 16 bits each, so finding that weight takes a shift and no look-up.
"""

import functools
import math
from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import look_up, truncated
from fastforest.kernels.jit.permutes import as_float64, count_bits, true_bits
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, Vector, higher, highest, load, lower, splat, store, where
from fastforest.kernels.search.lanes import MOST_LANE_ROWS, BundleSearch, Lanes
from fastforest.kernels.search.state import EPSILON, NO_SCORE, TIE_BITS, Bag, Node, Shared

# A row's *tag* is its class, that class's weight and its own, the last two in this many bits each.
_WEIGHT_BITS = 11
# Gini's numerator, at most a quarter of its cube, still fits in int32.
_MOST_WEIGHT = (1 << _WEIGHT_BITS) - 1
_FRACTION_BITS = 47  # Of n log n in fixed point. Twice that of the most weight still fits in 63 bits.
_ENTROPY_ROUNDING = 2.0**-44  # Of a score, as a share of the node's impurity.
_NO_CUT = -(1 << 62)


def _most_rows(shared: Shared) -> int:
    """Find the size up to which lanes are quicker. Buckets of many classes and values prune little."""
    if shared.is_random:
        return 128
    return MOST_LANE_ROWS if shared.targets.n_sums > 12 and not shared.has_few_values else 80


class CountLanes(Struct):
    """What both criteria share. Each array has a vector for each position, of seats or of sorted lanes."""

    bag: Bag
    node: Node
    lanes: Lanes
    n_classes: int
    tags: Pointer
    sorted_tags: Pointer
    groups: Pointer  # Each row's group, and what it adds to that group's counts.
    addends: Pointer
    befores: Pointer  # For each sorted row, the counts of its group before it.
    is_barred: Pointer  # As `Lanes.bar_cuts` writes it.
    totals: Pointer  # This one has a vector for each group: its counts in each seat.
    weights: Pointer  # And this is one vector, of the seats' weights.
    width: int = variable()  # Of a count, in bits, as a power of two.
    n_groups: int = variable()

    @classmethod
    def search(cls, shared: Shared) -> BundleSearch:
        most_rows = min(shared.lanes.most_rows, _most_rows(shared))
        names = "tags", "sorted_tags", "groups", "addends", "befores", "is_barred", "totals"
        own: Any = cls(
            **shared.fields("bag", "node", "lanes"),
            **dict(zip(names, scratch(7 * LANES * most_rows, np.int32).reshape(7, -1), strict=True)),
            **cls.own_fields(most_rows),
            n_classes=shared.targets.n_sums,
            weights=scratch(LANES, np.int32),
        )
        return BundleSearch(
            own.prepare, own.score_sides if shared.is_random else own.scan, most_rows, _MOST_WEIGHT
        )

    @staticmethod
    def own_fields(most_rows: int) -> dict[str, Any]:
        raise NotImplementedError

    def set_impurities(self) -> None:
        """Find the seats' impurities, and from those their tolerances."""
        raise NotImplementedError

    @kernel
    def prepare(self) -> int:
        bundle, labels, weights = self.lanes.bundle, self.sorted_tags, self.befores
        starts, sizes, end = load(bundle.starts, 0), load(bundle.sizes, 0), LANES * bundle.size
        weight = label = splat(np.int32(0))
        for i in range(bundle.size):
            own = truncated(lower(look_up(self.bag.weights + i, starts), _MOST_WEIGHT + 1.0))
            own = where(sizes > i, own, 0)
            label = where(sizes > i, truncated(look_up(self.bag.targets + i, starts)), label)
            store(weights, LANES * i, own)
            store(labels, LANES * i, label)
            weight += own
        store(bundle.weights, 0, as_float64(weight))
        store(bundle.units, 0, splat(1.0))
        is_light = weight <= _MOST_WEIGHT
        store(self.weights, 0, where(is_light, weight, 0))
        n_present = self._number_classes(labels, end)
        self.width = where(highest(load(self.weights, 0)) < 256, 3, 4)
        self.n_groups = ((highest(n_present) << self.width) + 31) >> 5
        for i in range(0, end, LANES):
            store(self.tags, i, load(self.tags, i) << 2 * _WEIGHT_BITS | where(is_light, load(weights, i), 0))
            self._unpack(i, load(self.tags, i))
        for group in range(self.n_groups):
            self._total_group(group, end)
        self.set_impurities()
        return true_bits(n_present > 1)

    @inline
    def _number_classes(self, labels: Pointer, end: int) -> Vector:
        """Put in `tags` each row's number among its node's classes. Returns how many each node has."""
        n_present = splat(np.int32(0))
        for first in range(0, self.n_classes, 32):
            present = splat(np.int32(0))
            for i in range(0, end, LANES):
                label = load(labels, i) - first
                present = present | where(label >> 5 == 0, 1 << (label & 31), 0)
            for i in range(0, end, LANES):
                label = load(labels, i) - first
                number = n_present + count_bits(present & (1 << (label & 31)) - 1)
                store(self.tags, i, where(label >> 5 == 0, number, 0) + load(self.tags, i) * int(first > 0))
            n_present += count_bits(present)
        return n_present

    @inline
    def _shifts(self, tags: Vector) -> Vector:
        """Find where the rows' counts begin, in bits from the start of the first group."""
        return tags >> 2 * _WEIGHT_BITS << self.width

    @inline
    def _count(self, counts: Vector, shifts: Vector) -> Vector:
        return counts >> (shifts & 31) & (1 << (1 << self.width)) - 1

    @inline
    def _unpack(self, i: int, tags: Vector) -> None:
        store(self.groups, i, self._shifts(tags) >> 5)
        store(self.addends, i, (tags & _MOST_WEIGHT) << (self._shifts(tags) & 31))

    @inline
    def _total_group(self, group: int, end: int) -> None:
        counts = splat(np.int32(0))
        for i in range(0, end, LANES):
            counts += where(load(self.groups, i) == group, load(self.addends, i), 0)
        store(self.totals, LANES * group, counts)
        for i in range(0, end, LANES):
            tags = load(self.tags, i)
            own = where(load(self.groups, i) == group, self._count(counts, self._shifts(tags)), 0)
            store(self.tags, i, tags | own << _WEIGHT_BITS)

    @inline
    def _count_sorted(self, end: int) -> None:
        """Fill `sorted_tags`, `befores` and `is_barred` for the lanes in hand."""
        words, seats = self.lanes.in_hand(), load(self.lanes.seats, 0)
        for i in range(0, end, LANES):
            store(self.sorted_tags, i, (load(words, i) & self.lanes.position_mask) << 3 | seats)
        self.lanes.bar_cuts(self.node.min_rows, self.is_barred)
        counts = splat(np.int32(0))
        for i in range(0, end, LANES):
            tags = look_up(self.tags, self.sorted_tags + i)
            store(self.sorted_tags, i, tags)
            self._unpack(i, tags)
            is_first = load(self.groups, i) == 0
            store(self.befores, i, where(is_first, counts, 0))
            counts += where(is_first, load(self.addends, i), 0)
        for group in range(1, self.n_groups):
            counts = splat(np.int32(0))
            for i in range(0, end, LANES):
                is_own = load(self.groups, i) == group
                store(self.befores, i, load(self.befores, i) + where(is_own, counts, 0))
                counts += where(is_own, load(self.addends, i), 0)
        if self.node.min_weight > 1.0:
            self._bar_light_sides(end)

    @inline
    def _bar_light_sides(self, end: int) -> None:
        left, weight = splat(np.int32(0)), self.lanes.by_lane(load(self.weights, 0))
        for i in range(0, end, LANES):
            left += load(self.sorted_tags, i) & _MOST_WEIGHT
            is_light = lower(left, weight - left) < self._least_weight()
            store(self.is_barred, i, load(self.is_barred, i) | where(is_light, splat(np.int32(-1)), 0))

    @inline
    def _sorted_row(self, i: int) -> tuple[Vector, Vector, Vector]:
        """Read a sorted row's weight, and its class's: before it, and in all."""
        tags = load(self.sorted_tags, i)
        before = self._count(load(self.befores, i), self._shifts(tags))
        return tags & _MOST_WEIGHT, before, tags >> _WEIGHT_BITS & _MOST_WEIGHT

    @inline
    def _least_weight(self) -> int:
        return math.ceil(lower(self.node.min_weight, _MOST_WEIGHT + 1.0))

    @inline
    def _count_right(self, group: int) -> Vector:
        """Add up a group's counts on the right of each lane's random cut."""
        lanes, sides, counts = self.lanes, self.lanes.in_hand(), splat(np.int32(0))
        for i in range(0, LANES * lanes.bundle.size, LANES):
            own = lanes.by_lane(where(load(self.groups, i) == group, load(self.addends, i), 0))
            counts += where(load(sides, i) > 0, own, 0)
        return counts

    @inline
    def _class_sides(self, group: int, shift: int, rights: Vector) -> tuple[Vector, Vector]:
        """Read one class's weight on the left and on the right, given its group's `_count_right`."""
        lefts = self.lanes.by_lane(load(self.totals, LANES * group)) - rights
        return self._count(lefts, shift), self._count(rights, shift)


class GiniLanes(CountLanes):
    """A side's *purity* is the sum of its classes' squared weights, over its own. A cut scores their rise."""

    squares: Pointer  # For each seat, that sum.

    @staticmethod
    def own_fields(most_rows: int) -> dict[str, Any]:
        return {"squares": scratch(LANES, np.int32)}

    @inline
    def set_impurities(self) -> None:
        squares, weight = splat(np.int32(0)), load(self.lanes.bundle.weights, 0)
        for i in range(0, LANES * self.lanes.bundle.size, LANES):
            tags = load(self.tags, i)
            squares += (tags & _MOST_WEIGHT) * (tags >> _WEIGHT_BITS & _MOST_WEIGHT)
        store(self.squares, 0, squares)
        store(self.lanes.bundle.tolerances, 0, 4.0 * EPSILON * (weight - as_float64(squares) / weight))

    @inline
    def _set_tops(self, purity: Vector) -> None:
        lanes = self.lanes
        own = as_float64(lanes.by_lane(load(self.squares, 0))) / as_float64(
            lanes.by_lane(load(self.weights, 0))
        )
        store(lanes.tops, 0, where(purity > 0.0, purity - own, NO_SCORE))

    @kernel
    def scan(self, n_lanes: int) -> None:
        lanes, end = self.lanes, LANES * (self.lanes.bundle.size - 1)
        self._count_sorted(end)
        left = left_squares = splat(np.int32(0))
        right, right_squares = lanes.by_lane(load(self.weights, 0)), lanes.by_lane(load(self.squares, 0))
        numerators, denominators = self.groups, self.addends
        for i in range(0, end, LANES):
            own, before, total = self._sorted_row(i)
            step = before + before + own
            left, left_squares = left + own, left_squares + own * step
            right, right_squares = right - own, right_squares + own * (step - total - total)
            store(numerators, i, left_squares * right + right_squares * left & (load(self.is_barred, i) ^ -1))
            store(denominators, i, left * right)
        top = left_sizes = left_size = splat(0.0)
        for i in range(0, end, LANES):  # With one division, equal fractions are equal.
            purity, left_size = (
                as_float64(load(numerators, i)) / as_float64(load(denominators, i)),
                left_size + 1.0,
            )
            top, left_sizes = higher(purity, top), where(purity > top, left_size, left_sizes)
        self._set_tops(top)
        store(lanes.left_sizes, 0, left_sizes)

    @kernel
    def score_sides(self, n_lanes: int) -> None:
        left = right = left_squares = right_squares = splat(np.int32(0))
        for group in range(self.n_groups):
            rights = self._count_right(group)
            for shift in range(0, 32, 1 << self.width):
                own_left, own_right = self._class_sides(group, shift, rights)
                left, left_squares = left + own_left, left_squares + own_left * own_left
                right, right_squares = right + own_right, right_squares + own_right * own_right
        numerator = where(
            lower(left, right) >= self._least_weight(), left_squares * right + right_squares * left, 0
        )
        self._set_tops(as_float64(numerator) / as_float64(left * right))


@functools.cache
def _n_log_n() -> np.ndarray:
    """Tabulate n log2 n to the last bit, in long integers: log n = log (n - 1) + 2 atanh(1 / (2 n - 1))."""
    logs = [0, 0]
    for n in range(2, _MOST_WEIGHT + 1):
        step, power, odd = 0, (2 << 80) // (2 * n - 1), 1
        while power:
            step, power, odd = step + power // odd, power // (2 * n - 1) ** 2, odd + 2
        logs.append(logs[-1] + step)
    return np.array([((n * log << _FRACTION_BITS) + logs[2] // 2) // logs[2] for n, log in enumerate(logs)])


class EntropyLanes(CountLanes):
    """With f(n) = n log2 n, a side's weighted entropy is f(its weight) less f of each class's weight.

    The table of f is in fixed point, so its sums are exact, and a set of rows has one score in any order.
    """

    table: Pointer
    impurities: Pointer  # For each seat, in fixed point.
    steps: Pointer  # For each sorted row, six vectors of the weights whose f it needs.

    @staticmethod
    def own_fields(most_rows: int) -> dict[str, Any]:
        steps = scratch(6 * LANES * most_rows, np.int32)
        return {"table": _n_log_n(), "impurities": scratch(LANES, np.int64), "steps": steps}

    @inline
    def set_impurities(self) -> None:
        impurity = look_up(self.table, self.weights)
        for group in range(self.n_groups):
            for shift in range(0, 32, 1 << self.width):
                impurity = impurity - look_up(
                    self.table, self._count(load(self.totals, LANES * group), shift)
                )
        store(self.impurities, 0, impurity)
        store(
            self.lanes.bundle.tolerances, 0, as_float64(impurity) * (_ENTROPY_ROUNDING * 2.0**-_FRACTION_BITS)
        )

    @inline
    def _set_tops(self, gains: Vector) -> None:
        store(self.lanes.tops, 0, where(gains > _NO_CUT, as_float64(gains) * 2.0**-_FRACTION_BITS, NO_SCORE))

    @kernel
    def scan(self, n_lanes: int) -> None:
        lanes, end, f = self.lanes, LANES * (self.lanes.bundle.size - 1), self.table
        self._count_sorted(end)
        self._list_steps(end)
        gain = look_up(f, lanes.by_lane(load(self.weights, 0)))
        top = bar = splat(_NO_CUT)
        left_sizes = place = splat(0.0)
        for i in range(0, end, LANES):
            step, place = self.steps + 6 * i, place + 1.0
            gain += look_up(f, step) - look_up(f, step + LANES)
            gain += look_up(f, step + 2 * LANES) - look_up(f, step + 3 * LANES)
            scores = gain - look_up(f, step + 4 * LANES) - look_up(f, step + 5 * LANES)
            leads = (scores > bar) & (load(self.is_barred, i) == 0)
            top, left_sizes = where(leads, scores, top), where(leads, place, left_sizes)
            bar = where(leads, scores + (higher(scores, 0) >> TIE_BITS), bar)
        self._set_tops(top)
        store(lanes.left_sizes, 0, left_sizes)

    @inline
    def _list_steps(self, end: int) -> None:
        left, weight = splat(np.int32(0)), self.lanes.by_lane(load(self.weights, 0))
        for i in range(0, end, LANES):
            own, before, total = self._sorted_row(i)
            left, step = left + own, self.steps + 6 * i
            store(step, 0, before + own)
            store(step, LANES, before)
            store(step, 2 * LANES, total - before - own)
            store(step, 3 * LANES, total - before)
            store(step, 4 * LANES, left)
            store(step, 5 * LANES, weight - left)

    @kernel
    def score_sides(self, n_lanes: int) -> None:
        f, left, right = self.table, splat(np.int32(0)), splat(np.int32(0))
        gain = look_up(self.impurities, self.lanes.seats)
        for group in range(self.n_groups):
            rights = self._count_right(group)
            for shift in range(0, 32, 1 << self.width):
                own_left, own_right = self._class_sides(group, shift, rights)
                left, right = left + own_left, right + own_right
                gain += look_up(f, own_left) + look_up(f, own_right)
        gain = gain - look_up(f, left) - look_up(f, right)
        self._set_tops(where(lower(left, right) >= self._least_weight(), gain, _NO_CUT))
