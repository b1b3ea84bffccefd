"""Ordering levels that differ in several sums: along the first principal axis of their means."""

import math

from fastforest.kernels.jit.compile import helper
from fastforest.kernels.jit.pointers import Pointer

ROWS, WEIGHT, SUMS = range(3)  # The parts of a level's record.
_POWER_STEPS = 12  # The axis only orders the levels, so it need not be precise.


@helper
def place_on_axis(records: Pointer, width: int, n_levels: int, axis: Pointer, values: Pointer) -> None:
    """Project levels on their first principal axis, found by power iteration.

    In place of its sums, each record must have its means less the node's.
    """
    farthest, longest, weight = 0, 0.0, 0.0
    for level in range(n_levels):
        record, length = records + level * width, 0.0
        for part in range(SUMS, width):
            length += record[WEIGHT] * record[part] * record[part]
        if length > longest:
            farthest, longest = level, length
        weight += record[WEIGHT]
    for level in range(n_levels):
        values[level] = level == farthest
    for _ in range(_POWER_STEPS):
        for part in range(SUMS, width):
            axis[part] = 0.0
        for level in range(n_levels):
            record = records + level * width
            pull = record[WEIGHT] / weight * values[level]
            for part in range(SUMS, width):
                axis[part] += pull * record[part]
        length = 1e-300
        for part in range(SUMS, width):
            length += axis[part] * axis[part]
        per_length = 1.0 / math.sqrt(length)
        for level in range(n_levels):
            place = 0.0
            for part in range(SUMS, width):
                place += axis[part] * records[level * width + part]
            values[level] = place * per_length
