import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastforest.linear import ElasticNet, Lasso, LinearRegression, Ridge, lasso_path
from tests.fastforest.linear import oracles

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
# Between them: the whole Gram matrix, a growing one, dense columns and sparse columns.
SHAPES = pytest.mark.parametrize("shape", [(60, 8), (40, 600)])
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


@SHAPES
@FORMS
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.01, 0.0])
@pytest.mark.parametrize("intercept", [True, False])
def test_optimality_with_weights_and_penalty_factors(shape, form, l1_ratio, intercept):
    X, y, weights = oracles.regression(*shape, density=0.4)
    factors = np.random.default_rng(1).uniform(0.5, 2, shape[1])
    factors[[1, 5]] = 0
    model = ElasticNet(0.05, l1_ratio, penalty_factor=factors, fit_intercept=intercept, tol=1e-12)
    model.fit(form(X), y, weights)
    assert oracles.optimality_error(model, X, y, weights, l1_ratio, factors) < 1e-4


@SHAPES
@FORMS
def test_the_path_matches_scikit_learn(shape, form):
    X, y, _ = oracles.regression(*shape, density=0.4)
    path = lasso_path(form(X), y, 20, tol=1e-10)
    assert not path.coefs[:, 0].any() and path.coefs[:, 1].any()
    for i in (3, 10):
        peer = linear_model.Lasso(path.alphas[i], tol=1e-13, max_iter=10**6).fit(X, y)
        assert_allclose([*path.coefs[:, i], path.intercepts[i]], [*peer.coef_, peer.intercept_], atol=1e-6)
        assert np.array_equal(path.coefs[:, i] == 0, peer.coef_ == 0)
    order = [10, 3, 19, 3]
    assert_allclose(
        lasso_path(form(X), y, path.alphas[order], tol=1e-10).coefs, path.coefs[:, order], atol=1e-5
    )


def test_diabetes_known_path(read_table):
    X, y = read_table("diabetes")
    X = X - X.mean()
    path = lasso_path(X / np.sqrt((X**2).sum()), y, [*np.geomspace(2.2, 1e-3, 1000), 0])
    used = dict(zip(path.feature_names, path.coefs != 0, strict=True))
    assert " ".join(sorted(used, key=lambda name: used[name].argmax())) == "BMI S5 BP S3 SEX S6 S1 S4 S2 AGE"
    assert np.count_nonzero(np.diff(used["S3"])) == 3
    assert np.abs(path.coefs[:, -1]).sum() == pytest.approx(3459.98, abs=0.005)


@pytest.mark.parametrize("seed", range(5))
def test_a_tiny_alpha_is_optimal_relative_to_itself(seed):
    X, y, _ = oracles.regression(20, 40, seed)
    model = Lasso(1e-6 * lasso_path(X, y, 1).alphas[0]).fit(X, y)
    assert oracles.optimality_error(model, X, y) < 1e-5
    assert np.count_nonzero(model.coef_) < 20


def test_stopping_early_warns_and_the_gap_bounds_the_loss():
    X, y, _ = oracles.regression(40, 600)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        rough = Lasso(0.01, max_iter=2).fit(X, y)
    exact = Lasso(0.01).fit(X, y)
    losses = [np.mean((m.predict(X) - y) ** 2) / 2 + 0.01 * np.abs(m.coef_).sum() for m in (rough, exact)]
    assert 0 < losses[0] - losses[1] <= rough.dual_gap_
    assert exact.dual_gap_ <= 1e-7 * losses[1]


@SHAPES
@FORMS
def test_a_budget_is_met_by_the_matching_penalty(shape, form):
    X, y, _ = oracles.regression(*shape)
    model = Lasso(budget=2).fit(form(X), y)
    assert np.abs(model.coef_).sum() == pytest.approx(2, rel=1e-5)
    assert oracles.optimality_error(model, X, y) < 1e-4
    assert not Lasso(budget=0).fit(form(X), y).coef_.any()
    assert_allclose(Lasso(budget=1e4).fit(form(X), y).predict(X), LinearRegression().fit(X, y).predict(X))


def test_each_target_is_fitted_alone():
    X, y, _ = oracles.regression(30, 5)
    both = Lasso(0.1).fit(X, np.c_[y, y**2])
    assert_allclose(both.coef_, [Lasso(0.1).fit(X, each).coef_ for each in (y, y**2)])
    assert_allclose(lasso_path(X, np.c_[y, y**2], [0.1], tol=1e-13).coefs[..., 0], both.coef_, atol=1e-6)


def test_free_columns_that_explain_everything():
    X, _, _ = oracles.regression(30, 4)
    model = Lasso(0.1, penalty_factor=[0, 0, 1, 1]).fit(X, X[:, 0] - 0.3 * X[:, 1])
    assert_allclose(model.coef_, [1, -0.3, 0, 0])


@pytest.mark.parametrize("model", [Lasso(1e-4), Ridge(), LinearRegression()])
def test_sparse_input_stays_sparse(model):
    X = sparse.random_array((30_000, 3_000), density=5e-4, rng=np.random.default_rng(0), format="csr")
    y = X @ np.ones(3_000) + 5
    model.fit(X[:300, :300], y[:300])  # Compiling takes memory too.
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # Dense, it would take 720 MB.
    assert model.score(X, y) > 0.3


def test_a_budget_equal_to_the_least_squares_norm():
    X = np.random.default_rng(0).normal(size=(30, 4))
    assert_allclose(Lasso(budget=1).fit(X, X[:, 0]).coef_, [1, 0, 0, 0], atol=1e-12)


@SHAPES
@FORMS
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"standardize": True}, {"weighted": True}])
def test_the_path_refuses_gaps_by_name(shape, form, value, options):
    X, y, _ = oracles.regression(*shape)
    X[0, 2] = value
    with pytest.raises(ValueError, match=r"'x2' has (NaN|infinity).* row 0"):
        lasso_path(form(X), y, **({"sample_weight": np.arange(len(y))} if "weighted" in options else options))
