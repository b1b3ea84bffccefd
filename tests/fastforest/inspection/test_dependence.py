import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection as peer
from sklearn.exceptions import NotFittedError

import fastforest as ff
from fastforest import linear, plot
from fastforest.inspection import _dependence, partial_dependence

matplotlib.use("agg")


def _table(n_rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows),
            "$town$": rng.choice(["a", "$b^$", "c"], n_rows),
            "grade": pd.Categorical(rng.choice(["low", "high"], n_rows), ["low", "high"], ordered=True),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, n_rows), "D"),
            "wait": pd.to_timedelta(rng.integers(0, 9, n_rows), "m"),
            "flag": pd.array(rng.random(n_rows) < 0.5, "boolean"),
        }
    )
    y = X["size"] + (X["$town$"] == "a") + (X["grade"] == "low") + X["day"].dt.month + X["flag"].astype(int)
    return X.mask(rng.random(X.shape) < 0.1), y


X, y = _table()


@pytest.fixture(scope="module")
def forest():
    return ff.RandomForestRegressor(5, random_state=0).fit(X, y)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


def _with(table, name, value):
    return table.assign(**{name: pd.Series([value] * len(table), dtype=table[name].dtype)})


@pytest.mark.parametrize("name", X)
def test_curves_are_the_predictions_for_each_value_and_for_a_gap(forest, name):
    result = partial_dependence(forest, X, name, "both", grid_resolution=6)
    (grid,) = result.grid_values
    assert pd.isna(grid).tolist() == [False] * (len(grid) - 1) + [True]
    assert len(grid) <= 7 and pd.Series(grid[:-1]).isin(X[name].dropna().tolist()).all()
    expected = np.column_stack([forest.predict(_with(X, name, value)) for value in grid])
    assert_array_equal(result.individual, [expected])
    assert_allclose(result["average"], [expected.mean(axis=0)])
    again = partial_dependence(forest, X, name, custom_values={name: grid})
    assert again.individual is None
    assert_array_equal(again.average, result.average)
    ax = plot.partial_dependence(result, max_curves=3)
    ax.figure.canvas.draw()
    assert name in (ax.get_xlabel().removesuffix(" (seconds)"), ax.get_ylabel())


def test_it_agrees_with_scikit_learn(case, monkeypatch):
    if case.has_classes and case.y.ndim > 1:
        assert partial_dependence(case.forest, case.X, 0).output_names == ["y0=0", "y0=1", "y0=2", "y1=1"]
        return
    monkeypatch.setattr(_dependence, "_VALUES_AT_ONCE", 2000)
    options = {"sample_weight": case.weights}
    found = partial_dependence(case.forest, case.X, (2, 0), grid_resolution=3, **options)
    values = dict(zip((2, 0), found.grid_values, strict=True))
    expected = peer.partial_dependence(case.forest, case.dense, (2, 0), custom_values=values, **options)
    assert_allclose(found.average, expected["average"], atol=1e-12)


def test_linear_models_are_taken():
    ridge = linear.Ridge(missing="indicator").fit(X[["size", "$town$"]], y)
    result = partial_dependence(ridge, X[["size", "$town$"]], "size", custom_values={0: [0, 1]})
    assert np.diff(result.average[0])[0] == pytest.approx(ridge.coef_[0])
    logistic = linear.LogisticElasticNet().fit(y.to_frame("y"), y > 3)
    result = partial_dependence(logistic, y.to_frame("y"), 0)
    assert result.output_names == ["True"] and (np.diff(result.average) > 0).all()


def test_a_value_that_float32_cannot_hold_is_not_rounded():
    table = np.array([[1.0], [1 + 2e-9]])
    tree = ff.DecisionTreeRegressor().fit(table, [0, 1])
    result = partial_dependence(tree, table.astype(np.float32), 0, custom_values={0: table[:, 0]})
    assert_array_equal(result.average, [[0, 1]])


def test_a_column_that_is_mostly_zero_still_gets_a_curve():
    amounts = np.where(np.arange(3000) % 100, 0, np.arange(3000.0))[:, None]
    tree = ff.DecisionTreeRegressor().fit(amounts, amounts[:, 0])
    (grid,) = partial_dependence(tree, amounts, 0).grid_values
    assert grid[0] == 0 and 20 < len(grid) <= 25


def test_pictures_show_the_results(forest):
    result = partial_dependence(forest, X, ["size", "$town$"], grid_resolution=4)
    ax = plot.partial_dependence(result)
    assert_array_equal(ax.images[0].get_array(), result.average[0].T)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$b^$", "a", "c", "missing"]
    ax.figure.canvas.draw()

    classifier = ff.DecisionTreeClassifier(max_depth=3).fit(X, pd.cut(y, 3, labels=["_a", "b", "c"]))
    result = partial_dependence(classifier, X, "size")
    ax = plot.partial_dependence(result)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "b", "c"]
    ax = plot.partial_dependence(result, output="b")
    assert ax.get_ylabel() == "probability of b"
    drawn = [line.get_ydata() for line in ax.lines if line.get_marker() != "None"]
    assert_array_equal(np.concatenate(drawn), result.average[1])
    with pytest.raises(ValueError, match="shows one output"):
        plot.partial_dependence(partial_dependence(classifier, X, [1, 2]))
    with pytest.raises(TypeError, match="takes the result"):
        plot.partial_dependence(classifier)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"features": "height"}, "features holds 'height', which is neither"),
        ({"features": [0, 1, 2]}, "one column or two different ones"),
        ({"features": [0, "size"]}, "one column or two different ones"),
        ({"kind": "ice"}, "kind must be"),
        ({"grid_resolution": 1}, "grid_resolution"),
        ({"sample_weight": [1, 2]}, "sample_weight"),
        ({"custom_values": {"day": [1]}}, "not among the features"),
        ({"custom_values": {0: []}}, "not empty"),
        ({"custom_values": {0: ["big"]}}, "holds text"),
        ({"features": 1, "custom_values": {1: ["a", "z"]}}, "'z', a level that the fit lacked"),
        ({"features": 2, "custom_values": {2: ["top"]}}, "'top', a level that the fit lacked"),
    ],
)
def test_bad_arguments_are_named(forest, arguments, words):
    with pytest.raises(ValueError, match=words):
        partial_dependence(forest, X, **{"features": 0} | arguments)


def test_only_our_fitted_models_are_taken():
    for model in ff.RandomForestRegressor(), linear.Ridge():
        with pytest.raises(NotFittedError):
            partial_dependence(model, X, 0)
    with pytest.raises(TypeError, match="from fastforest"):
        partial_dependence(object(), X, 0)
