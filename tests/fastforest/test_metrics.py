import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import f1_score, fbeta_score, get_scorer, log_loss, make_scorer

from fastforest._evaluation.metrics import Metric, metric_names
from fastforest._model.tasks import Classification, Regression

X = np.random.default_rng(0).normal(size=(90, 2))
SIGNAL = X[:, 0] + np.random.default_rng(1).normal(size=90)
WEIGHTS = np.linspace(1, 3, 90)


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
