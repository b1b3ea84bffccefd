"""`calibrated` and `threshold` give one answer by every route."""

import copy
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import fastforest as ff
from fastforest import inspection

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(1600, 4))
LABELS = np.where(RANDOM.random(1600) < 1 / (1 + np.exp(3 - 2 * ROWS[:, 0])), "yes", "no")
X, Y, NEW, NEW_Y = ROWS[:1000], LABELS[:1000], ROWS[1000:], LABELS[1000:]
DECISIONS = [(True, 0.1), (True, None), (False, 0.8)]


def forest(**parameters):
    own = {"sampling": "balanced", "oob_score": True, "random_state": 0, "n_jobs": 1}
    return ff.RandomForestClassifier(30, **own | parameters)


@pytest.fixture(scope="module")
def plain():
    return forest().fit(X, Y)


def decided(model, calibrated, threshold):
    return copy.copy(model).set_params(calibrated=calibrated, threshold=threshold)


def by_hand(probabilities, threshold):
    is_yes = probabilities.argmax(axis=1) == 1 if threshold is None else probabilities[:, 1] >= threshold
    return np.where(is_yes, "yes", "no")


def serve(model, rows):
    onnx, onnxruntime = map(pytest.importorskip, ("onnx", "onnxruntime"))
    exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": rows})


@pytest.mark.parametrize(("calibrated", "threshold"), DECISIONS)
def test_every_route_follows_the_decision(plain, calibrated, threshold, tmp_path):
    model = decided(plain, calibrated, threshold)
    probabilities = plain.predict_proba(NEW, calibrated=calibrated)
    expected = by_hand(probabilities, threshold)
    assert (expected != plain.predict(NEW)).any()
    model.save(tmp_path / "m.ff")
    refitted = forest(calibrated=calibrated, threshold=threshold).fit(X, Y)
    for each in model, refitted, ff.load(tmp_path / "m.ff"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(each.predict(NEW), expected)
        assert_array_equal(each.predict_proba(NEW), probabilities)
        assert_allclose(np.exp(each.predict_log_proba(NEW)), probabilities)
        assert_array_equal(each.predict_proba(NEW, calibrated=False), plain.predict_proba(NEW))
        assert each.score(NEW, NEW_Y) == (expected == NEW_Y).mean()
        assert each.oob_score_ == model.oob_score_ != plain.oob_score_
        assert each.predict_set(NEW, 0.5)[np.arange(len(NEW)), (expected == "yes") * 1].all()
        labels, served = serve(each, NEW)
        assert labels.tolist() == expected.tolist()
        assert_allclose(served, probabilities, rtol=1e-12)
    facts = {entry.key: json.loads(entry.value) for entry in model.to_onnx().metadata_props}
    assert (facts["calibrated"], facts["threshold"]) == (calibrated, threshold)


@pytest.mark.parametrize("calibrated", [False, True])
def test_onnx_agrees_on_rows_that_are_at_the_threshold(plain, calibrated):
    values = np.unique(plain.predict_proba(NEW, calibrated=calibrated)[:, 1])
    for threshold in [*values, values[9] * (1 + 1e-10), np.float32(values[9]), 0, 1]:
        model = decided(plain, calibrated, threshold)
        assert serve(model, NEW)[0].tolist() == model.predict(NEW).tolist()


def test_onnx_calibrates_several_outputs_of_many_classes():
    y = np.column_stack([Y == "yes", np.digitize(X[:, 1], [-1, 0, 1])])
    model = forest(sampling="uniform", min_samples_leaf=5, calibrated=True).fit(X, y)
    served = serve(model, NEW)
    assert_array_equal(np.transpose(served[::2]), model.predict(NEW))
    for found, expected in zip(served[1::2], model.predict_proba(NEW), strict=True):
        assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(("calibrated", "threshold"), DECISIONS)
def test_out_of_bag_scores_follow_it(calibrated, threshold):
    model = forest(oob_score="f1").fit(X, Y).set_params(calibrated=calibrated, threshold=threshold)
    probabilities = model.oob_decision_function_
    assert (abs(probabilities[:, 1].mean() - (Y == "yes").mean()) < 0.01) == calibrated
    labels = by_hand(probabilities, threshold)
    assert model.oob_score_ == pytest.approx(metrics.f1_score(Y, labels, pos_label="yes"))
    assert inspection.oob_curve(model, X, Y)[-1] == pytest.approx((labels != Y).mean())
    tuned = inspection.tune_oob(model, X, Y, {"threshold": [threshold, 1.0]})
    assert tuned.results["oob_error"][0] == pytest.approx(1 - model.oob_score_)
    assert tuned.results["oob_error"][1] > tuned.results["oob_error"][0]


def test_a_chosen_threshold_gives_its_score_and_calibrated_needs_no_oob_score():
    model = forest(oob_score=False, calibrated=True).fit(X, Y)
    chosen = inspection.choose_threshold(model, "accuracy")
    assert vars(chosen) == vars(inspection.choose_threshold(model, "accuracy", calibrated=True))
    assert model.set_params(threshold=chosen.threshold).oob_score_ == pytest.approx(chosen.score)


def test_a_file_never_gives_the_score_of_another_decision(plain, tmp_path):
    decided(plain, True, 0.1).save(tmp_path / "m.ff")
    loaded = ff.load(tmp_path / "m.ff")
    assert decided(loaded, False, None).oob_score_ == plain.oob_score_
    assert not hasattr(copy.copy(loaded).recalibrate(NEW, NEW_Y), "oob_score_")
    with pytest.raises(AttributeError, match="restore_training_rows"):
        _ = loaded.set_params(threshold=0.3).oob_score_
    assert loaded.restore_training_rows(X, Y).oob_score_ == decided(plain, True, 0.3).oob_score_


def test_a_dask_frame_is_decided_too(plain):
    frames = pytest.importorskip("dask.dataframe")
    model = decided(plain, True, 0.1)
    assert model.predict(frames.from_array(NEW, 300)).compute().tolist() == model.predict(NEW).tolist()


def test_bad_decisions_are_refused(plain, tmp_path):
    for threshold in -0.1, 2, np.nan, "0.5", True:
        with pytest.raises(ValueError, match="'threshold' parameter"):
            forest(threshold=threshold).fit(X, Y)
        with pytest.raises(ValueError, match="'threshold' parameter"):
            decided(plain, False, threshold).predict(X)
    with pytest.raises(ValueError, match="calibrated must be True or False"):
        decided(plain, "yes", None).predict(X)
    three = np.arange(len(X)) % 3
    with pytest.raises(ValueError, match="two classes, but y has 3"):
        forest(threshold=0.5).fit(X, three)
    with pytest.raises(ValueError, match="two classes, but y has 3"):
        forest(oob_score=False).fit(X, three).set_params(threshold=0.5).save(tmp_path / "m.ff")
    unbagged = ff.ExtraTreesClassifier(5, calibrated=True).fit(X, Y)
    with pytest.raises(ValueError, match="recalibrate"):
        unbagged.predict(X)
    with pytest.raises(ValueError, match="recalibrate"):
        serve(unbagged, X)
