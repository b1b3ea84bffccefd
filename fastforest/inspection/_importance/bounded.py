"""Permutation importance within a memory limit: on as many of the training rows as it has room for."""

from dataclasses import replace

import numpy as np

from fastforest._fit.training import Training
from fastforest._model.blend import BlendedModel
from fastforest._model.fitted import FittedModel
from fastforest._model.task import RowLossTask
from fastforest._oob.sums import working_limit
from fastforest._plumbing.disk import Spill, relieve_memory
from fastforest._plumbing.threads import count_threads
from fastforest.inspection._importance.permutation import Importances, measure_importances
from fastforest.kernels.jit.structs import scratch_from

_ROW_BYTES = 64  # Beside a row's cells and targets: its number, weight, donor and marks.
_FEWEST_ROWS = 1000


def leaves_rows_out(forest: FittedModel, training: Training) -> bool:
    """Tell whether any tree has a row to be scored on."""
    if (bags := forest.bags) is None or not forest.task.is_scorable:
        return False
    has_weight = True if training.weights is None else training.weights > 0
    return any((~bags.seen(tree.seed) & has_weight).any() for tree in forest.trees)


def bounded_importances(forest: FittedModel, training: Training) -> tuple[Importances, int]:
    """Return the importances, and the number of rows that they were measured on."""
    if isinstance(forest, BlendedModel):  # It takes no limit, and samples the rows of its own folds.
        return measure_importances(forest, training.decoded(forest.n_jobs), None, 0), training.n_rows
    if (limit := working_limit(training)) is None:
        return measure_importances(forest, training, None, 0), training.n_rows
    n_rows, n_columns = training.matrix.shape
    row_bytes = 8 * (n_columns + training.y.shape[1]) + _ROW_BYTES
    if not isinstance(forest.task, RowLossTask):
        row_bytes *= 2  # A metric takes copies of the rows that are out of bag.
    n_kept = min(max(limit // 4 // row_bytes, _FEWEST_ROWS), n_rows)
    # Each thread draws a bag of all the rows, and may copy the rows that it scores.
    if limit < 4 * count_threads(forest.n_jobs, np.inf) * row_bytes * n_rows:
        forest = replace(forest, usage=forest.usage._replace(n_jobs=1))
    edges = np.arange(n_kept + 1) * n_rows // n_kept
    rows = np.random.default_rng(0).integers(edges[:-1], edges[1:])  # One from each stretch of the table.

    def seen(seed: int) -> np.ndarray:
        assert forest.bags is not None
        with scratch_from(Spill(limit / 4)):
            return forest.bags.seen(seed)[rows]

    return measure_importances(forest, _subset(training, rows), None, 0, seen=seen), n_kept


def _subset(training: Training, rows: np.ndarray) -> Training:
    if (stored := training.stored()) is None:
        matrix = training.matrix[rows]
    else:
        matrix = np.empty((len(rows), stored.shape[1]), stored.dtype)
        for number, column in enumerate(stored.columns):
            matrix[:, number] = column.floats(rows)
            relieve_memory()
    weights = None if training.weights is None else training.weights[rows]
    return Training(training.schema, matrix, training.y[rows], training.task, weights)
