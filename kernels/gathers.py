"""Vector loads and stores that are not contiguous: by row number, of interleaved sums, and of nodes.

Lanes are read one by one. A hardware gather is no faster on AMD, and Arm has none.
"""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.pointers import address
from fastforest.kernels.vectors import LANES, VectorType, extreme, read, shuffle, write

_FLOATS = VectorType(types.float64)
_index = cgutils.intp_t


def _indices(context: Any, builder: Any, pointer: Any, start: Any, step: Any) -> list[Any]:
    places = [address(context, builder, pointer, builder.add(start, _index(lane))) for lane in range(LANES)]
    return [builder.mul(builder.sext(builder.load(place), _index), step) for place in places]


def _from_lanes(builder: Any, values: list[Any]) -> Any:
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
    """The int32 that begins at the byte data[stride * row], for each of rows[start : start + LANES]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offsets = _indices(context, builder, args[2], args[3], args[1])
        places = [address(context, builder, args[0], offset, 4) for offset in offsets]
        words = [builder.load(builder.bitcast(at, cgutils.int32_t.as_pointer()), align=1) for at in places]
        return _from_lanes(builder, words)

    return VectorType(types.int32)(data, types.int64, rows, types.int64), generate


@intrinsic
def gather_pairs(_: Any, pairs: Any, order: Any, start: Any) -> Any:
    """The first and the second members of the pairs numbered order[start : start + LANES]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offsets = _indices(context, builder, args[1], args[2], _index(2))
        parts = [read(context, builder, args[0], offset, 2) for offset in offsets]
        while len(parts) > 1:
            both = range(2 * parts[0].type.count)
            parts = [shuffle(builder, parts[at], parts[at + 1], both) for at in range(0, len(parts), 2)]
        return _unzip(context, builder, parts[0])

    return types.UniTuple(_FLOATS, 2)(pairs, order, types.int64), generate


def _load_interleaved(ways: int) -> Any:
    @intrinsic
    def load_groups(_: Any, groups: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            offset = builder.mul(args[1], _index(ways))
            return _unzip(context, builder, read(context, builder, args[0], offset, ways * LANES))

        return types.UniTuple(_FLOATS, ways)(groups, types.int64), generate

    return load_groups


# One vector for each member of the LANES pairs, or groups of four, from number `start` on.
load_pairs, load_quads = _load_interleaved(2), _load_interleaved(4)


@intrinsic
def store_pairs(_: Any, pairs: Any, start: Any, first: Any, second: Any) -> Any:
    """The reverse of load_pairs."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        zipped = shuffle(
            builder, args[2], args[3], [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
        )
        return write(context, builder, args[0], builder.mul(args[1], _index(2)), zipped)

    return types.none(pairs, types.int64, first, second), generate


@intrinsic
def add_pair_to_quad(_: Any, quads: Any, bucket: Any, pairs: Any, position: Any) -> Any:
    """quads[bucket] += (a, b, max(a, 0), min(b, 1)), where (a, b) is pairs[position]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pair = read(context, builder, args[2], builder.mul(args[3], _index(2)), 2)
        quad = shuffle(builder, pair, pair, [0, 1, 0, 1])
        quad = extreme(builder, ">", quad, ir.Constant(quad.type, [-math.inf, -math.inf, 0.0, -math.inf]))
        quad = extreme(builder, "<", quad, ir.Constant(quad.type, [math.inf, math.inf, math.inf, 1.0]))
        offset = builder.mul(args[1], _index(4))
        return write(
            context, builder, args[0], offset, builder.fadd(read(context, builder, args[0], offset, 4), quad)
        )

    return types.none(quads, types.int64, pairs, types.int64), generate


@intrinsic
def gather_nodes(_: Any, cells: Any, row_offsets: Any, places: Any, start: Any, mask: Any) -> Any:
    """For LANES packed nodes at the addresses places[start:]: their rows' values, their thresholds and links.

    A value is cells[(row_offset + (link & mask)) / 4], as a link holds four times its column.
    """
    floats, words = VectorType(cells.dtype), VectorType(types.int32)

    def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def at(place: Any, kind: Any) -> Any:
            return builder.load(builder.inttoptr(place, kind.as_pointer()))

        offsets, nodes = (_indices(context, builder, pointer, args[3], _index(1)) for pointer in args[1:3])
        values, first_cell = [], builder.bitcast(builder.extract_value(args[0], 0), cgutils.voidptr_t)
        for offset, node in zip(offsets, nodes, strict=True):
            link = builder.zext(at(builder.add(node, _index(4)), cgutils.int32_t), _index)
            offset = builder.add(offset, builder.and_(link, args[4]))
            checked = address(context, builder, args[0], builder.lshr(offset, _index(2)))
            cell = builder.gep(first_cell, [builder.mul(offset, _index(cells.dtype.bitwidth // 32))])
            values.append(builder.load(builder.bitcast(cell, checked.type)))  # By bytes saves a shift.
        whole = _from_lanes(builder, [at(node, _index) for node in nodes])
        halves = builder.bitcast(whole, ir.VectorType(cgutils.int32_t, 2 * LANES))
        thresholds, links = (shuffle(builder, halves, halves, range(half, 2 * LANES, 2)) for half in (0, 1))
        thresholds = builder.bitcast(thresholds, ir.VectorType(ir.FloatType(), LANES))
        thresholds = builder.fpext(thresholds, context.get_value_type(floats))
        return context.make_tuple(builder, sig.return_type, [_from_lanes(builder, values), thresholds, links])

    return types.Tuple([floats, floats, words])(
        cells, row_offsets, places, types.int64, types.int64
    ), generate


@intrinsic
def touch(_: Any, place: Any) -> Any:
    """Read the byte at a machine address, only to cache its line. Processors drop too many prefetch hints."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        # An atomic load is not optimised away.
        builder.load_atomic(builder.inttoptr(args[0], cgutils.voidptr_t), "monotonic", 1)
        return context.get_dummy_value()

    return types.none(types.int64), generate
