"""A node's life table: who is at risk, and who fails, at each of its event times.

A row's *stage* is the number of event times up to its own time, and its *entry stage* the number up to its
entry. It is at risk at the event times between the two. At one of those, rows of weight d fail out of Y at
risk, and L of those Y lie on a cut's left. The log-rank statistic of the cut is U² / V, where

    U = the sum over the left rows of weight x (event - H[stage] + H[entry stage]),
    V = the sum over the times of c L (Y - L),

H is the running sum of d / Y, and c = d (Y - d) / (Y² (Y - 1)). With competing risks the causes share the
stages and Y, and each has its own d, and so its own statistic.
"""

import functools
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, PADDING, higher, lower, where
from fastforest.kernels.search.grids import grid_for, on_grid
from fastforest.kernels.search.state import Bag, Node, Shared, Targets
from fastforest.kernels.sorting import Sorter

STAGE = np.dtype(
    [
        ("failures", "f8"),  # d.
        ("others", "f8"),  # The weight that is last at risk at it, and does not fail of this cause.
        ("hazard", "f8"),  # H.
        ("reach", "f8"),  # The running sum of c Y. That of c is the *span*.
        ("factor", "f8"),  # c.
    ]
)
# All that a sweep reads of a row lies together, as it meets the rows in no order.
ROW = np.dtype(
    [
        ("weight", "f8"),
        ("residual", "f8"),  # Its term of U.
        ("alone", "f8"),  # Its term of V, before its overlaps.
        ("bulk", "f8"),  # The size of the numbers that V is the difference of.
        ("factor", "f8"),  # c for the first row of a stage, otherwise 0.
        ("stage", "i4"),
        ("entry_stage", "i4"),
    ]
)


