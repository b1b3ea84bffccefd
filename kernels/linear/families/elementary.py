"""exp, log and log1p to about an ulp, without calls or branches, so that a loop over rows uses vectors."""

import math

import numpy as np

from fastforest.kernels.jit.arithmetic import fused_multiply_add
from fastforest.kernels.jit.compile import inline

LOG_2 = math.log(2)
LOG_2_REST = 2.3190468138462996e-17  # What float64 leaves out of log(2).
ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, and leaves that number in the low bits.
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
ATANH_SERIES = tuple(1 / power for power in range(21, 0, -2))
MANTISSA_BITS = (1 << 52) - 1
MAX_EXPONENT = 300.0  # Beyond it, squares would overflow or be slow, denormal numbers.


@inline
def _polynomial(series: tuple[float, ...], x: float) -> float:
    total = 0.0
    for term in series:
        total = fused_multiply_add(total, x, term)  # type: ignore[call-arg]
    return total


@inline
def exp(x: float) -> float:
    """The exponential of x clipped to MAX_EXPONENT either way: 2^k exp(rest), |rest| <= log(2) / 2."""
    x = x if x > -MAX_EXPONENT else -MAX_EXPONENT
    x = x if x < MAX_EXPONENT else MAX_EXPONENT
    rounded = x * (1 / LOG_2) + ROUNDER
    k = rounded - ROUNDER
    rest = fused_multiply_add(k, -LOG_2, x) - k * LOG_2_REST  # type: ignore[call-arg]
    power_of_two = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return _polynomial(EXP_SERIES, rest) * power_of_two


@inline
def log1p(x: float) -> float:
    """log(1 + x) for x from 0 to 1, by log(t) = 2 atanh((t - 1) / (t + 1)), with a large t halved first."""
    halved = 1.0 if x > 0.4142 else 0.0
    z = (x - halved) / (x + 2 + halved)
    return 2 * z * _polynomial(ATANH_SERIES, z * z) + halved * LOG_2


@inline
def log(x: float) -> float:
    """The logarithm of a positive, normal x, from its exponent and its mantissa."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64((bits & MANTISSA_BITS) | (1023 << 52)).view(np.float64)
    return np.int32((bits >> 52) - 1023) * LOG_2 + log1p(mantissa - 1)
