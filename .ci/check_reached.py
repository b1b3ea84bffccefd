"""Fail if a kernel has no compiled form in a cache. A cache that began empty shows what a run reached.

python .ci/check_reached.py FOLDER
"""

import gc
import importlib
import pkgutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fastforest import kernels
from fastforest.kernels.jit.cache import entries, folders, store


def every_kernel() -> set[str]:
    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        importlib.import_module(module.name)
    functions = [cache.function for cache in gc.get_objects() if type(cache) is store.KernelCache]
    return {f"{function.__module__}.{function.__qualname__}" for function in functions}


def unreached(folder: Path) -> list[str]:
    found = map(entries.read, folder.rglob(f"*{folders.SUFFIX}"))
    return sorted(every_kernel() - {f"{entry.module}.{entry.qualified_name}" for entry in found})


if __name__ == "__main__":
    if not store.fits_numba():
        sys.exit("This version of Numba keeps kernels in its own cache, which this check cannot read.")
    if missed := unreached(Path(sys.argv[1])):
        sys.exit("Add a step to fastforest/_cli/_exercises.py that reaches:\n  " + "\n  ".join(missed))
    print(f"All {len(every_kernel())} kernels were reached.")
