import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from fastforest import linear, plot
from tests.fastforest.linear import oracles

VALUES, y, _ = oracles.regression(40, 2)
NAMES = [r"from $\broken to $", "_hidden"]
X = pd.DataFrame(VALUES, columns=NAMES)


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()  # Fails on a name that was read as mathematics.


def test_matplotlib_is_imported_only_when_drawing():
    subprocess.run(
        [sys.executable, "-c", "import sys, fastforest.plot; assert 'matplotlib' not in sys.modules"],
        check=True,
    )


@pytest.mark.parametrize("against", ["alpha", "norm", "degrees_of_freedom"])
def test_a_path_has_a_named_line_for_each_column(ax, against):
    path = linear.ridge_path(X, y, [0, 1, 100])
    assert plot.coefficient_path(path, against=against, ax=ax) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == NAMES
    assert_allclose([line.get_ydata() for line in ax.lines], path.coefs)


@pytest.mark.parametrize(
    ("model", "parameter"),
    [
        (linear.RidgeCV(5), None),
        (linear.ElasticNetCV(5, l1_ratio=[0.2, 1]), None),
        (linear.PolynomialRegression(range(5)), None),
        (linear.RBFRegression([0.1, 1], np.geomspace(0.01, 1, 5)), "alpha"),
    ],
)
def test_the_validation_curve_passes_through_the_lowest_error(ax, model, parameter):
    plot.cv_curve(model.fit(X, y), parameter=parameter, ax=ax)
    curve, _, (bars,) = ax.containers[0]
    assert len(bars.get_segments()) == 5
    assert min(curve.get_ydata()) == model.cv_mean_.min()
    assert curve.get_xdata()[np.argmin(curve.get_ydata())] == ax.lines[-1].get_xdata()[0]


@pytest.mark.parametrize(("model", "norm"), [(linear.Ridge(budget=1), 2), (linear.Lasso(budget=1), 1)])
def test_the_contour_meets_the_region_at_the_solution(ax, model, norm):
    plot.constraint_region(model.fit(X, y), X, y, ax=ax)
    assert_allclose(np.linalg.norm(ax.patches[0].get_xy(), norm, axis=1), 1)
    errors = (y - y.mean())[:, None] - (VALUES - VALUES.mean(axis=0)) @ ax.lines[2].get_xydata().T
    assert_allclose((errors**2).sum(axis=0), ((model.predict(X) - y) ** 2).sum())


@pytest.mark.parametrize(
    "model",
    [linear.BayesianRidge(), linear.Ridge(), linear.PolynomialRegression(3), linear.RBFRegression(centers=9)],
)
def test_the_band_covers_its_share(ax, model):
    x, noise = np.random.default_rng(0).uniform(-1, 1, 2000), np.random.default_rng(1).normal(size=2000)
    frame = pd.DataFrame({NAMES[0]: x})
    plot.fit_curve(model.fit(frame, x + noise), frame, x + noise, coverage=0.8, ax=ax)
    inside = ax.collections[1].get_paths()[0].contains_points(np.c_[x, x + noise])
    assert inside.mean() == pytest.approx(0.8, abs=0.03)


def test_unsuitable_models_are_refused():
    with pytest.raises(ValueError, match="one column"):
        plot.fit_curve(linear.Ridge().fit(X, y), X, y)
    with pytest.raises(ValueError, match="chose a parameter"):
        plot.cv_curve(linear.Ridge().fit(X, y))
    with pytest.raises(ValueError, match="two coefficients"):
        plot.constraint_region(linear.Ridge().fit(VALUES[:, :1], y), VALUES[:, :1], y)
