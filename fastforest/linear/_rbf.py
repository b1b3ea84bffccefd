"""Regression on Gaussian bumps."""

from dataclasses import field
from typing import Any, ClassVar

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastforest._intake import Schema, read_table
from fastforest._plumbing.checks import check_count
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest.linear._basis import BasisModel, Solve
from fastforest.linear._input.checks import check_flag, check_numbers
from fastforest.linear._input.design import Encoding
from fastforest.linear._input.rows import Rows
from fastforest.linear._least_squares.problem import Problem

FAR = 230.0  # Features below exp(-FAR) are zero: their squares would be slow, denormal numbers.


@with_parameters
class RBFRegression(BasisModel):
    """Least squares or ridge on the features exp(-gamma * squared distance to a centre), with an intercept.

    `cv` and `rule` are used when `gamma` or `alpha` is a list. "1se" prefers a smaller gamma, then a larger
    alpha.

    Attributes
    ----------
    gamma_, alpha_
        The values used.
    centers_ : ndarray of shape (centres, features)
    coef_, intercept_, degrees_of_freedom_
        As in `Ridge`, with a coefficient for each centre.
    gammas_, alphas_, cv_mean_, cv_stderr_, train_mean_
        After a choice. The errors have one axis for each list, gamma first.
    """

    _shape_name = "gamma"
    gammas_: ClassVar[np.ndarray]

    gamma: Any = field(default="scale", kw_only=False)
    alpha: Any = field(default=0.01, kw_only=False)
    centers: Any = field(default=None, kw_only=False)
    standardize: bool = True
    _descriptions = describe(
        gamma=(
            'float, list of float or "scale"',
            'Larger is narrower. "scale" is one over the sum of the columns\' variances.',
        ),
        alpha=(
            "float or list of float",
            "The ridge penalty on the features' coefficients; 0 is least squares.",
        ),
        centers=(
            "None, int or table",
            "The distinct training rows; at most so many of them, drawn by `random_state`; or these rows. "
            "Folds take their centres from their own training rows. Leave-one-out draws a count only once.",
        ),
        standardize=(
            "bool",
            "Measure distances on columns of unit variance, as is always done for dates and durations. "
            "Indicators stay 0 or 1.",
            check_flag,
        ),
    )

    def _problem(self, rows: Rows) -> Problem:
        return Problem(*rows.weighted()[:3], bool(self.fit_intercept), standardize=False)

    def _shapes(self, rows: Rows) -> np.ndarray:
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        n_rows, n_centers = len(rows.X), len(self._pick_centers(rows.X))
        advice = "Give centers a count, such as centers=500, or a smaller one."
        cells = 3 * n_rows * n_centers + 8 * min(n_rows, n_centers) ** 2
        self._require_memory(cells, f"RBFRegression on {n_rows:,} rows with {n_centers:,} centres", advice)
        if isinstance(self.gamma, str) and self.gamma == "scale":
            columns = self._columns(rows)
            return np.array([1 / ((columns.squares / columns.units**2).sum() / columns.total_weight or 1.0)])
        return check_numbers(self.gamma, "gamma", positive=True)

    def _columns(self, rows: Rows) -> Problem:
        # At unit variance, a rare level would put its rows far from every centre.
        is_scaled = self._scaled_columns & ~self._encoding.is_indicator
        return Problem(*rows[:3], intercept=True, standardize=is_scaled)

    def _pick_centers(self, X: np.ndarray) -> np.ndarray:
        if self.centers is not None and not np.isscalar(self.centers):
            return self._given_centers()
        first = np.unique(X, axis=0, return_index=True)[1]
        if self.centers is not None and (count := check_count(self.centers, "centers")) < first.size:
            first = np.random.default_rng(self._seed).choice(first, count, replace=False)
        return X[np.sort(first)]

    def _given_centers(self) -> np.ndarray:
        """Rows like those of X, or of another model's `centers_`."""
        encoding = self._encoding
        if isinstance(self.centers, np.ndarray) and self.centers.dtype.kind in "iuf":
            width = encoding.sources.size
            if self.centers.shape[1:] == (width,):
                encoding = Encoding(Schema(width), encoding.owner, allow_sparse=False)
        try:
            return encoding.design(read_table(self.centers, encoding.schema, owner=encoding.owner)).copy()
        except ValueError as error:
            raise ValueError(f"centers must be a count, or rows like those of X. {error}") from error

    def _prepare(self, rows: Rows, shape: Any, penalised: bool, solve: Solve) -> Any:
        self.gamma_, self.centers_ = float(shape), self._pick_centers(rows.X)
        self._units = self._columns(rows).units
        return solve(self._feature_problem(rows))

    def _features(self, design: np.ndarray) -> np.ndarray:
        features = cdist(design / self._units, self.centers_ / self._units, "sqeuclidean")
        features *= -self.gamma_
        features[features < -FAR] = -np.inf
        return np.exp(features, out=features)

    def _has_closed_form(self, penalised: bool) -> bool:
        return penalised or self.centers is not None

    def _own_columns(self, rows: Rows) -> np.ndarray | None:
        if self.centers is not None:
            return None
        _, first, counts = np.unique(rows.X, axis=0, return_index=True, return_counts=True)
        columns = np.full(len(rows.X), -1)
        columns[first] = np.where(counts == 1, np.argsort(np.argsort(first)), -1)
        return columns

    @property
    def coef_names_(self) -> list[str]:
        """The features, by their row in `centers_`."""
        check_is_fitted(self)
        return [f"center{i}" for i in range(len(self.centers_))]
