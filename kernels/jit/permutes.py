"""Vector steps that rearrange lanes, or change their type."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.cache.processors import AVX2, AVX512
from fastforest.kernels.jit.gathers import from_lanes, lane_indices
from fastforest.kernels.jit.vectors import LANES, VectorType, read, shuffle, write


def _permute(context: Any, builder: Any, vector: Any, lanes: Any) -> Any:
    """Name the instruction where there is one: LLVM fails to find it once a loop has hoisted the lanes."""
    _, processor, features = context.codegen().magic_tuple()
    if "+avx2" in features or (processor in (AVX2.name, AVX512.name) and "-avx2" not in features):
        form = ir.FunctionType(vector.type, [vector.type] * 2)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, form, "llvm.x86.avx2.permd"), [vector, lanes]
        )
    picks = [builder.extract_element(lanes, cgutils.int32_t(lane)) for lane in range(LANES)]
    return from_lanes(builder, [builder.extract_element(vector, pick) for pick in picks])


@intrinsic
def permute(_: Any, vector: Any, lanes: Any) -> Any:
    """Give vector[lane] for each of some lanes, all below LANES. With AVX2 it is one instruction."""
    return vector(vector, lanes), lambda context, builder, _, args: _permute(context, builder, *args)


def _conversion(dtype: Any) -> Any:
    @intrinsic
    def convert(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            step = builder.fpext if vector.dtype == types.float32 else builder.sitofp
            return step(args[0], context.get_value_type(sig.return_type))

        return VectorType(dtype, vector.lanes)(vector), generate

    return convert


# These convert lanes of integers, and the second those of float32 too.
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


def set_lanes(builder: Any, bits: Any, lanes: int) -> Any:
    """List the int32 parts of the lanes that have a bit, in a vector of 32 bytes. It comes from a table."""
    if (table := builder.module.globals.get(f"set_lanes_of_{lanes}")) is None:
        rows = [
            bytes(at for at in range(LANES) if mask >> at * lanes // LANES & 1) for mask in range(1 << lanes)
        ]
        content = cgutils.make_bytearray(bytearray(b"".join(row.ljust(LANES, b"\0") for row in rows)))
        table = cgutils.global_constant(builder.module, f"set_lanes_of_{lanes}", content)
    row = builder.gep(table, [cgutils.intp_t(0), builder.mul(bits, cgutils.intp_t(LANES))])
    picks = builder.load(builder.bitcast(row, ir.VectorType(cgutils.int8_t, LANES).as_pointer()), align=1)
    return builder.zext(picks, ir.VectorType(cgutils.int32_t, LANES))


@intrinsic
def to_front(_: Any, vector: Any, bits: Any) -> Any:
    """Move the lanes that have a bit to the front, in order. The vector is of 32 bytes."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        picks = set_lanes(builder, args[1], vector.lanes)
        return builder.bitcast(
            _permute(context, builder, builder.bitcast(args[0], picks.type), picks), args[0].type
        )

    return vector(vector, types.int64), generate


@intrinsic
def running_count(_: Any, vector: Any) -> Any:
    """Compute the prefix sums of int32 lanes. Only the last step crosses the middle of a register."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums, zeros = args[0], ir.Constant(args[0].type, None)
        for picks in (8, 0, 1, 2, 8, 4, 5, 6), (8, 8, 0, 1, 8, 8, 4, 5), (8, 8, 8, 8, 3, 3, 3, 3):
            sums = builder.add(sums, shuffle(builder, sums, zeros, picks))
        return sums

    return vector(vector), generate


@intrinsic
def transpose(_: Any, words: Any, rows: Any, stride: Any, out: Any) -> Any:
    """Read a vector at words[stride * row] for each of LANES rows, and write them column by column."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        starts = lane_indices(context, builder, args[1], cgutils.intp_t(0), args[2])
        vectors = [read(context, builder, args[0], start, LANES) for start in starts]
        for distance in 1, 2, 4:  # Each step swaps the blocks of one size that lie off the diagonal.
            for low in (row for row in range(LANES) if not row & distance):
                picks = [lane + (LANES - distance) * bool(lane & distance) for lane in range(LANES)]
                pair = vectors[low], vectors[low + distance]
                vectors[low] = shuffle(builder, *pair, picks)
                vectors[low + distance] = shuffle(builder, *pair, [pick + distance for pick in picks])
        for column, vector in enumerate(vectors):
            write(context, builder, args[3], cgutils.intp_t(LANES * column), vector)
        return context.get_dummy_value()

    return types.none(words, rows, types.int64, out), generate


def _reinterpretation(dtype: Any) -> Any:
    @intrinsic
    def reinterpret(_: Any, vector: Any) -> Any:
        result = VectorType(dtype, vector.lanes)
        return result(vector), lambda context, builder, _, args: builder.bitcast(
            args[0], context.get_value_type(result)
        )

    return reinterpret


# These keep the bits of each lane.
float32_bits, float32_from_bits = _reinterpretation(types.int32), _reinterpretation(types.float32)
