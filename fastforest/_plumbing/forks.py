"""Knowing a forked process in which Polars would wait for ever, since its threads stayed in the parent."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_POOL_THREAD = re.compile(r"polars-\d|async-executor")
_is_polars_running = _is_polars_lost = False


def require_polars_threads(purpose: str) -> None:
    """Refuse work that needs Polars, if this process was forked from one that had used it."""
    if _is_polars_lost:
        raise RuntimeError(
            f"{purpose} needs Polars, which hangs in a process that was forked after Polars had run. Start "
            'processes by "spawn", as with multiprocessing.get_context("spawn").'
        )


def _before_fork() -> None:
    global _is_polars_running
    _is_polars_running = "polars" in sys.modules and (sys.platform != "linux" or _has_pool_threads())


def _has_pool_threads() -> bool:
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # A thread may end meanwhile.
            if _POOL_THREAD.match(name.read_text(errors="replace")):
                return True
    return False


def _in_child() -> None:
    global _is_polars_lost
    _is_polars_lost |= _is_polars_running


def watch_forks() -> None:
    if sys.platform != "win32":
        os.register_at_fork(before=_before_fork, after_in_child=_in_child)
