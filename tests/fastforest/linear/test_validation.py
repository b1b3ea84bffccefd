import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from fastforest.linear import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    RBFRegression,
    Ridge,
    RidgeCV,
)
from fastforest.linear._least_squares.blas import one_blas_thread
from tests.fastforest.linear import oracles

X, y, WEIGHTS = oracles.regression(40, 6)
ALPHAS = [0.1, 2.0, 0.01]


@pytest.mark.parametrize(
    ("chooser", "single"),
    [(RidgeCV(), Ridge), (LassoCV(tol=1e-13), Lasso), (ElasticNetCV(tol=1e-13), ElasticNet)],
)
def test_scaling_is_learned_inside_each_fold(chooser, single):
    model = clone(chooser).set_params(alphas=ALPHAS, cv=4, standardize=True, random_state=3).fit(X, y)
    pipelines = [make_pipeline(StandardScaler(), single(alpha)) for alpha in ALPHAS]
    folds = {"cv": KFold(4, shuffle=True, random_state=3), "scoring": "neg_mean_squared_error"}
    errors = -np.array([cross_val_score(pipeline, X, y, **folds) for pipeline in pipelines])
    assert_allclose([model.cv_mean_, model.cv_stderr_], [errors.mean(1), stats.sem(errors, 1)], rtol=1e-5)
    assert_allclose(model.predict(X), pipelines[errors.mean(1).argmin()].fit(X, y).predict(X))


def test_one_validation_set_takes_its_standard_error_from_its_rows():
    model = RidgeCV([2.0], cv=[(range(30), range(30, 40))]).fit(X, y)
    errors = (Ridge(2).fit(X[:30], y[:30]).predict(X) - y) ** 2
    found = [model.cv_mean_[0], model.cv_stderr_[0], model.train_mean_[0]]
    assert_allclose(found, [errors[30:].mean(), stats.sem(errors[30:]), errors[:30].mean()])


def test_the_lasso_leaves_one_out():
    model = LassoCV([0.1], cv="loo", tol=1e-13).fit(X, y, WEIGHTS)
    expected = np.average(oracles.refitted_errors(Lasso(0.1), X, y, WEIGHTS), weights=WEIGHTS)
    assert model.cv_mean_[0] == pytest.approx(expected)


def test_leave_one_out_leaves_out_whole_groups():
    groups = np.arange(40) % 5
    expected = RidgeCV(ALPHAS, cv=LeaveOneGroupOut()).fit(X, y, groups=groups).cv_mean_
    assert_allclose(RidgeCV(ALPHAS).fit(X, y, groups=groups.astype(str)).cv_mean_, expected)


def test_the_ratio_is_chosen_before_the_rule_applies():
    model = ElasticNetCV(20, l1_ratio=[0.1, 1.0], rule="1se").fit(X, y)
    assert model.cv_mean_.shape == model.alphas_.shape == (2, 20)
    assert model.l1_ratio_ == 1
    assert model.alpha_ == LassoCV(20, rule="1se").fit(X, y).alpha_ > LassoCV(20).fit(X, y).alpha_


@pytest.mark.parametrize("model", [LassoCV(10), RidgeCV(cv=5), RBFRegression([0.001, 0.01], centers=30)])
def test_any_number_of_jobs_gives_the_same_bits(model):
    X, y, _ = oracles.regression(600, 100)
    fits = [clone(model).set_params(n_jobs=jobs).fit(X, y) for jobs in (1, 2, 7)]
    assert len({fit.cv_mean_.tobytes() + fit.coef_.tobytes() for fit in fits}) == 1


def test_leave_one_out_warns_before_many_refits(monkeypatch):
    monkeypatch.setattr("fastforest.linear._validation.folds.MANY_REFITS", 10)
    with pytest.warns(UserWarning, match="refits 40 times"):
        LassoCV([0.1], cv="loo").fit(X, y)


def test_blas_gets_its_threads_back_after_fits_that_overlap():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = threads()
        one_blas_thread.__enter__()  # As another thread's fit would, which then ends first.
        with one_blas_thread:
            one_blas_thread.__exit__()
            assert threads() == {1}
        assert threads() == before


def test_the_end_of_the_grid_warns_only_if_the_error_still_falls(recwarn):
    LassoCV().fit(*oracles.regression(2000, 3)[:2])
    assert not recwarn
    with pytest.warns(UserWarning, match="Lower eps"):
        LassoCV(eps=0.2).fit(X, y)
