"""Categories, split as sets of levels. Only the node's own rows are looked at; missing is one more level.

Where ordering the levels by their mean is exact, that order becomes the keys. Elsewhere every set is
tried if the levels are few, and otherwise they are ordered along their means' first principal axis.
"""

import math

from fastforest.kernels.growth import squares
from fastforest.kernels.growth.columns import copy_slot, next_uniform
from fastforest.kernels.growth.criteria import side_score
from fastforest.kernels.growth.state import (
    ABSOLUTE_ERROR,
    GINI,
    LEFT,
    NO_SCORE,
    POISSON,
    RIGHT,
    SUBSET_LEVELS,
    Bag,
    Mixed,
    Outcome,
    Work,
)
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.gathers import load_quads
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.vectors import (
    LANES,
    bit_length,
    count_from,
    higher,
    load,
    splat,
    store,
    total,
    where,
)
from fastforest.kernels.sorting import sort_by_value

_PAIRED_LEVELS = 64  # Up to here, comparing all pairs of levels costs less than sorting them.
assert _PAIRED_LEVELS <= 64  # A set of them is the bits of one integer.
_POWER_STEPS = 12  # The axis only orders the levels, so it need not be precise.
_ROWS, _WEIGHT, _CELLS = range(3)  # The parts of a level's sums.


@inline
def _number_levels(mixed: Mixed, keys: Pointer, size: int) -> int:
    """Replace levels by their numbers in order of appearance. Returns how many there are."""
    n_levels = 0
    for i in range(size):
        number = mixed.level_numbers[keys[i]]
        is_new = number < 0
        mixed.levels[n_levels], number = keys[i], where(is_new, n_levels, number)
        mixed.level_numbers[keys[i]], keys[i], n_levels = number, number, n_levels + is_new
    for number in range(n_levels):
        mixed.level_numbers[mixed.levels[number]] = -1
    return n_levels


@helper
def _sum_levels(
    mixed: Mixed, outcome: Outcome, bag: Bag, focus: Record, keys: Pointer, n_levels: int
) -> None:
    """Each level's sums, and after them the node's. A regression's are centred and scaled."""
    rows, weights, width, n_outputs = (
        bag.rows + focus.start,
        bag.weights + focus.start,
        _CELLS + outcome.n_cells,
        outcome.n_outputs,
    )
    origins, totals = outcome.y + rows[0] * n_outputs, mixed.level_sums + n_levels * width
    for i in range((n_levels + 1) * width):
        mixed.level_sums[i] = 0.0
    for i in range(focus.size):
        sums, y = mixed.level_sums + keys[i] * width, outcome.y + rows[i] * n_outputs
        sums[_ROWS] += 1.0
        sums[_WEIGHT] += weights[i]
        for output in range(n_outputs):
            if outcome.criterion >= GINI:
                sums[_CELLS + int(y[output])] += weights[i]
            else:
                sums[_CELLS + output] += weights[i] * (
                    y[output] - origins[output] * (outcome.criterion != POISSON)
                )
    reach = 1e-300
    for level in range(n_levels):
        sums = mixed.level_sums + level * width
        for part in range(width):
            totals[part] += sums[part]
        for cell in range(_CELLS, width):
            reach = higher(reach, abs(sums[cell]) / sums[_WEIGHT])
    if outcome.criterion < GINI:
        for level in range(n_levels + 1):
            sums = mixed.level_sums + level * width
            for cell in range(_CELLS, width):
                sums[cell] = (
                    sums[cell]
                    - (outcome.criterion != POISSON) * sums[_WEIGHT] * (totals[cell] / totals[_WEIGHT])
                ) / reach


