"""Criteria as functions of one side's sums. Higher is better, and the two sides' values add up.

No formula takes one large sum from another, so a row of any weight counts beside a row of any other.
"""

import math

from fastforest.kernels.growth.state import ENTROPY, GINI, NO_SCORE, POISSON, Outcome
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.vectors import higher, lower


@inline
def _class_impurity(criterion: int, sums: Pointer, first: int, end: int) -> float:
    """Weight x impurity of the classes first..end."""
    largest = others = pairs = 0.0
    for cell in range(first, end):
        pairs += sums[cell] * (largest + others)
        others += lower(largest, sums[cell])
        largest = higher(largest, sums[cell])
    if criterion == GINI:
        return 2.0 * pairs / (largest + others)
    if criterion != ENTROPY:
        return others
    entropy, is_largest_left = largest * math.log1p(others / largest), True
    for cell in range(first, end):
        if is_largest_left and sums[cell] == largest:
            is_largest_left = False
        elif sums[cell] > 0:
            entropy += sums[cell] * math.log((largest + others) / sums[cell])
    return entropy / math.log(2.0)


@helper
def side_score(outcome: Outcome, sums: Pointer, weight: float) -> float:
    """The score of rows with these sums by cell. Absolute error has no such form: see `medians`."""
    score = 0.0
    if outcome.criterion == POISSON:
        for cell in range(outcome.n_cells):
            score += sums[cell] * math.log(sums[cell] / weight) if sums[cell] > 0 else NO_SCORE
    elif outcome.criterion < GINI:
        for cell in range(outcome.n_cells):
            score += sums[cell] / weight * sums[cell]
    elif weight < outcome.entropy_limit:
        for cell in range(outcome.n_cells):
            score += outcome.entropy_table[int(sums[cell])]
        score -= outcome.n_outputs * outcome.entropy_table[int(weight)]
    else:
        for output in range(outcome.n_outputs):
            first, end = outcome.cell_starts[output], outcome.cell_starts[output + 1]
            score -= _class_impurity(outcome.criterion, sums, first, end)
    return score
