"""Quantile forests beside the definition, worked out from the training table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import mean_pinball_loss

import fastforest as ff
from fastforest import RandomForestQuantileRegressor, inspection
from fastforest._tasks import distributions

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1500, 3))
Y = X[:, 0] + RANDOM.normal(size=len(X)) * np.exp(X[:, 1])  # Enough values for every layer of a tally.
SHARES = [0.9, 0, 0.5, 0.25, 1, 0.5]


def brute_force(forest, y, weights, leaves, is_heard):
    """For rows x trees of leaves, from the trees that `is_heard` marks."""
    training_leaves, masses = forest.apply(X), np.zeros((len(leaves), len(y)))
    for tree, bag in enumerate(forest.estimators_samples_):
        shared = (leaves[:, [tree]] == training_leaves[:, tree]) * np.bincount(bag, weights[bag], len(y))
        masses += shared / shared.sum(axis=1, keepdims=True) * is_heard[:, [tree]]
    order = y.argsort()
    below = masses[:, order].cumsum(axis=1)
    places = [((below >= share * below[:, -1:] - 1e-11) & (below > 0)).argmax(axis=1) for share in SHARES]
    return np.where(is_heard.any(axis=1), y[order][places], np.nan).T


@pytest.mark.filterwarnings("ignore:.*were in every bag")
@pytest.mark.parametrize("y", [Y, Y.round()], ids=["distinct", "tied"])
@pytest.mark.parametrize("weights", [None, RANDOM.integers(0, 4, len(X)) / 3], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "options", [{}, {"min_samples_leaf": 40}, {"max_depth": 1}, {"criterion": "absolute_error"}], ids=str
)
def test_quantiles_are_those_of_the_rows_in_the_leaves(y, weights, options):
    forest = RandomForestQuantileRegressor(4, oob_score=True, sampling="uniform", random_state=0, **options)
    forest.fit(X, y, weights)
    weights, new = np.ones(len(y)) if weights is None else weights, X[:100] + 0.1
    expected = brute_force(forest, y, weights, forest.apply(new), np.ones((100, 4), bool))
    assert_array_equal(forest.predict(new, SHARES), expected)
    assert_array_equal(forest.predict(new), expected[:, 2])
    is_unseen = np.column_stack([~np.isin(np.arange(200), bag) for bag in forest.estimators_samples_])
    expected = brute_force(forest, y, weights, forest.apply(X[:200]), is_unseen)
    assert np.isnan(expected).any()
    assert_array_equal(forest.oob_quantiles(SHARES)[:200], expected)


def test_several_outputs_of_a_sparse_table_agree_with_the_neighbours():
    table, y = sparse.csr_array(X * (X > 0)), np.column_stack([Y.round(), -Y])
    forest = RandomForestQuantileRegressor(5, bootstrap=False, random_state=0).fit(table, y)
    neighbours = inspection.ForestNeighbors(forest).fit(table, y)
    for shares in SHARES, [0.3], 0.3:
        assert_array_equal(forest.predict(table[:50], shares), neighbours.quantiles(table[:50], shares))


def test_its_trees_are_a_random_forest_s():
    forest = RandomForestQuantileRegressor(5, random_state=0).fit(X, Y)
    parameters = forest.get_params()
    plain = ff.RandomForestRegressor(**parameters).fit(X, Y)
    assert_array_equal(forest.predict(X, "mean"), plain.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(forest[0])).predict(X), plain[0].predict(X))
    with pytest.raises(ValueError, match="differ in their task"):
        ff.merge([plain, forest])


def test_jobs_files_warm_starts_and_merges_keep_the_quantiles(tmp_path):
    def forest(n_trees, **options):
        return RandomForestQuantileRegressor(n_trees, **{"oob_score": True, "random_state": 0} | options)

    whole = forest(60, n_jobs=1).fit(X, Y)
    whole.save(tmp_path / "model.ff", training_rows=True)
    warm = forest(30, warm_start=True).fit(X, Y).set_params(n_estimators=60).fit(X, Y)
    with pytest.warns(UserWarning, match="repeat another's"):
        doubled = ff.merge([whole, warm])
    for other in ff.load(tmp_path / "model.ff"), forest(60, n_jobs=2).fit(X, Y), warm, doubled:
        assert_array_equal(other.predict(X, SHARES), whole.predict(X, SHARES))
        assert_array_equal(other.oob_quantiles(SHARES), whole.oob_quantiles(SHARES))
    with pytest.raises(ValueError, match="differ in their distinct targets"):
        ff.merge([whole, forest(30).fit(X, Y + 1)])


def test_a_tuned_forest_has_out_of_bag_quantiles_that_cover():
    forest = RandomForestQuantileRegressor(50, random_state=0)
    best = inspection.tune_oob(forest, X, Y, {"min_samples_leaf": [10, 20]}).best_estimator
    assert_allclose(
        (Y[:, None] <= best.oob_quantiles([0.1, 0.5, 0.9])).mean(axis=0), [0.1, 0.5, 0.9], atol=0.03
    )


@pytest.mark.parametrize("n_columns", [2, 3, 6])
def test_the_default_band_covers_what_it_says(n_columns):
    random = np.random.default_rng(0)
    table = random.random((10_000, n_columns))
    y = 3 * table[:, 0] + random.exponential(0.2 + 2 * table[:, 1])
    bands = [
        RandomForestQuantileRegressor(random_state=0, **options)
        .fit(table[:4000], y[:4000])
        .predict(table[4000:], [0.05, 0.95])
        .T
        for options in ({}, {"min_samples_leaf": 1, "max_features": None})
    ]
    y, (low, high) = y[4000:], bands[0]
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.02)
    ours, deep = (mean_pinball_loss(y, a, alpha=0.05) + mean_pinball_loss(y, b, alpha=0.95) for a, b in bands)
    assert ours < deep


@pytest.mark.filterwarnings("ignore:.*were in every bag")
def test_searching_large_leaves_gives_what_adding_them_up_gives(monkeypatch):
    y, weights = np.column_stack([Y, -Y.round(1)]), np.arange(len(Y)) % 7
    forest = RandomForestQuantileRegressor(6, min_samples_leaf=30, oob_score=True, random_state=0)
    forest.fit(X.round(), y, weights)
    found = []
    for length in 0, 10**9:
        monkeypatch.setattr(distributions, "_LONG_LIST", length)
        found.append([forest.predict(X, SHARES), forest.oob_quantiles(SHARES)])
    assert np.isnan(found[0][1]).any()
    assert_array_equal(*found)


def test_few_patterns_are_never_added_up_row_by_row(monkeypatch):
    random = np.random.default_rng(0)
    table, y = random.integers(2, size=(20_000, 4)), random.normal(size=20_000)
    forest = RandomForestQuantileRegressor(40, oob_score=True, random_state=0).fit(table, y)
    monkeypatch.delattr(distributions, "fill_quantiles")
    is_first = (table == table[0]).all(axis=1)
    for found in forest.predict(table, 0.9), forest.oob_quantiles(0.9):
        assert found[is_first].mean() == pytest.approx(np.quantile(y[is_first], 0.9), abs=0.05)


@pytest.mark.parametrize("kernel", ["fill_quantiles", "fill_curves"])
def test_python_gets_to_hear_ctrl_c_between_short_calls(kernel, monkeypatch):
    if kernel == "fill_curves":
        forest = ff.RandomSurvivalForest(20, min_samples_leaf=20).fit(X, {"event": Y > -9e9, "time": abs(Y)})
        predict = forest.predict_survival_function
    else:
        predict = RandomForestQuantileRegressor(20, min_samples_leaf=20).fit(X, Y).predict
    expected, sizes, fill = predict(X), [], getattr(distributions, kernel)
    monkeypatch.setattr(distributions, "_ENTRIES_A_CALL", 20 * 20 * 50)
    monkeypatch.setattr(distributions, kernel, lambda *given: (sizes.append(len(given[1])), fill(*given)))
    assert_array_equal(predict(X), expected)
    assert 0 < max(sizes) <= 50


def test_refusals():
    forest = RandomForestQuantileRegressor(2).fit(X, Y)
    for shares in 1.5, [0.5, -1], np.nan, [[0.5]], "median", True, None:
        with pytest.raises(ValueError, match="quantiles must be a number from 0 to 1"):
            forest.predict(X, shares)
    with pytest.raises(ValueError, match="oob_score=True"):
        forest.oob_quantiles(0.5)
    pytest.importorskip("onnx")
    with pytest.raises(ValueError, match="cannot be exported"):
        forest.to_onnx()


def test_the_pinball_loss_of_quantile_forest(data_dir):
    peer = pytest.importorskip("quantile_forest").RandomForestQuantileRegressor
    frame = pd.read_csv(data_dir / "diabetes.csv.gz").to_numpy()
    options = {"max_features": 3, "min_samples_leaf": 5, "random_state": 0}
    losses = []
    for forest in RandomForestQuantileRegressor(**options), peer(max_samples_leaf=None, **options):
        found = forest.fit(frame[:250, :-1], frame[:250, -1]).predict(frame[250:, :-1], [0.1, 0.5, 0.9]).T
        losses.append([mean_pinball_loss(frame[250:, -1], found[i], alpha=0.1 + 0.4 * i) for i in range(3)])
    assert_allclose(*losses, rtol=0.04)
