import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1

import fastforest as ff
from fastforest._fit import training
from fastforest.inspection import oob_curve, select_features, tree_correlation, tune_oob

X, y = make_friedman1(300, noise=1, random_state=0)


def simulate(forest, n_rows):
    """rho and sigma2 over fresh training sets, and the variance of whole forests."""
    asked, cells = make_friedman1(200, random_state=999)[0], []
    for seed in range(60):
        forest.set_params(random_state=seed).fit(*make_friedman1(n_rows, noise=1, random_state=seed + 1))
        cells.append([tree.predict(asked) for tree in forest])
    cells = np.array(cells) - np.mean(cells, axis=(0, 1))
    n_trees, squares = len(forest), (cells**2).sum(axis=1).mean()
    covariance = ((cells.sum(axis=1) ** 2).mean() - squares) / (n_trees * (n_trees - 1))
    return covariance * n_trees / squares, squares / n_trees, cells.mean(axis=1).var(axis=0, ddof=1).mean()


@pytest.mark.parametrize("max_features", [2, 10])
def test_tree_correlation_agrees_with_fresh_data(max_features):
    forest = ff.RandomForestRegressor(12, max_features=max_features)
    tables = [make_friedman1(300, noise=1, random_state=100 + seed) for seed in range(8)]
    results = [tree_correlation(forest, *table, n_resamples=4, n_trees=12) for table in tables]
    rho, sigma2, variance = simulate(forest, 135)
    assert np.mean([result.rho for result in results]) == pytest.approx(rho, abs=0.03)
    assert np.mean([result.sigma2 for result in results]) == pytest.approx(sigma2, rel=0.1)
    assert np.mean([result.variance(12) for result in results]) == pytest.approx(variance, rel=0.15)
    result = results[0]
    assert result.n_rows == 135
    assert result.variance([1, np.inf]) == pytest.approx([result.sigma2, result.rho * result.sigma2])


def test_trees_with_no_randomness_have_a_correlation_of_one():
    forest = ff.BaggedTreesRegressor(bootstrap=False, max_depth=1)
    assert tree_correlation(forest, X, y, n_resamples=2, n_trees=3).rho == pytest.approx(1)
    assert tree_correlation(forest, X, np.ones(300), n_resamples=2, n_trees=3).variance(5) == 0


def test_every_kind_of_table_can_be_refitted(case):
    forest, table = clone(case.forest).set_params(n_estimators=25), (case.X, case.y)
    terms = tree_correlation(forest, *table, n_resamples=2, n_trees=5, **case.extras)
    assert 0 <= terms.rho < 0.5
    assert terms.sigma2 > 0
    wins = select_features(forest, *table, n_rounds=5, **case.extras).wins
    assert wins[0] == 1 > wins[4]
    tuned = tune_oob(forest, *table, {"max_depth": [1, 9]}, **case.extras)
    assert tuned.best_params == {"max_depth": 9}
    assert tuned.best_error == oob_curve(tuned.best_estimator, *table, **case.extras)[-1]
    assert not hasattr(forest, "estimators_")


def test_selecting_five_columns_among_500_lowers_the_test_error():
    X, y = make_friedman1(1500, 500, noise=1, random_state=0)
    forest = ff.RandomForestRegressor(50, max_features=0.15, random_state=0)
    selection = select_features(forest, X[:500], y[:500], n_rounds=3)
    assert {"x0", "x1", "x3", "x4"} <= set(selection.selected_names)
    assert selection.support[5:].sum() <= 2
    errors = [
        np.mean((forest.fit(table[:500], y[:500]).predict(table[500:]) - y[500:]) ** 2)
        for table in (X, X[:, selection.support])
    ]
    assert errors[1] < 0.8 * errors[0]


def test_noise_that_describes_groups_is_not_selected():
    rng = np.random.default_rng(0)
    groups, selected = np.repeat(np.arange(40), 10), 0
    for _ in range(4):
        X, y = rng.normal(size=(40, 20))[groups], rng.normal(size=40)[groups]
        selected += select_features(
            ff.RandomForestRegressor(50), X, y, groups=groups, n_rounds=5
        ).support.sum()
    assert selected <= 4


def test_selection_keeps_names_and_constraints():
    frame = pd.DataFrame(X).add_prefix("c")
    forest = ff.RandomForestRegressor(
        60, max_features=4, monotonic_cst={"c3": 1}, oob_score=True, random_state=0
    )
    assert {"c0", "c1", "c3"} <= set(select_features(forest, frame, y, n_rounds=3).selected_names)
    assert not select_features(forest, frame, np.ones(300), n_rounds=1).support.any()


def test_tuning_equals_separate_fits_and_ranks_once(monkeypatch):
    calls, rank_table = [], training.rank_table
    monkeypatch.setattr(training, "rank_table", lambda *given: calls.append(1) or rank_table(*given))
    forest = ff.RandomForestRegressor(20, random_state=0)
    tuned = tune_oob(forest, X, y)
    assert len(calls) == 1
    errors = tuned.results.pop("oob_error")
    candidates = [
        dict(zip(tuned.results, row, strict=True)) for row in zip(*tuned.results.values(), strict=True)
    ]
    assert len(candidates) == 24
    assert errors == [oob_curve(clone(forest).set_params(**each).fit(X, y), X, y)[-1] for each in candidates]
    assert errors[0] == oob_curve(forest.fit(X, y), X, y)[-1]
    assert tuned.best_params == candidates[np.argmin(errors)]
    assert np.array_equal(tuned.best_estimator.predict(X), clone(tuned.best_estimator).fit(X, y).predict(X))


def test_tuning_keeps_to_what_a_family_has():
    tuned = tune_oob(ff.BaggedTreesRegressor(30, replace=False, oob_score=True), X, y)
    assert list(tuned.results) == ["max_samples", "min_samples_leaf", "oob_error"]
    assert tuned.best_estimator.oob_score_ == pytest.approx(1 - tuned.best_error / y.var())


def test_a_candidate_with_no_row_out_of_bag_cannot_win():
    forest = ff.RandomForestRegressor(3, replace=False)
    assert tune_oob(forest, X, y, {"max_samples": [1.0, 0.5]}).best_params == {"max_samples": 0.5}
    with pytest.raises(ValueError, match="No row is out of bag"):
        tune_oob(forest, X, y, {"max_samples": [1.0]})


@pytest.mark.parametrize(
    ("call", "options", "words"),
    [
        (tune_oob, {"grid": {"depth": [1]}}, "Invalid parameter 'depth'"),
        (tune_oob, {"grid": {"max_depth": [1, 0]}}, "'max_depth' parameter"),
        (tune_oob, {"grid": {"bootstrap": [True, False]}}, "no bags"),
        (tune_oob, {"grid": {"categorical_features": [[0]]}}, "read only once"),
        (tune_oob, {"grid": []}, "no candidates"),
        (select_features, {"n_rounds": 0}, "n_rounds"),
        (tree_correlation, {"n_trees": 1}, "n_trees"),
        (tree_correlation, {"groups": np.arange(300) % 4}, "at least 5 groups"),
    ],
)
def test_mistakes_are_named(call, options, words):
    with pytest.raises(ValueError, match=words):
        call(ff.RandomForestRegressor(2), X, y, **options)


@pytest.mark.parametrize("call", [tune_oob, select_features])
def test_a_forest_without_bags_is_refused(call):
    with pytest.raises(ValueError, match="no bags"):
        call(ff.ExtraTreesRegressor(2), X, y)
