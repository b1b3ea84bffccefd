"""Rows that come under observation late: in the search, the leaves and Harrell's C, by every route."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastforest as ff
from fastforest import inspection
from fastforest._tasks.survival import kaplan_meier
from tests.fastforest.survival import oracles
from tests.fastforest.survival.test_splits import WEIGHTS, assert_statistic

X, Y = oracles.varied_table(0, 300, n_times=60)
SHARES = np.random.default_rng(0).integers(0, 4, len(Y)) / 3
FORESTS = [ff.RandomSurvivalForest, ff.ExtraSurvivalTrees]


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("n_times", [None, 3, 12])
def test_every_split_is_best(weighting, n_times):
    for seed, limits in enumerate([{"min_samples_leaf": 1, "min_samples_split": 2}, {}]):
        (X, y), random = oracles.varied_table(seed, 120, n_times), np.random.default_rng(seed)
        X[random.random(X.shape) < 0.15 * seed] = np.nan
        weights = WEIGHTS[weighting](random, len(y))
        tree = ff.SurvivalTree(random_state=seed, **limits).fit(X, y, weights)
        assert tree.get_n_leaves() > 1
        oracles.assert_every_split_is_best(tree, X, y, weights)


def test_a_node_too_large_for_the_caches():
    X, y = oracles.varied_table(0, 9000, n_times=700)
    X = np.digitize(X[:, :1], [-1, 0, 1]).astype(float)
    statistics = oracles.log_rank(y, np.ones(len(y)), X[:, 0] <= np.arange(3)[:, None])
    assert_statistic(X, y, float(statistics.max()), 1e-10)


def test_groups_that_are_never_at_risk_together_are_not_split():
    time, era = np.arange(1.0, 61), np.arange(60) // 20
    y = oracles.lifetimes(np.ones(60), time, 20 * era)
    for weights in None, np.linspace(1, 2, 60):
        assert ff.SurvivalTree().fit(era[:, None], y, weights).get_n_leaves() == 1


def test_a_life_cut_in_two_is_the_same_life():
    """The first part is censored where the second enters."""
    X, y = oracles.varied_table(1, 150, n_times=20, is_late=False)
    middle = y["time"] / 2
    parts = oracles.lifetimes(
        np.append(0 * y["event"], y["event"]), np.append(middle, y["time"]), np.append(0 * middle, middle)
    )
    tree = ff.SurvivalTree(max_depth=3, min_samples_leaf=1, min_samples_split=2, random_state=0)
    whole = tree.fit(X, y).predict_survival_function(X, np.arange(21))
    assert_allclose(tree.fit(np.vstack([X, X]), parts).predict_survival_function(X, np.arange(21)), whole)


def test_entries_before_every_event_change_nothing():
    forest = ff.RandomSurvivalForest(5, random_state=0)
    plain = forest.fit(X, oracles.lifetimes(Y["event"], Y["time"])).predict(X)
    assert_array_equal(forest.fit(X, oracles.lifetimes(Y["event"], Y["time"], 0 * SHARES)).predict(X), plain)


@pytest.mark.parametrize("kind", FORESTS)
def test_curves_are_the_means_of_the_leaves_own(kind):
    forest = kind(4, sampling="uniform", random_state=0).fit(X, Y, SHARES)
    times, expected = np.unique(Y["time"]), np.zeros((len(X), 2, len(forest.unique_times_)))
    for own, bag in zip(forest.apply(X).T, forest.estimators_samples_, strict=True):
        for leaf in np.unique(own):
            rows = bag[own[bag] == leaf]
            expected[own == leaf] += np.array(oracles.curves(Y[rows], SHARES[rows], times)) / 4
    assert_allclose(forest.predict_survival_function(X), expected[:, 0], atol=1e-12)
    assert_allclose(forest.predict_cumulative_hazard_function(X), expected[:, 1])


def test_a_column_s_only_cut_has_its_statistic():
    y, column = Y[:120], X[:120, 2:]
    assert_statistic(column, y, float(oracles.log_rank(y, np.ones(120), column[:, 0] > 0)[0]), 1e-10)


@pytest.mark.parametrize("weights", [None, SHARES])
def test_a_pair_is_comparable_only_if_both_are_at_risk(weights):
    tree, plain = ff.SurvivalTree(max_depth=3).fit(X, Y), np.ones(len(Y)) if weights is None else weights
    assert_allclose(tree.score(X, Y, weights), oracles.concordance(Y, tree.predict(X), plain))
    forest = ff.RandomSurvivalForest(40, oob_score=True, random_state=0).fit(X, Y, weights)
    assert_allclose(forest.oob_score_, oracles.concordance(Y, forest.oob_prediction_, plain))
    apart = {"event": [1, 1, 1], "time": [1, 2, 3], "entry": [0, 1, 2]}
    assert np.isnan(tree.score(X[:3], apart, [0.1, 0.2, 0.7]))


def test_levels_are_cut_in_order_of_their_relative_risk():
    levels, ones = np.digitize(X[:, 0], np.linspace(-1, 1, 6)) * 3 % 7, np.ones(len(Y))
    expected = oracles.curves(Y, ones, Y["time"])[1] - oracles.curves(Y, ones, Y["entry"])[1]
    ranks = (np.bincount(levels, Y["event"]) / np.bincount(levels, expected)).argsort().argsort()[levels]
    best = oracles.log_rank(Y, ones, ranks <= np.arange(6)[:, None]).max()
    tree = ff.SurvivalTree(max_depth=1, categorical_features=[0]).fit(levels[:, None], Y)
    assert_allclose(oracles.log_rank(Y, ones, tree.apply(levels[:, None]) == 1), best)


def test_a_column_that_only_delays_entry_does_not_matter():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"effect": random.random(3000), "site": random.integers(0, 12, 3000).astype(str)})
    time, entry = random.exponential(np.exp(table["effect"] / 2)), table["site"].astype(int) / 6
    table, y = table[entry < time], oracles.lifetimes(np.ones(3000), time, entry)[entry < time]
    stump = ff.SurvivalTree(max_depth=1)
    assert stump.fit(table, y).tree_.feature[0] == 0
    assert stump.fit(table, oracles.lifetimes(y["event"], y["time"])).tree_.feature[0] == 1


def test_default_leaves_keep_curves_true_where_few_are_at_risk_together():
    random, ages = np.random.default_rng(0), np.array([60, 70, 80])
    table, entry = random.random((6000, 3)), random.uniform(50, 90, 6000)
    scales = 85 - 15 * table[:, :1]
    death, end = scales[:, 0] * random.weibull(8, 6000), entry + random.uniform(0, 10, 6000)
    y, is_seen = oracles.lifetimes(death <= end, np.minimum(death, end), entry), death > entry
    truth = np.exp((50 / scales) ** 8 - (ages / scales) ** 8)

    def bias(**options):
        forest = ff.RandomSurvivalForest(30, random_state=0, **options).fit(table[is_seen], y[is_seen])
        return np.abs((forest.predict_survival_function(table, ages) - truth).mean(axis=0)).max()

    assert bias() < 0.05 < 0.1 < bias(min_samples_leaf=10)


@pytest.mark.parametrize(
    ("kind", "size"), [*zip([*FORESTS, ff.CompetingRisksForest], [10, 5, 15], strict=True)]
)
def test_default_leaves_grow_only_with_late_entry(kind, size):
    y = oracles.lifetimes(Y["event"], Y["time"])
    default, named = kind(2, random_state=0), kind(2, min_samples_leaf=size, random_state=0)
    assert_array_equal(default.fit(X, y).predict(X), named.fit(X, y).predict(X))


def test_tuning_refuses_a_table_with_no_event_by_name():
    with pytest.raises(ValueError, match="no event"):
        inspection.tune_oob(
            ff.RandomSurvivalForest(), X, oracles.lifetimes(0 * SHARES, Y["time"], Y["entry"])
        )


def test_a_sparse_table_grows_a_best_tree():
    table = np.where(np.random.default_rng(0).random(X.shape) < 0.6, 0, X)[:150]
    tree = ff.SurvivalTree(random_state=0).fit(sparse.csr_array(table), Y[:150])
    oracles.assert_every_split_is_best(tree, table, Y[:150])


def test_threads_that_share_a_tree_grow_the_same_one():
    X, y = oracles.varied_table(0, 70_000, n_times=500, n_causes=2)
    tree = ff.CompetingRisksTree(max_depth=3, random_state=0)
    assert_array_equal(clone(tree).set_params(n_jobs=2).fit(X, y).predict(X), tree.fit(X, y).predict(X))


@pytest.mark.parametrize("kind", FORESTS)
def test_every_route_gives_one_forest(kind, tmp_path):
    table = pl.DataFrame(X).with_columns(died=Y["event"], days=Y["time"], joined=Y["entry"])
    features, forest = table[:, :3], kind(30, bootstrap=True, oob_score=True, random_state=0)
    whole = clone(forest).fit(features, Y)
    whole.save(tmp_path / "rows.ff", training_rows=True)
    whole.save(tmp_path / "bare.ff")
    named = table.rename({"died": "event", "days": "time", "joined": "entry"})
    others = [
        clone(forest).fit(features, named["entry", "event", "time"]),
        clone(forest).fit(ff.Dataset.build(table, "days", tmp_path / "a.ffd", event="died", entry="joined")),
        clone(forest).fit(ff.Dataset.build(named, ["event", "entry", "time"], tmp_path / "b.ffd")),
        pickle.loads(pickle.dumps(whole)),
        ff.load(tmp_path / "rows.ff"),
        ff.load(tmp_path / "bare.ff").restore_training_rows(features, Y),
    ]
    for other in others:
        assert_array_equal(other.oob_prediction_, whole.oob_prediction_)
        assert other.oob_score_ == whole.oob_score_
    second = clone(forest).set_params(random_state=1).fit(features, Y)
    merged = ff.merge([whole, second])
    assert_allclose(merged.predict(features), (whole.predict(features) + second.predict(features)) / 2)
    assert inspection.oob_importance(merged, features, Y).importances_mean.argmin() == 1
    with pytest.raises(ValueError, match="only then an entry"):
        ff.Dataset.build(table, "days", tmp_path / "c.ffd", entry="joined")


def test_out_of_bag_curves_and_their_scores_follow_the_entries():
    forest = ff.RandomSurvivalForest(30, oob_score=True, random_state=0).fit(X, Y)
    unseen = np.array([~np.isin(np.arange(len(X)), bag) for bag in forest.estimators_samples_])[:, :, None]
    curves = np.array([tree.predict_survival_function(X, [10, 30]) for tree in forest])
    assert_allclose(forest.oob_survival_function([10, 30]), curves.mean(axis=0, where=unseen), atol=1e-14)
    scores = inspection.brier_score(forest, times=[10, 30])
    assert (scores.scores < scores.reference).all()


def test_the_report_s_curves_follow_the_entries():
    times = np.arange(60.0)
    assert_allclose(kaplan_meier(Y, times), oracles.curves(Y, np.ones(len(Y)), times)[0])


def test_survival_by_age_on_flchain(data_dir):
    frame = pd.read_csv(data_dir / "flchain.csv.gz").query("futime > 0")
    ages = (
        frame["age"] * 365.25 + frame["futime"]
    ) / 365.25  # So equal ages are equal floats, as R has them.
    y = {"event": frame["death"], "entry": frame["age"], "time": ages}
    tree = ff.SurvivalTree(min_samples_split=10**6).fit(frame[["kappa"]], y)
    found = tree.predict_survival_function(frame[["kappa"]][:1], [70, 80, 90])
    assert_allclose(found, [[0.838899, 0.618542, 0.254778]], atol=5e-7)
