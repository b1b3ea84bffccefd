import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from threadpoolctl import threadpool_limits

from fastforest.linear import (
    BayesianRidge,
    LinearRegression,
    Ridge,
    RidgeCV,
    ridge_path,
)
from tests.fastforest.linear import oracles

SHAPES = pytest.mark.parametrize("shape", [(40, 6), (12, 12), (12, 30)])
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])


@SHAPES
@FORMS
@pytest.mark.parametrize("intercept", [True, False])
def test_the_path_matches_the_oracle_for_each_target(shape, form, intercept):
    X, y, weights = oracles.regression(*shape, density=0.6)
    Y, alphas = np.c_[y, y**2], [3.0, 0.0, 100.0]
    path = ridge_path(form(X), Y, alphas, sample_weight=weights, fit_intercept=intercept)
    for i, alpha in enumerate(alphas):
        model = Ridge(alpha, fit_intercept=intercept).fit(form(X), Y, weights)
        for target in range(2):
            expected = np.append(*oracles.ridge(X, Y[:, target], alpha, weights, intercept))
            assert_allclose(
                np.append(path.coefs[target, :, i], path.intercepts[target, i]), expected, atol=1e-8
            )
            assert_allclose(np.append(model.coef_[target], model.intercept_[target]), expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(40, 30), (8, 12)])
def test_columns_of_any_scale_match_exact_arithmetic(shape):
    X, y, _ = oracles.regression(*shape)
    X = np.round(X * 16) * 2.0 ** np.random.default_rng(0).integers(-30, 30, shape[1])
    assert_allclose(Ridge(0.5).fit(X, y).coef_, oracles.exact_ridge(X, y, 0.5), rtol=1e-8)


@SHAPES
def test_conjugate_gradients_match_the_decomposition(shape, monkeypatch):
    X, y, weights = oracles.regression(*shape, density=0.5)
    monkeypatch.setattr("fastforest.linear._least_squares.ridge.MAX_SPARSE_SIDE", 2)
    for model in LinearRegression(), Ridge(2, standardize=True), Ridge(budget=0.3), RidgeCV([1, 9], cv=3):
        expected = model.fit(X, y, weights).coef_
        assert_allclose(model.fit(sparse.csr_array(X), y, weights).coef_, expected, atol=1e-7)
    assert model.degrees_of_freedom_ is None


def test_the_intercept_is_not_penalised():
    model = Ridge(2).fit([[-1], [0], [1]], [48, 50, 52])
    assert_allclose([model.coef_[0], model.intercept_], [1, 50])


@SHAPES
def test_a_budget_is_met_by_the_matching_penalty(shape):
    X, y, _ = oracles.regression(*shape)
    model = Ridge(budget=0.2).fit(X, y)
    assert model.coef_ @ model.coef_ == pytest.approx(0.2, rel=1e-12)
    assert_allclose(model.coef_, oracles.ridge(X, y, model.alpha_)[0])
    assert Ridge(budget=1e9).fit(X, y).alpha_ == 0
    assert not Ridge(budget=0).fit(X, y).coef_.any()


@pytest.mark.parametrize("shape", [(5, 12), (25, 4), (9, 8)])
@FORMS
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}])
def test_leave_one_out_equals_refitting(shape, form, options):
    X, y, weights = oracles.regression(*shape)
    X[1:, 3], Y, alphas = 0, np.c_[y, y**2], [1.0, 0.0, 1e-7, 30.0]  # Row 0 has a column to itself.
    weights = weights + 0.5
    expected = [
        np.average(oracles.refitted_errors(Ridge(alpha, **options), X, Y, weights), weights=weights)
        for alpha in alphas
    ]
    assert_allclose(RidgeCV(alphas, **options).fit(form(X), Y, weights).cv_mean_, expected, rtol=1e-6)


def test_leave_one_out_holds_the_scales_of_all_rows():
    X, y, _ = oracles.regression(25, 4)
    expected = oracles.refitted_errors(Ridge(3), X / X.std(axis=0), y).mean()
    assert RidgeCV([3], standardize=True).fit(X, y).cv_mean_[0] == pytest.approx(expected)


def test_leave_one_out_by_hand():
    assert RidgeCV([0]).fit([[0], [1], [2]], [0, 1, 4]).cv_mean_[0] == pytest.approx(3)
    X, y, _ = oracles.regression(5, 12)
    model, errors = RidgeCV([1]).fit(X, y), oracles.refitted_errors(Ridge(1), X, y)
    assert_allclose([model.cv_mean_[0], model.cv_stderr_[0]], [errors.mean(), stats.sem(errors)])
    assert model.train_mean_[0] == pytest.approx(np.mean((model.predict(X) - y) ** 2))


