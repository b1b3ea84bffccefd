"""An estimator answers from one whole model, whatever has happened to it since the fit."""

import copy
import decimal
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold

import fastforest as ff
from fastforest import inspection

X = np.random.default_rng(0).normal(size=(120, 4))
Y = X[:, 0] + X[:, 1] * X[:, 2]
CLASSES = np.digitize(Y, [-0.5, 0.5])


def classifier(seed=0, n_trees=30, **parameters):
    return ff.RandomForestClassifier(n_trees, min_samples_leaf=5, random_state=seed, n_jobs=1, **parameters)


def interrupted(call, estimator, other, step):
    """`call`, with the estimator taking the fit of `other` before its line number `step` in the package.

    That is all that another thread can do to it. Returns the outcome, and whether the line was reached.
    """
    lines = 0

    def trace(frame, event, _):
        nonlocal lines
        if not frame.f_globals.get("__name__", "").startswith("fastforest."):
            return None
        if event == "line" and (lines := lines + 1) == step:
            vars(estimator).update(vars(other))
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        return outcome(call, estimator), lines >= step
    finally:
        sys.settrace(before)


def outcome(call, estimator):
    try:
        return np.asarray(call(estimator)).tolist()
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize(
    "call",
    [
        lambda forest: forest.predict(X[:3]),
        lambda forest: forest.predict_log_proba(X[:3]),
        lambda forest: forest.predict_set(X[:3], 0.6),
        lambda forest: forest.decision_path(X[:3])[0].indices,
        lambda forest: forest.estimators_samples_[-1],
        lambda forest: inspection.shap_values(forest, X[:1]).output_names,
        lambda forest: inspection.oob_curve(forest, X, CLASSES),
        lambda forest: pickle.loads(pickle.dumps(forest)).classes_,
    ],
)
@pytest.mark.parametrize("n_columns", [4, 8])
@pytest.mark.filterwarnings("ignore")
def test_a_refit_at_any_moment_gives_one_models_answer(call, n_columns):
    old = classifier(n_trees=16, max_depth=2, oob_score=True).fit(X, CLASSES)
    new = classifier(1, 17, max_depth=2, oob_score=True)
    new.fit(np.tile(X, 2)[:100, :n_columns], np.where(Y[:100] > 0, "up", "down"))
    allowed = outcome(call, old), outcome(call, new)
    step, is_reached = 1, True
    while is_reached:
        found, is_reached = interrupted(call, copy.copy(old), new, step)
        assert repr(found) in map(repr, allowed), step
        step += 1 + step // 10
    assert step > 5


def test_a_refit_leaves_no_attribute_of_the_last():
    forest = classifier(oob_score=True).fit(pd.DataFrame(X, columns=list("abcd")), CLASSES)
    forest.set_params(oob_score=False).fit(X, CLASSES)
    assert vars(forest).keys() == vars(classifier().fit(X, CLASSES)).keys()


@pytest.mark.parametrize(
    "as_labels",
    [
        lambda codes: (codes > 0).astype(object),
        lambda codes: pd.Series(codes + 0.5, dtype="category"),
        lambda codes: np.column_stack([codes, codes[::-1]]),
        lambda codes: pd.DataFrame({"word": np.array(list("abc"))[codes], "number": codes[::-1]}),
        lambda codes: np.datetime64("2020-01-01") + codes,
        lambda codes: np.array([decimal.Decimal(int(code)) for code in codes]),
        lambda codes: np.uint64(2**64 - 3) + codes.astype(np.uint64),
    ],
)
def test_score_takes_the_labels_that_fit_takes(as_labels):
    tree = ff.DecisionTreeClassifier().fit(X, as_labels(CLASSES))
    wrong = CLASSES.copy()
    wrong[[0, 1, 2, -3, -2, -1]] = np.where(wrong > 0, 0, 1)[[0, 1, 2, -3, -2, -1]]
    weights = np.arange(120.0)
    assert tree.score(X, as_labels(CLASSES)) == 1
    assert tree.score(X, as_labels(wrong)) == pytest.approx(114 / 120)
    assert tree.score(X, as_labels(wrong), weights) == pytest.approx(1 - 357 / weights.sum())


