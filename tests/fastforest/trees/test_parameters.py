"""Each parameter does what it says. Where scikit-learn defines the answer, it is the oracle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import tree as their

import fastforest as ff

random = np.random.default_rng(0)
X = random.normal(size=(300, 5)).astype(np.float32)
NUMBERS = X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] * X[:, 3] + 0.3 * random.normal(size=300)
CLASSES = np.digitize(NUMBERS, [-0.5, 1.0])
WEIGHTS = random.uniform(0.5, 2, 300)
del random  # A test that drew from it would depend on the tests before it.


def assert_same_tree(ours, theirs):
    """The same nodes, whatever their numbers and whichever of two equal columns splits them."""
    described = []
    for tree in (ours, theirs):
        members, nodes = tree.decision_path(X).toarray().T, tree.tree_
        order = np.lexsort(members.T)
        names = "n_node_samples", "weighted_n_node_samples", "impurity", "value"
        described.append([members[order], *(getattr(nodes, name)[order] for name in names)])
    for mine, expected in zip(*described, strict=True):
        assert_allclose(mine, expected, atol=1e-9)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 3},
        {"min_samples_split": 20},
        {"min_samples_split": 0.1},
        {"min_samples_leaf": 7},
        {"min_samples_leaf": 0.05},
        {"min_weight_fraction_leaf": 0.03},
        {"min_impurity_decrease": 0.01},
        {"max_leaf_nodes": 12},
        {"max_leaf_nodes": 12, "max_depth": 4},
        {"criterion": "poisson", "max_depth": 4},
        {"criterion": "absolute_error", "max_depth": 2},
    ],
    ids=str,
)
def test_regression_trees_equal_scikit_learns(options):
    y = np.exp(NUMBERS / 3)
    ours, theirs = (side.DecisionTreeRegressor(**options).fit(X, y, WEIGHTS) for side in (ff, their))
    assert_same_tree(ours, theirs)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"criterion": "entropy"},
        {"criterion": "log_loss", "min_impurity_decrease": 0.02},
        {"min_impurity_decrease": 0.01},
        {"max_leaf_nodes": 6},
        {"class_weight": {0: 3, 2: 0.5}},
    ],
    ids=str,
)
def test_classification_trees_equal_scikit_learns(options):
    ours, theirs = (
        side.DecisionTreeClassifier(max_depth=3, min_samples_leaf=9, **options).fit(X, CLASSES, WEIGHTS)
        for side in (ff, their)
    )
    assert_same_tree(ours, theirs)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("DecisionTreeRegressor", np.column_stack([NUMBERS, X[:, 4]])),
        ("DecisionTreeClassifier", np.column_stack([CLASSES, X[:, 4] > X[:, 1]])),
    ],
)
def test_several_outputs_equal_scikit_learns(name, y):
    ours, theirs = (getattr(side, name)(max_depth=3).fit(X, y, WEIGHTS) for side in (ff, their))
    assert_same_tree(ours, theirs)
    assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("family", "y"), [(ff.DecisionTreeRegressor, NUMBERS), (ff.DecisionTreeClassifier, CLASSES)]
)
@pytest.mark.parametrize("options", [{}, {"max_features": 6}, {"splitter": "random"}], ids=str)
def test_weights_equal_repeated_rows(family, y, options):
    wide = np.hstack([X, X[::-1], X * X[::-1]])
    counts, tied = np.random.default_rng(1).integers(0, 4, 300), np.round(wide)
    weighted = family(random_state=0, **options).fit(tied, y, counts)
    repeated = family(random_state=0, **options).fit(tied.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict(wide), repeated.predict(wide))


@pytest.mark.parametrize(
    "family", [ff.RandomForestRegressor, ff.ExtraTreesRegressor, ff.RandomForestClassifier]
)
def test_monotonic_constraints_hold(family):
    forest = family(5, monotonic_cst=[0, 1, -1, 0, 0], random_state=0).fit(X, NUMBERS > 0)
    predict = (
        (lambda rows: forest.predict_proba(rows)[:, 1]) if hasattr(forest, "classes_") else forest.predict
    )
    for column, direction in ((1, 1), (2, -1)):
        steps = np.array(
            [predict(np.where(np.arange(5) == column, value, X)) for value in np.linspace(-3, 3, 25)]
        )
        assert (direction * np.diff(steps, axis=0) >= -1e-15).all() and np.ptp(steps, axis=0).any()


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "DecisionTreeClassifier"])
def test_monotonic_trees_predict_as_scikit_learns(name):
    options = {"monotonic_cst": [1, 0, 0, -1, 0], "max_depth": 4, "min_samples_leaf": 8}
    y = NUMBERS if name.endswith("Regressor") else NUMBERS > 0
    trees = [getattr(side, name)(**options).fit(X, y, WEIGHTS) for side in (ff, their)]
    assert_allclose(*(getattr(tree, "predict_proba", tree.predict)(X) for tree in trees), atol=1e-12)


def test_max_features_draws_columns_evenly():
    forest = ff.RandomForestRegressor(500, max_features=1, max_depth=1, random_state=0).fit(X, NUMBERS)
    assert_allclose(np.bincount([tree.tree_.feature[0] for tree in forest]), 100, rtol=0.3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("counts", "share"), [(False, 1.0), (True, 0.51)])
def test_count_constant_features(form, counts, share):
    table = np.column_stack([X[:, 0], X[:, 4], np.zeros((300, 8))])
    forest = ff.RandomForestRegressor(400, max_features=2, max_depth=1, count_constant_features=counts)
    forest.set_params(random_state=0).fit(form(table), X[:, 0])
    assert np.mean([tree.tree_.feature[0] == 0 for tree in forest]) == pytest.approx(share, abs=0.07)


def test_random_cuts_are_uniform_between_the_extremes():
    table = np.array([[0.0], [1], [2], [100]])
    forest = ff.ExtraTreesRegressor(1000, max_depth=1, random_state=0).fit(table, [0, 1, 2, 3])
    thresholds = [tree.tree_.threshold[0] for tree in forest]
    assert_allclose(np.histogram(thresholds, 4, (0, 100))[0], 250, rtol=0.2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("family", [ff.ExtraTreeRegressor, ff.ExtraTreeClassifier])
def test_random_trees_send_rows_where_training_did(family, form):
    table = np.where(np.abs(X) < [0, 0.5, 0.5, 0, 0], 0, X)
    if form is not sparse.csr_array:
        table[::5, 1] = np.nan
    table = form(table)
    if form is pd.DataFrame:
        table[3] = np.round(2 * X[:, 3]).astype(str)
    tree = family(min_samples_leaf=2, random_state=0).fit(table, CLASSES)
    assert_array_equal(np.ravel(tree.decision_path(table).sum(axis=0)), tree.tree_.n_node_samples)
    assert tree.tree_.n_node_samples.min() == 2


@pytest.mark.parametrize(
    "options",
    [
        {"n_estimators": 0},
        {"criterion": "squared_error"},
        {"max_depth": 0},
        {"max_depth": 2.5},
        {"min_samples_split": 1},
        {"min_samples_leaf": 0},
        {"min_weight_fraction_leaf": 0.6},
        {"max_features": "auto"},
        {"max_features": 1.5},
        {"max_leaf_nodes": 1},
        {"min_impurity_decrease": np.nan},
        {"ccp_alpha": -1},
        {"bootstrap": "yes"},
        {"max_samples": 0},
        {"max_samples": 301, "replace": False},
        {"voting": "majority"},
        {"n_jobs": 0},
        {"random_state": -1},
        {"class_weight": {7: 1}},
        {"class_weight": {0: -1}},
        {"monotonic_cst": [1]},
        {"monotonic_cst": [1, 0, 0, 0, 0]},
        {"oob_score": True, "bootstrap": False},
        {"max_samples": 0.5, "bootstrap": False},
        {"replace": False, "bootstrap": False},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named_and_the_last_fit_is_kept(options):
    forest = ff.RandomForestClassifier(3).fit(X, CLASSES)
    leaves = forest.apply(X[:1])
    with pytest.raises(ValueError, match=next(iter(options))):
        forest.set_params(**options).fit(X, CLASSES)
    assert_array_equal(forest.apply(X[:1]), leaves)


@pytest.mark.parametrize(("n_columns", "n_drawn"), [(1, 1), (9, 9), (13, 10), (32, 10), (79, 26)])
def test_a_regression_forest_draws_a_third_of_the_columns_or_ten(n_columns, n_drawn):
    X = np.random.default_rng(0).normal(size=(20, n_columns))
    assert ff.RandomForestRegressor(1).fit(X, X[:, 0]).max_features_ == n_drawn
