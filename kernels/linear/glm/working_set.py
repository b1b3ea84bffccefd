"""The columns that a solve works on, and the proof that the others belong at zero."""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.linalg import add_scaled, dot
from fastforest.kernels.linear.blocks import Block, column_dot, copy_into
from fastforest.kernels.linear.penalty import Penalty, is_blocked


class Screen(NamedTuple):
    """What is known of all the coefficients. A *pull* is the size of a correlation that no bound blocks."""

    inside: Any  # Whether each is in the working set.
    pulls: Any  # For those outside: at least the pull under `dual`, and exactly that where it matters.
    lengths: Any  # Of the columns.
    dual: Any


@helper
def take(values: Any, members: Any) -> Any:
    taken = np.empty(members.size, values.dtype)
    for j in range(members.size):
        taken[j] = values[members[j]]
    return taken


@helper
def put(values: Any, members: Any, taken: Any) -> None:
    for j in range(members.size):
        values[members[j]] = taken[j]


@helper
def take_block(table: Block, members: Any) -> Block:
    return Block(
        table.layout,
        table.length,
        table.values,
        take(table.starts, members),
        take(table.ends, members),
        np.empty(members.size),
        table.rows,
        table.offsets,
        take(table.homes, members),
        table.curvatures,
        table.shares,
        table.pool,
        table.risks,
    )


@helper
def take_penalty(rates: Penalty, members: Any, alpha: float) -> Penalty:
    """The working set's penalty at an alpha, from `rates`, which is the penalty at an alpha of 1."""
    l1, l2 = take(rates.l1, members), take(rates.l2, members)
    for j in range(members.size):
        l1[j] *= alpha
        l2[j] *= alpha
    return Penalty(l1, l2, take(rates.lower, members), take(rates.upper, members), take(rates.noise, members))


@kernel
def update_pulls(table: Block, screen: Screen, rates: Penalty, dual: Any, level: float) -> None:
    """Bring the pulls to a new dual point. Those that may be above level * l1 are computed.

    The new point is a multiple of the old one plus a remainder, so Cauchy-Schwarz bounds each new pull
    by the old. Along a path, that spares most columns of a wide table from being read.
    """
    columns, known, penalty = pointers(table), pointers(screen), pointers(rates)
    size = screen.dual.size
    ratio = dot(dual, known.dual, size) / dot(known.dual, known.dual, size)
    ratio = ratio if 0 < ratio < np.inf else 1.0
    add_scaled(known.dual, -1 / ratio, dual, size)
    drift = ratio * np.sqrt(dot(known.dual, known.dual, size))
    copy_into(screen.dual, dual[:size])
    for j in range(screen.pulls.size):
        known.pulls[j] = ratio * known.pulls[j] + drift * known.lengths[j]
    for j in range(screen.pulls.size):
        if known.pulls[j] > level * penalty.l1[j] and not known.inside[j]:
            slope = column_dot(columns, j, known.dual + columns.homes[j])
            known.pulls[j] = 0.0 if is_blocked(penalty, j, 0.0, slope) else abs(slope)


@helper
def has_newcomers(screen: Screen, rates: Penalty, level: float) -> bool:
    known, l1 = pointers(screen), pointers(rates).l1
    count = 0
    for j in range(screen.pulls.size):
        count += (known.pulls[j] > level * l1[j]) & (not known.inside[j])
    return count > 0


@helper
def choose_members(screen: Screen, rates: Penalty, coef: Any, level: float, keep: bool) -> Any:
    """Choose the non-zero and free columns, those pulled above level * l1, and with `keep` the present."""
    known, penalty = pointers(screen), pointers(rates)
    members = np.empty(coef.size, np.intp)
    count = 0
    for j in range(coef.size):
        wanted = known.pulls[j] > level * penalty.l1[j] or (keep and known.inside[j])
        known.inside[j] = wanted or coef[j] != 0 or penalty.noise[j] == np.inf
        if known.inside[j]:
            members[count] = j
            count += 1
    return members[:count]
