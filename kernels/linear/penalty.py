"""The elastic net's penalty, sum(l1 |b|) + sum(l2 b^2) / 2, for coefficients b between bounds.

A *correlation* is minus the slope of the loss along a coefficient: X'r for least squares.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import pointers


class Penalty(NamedTuple):
    """The penalty and the bounds. Each field is an array with an entry for each coefficient."""

    l1: Any
    l2: Any
    lower: Any
    upper: Any
    # With no penalty, a correlation up to this counts as zero. It is infinite for a *free* coefficient:
    # one with no penalty and no bounds, whose correlation the solver makes zero before it takes a gap.
    noise: Any


@inline
def clip(penalty: Penalty, j: int, value: float) -> float:
    return min(max(value, penalty.lower[j]), penalty.upper[j])


@inline
def best_value(penalty: Penalty, j: int, pull: float, curvature: float) -> float:
    """The b that minimises curvature * b^2 / 2 - pull * b, with its penalty."""
    excess = abs(pull) - penalty.l1[j]
    return clip(penalty, j, np.copysign(excess, pull) / (curvature + penalty.l2[j]) if excess > 0 else 0.0)


@inline
def is_blocked(penalty: Penalty, j: int, value: float, slope: float) -> bool:
    """Whether the slope only presses the coefficient against a bound."""
    return value >= penalty.upper[j] if slope > 0 else value <= penalty.lower[j]


@inline
def violation(penalty: Penalty, j: int, value: float, correlation: float) -> float:
    """How far a coefficient is from its optimality condition."""
    slope = correlation - penalty.l2[j] * value
    if value != 0:
        slope -= np.copysign(penalty.l1[j], value)
    elif abs(slope) <= penalty.l1[j]:
        return 0.0
    else:
        slope -= np.copysign(penalty.l1[j], slope)
    return 0.0 if is_blocked(penalty, j, value, slope) else abs(slope)


@inline
def rise(penalty: Penalty, j: int, start: float, end: float) -> float:
    """How much the penalty grows when one coefficient goes from start to end."""
    return penalty.l1[j] * (abs(end) - abs(start)) + penalty.l2[j] * (end - start) * (end + start) / 2


@helper
def penalty_of(penalty: Penalty, coef: Any) -> float:
    bare, total = pointers(penalty), 0.0
    for j in range(coef.size):
        total += rise(bare, j, 0.0, coef[j])
    return total


@helper
def penalty_gaps(coef: Any, correlations: Any, penalty: Penalty) -> tuple[float, float, float]:
    """The penalty's share of the duality gap, at two dual points.

    One is the residual, shrunk until it is feasible. The other is the residual itself, which needs an L2
    penalty on each column. Returns the factor of that shrinking, and the two gaps. Neither is found as
    a difference of two large numbers.
    """
    bare = pointers(penalty)
    shrink, unshrunk_gap = 1.0, 0.0
    for j in range(coef.size):
        l1, l2 = bare.l1[j], bare.l2[j]
        slope = correlations[j] - l2 * coef[j]
        if (coef[j] == 0 and abs(slope) <= l1) or (l1 == 0 and l2 == 0 and abs(slope) <= bare.noise[j]):
            continue
        blocked = is_blocked(bare, j, coef[j], slope)
        if shrink * abs(slope) > l1 and not blocked:
            shrink = l1 / abs(slope)
        if l2 > 0:
            best = best_value(bare, j, correlations[j], 0.0)
            unshrunk_gap += correlations[j] * (best - coef[j]) - rise(bare, j, coef[j], best)
        elif l1 > 0 or not blocked:
            unshrunk_gap = np.inf
    gap = 0.0
    for j in range(coef.size):
        if coef[j] != 0 and (bare.l1[j] > 0 or bare.l2[j] > 0):
            rest = clip(bare, j, 0.0)
            slope = shrink * (correlations[j] - bare.l2[j] * coef[j])
            gap += max(bare.l1[j] * (abs(coef[j]) - abs(rest)) - slope * (coef[j] - rest), 0.0)
            gap += (1 - shrink) ** 2 * bare.l2[j] * coef[j] ** 2 / 2
    return shrink, gap, max(unshrunk_gap, 0.0)


@kernel
def duality_gap(coef: Any, correlations: Any, rss: float, penalty: Penalty) -> tuple[float, float]:
    """The gap and the objective of penalised least squares."""
    shrink, gap, unshrunk_gap = penalty_gaps(coef, correlations, penalty)
    return min(gap + (1 - shrink) ** 2 * rss / 2, unshrunk_gap), rss / 2 + penalty_of(penalty, coef)
