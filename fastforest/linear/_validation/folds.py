"""Estimators that choose among candidates: by folds, a validation set or leave-one-out."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold

from fastforest._evaluation.cross_validation import Fold, check_rule, choose, make_folds, mean_and_stderr
from fastforest._intake import read_groups
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._plumbing.warnings import warn
from fastforest.linear._base import LinearModel
from fastforest.linear._input.checks import check_jobs
from fastforest.linear._input.rows import Rows
from fastforest.linear._least_squares.blas import one_blas_thread
from fastforest.linear._least_squares.problem import Problem, flatten
from fastforest.linear._validation.scores import Scores, scores_over_rows
from fastforest.linear._validation.scoring import Scorer, call_scorer, score_candidates

# Fits every candidate on some rows. Gives (rows, candidates, targets) predictions for a table,
# and each candidate's training error.
FitAll = Callable[[Rows, Any], tuple[np.ndarray, np.ndarray]]

INLINE_CELLS = 50_000  # Folds of a smaller table take less time than starting threads.
MANY_REFITS = 2000
DEFAULT_FOLDS = 5
CV_KIND = '"loo", int, None, splitter or list of (train, validation) pairs'


class Validation(NamedTuple):
    scores: Scores
    by_fold: np.ndarray  # Folds x candidates: the validation errors.
    merits: np.ndarray  # Each candidate's `best_score_`, should it be chosen.


class FoldResult(NamedTuple):
    scores: Scores
    merits: np.ndarray
    weight: float
    # Predictions, targets and weights, kept where a scorer must see all folds at once.
    held_out: tuple[np.ndarray, np.ndarray, np.ndarray] | None


def predict_all(problem: Problem, coefs: np.ndarray, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the predictions and training errors of (columns, candidates, targets) coefs."""
    products = (X @ flatten(coefs)).reshape(X.shape[0], *coefs.shape[1:])
    return products + problem.intercepts(coefs), problem.mean_squared_errors(coefs)


def check_cv(value: Any, name: str) -> None:
    if isinstance(value, str) and value != "loo":
        raise ValueError(f"{name} must be 'loo', a number of folds, a splitter or a list; got {value!r}.")


def _score_fold(
    model: Any, fit_all: FitAll, scorer: Scorer | None, pools: bool, train: Rows, validation: Rows
) -> FoldResult:
    predictions, training = fit_all(train, validation.X)
    if validation.offset is not None:
        predictions += validation.offset[:, None, None]
    weight = validation.weights.sum()
    if scorer is not None and not pools:
        merits = score_candidates(model, scorer, predictions, validation)
        return FoldResult(Scores(-merits, np.zeros_like(merits), training), merits, weight, None)
    scores = scores_over_rows(model._errors(predictions, validation), validation.weights, training)
    merits = model._merits(scores, predictions, validation)
    held_out = (predictions, validation.y, validation.weights) if pools else None
    return FoldResult(scores, merits, weight, held_out)


def _run_fold(score_fold: Callable[[Rows, Rows], FoldResult], rows: Rows, fold: Fold) -> FoldResult:
    with one_blas_thread:  # For workers in other processes.
        return score_fold(*rows.split(fold))


