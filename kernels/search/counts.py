"""The search by buckets for classes, where weights are small whole numbers and leaves have no limit.

Classes are counted in int32. Their running counts are *screened* in float32, with a margin for its rounding,
and only the cuts that may reach the best are scored in float64.
"""

import math
from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.lanes import look_up, truncated
from fastforest.kernels.jit.permutes import (
    as_float32,
    as_float64,
    count_bits,
    float32_bits,
    float32_from_bits,
    running_count,
    true_bits,
)
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import scratch, variable
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    any_bits,
    bit_length,
    count_from,
    higher,
    highest,
    load,
    lower,
    splat,
    store,
    total,
    where,
)
from fastforest.kernels.search.buckets import (
    AREA,
    BLOCK_ROWS,
    MOST_BUCKETS,
    BucketSearch,
    bucket_count,
    bucket_origin,
    is_cut_after,
)
from fastforest.kernels.search.state import AUTOMATIC, NO_SCORE, Search, Shared

_MOST_CLASSES = 32  # Those in a node are the bits of one int32.
_FEW_CLASSES = 12  # Up to here, a pass of vectors for each class costs less than one pass row by row.
_FEW_ROWS = 64  # Up to here, it does not pay to leave out the rows of the lowest key.
_TOGETHER = 4
_ROOT_HALF = 0x3F3504F3  # The bits of the float32 nearest to the square root of 1/2.


def suits_counts(shared: Shared) -> bool:
    has_few_classes = shared.targets.n_outputs == 1 and shared.targets.n_sums <= _MOST_CLASSES
    is_free = not shared.has_leaf_limit and shared.directions is None and shared.method == AUTOMATIC
    return shared.has_small_counts and has_few_classes and is_free and not shared.is_sparse


