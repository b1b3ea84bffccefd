import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastforest
from fastforest.linear import CoxElasticNet, CoxElasticNetCV, cox_path
from tests.fastforest.linear import cox_oracle as oracle

pytestmark = pytest.mark.filterwarnings("error")
each_ties = pytest.mark.parametrize("ties", ["efron", "breslow"])
each_entry = pytest.mark.parametrize("late", [False, True])
X, Y, WEIGHTS = oracle.lifetimes(90, 5, late=True)
ONES = np.ones(len(X))


def take(y, rows):
    return {name: values[rows] for name, values in y.items()}


@pytest.mark.parametrize(
    ("ties", "expected"),
    [("efron", [-0.03444390, -0.00386442, 0.18954644]), ("breslow", [-0.03423054, -0.00376214, 0.18545978])],
)
def test_veteran_has_the_coefficients_of_r(data_dir, ties, expected):
    table = pl.read_csv(data_dir / "veteran.csv.gz")
    y = table.select(event="status", time="time")
    model = CoxElasticNet(0, ties=ties).fit(table.select("karno", "age", "trt"), y)
    assert_allclose(model.coef_, expected, atol=1e-8)


@each_ties
@each_entry
@pytest.mark.parametrize("distinct", [1, 12, None])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_path_is_optimal_with_ties_weights_and_entries(ties, late, distinct, form):
    X, y, weights = oracle.lifetimes(70, 6, late=late, distinct=distinct, density=0.4)
    weights[:5] = 0
    options = {"ties": ties, "l1_ratio": 0.7, "standardize": False, "tol": 1e-12}
    path = cox_path(form(X), y, [0.1, 0.01, 0], sample_weight=weights, **options)
    for alpha, coef in zip(path.alphas, path.coefs.T, strict=True):
        assert oracle.violation(X, y, weights, coef, ties, 0.7 * alpha, 0.3 * alpha) < 2e-6
    assert_allclose(path.intercepts, -np.average(X @ path.coefs, axis=0, weights=weights), atol=1e-12)


@each_entry
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "density", "l1_ratio"),
    [(40, 300, 1, 1), (40, 300, 1, 0.02), (200, 400, 0.02, 1), (3000, 12, 1, 1)],
    ids=["wide", "nearly ridge", "sparse", "tall"],
)
def test_every_kind_of_quadratic_model_converges_quickly(late, n_rows, n_columns, density, l1_ratio):
    X, y, weights = oracle.lifetimes(n_rows, n_columns, late=late, density=density, distinct=30)
    table = X if density == 1 else sparse.csc_array(X)
    options = {"l1_ratio": l1_ratio, "standardize": False, "max_iter": 30}
    path = cox_path(table, y, 20, eps=0.01, sample_weight=weights, **options)
    assert not path.coefs[:, 0].any()
    assert path.coefs[:, 1].any()
    l1, l2 = path.alphas[-1] * l1_ratio, path.alphas[-1] * (1 - l1_ratio)
    assert oracle.violation(X, y, weights, path.coefs[:, -1], "efron", l1, l2) < 0.02 * l1


@each_ties
@pytest.mark.parametrize("tol", [0.3, 1e-2, 1e-4])
@pytest.mark.parametrize("factors", [[1, 1, 1, 1, 1], [0, 1, 0, 1, 2]])
def test_the_gap_bounds_the_distance_from_the_minimum(ties, tol, factors):
    options = {"ties": ties, "standardize": False, "penalty_factor": factors, "sample_weight": WEIGHTS}
    rough, exact = (cox_path(X, Y, 6, tol=each, **options) for each in (tol, 1e-12))
    for place, alpha in enumerate(exact.alphas):
        found, least = (
            oracle.loss_and_slopes(X, Y, WEIGHTS, coef, ties)[0] + alpha * np.abs(coef) @ factors
            for coef in (rough.coefs[:, place], exact.coefs[:, place])
        )
        assert -1e-11 < found - least <= rough.dual_gaps[place] + 1e-11


def test_bounds_hold_and_the_other_columns_are_optimal():
    model = CoxElasticNet(0, bounds={"x0": (None, 0.2), "x1": (0, None)}, tol=1e-12).fit(X, Y)
    slopes = oracle.loss_and_slopes(X, Y, ONES, model.coef_, "efron")[1]
    assert model.coef_[:2].tolist() == [0.2, 0]
    assert slopes[0] < 0 < slopes[1]
    assert_allclose(slopes[2:], 0, atol=1e-8)


