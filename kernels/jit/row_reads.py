"""Reading one value for each lane, where each has a row and a column of its own."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.gathers import from_lanes
from fastforest.kernels.jit.lanes import unsigned_indices
from fastforest.kernels.jit.pointers import address
from fastforest.kernels.jit.vectors import LANES, VectorType, as_vector, read, shuffle, write

_index = cgutils.intp_t


@intrinsic
def row_starts(_: Any, rows: Any, row_bytes: Any) -> Any:
    """Multiply int32 lanes by a number below 2**32, as int64. Neither may be negative."""
    result = VectorType(types.int64)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        factor = as_vector(context, builder, builder.and_(args[1], _index(2**32 - 1)), types.int64, result)
        return builder.mul(builder.zext(args[0], factor.type), factor)

    return result(rows, types.int64), generate


def _reader(stored: Any, result: Any) -> Any:
    @intrinsic
    def read_cells(_: Any, data: Any, offsets: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            kind, size = context.get_value_type(stored).as_pointer(), stored.bitwidth // 8
            places = [
                address(context, builder, args[0], at, size)
                for at in unsigned_indices(context, builder, offsets, args[1])
            ]
            vector = from_lanes(builder, [builder.load(builder.bitcast(at, kind), align=1) for at in places])
            return (
                vector
                if stored == result
                else builder.fpext(vector, context.get_value_type(VectorType(result)))
            )

        return VectorType(result)(data, offsets), generate

    return read_cells


# The number that begins at the byte data[offset], for each lane's offset.
words_at = _reader(types.int32, types.int32)
float32_at = _reader(types.float32, types.float64)
float64_at = _reader(types.float64, types.float64)


@intrinsic
def pairs_at(_: Any, pairs: Any, places: Any) -> Any:
    """Read pairs[place] and pairs[place + 1] for each lane's place, as two vectors."""
    result = types.UniTuple(VectorType(types.float64), 2)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        found = [
            read(context, builder, args[0], at, 2)
            for at in unsigned_indices(context, builder, places, args[1])
        ]
        # In this order, no number crosses from one half of a register to the other.
        evens, odds = (
            [shuffle(builder, found[at], found[at + 2], range(4)) for at in (first, first + 4)]
            for first in (0, 1)
        )
        members = []
        for member in 0, 1:
            picks = [member, member + 4, member + 2, member + 6]
            halves = [shuffle(builder, even, odd, picks) for even, odd in zip(evens, odds, strict=True)]
            members.append(shuffle(builder, halves[0], halves[1], range(LANES)))
        return context.make_tuple(builder, result, members)

    return result(pairs, places), generate


@intrinsic
def add_pair(_: Any, sums: Any, pair: Any) -> Any:
    """Add pair[:2] to sums[:2]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        both = (read(context, builder, pointer, _index(0), 2) for pointer in args)
        return write(context, builder, args[0], _index(0), builder.fadd(*both))

    return types.none(sums, pair), generate
