"""Choosing an elastic net's alpha and l1_ratio along their paths."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._plumbing.warnings import warn
from fastforest.linear._descent.settings import EPS, Descent, Penalised, alpha_grid, check_eps
from fastforest.linear._input.checks import as_list, check_alphas, check_verbose, is_list
from fastforest.linear._input.rows import Rows
from fastforest.linear._validation.folds import ValidatedModel, Validation

STILL_FALLING = 0.005  # The share by which the error falls as alpha shrinks by a factor of e.


class Choice(NamedTuple):
    settings: Descent
    alpha: float
    errors: np.ndarray  # Shaped like `alphas_`, with a last axis of folds.
    merit: float


@with_parameters
class PathSearch(ValidatedModel, Penalised):
    """A model that validates paths. A subclass's `_fit_all` is a `FitAll` of each ratio's path in turn."""

    alphas: Any = field(default=None, kw_only=False)
    eps: float = EPS
    verbose: int = 0
    _descriptions = describe(
        alphas=(
            "list of float, int or None",
            "The candidates, or how many (100 if None) to spread from the least alpha that zeroes every "
            "coefficient down to `eps` times it.",
        ),
        eps=("float", "The smallest of those alphas over the largest.", check_eps),
        verbose=("int or bool", "Above 0, report the folds' progress.", check_verbose),
        l1_ratio=(
            "float or list of float",
            "The L1 share of the penalty. From a list, the ratio with the lowest error is taken, and `rule` "
            "then chooses its alpha.",
        ),
    )

    def _fit_all(self, settings: list[Descent], grid: np.ndarray, train: Rows, X: Any) -> tuple:
        raise NotImplementedError

    def _validate_paths(
        self, settings: list[Descent], grid: np.ndarray, rows: Rows, groups: Any
    ) -> Validation:
        return self._cross_validate(partial(self._fit_all, settings, grid), rows, groups)

    def _search(self, rows: Rows, groups: Any, l1_ratio: Any, solver_for: Callable[[Descent], Any]) -> Choice:
        settings = [self._settings(self._encoding, ratio) for ratio in as_list(l1_ratio, "l1_ratio")]
        if isinstance(alphas := check_alphas(self.alphas), int):
            grid = np.array([alpha_grid(solver_for(each), alphas, self.eps) for each in settings])
        else:
            grid = np.tile(alphas, (len(settings), 1))
        self.alphas_ = grid if is_list(l1_ratio) else grid[0]
        scores, by_fold, merits = self._validate_paths(settings, grid, rows, groups)
        # The lowest error picks the ratio; the rule then picks along that ratio's path.
        best = int(np.nanargmin(scores.mean)) // grid.shape[1]
        simplicity = np.where(np.arange(len(grid))[:, None] == best, grid, -1).ravel()
        chosen = self._choose(scores, simplicity, self.alphas_.shape)
        if isinstance(alphas, int) and alphas > 1 and chosen % alphas == alphas - 1:
            self._warn_if_still_falling(grid[best], scores.mean.reshape(grid.shape)[best])
        errors = np.ascontiguousarray(by_fold.T).reshape(*self.alphas_.shape, -1)
        return Choice(settings[best], float(grid.flat[chosen]), errors, float(merits[chosen]))

    def _warn_if_still_falling(self, alphas: np.ndarray, errors: np.ndarray) -> None:
        if errors[-2] - errors[-1] > STILL_FALLING * abs(errors[-1]) * np.log(alphas[-2] / alphas[-1]):
            advice = "" if self.standardize else ", or use standardize=True if the columns differ in scale"
            warn(
                f"{type(self).__name__} chose alpha={alphas[-1]:.3g}, the smallest of its grid, where the "
                f"validation error is still falling. Lower eps (now {self.eps:g}) for a longer grid{advice}.",
            )
