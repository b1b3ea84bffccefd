import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import f1_score, fbeta_score, get_scorer, log_loss, make_scorer

from fastforest._evaluation.metrics import Metric, metric_names
from fastforest._tasks.classification import Classification
from fastforest._tasks.regression import Regression
from fastforest.linear import LogisticElasticNetCV, RidgeCV

X = np.random.default_rng(0).normal(size=(90, 2))
SIGNAL = X[:, 0] + np.random.default_rng(1).normal(size=90)
WEIGHTS = np.linspace(1, 3, 90)


@pytest.mark.parametrize("name", ["_sign", "_score_func", "_response_method"])
def test_a_private_name_of_scikit_learn_that_has_gone_is_an_error(name):
    metric = Metric.of("neg_mean_squared_error", Regression(1))
    delattr(metric.scorer, name)
    with pytest.raises(AttributeError, match=name):
        assert metric.is_of_labels and metric.loss(X[:, :1], X[:, 1:]) > 0


@pytest.mark.parametrize(
    ("kind", "y", "name", "scorer"),
    [
        (RidgeCV, SIGNAL, "r2", lambda model, X, y: model.score(X, y)),
        (LogisticElasticNetCV, SIGNAL > 0, "accuracy", lambda model, X, y: model.score(X, y)),
        (LogisticElasticNetCV, SIGNAL > 0, "roc_auc", get_scorer("roc_auc")),
        (LogisticElasticNetCV, SIGNAL > 0, "neg_log_loss", get_scorer("neg_log_loss")),
    ],
)
def test_a_scorer_may_call_any_method_of_the_stand_in(kind, y, name, scorer):
    named, called = (kind([0.01, 0.1], cv=3, scoring=each).fit(X, y).cv_mean_ for each in (name, scorer))
    assert called == pytest.approx(named)


def predicted(labels):
    task, y = Classification.read(labels, len(labels), "test")
    model = LogisticRegression().fit(X, labels)
    return task, y, model, model.predict_proba(X)


@pytest.mark.parametrize("first", [0, 1])
def test_every_name_for_two_classes_agrees_with_scikit_learn(first):
    labels = first + (SIGNAL > 0.5)
    task, y, model, cells = predicted(labels)
    for name in metric_names("classification"):
        if not name.endswith("_samples") and name != "top_k_accuracy":
            assert Metric.of(name, task).score(cells, y) == pytest.approx(get_scorer(name)(model, X, labels))


def test_every_name_for_numbers_agrees_with_scikit_learn():
    targets = np.exp(SIGNAL)
    model = PoissonRegressor().fit(X, targets)
    for name in metric_names("regression"):
        found = Metric.of(name, Regression(1)).score(model.predict(X)[:, None], targets[:, None])
        assert found == pytest.approx(get_scorer(name)(model, X, targets))


def test_text_labels_weights_and_scorers():
    labels = np.where(SIGNAL > 0.5, "yes", "no")
    task, y, model, cells = predicted(labels)
    expected = f1_score(labels, model.predict(X), pos_label="yes", sample_weight=WEIGHTS)
    assert Metric.of("f1", task).score(cells, y, WEIGHTS) == pytest.approx(expected)
    assert Metric.of("f1", task).loss(cells, y, WEIGHTS) == pytest.approx(1 - expected)
    assert Metric.of("neg_log_loss", task).loss(cells, y) == pytest.approx(log_loss(labels, cells))
    for scorer in make_scorer(fbeta_score, beta=2, pos_label="no"), lambda m, X, y: (m.predict(X) == y).sum():
        assert Metric.of(scorer, task).score(cells, y) == pytest.approx(scorer(model, X, labels))


def test_a_row_mean_adds_up_over_blocks_that_lack_classes():
    task, y, _, cells = predicted(np.digitize(SIGNAL, [-1, 1]))
    for name in "neg_log_loss", "neg_brier_score", "top_k_accuracy", "accuracy":
        metric, blocks = Metric.of(name, task), np.split(np.argsort(SIGNAL), 9)
        assert metric.is_row_mean
        scores = [metric.score(cells[rows], y[rows]) for rows in blocks]
        assert np.mean(scores) == pytest.approx(metric.score(cells, y))


@pytest.mark.parametrize(
    ("scoring", "task", "words"),
    [
        ("auc", Classification([np.arange(2)]), "unknown. Try 'roc_auc'"),
        ("log_loss", Classification([np.arange(2)]), "Try 'neg_log_loss'"),
        ("r2", Classification([np.arange(2)]), "is for regression"),
        ("roc_auc", Regression(1), "is for classification"),
        ("roc_auc", Classification([np.arange(3)]), "3 classes.*roc_auc_ovr"),
        (f1_score, Classification([np.arange(2)]), "make_scorer"),
    ],
)
def test_refusals(scoring, task, words):
    with pytest.raises(ValueError, match=words):
        Metric.of(scoring, task)
