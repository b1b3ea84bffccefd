"""Weakest-link pruning: the alpha at which each split goes, and what each node costs on other rows.

`children` holds each node's left child, or 0 in a leaf. Children come after their parent.
"""

import math
from typing import Any

import numpy as np

from fastforest.kernels.growth.state import ABSOLUTE_ERROR, ENTROPY, GINI, MISCLASSIFICATION, POISSON
from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers

# A run of splits that go together, as a node of a skew heap with the highest alpha on top.
LINK = np.dtype([("alpha", "f8"), ("gain", "f8"), ("splits", "i8"), ("first", "i4"), ("second", "i4")])

_ROUNDING = 1e-13  # A gain below this share of its node's impurity is none.
_LEAST_MEAN = 1e-300  # Keeps the Poisson loss of a prediction of 0 finite.
_EMPTY = 0  # The root is never in another node's heap.


@inline
def _divergence(own: float, pooled: float) -> float:
    """Half the Poisson deviance. Summed over class shares, it is their relative entropy."""
    return max(pooled - own + (own * math.log(own / max(pooled, _LEAST_MEAN)) if own > 0 else 0.0), 0.0)


@inline
def _winner(shares: Pointer, first: int, end: int) -> int:
    winner = first
    for cell in range(first, end):
        if shares[cell] > shares[winner]:
            winner = cell
    return winner


@inline
def _regret(criterion: int, own: Pointer, pooled: Pointer, first: int, end: int) -> float:
    """The rise in one output's impurity when a child must predict as its parent does."""
    if criterion == MISCLASSIFICATION:
        return own[_winner(own, first, end)] - own[_winner(pooled, first, end)]
    total = 0.0
    for cell in range(first, end):
        if criterion in (POISSON, ENTROPY):
            total += _divergence(own[cell], pooled[cell])
        else:
            total += (own[cell] - pooled[cell]) ** 2
    return total / math.log(2) if criterion == ENTROPY else total


@kernel
def split_gains(
    children: Any, criterion: int, shares: Any, cells: Any, cell_starts: Any, impurities: Any, gains: Any
) -> None:
    """Each split's fall in the tree's impurity. `shares` is each node's part of the root's weight.

    It comes from the predictions, as a difference of impurities would lose a small gain. Medians need one.
    """
    values, width, n_outputs = pointers(cells), cells.shape[1], len(cell_starts) - 1
    for node in range(len(children)):
        left, gain, cost = children[node], 0.0, shares[node] * impurities[node]
        if left and criterion == ABSOLUTE_ERROR:
            gain = cost - shares[left] * impurities[left] - shares[left + 1] * impurities[left + 1]
        elif left:
            for child in range(left, left + 2):
                own, pooled = values + child * width, values + node * width
                for output in range(n_outputs):
                    regret = _regret(criterion, own, pooled, cell_starts[output], cell_starts[output + 1])
                    gain += shares[child] * regret / n_outputs
        gains[node] = gain if gain >= _ROUNDING * cost else 0.0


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
        last, one = one, links[one].second + 0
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
            top = _merge(links, links[top].first + 0, links[top].second + 0)
        link = links[node]
        link.alpha, link.gain, link.splits, link.first, link.second = gain / splits, gain, splits, top, _EMPTY
    alphas[0] = links[0].alpha if children[0] else 0.0
    for node in range(len(children)):
        if children[node]:
            for child in range(children[node], children[node] + 2):
                alphas[child] = min(links[child].alpha, alphas[node]) if children[child] else 0.0


@kernel
def add_losses(
    leaves: Any, y: Any, weights: Any, parents: Any, criterion: int, answers: Any, sums: Any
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
                truth, answer = y[row, output], answers[node, output]
                if criterion >= GINI:
                    loss += truth != answer
                elif criterion == POISSON:
                    loss += _divergence(truth, answer)
                else:
                    loss += abs(truth - answer) if criterion == ABSOLUTE_ERROR else (truth - answer) ** 2
            loss /= n_outputs
            sums[node, 0] += weights[row] * loss
            sums[node, 1] += weights[row] * loss * loss
            node = parents[node]
