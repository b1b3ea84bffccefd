"""The additive member: its trees are its step functions, and its honest predictions are those of refits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import fastforest as ff
from fastforest._auto import additive, ridge
from fastforest._auto.steps import LevelSteps, NumberSteps, step_tree
from fastforest._auto.targets import Targets
from fastforest._estimators.base import read_training
from fastforest._fit.bags import plan_bags
from fastforest._model.ensemble import Ensemble
from fastforest._tasks.regression import Regression


def fitted(X, y, weights=None, groups=None):
    forest = ff.RandomForestRegressor()
    training = read_training(forest, X, y, weights, groups)
    targets = Targets.of(training, plan_bags(forest, training, training.weights))
    return training, targets, additive.fit_additive(training, targets)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 33, 1000])
@pytest.mark.parametrize("gaps", [[], [np.nan]])
def test_a_tree_finds_the_same_step(size, gaps):
    random = np.random.default_rng(size)
    numbers = np.append(random.normal(size=size) * 10.0 ** random.integers(-3, 300, size), gaps)
    cases = [
        (NumberSteps.of(0, numbers), [*numbers, *random.normal(size=50), np.nan, np.inf, -np.inf]),
        (LevelSteps(0, 2 * np.arange(size - 1), bool(gaps)), [*range(-1, 2 * size), np.nan]),
    ]
    for steps, values in cases:
        values = np.array(values)
        places, heights = steps.find(values), np.arange(float(len(steps)))[:, None]
        tree = step_tree(steps, heights, places, np.ones(len(places)), 1)
        assert_array_equal(Ensemble([tree], Regression(1)).mean(values[:, None], False, 1)[:, 0], places)


@pytest.mark.parametrize("n_terms", [4, 40])
def test_honest_predictions_are_those_of_scikit_learns_refits(n_terms, monkeypatch):
    monkeypatch.setattr(ridge, "ALPHAS", np.array([2.0]))
    random = np.random.default_rng(0)
    design, y, weights = random.normal(size=(25, n_terms)), random.normal(size=(25, 2)), random.random(25)

    def refit(kept):
        return Ridge(2.0).fit(design[kept], y[kept], weights[kept])

    coefs, honest = ridge.fit_leaving_rows_out(design, y, weights)
    assert_allclose(design @ coefs[:-1] + coefs[-1], refit(slice(None)).predict(design))
    assert_allclose(honest, [refit(np.arange(25) != row).predict(design)[row] for row in range(25)])
    folds = np.arange(25) % 3
    for fold, coefs in enumerate(ridge.fit_leaving_folds_out(design, y, weights, folds, 3)):
        assert_allclose(design @ coefs[:-1] + coefs[-1], refit(folds != fold).predict(design))


@pytest.mark.parametrize("kind", ["rows", "copies", "groups", "sample"])
def test_no_units_target_reaches_its_own_prediction(kind, monkeypatch):
    monkeypatch.setattr(ridge, "ALPHAS", np.array([1.0]))
    monkeypatch.setattr(additive, "_MOST_CELLS", 32 * (60 if kind == "sample" else 1000))
    random = np.random.default_rng(0)
    X, y = random.normal(size=(120, 3)), random.normal(size=120)
    units = np.arange(120) // (1 if kind in ("rows", "sample") else 3)
    X, y = (X[units], y[units]) if kind == "copies" else (X, y)
    for unit in range(4):
        pair = (
            fitted(X, y + shift * (units == unit), None, units if kind == "groups" else None)
            for shift in (0, 9)
        )
        before, after = (found.honest + targets.mean for _, targets, found in pair)
        assert_allclose(after[units == unit], before[units == unit], atol=1e-9)


def test_thousands_of_levels_get_shrunk_means_and_ids_get_nothing():
    random = np.random.default_rng(0)
    shops, effects = random.integers(1500, size=15_000), random.normal(size=1500)
    X = pd.DataFrame({"shop": pd.Categorical(shops), "id": pd.Categorical(np.arange(15_000))})
    with pytest.warns(UserWarning, match="looks like an ID"):
        training, targets, found = fitted(X, effects[shops] + random.normal(size=15_000))
    assert len(found.ensemble.trees) == 1
    # The mean of ten rows, shrunk as Bayes would, is off by the root of 1 / 11.
    for predictions in found.honest, found.ensemble.mean(training.matrix, False, 1):
        assert np.std(predictions[:, 0] + targets.mean - effects[shops]) < 0.35
    assert np.std(found.honest - targets.y) > 1
