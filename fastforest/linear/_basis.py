"""Ridge on features made from the columns, with the features' shape and alpha chosen together."""

import copy
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from fastforest._plumbing.checks import require_memory
from fastforest.linear._base import LeastSquaresModel
from fastforest.linear._input.checks import check_numbers, is_list
from fastforest.linear._input.rows import Rows
from fastforest.linear._least_squares.problem import BLOCK_CELLS, Problem
from fastforest.linear._least_squares.ridge import dense_solver
from fastforest.linear._least_squares.spectrum import Spectrum
from fastforest.linear._ridge import keep_ridge
from fastforest.linear._validation.folds import ValidatedModel, predict_all
from fastforest.linear._validation.leave_one_out import leave_one_out
from fastforest.linear._validation.scores import Scores

Solve = Callable[[Problem], Any]  # Gives a `Spectrum`, or any solver of ridge where alpha is positive.


class BasisModel(ValidatedModel, LeastSquaresModel):
    """Ridge on basis functions. A subclass has a `_shape_name`, `_prepare` and `_features`."""

    _takes_sparse = False
    _multiplies_design = False
    _shape_name: str
    alpha: Any
    alphas_: np.ndarray
    _feature_coef: np.ndarray

    def _shapes(self, rows: Rows) -> np.ndarray:
        """The checked candidates for the shape parameter. Smaller is simpler."""
        raise NotImplementedError

    def _prepare(self, rows: Rows, shape: Any, penalised: bool, solve: Solve) -> Any:
        """Learn from the rows whatever `_features` needs, and give the solver of their features."""
        raise NotImplementedError

    def _has_closed_form(self, penalised: bool) -> bool:
        """Whether leave-one-out can do without refitting, with the scales held at those of all rows."""
        return True

    def _own_columns(self, rows: Rows) -> np.ndarray | None:
        """For each row, a feature that would not exist without it, or -1."""
        return None

    def _require_memory(self, cells: float, what: str, advice: str) -> None:
        """Refuse a fit of so many cells if it, or all the folds that run at once, would exceed memory."""
        require_memory(cells, what, advice)
        if (is_list(self.alpha) or is_list(getattr(self, self._shape_name))) and isinstance(
            self.cv, Integral
        ):
            at_once = min(effective_n_jobs(self.n_jobs), int(self.cv))
            require_memory(at_once * cells, f"{what}, {at_once} folds at once,", f"Lower n_jobs. {advice}")

    def _feature_problem(self, rows: Rows) -> Problem:
        return self._problem(rows._replace(X=self._features(rows.X)))

    def _solver(self, rows: Rows, shape: Any, least_alpha: float) -> Any:
        return self._prepare(rows, shape, least_alpha > 0, partial(dense_solver, least_alpha=least_alpha))

    def _keep_importances(self, spreads: np.ndarray) -> None:
        """Keep no importances: the coefficients belong to the features, and cannot select columns of X."""

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        weighted = rows.weighted()
        shapes, alphas = self._shapes(weighted), check_numbers(self.alpha, "alpha")
        names = (self._shape_name, "alpha")
        listed = [is_list(getattr(self, name)) for name in names]
        shape, alpha = shapes[0], alphas[0]
        if any(listed):
            scores = self._score(rows, groups, shapes, alphas)
            # Simpler means a smaller shape and then a larger alpha.
            order = np.lexsort((np.tile(alphas, len(shapes)), -np.repeat(shapes, len(alphas))))
            sizes = tuple(len(each) for each, kept in zip((shapes, alphas), listed, strict=True) if kept)
            best = self._choose(scores, np.argsort(order), sizes)
            shape, alpha = shapes[best // len(alphas)], alphas[best % len(alphas)]
            for name, candidates, kept in zip(names, (shapes, alphas), listed, strict=True):
                if kept:
                    setattr(self, f"{name}s_", candidates)
        elif groups is not None:
            raise ValueError(f"groups guide cross-validation, so {self._shape_name} or alpha must be a list.")
        keep_ridge(self, self._solver(weighted, shape, alpha), alpha)
        self._feature_coef, self._feature_intercept = self.coef_, self.intercept_

    def _score(self, rows: Rows, groups: Any, shapes: np.ndarray, alphas: np.ndarray) -> Scores:
        """Return the errors of all (shape, alpha) pairs, in flat arrays."""
        if not (self._leaves_out_rows(groups) and self._has_closed_form(0 not in alphas)):
            return self._cross_validate(partial(self._fit_all, shapes, alphas), rows, groups).scores
        rows, found = rows.weighted(), []
        for shape in shapes:
            by_alpha = np.empty((3, len(alphas)))
            for chosen in _by_penalty(alphas):
                spectrum = self._prepare(rows, shape, alphas[chosen].all(), Spectrum)
                by_alpha[:, chosen] = leave_one_out(spectrum, alphas[chosen], self._own_columns(rows))
            found.append(by_alpha)
        return Scores(*np.hstack(found))

    def _fit_all(self, shapes: np.ndarray, alphas: np.ndarray, train: Rows, X: Any) -> tuple:
        model = copy.copy(self)  # Folds run side by side, and each learns its own features.
        predictions = np.empty((len(X), len(shapes), len(alphas), train.y.shape[1]))
        training = np.empty((len(shapes), len(alphas)))
        for i, shape in enumerate(shapes):
            for chosen in _by_penalty(alphas):
                solver = model._solver(train, shape, alphas[chosen].min())
                found = predict_all(solver.problem, solver.coefs(alphas[chosen]), model._features(X))
                predictions[:, i, chosen], training[i, chosen] = found
        return predictions.reshape(len(X), training.size, -1), training.ravel()

    def predict(self, X: Any) -> np.ndarray:
        """Predictions of shape (rows,), or (rows, targets) if y had columns."""
        design = self._design(X)
        coef = self._feature_coef.T
        step = max(16 * BLOCK_CELLS // max(len(coef), 1), 1)
        blocks = [
            self._features(design[start : start + step]) @ coef for start in range(0, len(design), step)
        ]
        return np.concatenate(blocks) + self._feature_intercept


def _by_penalty(alphas: np.ndarray) -> list[np.ndarray]:
    """Masks of the zero and the positive alphas: least squares may use other features than ridge."""
    return [mask for mask in (alphas == 0, alphas > 0) if mask.any()]
