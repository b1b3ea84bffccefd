import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastforest as ff
from fastforest.inspection import _jackknife, standard_error

RANDOM = np.random.default_rng(0)
X = RANDOM.random((120, 3))
y = 2 * X[:, 0] + RANDOM.normal(size=len(X))
GROUPS = np.arange(len(X)) // 4
ONLY_ROOTS = {"min_samples_split": 10**6, "random_state": 0}


@pytest.fixture
def any_trees_will_do(monkeypatch):
    monkeypatch.setattr(_jackknife, "_TREES_A_ROOT", 0)


@pytest.mark.parametrize("parameters", [{}, {"replace": False}, {"max_samples": 0.3}])
def test_a_forest_of_roots_has_the_standard_error_of_a_mean(parameters):
    forest = ff.RandomForestRegressor(1500, **ONLY_ROOTS, **parameters).fit(X, y)
    assert standard_error(forest, X[:1])[0] == pytest.approx(y.std() / np.sqrt(len(y)), rel=0.12)


@pytest.mark.parametrize("sampling", ["uniform", "weighted"])
def test_weights_give_the_standard_error_of_a_weighted_mean(sampling):
    weights = 1.0 + 3 * (X[:, 1] > 0.7)
    forest = ff.RandomForestRegressor(1500, sampling=sampling, **ONLY_ROOTS).fit(X, y, weights)
    expected = np.linalg.norm(weights * (y - np.average(y, weights=weights))) / weights.sum()
    assert standard_error(forest, X[:1])[0] == pytest.approx(expected, rel=0.12)


def test_groups_count_as_one_row():
    forest = ff.RandomForestRegressor(1500, **ONLY_ROOTS).fit(X, y[GROUPS], groups=GROUPS)
    assert standard_error(forest, X[:1])[0] == pytest.approx(y[:30].std() / np.sqrt(30), rel=0.12)


def test_groups_that_mix_classes_are_still_the_units_of_balanced_bags():
    def error(groups):
        forest = ff.RandomForestClassifier(600, sampling="balanced", min_samples_leaf=8, random_state=0)
        return standard_error(forest.fit(rows, labels, groups=groups), X).mean()

    rows, labels = np.repeat(X, 4, axis=0), np.repeat(y > 1, 4)
    by_copies = np.arange(len(rows)) // 4
    assert error(by_copies // 2) == pytest.approx(error(by_copies), rel=0.3)


@pytest.mark.parametrize("n_trees", [40, 200], ids=["by the Gram matrix", "directly"])
def test_it_follows_the_definition(n_trees, monkeypatch, any_trees_will_do):
    monkeypatch.setattr(_jackknife._Influences, "plausible", lambda _, ratios: ratios + 10)
    monkeypatch.setattr(_jackknife, "_VALUES_AT_ONCE", 1000)
    forest = ff.RandomForestRegressor(n_trees, replace=False, random_state=0).fit(X, y)
    counts = np.array([np.bincount(rows, minlength=len(X)) for rows in forest.estimators_samples_])
    predictions = np.array([tree.predict(X[:30]) for tree in forest.estimators_])
    covariances = np.cov(counts.T, predictions.T)[: len(X), len(X) :]
    scales, spread = counts.mean(axis=0) / counts.var(axis=0, ddof=1), predictions.var(axis=0, ddof=1)
    bias = scales**2 @ counts.var(axis=0, ddof=1) * spread / (n_trees - 1)
    expected = scales**2 @ covariances**2 - bias + spread / n_trees
    assert_allclose(standard_error(forest, X[:30]) ** 2 - 10 * spread, expected, atol=1e-12)


def test_every_kind_of_forest_gets_finite_errors(case, any_trees_will_do):
    errors = standard_error(case.forest, case.X)
    predictions = (case.forest.predict_proba if case.has_classes else case.forest.predict)(case.X)
    for own, predicted in zip(errors, predictions, strict=True):
        assert own.shape == predicted.shape
        assert (own >= 0).all() and np.isfinite(own).all()


def test_a_row_needs_neither_other_rows_nor_the_training_table(tmp_path):
    forest = ff.RandomForestRegressor(110, random_state=0).fit(X, y)
    forest.save(tmp_path / "model")
    errors = standard_error(forest, X)
    assert_array_equal(standard_error(ff.load(tmp_path / "model"), X), errors)
    assert_allclose(standard_error(pickle.loads(pickle.dumps(forest)), X[5:6]), errors[5:6])


@pytest.mark.parametrize("scale", [2.0**-400, 2.0**400])
def test_the_scale_of_y_does_not_matter(scale):
    plain, scaled = (ff.RandomForestRegressor(110, random_state=0).fit(X, y * s) for s in (1, scale))
    assert_allclose(standard_error(scaled, X) / scale, standard_error(plain, X))


def test_trees_that_agree_have_no_error():
    forest = ff.RandomForestRegressor(110).fit(X, np.full(len(X), 0.5))
    with warnings.catch_warnings(action="error"):
        assert_array_equal(standard_error(forest, X), 0)


def test_a_class_that_is_in_every_bag_is_warned_of():
    forest = ff.RandomForestClassifier(110, sampling={False: 0.5, True: 1.0}, replace=False, random_state=0)
    with pytest.warns(UserWarning) as caught:
        standard_error(forest.fit(X, y > 2), X)
    assert str(caught[0].message).startswith(f"{(y > 2).sum()} rows or groups are in every bag")


@pytest.mark.parametrize(
    ("forest", "words"),
    [
        (ff.ExtraTreesRegressor(3), "bootstrap=True"),
        (ff.RandomForestRegressor(1), "needs 110 trees or more"),
        (ff.RandomForestRegressor(3, replace=False, max_samples=1.0), "every bag holds every row"),
    ],
)
def test_forests_without_differing_bags_are_refused(forest, words):
    with pytest.raises(ValueError, match=words):
        standard_error(forest.fit(X, y), X)


def test_too_few_trees_are_refused_and_those_that_it_asks_for_are_within_a_third():
    random = np.random.default_rng(0)
    points = random.random((40, 3))

    def fit(n_trees):
        table = random.random((3000, 3))
        forest = ff.RandomForestRegressor(n_trees, min_samples_leaf=3, random_state=random.integers(2**31))
        return forest.fit(table, 2 * table[:, 0] + random.normal(size=3000))

    with pytest.raises(ValueError, match="n_estimators=550"):
        standard_error(fit(100), points)
    # Over fresh tables, the covariance of two halves of a forest is the variance without the seed's part.
    trees = np.array([[tree.predict(points) for tree in fit(30)] for _ in range(15)])
    first, second = (half.mean(axis=1) - half.mean(axis=(0, 1)) for half in np.split(trees, 2, axis=1))
    truth = np.sqrt((first * second).sum(axis=0).mean() / 14 + trees.var(axis=1).mean() / 550)
    assert standard_error(fit(550), points).mean() == pytest.approx(truth, rel=1 / 3)


def test_forests_of_two_tables_are_refused():
    forests = [ff.RandomForestRegressor(3, random_state=i).fit(X[i::2], y[i::2]) for i in range(2)]
    with pytest.raises(ValueError, match="share one training table"):
        standard_error(ff.merge(forests), X)
