"""Weakest-link pruning: the alpha at which each split goes, and what each node costs on other rows.

`children` holds each node's left child, or 0 in a leaf. Children come after their parent.
"""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import helper, kernel, wide
from fastforest.kernels.jit.pointers import Pointer, pointers

# A run of splits that go together, as a node of a skew heap with the highest alpha on top.
LINK = np.dtype([("alpha", "f8"), ("gain", "f8"), ("splits", "i8"), ("first", "i4"), ("second", "i4")])

_EMPTY = 0  # The root is never in another node's heap.


@kernel
def split_gains(criterion: Any, children: Any, shares: Any, cells: Any, cell_starts: Any, gains: Any) -> None:
    """Each split's fall in the tree's impurity. `shares` is each node's part of the root's weight.

    It comes from the predictions, as a difference of impurities would lose a small gain.
    """
    values, width, n_outputs = pointers(cells), cells.shape[1], len(cell_starts) - 1
    for node in range(len(children)):
        left, gains[node] = children[node], 0.0
        if left == 0:
            continue
        for child in range(left, left + 2):
            own, pooled = values + child * width, values + node * width
            for output in range(n_outputs):
                regret = criterion.regret(own, pooled, cell_starts[output], cell_starts[output + 1])
                gains[node] += shares[child] * regret / n_outputs


@helper
def _merge(links: Pointer, one: int, other: int) -> int:
    """Join two heaps. Returns the new top."""
    top = last = _EMPTY
    while one != _EMPTY or other != _EMPTY:
        if one == _EMPTY or (other != _EMPTY and links[other].alpha > links[one].alpha):
            one, other = other, one
        if last == _EMPTY:
            top = one
        else:
            links[last].first = one
        if other == _EMPTY:
            break
        last, one = one, wide(links[one].second)
        links[last].second = links[last].first
    return top


@kernel
def weakest_links(children: Any, gains: Any, scratch: Any, alphas: Any) -> None:
    """The least alpha at which each split is pruned, in O(n log n) however deep the tree.

    A subtree's heap holds the steps of its own pruning sequence. A split takes with it every step below
    that would outlast it. Each step is taken so at most once.
    """
    links = pointers(scratch)
    for node in range(len(children) - 1, -1, -1):
        left = children[node]
        if left == 0:
            continue
        top = _merge(links, left if children[left] else _EMPTY, left + 1 if children[left + 1] else _EMPTY)
        gain, splits = gains[node], 1
        while top != _EMPTY and links[top].alpha >= gain / splits:
            gain, splits = gain + links[top].gain, splits + links[top].splits
            top = _merge(links, wide(links[top].first), wide(links[top].second))
        link = links[node]
        link.alpha, link.gain, link.splits, link.first, link.second = gain / splits, gain, splits, top, _EMPTY
    alphas[0] = links[0].alpha if children[0] else 0.0
    for node in range(len(children)):
        if children[node]:
            for child in range(children[node], children[node] + 2):
                alphas[child] = min(links[child].alpha, alphas[node]) if children[child] else 0.0


@kernel
def add_losses(
    leaves: Any, y: Any, weights: Any, parents: Any, criterion: Any, answers: Any, sums: Any
) -> None:
    """Add each row's loss, and its square, to every node on its path, as if the node were its leaf.

    `answers` is nodes x outputs, and `sums` nodes x 2. With classes, the loss is 1 for a wrong one.
    """
    n_outputs = y.shape[1]
    for row in range(len(leaves)):
        node = leaves[row]
        while node >= 0:
            loss = 0.0
            for output in range(n_outputs):
                loss += criterion.loss(y[row, output], answers[node, output])
            loss /= n_outputs
            sums[node, 0] += weights[row] * loss
            sums[node, 1] += weights[row] * loss * loss
            node = parents[node]
