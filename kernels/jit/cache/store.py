"""The cache that a kernel's dispatcher asks before it compiles. No fault in it fails a fit."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numba.core import caching, compiler, runtime, sigutils

from fastforest.kernels.jit.cache import entries, folders
from fastforest.kernels.jit.cache.processors import Processor, stand_ins


def attach(dispatcher: Any) -> None:
    """Give a dispatcher our cache; or Numba's plain one, if ours does not fit this Numba's internals."""
    if fits_numba() and hasattr(dispatcher, "_cache"):
        dispatcher._cache = KernelCache(dispatcher.py_func)
        return
    # Numba names its files for the function, so this makes it see a change in any imported source.
    dispatcher.py_func.__qualname__ += f"_{entries.version_of(dispatcher.py_func)}"
    with contextlib.suppress(RuntimeError):  # No folder is writable.
        dispatcher.enable_caching()


@functools.cache
def fits_numba() -> bool:
    """Whether each internal that `KernelCache` uses is still there, and takes what it took."""
    try:
        from numba.core.codegen import JITCPUCodegen

        expected = {
            caching.NullCache.load_overload: ["self", "sig", "target_context"],
            caching.NullCache.save_overload: ["self", "sig", "cres"],
            compiler.CompileResult._reduce: ["self"],
            JITCPUCodegen.magic_tuple: ["self"],
            runtime.rtsys.initialize: ["ctx"],
        }
        is_alike = all(list(inspect.signature(call).parameters) == names for call, names in expected.items())
        folders.readable()
        return is_alike and hasattr(compiler.CompileResult, "_rebuild")
    except (AttributeError, ImportError, TypeError, ValueError):
        return False


class KernelCache:
    """One kernel's disk cache, with the methods that a dispatcher calls on Numba's caches."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        entries.version_of(function)  # Reads the sources now, while they are those that were imported.

    @property
    def cache_path(self) -> Path | None:
        return folders.writable()

    def flush(self) -> None:
        """Do nothing, as an entry is never out of date: a change of source changes its name."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's cache also imports all of its implementations here, which compiled code does not need.
        runtime.rtsys.initialize(target_context)
        for path in self._paths(_argument_types(sig), _processor(target_context.codegen())):
            with contextlib.suppress(Exception):  # Absent, unreadable or damaged.
                compiled = compiler.CompileResult._rebuild(target_context, *entries.read(path).compiled)
                folders.mark_used(path)
                return compiled
        return None

    def _paths(self, types: tuple[Any, ...], processor: Processor) -> Iterator[Path]:
        name = entries.file_name(self.function, types, processor)
        yield from (folder / name for folder in [*folders.readable(), folders.PREBUILT])
        for other in stand_ins(processor):
            yield folders.PREBUILT / entries.file_name(self.function, types, other)

    def save_overload(self, sig: Any, cres: Any) -> None:
        try:
            self._save(_argument_types(sig), cres)
        except Exception as error:
            _warn_unkept(getattr(error, "strerror", None) or str(error))

    def _save(self, types: tuple[Any, ...], compiled: Any) -> None:
        function, folder = self.function, folders.writable()
        if folder is None:
            raise OSError("no folder is writable")
        if compiled.library.has_dynamic_globals:
            raise ValueError(f"{function.__qualname__} holds an address of this process")
        path = folder / entries.file_name(function, types, _processor(compiled.codegen))
        folders.prune(folder)
        entries.write(
            path, entries.Entry(function.__module__, function.__qualname__, types, compiled._reduce())
        )


def _argument_types(sig: Any) -> tuple[Any, ...]:
    return tuple(sigutils.normalize_signature(sig)[0])


def _processor(codegen: Any) -> Processor:
    return Processor(*codegen.magic_tuple()[1:])


class UnkeptKernelsWarning(RuntimeWarning):
    """A kernel compiled, and could not be saved."""


@functools.cache
def _warn_unkept(cause: str) -> None:
    place = f" in {folders.writable()}" if folders.writable() else ""
    message = (
        f"fastforest cannot keep its compiled kernels{place}: {cause}. Each process will compile them again. "
        "NUMBA_CACHE_DIR names another folder for them."
    )
    warnings.warn(message, UnkeptKernelsWarning, stacklevel=1)
