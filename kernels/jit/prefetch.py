"""Asking for a line of memory some steps before it is needed."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_FOR_READING, _INTO_EVERY_CACHE, _DATA = 0, 3, 1


@intrinsic
def prefetch(_: Any, pointer: Any, index: Any) -> Any:
    """Hint that pointer[index] will soon be read. The hint does not wait, and never faults."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        place = builder.bitcast(builder.gep(builder.extract_value(args[0], 0), [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(hint, [place, *map(cgutils.int32_t, (_FOR_READING, _INTO_EVERY_CACHE, _DATA))])
        return context.get_dummy_value()

    return types.none(pointer, types.int64), generate
