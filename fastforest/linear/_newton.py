"""With signs fixed the elastic net is quadratic, so one step can reach what descent only crawls toward."""

import numpy as np
from scipy import linalg

from fastforest.kernels.linear.descent import NUDGE, Block, newton_direction, try_point

MAX_CONJUGATE_PASSES = 200


def iterative_step(block: Block, state: np.ndarray, coef: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> None:
    """By conjugate gradients, shortened until it helps, or until it stops at the first zero."""
    step = newton_direction(block, state, coef, l1, l2, MAX_CONJUGATE_PASSES)
    for share in (1.0, 0.25, 0.05):
        if try_point(block, state, coef, l1, l2, coef + share * step):
            return
    try_point(block, state, coef, l1, l2, coef + _stop_at_zero(coef, step, l1)[0])


def _stop_at_zero(start: np.ndarray, step: np.ndarray, l1: np.ndarray) -> tuple[np.ndarray, bool]:
    """The part of a step that changes no penalised sign, and whether that is all of it."""
    crossing = np.flatnonzero(((start + step) * start < 0) & (l1 > 0))
    if crossing.size:
        first = crossing[np.argmax(-step[crossing] / start[crossing])]
        step = step * -start[first] / step[first]
        step[first] = -start[first]
    return step, not crossing.size


def factored_step(block: Block, state: np.ndarray, coef: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> None:
    """By Cholesky, on a Gram matrix. A coefficient that reaches zero is dropped, and the rest go on."""
    gram = block.values.reshape(round(block.values.size**0.5), -1)[: coef.size, : coef.size]
    support = np.flatnonzero(coef)
    for _ in range(2 + 2000 // (support.size + 50)):
        if not support.size:
            return
        rows, start = gram[support], coef[support]
        hessian = rows[:, support]
        hessian.flat[:: support.size + 1] += l2[support] + NUDGE * block.squares[support]
        try:
            lower = np.linalg.cholesky(hessian)
        except np.linalg.LinAlgError:
            return
        slope = state[support] - l1[support] * np.sign(start) - l2[support] * start
        step, arrived = _stop_at_zero(start, linalg.lapack.dpotrs(lower.T, slope)[0], l1[support])
        coef[support] += step
        state -= step @ rows
        if arrived:
            return
        support = np.flatnonzero(coef)
