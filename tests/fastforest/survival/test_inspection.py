"""Importance, tuning, Shapley values and pictures of survival models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import make_scorer

import fastforest as ff
from fastforest import inspection, plot
from fastforest.kernels.explain.permutation import draw_donors
from tests.fastforest.survival import oracles

X, Y = oracles.table(0, 300, n_times=60, n_columns=4)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y)) / 2


@pytest.fixture(scope="module")
def forest():
    return ff.RandomSurvivalForest(30, oob_score=True, random_state=0).fit(X, Y, WEIGHTS)


def unseen_rows(bag):
    return np.setdiff1d(np.flatnonzero(WEIGHTS), bag)


def test_the_curve_is_the_discordance_of_the_trees_so_far(forest):
    errors = inspection.oob_curve(forest, X, Y, sample_weight=WEIGHTS)
    rows = unseen_rows(forest.estimators_samples_[0])
    assert_allclose(1 - errors[0], oracles.concordance(Y[rows], forest[0].predict(X[rows]), WEIGHTS[rows]))
    assert_allclose(1 - errors[-1], forest.oob_score_)


def test_importance_is_the_fall_in_a_tree_s_concordance(forest):
    found = inspection.oob_importance(forest, X, Y, sample_weight=WEIGHTS)
    assert found.importances_mean.argsort()[-2:].tolist() == [2, 0]
    rows = unseen_rows(forest.estimators_samples_[3])
    donors, stream = np.empty_like(rows), int(np.random.RandomState(0).randint(2**63, dtype=np.int64))
    draw_donors(forest._model.trees[3].seed ^ stream, rows, donors)
    shuffled = np.column_stack([X[donors, 0], X[rows, 1:]])
    before, after = (
        oracles.concordance(Y[rows], forest[3].predict(x), WEIGHTS[rows]) for x in (X[rows], shuffled)
    )
    assert_allclose(found.importances[0, 3], before - after)


def test_tuning_ranks_by_concordance_or_a_scorer():
    forest, grid = ff.RandomSurvivalForest(30, random_state=0), {"min_samples_leaf": [80, 10]}
    tuned = inspection.tune_oob(forest, X, Y, grid)
    assert tuned.best_params == {"min_samples_leaf": 10}
    assert_allclose(1 - tuned.best_error, tuned.best_estimator.oob_score_)
    scorer = make_scorer(lambda y, risks: oracles.concordance(y, risks, np.ones(len(y))))
    for scoring in scorer, "concordance":
        errors = inspection.tune_oob(forest, X, Y, grid, scoring=scoring).results["oob_error"]
        assert_allclose(errors, tuned.results["oob_error"])
    with pytest.raises(ValueError, match=r"does not suit survival\. Choose from: concordance"):
        inspection.tune_oob(forest, X, Y, grid, scoring="r2")


def test_selection_finds_the_columns_of_the_hazard():
    selection = inspection.select_features(ff.RandomSurvivalForest(30), X, Y, n_rounds=3)
    assert selection.support[0] and not selection.support[[1, 3]].any()


def test_shapley_values_add_up_to_the_risk(forest):
    found = inspection.shap_values(forest, X)
    assert_allclose(found.base_values + found.values.sum(axis=1), forest.predict(X))
    assert abs(found.values).mean(axis=0).argmax() == 0


def test_onnx_says_that_it_has_no_curves(forest):
    pytest.importorskip("onnx")
    with pytest.raises(ValueError, match="RandomSurvivalForest cannot be exported: ONNX's trees"):
        forest.to_onnx()


def test_pictures(forest):
    figure = pytest.importorskip("matplotlib.figure")
    ax = plot.survival_curves(forest, X[:2], labels=["$a$", "_b"], ax=figure.Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$a$", "_b"]
    times, curve = ax.lines[1].get_data()
    assert (times[0], times[-1]) == (0, Y["time"].max())
    assert_array_equal(curve, forest.predict_survival_function(X[1:2], times)[0])
    ax = plot.survival_curves(forest, X[:1], kind="hazard", times=[9, 3], ax=figure.Figure().subplots())
    assert_array_equal(ax.lines[0].get_ydata(), forest.predict_cumulative_hazard_function(X[:1], [3, 9])[0])
    for options, message in ({"kind": "risk"}, "kind must be"), ({"labels": ["a"]}, "each of the 2 rows"):
        with pytest.raises(ValueError, match=message):
            plot.survival_curves(forest, X[:2], **options)
    tree = ff.SurvivalTree(max_depth=1).fit(X, Y)
    assert f"{tree.predict(X).max():.4g}" in tree.to_text()
    assert plot.tree(tree, ax=figure.Figure().subplots()).texts
