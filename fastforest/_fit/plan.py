"""All that the trees of one fit share, in a form that can be sent to a worker."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fastforest._fit.bags import Bags
from fastforest._fit.budget import Budget
from fastforest._fit.ranking import DenseRanks, Ranks
from fastforest._fit.settings import Settings
from fastforest._fit.stored import Origin, store_matrix
from fastforest._fit.training import Training
from fastforest._fit.weights import balancing_factors, scale_weights
from fastforest._model.task import Task
from fastforest._plumbing.threads import count_threads
from fastforest.kernels.criteria import Criterion

if TYPE_CHECKING:
    from fastforest._growth.shared_buffer import Parcel
    from fastforest._growth.workspace import Workspace
    from fastforest.kernels.criteria.honesty import Refiller

# The fast search rounds a node's weights to one grid, which keeps 30 bits of the least up to this ratio.
_GRID_WEIGHT_RATIO = 2.0**20
_FEW_VALUES = 256
_MOST_COUNTED = 2**26  # The product of two such counts is exact in float64.
_SMALL_COUNT = 8  # With heavier rows, too few small nodes would be light enough to be counted in lanes.


class ThreadState(threading.local):
    """What one thread has built for a plan, and keeps from tree to tree. A copy of the plan starts anew."""

    spaces: Sequence["Workspace"] = ()
    level_room: int = 0
    refiller: "Refiller | None" = None
    loaded: "Plan | None" = None  # The plan with its ranks in memory.
    parcel: "Parcel | None" = None  # The plan as processes get it.
    on_cluster: object = None  # Dask's future of the parcel.


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings
    criterion: Criterion
    task: Task
    bags: Bags | None
    ranks: Ranks
    raw: np.ndarray | None  # The dense table itself, only for random cuts among many values.
    y: np.ndarray  # Rows x outputs; a class is the place of its sum.
    sum_starts: np.ndarray  # Of each output.
    weights: np.ndarray  # Scaled; empty if all are 1.
    weight_unit: float
    groups: np.ndarray | None  # Only where shrunk splits count them.
    has_wide_weights: bool
    has_small_counts: bool
    row_places: np.ndarray | None  # Only if the leaves list their targets.
    budget: Budget | None
    origin: Origin | None  # Its dataset.
    filling: Bags | None = None  # The rows that fill honest trees. Those of `bags` only choose their splits.
    per_thread: ThreadState = field(default_factory=ThreadState, init=False)

    @classmethod
    def prepare(
        cls,
        training: Training,
        settings: Settings,
        weights: np.ndarray | None,
        bags: Bags | None,
        n_jobs: int | None,
    ) -> "Plan":
        weights, unit = (np.empty(0), 1.0) if weights is None else scale_weights(weights)
        widest = weights
        if settings.balances_bags and len(weights):
            widest = scale_weights(weights * balancing_factors(training.y, weights))[0]
        criterion, table = settings.criterion, training.stored()
        budget = Budget.of(training, settings, len(weights) > 0, bags)
        ranks = training.ranks(n_jobs) if budget is None else _ranks_within(budget, training, bags, n_jobs)
        return cls(
            settings=settings,
            criterion=criterion.for_weights(
                None if settings.balances_bags else weights, unit, training.n_rows
            ),
            task=training.task.unlabelled(),
            bags=bags,
            ranks=ranks,
            raw=training.matrix if settings.is_random and _has_many_values(ranks) else None,
            y=criterion.targets.encode(training.y, training.task.cell_starts),
            sum_starts=training.task.cell_starts,
            weights=weights,
            weight_unit=unit,
            groups=_group_codes(training) if settings.shrinks_levels else None,
            has_wide_weights=bool(widest.max(initial=1) > _GRID_WEIGHT_RATIO),
            has_small_counts=not settings.balances_bags and _are_small_counts(weights, training.n_rows, bags),
            row_places=training.task.row_places(training.y),
            budget=budget,
            origin=None if table is None else table.origin,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, tuple(value for name, value in vars(self).items() if name != "per_thread")


def _ranks_within(budget: Budget, training: Training, bags: Bags | None, n_jobs: int | None) -> Ranks:
    """Rank within the budget, or refuse before any work. Ranks on disk are laid out by column alone."""
    budget.check()
    n_threads, is_ranked = count_threads(n_jobs, training.n_rows), training.stored() is not None
    if budget.stays_in_memory(n_threads):
        return training.ranks(n_jobs)
    budget.check_disk(bags, n_threads, is_ranked)
    if is_ranked:
        return training.ranks(n_jobs)
    if "on disk" not in training.derived:
        assert isinstance(training.matrix, np.ndarray)
        categories = training.schema.unordered
        training.derived["on disk"] = store_matrix(training.matrix, categories, budget.free, n_jobs)
    return training.derived["on disk"].ranks


def _has_many_values(ranks: Ranks) -> bool:
    """Tell whether the table is in memory, with so many values that a threshold's key is slow to find."""
    return (
        isinstance(ranks, DenseRanks) and ranks.by_row.size > 0 and ranks.fields["mask"].max() > _FEW_VALUES
    )


def _are_small_counts(weights: np.ndarray, n_rows: int, bags: Bags | None) -> bool:
    """Tell whether each row of each bag has a small whole weight, and int32 has ample room for their sum."""
    heaviest = weights.max(initial=1)
    if heaviest > _SMALL_COUNT or (weights != np.rint(weights)).any():
        return False
    if bags is None:
        return bool(heaviest * n_rows <= _MOST_COUNTED)
    is_uneven = type(bags) is not Bags  # Then the draws may all fall on the largest group.
    if (
        is_uneven
        and bags.units is not None
        and heaviest * bags.n_draws * np.bincount(bags.units).max() >= 2**31
    ):
        return False
    return bool(heaviest * max(n_rows, bags.n_draws * n_rows / bags.n_units) <= _MOST_COUNTED)


def _group_codes(training: Training) -> np.ndarray | None:
    return None if training.groups is None else training.groups.astype(np.int32)
