"""The one compile policy: flags, the disk cache, and the notice that a compile has begun."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# Every flag is set, because Numba lets a callee inherit unset ones from its first caller.
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
CHECK_BOUNDS = bool(numba.config.BOUNDSCHECK)


_PACKAGE, _FOLDER = "fastforest.kernels", Path(__file__).parents[1]
_IMPORT = re.compile(rf"^from {_PACKAGE}([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _read_source(path: Path) -> tuple[str, list[Path]]:
    """A kernel file's text, and the kernel files that it imports."""
    text, imported = path.read_text("utf-8"), []
    for module, names in _IMPORT.findall(text):
        stem = _FOLDER.joinpath(*module.split("."))
        candidates = [stem.with_suffix(".py"), *(stem / f"{name}.py" for name in re.findall(r"\w+", names))]
        imported += filter(Path.is_file, candidates)
    return text, imported


@functools.cache
def source_digest(path: Path) -> str:
    """Of a file and every kernel file that it imports, directly or not."""
    sources = [path]
    for source in sources:
        sources += [other for other in dict.fromkeys(_read_source(source)[1]) if other not in sources]
    return hashlib.sha256("".join(_read_source(source)[0] for source in sources).encode()).hexdigest()


@functools.cache
def _announce_compile() -> None:
    print("fastforest: compiling kernels for this machine; later runs reuse them.", file=sys.stderr)


class _CacheFiles(IndexDataCacheFile):
    """A file named for each signature. By Numba's index, two processes can give two kernels one name."""

    def _name(self, key: Any) -> str:
        signature, processor, _ = key
        identity = repr((signature, processor, self._version, self._source_stamp, CHECK_BOUNDS)).encode()
        return self._data_name(int.from_bytes(hashlib.sha256(identity).digest()[:8]))

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), data)

    def load(self, key: Any) -> Any:
        try:
            return self._load_data(self._name(key))
        except OSError:
            return None


class _KernelCache(FunctionCache):
    """Numba's own cache misses a change to a callee in another file; this one sees each imported source."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = source_digest(Path(function.__code__.co_filename))
        self._cache_file = _CacheFiles(self._cache_path, self._impl.filename_base, digest)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        compiled = super().load_overload(sig, target_context)
        if compiled is None:
            _announce_compile()
        return compiled


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(**_FLAGS, forceinline=False, no_cpython_wrapper=False)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: run uncached.
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind


class _Helper(CPUDispatcher):
    """Compiles once for `f(0)`, `f(1)` and an integer of any width, where Numba would compile for each."""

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
    """A `helper` that is always folded into its caller."""
    return _helper(function, forceinline=True)
