"""The search by buckets for any criterion that is a Bregman divergence, and any number of sums.

A side scores its weight times the divergence of its means from the node's. Nothing large is subtracted, so a
small gain keeps its digits. The first sum is the weight; the others are the outputs, or the node's classes.
"""

from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.gathers import gather_pairs, load_pairs, store_pairs
from fastforest.kernels.jit.lanes import add_at, lane_pairs, truncated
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
    lowest,
    running_sum,
    splat,
    store,
    total,
    where,
)
from fastforest.kernels.search.buckets import (
    MOST_BUCKETS,
    BucketSearch,
    bucket_count,
    bucket_origin,
    buckets_of,
    is_cut_after,
)
from fastforest.kernels.search.grids import centre_on_grid, grid_for, on_grid, scale_for, term_grids
from fastforest.kernels.search.monotonic import Monotonic
from fastforest.kernels.search.state import EPSILON, NO_SCORE, Search, Shared

_ROWS_PER_TIGHT_BUCKET, _MOST_TIGHT_BUCKETS = 24, 256


class Divergences(BucketSearch):
    """The search by buckets for a Bregman divergence. A subclass adds `prepare` and the methods that sum."""

    criterion: Any
    targets: Any
    monotonic: Monotonic
    # For each output and position: its term or its class, and its weight. Zeros fill the vector.
    pairs: Pointer
    starts: Pointer  # Of each output's sums, and the end of the last.
    totals: Pointer  # These two are for each sum.
    means: Pointer
    lefts: Pointer  # For each sum, a vector: its values on the left of LANES cuts.
    left_gains: Pointer  # For each bucket, the score of the left side that ends with it.
    watched: int = variable()  # The sum that monotonic constraints see. It predicts centre + mean / scale.
    centre: float = variable()
    scale: float = variable(1.0)
    sort_rows: int = 48  # Scoring a cut is dear, so buckets pay sooner.
    lane_rows: int = 64
    rows_per_bucket: int = 4  # Their bound is loose, so buckets must be small.
    most_buckets: int = 1024

    @classmethod
    def search(cls, shared: Shared, criterion: Any) -> Search:
        struct = cls.allocate(shared, criterion)
        return struct.monotonic.constrain(struct.links(shared), struct)

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any, **own: Any) -> Self:
        n_sums, n_outputs = shared.targets.n_sums + 1, shared.targets.n_outputs
        return cls(
            **cls.common_fields(shared),
            **own,
            criterion=criterion,
            targets=shared.targets,
            monotonic=Monotonic.allocate(shared),
            pairs=scratch(2 * shared.bag.half * n_outputs),
            starts=np.arange(1, n_outputs + 2),
            totals=scratch(n_sums + LANES),
            means=scratch(n_sums + LANES),
            lefts=scratch(LANES * n_sums),
            left_gains=scratch(MOST_BUCKETS + 2 * LANES),
        )

    def terms_for(self, place: int, firsts: Vector, weights: Vector) -> Vector:
        """Compute what some rows add to one sum, from their pairs."""
        raise NotImplementedError

    def add_where(self, output: int, is_left: Vector, first: float, weight: float) -> None:
        """Add one row's pair to some lanes of `lefts`."""
        raise NotImplementedError

    def sum_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> None:
        raise NotImplementedError

    @inline
    def pairs_of(self, output: int) -> Pointer:
        return self.pairs + 2 * output * ((self.node.size + LANES) & -LANES)

    @inline
    def _score_sides(self, direction: int) -> tuple[Vector, Vector, Vector]:
        """Score both sides of each cut in `lefts`, and tell whether the cut is allowed."""
        criterion, left_weight = self.criterion, load(self.lefts, 0)
        right_weight = self.node.weight - left_weight
        allowed = lower(left_weight, right_weight) >= self.node.min_weight
        # One division serves both sides. An empty side has no weight, and so scores 0.
        both = 1.0 / (higher(left_weight, 0.5) * higher(right_weight, 0.5))
        per_left, per_right = both * higher(right_weight, 0.5), both * higher(left_weight, 0.5)
        left_gain = right_gain = splat(0.0)
        for place in range(1, self.n_sums):
            left = load(self.lefts, LANES * place)
            right, mean = self.totals[place] - left, splat(self.means[place])
            left_gain += criterion.divergence(left * per_left, mean)
            right_gain += criterion.divergence(right * per_right, mean)
            if criterion.needs_positive_sums:
                allowed = allowed & (lower(left, right) > 0.0)
        if direction:
            left = load(self.lefts, LANES * self.watched)
            left_value = self.centre + left / left_weight / self.scale
            right_value = self.centre + (self.totals[self.watched] - left) / right_weight / self.scale
            allowed = allowed & self.monotonic.allows(direction, left_value, right_value)
        return left_gain * left_weight, right_gain * right_weight, allowed

    @inline
    def _extend(self, place: int, terms: Vector) -> Vector:
        """Add up terms in one vector of `lefts`, as running sums that go on from its last lane."""
        sums = running_sum(terms, load(self.lefts, LANES * place))
        store(self.lefts, LANES * place, sums)
        return sums

    @helper
    def scan_sorted(self, entry: Record, order: Pointer, ranks: Pointer, first: int, end: int) -> float:
        for place in range(self.n_sums):
            store(self.lefts, LANES * place, splat(self.left[place]))
        top = splat(NO_SCORE)
        for i in range(0, end, LANES):
            for output in range(self.targets.n_outputs):
                firsts, weights = gather_pairs(self.pairs_of(output), order, i)
                if output == 0:
                    self._extend(0, weights)
                for place in range(self.starts[output], self.starts[output + 1]):
                    self._extend(place, self.terms_for(place, firsts, weights))
            left_gain, right_gain, allowed = self._score_sides(self.monotonic.direction(entry))
            scores = where(allowed & is_cut_after(ranks, i, first, end), left_gain + right_gain, NO_SCORE)
            store(self.scores, i, scores)
            top = higher(top, scores)
        return highest(top)

    @inline
    def _clear_lefts(self) -> None:
        for place in range(self.n_sums):
            store(self.lefts, LANES * place, splat(0.0))

    @inline
    def _add_to_lefts(self, output: int, firsts: Vector, weights: Vector) -> None:
        """Give each lane's side one row, from its pair."""
        lefts = self.lefts
        if output == 0:
            store(lefts, 0, load(lefts, 0) + weights)
        for place in range(self.starts[output], self.starts[output + 1]):
            store(lefts, LANES * place, load(lefts, LANES * place) + self.terms_for(place, firsts, weights))

    @kernel
    def scan_lanes(self, n_lanes: int) -> None:
        """Find each lane's best cut. Either side gives its score, so `lefts` grow the right, from the end."""
        node, words, mask = self.node, self.lanes.in_hand(), self.lanes.position_mask
        tops, left_sizes = splat(NO_SCORE), splat(0.0)
        self._clear_lefts()
        for i in range(node.size - 1, node.min_rows - 1, -1):
            for output in range(self.targets.n_outputs):
                firsts, weights = lane_pairs(self.pairs_of(output), words + LANES * i, mask)
                self._add_to_lefts(output, firsts, weights)
            if i > node.size - node.min_rows:
                continue
            left_gain, right_gain, allowed = self._score_sides(0)
            allowed = allowed & (load(words, LANES * i) ^ load(words, LANES * (i - 1)) | mask != mask)
            scores = where(allowed, left_gain + right_gain, NO_SCORE)
            tops, left_sizes = self.best.keep_lowest(scores, splat(float(i)), tops, left_sizes)
        store(self.lanes.tops, 0, tops)
        store(self.lanes.left_sizes, 0, left_sizes)

    @kernel
    def score_lane_sides(self, n_lanes: int) -> None:
        sides = self.lanes.in_hand()
        self._clear_lefts()
        for output in range(self.targets.n_outputs):
            pairs = self.pairs_of(output)
            for i in range(self.node.size):
                self.add_where(output, load(sides, LANES * i) == 0, pairs[2 * i], pairs[2 * i + 1])
        left_gain, right_gain, allowed = self._score_sides(0)
        store(self.lanes.tops, 0, where(allowed, left_gain + right_gain, NO_SCORE))

    @inline
    def _add_term_where(self, place: int, is_left: Vector, term: float) -> None:
        store(self.lefts, LANES * place, load(self.lefts, LANES * place) + where(is_left, splat(term), 0.0))

    @helper
    def _sum_left(self, keys: Pointer, cut: int) -> None:
        """Fill every lane of `lefts` with the sums on the left of one cut."""
        for output in range(self.targets.n_outputs):
            pairs = self.pairs_of(output)
            for place in range(self.starts[output], self.starts[output + 1]):
                left_sum = left_weight = splat(0.0)
                for i in range(0, self.node.size, LANES):
                    firsts, weights = load_pairs(pairs, i)
                    is_left = load(keys, i) <= cut
                    left_sum += where(is_left, self.terms_for(place, firsts, weights), 0.0)
                    left_weight += where(is_left, weights, 0.0)
                store(self.lefts, LANES * place, splat(total(left_sum)))
                store(self.lefts, 0, splat(total(left_weight)))

    @helper
    def score_one_cut(self, entry: Record, keys: Pointer, room: Pointer) -> float:
        self._sum_left(keys, entry.low)
        left_gain, right_gain, allowed = self._score_sides(self.monotonic.direction(entry))
        return highest(where(allowed, left_gain + right_gain, NO_SCORE))

    @helper
    def scan_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> float:
        """Score the cut after each bucket, bound those inside it, and return the top.

        No cut inside a bucket does better than the sides around it, and each of its rows in a leaf alone.
        `sum_buckets` leaves what those leaves would score in the place of the bounds.
        """
        width = bucket_count(entry)
        for i in range(0, (self.n_sums + 2) * width, LANES):
            store(area, i, splat(0.0))
        self.sum_buckets(keys, entry, area)
        top = self._score_bucket_ends(entry, area, self.count_rows(keys, entry, area + width))
        for i in range(0, width, LANES):  # A bucket's left side is that of the cut after the one before it.
            store(area, i, load(area, i) + load(self.left_gains, i))
        if entry.shift > 0:
            self.bound_closer(area, width)
        return top

    @inline
    def bound_closer(self, area: Pointer, width: int) -> None:
        """Let a subclass lower the bounds, while `left_gains` are still this slot's."""

    @inline
    def _score_bucket_ends(self, entry: Record, area: Pointer, min_rows: int) -> float:
        """Turn the buckets' sums into running totals, and score the cut after each. Returns the top.

        Each bound gains the score of its right side, and `left_gains` gets those of the left sides.
        """
        width, direction = bucket_count(entry), self.monotonic.direction(entry)
        counts, sums = area + width, area + 2 * width
        left_rows, top = splat(0.0), splat(NO_SCORE)
        self._clear_lefts()
        for i in range(0, width, LANES):
            has_inner_cut = load(sums, i) > 1.5  # No row weighs less than 1.
            for place in range(self.n_sums):
                store(sums, place * width + i, self._extend(place, load(sums, place * width + i)))
            left_rows = running_sum(load(counts, i), left_rows)
            store(counts, i, left_rows)
            left_gain, right_gain, allowed = self._score_sides(direction)
            allowed = allowed & (lower(left_rows, self.node.size - left_rows) >= min_rows)
            scores = where(allowed, left_gain + right_gain, NO_SCORE)
            store(self.scores, i, scores)
            top = higher(top, scores)
            store(self.left_gains, i + 1, left_gain)
            store(area, i, where(has_inner_cut, load(area, i) + right_gain, NO_SCORE))
        return highest(top)

    @kernel
    def bound_children(self, column: int) -> None:
        self._sum_left(self.slots.keys + self.best.keys, self.best.cut)
        left, left_weight = self.lefts[LANES * self.watched], self.lefts[0]
        right, right_weight = self.totals[self.watched] - left, self.node.weight - left_weight
        left_value = self.centre + left / left_weight / self.scale
        self.monotonic.bound_children(column, left_value, self.centre + right / right_weight / self.scale)


