"""Vector steps for searching several columns at once, one in each lane.

Where a step writes to places that it has to look up, it finds all of them before its first write. Some
virtual machines hold a read back until the place of every earlier write is known.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.gathers import from_lanes
from fastforest.kernels.jit.permutes import set_lanes
from fastforest.kernels.jit.pointers import address, set_alias_class
from fastforest.kernels.jit.vectors import LANES, VectorType, as_vector, extreme, read, shuffle, write

HALF = LANES // 2  # So many float64 fill one register of AVX2.

_index = cgutils.intp_t


@intrinsic
def load_half(_: Any, pointer: Any, index: Any) -> Any:
    """Read pointer[index : index + HALF]."""
    sig = VectorType(pointer.dtype, HALF)(pointer, types.int64)
    return sig, lambda context, builder, _, args: read(context, builder, args[0], args[1], HALF)


@intrinsic
def splat_half(_: Any, value: Any) -> Any:
    """Make a vector with `value` in each of HALF lanes."""
    vector = VectorType(types.unliteral(value), HALF)
    return vector(value), lambda context, builder, _, args: as_vector(
        context, builder, args[0], value, vector
    )


@intrinsic
def first_half_places(_: Any) -> Any:
    """Make the vector 0, 1, ... of HALF float64."""
    vector = VectorType(types.float64, HALF)
    return vector(), lambda context, *_: ir.Constant(context.get_value_type(vector), [0.0, 1.0, 2.0, 3.0])


@intrinsic
def copy_transposed(_: Any, source: Any, source_step: Any, target: Any, target_step: Any) -> Any:
    """Copy HALF rows of HALF numbers to as many columns of float64. Adding 0.0 turns -0 into 0."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rows = [
            read(context, builder, args[0], builder.mul(args[1], _index(row)), HALF) for row in range(HALF)
        ]
        halves = [shuffle(builder, rows[at], rows[at + 1], range(LANES)) for at in (0, 2)]
        wide = ir.VectorType(ir.DoubleType(), HALF)
        for column in range(HALF):
            own = shuffle(builder, halves[0], halves[1], range(column, 2 * LANES, HALF))
            own = builder.fadd(own if own.type == wide else builder.fpext(own, wide), ir.Constant(wide, None))
            write(context, builder, args[2], builder.mul(args[3], _index(column)), own)
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64), generate


def _elements(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, cgutils.int32_t(lane)) for lane in range(vector.type.count)]


def _indices(builder: Any, vector: Any) -> list[Any]:
    return [builder.zext(element, _index) for element in _elements(builder, vector)]


def _get(context: Any, builder: Any, pointer: Any, index: Any) -> Any:
    return set_alias_class(builder.load(address(context, builder, pointer, index)))


def _put(context: Any, builder: Any, pointer: Any, index: Any, value: Any) -> None:
    set_alias_class(builder.store(value, address(context, builder, pointer, index)))


