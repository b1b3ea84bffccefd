import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.exceptions import NotFittedError

import fastforest as ff
from fastforest._model.fitted import fitted_model
from fastforest.inspection import ForestNeighbors, proximity

X, y = make_friedman1(200, 5, noise=1, random_state=0)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("fastforest.inspection._leaf_sharing._BLOCK_ENTRIES", 500)


def test_proximity_is_the_share_of_equal_leaves(case):
    leaves = case.forest.apply(case.X)
    expected = (leaves[:60, None] == leaves).mean(axis=2)
    assert np.array_equal(proximity(case.forest, case.X[:60], case.X), expected)
    assert np.array_equal(proximity(case.forest, case.X[:60]), expected[:, :60])
    assert np.array_equal(proximity(case.forest, case.X[:60], case.X, sparse_output=True).toarray(), expected)


def test_weights_times_y_are_the_prediction(case):
    neighbors = ForestNeighbors(case.forest).fit(case.X, case.y, **case.extras)
    asked = case.dense[:100] * 1.5
    weights = neighbors.weights(asked)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert not weights[:, case.weights == 0].nnz
    if not case.has_classes:
        np.testing.assert_allclose(weights @ case.y, case.forest.predict(asked), atol=1e-12)
    else:
        shares = np.mean(
            [fitted_model(tree).predict_cells(fitted_model(tree).read(asked)) for tree in case.forest], axis=0
        )
        marks = np.hstack([codes[:, None] == np.unique(codes) for codes in case.y.reshape(900, -1).T])
        np.testing.assert_allclose(weights @ marks, shares, atol=1e-12)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 5}])
@pytest.mark.parametrize("kind", [ff.RandomForestClassifier, ff.ExtraTreesClassifier])
def test_weights_count_class_weights_with_or_without_bags(kind, class_weight):
    labels, weights = (y > 18).astype(int), np.arange(200) % 3
    forest = kind(5, min_samples_leaf=9, class_weight=class_weight, random_state=0).fit(X, labels, weights)
    found = ForestNeighbors(forest).fit(X, labels, weights).weights(X)
    np.testing.assert_allclose(found @ labels, forest.predict_proba(X)[:, 1], atol=1e-12)


@pytest.mark.parametrize("k", [1, 4, 200])
def test_nearest_rows_are_the_heaviest(k):
    neighbors = ForestNeighbors(ff.RandomForestRegressor(5, random_state=0).fit(X, y)).fit(X, y)
    dense = neighbors.weights(X + 0.05).toarray()
    weights, indices = neighbors.kneighbors(X + 0.05, k)
    assert np.array_equal(indices, np.argsort(-dense, axis=1, kind="stable")[:, :k])
    assert np.array_equal(weights, np.take_along_axis(dense, indices, axis=1))


def test_quantiles_equal_numpys():
    both, shares = np.column_stack([y, np.round(-y)]), [0.9137, 0, 0.0513, 0.4871, 1]
    neighbors = ForestNeighbors(ff.RandomForestRegressor(9, random_state=0).fit(X, both)).fit(X, both)
    expected = [
        [np.quantile(t[row > 0], shares, weights=row[row > 0], method="inverted_cdf") for t in both.T]
        for row in neighbors.weights(X[:50] + 0.05).toarray()
    ]
    assert np.array_equal(neighbors.quantiles(X[:50] + 0.05, shares), expected)
    assert np.array_equal(neighbors.quantiles(X[:50] + 0.05, 1), np.array(expected)[..., -1])


def test_rounding_does_not_move_a_quantile():
    same, values = np.zeros((10, 1)), np.arange(1.0, 11)
    neighbors = ForestNeighbors(ff.ExtraTreesRegressor(7).fit(same, values)).fit(same, values)
    assert np.array_equal(neighbors.quantiles(same[:1], values / 10), [values])
    assert neighbors.quantiles(same, 0.5).tolist() == [5] * 10


def test_quantiles_follow_the_noise():
    rng = np.random.default_rng(0)
    x = rng.random((4000, 1))
    noisy = x[:, 0] * rng.normal(size=4000)
    forest = ff.RandomForestRegressor(20, min_samples_leaf=100, random_state=0).fit(x, noisy)
    bounds = ForestNeighbors(forest).fit(x, noisy).quantiles([[0.2], [0.8]], [0.1, 0.9])
    np.testing.assert_allclose(bounds, np.outer([0.2, 0.8], [-1.2816, 1.2816]), rtol=0.25)


def test_a_later_fit_of_the_forest_changes_nothing():
    forest = ff.RandomForestRegressor(3, random_state=0).fit(X, y)
    neighbors, expected = ForestNeighbors(forest).fit(X, y), forest.predict(X)
    forest.set_params(n_estimators=9).fit(X[:50, :2], y[:50])
    np.testing.assert_allclose(neighbors.weights(X) @ y, expected)


def test_weights_are_the_same_for_any_number_of_jobs():
    forest = ff.RandomForestRegressor(300, random_state=0).fit(X, y)
    one, two = (ForestNeighbors(forest.set_params(n_jobs=n)).fit(X, y).weights(X) for n in (1, 2))
    assert (one != two).nnz == 0


def test_what_cannot_fit_in_memory_is_refused():
    rows, zeros = np.zeros((2_000_000, 1), np.float32), np.zeros(2_000_000)
    forest = ff.RandomForestRegressor(1).fit(rows, zeros)
    neighbors = ForestNeighbors(forest).fit(rows, zeros)
    with pytest.raises(ValueError, match=r"2,000,000 x 2,000,000 rows would need .* sparse_output=True"):
        proximity(forest, rows)
    with pytest.raises(ValueError, match="GB of memory"):
        proximity(forest, rows, sparse_output=True)
    with pytest.raises(ValueError, match="GB of memory"):
        neighbors.weights(rows)
    with pytest.raises(ValueError, match="Lower k"):
        neighbors.kneighbors(rows, 1_000_000)


def test_mistakes_are_named():
    neighbors = ForestNeighbors(ff.RandomForestClassifier(2).fit(X, y > 14))
    with pytest.raises(NotFittedError, match="ForestNeighbors"):
        neighbors.weights(X)
    neighbors.fit(X, y > 14)
    for k in (0, 201, 1.5):
        with pytest.raises(ValueError, match=r"^k"):
            neighbors.kneighbors(X, k)
    for q in (50, np.nan, [], [[0.5]]):
        with pytest.raises(ValueError, match="q must be"):
            neighbors.quantiles(X, q)
    with pytest.raises(ValueError, match="needs a regressor"):
        neighbors.quantiles(X, 0.5)
