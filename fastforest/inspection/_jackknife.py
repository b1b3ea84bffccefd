"""Standard errors of predictions, by the infinitesimal jackknife of Wager, Hastie and Efron (2014).

A *unit*, a row or a group, moves a prediction by the covariance, over the trees, of its count in a tree's bag
with that tree's prediction. The prediction's variance is the sum of those influences squared. Here it is
found as a *ratio* to the variance among the trees, so that nothing depends on the scale of y.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.bags import Bags, StratifiedBags, WeightedBags
from fastforest._model.fitted import FittedModel
from fastforest._plumbing.checks import require_memory
from fastforest._plumbing.threads import row_ranges
from fastforest._plumbing.warnings import warn
from fastforest.inspection._arguments import forest_model, no_bags, no_rows_left_out
from fastforest.inspection._progress import shows_progress, tracked

_VALUES_AT_ONCE = 1 << 22
# Trees for each root of the number of units. In simulations the results were then within a quarter.
_TREES_A_ROOT = 10
_PAIRS_OF_BAGS = 8
_REACH = 6  # Standard deviations, past which a normal likelihood adds nothing.
# As a share of the largest possible. In simulations, deep trees had roots from 0.1 to 0.5, mostly near 0.2.
_LIKELIEST_ROOT = 0.2
_STEPS = (np.arange(48) + 0.5) / 48  # Of the midpoint rule.


@shows_progress
def standard_error(forest: Any, X: Any) -> Any:
    """How far each prediction would move if the forest were fitted on another table of the same size.

    It describes the mean that the forest estimates, not a new value of y: for that see `predict_interval`.
    It takes no account of the forest's bias. The training table is not needed, and a row's result does not
    depend on the other rows of X.

    It needs more trees than a prediction does: for a table of n rows, about 10 times the root of n. A forest
    with fewer is a ValueError that names the number. The results are never NaN.

    Parameters
    ----------
    forest : a fitted forest with bags
    X : table of shape (rows, columns)

    Returns
    -------
    Standard errors in the shape of `predict`, or for a classifier of `predict_proba`, uncalibrated.
    """
    model = forest_model(forest, "standard_error")
    _check_trees(model)
    matrix, n_trees = model.read(X), len(model.trees)
    influences = _Influences(model)
    errors = np.zeros((matrix.shape[0], model.task.n_cells))
    for rows, deviations in _tree_deviations(model, matrix):
        sizes = np.abs(deviations).max(axis=0)
        varies = sizes > 0
        scaled = deviations[:, varies] / sizes[varies]  # Their squares cannot overflow.
        spreads = scaled.std(axis=0, ddof=1)
        ratios = influences.plausible(influences.ratios(scaled / spreads))
        ratios += 1 / n_trees  # The seed's part.
        errors[rows][varies] = sizes[varies] * spreads * np.sqrt(ratios)
    return model.task.shown(errors)


def _check_trees(model: FittedModel) -> None:
    if model.fingerprint is None:
        raise ValueError(
            "standard_error needs trees that share one training table, but this forest's were fitted on "
            "different tables or bags, by merge or warm_start."
        )
    if model.bags is None:
        raise no_bags("standard_error")
    if not model.bags.replace and model.bags.n_draws == model.bags.n_units:
        raise no_rows_left_out()
    if len(model.trees) < (needed := _trees_needed(model.bags)):
        raise ValueError(
            f"standard_error needs {needed:,} trees or more for this table, but the forest has "
            f"{len(model.trees):,}: the seed's noise would hide the variance that is to be measured. "
            f"Fit with n_estimators={needed}."
        )


def _trees_needed(bags: Bags) -> int:
    """Return the fewest trees that will do, rounded up to two digits. It depends on no forest's seed."""
    draws = shared = 0.0
    for seed in range(0, 2 * _PAIRS_OF_BAGS, 2):
        first, second = bags.independent_counts(seed), bags.independent_counts(seed + 1)
        draws += float(first.sum()) * float(second.sum())
        shared += float(first.astype(np.float64) @ second)
    # Where draws are uneven, so many units drawn evenly would give the same noise.
    is_uneven = isinstance(bags, WeightedBags | StratifiedBags)
    n_units = min(draws / max(shared, 1.0), len(first)) if is_uneven else len(first)
    needed = math.ceil(_TREES_A_ROOT * math.sqrt(n_units))
    return needed + -needed % 10 ** max(len(str(needed)) - 2, 0)


