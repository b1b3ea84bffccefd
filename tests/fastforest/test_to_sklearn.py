import importlib.util
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastforest as ff
from fastforest.inspection import shap_values

RANDOM = np.random.default_rng(0)
WHOLE = RANDOM.normal(size=(300, 4)).astype(np.float32)
y = WHOLE[:, 0] * WHOLE[:, 1] + WHOLE[:, 2]
GAPPED = np.where(
    (RANDOM.random(WHOLE.shape) < 0.1) | ((y > 1)[:, None] & (np.arange(4) == 3)), np.nan, WHOLE
)
LABELS = np.array(["low", "mid", "top"])[np.digitize(y, [-0.5, 0.5])]
FOREST = {"n_estimators": 5, "random_state": 0}


def cells(model, X):
    found = model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
    return np.hstack(found) if isinstance(found, list) else found


@pytest.mark.parametrize(
    ("model", "target", "name"),
    [
        (ff.RandomForestRegressor(**FOREST), y, "RandomForestRegressor"),
        (ff.BaggedTreesRegressor(**FOREST, monotonic_cst=[0, 0, 1, 0]), y, "RandomForestRegressor"),
        (ff.ExtraTreesRegressor(**FOREST), np.c_[y, -y], "ExtraTreesRegressor"),
        (ff.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), y, "DecisionTreeRegressor"),
        (ff.DecisionTreeRegressor(), 0 * y, "DecisionTreeRegressor"),
        (ff.RandomForestClassifier(**FOREST, class_weight="balanced"), LABELS, "RandomForestClassifier"),
        (ff.RandomForestClassifier(**FOREST, max_depth=3, voting="hard"), LABELS, "RandomForestClassifier"),
        (ff.ExtraTreesClassifier(**FOREST), np.c_[y > 0, np.digitize(y, [0, 1])], "ExtraTreesClassifier"),
        (ff.PrunedTreeClassifier(cv=2, random_state=0), y > 0, "DecisionTreeClassifier"),
    ],
)
def test_it_is_scikit_learns_own_and_predicts_the_same(model, target, name):
    X = pd.DataFrame(GAPPED, columns=list("abcd"))
    converted = pickle.loads(pickle.dumps(model.fit(X[:200], target[:200]).to_sklearn()))
    assert (type(converted).__module__.split(".")[0], type(converted).__name__) == ("sklearn", name)
    assert_allclose(cells(converted, X), cells(model, X), 0, 1e-12)
    assert_array_equal(converted.predict(X).shape, model.predict(X).shape)
    assert_array_equal(converted.apply(X), model.apply(X))
    assert_allclose(converted.feature_importances_, model.feature_importances_, 0, 1e-9)
    if hasattr(model, "classes_"):
        assert_array_equal(converted.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("scale", "dtype", "is_given"),
    [(1, np.float64, False), (1, np.float32, True), (np.pi, np.float64, True)],
    ids=["decimals", "float32", "computed"],
)
def test_a_value_that_is_the_midpoint_of_two_others_goes_the_same_way(scale, dtype, is_given):
    X = (np.arange(400)[:, None] / 10 * scale).astype(dtype)
    tree = ff.DecisionTreeRegressor().fit(X[::2], np.arange(200))
    assert_array_equal(tree.to_sklearn(X if is_given else None).predict(X), tree.predict(X))


def test_sparse_rows():
    X = sparse.csr_matrix(WHOLE * (WHOLE > 0))
    forest = ff.RandomForestRegressor(**FOREST).fit(X, y)
    assert_allclose(forest.to_sklearn(X).predict(X), forest.predict(X), 0, 1e-12)


