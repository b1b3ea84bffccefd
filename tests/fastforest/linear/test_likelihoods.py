import shutil
import subprocess
import threading
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_val_score

from fastforest import linear
from fastforest.linear import LogisticElasticNet, LogisticElasticNetCV, PoissonElasticNet, PoissonElasticNetCV
from fastforest.linear._descent import glm
from tests.fastforest.linear import oracles

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
FAMILIES = pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def path_of(family):
    return partial(linear.poisson_path if family == "poisson" else linear.logistic_path, standardize=False)


def model_of(family):
    return partial(PoissonElasticNet if family == "poisson" else LogisticElasticNet, standardize=False)


@FAMILIES
@FORMS
# Between them: a Gram matrix made anew, one that is kept and corrected, and descent on the columns.
@pytest.mark.parametrize("shape", [(80, 8), (3000, 14), (40, 300)])
@pytest.mark.parametrize(("l1_ratio", "intercept"), [(1.0, True), (0.3, False), (0.0, True)])
def test_optimality_along_the_path(family, form, shape, l1_ratio, intercept):
    X, y, weights = oracles.likelihood_case(family, *shape, density=0.5)
    rng = np.random.default_rng(2)
    factors, lower, upper = (
        rng.uniform(0.5, 2, shape[1]),
        np.full(shape[1], -np.inf),
        np.full(shape[1], np.inf),
    )
    factors[[4, 5]] = 0
    upper[0], lower[1], lower[5], lower[6] = 0.05, 0.0, 0.0, 0.01
    offset = {"offset": rng.normal(size=len(y)) / 3} if family == "poisson" else {}
    options = {"penalty_factor": factors, "bounds": (lower, upper), "fit_intercept": intercept, "tol": 1e-9}
    alphas = 25 if l1_ratio else np.geomspace(10, 0.01, 8)
    path = path_of(family)(form(X), y, alphas, l1_ratio=l1_ratio, sample_weight=weights, **options, **offset)
    shares = weights / weights.sum()
    for i, alpha in enumerate(path.alphas):
        coef = np.atleast_2d(path.coefs[..., i])
        scores = X @ coef.T + path.intercepts[..., i] + np.reshape(offset.get("offset", 0), (-1, 1))
        residuals = shares[:, None] * oracles.likelihood_terms(family, scores, y)[1]
        penalty = alpha * factors * l1_ratio, alpha * factors * (1 - l1_ratio)
        assert oracles.violations(coef, residuals.T @ X, *penalty, lower, upper).max() < 1e-3 * alpha**0.5
        assert np.abs(residuals.sum(axis=0) if intercept else path.intercepts).max() < 1e-6
        assert ((lower <= coef) & (coef <= upper)).all()


@FAMILIES
def test_the_path_starts_where_the_first_column_enters(family):
    X, y, _ = oracles.likelihood_case(family, 60, 100)
    path = path_of(family)(X, y, 2, eps=0.999)
    assert not path.coefs[..., 0].any() and path.coefs[..., 1].any()
    alphas = path.alphas[0] * np.array([0.1, 2, 0.5, 0.1])
    singles = [np.squeeze(model_of(family)(alpha).fit(X, y).coef_) for alpha in alphas]
    assert_allclose(path_of(family)(X, y, alphas, tol=1e-10).coefs, np.stack(singles, -1), atol=1e-6)


@FAMILIES
@FORMS
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("max_iter", [1, 2, 3])
def test_the_gap_bounds_the_distance_from_the_optimum(family, form, l1_ratio, max_iter):
    X, y, _ = oracles.likelihood_case(family, 60, 30, density=0.5)
    factors, alphas = np.r_[0, np.ones(29)], np.geomspace(0.3, 0.02, 6)

    def objectives(path):
        found = []
        for i, alpha in enumerate(alphas):
            coef = np.atleast_2d(path.coefs[..., i])
            loss = oracles.likelihood_terms(family, X @ coef.T + path.intercepts[..., i], y)[0].mean()
            found.append(
                loss + alpha * (factors * (l1_ratio * abs(coef) + (1 - l1_ratio) * coef**2 / 2)).sum()
            )
        return np.array(found)

    options = {"l1_ratio": l1_ratio, "penalty_factor": factors}
    with warnings.catch_warnings(action="ignore"):
        rough = path_of(family)(form(X), y, alphas, max_iter=max_iter, **options)
    exact = path_of(family)(X, y, alphas, tol=1e-12, **options)
    assert (objectives(rough) - objectives(exact) <= rough.dual_gaps + 1e-14).all()
    assert exact.dual_gaps.max() < 1e-11


