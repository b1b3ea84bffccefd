"""Estimators that choose among candidates: by folds, a validation set or leave-one-out."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from fastforest._intake import read_groups
from fastforest._selection import Fold, check_rule, choose, make_folds, mean_and_stderr
from fastforest._warnings import warn
from fastforest.linear._base import LinearModel
from fastforest.linear._blas import one_blas_thread
from fastforest.linear._design import Rows
from fastforest.linear._problem import Problem, flatten
from fastforest.linear._scores import Scores, scores_over_rows

# Fits every candidate on some rows. Gives (rows, candidates, targets) predictions for a table,
# and each candidate's training error.
FitAll = Callable[[Rows, Any], tuple[np.ndarray, np.ndarray]]

INLINE_CELLS = 50_000  # Folds of a smaller table take less time than starting threads.
MANY_REFITS = 2000


def predict_all(problem: Problem, coefs: np.ndarray, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """What a `FitAll` returns, from (columns, candidates, targets) coefs."""
    products = (X @ flatten(coefs)).reshape(X.shape[0], *coefs.shape[1:])
    return products + problem.intercepts(coefs), problem.mean_squared_errors(coefs)


def _score_fold(
    fit_all: FitAll, X: Any, y: np.ndarray, weights: np.ndarray, fold: Fold
) -> tuple[Scores, float]:
    train, validation = (Rows(X, y, weights).take(part) for part in fold)
    with one_blas_thread():  # For workers in other processes.
        predictions, training = fit_all(train, validation.X)
        errors = ((predictions - validation.y[:, None]) ** 2).mean(axis=2)
        return scores_over_rows(errors, validation.weights, training), validation.weights.sum()


class ValidatedModel(LinearModel):
    """A linear model with `cv`, `rule`, `n_jobs` and `random_state`."""

    cv: Any
    rule: str
    n_jobs: int | None
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Choose among the candidates, then fit the chosen one on all rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, targets)
        sample_weight : array-like of shape (rows,), optional
            Weights both the fits and the validation errors.
        groups : array-like of shape (rows,), optional
            Whole groups are held out together; with cv="loo", one group at a time.

        Returns
        -------
        self
        """
        check_rule(self.rule)
        if isinstance(self.cv, str) and self.cv != "loo":
            raise ValueError(f"cv must be 'loo', a number of folds, a splitter or a list; got {self.cv!r}.")
        return self._fit_table(X, y, sample_weight, groups=groups)

    def _leaves_out_rows(self, groups: Any) -> bool:
        return isinstance(self.cv, str) and groups is None

    def _folds(self, rows: Rows, groups: Any) -> Iterable[Fold]:
        n_rows = len(rows.y)
        codes = None if groups is None else read_groups(groups, n_rows)[0]
        if isinstance(self.cv, str):
            units = np.arange(n_rows) if codes is None else codes
            if len(left_out := np.unique(units[rows.weights > 0])) < 2:
                raise ValueError("Leave-one-out needs 2 rows or groups of positive weight; got n_samples=1.")
            if len(left_out) > MANY_REFITS:
                message = f"Leave-one-out has no closed form here, so it refits {len(left_out):,} times."
                warn(f"{message} cv=10 is much faster.", stacklevel=2)
            return ((np.flatnonzero(units != unit), np.flatnonzero(units == unit)) for unit in left_out)
        y = rows.y[:, 0] if self._flat_target else rows.y
        folds = make_folds(self.cv, rows.X, y, groups=codes, random_state=self.random_state)
        if not (folds := [fold for fold in folds if all(rows.weights[part].any() for part in fold)]):
            raise ValueError("No fold has positive sample_weight in both its training and validation rows.")
        return folds

    def _cross_validate(self, fit_all: FitAll, rows: Rows, groups: Any) -> Scores:
        tasks = (delayed(_score_fold)(fit_all, *rows, fold) for fold in self._folds(rows, groups))
        n_jobs = self.n_jobs if rows.X.size > INLINE_CELLS or self.n_jobs != -1 else 1
        # One BLAS thread in each fold, so that results do not depend on the number of jobs.
        with one_blas_thread():
            folds, weights = zip(*Parallel(n_jobs, prefer="threads")(tasks), strict=True)
        if len(folds) == 1:
            return folds[0]
        errors, training = np.array([f.mean for f in folds]), np.mean([f.training for f in folds], axis=0)
        if isinstance(self.cv, str):
            return scores_over_rows(errors, np.array(weights), training)
        return Scores(*mean_and_stderr(errors), training)

    def _choose(self, scores: Scores, simplicity: np.ndarray, shape: tuple[int, ...] = (-1,)) -> int:
        self.cv_mean_, self.cv_stderr_, self.train_mean_ = (values.reshape(shape) for values in scores)
        return choose(scores.mean, scores.stderr, simplicity, self.rule)
