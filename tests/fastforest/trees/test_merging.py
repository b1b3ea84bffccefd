import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastforest as ff
from fastforest._model.fitted import fitted_model
from tests.fastforest.storage import specimens

X, Y = specimens.table(120)
NEW = specimens.table(60, is_new=True)[0]


def regressor(seed=0, X=X, y=Y, n_trees=5, **parameters):
    return ff.RandomForestRegressor(n_trees, random_state=seed, **parameters).fit(X, y)


def assert_trees_predict_as_before(forests, rows, tmp_path):
    merged = ff.merge(iter(forests))
    merged.save(tmp_path / "merged")
    for model in merged, ff.load(tmp_path / "merged"):
        assert_array_equal(model.apply(rows), np.hstack([forest.apply(rows) for forest in forests]))
        expected = np.average([forest.predict(rows) for forest in forests], 0, [len(f) for f in forests])
        assert_allclose(model.predict(rows), expected, rtol=0, atol=1e-13)
        assert model.n_estimators == model.n_estimators_ == sum(map(len, forests))
    return merged


@pytest.mark.parametrize("family", [ff.RandomForestRegressor, ff.ExtraTreesRegressor])
@pytest.mark.parametrize("seed", range(4))
def test_shards_with_different_levels(family, seed, tmp_path):
    rng = np.random.default_rng(seed)

    def shard(n_rows, levels):
        codes = rng.choice(levels, (2, n_rows))
        frame = pd.DataFrame({"x": rng.normal(size=n_rows), "word": [f"w{code}" for code in codes[0]]})
        frame["number"] = pd.Categorical(codes[1] * 3)
        frame.loc[rng.random(n_rows) < 0.1, "word"] = None
        return frame, np.sin(codes).sum(axis=0) + frame["word"].isna()

    shards = [shard(90, rng.choice(20, 8, replace=False)) for _ in range(3)]
    forests = [family(3 + i, random_state=i).fit(*each) for i, each in enumerate(shards)]
    merged = assert_trees_predict_as_before(forests, shard(500, np.arange(24))[0], tmp_path)
    words = pd.concat([frame["word"] for frame, _ in shards]).dropna()
    assert merged.categories_["word"].tolist() == sorted(set(words))


def test_families_and_criteria_may_differ(tmp_path):
    forests = [regressor(criterion="absolute_error"), ff.ExtraTreesRegressor(2, random_state=1).fit(X, Y)]
    assert type(assert_trees_predict_as_before(forests, NEW, tmp_path)) is ff.RandomForestRegressor


def test_integer_and_float_levels_are_joined_exactly(tmp_path):
    def frame(levels, dtype):
        return pd.DataFrame({"id": np.array(levels * 8, dtype)})

    shards = [frame([1, 2**60, 2**60 + 1], np.int64), frame([0.5, 1, 2**60], float)]
    forests = [regressor(i, x, np.arange(24) % 3, categorical_features=["id"]) for i, x in enumerate(shards)]
    for rows in shards:
        merged = assert_trees_predict_as_before(forests, rows, tmp_path)
    assert merged.categories_["id"].tolist() == [0.5, 1, 2**60, 2**60 + 1]


@pytest.mark.parametrize("nothing", [None, np.nan])
def test_a_column_that_one_shard_lacks(nothing, tmp_path):
    blank, whole = regressor(0, X.assign(colour=nothing)), regressor(1)
    merged = ff.merge([blank, whole])
    assert_array_equal(
        merged.apply(NEW), np.hstack([blank.apply(NEW.assign(colour=nothing)), whole.apply(NEW)])
    )


