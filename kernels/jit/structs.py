"""Structs: small records that Python builds and kernels take by address.

A field is a number, an array (a pointer in kernels), another struct, or a link (see `linking`). Only a
`variable` can be changed by a kernel, so LLVM keeps the others in registers. Python can set any number
between calls. A method under `@inline`, `@helper` or `@kernel` is chosen by the struct's class when its
caller compiles: one generic kernel serves several classes, at no cost when it runs.
"""

import array
import ctypes
import dataclasses
import functools
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ClassVar, dataclass_transform, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.dispatcher import Dispatcher
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, models, register_model, unbox

from fastforest.kernels.jit.cache.sources import source_digest
from fastforest.kernels.jit.linking import LinkType, link_words
from fastforest.kernels.jit.pointers import PointerType, set_alias_class

_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}
_FIELD_WORDS = 3  # The most that any field takes: a pointer and the ends of its array.
_LINE_BYTES = 64
_POINTER_AT = (
    ctypes.c_void_p.from_address
)  # In NumPy's C interface, `data` is the field after the object's head.
_source: ContextVar[Callable[[int], np.ndarray] | None] = ContextVar("source_of_scratch", default=None)


def variable(default: Any = 0) -> Any:
    """Declare a number that kernels write."""
    return dataclasses.field(default=default, metadata={"is_variable": True})


def address_of(data: np.ndarray) -> int:
    """Find where an array begins. `data.ctypes` takes several times as long, which shows in a small fit."""
    return _POINTER_AT(id(data) + object.__basicsize__).value or 0


def scratch(size: int, dtype: Any = np.float64) -> Any:
    """Allocate zeros that begin a cache line, so no vector straddles two. Untouched pages cost no memory."""
    n_bytes = int(size) * np.dtype(dtype).itemsize
    source = _source.get()
    room = np.zeros(n_bytes + _LINE_BYTES, np.uint8) if source is None else source(n_bytes + _LINE_BYTES)
    return np.ndarray(size, dtype, room, -address_of(room) % _LINE_BYTES)


@contextmanager
def scratch_from(source: Callable[[int], np.ndarray]) -> Iterator[None]:
    """Have `scratch` ask `source` for its zeroed bytes within the block, so a fit keeps to a memory limit."""
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


class _Number:
    """A field that Python reads and writes in the words that kernels see."""

    def __init__(self, word: int, kind: type) -> None:
        self._word, self._kind = word, kind

    def __get__(self, struct: "Struct | None", _: Any) -> Any:
        if struct is None:
            return self
        return struct._floats[self._word] if self._kind is float else self._kind(struct._words[self._word])

    def __set__(self, struct: "Struct", value: Any) -> None:
        (struct._floats if self._kind is float else struct._words)[self._word] = self._kind(value)


@dataclass_transform(eq_default=False, kw_only_default=True)
class Struct:
    """A record for kernels, subclassed as a dataclass. It keeps its arrays, structs and links alive."""

    _layout: ClassVar[dict[str, tuple[int, Any, bool]]]  # Each field's word, annotation and mutability.
    _others: ClassVar[list[tuple[str, int, LinkType | None]]]  # The name and word of each that is no number.
    _words: array.array  # It is quicker to make and to set than NumPy's, which shows in a small fit.
    _floats: Any  # The same words.

    def __init_subclass__(cls) -> None:
        cls._layout, cls._others, word = {}, [], 0
        for field in dataclasses.fields(dataclasses.dataclass(cls, eq=False, repr=False, kw_only=True)):  # type: ignore[arg-type, call-overload]
            cls._layout[field.name] = word, field.type, "is_variable" in field.metadata
            if field.type in _NUMBERS:
                setattr(cls, field.name, _Number(word, field.type))  # type: ignore[arg-type]
            else:
                link = LinkType.of(field.type) if get_origin(field.type) is Callable else None  # type: ignore[arg-type]
                cls._others.append((field.name, word, link))
            word += 1 if field.type in _NUMBERS else _FIELD_WORDS

    def __new__(cls, **_: Any) -> Any:
        struct = super().__new__(cls)
        struct._words = array.array("q", bytes(8 * (_FIELD_WORDS * len(cls._layout) + 1)))
        struct._floats = memoryview(struct._words).cast("B").cast("d")
        return struct

    def __post_init__(self) -> None:
        """Write the fields that are no numbers. A small fit makes dozens of structs, so this is kept lean."""
        words, values, kinds = self._words, self.__dict__, []
        for name, word, link in self._others:
            value = values[name]
            if link is not None:
                kind, (words[word], words[word + 1]) = link, link_words(value, link)
            elif isinstance(value, Struct):
                kind, words[word] = value._numba_type_, value.address
            else:
                assert value.flags.c_contiguous
                words[word] = words[word + 1] = start = address_of(value)
                kind, words[word + 2] = _pointer_type(value.dtype), start + value.nbytes
            kinds.append(kind)
        self.address: int = words.buffer_info()[0]
        key = type(self), *map(id, kinds)  # Numba's types are slow to hash. Each is made once, and kept.
        if key not in _struct_types:
            others = iter(kinds)
            every = tuple(
                _NUMBERS.get(annotation) or next(others) for _, annotation, _ in self._layout.values()
            )
            _struct_types[key] = StructType(type(self), every)
        self._numba_type_: StructType = _struct_types[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **{name: getattr(self, name) for name in self._layout}), ()


