"""How far the trees of a causal forest disagree about a row, between their pairs and within them."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record, pointer_at, pointers
from fastforest.kernels.trees.nodes import PACKED, PAYLOAD_BASE

_FLOAT64 = np.dtype("f8")


@inline
def _score(tree: Record, leaf: int, factors: Pointer, width: int) -> float:
    payload = pointer_at(tree.nodes, tree.nodes_size, PACKED)[leaf].payload - PAYLOAD_BASE
    values, score = pointer_at(tree.values, tree.values_size, _FLOAT64) + payload * width, 0.0
    for cell in range(width):
        score += factors[cell] * values[cell]
    return score


@kernel
def add_pair_scores(forest: Any, leaves: Any, factors: Any, sums: Any) -> None:
    """Add up each row's squared half sums, and its squared half differences, over the pairs of trees.

    A tree's score is the dot product of its leaf's values with the row's `factors`.
    """
    trees, (n_rows, n_trees), width = pointers(forest), leaves.shape, factors.shape[1]
    for tree in range(0, n_trees - 1, 2):
        for row in range(n_rows):
            own, pair = pointers(factors) + row * width, pointers(leaves) + (row * n_trees + tree)
            first, second = (
                _score(trees[tree], pair[0], own, width),
                _score(trees[tree + 1], pair[1], own, width),
            )
            pointers(sums)[2 * row] += 0.25 * (first + second) ** 2
            pointers(sums)[2 * row + 1] += 0.25 * (first - second) ** 2
