"""The best set of a category's levels on the node's rows, as slots that any search can score.

Where ordering the levels by their mean is exact, that order becomes the keys. Elsewhere every set is
tried if the levels are few, and otherwise they are ordered along their means' first principal axis.
"""

from collections.abc import Callable
from typing import Any, Self

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.gathers import load_quads
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import LANES, bit_length, higher, store
from fastforest.kernels.levels.axis import ROWS, SUMS, WEIGHT, place_on_axis
from fastforest.kernels.levels.numbering import LevelNumbers, keys_from_set, levels_in_a_node
from fastforest.kernels.search.squares import Squares
from fastforest.kernels.search.state import NO_SCORE, Bag, Node, Shared, Slots
from fastforest.kernels.search.sweeps.sides import side_score
from fastforest.kernels.sorting import Sorter, sort_by_value

SUBSET_LEVELS = 8  # All 2**(levels - 1) - 1 sets of levels are tried up to here.
_PAIRED_LEVELS = 64  # Up to here, comparing all pairs of levels costs less than sorting them.
assert _PAIRED_LEVELS <= 64  # A set of them is the bits of one integer.


class LevelSets(Struct):
    criterion: Any
    bag: Bag
    node: Node
    slots: Slots
    sorter: Sorter
    targets: Any
    numbering: LevelNumbers
    width: int  # Of a record.
    records: Pointer  # Each level's, and then the node's.
    subsets: Pointer  # A record for each set of a few levels.
    values: Pointer  # By which the levels are ordered.
    axis: Pointer
    pooled: Pointer  # The node's means, and a set's.
    own: Pointer

    slots_per_column = 1

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any) -> Self:
        n_levels, width = levels_in_a_node(shared), SUMS + shared.targets.n_sums
        return cls(
            **shared.fields("bag", "node", "slots", "sorter", "targets"),
            criterion=criterion,
            numbering=LevelNumbers.allocate(shared),
            width=width,
            records=scratch((n_levels + 1) * width),
            subsets=scratch(width << SUBSET_LEVELS),
            values=scratch(n_levels),
            **{name: scratch(width) for name in ("axis", "pooled", "own")},
        )

    @kernel
    def add_slots(self, slot: int) -> int:
        """Turn a slot of levels into one or more whose cuts are sets of levels. Returns their number."""
        entry, keys = self.slots.entries[slot], self.slots.keys_of(slot)
        if entry.high == entry.low + 1:
            return 1
        n_levels = self.numbering.renumber(keys, self.node.size)
        self._sum_levels(keys, n_levels)
        deciding = self._deciding_sum(n_levels)
        if n_levels <= SUBSET_LEVELS and not (deciding >= 0 and self._allows_every_set()):
            return self.try_every_set(slot, n_levels)
        if deciding < 0:
            self._project_levels(n_levels)
        else:
            for level in range(n_levels):
                record = self.records + level * self.width
                self.values[level] = record[deciding] / record[WEIGHT]
        self._order_by_value(entry, keys, n_levels)
        return 1

    @inline
    def _allows_every_set(self) -> bool:
        """Tell whether every set is allowed. If not, the best need not be in order of the levels' means."""
        return self.criterion.follows_means and self.node.min_rows <= 1 and self.node.min_weight <= 1

    @inline
    def _order_by_value(self, entry: Record, keys: Pointer, n_levels: int) -> None:
        order, ranks = self.sorter.order, self.sorter.ranks
        sort_by_value(order, n_levels, self.values)
        for place in range(n_levels):
            ranks[order[place]] = place
        for i in range(self.node.size):
            keys[i] = ranks[keys[i]]
        entry.low, entry.high = 0, n_levels - 1

    @helper
    def _sum_levels(self, keys: Pointer, n_levels: int) -> None:
        """Fill the records. Numbers are scaled, and centred if the criterion allows."""
        node, targets, width, is_centred = (
            self.node,
            self.targets,
            self.width,
            self.criterion.is_shift_invariant,
        )
        rows, weights = self.bag.rows + node.start, self.bag.weights + node.start
        totals = self.records + n_levels * width
        for i in range((n_levels + 1) * width):
            self.records[i] = 0.0
        for i in range(node.size):
            record = self.records + keys[i] * width
            record[ROWS] += 1.0
            record[WEIGHT] += weights[i]
            for output in range(targets.n_outputs):
                offset = targets.amount(rows[i], output) - targets.amount(rows[0], output) * is_centred
                record[SUMS + targets.place(rows[i], output)] += weights[i] * offset
        reach = 1e-300
        for level in range(n_levels):
            record = self.records + level * width
            for part in range(width):
                totals[part] += record[part]
            for part in range(SUMS, width):
                reach = higher(reach, abs(record[part]) / record[WEIGHT])
        if targets.has_unit:
            for level in range(n_levels + 1):
                record = self.records + level * width
                for part in range(SUMS, width):
                    expected = is_centred * record[WEIGHT] * (totals[part] / totals[WEIGHT])
                    record[part] = (record[part] - expected) / reach

    @inline
    def _deciding_sum(self, n_levels: int) -> int:
        """Find the part of a record whose mean says all, with one output or two classes; otherwise -1."""
        if self.targets.n_outputs > 1:
            return -1
        totals, deciding, n_positive = self.records + n_levels * self.width, SUMS, 0
        for part in range(SUMS, self.width):
            if totals[part] > 0:
                deciding = part
                n_positive += 1
        return deciding if n_positive <= 2 else -1

    @helper
    def try_every_set(self, slot: int, n_levels: int) -> int:
        """Score every set of levels and keep the best. A set's sums are a smaller set's and one level's."""
        width, everything = self.width, (1 << n_levels) - 1
        for part in range(width):
            self.subsets[part] = 0.0
        for members in range(1, everything):
            level = bit_length(members) - 1
            smaller, added = self.subsets + (members ^ 1 << level) * width, self.records + level * width
            for part in range(width):
                self.subsets[members * width + part] = smaller[part] + added[part]
        totals = self.records + n_levels * width
        for place in range(self.targets.n_sums):
            self.pooled[place] = totals[SUMS + place] / totals[WEIGHT]
        best, best_score = 1, NO_SCORE
        for members in range(1, 1 << n_levels - 1):
            score = self._score_set(members) + self._score_set(everything ^ members)
            if score > best_score:
                best, best_score = members, score
        keys_from_set(self.slots.entries[slot], self.slots.keys_of(slot), 0, best)
        return 1

    @inline
    def _score_set(self, members: int) -> float:
        record = self.subsets + members * self.width
        if record[ROWS] < self.node.min_rows or record[WEIGHT] < self.node.min_weight:
            return NO_SCORE
        return side_score(self.criterion, self.targets, record + SUMS, record[WEIGHT], self.pooled, self.own)

    @helper
    def _project_levels(self, n_levels: int) -> None:
        totals = self.records + n_levels * self.width
        for level in range(n_levels):
            record = self.records + level * self.width
            for part in range(SUMS, self.width):
                record[part] = record[part] / record[WEIGHT] - totals[part] / totals[WEIGHT]
        place_on_axis(self.records, self.width, n_levels, self.axis, self.values)


