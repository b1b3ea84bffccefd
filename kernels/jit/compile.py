"""The one compile policy: flags, the disk cache, and the notice that a compile has begun."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import types
from numba.core.registry import CPUDispatcher

from fastforest.kernels.jit.cache import notice, store

Function = TypeVar("Function", bound=Callable[..., Any])

# Every flag is set, because Numba lets a callee inherit unset ones from its first caller.
_FLAGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
CHECK_BOUNDS = bool(numba.config.BOUNDSCHECK)

if numba.config.DISABLE_JIT:
    raise ImportError(
        "fastforest cannot run with NUMBA_DISABLE_JIT set: its kernels work only when compiled."
    )
notice.announce_long_waits()

# Our pipeline reaches far into Numba. A version that it has not met keeps its own, slower one.
if numba.version_info.short <= (0, 68):
    from fastforest.kernels.jit.pipeline import Compiler

    _FLAGS["pipeline_class"] = Compiler


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(**_FLAGS, forceinline=False, no_cpython_wrapper=False)(function)
    store.attach(dispatcher)
    return cast(Function, dispatcher)


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind


class _Helper(CPUDispatcher):
    """A dispatcher that compiles once for `f(0)`, `f(1)` and any width of integer, not once for each."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(_widened, args)), kws)


def _helper(function: Function, forceinline: bool) -> Function:
    dispatcher = numba.njit(**_FLAGS, forceinline=forceinline, no_cpython_wrapper=True)(function)
    dispatcher.__class__ = _Helper
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. Calling it from Python crashes."""
    return _helper(function, forceinline=False)


def inline(function: Function) -> Function:
    """Compile a `helper` that is always folded into its caller."""
    return _helper(function, forceinline=True)


@inline
def wide(field: int) -> int:
    """Widen a record's narrow field to int64, so that the variable that takes it has one type throughout."""
    return field + 0
