"""Monotonic constraints beside missing values, and in nodes of two rows."""

import numpy as np
import pytest

from fastforest import DecisionTreeRegressor
from tests.kernels.oracle import left_sides, split_cost

CRITERIA = ["squared_error", "absolute_error"]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("present", [[1, 1, 2, 2], [1, 1, 1, 1]])
def test_missing_values_have_no_place_in_the_order(criterion, splitter, direction, present):
    X, y = np.array([*present, np.nan, np.nan])[:, None], [10, 10, 10, 10, 0, 0]
    tree = DecisionTreeRegressor(criterion=criterion, splitter=splitter, monotonic_cst=[direction])
    assert tree.fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("seed", range(10))
def test_two_rows_are_split_by_the_column_that_may(seed):
    X, y = [[0, 0], [1, 1]], [1, 0]
    assert DecisionTreeRegressor(monotonic_cst=[0, 1], random_state=seed).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("seed", range(60))
def test_a_stump_takes_the_best_allowed_split_and_a_tree_keeps_the_order(seed):
    random = np.random.default_rng(seed)
    n_rows, directions = random.choice([2, 3, 6, 25]), random.integers(-1, 2, 3)
    X = np.where(random.random((n_rows, 3)) < 0.25, np.nan, random.integers(5, size=(n_rows, 3)))
    y, w = random.normal(size=n_rows), random.integers(1, 4, n_rows).astype(float)
    costs = [split_cost("squared_error", np.tile(y, 2), np.tile(w, 2), np.arange(2 * n_rows) < n_rows) / 2]
    for column, direction in zip(X.T, directions, strict=True):
        for left in left_sides(column, is_category=False):
            if left.all() or not left.any():
                continue
            rise = np.average(y[~left], weights=w[~left]) - np.average(y[left], weights=w[left])
            if rise * direction >= 0 or (left != np.isnan(column)).all():
                costs.append(split_cost("squared_error", y, w, left))
    tree = DecisionTreeRegressor(monotonic_cst=directions, max_depth=1, random_state=seed).fit(X, y, w)
    assert w @ (tree.predict(X) - y) ** 2 == pytest.approx(float(min(costs)), abs=1e-9)
    tree.set_params(max_depth=None).fit(X, y, w)
    for column, direction in enumerate(directions):
        swept = [tree.predict(np.where(np.arange(3) == column, value, X)) for value in range(-1, 6)]
        assert (direction * np.diff(swept, axis=0) >= 0).all()
