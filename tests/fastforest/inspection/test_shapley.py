import dataclasses
import math
import pickle
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import fastforest as ff
from fastforest._model.fitted import assign_model, fitted_model
from fastforest._model.tree import Tree
from fastforest.inspection import _shapley, shap_values
from fastforest.kernels.trees.nodes import SPLIT
from fastforest.linear import Ridge


def enumerated(model, X):
    """Shapley's formula over every set of known columns: rows x columns x cells, and the base values."""
    trees = getattr(model, "estimators_", [model])
    n_columns = X.shape[1]
    sets = np.arange(2**n_columns)
    is_hard = getattr(model, "voting", "soft") == "hard"
    codes = fitted_model(model).read(X)
    codes = codes.toarray() if sparse.issparse(codes) else codes
    worth = np.mean([[worths(tree.tree_, row, sets, is_hard) for row in codes] for tree in trees], axis=0)
    values = np.zeros((len(worth), n_columns, worth.shape[2]))
    for column in range(n_columns):
        for known in sets[sets >> column & 1 == 0]:
            chance = 1 / (n_columns * math.comb(n_columns - 1, int(known).bit_count()))
            values[:, column] += chance * (worth[:, known | 1 << column] - worth[:, known])
    return values, worth[:, 0]


def worths(tree, row, sets, is_hard, node=0):
    """Sets x cells: the expected prediction when only each set of columns is known."""
    left, right, column = tree.children_left[node], tree.children_right[node], tree.feature[node]
    if left < 0:
        parts = [value[:size] for value, size in zip(tree.value[node], tree.n_classes, strict=True)]
        parts = [np.eye(len(part))[part.argmax()] for part in parts] if is_hard else parts
        return np.tile(np.concatenate(parts), (len(sets), 1))
    if np.isnan(row[column]):
        goes_left = tree.missing_go_to_left[node]
    elif tree.is_categorical[node]:
        goes_left = row[column] in tree.left_levels(node)
    else:
        goes_left = row[column] <= tree.threshold[node]
    weights = tree.weighted_n_node_samples
    to_left = np.where(sets >> column & 1, goes_left, weights[left] / weights[node])[:, None]
    below = [worths(tree, row, sets, is_hard, child) for child in (left, right)]
    return to_left * below[0] + (1 - to_left) * below[1]


def predicted(model, X):
    cells = model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
    return np.hstack(cells) if isinstance(cells, list) else cells


def assert_adds_up(model, X, tolerance=1e-12):
    result, expected = shap_values(model, X), predicted(model, X)
    assert result.base_values.shape == expected.shape
    np.testing.assert_allclose(result.base_values + result.values.sum(axis=1), expected, 0, tolerance)
    return result


def assert_is_exact(model, X):
    result, (values, base) = assert_adds_up(model, X), enumerated(model, X)
    assert np.abs(values).max() > 0.01
    np.testing.assert_allclose(result.values.reshape(values.shape), values, 0, 1e-12)
    np.testing.assert_allclose(result.base_values.reshape(base.shape), base, 0, 1e-12)


def table(n_rows=60, n_columns=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n_rows)


def classes(y, count):
    return np.argsort(np.argsort(y)) * count // len(y)


def mixed_frame():
    X, y = table(80)
    frame = pd.DataFrame(X, columns=["a", "b", "c", "town", "kind"])
    frame["town"] = np.array(list("pqrstuv"))[classes(y + X[:, 3], 7) * 3 % 7]
    frame["kind"] = np.where(X[:, 4] > 0, "yes", "no")
    frame.loc[y > 1.2, "a"] = np.nan
    frame.loc[::7, ["c", "town"]] = np.nan
    rows = frame[:12].copy()
    rows.loc[1:2, "town"], rows.loc[2:4, ["b", "kind"]] = "never seen", np.nan
    return frame, y, rows


