"""The standard errors of effects, by the bootstrap of little bags (Sexton and Laake; Athey and others).

Two trees that share half of the rows differ only by their seeds. What pairs differ by beyond that is the
variance that comes from the rows.
"""

import numpy as np
from scipy.special import erfcx

from fastforest._intake import Matrix
from fastforest._model.fitted import FittedModel
from fastforest._plumbing.threads import count_threads, in_threads, row_ranges
from fastforest._tasks.causal import treatment_variances
from fastforest.kernels.explain.pair_scores import add_pair_scores

_LEAVES_AT_ONCE = 1 << 19  # Rows x trees, in one thread.


def effects_with_errors(model: FittedModel, X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Predict each row's effect and its standard error, which is infinite if no neighbour's w differs."""
    ensemble, n_trees, n_rows = model.ensemble, len(model.trees), X.shape[0]
    means = ensemble.leaf_means(X, False, model.n_jobs)
    effects, variances = model.task.from_leaves(means)[:, 0], treatment_variances(means)
    factors, sums = _score_factors(means, effects, variances), np.zeros((n_rows, 2))
    by_row = X if isinstance(X, np.ndarray) else X.tocsr()

    def add(span: tuple[int, int]) -> None:
        rows = slice(*span)
        add_pair_scores(ensemble.table, ensemble.leaves(by_row[rows], 1), factors[rows], sums[rows])

    n_threads = count_threads(model.n_jobs, n_rows * n_trees)
    in_threads(add, row_ranges(n_rows, n_threads, max(_LEAVES_AT_ONCE // n_trees, 1)), n_threads)
    between, within = sums.T / (n_trees // 2)
    return effects, np.where(variances > 0, np.sqrt(_plausible(between, within, n_trees // 2)), np.inf)


def _score_factors(means: np.ndarray, effects: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return what a leaf's moments are multiplied by in its mean of (w - E[w]) (y - μ - τ w) / Var[w]."""
    outcome, treatment = means[:, 1] / means[:, 0], means[:, 2] / means[:, 0]
    intercept = outcome - effects * treatment
    factors = [
        treatment * intercept,
        -treatment,
        effects * treatment - intercept,
        np.ones(len(means)),
        -effects,
    ]
    return np.column_stack(factors) / np.where(variances > 0, variances * means[:, 0], 1.0)[:, None]


def _plausible(between: np.ndarray, within: np.ndarray, n_pairs: int) -> np.ndarray:
    """Return the posterior mean of a variance, under a flat prior, given its noisy and unbiased estimate."""
    estimate, noise = between - within, np.maximum(between, within) * np.sqrt(2 / n_pairs)
    ratios = np.divide(estimate, noise, out=np.zeros_like(noise), where=noise > 0)
    return estimate + noise * np.sqrt(2 / np.pi) / erfcx(-ratios / np.sqrt(2))