@helper
def _best_set(mixed: Mixed, outcome: Outcome, focus: Record, n_levels: int) -> int:
    """The best set of levels, as bits. A set's sums are those of a smaller set and one level."""
    width, everything = _CELLS + outcome.n_cells, (1 << n_levels) - 1
    for part in range(width):
        mixed.subset_sums[part] = 0.0
    for members in range(1, everything):
        level = bit_length(members) - 1
        smaller, added = mixed.subset_sums + (members ^ 1 << level) * width, mixed.level_sums + level * width
        for part in range(width):
            mixed.subset_sums[members * width + part] = smaller[part] + added[part]
    best, best_score = 1, NO_SCORE
    for members in range(1, 1 << n_levels - 1):
        score = 0.0
        for side in (members, everything ^ members):
            sums = mixed.subset_sums + side * width
            is_allowed = sums[_ROWS] >= focus.min_rows and sums[_WEIGHT] >= focus.min_weight
            score += side_score(outcome, sums + _CELLS, sums[_WEIGHT]) if is_allowed else NO_SCORE
        if score > best_score:
            best, best_score = members, score
    return best


@helper
def _project_levels(mixed: Mixed, n_cells: int, n_levels: int) -> None:
    """Place the levels' means along their first principal axis, found by power iteration."""
    width, axis = _CELLS + n_cells, mixed.direction
    totals, farthest, longest = mixed.level_sums + n_levels * width, 0, 0.0
    for level in range(n_levels):
        sums, length = mixed.level_sums + level * width, 0.0
        for cell in range(_CELLS, width):
            sums[cell] = sums[cell] / sums[_WEIGHT] - totals[cell] / totals[_WEIGHT]
            length += sums[_WEIGHT] * sums[cell] * sums[cell]
        if length > longest:
            farthest, longest = level, length
    for level in range(n_levels):
        mixed.level_values[level] = level == farthest
    for _ in range(_POWER_STEPS):
        length = 1e-300
        for cell in range(_CELLS, width):
            axis[cell] = 0.0
            for level in range(n_levels):
                sums = mixed.level_sums + level * width
                axis[cell] += sums[_WEIGHT] / totals[_WEIGHT] * mixed.level_values[level] * sums[cell]
            length += axis[cell] * axis[cell]
        for level in range(n_levels):
            place = 0.0
            for cell in range(_CELLS, width):
                place += axis[cell] * mixed.level_sums[level * width + cell]
            mixed.level_values[level] = place / math.sqrt(length)


@inline
def _deciding_cell(mixed: Mixed, outcome: Outcome, n_levels: int) -> int:
    """The cell whose mean says all about a level, as with one output or two classes; otherwise -1."""
    if outcome.n_outputs > 1:
        return -1
    totals, deciding, n_classes = mixed.level_sums + n_levels * (_CELLS + outcome.n_cells), _CELLS, 0
    if outcome.criterion >= GINI:
        for cell in range(_CELLS, _CELLS + outcome.n_cells):
            if totals[cell] > 0:
                deciding, n_classes = cell, n_classes + 1
    return deciding if n_classes <= 2 else -1


@helper
def _keys_from_set(entry: Record, keys: Pointer, low: int, members: int) -> None:
    """Keys of 1 for the levels in a set, whose first bit is for the level `low`."""
    for i in range(entry.size):
        keys[i] = members >> keys[i] - low & 1
    entry.low, entry.high = 0, 1


@helper
def add_level_slots(mixed: Mixed, outcome: Outcome, bag: Bag, work: Work, focus: Record, slot: int) -> int:
    """Turn a slot of levels into one or more whose cuts are sets of levels. Returns their number."""
    entry, keys = work.slots[slot], work.keys + (slot + 1) * focus.stride
    n_levels = _number_levels(mixed, keys, focus.size)
    if n_levels <= SUBSET_LEVELS and outcome.criterion == ABSOLUTE_ERROR:
        n_sets = (1 << n_levels - 1) - 1  # Sums cannot score these, so each set gets a slot.
        for members in range(n_sets, 0, -1):
            copied_keys = copy_slot(work, focus, slot, slot + members - 1)
            _keys_from_set(work.slots[slot + members - 1], copied_keys, 0, members)
        return n_sets
    _sum_levels(mixed, outcome, bag, focus, keys, n_levels)
    cell = _deciding_cell(mixed, outcome, n_levels)
    has_limit = focus.min_rows > 1 or focus.min_weight > 1 or outcome.criterion == POISSON
    if n_levels <= SUBSET_LEVELS and (cell < 0 or has_limit):
        _keys_from_set(entry, keys, 0, _best_set(mixed, outcome, focus, n_levels))
        return 1
    if cell < 0:
        _project_levels(mixed, outcome.n_cells, n_levels)
    else:
        for level in range(n_levels):
            sums = mixed.level_sums + level * (_CELLS + outcome.n_cells)
            mixed.level_values[level] = sums[cell] / sums[_WEIGHT]
    sort_by_value(work.order, n_levels, mixed.level_values)
    for place in range(n_levels):
        work.ranks[work.order[place]] = place
    for i in range(focus.size):
        keys[i] = work.ranks[keys[i]]
    entry.low, entry.high = 0, n_levels - 1
    return 1


