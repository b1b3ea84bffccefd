"""What all linear estimators share: reading data, keeping coefficients, predicting."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from fastforest._intake import Schema, learn_table, read_numbers, read_table, read_weights, record_schema
from fastforest._plumbing.parameters import check_parameters, describe, with_parameters
from fastforest._plumbing.scikit_learn import BaseEstimator, RegressorMixin, StandIn
from fastforest._plumbing.warnings import warn
from fastforest._storage import Saveable
from fastforest.linear._input.checks import check_flag, one_of
from fastforest.linear._input.design import Encoding
from fastforest.linear._input.missing import columns_with_missing, learn_fills
from fastforest.linear._input.rows import Rows
from fastforest.linear._least_squares.problem import Problem
from fastforest.linear._least_squares.spectrum import Spectrum

if TYPE_CHECKING:
    from fastforest._estimators.any_model import Subject
    from fastforest._model.curves import Curves
    from fastforest._model.task import Task


class _Read(NamedTuple):
    """Rows that have been read already, to be passed as X."""

    matrix: np.ndarray


class _Fitted(Saveable, BaseEstimator):
    """The fitted state. It stands apart because each annotation of the classes below is a parameter."""

    _takes_sparse: ClassVar[bool] = True
    _takes_several_targets: ClassVar[bool] = True
    _multiplies_design: ClassVar[bool] = True
    _loss_name: ClassVar[str] = "mean squared error"

    coef_: Any
    intercept_: Any
    alpha_: Any
    degrees_of_freedom_: Any
    n_features_in_: int
    feature_names_in_: np.ndarray
    _schema: Schema
    _flat_target: bool
    _fills: np.ndarray | None = None  # These two are as in `Encoding`.
    _marked: Any = ()

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def _keep_importances(self, spreads: np.ndarray) -> None:
        """Give each column of X its share of the effects of one standard deviation, by its largest."""
        sizes = np.zeros(self._schema.n_columns)
        np.maximum.at(sizes, self._encoding.sources, np.abs(np.atleast_2d(self.coef_)).max(axis=0) * spreads)
        self.feature_importances_ = sizes / (sizes.sum() or 1.0)

    @property
    def _encoding(self) -> Encoding:
        return Encoding(self._schema, type(self).__name__, self._takes_sparse, self._fills, self._marked)

    @property
    def coef_names_(self) -> list[str]:
        """What each coefficient multiplies. An indicator is named "column=level" or "column is missing"."""
        check_is_fitted(self)
        return self._encoding.names


@with_parameters
class LinearModel(_Fitted):
    """The base of every linear estimator. A subclass implements `_fit(rows, ...)`."""

    fit_intercept: bool = True
    standardize: bool = False
    missing: str = "error"
    categorical_features: Any = "auto"
    _descriptions = describe(
        fit_intercept=("bool", "Fit an intercept, which is never penalised or bounded.", check_flag),
        standardize=(
            "bool",
            "Measure the size of coefficients on columns of unit variance, as is always done for dates and "
            "durations. `coef_` stays in your units.",
            check_flag,
        ),
        missing=(
            '{"error", "indicator"}',
            '"indicator" fills a missing value with the training mean, and adds a column that marks it. A '
            "missing category is a level of its own.",
            one_of("error", "indicator"),
        ),
        categorical_features=(
            '"auto", None, or names, indices or a mask',
            "Columns that become one indicator for each level.",
        ),
    )

    @property
    def _scaled_columns(self) -> bool | np.ndarray:
        """The columns that are measured by their spread. Times always are, since no user chose seconds."""
        return bool(self.standardize) or self._encoding.is_time

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.input_tags.allow_nan = self.missing == "indicator"
        tags.target_tags.multi_output = self._takes_several_targets
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, targets)
        sample_weight : array-like of shape (rows,), optional
            A weight of 2 counts as the row twice.
        """
        return self._fit_table(X, y, sample_weight)

    def _fit_table(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Self:
        """Fit a copy and take over its state, so that a failed fit leaves the earlier model whole."""
        fresh = type(self)(**self.get_params(deep=False))
        rows = fresh._learn(X, y, sample_weight)
        if getattr(self, "warm_start", False) and self.__sklearn_is_fitted__():
            options["earlier"] = self
        fresh._fit(rows, **options)
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_fills", "_marked")]:
            delattr(self, name)
        self.__dict__.update(vars(fresh))
        return self

    def _fit(self, rows: Rows, **options: Any) -> None:
        raise NotImplementedError

    def _learn(self, X: Any, y: Any, sample_weight: Any, owner: str | None = None, scan: bool = True) -> Rows:
        owner = owner or type(self).__name__
        check_parameters(self)
        schema, matrix = learn_table(X, self.categorical_features, owner=owner)
        record_schema(self, schema.with_targets(y))
        rows = self._rows(matrix, y, sample_weight, owner)
        self._learn_shape(rows, y, owner)
        if self.missing == "indicator":
            self._fills = learn_fills(matrix, rows.weights, schema)
            self._marked = columns_with_missing(matrix, rows.weights)
        encoding = self._encoding._replace(owner=owner)
        unfilled = (encoding, matrix) if len(self._marked) else None
        return rows._replace(X=encoding.design(matrix, scan), unfilled=unfilled)

    def _learn_shape(self, rows: Rows, y: Any, owner: str) -> None:
        self._flat_target = rows.y.shape[1] == 1 and np.asarray(y).ndim == 1
        if not (self._takes_several_targets or self._flat_target):
            if rows.y.shape[1] > 1:
                raise ValueError(f"{owner} takes one target, but y has {rows.y.shape[1]} columns.")
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            warn(message, DataConversionWarning)
            self._flat_target = True

    def _rows(self, table: Any, y: Any, sample_weight: Any, owner: str) -> Rows:
        n_rows = table.shape[0]
        targets, weights = self._read_target(y, n_rows, owner), read_weights(sample_weight, n_rows)
        return Rows(table, targets, np.ones(n_rows) if weights is None else weights)

    def _read_target(self, y: Any, n_rows: int, owner: str) -> np.ndarray:
        return read_numbers(y, n_rows, owner=owner)

    def _read(self, X: Any) -> Any:
        check_is_fitted(self)
        return X.matrix if isinstance(X, _Read) else read_table(X, self._schema, owner=type(self).__name__)

    def _design(self, X: Any) -> Any:
        matrix = self._read(X)
        return self._encoding.design(matrix)

    def _as_subject(self) -> "Subject":
        from fastforest._estimators.any_model import LinearFit, Subject

        check_is_fitted(self)
        own: Any = copy.copy(self)  # A later fit leaves it as it is.
        task, predict, curves = own._predictions()
        fit = LinearFit(
            design=own._encoding.design,
            predict_cells=lambda matrix: predict(_Read(matrix)).reshape(matrix.shape[0], -1),
            multiplies_design=own._multiplies_design,
            error_name=getattr(own, "_error_name", own._loss_name),
            curves=curves,
        )
        return Subject(self, own._schema, task, linear=fit)

    def _predictions(self: Any) -> tuple["Task", Callable[[Any], np.ndarray], "Curves | None"]:
        """Return the model's task, the method that predicts that task's cells, and any survival curves."""
        from fastforest._tasks.classification import Classification
        from fastforest._tasks.regression import Regression  # These bring the trees' kernels.

        if is_classifier(self):
            return Classification([self.classes_]), self.predict_proba, None
        return Regression(len(np.atleast_2d(self.coef_))), self.predict, None

    def _scores(self, X: Any) -> np.ndarray:
        return self._design(X) @ self.coef_.T + self.intercept_

    def _scores_of_read(self, matrix: Any) -> np.ndarray:
        return self._scores(_Read(matrix))


class LeastSquaresModel(RegressorMixin, LinearModel):
    """A model of squared error. A subclass implements `_features` if it transforms the columns."""

    def _problem(self, rows: Rows) -> Problem:
        return Problem(*rows.weighted()[:3], bool(self.fit_intercept), self._scaled_columns)

    def _by_target(self, values: np.ndarray) -> Any:
        """Give (..., targets) values scikit-learn's shape: targets first, or no such axis if y was flat."""
        if self._flat_target:
            return values[..., 0].copy() if values.ndim > 1 else values[0].item()
        return np.ascontiguousarray(values.T)

    def _keep(self, coefs: np.ndarray, intercepts: np.ndarray) -> None:
        self.coef_, self.intercept_ = self._by_target(coefs), self._by_target(intercepts)

    def _features(self, design: Any) -> Any:
        return design

    def predict(self, X: Any) -> np.ndarray:
        """Predictions of shape (rows,), or (rows, targets) if y had columns."""
        return self._scores(X)

    def _errors(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        """The (rows, candidates) validation errors of (rows, candidates, targets) predictions."""
        return ((predictions - rows.y[:, None]) ** 2).mean(axis=2)

    def _scored(self, predictions: np.ndarray, rows: Rows) -> tuple[Any, np.ndarray, np.ndarray]:
        """A scorer's estimator, X and y for one candidate's (rows, targets) predictions."""
        flat = np.s_[:, 0] if self._flat_target else np.s_[:]
        return StandIn(predict=np.asarray), predictions[flat], rows.y[flat]

    def _predictive_std(self, X: Any, y: Any, sample_weight: Any, at: Any) -> np.ndarray | None:
        """The spread of a new observation at the rows of `at`, given the training data and one target.

        The penalty is read as a Gaussian prior, and the noise is estimated from the residuals.
        None where no degrees of freedom are left to estimate it, or the coefficients have bounds.
        """
        if getattr(self, "positive", False) or getattr(self, "bounds", None) is not None:
            return None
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
