"""Threads for short steps on arrays in this process's memory.

Trees are grown through joblib, which may send them to other machines. Ranking, prediction and small
fits take too little time to bear its start-up and polling.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import TypeVar

import joblib
import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_A_THREAD = 50_000  # Steps of some tens of nanoseconds; starting threads costs about as much.
WAKE_SECONDS = 0.2
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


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
    """This process's share of the cores, which joblib tells each of its workers in a variable."""
    limit = os.environ.get("NUMBA_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdecimal() else cores


def check_wanted() -> None:
    """End this thread's task if its caller has stopped waiting, as after Ctrl-C."""
    if any(event.is_set() for event in _abandoned.get()):
        raise CancelledError


@contextmanager
def as_task(function: Callable[[Item], Result]) -> Iterator[Callable[[Item], Result]]:
    """The function for other threads to call. It has this one's context, and is wanted within the block."""
    context, event = copy_context(), threading.Event()
    context.run(_abandoned.set, (*_abandoned.get(), event))
    try:
        yield lambda item: context.copy().run(function, item)
    finally:
        event.set()


@contextmanager
def thread_pool(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """Open a pool that, after Ctrl-C, does not wait for threads that may be deep in compiled code."""
    pool, waits = ThreadPoolExecutor(n_threads), True
    try:
        yield pool
    except KeyboardInterrupt:
        waits = False
        raise
    finally:
        pool.shutdown(waits, cancel_futures=True)


def each_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    """Yield `function` of each item, in order, as it becomes ready."""
    if n_threads == 1:
        yield from map(function, items)
    else:
        with thread_pool(n_threads) as pool, as_task(function) as task:
            futures = deque(pool.submit(task, item) for item in items)
            while futures:
                yield awaited(futures.popleft())


def in_background(function: Callable[[], Result]) -> Result:
    """Call it in another thread, so that this one hears Ctrl-C during long steps of compiled code."""
    with thread_pool(1) as pool, as_task(lambda _: function()) as task:
        return awaited(pool.submit(task, None))


def awaited(future: Future[Result]) -> Result:
    """Wait for a result in short steps. One long wait could miss a Ctrl-C."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(WAKE_SECONDS)
    return future.result()


def in_threads(function: Callable[[Item], Result], items: Iterable[Item], n_threads: int) -> list[Result]:
    return list(each_in_threads(function, items, n_threads))


def with_helpers(function: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    """Do as `in_threads` does, for items so quick that this thread should take its share and not wait."""
    results: dict[int, Result] = {}
    turns = iter(range(len(items)))

    def take_turns(_: object) -> None:
        for turn in turns:
            check_wanted()
            results[turn] = function(items[turn])

    n_helpers = min(n_threads, len(items)) - 1
    with thread_pool(max(n_helpers, 1)) as pool, as_task(take_turns) as task:
        helpers = [pool.submit(task, None) for _ in range(n_helpers)]
        take_turns(None)
        for helper in helpers:
            awaited(helper)
    return [results[turn] for turn in range(len(items))]


def row_ranges(n_rows: int, n_threads: int, longest: int) -> list[tuple[int, int]]:
    """Even ranges of at most `longest` rows, the same number for each thread."""
    n_ranges = min(-(-n_rows // (longest * n_threads)) * n_threads, n_rows)
    return [(n_rows * part // n_ranges, n_rows * (part + 1) // n_ranges) for part in range(n_ranges)]


def read_only(array: np.ndarray) -> np.ndarray:
    """A view for a kernel, which would otherwise compile once for writable input and once for the rest."""
    view = array.view()
    view.setflags(write=False)
    return view
