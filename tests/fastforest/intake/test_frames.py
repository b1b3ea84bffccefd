import datetime as dt
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from fastforest import _intake
from fastforest._intake.sources import polars_frames

learn = partial(_intake.learn_table, owner="Model")
read = partial(_intake.read_table, owner="Model")

LIBRARIES = {
    "pandas": lambda columns: pa.table(columns).to_pandas(),
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow in pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
}
PLUS_ONE = dt.timezone(dt.timedelta(hours=1))
CELLS = {
    "integer": ([3, None, -1], [3, nan, -1]),
    "float": ([0.1, None, np.inf], [0.1, nan, np.inf]),
    "decimal": ([Decimal("0.1"), None, Decimal("2.5")], [0.1, nan, 2.5]),
    "boolean": ([True, None, False], [1, nan, 0]),
    "text": (["é", None, ""], [1, nan, 0]),
    "date": ([dt.date(1970, 1, 2), None, dt.date(1969, 12, 31)], [86400, nan, -86400]),
    "instant": ([dt.datetime(1970, 1, 1, 0, 0, 1, 500_000), None, None], [1.5, nan, nan]),
    "zoned": ([dt.datetime(1970, 1, 1, 2, tzinfo=dt.UTC), None, None], [7200, nan, nan]),
    "duration": ([dt.timedelta(minutes=1), None, dt.timedelta(microseconds=-1)], [60, nan, -1e-6]),
    "time": ([dt.time(1), None, dt.time(0, 0, 2)], [3600, nan, 2]),
    "nothing": ([None] * 3, [nan] * 3),
}


pytestmark = pytest.mark.usefixtures("by_cell_and_by_column")


@pytest.fixture(params=LIBRARIES)
def make(request):
    return LIBRARIES[request.param]


def test_every_library_gives_the_same_numbers(make):
    columns = {name: cells for name, (cells, _) in CELLS.items()}
    expected = np.array([numbers for _, numbers in CELLS.values()]).T
    schema, matrix = learn(make(columns))
    assert schema.names == tuple(CELLS) and list(schema.levels) == [4]
    assert_array_equal(matrix, expected)
    for other in LIBRARIES.values():
        assert_array_equal(read(other(columns), schema), expected)


@pytest.mark.parametrize("n_rows", [polars_frames.FEW_ROWS, polars_frames.FEW_ROWS + 1])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_short_and_long_polars_text_is_read_alike(n_rows, dtype):
    text = pl.Series(["b", None, "é", ""] * n_rows, dtype=dtype)[:n_rows]
    schema, matrix = learn(pl.DataFrame({"text": text}))
    assert list(schema.levels[0]) == ["", "b", "é"]
    assert_array_equal(matrix[:, 0], np.resize([1, nan, 2, 0], n_rows))
    assert np.isnan(read(pl.DataFrame({"text": text.clear(n_rows)}), schema)).all()


@pytest.mark.parametrize("name", CELLS)
def test_any_column_can_be_a_category(make, name):
    cells = CELLS[name][0]
    levels = sorted({cell for cell in cells if cell is not None})
    expected = [[nan if cell is None else levels.index(cell)] for cell in cells]
    schema, matrix = learn(make({name: cells}), [name])
    assert_array_equal(matrix, expected)
    assert_array_equal(read(pl.DataFrame({name: cells[::-1]}), schema), expected[::-1])


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_time_unit_and_zone_do_not_matter(unit, convert):
    times = pd.to_datetime(["2024-05-06 07:08:09.123"], utc=True).as_unit(unit).tz_convert("Asia/Tokyo")
    assert learn(convert(pd.DataFrame({"t": times})))[1].item() == 1714979289.123


