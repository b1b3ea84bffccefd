"""Proximal Newton on one working set, to a certified duality gap.

Each iteration replaces the likelihood by a quadratic model, minimises that by the shared coordinate
descent, and searches along the step. Where the columns are long, the model is a Gram matrix, which is
kept and corrected for as long as it serves. The gap never depends on it.

A dual point must be uncorrelated with the free columns, the intercept among them. The residuals of the
quadratic model, after its step in just those coefficients, are such a point.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.linalg import add_scaled, dot
from fastforest.kernels.linear.blocks import GRAM, Block, column_dot, copy_into, correlate, move_all
from fastforest.kernels.linear.descent import HISTORY, make_passes
from fastforest.kernels.linear.families.rows import RowFit
from fastforest.kernels.linear.glm.hessian import count_values, diagonal, hessian, update_hessian
from fastforest.kernels.linear.glm.likelihood import divergence_bound, evaluate
from fastforest.kernels.linear.glm.working_set import take_block
from fastforest.kernels.linear.newton import cholesky_solve, factored_step, iterative_step
from fastforest.kernels.linear.penalty import Penalty, clip, penalty_gaps, penalty_of, violation

MAX_GRAM = 2000  # Columns.
CHEAP_GRAM = 200_000  # Products: so few are computed anew in each iteration.
SLOW_PROGRESS = 0.2  # An older Gram matrix that leaves this share of the gap is computed anew.
MAX_REACH = 0.5  # A free step that changes no score by more keeps the dual point in its domain.
MAX_ROUNDS = 60  # Of passes, on one quadratic model.
COLUMN_PATIENCE = 24  # Passes over columns before conjugate gradients are tried.
MAX_HALVINGS = 60
MAX_IDLE = 4  # Iterations that gain nothing but rounding.
SUFFICIENT_DECREASE = 1e-3  # Armijo's rule: a step must gain this share of what its slope promises.
NEGLIGIBLE_GAP = 1e-3  # In roundings of the loss: so small a gap is accepted at any `tol`.
GAP_PROGRESS = 0.9  # A gap below this share of the least so far is a gain.
# The least fall of the objective that is a gain, in roundings of the loss. With no gap in sight it is larger,
# so that the solve stops while the curvature of a runaway coefficient can still be measured.
LEAST_GAIN, LEAST_RUNAWAY_GAIN = 1e2, 1e5
# A model's accuracy is the share of its violations that may be left. It is solved no better than the gap
# needs, with a margin, nor much better than it fits the likelihood. Steps on a Gram matrix are the cheaper.
ACCURACY_MARGIN, COARSEST_ACCURACY = 0.3, 0.3
FINEST_ON_GRAM, FINEST_ON_COLUMNS = 1e-3, 0.02
INNER_ACCURACY = 0.1  # Of conjugate gradients, over that of their model.


class WorkingSet(NamedTuple):
    block: Block
    penalty: Penalty
    peaks: Any  # The largest size of a value in each column.
    coef: Any  # Where the rows were last evaluated.
    base: Any  # The same after the free step: the point that the gap is of.
    correlations: Any  # With `dual`.
    dual: Any  # A WEIGHTED state.


class Goal(NamedTuple):
    tol: float
    max_iter: int
    rounding: float  # Of the loss.
    stop: Any  # Another thread sets stop[0] to end the solve.


@helper
def _free_step(work: WorkingSet, fit: RowFit) -> float:
    """Set `base` and `dual`. Returns the step's chi-squared size: infinite if it is too long to take."""
    copy_into(work.base, work.coef)
    copy_into(work.dual, fit.residuals)
    work.dual[fit.residuals.size :] = 0.0
    free = np.nonzero(work.penalty.noise == np.inf)[0]
    block = take_block(work.block, free)
    slopes = np.empty(free.size)
    correlate(block, work.dual, np.arange(free.size), slopes)
    step = slopes.copy()
    cholesky_solve(hessian(block), step)
    reach = 0.0
    for j in range(free.size):
        reach += abs(step[j]) * work.peaks[free[j]]
    if not reach <= MAX_REACH:
        return np.inf
    move_all(block, work.dual, 1.0, step)
    for j in range(free.size):
        work.base[free[j]] += step[j]
    pool = work.dual[block.pool :]
    for home in range(0, block.pool, block.length):  # Empty the pool into the classes' residuals.
        for i in range(block.length):
            work.dual[home + i] -= block.shares[home + i] * pool[i]
    work.dual[fit.residuals.size :] = 0.0
    return abs(dot(step, slopes, free.size))


