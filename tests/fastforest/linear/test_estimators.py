import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastforest import linear
from fastforest._intake import Schema
from tests.fastforest.linear import oracles

PLAIN = [linear.LinearRegression(), linear.Ridge(), linear.Lasso(0.1), linear.ElasticNet(0.1)]
PLAIN += [linear.BayesianRidge()]
MODELS = [*PLAIN, linear.RidgeCV(), linear.LassoCV(10), linear.ElasticNetCV(10)]
MODELS += [linear.PolynomialRegression(), linear.RBFRegression()]
LIKELIHOODS = [linear.LogisticElasticNet(), linear.LogisticElasticNetCV(5)]
LIKELIHOODS += [linear.PoissonElasticNet(), linear.PoissonElasticNetCV(5)]
X, y, WEIGHTS = oracles.regression(40, 3, density=0.6)
COLUMNS = {"size": X[:, 0], "town": np.array(list("abc"))[np.arange(40) % 3], "age": X[:, 1]}


def each(models):
    return pytest.mark.parametrize("model", [clone(model) for model in models], ids=repr)


@parametrize_with_checks([*MODELS, *LIKELIHOODS, linear.Lasso(0.1, missing="indicator")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each(PLAIN)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("standardize", [False, True])
def test_whole_weights_are_repeated_rows(model, form, standardize):
    model.set_params(standardize=standardize)
    expected = model.fit(X.repeat(WEIGHTS, axis=0), y.repeat(WEIGHTS)).predict(X)
    assert_allclose(model.fit(form(X), y, WEIGHTS).predict(form(X)), expected)


@each(MODELS)
def test_constant_columns_or_targets_give_the_mean(model):
    assert_allclose(model.fit(X, np.full(40, 0.1)).predict(X), 0.1)
    assert_allclose(model.fit(np.full((40, 50), 0.3), y).predict(np.full((1, 50), 0.3)), y.mean())


@each(MODELS)
def test_nan_is_refused_by_name_and_the_earlier_fit_survives(model):
    frame = pd.DataFrame(COLUMNS)
    before = model.fit(frame, y).predict(frame)
    for column, value in [("age", np.nan), ("age", np.inf), ("town", None)]:
        bad = frame.copy()
        bad.loc[5, column] = value
        for call in (model.predict, lambda table: model.fit(table[table.columns[::-1]], y)):
            with pytest.raises(ValueError, match=f"'{column}' has (NaN|infinity).* row 5"):
                call(bad)
    assert np.array_equal(model.predict(frame), before)


@each(MODELS)
def test_fitted_state_is_plain_data(model):
    fitted = vars(model.fit(pl.DataFrame(COLUMNS), y))
    assert all(isinstance(value, np.ndarray | int | float | str | Schema | None) for value in fitted.values())


@each(PLAIN)
@pytest.mark.filterwarnings("ignore:.*looks like an ID")
@pytest.mark.parametrize("keep_sparse", [False, True])
def test_categories_are_indicator_columns(model, keep_sparse, monkeypatch):
    towns = np.arange(40) % 30
    if keep_sparse:
        monkeypatch.setattr("fastforest.linear._input.design.MAX_DENSE_INDICATORS", 0)
    by_hand = clone(model).fit(np.c_[np.eye(30)[towns], X[:, 0]], y)
    model.fit(pl.DataFrame({"town": [f"t{town:02}" for town in towns], "size": X[:, 0]}), y)
    assert model.coef_names_[-2:] == ["town=t29", "size"]
    assert_allclose(model.coef_, by_hand.coef_, atol=1e-8)
    unseen = model.predict(pl.DataFrame({"town": ["elsewhere"], "size": [2.0]}))
    assert_allclose(unseen, model.intercept_ + 2 * model.coef_[-1])


@pytest.mark.parametrize(
    "factors", [{"town": 0}, pd.Series({"town": 0, "age": 1, "size": 1}), pd.Series([1, 0, 1])]
)
def test_a_penalty_factor_covers_all_levels_of_its_column(factors):
    model = linear.Lasso(100, penalty_factor=factors).fit(pd.DataFrame(COLUMNS), y)
    assert (model.coef_ != 0).tolist() == [False, True, True, True, False]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (linear.Ridge(-1), "alpha must be at least 0"),
        (linear.Ridge(np.nan), "alpha must be a finite number"),
        (linear.Ridge(2, budget=1), "not both"),
        (linear.Ridge(fit_intercept="no"), "True or False"),
        (linear.RidgeCV(1), "a count of alphas"),
        (linear.RidgeCV([]), "alphas is empty"),
        (linear.RidgeCV(rule="best"), "rule must be"),
        (linear.RidgeCV(cv="all"), "cv must be"),
        (linear.Lasso(penalty_factor=[1, 1]), "2 values, but X has 3"),
        (linear.Lasso(penalty_factor={"x9": 1}), "not a column"),
        (linear.Lasso(max_iter=0), "max_iter"),
        (linear.ElasticNet(l1_ratio=2), "l1_ratio must be at most 1"),
        (linear.ElasticNetCV(l1_ratio=0), "give alphas"),
        (linear.BayesianRidge(0), "noise_variance must be above 0"),
        (linear.PolynomialRegression(1.5), "degree must be a whole number"),
        (linear.RBFRegression(0), "gamma must be above 0"),
        (linear.RBFRegression(centers=np.ones((2, 2))), "centers must be"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
