import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.exceptions import NotFittedError

import fastforest as ff
from fastforest._model.fitted import fitted_model
from fastforest.inspection import ForestNeighbors, oob_curve, oob_importance
from fastforest.kernels.explain.permutation import draw_donors


def error(case, rows, answers):
    gaps = (answers - case.y[rows]).reshape(len(rows), -1)
    losses = gaps.any(axis=1) if case.has_classes else (gaps**2).mean(axis=1)
    return np.average(losses, weights=case.weights[rows])


def brute_force_importances(case, column_groups):
    stream = int(np.random.RandomState(0).randint(2**63, dtype=np.int64))
    forest, rises = case.forest, []
    for tree, packed, bag in zip(forest, fitted_model(forest).trees, forest.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.flatnonzero(case.weights), bag)
        donors = np.empty_like(rows)
        draw_donors(packed.seed ^ stream, rows, donors)
        assert np.array_equal(np.sort(donors), rows)
        for columns in column_groups:
            shuffled = case.dense[rows]
            shuffled[:, columns] = case.dense[donors][:, columns]
            before, after = (error(case, rows, tree.predict(X)) for X in (case.dense[rows], shuffled))
            rises.append(after - before)
    return np.reshape(rises, (len(forest), -1)).T


@pytest.fixture(params=["in blocks", "row by row"])
def walk(request, monkeypatch):
    if request.param == "row by row":  # As for a wide table.
        monkeypatch.setattr("fastforest.inspection._importance.permutation._BLOCK_VALUES", 100)


def test_a_very_wide_table_takes_no_step_for_each_row_and_column(monkeypatch):
    X = np.zeros((200, 100_000), np.float32)
    X[:, [7, -1]] = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, -1] > 0
    forest = ff.RandomForestClassifier(3, random_state=0).fit(X, y)
    monkeypatch.setattr("fastforest.inspection._importance.permutation.add_rises", None)
    rises = oob_importance(forest, X, y).importances_mean
    assert np.flatnonzero(rises).tolist() == [99_999] and 0.4 < rises[-1] < 0.6


def test_importances_equal_shuffling_and_predicting(case, walk):
    result = oob_importance(case.forest, case.X, case.y, **case.extras)
    expected = brute_force_importances(case, [[column] for column in range(5)])
    np.testing.assert_allclose(result.importances, expected, atol=1e-12)
    np.testing.assert_allclose(result.importances_mean, expected.mean(axis=1), atol=1e-12)
    np.testing.assert_allclose(result.importances_std, expected.std(axis=1), atol=1e-12)
    np.testing.assert_allclose(result.importances_stderr, expected.std(axis=1, ddof=1) / 7**0.5, atol=1e-12)
    assert result.feature_names == ["x0", "x1", "x2", "x3", "x4"]


def test_groups_of_columns_move_together_and_may_overlap(case, walk):
    named = {"pair": [1, "x2"], "all": range(5), "one": "x1", "twice": [0, 0]}
    result = oob_importance(case.forest, case.X, case.y, named, **case.extras)
    expected = brute_force_importances(case, [[1, 2], list(range(5)), [1], [0]])
    np.testing.assert_allclose(result.importances, expected, atol=1e-12)
    assert result.feature_names == list(named)


