"""Each class that shares a name with scikit-learn's takes all of its arguments, and has its attributes."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import KFold

from fastforest import linear
from tests.fastforest.linear import oracles

X, y, WEIGHTS = oracles.regression(60, 6)
WEIGHTS = WEIGHTS + 0.5
BOTH = np.c_[y, np.sin(y)]
TIGHT = {"tol": 1e-12, "max_iter": 100_000}
ROUTE = TIGHT | {"precompute": True, "copy_X": False, "selection": "random", "random_state": 3}
ALPHAS = [0.1, 3.0, 100.0, 1e4]
CASES = [
    ("LinearRegression", {"copy_X": False, "n_jobs": 2, "tol": 1e-9}, BOTH),
    ("LinearRegression", {"positive": True, "fit_intercept": False}, BOTH),
    ("Ridge", {"alpha": np.array([1.0, 50.0]), "solver": "svd", "random_state": 1}, BOTH),
    ("Ridge", {"alpha": 20, "positive": True, "solver": "lbfgs"} | TIGHT, y),
    ("RidgeCV", {"alphas": ALPHAS, "store_cv_results": True, "gcv_mode": "svd"}, y),
    ("RidgeCV", {"alphas": ALPHAS, "store_cv_results": True, "alpha_per_target": True}, BOTH),
    ("RidgeCV", {"alphas": ALPHAS, "store_cv_results": True, "scoring": "neg_mean_absolute_error"}, BOTH),
    ("RidgeCV", {"alphas": ALPHAS, "scoring": "r2", "alpha_per_target": True}, BOTH),
    ("RidgeCV", {"alphas": ALPHAS, "cv": KFold(3)}, y),
    ("RidgeCV", {"alphas": ALPHAS, "cv": KFold(3), "scoring": "explained_variance"}, BOTH),
    ("Lasso", {"alpha": 0.1, "positive": True, "warm_start": True} | ROUTE, y),
    ("ElasticNet", {"alpha": 0.1, "l1_ratio": 0.3} | ROUTE, BOTH),
    ("LassoCV", {"alphas": 7, "eps": 0.01, "positive": True, "n_jobs": 2} | ROUTE, y),
    ("ElasticNetCV", {"alphas": 5, "l1_ratio": [0.2, 0.9], "eps": 1e-4} | ROUTE, y),
    # scikit-learn counts the intercept's degree of freedom as one of the noise.
    ("BayesianRidge", {"fit_intercept": False, "compute_score": True, "alpha_init": 2.0} | TIGHT, y),
    (
        "BayesianRidge",
        {"fit_intercept": False, "alpha_1": 3, "alpha_2": 9, "lambda_1": 2, "lambda_2": 0.5} | TIGHT,
        y,
    ),
]
OF_THE_ROUTE = {"n_iter_", "dual_gap_", "solver_", "scores_"}


def test_the_cases_cover_every_shared_class():
    shared = {name for name in linear.__all__ if inspect.isclass(getattr(linear_model, name, None))}
    assert shared == {name for name, _, _ in CASES}


@pytest.mark.parametrize(("name", "options", "target"), CASES, ids=[name for name, _, _ in CASES])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.filterwarnings("ignore:.*smallest of its grid")
def test_every_argument_gives_the_same_fit(name, options, target, weights):
    peer = getattr(linear_model, name)(**options)
    ours = getattr(linear, name)(**peer.get_params()).fit(table := X.copy(), target, weights)
    assert np.array_equal(table, X)
    peer.fit(pd.DataFrame(X.copy()), target.copy(), weights)
    for attribute in re.findall(r"^\s*(\w+_) :", peer.__doc__, re.MULTILINE):
        if getattr(peer, attribute, None) is None or np.size(getattr(peer, attribute)) == 0:
            continue
        if attribute in ("rank_", "singular_") and ours.positive:
            continue
        found, expected = getattr(ours, attribute), getattr(peer, attribute)
        if (name, attribute) == ("BayesianRidge", "alpha_"):
            found = 1 / ours.noise_variance_
        if sparse.issparse(expected):
            found, expected = found.toarray(), expected.toarray()
        if attribute not in OF_THE_ROUTE:
            assert_allclose(found, expected, rtol=1e-5, atol=1e-7, err_msg=attribute)
    assert_allclose(ours.predict(X), peer.predict(X), rtol=1e-5, atol=1e-7)
    if options.get("compute_score"):
        assert ours.scores_[-1] == pytest.approx(peer.scores_[-1])


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"])
def test_the_path_method(name):
    ours, peer = (
        getattr(module, name).path(X, y, alphas=5, eps=0.01, **TIGHT) for module in (linear, linear_model)
    )
    if name == "Lasso":  # In scikit-learn it is the elastic net's.
        peer = linear_model.lasso_path(X, y, alphas=5, eps=0.01, **TIGHT)
    assert_allclose(ours[0], peer[0])
    assert_allclose(ours[1], peer[1], atol=1e-6)


def test_a_warm_start_gives_the_same_fit_sooner():
    wide, target, _ = oracles.regression(40, 300)
    cold = linear.Lasso(0.01).fit(wide, target)
    warm = linear.Lasso(0.0101, warm_start=True).fit(wide, target).set_params(alpha=0.01).fit(wide, target)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-7)
    assert warm.n_iter_ < cold.n_iter_
    assert_allclose(warm.fit(X, y).coef_, cold.fit(X, y).coef_)


@pytest.mark.parametrize(
    ("model", "target"),
    [(linear.Lasso(0.2), y), (linear.LogisticElasticNet(0.08, standardize=False), np.digitize(y, [4, 9]))],
)
def test_a_selector_gets_one_flag_for_each_column(model, target):
    frame = pd.DataFrame({"noise": 0.01 * X[:, 5], "band": np.array(list("abc"))[np.digitize(y, [4, 9])]})
    selector = SelectFromModel(model, importance_getter="feature_importances_").fit(frame, target)
    assert selector.get_feature_names_out().tolist() == ["band"]
    assert selector.transform(frame).shape == (60, 1)
    assert selector.estimator_.coef_.shape[-1] == 4


def test_coefficients_are_the_same_to_every_caller():
    model = linear.Ridge().fit(pd.DataFrame({"band": list("abcabc")}), np.arange(6))

    def _get_feature_importances():  # As scikit-learn's selectors name theirs.
        return model.coef_

    assert _get_feature_importances() is model.coef_
    assert not hasattr(linear.PolynomialRegression().fit(X, y), "feature_importances_")


@pytest.mark.parametrize("model", [linear.LogisticElasticNet(0.03), linear.LogisticElasticNetCV([0.03])])
@pytest.mark.parametrize(("getter", "unit"), [("auto", 1), ("feature_importances_", 1e9)])
def test_a_selector_keeps_every_column_that_a_logistic_lasso_uses(model, getter, unit):
    selector = SelectFromModel(model, importance_getter=getter).fit(X * unit, y > np.median(y))
    fitted = selector.estimator_
    effects = np.abs(fitted.coef_[0]) * X.std(axis=0)
    assert_allclose(fitted.feature_importances_, effects / effects.sum())
    assert selector.get_support().tolist() == (effects > 0).tolist() != (effects > effects.mean()).tolist()


@pytest.mark.parametrize("name", [name for name in linear.__all__ if hasattr(getattr(linear, name), "fit")])
def test_help_gives_each_parameter_and_its_default(name):
    kind = getattr(linear, name)
    for parameter, default in kind().get_params().items():
        shown = f'"{default}"' if isinstance(default, str) else repr(default)
        assert re.search(rf"^{parameter} : .*default={re.escape(shown)}\n    \S", kind.__doc__, re.M)


@pytest.mark.parametrize(
    "model",
    [
        linear.Ridge(solver="best"),
        linear.Ridge(random_state="x"),
        linear.Ridge(max_iter=0),
        linear.Ridge(alpha=[1, 2]),
        linear.Lasso(selection="all"),
        linear.Lasso(precompute="yes"),
        linear.Lasso(missing="mean"),
        linear.LassoCV(eps=0),
        linear.LinearRegression(copy_X=None),
        linear.RidgeCV(gcv_mode="qr"),
        linear.BayesianRidge(alpha_1=-1),
    ],
    ids=repr,
)
def test_a_bad_value_is_refused_by_its_name(model):
    with pytest.raises(ValueError, match=re.search(r"\((\w+)=", repr(model))[1]):
        model.fit(X, y)


def test_results_by_row_need_leave_one_out():
    with pytest.raises(ValueError, match="need leave-one-out"):
        linear.RidgeCV(cv=3, store_cv_results=True).fit(X, y)
