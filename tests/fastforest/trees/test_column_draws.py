"""`feature_weights` and `always_features`."""

import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastforest
from fastforest import ExtraTreesRegressor, RandomForestRegressor, inspection

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(200, 6)), columns=list("abcdef"))
y = X["a"] + 0.3 * RANDOM.normal(size=200)
CHOICES = {"feature_weights": {"b": 5, "c": 0}, "always_features": ["d"], "max_features": 1}


def root_shares(n_trees, table, target, **parameters):
    forest = RandomForestRegressor(n_trees, max_depth=1, bootstrap=False, random_state=0, **parameters)
    roots = [tree.tree_.feature[0] for tree in forest.fit(table, target).estimators_]
    return np.bincount(roots, minlength=table.shape[1]) / n_trees


def used_columns(forest):
    return set(np.flatnonzero(forest.feature_importances_).tolist())


def ranked_table(n_columns):
    """Each column splits the target better than the next."""
    target = np.repeat([0.0, 1.0], 20)
    return np.column_stack([np.roll(target, shift) for shift in range(n_columns)]), target


@pytest.mark.parametrize(
    ("weights", "n_drawn", "always"),
    [
        ([1, 2, 0, 3, 4], 1, None),
        ([1, 2, 0, 3, 4], 2, None),
        ([1, 2, 0, 3, 4], 2, 3),
        ([1, 2, 1, 1e200, 1e100], 3, None),
        ([1, 1, 1, 1, 1], 1, 2),
    ],
)
def test_columns_come_up_as_often_as_their_weights_say(weights, n_drawn, always):
    expected, drawable = np.zeros(5), {column for column in range(5) if weights[column] and column != always}
    for order in permutations(drawable, n_drawn):
        chances = [
            weights[column] / sum(weights[other] for other in drawable - set(order[:turn]))
            for turn, column in enumerate(order)
        ]
        expected[min(*order, 5 if always is None else always)] += np.prod(chances)
    options = {"max_features": n_drawn, "feature_weights": weights, "always_features": always}
    found = root_shares(1000, *ranked_table(5), **options)
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected * np.abs(1 - expected) / 1000) + 1e-9).all()


@pytest.mark.parametrize("counts_constants", [False, True])
@pytest.mark.parametrize("weights", [None, [1, 1, 5]])
def test_a_constant_column_of_always_changes_no_count(counts_constants, weights):
    table, target = ranked_table(2)
    options = {"always_features": [2], "count_constant_features": counts_constants, "max_features": 1}
    found = root_shares(400, np.c_[table, np.zeros(40)], target, feature_weights=weights, **options)
    assert found[0] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("counts_constants", [False, True])
@pytest.mark.parametrize("weights", [None, np.arange(40.0)])
def test_every_split_is_as_good_as_the_best_on_a_column_of_always(form, counts_constants, weights):
    table = np.random.default_rng(1).normal(size=(200, 40)).clip(1) - 1
    options = {"max_features": 2, "count_constant_features": counts_constants, "feature_weights": weights}
    model = fastforest.DecisionTreeRegressor(always_features=[0, 7], random_state=0, **options)
    paths, tree = model.fit(form(table), y).decision_path(table).toarray().T > 0, model.tree_

    def gain(rows, is_left):
        return sum(y[rows & side].sum() ** 2 / (rows & side).sum() for side in (is_left, ~is_left))

    for node in np.flatnonzero(tree.children_left > 0):
        rows = paths[node]
        cuts = [values <= cut for values in table.T[[0, 7]] for cut in np.unique(values[rows])[:-1]]
        best = max((gain(rows, is_left) for is_left in cuts), default=0)
        assert gain(rows, paths[tree.children_left[node]]) >= best - 1e-9
    assert model.get_n_leaves() == len(np.unique(table, axis=0))


@pytest.mark.parametrize("family", [RandomForestRegressor, ExtraTreesRegressor])
def test_a_column_of_weight_zero_is_used_only_if_it_is_always_tried(family):
    forest = family(5, feature_weights=[0, 1, 0, 0, 2, 0], random_state=0)
    assert used_columns(forest.fit(X, y)) == {1, 4}
    assert used_columns(forest.set_params(always_features="c").fit(X, y)) == {1, 2, 4}
    assert used_columns(forest.set_params(feature_weights=np.zeros(6)).fit(X, y)) == {2}


def test_every_spelling_gives_one_forest():
    def predictions(**parameters):
        return RandomForestRegressor(3, random_state=0, **parameters).fit(X, y).predict(X).tolist()

    assert predictions(feature_weights=[3] * 6, always_features=[]) == predictions()
    expected = predictions(feature_weights=[1, 5, 0, 1, 1, 1], always_features=[3])
    assert predictions(feature_weights={1: 5, 2: 0}, always_features=X.columns == "d") == expected
    assert predictions(feature_weights=pd.Series({"c": 0, "b": 5}), always_features="d") == expected


def test_files_jobs_warm_starts_and_merges(tmp_path):
    whole = RandomForestRegressor(8, n_jobs=2, random_state=0, **CHOICES).fit(X, y)
    half = RandomForestRegressor(4, n_jobs=1, warm_start=True, random_state=0, **CHOICES).fit(X, y)
    half.save(tmp_path / "half.ff")
    for copy in fastforest.load(tmp_path / "half.ff"), pickle.loads(pickle.dumps(half)):
        assert np.array_equal(copy.set_params(n_estimators=8).fit(X, y).predict(X), whole.predict(X))
    merged = fastforest.merge([half, RandomForestRegressor(4, random_state=1, **CHOICES).fit(X, y)])
    assert merged.feature_weights == CHOICES["feature_weights"]
    assert 2 not in used_columns(merged)


def test_shadows_are_drawn_as_their_columns_are():
    corrected = inspection.corrected_importance(RandomForestRegressor(20, **CHOICES), X, y, n_rounds=10)
    assert corrected.importances_mean[0] > 0.1
    assert corrected.importances_mean[2] == 0
    assert np.abs(corrected.importances_mean[1:]).max() < 0.03
    selection = inspection.select_features(RandomForestRegressor(**CHOICES), X, y, n_rounds=3)
    assert selection.support[[0, 2]].tolist() == [True, False]


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"feature_weights": [1, 2]}, "each of the 6 columns"),
        ({"feature_weights": {"a": -1}}, "at least 0"),
        ({"feature_weights": {"a": np.nan}}, "finite"),
        ({"feature_weights": "a"}, "finite number"),
        ({"feature_weights": [0] * 6}, "all 0"),
        ({"feature_weights": {"z": 1}}, "feature_weights names 'z'"),
        ({"always_features": ["z"]}, "always_features names 'z'"),
        ({"always_features": [6]}, "index from 0 to 5"),
        ({"always_features": [-1]}, "index from 0 to 5"),
        ({"always_features": [True]}, "mask of 1"),
    ],
)
def test_refusals(parameters, words):
    with pytest.raises(ValueError, match=words):
        RandomForestRegressor(**parameters).fit(X, y)
