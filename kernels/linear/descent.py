"""Coordinate descent on a block's quadratic loss and its penalty. Every elastic net here is solved by it."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.linalg import add_scaled, dot
from fastforest.kernels.linear.blocks import (
    DENSE,
    GRAM,
    SPARSE,
    Block,
    copy_into,
    correlate,
    correlation,
    couple,
    move,
    move_all,
)
from fastforest.kernels.linear.penalty import Penalty, best_value, clip, duality_gap, rise, violation

HISTORY = 6  # Passes between extrapolations: more sees further, but waits longer for the signs to settle.


@helper
def _sweep(block: Block, state: Any, coef: Any, penalty: Penalty, order: Any) -> None:
    bare_block, bare_state, bare_penalty = pointers(block), pointers(state), pointers(penalty)
    for j in order:
        curvature = bare_block.squares[j]
        pull = correlation(bare_block, bare_state, j) + curvature * coef[j]
        new = best_value(bare_penalty, j, pull, curvature)
        if new != coef[j]:
            move(bare_block, bare_state, j, new - coef[j])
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


@helper
def _residual_squares(state: Any) -> float:
    """The sum of the squared residuals, for the DENSE and SPARSE layouts."""
    length = state.size - 1
    return dot(state, state, length) - state[length] ** 2


@helper
def _loss_rise(block: Block, before: Any, after: Any, steps: Any) -> float:
    """How much the loss grows between two states, which those steps lead from one to the other."""
    if block.layout in (DENSE, SPARSE):
        return (_residual_squares(after) - _residual_squares(before)) / 2
    midway = before.copy()
    add_scaled(midway, 1.0, after, after.size)
    slopes = np.zeros(steps.size)
    correlate(block, midway, np.nonzero(steps)[0], slopes)
    return -dot(steps, slopes, steps.size) / 2


@kernel
def try_point(block: Block, state: Any, coef: Any, penalty: Penalty, point: Any) -> bool:
    """Go to `point`, with coefficients stopped at zero and at their bounds, if that lowers the objective."""
    bare = pointers(penalty)
    trial, steps = state.copy(), np.empty(coef.size)
    penalty_rise = 0.0
    for j in range(coef.size):
        crosses = bare.l1[j] > 0 and point[j] * coef[j] <= 0
        point[j] = clip(bare, j, 0.0 if crosses else point[j])
        steps[j] = point[j] - coef[j]
        penalty_rise += rise(bare, j, coef[j], point[j])
    move_all(block, trial, 1.0, steps)
    if not _loss_rise(block, state, trial, steps) + penalty_rise < 0:
        return False
    copy_into(coef, point)
    copy_into(state, trial)
    return True


@helper
def _unsettled(coef: Any, correlations: Any, penalty: Penalty) -> Any:
    """The columns that are non-zero or want to be."""
    bare, order = pointers(penalty), np.empty(coef.size, np.intp)
    count = 0
    for j in range(coef.size):
        if coef[j] != 0 or violation(bare, j, 0.0, correlations[j]) > 0:
            order[count] = j
            count += 1
    return order[:count]


@helper
def make_passes(block: Block, state: Any, coef: Any, penalty: Penalty, correlations: Any, count: int) -> None:
    """Make up to HISTORY passes. After that many, jump to where they head (Anderson extrapolation)."""
    size, order = coef.size, _unsettled(coef, correlations, penalty)
    visited, steps = np.empty((HISTORY, size)), np.empty((HISTORY, size))
    for turn in range(count):
        for j in range(size):
            steps[turn, j] = coef[j]
        _sweep(block, state, coef, penalty, order)
        for j in range(size):
            visited[turn, j] = coef[j]
            steps[turn, j] = coef[j] - steps[turn, j]
        couple(block, state, 1.0, steps[turn])
        for j in range(size):
            steps[turn, j] *= np.sqrt(block.squares[j])
    if count == HISTORY:
        mix, point = _mixing_weights(steps), np.zeros(size)
        for turn in range(HISTORY):
            add_scaled(point, mix[turn], visited[turn], size)
        try_point(block, state, coef, penalty, point)


@kernel
def descend(
    block: Block, state: Any, coef: Any, penalty: Penalty, target: Any, tol: float, passes: int
) -> tuple[int, bool]:
    """Least squares: improve coef and state in place. `target` is X'y and y'y.

    Returns the passes made, and whether gap <= tol * objective.
    """
    size, (products, total) = coef.size, target
    correlations, everything = np.empty(size), np.arange(size)
    done = 0
    while True:
        correlate(block, state, everything, correlations)
        if block.layout == GRAM:
            rss = max(total - dot(coef, products, size) - dot(coef, state, size), 0.0)
        else:
            rss = _residual_squares(state)
        gap, objective = duality_gap(coef, correlations, rss, penalty)
        if done > 0 and (gap <= tol * objective or done >= passes):
            return done, gap <= tol * objective
        turns = min(HISTORY, passes - done)
        make_passes(block, state, coef, penalty, correlations, turns)
        done += turns