@each_ties
def test_huge_risks_that_enter_late_cost_the_others_no_digits(ties):
    """The second period's rows are all 2,000 higher in a column, which no risk set can notice."""
    later = Y | {"time": Y["time"] + 20, "entry": Y["entry"] + 20}
    both = {name: np.append(Y[name], later[name]) for name in Y}
    options = {"ties": ties, "standardize": False, "tol": 1e-10}
    expected = CoxElasticNet(0.01, **options).fit(X, Y)
    for shift in 40, 2000, -2000:
        model = CoxElasticNet(0.01, **options).fit(np.vstack([X, X + shift * np.eye(5)[0]]), both)
        assert_allclose(model.coef_, expected.coef_, atol=1e-6)
        assert_allclose(
            model.predict_survival_function(X, 5), expected.predict_survival_function(X, 5), atol=1e-5
        )


def test_a_column_that_orders_the_events_gives_scores_beyond_any_exponential():
    X, y, _ = oracle.lifetimes(400, 3, distinct=None)
    X[:, 0] = y["time"] / 400
    model = CoxElasticNet(2e-5, standardize=False).fit(X, y)
    assert np.ptp(model.decision_function(X)) > 1500
    assert oracle.violation(X, y, np.ones(400), model.coef_, "efron", 2e-5) < 1e-7
    assert model.score(X, y) == 1
    assert np.isfinite(model.predict_cumulative_hazard_function(X)).all()
    with pytest.warns(ConvergenceWarning, match="no maximum.*put the events in order"):
        CoxElasticNet(0).fit(X, y)


def test_a_level_with_no_event_has_no_unpenalised_maximum():
    with pytest.warns(ConvergenceWarning, match="no maximum"):
        CoxElasticNet(0).fit(np.c_[X, ~Y["event"] & (X[:, 1] > 1)], Y)


def test_columns_that_no_risk_set_can_tell_apart_get_zero():
    y = take(Y, slice(None)) | {"time": np.where(np.arange(90) < 4, 0.5, Y["time"])}
    y["event"], y["entry"] = y["event"] & (y["time"] > 0.5), np.where(y["time"] > 0.5, y["entry"], 0)
    model = CoxElasticNet(0).fit(np.c_[X, y["time"] == 0.5, ONES, 2 * X[:, 0] + 1], y)
    assert model.coef_[5:7].tolist() == [0, 0]
    assert np.count_nonzero(model.coef_) == 5
    assert_allclose(
        model.predict(np.c_[X, ONES, ONES, 2 * X[:, 0] + 1]), CoxElasticNet(0).fit(X, y).predict(X)
    )


@each_ties
def test_cutting_follow_up_into_intervals_changes_nothing(ties):
    cut = np.flatnonzero(Y["time"] - Y["entry"] > 1)
    middle = Y["entry"][cut] + 1
    first = {"event": np.zeros(len(cut), bool), "time": middle, "entry": Y["entry"][cut]}
    y = {name: np.append(Y[name], first[name]) for name in Y}
    y["entry"][cut] = middle
    whole, parts = CoxElasticNet(0, ties=ties).fit(X, Y), CoxElasticNet(0, ties=ties).fit(np.r_[X, X[cut]], y)
    assert_allclose(parts.coef_, whole.coef_, atol=1e-9)
    assert_allclose(parts.predict(X), whole.predict(X), rtol=1e-8)


def test_with_breslows_ties_whole_weights_are_repeated_rows():
    rows = np.arange(90).repeat(counts := np.arange(90) % 3)
    model = CoxElasticNet(ties="breslow")
    expected = model.fit(X[rows], take(Y, rows)).predict_survival_function(X, [2, 7])
    assert_allclose(model.fit(X, Y, counts).predict_survival_function(X, [2, 7]), expected, rtol=1e-7)


@each_ties
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_curves_risks_and_times_follow_the_definition(ties, form):
    X, y, weights = oracle.lifetimes(90, 5, late=True, density=0.4)
    weights[y["time"] == 1] = 0
    model, at = CoxElasticNet(ties=ties).fit(form(X), y, weights), np.array([5, 0, 1, 2.5, 99])
    scores = model.decision_function(form(X))
    hazards = oracle.cumulative_hazards(scores, y, weights, ties, at)
    assert_allclose(model.predict_cumulative_hazard_function(form(X), at), hazards)
    assert_allclose(model.predict_survival_function(form(X), at), np.exp(-hazards))
    whole = oracle.cumulative_hazards(scores, y, weights, ties, model.unique_times_)
    assert_allclose(model.predict(form(X)), whole[:, model.is_event_time_].sum(axis=1))
    assert_allclose(np.outer(np.exp(scores), model.baseline_cumulative_hazard_), whole)
    mean_row = np.average(X, axis=0, weights=weights)[None]
    assert_allclose(model.baseline_survival_, model.predict_survival_function(mean_row)[0])
    for share in 0.5, 0.99:
        first = (np.exp(-whole) > 1 - share).sum(axis=1)
        assert_array_equal(model.predict_time(form(X), share), np.append(model.unique_times_, np.inf)[first])