class NumberDivergences(Divergences):
    values: Pointer  # For each output and position.
    centres: Pointer  # For each output.
    losses: Pointer  # For each position, its weight times its divergence from the node.
    lane_rows: int = 192

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any, **own: Any) -> Self:
        n_rows, n_outputs = shared.bag.half, shared.targets.n_outputs
        own |= {
            "values": scratch(n_rows * n_outputs),
            "centres": scratch(n_outputs),
            "losses": scratch(n_rows),
        }
        return super().allocate(shared, criterion, **own)

    @kernel
    def prepare(self) -> bool:
        node, n_outputs, reach, varies = self.node, self.targets.n_outputs, 0.0, False
        for output in range(n_outputs):
            low, high = self._survey(output)
            varies |= low < high
            reach = higher(reach, high - low if self.criterion.is_shift_invariant else higher(high, -low))
        if not varies:
            return False
        self.scale = scale_for(reach)
        self.n_sums = n_outputs + 1
        self.watched = 1
        for i in range(0, node.size, LANES):
            store(self.losses, i, splat(0.0))
        impurity, rough_weight = 0.0, node.weight
        for output in range(n_outputs):
            impurity += self._write_terms(output, rough_weight)
            if self.criterion.needs_positive_sums and self.totals[output + 1] <= 0:
                return False
        self.centre = self.centres[0]
        self.best.unit = (1.0 / self.scale) ** self.criterion.degree / n_outputs
        self.best.set_impurity(impurity)
        return True

    @inline
    def _values_of(self, output: int) -> Pointer:
        if output == 0:
            return self.bag.targets + self.node.start
        return self.values + output * ((self.node.size + LANES) & -LANES)

    @inline
    def _survey(self, output: int) -> tuple[float, float]:
        """Gather an output, and set its centre and the node's weight. Returns its range."""
        node, values = self.node, self._values_of(output)
        if output:
            for i in range(node.size):
                values[i] = self.targets.amount(self.bag.rows[node.start + i], output)
        weight_sum = moment = splat(0.0)
        low = high = splat(values[0])
        for i in range(0, node.size, LANES):
            inside = count_from(i) < node.size
            weight = where(inside, load(self.bag.weights, node.start + i), 0.0)
            value = where(inside, load(values, i), values[0])
            weight_sum += weight
            moment += weight * (value - values[0])
            low, high = lower(low, value), higher(high, value)
        node.weight = total(weight_sum)
        self.centres[output] = (values[0] + total(moment) / node.weight) * self.criterion.is_shift_invariant
        return lowest(low), highest(high)

    @inline
    def _write_terms(self, output: int, rough_weight: float) -> float:
        """Write one output's pairs, total and mean, and add its losses. Returns its weighted impurity."""
        node, scale, values, pairs = self.node, self.scale, self._values_of(output), self.pairs_of(output)
        weights, weight_grid = self.bag.weights + node.start, grid_for(rough_weight)
        residual_grid, grid = term_grids(
            values, weights, node.size, rough_weight, self.centres[output], scale
        )
        self.centres[output] = centre = centre_on_grid(self.centres[output], scale, grid)
        weight_sum = term_sum = impurity = splat(0.0)
        for i in range(0, node.size, LANES):
            inside = count_from(i) < node.size
            weight = where(inside, load(weights, i), 0.0)
            residual = where(inside, (load(values, i) - centre) * scale, 0.0)
            term = on_grid(weight * on_grid(residual, residual_grid), grid)
            if self.criterion.needs_positive_sums:  # A tiny target must not round to nothing.
                term = where(residual > 0.0, higher(term, on_grid(EPSILON * grid, grid)), term)
            weight = on_grid(weight, weight_grid)
            store_pairs(pairs, i, term, weight)
            weight_sum += weight
            term_sum += term
        node.weight = total(weight_sum)
        self.totals[output + 1] = total(term_sum)
        self.means[output + 1] = mean = total(term_sum) / node.weight
        for i in range(0, node.size, LANES):
            terms, own_weights = load_pairs(pairs, i)
            losses = own_weights * self.criterion.divergence(terms / higher(own_weights, 0.5), splat(mean))
            store(self.losses, i, load(self.losses, i) + losses)
            impurity += losses
        return total(impurity)

    @inline
    def terms_for(self, place: int, firsts: Vector, weights: Vector) -> Vector:
        return firsts

    @inline
    def add_where(self, output: int, is_left: Vector, first: float, weight: float) -> None:
        self._add_term_where(output + 1, is_left, first)
        if output == 0:
            self._add_term_where(0, is_left, weight)

    @inline
    def sum_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> None:
        size, width, origin, shift = self.node.size, bucket_count(entry), bucket_origin(entry), entry.shift
        following = buckets_of(keys, 0, size, origin, shift)
        for i in range(0, size, LANES):
            buckets, following = following, buckets_of(keys, i + LANES, size, origin, shift)
            add_at(area, buckets, self.losses + i, 1)
            add_at(area + 2 * width, buckets, self.pairs + (2 * i + 1), 2)
            for output in range(self.targets.n_outputs):
                add_at(area + (3 + output) * width, buckets, self.pairs_of(output) + 2 * i, 2)


