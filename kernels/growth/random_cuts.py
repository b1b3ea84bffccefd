"""Extra trees: one random cut for each column. The keys become 0 and 1, and the search scores that."""

import math

import numpy as np

from fastforest.kernels.compile import inline
from fastforest.kernels.growth.columns import next_uniform
from fastforest.kernels.growth.state import Values
from fastforest.kernels.pointers import Pointer, Record
from fastforest.kernels.vectors import LANES, load, splat, store, where

_LOOKUP_ROWS = 32  # Up to here, reading each row's value costs less than searching for the threshold's key.


@inline
def draw_threshold(values: Pointer, focus: Record, entry: Record) -> None:
    """Uniform between the lowest and the highest value, and a float32 if one lies there."""
    low, high, share = values[entry.low], values[entry.high], next_uniform(focus)
    threshold = low * (1.0 - share) + high * share
    if low <= np.float32(threshold) < high:
        threshold = float(np.float32(threshold))
    elif not low <= threshold < high:
        threshold = values[entry.high - 1] if high == math.inf else low
    entry.threshold = threshold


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
    if entry.size <= _LOOKUP_ROWS:
        threshold = entry.threshold
        for i in range(entry.size):
            keys[i] = values[keys[i]] > threshold
    else:
        cut = last_key_left(values, entry)
        for i in range(0, entry.size, LANES):
            store(keys, i, where(load(keys, i) > cut, splat(np.int32(1)), 0))
    entry.low, entry.high = 0, 1
