"""Risks, curves and Harrell's C; the forms of y; and the known answers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastforest as ff
from tests.fastforest.survival import oracles

X, Y = oracles.table(0, 300, n_times=60)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y)) / 2
FORESTS = [ff.RandomSurvivalForest, ff.ExtraSurvivalTrees]


@pytest.mark.parametrize("kind", FORESTS)
def test_curves_are_the_means_of_the_leaves_own(kind):
    forest = kind(4, sampling="uniform", random_state=0).fit(X, Y, WEIGHTS)
    times, leaves = np.unique(Y["time"]), forest.apply(X)
    expected = np.zeros((len(X), 2, len(times)))
    for own, bag in zip(leaves.T, forest.estimators_samples_, strict=True):
        for leaf in np.unique(own):
            rows = bag[own[bag] == leaf]
            expected[own == leaf] += np.array(oracles.curves(Y[rows], WEIGHTS[rows], times)) / 4
    assert_array_equal(forest.unique_times_, times)
    assert_allclose(forest.predict_survival_function(X), expected[:, 0], atol=1e-14)
    assert_allclose(forest.predict_cumulative_hazard_function(X), expected[:, 1])
    assert_allclose(forest.predict(X), expected[:, 1, np.isin(times, Y["time"][Y["event"]])].sum(axis=1))
    assert_allclose(
        np.mean([tree.predict_survival_function(X) for tree in forest], 0), expected[:, 0], atol=1e-14
    )


def test_curves_at_any_times():
    tree = ff.SurvivalTree().fit(X, oracles.lifetimes(Y["event"], Y["time"] + 1))
    whole = np.column_stack([np.ones(len(X)), tree.predict_survival_function(X)])
    assert_array_equal(tree.predict_survival_function(X, 0), whole[:, :1])
    asked = [30.5, 0.5, np.inf, 1, 30.5]
    assert_allclose(tree.predict_survival_function(X, asked), whole[:, [30, 0, -1, 1, 30]], atol=1e-14)
    assert tree.predict_survival_function(X, []).shape == (len(X), 0)
    for times in [1, -1], [np.nan], [[1, 2]], "soon":
        with pytest.raises(ValueError, match="times must be"):
            tree.predict_cumulative_hazard_function(X, times)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_concordance_with_tied_times_and_risks(weights):
    tree = ff.SurvivalTree(max_depth=3).fit(X, Y)
    plain = np.ones(len(Y)) if weights is None else weights
    assert_allclose(tree.score(X, Y, weights), oracles.concordance(Y, tree.predict(X), plain))
    forest = ff.RandomSurvivalForest(40, oob_score=True, random_state=0).fit(X, Y, weights)
    assert_allclose(forest.oob_score_, oracles.concordance(Y, forest.oob_prediction_, plain))
    assert np.isnan(tree.score(X[:2], {"event": [0, 1], "time": [1, 2]}))
    assert np.isnan(tree.score(X[:2], {"event": [0, 0], "time": [1, 2]}))


def test_a_function_as_oob_score_gets_the_targets_and_the_risks():
    def score(y, risks):
        assert_array_equal(y, Y)
        return risks.mean()

    forest = ff.RandomSurvivalForest(40, oob_score=score, random_state=0).fit(X, Y)
    assert forest.oob_score_ == forest.oob_prediction_.mean()


def test_every_form_of_y_gives_one_model():
    columns = {"time": Y["time"].astype(int), "event": Y["event"].astype(int)}
    renamed = Y.astype([("Status", "?"), ("Survival_in_days", "f4")])
    expected = ff.SurvivalTree(random_state=0).fit(X, Y).predict(X)
    for y in (
        columns,
        pd.DataFrame(columns),
        pl.DataFrame(columns),
        pd.DataFrame(columns).to_records(False),
        renamed,
    ):
        assert_array_equal(ff.SurvivalTree(random_state=0).fit(X, y).predict(X), expected)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (
            {"event": [1, 0, 1], "time": [1, -2, 3]},
            "time must be finite and not negative, but it is -2 in row 1",
        ),
        ({"event": [1, 0, 1], "time": [1, 2, np.inf]}, "it is inf in row 2"),
        ({"event": [1, 0, 1], "time": [1, None, 3]}, "time is missing in row 1"),
        ({"event": [1, np.nan, 1], "time": [1, 2, 3]}, "event is missing in row 1"),
        ({"event": [1, 0, 2], "time": [1, 2, 3]}, r"0 \(censored\) or 1, but it is 2 in row 2"),
        (
            {"event": ["dead", "alive", "dead"], "time": [1, 2, 3]},
            "event must hold numbers, but row 0 is 'dead'",
        ),
        ({"event": [0, 0, 0], "time": [1, 2, 3]}, "no event: all 3 rows are censored"),
        (pd.DataFrame({"event": [1, 0], "time": [1, 2]}), "X has 3 rows and y has 2"),
        (pd.DataFrame({"status": [1, 0, 1], "time": [1, 2, 3]}), r"has the columns \['status', 'time'\]"),
        (np.ones((3, 2)), "named 'event' and 'time'.* no column names"),
        (None, "y is None"),
        ({"event": [1, 0, 1], "time": [1, 2, 3], "entry": [0, 2, 1]}, "row 1 has the entry 2 and the time 2"),
        ({"event": [1, 0, 1], "time": [1, 2, 3], "entry": [0, 1, -1]}, "entry must be finite and not negat"),
        ({"event": [1, 0, 1], "time": [1, 2, 3], "entry": [0, None, 1]}, "entry is missing in row 1"),
    ],
)
def test_a_bad_y_is_refused_by_name(y, message):
    with pytest.raises(ValueError, match=message):
        ff.RandomSurvivalForest().fit(X[:3], y)


def test_what_survival_lacks_is_refused():
    with pytest.raises(ValueError, match="no event of positive weight"):
        ff.RandomSurvivalForest().fit(X, Y, ~Y["event"])
    with pytest.raises(TypeError, match="no cost-complexity pruning"):
        ff.SurvivalTree().cost_complexity_pruning_path(X, Y)
    with pytest.raises(ValueError, match="may be: 'log_rank'"):
        ff.SurvivalTree(criterion="squared_error").fit(X, Y)
    assert not {"ccp_alpha", "monotonic_cst"} & ff.RandomSurvivalForest().get_params().keys()


@pytest.mark.parametrize("event", [[1], [1] * 9, [1] + [0] * 8])
def test_one_time_for_all(event):
    tree = ff.SurvivalTree().fit(X[: len(event)], {"event": event, "time": [0] * len(event)})
    assert_allclose(tree.predict_survival_function(X[: len(event)]).mean(), 1 - np.mean(event))


@pytest.mark.parametrize("kind", FORESTS)
def test_jobs_warm_starts_and_merges_give_the_same_forest(kind):
    frame = pd.DataFrame(X).assign(level=np.array(list("abcde"))[np.arange(len(X)) % 5]).rename(columns=str)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    whole = kind(8, random_state=0, n_jobs=1).fit(frame, Y)
    threads = clone(whole).set_params(n_jobs=2).fit(frame, Y)
    warm = kind(3, random_state=0, warm_start=True).fit(frame, Y).set_params(n_estimators=8).fit(frame, Y)
    for forest in threads, warm:
        assert_array_equal(forest.predict_survival_function(frame), whole.predict_survival_function(frame))
    other = kind(8, random_state=1).fit(frame, Y)
    halves = [forest.predict_survival_function(frame) for forest in (whole, other)]
    assert_allclose(ff.merge([whole, other]).predict_survival_function(frame), np.mean(halves, 0), atol=1e-14)
    with pytest.raises(ValueError, match="differ in their event times"):
        ff.merge([whole, kind(2).fit(frame[:20], Y[:20])])


def test_groups_stay_whole_and_auto_stops():
    forest = ff.RandomSurvivalForest("auto", random_state=0).fit(X, Y, groups=np.arange(len(X)) // 3)
    counts = np.bincount(forest.estimators_samples_[0], minlength=len(X)).reshape(-1, 3)
    assert (counts == counts[:, :1]).all()
    assert 50 <= forest.n_estimators_ <= 500


def test_searches_and_pipelines():
    pipeline = make_pipeline(StandardScaler(), ff.RandomSurvivalForest(10, random_state=0))
    search = GridSearchCV(pipeline, {"randomsurvivalforest__min_samples_leaf": [10, 200]}, cv=3).fit(X, Y)
    assert search.cv_results_["mean_test_score"][1] == 0.5
    assert search.best_score_ > 0.7


def test_ranger_s_errors_on_veteran_and_pbc(data_dir):
    """ranger draws the square root of the columns, rounded down, and its leaves have three draws or more."""
    for name, death, error in ("veteran", 1, 0.301), ("pbc", 2, 0.167):
        frame = pd.read_csv(data_dir / f"{name}.csv.gz").dropna()
        y = {"event": frame.pop("status") == death, "time": frame.pop("time")}
        forest = ff.RandomSurvivalForest(500, min_samples_leaf=3, oob_score=True, random_state=0).fit(
            frame, y
        )
        assert 1 - forest.oob_score_ == pytest.approx(error, abs=0.01)


def test_scikit_survival_s_guide_on_gbsg2(data_dir):
    frame = pd.read_csv(data_dir / "gbsg2.csv.gz")
    y = oracles.lifetimes(frame.pop("cens"), frame.pop("time"))
    frame["tgrade"] = frame["tgrade"].str.len()
    X_train, X_test, y_train, y_test = train_test_split(frame, y, test_size=0.25, random_state=20)
    forest = ff.RandomSurvivalForest(1000, min_samples_split=10, min_samples_leaf=15, random_state=20)
    assert forest.fit(X_train, y_train).score(X_test, y_test) == pytest.approx(0.676, abs=0.01)
