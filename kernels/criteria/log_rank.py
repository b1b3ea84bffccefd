"""The log-rank statistic, for times that may be censored. A leaf predicts a risk, and lists its hazards."""

import math
from dataclasses import field, replace
from typing import Self

import numpy as np

from fastforest.kernels.criteria.base import Criterion, LeafSummary, Nodes
from fastforest.kernels.criteria.hazards import average_incidences, list_hazards, sum_hazards
from fastforest.kernels.criteria.leaves import LeafLists, Leaves
from fastforest.kernels.criteria.squared_error import SquaredError
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import scratch
from fastforest.kernels.levels.by_risk import LevelsByRisk
from fastforest.kernels.levels.tallies import ManyTallies, Tallies
from fastforest.kernels.search.state import Search, Shared
from fastforest.kernels.search.sweeps.life_table import LifeTable, Lifetimes
from fastforest.kernels.search.sweeps.log_rank import LogRankSearch


class MartingaleTallies(Tallies):
    """Tallies that tell levels apart by their martingale residuals: observed less expected events."""

    table: LifeTable

    @helper
    def prepare(self) -> None:
        self.table.fill()
        self.squares = 0.0
        for i in range(self.node.size):
            row = self.table.rows[i]
            self.residuals[i] = row.residual / row.weight
            self.squares += row.residual * self.residuals[i]


class CauseTallies(ManyTallies):
    """Tallies of each cause's martingale residuals, scaled so that a rare cause counts as a common one."""

    table: LifeTable
    scales: Pointer

    @helper
    def prepare(self) -> None:
        table, shares, squared_shares = self.table, 0.0, 1e-300
        table.fill()
        for cause in range(table.n_causes):
            rows, squares = table.rows_of(cause), 0.0
            for i in range(self.node.size):
                squares += rows[i].residual ** 2 / rows[i].weight
            share = table.cause_weights[cause] * (table.counts(cause) & (squares > 0))
            self.scales[cause] = math.sqrt(share / squares) if share else 0.0
            shares += share
            squared_shares += share * share
        self.squares, self.n_directions = shares, max(shares * shares / squared_shares, 1.0)

    @inline
    def add_row(self, position: int, sums: Pointer) -> None:
        for cause in range(self.n_sums):
            sums[cause] += self.scales[cause] * self.table.rows_of(cause)[position].residual


class LogRank(Criterion):
    subject_weight: float = 1.0  # In the bag's unit.
    cause_weights: Pointer = field(default_factory=lambda: np.ones(1))

    names = ("log_rank",)
    number = 6
    task = "survival"
    targets = Lifetimes

    def for_weights(self, weights: np.ndarray | None, unit: float, n_rows: int) -> Self:
        """Set one subject's weight. Weights count subjects; if some lie below 1, the least counts as one."""
        assert weights is not None
        return replace(self, subject_weight=weights.min(where=weights > 0, initial=1 / unit))

    def _table(self, shared: Shared) -> LifeTable:
        return LifeTable.allocate(shared, self.subject_weight, self.cause_weights)

    def search(self, shared: Shared, with_levels: bool) -> Search:
        table = self._table(shared)
        search = LogRankSearch.allocate(shared, table)
        add_level_slots = LevelsByRisk.allocate(shared, table).add_slots if with_levels else never_called
        return Search(search.prepare, search.search_slots, add_level_slots)

    def tallies(self, shared: Shared) -> Tallies:
        if (n_causes := len(self.cause_weights)) == 1:
            return MartingaleTallies.allocate(shared, table=self._table(shared))
        return CauseTallies.allocate(shared, table=self._table(shared), scales=scratch(n_causes))

    def summarise_leaves(self, leaves: Leaves) -> LeafSummary:
        assert isinstance(leaves.targets, Lifetimes)
        n_times, n_causes = leaves.targets.n_event_times, leaves.targets.n_sums
        lists, (rows, weights) = list_hazards(leaves)
        risks = np.zeros((len(rows), n_causes))
        self._fill_risks(lists, n_times, risks)
        return LeafSummary(
            payloads=np.arange(len(rows), dtype=np.int32),
            values=risks,
            rows=rows,
            weights=weights,
            lists=lists._replace(
                sizes=lists.sizes.astype(np.min_scalar_type(lists.sizes.max())),
                places=lists.places.astype(np.min_scalar_type(n_times * n_causes)),
            ),
        )

    def _fill_risks(self, lists: LeafLists, n_times: int, risks: np.ndarray) -> None:
        sum_hazards(lists, n_times, risks)

    def node_impurities(self, nodes: Nodes) -> np.ndarray:
        """Take the variance of the risk that the tree gives a node's rows. The statistic is no impurity."""
        n_leaves = len(nodes.children) // 2 + 1
        return SquaredError().node_impurities(nodes._replace(impurities=np.zeros(n_leaves)))


class CausesLogRank(LogRank):
    """The weighted sum of the causes' statistics. Effects on two causes in opposite ways do not cancel."""

    names = ("causes_log_rank",)
    number = 8
    task = "competing_risks"

    def _fill_risks(self, lists: LeafLists, n_times: int, risks: np.ndarray) -> None:
        average_incidences(lists, n_times, risks)
