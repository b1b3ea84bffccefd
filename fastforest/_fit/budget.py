"""How a fit spends its `memory_limit`, and what it must refuse before it starts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastforest._fit.settings import Settings
from fastforest._fit.stored import RANKING_BYTES, StoredTable
from fastforest._fit.training import Training
from fastforest._model.bags import Bags
from fastforest._plumbing.disk import check_disk, is_in_memory, scratch_folder
from fastforest._plumbing.memory import LEAST_PLANNED_SHARE, planned_bytes, size_text
from fastforest.kernels.growth.grower import LEAST_DIVIDED

# What growing a tree in memory takes, if each row gets a leaf: its workspace, its nodes and their summary.
_TREE_BYTES, _ROW_BYTES, _OUTPUT_BYTES = 1 << 20, 400, 40
_QUAD_BYTES = 48  # With several outputs the search keeps each term once more, and these besides.
_LIST_BYTES = 128  # For each row and further cause: the search's life table, and that of shrunk levels.
_LEVEL_TABLES = 3  # Of levels x sums: as tallied, as shrunk, and of the group in hand.
_PRUNING_BYTES = 500  # For each row: its nodes unpacked, their sequence, and the folds.
# For each row of the table, whatever the bag.
_WEIGHT_BYTES = 48  # Weights, groups or strata: as given, as scaled, and as the units of a bag.
_COPY_BYTES = 8  # Its unit, and its count in the bag in hand.
_BAG_BYTES, _SEARCH_BYTES = 60, 100  # On disk, for each row of the bag: once, and for each thread at the top.
MOST_TOP_THREADS = 4  # Each of them needs scratch space for the whole bag.


@dataclass(frozen=True)
class Budget:
    limit: int  # Bytes, for all that one process does for the fit.
    is_chosen: bool  # By the user.
    kept: int  # Bytes of the arrays that have an element for each row of the table, and stay in memory.
    table_bytes: int  # What the ranks would take in memory.
    n_rows: int
    row_bytes: int  # To grow a tree in memory, for each row.
    level_bytes: int  # To search a category: some sums for each level, whatever the node's size.
    least_rows: int  # A smaller node cannot be divided.
    obstacle: str | None  # What keeps the trees from being grown on disk.

    @classmethod
    def of(
        cls, training: Training, settings: Settings, has_weights: bool, bags: Bags | None
    ) -> "Budget | None":
        """Work out a fit's budget, or return None if there is no limit to keep."""
        X, (n_rows, n_outputs) = training.matrix, training.y.shape
        if (table := training.stored()) is not None:
            table_bytes, kept = n_rows * table.ranks.row_bytes, 0
        elif training.memory_limit is None:
            return None
        else:
            table_bytes, kept = X.size * (16 if isinstance(X, np.ndarray) else 48), training.y.nbytes
        is_even = bags is None or (type(bags) is Bags and bags.units is None)
        has_only_copies = type(bags) is Bags and training.groups is None
        if has_weights or settings.balances_bags or not (is_even or has_only_copies):
            kept += n_rows * _WEIGHT_BYTES
        elif not is_even:
            kept += n_rows * _COPY_BYTES
        kept += n_rows * 16 * (n_outputs + 1) * (n_outputs > 1)
        row_bytes = _ROW_BYTES + _OUTPUT_BYTES * n_outputs + (_QUAD_BYTES + 8 * n_outputs) * (n_outputs > 1)
        row_bytes += _LIST_BYTES * (training.task.n_outputs - 1) * bool(training.task.n_places)
        row_bytes += (_PRUNING_BYTES + 8 * X.shape[1] + 32 * training.task.n_cells) * settings.is_pruned
        return cls(
            limit=training.limit,
            is_chosen=training.memory_limit is not None,
            kept=kept,
            table_bytes=table_bytes,
            n_rows=n_rows,
            row_bytes=row_bytes,
            level_bytes=8 * _LEVEL_TABLES * _most_levels(training) * (training.task.n_cells + 2),
            least_rows=LEAST_DIVIDED,
            obstacle=_obstacle(training, settings),
        )

    @property
    def free(self) -> int:
        return planned_bytes(self.limit) - self.kept

    def within(self, limit: int) -> "Budget":
        """The same fit's budget under the limit of one task of a Dask worker. Too low a limit is refused."""
        budget = replace(self, limit=limit)
        try:
            budget.check()
        except ValueError:
            raise ValueError(
                f"Each task of a Dask worker may use {size_text(limit)}, which is too little for this fit on "
                f"{self.n_rows:,} rows. Give the workers more memory or fewer threads, or raise memory_limit."
            ) from None
        return budget

    def threads_in_memory(self) -> int:
        """Count the threads that can each grow a tree of all the rows in memory, beside the ranks."""
        return max((self.free - self.table_bytes) // self._tree_bytes(self.n_rows), 0)

    def fits_at_once(self) -> int:
        """Count the fits, of one tree each, that the budget has room for."""
        return max(self.free // (self.table_bytes + self.kept + self._tree_bytes(self.n_rows)), 1)

    def stays_in_memory(self, n_threads: int) -> bool:
        return self.obstacle is not None or self.threads_in_memory() >= n_threads

    def share(self, n_threads: int) -> tuple[int, int]:
        """For a tree on disk, choose how many threads grow branches in memory, and a branch's most rows."""
        n_threads = max(min(n_threads, self.free // self._branch_bytes(4 * self.least_rows)), 1)
        fixed = self._branch_bytes(0)
        each_row = self._branch_bytes(1) - fixed
        return n_threads, max((self.free // n_threads - fixed) // each_row, self.least_rows)

    def _tree_bytes(self, n_rows: int) -> int:
        return _TREE_BYTES + self.level_bytes + n_rows * self.row_bytes

    def _branch_bytes(self, n_rows: int) -> int:
        return self._tree_bytes(n_rows) + n_rows * math.ceil(self.table_bytes / self.n_rows)

    def check(self) -> None:
        if self.obstacle is not None:
            needed = self.table_bytes + self._tree_bytes(self.n_rows)
            purpose = f"{self.obstacle} needs each tree to be grown in memory, which"
        else:
            needed, purpose = self._branch_bytes(min(self.least_rows, self.n_rows)), "this fit"
        self.require((needed + self.kept) / LEAST_PLANNED_SHARE, purpose)

    def require(self, n_bytes: float, purpose: str) -> None:
        if n_bytes > self.limit:
            limit = "memory_limit is" if self.is_chosen else "Without a memory_limit, a fit may use"
            raise ValueError(
                f"{limit} {size_text(self.limit)}, but {purpose} takes about {size_text(1.01 * n_bytes)} on "
                f"{self.n_rows:,} rows. Raise memory_limit."
            )

    def check_disk(self, bags: Bags | None, n_threads: int, is_ranked: bool) -> None:
        each_row = self.table_bytes / self.n_rows
        each_row = each_row if is_ranked else each_row / 4  # Its ranks by column alone.
        top = _SEARCH_BYTES * min(n_threads, MOST_TOP_THREADS)
        n_bytes = _bag_rows(bags, self.n_rows) * (_BAG_BYTES + max(top, each_row))
        n_bytes += 0 if is_ranked else self.table_bytes / 2 + RANKING_BYTES * self.n_rows
        cure = "Set TMPDIR to a folder on a larger disk, or lower max_samples."
        if is_in_memory(folder := scratch_folder()):
            raise OSError(
                f"memory_limit cannot be kept: scratch files would go to {folder}, which is held in memory. "
                "Set TMPDIR to a folder on a disk, or raise memory_limit."
            )
        check_disk(folder, n_bytes, "growing trees on disk", cure)


def _most_levels(training: Training) -> int:
    return min(max(map(len, training.schema.unordered.values()), default=0), training.n_rows)


def _bag_rows(bags: Bags | None, n_rows: int) -> float:
    """Estimate the number of distinct rows in a bag."""
    if bags is None:
        return n_rows
    share = bags.n_draws / bags.n_units
    return n_rows * (-math.expm1(-share) if bags.replace else share)


def _obstacle(training: Training, settings: Settings) -> str | None:
    faults: dict[str, Any] = {
        "a sparse X": not isinstance(training.matrix, np.ndarray | StoredTable),
        "max_leaf_nodes": settings.max_leaves,
        "pruning": settings.is_pruned,
        "honest=True": settings.honest_fraction,
        f"criterion={settings.criterion.names[0]!r}": not settings.criterion.pools_children,
        "a list in each leaf, for survival or quantiles,": training.task.n_places,
    }
    return next((name for name, holds in faults.items() if holds), None)
