import json
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import fastforest as ff
from fastforest._onnx.inputs import MATCHING


def feed(exported, X):
    """As a server would: from nothing but the model's own description of its inputs."""
    facts = {entry.key: json.loads(entry.value) for entry in exported.metadata_props}
    X = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    return {
        name: X[columns].to_numpy(float, na_value=np.nan)
        if name == "X"
        else X[columns].astype(object).fillna(facts["missing_text"]).to_numpy(object)
        for name, columns in facts["inputs"].items()
    }


def serve(exported, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    return onnxruntime.InferenceSession(exported.SerializeToString(), options).run(None, inputs)


def assert_reproduced(model, X, run=serve, **options):
    exported = model.to_onnx(**options)
    onnx.checker.check_model(exported, full_check=True)
    found, expected = run(exported, feed(exported, X)), model.predict(X)
    if not is_classifier(model):
        assert found[0].shape == expected.shape
        np.testing.assert_allclose(found[0], expected, rtol=1e-9)
    elif model.n_outputs_ == 1:
        assert found[0].tolist() == expected.tolist()
        np.testing.assert_array_equal(found[1], model.predict_proba(X))
    else:
        assert [labels.tolist() for labels in found[::2]] == expected.T.tolist()
        for shares, ours in zip(found[1::2], model.predict_proba(X), strict=True):
            np.testing.assert_array_equal(shares, ours)


def mixed_table(n_rows, seed, n_colours=6):
    rng = np.random.default_rng(seed)
    colours, shops, sizes = (
        rng.integers(n_colours, size=n_rows),
        rng.integers(60, size=n_rows),
        rng.random(n_rows),
    )
    X = pd.DataFrame(
        {
            "colour": np.array(list("rgbé 緑zw"), object)[colours],
            "size": sizes,
            "shop": pd.Categorical(shops * 0.5 - 3),
            "new": sizes + rng.random(n_rows) > 1,
            "town": [f"town {shop % 45}" for shop in shops + colours],
        }
    )
    for name in ("colour", "size", "shop"):
        X.loc[rng.random(n_rows) < 0.1, name] = None
    return X, 5 + colours % 3 + shops % 2 + 2 * sizes + X["size"].isna().to_numpy() + rng.random(n_rows)


@pytest.fixture(scope="module")
def new_rows():
    """With unseen levels, infinities, and missing values where training had none."""
    X, _ = mixed_table(500, seed=1, n_colours=8)
    X["shop"] = X["shop"].astype(float).replace({1.0: 77.0, 2.0: -2.0, 3.0: -0.0})
    X.loc[:20, "town"], X.loc[30:40, "size"], X.loc[50:60, "size"] = None, np.inf, -np.inf
    return X


@pytest.mark.parametrize(
    "model",
    [
        ff.DecisionTreeClassifier(),
        ff.DecisionTreeRegressor(max_depth=5),
        ff.PrunedTreeRegressor(cv=3),
        ff.RandomForestClassifier(20),
        ff.RandomForestClassifier(100, min_samples_leaf=3),
        ff.RandomForestClassifier(20, max_depth=3, voting="hard"),
        ff.BaggedTreesRegressor(10),
        ff.ExtraTreesClassifier(20),
        ff.ExtraTreesRegressor(20),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_predictions_are_reproduced(model, n_outputs, new_rows):
    X, y = mixed_table(400, seed=0)
    y = y if n_outputs == 1 else np.column_stack([y, y % 2])
    model.set_params(random_state=0).fit(X, y.astype(int) if is_classifier(model) else y)
    assert_reproduced(model, new_rows)
    assert_reproduced(model, new_rows[:1])


@pytest.mark.parametrize("max_depth", [None, 3])
def test_the_specifications_own_evaluator_agrees(max_depth, new_rows):
    X, y = mixed_table(400, seed=0)
    columns = ["colour", "size", "town"]
    model = ff.RandomForestClassifier(3, max_depth=max_depth, random_state=0).fit(X[columns], y.astype(int))
    assert_reproduced(model, new_rows[columns][:80], lambda proto, X: ReferenceEvaluator(proto).run(None, X))


def test_a_table_of_text_alone_with_a_class_for_each_level():
    X = pd.DataFrame({"level": [*"abcdefgh", None] * 3})
    model = ff.DecisionTreeClassifier().fit(X, np.arange(27) % 9)
    assert [entry.name for entry in model.to_onnx().graph.input] == ["text"]
    assert_reproduced(model, pd.DataFrame({"level": [*"abcdefghz", None]}))


@pytest.mark.parametrize("family", [ff.RandomForestClassifier, ff.RandomForestRegressor])
def test_trees_of_one_leaf_among_others(family):
    X, y = np.arange(3.0)[:, None], [1, 1, 2]
    model = family(30, min_samples_split=2, random_state=0).fit(X, y)
    assert {tree.get_n_leaves() for tree in model} == {1, 2}
    assert_reproduced(model, np.array([[-1.0], [1.0], [5.0], [np.nan]]))
    assert_reproduced(family(2).fit(X, [4, 4, 4]), X)


@pytest.mark.parametrize("y", [[9, 1, 1, 2], [2, 1, 1, 9]], ids=["left", "right"])
def test_no_root_has_a_leaf_and_a_node_of_one_number(y):
    """onnxruntime 1.23 takes such a root for a leaf."""
    X = np.arange(4.0)[:, None]
    model = ff.RandomForestRegressor(4, bootstrap=False, min_samples_split=2).fit(X, y)
    assert {tree.get_n_leaves() for tree in model} == {3}
    assert_reproduced(model, X)
    (node,) = (node for node in model.to_onnx().graph.node if node.op_type == "TreeEnsemble")
    lists = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
    assert (lists["nodes_truenodeids"] != lists["nodes_falsenodeids"])[lists["tree_roots"]].all()


def test_thresholds_are_not_rounded():
    X = np.array([[1e-9], [2e-9], [1 + 2**-52], [1 + 2**-51], [16777216], [16777217], [np.inf], [np.nan]])
    y = 1 + np.arange(8) * 1e-12
    exported = ff.DecisionTreeRegressor().fit(X, y).to_onnx()
    assert serve(exported, {"X": X})[0].tolist() == y.tolist()


def test_a_chain_thousands_of_nodes_deep():
    X = np.arange(3000.0)[:, None]
    model = ff.DecisionTreeClassifier().fit(X, np.arange(3000) % 2)
    assert model.get_depth() > 2000
    assert_reproduced(model, X)


def test_a_model_fitted_on_sparse_rows_takes_dense_ones():
    X = sparse.random_array((200, 30), density=0.1, rng=0)
    assert_reproduced(ff.RandomForestRegressor(5, random_state=0).fit(X, 1 + X.sum(axis=1)), X.toarray())


def test_dates_are_seconds():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=4)})
    exported = ff.DecisionTreeRegressor().fit(X, [1, 2, 3, 4]).to_onnx()
    assert serve(exported, {"X": 1577836800 + 86400.0 * np.arange(4)[:, None]})[0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "é"],
        [False, True],
        [-1.0, 2.0],
        [-5, 2**62 + 1],
        np.uint8([3, 200]),
        pd.Categorical([0.25, 0.5]),
    ],
    ids=str,
)
def test_classes_keep_their_type(labels):
    model = ff.DecisionTreeClassifier().fit([[0], [1]], labels)
    found = serve(model.to_onnx(), {"X": np.array([[0.0], [1.0]])})[0].tolist()
    assert [(type(label), label) for label in found] == [(type(c), c) for c in model.classes_.tolist()]


