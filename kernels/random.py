"""Random streams (SplitMix64) and the bags drawn from them."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


@inline
def uniform(seed: int, draw: int) -> float:
    """Number `draw` of the stream `seed`, in [0, 1). Having no state, it needs no order of calls."""
    bits: Any = np.uint64(seed) + np.uint64(draw + 1) * _STEP
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST_MIX
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND_MIX
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@kernel
def draw_counts(seed: int, n_draws: int, replace: bool, counts: Any) -> None:
    """How often each unit, a row or a group, comes up in `n_draws` draws."""
    n_units, count = len(counts), pointers(counts)
    if replace:
        for unit in range(n_units):
            count[unit] = 0
        for draw in range(n_draws):
            count[int(uniform(seed, draw) * n_units)] += 1
    else:
        for unit in range(n_units):
            count[unit] = uniform(seed, unit) * (n_units - unit) < n_draws
            n_draws -= count[unit]


@kernel
def fill_bag(counts: Any, weights: Any, target: Any, bag: Any) -> tuple[int, float]:
    """List the drawn rows of positive weight, ascending. Returns their number and their weight."""
    n_rows, size, bag_weight = len(counts), 0, 0.0
    count: Pointer = pointers(counts)
    row_weight, row_target = pointers(weights), pointers(target)
    is_weighted = len(weights) > 0
    for row in range(n_rows):
        weight = count[row] * (row_weight[row] if is_weighted else 1.0)
        bag.rows[size], bag.weights[size], bag.targets[size] = row, weight, row_target[row]
        bag_weight += weight
        size += weight > 0
    return size, bag_weight
