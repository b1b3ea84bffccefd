"""Criteria for numbers whose leaves predict their mean."""

from typing import Any, ClassVar

import numpy as np

from fastforest.kernels.criteria.base import Criterion, LeafSummary, Nodes
from fastforest.kernels.criteria.leaves import Leaves
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.jit.vectors import Vector
from fastforest.kernels.linalg import weighted_moments
from fastforest.kernels.search.divergences import Divergences, NumberDivergences
from fastforest.kernels.search.state import Bag, Numbers
from fastforest.kernels.trees.statistics import pool_impurities


class MeanCriterion(Criterion):
    task = "regression"
    targets = Numbers
    by_buckets: ClassVar[type[Divergences] | None] = NumberDivergences

    def divergence(self, truth: Vector, answer: Vector) -> Vector:
        """Compute a Bregman divergence: a loss whose mean over some rows is least at their mean.

        An `@inline` method, of two numbers or two vectors. It must be finite where `truth` is 0.
        """
        raise NotImplementedError

    @inline
    def loss(self, truth: float, answer: float) -> float:
        return self.divergence(truth, answer)

    @inline
    def regret(self, own: Pointer, pooled: Pointer, first: int, end: int) -> float:
        """The rise in one output's impurity when a child must predict as its parent does."""
        return self.divergence(own[first], pooled[first])

    def summarise_leaves(self, leaves: Leaves) -> LeafSummary:
        n_leaves, n_outputs = len(leaves.numbers), leaves.targets.n_outputs
        moments = np.empty((4, n_leaves))
        values, impurities = np.empty((n_leaves, n_outputs)), np.zeros(n_leaves)
        for output in range(n_outputs):
            leaves.load_output(output)
            leaf_moments(leaves.nodes, leaves.numbers, leaves.bag, moments)
            values[:, output] = leaves.clip(moments[2], leaves.numbers)
            impurities += self.leaf_impurities(leaves, moments) / n_outputs
        return LeafSummary(np.arange(n_leaves, dtype=np.int32), values, moments[0], moments[1], impurities)

    def leaf_impurities(self, leaves: Leaves, moments: np.ndarray) -> np.ndarray:
        """Each leaf's mean loss, given its `leaf_moments`."""
        losses = np.empty(len(leaves.numbers))
        _sum_losses(self, leaves.nodes, leaves.numbers, leaves.bag, moments[2], losses)
        return losses / moments[1]

    def node_impurities(self, nodes: Nodes) -> np.ndarray:
        impurities = nodes.leaf_impurities()
        pool_impurities(
            self, nodes.children, nodes.weights, nodes.values.reshape(len(impurities), -1), impurities
        )
        return impurities


@kernel
def leaf_moments(grown: Any, leaves: Any, bag: Bag, moments: Any) -> None:
    """Fill the four rows of `moments` with each leaf's rows, weight, mean and variance."""
    nodes, out, n_leaves = pointers(grown), pointers(moments), len(leaves)
    for leaf in range(n_leaves):
        node = nodes[pointers(leaves)[leaf]]
        start: Any = np.int64(node.start)  # One signature serves all its callers.
        out[leaf] = node.size
        found = bag.weights[start], bag.targets[start] + 0.0, 0.0  # Adding zero makes -0 into 0.
        if node.size > 1:
            found = weighted_moments(bag.targets, bag.weights, start, start + node.size)
        out[n_leaves + leaf], out[2 * n_leaves + leaf], out[3 * n_leaves + leaf] = found


@kernel
def _sum_losses(criterion: Any, grown: Any, leaves: Any, bag: Bag, means: Any, losses: Any) -> None:
    for leaf in range(len(leaves)):
        node, total = pointers(grown)[pointers(leaves)[leaf]], 0.0
        for i in range(node.start, node.start + node.size):
            total += bag.weights[i] * criterion.loss(bag.targets[i], pointers(means)[leaf])
        pointers(losses)[leaf] = total
