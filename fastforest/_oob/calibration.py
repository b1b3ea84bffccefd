"""Intervals, sets and probabilities, calibrated on the out-of-bag predictions.

Each training row gets a *score*: how wrong the trees that never saw it were. A new row is given all the
answers that would score no worse than a `coverage` share of those rows did.

Answers come from summaries alone. A loaded forest has those, and a fitted one makes each when first asked.
"""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag, typical_weight
from fastforest._model.summaries import COVERAGES, MAP_COEFFICIENTS, Calibration, Limits, ProbabilityMaps
from fastforest._model.task import Task
from fastforest._oob.probabilities import apply_map, fit_map
from fastforest._oob.widths import Widths, widths_of_new_rows
from fastforest._plumbing.warnings import warn

Result = TypeVar("Result")

FEWEST_TREES = 3  # Out of bag for a row that is scored. The spread of two is mostly chance.
_ROUNDING = 1e-12  # So that 9 rows of weight 0.1 still reach a coverage of 0.9.


def interval_bounds(forest: FittedModel, matrix: Matrix, coverage: float) -> np.ndarray:
    summary, curves = _part(forest, "predict_interval", lambda c: (c.limits, c.widths), calibrate_intervals)
    limits = _limits_at(summary, coverage)
    if forest.shaping.is_monotonic:
        warn(
            "monotonic_cst constrains the middle of each interval, but not its width: the bounds need not be "
            "monotone."
        )
    means, spreads, noise, n_trees = forest.predict_spreads(matrix)
    pairs = zip(curves, _scales(spreads, noise, n_trees).T, strict=True)
    halves = limits * np.column_stack([widths_of_new_rows(*pair) for pair in pairs])
    halves += n_trees * np.spacing(np.abs(means))  # A mean of equal numbers may round away from them.
    bounds = np.stack([means - halves, means + halves], axis=-1)
    return bounds[:, 0] if forest.task.n_outputs == 1 else bounds


def class_sets(forest: FittedModel, matrix: Matrix, coverage: float, by_class: bool) -> Any:
    if by_class:
        summary = _part(forest, "predict_set(by_class=True)", lambda c: c.class_limits, calibrate_classes)
        limits = _limits_at(summary, coverage, _cell_labels(forest.task))
    else:
        limits = _limits_at(_part(forest, "predict_set", lambda c: c.limits, calibrate_sets), coverage)
        limits = np.repeat(limits, np.diff(forest.task.cell_starts))
    if (limits == 0).any():
        names = [
            name for name, limit in zip(forest.task.cell_names() or (), limits, strict=True) if not limit
        ]
        held = f"the classes {names}" if by_class else "every class"
        warn(
            f"At coverage={coverage} every set holds {held}: too many rows got no out-of-bag vote for "
            "their own class. Use more trees, a larger min_samples_leaf or a lower coverage"
            + ", or for a rare class sampling='balanced'" * bool(by_class)
            + "."
        )
    cells, task = forest.predict_cells(matrix), forest.deciding_task
    is_held = (cells >= -limits) | (task.votes(cells) > 0)
    if forest.has_decision:  # The trees' own choice stays in the set too, as the limits count on it.
        chosen = task.decide(calibrate_cells(forest, cells) if forest.is_calibrated else cells)
        is_held[np.arange(len(cells))[:, None], chosen + task.cell_starts[:-1]] = True
    sets = task.by_output(is_held)
    return sets[0] if len(sets) == 1 else sets


def calibrate_cells(forest: FittedModel, cells: np.ndarray) -> np.ndarray:
    """Predictions of classes, as calibrated probabilities."""
    task, maps = forest.task, probability_maps(forest)
    pairs = zip(task.by_output(maps.coefficients), task.by_output(cells), strict=True)
    return np.hstack([apply_map(coefficients, maps.offset, shares) for coefficients, shares in pairs])


def probability_maps(forest: FittedModel) -> ProbabilityMaps:
    task, n_trees = forest.task, len(forest.trees)
    maps = _part(forest, "calibrated=True", lambda c: c.maps, lambda rows, _: fit_maps(rows, task, n_trees))
    check_scored(task, maps.is_unscored)
    return maps


