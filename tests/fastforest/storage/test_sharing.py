"""A model saved without its training rows holds none of them, and answers as it did."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import fastforest as ff
from fastforest import inspection, linear, plot
from fastforest._model.fitted import fitted_model
from fastforest._model.summaries import COVERAGES
from tests.fastforest.storage import specimens
from tests.fastforest.storage.private_table import N_ROWS, TABLE, X, contents_of, leaks

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like an ID")
Y, LABELS, WEIGHTS, GROUPS = (TABLE[name].to_numpy() for name in ("pay", "band", "weight", "home"))
LIFETIMES = {"event": np.arange(N_ROWS) % 3 > 0, "time": Y}
TREE = {"min_samples_leaf": 5, "random_state": 0, "categorical_splits": "shrunk"}
FOREST = TREE | {"n_estimators": 60, "oob_score": True}
MODELS = {
    "regressor": (ff.RandomForestRegressor(**FOREST), Y, WEIGHTS, GROUPS),
    "weighted": (ff.RandomForestClassifier(sampling="weighted", **FOREST), LABELS, WEIGHTS),
    "balanced": (ff.RandomForestClassifier(sampling="balanced", **FOREST), LABELS, WEIGHTS, GROUPS),
    "class_weight": (ff.RandomForestClassifier(class_weight="balanced", **FOREST), LABELS),
    "quantiles": (ff.RandomForestQuantileRegressor(**FOREST), Y, WEIGHTS),
    "survival": (ff.RandomSurvivalForest(**FOREST), LIFETIMES, WEIGHTS, GROUPS),
    "tree": (ff.DecisionTreeRegressor(**TREE), Y, WEIGHTS),
    "lasso": (linear.Lasso(0.2), Y, WEIGHTS),
}
FORESTS = list(MODELS)[:6]


@pytest.fixture(scope="module")
def fitted():
    return {name: model.fit(X, *arguments) for name, (model, *arguments) in MODELS.items()}


@pytest.fixture
def shared(tmp_path):
    def share(model, **options):
        model.save(tmp_path / "model.ff", **options)
        return ff.load(tmp_path / "model.ff")

    return share


@pytest.mark.parametrize("name", MODELS)
def test_a_file_holds_no_row(fitted, name, tmp_path):
    fitted[name].save(tmp_path / "model.ff")
    # Quantiles and curves are made of the distinct targets themselves, which are kept sorted.
    needed = {"quantiles": ["fitted/targets"], "survival": ["fitted/times", "fitted/is_event_time"]}.get(
        name, []
    )
    assert leaks(*contents_of(tmp_path / "model.ff", needed)) == []
    if needed:
        with np.load(tmp_path / "model.ff") as members:
            assert (np.diff(members[needed[0]].ravel()) >= 0).all()
            assert name == "survival" or not np.isin(Y[WEIGHTS == 0], members[needed[0]]).any()
    assert b"@example" not in pickle.dumps(ff.load(tmp_path / "model.ff"))


def test_the_search_finds_the_rows_where_they_are_kept(fitted, tmp_path):
    fitted["regressor"].save(tmp_path / "model.ff", training_rows=True)
    assert leaks(*contents_of(tmp_path / "model.ff")) == ["addresses", "pay", "weight", "a vector of rows"]


def test_each_rows_validation_error_is_kept_only_if_asked(shared):
    model = linear.RidgeCV(store_cv_results=True).fit(X[["age"]], Y)
    assert not hasattr(shared(model), "cv_results_")
    assert_array_equal(shared(model, training_rows=True).cv_results_, model.cv_results_)


@pytest.mark.parametrize("name", ["regressor", "balanced", "tree"])
def test_an_onnx_graph_holds_no_row(fitted, name):
    pytest.importorskip("onnx")
    from tests.fastforest.test_onnx import assert_reproduced

    assert leaks(fitted[name].to_onnx().SerializeToString(), []) == []
    assert_reproduced(fitted[name], X)


@pytest.mark.parametrize("name", MODELS)
def test_predictions_intervals_and_sets_stay(fitted, shared, name):
    model, loaded = fitted[name], shared(shared(fitted[name]))
    if name == "lasso":  # Its sums have lost their zeros, and so may round otherwise.
        assert_allclose(loaded.predict(X), model.predict(X), rtol=1e-14)
    else:
        assert_array_equal(loaded.predict(X), model.predict(X))
        assert getattr(loaded, "oob_score_", None) == getattr(model, "oob_score_", None)
    for coverage in 0.5, 0.777, 0.9:
        if hasattr(model, "predict_interval"):
            assert_array_equal(loaded.predict_interval(X, coverage), model.predict_interval(X, coverage))
        for by_class in (False, True) if hasattr(model, "predict_set") else ():
            assert_array_equal(*(each.predict_set(X, coverage, by_class) for each in (loaded, model)))
    if hasattr(model, "predict_set"):
        assert_array_equal(*(each.predict_proba(X, calibrated=True) for each in (loaded, model)))
        with pytest.raises(ValueError, match="Too few rows"):
            loaded.predict_set(X, 0.999)


def test_a_coverage_is_rounded_up_to_one_that_has_a_limit(fitted):
    assert (np.diff(COVERAGES) > 0).all() and np.diff(COVERAGES).max() < 0.0101
    assert_array_equal(*(fitted["quantiles"].predict_interval(X, coverage) for coverage in (0.771, 0.78)))


@pytest.mark.parametrize("calibrated", [False, True])
def test_thresholds_come_from_a_summary(shared, calibrated):
    model = ff.RandomForestClassifier(**FOREST).fit(X, LABELS)
    loaded, is_low = shared(model), LABELS == "low"
    best = inspection.choose_threshold(model, calibrated=calibrated)
    assert vars(inspection.choose_threshold(loaded, calibrated=calibrated)) == vars(best)
    scorer = metrics.make_scorer(metrics.f1_score, pos_label="low")
    assert inspection.choose_threshold(loaded, scorer, calibrated=calibrated).threshold == best.threshold
    found = inspection.choose_threshold(loaded, min_recall=0.9)
    is_called = model.oob_decision_function_[:, 1] >= found.threshold
    assert found.recall == pytest.approx(metrics.recall_score(is_low, is_called)) and found.recall >= 0.9
    assert found.precision == pytest.approx(metrics.precision_score(is_low, is_called))
    for _, *sums in fitted_model(loaded).calibration.points:
        assert np.diff(sum(sums), prepend=0).min() >= 10


@pytest.mark.parametrize("name", FORESTS)
def test_inspection_and_warm_starts_take_the_rows_from_the_table(fitted, shared, name):
    model, loaded = fitted[name], shared(fitted[name])
    y, *others = MODELS[name][1:]
    given = dict(zip(("sample_weight", "groups"), others, strict=False))
    assert_array_equal(*(inspection.oob_curve(each, X, y, **given) for each in (loaded, model)))
    pair = (inspection.ForestNeighbors(each).fit(X, y, **given).kneighbors(X[:3]) for each in (loaded, model))
    assert_array_equal(*pair)
    with pytest.raises(ValueError, match="X differs"):
        loaded.restore_training_rows(X.assign(email=X["email"].to_numpy()[::-1]), y, **given)
    grown = shared(model).set_params(warm_start=True, n_estimators=61).fit(X, y, **given)
    assert_array_equal(grown.estimators_samples_[:60][-1], model.estimators_samples_[-1])
    loaded.restore_training_rows(X, y, **given)
    attribute = "oob_decision_function_" if hasattr(model, "classes_") else "oob_prediction_"
    assert_array_equal(getattr(shared(loaded, training_rows=True), attribute), getattr(model, attribute))
    assert_array_equal(loaded.categories_["email"], model.categories_["email"])


def test_a_call_that_needs_the_rows_says_so(fitted, shared):
    quantiles, balanced = shared(fitted["quantiles"]), shared(fitted["balanced"])
    for error, call in [
        (AttributeError, lambda: quantiles.oob_prediction_),
        (AttributeError, lambda: balanced.oob_decision_function_),
        (AttributeError, lambda: balanced.estimators_samples_),
        (ValueError, quantiles.oob_quantiles),
        (ValueError, lambda: inspection.standard_error(balanced, X)),
        (ValueError, lambda: plot.reliability(balanced)),
        (ValueError, lambda: shared(balanced, training_rows=True)),
    ]:
        with pytest.raises(error, match="restore_training_rows"):
            call()
    with pytest.raises(ValueError, match="groups is missing"):
        balanced.restore_training_rows(X, LABELS, WEIGHTS)


def test_levels_that_splits_name_are_kept_and_forests_still_merge(shared):
    shops = pd.DataFrame({"shop": [f"{case}{row % 60}" for row in range(300) for case in "sS"]})
    y = shops["shop"].isin(["s3", "s17", "s45"]) * 10.0 + np.arange(600) * 1e-6
    options = {"max_depth": 1, "oob_score": True, "categorical_splits": "exact"}
    whole = [ff.RandomForestRegressor(30, random_state=seed, **options).fit(shops, -y) for seed in (0, 1)]
    parts = list(map(shared, whole))
    assert parts[0].categories_["shop"].tolist() == ["S17", "S3", "S45", "s17", "s3", "s45"]
    merged, expected = ff.merge(parts), ff.merge(whole)
    assert_array_equal(merged.predict(shops), expected.predict(shops))
    with pytest.raises(ValueError, match="restore_training_rows"):
        merged.predict_interval(shops)
    merged.restore_training_rows(shops, -y)
    assert_allclose(merged.oob_prediction_, expected.oob_prediction_)


def test_an_order_is_withheld_only_if_no_split_uses_it(shared):
    table = pd.DataFrame({name: pd.Categorical(X["email"], ordered=True) for name in ("used", "spare")})
    model = ff.RandomForestRegressor(
        30, feature_weights=[1, 0], max_features=1, oob_score=True, random_state=0
    )
    loaded = shared(model.fit(table, Y))
    assert [len(levels) for levels in loaded.categories_.values()] == [N_ROWS, 0]
    assert_array_equal(loaded.predict(table), model.predict(table))
    assert_array_equal(loaded.restore_training_rows(table, Y).oob_prediction_, model.oob_prediction_)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "BaggedTreesClassifier", "RandomSurvivalForest"])
def test_a_file_of_release_0_2_can_be_made_safe(name, shared):
    folder = specimens.HERE / "version2"
    loaded = shared(ff.load(folder / f"{name}.ff"))
    assert fitted_model(loaded).out_of_bag is None
    found = specimens.answers(loaded.restore_training_rows(**specimens.training(name)))
    for key, value in json.loads((folder / f"{name}.json").read_text()).items():
        (assert_allclose if found[key].dtype.kind == "f" else assert_array_equal)(found[key], value)


@pytest.mark.parametrize("name", ["WeightedBags", "BalancedBags", "WeightedClasses"])
def test_bags_that_release_0_2_planned_are_drawn_again_as_they_were(name, shared):
    old = ff.load(specimens.HERE / "version2" / f"{name}.ff")
    model = fitted_model(old)
    groups = np.arange(40) // 2 if "groups" in model.fingerprint else None
    table = specimens.table(40)[0], model.task.decode(model.out_of_bag.targets), model.out_of_bag.weights
    restored = shared(old).restore_training_rows(*table, groups)
    assert_array_equal(restored.estimators_samples_[-1], old.estimators_samples_[-1])


def test_which_rows_are_copies_is_withheld_and_found_again(shared):
    table, y = pd.concat([X] * 2), np.tile(Y, 2)
    model = ff.RandomForestRegressor(**FOREST).fit(table, y)
    loaded = shared(model)
    assert fitted_model(model).bags.n_units == N_ROWS and fitted_model(loaded).bags.units is None
    assert_array_equal(loaded.restore_training_rows(table, y).oob_prediction_, model.oob_prediction_)