def test_stopping_early_warns():
    X, y, _ = oracles.likelihood_case("binomial", 60, 30)
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        linear.logistic_path(X, y, 5, max_iter=1)


@pytest.mark.parametrize(("family", "l1_ratio"), [("binomial", 1.0), ("multinomial", 0.5), ("poisson", 0.9)])
def test_coefficients_match_glmnet(family, l1_ratio, tmp_path):
    installed = ["Rscript", "-e", "quit(status = !nzchar(system.file(package = 'glmnet')))"]
    if not shutil.which("Rscript") or subprocess.run(installed).returncode:
        pytest.skip("R with glmnet is not installed.")
    X, y, weights = oracles.likelihood_case(family, 200, 10)
    factors = np.r_[0.5, 1.5, np.ones(8)]  # glmnet rescales them to a mean of 1.
    lower, upper = np.r_[-np.inf, -0.05, np.full(8, -np.inf)], np.r_[0.1, np.full(9, np.inf)]
    offset = np.sin(np.arange(200)) / 3
    options = {"penalty_factor": factors, "bounds": (lower, upper), "standardize": True, "tol": 1e-12}
    options |= {"offset": offset} if family == "poisson" else {}
    path = path_of(family)(X, y, 12, eps=0.01, l1_ratio=l1_ratio, sample_weight=weights, **options)
    parts = {"X": X, "y": y, "weights": weights, "offset": offset, "alphas": path.alphas}
    for name, values in (parts | {"columns": np.c_[factors, lower, upper]}).items():
        np.savetxt(tmp_path / name, values, delimiter=",")
    command = ["Rscript", Path(__file__).with_name("glmnet.R"), tmp_path, family, str(l1_ratio)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert_allclose(path.coefs, np.array(printed.split(), float).reshape(path.coefs.shape), atol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.02, 1.0), (0.02, 0.5), (0.02, 0.0), (0.0, 0.0)])
def test_logistic_regression_matches_scikit_learn(family, alpha, l1_ratio):
    X, y, _ = oracles.likelihood_case(family, 90, 4)
    X, labels = (X - X.mean(axis=0)) / X.std(axis=0), np.array(["b", "a", "c"])[y]
    options = {"l1_ratio": l1_ratio, "class_weight": "balanced"}
    model = LogisticElasticNet(alpha, standardize=False, **options).fit(X, labels)
    solver = "saga" if l1_ratio else "newton-cg"
    strength = 1 / (90 * alpha) if alpha else np.inf
    peer = linear_model.LogisticRegression(C=strength, solver=solver, tol=1e-11, max_iter=10**5, **options)
    peer.fit(X, labels)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-6)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(model, method)(X), getattr(peer, method)(X), atol=1e-5)
    assert np.array_equal(model.predict(X), peer.predict(X))


@FORMS
@pytest.mark.parametrize("alpha", [0.0, 0.3])
def test_poisson_regression_matches_scikit_learn(form, alpha):
    X, y, _ = oracles.likelihood_case("poisson", 90, 4, density=0.5)
    exposure = np.linspace(0.5, 3, 90)
    model = PoissonElasticNet(alpha * exposure.mean(), 0.0, standardize=False).fit(
        form(X), y, offset=np.log(exposure)
    )
    peer = linear_model.PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-12)
    peer.fit(X, y / exposure, exposure)
    assert_allclose([*model.coef_, model.intercept_], [*peer.coef_, peer.intercept_], atol=1e-8)
    assert_allclose(model.predict(X, offset=np.log(exposure)), exposure * peer.predict(X))
    assert model.score(X, y) == pytest.approx(peer.score(X, y))


@FAMILIES
@FORMS
def test_units_and_offsets_of_columns_do_not_matter_when_standardised(family, form):
    X, y, _ = oracles.likelihood_case(family, 100, 5)
    model = model_of(family)(standardize=True)
    scales = np.array([1e-8, 1, 1e8, 1, 1])
    moved = np.c_[X * scales + [0, 1e6, 0, 0, 0], np.full(100, 0.1)]
    assert_allclose(
        clone(model).fit(form(moved), y).coef_[..., :5] * scales, model.fit(X, y).coef_, atol=1e-7
    )


