import numpy as np
import pytest


@pytest.fixture
def rare_table():
    """A function that gives X, y with about 7% of class 1, and the true probabilities."""

    def draw(n_rows, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 4))
        chances = 1 / (1 + np.exp(4 - 2 * X[:, 0] - X[:, 1]))
        return X, (rng.random(n_rows) < chances).astype(int), chances

    return draw
