"""The hardware and the versions that a result belongs to."""

import contextlib
import os
import platform
import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

from joblib import cpu_count

import fastforest
from fastforest.bench.isolate import Failed, run_command

_RUNNING = {"fastforest": fastforest.__version__, "Python": platform.python_version()}
_R_PACKAGES = "glmnet", "grf", "ranger"


def hardware() -> dict[str, Any]:
    return {
        "processor": _processor(),
        "cores": cpu_count(),
        "memory_bytes": _memory_bytes(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def versions() -> dict[str, str]:
    """The versions of our own stack."""
    packages = "fastforest", "Python", "numpy", "numba", "scikit-learn"
    return {name: version for name in packages if (version := version_of(name))}


def version_of(package: str) -> str | None:
    """The version of a package for Python or R, or `None` if it is not installed."""
    if package in _RUNNING:
        return _RUNNING[package]
    with contextlib.suppress(metadata.PackageNotFoundError, Failed):
        if package not in _R_PACKAGES:
            return metadata.version(package)
        if shutil.which("Rscript"):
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
