"""Growing many trees on joblib's active backend: in threads, in processes or on a Dask cluster.

A tree depends only on the plan and its seed, so where and how often it is grown changes nothing.
"""

import copy
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import joblib

from fastforest._fit.growing import grow_tree
from fastforest._fit.plan import Plan
from fastforest._fit.shared_buffer import Parcel
from fastforest._model.tree import Tree
from fastforest._threads import count_threads, each_in_threads

_WORTH_JOBLIB = 50_000_000  # Rows x drawn columns x trees. Below it, joblib's 10 to 20 ms would show.
_TASKS_PER_WORKER = 4  # Between processes: enough to balance the load and to lose little with a worker.


def grow_trees(
    plan: Plan, seeds: Sequence[int], n_jobs: int | None, on_tree: Callable[[], Any]
) -> list[Tree]:
    """One tree for each seed. No call into a kernel lasts longer than a tree, so Ctrl-C is heard."""
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if n_jobs == 1 or not seeds or getattr(backend, "supports_sharedmem", False):
        batches = _in_this_process(plan, seeds, n_jobs)
    elif hasattr(backend, "submit_kwargs"):
        batches = _on_dask(plan, seeds, backend)
    else:
        batches = _in_processes(plan, seeds, n_jobs, backend)
    trees: dict[int, Tree] = {}
    for batch in batches:
        for tree in batch:
            trees[tree.seed] = tree
            on_tree()
    return [trees[seed] for seed in seeds]


def _grow_batch(plan: Plan, seeds: Sequence[int]) -> list[Tree]:
    return [grow_tree(plan, seed) for seed in seeds]


def _grow_from_parcel(parcel: Parcel, seeds: Sequence[int]) -> list[Tree]:
    return _grow_batch(parcel.item, seeds)


def _share_out(seeds: Sequence[int], n_workers: int) -> list[Sequence[int]]:
    n_tasks = min(len(seeds), _TASKS_PER_WORKER * n_workers)
    return [seeds[task::n_tasks] for task in range(n_tasks)]


def _in_this_process(plan: Plan, seeds: Sequence[int], n_jobs: int | None) -> Iterator[list[Tree]]:
    steps, grow = len(plan.y) * plan.settings.max_features * len(seeds), partial(_grow_batch, plan)
    batches = [[seed] for seed in seeds]
    n_threads = count_threads(n_jobs, steps)
    if n_threads == 1 or steps < _WORTH_JOBLIB:
        return each_in_threads(grow, batches, n_threads)
    return joblib.Parallel(n_threads, prefer="threads", return_as="generator")(
        map(joblib.delayed(grow), batches)
    )


def _in_processes(plan: Plan, seeds: Sequence[int], n_jobs: int | None, backend: Any) -> Iterator[list[Tree]]:
    """joblib writes the parcel to shared memory once, and each task maps it."""
    if not hasattr(plan.per_thread, "parcel"):
        # One stump compiles the kernels here, and not in every process at once.
        grow_tree(
            replace(plan, settings=replace(plan.settings, max_depth=1), per_thread=threading.local()),
            seeds[0],
        )
        plan.per_thread.parcel = Parcel.pack(plan)
    batches = _share_out(seeds, joblib.effective_n_jobs(n_jobs))
    tasks = [joblib.delayed(_grow_from_parcel)(plan.per_thread.parcel, batch) for batch in batches]
    return_as = "generator" if backend.supports_return_generator else "list"
    return joblib.Parallel(n_jobs, prefer="threads", return_as=return_as, max_nbytes=0, mmap_mode="c")(tasks)


def _on_dask(plan: Plan, seeds: Sequence[int], backend: Any) -> Iterator[list[Tree]]:
    """Through the backend's client. joblib's own calls scatter large arguments, which are then lost with
    the worker that holds them, and wait for ever on a task that Dask has given up.
    """
    import dask
    from distributed import as_completed

    client, batches = backend.client, _share_out(seeds, backend.effective_n_jobs(-1))
    options = {"pure": False} | backend.submit_kwargs
    if not hasattr(plan.per_thread, "on_cluster"):
        # As a task's result, it passes from worker to worker, and the scheduler can always remake it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            plan.per_thread.on_cluster = client.submit(_hold_table, Parcel.pack(plan), **options)
    # Left to itself, the scheduler would put every task where the table already is.
    slots = [worker for worker, n_threads in client.nthreads().items() for _ in range(n_threads)]
    places = [{"workers": [worker], "allow_other_workers": True} for worker in slots]
    if not places or options.keys() & {"workers", "resources"}:
        places = [{}]
    futures = [
        client.submit(_grow_from_parcel, plan.per_thread.on_cluster, batch, **place | options)
        for batch, place in zip(batches, itertools.cycle(places))
    ]
    finished = as_completed(futures, loop=client.loop)
    del futures  # So that the cluster forgets each batch once it has arrived.
    try:
        with backend.retrieval_context():  # A fit inside a task gives up its thread while it waits.
            for future in finished:
                yield copy.deepcopy(future.result())  # Aligned, and free of the message.
    finally:
        client.cancel(list(finished.futures))


def _hold_table(parcel: Parcel) -> Parcel:
    return parcel
