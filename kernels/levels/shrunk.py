"""Splitting a category of many levels by their shrunk means, as in a one-way random-effects model.

The best set of levels on a node's rows is mostly noise where levels have few rows, and beats every honest
column. So the variance among the levels and that within them are estimated from the node, and

1. unless the levels differ clearly more than chance would make them, the column is passed over;
2. each level's mean is pulled toward the node's, the further the less evidence it has;
3. the levels are ordered and cut by those means, and the cut is credited with their share of its gain.

Where levels have many rows each, a cut on noise does little harm, and may uncover two columns that act only
together. Such a column is never passed over, and noise in it competes as if it had only FEW_LEVELS.
"""

import math
from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import PADDING, higher, lower
from fastforest.kernels.levels import axis, tallies
from fastforest.kernels.levels.tallies import GroupObservations, RowObservations, Tallies, most_tallies
from fastforest.kernels.search.state import PASSED_OVER, Node, Shared, Slots
from fastforest.kernels.sorting import Sorter

FEW_LEVELS = 8  # A column with no more keeps its best set.
GATE = 2.5  # Standard errors by which the levels must differ more than chance.
_WELL_FILLED = 32  # Observations in the mean level, from which a column is never passed over.
_LEAST_REPEATS = 3  # Observations beyond one a level, from which to tell the variance within levels.
LEAST_ROWS = 2 + _LEAST_REPEATS  # A smaller node passes over the column.
_PRIOR_OBSERVATIONS = 2  # That variance is pulled toward the node's own as by so many more.
_ORDER_KEYS = 1 << 16  # The means are sorted as integers up to this.


