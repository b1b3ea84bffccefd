import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1

import fastforest as ff
from fastforest._model.fitted import fitted_model
from fastforest._oob import early_stopping

pytestmark = pytest.mark.filterwarnings("error")

X, y = make_friedman1(300, noise=1, random_state=0)
NEW_X, NEW_Y = make_friedman1(1000, noise=1, random_state=1)


def auto(kind=ff.RandomForestRegressor, random_state=0, **parameters):
    return kind("auto", random_state=random_state, **parameters)


def test_the_seed_accounts_for_about_the_tolerance():
    predictions = np.array([auto(random_state=seed).fit(X, y).predict(NEW_X) for seed in range(8)])
    share = predictions.var(axis=0, ddof=1).mean() / np.mean((predictions - NEW_Y) ** 2)
    assert early_stopping.TOLERANCE / 2 < share < early_stopping.TOLERANCE * 1.5


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_it_is_the_forest_of_that_many_trees_for_any_number_of_jobs(voting):
    labels = np.column_stack([np.digitize(y, [11, 17]), X[:, 0] > 0.5])
    forest = auto(ff.RandomForestClassifier, voting=voting, oob_score=True).fit(X, labels)
    assert forest.n_estimators == "auto"
    assert forest.n_estimators_ in range(
        2 * early_stopping.BATCH, early_stopping.MOST_TREES, early_stopping.BATCH
    )
    for change in ({"n_jobs": 1}, {"n_estimators": forest.n_estimators_}):
        other = clone(forest).set_params(**change).fit(X, labels)
        assert np.array_equal(other.oob_decision_function_, forest.oob_decision_function_)


def test_the_scale_of_targets_and_weights_does_not_matter():
    expected = auto().fit(X, y).n_estimators_
    for scale, weight in [(2.0**480, 2.0**900), (2.0**-400, 2.0**-900)]:
        found = auto().fit(X, y * scale, np.full(300, weight)).n_estimators_
        assert abs(found - expected) <= early_stopping.BATCH


@pytest.mark.parametrize("target", [np.full(300, 0.1), np.zeros(300), np.arange(300) % 2 / 3])
def test_trees_that_agree_stop_at_one_batch(target):
    assert auto().fit(np.arange(300)[:, None] % 2, target).n_estimators_ == early_stopping.BATCH


def test_a_warm_start_goes_on_from_its_trees():
    forest = ff.RandomForestRegressor(1, warm_start=True, random_state=0).fit(X, y)
    first = fitted_model(forest).trees[0]
    n_trees = forest.set_params(n_estimators="auto").fit(X, y).n_estimators_
    assert fitted_model(forest).trees[0] is first
    assert n_trees > early_stopping.BATCH
    assert forest.fit(X, y).n_estimators_ == n_trees


def test_the_cap_is_kept_and_announced(monkeypatch):
    monkeypatch.setattr(early_stopping, "MOST_TREES", 100)
    with pytest.warns(UserWarning, match="cap of 100"):
        assert auto().fit(X, y).n_estimators_ == 100


def test_bags_that_hold_every_row_are_refused():
    with pytest.raises(ValueError, match="needs out-of-bag rows"):
        auto(replace=False, max_samples=1.0).fit(X, y)
    with pytest.raises(ValueError, match="bootstrap=True"):
        auto(ff.ExtraTreesRegressor).fit(X, y)
