import collections
import datetime as dt
import pickle
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from fastforest import RandomForestClassifier, _intake
from fastforest._intake import table
from fastforest.linear import Ridge

learn = partial(_intake.learn_table, owner="Model")
read = partial(_intake.read_table, owner="Model")

FRAME = pd.DataFrame(
    {
        "number": [0.5, 2.0, 3.0],
        "flag": [True, False, True],
        "text": ["b", "a", None],
        "code": pd.Categorical([10, 2**53 + 2, 1]),
        "day": pd.to_datetime(["1970-01-02", None, "1970-01-03"]),
        "nothing": [None] * 3,
    }
)
CELLS = [
    *(None, nan, pd.NA, pd.NaT, np.float32("nan"), np.datetime64("NaT"), Decimal("NaN")),
    *(1, True, np.True_, 10.0, np.int8(10), np.float32(0.1), Decimal("0.1"), np.inf, 2**53 + 1, 2**53 + 2),
    *("a", np.str_("b"), "new", "1", "", b"a", 1j, (1,), {"a": 1}, 10**400),
    *(dt.date(1970, 1, 2), pd.Timestamp(1), np.timedelta64(1, "s"), dt.time(1)),
]


def outcome(X, schema):
    try:
        return repr(read(X, schema).tolist())
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("name", FRAME)
def test_any_cell_gives_what_its_whole_column_would(name, monkeypatch):
    schema, _ = learn(FRAME)
    rows = [FRAME.to_dict("records")[0] | {name: cell} for cell in CELLS]
    by_cell = [outcome(row, schema) for row in rows]
    monkeypatch.setattr(table, "FEW_ROWS", 0)
    assert by_cell == [outcome(row, schema) for row in rows]


@pytest.mark.parametrize("repeats", [1, table.FEW_ROWS])
def test_dicts_are_matched_by_name(repeats):
    schema, matrix = learn(FRAME)
    rows = [{"other": [], **dict(reversed(row.items()))} for row in FRAME.to_dict("records")]
    assert_array_equal(read(rows * repeats, schema), np.tile(matrix, (repeats, 1)))
    assert_array_equal(read(collections.OrderedDict(rows[1]), schema), matrix[1:2])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"a": 1}, "Row 0 lacks 'b', which"),
        ([{"a": 1, "b": 2}, {}], "Row 1 lacks 'a', 'b', which"),
        (collections.defaultdict(float, a=1), "lacks 'b'"),
        ([{"a": 1, "b": 2}, [1, 2]], "Row 1 is a list"),
        ({"a": [1, 2], "b": [3, 4]}, "several values under 'a', but a dict is one row"),
        ({"a": "1", "b": 2}, "'a' holds text, but held numbers"),
    ],
)
def test_bad_dicts_are_explained(X, message):
    with pytest.raises(ValueError, match=message):
        read(X, learn(pl.DataFrame({"a": [1], "b": [2]}))[0])


def test_dicts_need_a_model_with_names():
    for attempt in (lambda: learn([{"a": 1}]), lambda: read({"x0": 1}, learn([[1]])[0])):
        with pytest.raises(ValueError, match="fitted with column names"):
            attempt()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_row_keeps_its_nanoseconds_and_its_large_integers(convert):
    frame = pd.DataFrame({"t": pd.to_datetime([1]), "id": [2**53 + 1], "x": [0.5]})
    schema, _ = learn(frame, ["id"])
    assert read(convert(frame), schema).tolist() == [[1e-9, 0, 0.5]]


def test_prepared_readers_are_not_pickled():
    schema, _ = learn(FRAME)
    before = pickle.dumps(schema)
    read(FRAME, schema)
    assert pickle.dumps(schema) == before


def test_every_prediction_method_takes_dicts():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"x": rng.normal(size=200), "c": rng.choice(list("abc"), 200)})
    y, rows = (X["x"] > 0).to_numpy() ^ (X["c"] == "a").to_numpy(), X.to_dicts()
    forest = RandomForestClassifier(20, oob_score=True, random_state=0).fit(X, y)
    methods = [forest.predict, forest.predict_proba, forest.predict_log_proba, forest.predict_set]
    for method in [*methods, forest.apply, Ridge().fit(X, y).predict]:
        expected = method(X).astype(float)
        np.testing.assert_allclose(method(rows), expected, rtol=1e-12)
        np.testing.assert_allclose(method(rows[7]), expected[7:8], rtol=1e-12)
