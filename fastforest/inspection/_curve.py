"""The out-of-bag error as trees are added."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._evaluation.metrics import Metric, without_metric_warnings
from fastforest._fit.training import Training
from fastforest._intake.alignment import aligned
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel
from fastforest._model.task import RowLossTask
from fastforest._oob.decisions import decided_cells
from fastforest._oob.sums import OutOfBagSums, unseen_leaves
from fastforest._plumbing.threads import count_threads, in_threads, row_ranges
from fastforest.inspection._arguments import fitted_table, forest_model, no_rows_left_out, scoring_weights
from fastforest.inspection._progress import shows_progress, tracked
from fastforest.kernels.explain.oob_curve import Progress, add_stages
from fastforest.kernels.trees.traversal import ADD_VALUES, ADD_VOTES, NOTE_LEAVES, Output

_LEAVES_AT_ONCE = 1 << 22  # Rows x trees.
_ROWS_A_SUM = 2048  # Fixed, so that rounding does not depend on the number of threads.


@aligned
@shows_progress
def oob_curve(
    forest: Any, X: Any, y: Any = None, *, scoring: Any = None, sample_weight: Any = None, groups: Any = None
) -> np.ndarray:
    """The out-of-bag error of the first tree, the first two, and so on.

    Parameters
    ----------
    forest : a fitted forest with bags
    X, y, sample_weight, groups
        What the forest was fitted on.
    scoring : a scorer or its name, default=None
        The error is then that metric's loss: what a scorer such as "neg_log_loss" negates, and otherwise 1
        less the score. At each step it is computed once, on the out-of-bag predictions of all rows together.

    Returns
    -------
    ndarray of shape (trees,)
        The weighted mean squared error, or the weighted share of rows with a wrong class, or for survival
        1 - C. Each is over the rows that one of the trees so far has left out, and NaN while there
        are none. A classifier's `threshold`, and the calibration of all its trees, apply at every step.
    """
    model = forest_model(forest, "oob_curve")
    model, training = fitted_table(model, X, y, sample_weight, groups, "oob_curve")
    if scoring is None:
        errors = staged_errors(model, training)
    else:
        errors = staged_losses(model, training, Metric.of(scoring, model.task), step=1)
    if np.isnan(errors[-1]):
        raise no_rows_left_out(scoring)
    return errors


def staged_losses(forest: FittedModel, training: Training, metric: Metric | None, step: int) -> np.ndarray:
    """The out-of-bag loss of the metric, or else of the task, after every `step` trees."""
    assert forest.bags is not None
    task = forest.deciding_task
    loss: Callable[..., float]
    sums: OutOfBagSums | _CurveSums
    if metric is not None and metric.horizons is not None:
        loss, sums = metric.loss, _CurveSums(forest, training, metric.horizons)
    else:
        loss = task.mean_loss if metric is None else replace(metric, task=task).loss
        sums = OutOfBagSums(training.matrix, forest.bags, task.n_cells, forest.votes_hard, forest.n_jobs)
    weights, losses = training.weights, []
    starts = range(0, len(forest.trees), step)
    for start in tracked(starts, len(starts)):
        sums.add(forest.ensemble.with_trees(forest.trees[start : start + step]))
        rows = np.flatnonzero((sums.counts > 0) & (True if weights is None else weights > 0))
        cells = decided_cells(forest, sums.means()[rows])
        known = cells, training.y[rows], None if weights is None else weights[rows]
        with without_metric_warnings():
            losses.append(loss(*known) if len(rows) else np.nan)
    return np.array(losses)


class _CurveSums:
    """What `OutOfBagSums` is to cells, for a task's `event_free` at some times."""

    def __init__(self, forest: FittedModel, training: Training, times: np.ndarray) -> None:
        self._forest, self._X, self._times = forest, training.matrix, times
        self._sums = np.zeros((training.n_rows, forest.task.n_outputs * len(times)))
        self.counts = np.zeros(training.n_rows, np.int64)

    def add(self, ensemble: Ensemble) -> None:
        part = replace(self._forest, ensemble=ensemble)
        assert part.bags is not None
        leaves = unseen_leaves(part, self._X, part.bags)
        counts = np.count_nonzero(leaves, axis=1)
        task: Any = part.task
        self._sums += counts[:, None] * np.nan_to_num(task.out_of_bag_event_free(part, leaves, self._times))
        self.counts += counts

    def means(self) -> np.ndarray:
        return self._sums / np.maximum(self.counts, 1)[:, None]


def staged_errors(forest: FittedModel, training: Training) -> np.ndarray:
    """The task's own out-of-bag loss after every tree."""
    if (metric := Metric.for_errors(None, forest.task)) is not None or forest.has_decision:
        return staged_losses(forest, training, metric, step=1)
    ensemble, bags, n_rows = forest.ensemble, forest.bags, training.n_rows
    assert bags is not None
    sums = np.zeros((n_rows, ensemble.n_cells))
    progress = Progress(training.y, scoring_weights(training), np.zeros(n_rows, np.int64), np.zeros(n_rows))

    def totals_of(part: Ensemble) -> np.ndarray:
        n_trees = len(part.trees)
        n_threads = count_threads(forest.n_jobs, n_rows * n_trees / 4)
        in_bag = np.array(in_threads(bags.membership, [tree.seed for tree in part.trees], n_threads))
        output = Output(
            NOTE_LEAVES, sums, np.empty((n_rows, n_trees), np.int64), part.n_pure, part.cell_starts
        )
        part.traverse(training.matrix, in_bag, output, forest.n_jobs)
        output = output._replace(mode=ADD_VOTES if forest.votes_hard else ADD_VALUES)

        def stage(span: tuple[int, int]) -> np.ndarray:
            assert isinstance(part.task, RowLossTask)
            totals = np.zeros((n_trees, 2))
            add_stages(part.table, in_bag, output, progress, part.task.loss, span, totals)
            return totals

        return np.sum(in_threads(stage, row_ranges(n_rows, 1, _ROWS_A_SUM), n_threads), axis=0)

    step = max(_LEAVES_AT_ONCE // n_rows, 1)
    starts = range(0, len(ensemble.trees), step)
    parts = (ensemble.trees[start : start + step] for start in tracked(starts, len(starts)))
    losses, weights = np.concatenate([totals_of(ensemble.with_trees(trees)) for trees in parts]).T
    with np.errstate(invalid="ignore"):
        return losses / weights
