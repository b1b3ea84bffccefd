"""Coordinate descent on |y - Xb|^2 / 2 + sum(l1 |b|) + sum(l2 b^2) / 2, over a working set of columns.

The `state` is what a step keeps up to date. For a Gram matrix it is the correlations X'r. For columns
it is the residual r and, in one more slot, the multiple of a unit vector still to be added to r: that
is how sparse columns are centred without being filled in.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.linalg import add_scaled, dot

GRAM, DENSE, SPARSE = range(3)
HISTORY = 6  # Passes between extrapolations: more sees further, but waits longer for the signs to settle.
# Added to the curvature, it turns a singular Newton system into a long step along its null space.
NUDGE = 1e-13


class Block(NamedTuple):
    """The columns of a working set. Column j begins at values[starts[j]], and if SPARSE ends at the next."""

    layout: int
    length: int  # Of a column, with its zeros.
    values: Any
    starts: Any
    rows: Any  # SPARSE: the row of each value.
    offsets: Any  # SPARSE: the centred column is the stored one less offsets[j] * unit, where |unit| = 1.
    squares: Any  # Squared lengths of the centred columns.
    targets: Any  # X'y.
    total: float  # y'y.


@inline
def _correlation(block: Block, state: Pointer, j: int) -> float:
    if block.layout == GRAM:
        return state[j]
    if block.layout == DENSE:
        return dot(block.values + block.starts[j], state, block.length)
    total = block.offsets[j] * state[block.length]
    for k in range(block.starts[j], block.starts[j + 1]):
        total += block.values[k] * state[block.rows[k]]
    return total


@inline
def _move(block: Block, state: Pointer, j: int, step: float) -> None:
    if block.layout == SPARSE:
        state[block.length] += step * block.offsets[j]
        for k in range(block.starts[j], block.starts[j + 1]):
            state[block.rows[k]] -= step * block.values[k]
    else:
        add_scaled(state, -step, block.values + block.starts[j], block.length)


@helper
def _correlate(block: Block, state: Any, columns: Any, out: Any) -> None:
    bare_block, bare_state = pointers(block), pointers(state)
    for j in columns:
        out[j] = _correlation(bare_block, bare_state, j)


@helper
def _move_all(block: Block, state: Any, factor: float, steps: Any) -> None:
    bare_block, bare_state = pointers(block), pointers(state)
    for j in range(steps.size):
        if steps[j] != 0:
            _move(bare_block, bare_state, j, factor * steps[j])


@helper
def _residual_squares(block: Block, state: Any, coef: Any) -> float:
    if block.layout == GRAM:
        return max(block.total - dot(coef, block.targets, coef.size) - dot(coef, state, coef.size), 0.0)
    return dot(state, state, block.length) - state[block.length] ** 2


@helper
def _objective(block: Block, state: Any, coef: Any, l1: Any, l2: Any) -> float:
    value = _residual_squares(block, state, coef) / 2
    for j in range(coef.size):
        value += l1[j] * abs(coef[j]) + l2[j] * coef[j] ** 2 / 2
    return value


@kernel
def duality_gap(coef: Any, correlations: Any, rss: float, l1: Any, l2: Any) -> tuple[float, float]:
    """The gap and the objective. Columns with no penalty must be uncorrelated with the residual.

    Two dual points are tried: the residual shrunk until it is feasible, and, where every column has an
    L2 penalty, the residual itself. Neither gap is found as a difference of two large numbers.
    """
    shrink = 1.0
    absolute = squared = aligned = unshrunk_gap = 0.0
    for j in range(coef.size):
        if l1[j] == 0 and l2[j] == 0:
            continue
        slope = correlations[j] - l2[j] * coef[j]
        if shrink * abs(slope) > l1[j]:
            shrink = l1[j] / abs(slope)
        absolute += l1[j] * abs(coef[j])
        squared += l2[j] * coef[j] ** 2
        aligned += coef[j] * slope
        if abs(correlations[j]) > l1[j]:
            unshrunk_gap += (abs(correlations[j]) - l1[j]) ** 2 / (2 * l2[j])
    unshrunk_gap += absolute - aligned - squared / 2
    gap = (1 - shrink) ** 2 * (rss + squared) / 2 + absolute - shrink * aligned
    return max(min(gap, unshrunk_gap), 0.0), (rss + squared) / 2 + absolute


@helper
def _sweep(block: Block, state: Any, coef: Any, l1: Any, l2: Any, order: Any) -> None:
    bare_block, bare_state = pointers(block), pointers(state)
    for j in order:
        pull = _correlation(bare_block, bare_state, j) + block.squares[j] * coef[j]
        excess = abs(pull) - l1[j]
        new = np.copysign(excess, pull) / (block.squares[j] + l2[j]) if excess > 0 else 0.0
        if new != coef[j]:
            _move(bare_block, bare_state, j, new - coef[j])
            coef[j] = new


@helper
def _mixing_weights(steps: Any) -> Any:
    """The weights, summing to 1, of the shortest mix of the steps. NaN if the steps are all zero."""
    system, mix = np.empty((HISTORY, HISTORY)), np.empty(HISTORY)
    for a in range(HISTORY):
        mix[a] = 1.0
        for b in range(a + 1):
            system[a, b] = system[b, a] = dot(steps[a], steps[b], steps.shape[1])
        system[a, a] *= 1 + 1e-12
    for a in range(HISTORY):
        for b in range(HISTORY):
            if b != a:
                factor = system[b, a] / system[a, a]
                add_scaled(system[b], -factor, system[a], HISTORY)
                mix[b] -= factor * mix[a]
    total = 0.0
    for a in range(HISTORY):
        mix[a] /= system[a, a]
        total += mix[a]
    for a in range(HISTORY):
        mix[a] /= total
    return mix


@kernel
def try_point(block: Block, state: Any, coef: Any, l1: Any, l2: Any, point: Any) -> bool:
    """Go to `point`, with coefficients stopped at zero, if that lowers the objective."""
    trial, steps = state.copy(), np.empty(coef.size)
    for j in range(coef.size):
        if l1[j] > 0 and point[j] * coef[j] <= 0:
            point[j] = 0.0
        steps[j] = point[j] - coef[j]
    _move_all(block, trial, 1.0, steps)
    if not _objective(block, trial, point, l1, l2) < _objective(block, state, coef, l1, l2):
        return False
    for j in range(coef.size):
        coef[j] = point[j]
    for i in range(state.size):
        state[i] = trial[i]
    return True


@kernel
def descend(
    block: Block, state: Any, coef: Any, l1: Any, l2: Any, tol: float, passes: int
) -> tuple[int, bool]:
    """Improve coef and state in place. Returns the passes made, and whether gap <= tol * objective.

    Each round makes a few passes over the columns that are non-zero or want to be, jumps to where
    those passes were heading (Anderson extrapolation), and measures the gap.
    """
    size = coef.size
    visited, steps = np.empty((HISTORY, size)), np.empty((HISTORY, size))
    correlations, everything, order = np.empty(size), np.arange(size), np.empty(size, np.intp)
    done = 0
    while True:
        _correlate(block, state, everything, correlations)
        count = 0
        for j in range(size):
            if coef[j] != 0 or abs(correlations[j]) > l1[j]:
                order[count] = j
                count += 1
        gap, objective = duality_gap(coef, correlations, _residual_squares(block, state, coef), l1, l2)
        if done > 0 and (gap <= tol * objective or done >= passes):
            return done, gap <= tol * objective
        turns = min(HISTORY, passes - done)
        for turn in range(turns):
            for j in range(size):
                steps[turn, j] = coef[j]
            _sweep(block, state, coef, l1, l2, order[:count])
            for j in range(size):
                visited[turn, j] = coef[j]
                steps[turn, j] = (coef[j] - steps[turn, j]) * np.sqrt(block.squares[j])
        done += turns
        if turns == HISTORY:
            mix, point = _mixing_weights(steps), np.zeros(size)
            for turn in range(HISTORY):
                add_scaled(point, mix[turn], visited[turn], size)
            try_point(block, state, coef, l1, l2, point)


@kernel
def newton_direction(block: Block, state: Any, coef: Any, l1: Any, l2: Any, passes: int) -> Any:
    """The step to the minimum with signs and zeros fixed, by conjugate gradients."""
    step, direction, slope = np.zeros(coef.size), np.zeros(coef.size), np.zeros(coef.size)
    curvature, support = np.zeros(coef.size), np.nonzero(coef)[0]
    _correlate(block, state, support, slope)
    for j in support:
        slope[j] -= np.copysign(l1[j], coef[j]) + l2[j] * coef[j]
    previous, first = 1.0, 0.0
    for _ in range(passes):
        size = 0.0
        for j in support:
            size += slope[j] ** 2 / (block.squares[j] + l2[j])
        first = max(first, size)
        for j in support:
            direction[j] = slope[j] / (block.squares[j] + l2[j]) + size / previous * direction[j]
        image = np.zeros(state.size)
        _move_all(block, image, -1.0, direction)
        _correlate(block, image, support, curvature)
        for j in support:
            curvature[j] += (l2[j] + NUDGE * block.squares[j]) * direction[j]
        length = size / dot(direction, curvature, coef.size)
        if size <= 1e-16 * first or not 0 < length < np.inf:
            break
        add_scaled(step, length, direction, coef.size)
        add_scaled(slope, -length, curvature, coef.size)
        previous = size
    return step
