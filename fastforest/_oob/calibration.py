"""Intervals and sets, calibrated on the out-of-bag predictions.

Each training row gets a *score*: how wrong the trees that never saw it were. A new row is given all the
answers that would score no worse than a `coverage` share of those rows did.
"""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag
from fastforest._model.spread import add_moments, empty_moments, summarise_moments
from fastforest._model.tasks import Task
from fastforest._oob.widths import Widths

Result = TypeVar("Result")

FEWEST_TREES = 3  # Out of bag for a row that is scored. The spread of two is mostly chance.
_ROUNDING = 1e-12  # So that 9 rows of weight 0.1 still reach a coverage of 0.9.


def predict_interval(forest: FittedModel, X: Any, coverage: float) -> np.ndarray:
    calibration, all_widths = _calibrated(forest, "predict_interval", _calibrate_intervals)
    limits, matrix, n_trees = calibration.limits(coverage), forest.read(X), len(forest.trees)
    if forest.shaping.is_monotonic:
        warnings.warn(
            "monotonic_cst constrains the middle of each interval, but not its width: the bounds need not be "
            "monotone.",
            stacklevel=3,
        )
    moments = empty_moments(matrix.shape[0], forest.task.n_outputs)
    add_moments(forest.ensemble, matrix, moments, forest.n_jobs)
    means, spreads, noise = summarise_moments(moments, n_trees)
    pairs = zip(all_widths, _scales(spreads, noise, n_trees).T, strict=True)
    halves = limits * np.column_stack([widths.of_new_rows(scales) for widths, scales in pairs])
    halves += n_trees * np.spacing(np.abs(means))  # A mean of equal numbers may round away from them.
    bounds = np.stack([means - halves, means + halves], axis=-1)
    return bounds[:, 0] if forest.task.n_outputs == 1 else bounds


def predict_set(forest: FittedModel, X: Any, coverage: float) -> Any:
    limits = _calibrated(forest, "predict_set", _calibrate_sets).limits(coverage)
    parts = forest.task.by_output(forest.predict_cells(forest.read(X)))
    if (limits == 0).any():
        warnings.warn(
            f"At coverage={coverage} every set holds every class: too many rows got no out-of-bag vote for "
            "their own class. Use more trees, a larger min_samples_leaf or a lower coverage.",
            stacklevel=3,
        )
    sets = [shares >= -limit for shares, limit in zip(parts, limits, strict=True)]
    for members, shares in zip(sets, parts, strict=True):
        members[np.arange(len(shares)), shares.argmax(axis=1)] = True
    return sets[0] if len(sets) == 1 else sets


class _Calibration:
    """Each output's scores in order, and the coverage that each one gives."""

    def __init__(self, record: OutOfBag, rows: np.ndarray, scores: np.ndarray) -> None:
        """`scores` are those of `rows`, for each output."""
        weights = np.ones(len(record.counts)) if record.weights is None else record.weights
        self._unscored = weights[record.counts < FEWEST_TREES].sum() / weights.sum()
        order = np.argsort(scores.T, axis=1)
        self._scores = np.take_along_axis(scores.T, order, axis=1)
        # The new row is counted as if it scored worst of all.
        total = weights[rows].sum() + record.unit_weight
        self._coverages = weights[rows][order].cumsum(axis=1) / total

    def limits(self, coverage: float) -> np.ndarray:
        """For each output, the worst score that is let in."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9; got {coverage!r}.")
        least = float(coverage) - _ROUNDING
        if self._unscored > 1 - least or not self._scores.size:
            raise ValueError(
                f"Too few trees for coverage={coverage}: {self._unscored:.2%} of the rows were out of bag "
                f"for fewer than {FEWEST_TREES} trees. Raise n_estimators."
            )
        if (most := self._coverages[:, -1].min()) < least:
            raise ValueError(
                f"Too few rows for coverage={coverage}, which needs {np.ceil(least / (1 - least)):,.0f} "
                f"rows, or groups, of equal weight. This fit supports at most {np.floor(most * 1e6) / 1e6:g}."
            )
        pairs = zip(self._scores, self._coverages, strict=True)
        return np.array([scores[np.searchsorted(reached, least)] for scores, reached in pairs])


def _calibrated(forest: FittedModel, method: str, calibrate: Callable[[OutOfBag, Task], Result]) -> Result:
    """What `calibrate` makes of the forest's record. It is kept for the next call."""
    record, views = forest.out_of_bag, forest.ensemble.views
    if record is None:
        raise ValueError(
            f"{method} is calibrated on out-of-bag predictions, and this forest has none. "
            f"Fit it with oob_score=True{' and bootstrap=True' if forest.bags is None else ''}."
        )
    if record.votes_hard != forest.votes_hard:
        raise ValueError(f"voting was changed after the fit that calibrated {method}. Fit again.")
    if method not in views:
        views[method] = calibrate(record, forest.task)
    return views[method]


def _scored_rows(record: OutOfBag) -> np.ndarray:
    has_weight = True if record.weights is None else record.weights > 0
    return np.flatnonzero((record.counts >= FEWEST_TREES) & has_weight)


def _calibrate_intervals(record: OutOfBag, task: Task) -> tuple[_Calibration, list[Widths]]:
    rows = _scored_rows(record)
    scales = _scales(record.spreads[rows], record.noise[rows], record.counts[rows, None])
    errors = np.abs(task.residuals(record.means[rows], record.targets[rows]))
    all_widths = [Widths(*pair) for pair in zip(scales.T, errors.T, strict=True)]
    scores = errors / np.column_stack([widths.of_training_rows for widths in all_widths])
    return _Calibration(record, rows, scores), all_widths


def _calibrate_sets(record: OutOfBag, task: Task) -> _Calibration:
    rows = _scored_rows(record)
    pairs = zip(task.by_output(record.means[rows]), record.targets[rows].T, strict=True)
    return _Calibration(record, rows, np.column_stack([_class_scores(*pair) for pair in pairs]))


def _class_scores(shares: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Minus the true class's share. The predicted class is in every set, so it scores best of all."""
    truth = codes.astype(np.intp)
    return np.where(shares.argmax(axis=1) == truth, -1.0, -shares[np.arange(len(truth)), truth])


def _scales(spreads: np.ndarray, noise: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """With the unbiased variance, a row's few out-of-bag trees and a new row's many measure one thing."""
    return np.sqrt(spreads * (counts / (counts - 1)) + noise)
