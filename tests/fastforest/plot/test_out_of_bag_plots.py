import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastforest as ff
from fastforest import inspection, plot

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["noise", r"$\broken$", "long" * 30])
y = X.iloc[:, 1] + 2 * X.iloc[:, 2]


@pytest.fixture(scope="module")
def forest():
    return ff.RandomForestRegressor(20, random_state=0).fit(X, y)


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()  # Fails on a name that was read as mathematics.


def test_curves_start_at_one_tree_and_share_a_legend(forest, ax):
    errors = inspection.oob_curve(forest, X, y)
    for label in (r"$\broken$", None, "_second"):
        assert plot.oob_curve(errors, label=label, ax=ax) is ax
    assert np.array_equal(ax.lines[0].get_xydata(), np.column_stack([np.arange(1, 21), errors]))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"$\broken$", "_second"]


@pytest.mark.parametrize(("error", "factor"), [("stderr", 2), ("std", 1)])
def test_bars_are_the_largest_means_with_their_spread(forest, ax, error, factor):
    result = inspection.oob_importance(forest, X, y)
    assert plot.importance(result, top=2, error=error, ax=ax) is ax
    assert [bar.get_width() for bar in ax.patches] == result.importances_mean[[2, 1]].tolist()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert (len(names[0]), names[1]) == (40, r"$\broken$")
    lengths = [np.ptp(line[:, 0]) / 2 for line in ax.collections[0].get_segments()]
    np.testing.assert_allclose(lengths, factor * getattr(result, f"importances_{error}")[[2, 1]])


def test_mistakes_are_named(forest):
    for draw in (plot.oob_curve, plot.importance):
        with pytest.raises(TypeError, match=r"inspection\.oob_"):
            draw(forest)
    for options in ({"top": 0}, {"error": "range"}):
        with pytest.raises(ValueError, match="must be"):
            plot.importance(inspection.oob_importance(forest, X, y), **options)