def test_outputs_with_classes_of_different_types():
    X = np.arange(4.0)[:, None]
    model = ff.DecisionTreeClassifier().fit(X, pd.DataFrame({"a": list("xyzx"), "b": [1, 1, 2, 2]}))
    names = [entry.name for entry in model.to_onnx().graph.output]
    assert names == ["prediction_0", "probabilities_0", "prediction_1", "probabilities_1"]
    assert_reproduced(model, X)


def test_the_model_describes_itself():
    X = pd.DataFrame({"prediction": ["u", "v"], "X": [1.0, 2.0], "": pd.Categorical([np.inf, 7])})
    model = ff.DecisionTreeClassifier().fit(X, ["no", "yes"])
    assert {entry.key: json.loads(entry.value) for entry in model.to_onnx().metadata_props} == {
        "inputs": {"X": ["X", ""], "text": ["prediction"]},
        "levels": {"prediction": ["u", "v"], "": [7, "inf"]},
        "missing_text": "",
        "matching": MATCHING,
        "classes": ["no", "yes"],
    }
    assert_reproduced(model, X)


def test_an_empty_level_needs_another_mark_for_missing():
    X = pd.DataFrame({"note": ["", "a", None] * 2})
    model = ff.DecisionTreeRegressor().fit(X, [1, 2, 3] * 2)
    with pytest.raises(ValueError, match=r"'note' has the level ''.*missing_text"):
        model.to_onnx()
    with pytest.raises(TypeError, match="missing_text"):
        model.to_onnx(missing_text=None)
    assert_reproduced(model, X, missing_text="?")


