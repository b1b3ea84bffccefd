"""What each frame library does in its own way."""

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

learn = partial(_intake.learn_table, owner="Model")
read = partial(_intake.read_table, owner="Model")

FRAME = pd.DataFrame({"x": [0.5, nan, 2.0, 3.0], "c": ["b", "a", None, "b"]})
MATRIX = [[0.5, 1], [nan, 0], [2, nan], [3, 1]]
HUGE = [12000000000000000002, 12000000000000000001, 12000000000000000003]


@pytest.mark.parametrize("convert", [pa.table, pa.record_batch, lambda frame: pa.table(frame).to_reader()])
@pytest.mark.parametrize(
    "index", [pd.Index([7, 3, 9, 1]), pd.Index(list("wxyz"), name="id"), [[1, 1, 2, 2], [5, 6, 5, 6]]]
)
def test_the_index_of_pandas_is_no_column_in_arrow(convert, index):
    indexed = FRAME.set_axis(index)
    schema, matrix = learn(convert(indexed))
    assert schema.names == ("x", "c")
    assert_array_equal(matrix, MATRIX)
    assert_array_equal(read(convert(indexed), schema), MATRIX)
    assert _intake.read_numbers(convert(indexed[["x"]].fillna(0)), 4, owner="Model").shape == (4, 1)


def test_a_model_that_took_the_index_as_a_column_still_finds_it():
    table = pa.table(FRAME.set_axis([7, 3, 9, 1]))
    schema, matrix = learn(table.replace_schema_metadata())
    assert schema.names[-1] == "__index_level_0__"
    assert_array_equal(read(table, schema), matrix)


@pytest.mark.parametrize(
    "convert", [pa.table, pa.Table.to_pandas, partial(pa.Table.to_pandas, types_mapper=pd.ArrowDtype)]
)
def test_a_zone_of_half_hours_and_wide_decimals(convert):
    table = pa.table(
        {
            "t": pa.array([1500, None], pa.timestamp("ms", "+05:30")),
            "d": pa.array([Decimal("0.1"), None], pa.decimal256(60, 3)),
            "large": pa.array([Decimal(10**50 + 1), Decimal(1)], pa.decimal256(60, 0)),
        }
    )
    schema, matrix = learn(convert(table))
    assert_array_equal(matrix, [[1.5, 0.1, 1e50], [nan, nan, 1]])
    assert_array_equal(read(convert(table), schema), matrix)
    zone = dt.timezone(dt.timedelta(hours=5, minutes=30))
    row = {"t": dt.datetime.fromtimestamp(1.5, zone), "d": Decimal("0.1"), "large": Decimal(10**50 + 1)}
    assert_array_equal(read(row, schema), matrix[:1])


@pytest.mark.parametrize(
    "y",
    [
        HUGE,
        np.array(HUGE, object),
        pd.Series(HUGE, dtype="UInt64"),
        pd.Series(map(Decimal, HUGE)),
        *(pl.Series(HUGE, dtype=dtype) for dtype in (pl.UInt64, pl.Int128, pl.Decimal(38, 0))),
        *(pa.array(map(Decimal, HUGE), kind) for kind in (pa.decimal128(30, 2), pa.decimal256(50, 0))),
    ],
)
def test_huge_labels_stay_apart(y):
    (classes,), codes = _intake.read_labels(y, 3, owner="Model")
    assert classes.tolist() == sorted(HUGE) and {type(label) for label in classes.tolist()} == {int}
    assert codes.ravel().tolist() == _intake.read_groups(y, 3)[0].tolist() == [1, 0, 2]


def test_a_duckdb_relation_keeps_its_names():
    relation = pytest.importorskip("duckdb").connect().from_df(FRAME)
    schema, matrix = learn(relation)
    assert schema.names == ("x", "c")
    assert_array_equal(matrix, MATRIX)
    assert_array_equal(read(relation, schema), MATRIX)
    assert _intake.read_numbers(relation.select("7"), 4, owner="Model").tolist() == [[7]] * 4


def test_a_dask_frame_keeps_its_names():
    frame = pytest.importorskip("dask.dataframe").from_pandas(FRAME, npartitions=2)
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        schema, matrix = learn(frame)
        assert schema.names == ("x", "c")
        assert_array_equal(matrix, MATRIX)
        assert _intake.read_labels(frame["c"].fillna("z"), 4, owner="Model")[0][0].tolist() == ["a", "b", "z"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_a_long_frame_with_late_levels_is_the_same_on_any_threads(convert, dtype):
    rng, n_rows = np.random.default_rng(0), 15_000
    codes = rng.integers(-1, 1 + np.arange(n_rows) // 40)
    text = pl.Series([None if code < 0 else f"{code:03}" for code in codes], dtype=dtype)
    frame = convert(pl.DataFrame({"c": text, "x": np.arange(n_rows)}))
    places = np.unique(codes, return_inverse=True)[1] - 1
    for n_jobs in (1, 2):
        schema, matrix = learn(frame, n_jobs=n_jobs)
        assert_array_equal(matrix, np.c_[np.where(codes < 0, nan, places), np.arange(n_rows)])
        assert_array_equal(read(frame, schema, n_jobs=n_jobs), matrix)


def test_equal_intervals_are_equal_levels(by_cell_and_by_column):
    def cut(edges, **options):
        return pd.DataFrame({"age": pd.cut([30, 5, nan], edges, **options)})

    whole, fractional = cut([0, 18, 40]), cut([0.0, 18.0, 40.0])
    for fitted, new in (whole, fractional), (fractional, whole):
        schema, _ = learn(fitted)
        for X in new, new.astype(object), pa.table(new), new.to_dict("records"):
            assert_array_equal(read(X, schema), [[1], [0], [nan]])
        assert_array_equal(read(cut([0, 18, 40], right=False), schema), [[-1], [-1], [nan]])
        assert_array_equal(read(cut([0, 18.5, 40]), schema), [[-1], [-1], [nan]])
