"""Selecting the columns that matter more than any shuffled copy, or shadow, of a column."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastforest._estimators.base import fit_training, read_training
from fastforest._evaluation.metrics import Metric
from fastforest._intake.alignment import aligned
from fastforest._model.fitted import fitted_model
from fastforest._plumbing.checks import check_count
from fastforest.inspection._arguments import check_forest, draw_stream, no_bags
from fastforest.inspection._importance.permutation import measure_importances
from fastforest.inspection._importance.shadows import for_wider_table, with_shadows
from fastforest.inspection._progress import shows_progress, tracked
from fastforest.inspection._tables import Columns, Tabular, highest_first

_FEWEST_SHADOWS = 20  # Noise often beats the best of only a few.


@dataclass(frozen=True, eq=False)
class Selection(Tabular):
    """The result of `select_features`.

    Attributes
    ----------
    support : boolean ndarray of shape (features,)
        The columns that won more than half of the rounds.
    wins : ndarray of shape (features,)
        The share of the rounds in which each column beat every shuffled copy.
    feature_names : list of str
        Of all the columns.
    selected_names : list of str
    """

    support: np.ndarray
    wins: np.ndarray
    feature_names: list[str]
    selected_names: list[str]

    def _columns(self) -> Columns:
        return highest_first(
            {"feature": self.feature_names, "selected": self.support, "wins": self.wins}, "wins"
        )


@aligned
@shows_progress
def select_features(
    forest: Any,
    X: Any,
    y: Any = None,
    *,
    scoring: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    n_rounds: int = 9,
    random_state: Any = 0,
) -> Selection:
    """Find the columns whose out-of-bag importance is above that of every shuffled copy of a column.

    Each round fits the forest on the table with newly shuffled copies beside it. Importances are compared in
    units of their own spread over the trees. The out-of-bag score of a forest on the selected columns is
    optimistic, since the same rows chose them: score it on others.

    Parameters
    ----------
    forest : a forest with bags
        Only its parameters are used. It need not be fitted.
    X, y, sample_weight, groups
        As for `fit`.
    scoring : a scorer or its name, default=None
        The metric of the importances, as in `oob_importance`.
    n_rounds : int, default=9
        How many forests are fitted, each with new shuffles.
    random_state : int, RandomState or None, default=0
        For the shuffles and for each round's forest.

    Returns
    -------
    Selection
    """
    check_forest(forest, "select_features")
    check_count(n_rounds, "n_rounds", 1)
    training = read_training(forest, X, y, sample_weight, groups).decoded(forest.n_jobs)
    if not forest.bootstrap:
        raise no_bags("select_features")
    if scoring is not None:  # Refuse it before the first fit.
        Metric.of(scoring, training.task).check_weights(training.weights)
    n_columns, random = training.schema.n_columns, np.random.default_rng(draw_stream(random_state))
    n_parts = 1 + math.ceil(_FEWEST_SHADOWS / n_columns)
    wide, wins = for_wider_table(forest, training, n_parts), np.zeros(n_columns)
    for _ in tracked(range(n_rounds), n_rounds):
        widened, seed = with_shadows(training, n_parts, random), int(random.integers(2**32))
        model = fitted_model(fit_training(wide.set_params(random_state=seed), widened))
        result = measure_importances(model, widened, None, seed, scoring)
        with np.errstate(divide="ignore", invalid="ignore"):  # No tree uses it: 0. All agree: infinite.
            scores = np.nan_to_num(result.importances_mean / result.importances_std)
        wins += scores[:n_columns] > scores[n_columns:].max(initial=0)
    support, names = wins > n_rounds / 2, list(training.schema.labels)
    return Selection(support, wins / n_rounds, names, [names[column] for column in np.flatnonzero(support)])
