"""A causal forest's effects and variances are those of their definitions, by every route."""

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import fastforest as ff
from fastforest import inspection
from fastforest._growth import dispatch
from fastforest._model.bag_parts import BagPart
from fastforest._model.fitted import fitted_model
from fastforest.bench.datasets.treatments import trial

X, Y, W, EFFECTS = trial("nw-b", 0, 600, 5)
WEIGHTS, GROUPS = 1 + np.arange(600) % 4, np.arange(600) // 3
FOREST = ff.CausalForest(60, random_state=0, n_jobs=1)


def fit(*arguments, **options):
    return clone(FOREST).fit(*(arguments or (X, Y, W)), **options)


def test_effects_and_their_errors_follow_from_the_rows_that_fill_the_leaves():
    forest = fit(sample_weight=WEIGHTS, groups=GROUPS, propensity=0.4, outcome=X[:, 2])
    model, y, w, leaves = fitted_model(forest), Y - X[:, 2], W - 0.4, forest.apply(X)
    fills = np.array([BagPart.both(model.bags, 0.5)[1].counts(tree.seed) for tree in model.trees])
    is_out = np.array([model.bags.counts(tree.seed) == 0 for tree in model.trees])
    effects, errors = forest.predict(X, return_std=True)
    assert_array_equal(effects, forest.predict(X))
    for row in range(0, 600, 60):
        shares = fills * (leaves == leaves[row]).T
        shares = shares / shares.sum(axis=1, keepdims=True) * WEIGHTS
        slope, intercept = np.polyfit(w, y, 1, w=np.sqrt(shares.mean(axis=0)))
        assert effects[row] == pytest.approx(slope)
        out_of_bag = np.polyfit(w, y, 1, w=np.sqrt(shares[is_out[:, row]].mean(axis=0)))[0]
        assert forest.oob_prediction_[row] == pytest.approx(out_of_bag)
        centred = w - np.average(w, weights=shares.mean(axis=0))
        scores = shares @ (centred * (y - intercept - slope * w)) / (shares.mean(axis=0) @ centred**2)
        between = np.mean(scores.reshape(-1, 2).mean(axis=1) ** 2)
        within = np.mean(scores**2) - between
        excess, noise = between - within, max(between, within) * np.sqrt(2 / 30)
        variance = excess + noise * stats.norm.pdf(excess / noise) / stats.norm.cdf(excess / noise)
        assert errors[row] ** 2 == pytest.approx(variance)
    assert_allclose(forest.effect_interval(X, 0.8).T, stats.norm.interval(0.8, effects, errors))


@pytest.mark.parametrize("max_samples", [0.5, 0.2])
def test_a_pair_of_trees_draws_from_one_half_of_the_groups(max_samples):
    model = fitted_model(clone(FOREST).set_params(max_samples=max_samples).fit(X, Y, W, groups=GROUPS))
    bags = np.array([model.bags.counts(tree.seed) for tree in model.trees]).reshape(30, 2, 200, 3)
    assert (bags == bags[..., :1]).all() and (bags[..., 0].sum(axis=2) == 200 * max_samples).all()
    assert (
        bags[..., 0].any(axis=1).sum(axis=1).max()
        <= 100
        < bags[:2, 0, :, 0].any(axis=0).sum() / max_samples / 2
    )


def test_it_finds_effects_that_confounding_would_hide():
    table = trial("nw-c", 1, 2000, 5)
    forest, treated = fit(*table[:3]), table.treatment == 1
    assert abs(table.y[treated].mean() - table.y[~treated].mean() - 1) > 1
    assert abs(forest.average_effect().estimate - 1) < 0.25


def test_a_category_and_missing_values_carry_effects():
    random = np.random.default_rng(0)
    shop, size = (
        random.integers(12, size=2000),
        np.where(random.random(2000) < 0.3, np.nan, random.random(2000)),
    )
    table, effects = (
        pl.DataFrame({"shop": shop.astype(str), "size": size}),
        2 * (shop % 2) - 2 * np.isnan(size),
    )
    dose = random.normal(size=2000) + shop / 6
    forest = fit(table, effects * dose + shop / 3 + random.normal(size=2000) / 2, dose)
    assert forest.treatment_values_ is None and np.sqrt(np.mean((forest.predict(table) - effects) ** 2)) < 0.4
    low, high = forest.average_effect().interval
    assert low < effects.mean() < high < low + 0.4


def test_every_route_gives_one_forest(monkeypatch):
    expected = fit().predict(X, return_std=True)
    assert_array_equal(clone(FOREST).set_params(n_jobs=2).fit(X, Y, W).predict(X, True), expected)
    assert_array_equal(fit(X, Y, np.where(W, "pill", "none")).predict(sparse.csr_array(X), True), expected)
    assert_allclose(fit(X, Y * 2.0**-100, 5 * W + 2).predict(X, True), np.multiply(expected, 2.0**-100))
    monkeypatch.setattr(dispatch, "most_together", lambda plan: 1)
    assert_array_equal(fit().predict(X, return_std=True), expected)


