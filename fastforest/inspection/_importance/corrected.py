"""Impurity importance less what a shuffled copy of the column gets (Nembrini, König and Wright, 2018)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastforest._estimators.base import fit_training, read_training
from fastforest._intake.alignment import aligned
from fastforest._model.fitted import fitted_model
from fastforest._plumbing.checks import check_count
from fastforest.inspection._arguments import check_forest, draw_stream
from fastforest.inspection._importance.shadows import for_wider_table, with_shadows
from fastforest.inspection._progress import shows_progress, tracked
from fastforest.inspection._tables import Columns, Tabular, highest_first

_WANTED_SHADOWS = 200  # Over all columns and rounds. The least p-value is about one over this.
_FEWEST_ROUNDS, _MOST_ROUNDS = 10, 50


@dataclass(frozen=True, eq=False)
class CorrectedImportances(Tabular):
    """The result of `corrected_importance`.

    Attributes
    ----------
    importances : ndarray of shape (features, rounds)
        A column's share of the forest's fall in impurity, less its shadow's share.
    feature_names : list of str
    importances_mean, importances_std, importances_stderr : ndarray of shape (features,)
        Over the rounds. The mean of a useless column is near 0, and may be negative.
    p_values : ndarray of shape (features,)
        The chance that a column with no tie to y or to the other columns would look so important. They are
        not adjusted for the number of columns. None is below 1 / (1 + features x rounds).
    """

    importances: np.ndarray
    feature_names: list[str]
    importances_mean: np.ndarray
    importances_std: np.ndarray
    importances_stderr: np.ndarray
    p_values: np.ndarray

    def _columns(self) -> Columns:
        columns = {"feature": self.feature_names, "importance": self.importances_mean}
        columns |= {"std": self.importances_std, "stderr": self.importances_stderr, "p_value": self.p_values}
        return highest_first(columns, "importance")


@aligned
@shows_progress
def corrected_importance(
    forest: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_rounds: int | None = None,
    random_state: Any = 0,
) -> CorrectedImportances:
    """Impurity importance without its bias toward columns of many values, and a p-value for each column.

    Each round fits the forest on the table with a newly shuffled copy, or shadow, of each column beside it.
    A shadow has its column's values, and so the same bias, but nothing to do with y.

    Parameters
    ----------
    forest : a forest
        Only its parameters are used. It need not be fitted, nor have bags.
    X, y, sample_weight, groups
        As for `fit`.
    n_rounds : int, at least 4, optional
        By default enough for 200 shadows in all, but from 10 to 50. More allow smaller p-values.
    random_state : int, RandomState or None, default=0
        For the shuffles and for each round's forest.

    Returns
    -------
    CorrectedImportances
    """
    check_forest(forest, "corrected_importance")
    training = read_training(forest, X, y, sample_weight, groups).decoded(forest.n_jobs)
    if n_rounds is None:
        wanted = math.ceil(_WANTED_SHADOWS / training.schema.n_columns)
        n_rounds = min(max(wanted, _FEWEST_ROUNDS), _MOST_ROUNDS)
    n_rounds, random = check_count(n_rounds, "n_rounds", 4), np.random.default_rng(draw_stream(random_state))
    wide, shares = for_wider_table(forest, training, 2), []
    for _ in tracked(range(n_rounds), n_rounds):
        wide.set_params(random_state=int(random.integers(2**32)))
        model = fitted_model(fit_training(wide, with_shadows(training, 2, random)))
        wide.set_params(n_estimators=len(model.trees))  # With "auto", all rounds must still be alike.
        shares.append(model.impurity_importances())
    real, shadows = np.split(np.column_stack(shares), 2)
    importances = real - shadows
    spread = importances.std(axis=1, ddof=1)
    return CorrectedImportances(
        importances=importances,
        feature_names=list(training.schema.labels),
        importances_mean=importances.mean(axis=1),
        importances_std=spread,
        importances_stderr=spread / np.sqrt(n_rounds),
        p_values=_p_values(real, shadows),
    )


def _p_values(real: np.ndarray, shadows: np.ndarray) -> np.ndarray:
    """A permutation test. The arguments are columns x rounds.

    A useless column is just one more shuffle of itself. So its share in the first round is scored against
    its shadows of the other rounds, and ranked among the scores that all shadows get in that way. Its mean
    over the rounds would not do: that has less noise from the seed than any one shadow has.
    """
    real, shadows = np.sqrt(real), np.sqrt(shadows)  # Roots are less skewed, and have more equal variances.
    n_others = shadows.shape[1] - 1
    means = (shadows.sum(axis=1, keepdims=True) - shadows) / n_others
    squares = np.square(shadows)
    squares = (squares.sum(axis=1, keepdims=True) - squares - n_others * means**2).clip(0)
    # The typical variance counts as one more round. Otherwise a shadow that one round alone used would score
    # infinitely high.
    typical = squares.mean() / (n_others - 1) or 1.0
    spreads = np.sqrt((squares + typical) / n_others)
    scores = (real[:, 0] - means[:, 0]) / spreads[:, 0]
    by_chance = np.sort((shadows - means) / spreads, axis=None)
    n_as_high = len(by_chance) - np.searchsorted(by_chance, scores)
    return (1 + n_as_high) / (1 + len(by_chance))