@FAMILIES
def test_collinear_columns_without_a_penalty(family):
    X, y, _ = oracles.likelihood_case(family, 200, 3)
    model, twice = model_of(family)(0.0), np.c_[X, X[:, 0] - X[:, 1], np.ones(200)]
    assert_allclose(clone(model).fit(twice, y)._scores(twice), model.fit(X, y)._scores(X), atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes(n_classes):
    X = np.c_[np.arange(30.0), np.sin(np.arange(30))]
    y = np.arange(30) * n_classes // 30
    for alpha in (1e-2, 1e-7):
        assert LogisticElasticNet(alpha).fit(X, y).score(X, y) == 1
    for model in (LogisticElasticNet(0), LogisticElasticNet(penalty_factor=[0, 1])):
        with pytest.warns(ConvergenceWarning, match="separate the classes"):
            model.fit(X, y)
        assert np.isfinite(model.coef_).all() and model.score(X, y) == 1


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_one_level_that_is_all_zeros_has_no_maximum(family):
    X, y, _ = oracles.likelihood_case(family, 100, 3)
    level = (y == 0) & (np.arange(100) < 50)
    with pytest.warns(ConvergenceWarning, match="no maximum"):
        model_of(family)(0).fit(np.c_[X, level], y)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_counts_of_any_size(scale):
    X, y, _ = oracles.likelihood_case("poisson", 100, 5)
    assert_allclose(
        PoissonElasticNet(0.1 * scale).fit(X, y * scale).coef_, PoissonElasticNet(0.1).fit(X, y).coef_
    )


@FAMILIES
def test_a_warm_start_gives_the_same_fit_sooner(family):
    X, y, _ = oracles.likelihood_case(family, 100, 20)
    cold = model_of(family)(0.01).fit(X, y)
    warm = model_of(family)(0.011, warm_start=True).fit(X, y).set_params(alpha=0.01).fit(X, y)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-8)
    assert warm.n_iter_ < cold.n_iter_
    assert_allclose(warm.fit(1e3 * X, y).coef_, cold.fit(1e3 * X, y).coef_, atol=1e-8)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc_ovr", "neg_brier_score"])
def test_cross_validation_equals_refitting(family, scoring):
    X, y, _ = oracles.likelihood_case(family, 90, 6)
    labels, alphas = np.array(["b", "a", "c"])[y], [0.01, 0.1, 0.03]
    if scoring == "neg_brier_score":
        labels = y  # With text, that scorer needs to be told the positive class.
    model = LogisticElasticNetCV(alphas, cv=3, scoring=scoring, standardize=True, tol=1e-10).fit(X, labels)
    folds = {"cv": StratifiedKFold(3, shuffle=True, random_state=0), "scoring": scoring or "neg_log_loss"}
    singles = [LogisticElasticNet(alpha, standardize=True) for alpha in alphas]
    scores = np.array([cross_val_score(single, X, labels, **folds) for single in singles])
    assert_allclose(model.loss_path_, -scores, rtol=1e-6)
    assert model.best_score_ == pytest.approx(scores.mean(axis=1).max())
    assert_allclose(model.coef_, singles[alphas.index(model.alpha_)].fit(X, labels).coef_, atol=1e-6)


@pytest.mark.parametrize("scoring", [None, "neg_mean_poisson_deviance"])
def test_offsets_follow_their_rows_into_folds(scoring):
    X, y, weights = oracles.likelihood_case("poisson", 90, 6)
    offset = np.cos(np.arange(90))
    model = PoissonElasticNetCV([0.1], cv=KFold(3), scoring=scoring, tol=1e-10).fit(
        X, y, weights, offset=offset
    )
    errors = []
    for train, test in KFold(3).split(X):
        single = PoissonElasticNet(0.1).fit(X[train], y[train], weights[train], offset[train])
        predictions = single.predict(X[test], offset[test])
        errors.append(mean_poisson_deviance(y[test], predictions, sample_weight=weights[test]))
    assert_allclose(model.loss_path_[0], errors, rtol=1e-6)


