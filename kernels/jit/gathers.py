"""Vector loads and stores that are not contiguous: by row number, and of interleaved sums.

Lanes are read one by one: a hardware gather is no faster for these, and Arm has none.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.pointers import address
from fastforest.kernels.jit.vectors import LANES, VectorType, read, shuffle, write

_FLOATS = VectorType(types.float64)
_index = cgutils.intp_t


def lane_indices(context: Any, builder: Any, pointer: Any, start: Any, step: Any) -> list[Any]:
    places = [address(context, builder, pointer, builder.add(start, _index(lane))) for lane in range(LANES)]
    return [builder.mul(builder.sext(builder.load(place), _index), step) for place in places]


def from_lanes(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(values[0].type, len(values)), ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, cgutils.int32_t(lane))
    return vector


def _unzip(context: Any, builder: Any, vector: Any) -> Any:
    ways = vector.type.count // LANES
    parts = [shuffle(builder, vector, vector, range(way, ways * LANES, ways)) for way in range(ways)]
    return context.make_tuple(builder, types.UniTuple(_FLOATS, ways), parts)


@intrinsic
def gather_words(_: Any, data: Any, stride: Any, rows: Any, start: Any) -> Any:
    """Read the int32 that begins at the byte data[stride * row], for each of rows[start : start + LANES]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offsets, word = (
            lane_indices(context, builder, args[2], args[3], args[1]),
            cgutils.int32_t.as_pointer(),
        )
        places = [address(context, builder, args[0], at, 4) for at in offsets]
        return from_lanes(builder, [builder.load(builder.bitcast(at, word), align=1) for at in places])

    return VectorType(types.int32)(data, types.int64, rows, types.int64), generate


@intrinsic
def gather_pairs(_: Any, pairs: Any, order: Any, start: Any) -> Any:
    """Read the first and the second members of the pairs numbered order[start : start + LANES]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offsets = lane_indices(context, builder, args[1], args[2], _index(2))
        parts = [read(context, builder, args[0], offset, 2) for offset in offsets]
        while len(parts) > 1:
            both = range(2 * parts[0].type.count)
            parts = [shuffle(builder, parts[at], parts[at + 1], both) for at in range(0, len(parts), 2)]
        return _unzip(context, builder, parts[0])

    return types.UniTuple(_FLOATS, 2)(pairs, order, types.int64), generate


@intrinsic
def load_quads(_: Any, quads: Any, start: Any) -> Any:
    """Read one vector for each member of the LANES groups of four from number `start` on."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offset = builder.mul(args[1], _index(4))
        return _unzip(context, builder, read(context, builder, args[0], offset, 4 * LANES))

    return types.UniTuple(_FLOATS, 4)(quads, types.int64), generate


@intrinsic
def pairs_where(_: Any, pairs: Any, start: Any, mask: Any) -> Any:
    """Read the LANES pairs from number `start` on as one long vector, with zeros where the mask is unset."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        both = read(context, builder, args[0], builder.mul(args[1], _index(2)), 2 * LANES)
        words = builder.sext(args[2], ir.VectorType(cgutils.int32_t, LANES))
        words = shuffle(builder, words, words, [lane // 4 for lane in range(4 * LANES)])
        return builder.bitcast(builder.and_(builder.bitcast(both, words.type), words), both.type)

    return VectorType(types.float64, 2 * LANES)(pairs, types.int64, mask), generate


@intrinsic
def load_pairs(_: Any, pairs: Any, start: Any) -> Any:
    """Read the first and the second members of the LANES pairs from number `start` on."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offset = builder.mul(args[1], _index(2))
        return _unzip(context, builder, read(context, builder, args[0], offset, 2 * LANES))

    return types.UniTuple(_FLOATS, 2)(pairs, types.int64), generate


@intrinsic
def unzip_pairs(_: Any, pairs: Any) -> Any:
    """Part a long vector's pairs into their first and their second members."""
    return types.UniTuple(_FLOATS, 2)(pairs), lambda context, builder, _, args: _unzip(
        context, builder, *args
    )


@intrinsic
def store_pairs(_: Any, pairs: Any, start: Any, first: Any, second: Any) -> Any:
    """Write two vectors as the pairs from number `start` on."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        zipped = shuffle(
            builder, args[2], args[3], [lane // 2 + lane % 2 * first.lanes for lane in range(2 * first.lanes)]
        )
        return write(context, builder, args[0], builder.mul(args[1], _index(2)), zipped)

    return types.none(pairs, types.int64, first, second), generate


@intrinsic
def add_to_quad(_: Any, quads: Any, number: Any, four: Any) -> Any:
    """Add a tuple of four numbers to quads[number]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offset, quad = (
            builder.mul(args[1], _index(4)),
            from_lanes(builder, cgutils.unpack_tuple(builder, args[2])),
        )
        return write(
            context, builder, args[0], offset, builder.fadd(read(context, builder, args[0], offset, 4), quad)
        )

    return types.none(quads, types.int64, types.UniTuple(types.float64, 4)), generate
