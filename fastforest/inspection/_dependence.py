"""Partial dependence and individual conditional expectation (ICE): predictions with columns set by hand."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastforest._estimators.any_model import Subject
from fastforest._intake import Matrix, Schema, read_table, read_weights
from fastforest._intake.alignment import aligned
from fastforest._model.curves import read_horizons, read_times
from fastforest._model.wording import exact
from fastforest._plumbing.checks import check_count, require_memory
from fastforest._plumbing.threads import row_ranges
from fastforest.inspection._progress import progress, shows_progress
from fastforest.inspection._tables import Columns, Tabular, unused

GRID_POINTS = 25
_KINDS = "average", "individual", "both"
_TRIMMED = 0.02  # The share of a column's values at each end that its grid leaves out.
_VALUES_AT_ONCE = 1 << 22
_TIME_TYPES = {"datetime": "datetime64[us]", "duration": "timedelta64[us]", "time": "timedelta64[us]"}


@dataclass(frozen=True, eq=False)
class PartialDependence(Tabular):
    """The result of `partial_dependence`. As in scikit-learn, `result["average"]` is `result.average`.

    Attributes
    ----------
    average : ndarray of shape (outputs, points) or (outputs, points, points of the second column)
        The weighted mean prediction. A classifier's outputs are its classes' probabilities, or with two
        classes only the second's. With `times`, they are the survival at each.
    individual : ndarray of shape (outputs, rows, points) or (outputs, rows, points, points), or None
        Each row's own predictions. None for `kind="average"`.
    grid_values : list of ndarray
        Each column's points: numbers, times or levels. A missing value is NaN, NaT or, for levels, None.
    feature_names : list of str
    is_categorical : list of bool
        For each column, whether its points are levels or booleans.
    output_names : list of str
    quantity : "prediction", "probability", "risk" or "survival"
    kind : str
    """

    average: np.ndarray
    individual: np.ndarray | None
    grid_values: list[np.ndarray]
    feature_names: list[str]
    is_categorical: list[bool]
    output_names: list[str]
    quantity: str
    kind: str

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def _columns(self) -> Columns:
        """Give a line to each output and point, and to each row of X if its curve was kept."""
        curves = self.average[:, None] if self.individual is None else self.individual
        outputs, rows, *points = np.indices(curves.shape).reshape(curves.ndim, -1)
        names, columns = self.feature_names, dict[str, Any]()
        if self.output_names != [self.quantity]:
            columns[unused("output", names)] = np.array(self.output_names, object)[outputs]
        if self.individual is not None:
            columns[unused("row", names)] = rows
        columns |= {name: grid[at] for name, grid, at in zip(names, self.grid_values, points, strict=True)}
        columns[unused("average", names)] = self.average[outputs, *points]
        if self.individual is not None:
            columns[unused("individual", names)] = curves.ravel()
        return columns


@aligned
@shows_progress
def partial_dependence(
    model: Any,
    X: Any,
    features: Any,
    kind: str = "average",
    *,
    sample_weight: Any = None,
    grid_resolution: int = GRID_POINTS,
    custom_values: Mapping[Any, Any] | None = None,
    times: Any = None,
) -> PartialDependence:
    """The predictions for the rows of X when all are given the same value of one column, or of two.

    It costs one prediction of X for each point of the grid, and a few hundred rows are usually enough.

    Parameters
    ----------
    model : a fitted tree, forest or linear model
    X : table of shape (rows, columns)
    features : a column's name or index, or a pair of those
    kind : "average", "individual" or "both", default="average"
        The last two also keep each row's curve. "both" makes `plot.partial_dependence` draw their mean too.
    sample_weight : of shape (rows,), optional
        For the mean.
    grid_resolution : int, default=25
        The most points for a column. They are values that it takes in X, from the 2nd percentile to the
        98th, or its commonest levels. If it has missing values, they are one more point, the last.
    custom_values : dict of column to values, optional
        Points of your own choice for a column, as X would hold them.
    times : number or list of numbers, optional
        For a survival model: predict the chance to outlive each of these, in place of the risk.

    Returns
    -------
    PartialDependence
    """
    subject = Subject.of(model)
    schema = subject.schema
    if kind not in _KINDS:
        raise ValueError(f"kind must be 'average', 'individual' or 'both'; got {kind!r}.")
    check_count(grid_resolution, "grid_resolution", 2)
    if times is not None:
        read_horizons(times, subject.curves("partial_dependence with times").task)
    columns = _read_features(features, schema)
    chosen = _read_custom_values(custom_values, columns, schema)
    matrix = read_table(X, schema, owner=subject.name)
    weights = read_weights(sample_weight, matrix.shape[0])
    grids = {
        column: chosen[column] if column in chosen else grid_of(schema, matrix, column, grid_resolution)
        for column in columns
    }
    for column, grid in grids.items():
        if not len(grid):
            raise ValueError(
                f"Column {schema.label(column)!r} of X has no number or known level. Pass custom_values."
            )
    return measure_dependence(subject, matrix, weights, grids, kind, times)


def measure_dependence(
    model: Subject,
    X: Matrix,
    weights: np.ndarray | None,
    grids: dict[int, np.ndarray],
    kind: str = "average",
    times: Any = None,
) -> PartialDependence:
    """Predict at every point of `grids`, which has them as X holds them: a level is its code."""
    (n_rows, n_columns), columns = X.shape, list(grids)
    task = model.task
    cells, names = task.telling_cells(), task.cell_names() or [task.cell_meaning]
    predict: Callable[[np.ndarray], np.ndarray] = model.predict_cells
    if times is not None:
        names = [f"survival at {exact(time)}" for time in read_times(times)]
        cells, predict = list(range(len(names))), partial(model.curves("times").at, times=times)
    points = np.array(list(itertools.product(*grids.values())))
    n_kept = 0 if kind == "average" else n_rows
    require_memory(
        len(cells) * (n_kept + 1) * len(points), "partial_dependence", "Pass fewer rows or points."
    )
    average, individual = np.zeros((len(cells), len(points))), np.empty((len(cells), n_kept, len(points)))
    shares = np.ones(n_rows) if weights is None else weights / weights.max()
    shares /= shares.sum()
    with np.errstate(over="ignore"):
        dtype = X.dtype if np.array_equal(points.astype(X.dtype), points, equal_nan=True) else np.float64
    X = X if isinstance(X, np.ndarray) else X.tocsr()
    ranges = row_ranges(n_rows, 1, max(_VALUES_AT_ONCE // max(n_columns, len(cells)), 1))
    with progress(len(ranges) * len(points)) as advance:
        for first, end in ranges:
            rows = (X[first:end] if isinstance(X, np.ndarray) else X[first:end].toarray()).astype(dtype, "C")
            for place, point in enumerate(points):
                rows[:, columns] = point
                predictions = predict(rows)[:, cells].T
                average[:, place] += (predictions * shares[first:end]).sum(axis=1)
                if n_kept:
                    individual[:, first:end, place] = predictions
                advance(1)
    shape, schema = tuple(map(len, grids.values())), model.schema
    return PartialDependence(
        average=average.reshape(-1, *shape),
        individual=individual.reshape(-1, n_rows, *shape) if n_kept else None,
        grid_values=[_as_given(schema, column, grid) for column, grid in grids.items()],
        feature_names=[schema.label(column) for column in columns],
        is_categorical=[column in schema.levels or schema.kind(column) == "boolean" for column in columns],
        output_names=[names[cell] for cell in cells],
        quantity=task.cell_meaning if times is None else "survival",
        kind=kind,
    )


def grid_of(schema: Schema, X: Matrix, column: int, most: int) -> np.ndarray:
    """Choose at most so many values that the column takes, and then NaN if it has missing values."""
    values = (X[:, column] if isinstance(X, np.ndarray) else X[:, [column]].toarray()[:, 0]).astype(
        np.float64
    )
    if column in schema.levels:
        codes, counts = np.unique(values[values >= 0], return_counts=True)
        grid = np.sort(codes[np.argsort(-counts, kind="stable")[:most]])
    else:
        grid = _usual_numbers(values[np.isfinite(values)], most)
    if np.isnan(values).any():
        grid = np.append(grid, np.nan)
    return grid


def _usual_numbers(values: np.ndarray, most: int) -> np.ndarray:
    def quantiles(among: np.ndarray, count: int) -> np.ndarray:
        return np.unique(np.quantile(among, np.linspace(_TRIMMED, 1 - _TRIMMED, count), method="nearest"))

    if len(distinct := np.unique(values)) <= most:
        return distinct
    usual = quantiles(values, most)
    if len(usual) <= most / 2:  # Mostly one value, as with amounts that are often 0.
        return np.union1d(usual, quantiles(distinct, most + 1 - len(usual))[1:])
    return usual


def _as_given(schema: Schema, column: int, grid: np.ndarray) -> np.ndarray:
    """A grid in the user's own terms."""
    is_gap, kind = np.isnan(grid), schema.kind(column)
    if column in schema.levels:
        known = schema.levels[column][grid[~is_gap].astype(np.intp)]
    else:
        known = grid[~is_gap] != 0 if kind == "boolean" else grid[~is_gap]
    if kind in _TIME_TYPES:
        known = np.round(known * 1e6).astype(np.int64).astype(_TIME_TYPES[kind])
    values = np.full(
        len(grid), None, known.dtype if column not in schema.levels and kind != "boolean" else object
    )
    values[~is_gap] = known
    return values


