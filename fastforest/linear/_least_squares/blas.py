"""Our threads in place of BLAS's own, for work that comes in many small products."""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fastforest._plumbing.threads import in_threads

MAX_RUNS = 32  # Each run keeps a sum of its own.
MIN_RUN = 4  # Blocks: fewer take less time than starting a thread.

Terms = Sequence[np.ndarray]


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _OneThread:
    """BLAS's limit is the whole process's, so the first thread to enter sets it and the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _libraries().limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneThread()


def add_up(blocks: Iterable[Terms]) -> Terms:
    """The sums of the first, second, ... arrays of all blocks."""
    return functools.reduce(lambda sums, terms: list(map(np.add, sums, terms)), blocks)


def add_up_in_threads(terms: Callable[[slice], Terms], parts: list[slice]) -> Terms:
    """Sum the blocks on as many threads as BLAS may use, in an order that does not depend on that."""
    n_runs = min(len(parts) // MIN_RUN, MAX_RUNS)
    if n_runs < 2:
        return add_up(map(terms, parts))
    runs = [parts[len(parts) * run // n_runs : len(parts) * (run + 1) // n_runs] for run in range(n_runs)]
    n_threads = min((library.num_threads for library in _libraries().lib_controllers), default=1)
    with one_blas_thread:
        return add_up(in_threads(lambda run: add_up(map(terms, run)), runs, n_threads))
