import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastforest as ff
from fastforest import plot
from fastforest.inspection import corrected_importance
from fastforest.inspection._importance.corrected import _p_values


def _table(n_rows=500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"noise {size}": rng.integers(size, size=n_rows) for size in (2, 10, 1000)})
    X["town"], X["flag"] = rng.choice(list("abcdef"), n_rows), rng.random(n_rows) < 0.5
    return X, X["flag"] + rng.normal(size=n_rows)


@pytest.mark.parametrize("kind", [ff.RandomForestRegressor, ff.ExtraTreesRegressor, ff.BaggedTreesRegressor])
def test_a_real_flag_beats_noise_of_many_values(kind):
    X, y = _table()
    forest = kind(10, random_state=0).fit(X, y)
    result = corrected_importance(forest, X, y, n_rounds=20)
    assert result.feature_names == list(X)
    assert forest.feature_importances_[2] > forest.feature_importances_[4]
    assert np.abs(result.importances_mean[:4]).max() < result.importances_mean[4] / 4
    assert result.p_values[4] == 1 / 101
    assert np.median(result.p_values[:4]) > 0.1


def test_every_kind_of_table_is_taken(case):
    result = corrected_importance(case.forest, case.X, case.y, n_rounds=4, **case.extras)
    assert result.importances.shape == (5, 4)
    assert result.importances_mean[0] > 0.02 > abs(result.importances_mean[4])
    assert result.p_values[0] < 0.15


@pytest.mark.parametrize(("n_columns", "n_rounds"), [(1, 50), (5, 40), (200, 10)])
def test_p_values_of_useless_columns_are_uniform(n_columns, n_rounds):
    rng = np.random.default_rng(0)
    shapes = rng.uniform(1, 30, (n_columns, 1))
    draws = rng.gamma(shapes, size=(4000 // n_columns, n_columns, 2 * n_rounds))
    p_values = np.array([_p_values(*np.hsplit(shares, 2)) for shares in draws])
    assert [(p_values < level).mean() for level in (0.05, 0.5)] == pytest.approx([0.05, 0.5], abs=0.02)


def test_columns_that_trees_seldom_use_do_not_hide_a_real_one():
    rng = np.random.default_rng(0)
    real, shadows = rng.random((2, 2000, 10)) * (rng.random((2, 2000, 10)) < 0.1)
    real[0] = 30
    assert _p_values(real, shadows)[0] < 1e-4


def test_a_constant_target_makes_nothing_important():
    X, y = _table(50)
    result = corrected_importance(ff.RandomForestRegressor(2), X, 0 * y, n_rounds=4)
    assert_array_equal(result.importances_mean, 0)
    assert_array_equal(result.p_values, 1)


def test_the_seed_settles_the_result_and_the_forest_is_left_alone():
    X, y = _table(100)
    forests = [ff.RandomForestRegressor(5, n_jobs=n_jobs) for n_jobs in (1, 2)]
    first, second = (corrected_importance(forest, X, y, n_rounds=4) for forest in forests)
    assert_array_equal(first.importances, pickle.loads(pickle.dumps(second)).importances)
    assert not hasattr(forests[0], "n_features_in_")
    assert "corrected" in plot.importance(first).get_xlabel()


def test_bad_arguments_are_named():
    X, y = _table(20)
    with pytest.raises(ValueError, match="n_rounds must be a whole number of at least 4"):
        corrected_importance(ff.RandomForestRegressor(), X, y, n_rounds=3)
    with pytest.raises(TypeError, match="takes a forest"):
        corrected_importance(ff.DecisionTreeRegressor(), X, y)
