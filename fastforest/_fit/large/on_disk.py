"""Growing a tree whose rows do not fit in memory.

1. The nodes that are too large are split on the ranks in their file. A node's rows ascend, so each pass over
   a column, or over scratch space that has spilled to disk, goes from the start of a file to its end.
2. One more pass over each column copies out the rows of all the branches that are left.
3. Each of those is loaded, and grown as a small table's tree is.
"""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastforest._fit.growing import Branch, Growth, draw_bag, grow_branch
from fastforest._fit.large.branches import Job, run_jobs, split_job
from fastforest._fit.large.budget import MOST_TOP_THREADS
from fastforest._fit.large.splicing import Piece, splice
from fastforest._fit.plan import Plan
from fastforest._fit.ranking import SPARE_RANKS, DenseRanks, bands
from fastforest._fit.workspace import Workspace
from fastforest._model.tree import Tree
from fastforest._plumbing.disk import Spill, relieve_memory
from fastforest._plumbing.threads import check_wanted, in_threads
from fastforest.kernels.jit.structs import scratch, scratch_from
from fastforest.kernels.search.state import Bag

_BRANCHES_A_THREAD = 4


class _Copy(NamedTuple):
    """A branch's part of the bag, and of each column."""

    rows: np.ndarray
    weights: np.ndarray
    targets: np.ndarray
    by_column: list[np.ndarray]


def grow_on_disk(
    plan: Plan, seed: int, n_threads: int, level_room: int, report: Callable[[float], None]
) -> Tree:
    assert plan.budget is not None
    n_threads, most_rows = plan.budget.share(n_threads)
    with scratch_from(Spill(plan.budget.free)):
        drawn = draw_bag(plan, seed)
        bag = Bag.allocate(drawn.most_rows())
        growth, root = drawn.fill(plan, bag, report)
        del drawn
        if n_threads > 1:
            even_share = root.size // (_BRANCHES_A_THREAD * n_threads)
            most_rows = min(most_rows, max(even_share, plan.budget.least_rows))
        top = Job(root, Piece())
        jobs = _grow_top(plan, bag, growth, top, most_rows, min(n_threads, MOST_TOP_THREADS), level_room)
    copies = _copy_out(plan, bag, [job.branch for job in jobs], n_threads)
    del bag
    by_piece, allowance = dict(zip([job.piece for job in jobs], copies, strict=True)), plan.budget.free

    def grow(job: Job, _: int) -> list[Job]:
        with scratch_from(Spill(allowance / n_threads)):
            job.piece.tree = _grow_copy(plan, growth, job.branch, by_piece[job.piece], level_room)
        return []

    run_jobs(jobs, grow, n_threads)
    return splice(top.piece, plan.task.n_pure)


def _grow_top(
    plan: Plan, bag: Bag, growth: Growth, top: Job, most_rows: int, n_threads: int, level_room: int
) -> list[Job]:
    """Split every node of over `most_rows`. Returns the branches that are left."""
    spaces: dict[int, Workspace] = {}
    left: list[Job] = []

    def run(job: Job, thread: int) -> list[Job]:
        if job.branch.size <= most_rows and job.branch.depth < plan.settings.max_depth:
            left.append(job)
            return []
        if thread not in spaces:
            spaces[thread] = Workspace(plan, bag, level_room, most_leaves=2)
        return split_job(plan, spaces[thread], growth, job)

    run_jobs([top], run, n_threads)
    return left


def _copy_out(plan: Plan, bag: Bag, branches: list[Branch], n_threads: int) -> list[_Copy]:
    """To one scratch file, so that the table is read once, however many branches there are."""
    assert isinstance(plan.ranks, DenseRanks)
    of_bag, columns = [bag.rows, bag.weights, bag.targets], plan.ranks.by_column
    sizes = [branch.size + SPARE_RANKS for branch in branches]
    ends = np.cumsum([-(-sum(sizes) * array.itemsize // 8) * 8 for array in [*of_bag, *columns]])
    content = Spill(0)(int(ends[-1]))
    arrays = [
        np.split(own.view(array.dtype), np.cumsum(sizes, dtype=np.int64))
        for own, array in zip(np.split(content, ends[:-1]), [*of_bag, *columns], strict=True)
    ]
    ranges = [slice(branch.start, branch.start + branch.size) for branch in branches]

    def copy(number: int) -> None:
        for own, out in zip(ranges, arrays[number], strict=False):
            check_wanted()
            relieve_memory()
            if number < len(of_bag):
                out[:-SPARE_RANKS] = of_bag[number][own]
            else:
                _take(columns[number - len(of_bag)], bag.rows[own], out)

    in_threads(copy, range(len(arrays)), n_threads)
    return [
        _Copy(*(own[:-SPARE_RANKS] for own in parts[: len(of_bag)]), list(parts[len(of_bag) :]))  # type: ignore[call-arg, arg-type]
        for parts in list(zip(*arrays, strict=True))[:-1]
    ]


def _take(array: np.ndarray, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
    for band in bands(len(rows)):
        array.take(rows[band], axis=0, out=out[band], mode="clip")  # The default mode copies `out`.
    return out


def _grow_copy(plan: Plan, growth: Growth, branch: Branch, copy: _Copy, level_room: int) -> Tree:
    """As a table of its own. Its ranks are still the whole table's, so every search goes the same way."""
    assert isinstance(plan.ranks, DenseRanks)
    size = branch.size
    own = replace(
        plan,
        ranks=replace(plan.ranks, by_column=copy.by_column).with_rows(1),
        y=_take(plan.y, copy.rows, scratch(size * plan.y.shape[1]).reshape(size, -1)),
        groups=None if plan.groups is None else _take(plan.groups, copy.rows, np.empty(size, np.int32)),
        per_thread=threading.local(),
    )
    bag = Bag.allocate(size)
    bag.rows[:size], bag.weights[:size], bag.targets[:size] = np.arange(size), copy.weights, copy.targets
    return grow_branch(own, Workspace(own, bag, level_room), growth, branch._replace(start=0))
