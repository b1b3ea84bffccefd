"""The hardware and the versions that a result belongs to."""

import contextlib
import os
import platform
import re
import shutil
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from joblib import cpu_count

import fastforest
from fastforest.bench.isolate import Failed, run_command


def hardware() -> dict[str, Any]:
    return {
        "processor": _processor(),
        "cores": cpu_count(),
        "memory_bytes": _memory_bytes(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def versions(distributions: Iterable[str] = ()) -> dict[str, str]:
    """Our own stack, and those of `distributions` that are installed."""
    found = {"fastforest": fastforest.__version__, "Python": platform.python_version()}
    for name in ("numpy", "numba", "scikit-learn", *distributions):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def r_package_version(package: str) -> str | None:
    """`None` unless Rscript is on the PATH and has the package."""
    if shutil.which("Rscript"):
        with contextlib.suppress(Failed):
            return run_command(["Rscript", "-e", f"cat(format(packageVersion('{package}')))"], jobs=1).strip()
    return None


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def _memory_bytes() -> int | None:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError):
        return None