FOREST = {"n_estimators": 3, "random_state": 0}
TARGETS = {
    "number": lambda y: y,
    "numbers": lambda y: np.c_[y, np.sin(3 * y), y > 0],
    "two": lambda y: classes(y, 2),
    "many": lambda y: classes(y, 9),
    "labels": lambda y: np.c_[classes(y, 3), classes(np.sin(3 * y), 4)],
}


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (ff.DecisionTreeRegressor(), "number"),
        (ff.DecisionTreeRegressor(max_depth=1), "number"),
        (ff.DecisionTreeRegressor(max_leaf_nodes=9), "numbers"),
        (ff.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), "number"),
        (ff.DecisionTreeClassifier(), "many"),
        (ff.DecisionTreeClassifier(min_samples_leaf=3), "many"),
        (ff.PrunedTreeClassifier(cv=3, random_state=0), "two"),
        (ff.DecisionTreeRegressor(ccp_alpha=0.05), "number"),
        (ff.RandomForestRegressor(**FOREST), "number"),
        (ff.ExtraTreesRegressor(**FOREST), "numbers"),
        (ff.RandomForestClassifier(**FOREST), "two"),
        (ff.RandomForestClassifier(**FOREST, class_weight="balanced_subsample"), "many"),
        (ff.RandomForestClassifier(**FOREST, max_depth=4, voting="hard"), "many"),
        (ff.RandomForestClassifier(**FOREST, min_samples_leaf=2), "labels"),
        (ff.RandomForestClassifier(**FOREST, max_depth=3, voting="hard"), "labels"),
    ],
)
def test_equals_enumeration(model, target):
    X, y = table()
    assert_is_exact(model.fit(X, TARGETS[target](y)), np.r_[X[:4], table(7, seed=1)[0]])


@pytest.mark.parametrize("n_columns", [1, 2, 3, 4, 7, 10])
def test_takes_enough_points_for_odd_and_even_paths(n_columns):
    X = np.r_[np.eye(n_columns), np.zeros((2, n_columns))]
    model = ff.DecisionTreeRegressor().fit(X, np.r_[1.0 + np.arange(n_columns), 0, 0])
    assert len(set(model.tree_.feature)) == n_columns + 1
    assert_is_exact(model, np.r_[X, np.ones((1, n_columns))])


@pytest.mark.parametrize("target", ["number", "two", "many"])
def test_categories_missing_values_and_unseen_levels(target):
    frame, y, rows = mixed_frame()
    family = ff.RandomForestRegressor if target == "number" else ff.RandomForestClassifier
    model = family(**FOREST).fit(frame, TARGETS[target](y))
    assert any(tree.tree_.is_categorical.any() for tree in model.estimators_)
    assert_is_exact(model, rows)


def test_weights_count_as_repeated_rows():
    X, y = table()
    counts = np.arange(len(y)) % 4
    weighted = ff.DecisionTreeRegressor(max_depth=2, random_state=0).fit(X, y, counts * 1e-30)
    repeated = ff.DecisionTreeRegressor(max_depth=2, random_state=0).fit(
        X.repeat(counts, 0), y.repeat(counts)
    )
    np.testing.assert_allclose(shap_values(weighted, X).values, shap_values(repeated, X).values, 0, 1e-12)


def test_extreme_weights():
    X, y = table()
    weights = 10.0 ** np.random.default_rng(0).choice([0, 0, -20, -90], len(y))
    assert_is_exact(ff.RandomForestRegressor(**FOREST).fit(X, y, weights), X[:10])


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_rows_equal_dense_ones(container):
    X, y = table(150)
    X[np.abs(X) < 0.8] = 0
    model = ff.RandomForestRegressor(**FOREST).fit(container(X), y)
    np.testing.assert_array_equal(shap_values(model, container(X)).values, shap_values(model, X).values)
    assert_is_exact(model, container(X[:3]))


def test_thresholds_are_not_rounded():
    X = np.array([[16777216.0], [16777217.0]])
    model = ff.DecisionTreeRegressor().fit(X, [0, 1])
    rows = np.r_[X, [model.tree_.threshold[:1]]]
    np.testing.assert_allclose(shap_values(model, rows).values, [[-0.5], [0.5], [-0.5]])


def test_an_offset_in_y_takes_no_digits():
    X, y = table()
    plain, shifted = (ff.DecisionTreeRegressor(random_state=0).fit(X, classes(y, 60) + c) for c in (0, 1e12))
    np.testing.assert_allclose(shap_values(shifted, X).values, shap_values(plain, X).values, 0, 1e-11)


def test_single_leaves_and_unused_columns_get_exactly_zero():
    X, y = table()
    result = shap_values(ff.DecisionTreeRegressor().fit(X, np.full(len(y), 0.1)), X[:2])
    assert (result.values.tolist(), result.base_values.tolist()) == ([[0.0] * 5] * 2, [0.1, 0.1])
    X[:, 1] = 3
    rare = np.arange(len(y)) == 0
    forest = ff.RandomForestClassifier(20, random_state=0).fit(X, rare)
    assert min(tree.get_n_leaves() for tree in forest.estimators_) == 1
    assert not assert_adds_up(forest, table(seed=1)[0]).values[:, 1].any()