def test_every_shuffle_is_as_likely():
    donors = np.empty((6000, 3), np.int64)
    for seed, row in enumerate(donors):
        draw_donors(seed, np.arange(3), row)
    counts = np.unique(donors, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert np.abs(counts - 1000).max() < 120


@pytest.mark.parametrize("n_trees", [1, 3, 7])
def test_curve_equals_refits_with_fewer_trees(case, n_trees, monkeypatch):
    monkeypatch.setattr("fastforest.inspection._curve._LEAVES_AT_ONCE", 2000)
    curve = oob_curve(case.forest, case.X, case.y, **case.extras)
    with warnings.catch_warnings(action="ignore"):
        fewer = clone(case.forest).set_params(n_estimators=n_trees, oob_score=True)
        fewer.fit(case.X, case.y, **case.extras)
    if case.has_classes:
        expected = 1 - fewer.oob_score_
    else:
        rows = np.flatnonzero(~np.isnan(fewer.oob_prediction_.reshape(900, -1)[:, 0]))
        expected = error(case, rows, fewer.oob_prediction_[rows])
    assert curve.shape == (7,)
    assert curve[n_trees - 1] == pytest.approx(expected, rel=1e-12)


def test_about_one_row_in_e_is_out_of_each_bag():
    X, y = make_friedman1(2000, random_state=0)
    bags = ff.RandomForestRegressor(50, max_depth=1, random_state=0).fit(X, y).estimators_samples_
    shares = np.array([1 - len(np.unique(bag)) / 2000 for bag in bags])
    assert shares.mean() == pytest.approx(1 / np.e, abs=0.004)
    assert np.abs(shares - 1 / np.e).max() < 0.03


def test_out_of_bag_error_agrees_with_leave_one_out_refits():
    X, y = make_friedman1(40, 5, noise=1, random_state=0)
    forest = ff.RandomForestRegressor(3000, n_jobs=1, random_state=0).fit(X, y)
    left_out = [
        ff.RandomForestRegressor(500, n_jobs=1, random_state=row)
        .fit(np.delete(X, row, axis=0), np.delete(y, row))
        .predict(X[[row]])[0]
        for row in range(40)
    ]
    assert oob_curve(forest, X, y)[-1] == pytest.approx(np.mean((left_out - y) ** 2), rel=0.07)


def test_real_columns_come_first_and_noise_is_near_zero():
    X, y = make_friedman1(1500, 10, noise=1, random_state=0)
    X = pd.DataFrame(X).add_prefix("x")
    X["id"] = pd.Categorical(np.random.default_rng(0).integers(0, 100, len(X)))
    result = oob_importance(ff.RandomForestRegressor(random_state=0).fit(X, y), X, y)
    means = result.importances_mean
    assert result.feature_names == list(X)
    assert np.abs(means[5:]).max() < 0.25 * means[:5].min()
    assert np.abs(means[5:]).max() < 0.02 * means.max()


def test_results_are_the_same_for_any_number_of_jobs():
    X, y = make_friedman1(7000, noise=1, random_state=0)
    forest = ff.RandomForestRegressor(30, max_depth=6, random_state=0).fit(X, y)
    results = [
        (oob_curve(forest.set_params(n_jobs=n_jobs), X, y), oob_importance(forest, X, y).importances)
        for n_jobs in (1, 2, 7)
    ]
    for result in results[1:]:
        assert all(map(np.array_equal, result, results[0]))
    assert not np.array_equal(oob_importance(forest, X, y, random_state=1).importances, results[0][1])


def test_deep_chains_and_single_leaves():
    X = np.column_stack([np.arange(3000.0), np.zeros(3000)])
    y = np.arange(3000) % 2
    chains = ff.BaggedTreesClassifier(2, replace=False, max_samples=2995, random_state=0).fit(X, y)
    assert chains[0].get_depth() > 400
    assert oob_curve(chains, X, y).tolist() == [1, 1]  # Both neighbours have the other class.
    means = oob_importance(chains, X, y).importances_mean
    assert means[0] <= 0 == means[1]
    stumps = ff.RandomForestRegressor(3).fit(X, np.ones(3000))
    assert not oob_importance(stumps, X, np.ones(3000)).importances.any()


def test_a_tree_that_left_no_row_out_is_not_averaged():
    X, y = np.arange(3.0)[:, None], np.arange(3.0)
    forest = ff.RandomForestRegressor(40, min_samples_split=2, random_state=0).fit(X, y)
    result = oob_importance(forest, X, y)
    is_full = [len(set(bag)) == 3 for bag in forest.estimators_samples_]
    assert any(is_full)
    assert np.isnan(result.importances[0]).tolist() == is_full
    assert np.isfinite(result.importances_mean).all()


@pytest.mark.parametrize("call", [oob_curve, oob_importance])
def test_a_forest_without_out_of_bag_rows_is_refused(call):
    X, y = make_friedman1(50, random_state=0)
    with pytest.raises(ValueError, match="bootstrap=False has no bags"):
        call(ff.ExtraTreesRegressor(2).fit(X, y), X, y)
    with pytest.raises(ValueError, match="No row is out of bag"):
        call(ff.RandomForestRegressor(2, replace=False, max_samples=1.0).fit(X, y), X, y)
    with pytest.raises(TypeError, match="not a DecisionTreeRegressor"):
        call(ff.DecisionTreeRegressor().fit(X, y), X, y)
    with pytest.raises(NotFittedError):
        call(ff.RandomForestRegressor(), X, y)
    grown = ff.RandomForestRegressor(2, warm_start=True).fit(X, y).set_params(n_estimators=4).fit(X, -y)
    with pytest.raises(ValueError, match="different tables"):
        call(grown, X, y)


@pytest.mark.parametrize(
    "call", [oob_curve, oob_importance, lambda forest, **table: ForestNeighbors(forest).fit(**table)]
)
def test_the_argument_that_differs_from_the_fit_is_named(call):
    X, y = make_friedman1(50, random_state=0)
    table = {"X": X, "y": (y > 14).astype(int), "sample_weight": np.arange(50.0)}
    forest = ff.RandomForestClassifier(3).fit(**table)
    for change, words in [
        ({"X": X[::-1]}, "but X differs.$"),
        ({"X": X[:, :4]}, "X differs. X has 4 features"),
        ({"X": X[:10]}, "X has 10 rows and the fit had 50"),
        ({"y": 1 - table["y"]}, "but y differs.$"),
        ({"y": table["y"] + 1}, "but y differs.$"),
        ({"sample_weight": np.ones(50)}, "sample_weight differs"),
        ({"sample_weight": None}, "sample_weight is missing"),
        ({"groups": np.arange(50)}, "groups is given"),
    ]:
        with pytest.raises(ValueError, match=words):
            call(forest, **table | change)


@pytest.mark.parametrize(
    "named", [{}, [[0]], {"a": []}, {"a": [10]}, {"a": [-1]}, {"a": "age"}, {"a": [True]}]
)
def test_bad_feature_groups_are_refused(named):
    X, y = make_friedman1(50, random_state=0)
    with pytest.raises(ValueError, match="feature_groups"):
        oob_importance(ff.RandomForestRegressor(2).fit(X, y), X, y, named)
