"""Shadows: shuffled copies of the columns, which show how important a column can look by chance."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastforest._fit.copies import find_copies
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._intake import Schema
from fastforest.inspection._arguments import copy_with


def for_wider_table(forest: Any, training: Training, n_parts: int) -> Any:
    """An unfitted copy of the forest that treats each part of `with_shadows` as it would the table."""
    settings, n_columns = Settings.resolve(forest, training), training.schema.n_columns
    directions, weights = settings.directions, settings.column_weights
    wide = copy_with(forest, oob_score=False, warm_start=False)
    if "monotonic_cst" in wide.get_params():
        wide.set_params(monotonic_cst=None if directions is None else np.tile(directions, n_parts))
    if "feature_weights" in wide.get_params():
        wide.set_params(
            feature_weights=None if weights is None else np.tile(weights, n_parts),
            always_features=[
                part * n_columns + column for part in range(n_parts) for column in settings.always_columns
            ],
        )
    if isinstance(forest.max_features, Integral):
        wide.set_params(max_features=n_parts * int(forest.max_features))
    return wide


def with_shadows(training: Training, n_parts: int, random: np.random.Generator) -> Training:
    """The table, and beside it `n_parts - 1` shuffled copies."""
    X, n_columns = training.matrix, training.schema.n_columns
    parts = [X, *(X[_donors(training, random)] for _ in range(n_parts - 1))]
    # Shuffling leaves a sparse column's rows out of order, and growth searches them by bisection.
    matrix = np.hstack(parts) if isinstance(X, np.ndarray) else sparse.hstack(parts, "csc").sorted_indices()
    starts, own = range(0, n_parts * n_columns, n_columns), training.schema
    schema = Schema(
        n_parts * n_columns,
        levels={start + column: known for start in starts for column, known in own.levels.items()},
        ordered=frozenset(start + column for start in starts for column in own.ordered),
    )
    return replace(training, schema=schema, matrix=matrix, derived={})


def _donors(training: Training, random: np.random.Generator) -> np.ndarray:
    """A shuffle of the rows of positive weight.

    Groups, or else copies, stay together as far as their sizes allow. A column that describes a group has
    more room for chance than one that describes a row, and its shadow needs the same.
    """
    donors = np.arange(training.n_rows)
    rows = donors.copy() if training.weights is None else np.flatnonzero(training.weights)
    groups = training.groups
    if groups is None and (copies := find_copies(training)) is not None:
        groups = copies.units
    if groups is None:
        donors[rows] = random.permutation(rows)
    else:
        groups = groups[rows]
        takers, givers = (
            rows[np.lexsort((random.random(len(rows)), random.permutation(groups.max() + 1)[groups]))]
            for _ in range(2)
        )
        donors[takers] = givers
    return donors
