"""Weighted sums and moments, shared by the trees and the linear models."""

from typing import Any

from fastforest.kernels.compile import kernel


@kernel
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
