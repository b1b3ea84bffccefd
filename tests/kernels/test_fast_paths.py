"""Bundles, strands and counts grow the very tree that a plain sort of each column does."""

import numpy as np
import pytest
from sklearn.base import clone

import fastforest as ff
from fastforest._growth import small_nodes
from fastforest.kernels.search import state, strands
from tests.fastforest.large.tables import assert_same_fit
from tests.kernels.oracle import assert_every_split_is_best
from tests.kernels.test_search import force_method

pytestmark = pytest.mark.filterwarnings("ignore:y has .* classes")


def table(random, n_rows, n_continuous):
    """Few values, mostly zeros, gaps and continuous columns. With 30 of those, a row outgrows a vector."""
    normal = random.normal(size=(n_rows, 5 + n_continuous))
    X = normal.copy()
    X[:, 0], X[:, 1], X[:, 2] = (
        normal[:, 0] > 1,
        np.round(2 * normal[:, 1]),
        np.maximum(normal[:, 2] - 0.8, 0),
    )
    X[random.random(n_rows) < 0.2, 3] = np.nan
    return X, normal[:, :6].sum(axis=1) + random.normal(size=n_rows)


def classes(signal, n_classes):
    return np.digitize(signal, np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1] ** 2))


def assert_same_splits(model, X, y, weights, monkeypatch):
    found = clone(model).fit(X, y, weights)
    force_method(monkeypatch, state.BY_SORTING)
    expected = clone(model).fit(X, y, weights)
    for ours, theirs in zip(found.estimators_, expected.estimators_, strict=True):
        assert ours.tree_.node_count > 20
        np.testing.assert_array_equal(ours.tree_.feature, theirs.tree_.feature)
        np.testing.assert_array_equal(ours.tree_.threshold, theirs.tree_.threshold)


@pytest.mark.parametrize("family", [ff.RandomForestClassifier, ff.ExtraTreesClassifier])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 5, 32, 70])
@pytest.mark.parametrize(("n_continuous", "heaviest"), [(2, 1), (30, 8)])
def test_classes(family, criterion, n_classes, n_continuous, heaviest, monkeypatch):
    """Weights up to 8 need counts of 16 bits, and 70 classes need three masks."""
    random = np.random.default_rng(n_classes)
    X, signal = table(random, 3000, n_continuous)
    model = family(2, criterion=criterion, bootstrap=True, random_state=0)
    assert_same_splits(
        model, X, classes(signal, n_classes), random.integers(1, heaviest + 1, 3000), monkeypatch
    )


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_small_node_too_heavy_to_count_in_lanes(criterion, monkeypatch):
    X, signal = table(np.random.default_rng(0), 200, 2)
    model = ff.RandomForestClassifier(9, criterion=criterion, max_samples=20_000, random_state=0)
    assert_same_splits(model, X, classes(signal, 4), None, monkeypatch)


@pytest.mark.parametrize("family", [ff.RandomForestRegressor, ff.ExtraTreesRegressor])
@pytest.mark.parametrize("n_outputs", [1, 2, 3, 6])
@pytest.mark.parametrize("limit", [{}, {"min_samples_leaf": 3}, {"min_weight_fraction_leaf": 0.003}])
def test_numbers(family, n_outputs, limit, monkeypatch):
    random = np.random.default_rng(n_outputs)
    X, signal = table(random, 5000, 30 if limit else 2)
    y = np.squeeze(signal[:, None] * random.normal(size=n_outputs) + random.normal(size=(5000, n_outputs)))
    assert_same_splits(family(2, random_state=0, **limit), X, y, None, monkeypatch)


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_categories_in_bundles_and_above_them(criterion, n_classes):
    random = np.random.default_rng(n_classes)
    X = np.column_stack([random.integers(n, size=250) for n in (2, 3, 5, 7, 40)]).astype(float)
    signal = random.normal(size=(7, 5))[X[:, 3].astype(int), X[:, 2].astype(int)] + random.normal(size=250)
    X[random.random(X.shape) < 0.05] = np.nan
    family = ff.DecisionTreeRegressor if criterion == "squared_error" else ff.DecisionTreeClassifier
    y = signal if criterion == "squared_error" else classes(signal, n_classes)
    model = family(criterion=criterion, categorical_features=[0, 1, 2, 3], max_depth=6, random_state=0)
    assert_every_split_is_best(model.fit(X, y), X, y, None, [0, 1, 2, 3])


@pytest.mark.parametrize(
    "model",
    [ff.RandomForestRegressor(), ff.ExtraTreesClassifier(), ff.RandomForestClassifier(max_leaf_nodes=90)],
)
def test_the_sizes_of_the_window_and_the_pool_change_nothing(model, monkeypatch):
    X, signal = table(np.random.default_rng(0), 6000, 2)
    X[:, 4] = np.round(3 * X[:, 4]) % 12
    y = signal if isinstance(model, ff.RandomForestRegressor) else classes(signal, 3)
    model = clone(model).set_params(n_estimators=3, categorical_features=[0, 4], random_state=0)
    usual = clone(model).fit(X, y)
    monkeypatch.setattr(strands, "WINDOW_BYTES", 20_000)
    monkeypatch.setattr(small_nodes, "_POOLED_BYTES", 1)
    assert_same_fit(usual, model.fit(X, y))


@pytest.mark.parametrize("weight", [1, 0.3])
def test_categories_that_gain_only_together_are_split(weight):
    X = np.array([(a, b) for a in range(3) for b in range(3)] * 4)
    y = X.sum(axis=1) % 3
    model = ff.DecisionTreeClassifier(categorical_features=[0, 1]).fit(X, y, np.full(len(y), weight))
    np.testing.assert_array_equal(model.predict(X), y)


def test_random_sets_of_levels_are_the_same_for_weights_and_for_repeated_rows():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(5, size=400), random.normal(size=400)])
    y, repeats = X.sum(axis=1) + random.normal(size=400), random.integers(1, 4, 400)
    model = ff.ExtraTreeRegressor(categorical_features=[0], max_depth=5, random_state=0)
    weighted = model.fit(X, y, repeats).apply(X)
    np.testing.assert_array_equal(model.fit(X.repeat(repeats, axis=0), y.repeat(repeats)).apply(X), weighted)
