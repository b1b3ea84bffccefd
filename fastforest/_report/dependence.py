"""Partial dependence: the mean prediction when every row is given the same value of one column."""

from typing import Any

import numpy as np

from fastforest._model.wording import counted, shortened, spelled
from fastforest._report.markup import FIGURE_SIZE, Html, gallery, note, picture, section
from fastforest._report.reading import Data
from fastforest._workflow.subject import Subject
from fastforest.plot._axes import PLAIN, get_axes, plain_legend

_COLUMNS, _ROWS, _POINTS, _LEVELS, _CLASSES = 6, 500, 25, 10, 5


def describe_dependence(model: Subject, data: Data, ranked: np.ndarray) -> Html:
    sample = data.sample(_ROWS)
    grids = {column: grid for column in ranked if len(grid := _grid(model, data.matrix, column)) > 1}
    if not (columns := list(grids)[:_COLUMNS]):
        return Html()
    cells, names, quantity = _lines(model, sample)
    curves = [partial_dependence(model, sample, column, grids[column])[:, cells] for column in columns]
    low, high = min(curve.min() for curve in curves), max(curve.max() for curve in curves)
    margin = 0.06 * (high - low or abs(low) or 1.0)
    pictures = []
    for column, curve in zip(columns, curves, strict=True):
        ax, label = get_axes(None, FIGURE_SIZE), model.schema.label(column)
        lines, axis = _draw(ax, model.schema, column, grids[column], curve)
        axis.set_label_text(quantity, **PLAIN)
        ax.set(**{f"{axis.axis_name}lim": (low - margin, high + margin)})
        ax.set_title(shortened(label, 36), size="medium", weight="bold", **PLAIN)
        if names:
            plain_legend(ax, lines, names, fontsize="small", framealpha=0.6)
        pictures.append(picture(ax, f"Partial dependence on {label}"))
    explained = note(
        f"The mean prediction for {counted(len(sample.matrix), 'row')} of {data.name} when all are given one "
        f"value of a top column, short of its extremes, or one of its {_LEVELS} commonest levels.",
        "It describes the model, not a cause, and misleads where columns move together.",
        "Only the first target is shown." * (model.task.n_outputs > 1),
        f"Only the {_CLASSES} likeliest classes are shown."
        * (bool(names) and len(model.classes[0]) > _CLASSES),
    )
    return section("Partial dependence", None, explained, gallery(*pictures))


def partial_dependence(model: Subject, sample: Data, column: int, grid: np.ndarray) -> np.ndarray:
    """Grid x cells."""
    matrix, means = sample.matrix.copy(), []
    for value in grid:
        matrix[:, column] = value
        means.append(np.average(model.predict_cells(matrix), axis=0, weights=sample.weights))
    return np.array(means)


def _grid(model: Subject, matrix: np.ndarray, column: int) -> np.ndarray:
    """Values that the column really takes."""
    values = matrix[np.isfinite(matrix[:, column]), column]
    if column in model.schema.levels:
        codes, counts = np.unique(values[values >= 0], return_counts=True)
        return np.sort(codes[np.argsort(-counts, kind="stable")[:_LEVELS]])
    if len(distinct := np.unique(values)) <= _POINTS:
        return distinct
    usual = np.quantile(values, np.linspace(0.02, 0.98, _POINTS), method="nearest")
    if len(np.unique(usual)) < _POINTS / 2:  # Mostly one value, as with amounts that are often 0.
        usual = np.append(usual, np.quantile(distinct, np.linspace(0.02, 0.98, _POINTS), method="nearest"))
    return np.unique(usual)


def _lines(model: Subject, sample: Data) -> tuple[list[int], list[str], str]:
    """The cells to draw, their names if there are several, and what they measure."""
    if not (classes := model.classes):
        return [0], [], "prediction"
    if len(classes[0]) <= 2:
        return [len(classes[0]) - 1], [], f"probability of {shortened(classes[0][-1], 16)}"
    shares = model.task.by_output(model.predict_cells(sample.matrix))[0].mean(axis=0)
    cells = np.sort(np.argsort(-shares, kind="stable")[:_CLASSES]).tolist()
    return cells, [shortened(label, 16) for label in classes[0][cells]], "probability"


def _draw(ax: Any, schema: Any, column: int, grid: np.ndarray, curve: np.ndarray) -> tuple[list[Any], Any]:
    """Returns the lines, and the axis of the predictions."""
    kind = schema.kind(column)
    if column in schema.levels or kind == "boolean":
        levels = schema.levels[column][grid.astype(np.intp)] if column in schema.levels else grid > 0
        ax.set_yticks(range(len(grid)), [shortened(spelled(level, kind), 18) for level in levels], **PLAIN)
        ax.set_ylim(len(grid) - 0.5, -0.5)
        ax.grid(axis="y", color="0.9")
        ax.locator_params(axis="x", nbins=4)
        return ax.plot(curve, range(len(grid)), "o"), ax.xaxis
    if kind == "datetime":
        ax.figure.autofmt_xdate()
        return ax.plot((grid * 1e3).astype("datetime64[ms]"), curve, ".-"), ax.yaxis
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel("seconds" if kind in ("duration", "time") else "")
    return ax.plot(grid, curve, ".-"), ax.yaxis
