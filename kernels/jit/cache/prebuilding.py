"""For the wheel: compile kernels for a processor that this one need not be, without running them.

    python -m fastforest.kernels.jit.cache.prebuilding FOLDER SHARE SHARES

FOLDER holds entries for another processor, which say what to compile. The target and the folder to write are
Numba's: NUMBA_CPU_NAME, NUMBA_CPU_FEATURES and NUMBA_CACHE_DIR. Several processes can take a share each.
"""

import functools
import importlib
import sys
from pathlib import Path

import numba

from fastforest.kernels.jit.cache import entries, folders, sources
from fastforest.kernels.jit.cache.processors import AVX512_FAST_GATHER

_GATHERS = sources.FOLDER / "jit" / "node_reads.py"


def compile_like(paths: list[Path]) -> None:
    only_gathers = (numba.config.CPU_NAME, numba.config.CPU_FEATURES) == AVX512_FAST_GATHER
    for entry in map(entries.read, paths):
        module = importlib.import_module(entry.module)
        if not only_gathers or _GATHERS in sources.sources_of(Path(module.__file__ or "")):
            functools.reduce(getattr, entry.qualified_name.split("."), module).compile(entry.argument_types)


if __name__ == "__main__":
    folder, share, shares = sys.argv[1:]
    compile_like(sorted(Path(folder).rglob(f"*{folders.SUFFIX}"))[int(share) :: int(shares)])
