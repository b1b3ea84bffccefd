import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from fastforest import linear
from tests.fastforest.linear import oracles

FULL, y, WEIGHTS = oracles.regression(60, 4, density=0.7)
X = FULL.copy()
X[::5, 0] = X[3::7, 2] = np.nan
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])


def imputing(model):
    return make_pipeline(SimpleImputer(add_indicator=True), clone(model))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (linear.LinearRegression(), y),
        (linear.Lasso(0.01, standardize=True), y),
        (linear.BayesianRidge(), y),
        (linear.RBFRegression(standardize=False), y),
        (linear.PolynomialRegression(1), y),
        (linear.PoissonElasticNet(), np.abs(y)),
        (linear.LogisticElasticNet(), y > y.mean()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_gaps_are_the_mean_and_an_indicator(model, target):
    new = X[:9].copy()
    new[1, 1] = np.nan  # This column had no gaps.
    expected = imputing(model).fit(X, target)
    model = clone(model).set_params(missing="indicator").fit(X, target)
    assert_allclose(model.coef_, expected[-1].coef_, atol=1e-7)
    assert_allclose(model.predict(new), expected.predict(new))


@FORMS
def test_the_mean_is_learned_inside_each_fold(form):
    model = linear.LassoCV([0.3], cv=KFold(4), missing="indicator", tol=1e-13).fit(form(X), y)
    scores = cross_val_score(imputing(linear.Lasso(0.3)), X, y, cv=KFold(4), scoring="neg_mean_squared_error")
    assert_allclose(model.mse_path_[0], -scores)


@FORMS
def test_weights_count_in_the_mean(form):
    model = linear.Ridge(30, missing="indicator")
    expected = model.fit(X.repeat(WEIGHTS, axis=0), y.repeat(WEIGHTS)).predict(X)
    assert_allclose(model.fit(form(X), y, WEIGHTS).predict(form(X)), expected)


@FORMS
def test_columns_that_are_constant_or_empty_but_for_their_gaps(form):
    table = np.c_[FULL, np.where(y > 9, np.nan, 0.1), np.full(60, np.nan)]
    model = linear.Ridge(missing="indicator", standardize=True).fit(form(table), y)
    assert_allclose(model.coef_[[4, 5, 7]], 0, atol=1e-12)
    assert model.coef_[6] > 0


def test_a_missing_category_is_a_level():
    towns = np.array(["a", None, "b"], object)[np.arange(60) % 3]
    frame = pd.DataFrame({"town": towns, "size": X[:, 0], "nothing": pd.Categorical([None] * 60)})
    model = linear.Ridge(missing="indicator").fit(frame, y)
    assert model.coef_names_[:5] == ["town=a", "town=b", "size", "town is missing", "size is missing"]
    named = frame.fillna({"town": "c"})
    assert_allclose(model.predict(frame), clone(model).fit(named, y).predict(named))


def test_infinity_is_still_refused_and_a_refit_forgets_the_gaps():
    model = linear.Ridge(missing="indicator").fit(X, y)
    with pytest.raises(ValueError, match="'x0' has infinity in row 0"):
        model.fit(np.where(np.isnan(X), np.inf, X), y)
    model.set_params(missing="error").fit(FULL, y)
    with pytest.raises(ValueError, match='missing="indicator"'):
        model.predict(X)


def test_a_polynomial_has_no_repeated_terms():
    model = linear.PolynomialRegression(2, missing="indicator").fit(X[:, :2], y)
    assert model.coef_names_ == ["x0", "x1", "x0 is missing", "x0^2", "x0 x1", "x1^2", "x1 x0 is missing"]


def test_ames_fits_as_it_is(read_table):
    table, prices = read_table("ames")
    with pytest.warns(UserWarning, match="smallest of its grid.*standardize=True"):
        linear.LassoCV(missing="indicator").fit(table, prices)
    model = linear.RidgeCV(missing="indicator", standardize=True).fit(table[:800], prices[:800])
    assert model.score(table[800:], prices[800:]) > 0.75
