"""Kinds of fault that users have met in other libraries."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastforest import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

NAN, INF, LARGEST = np.nan, np.inf, np.finfo(float).max


def column(*values):
    return np.array(values, float)[:, None]


def levels(*names, order=None):
    return pd.DataFrame({"c": pd.Categorical(names, categories=order)})


def test_close_values():
    X = column(1e-9, 2e-9, 3e-9, 4e-9)
    assert DecisionTreeClassifier().fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("family", [DecisionTreeClassifier, ExtraTreeClassifier])
@pytest.mark.parametrize(
    "pair",
    [
        (16777216, 16777217),
        (1 + 2**-52, 1 + 2**-51),
        (0, 5e-324),
        (-5e-324, 0),
        (-LARGEST, LARGEST),
        (np.nextafter(LARGEST, 0), LARGEST),
        (1e300, 1.1e300),
        (1, np.nextafter(np.float32(1), np.float32(2))),
        (5, INF),
        (-INF, 5),
        (-INF, INF),
    ],
)
def test_a_threshold_separates_any_two_values(family, pair):
    X = column(*pair)
    tree = family().fit(X, [0, 1])
    threshold = tree.tree_.threshold[0]
    assert X[0, 0] <= threshold < X[1, 0]
    assert tree.predict(X).tolist() == [0, 1]
    assert tree.predict(column(threshold, np.nextafter(threshold, INF))).tolist() == [0, 1]


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-10), (1e9, 1), (0, 1e-300), (0, 1e150), (-3, -7)])
def test_scale_of_y(offset, scale):
    y = offset + scale * np.array([0, 0, 1, 1])
    tree = DecisionTreeRegressor().fit(column(0, 1, 2, 3), y)
    assert tree.tree_.threshold.tolist() == [1.5, -2, -2]
    assert_array_equal(tree.predict(column(0, 1, 2, 3)), y)


def test_rounding_does_not_pass_down_the_tree():
    X, y = column(0, 1, 2, 3), [1e16, 1, 2, 3]
    assert DecisionTreeRegressor().fit(X, y).predict(X).tolist() == y


def test_constant_target():
    tree = DecisionTreeRegressor().fit(column(*range(50)), np.full(50, 0.1))
    assert tree.get_n_leaves() == 1 and tree.feature_importances_.tolist() == [0]
    assert tree.predict(column(3)) == 0.1


def test_rows_of_zero_weight_are_ignored():
    X, weights = column(*range(10)), np.isin(range(10), [2, 7])
    forests = [
        RandomForestRegressor(min_samples_split=2, random_state=0).fit(
            X, np.where(weights, X[:, 0], y), weights
        )
        for y in (-1e6, 1e6)
    ]
    predictions = forests[0].predict(X)
    assert_array_equal(predictions, forests[1].predict(X))
    assert ((predictions >= 2) & (predictions <= 7)).all()


@pytest.mark.parametrize("family", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_only_ratios_of_weights_matter(family):
    X, y, weights = column(0, 1, 2), [0, 1, 2], np.array([1, 1, 1e-20])
    trees = [family().fit(X, y, scale * weights) for scale in (1, 1e-100, 3e100)]
    for tree in trees:
        assert tree.predict(X).tolist() == y
        assert np.isfinite(tree.tree_.impurity).all() and (tree.tree_.impurity >= 0).all()
        assert_allclose(tree.tree_.impurity, trees[0].tree_.impurity, atol=1e-15)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([0, 1, 2], [1, NAN, NAN], "sample_weight.*row 1"),
        ([0, 1, 2], [1, 1, -1], "sample_weight.*row 2"),
        ([0, 1, 2], [0, 0, 0], "sample_weight"),
        ([0, 1, 2], [1, 1e-200, 1], "sample_weight.*row 1"),
        ([0, NAN, 2], None, "y.*row 1"),
        ([0, 1, INF], None, "y.*row 2"),
        ([0, -LARGEST, LARGEST], None, "y.*row 1"),
    ],
)
def test_bad_weights_or_targets(y, weights, message):
    with pytest.raises(ValueError, match=message):
        RandomForestRegressor().fit(column(0, 1, 2), y, weights)


def test_rows_that_are_never_out_of_bag():
    X = column(*range(20))
    y = 100 + np.sin(X[:, 0])
    with pytest.warns(UserWarning, match="in every bag"):
        forest = RandomForestRegressor(2, oob_score=True, random_state=0).fit(X, y)
    in_both = np.isin(range(20), np.intersect1d(*forest.estimators_samples_))
    assert in_both.any()
    assert_array_equal(np.isnan(forest.oob_prediction_), in_both)
    errors = (forest.oob_prediction_ - y)[~in_both]
    assert_allclose(forest.oob_score_, 1 - (errors**2).mean() / y[~in_both].var())


@pytest.mark.filterwarnings("ignore:.*ID")
def test_a_category_leaks_nothing_into_out_of_bag():
    X, y = levels(*map(str, np.arange(2000) // 2)), np.random.default_rng(0).integers(2, size=2000)
    assert abs(RandomForestClassifier(50, oob_score=True, random_state=0).fit(X, y).oob_score_ - 0.5) < 0.05


@pytest.mark.parametrize(
    "y", [[3, 3, 3, 5, 5, 3], [5, 3, 3, 5, 5, 5], [7, 3, 3, 3, 3, 7]], ids=["low", "high", "alone"]
)
def test_missing_values_learn_their_side(y):
    X = column(NAN, 1, 2, 8, 9, NAN)
    tree = DecisionTreeRegressor().fit(X, y)
    assert tree.get_n_leaves() == 2 and tree.predict(X).tolist() == y


@pytest.mark.parametrize(("weights", "expected"), [([1, 1, 1], 0), ([1, 1, 5], 1)])
def test_missing_values_that_training_never_saw_follow_the_weight(weights, expected):
    assert DecisionTreeClassifier().fit(column(1, 2, 3), [0, 0, 1], weights).predict(column(NAN)) == expected


def test_infinity_stays_with_the_present_values():
    X = column(2, 5, INF, NAN)
    tree = DecisionTreeClassifier().fit(X, [0, 0, 0, 1])
    assert tree.get_n_leaves() == 2 and tree.predict(X).tolist() == [0, 0, 0, 1]


def test_levels_are_matched_by_value_and_not_by_code():
    tree = DecisionTreeRegressor().fit(levels("a", "b", "c"), [1, 2, 3])
    assert tree.predict(levels("c")) == tree.predict(levels("c", order=["c", "b", "a"])) == 3


@pytest.mark.parametrize("common", ["a", "b"])
def test_an_unseen_level_follows_the_weight(common):
    tree = DecisionTreeClassifier().fit(levels("a", "b", common), ["a", "b", common])
    assert tree.predict(levels("z")) == pickle.loads(pickle.dumps(tree)).predict(levels("z")) == common


@pytest.mark.parametrize("n_classes", [2, 3])
def test_many_levels(n_classes):
    numbers = np.arange(3000) % 300
    X, y = levels(*map(str, numbers)), numbers % n_classes
    tree = DecisionTreeClassifier().fit(X, y)
    assert tree.get_n_leaves() == n_classes and (tree.predict(X) == y).all()


@pytest.mark.parametrize("family", [RandomForestClassifier, RandomForestRegressor, ExtraTreesRegressor])
def test_any_number_of_jobs_gives_the_same_bits(family):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 9))
    y = np.round(X[:, 0] + X[:, 1] * X[:, 2]).clip(-2, 2)
    results = []
    for n_jobs in (1, 2, 7):
        forest = family(30, bootstrap=True, oob_score=True, n_jobs=n_jobs, random_state=1)
        forest.fit(X, y, 1.1 + np.sin(X[:, 3]))
        predict = getattr(forest, "predict_proba", forest.predict)
        out_of_bag = getattr(forest, "oob_prediction_", None), getattr(forest, "oob_decision_function_", None)
        thresholds = [tree.tree_.threshold for tree in forest]
        results.append([thresholds, predict(X), out_of_bag, forest.oob_score_, forest.feature_importances_])
        assert_array_equal(predict(X[:3]), predict(X)[:3])
    np.testing.assert_equal(results[0], results[1])
    np.testing.assert_equal(results[0], results[2])


def test_no_two_trees_share_a_bag():
    X = column(*range(100))
    forests = [RandomForestRegressor(random_state=seed).fit(X, X[:, 0]) for seed in (1, 2)]
    assert len({rows.tobytes() for forest in forests for rows in forest.estimators_samples_}) == 200


def test_memory_of_predict_does_not_grow_with_the_trees():
    random, peaks = np.random.default_rng(0), []
    X = random.normal(size=(20_000, 4))
    for n_trees in (10, 300):
        forest = RandomForestClassifier(n_trees).fit(X[:300], np.arange(300) % 30)
        forest.predict(X[:1])
        tracemalloc.start()
        forest.predict_proba(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_memory_mapped_input(tmp_path):
    random = np.random.default_rng(0)
    arrays = random.normal(size=(200, 3)), random.normal(size=200), random.random(200)
    for number, array in enumerate(arrays):
        np.save(tmp_path / f"{number}.npy", array)
    mapped = [np.load(tmp_path / f"{number}.npy", mmap_mode="r") for number in range(3)]
    forests = [RandomForestRegressor(5, random_state=0).fit(*given) for given in (arrays, mapped)]
    assert_array_equal(forests[0].predict(arrays[0]), forests[1].predict(mapped[0]))
    np.testing.assert_equal(list(arrays), [np.array(array) for array in mapped])


def test_counts_whose_squares_pass_32_bits():
    X = column(*range(150_000))
    for n_classes in (2, 3):
        y = X[:, 0].astype(int) * n_classes // len(X)
        tree = DecisionTreeClassifier().fit(X, y)
        assert tree.get_n_leaves() == n_classes and (tree.predict(X) == y).all()


def test_cells_past_32_bits():
    from scipy import sparse

    n_rows, n_columns = 5000, 1_200_000
    last = n_columns - 1 - np.arange(n_rows) % 2
    X = sparse.csr_array((np.ones(n_rows), last, np.arange(n_rows + 1)), shape=(n_rows, n_columns))
    tree = DecisionTreeClassifier().fit(X, last)
    assert tree.get_n_leaves() == 2 and (tree.predict(X) == last).all()


def test_ties_and_sorted_columns():
    rising = np.arange(40_000.0)
    X, y = np.column_stack([rising % 2, rising, -rising]), rising // 10 + rising % 2 * 1e6
    tree = DecisionTreeRegressor().fit(X, y)
    assert tree.get_depth() <= 14 and (tree.predict(X) == y).all()


def test_a_chain_of_thousands_of_nodes():
    X, y = column(*range(3000)), np.arange(3000) % 2
    tree = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert tree.get_depth() == 2999 and (tree.predict(X) == y).all()
    assert tree.decision_path(X).sum(axis=1).max() == 3000 and tree.feature_importances_ == 1


@pytest.mark.parametrize(
    ("family", "criterion"),
    [(DecisionTreeRegressor, "absolute_error"), (DecisionTreeClassifier, "misclassification")],
)
@pytest.mark.parametrize("n_rows", [5000, 50_000])
def test_cuts_of_no_gain_do_not_peel_off_single_rows(family, criterion, n_rows):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n_rows, 4)), random.poisson(0.3, n_rows)
    tree = family(criterion=criterion, random_state=0).fit(X, y)
    assert tree.get_depth() < 228 * (n_rows / 5000) ** 0.5  # scikit-learn's is 228 at 5,000 rows.
    assert (tree.predict(X) == y).all()


def test_a_monotonic_constraint_on_one_class():
    tree = DecisionTreeClassifier(monotonic_cst=[1]).fit(column(1, 2, 3), ["a"] * 3)
    assert tree.get_n_leaves() == 1 and tree.predict_proba(column(0)).tolist() == [[1.0]]
