"""Floating-point instructions that Numba has no word for."""

from typing import Any

from numba import float64
from numba.extending import intrinsic


@intrinsic
def fused_multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return float64(float64, float64, float64), build