@helper
def _gap(work: WorkingSet, fit: RowFit, loss: float) -> float:
    """Return the duality gap, and set `base`, `dual` and `correlations`."""
    decrement = _free_step(work, fit)
    block, dual = pointers(work.block), pointers(work.dual)
    for j in range(work.coef.size):
        work.correlations[j] = column_dot(block, j, dual + block.homes[j])
    shrink, gap, unshrunk_gap = penalty_gaps(work.coef, work.correlations, work.penalty)
    return min(gap + divergence_bound(fit, loss, 1 - shrink), unshrunk_gap) + 2 * decrement


@helper
def _violations(model: Block, coef: Any, penalty: Penalty, correlations: Any) -> float:
    bare, total = pointers(penalty), 0.0
    for j in range(coef.size):
        size = violation(bare, j, coef[j], correlations[j])
        if size > 0:
            total += size**2 / (model.squares[j] + bare.l2[j])
    return np.sqrt(total)


@helper
def _minimise(model: Block, state: Any, work: WorkingSet, accuracy: float) -> Any:
    """The model's minimum, near enough to leave that share of the violations."""
    point, correlations, penalty = work.base.copy(), work.correlations.copy(), work.penalty
    everything = np.arange(point.size)
    enough = accuracy * _violations(model, point, penalty, correlations)
    # Descend for about as long as a Newton step would take before resorting to one.
    patience = 1 + point.size // 16 if model.layout == GRAM else COLUMN_PATIENCE
    waited = 0
    for _ in range(MAX_ROUNDS):
        make_passes(model, state, point, penalty, correlations, min(HISTORY, patience))
        waited += HISTORY
        if waited >= patience:
            waited = 0
            if model.layout == GRAM:
                factored_step(model, state, point, penalty)
            else:
                iterative_step(model, state, point, penalty, INNER_ACCURACY * accuracy)
        correlate(model, state, everything, correlations)
        if _violations(model, point, penalty, correlations) <= enough:
            break
    return point


@helper
def _gram_block(block: Block, gram: Any) -> Block:
    size = block.starts.size
    starts, ends, squares = np.empty(size, np.intp), np.empty(size, np.intp), np.empty(size)
    for j in range(size):
        starts[j], ends[j] = j * size, (j + 1) * size
        squares[j] = gram[j * size + j]
    unused = block.rows, block.offsets, block.homes, block.curvatures, block.shares
    return Block(GRAM, size, gram, starts, ends, squares, *unused, 0, block.risks)


@helper
def _newton_point(work: WorkingSet, gram: Any, accuracy: float, rounding: float) -> Any:
    if gram.size:
        model, state = _gram_block(work.block, gram), work.correlations.copy()
    else:
        model, state = work.block, work.dual.copy()
        copy_into(model.squares, diagonal(model))
    for j in range(work.coef.size):  # A column whose rows are all certain has no curvature left.
        model.squares[j] = max(model.squares[j], rounding * work.peaks[j] ** 2)
    return _minimise(model, state, work, accuracy)


