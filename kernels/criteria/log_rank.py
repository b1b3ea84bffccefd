"""The log-rank statistic, for times that may be censored. A leaf predicts a risk, and lists its hazards."""

from typing import Any, Self

import numpy as np

from fastforest.kernels.criteria.base import Criterion, LeafSummary, Nodes
from fastforest.kernels.criteria.leaves import LeafLists, Leaves
from fastforest.kernels.criteria.squared_error import SquaredError
from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.levels.by_risk import LevelsByRisk
from fastforest.kernels.levels.tallies import Tallies
from fastforest.kernels.search.state import Bag, Search, Shared
from fastforest.kernels.search.sweeps.life_table import LifeTable, Lifetimes
from fastforest.kernels.search.sweeps.log_rank import LogRankSearch
from fastforest.kernels.sorting import sort_by_value


class MartingaleTallies(Tallies):
    """Tallies that tell levels apart by their martingale residuals: observed less expected events."""

    table: LifeTable

    @helper
    def prepare(self) -> None:
        self.table.fill()
        self.squares = 0.0
        for i in range(self.node.size):
            self.residuals[i] = self.table.residuals[i] / self.bag.weights[self.node.start + i]
            self.squares += self.table.residuals[i] * self.residuals[i]


class LogRank(Criterion):
    subject_weight: float = 1.0  # In the bag's unit.

    names = ("log_rank",)
    number = 6
    task = "survival"
    targets = Lifetimes

    def for_weights(self, weights: np.ndarray | None, unit: float, n_rows: int) -> Self:
        """Set one subject's weight. Weights count subjects; if some lie below 1, the least counts as one."""
        assert weights is not None
        return type(self)(subject_weight=weights.min(where=weights > 0, initial=1 / unit))

    def search(self, shared: Shared, with_levels: bool) -> Search:
        table = LifeTable.allocate(shared, self.subject_weight)
        search = LogRankSearch.allocate(shared, table)
        add_level_slots = LevelsByRisk.allocate(shared, table).add_slots if with_levels else never_called
        return Search(search.prepare, search.search_slots, add_level_slots)

    def tallies(self, shared: Shared) -> Tallies:
        return MartingaleTallies.allocate(shared, table=LifeTable.allocate(shared, self.subject_weight))

    def summarise_leaves(self, leaves: Leaves) -> LeafSummary:
        """List hazards, and sum the Nelson-Aalen cumulative hazard over the table's event times as a risk."""
        assert isinstance(leaves.targets, Lifetimes)
        n_leaves, n_times = len(leaves.numbers), leaves.targets.n_event_times
        totals, sizes = np.empty((3, n_leaves)), np.empty(n_leaves, np.int32)
        n_rows = leaves.n_rows
        (order, places), hazards = np.empty((2, n_rows), np.int32), np.empty(n_rows)
        lists = LeafLists(sizes, places, hazards)
        first = _list_hazards(leaves.nodes, leaves.numbers, leaves.bag, n_times, order, lists, totals)
        narrow = np.min_scalar_type(n_times)
        return LeafSummary(
            payloads=np.arange(n_leaves, dtype=np.int32),
            values=totals[2, :, None].copy(),
            rows=totals[0],
            weights=totals[1],
            lists=LeafLists(
                sizes.astype(np.min_scalar_type(sizes.max())),
                places[first:].astype(narrow),
                hazards[first:].copy(),
            ),
        )

    def node_impurities(self, nodes: Nodes) -> np.ndarray:
        """Take the variance of the risk that the tree gives a node's rows. The statistic is no impurity."""
        n_leaves = len(nodes.children) // 2 + 1
        return SquaredError().node_impurities(nodes._replace(impurities=np.zeros(n_leaves)))


@kernel
def _list_hazards(
    grown: Any, leaves: Any, bag: Bag, n_times: int, room: Any, found: LeafLists, totals: Any
) -> int:
    """List each leaf's event times, with the share of those at risk that fail at each.

    Rows at risk add up from the last time, so the lists are written from their end: returns their start.
    The three rows of `totals` get each leaf's rows, weight and risk.
    """
    order, lists, out = pointers(room), pointers(found), pointers(totals)
    n_leaves, first = len(leaves), len(room)
    for leaf in range(n_leaves - 1, -1, -1):
        node, end = pointers(grown)[pointers(leaves)[leaf]], first
        codes, weights = bag.targets + node.start, bag.weights + node.start
        sort_by_value(order, node.size, codes)
        at_risk = failures = risk = 0.0
        for i in range(node.size - 1, -1, -1):
            code, weight = int(codes[order[i]]), weights[order[i]]
            at_risk += weight
            if code & 1:
                continue
            failures += weight
            if i == 0 or codes[order[i - 1]] != code:
                first -= 1
                lists.places[first], lists.amounts[first] = (code >> 1) - 1, failures / at_risk
                risk += lists.amounts[first] * (n_times - lists.places[first])
                failures = 0.0
        lists.sizes[leaf] = end - first
        out[leaf], out[n_leaves + leaf], out[2 * n_leaves + leaf] = node.size, at_risk, risk
    return first