class Lifetimes(Targets):
    """Survival targets: a *code*, and if any row enters late, its entry stage in the whole table.

    A code's high bits are the row's stage in the whole table. Its `cause_bits` hold the number of its cause,
    or are all set if it is censored. So codes are in order of time, with the events of each time first.
    """

    @staticmethod
    def encode(y: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Encode a time whose sign bit marks it as censored, then perhaps an entry, then perhaps a cause."""
        times, is_censored, bits = np.abs(y[:, 0]), np.signbit(y[:, 0]), int(starts[-1]).bit_length()
        event_times = np.unique(times[~is_censored])
        if (len(event_times) + 1) << bits >= 2**31:
            raise ValueError(f"y has {len(event_times):,} distinct event times: too many. Round them.")
        endings = np.where(is_censored, (1 << bits) - 1, y[:, 2] if y.shape[1] > 2 else 0.0)
        codes = (np.searchsorted(event_times, times, side="right") << bits) + endings
        if y.shape[1] == 1 or y[:, 1].max() < event_times[0]:
            return codes[:, None]
        return np.column_stack([codes, np.searchsorted(event_times, y[:, 1], side="right")])

    @property
    def cause_bits(self) -> int:
        return self.n_sums.bit_length()

    @functools.cached_property
    def n_event_times(self) -> int:
        return int(self.y[:, 0].max()) >> self.cause_bits

    @inline
    def entry(self, row: int) -> float:
        return self.y[2 * row + 1]


@inline
def round_weight(weight: float, total: float) -> float:
    """Round a weight so that sums up to `total` are exact, and entries can be subtracted. None becomes 0."""
    grid = grid_for(total)
    return higher(on_grid(weight, grid), grid / 6.0 * 2.0**-50)


class LifeTable(Struct):
    """A node's table. It puts the node's rows in order of time, which its children then inherit."""

    bag: Bag
    node: Node
    sorter: Sorter
    targets: Lifetimes
    has_entries: bool
    n_causes: int
    cause_bits: int
    cause_weights: Pointer
    subject_weight: float  # The 1 in Y - 1, in the bag's unit.
    codes: Pointer  # This and the next three are by position.
    weights: Pointer
    stages: Pointer
    entry_stages: Pointer
    entering: Pointer  # For each stage, the weight of the rows that have it as their entry stage.
    entries: Pointer  # A STAGE for each stage, of the cause in hand.
    spans: Pointer  # For each cause and stage. They lie apart, to be read as vectors.
    rows: Pointer  # A ROW for each cause and position.
    last_stage: int = variable()

    @classmethod
    def allocate(cls, shared: Shared, subject_weight: float, cause_weights: np.ndarray) -> Self:
        n_rows, targets, n_causes = shared.bag.half, shared.targets, len(cause_weights)
        assert isinstance(targets, Lifetimes)
        return cls(
            **shared.fields("bag", "node", "sorter", "targets"),
            **{name: scratch(n_rows, np.int32) for name in ("codes", "stages", "entry_stages")},
            has_entries=targets.n_outputs > 1,
            n_causes=n_causes,
            cause_bits=targets.cause_bits,
            cause_weights=cause_weights,
            subject_weight=subject_weight,
            weights=scratch(n_rows),
            entering=scratch(n_rows),
            entries=scratch(n_rows, STAGE),
            spans=scratch(n_causes * (n_rows + PADDING)),
            rows=scratch(n_causes * n_rows, ROW),
        )

    @helper
    def fill(self) -> bool:
        """Describe the node, and set its weight. Returns whether any cut can have a variance."""
        if not self._number_stages():
            self._sort_by_time()
            self._number_stages()
        if self.has_entries:
            self._place_entries()
        has_variance = False
        for cause in range(self.n_causes):
            self._sum_stages(cause)
            self._accumulate(self.spans_of(cause))
            self._describe_rows(cause)
            has_variance |= self.counts(cause)
        return has_variance

    @inline
    def spans_of(self, cause: int) -> Pointer:
        return self.spans + cause * ((self.last_stage | (LANES - 1)) + 1)

    @inline
    def rows_of(self, cause: int) -> Pointer:
        return self.rows + cause * self.node.size

    @inline
    def counts(self, cause: int) -> bool:
        """Tell whether a cause can add to a cut's score."""
        return (self.spans_of(cause)[self.last_stage] > 0) & (self.cause_weights[cause] > 0)

    @inline
    def failing_weight(self, position: int, cause: int) -> float:
        ending = self.codes[position] & ((1 << self.cause_bits) - 1)
        return where(ending == cause, self.weights[position], 0.0)

    @inline
    def _number_stages(self) -> bool:
        """Read the rows, and give each its stage. Returns False if they are not in order of time."""
        targets, weights = self.bag.targets + self.node.start, self.bag.weights + self.node.start
        censored = (1 << self.cause_bits) - 1
        stage, previous, total, is_sorted = 0, -1, 0.0, True
        for i in range(self.node.size):
            code, weight = int(targets[i]), weights[i]
            stage += (code | censored != previous | censored) & (code & censored != censored)
            self.codes[i], self.weights[i], self.stages[i] = code, weight, stage
            is_sorted &= code >= previous
            total += weight
            previous = code
        self.last_stage, self.node.weight = stage, total
        return is_sorted

    @helper
    def _sort(self, keys: Pointer) -> int:
        """Sort a key for each position. Returns the lowest, from which the sorter's ranks count."""
        low, high = 2**31, 0
        for i in range(self.node.size):
            low, high = lower(low, keys[i]), higher(high, keys[i])
        self.sorter.sort(keys, self.node.size, low, higher(high, low + 1))
        return low

    @inline
    def _sort_by_time(self) -> None:
        """Reorder the node's rows, by way of the range of the bag that its children will have."""
        bag, start = self.bag, self.node.start
        spare = bag.other_half(start)
        self._sort(self.codes)
        for i in range(self.node.size):
            bag.move(start + self.sorter.order[i], spare + i)
        for i in range(self.node.size):
            bag.move(spare + i, start + i)

    @inline
    def _place_entries(self) -> None:
        """Find the entry stages, by merging the rows in order of entry with those in order of time."""
        size, rows = self.node.size, self.bag.rows + self.node.start
        for i in range(size):
            self.entry_stages[i] = int(self.targets.entry(rows[i]))
            self.weights[i] = round_weight(self.weights[i], self.node.weight)
        for stage in range(self.last_stage + 1):
            self.entering[stage] = 0.0
        low, passed, stage = self._sort(self.entry_stages), 0, 0
        for i in range(size):
            position, entry = self.sorter.order[i], self.sorter.ranks[i] + low
            while passed < size and self.codes[passed] >> self.cause_bits <= entry:
                stage = self.stages[passed]
                passed += 1
            self.entry_stages[position] = stage
            self.entering[stage] += self.weights[position]

    @inline
    def _sum_stages(self, cause: int) -> None:
        """Sum each stage's weights. Every row writes the sums so far, so that no branch depends on it."""
        failures, others, previous = 0.0, 0.0, 0
        for i in range(self.node.size):
            stage, failing = self.stages[i], self.failing_weight(i, cause)
            goes_on = stage == previous
            failures = failures * goes_on + failing
            others = others * goes_on + (self.weights[i] - failing)
            entry, previous = self.entries[stage], stage
            entry.failures, entry.others = failures, others

    @inline
    def _accumulate(self, spans: Pointer) -> None:
        """Fill each stage's entry. Sums run from the end, so that Y - d is never found by subtraction."""
        at_risk = 0.0
        for stage in range(self.last_stage, 0, -1):
            entry = self.entries[stage]
            survivors = at_risk + (entry.others - self.entering[stage])
            at_risk = survivors + entry.failures
            entry.hazard = entry.failures / at_risk
            # With a survivor there are two subjects or more. With none, c is 0.
            entry.reach = (
                entry.hazard * survivors / higher(at_risk - self.subject_weight, self.subject_weight)
            )
            entry.factor = entry.reach / at_risk
        spans[0] = hazard = reach = span = 0.0
        for stage in range(1, self.last_stage + 1):
            entry = self.entries[stage]
            hazard += entry.hazard
            reach += entry.reach
            span += entry.factor
            entry.hazard, entry.reach, spans[stage] = hazard, reach, span

    @inline
    def _describe_rows(self, cause: int) -> None:
        rows, spans, previous = self.rows_of(cause), self.spans_of(cause), 0
        for i in range(self.node.size):
            row, weight, stage = rows[i], self.weights[i], self.stages[i]
            end, span = self.entries[stage], spans[stage]
            hazard, reach, bulk = end.hazard, end.reach, end.reach
            if self.has_entries:
                row.entry_stage = entry_stage = self.entry_stages[i]
                hazard -= self.entries[entry_stage].hazard
                reach -= self.entries[entry_stage].reach
                bulk += self.node.weight * span
                span += spans[entry_stage]
            row.weight, row.stage, row.factor = weight, stage, end.factor * (stage != previous)
            row.residual = self.failing_weight(i, cause) - weight * hazard
            row.alone, row.bulk = weight * (reach - weight * span), weight * bulk
            previous = stage
