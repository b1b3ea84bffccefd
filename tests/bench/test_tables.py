from datetime import date

import numpy as np
import polars as pl
import pytest

from fastforest.bench.datasets import catalogue, generate
from fastforest.bench.datasets.table import Table, split, store
from fastforest.bench.settings import Settings
from fastforest.bench.suites.tables import one_hot


def test_a_random_split_uses_each_row_once_with_its_own_target():
    y = np.arange(100.0)
    table = split(y[:, None], y)
    assert len(table.y) == 80
    assert sorted([*table.y, *table.y_test]) == list(y)
    assert (table.X[:, 0] == table.y).all()


def test_a_cap_keeps_a_sets_own_parts_apart():
    y = np.arange(100.0)
    table = split(y[:, None], y, training_rows=60, cap=10)
    assert (len(table.y), len(table.y_test)) == (6, 4)
    assert table.y.max() < 60 <= table.y_test.min()


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="2 rows are too few"):
        split(np.zeros((2, 1)), np.zeros(2))


def test_error_is_the_share_wrong_or_the_rmse():
    classes = np.array([0, 1, 1, 2], np.int32)
    assert Table(None, classes, None, classes).error(np.array([0, 1, 2, 2])) == 0.25
    assert Table(None, np.zeros(2), None, np.zeros(2)).error(np.array([[1.0], [7.0]])) == 5


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([0.1, 0.2, None], np.float32), ([2.0**24, 2.0**24 + 1], np.float64), ([0.0, 1e300], np.float64)],
)
def test_float32_only_where_it_keeps_values_distinct(values, dtype):
    assert catalogue.to_array(pl.DataFrame({"x": values})).dtype == dtype


def test_strings_dates_and_gaps_become_numbers():
    columns = {"s": ["b", None, "a"], "d": [date(1970, 1, 3)] * 3, "b": [True, False, None]}
    expected = [[1, 2, 1], [np.nan, 2, 0], [0, 2, np.nan]]
    np.testing.assert_array_equal(catalogue.to_array(pl.DataFrame(columns)), expected)


def test_one_hot_gives_both_parts_the_same_columns():
    frame = pl.DataFrame({"x": [1.0, None, 3.0], "s": ["a", "b", "c"]})
    table = one_hot(Table(frame[:2], np.zeros(2), frame[2:], np.zeros(1)))
    np.testing.assert_array_equal(table.X, [[1, 1, 0, 0], [np.nan, 0, 1, 0]])
    np.testing.assert_array_equal(table.X_test, [[3, 0, 0, 1]])


def test_the_sparse_table_has_twenty_values_a_row_and_survives_storage(tmp_path):
    table = split(*generate.wide_sparse(50))
    loaded = store("wide", table, tmp_path).load()
    assert loaded.X.shape == (40, 1_000_000)
    assert ((loaded.X != 0).sum(axis=1) == 20).all()
    assert (loaded.X != table.X).nnz == 0


@pytest.mark.parametrize(("name", "shape"), [("letter", (16_000, 16)), ("flights", (261_876, 12))])
def test_public_tables_are_split_as_documented(name, shape, data_dir):
    table = catalogue.FULL[name].load(Settings(data_dir=data_dir))
    assert (table.X.shape, table.X.dtype, table.classify) == (shape, np.float32, name == "letter")
