import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut
from sklearn.preprocessing import PolynomialFeatures

from fastforest.linear import PolynomialRegression, RBFRegression, Ridge
from tests.fastforest.linear import oracles


@pytest.mark.parametrize("alpha", [0.0, 2.0])
@pytest.mark.parametrize("rows", [60, 10])
def test_polynomial_is_ridge_on_the_products(alpha, rows):
    X, y, weights = oracles.regression(rows, 3)
    terms = PolynomialFeatures(3, include_bias=False).fit(X)
    coef, intercept = oracles.ridge(terms.transform(X), y, alpha, weights)
    model = PolynomialRegression(3, alpha, standardize=False).fit(X, y, weights)
    assert model.coef_names_ == list(terms.get_feature_names_out())
    assert_allclose([*model.coef_, model.intercept_], [*coef, intercept], atol=1e-8)
    assert_allclose(model.predict(X + 1), terms.transform(X + 1) @ coef + intercept, atol=1e-7)


@pytest.mark.parametrize("start", [0, 2000])
def test_integer_powers_neither_overflow_nor_cancel(start):
    x = np.arange(75, dtype=np.int32)
    y, X = (x / 74) ** 10 - x / 74, start + x[:, None]
    assert_allclose(PolynomialRegression(10).fit(X, y).predict(X), y, atol=1e-10)


def test_degree_zero_is_the_mean_and_indicators_are_not_squared():
    frame = pd.DataFrame({"x": np.arange(6.0), "c": list("aabbab")})
    assert_allclose(PolynomialRegression(0).fit(frame, frame.x).predict(frame), 2.5)
    assert PolynomialRegression(2).fit(frame, frame.x).coef_names_ == [
        "x",
        "c=a",
        "c=b",
        "x^2",
        "x c=a",
        "x c=b",
    ]


@pytest.mark.parametrize("centers", [None, 5, np.eye(2)])
@pytest.mark.parametrize("alpha", [0.0, 0.1])
def test_rbf_is_ridge_on_the_bumps(centers, alpha):
    X, y, _ = oracles.regression(15, 2)
    model = RBFRegression(0.7, alpha, centers, standardize=False).fit(X, y)
    assert len(model.centers_) == (15 if centers is None else 5 if np.isscalar(centers) else 2)
    coef, intercept = oracles.ridge(rbf_kernel(X, model.centers_, gamma=0.7), y, alpha)
    assert_allclose(model.predict(X + 1), rbf_kernel(X + 1, model.centers_, gamma=0.7) @ coef + intercept)


def test_the_kernel_intercept_is_free():
    model = RBFRegression(1.0, 1.0).fit(np.arange(5)[:, None], np.full(5, 100))
    assert model.predict([[0], [2.5], [1e6]]).tolist() == [100, 100, 100]


@pytest.mark.parametrize("cv", ["loo", "refit"])
@pytest.mark.parametrize(
    ("model", "name", "values", "alphas"),
    [
        (PolynomialRegression(), "degree", [0, 1, 3], [0.0, 1.0]),
        (RBFRegression(), "gamma", [0.05, 2.0], [1e-4, 1.0]),
        (RBFRegression(), "gamma", [2.0], [0.0]),
        (RBFRegression(centers=np.eye(2)), "gamma", [0.3], [0.0, 1.0]),
    ],
)
def test_leave_one_out_equals_refitting(model, name, values, alphas, cv):
    X, y, _ = oracles.regression(16, 2)
    X[7] = X[3]
    model = clone(model).set_params(standardize=False)
    folds = cv if cv == "loo" else [(np.arange(16) != row, [row]) for row in range(16)]
    chosen = clone(model).set_params(**{name: values}, alpha=alphas, cv=folds).fit(X, y)
    expected = [
        [oracles.refitted_errors(clone(model).set_params(**{name: v}, alpha=a), X, y).mean() for a in alphas]
        for v in values
    ]
    assert_allclose(chosen.cv_mean_, expected, rtol=1e-6)
    row, column = np.unravel_index(np.argmin(expected), chosen.cv_mean_.shape)
    assert (getattr(chosen, f"{name}_"), chosen.alpha_) == (values[row], alphas[column])


def test_leave_one_out_holds_the_scales_of_all_rows_and_folds_learn_their_own():
    X, y, _ = oracles.regression(16, 2)
    terms, folds = PolynomialFeatures(2, include_bias=False).fit_transform(X), list(LeaveOneOut().split(X))
    for model, plain, table in [
        (PolynomialRegression(2, [1.0]), Ridge(1.0), terms),
        (RBFRegression(1.0, [0.1]), RBFRegression(1.0, 0.1, standardize=False), X),
    ]:
        held = oracles.refitted_errors(plain, table / table.std(axis=0), y).mean()
        assert model.set_params(cv="loo").fit(X, y).cv_mean_ == pytest.approx(held)
        learned = oracles.refitted_errors(plain.set_params(standardize=True), table, y).mean()
        assert model.set_params(cv=folds).fit(X, y).cv_mean_ == pytest.approx(learned)


def test_one_standard_error_prefers_the_lower_degree():
    x = np.linspace(-1, 1, 80)
    y = 3 * x**2 + np.random.default_rng(0).normal(0, 0.3, 80)
    assert PolynomialRegression(range(9, 0, -1), rule="1se").fit(x[:, None], y).degree_ == 2


def test_a_count_of_centres_handles_what_all_rows_cannot():
    X = np.random.default_rng(0).uniform(-2, 2, (300_000, 2))
    y = np.sin(X[:, 0]) * X[:, 1]
    with pytest.raises(ValueError, match=r"GB.*centers=500"):
        RBFRegression().fit(X, y)
    assert RBFRegression(0.5, centers=40).fit(X[:100_000], y[:100_000]).score(X, y) > 0.99
    with pytest.raises(ValueError, match="Lower the degree"):
        PolynomialRegression(10).fit(np.ones((5, 100)), y[:5])


def test_folds_that_run_at_once_count_toward_memory(monkeypatch):
    X, y, _ = oracles.regression(100, 2)
    monkeypatch.setattr("fastforest._plumbing.checks.usable_memory", lambda: 1e6)
    assert RBFRegression([0.1], n_jobs=1).fit(X, y).gamma_ == 0.1
    with pytest.raises(ValueError, match=r"5 folds at once.*n_jobs"):
        RBFRegression([0.1], n_jobs=8).fit(X, y)


@pytest.mark.parametrize("alpha", [1e-2, 1e-5])
def test_many_centres_give_ridge_on_the_kernel_matrix(alpha):
    X, y, weights = oracles.regression(400, 3)
    model = RBFRegression(alpha=alpha, standardize=False).fit(X, y, weights + 1)
    features = rbf_kernel(X, gamma=model.gamma_)
    expected = Ridge(alpha).fit(features, y, weights + 1)
    assert_allclose(model.predict(X), expected.predict(features), atol=1e-7)
    assert model.degrees_of_freedom_ == pytest.approx(expected.degrees_of_freedom_, rel=1e-4)
