"""Growing many trees through joblib: in threads, in processes or on a cluster."""

from collections.abc import Callable, Sequence
from typing import Any

import joblib

from fastforest._trees.growing import grow_tree
from fastforest._trees.plan import Plan
from fastforest._trees.tree import Tree

_WORTH_JOBLIB = 100_000  # Rows x drawn columns x trees. Less than this takes about as long as joblib's start.
_TASKS_PER_WORKER = 4  # Between processes: enough to balance the load and to lose little with a worker.


def grow_trees(
    plan: Plan, seeds: Sequence[int], n_jobs: int | None, on_tree: Callable[[], Any]
) -> list[Tree]:
    """One tree for each seed. No call into a kernel lasts longer than a tree, so Ctrl-C is heard."""
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    is_local = getattr(backend, "supports_sharedmem", False)
    trees: list[Tree] = []
    if is_local and len(plan.y) * plan.settings.max_features * len(seeds) < _WORTH_JOBLIB:
        n_jobs = 1
    size = 1 if is_local else -(-len(seeds) // (_TASKS_PER_WORKER * joblib.effective_n_jobs(n_jobs)))
    tasks = (
        joblib.delayed(_grow_batch)(plan, seeds[start : start + size]) for start in range(0, len(seeds), size)
    )
    for batch in joblib.Parallel(n_jobs, prefer="threads", return_as="generator")(tasks):
        for tree in batch:
            trees.append(tree)
            on_tree()
    return trees


def _grow_batch(plan: Plan, seeds: Sequence[int]) -> list[Tree]:
    return [grow_tree(plan, seed) for seed in seeds]
