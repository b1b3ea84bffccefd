"""The log-rank search beside brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastforest import SurvivalTree
from tests.fastforest.survival import oracles

WEIGHTS = {
    "none": lambda random, n: None,
    "counts": lambda random, n: random.integers(0, 4, n).astype(float),
    "large": lambda random, n: random.integers(4, 9, n).astype(float),
    "shares": lambda random, n: random.uniform(0.01, 1, n),
    "wide": lambda random, n: 10.0 ** random.uniform(0, 8, n),
}


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("n_times", [None, 2, 12])
@pytest.mark.parametrize(
    "limits",
    [{"min_samples_leaf": 1, "min_samples_split": 2}, {}, {"min_weight_fraction_leaf": 0.071}],
    ids=["none", "rows", "weight"],
)
def test_every_split_is_best(weighting, n_times, limits):
    for seed in range(2):
        X, y = oracles.table(seed, 120, n_times)
        random = np.random.default_rng(seed)
        X[random.random(X.shape) < 0.15 * seed] = np.nan
        weights = WEIGHTS[weighting](random, len(y))
        tree = SurvivalTree(random_state=seed, **limits).fit(X, y, weights)
        assert tree.get_n_leaves() > 1
        oracles.assert_every_split_is_best(tree, X, y, weights)


@pytest.mark.parametrize("n_rows", [1200, 9000])
def test_thousands_of_event_times(n_rows):
    """So that the tree of stages has three layers, and four."""
    X, y = oracles.table(0, n_rows)
    X = np.digitize(X[:, :1], np.linspace(-2, 2, 9)).astype(float)
    tree = SurvivalTree(max_depth=1).fit(X, y)
    order = y["time"].argsort()
    hazards, at_risk = y["event"][order] / np.arange(n_rows, 0, -1), np.arange(n_rows, 0, -1)
    statistics = []
    for cut in range(9):
        left = X[order, 0] <= cut
        shares = left[::-1].cumsum()[::-1] / at_risk
        statistics.append(
            (left @ (y["event"][order] - hazards.cumsum())) ** 2
            / (y["event"][order] @ (shares * (1 - shares)))
        )
    assert tree.tree_.threshold[0] == np.argmax(statistics) + 0.5
    assert_statistic(X, y, max(statistics), 1e-10)


def assert_statistic(X, y, statistic, tolerance):
    """The root splits if so much is asked of it, but not if a little more is."""
    for factor, n_leaves in (1 - tolerance, 2), (1 + tolerance, 1):
        tree = SurvivalTree(max_depth=1, min_impurity_decrease=factor * statistic / len(y))
        assert tree.fit(X, y).get_n_leaves() == n_leaves


def test_the_statistics_of_r_on_veteran(data_dir):
    veteran = pd.read_csv(data_dir / "veteran.csv.gz")
    y = oracles.lifetimes(veteran["status"], veteran["time"])
    for left, statistic in (veteran["trt"] == 1, 0.008227343), (veteran["karno"] <= 40, 44.49502):
        assert_statistic(left.to_frame(), y, statistic, 2e-7)
        assert_allclose(oracles.log_rank(y, np.ones(len(y)), left.to_numpy()), statistic, rtol=2e-7)
    assert_statistic(veteran[["karno"]], y, 44.49502, 2e-7)


@pytest.mark.parametrize("least", [1, 2, 5])
def test_a_weight_is_so_many_copies_of_a_row(least):
    X, y = oracles.table(3, 150, n_times=20)
    counts = np.random.default_rng(0).integers(least, least + 3, len(y))
    tree = SurvivalTree(min_samples_leaf=1, min_samples_split=2, random_state=0)
    weighted = tree.fit(X, y, counts).predict_survival_function(X)
    assert_allclose(tree.fit(X.repeat(counts, 0), y.repeat(counts)).predict_survival_function(X), weighted)


def test_a_sparse_table_grows_a_best_tree():
    X, y = oracles.table(4, 200, n_times=30, n_columns=5)
    X[np.random.default_rng(0).random(X.shape) < 0.6] = 0
    tree = SurvivalTree(random_state=0).fit(sparse.csr_array(X), y)
    oracles.assert_every_split_is_best(tree, X, y)
    assert_array_equal(tree.predict_survival_function(sparse.csc_array(X)), tree.predict_survival_function(X))


def test_levels_are_cut_in_order_of_their_relative_risk():
    X, y = oracles.table(5, 300, n_times=40)
    levels, ones = (
        np.random.default_rng(0).permutation(7)[np.digitize(X[:, 0], np.linspace(-1, 1, 6))],
        np.ones(300),
    )
    expected = oracles.curves(y, ones, y["time"])[1]
    ranks = (np.bincount(levels, y["event"]) / np.bincount(levels, expected)).argsort().argsort()[levels]
    best = oracles.log_rank(y, ones, ranks <= np.arange(6)[:, None]).max()
    tree = SurvivalTree(max_depth=1, categorical_features=[0]).fit(levels[:, None], y)
    assert_allclose(oracles.log_rank(y, ones, tree.apply(levels[:, None]) == 1), best)