@inline
def add_set_by_terms(
    mixed: Mixed, terms: Pointer, room: Pointer, focus: Record, entry: Record, keys: Pointer
) -> int:
    """`add_level_slots` for `squares` with no limit on leaves. No slot if it cannot win; -1 to give up."""
    low, n_levels = entry.low, entry.high - entry.low + 1
    if n_levels > LANES and (n_levels > _PAIRED_LEVELS or n_levels * n_levels > 4 * focus.size):
        low, n_levels = 0, _number_levels(mixed, keys, focus.size)
        if n_levels > _PAIRED_LEVELS:
            return -1
    sums, weights, means, quads = (
        room,
        room + _PAIRED_LEVELS,
        room + 2 * _PAIRED_LEVELS,
        room + 3 * _PAIRED_LEVELS,
    )
    squares.sum_buckets(terms, keys, focus.size, low, 0, (n_levels + LANES - 1) & -LANES, quads)
    for i in range(0, n_levels, LANES):
        level_sums, level_weights, _, _ = load_quads(quads, i)
        store(sums, i, level_sums)
        store(weights, i, level_weights)
    top, limit = squares.best_by_mean(focus, sums, weights, means, n_levels)
    if top <= focus.best_set:
        return -1 if top == NO_SCORE else 0
    right_levels = 0
    for level in range(n_levels):
        right_levels |= int(means[level] > limit) << level
    _keys_from_set(entry, keys, low, right_levels)
    focus.best_set = top
    return 1


@helper
def add_random_set(mixed: Mixed, focus: Record, entry: Record, keys: Pointer) -> int:
    """Extra trees: a coin decides each level's side."""
    n_levels, n_right = _number_levels(mixed, keys, focus.size), 0
    while n_right == 0 or n_right == n_levels:
        n_right = 0
        for level in range(n_levels):
            mixed.levels[level] = next_uniform(focus) < 0.5
            n_right += mixed.levels[level]
    for i in range(focus.size):
        keys[i] = mixed.levels[keys[i]]
    entry.low, entry.high = 0, 1
    return 1


@helper
def list_left_levels(
    mixed: Mixed, bag: Bag, focus: Record, node: Record, keys: Pointer, levels: Pointer
) -> None:
    """Make the lighter side the left one, and list its levels. Levels not seen here go with the heavier."""
    size, cut, balances = focus.size, focus.cut, splat(0.0)
    for i in range(0, size, LANES):
        weights = where(count_from(i) < size, load(bag.weights, focus.start + i), 0.0)
        balances = balances + where(load(keys, i) <= cut, weights, 0.0 - weights)
    is_swapped, n_left = total(balances) > 0, 0
    for i in range(size):
        keys[i] = (keys[i] > cut) != is_swapped
    for i in range(size):
        levels[n_left] = levels[i]
        n_left += 1 - keys[i]
    focus.cut, node.missing_side, listed = 0, RIGHT, mixed.left_levels[0]
    node.below = listed
    for number in range(_number_levels(mixed, levels, n_left)):
        if mixed.levels[number] == mixed.missing_keys[node.column]:
            node.missing_side = LEFT
        else:
            listed += 1
            if listed < mixed.level_room:  # Otherwise the caller grows the tree again, with more room.
                mixed.left_levels[listed] = mixed.levels[number]
    node.above = mixed.left_levels[0] = listed
