"""The additive member: a curve for each column from one ridge, then shrunk means for long lists of levels.

Its cost is bounded, since the ridge takes a sample of a long table and the fullest columns of a wide one. No
choice of rows, columns or terms looks at the target or at a seed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastforest._auto import ridge
from fastforest._auto.steps import LevelSteps, NumberSteps, Steps, step_tree
from fastforest._auto.targets import Targets
from fastforest._fit.training import Training
from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.tree import Tree
from fastforest._tasks.regression import Regression
from fastforest.linear._least_squares.blas import one_blas_thread

_MOST_COLUMNS, _MOST_TERMS, _MOST_CELLS = 512, 256, 1 << 21  # Each column may have one term all the same.
_MOST_RAMPS, _RAMP_HEIGHT = 6, 0.5
_MOST_RIDGE_LEVELS = 64
_FEWEST_UNITS = 3  # Of a level with a step of its own. With fewer it may name a person, and tell of them.
_LEVEL_PENALTIES = 4.0 ** np.arange(6)  # In rows.
_FOLDS = 5
_FAINT = 1e-12  # Of the largest weight. The ridge would lose such a row's digits.


class Additive(NamedTuple):
    ensemble: Ensemble | None  # None if no column varies.
    honest: np.ndarray  # Rows x outputs.


def fit_additive(training: Training, targets: Targets) -> Additive:
    """Fit the centred targets of a table. The work is done in their `unit`."""
    X = training.matrix if isinstance(training.matrix, np.ndarray) else training.matrix.tocsc()
    rows, weights = _sample(training, targets)
    chosen = _choose_steps(training, X[rows], targets.units[rows])
    honest, curves = np.zeros(targets.y.shape), list[_Curve]()
    if chosen:
        with one_blas_thread:  # So that no digit depends on the number of cores.
            curves, honest = _fit_ridge(training, X, targets, chosen, rows, weights)
    curves += _level_means(training, targets, honest)
    trees: list[Tree] = [
        step_tree(steps, heights * len(curves) * targets.unit, places, own, training.schema.n_columns)
        for steps, heights, places, own in curves  # An ensemble takes their mean, and their sum is wanted.
    ]
    ensemble = Ensemble(trees, Regression.of(honest)) if trees else None
    honest *= targets.unit
    return Additive(ensemble, honest)


class _Curve(NamedTuple):
    steps: Steps
    heights: np.ndarray  # Steps x outputs.
    places: np.ndarray  # The step and the weight of each row that it was fitted on.
    weights: np.ndarray


def _sample(training: Training, targets: Targets) -> tuple[np.ndarray, np.ndarray]:
    """Choose the ridge's rows, and weights with a mean of 1. One row stands for all its copies."""
    weights = targets.weights
    rows = np.flatnonzero(weights > _FAINT * weights.max())
    if training.groups is None:
        rows = rows[np.unique(targets.units[rows], return_index=True)[1]]
        weights = np.bincount(targets.units, weights)[targets.units]
    width = max(min((_MOST_RAMPS + 1) * training.schema.n_columns, _MOST_TERMS), 8 * targets.y.shape[1], 32)
    if len(rows) > (most := _MOST_CELLS // width):
        rows = np.sort(np.random.RandomState(0).permutation(rows)[:most])  # NumPy never changes this stream.
    return rows, weights[rows] / weights[rows].mean()


def _column(X: Matrix, column: int) -> np.ndarray:
    values = X[:, column] if isinstance(X, np.ndarray) else X[:, [column]].toarray()[:, 0]
    return values.astype(np.float64)


def _choose_steps(training: Training, X: Matrix, units: np.ndarray) -> list[tuple[Steps, np.ndarray]]:
    """Return the steps of each column that the ridge takes, and the step of each of the sample's rows."""
    categories, chosen = training.schema.unordered, []
    filled = np.asarray((X != 0).sum(axis=0)).ravel()
    for column in np.sort(np.argsort(-filled, kind="stable")[:_MOST_COLUMNS]).tolist():
        if len(categories.get(column, ())) > _MOST_RIDGE_LEVELS:
            continue
        values = _column(X, column)
        if column in categories:
            most = max(4 * _MOST_TERMS // len(categories), 1)
            steps: Steps = _level_steps(column, values, units, most)
        else:
            steps = NumberSteps.of(column, values)
        if np.ptp(places := steps.find(values)):
            chosen.append((steps, places))
    return chosen


def _level_steps(column: int, values: np.ndarray, units: np.ndarray, most: int | None = None) -> LevelSteps:
    """Give a step to each of the commonest levels."""
    is_known, n_units = ~np.isnan(values), int(units.max()) + 1
    counts = np.bincount(np.unique(values[is_known].astype(np.int64) * n_units + units[is_known]) // n_units)
    codes = np.argsort(-counts, kind="stable")[:most]
    return LevelSteps(column, np.sort(codes[counts[codes] >= _FEWEST_UNITS]), not is_known.all())


def _terms(steps: Steps, places: np.ndarray, n_ramps: int) -> np.ndarray:
    """Return steps x terms. A number has a slope, and a ramp between each pair of knots."""
    if isinstance(steps, LevelSteps):
        return np.eye(len(steps))[:, np.bincount(places, minlength=len(steps)) > 0]
    n_points = len(steps.points)
    counts = np.bincount(places, minlength=len(steps))[:n_points]
    shares, points = counts / (counts.sum() or 1), steps.points / (np.abs(steps.points).max() or 1.0)
    points = points - shares @ points
    terms = points[:, None] / (np.sqrt(shares @ points**2) or 1.0)
    if n_points > 2 and n_ramps > 1:
        knots = np.unique(points[np.linspace(0, n_points - 1, n_ramps + 1).round().astype(np.intp)])
        terms = np.hstack(
            [terms, _RAMP_HEIGHT * ((points[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)]
        )
    if n_points == len(steps):
        return terms
    return np.block([[terms, np.zeros((n_points, 1))], [shares @ terms, 1.0]])


def _fit_ridge(
    training: Training,
    X: Matrix,
    targets: Targets,
    chosen: list[tuple[Steps, np.ndarray]],
    rows: np.ndarray,
    weights: np.ndarray,
) -> tuple[list[_Curve], np.ndarray]:
    """Return the curves, the first with the intercepts, and an honest prediction for every row."""
    n_curved = sum(isinstance(steps, NumberSteps) and len(steps.points) > 2 for steps, _ in chosen)
    n_ramps = min((_MOST_TERMS - len(chosen)) // max(n_curved, 1), _MOST_RAMPS)
    bases = [_terms(steps, places, n_ramps) for steps, places in chosen]
    design = np.hstack([terms[places] for terms, (_, places) in zip(bases, chosen, strict=True)])
    y, left_out = targets.y[rows] / targets.unit, None
    if training.groups is None:
        coefs, left_out = ridge.fit_leaving_rows_out(design, y, weights)
        coefs, folds = coefs[None], np.zeros(training.n_rows, np.intp)
    else:
        folds = targets.folds(_FOLDS)
        coefs = ridge.fit_leaving_folds_out(design, y, weights, folds[rows], _FOLDS)
    honest, ends = coefs[folds, -1], np.cumsum([terms.shape[1] for terms in bases])
    curves: list[_Curve] = []
    for (steps, places), terms, end in zip(chosen, bases, ends.tolist(), strict=True):
        heights = terms @ coefs[:, end - terms.shape[1] : end]
        curves.append(_Curve(steps, heights[-1] + coefs[-1, -1] * (not curves), places, weights))
        if left_out is None or len(rows) < targets.units.max() + 1:
            honest += heights[folds, steps.find(_column(X, steps.column))]
    if left_out is not None:
        sampled = np.full(targets.units.max() + 1, -1)
        sampled[targets.units[rows]] = np.arange(len(rows))
        sampled = sampled[targets.units]
        honest[sampled >= 0] = left_out[sampled[sampled >= 0]]
    return curves, honest


def _level_means(training: Training, targets: Targets, honest: np.ndarray) -> Iterator[_Curve]:
    """Fit each long list of levels to what is left, by a ridge on its indicators, and add it to `honest`."""
    weights, n_units = targets.weights, int(targets.units.max()) + 1
    for column, levels in training.schema.unordered.items():
        if len(levels) <= _MOST_RIDGE_LEVELS:
            continue
        values, has_weight = _column(training.matrix, column), weights > 0
        steps = _level_steps(column, values[has_weight], targets.units[has_weight])
        places, residuals = steps.find(values), targets.y / targets.unit - honest
        pairs = np.unique(places * n_units + targets.units, return_inverse=True)[1]
        terms = np.column_stack([residuals, np.ones(len(places))]) * weights[:, None]
        terms[places == len(steps) - 1] = 0  # The other levels have no effect.
        sums = np.column_stack([np.bincount(places, term, len(steps)) for term in terms.T])
        others = sums[places] - np.column_stack([np.bincount(pairs, term) for term in terms.T])[pairs]
        errors = [
            (weights[:, None] * (residuals - _shrunk(others, penalty)) ** 2).sum()
            for penalty in (np.inf, *_LEVEL_PENALTIES)
        ]
        if best := int(np.argmin(errors)):
            honest += _shrunk(others, _LEVEL_PENALTIES[best - 1])
            yield _Curve(steps, _shrunk(sums, _LEVEL_PENALTIES[best - 1]), places, weights)


def _shrunk(sums: np.ndarray, penalty: float) -> np.ndarray:
    """Return means that are pulled toward 0, from sums whose last column is the weight."""
    return sums[:, :-1] / (sums[:, -1:] + penalty)