def chain(columns, thresholds, weights, values):
    """A regressor in which every left child is a leaf. No table grows a chain of just any shape."""
    n_columns, depth = max(columns) + 1, len(columns)
    model = ff.DecisionTreeRegressor().fit(np.eye(2, n_columns), [0, 1])
    (stump,) = fitted_model(model).trees
    splits = np.zeros(2 * depth + 1, SPLIT)
    inner = splits[:-1:2]
    inner["column"], inner["threshold"], inner["child"] = columns, thresholds, 2 * np.arange(depth) + 1
    fields = {name: getattr(stump, name) for name in ("column_bits", "levels", "inner", "criterion", "seed")}
    fields |= {"rows": np.ones(depth + 1), "impurities": np.zeros(depth + 1)}
    payloads = np.arange(depth + 1, dtype=np.int32)
    tree = Tree.pack(splits, payloads, values=values[:, None].copy(), weights=weights, **fields)
    fitted = fitted_model(model)
    assign_model(model, dataclasses.replace(fitted, ensemble=fitted.ensemble.with_trees([tree])))
    return model


@pytest.mark.parametrize(("depth", "n_columns"), [(150, 1), (150, 12), (150, 150), (5000, 40), (2000, 2000)])
@pytest.mark.parametrize("decay", [0, 200, -200])
def test_adds_up_on_chains(depth, n_columns, decay):
    rng = np.random.default_rng(0)
    weights = rng.uniform(1, 9, depth + 1) * np.exp(np.linspace(0, decay, depth + 1))
    model = chain(np.arange(depth) % n_columns, np.linspace(0, 1, depth), weights, rng.normal(size=depth + 1))
    X = np.r_[rng.uniform(0, 4, (4, n_columns)), np.outer([-1, 0.5, 0.99, 2], np.ones(n_columns))]
    assert model.apply(X).max() == 2 * depth
    assert_adds_up(model, X, 1e-10)


@pytest.mark.parametrize("n_known", [150, 149, 75])
def test_each_of_150_columns_on_a_path_gets_its_exact_value(n_known):
    """Only the last leaf is not zero and each split is 1 : 3, so the columns are of two kinds."""
    share, others = Fraction(3, 4), 150 - n_known
    weights = np.r_[0.25 * 0.75 ** np.arange(150), 0.75**150]
    model = chain(np.arange(150), np.zeros(150), weights, np.r_[np.zeros(150), 0.75**-others])
    values = shap_values(model, np.r_[np.ones(n_known), -np.ones(others)][None]).values[0]

    def mean_worth(n_followed):  # Over orders in which only followed columns come before this one.
        terms = (
            Fraction(math.comb(n_followed, k), math.comb(149, k)) * share ** (149 - k)
            for k in range(n_followed + 1)
        )
        return float(sum(terms) / 150 / share**others)

    np.testing.assert_allclose(values[:n_known], 0.25 * mean_worth(n_known - 1), 1e-9)
    if others:
        np.testing.assert_allclose(values[n_known:], -0.75 * mean_worth(n_known), 1e-9)


@pytest.mark.filterwarnings("ignore:y has 151 classes")
@pytest.mark.parametrize("family", [ff.DecisionTreeRegressor, ff.DecisionTreeClassifier])
def test_adds_up_on_a_grown_tree_with_150_columns_on_its_path(family):
    X = np.eye(151, 150)
    model = family().fit(X, np.arange(151))
    assert model.get_depth() == len(set(model.tree_.feature)) - 1 == 150
    assert_adds_up(model, X, 1e-10)


def test_a_full_tree_of_dense_outputs_fits_the_stack_of_sums():
    X = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(float)
    model = ff.DecisionTreeRegressor().fit(X, np.random.default_rng(0).normal(size=(64, 3)))
    assert (model.get_depth(), model.get_n_leaves()) == (6, 64)
    assert_is_exact(model, X[::13])


def test_same_bits_for_any_jobs_and_any_neighbours(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 7)
    monkeypatch.setattr(_shapley, "_BATCH_NODES", 5000)
    X, y = table(1500, 20)
    model = ff.RandomForestClassifier(10, random_state=0, n_jobs=1).fit(X, classes(y, 5))
    first = assert_adds_up(model, X[:203])
    for n_jobs in 2, 7:
        other = shap_values(model.set_params(n_jobs=n_jobs), X[:203])
        np.testing.assert_array_equal(other.values, first.values)
        np.testing.assert_array_equal(other.base_values, first.base_values)
    np.testing.assert_array_equal(shap_values(model, X[77:78]).values, first.values[77:78])


