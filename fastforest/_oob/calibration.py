"""Intervals and sets, calibrated on the out-of-bag predictions.

Each training row gets a *score*: how wrong the trees that never saw it were. A new row is given all the
answers that would score no worse than a `coverage` share of those rows did.
"""

import warnings
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fastforest._model.spread import add_moments, empty_moments, summarise_moments
from fastforest._oob.record import OutOfBag
from fastforest._oob.widths import Widths

if TYPE_CHECKING:
    from fastforest._estimators.forest import Forest

FEWEST_TREES = 3  # Out of bag for a row that is scored. The spread of two is mostly chance.
_ROUNDING = 1e-12  # So that 9 rows of weight 0.1 still reach a coverage of 0.9.


def predict_interval(forest: "Forest", X: Any, coverage: float) -> np.ndarray:
    calibration = _calibration(forest, "predict_interval")
    limits, matrix, n_trees = calibration.limits(coverage), forest._read(X), len(forest)
    moments = empty_moments(matrix.shape[0], forest.n_outputs_)
    add_moments(forest._ensemble, matrix, moments, forest.n_jobs)
    means, spreads, noise = summarise_moments(moments, n_trees)
    pairs = zip(calibration.widths, _scales(spreads, noise, n_trees).T, strict=True)
    halves = limits * np.column_stack([widths.of_new_rows(scales) for widths, scales in pairs])
    halves += n_trees * np.spacing(np.abs(means))  # A mean of equal numbers may round away from them.
    bounds = np.stack([means - halves, means + halves], axis=-1)
    return bounds[:, 0] if forest.n_outputs_ == 1 else bounds


def predict_set(forest: "Forest", X: Any, coverage: float) -> Any:
    limits = _calibration(forest, "predict_set").limits(coverage)
    parts = np.split(forest._predict_cells(X), forest._ensemble.cell_starts[1:-1], axis=1)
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

    def __init__(self, record: OutOfBag, cell_starts: np.ndarray, has_classes: bool) -> None:
        weights = record.weights if len(record.weights) else np.ones(len(record.counts))
        rows = np.flatnonzero((record.counts >= FEWEST_TREES) & (weights > 0))
        self._unscored = weights[record.counts < FEWEST_TREES].sum() / weights.sum()
        means, targets = record.means[rows], record.targets[rows]
        if has_classes:
            parts = np.split(means, cell_starts[1:-1], axis=1)
            scores = np.column_stack([_class_scores(*pair) for pair in zip(parts, targets.T, strict=True)])
        else:
            scales = _scales(record.spreads[rows], record.noise[rows], record.counts[rows, None])
            errors = np.abs(targets - means)
            self.widths = [Widths(*pair) for pair in zip(scales.T, errors.T, strict=True)]
            scores = errors / np.column_stack([widths.of_training_rows for widths in self.widths])
        order = np.argsort(scores.T, axis=1)
        self._scores = np.take_along_axis(scores.T, order, axis=1)
        # The new row is counted as if it scored worst of all.
        total = weights[rows].sum() + record.unit_weight[0]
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


def _calibration(forest: "Forest", method: str) -> _Calibration:
    ensemble = forest._fitted()
    if "_oob_counts" not in vars(forest):
        raise ValueError(
            f"{method} is calibrated on out-of-bag predictions, and this forest has none. "
            f"Fit it with oob_score=True{'' if forest.bootstrap else ' and bootstrap=True'}."
        )
    if vars(forest)["_oob_is_hard"][0] != forest._votes_hard:
        raise ValueError(f"voting was changed after the fit that calibrated {method}. Fit again.")
    if "calibration" not in ensemble.views:
        record = OutOfBag.of(forest)
        ensemble.views["calibration"] = _Calibration(record, ensemble.cell_starts, ensemble.has_classes)
    return ensemble.views["calibration"]


def _class_scores(shares: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Minus the true class's share. The predicted class is in every set, so it scores best of all."""
    truth = codes.astype(np.intp)
    return np.where(shares.argmax(axis=1) == truth, -1.0, -shares[np.arange(len(truth)), truth])


def _scales(spreads: np.ndarray, noise: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """With the unbiased variance, a row's few out-of-bag trees and a new row's many measure one thing."""
    return np.sqrt(spreads * (counts / (counts - 1)) + noise)
