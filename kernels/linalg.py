"""Weighted sums, moments, dot products and updates, shared by the trees and the linear models."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.arithmetic import fused_multiply_add
from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.jit.sums import sum_of_products


@inline
def dot(a: Any, b: Any, count: int) -> float:
    """The dot product of the first `count` values of two arrays or pointers."""
    return sum_of_products((pointers(a), pointers(b)), count)  # type: ignore[call-arg]


@inline
def add_scaled(target: Any, factor: float, source: Any, count: int) -> None:
    """target += factor * source, over the first `count` values of two arrays or pointers."""
    for i in range(count):
        target[i] += factor * source[i]


@inline
def _add_product(high: float, low: float, a: float, b: float) -> tuple[float, float]:
    """(high + low) + a * b, with both rounding errors kept in the low part."""
    product = a * b
    total = high + product
    part = total - high
    lost = (high - (total - part)) + (product - part)
    return total, low + lost + fused_multiply_add(a, b, -product)  # type: ignore[call-arg]


@helper
def weighted_moments(values: Any, weights: Any, start: int, end: int) -> tuple[float, float, float]:
    """Total weight, mean and variance of values[start:end].

    Sums are taken about the first value, so a large offset costs no digits and equal values
    give their own value and a variance of exactly zero.
    """
    origin = values[start]
    total = shift = 0.0
    for i in range(start, end):
        total += weights[i]
        shift += weights[i] * (values[i] - origin)
    shift /= total
    variance = 0.0
    for i in range(start, end):
        variance += weights[i] / total * (values[i] - origin - shift) ** 2
    return total, origin + shift, variance


@kernel
def column_means(X: Any, weights: Any) -> Any:
    """Weighted means of a row-major table, summed about its first row as in `weighted_moments`."""
    origin, shift = X[0], np.zeros(X.shape[1])
    total = 0.0
    for i in range(X.shape[0]):
        weight = weights[i]
        total += weight
        for j in range(X.shape[1]):
            shift[j] += weight * (X[i, j] - origin[j])
    for j in range(X.shape[1]):
        shift[j] = origin[j] + shift[j] / total
    return shift


@kernel
def sparse_column_moments(values: Any, value_weights: Any, starts: Any, total: float) -> tuple[Any, Any]:
    """Weighted means and variances of compressed columns, counting the zeros that are not stored."""
    means, variances = np.zeros(starts.size - 1), np.zeros(starts.size - 1)
    for j in range(means.size):
        if starts[j] < starts[j + 1]:
            stored, mean, variance = weighted_moments(values, value_weights, starts[j], starts[j + 1])
            share = min(stored / total, 1.0)
            means[j] = share * mean
            variances[j] = share * (variance + (1 - share) * mean * mean)
    return means, variances


@kernel
def centre_rows(X: Any, means: Any, row_factors: Any, out: Any) -> None:
    """out[i] = row_factors[i] * (X[i] - means)."""
    for i in range(X.shape[0]):
        factor = row_factors[i]
        for j in range(X.shape[1]):
            out[i, j] = factor * (X[i, j] - means[j])


@kernel
def precise_gradient(X: Any, y: Any, weights: Any, coef: Any, intercept: float) -> tuple[Any, float]:
    """X'Wr and the sum of Wr for r = y - X coef - intercept, summed at twice the working precision."""
    high, low = np.zeros(coef.size), np.zeros(coef.size)
    sum_high = sum_low = 0.0
    for i in range(y.size):
        r_high, r_low = _add_product(y[i], 0.0, intercept, -1.0)
        for j in range(coef.size):
            r_high, r_low = _add_product(r_high, r_low, X[i, j], -coef[j])
        r_high, r_low = _add_product(0.0, weights[i] * r_low, weights[i], r_high)
        sum_high, sum_low = _add_product(sum_high, sum_low + r_low, r_high, 1.0)
        for j in range(coef.size):
            high[j], low[j] = _add_product(high[j], low[j] + X[i, j] * r_low, X[i, j], r_high)
    add_scaled(high, 1.0, low, coef.size)
    return high, sum_high + sum_low