def fit_maps(record: OutOfBag, task: Task, n_trees: int) -> ProbabilityMaps:
    is_unscored, offset = unscored_classes(record, task), 1 / n_trees
    if is_unscored.any():
        return ProbabilityMaps(np.zeros((MAP_COEFFICIENTS, task.n_cells)), offset, is_unscored)
    parts = [fit_map(*predicted_classes(record, task, output), offset) for output in range(task.n_outputs)]
    return ProbabilityMaps(np.hstack(parts), offset, is_unscored)


def unscored_classes(record: OutOfBag, task: Task) -> np.ndarray:
    """For each cell, whether its class has rows of some weight, but none with a prediction."""
    has_weight = record.row_weights() / record.row_weights().max() > 0
    cells = record.targets.astype(np.intp) + task.cell_starts[:-1]
    is_unscored = np.zeros(task.n_cells, bool)
    is_unscored[cells[has_weight]] = True
    is_unscored[cells[has_weight & (record.counts > 0)]] = False
    return is_unscored


def check_scored(task: Task, is_unscored: np.ndarray) -> None:
    if is_unscored.any():
        label = _cell_labels(task)[is_unscored.argmax()]
        raise ValueError(
            f"No row of the class {label!r} was out of bag. Use more trees, or draw fewer of its rows."
        )


