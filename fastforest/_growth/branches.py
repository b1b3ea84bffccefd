"""One tree in several threads. Its large nodes are split one by one, and the branches below are grown whole.

All threads share the tree's bag, in which no two waiting nodes have a row in common.
"""

import heapq
import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from fastforest._fit.plan import Plan
from fastforest._growth.growing import Branch, Growth, grow_branch, split_branch
from fastforest._growth.splicing import Piece, Split, splice
from fastforest._growth.workspace import Workspace
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import WAKE_SECONDS, as_task, check_wanted, thread_pool
from fastforest.kernels.growth.grower import LEAST_DIVIDED

_BRANCHES_A_THREAD = 8  # Enough that the last ones end together.


class Job(NamedTuple):
    branch: Branch
    piece: Piece  # Its place in the tree.


def run_jobs(jobs: Iterable[Job], run: Callable[[Job, int], Iterable[Job]], n_threads: int) -> None:
    """Run the jobs, and those that they return, the largest first. Each is told its thread's number."""
    turns = itertools.count()
    waiting = sorted((-job.branch.size, next(turns), job) for job in jobs)
    idle, running = list(range(n_threads))[::-1], dict[Future[Iterable[Job]], int]()

    def run_pair(pair: tuple[Job, int]) -> Iterable[Job]:
        return run(*pair)

    with thread_pool(n_threads) as pool, as_task(run_pair) as task:
        while waiting or running:
            check_wanted()
            while waiting and idle:
                thread = idle.pop()
                running[pool.submit(task, (heapq.heappop(waiting)[2], thread))] = thread
            for future in wait(running, WAKE_SECONDS, FIRST_COMPLETED).done:
                idle.append(running.pop(future))
                for job in future.result():
                    heapq.heappush(waiting, (-job.branch.size, next(turns), job))


def split_job(plan: Plan, space: Workspace, growth: Growth, job: Job) -> list[Job]:
    """Split a job's node, and return a job for each child. A leaf gives none."""
    result = split_branch(plan, space, growth, job.branch)
    if isinstance(result, Tree):
        job.piece.tree = result
        return []
    job.piece.split, job.piece.children = Split(result.node, result.levels), (Piece(), Piece())
    return list(map(Job, result.children, job.piece.children))


def grow_in_threads(plan: Plan, spaces: list[Workspace], growth: Growth, root: Branch) -> Tree:
    """Grow one tree in as many threads as there are workspaces."""
    most_rows = max(root.size // (_BRANCHES_A_THREAD * len(spaces)), LEAST_DIVIDED)

    def run(job: Job, thread: int) -> list[Job]:
        if job.branch.size > most_rows:
            return split_job(plan, spaces[thread], growth, job)
        job.piece.tree = grow_branch(plan, spaces[thread], growth, job.branch)
        return []

    top = Piece()
    run_jobs([Job(root, top)], run, len(spaces))
    return splice(top, plan.task.n_pure)