@pytest.mark.parametrize(
    "labels", [np.array(["2020-01-01", "2021-01-01"], "M8[ns]"), np.uint64([1, 2**63])], ids=["dates", "huge"]
)
def test_classes_that_onnx_lacks_are_refused(labels):
    with pytest.raises(ValueError, match="cannot hold the class"):
        ff.DecisionTreeClassifier().fit([[0], [1]], labels).to_onnx()


def test_levels_that_a_double_would_round_are_refused():
    model = ff.DecisionTreeRegressor().fit(pd.DataFrame({"id": pd.Categorical([1, 2**53 + 1])}), [0, 1])
    with pytest.raises(ValueError, match="'id' has the level 9007199254740993"):
        model.to_onnx()


@pytest.mark.parametrize("max_depth", [None, 4])
def test_a_model_past_the_size_limit_is_refused(max_depth, monkeypatch):
    X, y = mixed_table(400, seed=0)
    model = ff.RandomForestClassifier(100, max_depth=max_depth, random_state=0).fit(X, y.astype(int))
    monkeypatch.setattr("fastforest._onnx.trees.MOST_BYTES", model.to_onnx().ByteSize())
    with pytest.raises(ValueError, match="limit is 2 GiB"):
        model.to_onnx()


def test_it_needs_a_fit_and_the_extra(monkeypatch):
    with pytest.raises(NotFittedError):
        ff.RandomForestRegressor().to_onnx()
    monkeypatch.setitem(sys.modules, "onnx", None)
    for name in [name for name in sys.modules if name.startswith("fastforest._onnx")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ImportError, match=r"\.\[onnx\]"):
        ff.DecisionTreeRegressor().fit([[0]], [0]).to_onnx()


@pytest.mark.parametrize("name", ["letter", "casp", "adult"])
def test_real_tables(name, read_table):
    X, y = read_table(name)
    family = ff.RandomForestRegressor if name == "casp" else ff.RandomForestClassifier
    assert_reproduced(family(10, random_state=0).fit(X[:-4000], y[:-4000]), X[-4000:])


def test_forests_merged_from_tables_with_different_levels(new_rows):
    shards = [mixed_table(200, seed, n_colours) for seed, n_colours in [(0, 3), (2, 7)]]
    forests = [
        ff.RandomForestRegressor(5, random_state=seed).fit(*shard) for seed, shard in enumerate(shards)
    ]
    assert_reproduced(ff.merge(forests), new_rows)
