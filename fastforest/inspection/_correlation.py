"""How alike a forest's trees are, over training sets."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from fastforest._estimators.base import fit_training, read_training
from fastforest._fit.training import Training
from fastforest._intake.alignment import aligned
from fastforest._model.fitted import fitted_model
from fastforest._plumbing.checks import check_count
from fastforest.inspection._arguments import check_forest, copy_with, draw_stream, scoring_weights
from fastforest.inspection._progress import shows_progress, tracked
from fastforest.inspection._tables import Columns, Tabular

_QUERY_SHARE, _MOST_QUERY_ROWS = 0.1, 1000  # Held out of both halves, to be predicted.


@dataclass(frozen=True)
class TreeCorrelation(Tabular):
    """The result of `tree_correlation`.

    Attributes
    ----------
    rho : float
        The correlation between two trees' predictions for a new row, when they share a training set.
    sigma2 : float
        The variance of one tree's prediction for a new row.
    n_rows : int
        The size of the training sets for which both hold.
    """

    rho: float
    sigma2: float
    n_rows: int

    def _columns(self) -> Columns:
        return {name: [value] for name, value in vars(self).items()}

    def variance(self, n_trees: Any) -> Any:
        """The variance of the mean of `n_trees` trees, which may be an array or infinity."""
        counts = np.asarray(n_trees, np.float64)
        if not (counts >= 1).all():
            raise ValueError(f"n_trees must be at least 1; got {n_trees!r}.")
        return self.rho * self.sigma2 + (1 - self.rho) * self.sigma2 / counts


@aligned
@shows_progress
def tree_correlation(
    forest: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_resamples: int = 20,
    n_trees: int = 25,
    random_state: Any = 0,
) -> TreeCorrelation:
    """The terms of ``rho * sigma2 + (1 - rho) * sigma2 / B``, the variance of the mean of B trees.

    Each resample holds out a tenth of the rows, and fits a small forest on each half of the rest. The halves
    share no row, so they are two independent training sets, each of 45% of the table. The variance is a mean
    over held-out rows and over outputs, and a sum over class probabilities.

    Parameters
    ----------
    forest : a forest
        Only its parameters are used. It need not be fitted, nor have bags.
    X, y, sample_weight, groups
        As for `fit`. Groups are kept whole.
    n_resamples : int, default=20
        How many times the table is divided. More give steadier estimates.
    n_trees : int, default=25
        For each half of each resample.
    random_state : int, RandomState or None, default=0
        Seeds the resamples and their forests.

    Returns
    -------
    TreeCorrelation
    """
    check_forest(forest, "tree_correlation")
    check_count(n_resamples, "n_resamples", 1)
    check_count(n_trees, "n_trees", 2)
    training = read_training(forest, X, y, sample_weight, groups).decoded(forest.n_jobs)
    weights, random = scoring_weights(training), np.random.default_rng(draw_stream(random_state))
    rows = np.flatnonzero(weights)
    units = np.unique(rows if training.groups is None else training.groups[rows], return_inverse=True)[1]
    if (n_units := int(units.max()) + 1) < 5:
        noun = "rows" if groups is None else "groups"
        raise ValueError(f"tree_correlation needs at least 5 {noun} of positive weight; got {n_units}.")
    small = copy_with(forest, n_estimators=n_trees, oob_score=False, warm_start=False, verbose=0)
    if isinstance(forest.max_samples, Integral):  # Bags stay the same share of their table.
        small.set_params(max_samples=int(forest.max_samples) / n_units)
    half = (n_units - max(int(_QUERY_SHARE * n_units), 1)) // 2
    terms = np.zeros(2)
    for _ in tracked(range(n_resamples), n_resamples):
        parts = np.minimum(random.permutation(n_units) // half, 2)[units]
        asked = random.permutation(rows[parts == 2])[:_MOST_QUERY_ROWS]
        forests = (small.set_params(random_state=int(random.integers(2**32))) for _ in range(2))
        (first, first_spread), (second, second_spread) = (
            _refit(seeded, training, rows[parts == part], asked) for part, seeded in enumerate(forests)
        )
        within = (first_spread + second_spread) / 2
        between = (first - second) ** 2 / 2 - within / n_trees  # Less what is due to having few trees.
        terms += np.average([between.sum(axis=1), within.sum(axis=1)], axis=1, weights=weights[asked])
    shared, own = np.maximum(terms, 0) / (n_resamples * training.y.shape[1])
    return TreeCorrelation(
        float(shared / (shared + own or 1.0)), float(shared + own), round(len(rows) * half / n_units)
    )


def _refit(forest: Any, training: Training, rows: np.ndarray, asked: np.ndarray) -> tuple[Any, Any]:
    """Fit on `rows`. Returns the mean and the variance of the trees' predictions for the rows `asked`."""
    fields = {name: getattr(training, name) for name in ("matrix", "y", "weights", "groups")}
    subset = {name: values[rows] for name, values in fields.items() if values is not None}
    model = fitted_model(fit_training(forest, replace(training, derived={}, **subset)))
    X = training.matrix[asked]
    cells = [model.ensemble.with_trees([tree]).mean(X, model.votes_hard, 1) for tree in model.trees]
    return np.mean(cells, axis=0), np.var(cells, axis=0, ddof=1)
