"""Floating-point instructions that Numba has no word for."""

from typing import Any

from llvmlite import ir
from numba import float64
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.vectors import VectorType, as_vector


@intrinsic
def fused_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute a * b + c, rounded once. `a` and `b` are two numbers or two vectors."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first, second, addend = arguments
        name = "f64"
        if isinstance(a, VectorType):
            name, addend = f"v{a.lanes}f64", as_vector(context, builder, addend, c, a)
        form = ir.FunctionType(first.type, [first.type] * 3)
        function = cgutils.get_or_insert_function(builder.module, form, f"llvm.fma.{name}")
        return builder.call(function, [first, second, addend])

    return (a(a, b, c) if isinstance(a, VectorType) else float64(float64, float64, float64)), build


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        form = ir.FunctionType(arguments[0].type, [arguments[0].type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, form, f"llvm.sqrt.v{vector.lanes}f64"), arguments
        )

    return vector(vector), build


def _bits(builder: Any, value: Any) -> Any:
    is_vector = isinstance(value.type, ir.VectorType)
    return builder.bitcast(
        value, ir.VectorType(cgutils.intp_t, value.type.count) if is_vector else cgutils.intp_t
    )


@intrinsic
def power_of_two_below(_: Any, value: Any) -> Any:
    """The highest power of two that is not above a positive number, or each of a vector of them."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        bits = _bits(builder, arguments[0])
        return builder.bitcast(builder.and_(bits, bits.type(-(1 << 52))), arguments[0].type)

    return (value(value) if isinstance(value, VectorType) else float64(float64)), build


@intrinsic
def scale_toward(_: Any, value: Any, target: Any) -> Any:
    """Return value * 2**n, within a factor of 1.5 of `target`, and n. Both arguments must be positive."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own, wanted = (_bits(builder, argument) for argument in arguments)
        kind, whole = arguments[0].type, own.type
        power = builder.ashr(builder.add(builder.sub(wanted, own), whole(1 << 51)), whole(52))
        scaled = builder.bitcast(builder.add(own, builder.shl(power, whole(52))), kind)
        # AVX2 cannot convert int64. Added to the bits of 1.5 * 2**52, a small integer is added to its value.
        offset = builder.bitcast(builder.add(power, whole(0x4338 << 48)), kind)
        return context.make_tuple(
            builder, signature.return_type, [scaled, builder.fsub(offset, kind(1.5 * 2**52))]
        )

    return types.UniTuple(value, 2)(value, target), build
