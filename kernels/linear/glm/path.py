"""A penalised likelihood at one alpha after another.

The strong rule guesses each working set, and the earlier solutions guess where to start. After a solve,
any column outside the set that breaks its optimality condition comes in, and the solve goes on.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.linear.blocks import Block
from fastforest.kernels.linear.families.rows import RowFit
from fastforest.kernels.linear.glm.likelihood import evaluate
from fastforest.kernels.linear.glm.solve import Goal, WorkingSet, is_worth_keeping, leap, solve
from fastforest.kernels.linear.glm.working_set import (
    Screen,
    choose_members,
    has_newcomers,
    put,
    take,
    take_block,
    take_penalty,
    update_pulls,
)
from fastforest.kernels.linear.penalty import Penalty, penalty_of

TALL = 100  # Stored values in a mean column, for each column.
TALL_MARGIN = 0.6  # A tall table's set takes in columns this early, as each change costs a Hessian.


class Problem(NamedTuple):
    table: Block  # A column for each coefficient of each score.
    peaks: Any
    rates: Penalty  # At an alpha of 1.
    rounding: float  # Of the loss.


class Path(NamedTuple):
    """An entry for each alpha, from the largest down. The first three fields are given."""

    alphas: Any
    tols: Any
    max_iters: Any
    coefs: Any  # Alphas x coefficients, all zero at first.
    losses: Any
    objectives: Any
    gaps: Any
    iterations: Any


@helper
def _strong_level(alphas: Any, position: int) -> float:
    """A column whose pull was below this times its l1 at the previous alpha is unlikely to enter."""
    alpha = alphas[min(position, alphas.size - 1)]
    return max(2 * alpha - alphas[max(position - 1, 0)], 0.8 * alpha)


@helper
def _extrapolate(path: Path, position: int, members: Any) -> Any:
    """Guess from the last two or three solutions, against log(alpha), where the path is nearly straight."""
    alphas, coefs = path.alphas, path.coefs
    ahead = np.log(alphas[position - 1] / alphas[position])
    last = np.log(alphas[position - 2] / alphas[position - 1])
    before = np.log(alphas[position - 3] / alphas[position - 2]) if position > 2 else 0.0
    guess = np.empty(members.size)
    for place, j in enumerate(members):
        slope = (coefs[position - 1, j] - coefs[position - 2, j]) / last
        if 0 < before < 0.3 and coefs[position - 3, j] * coefs[position - 2, j] > 0:
            earlier_slope = (coefs[position - 2, j] - coefs[position - 3, j]) / before
            slope += (slope - earlier_slope) * (ahead + last) / (last + before)
        guess[place] = coefs[position - 1, j] + ahead * slope
    return guess


@helper
def _working_set(problem: Problem, members: Any, coef: Any, alpha: float, dual: Any) -> WorkingSet:
    return WorkingSet(
        take_block(problem.table, members),
        take_penalty(problem.rates, members, alpha),
        take(problem.peaks, members),
        take(coef, members),
        np.empty(members.size),
        np.empty(members.size),
        dual,
    )


@kernel
def follow_path(problem: Problem, fit: RowFit, screen: Screen, coef: Any, path: Path, stop: Any) -> None:
    """Fill in the path, starting from `coef`. That and `screen` are left at its end."""
    table, rates, alphas = problem.table, problem.rates, path.alphas
    margin = TALL_MARGIN if table.values.size > TALL * coef.size**2 else 1.0
    dual, gram = np.empty(table.pool + table.length), np.empty(0)
    loss = evaluate(table, fit, coef)
    members = np.empty(0, np.intp)
    for position in range(alphas.size):
        alpha, level = alphas[position], _strong_level(alphas, position)
        if not gram.size or has_newcomers(screen, rates, level):
            members, gram = choose_members(screen, rates, coef, margin * level, False), np.empty(0)
        work = _working_set(problem, members, coef, alpha, dual)
        if position > 1 and alphas[position - 2] > alphas[position - 1] > alpha:
            loss = leap(work, fit, loss, _extrapolate(path, position, members))
        while True:
            left = path.max_iters[position] - path.iterations[position]
            goal = Goal(path.tols[position], left, problem.rounding, stop)
            loss, path.gaps[position], iterations, gram = solve(work, fit, loss, gram, goal)
            path.iterations[position] += iterations
            put(coef, members, work.coef)
            update_pulls(table, screen, rates, dual, margin * _strong_level(alphas, position + 1))
            for place, j in enumerate(members):
                screen.pulls[j] = abs(work.correlations[place])
            if not has_newcomers(screen, rates, alpha):
                break
            members, gram = choose_members(screen, rates, coef, margin * alpha, True), np.empty(0)
            work = _working_set(problem, members, coef, alpha, dual)
        put(path.coefs[position], members, work.base)
        path.losses[position] = loss
        path.objectives[position] = loss + penalty_of(work.penalty, work.coef)
        if not is_worth_keeping(work.block, gram):
            gram = np.empty(0)
        if stop[0]:
            return
