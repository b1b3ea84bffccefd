"""What all linear estimators share: reading data, keeping coefficients, predicting."""

import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from fastforest._intake import Schema, learn_table, read_numbers, read_table, read_weights, record_schema
from fastforest._storage import Saveable
from fastforest.linear._design import Rows, design_matrix, design_names
from fastforest.linear._parameters import check_flag
from fastforest.linear._problem import Problem
from fastforest.linear._spectrum import Spectrum


class LinearModel(Saveable, RegressorMixin, BaseEstimator):
    """A subclass implements `_fit(rows, ...)`, and `_features` if it does not use the columns as they are."""

    _takes_sparse: ClassVar[bool] = True
    _takes_several_targets: ClassVar[bool] = True

    fit_intercept: bool
    standardize: bool
    categorical_features: Any
    coef_: np.ndarray
    intercept_: Any
    alpha_: float
    degrees_of_freedom_: float | None
    _schema: Schema

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.target_tags.multi_output = self._takes_several_targets
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Fit the model.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, targets)
        sample_weight : array-like of shape (rows,), optional
            A weight of 2 counts as the row twice.

        Returns
        -------
        self
        """
        return self._fit_table(X, y, sample_weight)

    def _fit_table(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Any:
        """Fit a copy and take over its state, so that a failed fit leaves the earlier model whole."""
        fresh = type(self)(**self.get_params(deep=False))
        fresh._fit(fresh._learn(X, y, sample_weight), **options)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(vars(fresh))
        return self

    def _fit(self, rows: Rows, **options: Any) -> None:
        raise NotImplementedError

    def _learn(self, X: Any, y: Any, sample_weight: Any, owner: str | None = None, scan: bool = True) -> Rows:
        owner = owner or type(self).__name__
        check_flag(self.fit_intercept, "fit_intercept")
        check_flag(self.standardize, "standardize")
        schema, matrix = learn_table(X, self.categorical_features, owner=owner)
        design = design_matrix(matrix, schema, owner, self._takes_sparse, scan)
        rows = self._rows(design, y, sample_weight, owner)
        self._flat_target = rows.y.shape[1] == 1 and np.asarray(y).ndim == 1
        if not (self._takes_several_targets or self._flat_target):
            if rows.y.shape[1] > 1:
                raise ValueError(f"{owner} takes one target, but y has {rows.y.shape[1]} columns.")
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
            self._flat_target = True
        record_schema(self, schema)
        return rows

    @staticmethod
    def _rows(design: Any, y: Any, sample_weight: Any, owner: str) -> Rows:
        n_rows = design.shape[0]
        targets, weights = read_numbers(y, n_rows, owner=owner), read_weights(sample_weight, n_rows)
        return Rows(design, targets, np.ones(n_rows) if weights is None else weights)

    def _design(self, X: Any) -> Any:
        check_is_fitted(self)
        owner = type(self).__name__
        return design_matrix(
            read_table(X, self._schema, owner=owner), self._schema, owner, self._takes_sparse
        )

    def _problem(self, rows: Rows) -> Problem:
        return Problem(*rows.weighted(), bool(self.fit_intercept), bool(self.standardize))

    def _by_target(self, values: np.ndarray) -> Any:
        """(..., targets) values in scikit-learn's shape: targets first, or no such axis if y was flat."""
        if self._flat_target:
            return values[..., 0].copy() if values.ndim > 1 else values[0].item()
        return np.ascontiguousarray(values.T)

    def _keep(self, coefs: np.ndarray, intercepts: np.ndarray) -> None:
        self.coef_, self.intercept_ = self._by_target(coefs), self._by_target(intercepts)

    def _features(self, design: Any) -> Any:
        return design

    @property
    def coef_names_(self) -> list[str]:
        """What each coefficient multiplies. An indicator is named "column=level"."""
        check_is_fitted(self)
        return design_names(self._schema)

    def predict(self, X: Any) -> np.ndarray:
        """Predictions of shape (rows,), or (rows, targets) if y had columns."""
        return self._design(X) @ self.coef_.T + self.intercept_

    def _predictive_std(self, X: Any, y: Any, sample_weight: Any, at: Any) -> np.ndarray | None:
        """The spread of a new observation at the rows of `at`, given the training data and one target.

        The penalty is read as a Gaussian prior, and the noise is estimated from the residuals.
        None where no degrees of freedom are left to estimate it.
        """
        rows = self._rows(self._features(self._design(X)), y, sample_weight, type(self).__name__)
        problem, alpha = self._problem(rows), np.array([getattr(self, "alpha_", 0.0)])
        spectrum = Spectrum(problem)
        spare = problem.total_weight - problem.intercept - spectrum.degrees_of_freedom(alpha)[0]
        if spare < 1e-8:
            return None
        noise = problem.mean_squared_errors(spectrum.coefs(alpha))[0] * problem.total_weight / spare
        centred = (self._features(self._design(at)) - problem.means) / problem.units
        turned = centred @ spectrum.right
        leverage = turned**2 @ (1 / (spectrum.values**2 + alpha))
        if alpha > 0 and spectrum.rank < problem.n_columns:
            leverage += ((centred - turned @ spectrum.right.T) ** 2).sum(axis=1) / alpha
        return np.sqrt(noise * (1 + problem.intercept / problem.total_weight + leverage))
