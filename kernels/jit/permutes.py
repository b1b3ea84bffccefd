"""Vector steps that rearrange lanes, or change their type."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.gathers import from_lanes
from fastforest.kernels.jit.vectors import LANES, VectorType


@intrinsic
def permute(_: Any, vector: Any, lanes: Any) -> Any:
    """Give vector[lane] for each of some lanes, all below LANES. With AVX2 it is one instruction."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        picks = [builder.extract_element(args[1], cgutils.int32_t(lane)) for lane in range(LANES)]
        return from_lanes(builder, [builder.extract_element(args[0], pick) for pick in picks])

    return vector(vector, lanes), generate


def _conversion(dtype: Any) -> Any:
    @intrinsic
    def convert(_: Any, vector: Any) -> Any:
        result = VectorType(dtype, vector.lanes)
        return result(vector), lambda context, builder, _, args: builder.sitofp(
            args[0], context.get_value_type(result)
        )

    return convert


# These convert lanes of integers.
as_float32, as_float64 = _conversion(types.float32), _conversion(types.float64)


@intrinsic
def count_bits(_: Any, value: Any) -> Any:
    """Count the set bits of an int64, or of each int32 lane."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name = f"llvm.ctpop.v{LANES}i32" if isinstance(value, VectorType) else "llvm.ctpop.i64"
        form = ir.FunctionType(args[0].type, [args[0].type])
        return builder.call(cgutils.get_or_insert_function(builder.module, form, name), args)

    kind = value if isinstance(value, VectorType) else types.int64
    return kind(kind), generate


@intrinsic
def true_bits(_: Any, mask: Any) -> Any:
    """Make an integer with a bit for each lane that is set."""
    return types.int64(mask), lambda context, builder, _, args: builder.zext(
        builder.bitcast(args[0], ir.IntType(mask.lanes)), cgutils.intp_t
    )


@intrinsic
def nan_where(_: Any, flags: Any, vector: Any) -> Any:
    """Turn float64 lanes into NaN where int32 flags are -1. The other flags must be 0."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        whole = ir.VectorType(cgutils.intp_t, LANES)
        bits = builder.or_(builder.bitcast(args[1], whole), builder.sext(args[0], whole))
        return builder.bitcast(bits, args[1].type)

    return vector(flags, vector), generate
