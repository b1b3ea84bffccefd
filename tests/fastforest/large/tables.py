"""A table with every kind of column, and the comparison of two fits."""

import sys

import numpy as np
import polars as pl
import pytest

SIZES = pl.Enum(["small", "middling", "large", "unused"])
removes_a_mapped_file = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows cannot remove or replace a file that is mapped."
)
TARGETS = ["amount", "flag", "kind"]


def frame(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x, town, size = rng.normal(size=(3, n_rows)), rng.integers(40, size=n_rows), rng.integers(3, size=n_rows)
    amount = x[0] + np.sin(town) + (x[1] > 0) * size + rng.normal(size=n_rows)
    columns = {
        "narrow": x[0].astype(np.float32),
        "gappy": np.where(rng.random(n_rows) < 0.1, np.nan, x[1]),
        "close": 1.7e9 + x[2] * 1e-3,  # Its values differ only in their last bits.
        "count": rng.poisson(3, n_rows),
        "rare": (rng.random(n_rows) < 0.02) & (x[0] > 0),
        "constant": np.zeros(n_rows),
        "town": pl.Series([f"town {number}" if number else None for number in town]),
        "colour": rng.choice(["red", "green", "blue"], n_rows),
        "size": pl.Series(np.array(SIZES.categories)[size].tolist(), dtype=SIZES),
        "amount": amount,
        "flag": amount > 0.5,
        "kind": np.array(["low", "middle", "high", "top"])[np.digitize(amount, [-1, 0.5, 2])],
    }
    return pl.DataFrame(columns)


def assert_same_fit(model, other):
    """Their pickles hold every node, leaf, checksum and out-of-bag result. Their text may differ."""
    np.testing.assert_equal(_typed(model.__getstate__()["fitted"]), _typed(other.__getstate__()["fitted"]))


def _typed(state):
    if isinstance(state, dict):
        return {name: _typed(value) for name, value in state.items() if name != "reading"}
    if isinstance(state, list):
        return list(map(_typed, state))
    if isinstance(state, np.ndarray):
        return state.dtype.str, state.shape, state.tolist() if state.dtype == object else state.tobytes()
    return state
