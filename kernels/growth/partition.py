"""Moving a node's rows to its children."""

import numpy as np

from fastforest.kernels.growth.state import HEAVIER, LEFT, RIGHT, Bag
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
    widen,
)

_POSITION = 2**32 - 1


@inline
def other_half(bag: Bag, start: int) -> int:
    return where(start < bag.half, start + bag.half, start - bag.half)


@helper
def _move_rows(bag: Bag, start: int, size: int, left_size: int, keys: Pointer, cut: int) -> None:
    left = other_half(bag, start)
    right, keys = left + left_size, keys + -start
    for i in range(start, start + size):
        is_left = keys[i] <= cut
        place = where(is_left, left, right)
        bag.rows[place], bag.weights[place], bag.targets[place] = bag.rows[i], bag.weights[i], bag.targets[i]
        left, right = left + is_left, right + 1 - is_left


@inline
def partition(bag: Bag, focus: Record, node: Record, keys: Pointer) -> tuple[int, int]:
    """Split the rows with no branch, keeping them ascending. Returns the two next to the cut."""
    start, size, cut = focus.start, focus.size, focus.cut
    rows, weights = bag.rows + start, bag.weights + start
    below, above = splat(np.int64(-(2**62))), splat(np.int64(2**63 - 1))
    left_sizes, balance = splat(np.int32(0)), splat(0.0)
    for i in range(0, size, LANES):
        key, position = load(keys, i), count_from(i)
        goes_left, goes_right = (key <= cut) & (position < size), (key > cut) & (position < size)
        word, weight = widen(key) << 32 | widen(position), load(weights, i)
        below, above = (
            where(goes_left, higher(below, word), below),
            where(goes_right, lower(above, word), above),
        )
        left_sizes = where(goes_left, left_sizes + 1, left_sizes)
        balance = balance + where(goes_left, weight, 0.0) - where(goes_right, weight, 0.0)
    node.left_size = total(left_sizes)
    if node.missing_side == HEAVIER:
        node.missing_side = where(total(balance) > 0, LEFT, RIGHT)
    _move_rows(bag, start, size, node.left_size + 0, keys, cut)
    return rows[highest(below) & _POSITION], rows[lowest(above) & _POSITION]
