"""Harrell's concordance index, in O(n log n)."""

from typing import Any

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers


@inline
def _weight_below(tree: Pointer, rank: int) -> float:
    weight = 0.0
    while rank:
        weight += tree[rank]
        rank &= rank - 1
    return weight


@kernel
def count_pairs(times: Any, is_event: Any, ranks: Any, weights: Any, zeros: Any) -> tuple[float, float]:
    """The weight of the concordant pairs, with half of those whose risks tie; and of all comparable pairs.

    The rows come by time, and at each time the events come first. `ranks` are those of their risks.
    `zeros`, one longer than the ranks, becomes a Fenwick tree of the rows that outlived the event in hand.
    """
    tree, n_rows = pointers(zeros), len(times)
    concordant = comparable = outlived = 0.0
    first_added = n_rows
    for row in range(n_rows - 1, -1, -1):
        if not is_event[row]:
            continue
        if row == n_rows - 1 or not is_event[row + 1] or times[row + 1] != times[row]:
            for later in range(row + 1, first_added):
                outlived += weights[later]
                branch = ranks[later] + 1
                while branch < len(zeros):
                    tree[branch] += weights[later]
                    branch += branch & -branch
            first_added = row + 1
        concordant += (
            0.5 * weights[row] * (_weight_below(tree, ranks[row]) + _weight_below(tree, ranks[row] + 1))
        )
        comparable += weights[row] * outlived
    return concordant, comparable