class ClassDivergences(Divergences):
    numbers: Pointer  # For each class, its place among the node's sums; 0 between nodes.
    classes: Pointer  # The reverse.
    losses: Pointer  # For each of those places, the divergence from the node of one row of that class.

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any, **own: Any) -> Self:
        size = shared.targets.n_sums + 2 + LANES
        own = {
            "numbers": scratch(size, np.int32),
            "classes": scratch(size, np.int32),
            "losses": scratch(size),
        }
        return super().allocate(shared, criterion, **own)

    @kernel
    def prepare(self) -> bool:
        node, n_outputs, weight_sum = self.node, self.targets.n_outputs, splat(0.0)
        for i in range(0, node.size, LANES):
            weight_sum += where(count_from(i) < node.size, load(self.bag.weights, node.start + i), 0.0)
        self.n_sums = 1
        for output in range(n_outputs):
            self._number_classes(output, grid_for(total(weight_sum)))
        self.watched = self.numbers[self.targets.n_sums - 1]
        for place in range(1, self.n_sums):
            self.numbers[self.classes[place]] = 0
        if self.n_sums == n_outputs + 1:
            return False
        node.weight = 0.0
        for place in range(1, self.starts[1]):
            node.weight += self.totals[place]
        impurity = 0.0
        for output in range(n_outputs):
            impurity += self._find_losses(self.starts[output], self.starts[output + 1])
        self.best.unit = 1.0 / n_outputs
        self.best.set_impurity(impurity)
        return True

    @inline
    def _has_corners(self) -> bool:
        """Tell whether the node has two classes, and whether every cut between two buckets is scored."""
        is_free = (self.node.min_rows == 1) & (self.node.min_weight <= 1.0) & (not self.monotonic.is_on)
        return is_free & (self.n_sums == 3) & (self.targets.n_outputs == 1)

    @inline
    def wanted_buckets(self) -> int:
        if self._has_corners():
            return lower(self.node.size // _ROWS_PER_TIGHT_BUCKET, _MOST_TIGHT_BUCKETS)
        return lower(self.node.size // higher(self.rows_per_bucket, self.n_sums), self.most_buckets)

    @helper
    def tighten_bounds(self, area: Pointer, width: int, bar: float) -> None:
        """Bound two classes by the cuts that put one of a bucket's classes first, as the score is convex."""
        if not self._has_corners():
            return
        firsts, seconds = area + 3 * width, area + 4 * width
        for i in range(0, width, LANES):
            is_open, top = load(area, i) > bar, splat(NO_SCORE)
            if first_true(is_open) == LANES:
                continue
            for back in range(2):
                first, second = load(firsts, i - back), load(seconds, i - 1 + back)
                store(self.lefts, 0, first + second)
                store(self.lefts, LANES, first)
                store(self.lefts, 2 * LANES, second)
                left_gain, right_gain, _ = self._score_sides(0)
                top = higher(top, left_gain + right_gain)
            store(area, i, where(is_open, top, NO_SCORE))

    @inline
    def _number_classes(self, output: int, grid: float) -> None:
        """Number one output's classes in order of appearance, and write its pairs and totals."""
        node, pairs, n_sums = self.node, self.pairs_of(output), self.n_sums
        store_pairs(pairs, node.size & -LANES, splat(0.0), splat(0.0))
        for i in range(node.size):
            position = node.start + i
            label = (
                self.targets.place(self.bag.rows[position], output)
                if output
                else int(self.bag.targets[position])
            )
            if self.numbers[label] == 0:
                self.numbers[label], self.classes[n_sums] = n_sums, label
                self.totals[n_sums] = 0.0
                n_sums += 1
            place, weight = self.numbers[label], on_grid(self.bag.weights[position], grid)
            pairs[2 * i], pairs[2 * i + 1] = place, weight
            self.totals[place] += weight
        self.starts[output + 1] = self.n_sums = n_sums

    @inline
    def _find_losses(self, first: int, end: int) -> float:
        """Set one output's means and losses. Returns its weighted impurity."""
        criterion, absent, impurity = self.criterion, splat(0.0), splat(0.0)
        for place in range(first, end, LANES):
            means = where(count_from(place) < end, load(self.totals, place) / self.node.weight, 0.0)
            store(self.means, place, means)
            lacking = criterion.divergence(splat(0.0), means)
            store(self.losses, place, criterion.divergence(splat(1.0), means) - lacking)
            absent += lacking
        for place in range(first, end, LANES):
            losses = load(self.losses, place) + total(absent)
            store(self.losses, place, losses)
            impurity += where(count_from(place) < end, load(self.totals, place) * losses, 0.0)
        return total(impurity)

    @inline
    def terms_for(self, place: int, firsts: Vector, weights: Vector) -> Vector:
        return where(firsts == place, weights, 0.0)

    @inline
    def add_where(self, output: int, is_left: Vector, first: float, weight: float) -> None:
        self._add_term_where(int(first), is_left, weight)
        if output == 0:
            self._add_term_where(0, is_left, weight)

    @inline
    def sum_buckets(self, keys: Pointer, entry: Record, area: Pointer) -> None:
        width, origin, shift = bucket_count(entry), bucket_origin(entry), entry.shift
        sums = area + 2 * width
        for output in range(self.targets.n_outputs):
            pairs = self.pairs_of(output)
            for i in range(0, self.node.size, LANES):
                places = truncated(load_pairs(pairs, i)[0]) * width + buckets_of(
                    keys, i, self.node.size, origin, shift
                )
                add_at(sums, places, pairs + (2 * i + 1), 2)
        for i in range(0, width, LANES):
            weights = losses = splat(0.0)
            for place in range(1, self.n_sums):
                own = load(sums, place * width + i)
                losses += own * self.losses[place]
                weights += own * (1.0 if place < self.starts[1] else 0.0)
            store(area, i, losses)
            store(sums, i, weights)
