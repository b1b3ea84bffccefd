"""Bags that are drawn by weight, as they are by default."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import recall_score

from fastforest import RandomForestClassifier, RandomForestRegressor, inspection
from fastforest._model.fitted import fitted_model


def rare(n_rows, seed):
    """Return X and y, of which about 2% is true."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    return X, random.logistic(size=n_rows) + 3 * X[:, 0] + 1.5 * X[:, 1] > 7.8


@pytest.mark.filterwarnings("ignore:.*looks like an ID")
@pytest.mark.parametrize("as_text", [False, True])
def test_counts_as_weights_give_each_shop_its_rate(as_text):
    random = np.random.default_rng(0)
    sales = random.binomial(500, random.uniform(0.1, 0.9, 30))
    shops = pd.DataFrame({"shop": np.tile(np.arange(30), 2)}).astype(str if as_text else int)
    forest = RandomForestClassifier(random_state=0).fit(
        shops, np.repeat([1, 0], 30), np.r_[sales, 500 - sales]
    )
    errors = forest.predict_proba(shops[:30])[:, 1] - sales / 500
    assert np.sqrt(np.mean(errors**2)) < 0.06  # scikit-learn 1.9 has 0.05, and one rate for all has 0.25.


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_balancing_raises_the_recall_as_uncapped_draws_do(class_weight):
    (X, y), (X_new, y_new) = rare(5000, 0), rare(40_000, 1)
    plain, balanced = (
        RandomForestClassifier(class_weight=weight, random_state=0).fit(X, y)
        for weight in (None, class_weight)
    )
    random, chances = np.random.default_rng(0), np.where(y, 0.5 / y.sum(), 0.5 / (~y).sum())
    shares = [
        RandomForestClassifier(1, bootstrap=False, random_state=seed)
        .fit(X, y, random.multinomial(len(y), chances))
        .predict_proba(X_new)[:, 1]
        for seed in range(100)
    ]
    recall = recall_score(y_new, balanced.predict(X_new))
    assert recall > recall_score(y_new, plain.predict(X_new)) + 0.05
    assert recall == pytest.approx(recall_score(y_new, np.mean(shares, axis=0) > 0.5), abs=0.04)


@pytest.mark.parametrize(
    "options", [{}, {"replace": False}, {"max_samples": 1.0}, {"max_samples": 300}], ids=str
)
def test_twenty_positives_in_a_thousand_are_out_of_some_bags(options):
    X = np.random.default_rng(0).normal(size=(1000, 4))
    y = X[:, 2] >= np.sort(X[:, 2])[-20]
    forest = RandomForestClassifier(class_weight="balanced", oob_score="roc_auc", random_state=0, **options)
    forest.fit(X, y)
    assert np.isfinite(forest.oob_decision_function_).all() and forest.oob_score_ > 0.95
    importances = inspection.oob_importance(forest, X, y).importances_mean
    assert importances.argmax() == 2 and importances[2] > 0
    if isinstance(options.get("max_samples"), int):
        assert {len(rows) for rows in forest.estimators_samples_} == {300}


def test_weight_above_the_cap_still_counts():
    random = np.random.default_rng(0)
    X, weights = random.random((500, 1)), random.lognormal(sigma=1.5, size=500)
    y = np.log(weights)
    forest = RandomForestRegressor(400, min_samples_split=10**6, random_state=0).fit(X, y, weights)
    sums = np.array([tree.tree_.weighted_n_node_samples[0] for tree in forest])
    means = [tree.predict(X[:1])[0] for tree in forest]
    assert np.average(means, weights=sums) == pytest.approx(np.average(y, weights=weights), rel=0.03)


def test_one_huge_weight_leaves_the_other_rows_in_the_bags():
    X = np.linspace(0, 1, 500)[:, None]
    forest = RandomForestRegressor(30, random_state=0).fit(X, X[:, 0], np.r_[1e9, np.ones(499)])
    assert_allclose(forest.predict(X[20:]), X[20:, 0], atol=0.03)


def test_equal_weights_are_no_weights():
    X, y = rare(300, 0)
    forests = [
        RandomForestClassifier(5, random_state=0).fit(X, y, weight) for weight in (None, np.full(300, 4))
    ]
    assert fitted_model(forests[0]).bags == fitted_model(forests[1]).bags
    assert_array_equal(*(forest.predict_proba(X) for forest in forests))
