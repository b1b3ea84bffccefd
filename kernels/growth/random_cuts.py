"""Extra trees: one random cut for each column. The keys become 0 and 1, and the search scores that."""

import math

import numpy as np

from fastforest.kernels.growth.columns import next_uniform
from fastforest.kernels.growth.state import Bag, Values, Work
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.gathers import gather_float32, gather_float64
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


@inline
def _between(focus: Record, low: float, high: float) -> float:
    """Uniform from `low` up to `high`, and a float32 if one lies there."""
    share = next_uniform(focus)
    threshold = low * (1.0 - share) + high * share
    if low <= np.float32(threshold) < high:
        return float(np.float32(threshold))
    return threshold if low <= threshold < high else low


@inline
def draw_threshold(values: Pointer, focus: Record, entry: Record) -> None:
    if values[entry.high] == math.inf:
        entry.threshold = values[entry.high - 1]
    else:
        entry.threshold = _between(focus, values[entry.low], values[entry.high])


@inline
def last_key_left(values: Pointer, entry: Record) -> int:
    key, span = entry.low, entry.high - entry.low
    while span > 1:
        key = where(values[key + (span >> 1)] <= entry.threshold, key + (span >> 1), key)
        span -= span >> 1
    return key


@inline
def cut_at_random(table: Values, focus: Record, entry: Record, keys: Pointer) -> None:
    values = table.values + table.starts[entry.column]
    draw_threshold(values, focus, entry)
    cut = last_key_left(values, entry)
    for i in range(0, entry.size, LANES):
        store(keys, i, where(load(keys, i) > cut, splat(np.int32(1)), 0))
    entry.low, entry.high = 0, 1


@inline
def cut_by_value(table: Values, bag: Bag, work: Work, focus: Record, entry: Record, keys: Pointer) -> bool:
    """Fill a slot and cut it, straight from the table. False if the column is constant in the node."""
    size, rows = focus.size, bag.rows + focus.start
    cells, low, high = table.cells + entry.column * table.cell_bytes, splat(math.inf), splat(-math.inf)
    for i in range(0, size, LANES):
        if table.cell_bytes == 4:
            values = gather_float32(cells, table.row_bytes, rows, i)
        else:
            values = gather_float64(cells, table.row_bytes, rows, i)
        store(work.scores, i, values)
        inside = count_from(i) < size
        low, high = where(inside, lower(low, values), low), where(inside, higher(high, values), high)
    if lowest(low) == highest(high):
        return False
    entry.threshold = threshold = _between(focus, lowest(low), highest(high))
    entry.size, entry.low, entry.high = size, 0, 1
    for i in range(0, size, LANES):
        store(keys, i, where(load(work.scores, i) > threshold, splat(np.int32(1)), 0))
    return True