def test_a_scorer_sees_all_rows_of_leave_one_out_at_once():
    X, y, _ = oracles.likelihood_case("binomial", 24, 3)
    model = LogisticElasticNetCV([0.02], cv="loo", scoring="neg_log_loss").fit(X, y)
    assert_allclose(model.cv_mean_, clone(model).set_params(scoring=None).fit(X, y).cv_mean_)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_that_a_fold_lacks(family):
    X, y, _ = oracles.likelihood_case(family, 60, 3)
    y[y == 1], y[0] = 0, 1
    model = LogisticElasticNetCV([0.1, 0.01]).fit(X, y)
    assert np.isfinite(model.cv_mean_).all()
    assert_allclose(model.predict_proba(X).mean(axis=0), np.bincount(y) / 60)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scorers_take_a_class_of_two_rows(n_classes):
    X, y, _ = oracles.likelihood_case("binomial", 60, 3)
    y = np.r_[[n_classes - 1] * 2, y[2:] * (n_classes - 2)]
    model, folds = LogisticElasticNetCV([0.05]), StratifiedKFold(5, shuffle=True, random_state=0)
    shares = cross_val_predict(LogisticElasticNet(0.05), X, y, cv=folds, method="predict_proba")
    auc = roc_auc_score(y, shares if n_classes > 2 else shares[:, 1], multi_class="ovr")
    for scoring, expected in ("neg_log_loss", -log_loss(y, shares)), ("roc_auc_ovr", auc):
        assert model.set_params(scoring=scoring).fit(X, y).best_score_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
def test_the_second_of_two_text_labels_is_the_positive_one(scoring):
    X, y, _ = oracles.likelihood_case("binomial", 60, 3)
    model = LogisticElasticNetCV([0.05], cv=KFold(3), scoring=scoring).fit(X, np.array(["no", "yes"])[y])
    expected = cross_val_score(LogisticElasticNet(0.05), X, y, cv=KFold(3), scoring=scoring)
    assert_allclose(model.loss_path_[0], -expected)


@FAMILIES
def test_any_number_of_jobs_gives_the_same_bits(family):
    X, y, _ = oracles.likelihood_case(family, 600, 30)
    kind = PoissonElasticNetCV if family == "poisson" else LogisticElasticNetCV
    fits = [kind(8, l1_ratio=[0.5, 1], n_jobs=jobs).fit(X, y) for jobs in (1, 3)]
    assert len({fit.cv_mean_.tobytes() + fit.coef_.tobytes() for fit in fits}) == 1


def test_an_interrupt_stops_the_kernel(monkeypatch):
    told = threading.Event()

    def kernel(stop):
        while not stop[0]:
            told.wait(0.001)
        told.set()

    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(glm.Future, "result", interrupt)
    with pytest.raises(KeyboardInterrupt):
        glm._interruptibly(kernel)
    assert told.wait(60)


def test_probabilities_at_extreme_scores():
    model = LogisticElasticNet().fit([[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1])
    far = np.array([[-1e4], [30.0]])
    assert_allclose(
        model.predict_log_proba(far)[:, 1], special.log_expit(model.decision_function(far)), atol=1e-15
    )


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (LogisticElasticNet(), [1, 1, 1], {}, "1 class"),
        (LogisticElasticNet(), [0, 1, 1], {"sample_weight": [0, 1, 1]}, "2 classes with positive weight"),
        (LogisticElasticNet(), [0.5, 1, 1], {}, "continuous"),
        (LogisticElasticNet(class_weight={0: -1}), [0, 1, 1], {}, "class_weight must be at least 0"),
        (LogisticElasticNetCV(scoring="best"), [0, 1, 1], {}, "scoring must be"),
        (PoissonElasticNet(), [1, -1, 1], {}, "y is -1 in row 1"),
        (PoissonElasticNet(), [0, 0, 0], {}, "zero in every row"),
        (PoissonElasticNet(), [1, 2, 1], {"offset": [0, 1]}, "offset has shape"),
        (PoissonElasticNet(), [1, 2, 1], {"offset": [0, -np.inf, 1]}, "offset is -inf in row 1"),
    ],
)
def test_bad_input_is_named(model, y, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0.0], [1.0], [2.0]], y, **options)
