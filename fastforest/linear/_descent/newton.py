"""Newton's step on a least-squares Gram matrix, which may be large enough to need LAPACK."""

import numpy as np
from scipy import linalg

from fastforest.kernels.linear.blocks import Block
from fastforest.kernels.linear.newton import NUDGE, smooth_slopes, stop_at_kink
from fastforest.kernels.linear.penalty import Penalty


def factored_step(block: Block, state: np.ndarray, coef: np.ndarray, penalty: Penalty) -> None:
    """Take a Newton step by Cholesky. A coefficient stays at zero or a bound once there; the rest go on."""
    gram = block.values.reshape(round(block.values.size**0.5), -1)[: coef.size, : coef.size]
    for _ in range(2 + 2000 // (np.count_nonzero(coef) + 50)):
        support, step = smooth_slopes(block, state, coef, penalty)
        if not support.size:
            return
        rows = gram[support]
        hessian = rows[:, support]
        hessian.flat[:: support.size + 1] += penalty.l2[support] + NUDGE * block.squares[support]
        try:
            lower = np.linalg.cholesky(hessian)
        except np.linalg.LinAlgError:
            return
        step[support] = linalg.lapack.dpotrs(lower.T, step[support])[0]
        point, arrived = stop_at_kink(coef, step, penalty)
        state -= (point - coef)[support] @ rows
        coef[:] = point
        if arrived:
            return
