"""The forests of a blend: how each is grown, and its predictions for the rows that a tree never saw."""

import math
from dataclasses import replace

import numpy as np

from fastforest._estimators.families import RandomForestClassifier, RandomForestRegressor
from fastforest._fit.plan import Plan
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._learners.forest import plan_forest
from fastforest._model.bags import SUBSAMPLE_SHARE, Bags
from fastforest._model.blend import EXTRA, FOREST
from fastforest._model.ensemble import Ensemble
from fastforest._oob.sums import OutOfBagSums
from fastforest._tasks.regression import Regression

_EXTRA_ROWS, _EXTRA_COLUMNS = 0.85, 0.34  # The shares that an extra tree sees, and that its nodes draw.
_EXTRA_UNSEEN = 12  # The extra trees that never see a row, on average, at the least.
# A forest of numbers has larger leaves in a table of more targets than this, which bounds its memory.
_MOST_TARGETS = 1 << 16


def default_forest(training: Training, n_jobs: int | None) -> RandomForestClassifier | RandomForestRegressor:
    return (RandomForestClassifier if training.task.classes else RandomForestRegressor)(n_jobs=n_jobs)


def bags_of(part: str, bags: Bags, n_trees: int) -> Bags:
    """Return a part's bags, from the random forest's. All of them keep the same units whole."""
    if part != EXTRA:
        return bags
    share = min(max(1 - _EXTRA_UNSEEN / n_trees, SUBSAMPLE_SHARE), _EXTRA_ROWS)
    return Bags(bags.n_rows, bags.n_units, max(int(share * bags.n_units), 1), False, bags.units)


def plan_part(
    part: str, training: Training, residuals: np.ndarray | None, bags: Bags, n_jobs: int | None
) -> Plan:
    """Plan a forest on the table's targets, or on `residuals`. Every plan shares the table's ranks."""
    settings = Settings.resolve(default_forest(training, n_jobs), training)
    if residuals is not None:
        training = replace(training, y=residuals, task=Regression.of(residuals))
        numeric = Settings.resolve(default_forest(training, n_jobs), training)
        settings = replace(numeric, max_features=settings.max_features)
    if part == EXTRA:
        # The cap is for wide tables of classes, in which a third is many times the random forest's draw.
        drawn = min(max(int(_EXTRA_COLUMNS * training.schema.n_columns), 1), 4 * settings.max_features)
        settings = replace(settings, is_random=True, max_features=drawn, min_split=min(settings.min_split, 3))
    if part != FOREST and not training.task.classes:
        least = math.ceil(training.y.size / _MOST_TARGETS)
        settings = replace(settings, min_leaf=least, min_split=max(settings.min_split, 2 * least))
    return plan_forest(training, settings, training.weights, bags, n_jobs)


def honest_sums(forest: Ensemble, training: Training, bags: Bags, n_jobs: int | None) -> OutOfBagSums:
    sums = OutOfBagSums(training.matrix, bags, forest.n_cells, False, n_jobs)
    sums.add(forest)
    return sums
