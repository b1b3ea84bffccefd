"""Absolute error: the weighted median of a growing set of rows, and their distance from it.

For each output, a binary tree over the node's distinct targets holds (weight, weight x residual).
Adding a row and finding the median each take one walk between root and leaf.
"""

from fastforest.kernels.growth.state import Bag, Outcome, Sweep, Work
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Record
from fastforest.kernels.jit.vectors import bit_length, higher, lower
from fastforest.kernels.sorting import sort_keys


@inline
def _capacity(focus: Record) -> int:
    return 1 << bit_length(focus.size - 1)


@helper
def place_targets(sweep: Sweep, outcome: Outcome, bag: Bag, work: Work, focus: Record) -> None:
    """Give each row its place among the node's distinct targets, and each place its residual."""
    rows, size, keys = bag.rows + focus.start, focus.size, work.members
    for output in range(outcome.n_outputs):
        low, high = 2**31, 0
        for i in range(size):
            keys[i] = sweep.y_ranks[rows[i] * outcome.n_outputs + output]
            low, high = lower(low, keys[i]), higher(high, keys[i])
        sort_keys(keys, size, low, high + 1, work.ranks, work.order, work.spare)
        place = 0
        for i in range(size):
            place += work.ranks[i] != work.ranks[higher(i - 1, 0)]
            target = outcome.y[rows[work.order[i]] * outcome.n_outputs + output]
            sweep.y_places[output * size + work.order[i]] = place
            sweep.y_sorted[output * size + place] = (target - sweep.centres[2 * output]) * focus.scale


@inline
def clear(sweep: Sweep, outcome: Outcome, focus: Record) -> None:
    for i in range(4 * _capacity(focus) * outcome.n_outputs):
        sweep.y_sums[i] = 0.0


@helper
def add_row(sweep: Sweep, outcome: Outcome, focus: Record, position: int, weight: float) -> None:
    capacity = _capacity(focus)
    for output in range(outcome.n_outputs):
        sums, place = sweep.y_sums + 4 * capacity * output, sweep.y_places[output * focus.size + position]
        term, branch = weight * sweep.y_sorted[output * focus.size + place], capacity + place
        while branch:
            sums[2 * branch] += weight
            sums[2 * branch + 1] += term
            branch >>= 1


@helper
def median_and_error(sweep: Sweep, focus: Record, output: int) -> tuple[float, float]:
    """The median residual, halfway between the middle two if the weight divides evenly, and the error."""
    capacity = _capacity(focus)
    sums, residuals = sweep.y_sums + 4 * capacity * output, sweep.y_sorted + output * focus.size
    branch, half = 1, 0.5 * sums[2]
    below_weight = below_sum = above_weight = above_sum = 0.0
    while branch < capacity:
        branch *= 2
        if below_weight + sums[2 * branch] >= half or sums[2 * branch + 2] == 0:
            above_weight, above_sum = above_weight + sums[2 * branch + 2], above_sum + sums[2 * branch + 3]
        else:
            below_weight, below_sum = below_weight + sums[2 * branch], below_sum + sums[2 * branch + 1]
            branch += 1
    median = residuals[branch - capacity]
    error = (median * below_weight - below_sum) + (above_sum - median * above_weight)
    if above_weight == half:
        while branch & 1 or sums[2 * branch + 2] == 0:
            branch >>= 1
        branch += 1
        while branch < capacity:
            branch = 2 * branch + (sums[4 * branch] == 0)
        median = 0.5 * (median + residuals[branch - capacity])
    return median, error