@intrinsic
def look_up(_: Any, table: Any, indices: Any) -> Any:
    """Read table[index] for each lane's index."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return from_lanes(
            builder,
            [
                _get(context, builder, args[0], at)
                for at in unsigned_indices(context, builder, indices, args[1])
            ],
        )

    return VectorType(table.dtype)(table, indices), generate


def _positions(context: Any, builder: Any, words: Any, mask: Any, lanes: int) -> list[Any]:
    """Read masked words one by one, which costs less than taking a vector of them apart."""
    found = [builder.zext(_get(context, builder, words, _index(lane)), _index) for lane in range(lanes)]
    return [builder.and_(word, mask) for word in found]


def _pair_reader(lanes: int) -> Any:
    result = types.UniTuple(VectorType(types.float64, lanes), 2)

    @intrinsic
    def read_pairs(_: Any, pairs: Any, words: Any, mask: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            positions = _positions(context, builder, args[1], args[2], lanes)
            parts = [read(context, builder, args[0], builder.mul(at, _index(2)), 2) for at in positions]
            while len(parts) > 1:
                both = range(2 * parts[0].type.count)
                parts = [shuffle(builder, parts[at], parts[at + 1], both) for at in range(0, len(parts), 2)]
            members = [shuffle(builder, parts[0], parts[0], range(member, 2 * lanes, 2)) for member in (0, 1)]
            return context.make_tuple(builder, result, members)

        return result(pairs, words, types.int64), generate

    return read_pairs


# The first and the second members of pairs[word & mask], for each of the first words.
lane_pairs, half_lane_pairs = _pair_reader(LANES), _pair_reader(HALF)


@intrinsic
def add_by_label(_: Any, sums: Any, labels: Any, words: Any, mask: Any, amounts: Any) -> Any:
    """Add to sums[HALF * labels[word & mask] + lane] in each of HALF lanes. Returns what they held."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = []
        for lane, position in enumerate(_positions(context, builder, args[2], args[3], HALF)):
            label = builder.zext(_get(context, builder, args[1], position), _index)
            places.append(builder.add(builder.mul(label, _index(HALF)), _index(lane)))
        before = from_lanes(builder, [_get(context, builder, args[0], place) for place in places])
        for place, after in zip(places, _elements(builder, builder.fadd(before, args[4])), strict=True):
            _put(context, builder, args[0], place, after)
        return before

    return amounts(sums, labels, words, types.int64, amounts), generate


def unsigned_indices(context: Any, builder: Any, kind: Any, indices: Any) -> list[Any]:
    """Get LANES indices from a vector or a pointer. Reading them costs less than taking a vector apart."""
    if isinstance(kind, VectorType):
        return _indices(builder, indices)
    return [builder.zext(_get(context, builder, indices, _index(lane)), _index) for lane in range(LANES)]


@intrinsic
def add_at(_: Any, sums: Any, indices: Any, amounts: Any, step: Any) -> Any:
    """Add amounts[lane * step] to sums[indices[lane]], for each lane in turn."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for lane, at in enumerate(unsigned_indices(context, builder, indices, args[1])):
            amount = _get(context, builder, args[2], builder.mul(args[3], _index(lane)))
            _put(context, builder, args[0], at, builder.fadd(_get(context, builder, args[0], at), amount))
        return context.get_dummy_value()

    return types.none(sums, indices, amounts, types.int64), generate


@intrinsic
def add_pairs_at(_: Any, sums: Any, indices: Any, pairs: Any) -> Any:
    """Add the pair number `lane` to the two sums from indices[lane] on, for each lane in turn."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for lane, at in enumerate(unsigned_indices(context, builder, indices, args[1])):
            pair = read(context, builder, args[2], _index(2 * lane), 2)
            write(context, builder, args[0], at, builder.fadd(read(context, builder, args[0], at, 2), pair))
        return context.get_dummy_value()

    return types.none(sums, indices, pairs), generate


@intrinsic
def add_quads(_: Any, quads: Any, step: Any, numbers: Any, parts: Any) -> Any:
    """Add each lane of four vectors to the quad numbers[lane]. The lanes' copies lie `step` apart."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first, second, third, fourth = cgutils.unpack_tuple(builder, args[3])
        halves = shuffle(builder, first, second, range(LANES)), shuffle(builder, third, fourth, range(LANES))
        for lane, number in enumerate(_positions(context, builder, args[2], _index(-1), HALF)):
            at = builder.add(builder.mul(number, _index(HALF)), builder.mul(args[1], _index(lane)))
            quad = shuffle(builder, halves[0], halves[1], range(lane, 2 * LANES, HALF))
            write(
                context, builder, args[0], at, builder.fadd(read(context, builder, args[0], at, HALF), quad)
            )
        return context.get_dummy_value()

    return types.none(quads, types.int64, numbers, parts), generate


@intrinsic
def put_at(_: Any, table: Any, indices: Any, values: Any, step: Any) -> Any:
    """Set table[index] to values[lane * step], for each lane in turn."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for lane, at in enumerate(_indices(builder, args[1])):
            _put(
                context,
                builder,
                args[0],
                at,
                _get(context, builder, args[2], builder.mul(args[3], _index(lane))),
            )
        return context.get_dummy_value()

    return types.none(table, indices, values, types.int64), generate


