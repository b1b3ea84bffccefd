"""Competing risks: splits, incidences and concordance beside their definitions; labels; the known answers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import fastforest as ff
from fastforest import inspection
from tests.fastforest.survival import oracles
from tests.fastforest.survival.test_splits import WEIGHTS

X, Y = oracles.varied_table(0, 300, n_times=40, n_causes=3)
SHARES = np.random.default_rng(0).integers(0, 4, len(Y)) / 3
CAUSES = [1, 2, 3]


@pytest.fixture(scope="module")
def forest():
    return ff.CompetingRisksForest(30, min_samples_leaf=8, oob_score=True, random_state=0).fit(X, Y)


def opposed(n_rows, signs):
    """Lifetimes in which a sign raises one cause's hazard as much as it lowers the other's."""
    random = np.random.default_rng(0)
    is_first = random.random(n_rows) < 0.5 + 0.3 * signs
    return {"event": 1 + is_first, "time": random.exponential(size=n_rows)}


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("n_times", [None, 8])
@pytest.mark.parametrize("is_late", [False, True])
def test_every_split_is_best(weighting, n_times, is_late):
    options = [{"min_samples_leaf": 1}, {"cause_weights": {1: 0.25, 3: 0}, "min_weight_fraction_leaf": 0.031}]
    for seed, own in enumerate(options):
        X, y = oracles.varied_table(seed, 100, n_times, is_late, n_causes=2 + 2 * seed)
        random = np.random.default_rng(seed)
        X[random.random(X.shape) < 0.15 * seed] = np.nan
        weights = WEIGHTS[weighting](random, len(y))
        tree = ff.CompetingRisksTree(random_state=seed, **own).fit(X, y, weights)
        assert tree.get_n_leaves() > 1
        oracles.assert_every_split_is_best(tree, X, y, weights)


def test_a_sparse_table_grows_a_best_tree():
    table = np.where(np.random.default_rng(0).random(X.shape) < 0.6, 0, X)[:150]
    tree = ff.CompetingRisksTree(random_state=0).fit(sparse.csr_array(table), Y[:150])
    oracles.assert_every_split_is_best(tree, table, Y[:150])
    assert_array_equal(
        tree.predict_cumulative_incidence(sparse.csc_array(table)), tree.predict_cumulative_incidence(table)
    )


@pytest.mark.parametrize("n_levels", [None, 6, 30])
def test_opposite_effects_on_two_causes_do_not_cancel(n_levels):
    random = np.random.default_rng(1)
    codes = random.integers(0, n_levels or 2, 900)
    table = pd.DataFrame({"noise": random.random(900), "signal": codes.astype(str) if n_levels else codes})
    tree = ff.CompetingRisksTree(max_depth=1).fit(table, opposed(900, 2 * (codes % 2) - 1))
    assert abs(np.corrcoef(tree.apply(table), codes % 2)[0, 1]) > 0.9


def test_one_cause_is_survival():
    y = oracles.lifetimes(Y["event"], Y["time"], Y["entry"])
    options = {"n_estimators": 5, "min_samples_leaf": 10, "random_state": 0}
    incidence = ff.CompetingRisksForest(**options).fit(X, y).predict_cumulative_incidence(X)
    survival = ff.RandomSurvivalForest(**options).fit(X, y).predict_survival_function(X)
    assert_allclose(1 - incidence[:, 0], survival, atol=1e-14)


@pytest.mark.parametrize("is_late", [False, True])
def test_incidences_are_the_means_of_the_leaves_own(is_late):
    y = Y if is_late else oracles.lifetimes(Y["event"], Y["time"] - 1, kind=int)
    forest = ff.CompetingRisksForest(4, sampling="uniform", oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="in every bag"):
        forest.fit(X, y, SHARES)
    times = np.unique(y["time"])
    by_tree, is_unseen = np.zeros((4, len(X), 3, len(times))), np.ones((4, len(X), 1, 1))
    for tree, (own, bag) in enumerate(zip(forest.apply(X).T, forest.estimators_samples_, strict=True)):
        is_unseen[tree, bag] = 0
        for leaf in np.unique(own):
            rows = bag[own[bag] == leaf]
            by_tree[tree, own == leaf] = oracles.incidences(y[rows], SHARES[rows], times, CAUSES)
    expected = by_tree.mean(axis=0)
    assert_allclose(forest.predict_cumulative_incidence(X), expected, atol=1e-12)
    assert_allclose(forest[2].predict_cumulative_incidence(X), by_tree[2], atol=1e-12)
    assert_allclose(forest.predict(X), expected[:, :, forest.is_event_time_].mean(axis=2), atol=1e-12)
    with np.errstate(invalid="ignore"):
        unseen = (by_tree * is_unseen).sum(axis=0) / is_unseen.sum(axis=0)
    assert_allclose(forest.oob_cumulative_incidence(), unseen, atol=1e-12)
    assert_allclose(forest.oob_prediction_, unseen[:, :, forest.is_event_time_].mean(axis=2), atol=1e-12)


def test_incidences_at_any_times(forest):
    whole = np.pad(forest.predict_cumulative_incidence(X), [(0, 0), (0, 0), (1, 0)])
    asked = [30.5, 0.5, np.inf, 1, 30.5]
    assert_allclose(forest.predict_cumulative_incidence(X, asked), whole[:, :, [30, 0, -1, 1, 30]])
    assert forest.predict_cumulative_incidence(X, []).shape == (len(X), 3, 0)
    with pytest.raises(ValueError, match="times must be"):
        forest.predict_cumulative_incidence(X, [-1])


@pytest.mark.parametrize("weights", [None, SHARES])
def test_the_score_is_the_mean_of_the_causes_concordances(forest, weights):
    plain = np.ones(len(Y)) if weights is None else weights

    def each(risks, rows=slice(None), causes=CAUSES):
        return [oracles.concordance(Y[rows], risks[rows, c - 1], plain[rows], c) for c in causes]

    assert_allclose(forest.score(X, Y, weights), np.mean(each(forest.predict(X))))
    rows = Y["event"] != 1
    assert_allclose(
        forest.score(X[rows], Y[rows], plain[rows]), np.mean(each(forest.predict(X), rows, [2, 3]))
    )
    assert np.isnan(forest.score(X[:2], {"event": [0, 0], "time": [1, 2]}))
    weighted = clone(forest).fit(X, Y, weights)
    assert_allclose(weighted.oob_score_, np.mean(each(weighted.oob_prediction_)))


def test_every_form_of_label_gives_one_model(tmp_path):
    tree, words = ff.CompetingRisksTree(random_state=0), np.array(["censored", "a", "b", "c"])[Y["event"]]
    expected = tree.fit(X, Y).predict(X)
    assert tree.causes_.tolist() == CAUSES
    mixed = np.array([0, "a", "b", "c"], object)[Y["event"]]
    forms = (
        Y["event"] * 10.0,
        words,
        pl.Series(words),
        mixed,
        pd.Categorical(words, ["c", "censored", "b", "a"]),
    )
    for event in forms:
        y = {"event": event, "time": Y["time"], "entry": Y["entry"]}
        assert_array_equal(tree.fit(X, y).predict(X), expected)
    assert tree.causes_.tolist() == ["a", "b", "c"]
    table = pl.DataFrame(X).with_columns(end=words, days=Y["time"], joined=Y["entry"])
    dataset = ff.Dataset.build(table, "days", tmp_path / "table.ffd", cause="end", entry="joined")
    assert_array_equal(tree.fit(dataset).predict(table[:, :3]), expected)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ([0, 0, 0], "no event: all 3 rows are censored"),
        (pd.Categorical([0, 1, 1], [0, 1, 2]), "cause 2 has no event"),
        (pl.Series(["0", "a", "a"], dtype=pl.Enum(["0", "a", "b"])), "cause 'b' has no event"),
        ([1, None, 2], "event is missing in row 1"),
        ([1, 2.5, 0], "one is 2.5"),
        ([1, -1, 0], "one is -1"),
        (np.array([1, "a", 0], object), "all numbers or all text"),
    ],
)
def test_bad_events_are_refused_by_name(event, message):
    with pytest.raises(ValueError, match=message):
        ff.CompetingRisksForest().fit(X[:3], {"event": event, "time": [1, 2, 3]})


def test_an_unknown_word_for_censored_gets_a_warning():
    y = {"event": np.array(["alive", "a", "b", "c"])[Y["event"]], "time": Y["time"]}
    with pytest.warns(UserWarning, match="No row is censored, as each of .*'alive'"):
        ff.CompetingRisksTree(max_depth=1).fit(X, y)


def test_other_refusals(forest):
    with pytest.raises(ValueError, match="cause 2 has no event of positive sample_weight"):
        clone(forest).fit(X, Y, Y["event"] != 2)
    with pytest.raises(ValueError, match="over 100 causes"):
        clone(forest).fit(X, {"event": np.arange(len(X)), "time": Y["time"]})
    with pytest.raises(ValueError, match="row 1 has the entry 2 and the time 2"):
        clone(forest).fit(X[:2], {"event": [1, 2], "time": [1, 2], "entry": [0, 2]})
    with pytest.raises(ValueError, match="y names the cause 4, which has no event in training"):
        forest.score(X[:2], {"event": [1, 4], "time": [1, 2]})
    with pytest.raises(ValueError, match="use CompetingRisksForest"):
        ff.RandomSurvivalForest().fit(X, Y)
    with pytest.raises(ValueError, match="Fit with oob_score=True"):
        ff.CompetingRisksForest(2).fit(X, Y).oob_cumulative_incidence()
    bad = {
        "names the cause 7": {7: 1},
        "all 0": dict.fromkeys(CAUSES, 0),
        "finite": {1: -1},
        "a dict": [1, 2],
    }
    for message, weights in bad.items():
        with pytest.raises(ValueError, match=f"cause_weights.*{message}"):
            ff.CompetingRisksForest(cause_weights=weights).fit(X, Y)


def test_jobs_warm_starts_merges_and_searches(forest):
    plain = clone(forest).set_params(oob_score=False)
    warm = clone(plain).set_params(n_estimators=3, warm_start=True).fit(X, Y).set_params(n_estimators=30)
    for other in clone(plain).set_params(n_jobs=2), warm:
        assert_array_equal(other.fit(X, Y).predict(X), forest.predict(X))
    other = clone(forest).set_params(random_state=1).fit(X, Y)
    halves = [each.predict_cumulative_incidence(X) for each in (forest, other)]
    assert_allclose(ff.merge([forest, other]).predict_cumulative_incidence(X), np.mean(halves, 0))
    with pytest.raises(ValueError, match="differ in their causes"):
        ff.merge([forest, plain.fit(X, {"event": Y["event"] * 2, "time": Y["time"]})])
    search = GridSearchCV(plain, {"min_samples_leaf": [10, 200]}, cv=2).fit(X, Y)
    assert search.cv_results_["mean_test_score"][1] == 0.5 < search.best_score_


def test_inspection(forest):
    assert inspection.oob_importance(forest, X, Y).importances_mean.argmax() == 1
    assert forest.feature_importances_.sum() == pytest.approx(1)
    assert inspection.oob_curve(forest, X, Y)[-1] == pytest.approx(1 - forest.oob_score_)
    explained = inspection.shap_values(forest, X[:5])
    assert_allclose(explained.base_values + explained.values.sum(axis=1), forest.predict(X[:5]), atol=1e-14)


def test_the_picture(forest):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    expected = forest.predict_cumulative_incidence(X[:4], [5, 20])
    for cause, curves, first in (None, expected.mean(axis=0), "cause 1"), (2, expected[:, 1], "row 0"):
        ax = ff.plot.cumulative_incidence(forest, X[:4], cause=cause, times=[20, 5])
        assert_allclose([line.get_ydata() for line in ax.lines], curves)
        assert ax.get_legend().get_texts()[0].get_text() == first
        pyplot.close(ax.figure)
    with pytest.raises(ValueError, match="the cause 9"):
        ff.plot.cumulative_incidence(forest, X[:4], cause=9)


def test_incidences_on_mgus2(data_dir):
    frame = pd.read_csv(data_dir / "mgus2.csv.gz")
    y = frame[["time", "event"]]
    table = frame.drop(columns=y.columns)
    forest = ff.CompetingRisksForest(1, bootstrap=False, min_samples_split=10**6).fit(table, y)
    assert_allclose(
        forest.predict_cumulative_incidence(table[:1], 120), [[[0.063722], [0.531818]]], atol=5e-7
    )