@SHAPES
@FORMS
def test_the_posterior_matches_the_textbook(shape, form):
    X, y, _ = oracles.regression(*shape)
    model = BayesianRidge(noise_variance=3, prior_variance=0.5).fit(form(X), y)
    assert_allclose(model.coef_, Ridge(6).fit(X, y).coef_)
    with_ones = np.c_[X, np.ones(len(y))]
    joint = np.linalg.inv(with_ones.T @ with_ones / 3 + np.diag([2] * shape[1] + [0]))
    assert_allclose(model.sigma_, joint[:-1, :-1], atol=1e-12)
    new = np.c_[X[::-1, ::-1], np.ones(len(y))]
    spread = model.predict(form(new[:, :-1]), return_std=True)[1]
    assert_allclose(spread**2, 3 + np.einsum("ij,jk,ik->i", new, joint, new))


@pytest.mark.parametrize("given", [{}, {"noise_variance": 2.0}, {"prior_variance": 0.1}])
def test_free_variances_maximise_the_evidence(given):
    X, y, _ = oracles.regression(30, 8)
    contrasts = np.linalg.svd(np.ones((1, 30)))[2][1:]
    inputs, targets = contrasts @ X, contrasts @ y

    def evidence(noise_variance, prior_variance):
        covariance = noise_variance * np.eye(29) + prior_variance * inputs @ inputs.T
        return stats.multivariate_normal(cov=covariance).logpdf(targets)

    model = BayesianRidge(**given).fit(X, y)
    found = {"noise_variance": model.noise_variance_, "prior_variance": model.prior_variance_}
    assert found | given == found
    assert model.log_evidence_ == pytest.approx(evidence(**found))
    for name in found.keys() - given.keys():
        assert all(
            evidence(**found | {name: found[name] * step}) < evidence(**found) for step in (0.999, 1.001)
        )


def test_the_predictive_spread_is_smallest_at_the_mean():
    x = np.arange(80.0, 101)[:, None]
    _, spread = BayesianRidge().fit(x, x[:, 0] + np.sin(x[:, 0])).predict(x, return_std=True)
    assert x[spread.argmin()] == 90


@FORMS
@pytest.mark.parametrize("outlier", [1e4, 9_999_999, 999_999_999])
@pytest.mark.parametrize("on_the_line", [False, True])
def test_leave_one_out_with_a_far_outlier(form, outlier, on_the_line):
    X, y, _ = oracles.regression(30, 4)
    X[1:, 3], X[5, 0], alphas = 0, outlier, [0.0, 1.0, 1e4]  # Row 0 has a column to itself.
    y[5] += on_the_line * 2 * outlier
    errors = [oracles.refitted_errors(Ridge(alpha), X, y) for alpha in alphas]
    model = RidgeCV(alphas).fit(form(X), y)
    assert_allclose([model.cv_mean_, model.cv_stderr_], [np.mean(errors, 1), stats.sem(errors, 1)], rtol=1e-5)


def test_leave_one_out_with_one_heavy_row():
    X, y, _ = oracles.regression(30, 4)
    weights = np.r_[1e9, np.ones(29)]
    expected = np.average(oracles.refitted_errors(Ridge(), X, y, weights), weights=weights)
    assert RidgeCV([1]).fit(X, y, weights).cv_mean_[0] == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ValueError, match="too uneven"):
        RidgeCV().fit(X, y, weights**2)


@pytest.mark.parametrize("weight", [1e-200, 1e200])
def test_only_ratios_of_weights_matter_to_a_budget_or_a_choice(weight):
    X, y, _ = oracles.regression(30, 4)
    for model in Ridge(budget=1), RidgeCV():
        assert_allclose(model.fit(X, y).coef_, model.fit(X, y, np.full(30, weight)).coef_)
    assert_allclose(model.cv_stderr_, RidgeCV().fit(X, y).cv_stderr_)


def test_blocks_of_rows_add_up_to_the_same_bits_on_any_threads(monkeypatch):
    X, y, _ = oracles.regression(500, 4)
    whole, found = RidgeCV().fit(X, y), set()
    monkeypatch.setattr("fastforest.linear._least_squares.problem.BLOCK_CELLS", 64)
    for threads in 1, 2, 7:
        with threadpool_limits(threads):
            model = RidgeCV().fit(X, y)
        found.add(model.cv_mean_.tobytes() + model.coef_.tobytes())
    assert len(found) == 1
    for name in "coef_", "cv_mean_", "cv_stderr_", "train_mean_":
        assert_allclose(getattr(model, name), getattr(whole, name))
