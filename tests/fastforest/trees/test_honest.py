"""An honest tree's splits depend on one part of its bag alone, and its leaves on the other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastforest as ff
from fastforest import inspection
from fastforest._growth import dispatch
from fastforest._model.bag_parts import BagPart
from fastforest._model.bags import Bags
from fastforest._model.fitted import fitted_model
from tests.fastforest.large.tables import TARGETS, assert_same_fit, frame

TABLE = frame(400)
X, AMOUNT = TABLE.drop(TARGETS), TABLE["amount"].to_numpy()
WEIGHTS, GROUPS = np.arange(400) % 5 / 3, np.arange(400) // 4
PLAIN = np.random.default_rng(0).normal(size=(400, 4)).round(2)
SPARSE = sparse.csr_array(np.where(PLAIN > 1.5, np.nan, PLAIN * (abs(PLAIN) > 0.7)))
HONEST = {"n_estimators": 5, "honest": True, "random_state": 0, "n_jobs": 1}


def parts_of(forest):
    model = fitted_model(forest)
    parts = BagPart.both(model.bags or Bags(400, 400, 400, False, None), forest.honest_fraction)
    return [[part.counts(tree.seed) for part in parts] for tree in model.trees]


@pytest.mark.parametrize(
    ("forest", "table", "options"),
    [
        (ff.RandomForestRegressor(honest_fraction=0.7), X, {}),
        (ff.RandomForestRegressor(sampling="uniform"), X, {"sample_weight": WEIGHTS, "groups": GROUPS}),
        (ff.RandomForestRegressor(max_leaf_nodes=40), SPARSE, {}),
        (ff.RandomForestRegressor(criterion="poisson"), PLAIN, {}),
        (ff.ExtraTreesRegressor(), X, {}),
    ],
)
def test_leaves_hold_the_mean_of_the_rows_that_fill_them(forest, table, options):
    y = np.floor(abs(AMOUNT))
    forest.set_params(**HONEST).fit(table, y, **options)
    for tree, leaves, (_, filling) in zip(forest, forest.apply(table).T, parts_of(forest), strict=True):
        weights, is_leaf = filling * options.get("sample_weight", 1), tree.tree_.children_left < 0
        totals, sums = (np.bincount(leaves, own, len(is_leaf))[is_leaf] for own in (weights, weights * y))
        assert is_leaf.sum() > 5 and totals.min() > 0
        assert_allclose(tree.tree_.weighted_n_node_samples[is_leaf], totals)
        assert_allclose(tree.tree_.value[is_leaf, 0, 0], sums / totals, atol=1e-12)
    assert np.isfinite(forest.feature_importances_).all()


def test_the_splits_are_those_of_the_first_part_less_those_with_an_empty_side():
    options = {"max_features": None, "min_samples_leaf": 8, "min_samples_split": 16}
    forest = ff.RandomForestRegressor(honest_fraction=0.8, **options, **HONEST).fit(PLAIN, AMOUNT)
    n_dropped = 0
    for leaves, (choosing, filling) in zip(forest.apply(PLAIN).T, parts_of(forest), strict=True):
        tree = ff.DecisionTreeRegressor(**options).fit(PLAIN, AMOUNT, choosing)
        expected, found = tree.apply(PLAIN)[filling > 0], leaves[filling > 0]
        assert_array_equal(found[:, None] == found, expected[:, None] == expected)
        n_dropped += tree.get_n_leaves() - len(set(leaves))
    assert n_dropped > 0


@pytest.mark.parametrize("sampling", ["weighted", "balanced"])
def test_a_group_lies_in_one_part(sampling):
    forest = ff.RandomForestClassifier(sampling=sampling, honest_fraction=0.3, **HONEST)
    forest.fit(X, TABLE["kind"], groups=GROUPS)
    for bag, (choosing, filling) in zip(forest.estimators_samples_, parts_of(forest), strict=True):
        assert_array_equal(choosing + filling, np.bincount(bag, minlength=400))
        first, second = set(GROUPS[choosing > 0]), set(GROUPS[filling > 0])
        assert first.isdisjoint(second) and len(first) == int(0.3 * len(first | second) + 0.5)


@pytest.mark.parametrize(
    ("forest", "y"),
    [
        (ff.RandomForestClassifier(categorical_splits="exact"), TABLE["kind"]),
        (
            ff.RandomForestRegressor(criterion="absolute_error", max_depth=4),
            np.column_stack([AMOUNT, -AMOUNT]),
        ),
        (ff.RandomForestQuantileRegressor(), AMOUNT),
    ],
)
def test_every_route_gives_one_forest_which_a_file_keeps(forest, y, monkeypatch, tmp_path):
    together = clone(forest.set_params(**HONEST)).fit(X, y, WEIGHTS)
    monkeypatch.setattr(dispatch, "most_together", lambda plan: 1)
    assert_same_fit(together, forest.fit(X, y, WEIGHTS))
    forest.save(tmp_path / "honest.ff")
    assert_array_equal(ff.load(tmp_path / "honest.ff").predict(X), forest.predict(X))


@pytest.mark.parametrize("bootstrap", [True, False])
def test_neighbours_quantiles_and_shapley_values_are_of_the_rows_that_fill(bootstrap):
    forest = ff.RandomForestQuantileRegressor(bootstrap=bootstrap, **HONEST).fit(X, AMOUNT, WEIGHTS)
    neighbours = inspection.ForestNeighbors(forest).fit(X, AMOUNT, sample_weight=WEIGHTS)
    assert_allclose(neighbours.weights(X) @ AMOUNT, forest.predict(X, "mean"))
    assert_array_equal(neighbours.quantiles(X, [0.3141]), forest.predict(X, [0.3141]))
    explained = inspection.shap_values(forest, X)
    assert_allclose(explained.base_values + explained.values.sum(axis=1), forest.predict(X, "mean"))


def test_out_of_bag_rows_are_in_neither_part():
    forest = ff.RandomForestRegressor(oob_score=True, **HONEST | {"n_estimators": 40}).fit(PLAIN, AMOUNT)
    is_out = np.array([choosing + filling == 0 for choosing, filling in parts_of(forest)])
    predictions = np.array([tree.predict(PLAIN) for tree in forest])
    assert_allclose(forest.oob_prediction_, predictions.mean(axis=0, where=is_out))


def test_constraints_hold():
    forest = ff.RandomForestRegressor(monotonic_cst=[1, 0, 0, 0], **HONEST).fit(PLAIN, PLAIN[:, 0] + AMOUNT)
    predictions = [
        forest.predict(np.c_[np.full(400, value), PLAIN[:, 1:]]) for value in np.arange(-2, 2, 0.2)
    ]
    assert np.diff(predictions, axis=0).min() >= 0 < np.ptp(predictions, axis=0).min()


def test_a_bag_of_one_row_is_one_leaf():
    assert ff.RandomForestRegressor(**HONEST).fit([[1.0]], [3.0]).predict([[2.0]]) == 3


def test_merged_with_a_plain_forest_it_predicts_but_has_no_neighbours():
    forests = [ff.RandomForestRegressor(5, honest=seed == 1, random_state=seed) for seed in (0, 1)]
    merged = ff.merge([forest.fit(PLAIN, AMOUNT) for forest in forests])
    assert_allclose(merged.predict(PLAIN), np.mean([forest.predict(PLAIN) for forest in forests], axis=0))
    with pytest.raises(ValueError, match="honest"):
        inspection.ForestNeighbors(merged).fit(PLAIN, AMOUNT)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"honest_fraction": 0.3}, "Set honest=True"),
        ({"honest": True, "honest_fraction": 1.0}, "below 1"),
        ({"honest": True, "ccp_alpha": 0.1}, "ccp_alpha"),
        ({"honest": True, "class_weight": "balanced_subsample"}, "balanced_subsample"),
        ({"honest": True, "memory_limit": "1MB"}, "honest=True needs each tree"),
    ],
)
def test_what_cannot_be_honest_is_refused(parameters, words):
    with pytest.raises(ValueError, match=words):
        ff.RandomForestClassifier(**parameters).fit(PLAIN, AMOUNT > 0)


def test_only_forests_that_can_be_honest_have_the_parameter():
    for kind in ff.AutoForestRegressor, ff.IsolationForest, ff.RandomSurvivalForest, ff.DecisionTreeRegressor:
        assert "honest" not in kind().get_params()
