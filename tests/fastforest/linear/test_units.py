"""A date's unit decides no fit, and no unit decides that of a model with no namesake in scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.base import clone, is_classifier

from fastforest import linear

DAYS, OTHER, NOISE = np.random.default_rng(0).normal(size=(3, 80))
DAYS = (100 * DAYS).round()
Y = np.exp(DAYS / 300 + OTHER / 3 + NOISE / 20)
OURS = [linear.LogisticElasticNet(), linear.LogisticElasticNetCV(8), linear.RBFRegression()]
OURS += [linear.PoissonElasticNet(), linear.PoissonElasticNetCV(8), linear.PolynomialRegression(2, 1.0)]
NAMESAKES = [linear.Ridge(), linear.RidgeCV(), linear.Lasso(0.01), linear.LassoCV(8), linear.BayesianRidge()]
pytestmark = pytest.mark.filterwarnings("ignore:.*smallest of its grid")


def answers(model, X):
    y = Y > 1 if is_classifier(model) else Y
    model = clone(model).fit(X, y)
    assert model.score(X, y) > 0.75
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("model", OURS, ids=repr)
def test_units_do_not_matter_by_default(model):
    X = np.c_[DAYS, OTHER]
    assert_allclose(answers(model, X * [1e7, 1e-6]), answers(model, X), atol=1e-5)


@pytest.mark.parametrize("model", OURS + NAMESAKES, ids=repr)
def test_the_unit_of_a_duration_never_matters(model):
    model = clone(model).set_params(standardize=False)
    tables = [pd.DataFrame({"t": pd.to_timedelta(DAYS, unit), "x": OTHER}) for unit in ("D", "ms")]
    assert_allclose(*(answers(model, table) for table in tables), atol=1e-5)


def test_a_date_is_standardised_and_other_columns_are_as_in_scikit_learn():
    dated = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D"), "x": 5 * OTHER})
    by_hand = np.c_[DAYS / DAYS.std(), 5 * OTHER]
    expected = linear_model.Lasso(0.05, tol=1e-12).fit(by_hand, Y).predict(by_hand)
    assert_allclose(linear.Lasso(0.05, tol=1e-12).fit(dated, Y).predict(dated), expected, atol=1e-7)
