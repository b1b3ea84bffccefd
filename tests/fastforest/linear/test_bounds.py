import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

from fastforest.linear import ElasticNet, Lasso, LinearRegression, Ridge, lasso_path
from tests.fastforest.linear import oracles

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def limits(width):
    rng = np.random.default_rng(3)
    lower, upper = rng.choice([-np.inf, -0.1, 0.0], width), rng.choice([np.inf, 0.3, 0.0], width)
    lower[3], upper[3] = 0.2, 1.0
    return lower, upper


@FORMS
@pytest.mark.parametrize("shape", [(60, 8), (40, 600)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
def test_optimality_along_a_bounded_path(form, shape, l1_ratio):
    X, y, weights = oracles.regression(*shape, density=0.4)
    (lower, upper), factors = limits(shape[1]), np.r_[1, 0, 0, np.ones(shape[1] - 3)]
    options = {"bounds": (lower, upper), "penalty_factor": factors, "sample_weight": weights, "tol": 1e-12}
    path = lasso_path(form(X), y, 10 if l1_ratio else [1, 0.1], l1_ratio=l1_ratio, **options)
    for alpha, coef, intercept in zip(path.alphas, path.coefs.T, path.intercepts, strict=True):
        slopes = weights * (y - X @ coef - intercept) @ X / weights.sum()
        penalty = alpha * factors * l1_ratio, alpha * factors * (1 - l1_ratio)
        assert oracles.violations(coef, slopes, *penalty, lower, upper).max() < 1e-4 * alpha
        assert ((lower <= coef) & (coef <= upper)).all()


@FORMS
@pytest.mark.parametrize("alpha", [0.0, 5.0])
def test_bounded_least_squares_matches_scipy(form, alpha):
    X, y, _ = oracles.regression(60, 20, density=0.5)
    lower, upper = limits(20)
    upper[lower == upper] = 0.01
    stacked = np.vstack([X - X.mean(axis=0), alpha**0.5 * np.eye(20)]), np.r_[y - y.mean(), np.zeros(20)]
    expected = optimize.lsq_linear(*stacked, (lower, upper), method="bvls", tol=1e-14).x
    model = Ridge(alpha) if alpha else LinearRegression()
    assert_allclose(model.set_params(bounds=(lower, upper)).fit(form(X), y).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(50, 10), (20, 300)])
def test_non_negative_least_squares_on_dependent_columns(shape):
    X, y, _ = oracles.regression(*shape)
    X = np.c_[X, X[:, :3], -X[:, 1], np.ones(len(y))]
    model = LinearRegression(positive=True).fit(X, y)
    least = optimize.nnls(X - X.mean(axis=0), y - y.mean())[1]
    assert np.linalg.norm(model.predict(X) - y) == pytest.approx(least, abs=1e-7)
    assert model.coef_.min() == 0


def test_a_budget_within_bounds():
    X, y, _ = oracles.regression(60, 8)
    model = Lasso(budget=1.5, positive=True).fit(X, y)
    assert model.coef_.sum() == pytest.approx(1.5)
    assert_allclose(model.coef_, Lasso(model.alpha_, positive=True).fit(X, y).coef_, atol=1e-8)


@pytest.mark.parametrize(
    "bounds",
    [
        {"size": (None, 0.5), "town": (0, 0)},
        ({"town": 0}, pd.Series({"town": 0, "size": 0.5})),
        ([None, 0, -np.inf], [0.5, 0, None]),
    ],
)
def test_bounds_are_in_your_units_and_cover_a_category(bounds):
    X, y, _ = oracles.regression(60, 2)
    frame = pd.DataFrame({"size": X[:, 0], "town": np.where(y > y.mean(), "a", "b"), "age": X[:, 1]})
    coef = ElasticNet(0.01, bounds=bounds, standardize=True).fit(frame, y).coef_
    assert coef[:3].tolist() == [0.5, 0, 0] and coef[3] < 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Lasso(bounds=1), "must be a pair"),
        (Lasso(bounds=(1, 0)), "no value for column 'x0'"),
        (Lasso(bounds=(None, -1), positive=True), "bounds and positive leave no value"),
        (Lasso(bounds=(np.nan, 1)), "a number or None"),
        (Lasso(bounds=([0, 0], 1)), "2 values, but X has 3"),
        (Lasso(bounds={"x7": (0, 1)}), "not a column"),
        (Lasso(budget=1, bounds=(1, 2)), "allow zero"),
        (Ridge(budget=1, positive=True), "not both"),
    ],
)
def test_bad_bounds_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*oracles.regression(10, 3)[:2])