class _Influences:
    """The bags of a forest, in the form that turns its trees' predictions into a variance."""

    def __init__(self, model: FittedModel) -> None:
        self._counts = _bag_counts(model)
        self._n_trees, n_units = self._counts.shape
        self._unit_variances = np.zeros(n_units)
        if n_units <= self._n_trees:
            self._scores, self._gram = np.hstack(list(self._score_blocks())), None
        else:  # Trees x trees, so that a row's cost does not grow with the training table.
            require_memory(2 * self._n_trees**2, "standard_error", "Use fewer trees.")
            self._gram = np.zeros((self._n_trees, self._n_trees))
            for block in self._score_blocks():
                self._gram += block @ block.T
        variances = self._unit_variances
        if not variances.any():
            raise no_rows_left_out()
        _warn_of_fixed_units(model, int(((variances == 0) & (self._counts[0] > 0)).sum()))
        # Even if the bags had no bearing on the trees, a ratio would have this mean and standard deviation.
        self._bias = variances.sum() / (self._n_trees - 1)
        self._noise = np.sqrt(2 * variances @ variances) / (self._n_trees - 1)
        self._most = variances @ variances / variances.sum()  # Of trees that are linear in their counts.

    def _score_blocks(self) -> Iterator[np.ndarray]:
        """Trees x some units: `_influence_scores`. Notes each unit's variance on the way."""
        for first, end in row_ranges(self._counts.shape[1], 1, max(_VALUES_AT_ONCE // self._n_trees, 1)):
            scores = _influence_scores(self._counts[:, first:end])
            self._unit_variances[first:end] = np.square(scores).sum(axis=0) / (self._n_trees - 1)
            yield scores

    def ratios(self, standardised: np.ndarray) -> np.ndarray:
        """The ratio of each column of predictions, unbiased by the number of trees. Some are negative."""
        if self._gram is None:
            squares = np.square(self._scores.T @ standardised).sum(axis=0)
        else:
            squares = (standardised * (self._gram @ standardised)).sum(axis=0)
        return squares / (self._n_trees - 1) ** 2 - self._bias

    def plausible(self, ratios: np.ndarray) -> np.ndarray:
        """The square of the posterior mean of a ratio's root, given the ratio's noisy estimate.

        The root's prior is a gamma distribution of shape 2. It matters only where the trees are few.
        """
        nearest = ratios.clip(0, self._most)
        noises = np.sqrt(self._noise**2 + 4 * self._most * nearest / self._n_trees)
        low = np.sqrt((nearest - _REACH * noises).clip(min=0))
        high = np.sqrt((nearest + _REACH * noises).clip(max=self._most))
        roots = low + (high - low) * _STEPS[:, None]
        logs = np.log(roots) - roots / (_LIKELIEST_ROOT * np.sqrt(self._most))
        logs -= 0.5 * ((roots**2 - ratios) / noises) ** 2
        return np.average(roots, axis=0, weights=np.exp(logs - logs.max(axis=0))) ** 2


def _influence_scores(counts: np.ndarray) -> np.ndarray:
    """Trees x units: numbers whose covariance with the trees' predictions is each unit's influence.

    A deep tree depends on whether it has a row far more than on how often. So the slope on the count
    understates the influence, by about as much as the slope on mere presence overstates it. Half of each is
    taken, or less of the second for a unit that is seldom absent. Without replacement the two are one.
    """
    is_present = counts > 0
    presence = is_present.mean(axis=0)
    share = np.minimum(0.5, (1 - presence) / presence.clip(min=0.5))
    return (1 - share) * _slope_scores(counts) + share * _slope_scores(is_present)


def _slope_scores(draws: np.ndarray) -> np.ndarray:
    """Scale the draws by their mean over their variance, which turns a covariance into an influence."""
    means, variances = draws.mean(axis=0), draws.var(axis=0, ddof=1)
    return (draws - means) * np.divide(means, variances, out=np.zeros_like(means), where=variances > 0)


def _bag_counts(model: FittedModel) -> np.ndarray:
    """Trees x units, in the narrowest type that holds them."""
    bags, n_trees = model.bags, len(model.trees)
    assert bags is not None
    require_memory(n_trees * bags.n_units / 8, "standard_error", "Use fewer trees.")
    counts = np.zeros((n_trees, len(bags.independent_counts(0))), np.uint8)
    for index, tree in enumerate(model.trees):
        own = bags.independent_counts(tree.seed)
        counts = counts.astype(np.promote_types(counts.dtype, np.min_scalar_type(own.max())), copy=False)
        counts[index] = own
    return counts


def _tree_deviations(model: FittedModel, X: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield some rows at a time, with trees x rows x cells of each tree's prediction less the mean."""
    X = X if isinstance(X, np.ndarray) else X.tocsr()
    members = [model.ensemble.with_trees([tree]) for tree in model.trees]
    n_cells, votes_hard = model.task.n_cells, model.votes_hard
    longest = max(_VALUES_AT_ONCE // (max(len(members), len(_STEPS)) * n_cells), 1)
    ranges = row_ranges(X.shape[0], 1, longest)
    for first, end in tracked(ranges, len(ranges)):
        rows = X[first:end]
        cells = np.array([member.mean(rows, votes_hard, n_jobs=1) for member in members])
        cells -= cells[0].copy()  # Trees that agree then differ by exactly 0.
        cells -= cells.mean(axis=0)
        yield slice(first, end), cells


def _warn_of_fixed_units(model: FittedModel, n_fixed: int) -> None:
    assert model.bags is not None
    if n_fixed and not model.bags.replace:
        warn(
            f"{n_fixed:,} rows or groups are in every bag, so standard_error cannot see their part of the "
            "variance. Lower max_samples, or set replace=True."
        )