def test_what_it_cannot_hold_is_refused_by_column():
    table = pd.DataFrame({"fine": y > 0, "town": LABELS, "day": pd.date_range("2020", periods=300)})
    with pytest.raises(ValueError, match=r"columns 'town' \(categories\), 'day' \(datetime\)\."):
        ff.DecisionTreeRegressor().fit(table, y).to_sklearn()
    with pytest.raises(ValueError, match=r"float32.* column 'stamp'"):
        ff.DecisionTreeRegressor().fit(pd.DataFrame({"stamp": 1.7e9 + np.arange(300)}), y).to_sklearn()
    tree = ff.DecisionTreeRegressor().fit([[0, 0.0], [0, 2.0]], [0, 1])
    with pytest.raises(ValueError, match=r"row 1 the other way at a split on 'x1'"):
        tree.to_sklearn([[0, 1.0], [0, 1 + 1e-12]])
    with pytest.raises(ValueError, match="cannot be converted"):
        ff.RandomForestQuantileRegressor(2).fit(WHOLE, y).to_sklearn()
    with pytest.raises(ValueError, match="needs a plain forest"):
        ff.AutoForestRegressor(40, random_state=0).fit(WHOLE, y).to_sklearn()


@pytest.mark.parametrize("decision", [{"calibrated": True}, {"threshold": 0.2}])
def test_a_decision_is_never_dropped_in_silence(decision):
    forest = ff.RandomForestClassifier(30, oob_score=True, random_state=0, **decision).fit(WHOLE, y > 0)
    with pytest.raises(ValueError, match=rf"cannot hold .* set_params\({next(iter(decision))}="):
        forest.to_sklearn()


def test_one_split_of_many_that_float32_cannot_make_is_a_warning():
    X = np.append(np.arange(298.0), [0.1, 0.1 + 1e-12])[:, None]
    with pytest.warns(UserWarning, match="column 'x0', at 1 of 299 splits"):
        ff.DecisionTreeRegressor().fit(X, y).to_sklearn()


@pytest.fixture(scope="module", params=["numbers", "two", "three", "votes"])
def forest(request):
    if request.param == "numbers":
        return ff.RandomForestRegressor(**FOREST).fit(GAPPED[:200], y[:200])
    voting = "hard" if request.param == "votes" else "soft"
    model = ff.RandomForestClassifier(**FOREST, min_samples_leaf=3, voting=voting)
    return model.fit(GAPPED[:200], (y > 0).astype(int)[:200] if request.param == "two" else LABELS[:200])


def test_shap_explains_it(forest):
    explainer, ours = (
        pytest.importorskip("shap").TreeExplainer(forest.to_sklearn()),
        shap_values(forest, GAPPED),
    )
    assert_allclose(explainer.shap_values(GAPPED), ours.values, 0, 1e-10)
    assert_allclose(explainer.expected_value, ours.base_values[0], 0, 1e-10)


def test_treelite_imports_it(forest):
    treelite = pytest.importorskip("treelite")
    found = treelite.gtil.predict(treelite.sklearn.import_model(forest.to_sklearn()), GAPPED, nthread=1)
    assert_allclose(found.squeeze(), cells(forest, GAPPED), 0, 1e-6)


def test_skl2onnx_converts_it(forest):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    options = {"zipmap": False} if hasattr(forest, "classes_") else None
    graph = skl2onnx.to_onnx(forest.to_sklearn(), WHOLE[:1], options=options)
    session = runtime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    assert_allclose(session.run(None, {"X": WHOLE})[-1].squeeze(), cells(forest, WHOLE), 0, 1e-5)


def test_the_mlflow_recipe(tmp_path):
    if importlib.util.find_spec("mlflow") is None:
        pytest.skip("mlflow is not installed")
    root = Path(__file__).parents[2]
    page = (root / "docs" / "other-tools.md").read_text(encoding="utf-8")
    (recipe,) = re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    # The recipe's own settings must be the only ones, so that no run can go to a user's server.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    check = "\nassert mlflow.environment_variables.MLFLOW_DISABLE_TELEMETRY.get()"
    subprocess.run(
        [sys.executable, "-c", recipe + check], cwd=tmp_path, env=environment, check=True, timeout=300
    )
    (stored,) = (tmp_path / "mlruns").rglob("model.pkl")
    assert not hasattr(pickle.loads(stored.read_bytes()), "oob_decision_function_")
    assert len(list((tmp_path / "mlruns").rglob("wine.ff"))) == 1
