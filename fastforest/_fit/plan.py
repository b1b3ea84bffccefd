"""All that the trees of one fit share, in a form that can be sent to a worker."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastforest._fit.bags import Bags
from fastforest._fit.ranking import Ranks
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._fit.weights import balancing_factors, scale_weights
from fastforest._model.tasks import Task
from fastforest.kernels.criteria import Criterion

# The fast search rounds a node's weights to one grid, which keeps 30 bits of the least up to this ratio.
_GRID_WEIGHT_RATIO = 2.0**20


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings
    criterion: Criterion
    task: Task
    bags: Bags | None
    ranks: Ranks
    raw: np.ndarray | None  # The dense table itself, only for random cuts.
    y: np.ndarray  # Rows x outputs; a class is the place of its sum.
    sum_starts: np.ndarray  # Of each output.
    weights: np.ndarray  # Scaled; empty if all are 1.
    weight_unit: float
    groups: np.ndarray | None  # Only where shrunk splits count them.
    has_wide_weights: bool
    row_places: np.ndarray | None  # Only if the leaves list their targets.
    per_thread: Any = field(default_factory=threading.local)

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
        criterion, is_dense = settings.criterion, isinstance(training.matrix, np.ndarray)
        return cls(
            settings=settings,
            criterion=criterion.for_weights(
                None if settings.balances_bags else weights, unit, training.n_rows
            ),
            task=training.task.unlabelled(),
            bags=bags,
            ranks=training.ranks(n_jobs),
            raw=training.matrix if settings.is_random and is_dense else None,
            y=criterion.targets.encode(training.y, training.cell_starts),
            sum_starts=training.cell_starts,
            weights=weights,
            weight_unit=unit,
            groups=_group_codes(training) if settings.shrinks_levels else None,
            has_wide_weights=bool(widest.max(initial=1) > _GRID_WEIGHT_RATIO),
            row_places=training.task.row_places(training.y),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, tuple(value for name, value in vars(self).items() if name != "per_thread")


def _group_codes(training: Training) -> np.ndarray | None:
    return None if training.groups is None else training.groups.astype(np.int32)
