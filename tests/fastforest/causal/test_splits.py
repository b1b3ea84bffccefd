"""Each node of a causal tree has the best balanced split, and a leaf has none."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastforest import CausalForest
from fastforest.bench.causal_oracle import node_scores
from fastforest.kernels.criteria import effects


def table(kind, random, n_rows):
    X = random.normal(size=(n_rows, 3))
    X[:, 1], X[:, 2] = X[:, 1].round(1), X[:, 2] > 0.5
    if kind == "numbers":
        return X
    X[random.random(X.shape) < 0.15] = np.nan
    if kind == "sparse":
        return sparse.csr_array(np.where(abs(X) < 0.6, 0, X))
    levels = {f"of {n}": pl.Series(random.integers(n, size=n_rows)).cast(pl.String) for n in (2, 5, 14)}
    levels["of 5"] = levels["of 5"].scatter(range(0, n_rows, 9), None)
    return pl.DataFrame(X).with_columns(**levels if kind == "categories" else {})


@pytest.mark.parametrize("in_lanes", [True, False])
@pytest.mark.parametrize("kind", ["numbers", "missing", "categories", "sparse"])
@pytest.mark.parametrize("seed", range(3))
def test_every_node_reaches_the_best_score(seed, kind, in_lanes, monkeypatch):
    if not in_lanes:
        monkeypatch.setattr(effects, "_LANE_ROWS", 0)
    random, n_rows = np.random.default_rng(seed), 500
    X = table(kind, random, n_rows)
    first = np.nan_to_num(X[:, [0]].toarray()[:, 0] if kind == "sparse" else np.asarray(X[:, 0]))
    # A treatment that follows a column makes the limits bind, at one end more than at the other.
    treatment = [
        first + random.normal(size=n_rows) > 0.6,
        random.random(n_rows) < 0.5,
        random.exponential(np.exp(first)),
    ]
    weights = [None, random.integers(4, size=n_rows), random.lognormal(size=n_rows)][seed]
    y = treatment[seed] * first**3 + random.standard_t(3, n_rows)
    limits = {"min_samples_leaf": (5, 2, 1)[seed], "min_spread_fraction": (0.05, 0.2, 0.02)[seed]}
    forest = CausalForest(categorical_splits="exact", **limits)
    found, best = node_scores(forest, X, y, treatment[seed], weights).T
    assert len(found) > 15
    assert_allclose(found, best, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_bounds_lose_no_cut_in_a_large_node_of_noise(seed):
    random = np.random.default_rng(seed)
    X, y, treatment = random.normal(size=(1500, 4)), random.normal(size=1500), random.random(1500) < 0.3
    (found, best), *_ = node_scores(CausalForest(max_depth=1), X, y, treatment)
    assert found == pytest.approx(best, rel=1e-9)
