from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fastforest as ff
from fastforest import plot

NAMES, LEVELS = [r"from $\broken to $", "kind"], np.array(["$_$", "b", "c", "d", "e"])
X = pd.DataFrame(
    {
        NAMES[0]: np.random.default_rng(0).normal(size=200),
        NAMES[1]: np.random.default_rng(1).choice(LEVELS, 200),
    }
)
y = X[NAMES[0]] + 2 * X["kind"].isin(["b", "d"]) + np.random.default_rng(2).normal(size=200)
LABELS = np.where(y > 1, "$^$", "_low")


@pytest.fixture
def ax():
    axes = Figure(figsize=(12, 6)).subplots()
    yield axes
    axes.figure.draw_without_rendering()  # Fails on a name that was read as mathematics.


def test_no_boxes_of_a_tree_overlap(ax):
    model = ff.DecisionTreeClassifier(max_leaf_nodes=12, random_state=0).fit(X, LABELS)
    assert plot.tree(model, ax=ax) is ax
    boxes = [text for text in ax.texts if " row" in text.get_text()]
    assert len(boxes) == 23
    assert not any(a.overlaps(b) for a, b in combinations([box.get_window_extent() for box in boxes], 2))


def test_a_chain_is_cut_short_or_refused(ax):
    model = ff.DecisionTreeClassifier().fit(np.arange(1500)[:, None], np.arange(1500) % 2)
    assert sum("…" in text.get_text() for text in plot.tree(model, ax=ax).texts) == 1
    with pytest.raises(ValueError, match="the limit is 1,000"):
        plot.tree(model, max_depth=2000, ax=ax)


def test_regions_tile_the_plane_with_the_trees_predictions(ax):
    model = ff.DecisionTreeRegressor(max_leaf_nodes=15, random_state=0).fit(X, y)
    regions = plot.partition(model, X, y, ax=ax).collections[0]
    corners = np.array([path.vertices[[0, 2]] for path in regions.get_paths()])
    sides = corners[:, 1] - corners[:, 0]
    assert sides.prod(axis=1).sum() == pytest.approx(np.ptp(ax.get_xlim()) * np.ptp(ax.get_ylim()))
    middles = corners.mean(axis=1)
    inside = pd.DataFrame({NAMES[0]: middles[:, 0], "kind": LEVELS[middles[:, 1].astype(int)]})
    assert_allclose(regions.get_array(), model.predict(inside))


@pytest.mark.parametrize("data", [(), (X,), (X, LABELS)], ids=["alone", "rows", "labels"])
def test_regions_of_classes(ax, data):
    plot.partition(ff.DecisionTreeClassifier(max_depth=3).fit(X, LABELS), *data, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$^$", "_low"]


def test_the_pruning_curve_shows_the_results(ax):
    model = ff.PrunedTreeRegressor(cv=3, random_state=0).fit(X, y)
    validation, training, chosen = plot.pruning(model, ax=ax).lines
    assert_array_equal(validation.get_data(), [model.cv_results_[key] for key in ("n_leaves", "mean_error")])
    assert_array_equal(training.get_ydata(), model.cv_results_["train_error"])
    assert chosen.get_xdata()[0] == model.get_n_leaves()


def test_mistakes_are_named(ax):
    with pytest.raises(TypeError, match="single tree"):
        plot.tree(ff.RandomForestRegressor(), ax=ax)
    with pytest.raises(TypeError, match="PrunedTree"):
        plot.pruning(ff.DecisionTreeRegressor(), ax=ax)
    with pytest.raises(ValueError, match="two columns"):
        plot.partition(ff.DecisionTreeRegressor().fit(np.random.default_rng(3).random((200, 3)), y), ax=ax)
    with pytest.raises(ValueError, match="not a class"):
        plot.partition(ff.DecisionTreeClassifier().fit(X, LABELS), X, y, ax=ax)
