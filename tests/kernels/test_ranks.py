import numpy as np
import pytest

from fastforest import DecisionTreeRegressor
from fastforest._fit.ranking import rank_table

random = np.random.default_rng(0)
COLUMNS = {
    "continuous": random.normal(size=5000),
    "whole": random.integers(-300, 300, 5000),
    "whole, far apart": random.integers(-(10**9), 10**9, 5000),
    "whole until the last": np.append(np.arange(4999) % 7, 0.5),
    "last bits only": 1 + random.permutation(5000) * 2.0**-52,
    "a few in the last bits": random.normal(size=2500).repeat(2) * (1 + np.arange(5000) % 2 * -(2.0**-52)),
    "signed zeros": random.choice([-0.0, 0.0, -5e-324, 5e-324], 5000),
    "not finite": random.choice([np.nan, -np.nan, np.inf, -np.inf, 0, 1.5], 5000),
    "few decimals": random.normal(size=5000).round(1),
    "few until the last": np.append(np.arange(4000) % 7, np.arange(1000)) / 10,
    "just few enough": random.permutation(5000) % 625 / 7,
    "one too many": random.permutation(5000) % 626 / 7,
    "few that differ in the last bits": 1 + random.integers(500, size=5000) * 2.0**-52,
    "as many as are ever hashed": random.permutation(300_000) % 32_768 / 8 + 0.0625,
    "constant": np.full(5000, 0.1),
    "all missing": np.full(5000, np.nan),
    "beyond two bytes": random.permutation(70_000) / 3,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", COLUMNS)
def test_ranks_are_places_among_the_distinct_values(name, dtype):
    column = COLUMNS[name].astype(dtype)
    ranks = rank_table(column[:, None], (), n_jobs=1)
    distinct, places = np.unique(column, return_inverse=True)
    assert (ranks.by_column[0][: len(column)] == places).all()
    np.testing.assert_array_equal(ranks.distinct[0], distinct)
    assert ranks.missing_keys[0] == (len(distinct) - 1 if np.isnan(column).any() else -1)


@pytest.mark.parametrize("name", ["not finite", "signed zeros", "constant", "all missing"])
def test_a_short_column_is_ranked_as_a_long_one_is(name):
    short, long = (rank_table(COLUMNS[name][:n_rows, None], (), n_jobs=1) for n_rows in (500, 5000))
    np.testing.assert_array_equal(short.by_column[0][:500], long.by_column[0][:500])
    np.testing.assert_array_equal(short.distinct[0], long.distinct[0])
    assert short.missing_keys[0] == long.missing_keys[0]


def test_rows_hold_the_same_ranks_as_columns():
    random = np.random.default_rng(1)
    X = np.column_stack([random.integers(2**bits, size=3000) for bits in random.integers(1, 13, 90)])
    ranks = rank_table(X.astype(np.float32), (), n_jobs=2)
    bits = np.unpackbits(ranks.by_row[: len(X)].view(np.uint8), axis=1, bitorder="little")
    for field, expected in zip(ranks.fields, ranks.by_column, strict=True):
        width = int(field["mask"]).bit_length()
        own = bits[:, field["row_bit"] : field["row_bit"] + width]
        assert (own @ 2 ** np.arange(width) == expected[: len(X)]).all()


def test_a_long_table_grows_the_same_tree_from_rows_alone(monkeypatch):
    X = np.random.default_rng(2).normal(size=(70_000, 2))
    tree = DecisionTreeRegressor(max_depth=6, random_state=0)
    expected = tree.fit(X, X.prod(axis=1)).tree_.threshold
    monkeypatch.setattr("fastforest._fit.ranking._LONG_TABLE", 1000)
    assert not rank_table(X, (), n_jobs=1).by_column[0].size
    assert (tree.fit(X, X.prod(axis=1)).tree_.threshold == expected).all()