def test_shapes_and_names():
    frame, y, rows = mixed_frame()
    words = np.where(y > 0, "up", "down")
    for family, target, names in [
        (ff.DecisionTreeRegressor, y, None),
        (ff.DecisionTreeRegressor, np.c_[y, -y], ["y0", "y1"]),
        (ff.DecisionTreeClassifier, words, ["down", "up"]),
        (ff.DecisionTreeClassifier, np.c_[y > 0, y > 9] * 1, ["y0=0", "y0=1", "y1=0"]),
    ]:
        result = pickle.loads(pickle.dumps(shap_values(family().fit(frame, target), rows)))
        assert result.values.shape == (12, 5, *([len(names)] if names else []))
        assert (result.feature_names, result.output_names) == (list(frame), names)


def test_a_loaded_model_gives_the_same_bits(tmp_path):
    frame, y, rows = mixed_frame()
    model = ff.RandomForestClassifier(**FOREST, min_samples_leaf=2).fit(frame, classes(y, 3))
    model.save(tmp_path / "model")
    loaded = ff.load(tmp_path / "model")
    np.testing.assert_array_equal(shap_values(loaded, rows).values, shap_values(model, rows).values)


def test_refusals():
    X, y = table()
    with pytest.raises(NotFittedError):
        shap_values(ff.RandomForestRegressor(), X)
    with pytest.raises(TypeError, match=r"tree or forest, not a .*Ridge"):
        shap_values(Ridge().fit(X, y), X)
    with pytest.raises(ValueError, match="4 features"):
        shap_values(ff.DecisionTreeRegressor().fit(X, y), X[:, :4])


def test_only_the_conversion_needs_the_shap_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    result = assert_adds_up(ff.DecisionTreeRegressor().fit(*table()), table()[0])
    with pytest.raises(ImportError, match="shap"):
        result.to_shap()


@pytest.mark.parametrize("n_points", [1, 8, 9, 75, 1000])
def test_the_rule_integrates_powers_to_12_digits(n_points):
    t, _, weights = np.hstack([points[:, :size] for points, size in _shapley._quadrature(n_points)])
    powers = np.arange(2 * n_points)
    np.testing.assert_allclose(t ** powers[:, None] @ weights, 1 / (powers + 1), 1e-12)


def test_agrees_with_the_shap_package_on_a_larger_tree():
    import shap

    X, y = table(2000, 30)
    X = X.astype(np.float32)
    model = ff.ExtraTreesClassifier(1, random_state=0).fit(X, classes(y, 6))
    tree = model[0].tree_
    arrays = {
        "children_left": tree.children_left,
        "children_right": tree.children_right,
        "children_default": tree.children_left,
        "features": tree.feature,
        "thresholds": tree.threshold,
        "values": tree.value[:, 0],
        "node_sample_weight": tree.weighted_n_node_samples,
    }
    theirs = shap.TreeExplainer({"trees": [{name: array.copy() for name, array in arrays.items()}]})
    np.testing.assert_allclose(shap_values(model, X[:20]).values, theirs.shap_values(X[:20]), 0, 1e-10)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_the_shap_package_plots_it():
    import shap
    from matplotlib import pyplot as plt

    frame, y, rows = mixed_frame()
    model = ff.RandomForestClassifier(**FOREST).fit(frame, np.where(y > 0, "up", "down"))
    result = shap_values(model, rows)
    up = result.to_shap()[:, :, "up"]
    np.testing.assert_array_equal(up.values, result.values[:, :, 1])
    np.testing.assert_array_equal(up.base_values, result.base_values[:, 1])
    for plot, shown, labels in [
        (shap.plots.beeswarm, up, set(frame)),
        (shap.plots.bar, up, set(frame)),
        (shap.plots.waterfall, up[2], {"(unseen) = town", "(missing) = kind"}),
        (shap.plots.waterfall, up[0], {f"{rows.kind[0]} = kind"}),
    ]:
        plot(shown, show=False)
        assert labels <= {label.get_text() for label in plt.gcf().axes[0].get_yticklabels()}
        plt.close("all")


def test_a_kept_layout_serves_only_its_own_trees_and_voting(monkeypatch):
    X, y = table()
    model = ff.RandomForestClassifier(**FOREST, max_depth=3).fit(X, classes(y, 3))
    for voting in "soft", "hard":
        assert_is_exact(model.set_params(voting=voting), X[:1])
    assert_is_exact(model.set_params(n_estimators=4, warm_start=True).fit(X, classes(y, 3)), X[:1])
    monkeypatch.setattr(_shapley, "_joined", None)
    assert_is_exact(model, X[1:2])
