"""Missing values and categories, as slots that the ordinary search can score."""

import math
from typing import Any

from fastforest.kernels.growth import categories
from fastforest.kernels.growth.columns import copy_slot
from fastforest.kernels.growth.random_cuts import draw_threshold, last_key_left
from fastforest.kernels.growth.state import LEFT, RIGHT, Bag, Mixed, Outcome, Values, Work
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.vectors import higher, lower, where


@helper
def _both_sides(work: Work, focus: Record, slot: int, missing: int) -> int:
    """Missing values last, which also offers missing against present; then missing values first."""
    low, high = work.slots[slot].low, work.slots[slot].high
    n_slots = 1 + (low < high)
    for side in range(n_slots - 1, -1, -1):
        entry, keys = work.slots[slot + side], copy_slot(work, focus, slot, slot + side)
        stand_in = low - 1 if side else high + 1
        for i in range(entry.size):
            keys[i] = where(keys[i] == missing, stand_in, keys[i])
        entry.low, entry.high = lower(low, stand_in), higher(high, stand_in)
        entry.missing_side = LEFT if side else RIGHT
    return n_slots


@helper
def _random_sides(table: Values, work: Work, focus: Record, slot: int, missing: int) -> int:
    """Missing against present; then one random threshold, with missing values on either side."""
    first = work.slots[slot]
    values, high, cut, n_slots = table.values + table.starts[first.column], first.high, 0, 1
    if first.low < high:
        draw_threshold(values, focus, first)
        cut, n_slots = last_key_left(values, first), 3
    for variant in range(n_slots - 1, -1, -1):
        entry, keys = work.slots[slot + variant], copy_slot(work, focus, slot, slot + variant)
        if variant == 0:
            entry.threshold, cut = math.inf, high
        for i in range(entry.size):
            keys[i] = (keys[i] > cut) & ((variant < 2) | (keys[i] != missing))
        entry.low, entry.high, entry.missing_side = 0, 1, LEFT if variant == 2 else RIGHT
    return n_slots


@inline
def add_mixed_slots(
    mixed: Mixed, values: Any, outcome: Outcome, bag: Bag, work: Work, focus: Record, slot: int
) -> int:
    """Turn a slot of raw keys into those that its column needs. Returns their number; -1 if it is plain."""
    entry, keys = work.slots[slot], work.keys + (slot + 1) * focus.stride
    if mixed.is_category[entry.column]:
        if values is not None:
            return categories.add_random_set(mixed, focus, entry, keys)
        if entry.high == entry.low + 1:
            return 1
        if focus.has_terms and focus.min_rows == 1 and focus.min_weight <= 1:
            added = categories.add_set_by_terms(mixed, work.terms, work.areas, focus, entry, keys)
            if added >= 0:
                return added
        return categories.add_level_slots(mixed, outcome, bag, work, focus, slot)
    missing = mixed.missing_keys[entry.column]
    if entry.high != missing:
        return -1
    high = entry.low
    for i in range(entry.size):
        high = higher(high, where(keys[i] == missing, high, keys[i]))
    entry.high = high
    if values is not None:
        return _random_sides(values, work, focus, slot, missing)
    return _both_sides(work, focus, slot, missing)


@helper
def keep_present_left(focus: Record, node: Record, keys: Pointer) -> None:
    """Missing against present has a threshold, infinity, only with the missing values on the right."""
    if node.missing_side != LEFT or not math.isnan(node.threshold):
        return
    low = high = keys[0]
    for i in range(focus.size):
        low, high = lower(low, keys[i]), higher(high, keys[i])
    if focus.cut == low:
        for i in range(focus.size):
            keys[i] = where(keys[i] == low, high + 1, keys[i])
        focus.cut, node.missing_side = high, RIGHT
