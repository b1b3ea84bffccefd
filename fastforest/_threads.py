"""Threads for short steps on arrays in this process's memory.

Trees are grown through joblib, which may send them to other machines. Ranking, prediction and small
fits take too little time to bear its start-up and polling.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_A_THREAD = 50_000  # Steps of some tens of nanoseconds; starting threads costs about as much.


def count_threads(n_jobs: int | None, steps: float) -> int:
    """How many threads to give a task of about `steps` cells, or rows times trees."""
    if steps < _WORTH_A_THREAD or n_jobs == 1:
        return 1
    # Not joblib's `effective_n_jobs`, which counts processes, and so gives one where none can be started.
    backend, configured = joblib.parallel.get_active_backend()
    if isinstance(backend, joblib.parallel.SequentialBackend):
        return 1
    wanted, cores = n_jobs or configured or 1, joblib.cpu_count()
    return min(wanted, cores) if wanted > 0 else max(1, _share_of(cores) + 1 + wanted)


def _share_of(cores: int) -> int:
    """joblib gives each of its worker processes a share of the cores, in this variable among others."""
    limit = os.environ.get("NUMBA_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdecimal() else cores


def each_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    """`function` of each item, in order, as it becomes ready."""
    if n_threads == 1:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(function, items)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item], n_threads: int) -> list[Result]:
    return list(each_in_threads(function, items, n_threads))


def row_ranges(n_rows: int, n_threads: int, longest: int) -> list[tuple[int, int]]:
    """Even ranges of at most `longest` rows, the same number for each thread."""
    n_ranges = min(-(-n_rows // (longest * n_threads)) * n_threads, n_rows)
    return [(n_rows * part // n_ranges, n_rows * (part + 1) // n_ranges) for part in range(n_ranges)]


def read_only(array: np.ndarray) -> np.ndarray:
    """A view for a kernel, which would otherwise compile once for writable input and once for the rest."""
    view = array.view()
    view.setflags(write=False)
    return view


def all_read_only(fields: Any) -> Any:
    """A named tuple with each of its arrays `read_only`."""
    return fields._make(read_only(field) if isinstance(field, np.ndarray) else field for field in fields)
