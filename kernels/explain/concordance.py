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


@inline
def _add(tree: Pointer, size: int, rank: int, weight: float) -> None:
    branch = rank + 1
    while branch < size:
        tree[branch] += weight
        branch += branch & -branch


@kernel
def count_pairs(
    times: Any, is_event: Any, ranks: Any, weights: Any, entries: Any, by_entry: Any, zeros: Any
) -> tuple[float, float]:
    """The weight of the concordant pairs, with half of those whose risks tie; and of all comparable pairs.

    The rows come by time, and at each time the events come first. `ranks` are those of their risks.
    `by_entry` lists the rows in order of their `entries`, or is empty if none enters late.
    `zeros`, one longer than the ranks, becomes a Fenwick tree of the rows that outlived the event in hand.
    """
    tree, n_rows = pointers(zeros), len(times)
    concordant = comparable = outlived = 0.0
    first_added, n_entered = n_rows, len(by_entry)
    for row in range(n_rows - 1, -1, -1):
        if not is_event[row]:
            continue
        if row == n_rows - 1 or not is_event[row + 1] or times[row + 1] != times[row]:
            for later in range(row + 1, first_added):
                outlived += weights[later]
                _add(tree, len(zeros), ranks[later], weights[later])
            first_added = row + 1
            while n_entered and entries[by_entry[n_entered - 1]] >= times[row]:
                n_entered -= 1
                absent = by_entry[n_entered]
                outlived -= weights[absent]
                _add(tree, len(zeros), ranks[absent], -weights[absent])
        if n_rows - first_added > len(by_entry) - n_entered:  # Otherwise the sums hold only rounding errors.
            below, up_to = _weight_below(tree, ranks[row]), _weight_below(tree, ranks[row] + 1)
            concordant += 0.5 * weights[row] * (below + up_to)
            comparable += weights[row] * outlived
    return concordant, comparable