def test_a_dask_frame_gets_lazy_effects():
    frames, forest = pytest.importorskip("dask.dataframe"), fit()
    assert_array_equal(forest.predict(frames.from_array(X, 200)).compute(), forest.predict(X))


def test_a_file_has_the_findings_and_no_rows_until_they_are_restored(tmp_path):
    options = {"sample_weight": WEIGHTS, "groups": GROUPS, "propensity": 0.5}
    forest = fit(**options)
    forest.save(tmp_path / "effects.ff")
    with np.load(tmp_path / "effects.ff") as members:
        assert not [name for name in members if name != "model.json" and len(members[name]) == 600]
    loaded = ff.load(tmp_path / "effects.ff")
    assert_array_equal(loaded.effect_interval(X), forest.effect_interval(X))
    assert loaded.average_effect("treated") == forest.average_effect("treated")
    assert_array_equal(*(inspection.calibration_test(own).p_values for own in (loaded, forest)))
    with pytest.raises(ValueError, match="restore_training_rows"):
        inspection.best_linear_projection(loaded, X)
    with pytest.raises(ValueError, match="propensity or outcome differs"):
        loaded.restore_training_rows(X, Y, W, **options | {"propensity": None})
    assert_array_equal(
        loaded.restore_training_rows(X, Y, W, **options).oob_prediction_, forest.oob_prediction_
    )


def test_a_search_prefers_the_forest_that_can_split():
    search = GridSearchCV(clone(FOREST), {"min_samples_leaf": [500, 5]}, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, Y, treatment=W)
    constant, varying = search.cv_results_["mean_test_score"]
    assert constant <= 0 < varying


def test_the_known_answer_on_nsw(data_dir):
    table = pl.read_csv(data_dir / "nsw.csv.gz", infer_schema_length=None)
    forest = ff.CausalForest(random_state=0).fit(table.drop("treat", "re78"), table["re78"], table["treat"])
    for population, (estimate, stderr) in {"all": (1587, 670), "treated": (1808, 690)}.items():
        found = forest.average_effect(population)
        assert (found.estimate, found.stderr) == pytest.approx((estimate, stderr), abs=stderr / 10)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"treatment": None}, "needs the treatment"),
        ({"treatment": np.ones(600)}, "treatment is 1.0 in every row"),
        ({"treatment": np.r_[W[:-1], np.nan]}, "treatment is missing in row 599"),
        ({"treatment": ["a", "b", None] * 200}, "treatment is missing in row 2"),
        ({"treatment": ["a", "b", "c"] * 200}, "treatment has 3 levels"),
        ({"treatment": np.r_[np.inf, X[1:, 0]]}, "treatment is inf in row 0"),
        ({"treatment": W[:5]}, "treatment has 5"),
        ({"y": X[:, :2]}, "one outcome"),
        ({"propensity": 1.5}, "propensity is the probability"),
        ({"propensity": W}, "no overlap"),
        ({"outcome": np.full(600, np.nan)}, "outcome is nan in row 0"),
        ({"sample_weight": W}, "treatment has one value"),
        ({"sample_weight": np.geomspace(1, 1e9, 600)}, "ratio"),
        ({"groups": np.arange(600) % 3}, "at least 4 groups"),
    ],
)
def test_bad_arguments_are_refused_by_name(changes, words):
    with pytest.raises(ValueError, match=words):
        clone(FOREST).fit(**{"X": X, "y": Y, "treatment": W} | changes)


@pytest.mark.parametrize("changes", [{"n_estimators": 7}, {"max_samples": 0.6}, {"max_samples": 301}])
def test_trees_that_could_not_be_paired_are_refused(changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        clone(FOREST).set_params(**changes).fit(X, Y, W)


def test_what_takes_a_mean_of_trees_refuses_it_and_partial_dependence_is_of_effects():
    forest = fit()
    calls = [
        forest.to_onnx,
        forest.to_sklearn,
        lambda: ff.merge([forest]),
        lambda: inspection.shap_values(forest, X),
    ]
    for call in (
        *calls,
        lambda: inspection.oob_importance(forest, X, Y),
        lambda: inspection.standard_error(forest, X),
    ):
        with pytest.raises((TypeError, ValueError), match="CausalForest"):
            call()
    with pytest.raises(TypeError, match="centres the outcome"):
        ff.merge([forest, forest])
    found = inspection.partial_dependence(forest, X, [0], custom_values={0: [-1, 1]}).average
    assert_allclose(
        found.ravel(), [forest.predict(np.c_[np.full(600, value), X[:, 1:]]).mean() for value in (-1, 1)]
    )