@helper
def _line_search(work: WorkingSet, fit: RowFit, point: Any, ceiling: float) -> float:
    """Move `coef` from `base` toward the point, to an objective below the ceiling. Returns the loss."""
    coef, base, penalty = work.coef, work.base, work.penalty
    promised = penalty_of(penalty, base) - penalty_of(penalty, point)
    for j in range(coef.size):
        promised += work.correlations[j] * (point[j] - base[j])
    copy_into(coef, point)
    for _ in range(MAX_HALVINGS):
        loss = evaluate(work.block, fit, coef)
        if loss + penalty_of(penalty, coef) <= ceiling - SUFFICIENT_DECREASE * promised:
            return loss
        promised /= 2
        for j in range(coef.size):
            coef[j] = (coef[j] + base[j]) / 2
    copy_into(coef, base)
    return evaluate(work.block, fit, coef)


@helper
def _suits_gram(block: Block) -> bool:
    """Whether a pass over the Gram matrix would cost less than one over the columns."""
    size = block.starts.size
    return size <= 64 or (size <= MAX_GRAM and size * size <= 2 * count_values(block))


@helper
def is_worth_keeping(block: Block, gram: Any) -> bool:
    return gram.size > 0 and block.starts.size * count_values(block) > CHEAP_GRAM


@kernel
def solve(work: WorkingSet, fit: RowFit, loss: float, gram: Any, goal: Goal) -> tuple[float, float, int, Any]:
    """Minimise from `work.coef`, which `fit` and `loss` follow. `gram` is an older Hessian, or empty.

    Returns the loss, the gap, the iterations made and the Hessian. The gap is infinite if the free
    coefficients would still take a long step, as they always do where the likelihood has no maximum.
    """
    size = work.coef.size
    step, change = np.empty(size), np.empty(size)
    last_gap = least_gap = last_objective = np.inf
    iterations = idle = 0
    while True:
        objective = loss + penalty_of(work.penalty, work.coef)
        allowed = goal.tol * objective + NEGLIGIBLE_GAP * goal.rounding
        gap = _gap(work, fit, loss)
        least_gain = (LEAST_GAIN if gap < np.inf else LEAST_RUNAWAY_GAIN) * goal.rounding
        has_gained = objective < last_objective - least_gain or gap < GAP_PROGRESS * least_gap
        idle = 0 if has_gained else idle + 1
        if gap <= allowed or iterations >= goal.max_iter or idle >= MAX_IDLE or goal.stop[0]:
            return loss, gap, iterations, gram
        serves = is_worth_keeping(work.block, gram) and gap < SLOW_PROGRESS * last_gap
        if serves and iterations:
            add_scaled(step, 1.0, work.base, size)
            add_scaled(change, -1.0, work.correlations, size)
            serves = update_hessian(gram, step, change)
        if not serves and _suits_gram(work.block):
            gram = hessian(work.block)
        for j in range(size):
            step[j], change[j] = -work.base[j], work.correlations[j]
        finest = FINEST_ON_GRAM if gram.size else FINEST_ON_COLUMNS
        accuracy = min(max(ACCURACY_MARGIN * allowed / gap, finest), COARSEST_ACCURACY)
        point = _newton_point(work, gram, accuracy, goal.rounding)
        loss = _line_search(work, fit, point, objective + goal.rounding)
        last_gap, least_gap = gap, min(gap, least_gap)
        last_objective = objective
        iterations += 1


@helper
def leap(work: WorkingSet, fit: RowFit, loss: float, guess: Any) -> float:
    """Go to a guess, stopped at zero and at the bounds, if its objective is lower. Returns the loss."""
    coef, penalty = work.coef, work.penalty
    for j in range(coef.size):
        crosses = penalty.l1[j] > 0 and guess[j] * coef[j] <= 0
        guess[j] = clip(penalty, j, 0.0 if crosses else guess[j])
    guessed_loss = evaluate(work.block, fit, guess)
    if guessed_loss + penalty_of(penalty, guess) <= loss + penalty_of(penalty, coef):
        copy_into(coef, guess)
        return guessed_loss
    return evaluate(work.block, fit, coef)
