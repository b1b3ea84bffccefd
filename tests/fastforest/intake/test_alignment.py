"""Lazy arguments keep their rows paired, or are refused."""

import importlib
import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastforest as ff
from fastforest import inspection, linear
from fastforest._intake.alignment import aligned, pairs_rows

KEYS = np.random.default_rng(0).permutation(600)
LEFT = pd.DataFrame({"key": KEYS, "x": KEYS / 600})
RIGHT = pd.DataFrame({"key": KEYS[::-1], "y": KEYS[::-1] / 200, "event": True, "kind": KEYS[::-1] % 3})


@aligned
def received(X, y=None, sample_weight=None, *, groups=None):
    return X, y, sample_weight, groups


@pytest.fixture
def frames():
    """Give a function that makes a Dask frame, in threads that finish in any order."""
    dask, frame = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    with dask.config.set(scheduler="threads", num_workers=4):
        yield lambda table: frame.from_pandas(table, npartitions=4)


@pytest.fixture
def merged(frames):
    return frames(LEFT).merge(frames(RIGHT), on="key")


def test_all_the_columns_of_a_shuffled_frame_stay_paired(frames, merged):
    whole = frames(LEFT.merge(RIGHT))
    for frame in merged, whole.shuffle("kind"), whole.sort_values("kind"), whole:
        X, y, weights, groups = received(frame[["x"]], frame["y"], frame["x"] + 1, groups=frame["key"])
        assert len(X) == 600
        assert_allclose([X["x"], y / 3, weights - 1], [groups / 600] * 3, atol=1e-12)


@pytest.mark.parametrize("model", [ff.RandomForestRegressor(5), linear.LinearRegression()], ids=str)
def test_fit_and_score_after_a_merge(model, merged):
    assert model.fit(merged[["x"]], merged["y"]).score(merged[["x"]], merged["y"]) > 0.999


def test_survival_and_inspection_after_a_merge(merged):
    y = {"event": merged["event"], "time": merged["y"]}
    assert ff.SurvivalTree().fit(merged[["x"]], y).score(merged[["x"]], y) > 0.9
    forest = ff.RandomForestRegressor(40, random_state=0)
    assert inspection.tune_oob(forest, merged[["x"]], merged["y"], {"max_depth": [8]}).best_error < 0.01


def test_what_cannot_share_a_shuffle_is_refused(frames, merged):
    for X, y in [
        (merged[["x"]], merged["y"].compute()),
        (LEFT[["x"]], merged["y"]),
        (merged[["x"]], frames(RIGHT)["y"]),
        (merged[["x"]].shuffle("x"), merged["y"]),
        (merged[["x"]].values, merged["y"].values),
    ]:
        with pytest.raises(ValueError, match="cannot be paired"):
            linear.Ridge().fit(X, y)
    assert_array_equal(received(frames(LEFT), KEYS)[0]["key"], KEYS)
    assert received(merged, sample_weight=2.0)[0] is merged


def test_duckdb_must_promise_an_order():
    connection = pytest.importorskip("duckdb").connect()
    connection.register("rows", LEFT.merge(RIGHT))
    grouped = "SELECT key, avg(x) AS x, avg(y) AS y FROM rows GROUP BY key"

    def score(query):
        relation = connection.sql(query)
        X, y = relation.select("x"), relation.select("y")
        return ff.DecisionTreeRegressor().fit(X, y).score(LEFT[["x"]], 3 * LEFT["x"])

    for query in "FROM rows", "FROM rows WHERE kind IN (0, 1, 2, 5, 7, 9, 22)", grouped + " ORDER BY key":
        assert score(query) == pytest.approx(1)
    for query in (
        grouped,
        "SELECT DISTINCT x, y FROM rows",
        "SELECT a.x, b.y FROM rows a JOIN rows b USING (key)",
    ):
        with pytest.raises(ValueError, match="promises no order"):
            score(query)
    with pytest.raises(ValueError, match="differ from run to run"):
        score("FROM rows ORDER BY random()")
    connection.execute("SET preserve_insertion_order = false")
    with pytest.raises(ValueError, match="preserve_insertion_order"):
        score("FROM rows")


def test_every_public_call_that_pairs_rows_is_aligned():
    calls = {}
    for module in map(importlib.import_module, ("fastforest", *(f"fastforest.{s}" for s in ff._SUBPACKAGES))):
        for name in module.__all__:
            each = getattr(module, name)
            members = inspect.getmembers(each, inspect.isfunction) if inspect.isclass(each) else [("", each)]
            calls |= {
                (module.__name__, name, own): call
                for own, call in members
                if not own.startswith(("_", "set_"))
            }
    pairing = {name: call for name, call in calls.items() if pairs_rows(call)}
    assert {("fastforest.linear", "Ridge", "score"), ("fastforest.plot", "roc", "")} <= pairing.keys()
    assert [name for name, call in pairing.items() if not hasattr(call, "is_aligned")] == []
