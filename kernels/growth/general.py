"""The general search: sort a slot, then sweep it from each end.

It serves what `search` does not: other criteria, several outputs, monotonic constraints, sparse
tables, and weights too far apart to share one grid.
"""

import math

from fastforest.kernels.growth import medians
from fastforest.kernels.growth.criteria import side_score
from fastforest.kernels.growth.search import accept, first_tied, may_win
from fastforest.kernels.growth.sparse import spread_keys
from fastforest.kernels.growth.state import (
    ABSOLUTE_ERROR,
    EPSILON,
    GINI,
    NO_SCORE,
    POISSON,
    SQUARED_ERROR,
    Bag,
    Outcome,
    Sweep,
    Work,
)
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.vectors import higher, lower
from fastforest.kernels.sorting import sort_keys


@inline
def _clear(sweep: Sweep, outcome: Outcome, focus: Record, sums: Pointer) -> None:
    for cell in range(outcome.n_cells):
        sums[cell] = 0.0
    if outcome.criterion == ABSOLUTE_ERROR:
        medians.clear(sweep, outcome, focus)


@inline
def _add_row(sweep: Sweep, outcome: Outcome, bag: Bag, focus: Record, position: int, sums: Pointer) -> float:
    """Add a row to a side's sums, and return its weight."""
    weight = bag.weights[focus.start + position]
    y = outcome.y + bag.rows[focus.start + position] * outcome.n_outputs
    if outcome.criterion >= GINI:
        for output in range(outcome.n_outputs):
            sums[int(y[output])] += weight
    elif outcome.criterion == ABSOLUTE_ERROR:
        medians.add_row(sweep, outcome, focus, position, weight)
    else:
        for output in range(outcome.n_outputs):
            sums[output] += weight * (
                (y[output] - sweep.centres[2 * output] - sweep.centres[2 * output + 1]) * focus.scale
            )
    return weight


@inline
def _score(sweep: Sweep, outcome: Outcome, focus: Record, sums: Pointer, weight: float) -> float:
    if outcome.criterion != ABSOLUTE_ERROR:
        return side_score(outcome, sums, weight)
    error = 0.0
    for output in range(outcome.n_outputs):
        error += medians.median_and_error(sweep, focus, output)[1]
    return -error


@helper
def _prediction(sweep: Sweep, outcome: Outcome, focus: Record, sums: Pointer, weight: float) -> float:
    """What a side with one output predicts; for two classes, the second one's share."""
    if outcome.criterion >= GINI:
        return sums[1] / weight
    residual = (
        medians.median_and_error(sweep, focus, 0)[0]
        if outcome.criterion == ABSOLUTE_ERROR
        else sums[0] / weight
    )
    return sweep.centres[0] + (sweep.centres[1] + residual / focus.scale)


@helper
def _centre(sweep: Sweep, outcome: Outcome, bag: Bag, focus: Record, heaviest: int) -> float:
    """Centre and scale a regression's targets. Returns their weighted sum of squares."""
    rows, weights, n_outputs = bag.rows + focus.start, bag.weights + focus.start, outcome.n_outputs
    reach, squares = 1e-300, 0.0
    for output in range(n_outputs):
        origin, moment = (
            0.0 if outcome.criterion == POISSON else outcome.y[heaviest * n_outputs + output],
            0.0,
        )
        for i in range(focus.size):
            offset = outcome.y[rows[i] * n_outputs + output] - origin
            moment, reach = moment + weights[i] * offset, higher(reach, abs(offset))
        sweep.centres[2 * output] = origin
        sweep.centres[2 * output + 1] = moment / focus.weight if outcome.criterion == SQUARED_ERROR else 0.0
    focus.scale = 1.0 / reach
    focus.unit *= reach * reach if outcome.criterion == SQUARED_ERROR else reach
    for output in range(n_outputs):
        for i in range(focus.size):
            offset = (
                outcome.y[rows[i] * n_outputs + output]
                - sweep.centres[2 * output]
                - sweep.centres[2 * output + 1]
            )
            squares += weights[i] * (offset * focus.scale) * (offset * focus.scale)
    return squares


@helper
def prepare(many: None, sweep: Sweep, outcome: Outcome, bag: Bag, work: Work, focus: Record) -> bool:
    """Ready the node in focus for the search. False if all its targets are equal."""
    rows, weights, n_outputs = bag.rows + focus.start, bag.weights + focus.start, outcome.n_outputs
    weight, heaviest, varies = 0.0, 0, False
    for i in range(focus.size):
        weight += weights[i]
        if weights[i] > weights[heaviest]:
            heaviest = i
        for output in range(n_outputs):
            varies |= outcome.y[rows[i] * n_outputs + output] != outcome.y[rows[0] * n_outputs + output]
    if not varies:
        return False
    focus.weight, focus.unit = weight, 1.0 / n_outputs
    magnitude = _centre(sweep, outcome, bag, focus, rows[heaviest]) if outcome.criterion < GINI else 0.0
    if outcome.criterion == ABSOLUTE_ERROR:
        medians.place_targets(sweep, outcome, bag, work, focus)
    _clear(sweep, outcome, focus, work.totals)
    for i in range(focus.size):
        _add_row(sweep, outcome, bag, focus, i, work.totals)
    focus.baseline = _score(sweep, outcome, focus, work.totals, weight)
    if weight < outcome.entropy_limit:
        magnitude = n_outputs * outcome.entropy_table[int(weight)]
    focus.tolerance = (32.0 + math.sqrt(focus.size)) * EPSILON * (magnitude + abs(focus.baseline))
    return focus.baseline > NO_SCORE  # Poisson cannot split a node in which an output is all zero.


