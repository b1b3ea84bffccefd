"""One compiled form of one kernel, as a file.

Its name is a digest of all that shaped the code, so no index is needed, and processes that compile at
once cannot disturb each other. A cut or damaged file fails zlib's checksum.
"""

import hashlib
import os
import pickle
import platform
import sys
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
from numba.core import serialize

from fastforest.kernels.jit.cache.folders import SUFFIX
from fastforest.kernels.jit.cache.processors import Processor
from fastforest.kernels.jit.cache.sources import source_digest


class Entry(NamedTuple):
    module: str
    qualified_name: str
    argument_types: tuple[Any, ...]
    compiled: tuple[Any, ...]  # Numba's own form of it.


def version_of(function: Callable[..., Any]) -> str:
    """A digest of all that shapes a kernel's code, but for its arguments' types and the processor."""
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    code = (
        function.__module__,
        function.__qualname__,
        captured,
        source_digest(Path(function.__code__.co_filename)),
    )
    python = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), sys.platform, platform.machine()
    compiler = numba.__version__, llvmlite.__version__, int(numba.config.OPT), bool(numba.config.BOUNDSCHECK)
    return _digest(code, python, compiler)


def file_name(function: Callable[..., Any], argument_types: tuple[Any, ...], processor: Processor) -> str:
    digest = _digest(version_of(function), [str(kind) for kind in argument_types], tuple(processor))
    return f"{function.__name__.strip('<>')}-{digest}{SUFFIX}"


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def read(path: Path) -> Entry:
    return Entry(*pickle.loads(zlib.decompress(path.read_bytes())))


def write(path: Path, entry: Entry) -> None:
    """Write an entry atomically: whole or not at all."""
    content = zlib.compress(serialize.dumps(tuple(entry)))
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_bytes(content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
