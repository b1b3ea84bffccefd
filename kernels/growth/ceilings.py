"""Stopping a node's draws at a cut that nothing can beat. In a tiny node one soon comes.

Ties go to the first drawn, so the node gets the same split. But repeated rows make a node larger than weights
do, and the two must still grow one tree. So whenever the draws *could* have stopped, they are taken back.
"""

import math

from fastforest.kernels.growth.columns import swap_columns
from fastforest.kernels.growth.squares import best_by_mean
from fastforest.kernels.growth.state import NO_SCORE, Bag, Frontier
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.gathers import pairs_where, unzip_pairs
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.vectors import (
    LANES,
    count_from,
    higher,
    highest,
    load,
    lower,
    lowest,
    splat,
    store,
    where,
)


@helper
def node_ceiling(focus: Record, terms: Pointer, room: Pointer) -> float:
    """A score that ties with the best of all splits of a node of at most LANES rows, whatever its columns."""
    if focus.size == 2:
        return NO_SCORE
    sums, weights = unzip_pairs(pairs_where(terms, 0, count_from(0) < focus.size))
    store(room, 0, sums)
    store(room, LANES, weights)
    return best_by_mean(focus, room, room + LANES, room + 2 * LANES, focus.size)[0] - focus.tolerance


@inline
def separates_targets(bag: Bag, focus: Record, keys: Pointer) -> bool:
    """Whether all targets on one side of the best cut lie below all on the other, as at a ceiling."""
    left_low = right_low = splat(math.inf)
    left_high = right_high = splat(-math.inf)
    for i in range(0, focus.size, LANES):
        targets, key, inside = load(bag.targets, focus.start + i), load(keys, i), count_from(i) < focus.size
        is_left, is_right = inside & (key <= focus.cut), inside & (key > focus.cut)
        left_low = where(is_left, lower(left_low, targets), left_low)
        left_high = where(is_left, higher(left_high, targets), left_high)
        right_low = where(is_right, lower(right_low, targets), right_low)
        right_high = where(is_right, higher(right_high, targets), right_high)
        if highest(left_high) >= lowest(right_low) and highest(right_high) >= lowest(left_low):
            return False
    return True


@inline
def take_back(frontier: Frontier, n_swaps: int) -> None:
    for swap in range(n_swaps - 1, -1, -1):
        swap_columns(frontier, frontier.swaps[2 * swap], frontier.swaps[2 * swap + 1])
