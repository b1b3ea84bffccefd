"""All that the trees of one fit share, in a form that can be sent to a worker."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import xlogy

from fastforest._fit.bags import Bags
from fastforest._fit.ranking import Ranks
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._fit.weights import balancing_factors, scale_weights
from fastforest._intake import Matrix
from fastforest._model.tasks import Task
from fastforest.kernels.growth import state
from fastforest.kernels.growth.state import Values

# The fast search rounds a node's weights to one grid, which keeps 30 bits of the least up to this ratio.
_GRID_WEIGHT_RATIO = 2.0**20
_ENTROPY_TABLE = 1 << 20


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings
    bags: Bags | None
    matrix: Matrix
    ranks: Ranks
    values: Values | None  # For random cuts.
    category_levels: np.ndarray  # For each column, its number of levels + 1; 0 if it is no category.
    y: np.ndarray  # Rows x outputs; a class is the number of its cell.
    y_ranks: np.ndarray  # For absolute error.
    cell_starts: np.ndarray
    task: Task
    weights: np.ndarray  # Scaled; empty if all are 1.
    weight_unit: float
    has_wide_weights: bool
    entropy_table: np.ndarray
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
        ranks, y, cell_starts = training.ranks(n_jobs, settings.is_random), training.y, training.cell_starts
        category_levels = np.zeros(training.schema.n_columns, np.int64)
        for column, levels in training.schema.levels.items():
            category_levels[column] = len(levels) + 1
        y_ranks = np.empty(0, np.int32)
        if settings.criterion == state.ABSOLUTE_ERROR:
            y_ranks = np.unique(y.ravel(), return_inverse=True)[1].astype(np.int32)
        entropy_table = np.empty(0)
        if settings.criterion == state.ENTROPY and not settings.balances_bags and not (weights % 1).any():
            integers = np.arange(
                min(_ENTROPY_TABLE, 2 * max(int(weights.sum()), training.n_rows)), dtype=np.float64
            )
            entropy_table = xlogy(integers, integers) / np.log(2)
        widest = weights
        if settings.balances_bags and len(weights):
            widest = scale_weights(weights * balancing_factors(y, weights))[0]
        return cls(
            settings=settings,
            bags=bags,
            matrix=training.matrix if isinstance(training.matrix, np.ndarray) else training.matrix.tocsr(),
            ranks=ranks,
            values=ranks.values(training.matrix, category_levels > 0) if settings.is_random else None,
            category_levels=category_levels,
            y=y if training.classes is None or y.shape[1] == 1 else y + cell_starts[:-1],
            y_ranks=y_ranks,
            cell_starts=cell_starts,
            task=training.task.unlabelled(),
            weights=weights,
            weight_unit=unit,
            has_wide_weights=bool(widest.max(initial=1) > _GRID_WEIGHT_RATIO),
            entropy_table=entropy_table,
        )

    @property
    def has_classes(self) -> bool:
        return self.settings.criterion >= state.GINI

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @property
    def needs_general_search(self) -> bool:
        return (
            self.settings.criterion not in (state.SQUARED_ERROR, state.GINI)
            or self.settings.directions is not None
            or self.y.shape[1] > 1
            or (self.is_sparse and (self.settings.min_leaf > 1 or self.cell_starts[-1] > 2))
            or self.has_wide_weights
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, tuple(value for name, value in vars(self).items() if name != "per_thread")
