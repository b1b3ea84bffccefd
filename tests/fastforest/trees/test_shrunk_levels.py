"""Categories of many levels: noise is ignored, and a real effect is found."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import fastforest as ff

pytestmark = pytest.mark.filterwarnings("ignore:.*like an ID")
N_ROWS, N_LEVELS = 4000, 200
CATEGORY = {"categorical_features": [0], "random_state": 0}


def table(effect, seed=0):
    """The first column is the category. Returns X and a noisy signal."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(2 * N_ROWS, 4))
    X[:, 0] = levels = random.integers(N_LEVELS, size=len(X))
    return X, X[:, 1] + X[:, 2] + effect * random.normal(size=N_LEVELS)[levels] + random.normal(size=len(X))


TASKS = {
    "numbers": ("Regressor", lambda signal: signal),
    "two classes": ("Classifier", lambda signal: signal > 0),
    "four classes": ("Classifier", lambda signal: np.digitize(signal, [-1.5, 0, 1.5])),
    "two outputs": ("Regressor", lambda signal: np.column_stack([signal, np.tanh(signal)])),
}


def held_out_error(family, task, X, signal, **options):
    """The root of the mean squared error, of the probabilities for classes."""
    suffix, as_target = TASKS[task]
    y = as_target(signal)
    forest = getattr(ff, family + suffix)(20, **{"random_state": 0} | options)
    forest.fit(X[:N_ROWS], y[:N_ROWS])
    if suffix == "Classifier":
        errors = forest.predict_proba(X[N_ROWS:]) - (y[N_ROWS:, None] == forest.classes_)
    else:
        errors = forest.predict(X[N_ROWS:]) - y[N_ROWS:]
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("task", TASKS)
def test_noise_costs_little_and_an_effect_is_found(family, task):
    X, signal = table(effect=0)
    without = held_out_error(family, task, X[:, 1:], signal, max_features=2)
    assert held_out_error(family, task, X, signal, max_features=2, **CATEGORY) < 1.02 * without
    X, signal = table(effect=1.5)
    on_codes = held_out_error(family, task, X, signal, max_features=2)
    assert held_out_error(family, task, X, signal, max_features=2, **CATEGORY) < 0.95 * on_codes


def test_the_best_set_overfits_noise():
    X, signal = table(effect=0)
    X[:, 0] = np.random.default_rng(4).integers(1000, size=len(X))
    shrunk, exact = (
        held_out_error(
            "RandomForest", "numbers", X, signal, max_features=2, categorical_splits=rule, **CATEGORY
        )
        for rule in ("shrunk", "exact")
    )
    assert exact > 1.03 * shrunk


def share_of_stumps_on_the_category(X, y, **fit):
    forest = ff.RandomForestRegressor(100, max_depth=1, max_features=1, **CATEGORY).fit(X[:, :2], y, **fit)
    return np.mean([tree.tree_.feature[0] == 0 for tree in forest.estimators_])


def test_uneven_weights_are_no_evidence():
    X, signal = table(effect=0)
    weights = np.random.default_rng(1).lognormal(size=len(X))
    assert share_of_stumps_on_the_category(X, signal, sample_weight=weights) < 0.1
    assert share_of_stumps_on_the_category(*table(effect=1), sample_weight=weights) > 0.35


def test_the_rows_of_a_group_are_one_observation():
    X, signal = table(effect=0)
    groups = np.repeat(np.arange(1000), 8)
    assert share_of_stumps_on_the_category(X[groups], signal[groups], groups=np.arange(len(groups))) > 0.35
    assert share_of_stumps_on_the_category(X[groups], signal[groups]) < 0.1  # They are found to be copies.
    assert share_of_stumps_on_the_category(X[groups], signal[groups], groups=groups) < 0.1


def test_only_the_bag_shapes_a_split():
    X, y = table(effect=1)
    forest = ff.RandomForestRegressor(1, **CATEGORY).fit(X, y)
    answers, changed = forest.predict(X), np.random.default_rng(2).permutation(y)
    changed[forest.estimators_samples_[0]] = y[forest.estimators_samples_[0]]
    assert (forest.fit(X, changed).predict(X) == answers).all()


def test_a_column_of_few_levels_keeps_its_best_set():
    X, y = table(effect=1)
    X[:, 0] %= 8
    shrunk, exact = (
        ff.RandomForestRegressor(3, categorical_splits=rule, **CATEGORY).fit(X, y).predict(X)
        for rule in ("shrunk", "exact")
    )
    assert (shrunk == exact).all()


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 300}, {"min_weight_fraction_leaf": 300 / 8000}])
@pytest.mark.parametrize("family", [ff.DecisionTreeRegressor, ff.ExtraTreeRegressor])
def test_leaves_keep_their_least_size(family, limit):
    X, y = table(effect=3)
    sizes = np.bincount(family(categorical_splits="shrunk", **limit, **CATEGORY).fit(X, y).apply(X))
    assert np.count_nonzero(sizes) > 2 and sizes[sizes > 0].min() >= 300


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
def test_two_kinds_of_level_are_parted(criterion):
    random = np.random.default_rng(3)
    levels, is_high = random.integers(50, size=5000), random.random(50) < 0.5
    stump = ff.DecisionTreeRegressor(
        criterion=criterion, max_depth=1, categorical_splits="shrunk", **CATEGORY
    )
    stump.fit(levels[:, None], random.poisson(2 + 5 * is_high[levels]))
    assert ((stump.predict(np.arange(50)[:, None]) > 4) == is_high).all()


@pytest.mark.parametrize("family", [ff.RandomForestClassifier, ff.ExtraTreesClassifier])
@pytest.mark.parametrize(("n_levels", "n_noise"), [(10, 0), (10, 2), (30, 0)])
def test_two_categories_that_act_only_together_are_found(family, n_levels, n_noise):
    random = np.random.default_rng(5)
    levels = random.integers(n_levels, size=(12_000, 2))
    halves = [random.permutation(n_levels) < n_levels // 2 for _ in range(2)]
    y = halves[0][levels[:, 0]] ^ halves[1][levels[:, 1]]
    X = np.column_stack([levels, random.normal(size=(len(y), n_noise))])
    forest = family(20, categorical_features=[0, 1], random_state=0).fit(X[:10_000], y[:10_000])
    assert forest.score(X[10_000:], y[10_000:]) > 0.995


@pytest.mark.parametrize("n_levels", [10, 30, 100])
def test_well_filled_levels_of_noise_cost_little(n_levels):
    X, signal = table(effect=0)
    X[:, 0] %= n_levels
    without = held_out_error("RandomForest", "numbers", X[:, 1:], signal, max_features=2)
    assert held_out_error("RandomForest", "numbers", X, signal, max_features=2, **CATEGORY) < 1.02 * without


@pytest.mark.filterwarnings("ignore")
def test_a_single_tree_never_splits_an_id(read_table):
    X, y = read_table("titanic")
    tree = ff.DecisionTreeClassifier(random_state=0)
    assert cross_val_score(tree, X, y, cv=5).mean() > 0.77
    assert tree.fit(X, y).feature_importances_[X.nunique() == len(X)].tolist() == [0]
