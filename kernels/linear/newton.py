"""With signs fixed the elastic net is quadratic, so one step can reach what descent only crawls toward."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.linalg import add_scaled, dot
from fastforest.kernels.linear.blocks import Block, correlate, move_all
from fastforest.kernels.linear.descent import try_point
from fastforest.kernels.linear.penalty import Penalty, clip

# Added to the curvature, it turns a singular Newton system into a long step along its null space.
NUDGE = 1e-13
LEAST_PIVOT = 1e-12  # Relative to the diagonal. It does the same in a factorisation.
MAX_CONJUGATE_PASSES = 200
MAX_KINKS = 8  # Met in one factored step, after which descent is the better way to drop coefficients.


@kernel
def smooth_slopes(block: Block, state: Any, coef: Any, penalty: Penalty) -> tuple[Any, Any]:
    """The coefficients that are at no kink or bound, and minus the objective's slope along each, or 0."""
    bare, support = pointers(penalty), np.empty(coef.size, np.intp)
    count = 0
    for j in range(coef.size):
        is_inside = bare.lower[j] < coef[j] < bare.upper[j]
        if is_inside and (coef[j] != 0 or bare.l1[j] == 0) and block.squares[j] > 0:
            support[count] = j
            count += 1
    support, slopes = support[:count], np.zeros(coef.size)
    correlate(block, state, support, slopes)
    for j in support:
        slopes[j] -= np.copysign(bare.l1[j], coef[j]) + bare.l2[j] * coef[j]
    return support, slopes


@kernel
def stop_at_kink(coef: Any, step: Any, penalty: Penalty) -> tuple[Any, bool]:
    """Where a step first meets a bound or a penalised zero, and whether it meets neither."""
    bare = pointers(penalty)
    share, first, kink = 1.0, -1, 0.0
    for j in range(coef.size):
        end = coef[j] + step[j]
        stop = clip(bare, j, 0.0 if bare.l1[j] > 0 and end * coef[j] < 0 else end)
        if stop != end and (stop - coef[j]) / step[j] < share:
            share = (stop - coef[j]) / step[j]
            first, kink = j, stop
    point = np.empty(coef.size)
    for j in range(coef.size):
        point[j] = kink if j == first else clip(bare, j, coef[j] + share * step[j])
    return point, first < 0


@helper
def _conjugate_direction(block: Block, state: Any, coef: Any, penalty: Penalty, accuracy: float) -> Any:
    support, slopes = smooth_slopes(block, state, coef, penalty)
    step, direction, curvature = np.zeros(coef.size), np.zeros(coef.size), np.zeros(coef.size)
    l2, squares = penalty.l2, block.squares
    previous, first = 1.0, 0.0
    for _ in range(MAX_CONJUGATE_PASSES):
        size = 0.0
        for j in support:
            size += slopes[j] ** 2 / (squares[j] + l2[j])
        first = max(first, size)
        if size <= accuracy**2 * first:
            break
        for j in support:
            direction[j] = slopes[j] / (squares[j] + l2[j]) + size / previous * direction[j]
        image = np.zeros(state.size)
        move_all(block, image, -1.0, direction)
        correlate(block, image, support, curvature)
        for j in support:
            curvature[j] += (l2[j] + NUDGE * squares[j]) * direction[j]
        length = size / dot(direction, curvature, coef.size)
        if not 0 < length < np.inf:
            break
        add_scaled(step, length, direction, coef.size)
        add_scaled(slopes, -length, curvature, coef.size)
        previous = size
    return step


@kernel
def iterative_step(block: Block, state: Any, coef: Any, penalty: Penalty, accuracy: float) -> None:
    """Step by conjugate gradients, shortened until it helps, or until it stops at the first kink."""
    step = _conjugate_direction(block, state, coef, penalty, accuracy)
    for share in (1.0, 0.25, 0.05):
        point = coef.copy()
        add_scaled(point, share, step, coef.size)
        if try_point(block, state, coef, penalty, point):
            return
    try_point(block, state, coef, penalty, stop_at_kink(coef, step, penalty)[0])


@helper
def cholesky_solve(matrix: Any, vector: Any) -> None:
    """Solve in place, from the lower triangle of a flat, positive semi-definite matrix, which is spoiled."""
    size, lower = vector.size, pointers(matrix)
    for j in range(size):
        row = lower + j * size
        pivot = max(row[j] - dot(row, row, j), LEAST_PIVOT * row[j])
        row[j] = 1 / np.sqrt(pivot) if pivot > 0 else 0.0  # The diagonal is kept as its inverse.
        vector[j] = (vector[j] - dot(row, vector, j)) * row[j]
        for i in range(j + 1, size):
            below = lower + i * size
            below[j] = (below[j] - dot(below, row, j)) * row[j]
    for j in range(size - 1, -1, -1):
        row = lower + j * size
        vector[j] *= row[j]
        add_scaled(vector, -vector[j], row, j)


@kernel
def factored_step(block: Block, state: Any, coef: Any, penalty: Penalty) -> None:
    """Step by Cholesky, on a small Gram matrix. A coefficient that meets a kink stays; the rest go on."""
    gram = pointers(block).values
    for _ in range(MAX_KINKS):
        support, step = smooth_slopes(block, state, coef, penalty)
        size = support.size
        hessian, solution = np.empty(size * size), np.empty(size)
        for a in range(size):
            row = gram + block.starts[support[a]]
            for b in range(a + 1):
                hessian[a * size + b] = row[support[b]]
            hessian[a * size + a] += penalty.l2[support[a]]
            solution[a] = step[support[a]]
        cholesky_solve(hessian, solution)
        for a in range(size):
            step[support[a]] = solution[a]
        point, arrived = stop_at_kink(coef, step, penalty)
        if not try_point(block, state, coef, penalty, point) or arrived:
            return
