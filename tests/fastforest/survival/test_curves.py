"""What follows from a model's curves: median times, restricted means, and step functions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastforest as ff
from fastforest._model.curves import Curves
from tests.fastforest.survival import oracles

X, Y = oracles.table(0, 300, n_times=60)


@pytest.fixture(scope="module")
def forest():
    return ff.RandomSurvivalForest(10, random_state=0).fit(X, Y)


def test_times_and_means_by_hand():
    tree = ff.SurvivalTree().fit(np.zeros((4, 1)), {"event": [1, 1, 0, 0], "time": [1, 3, 4, 6]})
    times = [tree.predict_time([[0]], quantile)[0] for quantile in (0.1, 0.25, 0.26, 0.5, 0.51)]
    assert times == [1, 1, 3, 3, np.inf]
    means = [tree.predict_restricted_mean([[0]], horizon)[0] for horizon in (0, 0.5, 2, 6)]
    assert means == [0, 0.5, 1.75, 4]


@pytest.mark.parametrize("model", [ff.ExtraSurvivalTrees(10, random_state=0), ff.SurvivalTree(max_depth=1)])
def test_times_and_means_follow_from_the_curves(model):
    model.fit(X, Y)
    curves, times, any_model = model.predict_survival_function(X), model.unique_times_, model._curves()
    for quantile in 0.05, 0.5, 0.9:
        expected = [min(times[curve <= 1 - quantile + 1e-13], default=np.inf) for curve in curves]
        assert_array_equal(model.predict_time(X, quantile), expected)
        assert_array_equal(Curves.quantile(any_model, any_model.read(X), quantile), expected)
    expected = model.predict_survival_function(X, np.arange(0, 30.5, 0.5)).sum(axis=1) / 2
    assert_allclose(model.predict_restricted_mean(X, 30.5), expected)
    assert_allclose(model.predict_restricted_mean(sparse.csc_array(X), 30.5), expected)
    assert_allclose(Curves.area(any_model, any_model.read(X), 30.5), expected)


def test_quantiles_and_horizons_are_checked(forest):
    for quantile in 0, 1, np.nan, [0.5], "median":
        with pytest.raises(ValueError, match="quantile must be one number"):
            forest.predict_time(X, quantile)
    for horizon in -1, np.nan, [1], True:
        with pytest.raises(ValueError, match="horizon must be one number"):
            forest.predict_restricted_mean(X, horizon)
    with pytest.raises(ValueError, match="horizon 365 is past the last follow-up of training, at 59"):
        forest.predict_restricted_mean(X, 365)


@pytest.mark.parametrize("name", ["predict_survival_function", "predict_cumulative_hazard_function"])
@pytest.mark.parametrize("return_array", [None, False])
def test_rows_can_be_called_with_times(name, return_array):
    tree = ff.SurvivalTree().fit(X, oracles.lifetimes(Y["event"], Y["time"] + 1))
    predict, asked = getattr(tree, name), [30.5, 0, 1, 1000]
    functions = list(predict(X[:5], return_array=return_array))
    assert_allclose([function(asked) for function in functions], predict(X[:5], asked), atol=1e-14)
    assert functions[0](30.5) == functions[0](asked)[0]
    assert_array_equal(functions[0].x, tree.unique_times_)
    assert_array_equal([function.y for function in functions], predict(X[:5], return_array=True))
    with pytest.raises(ValueError, match="takes no times"):
        predict(X, asked, return_array=False)


def test_whatever_is_made_from_the_default_curves_is_plain(forest):
    curves = forest.predict_survival_function(X[:5])
    plain = forest.predict_survival_function(X[:5], return_array=True)
    made = [plain, curves[0], curves[:, 1:], 1 - curves, curves.mean(axis=0), next(iter(curves.T))]
    assert {type(each) for each in [*made, pickle.loads(pickle.dumps(curves))]} == {np.ndarray}
    assert isinstance(curves.max(), float)
    assert (repr(curves), str(curves)) == (repr(plain), str(plain))
    assert_array_equal(pd.DataFrame(curves), plain)