def _read_features(features: Any, schema: Schema) -> list[int]:
    listed = (
        list(features) if isinstance(features, Iterable) and not isinstance(features, str) else [features]
    )
    columns = [schema.place(feature, "features") for feature in listed]
    if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
        raise ValueError(
            f"features must be one column or two different ones; got {features!r:.80}. "
            "For a curve of each of several columns, call partial_dependence for each."
        )
    return columns


def _read_custom_values(custom_values: Any, columns: Sequence[int], schema: Schema) -> dict[int, np.ndarray]:
    if custom_values is None:
        return {}
    if not isinstance(custom_values, Mapping):
        raise ValueError(f"custom_values must be a dict from columns to values; got {custom_values!r:.80}.")
    grids = {}
    for feature, values in custom_values.items():
        if (column := schema.place(feature, "custom_values")) not in columns:
            raise ValueError(f"custom_values holds {feature!r}, which is not among the features.")
        if np.ndim(values) != 1 or not len(values):
            raise ValueError(f"custom_values[{feature!r}] must be a list of values, and not empty.")
        rows = [{schema.label(column): value} for value in values]
        grids[column] = read_table(rows, schema.only(column), owner="custom_values")[:, 0].astype(np.float64)
        if column in schema.levels:
            # Read as any other category, an ordered one tells an unknown level from a missing value.
            codes = read_table(rows, replace(schema.only(column), ordered=frozenset()), owner="custom_values")
            if (is_new := codes[:, 0] < 0).any():
                level = list(values)[is_new.argmax()]
                raise ValueError(f"custom_values[{feature!r}] holds {level!r}, a level that the fit lacked.")
    return grids
