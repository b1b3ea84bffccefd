"""An ordered category is, to a tree, the numbers that are its levels' places."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import fastforest
from fastforest import (
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    RandomForestRegressor,
    inspection,
    plot,
)
from fastforest._intake import learn_table
from fastforest.linear import Ridge

SIZES = ["low", "mid", "high", "top"]
LIBRARIES = {
    "pandas": lambda cells: pd.DataFrame({"size": pd.Categorical(cells, SIZES, ordered=True)}),
    "polars": lambda cells: pl.DataFrame({"size": pl.Series(cells, dtype=pl.Enum(SIZES))}),
    "arrow": lambda cells: pa.table(LIBRARIES["pandas"](cells)),
    "chunks": lambda cells: pa.concat_tables([LIBRARIES["arrow"]([cell]) for cell in cells]),
    "arrow in pandas": lambda cells: LIBRARIES["arrow"](cells).to_pandas(types_mapper=pd.ArrowDtype),
}


def table(seed, levels=SIZES, n_rows=300):
    """The frame, the same with the places as numbers, and a target."""
    rng = np.random.default_rng(seed)
    codes, x = rng.integers(-1, len(levels), n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(codes, levels, ordered=True), "x": x})
    return X, X.assign(size=np.where(codes < 0, nan, codes)), codes + x + rng.normal(size=n_rows)


def unordered(X):
    return X.assign(size=X["size"].cat.as_unordered())


@pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)
def test_a_level_that_training_lacks_keeps_its_place(make, by_cell_and_by_column):
    tree = DecisionTreeRegressor(monotonic_cst={"size": 1}).fit(make(["high", "low", "mid"]), [3, 1, 2])
    assert tree.categories_["size"].tolist() == SIZES
    for X in make(SIZES), pd.DataFrame({"size": SIZES}), [{"size": size} for size in SIZES]:
        assert tree.predict(X).tolist() == [1, 2, 3, 3]


def test_an_undeclared_level_is_missing(by_cell_and_by_column):
    tree = DecisionTreeRegressor().fit(LIBRARIES["pandas"](["low", "top", None]), [1, 2, 7])
    other_order = pd.Categorical(["huge", "top", "low"], ["top", "huge", "low"], ordered=True)
    assert tree.predict(pd.DataFrame({"size": other_order})).tolist() == [7, 2, 1]


def test_chunks_that_disagree_declare_no_order():
    chunks = [
        pa.DictionaryArray.from_arrays([0], levels, ordered=True) for levels in (["b", "a"], ["a", "b"])
    ]
    schema, matrix = learn_table(pa.table({"c": pa.chunked_array(chunks)}), owner="Model", keep_order=True)
    assert not schema.ordered and matrix.tolist() == [[1], [0]]


@pytest.mark.parametrize("levels", [SIZES, [30, 10, 20], [True, False], pd.to_datetime(["2021", "2020"])])
@pytest.mark.parametrize("family", [RandomForestRegressor, ExtraTreesRegressor])
def test_forests_are_those_of_the_places(family, levels, tmp_path):
    (X, places, y), (new, new_places, _) = table(0, levels), table(1, levels)
    forest, twin = (family(5, monotonic_cst=[1, 0], random_state=0).fit(each, y) for each in (X, places))
    forest.save(tmp_path / "forest")
    for model in forest, fastforest.load(tmp_path / "forest"), pickle.loads(pickle.dumps(forest)):
        assert_array_equal(model.predict(new), twin.predict(new_places))
        assert_array_equal(model.categories_["size"], forest.categories_["size"])


def test_inspection_is_that_of_the_places():
    X, places, y = table(0)
    forest, twin = (RandomForestRegressor(10, random_state=0).fit(each, y) for each in (X, places))
    assert_array_equal(inspection.shap_values(forest, X).values, inspection.shap_values(twin, places).values)
    found, expected = (inspection.select_features(forest, each, y, random_state=0) for each in (X, places))
    np.testing.assert_equal(vars(found), vars(expected))


def test_onnx_agrees():
    onnxruntime = pytest.importorskip("onnxruntime")
    X, _, y = table(0)
    forest = RandomForestRegressor(5, random_state=0).fit(X, y)
    new = pd.DataFrame({"size": [*SIZES, "huge", None], "x": 0.0})
    session = onnxruntime.InferenceSession(forest.to_onnx().SerializeToString())
    inputs = {"X": new[["x"]].to_numpy(), "text": new[["size"]].fillna("").to_numpy(object)}
    assert_allclose(session.run(None, inputs)[0], forest.predict(new), rtol=1e-9)


def test_text_and_plots_name_the_levels():
    X = LIBRARIES["pandas"](SIZES).assign(x=0.0)
    tree = DecisionTreeRegressor().fit(X, [0, 0, 1, 1])
    assert "size up to 'mid'" in tree.to_text() and "size after 'mid'" in tree.to_text()
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    assert [label.get_text() for label in plot.partition(tree, X, ax=ax).get_xticklabels()] == SIZES


@pytest.mark.parametrize("first", [pd.DataFrame, unordered])
def test_a_warm_start_reads_the_column_as_the_first_fit_did(first):
    X, _, y = table(0)
    forest = RandomForestRegressor(3, warm_start=True, random_state=0).fit(first(X), y)
    whole = RandomForestRegressor(6, random_state=0).fit(first(X), y)
    assert_array_equal(forest.set_params(n_estimators=6).fit(X, y).predict(X), whole.predict(X))


def test_merging_needs_one_order():
    def fit(X, y):
        return RandomForestRegressor(3, random_state=0).fit(X, y)

    (X, _, y), (other, _, z) = table(0), table(1)
    forests = [fit(X, y), fit(other[other["size"] != "top"], z[other["size"] != "top"])]
    assert_allclose(fastforest.merge(forests).predict(X), np.mean([f.predict(X) for f in forests], axis=0))
    with pytest.raises(ValueError, match="'size' declares different levels, or a different order"):
        fastforest.merge([forests[0], fit(table(0, SIZES[::-1])[0], y)])
    with pytest.raises(ValueError, match="ordered categories of text in forest 0 and categories of text"):
        fastforest.merge([forests[0], fit(unordered(X), y)])


@pytest.mark.parametrize("prepare", [pd.DataFrame, unordered])
def test_forests_that_spell_intervals_differently_merge(prepare):
    rng, edges = np.random.default_rng(0), np.array([1, 2, 10, 20, 100, 10**16, 10**17])
    forests = []
    for own in edges, edges.astype(float):
        X, _, _ = table(len(forests), pd.IntervalIndex.from_breaks(own))
        forests.append(RandomForestRegressor(3, random_state=0).fit(prepare(X), rng.normal(size=len(X))))
    merged = pickle.loads(pickle.dumps(fastforest.merge(forests)))
    assert len(merged.categories_["size"]) == 6
    assert_allclose(merged.predict(X), np.mean([forest.predict(X) for forest in forests], axis=0))


def test_linear_models_take_indicators_whatever_the_order():
    X, _, y = table(0)
    is_kept = X["size"].notna() & (X["size"] != "top")
    model, twin = (Ridge().fit(each[is_kept], y[is_kept]) for each in (X, unordered(X)))
    assert list(model.coef_names_) == list(twin.coef_names_)
    assert_array_equal(model.predict(X[is_kept]), twin.predict(X[is_kept]))
