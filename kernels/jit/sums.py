"""Long sums in vectors, added in one order on every processor.

Left to regroup a sum, LLVM picks a width to suit the processor, and a wheel's kernels would then round
differently from those compiled on the same machine.
"""

import functools
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.pointers import PointerType
from fastforest.kernels.jit.vectors import read, shuffle

_WIDTHS = (32, 4, 1)  # The first keeps several additions in flight; the others finish what it leaves.


def _fold(builder: Any, vector: Any, lanes: int) -> Any:
    """Add the vector's halves until so many lanes remain."""
    while vector.type.count > lanes:
        half = vector.type.count // 2
        low, high = (shuffle(builder, vector, vector, range(first, first + half)) for first in (0, half))
        vector = builder.fadd(low, high)
    return vector


@intrinsic
def sum_of_products(_: Any, factors: Any, count: Any) -> Any:
    """The sum over i < count of the product of p[i], for each pointer p to float64 in the tuple `factors`."""
    if set(factors) != {PointerType(types.float64)}:
        return None

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums = ir.Constant(ir.VectorType(ir.DoubleType(), _WIDTHS[0]), None)
        start = cgutils.intp_t(0)
        for lanes in _WIDTHS:
            running = cgutils.alloca_once_value(builder, _fold(builder, sums, lanes))
            end = builder.and_(args[1], cgutils.intp_t(-lanes))
            with cgutils.for_range_slice(builder, start, end, cgutils.intp_t(lanes)) as (index, _):
                pointers = cgutils.unpack_tuple(builder, args[0])
                vectors = [read(context, builder, pointer, index, lanes) for pointer in pointers]
                product = functools.reduce(builder.fmul, vectors)
                builder.store(builder.fadd(builder.load(running), product), running)
            sums = builder.load(running)
            start = end
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float64(factors, types.int64), generate
