"""Every way of searching reaches the oracle's best score."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier as PeerTree

from fastforest import DecisionTreeClassifier, DecisionTreeRegressor
from fastforest._fit.settings import Settings
from fastforest.kernels.search import state
from tests.kernels.oracle import assert_every_split_is_best

CRITERIA = ["squared_error", "poisson", "absolute_error", "gini", "entropy", "misclassification"]
CLASS_CRITERIA = CRITERIA[3:]
METHODS = {"automatic": state.AUTOMATIC, "sorting": state.BY_SORTING, "buckets": state.BY_BUCKETS}


def force_method(monkeypatch, forced, resolve=Settings.resolve):
    monkeypatch.setattr(Settings, "resolve", lambda *args: dataclasses.replace(resolve(*args), method=forced))


@pytest.fixture(params=METHODS)
def method(request, monkeypatch):
    force_method(monkeypatch, METHODS[request.param])


def columns(random, n_rows):
    """Continuous, tied, two-valued, mostly zero, tiny, and apart only in float64."""
    normal = random.normal(size=(n_rows, 6))
    kinds = [
        normal[:, 0],
        np.round(2 * normal[:, 1]),
        normal[:, 2] > 0,
        np.maximum(normal[:, 3] - 0.5, 0),
        1e-200 * normal[:, 4],
        2.0**40 + np.round(5 * normal[:, 5]),
    ]
    chosen = random.choice(6, 3, replace=False)
    return np.column_stack([kinds[kind] for kind in chosen]).astype(float), normal[:, chosen].sum(axis=1)


def targets(random, signal, criterion, n_classes=None):
    noisy = signal * random.choice([0, 1, 5]) + random.normal(size=len(signal))
    if criterion in CLASS_CRITERIA:
        n_classes = n_classes or random.choice([2, 3, 7])
        return np.digitize(noisy, np.quantile(noisy, np.sort(random.random(n_classes - 1))))
    if criterion == "poisson":
        return random.poisson(np.exp(noisy / noisy.std())).astype(float)
    shapes = [noisy, np.round(noisy), 1e9 + noisy, 1e-100 * noisy, 1e100 * noisy, np.exp(noisy)]
    return shapes[random.integers(len(shapes))]


def weights(random, n_rows, seed):
    kinds = [
        None,
        random.integers(0, 4, n_rows).astype(float),
        1e-30 * random.uniform(0.1, 3, n_rows),
        10 ** random.uniform(-2.5, 2.5, n_rows),
    ]
    return kinds[seed % len(kinds)]


def tree(random, criterion, **options):
    family = DecisionTreeClassifier if criterion in CLASS_CRITERIA else DecisionTreeRegressor
    limits = [{}, {}, {"min_samples_leaf": 4}, {"min_weight_fraction_leaf": 0.0731}][random.integers(4)]
    return family(criterion=criterion, random_state=0, categorical_splits="exact", **limits, **options)


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
@pytest.mark.parametrize("seed", range(12))
def test_fast_search(method, criterion, seed):
    random = np.random.default_rng(seed)
    n_rows, depth = (400, 2) if seed % 3 == 0 else (50, None)
    X, signal = columns(random, n_rows)
    y, w = targets(random, signal, criterion), weights(random, n_rows, seed)
    assert_every_split_is_best(tree(random, criterion, max_depth=depth).fit(X, y, w), X, y, w)


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
@pytest.mark.parametrize("seed", range(8))
def test_methods_grow_one_tree_on_large_tables(criterion, seed, monkeypatch):
    random = np.random.default_rng(seed)
    X, signal = columns(random, 20_000)
    y, w = targets(random, signal, criterion), weights(random, len(X), seed)
    model, grown = tree(random, criterion), []
    for forced in METHODS.values():
        force_method(monkeypatch, forced)
        grown.append(model.fit(X, y, w).apply(X))
    assert (grown[0] == grown[1]).all() and (grown[0] == grown[2]).all()


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_each_criterion_and_several_outputs(criterion, n_outputs, seed):
    random = np.random.default_rng(100 + seed)
    X, signal = columns(random, 30)
    y = np.column_stack([targets(np.random.default_rng(seed), s, criterion) for s in (signal, X[:, 0] > 0)])
    y, w = y[:, 0] if n_outputs == 1 else y, weights(random, 30, seed)
    assert_every_split_is_best(tree(random, criterion).fit(X, y, w), X, y, w)


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
@pytest.mark.parametrize("seed", range(4))
def test_weights_far_apart(criterion, seed):
    random = np.random.default_rng(200 + seed)
    X, signal = columns(random, 30)
    y, w = targets(random, signal, criterion), 10.0 ** random.choice([-12, 0, 3], 30)
    assert_every_split_is_best(tree(random, criterion).fit(X, y, w), X, y, w)


def mixed_table(random, n_rows, n_levels):
    X, signal = columns(random, n_rows)
    X[:, 0] = random.integers(n_levels, size=n_rows)
    signal = signal + random.normal(size=n_levels)[X[:, 0].astype(int)]
    X[random.random(X.shape) < [0.1, 0.3, 0.0]] = np.nan
    return X, signal + np.isnan(X[:, 1])


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
@pytest.mark.parametrize("seed", range(8))
def test_categories_and_missing_values(method, criterion, seed):
    random = np.random.default_rng(300 + seed)
    n_rows, depth = (300, 2) if seed % 3 == 0 else (40, None)
    X, signal = mixed_table(random, n_rows, 5)
    y, w = targets(random, signal, criterion), weights(random, n_rows, seed)
    model = tree(random, criterion, max_depth=depth, categorical_features=[0]).fit(X, y, w)
    assert_every_split_is_best(model, X, y, w, categories=[0])


@pytest.mark.parametrize("criterion", ["poisson", "absolute_error", "entropy", "misclassification"])
@pytest.mark.parametrize("seed", range(4))
def test_categories_and_missing_values_under_other_criteria(criterion, seed):
    random = np.random.default_rng(400 + seed)
    X, signal = mixed_table(random, 40, 5)
    y, w = targets(random, signal, criterion), weights(random, 40, seed)
    model = tree(random, criterion, categorical_features=[0]).fit(X, y, w)
    assert_every_split_is_best(model, X, y, w, categories=[0])


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
def test_ordering_many_levels_is_exact_for_one_output_or_two_classes(criterion):
    random = np.random.default_rng(500)
    X, signal = mixed_table(random, 80, 10)
    y, w = targets(random, signal, criterion, n_classes=2), random.uniform(1, 3, 80)
    family = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    model = family(
        criterion=criterion, max_depth=2, categorical_features=[0], categorical_splits="exact"
    ).fit(X[:, :1], y, w)
    assert_every_split_is_best(model, X[:, :1], y, w, categories=[0])


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(6))
def test_sparse_tables(criterion, seed):
    random = np.random.default_rng(600 + seed)
    X = np.round(random.normal(size=(40, 12)), 1) * (random.random((40, 12)) < [0.05, 0.2, 0.95] * 4)
    y, w = targets(random, X.sum(axis=1), criterion), weights(random, 40, seed)
    if seed == 4:
        w = 10.0 ** random.choice([-12, 0], 40)
    if seed == 5:
        X[random.random(X.shape) < 0.05] = np.nan
    form = [sparse.csr_array, sparse.csc_matrix][seed % 2]
    model = tree(random, criterion).fit(form(X), y, w)
    assert_every_split_is_best(model, X, y, w)
    assert (model.apply(form(X)) == model.apply(X)).all()


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
def test_more_columns_than_one_batch(method, criterion):
    random = np.random.default_rng(700)
    X = np.round(random.normal(size=(150, 3 * state.BATCH)), 1)
    y = targets(random, X[:, 5], criterion)
    assert_every_split_is_best(tree(random, criterion, max_depth=1).fit(X, y), X, y)


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
@pytest.mark.parametrize("seed", range(8))
def test_tiny_nodes_that_stop_drawing_early(criterion, seed):
    random = np.random.default_rng(800 + seed)
    X = random.integers(4, size=(24, 12)).astype(float)
    y, w = targets(random, X[:, 5], criterion), weights(random, 24, seed)
    model = tree(random, criterion, categorical_features=[0, 1, 2]).fit(X, y, w)
    assert_every_split_is_best(model, X, y, w, categories=[0, 1, 2])


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("max_features", [1, 3, 10, None])
@pytest.mark.parametrize("seed", range(6))
def test_lanes_and_slots_grow_one_tree(criterion, splitter, max_features, seed, monkeypatch):
    random = np.random.default_rng(900 + seed)
    X = np.column_stack([random.integers(values, size=300) for values in [2, 2, 3, 4, 9, 1000] * 2])
    y, w = targets(random, X[:, 3], criterion), weights(random, len(X), seed)
    X = np.where(random.random(X.shape) < 0.1 * (seed % 2), np.nan, X)
    model = tree(
        random, criterion, max_features=max_features, splitter=splitter, count_constant_features=seed > 3
    )
    found = model.fit(X, y, w).tree_
    force_method(monkeypatch, state.BY_SORTING)
    expected = model.fit(X, y, w).tree_
    assert found is not expected
    np.testing.assert_array_equal(found.feature, expected.feature)
    np.testing.assert_array_equal(found.threshold, expected.threshold)


@pytest.mark.filterwarnings("ignore:.*like an ID")
@pytest.mark.parametrize("n_levels", [12, 40, 64, 65, 200])
@pytest.mark.parametrize("n_rows", [150, 3000])
def test_levels_split_as_well_as_their_means_would(n_levels, n_rows):
    random = np.random.default_rng(n_levels)
    levels = random.integers(n_levels, size=n_rows)
    y = random.normal(size=n_levels)[levels] + random.normal(size=n_rows)
    means = np.bincount(levels, y)[levels] / np.bincount(levels)[levels]
    by_level = DecisionTreeRegressor(max_depth=3, categorical_features=[0], categorical_splits="exact").fit(
        levels[:, None], y
    )
    by_mean = DecisionTreeRegressor(max_depth=3).fit(means[:, None], y)
    np.testing.assert_allclose(by_level.predict(levels[:, None]), by_mean.predict(means[:, None]))


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
@pytest.mark.parametrize(("n_rows", "density"), [(3000, 0.02), (300, 0.6)])
def test_counts_of_words_split_as_well_as_their_dense_table(criterion, n_rows, density):
    """Large nodes scan the columns, and small ones list their values unless those are too many."""
    random = np.random.default_rng(900)
    X = random.poisson(density, (n_rows, 400)).astype(float)
    y = (X[:, :20].sum(axis=1) + random.normal(size=n_rows) > 20 * density).astype(int)
    family = DecisionTreeClassifier if criterion == "gini" else DecisionTreeRegressor
    model = family(max_depth=12, random_state=0).fit(sparse.csr_array(X), y)
    for node, rows in enumerate(model.decision_path(X).T.toarray().astype(bool)):
        if model.tree_.children_left[node] >= 0:
            stump = family(max_depth=1).fit(X[rows], y[rows])
            children = [model.tree_.children_left[node], model.tree_.children_right[node]]
            found = model.tree_.impurity[children] @ model.tree_.n_node_samples[children]
            assert found == pytest.approx(stump.tree_.impurity[1:] @ stump.tree_.n_node_samples[1:])


@pytest.mark.parametrize("seed", range(120))
def test_random_combinations_of_options(seed):
    """Any criterion with any of gaps, a category, weights, leaf limits, two outputs and very few rows."""
    random = np.random.default_rng(1000 + seed)
    criterion, n_rows = CRITERIA[seed % len(CRITERIA)], random.choice([2, 3, 5, 12, 30])
    X, signal = columns(random, n_rows)
    X = np.column_stack([random.integers(4, size=n_rows), X, random.integers(2, size=n_rows)])
    X[random.random(X.shape) < random.choice([0, 0.3], X.shape[1])] = np.nan
    y = np.column_stack([targets(np.random.default_rng(seed), sign * signal, criterion) for sign in (1, -1)])
    y = y + (criterion == "poisson") * (np.arange(n_rows) == 0)[:, None]
    y, w = y if random.random() < 0.3 else y[:, 0], weights(random, n_rows, random.integers(4))
    if w is not None:
        w[0] = w.max() or 1.0
    categories = [[], [0], [0, 4]][random.integers(3)]
    model = tree(random, criterion, categorical_features=categories).fit(X, y, w)
    assert_every_split_is_best(model, X, y, w, categories)


def test_more_classes_than_a_mask_holds():
    random = np.random.default_rng(1200)
    X, y = random.normal(size=(90, 2)), random.permutation(90) % 70
    assert_every_split_is_best(DecisionTreeClassifier(max_depth=3).fit(X, y), X, y)


@pytest.mark.parametrize("limit", [{"max_leaf_nodes": 12}, {"min_impurity_decrease": 0.004}])
def test_gains_do_not_depend_on_the_numbers_of_two_classes(limit):
    random = np.random.default_rng(1300)
    X = random.normal(size=(600, 3))
    y = np.array([0, 9, 4, 5, 1, 8])[
        np.digitize(X[:, 0] + 0.2 * random.normal(size=600), [-1, -0.5, 0, 0.5, 1])
    ]
    y = np.append(y, [2, 3, 6, 7])
    X = np.vstack([X, np.full((4, 3), 9.0)]).astype(np.float32)
    ours, theirs = (
        family(random_state=0, **limit).fit(X, y).tree_ for family in (DecisionTreeClassifier, PeerTree)
    )
    leaves = [(tree.impurity * tree.n_node_samples)[tree.children_left < 0] for tree in (ours, theirs)]
    assert len(leaves[0]) == len(leaves[1]) and leaves[0].sum() == pytest.approx(leaves[1].sum())