def test_with_no_coefficients_it_predicts_as_a_tree_of_one_leaf():
    X, y, weights = oracle.lifetimes(60, 2)
    y["time"] -= 1  # An event at time 0 has all rows at risk.
    leaf = fastforest.SurvivalTree(min_samples_split=99).fit(X, y, weights)
    model = CoxElasticNet(99, ties="breslow").fit(X, y, weights)
    assert_allclose(model.predict(X), leaf.predict(X), rtol=1e-6)
    assert_allclose(*(each.predict_cumulative_hazard_function(X) for each in (model, leaf)), rtol=1e-6)


@each_ties
def test_a_folds_error_is_the_deviance_that_its_rows_add(ties):
    folds, alphas = list(KFold(3).split(X)), [0.2, 0.05, 0.001]
    model = CoxElasticNetCV(alphas, cv=folds, ties=ties, tol=1e-12).fit(X, Y, WEIGHTS)
    for (train, held), errors in zip(folds, model.loss_path_.T, strict=True):
        own = X[train], take(Y, train), WEIGHTS[train]
        added = [
            oracle.loss_and_slopes(X, Y, WEIGHTS, coef, ties)[0] * WEIGHTS.sum()
            - oracle.loss_and_slopes(*own, coef, ties)[0] * WEIGHTS[train].sum()
            for coef in cox_path(*own[:2], alphas, sample_weight=own[2], ties=ties, tol=1e-12).coefs.T
        ]
        assert_allclose(np.diff(errors), 2 * np.diff(added) / WEIGHTS[held].sum(), atol=1e-9)
    assert model.alpha_ == alphas[model.loss_path_.mean(axis=1).argmin()]
    assert_allclose(model.coef_, CoxElasticNet(model.alpha_, ties=ties).fit(X, Y, WEIGHTS).coef_, atol=1e-8)


def test_groups_stay_whole_and_jobs_change_nothing():
    groups = np.arange(90) // 4
    folds = list(GroupKFold(5, shuffle=True, random_state=0).split(X, groups=groups))
    model = CoxElasticNetCV(5, l1_ratio=[0.5, 1], n_jobs=2).fit(X, Y, groups=groups)
    assert_array_equal(model.loss_path_, clone(model).set_params(cv=folds, n_jobs=1).fit(X, Y).loss_path_)


@pytest.mark.parametrize("scoring", [None, "concordance"])
@pytest.mark.parametrize("cv", ["loo", [(np.arange(1, 20), [0]), (np.arange(10), np.arange(10, 20))]])
def test_folds_may_lack_events(cv, scoring):
    y = {"event": np.arange(20) == 0, "time": np.arange(20.0)}
    assert np.isfinite(CoxElasticNetCV([0.1, 0.01], cv=cv, scoring=scoring).fit(X[:20], y).cv_mean_).all()


def test_it_can_choose_by_concordance_or_a_scorer():
    X, y, _ = oracle.lifetimes(90, 5)
    frame, grid, cv = pd.DataFrame(y), {"alpha": [0.3, 0.02]}, KFold(3)
    expected = GridSearchCV(CoxElasticNet(), grid, cv=cv).fit(X, frame).cv_results_["mean_test_score"]
    model = CoxElasticNetCV(grid["alpha"], cv=cv, scoring="concordance").fit(X, y)
    assert_allclose(-model.cv_mean_, expected)

    def scorer(estimator, X, y):
        return np.corrcoef(np.log(estimator.predict(X)), y["time"])[0, 1]

    search = GridSearchCV(CoxElasticNet(), grid, cv=cv, scoring=scorer).fit(X, frame)
    model.set_params(scoring=scorer).fit(X, y)
    assert_allclose(-model.cv_mean_, search.cv_results_["mean_test_score"], atol=1e-4)


def test_it_takes_categories_and_missing_values_and_is_saved_whole(tmp_path):
    towns = np.array(["a", "b", "c"])[np.arange(90) % 3]
    table = pl.DataFrame({"size": np.where(X[:, 3] > 2, np.nan, X[:, 0]), "town": towns})
    y = pl.DataFrame(Y)
    with pytest.raises(ValueError, match="'size' has NaN"):
        CoxElasticNet().fit(table, y)
    for model in CoxElasticNet(0, missing="indicator"), CoxElasticNetCV(5, missing="indicator"):
        model.fit(table, y).save(tmp_path / "cox.ff")
        assert model.coef_names_ == ["size", "town=a", "town=b", "town=c", "size is missing"]
        for twin in fastforest.load(tmp_path / "cox.ff"), pickle.loads(pickle.dumps(model)):
            assert twin.get_params() == model.get_params()
            assert_array_equal(twin.predict(table), model.predict(table))
            assert_array_equal(twin.predict_survival_function(table), model.predict_survival_function(table))


