"""The estimators keep scikit-learn's contract and work inside its tools."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastforest as ff

KINDS = "Classifier", "Regressor"
TREES = [getattr(ff, family + kind)() for family in ("DecisionTree", "ExtraTree") for kind in KINDS]
FORESTS = [
    getattr(ff, family + kind)(8)
    for family in ("BaggedTrees", "RandomForest", "ExtraTrees")
    for kind in KINDS
]


def waived(estimator):
    """scikit-learn waives these two for its own random forests."""
    if not getattr(estimator, "bootstrap", False):
        return {}
    reason = "A bag drawn from repeated rows is not a bag drawn from weighted ones."
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


def as_lifetimes(y):
    """Read a check's target as times. Some are censored, by a rule that repeating a row does not change."""
    if y is None:
        return None
    times = np.abs(np.asarray(y)).astype(float)
    return {"event": (times == times.max(initial=0)) | (times.round() % 3 != 1), "time": times}


class Timed:
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, as_lifetimes(y), sample_weight)

    def score(self, X, y, sample_weight=None):
        return super().score(X, as_lifetimes(y), sample_weight)


class TimedTree(Timed, ff.SurvivalTree):
    pass


class TimedForest(Timed, ff.RandomSurvivalForest):
    pass


class TimedExtraTrees(Timed, ff.ExtraSurvivalTrees):
    pass


# Limits on size count distinct rows, so only without them is a weight the same as repeated rows.
SURVIVAL = [TimedTree(min_samples_leaf=1, min_samples_split=2), TimedForest(8), TimedExtraTrees(8)]
OTHERS = [ff.RandomForestQuantileRegressor(8), *SURVIVAL]


@parametrize_with_checks(TREES + FORESTS + OTHERS, expected_failed_checks=waived)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=300), "kind": random.choice(list("abc"), 300)})
    y = (X["size"] > 0) ^ (X["kind"] == "b")
    return X.assign(noise=np.where(random.random(300) < 0.2, np.nan, random.random(300))), y


def test_pipeline_and_grid_search(frame):
    pipeline = make_pipeline(FunctionTransformer(), ff.RandomForestClassifier(10, random_state=0))
    search = GridSearchCV(pipeline, {"randomforestclassifier__max_depth": [1, 8]}, cv=3).fit(*frame)
    assert search.best_params_ == {"randomforestclassifier__max_depth": 8}
    assert cross_val_score(pipeline, *frame, cv=3).mean() > 0.9


def test_calibration(frame):
    calibrated = CalibratedClassifierCV(ff.RandomForestClassifier(10, random_state=0), cv=3).fit(*frame)
    assert calibrated.score(*frame) > 0.95


def test_inspection(frame):
    X, y = frame
    forest = ff.RandomForestRegressor(20, random_state=0).fit(X, 2 * X["size"] + y)
    assert permutation_importance(forest, X, 2 * X["size"] + y).importances_mean.argsort().tolist() == [
        2,
        1,
        0,
    ]
    curve = partial_dependence(forest, X, ["size"], grid_resolution=5)["average"][0]
    assert (np.diff(curve) > 0).all()
