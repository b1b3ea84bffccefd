import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastforest.linear import LinearRegression, PolynomialRegression, Ridge
from tests.fastforest.linear import oracles

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(data_dir, name):
    lines = (data_dir / "nist" / f"{name}.dat").read_text().splitlines()
    coefs, stderrs = np.array(
        [line.split()[1:] for line in lines[30:60] if re.match(r"\s+B\d", line)], float
    ).T
    table, intercept = np.loadtxt(lines[60:]), not name.startswith("NoInt")
    y, X, tolerance = table[:, 0], table[:, 1:], 1e-7
    if X.shape[1] == 1:
        degree = len(coefs) - intercept
        model = PolynomialRegression(degree, fit_intercept=intercept).fit(X, y)
        assert_allclose(np.r_[[model.intercept_][:intercept], model.coef_], coefs, rtol=tolerance)
        X = X ** np.arange(1, degree + 1)
    model = LinearRegression(fit_intercept=intercept).fit(X, y)
    assert model.rank_ == X.shape[1]
    assert_allclose(np.r_[[model.intercept_][:intercept], model.coef_], coefs, rtol=tolerance)
    found = np.r_[[model.intercept_stderr_][:intercept], model.coef_stderr_]
    assert_allclose(found, stderrs, rtol=1e-5, atol=1e-8)


def test_prostate_known_answers(read_table):
    X, y = read_table("prostate")
    train = X.pop("train") == 1
    X = (X - X.mean()) / X.std()
    plain, ridge = (model.fit(X[train], y[train]) for model in (LinearRegression(), Ridge(24)))
    errors = [np.mean((model.predict(X[~train]) - y[~train]) ** 2) for model in (plain, ridge)]
    assert_allclose([plain.intercept_, plain.coef_[0], errors[0]], [2.4649, 0.6795, 0.5213], atol=5e-5)
    assert_allclose([ridge.coef_[0], errors[1]], [0.4210, 0.4904], atol=5e-5)
    assert ridge.degrees_of_freedom_ == pytest.approx(5, abs=5e-4)


@FORMS
def test_collinear_columns_give_the_minimum_norm(form):
    a = np.arange(4.0)
    model = LinearRegression().fit(form(np.c_[a, a + 2]), 2 * a + 1)
    assert_allclose([*model.coef_, model.intercept_, model.rank_], [1, 1, -1, 1])
    assert_allclose(LinearRegression().fit(form(np.c_[a, 10 * a]), 2 * a + 1).coef_, [2 / 101, 20 / 101])


def test_a_copy_that_differs_by_the_rounding_of_its_offset_is_collinear():
    a = np.random.default_rng(0).normal(size=50)
    model = LinearRegression().fit(np.c_[a, a + 273.15], 2 * a)
    assert_allclose([*model.coef_, model.rank_], [1, 1, 1])


def test_a_tiny_column_does_not_disturb_the_minimum_norm():
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    assert_allclose(LinearRegression().fit(np.c_[a, b * 1e-12, a], 2 * a + b).coef_, [1, 1e12, 1])


@FORMS
def test_column_units_and_offsets(form):
    X = np.random.default_rng(0).normal(size=(100, 2)) * [1e7, 1]
    assert_allclose(LinearRegression().fit(form(X), 5 * X[:, 1]).coef_, [0, 5], atol=1e-12)
    model = LinearRegression().fit(form(4e9 + 200 * np.arange(4.0)[:, None]), np.arange(4))
    assert_allclose([model.coef_[0], model.intercept_], [0.005, -2e7], rtol=1e-12)


def test_float32_gives_the_float64_fit():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500_000))
    X, y = np.c_[a + 10, a + 0.01 * b].astype(np.float32), (a + noise).astype(np.float32)
    expected, _ = oracles.ridge(X.astype(float), y.astype(float), 0)
    assert_allclose(LinearRegression().fit(X, y).coef_, expected, rtol=1e-9)


@FORMS
def test_a_constant_column_gets_zero_and_a_tiny_one_is_kept(form):
    X, y, _ = oracles.regression(30, 3)
    weights = np.random.default_rng(1).random(30)
    coef, intercept = oracles.ridge(X, y, 0, weights)
    model = LinearRegression().fit(form(np.c_[np.ones(30), X * [1, 1e-12, 1]]), y, weights)
    assert model.coef_[0] == 0
    assert_allclose([*model.coef_[1:], model.intercept_], [*coef * [1, 1e12, 1], intercept])


def test_standard_errors_count_weights_as_repeats():
    X, y, weights = oracles.regression(30, 3)
    repeated = LinearRegression().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(LinearRegression().fit(X, y, weights).coef_stderr_, repeated.coef_stderr_)
    assert np.isnan(LinearRegression().fit(X[:4], y[:4]).coef_stderr_).all()