def test_units_warm_starts_and_pipelines_change_nothing():
    expected = CoxElasticNet().fit(X, Y).predict(X)
    moved = X * [1e-6, 1e6, 1, 1, 1] + [0, 0, 1e6, 0, 0]
    assert_allclose(CoxElasticNet().fit(moved, Y).predict(moved), expected, rtol=1e-6)
    warm = CoxElasticNet(0.1, warm_start=True).fit(X, Y).set_params(alpha=0.01)
    assert_allclose(warm.fit(X, Y).predict(X), expected, rtol=1e-6)
    pipeline = make_pipeline(StandardScaler(), CoxElasticNet(standardize=False))
    assert_allclose(pipeline.fit(X, Y).predict(X), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CoxElasticNet().fit(X, Y | {"event": 0 * ONES}), "no event: all 90 rows"),
        (lambda: cox_path(X, Y, sample_weight=~Y["event"]), "no event of positive weight"),
        (lambda: CoxElasticNetCV().fit(X, Y | {"entry": Y["time"]}), "entry must be before the time"),
        (lambda: CoxElasticNet().fit(X, Y["time"]), "columns named 'event' and 'time'"),
        (lambda: CoxElasticNet(ties="exact").fit(X, Y), "ties must be one of 'efron', 'breslow'"),
        (lambda: CoxElasticNetCV(scoring="r2").fit(X, Y), "scoring must be None, 'concordance'"),
        (lambda: CoxElasticNet().fit(X, Y).predict_restricted_mean(X, 99), "past the last follow-up"),
        (lambda: cox_path(X, Y, fit_intercept=True), "unexpected keyword argument 'fit_intercept'"),
        (lambda: CoxElasticNet().predict(X), "not fitted"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises((ValueError, TypeError, NotFittedError), match=message):
        call()


@pytest.mark.filterwarnings("ignore")
def test_paths_and_curves_match_scikit_survival():
    peers = pytest.importorskip("sksurv.linear_model")
    X, y, _ = oracle.lifetimes(120, 8, distinct=40)
    y = np.rec.fromarrays([y["event"], y["time"]], names="died,days")
    path = cox_path(X, y, 10, l1_ratio=0.8, ties="breslow", standardize=False, tol=1e-12)
    theirs = peers.CoxnetSurvivalAnalysis(alphas=path.alphas, l1_ratio=0.8, tol=1e-16).fit(X, y)
    assert_allclose(path.coefs, theirs.coef_, atol=1e-5)
    ours, theirs = CoxElasticNet(0, ties="breslow").fit(X, y), peers.CoxPHSurvivalAnalysis().fit(X, y)
    curves = [each.predict_survival_function(X, return_array=True) for each in (ours, theirs)]
    assert_allclose(*curves, atol=1e-6)


_R_SCRIPT = """
library(survival); library(glmnet)
arguments <- commandArgs(TRUE); table <- read.csv(arguments[1]); ties <- arguments[2]
x <- as.matrix(table[1:5]); y <- Surv(table$entry, table$time, table$event)
glmnet.control(thresh = 1e-15)
path <- glmnet(x, y, "cox", table$weight, alpha = 0.8, lambda = c(0.2, 0.05, 0.01), cox.ties = ties)
plain <- coxph(Surv(entry, time, event) ~ . - weight, table, weights = weight, ties = ties)
hazards <- survfit(plain, table[1, ])$cumhaz
cat(format(c(as.matrix(path$beta), coef(plain), hazards), digits = 15))
"""


@each_ties
def test_paths_match_glmnet_and_curves_rs_survival(ties, tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    pl.DataFrame(X).with_columns(**Y | {"event": Y["event"] * 1}, weight=WEIGHTS).write_csv(
        tmp_path / "t.csv"
    )
    (tmp_path / "cox.R").write_text(_R_SCRIPT)
    done = subprocess.run(["Rscript", "cox.R", "t.csv", ties], cwd=tmp_path, capture_output=True, text=True)
    if "there is no package" in done.stderr or "unused argument" in done.stderr:
        pytest.skip("R lacks survival, or version 5 of glmnet")
    assert not done.returncode, done.stderr
    coefs, plain, hazards = np.split(np.array(done.stdout.split(), float), [15, 20])
    path = cox_path(X, Y, [0.2, 0.05, 0.01], sample_weight=WEIGHTS, l1_ratio=0.8, ties=ties, tol=1e-12)
    assert_allclose(path.coefs.T.ravel(), coefs, atol=1e-5)
    model = CoxElasticNet(0, ties=ties).fit(X, Y, WEIGHTS)
    assert_allclose(model.coef_, plain, atol=1e-7)
    assert_allclose(model.predict_cumulative_hazard_function(X[:1])[0], hazards, rtol=1e-6)
