"""A quadratic loss over some columns, and the two things that descent does with a column.

It reads the column's `correlation` from a *state*, and it updates the state when it makes a `move`.

    GRAM      The state is the correlations themselves.
    DENSE     The state is the residual, and one spare slot.
    SPARSE    The same. The slot holds the multiple of a unit vector still to be added to the residual:
              that is how sparse columns are centred without being filled in.
    WEIGHTED  A likelihood's quadratic model, on the table's own columns. The state is the weighted
              residuals, a run of rows for each score. The scores of several classes are coupled: a row's
              Hessian is diag(curvatures) - outer(shares, curvatures). One more run, the *pool*, then
              sums the moves of all classes. In a partial likelihood the rows are coupled, by their risk
              sets. A `move` leaves that out, which overstates the curvature, and `couple` makes it good.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.jit.sums import sum_of_products
from fastforest.kernels.linalg import add_scaled, dot
from fastforest.kernels.linear.risk_sets import NO_RISK_SETS, RiskSets, sum_by_row, sum_by_term

GRAM, DENSE, SPARSE, WEIGHTED = range(4)


class Block(NamedTuple):
    """Column j is values[starts[j]:ends[j]]. If that is shorter than `length`, `rows` says where they lie."""

    layout: int
    length: int
    values: Any
    starts: Any
    ends: Any
    squares: Any  # The loss's curvature along each coefficient.
    rows: Any
    offsets: Any  # SPARSE: the centred column is the stored one less offsets[j] * unit, where |unit| = 1.
    homes: Any  # WEIGHTED: where the run of each coefficient's score begins.
    curvatures: Any
    shares: Any
    pool: int  # Where the pool begins, or 0 if there is one score.
    risks: RiskSets = NO_RISK_SETS


@inline
def column_dot(block: Block, j: int, vector: Pointer) -> float:
    start, end = block.starts[j], block.ends[j]
    if end - start == block.length:
        return dot(block.values + start, vector, block.length)
    total = 0.0
    for k in range(start, end):
        total += block.values[k] * vector[block.rows[k]]
    return total


@inline
def add_column(block: Block, j: int, factor: float, vector: Pointer) -> None:
    start, end = block.starts[j], block.ends[j]
    if end - start == block.length:
        add_scaled(vector, factor, block.values + start, block.length)
    else:
        for k in range(start, end):
            vector[block.rows[k]] += factor * block.values[k]


@inline
def _weighted_dot(block: Block, j: int, weights: Pointer, vector: Pointer) -> float:
    start, end = block.starts[j], block.ends[j]
    total = 0.0
    if end - start == block.length:
        total = sum_of_products((block.values + start, weights, vector), block.length)  # type: ignore[call-arg]
    else:
        for k in range(start, end):
            total += block.values[k] * weights[block.rows[k]] * vector[block.rows[k]]
    return total


@inline
def _add_weighted(block: Block, j: int, factor: float, weights: Pointer, vector: Pointer) -> None:
    start, end = block.starts[j], block.ends[j]
    if end - start == block.length:
        for i in range(block.length):
            vector[i] += factor * block.values[start + i] * weights[i]
    else:
        for k in range(start, end):
            row = block.rows[k]
            vector[row] += factor * block.values[k] * weights[row]


@inline
def correlation(block: Block, state: Pointer, j: int) -> float:
    if block.layout == GRAM:
        return state[j]
    home = block.homes[j] if block.layout == WEIGHTED else 0
    total = column_dot(block, j, state + home)
    if block.layout == SPARSE:
        total += block.offsets[j] * state[block.length]
    elif block.pool:
        total -= _weighted_dot(block, j, block.shares + home, state + block.pool)
    return total


@inline
def move(block: Block, state: Pointer, j: int, step: float) -> None:
    if block.layout == WEIGHTED:
        home = block.homes[j]
        _add_weighted(block, j, -step, block.curvatures + home, state + home)
        if block.pool:
            _add_weighted(block, j, -step, block.curvatures + home, state + block.pool)
    else:
        add_column(block, j, -step, state)
        if block.layout == SPARSE:
            state[block.length] += step * block.offsets[j]


@helper
def correlate(block: Block, state: Any, columns: Any, out: Any) -> None:
    """Set `out`, at those columns, to their products with the state."""
    bare_block, bare_state = pointers(block), pointers(state)
    for j in columns:
        out[j] = correlation(bare_block, bare_state, j)


@inline
def has_risk_sets(block: Block) -> bool:
    return block.layout == WEIGHTED and block.risks.n_terms > 0


@helper
def couple(block: Block, state: Any, factor: float, steps: Any) -> None:
    """Add to the state what the risk sets give back of some moves that have been made."""
    if has_risk_sets(block) and steps.size:
        _couple(block, state, factor, steps, np.zeros(block.length), np.zeros(block.risks.n_terms))


@helper
def _couple(block: Block, state: Any, factor: float, steps: Any, by_row: Any, by_term: Any) -> None:
    for j in range(steps.size):
        if steps[j] != 0:
            add_column(pointers(block), j, factor * steps[j], pointers(by_row))
    sum_by_term(block.risks, pointers(by_row), pointers(by_term))
    sum_by_row(block.risks, pointers(by_term), pointers(state))


@helper
def move_all(block: Block, state: Any, factor: float, steps: Any) -> None:
    bare_block, bare_state = pointers(block), pointers(state)
    for j in range(steps.size):
        if steps[j] != 0:
            move(bare_block, bare_state, j, factor * steps[j])
    couple(block, state, factor, steps)


@helper
def copy_into(target: Any, source: Any) -> None:
    """Copy `source` to the start of `target`. A slice would take Numba seconds to compile."""
    for i in range(source.size):
        target[i] = source[i]
