"""Bare pointers into arrays: `p[i]`, `p[i] = x` and `p + i`.

An array costs a reference count and seven words each time it is passed, and a wraparound test for
each subscript. A pointer costs none of these and compiles several times faster. Integers are read
as int64. With NUMBA_BOUNDSCHECK=1 a pointer carries its array's ends, and every access is checked.
"""

import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

from fastforest.kernels.jit.compile import CHECK_BOUNDS

Pointer: TypeAlias = Any
Record: TypeAlias = Any  # One element of a structured array: mutable, and passed by reference.

_FIELDS = ("here", "first", "end") if CHECK_BOUNDS else ("here",)


class PointerType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Pointer({dtype})")


@register_model(PointerType)
class _PointerModel(models.StructModel):
    def __init__(self, manager: Any, pointer: PointerType) -> None:
        super().__init__(manager, pointer, [(name, types.CPointer(pointer.dtype)) for name in _FIELDS])


def address(context: Any, builder: Any, pointer: Any, index: Any, count: int = 1) -> Any:
    """The LLVM address of `count` elements from pointer[index] on."""
    start = builder.gep(builder.extract_value(pointer, 0), [index])
    if CHECK_BOUNDS:
        end = builder.gep(start, [cgutils.intp_t(count)])
        before = builder.icmp_unsigned("<", start, builder.extract_value(pointer, 1))
        beyond = builder.icmp_unsigned(">", end, builder.extract_value(pointer, 2))
        with cgutils.if_unlikely(builder, builder.or_(before, beyond)):
            context.call_conv.return_user_exc(
                builder, IndexError, (f"out of bounds in {builder.function.name}",)
            )
    return start


def set_alias_class(access: Any, name: str = "an array") -> Any:
    """Tell LLVM that a load or store never meets one of another class, so a loop need not read it again."""
    module = access.module
    root = module.add_metadata([ir.MetaDataString(module, "fastforest")])
    kind = module.add_metadata([ir.MetaDataString(module, name), root, cgutils.intp_t(0)])
    access.set_metadata("tbaa", module.add_metadata([kind, kind, cgutils.intp_t(0)]))
    return access


def _make_pointer(builder: Any, data: Any, length: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [data, data, builder.gep(data, [length])][: len(_FIELDS)])


def _with_pointers(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        assert kind.layout == "C"
        return PointerType(kind.dtype)
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_with_pointers(field) for field in kind], kind.instance_class)
    return kind


def _convert(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        return _make_pointer(builder, array.data, array.nitems)
    if isinstance(kind, types.BaseNamedTuple):
        fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        converted = [_convert(context, builder, *field) for field in fields]
        return context.make_tuple(builder, _with_pointers(kind), converted)
    return value


@intrinsic
def pointers(_: Any, value: Any) -> Any:
    """Turn a C-ordered array, or each in a named tuple, into a flat pointer. Anything else stays as it is.

    A pointer keeps nothing alive: take it only of an argument, which the caller owns.
    """
    return _with_pointers(value)(value), lambda context, builder, _, args: _convert(
        context, builder, value, *args
    )


@intrinsic
def pointer_at(_: Any, place: Any, length: Any, dtype: Any) -> Any:
    """A pointer to `length` elements of the NumPy `dtype` at the machine address `place`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = builder.inttoptr(args[0], ir.PointerType(context.get_data_type(dtype.dtype)))
        return _make_pointer(builder, data, args[1])

    return PointerType(dtype.dtype)(types.int64, types.int64, dtype), generate


@intrinsic(prefer_literal=True)
def stack_buffer(_: Any, length: Any) -> Any:
    """A pointer to a constant number of int64, which last until the calling function returns."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.ArrayType(cgutils.intp_t, length.literal_value))
        return _make_pointer(builder, builder.bitcast(data, cgutils.intp_t.as_pointer()), args[0])

    return PointerType(types.int64)(length), generate


def _read_as(dtype: Any) -> Any:
    return types.int64 if isinstance(dtype, types.Integer) and dtype.bitwidth < 64 else dtype


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        if isinstance(args[0], PointerType):
            return signature(_read_as(args[0].dtype), args[0], types.int64)


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        if isinstance(args[0], PointerType):
            return signature(types.none, args[0], types.int64, args[0].dtype)


@infer_global(operator.add)
class _Advance(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        if isinstance(args[0], PointerType):
            return signature(args[0], args[0], types.int64)


@lower_builtin(operator.getitem, PointerType, types.int64)
def _get_item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    dtype = sig.args[0].dtype
    value = context.unpack_value(builder, dtype, address(context, builder, *args))
    if isinstance(dtype, types.Number):
        set_alias_class(value)
    return context.cast(builder, value, dtype, sig.return_type)


@lower_builtin(operator.setitem, PointerType, types.int64, types.Any)
def _set_item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    context.pack_value(builder, sig.args[2], args[2], address(context, builder, *args[:2]))
    if isinstance(sig.args[2], types.Number):
        set_alias_class(builder.block.instructions[-1])
    return context.get_dummy_value()


@lower_builtin(operator.add, PointerType, types.int64)
def _advance(_: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.insert_value(args[0], builder.gep(builder.extract_value(args[0], 0), [args[1]]), 0)