@pytest.mark.parametrize(
    ("forest", "y"),
    [
        (ff.RandomForestRegressor(), Y),
        (ff.BaggedTreesRegressor(), np.column_stack([Y, Y**2])),
        (ff.RandomForestClassifier(voting="hard"), (Y // 2).astype(str)),
        (ff.RandomForestClassifier(max_depth=3), np.column_stack([Y > 3, Y // 2])),
    ],
)
def test_one_table_keeps_the_out_of_bag_results_of_one_fit(forest, y, monkeypatch):
    options = {"sample_weight": np.arange(120) % 3, "groups": np.arange(120) // 2}
    with pytest.warns(UserWarning, match="in every bag"):
        parts = [
            clone(forest).set_params(n_estimators=2, oob_score=True, random_state=0).fit(X, y, **options)
        ]
    parts.append(clone(parts[0]).set_params(n_estimators=30, random_state=1).fit(X, y, **options))
    merged = ff.merge(parts)
    monkeypatch.setattr(
        "fastforest._learners.forest.draw_seeds",
        lambda *_: [tree.seed for tree in fitted_model(merged).trees],
    )
    whole = clone(merged).fit(X, y, **options)
    for name in [name for name in vars(whole) if name.startswith("oob_")]:
        assert_allclose(getattr(merged, name), getattr(whole, name), atol=1e-9, err_msg=name)
    pooled, measured = fitted_model(merged).out_of_bag, fitted_model(whole).out_of_bag
    for name, value in vars(measured).items():
        if value is None:
            assert getattr(pooled, name) is None, name
        else:
            assert_allclose(getattr(pooled, name), value, atol=1e-9, err_msg=name)
    assert_array_equal(merged.estimators_samples_[-1], parts[1].estimators_samples_[-1])
    assert_array_equal(merged.predict(NEW), whole.predict(NEW))


@pytest.mark.parametrize(
    "change",
    [
        {"y": Y + 1},
        {"X": X[::-1], "y": Y[::-1]},
        {"X": X.assign(colour=X["colour"].str.upper())},  # The same codes, of other levels.
        {"max_samples": 0.5},
    ],
)
def test_other_tables_lose_their_out_of_bag_results(change):
    merged = ff.merge(
        [regressor(0, n_trees=30, oob_score=True), regressor(1, n_trees=30, oob_score=True, **change)]
    )
    assert not [name for name in vars(merged) if "oob_" in name and name != "oob_score"]
    assert merged.oob_score is False and not hasattr(merged, "estimators_samples_")
    with pytest.raises(ValueError, match="has none"):
        merged.predict_interval(NEW)


def test_the_same_seeds_matter_only_on_the_same_table(recwarn):
    ff.merge([regressor(0, X[:60], Y[:60]), regressor(0, X[60:], Y[60:])])
    assert not recwarn
    with pytest.warns(UserWarning, match="5 of the merged trees .* random_state"):
        ff.merge([regressor(0), regressor(0, n_trees=7)])


def test_the_parts_are_left_alone():
    parts = [regressor(0, X[X["colour"] != "blue"], Y[X["colour"] != "blue"]), regressor(1)]
    before = [part.predict(NEW) for part in parts]
    ff.merge(parts).set_params(warm_start=True, n_estimators=12).fit(X, Y)
    assert_array_equal([part.predict(NEW) for part in parts], before)
    assert [part.n_estimators for part in parts] == [5, 5]


def test_refusals():
    def classifier(y=Y > 3, **parameters):
        return ff.RandomForestClassifier(2, **parameters).fit(X, y)

    for forests, error, words in [
        ([], ValueError, "at least one"),
        (regressor(), TypeError, "one forest"),
        ([regressor(), regressor()[0]], TypeError, "item 1 is a DecisionTreeRegressor"),
        ([regressor(), ff.RandomForestRegressor()], NotFittedError, "not fitted"),
        ([regressor(), classifier()], ValueError, "regression and classification"),
        ([regressor(), regressor(1, X.iloc[:, :3])], ValueError, "4 and 3"),
        ([regressor(), regressor(1, X.rename(columns={"grade": "mark"}))], ValueError, "'grade'.*'mark'"),
        ([regressor(), regressor(1, y=np.column_stack([Y, Y]))], ValueError, "outputs"),
        ([regressor(), regressor(1, X.astype({"grade": int}))], ValueError, "'grade' holds categories"),
        ([classifier(Y // 4), classifier(Y // 2)], ValueError, "classes"),
        ([classifier(), classifier(voting="hard")], ValueError, "soft and hard"),
    ]:
        with pytest.raises(error, match=words):
            ff.merge(forests)