@inline
def _sum_zeros(
    sweep: Sweep, outcome: Outcome, bag: Bag, work: Work, focus: Record, members: Pointer, count: int
) -> float:
    """The sums of the rows that a sparse slot does not list. Returns their weight."""
    weight = focus.weight
    _clear(sweep, outcome, focus, sweep.zeros)
    for i in range(count):
        weight -= _add_row(sweep, outcome, bag, focus, members[i], sweep.zeros)
    for cell in range(outcome.n_cells):
        rest = work.totals[cell] - sweep.zeros[cell]
        is_rounding = outcome.criterion != SQUARED_ERROR and rest <= count * EPSILON * work.totals[cell]
        sweep.zeros[cell] = 0.0 if is_rounding else rest
    return weight


@inline
def _is_within_bounds(sweep: Sweep, number: int, value: float) -> bool:
    return sweep.bounds[6 * number] <= value <= sweep.bounds[6 * number + 1]


@helper
def _sweep(
    sweep: Sweep,
    outcome: Outcome,
    bag: Bag,
    work: Work,
    focus: Record,
    entry: Record,
    count: int,
    zeros_weight: float,
    number: int,
) -> float:
    """Score the cut after each of the `count` sorted entries, right sides first. Returns the top."""
    sums, top = work.left, NO_SCORE
    direction = sweep.directions[entry.column] if outcome.is_monotonic else 0
    for step in (-1, 1):
        _clear(sweep, outcome, focus, sums)
        weight, rows = 0.0, 0
        for cut in range(count - 2 if step < 0 else 0, -1 if step < 0 else count - 1, step):
            position = work.order[cut + (step < 0)]
            if position < focus.size:
                weight, rows = weight + _add_row(sweep, outcome, bag, focus, position, sums), rows + 1
            else:
                weight, rows = weight + zeros_weight, rows + focus.size - count + 1
                for cell in range(outcome.n_cells):
                    sums[cell] += sweep.zeros[cell]
            score = -focus.baseline if step < 0 else work.scores[cut]
            is_cut = (
                (work.ranks[cut] != work.ranks[cut + 1])
                & (rows >= focus.min_rows)
                & (weight >= focus.min_weight)
            )
            score = score + _score(sweep, outcome, focus, sums, weight) if is_cut else NO_SCORE
            if direction and score > NO_SCORE:
                value = _prediction(sweep, outcome, focus, sums, weight)
                if step < 0:
                    sweep.right_values[cut] = value
                rise = direction * (sweep.right_values[cut] - value)
                if rise < 0 or not _is_within_bounds(sweep, number, value):
                    score = NO_SCORE
            work.scores[cut] = score
            if step > 0:
                top = higher(top, score)
    return top


@helper
def search_slots(
    many: None, sweep: Sweep, outcome: Outcome, bag: Bag, work: Work, focus: Record, n_slots: int, number: int
) -> None:
    """Find the best cut of a batch of slots, and put it in `focus` if it beats the one there."""
    for slot in range(n_slots):
        entry, keys = work.slots[slot], work.keys + (slot + 1) * focus.stride
        members, count, zeros_weight = keys + (focus.stride >> 1), entry.size, 0.0
        if sweep.lists_zeros:
            keys, count = spread_keys(keys, count, focus, work.members), focus.size
        sort_keys(keys, count, entry.low, entry.high, work.ranks, work.order, work.spare)
        if sweep.is_sparse and not sweep.lists_zeros:
            for i in range(count):
                work.order[i] = members[work.order[i]]
            if members[count - 1] == focus.size:
                zeros_weight = _sum_zeros(sweep, outcome, bag, work, focus, members, count - 1)
        top = _sweep(sweep, outcome, bag, work, focus, entry, count, zeros_weight, number)
        if may_win(focus, top, slot):
            accept(focus, top, slot, entry.low + work.ranks[first_tied(work, focus, top)])


@helper
def bound_children(
    sweep: Sweep,
    outcome: Outcome,
    bag: Bag,
    work: Work,
    focus: Record,
    keys: Pointer,
    column: int,
    number: int,
) -> None:
    """Note, in the node's own bounds, those of its children: left, then right.

    Below a constrained split, neither side may pass the middle of the two sides' predictions.
    """
    bounds, values = sweep.bounds + 6 * number, sweep.right_values
    for side in range(2):
        _clear(sweep, outcome, focus, work.left)
        weight = 0.0
        for i in range(focus.size):
            if (keys[i] > focus.cut) == side:
                weight += _add_row(sweep, outcome, bag, focus, i, work.left)
        values[side] = _prediction(sweep, outcome, focus, work.left, weight)
        bounds[2 + 2 * side], bounds[3 + 2 * side] = bounds[0], bounds[1]
    if sweep.directions[column]:
        middle = lower(higher(0.5 * values[0] + 0.5 * values[1], bounds[0]), bounds[1])
        left_is_lower = sweep.directions[column] > 0
        bounds[3 if left_is_lower else 2] = bounds[4 if left_is_lower else 5] = middle
