"""Short vectors as Numba values, with operators that work lane by lane and broadcast scalars.

They are LLVM's own vector types, so one source serves AVX-512, AVX2 and Arm. Loads and stores
take whole vectors: buffers end in PADDING spare elements, and callers mask the lanes past the end.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

from fastforest.kernels.jit.pointers import address, set_alias_class

Vector: TypeAlias = Any

LANES = 8
PADDING = 32

_INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Pick the given lanes from two LLVM vectors laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def read(context: Any, builder: Any, pointer: Any, index: Any, lanes: int) -> Any:
    """Read an LLVM vector from pointer[index] on."""
    start = address(context, builder, pointer, index, lanes)
    start = builder.bitcast(start, ir.VectorType(start.type.pointee, lanes).as_pointer())
    return set_alias_class(builder.load(start, align=1))


def write(context: Any, builder: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Put an LLVM vector at pointer[index]."""
    start = address(context, builder, pointer, index, vector.type.count)
    set_alias_class(builder.store(vector, builder.bitcast(start, vector.type.as_pointer()), align=1))
    return context.get_dummy_value()


def compare(builder: Any, symbol: str, first: Any, second: Any) -> Any:
    is_integer = isinstance(first.type.element, ir.IntType)
    return (builder.icmp_signed if is_integer else builder.fcmp_ordered)(symbol, first, second)


def extreme(builder: Any, symbol: str, first: Any, second: Any) -> Any:
    """The lower ("<") or higher (">") of two LLVM vectors in each lane."""
    return builder.select(compare(builder, symbol, first, second), first, second)


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    if isinstance(kind, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    one = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), _INT32(0))
    return shuffle(builder, one, one, [0] * vector.lanes)


def _common(kinds: Any) -> Any:
    vectors = {kind for kind in kinds if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [as_vector(context, builder, *pair, _common(kinds)) for pair in zip(values, kinds, strict=True)]


def _define(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach a Python operator or two-argument builtin about vectors."""

    class Template(AbstractTemplate):
        def generic(self, args: Any, _: Any) -> Any:
            if vector := _common(args):
                return signature(VectorType(types.boolean, vector.lanes) if gives_mask else vector, *args)

    def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return emit(builder, *_operands(context, builder, sig.args, args))

    infer_global(function)(Template)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *kinds)(generate)


def _instruction(name: str) -> Callable[..., Any]:
    def emit(builder: Any, first: Any, second: Any) -> Any:
        prefix = "" if isinstance(first.type.element, ir.IntType) else "f"
        return getattr(builder, prefix + name)(first, second)

    return emit


_INSTRUCTIONS = {"add": "add", "iadd": "add", "sub": "sub", "mul": "mul", "truediv": "div"}
_INSTRUCTIONS |= {"and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"}
for _name, _llvm_name in _INSTRUCTIONS.items():
    _define(getattr(operator, _name), _instruction(_llvm_name))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(
        getattr(operator, _name), lambda b, x, y, symbol=_symbol: compare(b, symbol, x, y), gives_mask=True
    )


def _extreme(symbol: str) -> Any:
    @intrinsic
    def lanewise(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            if _common(sig.args):
                return extreme(builder, symbol, *_operands(context, builder, sig.args, args))
            holds = builder.fcmp_ordered if sig.return_type == types.float64 else builder.icmp_signed
            return builder.select(holds(symbol, *args), *args)

        if vector := _common((first, second)):
            return vector(first, second), generate
        scalar = types.float64 if types.float64 in (first, second) else types.int64
        return scalar(scalar, scalar), generate

    return lanewise


# min and max of two vectors or scalars, with no branch and no compile of their own.
lower, higher = _extreme("<"), _extreme(">")


def _reduction(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def across_lanes(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            value, lanes = args[0], vector.lanes
            while lanes := lanes // 2:
                halves = [shuffle(builder, value, value, range(at, at + lanes)) for at in (0, lanes)]
                value = combine(builder, *halves)
            return context.cast(
                builder, builder.extract_element(value, _INT32(0)), vector.dtype, sig.return_type
            )

        return (types.float64 if vector.dtype == types.float64 else types.int64)(vector), generate

    return across_lanes


# One number from all lanes, always combined in the same order.
total = _reduction(_instruction("add"))
any_bits = _reduction(_instruction("or_"))
lowest = _reduction(lambda builder, first, second: extreme(builder, "<", first, second))
highest = _reduction(lambda builder, first, second: extreme(builder, ">", first, second))


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Make a vector with `value` in every lane."""
    vector = VectorType(types.unliteral(value))
    return vector(value), lambda context, builder, _, args: as_vector(
        context, builder, args[0], value, vector
    )


@intrinsic
def count_from(_: Any, start: Any) -> Any:
    """Make the int32 vector start, start + 1, and so on."""
    vector = VectorType(types.int32)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        steps = ir.Constant(context.get_value_type(vector), list(range(LANES)))
        return builder.add(as_vector(context, builder, args[0], start, vector), steps)

    return vector(start), generate


@intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    """Read pointer[index : index + LANES] as a vector."""
    sig = VectorType(pointer.dtype)(pointer, types.int64)
    return sig, lambda context, builder, _, args: read(context, builder, args[0], args[1], LANES)


@intrinsic
def store(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Write a vector to pointer[index : index + lanes]."""
    assert vector.dtype == pointer.dtype
    return types.none(pointer, types.int64, vector), lambda context, builder, _, args: write(
        context, builder, *args
    )


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose lane by lane, as np.where does. With a scalar mask, the choice never branches."""

    def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if isinstance(mask, VectorType):
            return builder.select(args[0], *_operands(context, builder, sig.args[1:], args[1:]))
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    if isinstance(mask, VectorType):
        return _common((chosen, otherwise))(mask, chosen, otherwise), generate
    scalar = types.float64 if types.float64 in (chosen, otherwise) else types.int64
    return scalar(types.boolean, scalar, scalar), generate


@intrinsic
def widen(_: Any, vector: Any) -> Any:
    """Convert int32 lanes to int64."""
    wide = VectorType(types.int64)
    return wide(vector), lambda context, builder, _, args: builder.sext(args[0], context.get_value_type(wide))


@intrinsic
def first_true(_: Any, mask: Any) -> Any:
    """The first lane that is set, or LANES."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(LANES))
        return builder.zext(builder.cttz(bits, cgutils.false_bit), cgutils.intp_t)

    return types.int64(mask), generate


@intrinsic
def running_sum(_: Any, vector: Any, before: Any) -> Any:
    """Compute the prefix sums of the lanes (a Hillis-Steele scan), on from the last lane of `before`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums, zeros = args[0], ir.Constant(args[0].type, [-0.0] * LANES)  # Only -0 adds nothing, even to -0.
        for distance in 1, 2, 4:
            sums = builder.fadd(
                sums, shuffle(builder, zeros, sums, range(LANES - distance, 2 * LANES - distance))
            )
        return builder.fadd(sums, shuffle(builder, args[1], args[1], [LANES - 1] * LANES))

    return vector(vector, before), generate


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    """Count the bits of an integer that is not negative, as int.bit_length does."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), generate
