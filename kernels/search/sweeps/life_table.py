"""A node's life table: who is at risk, and who fails, at each of its event times.

A row's *stage* is the number of event times that it is at risk at. At the event time m, rows of weight d fail
out of Y at risk, and L of those Y lie on a cut's left. The log-rank statistic of the cut is U² / V, where

    U = the sum over the left rows of weight x (event - H[stage]),   H = the running sum of d / Y,
    V = the sum over the times of c L (Y - L),                       c = d (Y - d) / (Y² (Y - 1)).
"""

import functools
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, PADDING, higher, lower, splat, store, where
from fastforest.kernels.search.state import Bag, Node, Shared, Targets
from fastforest.kernels.sorting import Sorter

STAGE = np.dtype(
    [
        ("hazard", "f8"),  # H.
        ("reach", "f8"),  # The running sum of c Y.
        ("factor", "f8"),  # c.
    ]
)


class Lifetimes(Targets):
    """Survival targets in order of time: 2 x a row's stage in the whole table, plus 1 if it is censored."""

    @staticmethod
    def encode(y: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Encode times whose sign bit marks them as censored."""
        times, is_censored = np.abs(y), np.signbit(y)
        return 2.0 * np.searchsorted(np.unique(times[~is_censored]), times, side="right") + is_censored

    @functools.cached_property
    def n_event_times(self) -> int:
        return int(self.y.max()) >> 1


class LifeTable(Struct):
    bag: Bag
    node: Node
    sorter: Sorter
    subject_weight: float  # The 1 in Y - 1, in the bag's unit.
    codes: Pointer
    sums: Pointer  # For each stage, the weight that fails at it, and the weight that is censored after it.
    entries: Pointer  # A STAGE for each stage.
    spans: Pointer  # For each stage, the running sum of c. They lie apart, to be read as vectors.
    stages: Pointer  # This and the next are by position.
    residuals: Pointer  # Weight x (event - H[stage]).
    by_time: Pointer  # The positions, from the earliest; and c for the first of each stage, otherwise 0.
    factors: Pointer
    last_stage: int = variable()

    @classmethod
    def allocate(cls, shared: Shared, subject_weight: float) -> Self:
        n_rows = shared.bag.half
        return cls(
            **shared.fields("bag", "node", "sorter"),
            subject_weight=subject_weight,
            codes=scratch(n_rows, np.int32),
            sums=scratch(2 * n_rows),
            entries=np.zeros(n_rows, STAGE),
            spans=scratch(n_rows + PADDING),
            stages=scratch(n_rows, np.int32),
            residuals=scratch(n_rows),
            by_time=scratch(n_rows, np.int32),
            factors=scratch(n_rows),
        )

    @inline
    def fill(self) -> bool:
        """Describe the node, and set its weight. Returns whether any cut can have a variance."""
        size, targets = self.node.size, self.bag.targets + self.node.start
        low, high = 2**31, 0
        for i in range(size):
            self.codes[i] = code = int(targets[i])
            low, high = lower(low, code), higher(high, code)
        if low == high:
            return False
        self.sorter.sort(self.codes, size, low, high)
        self._sum_stages(low)
        self._accumulate()
        self._describe_rows()
        return self.spans[self.last_stage] > 0

    @inline
    def _sum_stages(self, low: int) -> None:
        size, weights = self.node.size, self.bag.weights + self.node.start
        for start in range(0, 2 * size + 2, LANES):
            store(self.sums, start, splat(0.0))
        stage, previous = 0, -1
        for i in range(size):
            position, code = self.sorter.order[i], self.sorter.ranks[i] + low
            stage += (code != previous) & ~code & 1
            self.sums[2 * stage + (code & 1)] += weights[position]
            self.stages[position], self.by_time[i] = stage, position
            previous = code
        self.last_stage = stage

    @inline
    def _accumulate(self) -> None:
        """Fill each stage's entry. Sums run from the end, so that Y - d is never found by subtraction."""
        at_risk = 0.0
        for stage in range(self.last_stage, 0, -1):
            entry, failures = self.entries[stage], self.sums[2 * stage]
            survivors = at_risk + self.sums[2 * stage + 1]
            at_risk = survivors + failures
            entry.hazard = failures / at_risk
            # With a survivor there are two subjects or more. With none, c is 0.
            entry.reach = (
                entry.hazard * survivors / higher(at_risk - self.subject_weight, self.subject_weight)
            )
            entry.factor = entry.reach / at_risk
        self.node.weight = at_risk + self.sums[1]
        hazard = reach = span = 0.0
        for stage in range(1, self.last_stage + 1):
            entry = self.entries[stage]
            hazard += entry.hazard
            reach += entry.reach
            span += entry.factor
            entry.hazard, entry.reach, self.spans[stage] = hazard, reach, span

    @inline
    def _describe_rows(self) -> None:
        weights, previous = self.bag.weights + self.node.start, 0
        for i in range(self.node.size):
            position = self.by_time[i]
            stage, event = self.stages[position], ~self.codes[position] & 1
            self.residuals[position] = weights[position] * (event - self.entries[stage].hazard)
            self.factors[i] = where(stage != previous, self.entries[stage].factor, 0.0)
            previous = stage

    @inline
    def expected_events(self, position: int) -> float:
        return self.bag.weights[self.node.start + position] * self.entries[self.stages[position]].hazard
