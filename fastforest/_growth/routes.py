"""The routes to one and the same tree: among other small ones, alone, in several threads, or on disk."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from fastforest._fit.plan import Plan
from fastforest._fit.ranking import DenseRanks
from fastforest._growth.branches import grow_in_threads
from fastforest._growth.growing import VALUES_A_CALL, draw_bag, grow_branch, grow_together
from fastforest._growth.on_disk import grow_on_disk
from fastforest._growth.packing import LevelRoomError
from fastforest._growth.workspace import Workspace
from fastforest._model.tree import Tree
from fastforest._plumbing.disk import fresh_pages
from fastforest._plumbing.threads import check_wanted, in_background
from fastforest.kernels.jit.structs import scratch_from
from fastforest.kernels.jit.vectors import PADDING
from fastforest.kernels.search.state import Bag

Grown = TypeVar("Grown")
Report = Callable[[float], None]
_WORTH_DIVIDING = 200_000  # Rows x drawn columns. A smaller tree takes about as long as joining its branches.
_ROWS_TOGETHER = 1 << 15  # Of all the trees that are grown in one call. Threads then seldom meet in Python.
_ROWS_WORTH_MEMORY = 1 << 13  # Past these rows and a few trees, a larger call takes memory and is no faster.
_FEW_TREES = 4
_LEVELS = 16  # About a small tree's depth.


def is_on_disk(plan: Plan) -> bool:
    return isinstance(plan.ranks, DenseRanks) and not plan.ranks.by_row.size


def most_together(plan: Plan) -> int:
    """Count the trees that `grow_small_trees` takes at once: 1 if each is large or has its own weights."""
    if plan.budget is not None or plan.settings.balances_bags:
        return 1
    n_rows = len(plan.y)
    if plan.filling is None:
        n_trees = min(_ROWS_TOGETHER // n_rows, max(_ROWS_WORTH_MEMORY // n_rows, _FEW_TREES))
    else:
        n_trees = 4 * _ROWS_TOGETHER // n_rows  # An honest tree has few of its rows at a time.
    return max(min(n_trees, VALUES_A_CALL // (_LEVELS * n_rows * plan.settings.max_features)), 1)


def grow_small_trees(plan: Plan, seeds: Sequence[int]) -> list[Tree]:
    """Grow the trees that `grow_tree` would, with Python's work done once for them all."""

    def grow() -> list[Tree]:
        spaces, n_rows = plan.per_thread.spaces, len(seeds) * len(plan.y)
        if not spaces or spaces[0].shared.bag.half < n_rows + PADDING:
            with scratch_from(fresh_pages):
                spaces = [Workspace(plan, Bag.allocate(n_rows), plan.per_thread.level_room)]
            plan.per_thread.spaces = spaces
        return grow_together(plan, spaces[0], seeds)

    return [_pruned(plan, tree) for tree in _with_room_for_levels(plan, grow)]


def grow_tree(plan: Plan, seed: int, n_threads: int = 1, report: Report | None = None) -> Tree:
    """Grow one tree. `report` is told of each further share of it that is done, from any thread."""
    progress = _Progress(report)
    tree = _pruned(plan, _with_room_for_levels(plan, lambda: _grow(plan, seed, n_threads, progress.advance)))
    progress.finish()
    return tree


def _with_room_for_levels(plan: Plan, grow: Callable[[], Grown]) -> Grown:
    while True:
        check_wanted()
        try:
            return grow()
        except LevelRoomError as error:
            plan.per_thread.spaces, plan.per_thread.level_room = [], 2 * error.args[0]


def _pruned(plan: Plan, tree: Tree) -> Tree:
    if plan.settings.ccp_alpha == 0:
        return tree
    from fastforest._model.nodes.pruning import prune  # A plain fit does without its kernels.

    return prune(tree, plan.task, plan.settings.ccp_alpha)


def _grow(plan: Plan, seed: int, n_threads: int, report: Report) -> Tree:
    plan.per_thread.spaces = spaces = list(plan.per_thread.spaces)
    level_room = plan.per_thread.level_room
    n_values = len(plan.y) * plan.settings.max_features
    if n_values < _WORTH_DIVIDING or not plan.settings.is_divisible:
        n_threads = 1

    def grow() -> Tree:
        if is_on_disk(plan):
            return grow_on_disk(plan, seed, n_threads, level_room, report)
        if len(spaces) < n_threads:
            with scratch_from(fresh_pages):
                bag = spaces[0].shared.bag if spaces else Bag.allocate(len(plan.y))
                spaces.extend(Workspace(plan, bag, level_room) for _ in range(n_threads - len(spaces)))
        growth, root = draw_bag(plan, seed).fill(plan, spaces[0].shared.bag, report)
        if n_threads == 1:
            return grow_branch(plan, spaces[0], growth, root)
        return grow_in_threads(plan, spaces[:n_threads], growth, root)

    # A large node's search is one long call, and only the main thread hears Ctrl-C.
    is_deaf = n_values > VALUES_A_CALL and threading.current_thread() is threading.main_thread()
    return in_background(grow) if is_deaf else grow()


class _Progress:
    """One tree's progress, in shares that add up to exactly 1 even if it has to be grown again."""

    def __init__(self, report: Report | None) -> None:
        self._report, self._left, self._lock = report, 1.0, threading.Lock()

    def advance(self, share: float) -> None:
        with self._lock:
            self._tell(min(share, self._left - 0.01))

    def finish(self) -> None:
        self._tell(self._left)

    def _tell(self, share: float) -> None:
        if self._report is not None and share > 0:
            self._left -= share
            self._report(share)
