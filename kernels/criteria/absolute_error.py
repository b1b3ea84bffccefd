"""Absolute error: a node predicts its weighted median, which its children's do not give."""

from typing import Any

import numpy as np

from fastforest.kernels.criteria.base import Criterion, LeafSummary, Nodes
from fastforest.kernels.criteria.leaves import Leaves
from fastforest.kernels.criteria.means import leaf_moments
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.levels.sets import ListedLevelSets
from fastforest.kernels.search.state import Bag, Numbers
from fastforest.kernels.search.sweeps.medians import Medians
from fastforest.kernels.sorting import sort_by_value


class AbsoluteError(Criterion):
    names = ("absolute_error",)
    number = 2
    task = "regression"
    loss_name = "mean absolute error"
    targets = Numbers
    side = Medians
    level_sets = ListedLevelSets
    is_shift_invariant = True
    follows_means = False
    pools_children = False

    @inline
    def loss(self, truth: float, answer: float) -> float:
        return abs(truth - answer)

    def summarise_leaves(self, leaves: Leaves) -> LeafSummary:
        nodes, numbers, n_outputs = leaves.nodes, leaves.numbers, leaves.targets.n_outputs
        moments, medians = np.empty((4, len(numbers))), np.empty((len(nodes), 2))
        every_node = np.zeros((len(nodes), n_outputs + 1))  # Its medians, then its impurity.
        leaves.join_halves()
        leaf_moments(nodes, numbers, leaves.bag, moments)
        for output in range(n_outputs):
            leaves.load_output(output)
            _find_medians(nodes, leaves.bag, np.empty(leaves.n_rows, np.int32), medians)
            every_node[:, output] = leaves.clip(medians[:, 0], np.arange(len(nodes)))
            every_node[:, -1] += medians[:, 1] / n_outputs
        return LeafSummary(
            payloads=np.arange(len(numbers), dtype=np.int32),
            values=np.ascontiguousarray(every_node[numbers, :-1]),
            rows=moments[0],
            weights=moments[1],
            impurities=every_node[numbers, -1],
            inner=np.delete(every_node, numbers, axis=0),
        )

    def node_impurities(self, nodes: Nodes) -> np.ndarray:
        impurities = nodes.leaf_impurities()
        impurities[nodes.children > 0] = nodes.inner[:, -1]
        return impurities

    def leaf_variances(self, impurities: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.pi / 2 * impurities**2  # As for normal noise.


@kernel
def _find_medians(grown: Any, bag: Bag, room: Any, medians: Any) -> None:
    """Write each node's weighted median, and its targets' mean distance from it."""
    nodes, order, out = pointers(grown), pointers(room), pointers(medians)
    for number in range(len(grown)):
        node = nodes[number]
        targets, weights = bag.targets + node.start, bag.weights + node.start
        sort_by_value(order, node.size, targets)
        weight = 0.0
        for i in range(node.size):
            weight += weights[order[i]]
        middle, below = 0, weights[order[0]]
        while below < 0.5 * weight:
            middle += 1
            below += weights[order[middle]]
        median, error = targets[order[middle]], 0.0
        if below == 0.5 * weight:
            median += 0.5 * (targets[order[middle + 1]] - median)
        for i in range(node.size):
            error += weights[i] / weight * abs(targets[i] - median)
        out[2 * number], out[2 * number + 1] = median, error
