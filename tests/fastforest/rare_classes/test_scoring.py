import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics

import fastforest
from fastforest import RandomForestClassifier, RandomForestRegressor, inspection


def forest(n_trees=30, **parameters):
    return RandomForestClassifier(n_trees, random_state=0, **parameters)


def test_oob_score_takes_names_and_scorers(rare_table, tmp_path):
    X, y, _ = rare_table(500)
    weights, labels = 1 + np.arange(500) % 3, np.array(["no", "yes"])[y]
    named = forest(oob_score="roc_auc").fit(X, labels, weights)
    shares = named.oob_decision_function_[:, 1]
    assert named.oob_score_ == pytest.approx(metrics.roc_auc_score(y, shares, sample_weight=weights))
    scorer = metrics.make_scorer(metrics.log_loss, greater_is_better=False, response_method="predict_proba")
    expected = -metrics.log_loss(y, shares, sample_weight=weights)
    assert forest(oob_score=scorer).fit(X, labels, weights).oob_score_ == pytest.approx(expected)
    named.save(tmp_path / "model.ff")
    loaded = fastforest.load(tmp_path / "model.ff")
    assert (loaded.oob_score, loaded.oob_score_) == ("roc_auc", named.oob_score_)


def test_a_function_of_probabilities_is_given_them(rare_table):
    X, y, _ = rare_table(500)
    weights, labels = 1 + np.arange(500) % 3, np.array(["no", "yes"])[y]
    shares = forest(60, oob_score=True).fit(X, labels, weights).oob_decision_function_[:, 1]

    def score(function, targets=labels):
        return forest(60, oob_score=function).fit(X, targets, weights).oob_score_

    for name in "roc_auc_score", "log_loss", "average_precision_score", "brier_score_loss":
        function = getattr(metrics, name)
        assert score(function) == pytest.approx(function(y, shares, sample_weight=weights)), name
    expected = metrics.average_precision_score(1 - y, 1 - shares, sample_weight=weights)
    assert score(partial(metrics.average_precision_score, pos_label="no")) == pytest.approx(expected)
    assert score(lambda y_true, y_score: y_score.mean()) == pytest.approx(shares.mean())
    assert score(lambda y_true, y_pred: (y_pred == "yes").mean()) == (shares > 0.5).mean()
    three, both = np.digitize(X[:, 0], np.quantile(X[:, 0], [0.3, 0.6])), np.column_stack([y, X[:, 1] > 0])
    assert score(metrics.roc_auc_score, three) == pytest.approx(score("roc_auc_ovr", three))
    assert score(metrics.log_loss, three) == pytest.approx(-score("neg_log_loss", three))
    model = forest(oob_score=metrics.roc_auc_score).fit(X, both)
    assert model.oob_score_ == pytest.approx(metrics.roc_auc_score(both, model.oob_decision_function_[:, 1]))
    with pytest.raises(ValueError, match="two classes in each"):
        score(metrics.log_loss, np.column_stack([y, three]))


def test_scoring_many_classes_keeps_to_the_memory_limit():
    rng = np.random.default_rng(0)
    X, y = rng.integers(50, size=(40_000, 2)), rng.integers(100, size=40_000)
    weights = np.arange(40_000) % 3
    model = forest(40, max_depth=2, oob_score="neg_log_loss", memory_limit="48MB")
    model.fit(X[:300], y[:300])  # Loads the kernels.
    tracemalloc.start()
    try:
        model.fit(X, y, weights)
        assert tracemalloc.get_traced_memory()[1] < 48e6
    finally:
        tracemalloc.stop()
    own = model.oob_decision_function_[np.arange(len(y)), y].clip(np.finfo(float).eps)
    assert model.oob_score_ == pytest.approx(np.average(np.log(own), weights=weights))
    for unbounded in "roc_auc_ovr", metrics.log_loss:
        with pytest.raises(ValueError, match="Raise memory_limit"):
            model.set_params(oob_score=unbounded).fit(X, y)


@pytest.mark.parametrize(("name", "words"), [("auc", "unknown"), ("r2", "regression"), ("f1", "f1_macro")])
def test_a_wrong_metric_is_refused_everywhere(name, words):
    X, y = np.arange(30.0)[:, None], np.arange(30) % 3
    with pytest.raises(ValueError, match=words):
        forest(oob_score=name).fit(X, y)
    for call in (
        inspection.oob_curve,
        inspection.oob_importance,
        inspection.tune_oob,
        inspection.select_features,
    ):
        with pytest.raises(ValueError, match=words):
            call(forest(3).fit(X, y), X, y, scoring=name)


def test_the_curve_is_the_loss_of_each_smaller_forest(rare_table):
    X, y, _ = rare_table(500)
    whole = forest(40).fit(X, y)
    curve = inspection.oob_curve(whole, X, y, scoring="roc_auc")
    assert curve[29] == pytest.approx(1 - forest(30, oob_score="roc_auc").fit(X, y).oob_score_)
    by_name = inspection.oob_curve(whole, X, y, scoring="accuracy")
    np.testing.assert_allclose(by_name, inspection.oob_curve(whole, X, y))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_importance_by_the_default_metrics_name_is_the_default(form, rare_table):
    X, y, chances = rare_table(300)
    X, given = form(X), {"sample_weight": np.arange(300) % 3, "feature_groups": {"a": [0, 2], "b": [3]}}
    for model, targets, name in (
        (forest(4, min_samples_leaf=3), y, "accuracy"),
        (RandomForestRegressor(4, random_state=0), chances, "neg_mean_squared_error"),
    ):
        model.fit(X, targets, given["sample_weight"])
        found = inspection.oob_importance(model, X, targets, scoring=name, **given).importances
        expected = inspection.oob_importance(model, X, targets, **given).importances
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_auc_finds_the_columns_of_a_rare_class(rare_table):
    X, y, _ = rare_table(2000)
    model = forest(10, sampling="balanced", min_samples_leaf=5).fit(X, y)
    found = inspection.oob_importance(model, X, y, scoring="roc_auc").importances
    unpooled = inspection.oob_importance(model, X, y, scoring=metrics.get_scorer("roc_auc")).importances
    np.testing.assert_allclose(found, unpooled, atol=1e-12)
    assert list(np.argsort(-found.mean(axis=1))[:2]) == [0, 1]
    assert inspection.select_features(model, X, y, scoring="roc_auc", n_rounds=1).support[0]


def test_tuning_ranks_by_the_forests_metric(rare_table):
    X, y, _ = rare_table(1000)
    grid = {"sampling": ["uniform", "balanced"]}
    assert inspection.tune_oob(forest(), X, y, grid).best_params == {"sampling": "uniform"}
    tuned = inspection.tune_oob(forest(oob_score="recall"), X, y, grid)
    assert tuned.best_params == {"sampling": "balanced"}
    assert tuned.best_error == pytest.approx(1 - tuned.best_estimator.oob_score_)
    assert inspection.tune_oob(forest(), X, y, grid, scoring="recall").results == tuned.results
    with pytest.warns(UserWarning, match="ranks by error rate"):
        inspection.tune_oob(forest(oob_score=metrics.recall_score), X, y, grid)
    default = inspection.tune_oob(forest(sampling="balanced"), X, y).results
    assert set(default["max_samples"]) == {None, y.sum()}