def predicted_classes(record: OutOfBag, task: Task, output: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shares, true classes and weights of the rows that have an out-of-bag prediction and a weight.

    Rows of a rare class are the likeliest to be in every balanced bag, so the others of a class take over the
    weight of those that are. No class may be unscored. The weights have a mean of 1.
    """
    codes, shares = record.targets[:, output].astype(np.intp), task.by_output(record.means)[output]
    weights = record.row_weights() / record.row_weights().max()
    rows = np.flatnonzero((record.counts > 0) & (weights > 0))
    totals, known = np.bincount(codes, weights), np.bincount(codes[rows], weights[rows])
    codes = codes[rows]
    weights = weights[rows] * (totals[codes] / known[codes])
    return shares if len(rows) == len(shares) else shares[rows], codes, weights / weights.mean()


def check_calibrated(forest: FittedModel, method: str) -> None:
    """Refuse a forest that has neither a calibration nor the rows to make one from."""
    source = forest.calibration or forest.out_of_bag
    if source is None:
        cure = ", or give its table to restore_training_rows" if forest.bags else " and bootstrap=True"
        raise ValueError(
            f"{method} is calibrated on out-of-bag predictions, and this forest has none. "
            f"Fit it with oob_score=True{cure}. Or call recalibrate with rows that it never saw."
        )
    if source.votes_hard != forest.votes_hard:
        raise ValueError(
            f"voting was changed after the fit that calibrated {method}. Fit again, or recalibrate."
        )


def _part(
    forest: FittedModel,
    method: str,
    stored: Callable[[Calibration], Any],
    calibrate: Callable[[OutOfBag, Task], Result],
) -> Result:
    """One part of the forest's calibration. What `calibrate` makes of the rows is kept for the next call."""
    check_calibrated(forest, method)
    if forest.calibration is not None:
        return stored(forest.calibration)
    assert forest.out_of_bag is not None
    views, key = forest.ensemble.views, f"{method} by {forest.usage.voting} votes"
    if key not in views:
        views[key] = calibrate(forest.out_of_bag, forest.task)
    return views[key]


def _cell_labels(task: Task) -> list[Any]:
    return [label for labels in task.classes for label in labels.tolist()]


def _limits_at(limits: Limits, coverage: float, labels: list[Any] | None = None) -> np.ndarray:
    """For each population, the worst score that is let in. `labels` name them if they are classes."""
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9; got {coverage!r}.")
    least = float(coverage) - _ROUNDING
    lacks_trees = (limits.unscored > 1 - least) | ((limits.unscored > 0) & (limits.most == 0))
    for place in np.flatnonzero(lacks_trees | (limits.most < least))[:1]:
        words = "" if labels is None else f" of the class {labels[place]!r}"
        if lacks_trees[place]:
            raise ValueError(
                f"Too few trees for coverage={coverage}: {limits.unscored[place]:.2%} of the rows{words} "
                f"were out of bag for fewer than {FEWEST_TREES} trees. Raise n_estimators."
            )
        raise ValueError(
            f"Too few rows{words} for coverage={coverage}, which needs "
            f"{np.ceil(least / (1 - least)):,.0f} rows, or groups, of equal weight. "
            f"This fit supports at most {np.floor(limits.most[place] * 1e6) / 1e6:g}."
        )
    return limits.scores[:, np.searchsorted(COVERAGES, least)]


class _Population(NamedTuple):
    """The rows whose coverage counts."""

    scores: np.ndarray  # Of those that have one.
    weights: np.ndarray  # Of the same rows.
    unscored_weight: float  # Of the others, together.
    unit_weight: float  # Of a typical row, or group.

    def limits(self) -> tuple[np.ndarray, float, float]:
        scored_weight = self.weights.sum()
        unscored = self.unscored_weight / (scored_weight + self.unscored_weight or 1.0)
        if not len(self.scores):
            return np.zeros(len(COVERAGES)), 0.0, unscored
        order = np.argsort(self.scores)
        # The new row is counted as if it scored worst of all.
        reached = self.weights[order].cumsum() / (scored_weight + self.unit_weight)
        places = np.searchsorted(reached, COVERAGES - _ROUNDING).clip(max=len(order) - 1)
        return self.scores[order[places]], reached[-1], unscored


def _limits(populations: Iterable[_Population]) -> Limits:
    return Limits(*map(np.array, zip(*(population.limits() for population in populations), strict=True)))


def _limits_by_output(record: OutOfBag, rows: np.ndarray, scores: Iterable[np.ndarray]) -> Limits:
    """Find each output's limits from the `scores` of `rows`."""
    weights = record.row_weights()
    unscored_weight = weights[record.counts < FEWEST_TREES].sum()
    return _limits(_Population(own, weights[rows], unscored_weight, record.unit_weight) for own in scores)


def _scored_rows(record: OutOfBag) -> np.ndarray:
    has_weight = True if record.weights is None else record.weights > 0
    return np.flatnonzero((record.counts >= FEWEST_TREES) & has_weight)


def calibrate_intervals(record: OutOfBag, task: Task) -> tuple[Limits, np.ndarray]:
    """The limits, and each output's curves of widths."""
    rows = _scored_rows(record)
    scales = _scales(record.spreads[rows], record.noise[rows], record.counts[rows, None])
    errors = np.abs(task.residuals(record.means[rows], record.targets[rows]))
    all_widths = [Widths(*pair) for pair in zip(scales.T, errors.T, strict=True)]
    scores = (own / widths.of_training_rows for own, widths in zip(errors.T, all_widths, strict=True))
    return _limits_by_output(record, rows, scores), np.array([widths.curves for widths in all_widths])


def calibrate_sets(record: OutOfBag, task: Task) -> Limits:
    rows = _scored_rows(record)
    pairs = zip(task.by_output(record.means), record.targets.T, strict=True)
    return _limits_by_output(record, rows, (_class_scores(*pair)[rows] for pair in pairs))


def calibrate_classes(record: OutOfBag, task: Task) -> Limits:
    """A population for each cell: the rows of its class."""
    populations: list[_Population] = []
    weights = record.row_weights()
    is_scored = (record.counts >= FEWEST_TREES) & (weights > 0)
    # Where a saved model lacks the classes' weights in groups, each group is taken to be of one class.
    rows_a_unit = record.unit_weight / typical_weight(weights)
    for shares, codes in zip(task.by_output(record.means), record.targets.T.astype(np.intp), strict=True):
        scores, ends = _class_scores(shares, codes), np.bincount(codes, minlength=shares.shape[1]).cumsum()
        for members in np.split(np.argsort(codes, kind="stable"), ends[:-1]):
            if record.group_weights is None:
                unit_weight = rows_a_unit * typical_weight(weights[members])
            else:
                unit_weight = record.group_weights[len(populations)]
            rows, others = members[is_scored[members]], members[~is_scored[members]]
            populations.append(_Population(scores[rows], weights[rows], weights[others].sum(), unit_weight))
    return _limits(populations)


def _class_scores(shares: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Score a row by minus its class's probability. The predicted class, being in every set, scores best."""
    truth = codes.astype(np.intp)
    return np.where(shares.argmax(axis=1) == truth, -1.0, -shares[np.arange(len(truth)), truth])


def _scales(spreads: np.ndarray, noise: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """Each row's scale, by the unbiased variance: few out-of-bag trees and many then measure one thing."""
    return np.sqrt(spreads * (counts / (counts - 1)) + noise)
