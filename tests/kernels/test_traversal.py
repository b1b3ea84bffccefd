"""The vector loop, with its set nodes, against a walk of the plain nodes in Python."""

import numpy as np
import pytest

from fastforest import RandomForestClassifier, RandomForestRegressor
from fastforest._model.fitted import fitted_model
from fastforest.kernels.trees.nodes import PACKED, SET_LEVELS, SPECIAL, with_set_nodes

LEVEL_COUNTS = 2, 7, SET_LEVELS, SET_LEVELS + 1, 33, 70


def table(n_rows, seed, dtype):
    """Categories, then two numbers: the last has thresholds that float32 cannot hold."""
    random = np.random.default_rng(seed)
    codes = [random.permutation(np.arange(n_rows) % count) for count in LEVEL_COUNTS]
    X = np.column_stack([*codes, random.normal(size=n_rows), 1 + 1e-12 * random.normal(size=n_rows)])
    X[random.random(X.shape) < 0.05] = np.nan
    return X.astype(dtype), random.normal(size=n_rows)


def fitted(family, dtype, **parameters):
    X, y = table(1500, 0, dtype)
    categories = list(range(len(LEVEL_COUNTS)))
    forest = family(
        5, categorical_features=categories, categorical_splits="exact", random_state=0, **parameters
    )
    return fitted_model(forest.fit(X, y if family is RandomForestRegressor else np.digitize(y, [-0.5, 0.5])))


def plain_leaves(tree, X):
    splits, levels, leaves = tree.splits().tolist(), tree.levels.tolist(), []
    for row in X.tolist():
        number = 0
        while splits[number][2]:
            threshold, column, child, first, end, missing_right = splits[number]
            value = row[column]
            is_right = value not in levels[first:end] if threshold != threshold else value > threshold
            number = child + (missing_right if value != value else is_right)
        leaves.append(number)
    return leaves


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("family", [RandomForestRegressor, RandomForestClassifier])
def test_rows_reach_the_leaves_of_the_plain_nodes_in_a_batch_of_any_length(family, dtype):
    ensemble = fitted(family, dtype, min_samples_leaf=2).ensemble
    X, _ = table(600, 1, dtype)
    X[:50, : len(LEVEL_COUNTS)] = np.random.default_rng(2).choice([-1, 30, 31, 32, 64, 1e6], (50, 1))
    X[50:60, -2] = [np.inf, -np.inf] * 5
    expected = np.column_stack([plain_leaves(tree, X) for tree in ensemble.trees])
    one_by_one = np.concatenate([ensemble.mean(row[None], False, 1) for row in X])
    for n_rows in 1, 9, 128, 129, 600:
        np.testing.assert_array_equal(ensemble.leaves(X[:n_rows], 1), expected[:n_rows])
        np.testing.assert_array_equal(ensemble.mean(X[:n_rows], False, 1), one_by_one[:n_rows])


def test_only_sets_with_a_high_level_stay_special():
    for tree in fitted(RandomForestRegressor, np.float32).trees:
        before = tree.nodes.copy()
        copy = with_set_nodes(tree.nodes, tree.column_bits, tree.specials, tree.levels)
        stay = [
            not np.isnan(threshold) or tree.levels[first:end].max(initial=0) >= SET_LEVELS
            for threshold, _, _, first, end, _ in tree.specials.tolist()
        ]
        was_special = before.view(PACKED)["tag"] == SPECIAL
        assert 0 < sum(stay) < len(stay)
        np.testing.assert_array_equal(copy.view(PACKED)["tag"][was_special] == SPECIAL, stay)
        np.testing.assert_array_equal(copy[~was_special], before[~was_special])
        np.testing.assert_array_equal(tree.nodes, before)


def test_out_of_bag_rows_pass_set_nodes_as_other_rows_do():
    model, (X, _) = fitted(RandomForestRegressor, np.float64), table(600, 1, np.float64)
    is_in_bag = np.random.default_rng(3).random((len(model.trees), len(X))) < 0.6
    sums = np.zeros((len(X), 1))
    model.ensemble.add(X, sums, False, 1, np.packbits(is_in_bag, axis=1, bitorder="little"))
    each = [tree.values[np.cumsum(tree.is_leaf())[plain_leaves(tree, X)] - 1, 0] for tree in model.trees]
    np.testing.assert_allclose(sums[:, 0], np.where(is_in_bag, 0, each).sum(axis=0), rtol=0, atol=1e-12)
