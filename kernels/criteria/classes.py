"""Criteria for classes, whose leaves predict each class's share."""

from typing import Any, ClassVar

import numpy as np

from fastforest.kernels.criteria.base import Criterion, LeafSummary, Nodes
from fastforest.kernels.criteria.leaves import Leaves
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.levels.class_sets import ClassLevelSets
from fastforest.kernels.search.counts import Counts, suits_counts
from fastforest.kernels.search.state import Bag, Classes, Search, Shared


class ClassCriterion(Criterion):
    """A criterion for classes. A subclass has `impurity`, and the `@inline` methods below.

    `regret(own, pooled, first, end)` is the rise in impurity when a child, with its own shares of the classes
    first..end, must predict its parent's. If that is a sum over the classes, `divergence(own, pooled)` is one
    term of it, for numbers or vectors, and the search can go `by_buckets`.
    """

    task = "classification"
    loss_name = "misclassification rate"
    targets = Classes

    by_counts: ClassVar[type[Counts] | None] = None

    def search(self, shared: Shared, with_levels: bool) -> Search:
        if self.by_counts is None or not suits_counts(shared):
            return self.weighted_search(shared, with_levels)
        counts = self.by_counts.allocate(shared, self)
        if not with_levels:
            return counts.links(shared)
        otherwise = self.level_sets.allocate(shared, self).add_slots
        level_sets = ClassLevelSets.allocate(counts, shared.targets.n_sums, otherwise)
        return counts.links(shared)._replace(add_level_slots=level_sets.add_slots)

    def weighted_search(self, shared: Shared, with_levels: bool) -> Search:
        """Build the search for a fit that cannot go `by_counts`."""
        return super().search(shared, with_levels)

    def impurity(self, shares: np.ndarray) -> np.ndarray:
        """Compute the impurity of the class shares that lie along the last axis."""
        raise NotImplementedError

    def node_impurities(self, nodes: Nodes) -> np.ndarray:
        return np.maximum(self.impurity(nodes.values).mean(axis=1), 0)

    @inline
    def loss(self, truth: float, answer: float) -> float:
        return 1.0 if truth != answer else 0.0

    def summarise_leaves(self, leaves: Leaves) -> LeafSummary:
        """Find the leaves' class shares. A pure leaf of one output has only its class, as its payload."""
        n_classes, n_outputs = leaves.targets.n_sums, leaves.targets.n_outputs
        payloads, sizes = np.empty(len(leaves.numbers), np.int32), np.empty((2, len(leaves.numbers)))
        n_mixed = _label_leaves(leaves.nodes, leaves.numbers, leaves.bag, n_classes, sizes, payloads)
        numbers, weights = leaves.numbers, sizes[1]
        if n_outputs > 1:
            payloads = np.arange(len(numbers), dtype=np.int32)
        elif leaves.bounds is not None:  # Clipping can mix a pure leaf.
            payloads = n_classes + np.arange(len(numbers), dtype=np.int32)
        elif n_mixed:
            numbers, weights = numbers[payloads >= n_classes], weights[payloads >= n_classes]
        else:
            return LeafSummary(payloads, np.empty((0, n_classes)), *sizes)
        shares = np.zeros((len(numbers), n_classes))
        for output in range(n_outputs):
            leaves.load_output(output)
            _add_class_weights(leaves.nodes, numbers, leaves.bag, shares)
        shares /= weights[:, None]
        if leaves.bounds is not None:
            shares[:, 1] = leaves.clip(shares[:, 1], numbers)
            shares[:, 0] = 1 - shares[:, 1]
        return LeafSummary(payloads, shares, *sizes)


@inline
def largest(shares: Pointer, first: int, end: int) -> int:
    """The first of the classes with the highest share."""
    winner = first
    for place in range(first, end):
        if shares[place] > shares[winner]:
            winner = place
    return winner


@kernel
def _label_leaves(grown: Any, leaves: Any, bag: Bag, n_classes: int, sizes: Any, labels: Any) -> int:
    """Write each leaf's rows, weight and label: its class, or n_classes + its number among the mixed.

    Returns the number of mixed leaves.
    """
    nodes, out, n_leaves, n_mixed = pointers(grown), pointers(sizes), len(leaves), 0
    for leaf in range(n_leaves):
        node = nodes[pointers(leaves)[leaf]]
        label, weight, is_mixed = bag.targets[node.start], 0.0, False
        for i in range(node.start, node.start + node.size):
            weight += bag.weights[i]
            is_mixed |= bag.targets[i] != label
        out[leaf], out[n_leaves + leaf] = node.size, weight
        pointers(labels)[leaf] = n_classes + n_mixed if is_mixed else int(label)
        n_mixed += is_mixed
    return n_mixed


@kernel
def _add_class_weights(grown: Any, leaves: Any, bag: Bag, sums: Any) -> None:
    """Add to each leaf's row of `sums` the weight that each class has in it."""
    nodes = pointers(grown)
    for leaf in range(len(leaves)):
        node, out = nodes[pointers(leaves)[leaf]], pointers(sums) + leaf * sums.shape[1]
        for i in range(node.start, node.start + node.size):
            out[int(bag.targets[i])] += bag.weights[i]
