"""The arrays that growth writes to. One thread keeps them for all its trees.

Kernels check no bounds, so every size is set here. Most are worst cases that are never touched,
and so never take up memory.
"""

from typing import Any

import numpy as np

from fastforest._fit.plan import Plan
from fastforest._threads import all_read_only, read_only
from fastforest.kernels.growth import state
from fastforest.kernels.jit.vectors import PADDING
from fastforest.kernels.sorting import RADIX_COUNTERS
from fastforest.kernels.trees.nodes import SPLIT

_LINE_BYTES = 64
_KEY_ROOM = 1 << 22  # Keys that a batch may hold, if the table does not need more.


class Workspace:
    def __init__(self, plan: Plan) -> None:
        n_rows, n_columns = plan.matrix.shape
        settings, n_cells = plan.settings, int(plan.cell_starts[-1])
        self.rows = n_rows + PADDING
        self.table = plan.ranks.table()
        self.first_target = read_only(np.ascontiguousarray(plan.y[:, 0]))
        self.is_category = plan.category_levels > 0
        self.focus = np.zeros(1, state.FOCUS)[0]
        self.bag = state.Bag(
            _integers(2 * self.rows), np.zeros(2 * self.rows), np.zeros(2 * self.rows), self.rows
        )
        self.outcome = state.Outcome(
            y=read_only(plan.y),
            n_outputs=plan.y.shape[1],
            n_cells=n_cells,
            cell_starts=read_only(plan.cell_starts),
            criterion=settings.criterion,
            is_monotonic=settings.directions is not None,
            entropy_table=read_only(plan.entropy_table),
            entropy_limit=len(plan.entropy_table),
        )
        self.frontier = state.Frontier(
            np.zeros(2 * n_rows, state.NODE),
            _integers(self.rows),
            _integers(n_columns),
            _integers(n_columns),
            _integers(2 * n_columns),
            n_columns,
        )
        # Kept from tree to tree: fresh memory would cost a page fault for every hundred nodes.
        self.splits, self.neighbours = np.empty(2 * n_rows, SPLIT), np.empty((2 * n_rows, 2))
        has_mixed = self.is_category.any() or (plan.ranks.missing_keys >= 0).any()
        self.work = self._work(plan, n_cells, extra_slots=2 ** (state.SUBSET_LEVELS - 1) if has_mixed else 0)
        self.mixed = self._mixed(plan, n_cells) if has_mixed else None
        self.sweep = self._sweep(plan, n_cells) if plan.needs_general_search else None
        self.many = True if plan.has_classes and n_cells > 2 and self.sweep is None else None
        self.values = plan.values and all_read_only(plan.values)
        self.queue = settings.max_leaves and state.Queue(
            _integers(n_rows), np.zeros(n_rows), settings.max_leaves
        )

    def _work(self, plan: Plan, n_cells: int, extra_slots: int) -> state.Work:
        stride, n_slots = self.rows * (1 + plan.is_sparse), state.BATCH + extra_slots
        key_room = max(2 * stride, min(_KEY_ROOM, (state.BATCH + 1) * stride))
        # Only a set of levels that sums cannot score takes more than three slots for one column.
        takes_many = plan.settings.criterion == state.ABSOLUTE_ERROR
        return state.Work(
            terms=_aligned(2 * self.rows),
            labels=_integers(self.rows),
            totals=_aligned(n_cells + PADDING),
            left=_aligned(n_cells + PADDING),
            slots=np.zeros(n_slots, state.SLOT),
            keys=_integers(key_room + stride * (extra_slots if takes_many else min(extra_slots, 3))),
            key_room=key_room,
            areas=_aligned((state.BATCH + 3) * state.AREA + 8 * n_cells),
            scores=_aligned(3 * self.rows + state.AREA),
            ranks=_integers(2 * self.rows),
            order=_integers(self.rows),
            spare=_integers(self.rows + RADIX_COUNTERS + state.AREA + n_cells),
            members=_integers(2 * self.rows),
        )

    def _mixed(self, plan: Plan, n_cells: int) -> state.Mixed:
        n_levels = int(plan.category_levels.max()) + 1
        in_node, width = min(n_levels, self.rows) + 1, n_cells + 2
        return state.Mixed(
            missing_keys=read_only(plan.ranks.missing_keys),
            is_category=self.is_category,
            level_numbers=np.full(n_levels, -1, np.int32),
            levels=_integers(in_node),
            level_sums=np.zeros(in_node * width),
            level_values=np.zeros(in_node),
            subset_sums=np.zeros(width << state.SUBSET_LEVELS),
            direction=np.zeros(width),
            left_levels=_integers(4 * self.rows),
            level_room=4 * self.rows,
        )

    def _sweep(self, plan: Plan, n_cells: int) -> state.Sweep:
        directions, n_outputs = plan.settings.directions, plan.y.shape[1]
        has_medians = plan.settings.criterion == state.ABSOLUTE_ERROR
        targets = self.rows * n_outputs * has_medians
        return state.Sweep(
            is_sparse=plan.is_sparse,
            lists_zeros=plan.is_sparse and (has_medians or plan.has_wide_weights),
            centres=np.zeros(2 * n_outputs),
            zeros=np.zeros(n_cells),
            directions=read_only(np.zeros(0, np.int8) if directions is None else directions),
            bounds=np.full((1, 6), np.nan) if directions is None else _root_bounds(2 * self.rows),
            right_values=np.zeros(self.rows),
            y_ranks=read_only(plan.y_ranks),
            y_places=_integers(targets),
            y_sorted=np.zeros(targets),
            y_sums=np.zeros(8 * targets),
        )

    def has_kept_levels(self) -> bool:
        """Whether the last tree's sets of levels all found room. If not, the next will have more."""
        if self.mixed is None or (needed := int(self.mixed.left_levels[0])) < self.mixed.level_room:
            return True
        self.mixed = self.mixed._replace(left_levels=_integers(2 * needed), level_room=2 * needed)
        return False


def _aligned(size: int, dtype: Any = np.float64) -> Any:
    """Zeros that begin a cache line, so that no vector of them straddles two."""
    room = np.zeros(size + _LINE_BYTES, dtype)
    return room[-room.ctypes.data % _LINE_BYTES // room.itemsize :][:size]


def _integers(size: int) -> Any:
    return _aligned(size, np.int32)


def _root_bounds(n_nodes: int) -> np.ndarray:
    bounds = np.zeros((n_nodes, 6))
    bounds[0, :2] = -np.inf, np.inf
    return bounds
