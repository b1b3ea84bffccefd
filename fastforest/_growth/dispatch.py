"""Growing many trees on joblib's active backend: in threads, in processes or on a Dask cluster.

A tree depends only on the plan and its seed, so where and how often it is grown changes nothing.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import joblib
import numpy as np

from fastforest._fit.plan import Plan
from fastforest._fit.ranking import DenseRanks
from fastforest._growth.cluster import Cluster, Share
from fastforest._growth.routes import Report, grow_small_trees, grow_tree, is_on_disk, most_together
from fastforest._growth.shared_buffer import Parcel
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import as_task, count_threads, each_in_threads, with_helpers

_WORTH_JOBLIB = 50_000_000  # Rows x drawn columns x trees. Below it, joblib's 10 to 20 ms would show.
_WORTH_HELPERS = 200_000  # The same, for small trees. Below it, a second workspace costs more than it saves.
_CALLS_A_THREAD = 2  # For small trees: enough to balance the load, and to use the same memory again.
_TASKS_PER_WORKER = 4  # Between processes: enough to balance the load and to lose little with a worker.


def grow_trees(plan: Plan, seeds: Sequence[int], n_jobs: int | None, report: Report) -> list[Tree]:
    """Grow a tree for each seed. `report` is told of each finished tree, or each further share of one."""
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if not seeds:
        return []
    if cluster := Cluster.active(n_jobs):
        batches = _on_dask(plan, seeds, cluster)
    elif n_jobs == 1 or plan.budget is not None or getattr(backend, "supports_sharedmem", False):
        return grow_here(plan, seeds, n_jobs, report)
    else:
        batches = _in_processes(plan, seeds, n_jobs, backend)
    trees: dict[int, Tree] = {}
    for batch in batches:
        trees |= {tree.seed: tree for tree in batch}
        report(len(batch))
    return [trees[seed] for seed in seeds]


def grow_here(plan: Plan, seeds: Sequence[int], n_jobs: int | None, report: Report) -> list[Tree]:
    """Grow trees in this process: one in each thread, or each in several if there are threads to spare."""
    steps = len(plan.y) * plan.settings.max_features * len(seeds)
    if len(seeds) > 1 and most_together(plan) > 1:
        n_threads = count_threads(n_jobs, math.inf if steps >= _WORTH_HELPERS else 0)
        return _grow_small(plan, seeds, n_threads, report)
    n_threads = count_threads(n_jobs, steps)
    if plan.budget is not None:
        if is_on_disk(plan) and not plan.budget.stays_in_memory(n_threads):
            return [grow_tree(plan, seed, n_threads, report) for seed in seeds]
        n_threads = max(min(n_threads, plan.budget.threads_in_memory()), 1)
        plan = _loaded(plan, n_threads)
    in_each = math.ceil(n_threads / len(seeds)) if plan.budget is None else max(n_threads // len(seeds), 1)
    n_threads = min(n_threads, len(seeds))

    def grow(seed: int) -> Tree:
        return grow_tree(plan, seed, in_each, report)

    if n_threads == 1 or steps < _WORTH_JOBLIB or plan.budget is not None:
        with closing(each_in_threads(grow, seeds, n_threads)) as trees:  # type: ignore[type-var]
            return list(trees)
    with as_task(grow) as task:
        return joblib.Parallel(n_threads, prefer="threads")(map(joblib.delayed(task), seeds))


def _grow_small(plan: Plan, seeds: Sequence[int], n_threads: int, report: Report) -> list[Tree]:
    together = min(most_together(plan), math.ceil(len(seeds) / (_CALLS_A_THREAD * n_threads)))

    def grow(first: int) -> list[Tree]:
        trees = grow_small_trees(plan, seeds[first : first + together])
        report(len(trees))
        return trees

    return [tree for trees in with_helpers(grow, range(0, len(seeds), together), n_threads) for tree in trees]


def _loaded(plan: Plan, n_threads: int) -> Plan:
    """The plan with its ranks in memory by row too, if they were only on disk."""
    if not is_on_disk(plan):
        return plan
    if plan.per_thread.loaded is None:
        assert isinstance(plan.ranks, DenseRanks)
        ranks = plan.ranks.with_rows(n_threads)
        plan.per_thread.loaded = replace(plan, ranks=ranks)
    return plan.per_thread.loaded


def _grow_batch(plan: Plan, seeds: Sequence[int]) -> list[Tree]:
    return grow_here(plan, seeds, 1, lambda _: None)


def _grow_from_parcel(parcel: Parcel, seeds: Sequence[int]) -> list[Tree]:
    return _grow_batch(parcel.item, seeds)


def _grow_from_dataset(parcel: Parcel, seeds: Sequence[int], share: Share) -> list[Tree]:
    """Grow trees from a parcel whose plan lacks the table and targets, which this worker reads itself."""
    plan, origin = parcel.item, share.origin
    limit = share.limit(plan.budget.limit if plan.budget.is_chosen else None)
    budget = plan.budget.within(limit)
    y = plan.task.read_dataset(origin, "a forest", limit)[1]
    y = plan.criterion.targets.encode(y, plan.sum_starts)
    own = replace(plan, ranks=origin.table.ranks, y=y, budget=budget)
    return grow_here(own, seeds, 1, lambda _: None)


def _share_out(seeds: Sequence[int], n_workers: int) -> list[Sequence[int]]:
    n_tasks = min(len(seeds), _TASKS_PER_WORKER * n_workers)
    return [seeds[task::n_tasks] for task in range(n_tasks)]


def _in_processes(plan: Plan, seeds: Sequence[int], n_jobs: int | None, backend: Any) -> Iterator[list[Tree]]:
    """Grow trees in processes. joblib writes the parcel to shared memory once, and each task maps it."""
    if plan.per_thread.parcel is None:
        # One stump compiles the kernels here, and not in every process at once.
        grow_tree(
            replace(plan, settings=replace(plan.settings, max_depth=1)),
            seeds[0],
        )
        plan.per_thread.parcel = Parcel.pack(plan)
    batches = _share_out(seeds, joblib.effective_n_jobs(n_jobs))
    tasks = [joblib.delayed(_grow_from_parcel)(plan.per_thread.parcel, batch) for batch in batches]
    return_as = "generator" if backend.supports_return_generator else "list"
    return joblib.Parallel(n_jobs, prefer="threads", return_as=return_as, max_nbytes=0, mmap_mode="c")(tasks)


def _on_dask(plan: Plan, seeds: Sequence[int], cluster: Cluster) -> Iterator[list[Tree]]:
    if plan.origin is None and is_on_disk(plan):
        raise ValueError(
            "A cluster is sent a table in memory whole, which memory_limit does not allow. Build a Dataset, "
            "which the workers read from disk."
        )
    if plan.per_thread.on_cluster is None:
        bare = replace(plan, ranks=None, y=np.empty(0), origin=None)  # type: ignore[arg-type]
        plan.per_thread.on_cluster = cluster.hold(plan if plan.origin is None else bare)
    grow = _grow_from_parcel if plan.origin is None else _grow_from_dataset
    return cluster.each(grow, plan.per_thread.on_cluster, _share_out(seeds, cluster.n_threads), plan.origin)
