"""Intervals, sets and probabilities, calibrated on the out-of-bag predictions.

Each training row gets a *score*: how wrong the trees that never saw it were. A new row is given all the
answers that would score no worse than a `coverage` share of those rows did.
"""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag, typical_weight
from fastforest._model.spread import add_moments, empty_moments, summarise_moments
from fastforest._model.tasks import Classification, Task
from fastforest._oob.probabilities import ProbabilityMap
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


def predict_set(forest: FittedModel, X: Any, coverage: float, by_class: bool) -> Any:
    if by_class:
        calibrations = _calibrated(forest, "predict_set(by_class=True)", _calibrate_classes)
        limits = np.concatenate([calibration.limits(coverage) for calibration in calibrations])
    else:
        limits = _calibrated(forest, "predict_set", _calibrate_sets).limits(coverage)
        limits = np.repeat(limits, np.diff(forest.task.cell_starts))
    if (limits == 0).any():
        names = [
            name for name, limit in zip(forest.task.cell_names() or (), limits, strict=True) if not limit
        ]
        held = f"the classes {names}" if by_class else "every class"
        warnings.warn(
            f"At coverage={coverage} every set holds {held}: too many rows got no out-of-bag vote for "
            "their own class. Use more trees, a larger min_samples_leaf or a lower coverage"
            + ", or for a rare class sampling='balanced'" * bool(by_class)
            + ".",
            stacklevel=3,
        )
    cells = forest.predict_cells(forest.read(X))
    sets = forest.task.by_output((cells >= -limits) | (forest.task.votes(cells) > 0))
    return sets[0] if len(sets) == 1 else sets


def calibrate_cells(forest: FittedModel, cells: np.ndarray) -> np.ndarray:
    """Predictions of classes, as calibrated probabilities."""

    def fit_maps(record: OutOfBag, task: Task) -> list[ProbabilityMap]:
        outputs = (predicted_classes(record, task, output) for output in range(task.n_outputs))
        return [ProbabilityMap(*rows, len(forest.trees)) for rows in outputs]

    pairs = zip(_calibrated(forest, "calibrated=True", fit_maps), forest.task.by_output(cells), strict=True)
    return np.hstack([probability_map(shares) for probability_map, shares in pairs])


def predicted_classes(record: OutOfBag, task: Task, output: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shares, true classes and weights of the rows that have an out-of-bag prediction and a weight.

    Rows of a rare class are the likeliest to be in every balanced bag, so the others of a class take over the
    weight of those that are. The weights have a mean of 1.
    """
    assert isinstance(task, Classification)
    codes, labels = record.targets[:, output].astype(np.intp), task.classes[output]
    weights = record.row_weights() / record.row_weights().max()
    rows = np.flatnonzero((record.counts > 0) & (weights > 0))
    totals = np.bincount(codes, weights, len(labels))
    known = np.bincount(codes[rows], weights[rows], len(labels))
    if unknown := labels[(known == 0) & (totals > 0)].tolist():
        raise ValueError(
            f"No row of the class {unknown[0]!r} was out of bag. Use more trees, or draw fewer of its rows."
        )
    codes = codes[rows]
    weights = weights[rows] * totals[codes] / known[codes]
    return task.by_output(record.means)[output][rows], codes, weights / weights.mean()


def out_of_bag_record(forest: FittedModel, method: str) -> OutOfBag:
    record = forest.out_of_bag
    if record is None:
        raise ValueError(
            f"{method} is calibrated on out-of-bag predictions, and this forest has none. "
            f"Fit it with oob_score=True{' and bootstrap=True' if forest.bags is None else ''}."
        )
    if record.votes_hard != forest.votes_hard:
        raise ValueError(f"voting was changed after the fit that calibrated {method}. Fit again.")
    return record


class _Population(NamedTuple):
    """The training rows whose coverage counts."""

    weights: np.ndarray  # Of every row; 0 for those outside it.
    unit_weight: float  # Of a typical row, or group.
    words: str = ""  # That follow "rows" in a message.


class _Calibration:
    """Each output's scores in order, and the coverage that each one gives."""

    def __init__(
        self, record: OutOfBag, rows: np.ndarray, scores: np.ndarray, population: _Population | None = None
    ) -> None:
        """`scores` are those of `rows`, for each output. The population is by default the whole table."""
        weights, unit_weight, self._words = population or _Population(
            record.row_weights(), record.unit_weight
        )
        self._unscored = weights[record.counts < FEWEST_TREES].sum() / (weights.sum() or 1.0)
        order = np.argsort(scores.T, axis=1)
        self._scores = np.take_along_axis(scores.T, order, axis=1)
        # The new row is counted as if it scored worst of all.
        total = weights[rows].sum() + unit_weight
        self._coverages = weights[rows][order].cumsum(axis=1) / total

    def limits(self, coverage: float) -> np.ndarray:
        """For each output, the worst score that is let in."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9; got {coverage!r}.")
        least = float(coverage) - _ROUNDING
        if self._unscored > 1 - least or (self._unscored and not self._scores.size):
            raise ValueError(
                f"Too few trees for coverage={coverage}: {self._unscored:.2%} of the rows{self._words} were "
                f"out of bag for fewer than {FEWEST_TREES} trees. Raise n_estimators."
            )
        if (most := self._coverages.max(axis=1, initial=0).min()) < least:
            raise ValueError(
                f"Too few rows{self._words} for coverage={coverage}, which needs "
                f"{np.ceil(least / (1 - least)):,.0f} rows, or groups, of equal weight. "
                f"This fit supports at most {np.floor(most * 1e6) / 1e6:g}."
            )
        pairs = zip(self._scores, self._coverages, strict=True)
        return np.array([scores[np.searchsorted(reached, least)] for scores, reached in pairs])


def _calibrated(forest: FittedModel, method: str, calibrate: Callable[[OutOfBag, Task], Result]) -> Result:
    """What `calibrate` makes of the forest's record. It is kept for the next call."""
    record, views = out_of_bag_record(forest, method), forest.ensemble.views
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


def _calibrate_classes(record: OutOfBag, task: Task) -> list[_Calibration]:
    """One calibration for each cell, on the rows of its class alone."""
    assert isinstance(task, Classification)
    scored, weights, calibrations = _scored_rows(record), record.row_weights(), []
    # Where a saved model lacks the classes' weights in groups, each group is taken to be of one class.
    rows_a_unit = record.unit_weight / typical_weight(weights)
    for output, (shares, codes) in enumerate(
        zip(task.by_output(record.means), record.targets.T, strict=True)
    ):
        for code, label in enumerate(task.classes[output].tolist()):
            own_weights, rows = weights * (codes == code), scored[codes[scored] == code]
            if record.group_weights is None:
                unit_weight = rows_a_unit * typical_weight(own_weights)
            else:
                unit_weight = record.group_weights[task.cell_starts[output] + code]
            population = _Population(own_weights, unit_weight, f" of the class {label!r}")
            scores = _class_scores(shares[rows], codes[rows])
            calibrations.append(_Calibration(record, rows, scores[:, None], population))
    return calibrations


def _class_scores(shares: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Minus the true class's share. The predicted class is in every set, so it scores best of all."""
    truth = codes.astype(np.intp)
    return np.where(shares.argmax(axis=1) == truth, -1.0, -shares[np.arange(len(truth)), truth])


def _scales(spreads: np.ndarray, noise: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """With the unbiased variance, a row's few out-of-bag trees and a new row's many measure one thing."""
    return np.sqrt(spreads * (counts / (counts - 1)) + noise)