@functools.cache
def _pointer_type(dtype: np.dtype) -> PointerType:
    return PointerType(numba.from_dtype(dtype))


class StructType(types.Type):
    def __init__(self, owner: type[Struct], kinds: tuple[Any, ...]) -> None:
        self.owner, self.kinds = owner, dict(zip(owner._layout, kinds, strict=True))
        # The name is part of a cached kernel's key, which must change with the methods that it took in.
        digest = source_digest(Path(sys.modules[owner.__module__].__file__ or ""))
        super().__init__(f"{owner.__name__}:{digest[:16]}({', '.join(map(str, kinds))})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        """Give the type a short name, since every function's symbol holds the types of its arguments."""
        return self.owner.__name__ + hashlib.sha256(self.name.encode()).hexdigest()[:16], ()


_struct_types: dict[tuple[Any, ...], StructType] = {}
register_model(StructType)(models.OpaqueModel)


@unbox(StructType)
def _unbox(_: Any, struct: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(struct, "address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)


class _MethodType(types.BoundFunction):
    def __init__(self, struct: StructType, name: str) -> None:
        self.this, self.method = struct, name
        types.Type.__init__(self, f"{struct}.{name}")

    @property
    def key(self) -> Any:
        return self.this, self.method

    @property
    def _function(self) -> Any:
        return types.Dispatcher(getattr(self.this.owner, self.method))

    def unify(self, *_: Any) -> None:
        return None

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        return self._function.get_call_type(context, (self.this, *args), keywords).as_method()

    def get_impl_key(self, signature: Any) -> Any:
        return self._function.get_impl_key(signature)


register_model(_MethodType)(lambda manager, method: manager[method.this])


@infer_getattr
class _Attributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        if name in struct.kinds:
            return struct.kinds[name]
        attribute = getattr(struct.owner, name, None)
        if isinstance(attribute, Dispatcher):
            return _MethodType(struct, name)
        return _NUMBERS.get(type(attribute))  # A constant of the class.


def _word(builder: Any, struct: Any, word: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(struct, [cgutils.intp_t(8 * word)]), kind.as_pointer())


def _stored_as(context: Any, kind: Any) -> Any:
    return cgutils.intp_t if kind == types.boolean else context.get_value_type(kind)


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, struct: StructType, value: Any, name: str) -> Any:
    if name not in struct.kinds:
        constant = getattr(struct.owner, name)
        return context.get_constant(_NUMBERS[type(constant)], constant)
    word, _, is_variable = struct.owner._layout[name]
    stored = _stored_as(context, struct.kinds[name])
    is_compound = isinstance(stored, ir.LiteralStructType)
    loads = [
        builder.load(_word(builder, value, word + offset, element))
        for offset, element in enumerate(stored.elements if is_compound else [stored])
    ]
    for load in loads:
        if is_variable:
            set_alias_class(load, name)
        else:
            load.set_metadata("invariant.load", builder.module.add_metadata([]))
    if is_compound:
        return cgutils.make_anonymous_struct(builder, loads)
    return cgutils.is_not_null(builder, loads[0]) if struct.kinds[name] == types.boolean else loads[0]


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct, given = signature.args
    word, _, is_variable = struct.owner._layout[name]
    assert is_variable, f"{struct.owner.__name__}.{name} is not declared as a variable"
    kind = struct.kinds[name]
    value = context.cast(builder, args[1], given, kind)
    if kind == types.boolean:
        value = builder.zext(value, cgutils.intp_t)
    set_alias_class(builder.store(value, _word(builder, args[0], word, value.type)), name)
