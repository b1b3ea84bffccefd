"""Where compiled kernels are kept, and how old ones leave."""

import contextlib
import functools
import os
import time
from pathlib import Path

import numba
from numba.core import caching

from fastforest.kernels.jit.cache import sources

PREBUILT = sources.FOLDER / "prebuilt"  # Only a built wheel has it.
SUFFIX = ".kernel"
_DAY = 24 * 60 * 60
_UNUSED_DAYS = 30


def _anchor() -> None:
    """Do nothing. Numba chooses a folder for each function, and every kernel takes this one's."""


@functools.cache
def writable() -> Path | None:
    """NUMBA_CACHE_DIR, the package's own folder or the user's cache: the first that can be written."""
    try:
        return Path(caching.FunctionCache(_anchor).cache_path)
    except RuntimeError:
        return None


@functools.cache
def readable() -> list[Path]:
    """List the folders to read, with those Numba passes over: they may have been filled while writable."""
    named, in_package, user_wide = caching.CacheImpl._locator_classes[:3]
    locators = [named] if numba.config.CACHE_DIR else [in_package, user_wide]
    folders = [writable(), *(Path(locator(_anchor, __file__).get_cache_path()) for locator in locators)]
    return list(dict.fromkeys(filter(None, folders)))


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        if path.parent == writable() and path.stat().st_mtime < time.time() - _DAY:
            os.utime(path)


@functools.cache
def prune(folder: Path) -> None:
    """Once in a process, delete what has not been used for a month, nor since this version was installed."""
    installed = max(path.stat().st_mtime for path in [Path(numba.__file__), *sources.FOLDER.rglob("*.py")])
    cutoff = min(installed, time.time() - _UNUSED_DAYS * _DAY)
    for path in folder.glob(f"*{SUFFIX}*"):
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < cutoff:
                path.unlink()