class ListedLevelSets(LevelSets):
    """Level sets for a criterion that sums cannot score: each set of a few levels gets a slot."""

    slots_per_column = 2 ** (SUBSET_LEVELS - 1) - 1

    @helper
    def try_every_set(self, slot: int, n_levels: int) -> int:
        n_sets = (1 << n_levels - 1) - 1
        for members in range(n_sets, 0, -1):
            keys = self.slots.copy(slot, slot + members - 1)
            keys_from_set(self.slots.entries[slot + members - 1], keys, 0, members)
        return n_sets


class SquaresLevelSets(Struct):
    """A short way to the best set of levels, where `squares` scores the node and leaves have no limit."""

    squares: Squares
    numbering: LevelNumbers
    otherwise: Callable[[int], int]
    sums: Pointer  # These three are for each level.
    weights: Pointer
    means: Pointer
    quads: Pointer

    @classmethod
    def allocate(cls, squares: Squares, otherwise: LevelSets) -> Self:
        return cls(
            **{name: scratch(_PAIRED_LEVELS) for name in ("sums", "weights", "means")},
            squares=squares,
            numbering=otherwise.numbering,
            otherwise=otherwise.add_slots,
            quads=scratch(16 * _PAIRED_LEVELS),  # As `sum_buckets` asks.
        )

    @kernel
    def add_slots(self, slot: int) -> int:
        """Turn a slot of levels into slots of sets, as `LevelSets` does. A set that cannot win gets none."""
        squares, node = self.squares, self.squares.node
        entry, keys = squares.slots.entries[slot], squares.slots.keys_of(slot)
        low, n_levels = entry.low, entry.high - entry.low + 1
        if n_levels == 2:
            return 1
        if not node.is_one_sum or node.min_rows > 1 or node.min_weight > 1:
            return self.otherwise(slot)
        if n_levels > LANES and (n_levels > _PAIRED_LEVELS or n_levels * n_levels > 4 * node.size):
            low, n_levels = 0, self.numbering.renumber(keys, node.size)
            if n_levels > _PAIRED_LEVELS:
                return self.otherwise(slot)
        squares.sum_buckets(keys, low, 0, (n_levels + LANES - 1) & -LANES, self.quads)
        for i in range(0, n_levels, LANES):
            gains, gains_weight, losses, losses_weight = load_quads(self.quads, i)
            store(self.sums, i, gains + losses)
            store(self.weights, i, gains_weight + losses_weight)
        top, limit = squares.best_by_mean(self.sums, self.weights, self.means, n_levels)
        if top == NO_SCORE:
            return self.otherwise(slot)
        if top <= squares.best_set_score:
            return 0
        right_levels = 0
        for level in range(n_levels):
            right_levels |= int(self.means[level] > limit) << level
        keys_from_set(entry, keys, low, right_levels)
        squares.best_set_score = top
        return 1
