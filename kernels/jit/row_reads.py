"""Reading one value for each lane, where each has a row and a column of its own."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.gathers import from_lanes
from fastforest.kernels.jit.lanes import unsigned_indices
from fastforest.kernels.jit.pointers import address
from fastforest.kernels.jit.vectors import LANES, VectorType, read, shuffle, write

_index = cgutils.intp_t


def _reader(stored: Any, result: Any, unit: int) -> Any:
    @intrinsic
    def read_cells(_: Any, data: Any, offsets: Any, rows: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            kind, values = context.get_value_type(stored).as_pointer(), []
            columns = unsigned_indices(context, builder, offsets, args[1])
            for column, row in zip(columns, unsigned_indices(context, builder, rows, args[2]), strict=True):
                # The column comes first, so that a loop over rows finds its start only once.
                start = builder.gep(builder.extract_value(args[0], 0), [column])
                own = builder.insert_value(args[0], start, 0)
                place = address(context, builder, own, builder.mul(row, _index(unit)), stored.bitwidth // 8)
                values.append(builder.load(builder.bitcast(place, kind), align=1))
            vector, wide = from_lanes(builder, values), context.get_value_type(VectorType(result))
            return vector if stored == result else builder.fpext(vector, wide)

        return VectorType(result)(data, offsets, rows), generate

    return read_cells


# The number that begins at the byte data[offset + unit * row], for each lane's offset and unsigned row.
KEY_UNIT, VALUE_UNIT = 8, 4
words_at = _reader(types.int32, types.int32, KEY_UNIT)
float32_at = _reader(types.float32, types.float64, VALUE_UNIT)
float64_at = _reader(types.float64, types.float64, VALUE_UNIT)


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