class Counts(BucketSearch):
    """What the criteria share. A slot's area has a *line* for each class, and then one for each side.

    A line is a vector of zeros, and a number for each bucket: the class's running count, or the side's
    screened impurity at the cut after that bucket.
    """

    criterion: Any
    counts: Pointer  # The areas as int32, and as float32.
    impurities: Pointer
    labels: Pointer  # For each position, its class among those in the node, and its weight; then zeros.
    weights: Pointer
    totals: Pointer
    run: Pointer  # Lines for LANES sorted rows.
    lefts: Pointer  # For each class, a vector of its weight on the left of some cuts.
    sides: Pointer  # The same as int32, for one side of slots that have one cut.
    tops: Pointer  # For each slot of more cuts, its top screened score.
    chosen: Pointer  # The numbers of some slots that are taken together.
    impurity: float = variable()
    rounding: float = variable()  # A screened score is off by no more.
    bar: float = variable()  # A cut that screens below this neither beats the best nor ties with it.
    best_set_score: float = variable()  # Among the sets of levels that have been given a slot.
    rows_per_bucket: int = 4  # And one more for each class.
    most_buckets: int = 512

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any) -> Self:
        common, n_rows, n_classes = cls.common_fields(shared), shared.bag.half, shared.targets.n_sums
        common["places"] = scratch(_TOGETHER * BLOCK_ROWS, np.int32)
        return cls(
            **common,
            criterion=criterion,
            counts=common["areas"].view(np.int32),
            impurities=common["areas"].view(np.float32),
            labels=scratch(n_rows, np.int32),
            weights=scratch(n_rows, np.int32),
            totals=scratch(n_classes, np.int32),
            run=scratch(2 * LANES * n_classes, np.int32),
            lefts=scratch(LANES * n_classes),
            sides=scratch(LANES * n_classes, np.int32),
            tops=scratch(len(shared.slots.entries)),
            chosen=scratch(LANES, np.int32),
        )

    def links(self, shared: Shared) -> Search:
        return Search(self.prepare, self.search_slots)

    def measure_node(self) -> None:
        """Set `impurity` and `rounding`, from the totals."""
        raise NotImplementedError

    def add_class(self, terms: Vector, weight: Vector, own: Vector) -> Vector:
        """Add one class's weight to the float32 terms of some sides, which had `weight` before."""
        raise NotImplementedError

    def side_impurity(self, terms: Vector, weight: Vector) -> Vector:
        raise NotImplementedError

    def score_lefts(self, lefts: Pointer) -> Vector:
        """Score LANES cuts exactly, given a vector of each class's weight on their left."""
        raise NotImplementedError

    @inline
    def tighter_bound(self, counts: Pointer, stride: int) -> Vector:
        """Bound the cuts inside LANES buckets of three or more classes."""
        return splat(np.float32(math.inf))

    @kernel
    def prepare(self) -> bool:
        node, labels, weights = self.node, self.labels, self.weights
        present = weight = splat(np.int32(0))
        for i in range(0, node.size, LANES):
            inside = count_from(i) < node.size
            label = where(inside, truncated(load(self.bag.targets, node.start + i)), 0)
            own = where(inside, truncated(load(self.bag.weights, node.start + i)), 0)
            store(labels, i, label)
            store(weights, i, own)
            present, weight = present | where(inside, 1 << label, 0), weight + own
        classes = any_bits(present) & 0xFFFFFFFF
        self.n_sums = count_bits(classes)
        if self.n_sums < 2:
            return False
        if classes & classes + 1:  # Some class below the highest is absent.
            for i in range(0, node.size, LANES):
                store(labels, i, count_bits((1 << load(labels, i)) - 1 & classes))
        self._total_classes(total(weight))
        node.weight, self.best_set_score, self.best.unit = total(weight), NO_SCORE, 1.0
        self.measure_node()
        self.best.set_impurity(self.impurity)
        return True

    @inline
    def _total_classes(self, weight: int) -> None:
        for label in range(self.n_sums):
            self.totals[label] = 0
        if self.n_sums > _FEW_CLASSES:
            for i in range(self.node.size):
                self.totals[self.labels[i]] += self.weights[i]
            return
        for label in range(1, self.n_sums):
            own = splat(np.int32(0))
            for i in range(0, self.node.size, LANES):
                own += where(load(self.labels, i) == label, load(self.weights, i), 0)
            self.totals[label], weight = total(own), weight - total(own)
        self.totals[0] = weight

    @kernel
    def search_slots(self, n_slots: int) -> None:
        self.bar, leader = self.best.score - 2.0 * self.rounding, 0
        self._count_slots(n_slots)
        for slot in range(n_slots):
            entry = self.slots.entries[slot]
            if entry.high > entry.low + 1:
                self.tops[slot] = self._screen_buckets(entry)
                self.bar = higher(self.bar, self.tops[slot] - 3.0 * self.rounding)
            else:
                self.tops[slot] = NO_SCORE
            leader = where(self.tops[slot] > self.tops[leader], slot, leader)
        self._offer_only_cuts(n_slots)
        for turn in range(n_slots):  # The leader goes first, as it is the likeliest to raise the bar.
            slot = where(turn == 0, leader, where(turn == leader, 0, turn))
            if self.tops[slot] > NO_SCORE:
                if self.tops[slot] >= self.bar:
                    self._offer_ends(slot)
                if self.slots.entries[slot].shift > 0 and self._open_screened(self.slots.entries[slot]):
                    self._offer_members(slot)

    @inline
    def _offer_only_cuts(self, n_slots: int) -> None:
        """Offer the cut of each slot that has two keys. They are screened LANES at a time."""
        count = 0
        for slot in range(n_slots):
            entry = self.slots.entries[slot]
            if entry.high == entry.low + 1:
                self._sum_one_side(self.slots.keys_of(slot), entry.low, self.sides + count)
                self.chosen[count] = slot
                count += 1
            if count == LANES or (count > 0 and slot == n_slots - 1):
                self._offer_chosen(count)
                count = 0

    @inline
    def _offer_chosen(self, count: int) -> None:
        best, (left, right) = self.best, self._screen(self.sides, LANES, False)
        may_reach = true_bits(left + right <= self.impurity - self.bar) & (1 << count) - 1
        if may_reach:
            self._score_exactly(self.sides, LANES, may_reach)
        for lane in range(count):
            slot = self.chosen[lane]
            if may_reach >> lane & 1 and best.may_lose_to(self.scores[lane], slot):
                best.offer(self.scores[lane], slot, self.slots.entries[slot].low)
        self.bar = higher(self.bar, best.score - 2.0 * self.rounding)

    @inline
    def _sum_one_side(self, keys: Pointer, cut: int, sums: Pointer) -> None:
        """Write each class's weight on one side of a cut, LANES apart. Either side gives the score."""
        labels, weights, copies = self.labels, self.weights, self.run
        if self.n_sums == 2:
            both = second = splat(np.int32(0))
            for i in range(0, self.node.size, LANES):
                own = where(load(keys, i) > cut, load(weights, i), 0)
                both, second = both + own, second + where(load(labels, i) > 0, own, 0)
            sums[0], sums[LANES] = total(both - second), total(second)
            return
        for i in range(0, 2 * self.n_sums, LANES):
            store(copies, i, splat(np.int32(0)))
        for i in range(self.list_above(keys, cut, self.is_mostly_at(keys, cut))):
            copies[2 * labels[self.members[i]] + (i & 1)] += weights[self.members[i]]
        for label in range(self.n_sums):
            sums[LANES * label] = copies[2 * label] + copies[2 * label + 1]

    @inline
    def _choose_shift(self, span: int) -> int:
        room = lower(MOST_BUCKETS, 2 * AREA // (self.n_sums + 2)) - 3 * LANES
        wanted = lower(self.node.size // (self.rows_per_bucket + self.n_sums), self.enough_buckets())
        if span <= lower(2 * wanted + 2 * LANES, room):  # A bucket for each key spares the second pass.
            return 0
        return bit_length(span // lower(higher(wanted, LANES), room))

    @inline
    def _count_slots(self, n_slots: int) -> None:
        """Give an area to each slot of several cuts, and write its classes' weights in each bucket."""
        used = n_together = 0
        for slot in range(n_slots):
            entry, keys = self.slots.entries[slot], self.slots.keys_of(slot)
            if entry.high > entry.low + 1:
                entry.shift, entry.area = self._choose_shift(entry.high - entry.low), used
                stride = bucket_count(entry) + LANES
                for i in range(used, used + self.n_sums * stride, LANES):
                    store(self.counts, i, splat(np.int32(0)))
                used += (self.n_sums + 2) * stride
                if self.node.size > _FEW_ROWS and self.is_mostly_at(keys, entry.low):
                    self._count_rows_above(keys, entry)
                else:
                    self.chosen[n_together] = slot
                    n_together += 1
            if n_together == _TOGETHER or (n_together > 0 and slot == n_slots - 1):
                self._count_together(n_together)
                n_together = 0

    @inline
    def _count_rows_above(self, keys: Pointer, entry: Record) -> None:
        """Add the rows above the lowest key. The first bucket has that key alone, and gets what is left."""
        origin, shift, stride = bucket_origin(entry), entry.shift, bucket_count(entry) + LANES
        buckets = self.counts + (entry.area + LANES)
        for i in range(self.list_above(keys, entry.low, True)):
            at = self.members[i]
            buckets[self.labels[at] * stride + ((keys[at] - origin) >> shift)] += self.weights[at]
        for label in range(self.n_sums):
            above = splat(np.int32(0))
            for i in range(label * stride, (label + 1) * stride - LANES, LANES):
                above += load(buckets, i)
            buckets[label * stride] = self.totals[label] - total(above)

    @helper
    def _count_together(self, count: int) -> None:
        """Add each row to the buckets of all the chosen slots, so that it seldom waits for the last row."""
        for block in range(0, self.node.size, BLOCK_ROWS):
            n_rows = lower(self.node.size - block, BLOCK_ROWS)
            for number in range(count):
                entry, keys = self.slots.entries[self.chosen[number]], self.slots.keys_of(self.chosen[number])
                origin, shift, stride = bucket_origin(entry), entry.shift, bucket_count(entry) + LANES
                places, first = self.places + number * BLOCK_ROWS, entry.area + LANES
                for i in range(0, n_rows, LANES):
                    buckets = (load(keys, block + i) - origin) >> shift
                    store(places, i, load(self.labels, block + i) * stride + first + buckets)
            if count == 1:  # With a constant count, the inner loop is unrolled.
                self._add_block(block, n_rows, 1)
            elif count == 2:
                self._add_block(block, n_rows, 2)
            elif count == 3:
                self._add_block(block, n_rows, 3)
            else:
                self._add_block(block, n_rows, _TOGETHER)

    @inline
    def _add_block(self, block: int, n_rows: int, count: int) -> None:
        for i in range(n_rows):
            weight = self.weights[block + i]
            for number in range(count):
                self.counts[self.places[number * BLOCK_ROWS + i]] += weight

    @inline
    def sum_levels(self, keys: Pointer, entry: Record, sums: Pointer) -> None:
        """Write for each class a vector of its weight at each of a slot's few keys."""
        counts, low = self.run, entry.low
        for label in range(self.n_sums):
            store(counts, LANES * label, splat(np.int32(0)))
        for block in range(0, self.node.size, BLOCK_ROWS):
            n_rows = lower(self.node.size - block, BLOCK_ROWS)
            for i in range(0, n_rows, LANES):
                store(self.places, i, load(self.labels, block + i) * LANES + (load(keys, block + i) - low))
            for i in range(n_rows):
                counts[self.places[i]] += self.weights[block + i]
        for label in range(self.n_sums):
            store(sums, LANES * label, as_float64(load(counts, LANES * label)))

    @inline
    def _screen(self, counts: Pointer, stride: int, adds_up: bool) -> tuple[Vector, Vector]:
        """Find both sides' impurities from a vector of each line. `adds_up` makes its counts running."""
        left = right = left_terms = right_terms = splat(np.float32(0))
        for label in range(self.n_sums):
            line = counts + label * stride
            if adds_up:
                store(line, 0, running_count(load(line, 0)) + line[-1])
            running = load(line, 0)
            own_left, own_right = as_float32(running), as_float32(self.totals[label] - running)
            left_terms, left = self.add_class(left_terms, left, own_left), left + own_left
            right_terms, right = self.add_class(right_terms, right, own_right), right + own_right
        return self.side_impurity(left_terms, left), self.side_impurity(right_terms, right)

    @inline
    def _side_lines(self, entry: Record) -> tuple[Pointer, Pointer]:
        stride = bucket_count(entry) + LANES
        lefts = self.impurities + (entry.area + self.n_sums * stride + LANES)
        return lefts, lefts + stride

    @helper
    def _screen_buckets(self, entry: Record) -> float:
        """Finish a slot's area. Returns the top screened score."""
        width, counts, least = bucket_count(entry), self.counts + entry.area, splat(np.float32(math.inf))
        lefts, rights = self._side_lines(entry)
        lefts[-1] = math.inf  # So the first bucket, which is one key, is never opened.
        for i in range(0, width, LANES):
            left, right = self._screen(counts + (LANES + i), width + LANES, True)
            store(lefts, i, left)
            store(rights, i, right)
            least = lower(least, left + right)
        return highest(self.impurity - as_float64(least))

    @helper
    def _score_exactly(self, counts: Pointer, stride: int, are_cuts: int) -> float:
        """Fill `scores` for the cuts that have a bit, from a vector of each line. Returns the top."""
        for label in range(self.n_sums):
            store(self.lefts, LANES * label, as_float64(load(counts, label * stride)))
        scores = where(are_cuts >> count_from(0) & 1 != 0, self.score_lefts(self.lefts), NO_SCORE)
        store(self.scores, 0, scores)
        return highest(scores)

    @inline
    def _offer_ends(self, slot: int) -> None:
        entry, best = self.slots.entries[slot], self.best
        width, (lefts, rights) = bucket_count(entry), self._side_lines(entry)
        for i in range(0, width, LANES):
            may_reach = true_bits(load(lefts, i) + load(rights, i) <= self.impurity - self.bar)
            if may_reach:
                top = self._score_exactly(self.counts + (entry.area + LANES + i), width + LANES, may_reach)
                if top > NO_SCORE and best.may_lose_to(top, slot):
                    best.offer(top, slot, entry.low + (i + best.first_tied(self.scores, top) << entry.shift))

    @helper
    def _open_screened(self, entry: Record) -> bool:
        """Mark the buckets in which the best cut could hide. Returns whether there is one.

        No cut inside a bucket does better than leaving its rows out of both sides.
        """
        width, (lefts, rights), has_open = bucket_count(entry), self._side_lines(entry), 0
        for i in range(0, width, LANES):
            is_open = true_bits(load(lefts, i - 1) + load(rights, i) <= self.impurity - self.bar)
            if is_open:
                is_open &= self._may_hide_best(self.counts + (entry.area + LANES + i), width + LANES)
            self.open_bits[i >> 3] = is_open
            has_open |= is_open
        return has_open != 0

    @inline
    def _may_hide_best(self, counts: Pointer, stride: int) -> int:
        """Look closer at LANES buckets. A score is convex in the counts, so one class alone hides nothing."""
        weight = heaviest = splat(np.int32(0))
        for label in range(self.n_sums):
            own = load(counts, label * stride) - load(counts, label * stride - 1)
            weight, heaviest = weight + own, higher(heaviest, own)
        if self.n_sums > 2:
            return true_bits((heaviest < weight) & (self.tighter_bound(counts, stride) >= self.bar))
        # With two classes, the best that could be is to have either of them first.
        firsts, seconds = counts, counts + stride
        least = lower(
            self._corner(load(firsts, 0), load(seconds, -1)), self._corner(load(firsts, -1), load(seconds, 0))
        )
        return true_bits((heaviest < weight) & (least <= self.impurity - self.bar))

    @inline
    def _corner(self, first: Vector, second: Vector) -> Vector:
        return self._of_two(first, second) + self._of_two(self.totals[0] - first, self.totals[1] - second)

    @inline
    def _of_two(self, first: Vector, second: Vector) -> Vector:
        nothing, own, other = splat(np.float32(0)), as_float32(first), as_float32(second)
        return self.side_impurity(
            self.add_class(self.add_class(nothing, nothing, own), own, other), own + other
        )

    @helper
    def _offer_members(self, slot: int) -> None:
        """Sort the rows of the open buckets, and offer the best cut in each run of them."""
        entry, n_members, start = self.slots.entries[slot], self.sort_members(slot), 0
        while start < n_members:
            bucket, end = self.find_run(entry, start, n_members)
            before = self.counts + (entry.area + LANES + bucket - 1)
            for label in range(self.n_sums):
                self.run[2 * LANES * (label + 1) - 1] = before[label * (bucket_count(entry) + LANES)]
            for i in range(start, end - 1, LANES):
                self._offer_rows(slot, i, end)
            start = end

    @inline
    def _offer_rows(self, slot: int, start: int, end: int) -> None:
        """Offer the cuts after LANES sorted rows, going on from the last running counts in `run`."""
        best, ranks, lines = self.best, self.sorter.ranks, self.run + LANES
        positions = where(count_from(start) < end, load(self.sorter.order, start), 0)
        labels, weights = look_up(self.labels, positions), look_up(self.weights, positions)
        for label in range(self.n_sums):
            line = lines + 2 * LANES * label
            line[-1] = line[LANES - 1]
            store(line, 0, where((labels == label) & (count_from(start) < end), weights, 0))
        left, right = self._screen(lines, 2 * LANES, True)
        may_reach = true_bits(
            (left + right <= self.impurity - self.bar) & is_cut_after(ranks, start, 0, end - 1)
        )
        if may_reach:
            top = self._score_exactly(lines, 2 * LANES, may_reach)
            if best.may_lose_to(top, slot):
                best.offer(
                    top, slot, self.slots.entries[slot].low + ranks[start + best.first_tied(self.scores, top)]
                )
                self.bar = higher(self.bar, best.score - 2.0 * self.rounding)


class GiniCounts(Counts):
    """A side's impurity is twice its *pairs* over its weight, as in `multiclass`."""

    @inline
    def measure_node(self) -> None:
        pairs = weight = 0.0
        for label in range(self.n_sums):
            pairs, weight = pairs + weight * self.totals[label], weight + self.totals[label]
        self.impurity = 2.0 * pairs / weight
        self.rounding = 2.0**-22 * (self.n_sums + 8) * self.impurity

    @inline
    def add_class(self, terms: Vector, weight: Vector, own: Vector) -> Vector:
        return terms + weight * own

    @inline
    def side_impurity(self, terms: Vector, weight: Vector) -> Vector:
        return (terms + terms) / higher(weight, 1.0)

    @inline
    def score_lefts(self, lefts: Pointer) -> Vector:
        """Sum each class's squared excess on the left. Times the node's weight, an excess is whole."""
        weight, left, squares = self.node.weight, splat(0.0), splat(0.0)
        for label in range(self.n_sums):
            left += load(lefts, LANES * label)
        for label in range(self.n_sums):
            excess = load(lefts, LANES * label) * weight - left * self.totals[label]
            squares += excess * excess
        return where(lower(left, weight - left) > 0.0, squares / (left * (weight - left) * weight), NO_SCORE)

    @inline
    def tighter_bound(self, counts: Pointer, stride: int) -> Vector:
        """Bound each class's excess in a bucket: it is highest if its rows come first, and lowest if last."""
        weight, before, after = self.node.weight, splat(np.int32(0)), splat(np.int32(0))
        for label in range(self.n_sums):
            before, after = before + load(counts, label * stride - 1), after + load(counts, label * stride)
        squares, per_weight = splat(np.float32(0)), 1.0 / weight
        for label in range(self.n_sums):
            start, end = load(counts, label * stride - 1), load(counts, label * stride)
            share = self.totals[label] * per_weight
            most = as_float32(end) - as_float32(before + (end - start)) * share
            least = as_float32(start) - as_float32(after - (end - start)) * share
            excess = higher(most, 0.0 - least) + 2.0**-21 * self.totals[label]
            squares += excess * excess
        edge = as_float32(lower(before, int(weight) - after) + 1)
        return squares * (1.0001 * weight) / (edge * (weight - edge))


@inline
def _n_log_n(counts: Vector) -> Vector:
    """Compute n log2 n in float32, to within 2e-6 n and rounding: log m = 2 atanh((m - 1) / (m + 1))."""
    bits = float32_bits(higher(counts, 1.0))
    power = (bits - _ROOT_HALF) >> 23
    rest = float32_from_bits(bits - (power << 23))
    ratio = (rest - 1.0) / (rest + 1.0)
    square, unit = ratio * ratio, 2.0 / math.log(2.0)
    return counts * (as_float32(power) + ratio * (unit + square * (unit / 3.0 + square * (unit / 5.0))))


class EntropyCounts(Counts):
    """A side's impurity is n log n of its weight, less that of each class's."""

    rows_per_bucket: int = 6

    @inline
    def measure_node(self) -> None:
        weight, impurity = self.node.weight, 0.0
        for label in range(self.n_sums):
            impurity += self.totals[label] * math.log2(weight / self.totals[label])
        self.impurity = impurity
        self.rounding = weight * (5e-6 + 1e-7 * (self.n_sums + 6) * bit_length(int(weight)))

    @inline
    def add_class(self, terms: Vector, weight: Vector, own: Vector) -> Vector:
        return terms + _n_log_n(own)

    @inline
    def side_impurity(self, terms: Vector, weight: Vector) -> Vector:
        return _n_log_n(weight) - terms

    @helper
    def score_lefts(self, lefts: Pointer) -> Vector:
        weight, left, score = self.node.weight, splat(0.0), splat(0.0)
        for label in range(self.n_sums):
            left += load(lefts, LANES * label)
        for side in range(2):
            own_weight = weight - left if side else left
            per_weight = 1.0 / higher(own_weight, 0.5)
            for label in range(self.n_sums):
                own = self.totals[label] - load(lefts, LANES * label) if side else load(lefts, LANES * label)
                pooled = splat(self.totals[label] / weight)
                score += own_weight * self.criterion.divergence(own * per_weight, pooled)
        return where(lower(left, weight - left) > 0.0, score, NO_SCORE)