@with_parameters
class ValidatedModel(LinearModel):
    """A linear model that chooses a parameter. It also has `_errors` and, with `scoring`, `_scored`."""

    cv: Any = DEFAULT_FOLDS
    rule: str = "min"
    n_jobs: int | None = -1
    random_state: Any = 0
    _descriptions = describe(
        cv=(
            CV_KIND,
            'A number is so many shuffled folds, and None is 5 folds in the rows\' order. "loo" leaves out '
            "each row in turn. Means, scales and the fills of missing values are learned inside each fold.",
            check_cv,
        ),
        rule=(
            '{"min", "1se"}',
            "The lowest error, or the simplest model within one standard error of it.",
            lambda rule, _: check_rule(rule),
        ),
        n_jobs=("int or None", "Folds fitted at once. It never changes a result.", check_jobs),
        random_state=("int, RandomState or None", "Shuffles the rows when `cv` is a number."),
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose among the candidates, then fit the chosen one on all rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, targets)
        sample_weight : array-like of shape (rows,), optional
            Weights both the fits and the validation errors.
        groups : array-like of shape (rows,), optional
            Whole groups are held out together; with cv="loo", one group at a time.
        """
        return self._fit_table(X, y, sample_weight, groups=groups)

    @property
    def _leaves_one_out(self) -> bool:
        return isinstance(self.cv, str)

    @property
    def _error_name(self) -> str:
        """What `cv_mean_` measures."""
        if (scoring := getattr(self, "scoring", None)) is None:
            return self._loss_name
        if not isinstance(scoring, str):
            return "negated score"
        return scoring.removeprefix("neg_") if scoring.startswith("neg_") else f"negated {scoring}"

    def _leaves_out_rows(self, groups: Any) -> bool:
        return self._leaves_one_out and groups is None

    def _merits(self, scores: Scores, predictions: np.ndarray, validation: Rows) -> np.ndarray:
        return -scores.mean

    def _scorer(self) -> Scorer:
        return partial(call_scorer, self)

    def _pools_folds(self, rows: Rows, folds: Iterable[Fold]) -> bool:
        """Whether `scoring` must see all folds' predictions at once, as one fold's give it no value."""
        return self._leaves_one_out

    def _stratifies(self, has_groups: bool) -> bool:
        """Whether folds get even shares of the values in the first column of y."""
        return is_classifier(self)

    def _folds(self, rows: Rows, groups: Any) -> Iterable[Fold]:
        n_rows = len(rows.y)
        codes = None if groups is None else read_groups(groups, n_rows)[0]
        if self._leaves_one_out:
            units = np.arange(n_rows) if codes is None else codes
            if len(left_out := np.unique(units[rows.weights > 0])) < 2:
                raise ValueError("Leave-one-out needs 2 rows or groups of positive weight; got n_samples=1.")
            if len(left_out) > MANY_REFITS:
                message = f"Leave-one-out has no closed form here, so it refits {len(left_out):,} times."
                warn(f"{message} cv=10 is much faster.")
            return ((np.flatnonzero(units != unit), np.flatnonzero(units == unit)) for unit in left_out)
        y, cv = rows.y[:, 0] if self._flat_target else rows.y, self.cv
        stratify = self._stratifies(codes is not None)
        if cv is None:
            cv = (StratifiedKFold if stratify else KFold)(DEFAULT_FOLDS) if codes is None else DEFAULT_FOLDS
        folds = make_folds(cv, rows.X, y, groups=codes, stratify=stratify, random_state=self.random_state)
        if not (folds := [fold for fold in folds if all(rows.weights[part].any() for part in fold)]):
            raise ValueError("No fold has positive sample_weight in both its training and validation rows.")
        return folds

    def _cross_validate(self, fit_all: FitAll, rows: Rows, groups: Any) -> Validation:
        splits = self._folds(rows, groups)
        scorer = None if getattr(self, "scoring", None) is None else self._scorer()
        pools = scorer is not None and self._pools_folds(rows, splits)
        score_fold = partial(_score_fold, self, fit_all, scorer, pools)
        return self._validate(score_fold, rows, splits, scorer if pools else None)

    def _validate(
        self,
        score_fold: Callable[[Rows, Rows], FoldResult],
        rows: Rows,
        splits: Iterable[Fold],
        pooled_scorer: Scorer | None = None,
    ) -> Validation:
        """Score each fold, given its training and validation rows, and sum the folds up."""
        tasks = (delayed(_run_fold)(score_fold, rows, fold) for fold in splits)
        n_jobs = self.n_jobs if rows.X.size > INLINE_CELLS or self.n_jobs != -1 else 1
        parallel = Parallel(n_jobs, prefer="threads", verbose=int(getattr(self, "verbose", 0)))
        # One BLAS thread in each fold, so that results do not depend on the number of jobs.
        with one_blas_thread:
            folds = parallel(tasks)
        errors = np.array([fold.scores.mean for fold in folds])
        training = np.mean([fold.scores.training for fold in folds], axis=0)
        if pooled_scorer is not None:
            predictions, y, weights = map(
                np.concatenate, zip(*(fold.held_out for fold in folds), strict=True)
            )
            merits = score_candidates(self, pooled_scorer, predictions, Rows(None, y, weights))
            return Validation(Scores(-merits, np.zeros_like(merits), training), errors, merits)
        if self._leaves_one_out:
            scores = scores_over_rows(errors, np.array([fold.weight for fold in folds]), training)
            return Validation(scores, errors, -scores.mean)
        scores = folds[0].scores if len(folds) == 1 else Scores(*mean_and_stderr(errors), training)
        return Validation(scores, errors, np.mean([fold.merits for fold in folds], axis=0))

    def _choose(self, scores: Scores, simplicity: np.ndarray, shape: tuple[int, ...] = (-1,)) -> int:
        self.cv_mean_, self.cv_stderr_, self.train_mean_ = (values.reshape(shape) for values in scores)
        return choose(scores.mean, scores.stderr, simplicity, self.rule)