def test_score_of_new_classes_sparse_labels_and_mistakes():
    tree = ff.DecisionTreeClassifier().fit(X, CLASSES)
    assert tree.score(X, np.where(CLASSES == 0, 7, CLASSES)) == pytest.approx(np.mean(CLASSES > 0))
    for y, words in (CLASSES.astype(str), "convert y"), (np.c_[CLASSES, CLASSES], "2 output"), (Y, "contin"):
        with pytest.raises(ValueError, match=words):
            tree.score(X, y)
    marks = (X > 0).astype(int)
    assert tree.fit(X, marks).score(X, sparse.csr_array(marks)) == 1


@pytest.mark.parametrize("model", [classifier(n_trees=5), ff.PrunedTreeClassifier(cv=2, random_state=0)])
def test_a_search_routes_groups_to_the_estimator_unless_declined(model):
    groups = np.arange(120) // 6
    with sklearn.config_context(enable_metadata_routing=True):
        for given in None, groups:
            asked = (
                sklearn.clone(model).set_fit_request(groups=False) if given is None else sklearn.clone(model)
            )
            search = GridSearchCV(asked, {"max_depth": [4]}, cv=GroupKFold(2)).fit(X, CLASSES, groups=groups)
            expected = sklearn.clone(model).set_params(max_depth=4).fit(X, CLASSES, groups=given)
            assert_array_equal(search.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_forest_asks_for_groups_if_it_draws_bags_unless_told_otherwise(bootstrap):
    with sklearn.config_context(enable_metadata_routing=True):
        forest = classifier(bootstrap=not bootstrap).set_fit_request(sample_weight=True)
        forest.get_metadata_routing()
        assert (
            forest.set_params(bootstrap=bootstrap).get_metadata_routing().fit.requests["groups"] is bootstrap
        )
        for alias in True, False, None, "sites":
            assert forest.set_fit_request(groups=alias).get_metadata_routing().fit.requests["groups"] == alias


def test_warnings_point_to_the_line_that_called_the_package():
    with pytest.warns(UserWarning) as caught:
        forest = classifier(n_trees=1, oob_score=True).fit(X, CLASSES)
        ff.merge([forest, forest]).predict(pd.DataFrame(X, columns=list("abcd")))
    assert len(caught) == 4 and {each.filename for each in caught} == {__file__}


def test_a_tuned_forest_has_the_intervals_of_a_plain_fit():
    best = inspection.tune_oob(ff.RandomForestRegressor(30, random_state=0), X, Y, {"max_depth": [1, 5]})
    plain = ff.RandomForestRegressor(30, random_state=0, oob_score=True, **best.best_params).fit(X, Y)
    assert_array_equal(best.best_estimator.predict_interval(X), plain.predict_interval(X))
    assert best.best_estimator.get_params() == plain.get_params()


def test_intervals_and_quantiles_warn_that_they_are_not_constrained():
    forest = ff.RandomForestRegressor(30, monotonic_cst=[1, 0, 0, 0], oob_score=True, random_state=0).fit(
        X, Y
    )
    for model in pickle.loads(pickle.dumps(forest)), forest.set_params(monotonic_cst=None):
        with pytest.warns(UserWarning, match="need not be monotone"):
            model.predict_interval(X)
        with pytest.warns(UserWarning, match="need not be monotone"):
            inspection.ForestNeighbors(model).fit(X, Y).quantiles(X, 0.5)


@pytest.mark.parametrize("class_weight", [{0: 9}, "balanced", "balanced_subsample"])
@pytest.mark.parametrize("ccp_alpha", [0.0, 9.0])
def test_neighbors_give_the_prediction_or_refuse(class_weight, ccp_alpha):
    def assert_weights_predict(forest):
        weights = inspection.ForestNeighbors(forest).fit(X, CLASSES).weights(X)
        assert_allclose(weights @ np.eye(3)[CLASSES], forest.predict_proba(X), atol=1e-12)

    first, second, plain = (
        classifier(seed, 4, class_weight=weight, sampling="uniform", ccp_alpha=ccp_alpha).fit(X, CLASSES)
        for seed, weight in enumerate([class_weight, class_weight, None])
    )
    assert_weights_predict(ff.merge([first, second]))
    assert_weights_predict(second.set_params(class_weight=None))
    reopened = pickle.loads(pickle.dumps(second))
    warmed = copy.copy(second).set_params(warm_start=True, n_estimators=6).fit(X, CLASSES)
    for forest in ff.merge([first, plain]), reopened, warmed:
        with pytest.raises(ValueError, match="class_weight"):
            inspection.ForestNeighbors(forest).fit(X, CLASSES)
