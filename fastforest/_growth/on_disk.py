"""Growing a tree whose rows do not fit in memory.

1. The nodes that are too large are split on the ranks in their file. A node's rows ascend, so each pass over
   a column, or over scratch space that has spilled to disk, goes from the start of a file to its end.
2. One more pass over each column copies out the rows of all the branches that are left.
3. Each of those is loaded, and grown as a small table's tree is.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastforest._fit.budget import MOST_TOP_THREADS
from fastforest._fit.plan import Plan
from fastforest._fit.ranking import SPARE_RANKS, DenseRanks, bands
from fastforest._growth.branches import Job, run_jobs, split_job
from fastforest._growth.growing import Branch, Growth, draw_bag, grow_branch
from fastforest._growth.splicing import Piece, splice
from fastforest._growth.workspace import Workspace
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
    """Copy the branches to one scratch file, so that the table is read once however many they are."""
    assert isinstance(plan.ranks, DenseRanks)
    columns = plan.ranks.by_column
    ranges = [slice(branch.start, branch.start + branch.size) for branch in branches]
    dtypes = [array.dtype for array in (bag.rows, bag.weights, bag.targets, *columns)]
    rows, weights, targets, *by_column = _parts_on_disk(
        dtypes, [branch.size + SPARE_RANKS for branch in branches]
    )

    def copy_column(number: int) -> None:
        for own, out in zip(ranges, by_column[number], strict=True):
            check_wanted()
            relieve_memory()
            _take(columns[number], bag.rows[own], out)

    in_threads(copy_column, range(len(columns)), n_threads)
    copies = []
    for number, own in enumerate(ranges):
        relieve_memory()
        parts = rows[number][:-SPARE_RANKS], weights[number][:-SPARE_RANKS], targets[number][:-SPARE_RANKS]
        copy = _Copy(*parts, [column[number] for column in by_column])
        copy.rows[:], copy.weights[:], copy.targets[:] = bag.rows[own], bag.weights[own], bag.targets[own]
        copies.append(copy)
    return copies


def _parts_on_disk(dtypes: list[np.dtype], sizes: list[int]) -> list[list[np.ndarray]]:
    """Make an array of each size for each type, all in one scratch file."""
    ends = np.cumsum([-(-sum(sizes) * dtype.itemsize // 8) * 8 for dtype in dtypes])
    areas = np.split(Spill(0)(int(ends[-1])), ends[:-1])
    part_ends = np.cumsum(sizes, dtype=np.int64)
    return [np.split(area.view(dtype), part_ends)[:-1] for area, dtype in zip(areas, dtypes, strict=True)]


def _take(array: np.ndarray, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
    for band in bands(len(rows)):
        array.take(rows[band], axis=0, out=out[band], mode="clip")  # The default mode copies `out`.
    return out


def _grow_copy(plan: Plan, growth: Growth, branch: Branch, copy: _Copy, level_room: int) -> Tree:
    """Grow a copied branch as a table of its own. It keeps the whole table's ranks, so no search changes."""
    assert isinstance(plan.ranks, DenseRanks)
    size = branch.size
    own = replace(
        plan,
        ranks=replace(plan.ranks, by_column=copy.by_column).with_rows(1),
        y=_take(plan.y, copy.rows, scratch(size * plan.y.shape[1]).reshape(size, -1)),
        groups=None if plan.groups is None else _take(plan.groups, copy.rows, np.empty(size, np.int32)),
    )
    bag = Bag.allocate(size)
    bag.rows[:size], bag.weights[:size], bag.targets[:size] = np.arange(size), copy.weights, copy.targets
    return grow_branch(own, Workspace(own, bag, level_room), growth, branch._replace(start=0))
