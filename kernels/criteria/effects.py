"""The effect of a treatment (Athey, Tibshirani and Wager). A row's two targets are its outcome and treatment.

Each node relabels its rows by their influence on its slope of y on w, and is split by squared error on that.
"""

from typing import Any

import numpy as np

from fastforest.kernels.criteria.base import Criterion, LeafSummary
from fastforest.kernels.criteria.leaves import Leaves
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.gathers import gather_pairs
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import LANES, count_from, load, splat, store, total, where
from fastforest.kernels.levels.balanced_sets import BalancedSets
from fastforest.kernels.levels.tallies import Tallies
from fastforest.kernels.search.balanced.buckets import BalancedBuckets
from fastforest.kernels.search.balanced.lanes import BalancedLanes
from fastforest.kernels.search.balanced.terms import Terms
from fastforest.kernels.search.state import Bag, Node, Numbers, Search, Shared, Targets

N_MOMENTS = 5  # With u a row's weight, a leaf holds its rows' means of u, u y, u w, u y w and u w².
_LANE_ROWS = 256  # Up to here a node is quicker in lanes than in slots.


class Influences(Struct):
    bag: Bag
    node: Node
    targets: Targets
    outcomes: Pointer  # This and the next are for each position, less the node's mean.
    treatments: Pointer

    @kernel
    def relabel(self) -> bool:
        """Give each row the target w (y - slope x w), in centred terms. False if w does not vary."""
        size, labels = self.node.size, self.bag.targets + self.node.start
        outcome_mean, treatment_mean = self._gather()
        spread = product = splat(0.0)
        for i in range(0, size, LANES):
            w = where(count_from(i) < size, load(self.treatments, i) - treatment_mean, 0.0)
            y, weighted = (
                load(self.outcomes, i) - outcome_mean,
                load(self.bag.weights, self.node.start + i) * w,
            )
            store(self.outcomes, i, y)
            store(self.treatments, i, w)
            spread, product = spread + weighted * w, product + weighted * y
        if total(spread) == 0:
            return False
        slope = total(product) / total(spread)
        for i in range(0, size, LANES):
            w = load(self.treatments, i)
            influences = w * (load(self.outcomes, i) - slope * w)
            store(labels, i, where(count_from(i) < size, influences, load(labels, i)))
        return True

    @inline
    def _gather(self) -> tuple[float, float]:
        """Copy out the node's outcomes and treatments, and return their means."""
        size, start = self.node.size, self.node.start
        weight_sum = outcome_sum = treatment_sum = splat(0.0)
        for i in range(0, size, LANES):
            y, w = gather_pairs(self.targets.y, self.bag.rows, start + i)
            weight = where(count_from(i) < size, load(self.bag.weights, start + i), 0.0)
            store(self.outcomes, i, y)
            store(self.treatments, i, w)
            weight_sum, outcome_sum = weight_sum + weight, outcome_sum + weight * y
            treatment_sum += weight * w
        return total(outcome_sum) / total(weight_sum), total(treatment_sum) / total(weight_sum)


class Effects(Criterion):
    side_rows: int = 5  # These two are the limits of a balanced side.
    spread_share: float = 0.05

    names = ("effects",)
    number = 7
    task = "causal"
    targets = Numbers

    def search(self, shared: Shared, with_levels: bool) -> Search:
        outcomes, treatments = scratch(shared.bag.half), scratch(shared.bag.half)
        influences = Influences(
            **shared.fields("bag", "node", "targets"), outcomes=outcomes, treatments=treatments
        )
        terms = Terms.allocate(shared, treatments, self.side_rows, self.spread_share)
        search = Search(
            terms.prepare,
            BalancedBuckets.allocate(shared, terms).search_slots,
            relabel=influences.relabel,
            score_lanes=BalancedLanes(terms=terms, lanes=shared.lanes, limits=scratch(LANES)).scan_lanes,
            lane_rows=_LANE_ROWS,
        )
        if not with_levels:
            return search
        return search._replace(add_level_slots=BalancedSets.allocate(shared, terms).add_slots)

    def tallies(self, shared: Shared) -> Tallies:
        return Tallies.allocate(shared)

    def summarise_leaves(self, leaves: Leaves) -> LeafSummary:
        n_leaves = len(leaves.numbers)
        moments, rows = (
            np.empty((n_leaves, N_MOMENTS)),
            leaves.nodes["size"][leaves.numbers].astype(np.float64),
        )
        _sum_moments(leaves.nodes, leaves.numbers, leaves.bag, leaves.targets, moments)
        return LeafSummary(np.arange(n_leaves, dtype=np.int32), moments / rows[:, None], rows, moments[:, 0])


@kernel
def _sum_moments(grown: Any, leaves: Any, bag: Bag, targets: Targets, moments: Any) -> None:
    for leaf in range(len(leaves)):
        node, out = pointers(grown)[pointers(leaves)[leaf]], pointers(moments) + N_MOMENTS * leaf
        weight = outcome = treatment = product = squares = 0.0
        for i in range(node.start, node.start + node.size):
            u, y, w = bag.weights[i], targets.y[2 * bag.rows[i]], targets.y[2 * bag.rows[i] + 1]
            weight, outcome, treatment = weight + u, outcome + u * y, treatment + u * w
            product, squares = product + u * y * w, squares + u * w * w
        out[0], out[1], out[2], out[3], out[4] = weight, outcome, treatment, product, squares