@intrinsic
def count_up(_: Any, counts: Any, indices: Any) -> Any:
    """Add 1 to counts[index], for each lane in turn. Returns the counts that the lanes found."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        found = []
        for at in _indices(builder, args[1]):
            found.append(count := _get(context, builder, args[0], at))
            _put(context, builder, args[0], at, builder.add(count, count.type(1)))
        return from_lanes(builder, found)

    return VectorType(counts.dtype)(counts, indices), generate


@intrinsic
def list_true(_: Any, listed: Any, count: Any, mask: Any, first: Any) -> Any:
    """Append first + lane to listed[:count] for each lane that is set. Returns the new count.

    It writes a whole vector, so the list needs LANES spare elements.
    """
    numbers = VectorType(types.int32)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.zext(builder.bitcast(args[2], ir.IntType(LANES)), _index)
        offset = as_vector(context, builder, args[3], types.int64, numbers)
        write(context, builder, args[0], args[1], builder.add(set_lanes(builder, bits, LANES), offset))
        return builder.add(args[1], builder.ctpop(bits))

    return types.int64(listed, types.int64, mask, types.int64), generate


@intrinsic
def truncated(_: Any, vector: Any) -> Any:
    """Convert float64 lanes to int32."""
    whole = VectorType(types.int32, vector.lanes)
    return whole(vector), lambda context, builder, _, args: builder.fptosi(
        args[0], context.get_value_type(whole)
    )


@intrinsic
def to_float32(_: Any, value: Any) -> Any:
    """Round a float64, or a vector of them, to the nearest that float32 can hold."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        narrow = (
            ir.VectorType(ir.FloatType(), value.lanes) if isinstance(value, VectorType) else ir.FloatType()
        )
        return builder.fpext(builder.fptrunc(args[0], narrow), args[0].type)

    return value(value), generate


def _network(*comparisons: tuple[int, int]) -> Any:
    @intrinsic
    def run(_: Any, words: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            rows = [read(context, builder, args[0], _index(LANES * row), LANES) for row in range(8)]
            for low, high in comparisons:
                rows[low], rows[high] = (extreme(builder, symbol, rows[low], rows[high]) for symbol in "<>")
            for row, vector in enumerate(rows):
                write(context, builder, args[0], _index(LANES * row), vector)
            return context.get_dummy_value()

        return types.none(words), generate

    return run


def _stage(distance: int) -> list[tuple[int, int]]:
    return [(row, row + distance) for row in range(8) if not row & distance]


# These sorting networks order eight vectors lane by lane: any eight, or a bitonic eight that rise and fall.
sort_eight = _network(
    *_stage(2), *_stage(4), *_stage(1), (2, 4), (3, 5), (1, 4), (3, 6), (1, 2), (3, 4), (5, 6)
)
finish_eight = _network(*_stage(4), *_stage(2), *_stage(1))


def _exchange(is_reversed: bool) -> Any:
    @intrinsic
    def run(_: Any, lows: Any, highs: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            for row in range(8):
                places = (
                    (args[0], _index(LANES * (7 - row if is_reversed else row))),
                    (args[1], _index(LANES * row)),
                )
                pair = [read(context, builder, *place, LANES) for place in places]
                for place, symbol in zip(places, "<>", strict=True):
                    write(context, builder, *place, extreme(builder, symbol, *pair))
            return context.get_dummy_value()

        return types.none(lows, highs), generate

    return run


# Each compares eight vectors with eight later ones, in step or from the inside out. The lower go first.
exchange_eights, exchange_mirrored_eights = _exchange(False), _exchange(True)
