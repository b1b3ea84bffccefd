"""How prediction reads memory: a vector of packed nodes with their rows' values, and lines to be cached."""

from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastforest.kernels.jit.compile import CHECK_BOUNDS
from fastforest.kernels.jit.gathers import from_lanes, lane_indices
from fastforest.kernels.jit.pointers import address
from fastforest.kernels.jit.vectors import LANES, VectorType, read, shuffle

_index = cgutils.intp_t


def has_fast_gather(context: Any) -> bool:
    """Tell if gathers pay: from Intel Sapphire Rapids on. AMD gains nothing; microcode slows older Intel."""
    _, _, features = context.codegen().magic_tuple()
    return ("+avx512fp16" in features or "+fast-gather" in features) and not CHECK_BOUNDS


def _read_by_lane(
    context: Any, builder: Any, words: int, cells: Any, row_offsets: Any, places: Any, start: Any, mask: Any
) -> tuple[Any, Any]:
    def at(place: Any, kind: Any) -> Any:
        return builder.load(builder.inttoptr(place, kind.as_pointer()))

    offsets, nodes = (
        lane_indices(context, builder, part, start, _index(1)) for part in (row_offsets, places)
    )
    values, first_cell = [], builder.bitcast(builder.extract_value(cells, 0), cgutils.voidptr_t)
    for offset, node in zip(offsets, nodes, strict=True):
        tag = builder.zext(at(builder.add(node, _index(4)), cgutils.int32_t), _index)
        offset = builder.add(offset, builder.and_(tag, mask))
        checked = address(context, builder, cells, builder.lshr(offset, _index(2)))
        cell = builder.gep(first_cell, [builder.mul(offset, _index(words))])  # By bytes saves a shift.
        values.append(builder.load(builder.bitcast(cell, checked.type)))
    return from_lanes(builder, values), from_lanes(builder, [at(node, _index) for node in nodes])


def _gather(builder: Any, pointers: Any, kind: Any) -> Any:
    """Emit a gather. LLVM 22 dropped its alignment argument; up to 15 its name held the pointers' type."""
    vector, version = ir.VectorType(kind, LANES), binding.llvm_version_info[0]
    alignment = [cgutils.int32_t(1)] if version < 22 else []
    arguments = [pointers, *alignment, from_lanes(builder, [cgutils.true_bit] * LANES), vector(None)]
    pointee = kind.intrinsic_name if version <= 15 else ""
    name = f"llvm.masked.gather.v{LANES}{kind.intrinsic_name}.v{LANES}p0{pointee}"
    form = ir.FunctionType(vector, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, form, name), arguments)


def _read_at_once(
    context: Any, builder: Any, words: int, cells: Any, row_offsets: Any, places: Any, start: Any, mask: Any
) -> tuple[Any, Any]:
    def every(number: Any) -> Any:
        return from_lanes(builder, [number] * LANES)

    def at(places: Any, kind: Any) -> Any:
        return _gather(builder, builder.inttoptr(places, ir.VectorType(kind.as_pointer(), LANES)), kind)

    first_cell = builder.extract_value(cells, 0)
    nodes = at(read(context, builder, places, start, LANES), _index)
    columns = builder.and_(builder.lshr(nodes, every(_index(32))), every(mask))
    offsets = builder.add(read(context, builder, row_offsets, start, LANES), columns)
    places = builder.add(
        every(builder.ptrtoint(first_cell, _index)), builder.mul(offsets, every(_index(words)))
    )
    return at(places, first_cell.type.pointee), nodes


@intrinsic
def gather_nodes(_: Any, cells: Any, row_offsets: Any, places: Any, start: Any, mask: Any) -> Any:
    """Read LANES packed nodes at the addresses places[start:]: values, thresholds, payloads and words.

    A value is element (row_offset + (word & mask)) / 4 of the table, as a word holds four times its column.
    """
    floats, words = VectorType(cells.dtype), VectorType(types.int32)

    def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        read_nodes = _read_at_once if has_fast_gather(context) else _read_by_lane
        values, nodes = read_nodes(context, builder, cells.dtype.bitwidth // 32, *args)
        halves = builder.bitcast(nodes, ir.VectorType(cgutils.int32_t, 2 * LANES))
        payloads, tags = (shuffle(builder, halves, halves, range(half, 2 * LANES, 2)) for half in (0, 1))
        thresholds = builder.bitcast(payloads, ir.VectorType(ir.FloatType(), LANES))
        thresholds = builder.fpext(thresholds, context.get_value_type(floats))
        return context.make_tuple(builder, sig.return_type, [values, thresholds, payloads, tags])

    result = types.Tuple([floats, floats, words, words])
    return result(cells, row_offsets, places, types.int64, types.int64), generate


@intrinsic
def touch(_: Any, place: Any) -> Any:
    """Read the byte at a machine address, only to cache its line. Processors drop too many prefetch hints."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        # An atomic load is not optimised away.
        builder.load_atomic(builder.inttoptr(args[0], cgutils.voidptr_t), "monotonic", 1)
        return context.get_dummy_value()

    return types.none(types.int64), generate
