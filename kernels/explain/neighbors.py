"""Summaries of each row of a CSR matrix of neighbours' weights, whose indices ascend."""

from typing import Any

from fastforest.kernels.jit.compile import kernel
from fastforest.kernels.jit.pointers import pointers

_ROUNDING = 1e-12  # Ten weights of 0.1 must reach a share of 0.3 at the third.


@kernel
def find_heaviest(starts: Any, indices: Any, weights: Any, top_weights: Any, top_indices: Any) -> None:
    """Each row's largest weights, descending, with ties to the lowest index. Absent entries count as 0."""
    start, index, weight, k = pointers(starts), pointers(indices), pointers(weights), top_weights.shape[1]
    for row in range(len(top_weights)):
        best, best_index, size = pointers(top_weights) + row * k, pointers(top_indices) + row * k, 0
        for entry in range(start[row], start[row + 1]):  # The indices ascend, so a tie stays behind.
            if size < k or weight[entry] > best[k - 1]:
                size += size < k
                place = size - 1
                while place > 0 and weight[entry] > best[place - 1]:
                    best[place], best_index[place] = best[place - 1], best_index[place - 1]
                    place -= 1
                best[place], best_index[place] = weight[entry], index[entry]
        entry, absent = start[row], 0
        while size < k:
            if entry < start[row + 1] and index[entry] == absent:
                entry += 1
            else:
                best[size], best_index[size] = 0.0, absent
                size += 1
            absent += 1


@kernel
def find_quantiles(starts: Any, indices: Any, weights: Any, values: Any, shares: Any, quantiles: Any) -> None:
    """The first of `values` at which each row reaches each share. Rows sum to 1, and values ascend."""
    start, weight, out = pointers(starts), pointers(weights), pointers(quantiles)
    for row in range(len(quantiles)):
        last = start[row + 1] - 1
        for column in range(len(shares)):
            share = pointers(shares)[column]
            entry = last if share == 1 else start[row]
            reached = weight[entry]
            while entry < last and reached < share * (1 - _ROUNDING):
                entry += 1
                reached += weight[entry]
            out[row * len(shares) + column] = pointers(values)[pointers(indices)[entry]]
