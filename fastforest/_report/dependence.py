"""Partial dependence: the mean prediction when every row is given the same value of one column."""

from typing import Any

import numpy as np

from fastforest import plot
from fastforest._estimators.any_model import Subject
from fastforest._model.markup import FIGURE_SIZE, Html, gallery, note, picture, section
from fastforest._model.wording import counted
from fastforest._report.reading import Data
from fastforest.inspection._dependence import GRID_POINTS, grid_of, measure_dependence
from fastforest.plot._axes import get_axes
from fastforest.plot._dependence import MOST_OUTPUTS, highest_outputs

_COLUMNS, _ROWS, _LEVELS = 6, 500, 10


def describe_dependence(model: Subject, data: Data, ranked: list[int]) -> Html:
    sample = data.sample(_ROWS)
    grids: dict[int, np.ndarray] = {}
    for column in ranked:
        most = _LEVELS if column in model.schema.levels else GRID_POINTS
        if len(grids) < _COLUMNS and len(grid := grid_of(model.schema, data.matrix, column, most)) > 1:
            grids[column] = grid
    if not grids:
        return Html()
    task: Any = model.task
    times = (
        np.unique(np.quantile(task.horizons, [0.2, 0.5, 0.8], method="lower")) if task.has_curves else None
    )
    results = [
        measure_dependence(model, sample.matrix, sample.weights, {column: grid}, times=times)
        for column, grid in grids.items()
    ]
    # Several targets need not share a scale. All the pictures show the same outputs, on one scale.
    n_first = np.searchsorted(model.task.telling_cells(), model.task.cell_starts[1])
    outputs = highest_outputs(results[0].average[: n_first if times is None else None])
    heights = np.hstack([result.average[outputs] for result in results])
    low, high = heights.min(), heights.max()
    margin = 0.06 * (high - low or abs(low) or 1.0)
    pictures = []
    for result in results:
        ax = plot.partial_dependence(result, output=outputs, ax=get_axes(None, FIGURE_SIZE))
        label = result.feature_names[0]
        (ax.set_xlim if result.is_categorical[0] else ax.set_ylim)(low - margin, high + margin)
        pictures.append(picture(ax, f"Partial dependence on {label}"))
    explained = note(
        f"The mean prediction for {counted(len(sample.matrix), 'row')} of {data.name} when all are given one "
        f"value of a top column, short of its extremes, or one of its {_LEVELS} commonest levels.",
        "It describes the model, not a cause, and misleads where columns move together.",
        "Only the first target is shown." * (model.task.n_outputs > 1),
        f"Only the {MOST_OUTPUTS} likeliest classes are shown." * int(n_first > MOST_OUTPUTS),
    )
    return section("Partial dependence", None, explained, gallery(*pictures))