def test_zoned_objects_periods_and_intervals():
    frame = pd.DataFrame(
        {
            "zoned": pd.Series([dt.datetime(1970, 1, 1, 2, tzinfo=PLUS_ONE)], dtype=object),
            "period": pd.PeriodIndex(["1970-01-02"], freq="D"),
            "interval": pd.cut([7], [0, 5, 10]),
            "sparse": pd.arrays.SparseArray([4]),
        }
    )
    assert learn(frame)[1].tolist() == [[3600, 86400, 0, 4]]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"c": pd.Categorical(["c", "a", None], categories=["z", "c", "b", "a"])}),
        pl.DataFrame({"c": pl.Series(["c", "a", None], dtype=pl.Enum(["z", "c", "b", "a"]))}),
        pl.DataFrame({"c": pl.Series(["c", "a", None], dtype=pl.Categorical)}),
        pa.table(
            {"c": pa.chunked_array([pa.array(part).dictionary_encode() for part in (["c"], ["a", None])])}
        ),
    ],
)
def test_levels_go_by_value_and_not_by_code(frame):
    schema, matrix = learn(frame)
    assert schema.levels[0].tolist() == ["a", "c"]
    assert_array_equal(matrix, [[1], [0], [nan]])
    assert_array_equal(read(frame, learn(pl.DataFrame({"c": ["b", "c"]}))[0]), [[1], [-1], [nan]])


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame({"c": pd.Categorical([10, 2])}), pa.table({"c": pa.array([10, 2]).dictionary_encode()})],
)
def test_numeric_levels(frame):
    schema, _ = learn(frame)
    assert_array_equal(read(pl.DataFrame({"c": [2.0, 10.0, 2.5, nan]}), schema), [[0], [1], [-1], [nan]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert read(np.array([[10.0], [0.0]]), schema).tolist() == [[1], [-1]]


def test_random_columns_match_a_dictionary(make):
    rng = np.random.default_rng(0)
    for pool in (
        ["c", "a", "B", "b", "ab", "é", "a "],
        [-128, 0, 5, 127],
        [-1.0, 0.0, 0.5, 1e30],
        [2**62 + 1, 2**62],
    ):
        fit, new = ([part[i] for i in rng.integers(len(part), size=5000)] for part in (pool[1:], pool))
        schema, _ = learn(make({"c": fit}), ["c"])
        codes = {level: code for code, level in enumerate(sorted(set(fit)))}
        assert read(make({"c": new}), schema).ravel().tolist() == [codes.get(cell, -1) for cell in new]


@pytest.mark.parametrize("dtype", [pl.Null, pl.Float64, pl.Int8, pl.String, pl.Date, pl.Boolean])
def test_a_column_may_be_all_missing_at_predict(dtype):
    schema, _ = learn(pl.DataFrame({"text": ["a"], "number": [1]}))
    nothing = pl.Series([None], dtype=dtype)
    assert np.isnan(read(pl.DataFrame({"text": nothing, "number": nothing}), schema)).all()


@pytest.mark.parametrize(("fit", "new"), [("a", 0), (0, "a"), (dt.date.today(), 0), (0, dt.date.today())])
def test_wrong_kind_at_predict(make, fit, new):
    with pytest.raises(ValueError, match=r"'c' holds \w+, but held \w+ in training"):
        read(make({"c": [new]}), learn(make({"c": [fit]}))[0])


@pytest.mark.parametrize(
    ("names", "message"), [("a", "missing:\n- b"), ("abc", "fit time:\n- c"), ("ba", "'b'")]
)
def test_other_columns_at_predict(make, names, message):
    schema, _ = learn(make({"a": [1], "b": [2]}))
    with pytest.raises(ValueError, match=message):
        read(make({name: [1] for name in names}), schema)


def test_names_for_a_model_without_them():
    schema, _ = learn(pd.DataFrame([[1.0]]))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert read(pd.DataFrame({"a": [2.0]}), schema).item() == 2


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame([[1, 2]], columns=["bad", "bad"]),
        pa.table([[1], [2]], names=["bad", "bad"]),
        pd.DataFrame({"bad": [[1], [2]]}),
        pl.DataFrame({"bad": [[1], [2]]}),
        pa.table({"bad": [{"a": 1}]}),
        pd.DataFrame({"bad": [1, "a"]}),
        pd.DataFrame({"bad": [1j]}),
        pl.DataFrame({"bad": [b"a"]}),
        pl.DataFrame({"bad": [2**53 + 1, None]}),
        pd.DataFrame({"bad": pd.array([2**53 + 1, None])}),
    ],
)
def test_unusable_columns_are_named(frame):
    with pytest.raises(ValueError, match="'bad'"):
        learn(frame)


def test_an_id_is_warned_of():
    with pytest.warns(UserWarning, match="'key' looks like an ID") as caught:
        learn(pl.DataFrame({"key": [f"k{i // 2}" for i in range(100)], "colour": ["red", "blue"] * 50}))
    assert len(caught) == 1
