"""Moving a node's rows to its children."""

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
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
    total,
    where,
)
from fastforest.kernels.search.state import HEAVIER, LEFT, RIGHT, Bag


@inline
def other_half(bag: Bag, start: int) -> int:
    return where(start < bag.half, start + bag.half, start - bag.half)


@helper
def _move_rows(bag: Bag, node: Record, keys: Pointer, cut: int) -> None:
    start, end = node.start, node.start + node.size
    left = other_half(bag, start)
    right, keys = left + node.left_size, keys + -start
    for i in range(start, end):
        is_left = keys[i] <= cut
        place = where(is_left, left, right)
        bag.rows[place], bag.weights[place], bag.targets[place] = bag.rows[i], bag.weights[i], bag.targets[i]
        left += is_left
        right += 1 - is_left


@inline
def partition(bag: Bag, node: Record, keys: Pointer, cut: int) -> tuple[int, int]:
    """Split the rows with no branch, keeping them ascending. Returns the two keys next to the cut."""
    size, weights = node.size, bag.weights + node.start
    below, above = splat(np.int32(-1)), splat(np.int32(2**31 - 1))
    left_sizes, balance = splat(np.int32(0)), splat(0.0)
    for i in range(0, size, LANES):
        key, weight, inside = load(keys, i), load(weights, i), count_from(i) < size
        goes_left, goes_right = (key <= cut) & inside, (key > cut) & inside
        below = where(goes_left, higher(below, key), below)
        above = where(goes_right, lower(above, key), above)
        left_sizes = where(goes_left, left_sizes + 1, left_sizes)
        balance = balance + where(goes_left, weight, 0.0) - where(goes_right, weight, 0.0)
    node.left_size = total(left_sizes)
    if node.missing_side == HEAVIER:
        node.missing_side = where(total(balance) > 0, LEFT, RIGHT)
    _move_rows(bag, node, keys, cut)
    return highest(below), lowest(above)