class ShrunkLevels(Struct):
    node: Node
    slots: Slots
    sorter: Sorter
    tallies: Any
    observations: Any
    stream: Any  # For random cuts.
    is_random: bool
    gate: float
    width: int
    records: Pointer  # These five are for each level in the node. A record has its shrunk means.
    numbers: Pointer  # Of its quad.
    values: Pointer
    order_keys: Pointer
    sides: Pointer  # But this is by quad.
    room: Pointer  # For one record.
    noise: float = variable()  # The variance within levels, and that among their true means.
    spread: float = variable()
    least_credit: float = variable()

    @classmethod
    def allocate(cls, shared: Shared, counted: Tallies, stream: Any, is_random: bool) -> Self:
        n_levels = most_tallies(shared) + PADDING  # The sorter reads whole blocks.
        width = axis.SUMS + counted.n_sums
        return cls(
            **shared.fields("node", "slots", "sorter"),
            **{name: scratch(n_levels, np.int32) for name in ("numbers", "order_keys", "sides")},
            tallies=counted,
            observations=RowObservations() if shared.groups is None else GroupObservations.allocate(shared),
            stream=stream,
            is_random=is_random,
            gate=GATE,
            width=width,
            records=scratch(n_levels * width),
            values=scratch(n_levels),
            room=scratch(width),
        )

    @kernel
    def add_slots(self, slot: int) -> int:
        """Turn a slot of levels into one cut. Returns 1, 0 if no cut is allowed, or PASSED_OVER."""
        entry, keys = self.slots.entries[slot], self.slots.keys_of(slot)
        if self.node.size < LEAST_ROWS:
            return PASSED_OVER
        n_levels = self._estimate_variances(keys, self.tallies.tally(entry, keys))
        if n_levels == 0:
            return PASSED_OVER
        self._shrink_means(n_levels)
        if not self._order_levels(n_levels):
            return PASSED_OVER
        n_left = self._draw_cut(n_levels) if self.is_random else self._best_cut(n_levels)
        if n_left == 0:
            return 0
        self._make_cut(entry, keys, n_levels, n_left)
        return 1

    @inline
    def _estimate_variances(self, keys: Pointer, n_quads: int) -> int:
        """Estimate the variances within and among levels, by the method of moments.

        Lists the levels, and returns their number; 0 if they may not differ.
        """
        counted, weight, n_levels = self.tallies, self.node.weight, 0
        n_observations, squares = self.observations.count(counted, keys, n_quads)
        between = chance = squared_weights = level_squares = 0.0
        for number in range(n_quads):
            quad = counted.quads + 4 * number
            own = higher(quad[tallies.WEIGHT], 0.5)
            between += counted.spread_of(counted.sums + number * counted.step, own) * (quad[tallies.ROWS] > 0)
            chance += quad[tallies.SQUARED_WEIGHTS] / own
            squared_weights += quad[tallies.SQUARED_WEIGHTS]
            level_squares += quad[tallies.WEIGHT] ** 2
            self.numbers[n_levels] = number
            n_levels += quad[tallies.ROWS] > 0
        if n_observations - n_levels < _LEAST_REPEATS:
            return 0
        typical = squared_weights / weight  # An observation's weight.
        prior = _PRIOR_OBSERVATIONS * typical
        self.noise = (higher(squares - between, 0.0) + prior * squares / weight) / (weight - chance + prior)
        expected = (chance - typical) * self.noise
        doubt = math.sqrt((2 / (n_levels - 1) + 2 / (n_observations - n_levels)) / counted.n_directions)
        self.spread = (between - expected) / (weight - level_squares / weight)
        self.least_credit = 1e-12
        if n_observations >= _WELL_FILLED * n_levels:
            self.spread = higher(self.spread, self.noise * typical * n_levels / weight)
            self.least_credit = lower((FEW_LEVELS - 1) / (n_levels - 1), 1.0)
            return n_levels
        return n_levels if between > expected * (1 + self.gate * doubt) and self.spread > 0 else 0

    @inline
    def _shrink_means(self, n_levels: int) -> None:
        """Fill the records, with means whose weighted mean is 0."""
        counted, centre = self.tallies, self.room
        for place in range(counted.n_sums):
            centre[place] = 0.0
        for level in range(n_levels):
            number, record = self.numbers[level], self.records + level * self.width
            quad, sums = counted.quads + 4 * number, counted.sums + number * counted.step
            weight = quad[tallies.WEIGHT]
            record[axis.ROWS], record[axis.WEIGHT] = quad[tallies.ROWS], weight
            factor = self.spread / (
                self.spread * weight + self.noise * quad[tallies.SQUARED_WEIGHTS] / weight
            )
            for place in range(counted.n_sums):
                record[axis.SUMS + place] = mean = (sums[place] - weight * counted.means[place]) * factor
                centre[place] += weight * mean
        for place in range(counted.n_sums):
            shift = centre[place] / self.node.weight
            for level in range(n_levels):
                self.records[level * self.width + axis.SUMS + place] -= shift

    @inline
    def _order_levels(self, n_levels: int) -> bool:
        """Leave the levels in the sorter, by their shrunk means. Returns False if they all tie."""
        if self.tallies.has_many_sums:
            axis.place_on_axis(self.records, self.width, n_levels, self.room, self.values)
        else:
            for level in range(n_levels):
                self.values[level] = self.records[level * self.width + axis.SUMS]
        low = high = self.values[0]
        for level in range(n_levels):
            low, high = lower(low, self.values[level]), higher(high, self.values[level])
        if not high - low > 1e-200:
            return False
        scale = _ORDER_KEYS / (high - low)
        for level in range(n_levels):
            self.order_keys[level] = int(lower(higher((self.values[level] - low) * scale, 0.0), _ORDER_KEYS))
        self.sorter.sort(self.order_keys, n_levels, 0, _ORDER_KEYS)
        return True

    @inline
    def _best_cut(self, n_levels: int) -> int:
        """Find how many of the ordered levels go left in the best cut; 0 if no cut is allowed."""
        node, left, order, ranks = self.node, self.room, self.sorter.order, self.sorter.ranks
        for part in range(self.width):
            left[part] = 0.0
        n_left, top = 0, 0.0
        for place in range(n_levels - 1):
            squares = self._add_level(left, order[place])
            right_rows, right_weight = node.size - left[axis.ROWS], node.weight - left[axis.WEIGHT]
            is_allowed = (lower(left[axis.ROWS], right_rows) >= node.min_rows) & (
                ranks[place] != ranks[place + 1]
            )
            is_allowed &= lower(left[axis.WEIGHT], right_weight) >= node.min_weight
            score = squares / (left[axis.WEIGHT] * right_weight)
            if is_allowed & (score > top):
                n_left, top = place + 1, score
        return n_left

    @inline
    def _draw_cut(self, n_levels: int) -> int:
        """Cut at a uniform point between the extreme means, for extra trees. Returns the left's levels."""
        threshold, n_left = self.stream.uniform() * _ORDER_KEYS, 1
        while n_left < n_levels - 1 and self.sorter.ranks[n_left] <= threshold:
            n_left += 1
        return n_left

    @inline
    def _add_level(self, side: Pointer, level: int) -> float:
        """Add a level to a side's record of sums. Returns the square of their length."""
        record, squares = self.records + level * self.width, 0.0
        side[axis.ROWS] += record[axis.ROWS]
        side[axis.WEIGHT] += record[axis.WEIGHT]
        for part in range(axis.SUMS, self.width):
            side[part] += record[axis.WEIGHT] * record[part]
            squares += side[part] * side[part]
        return squares

    @helper
    def _make_cut(self, entry: Record, keys: Pointer, n_levels: int, n_left: int) -> None:
        counted, left, order = self.tallies, self.room, self.sorter.order
        for part in range(self.width):
            left[part] = 0.0
        shrunk = unshrunk = 0.0
        for place in range(n_left):
            shrunk = self._add_level(left, order[place])
        for place in range(counted.n_sums):
            left_sum = -left[axis.WEIGHT] * counted.means[place]
            for level in range(n_left):
                left_sum += counted.sums[self.numbers[order[level]] * counted.step + place]
            unshrunk += left_sum * left_sum
        entry.credit = higher(lower(shrunk / unshrunk, 1.0), self.least_credit)
        for place in range(n_levels):
            self.sides[self.numbers[order[place]]] = place >= n_left
        for i in range(entry.size):
            keys[i] = self.sides[keys[i]]
        entry.low, entry.high = 0, 1
