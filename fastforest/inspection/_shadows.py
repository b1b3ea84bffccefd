"""Selecting the columns that matter more than any shuffled copy, or shadow, of a column."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastforest._intake import Schema
from fastforest._trees.parameters import Settings
from fastforest._trees.training import Training
from fastforest.inspection._arguments import check_count, check_forest, copy_with, draw_stream, no_bags
from fastforest.inspection._importance import measure_importances


@dataclass(frozen=True, eq=False)
class Selection:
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


def select_features(
    forest: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_rounds: int = 9,
    random_state: Any = 0,
) -> Selection:
    """Find the columns whose out-of-bag importance is above that of every shuffled copy of a column.

    Each round fits the forest on the table with a newly shuffled copy beside it. Importances are compared in
    units of their own spread over the trees. The out-of-bag score of a forest on the selected columns is
    optimistic, since the same rows chose them: score it on others.

    Parameters
    ----------
    forest : a forest with bags
        Only its parameters are used. It need not be fitted.
    X, y, sample_weight, groups
        As for `fit`.
    n_rounds : int, default=9
    random_state : int, RandomState or None, default=0
        For the shuffles and for each round's forest.

    Returns
    -------
    Selection
    """
    check_forest(forest, "select_features")
    check_count(n_rounds, "n_rounds", 1)
    training = forest._read_training(X, y, sample_weight, groups)
    if not forest.bootstrap:
        raise no_bags("select_features")
    wide, random = _for_twice_the_columns(forest, training), np.random.default_rng(draw_stream(random_state))
    wins = np.zeros(training.schema.n_columns)
    for _ in range(n_rounds):
        doubled, seed = _with_shadows(training, random), int(random.integers(2**32))
        result = measure_importances(wide.set_params(random_state=seed)._fit(doubled), doubled, None, seed)
        spreads = np.where(result.importances_std > 0, result.importances_std, np.finfo(np.float64).tiny)
        with np.errstate(over="ignore"):  # The same rise in every tree is an infinite score.
            real, shadows = np.split(result.importances_mean / spreads, 2)
        wins += real > max(shadows.max(), 0)
    support, names = wins > n_rounds / 2, list(training.schema.labels)
    return Selection(support, wins / n_rounds, names, [names[column] for column in np.flatnonzero(support)])


def _for_twice_the_columns(forest: Any, training: Training) -> Any:
    directions = Settings.resolve(forest, training).directions
    constraints = None if directions is None else np.tile(directions, 2)
    wide = copy_with(forest, oob_score=False, warm_start=False, monotonic_cst=constraints)
    if isinstance(forest.max_features, Integral):
        wide.set_params(max_features=2 * int(forest.max_features))
    return wide


def _with_shadows(training: Training, random: np.random.Generator) -> Training:
    X, schema = training.matrix, training.schema
    shadows = X[_donors(training, random)]
    matrix = np.hstack([X, shadows]) if isinstance(X, np.ndarray) else sparse.hstack([X, shadows], "csc")
    levels = schema.levels | {column + schema.n_columns: known for column, known in schema.levels.items()}
    return replace(training, schema=Schema(2 * schema.n_columns, levels=levels), matrix=matrix, derived={})


def _donors(training: Training, random: np.random.Generator) -> np.ndarray:
    """A shuffle of the rows of positive weight.

    Groups stay together as far as their sizes allow. A column that describes a group has more room for
    chance than one that describes a row, and its shadow needs the same.
    """
    donors = np.arange(training.n_rows)
    rows = donors.copy() if training.weights is None else np.flatnonzero(training.weights)
    if training.groups is None:
        donors[rows] = random.permutation(rows)
    else:
        groups = training.groups[rows]
        takers, givers = (
            rows[np.lexsort((random.random(len(rows)), random.permutation(groups.max() + 1)[groups]))]
            for _ in range(2)
        )
        donors[takers] = givers
    return donors
