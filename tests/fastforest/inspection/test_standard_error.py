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


def quietly(forest, rows):
    with warnings.catch_warnings(action="ignore"):
        return standard_error(forest, rows)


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
        return quietly(forest.fit(rows, labels, groups=groups), X).mean()

    rows, labels = np.repeat(X, 4, axis=0), np.repeat(y > 1, 4)
    by_copies = np.arange(len(rows)) // 4
    assert error(by_copies // 2) == pytest.approx(error(by_copies), rel=0.3)


@pytest.mark.parametrize("n_trees", [40, 200], ids=["by the Gram matrix", "directly"])
def test_it_follows_the_definition(n_trees, monkeypatch):
    monkeypatch.setattr(_jackknife._Influences, "plausible", lambda _, ratios: ratios + 10)
    monkeypatch.setattr(_jackknife, "_VALUES_AT_ONCE", 1000)
    forest = ff.RandomForestRegressor(n_trees, replace=False, random_state=0).fit(X, y)
    counts = np.array([np.bincount(rows, minlength=len(X)) for rows in forest.estimators_samples_])
    predictions = np.array([tree.predict(X[:30]) for tree in forest.estimators_])
    covariances = np.cov(counts.T, predictions.T)[: len(X), len(X) :]
    scales, spread = counts.mean(axis=0) / counts.var(axis=0, ddof=1), predictions.var(axis=0, ddof=1)
    bias = scales**2 @ counts.var(axis=0, ddof=1) * spread / (n_trees - 1)
    expected = scales**2 @ covariances**2 - bias + spread / n_trees
    assert_allclose(quietly(forest, X[:30]) ** 2 - 10 * spread, expected, atol=1e-12)


def test_every_kind_of_forest_gets_finite_errors_and_a_warning(case):
    with pytest.warns(UserWarning, match="7 trees are too few") as caught:
        errors = standard_error(case.forest, case.X)
    assert caught[0].filename == __file__
    predictions = (case.forest.predict_proba if case.has_classes else case.forest.predict)(case.X)
    for own, predicted in zip(errors, predictions, strict=True):
        assert own.shape == predicted.shape
        assert (own >= 0).all() and np.isfinite(own).all()


def test_a_row_needs_neither_other_rows_nor_the_training_table(tmp_path):
    forest = ff.RandomForestRegressor(50, random_state=0).fit(X, y)
    forest.save(tmp_path / "model")
    errors = quietly(forest, X)
    assert_array_equal(quietly(ff.load(tmp_path / "model"), X), errors)
    assert_allclose(quietly(pickle.loads(pickle.dumps(forest)), X[5:6]), errors[5:6])


@pytest.mark.parametrize("scale", [2.0**-400, 2.0**400])
def test_the_scale_of_y_does_not_matter(scale):
    plain, scaled = (ff.RandomForestRegressor(20, random_state=0).fit(X, y * s) for s in (1, scale))
    assert_allclose(quietly(scaled, X) / scale, quietly(plain, X))


def test_trees_that_agree_have_no_error():
    forest = ff.RandomForestRegressor(2).fit(X, np.full(len(X), 0.5))
    with warnings.catch_warnings(action="error"):
        assert_array_equal(standard_error(forest, X), 0)


def test_a_class_that_is_in_every_bag_is_warned_of():
    forest = ff.RandomForestClassifier(60, sampling={False: 0.5, True: 1.0}, replace=False, random_state=0)
    with pytest.warns(UserWarning) as caught:
        standard_error(forest.fit(X, y > 2), X)
    assert str(caught[0].message).startswith(f"{(y > 2).sum()} rows or groups are in every bag")


@pytest.mark.parametrize(
    ("forest", "words"),
    [
        (ff.ExtraTreesRegressor(3), "bootstrap=True"),
        (ff.RandomForestRegressor(1), "only one"),
        (ff.RandomForestRegressor(3, replace=False, max_samples=1.0), "every bag holds every row"),
    ],
)
def test_forests_without_differing_bags_are_refused(forest, words):
    with pytest.raises(ValueError, match=words):
        standard_error(forest.fit(X, y), X)


def test_forests_of_two_tables_are_refused():
    forests = [ff.RandomForestRegressor(3, random_state=i).fit(X[i::2], y[i::2]) for i in range(2)]
    with pytest.raises(ValueError, match="share one training table"):
        standard_error(ff.merge(forests), X)
