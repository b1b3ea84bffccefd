"""On a million rows, a stump reaches the best gain that cumulative sums in extended precision find."""

import numpy as np
import pytest
from scipy import sparse

from fastforest import DecisionTreeClassifier, DecisionTreeRegressor
from fastforest.kernels.search.state import TIE

EXTENDED = np.longdouble
pytestmark = pytest.mark.skipif(np.finfo(EXTENDED).nmant < 63, reason="long double is no wider than double")
N_ROWS = 1_000_000
FOR_CLASSES = ("gini", "entropy", "misclassification")


def sides(terms):
    """The sums left and right of each cut. Neither comes by subtraction."""
    return np.cumsum(terms)[:-1], np.cumsum(terms[::-1])[::-1][1:]


def poisson_loss(total, expected):
    change = np.maximum((total - expected) / expected, -1)
    return total * np.log1p(np.where(change > -1, change, 0)) - expected * change


def gains(criterion, y, weights):
    """The fall in weighted impurity for the cut after each row."""
    weights = weights.astype(EXTENDED)
    parts = [y == label for label in np.unique(y)] if criterion in FOR_CLASSES else y.reshape(len(y), -1).T
    if criterion in ("misclassification", "absolute_error"):  # On zeros and ones they agree.
        left, right = zip(*(sides(weights * (y == label)) for label in np.unique(y)), strict=True)
        return np.max(left, axis=0) + np.max(right, axis=0) - np.add(left, right).max(axis=0)
    total, side_weights = np.zeros(len(y) - 1, EXTENDED), sides(weights)
    for part in parts:
        mean = (weights * part).sum() / weights.sum()
        if criterion in ("squared_error", "gini"):
            residuals = part - mean
            residuals -= (weights * residuals).sum() / weights.sum()
            total += sum(s * s / w for s, w in zip(sides(weights * residuals), side_weights, strict=True))
            continue
        for side, weight in zip(sides(weights * part), side_weights, strict=True):
            total += poisson_loss(side, weight * mean)
            if criterion == "poisson":
                total[side == 0] = -np.inf
    return total


def assert_stump_is_best(criterion, y, weights=None, form=np.asarray, **options):
    """The column is the row's number, shuffled."""
    x = np.random.default_rng(0).permutation(len(y))
    family = DecisionTreeClassifier if criterion in FOR_CLASSES else DecisionTreeRegressor
    stump = family(criterion=criterion, max_depth=1, **options)
    stump.fit(form(x[:, None] + 1.0), y[x], None if weights is None else weights[x])
    found = gains(criterion, y, np.ones(len(y)) if weights is None else weights)
    assert found.max() > 0
    assert found[int(stump.tree_.threshold[0]) - 1] >= found.max() * (1 - 2 * TIE)


def rare(random, n_positives=20):
    return (random.random(N_ROWS) < np.linspace(0, 2 * n_positives / N_ROWS, N_ROWS)).astype(int)


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy", "poisson"])
def test_rare_positives(criterion):
    assert_stump_is_best(criterion, rare(np.random.default_rng(1)))


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_heavy_tails(criterion, offset):
    assert_stump_is_best(criterion, offset + np.random.default_rng(2).pareto(0.8, N_ROWS))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_many_rare_classes(criterion):
    random = np.random.default_rng(3)
    assert_stump_is_best(criterion, rare(random, 60) * random.integers(1, 9, N_ROWS))


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
@pytest.mark.parametrize("heavy", [1e3, 1e6, 1e9])
def test_the_signal_is_in_the_light_rows(criterion, heavy):
    random = np.random.default_rng(4)
    light = random.choice(N_ROWS, 200, replace=False)
    y, weights = np.zeros(N_ROWS, int), np.full(N_ROWS, heavy)
    y[light], weights[light] = random.random(200) < light / N_ROWS, 1.0
    assert_stump_is_best(criterion, y, weights)


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "misclassification", "absolute_error"])
@pytest.mark.parametrize("decades", [5, 12])
def test_wide_weights_on_noise(criterion, decades):
    random = np.random.default_rng(5)
    assert_stump_is_best(criterion, random.integers(2, size=N_ROWS), 10 ** random.uniform(0, decades, N_ROWS))


def test_several_outputs():
    random = np.random.default_rng(6)
    assert_stump_is_best("squared_error", np.column_stack([rare(random), rare(random, 5)]))


def test_a_monotonic_constraint():
    assert_stump_is_best("gini", rare(np.random.default_rng(7)), monotonic_cst=[1])


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_sparse_table(criterion):
    assert_stump_is_best(criterion, rare(np.random.default_rng(8)), form=sparse.csc_array)


@pytest.mark.parametrize("family", [DecisionTreeRegressor, DecisionTreeClassifier])
def test_one_positive_in_three_million(family):
    x = np.arange(3_000_000.0)
    tree = family().fit(x[:, None], (x == 2_100_000).astype(int))
    assert tree.tree_.threshold[0] == 2_099_999.5 and tree.get_n_leaves() == 3
