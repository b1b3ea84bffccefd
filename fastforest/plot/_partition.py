"""The regions into which a tree cuts the plane of two columns."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from fastforest._intake import read_numbers
from fastforest._intake.alignment import aligned
from fastforest._model.fitted import FittedModel
from fastforest._model.wording import shortened, spelled
from fastforest.plot._axes import PLAIN, get_axes, plain_legend
from fastforest.plot._tree import class_colours, single_tree

Spans = list[tuple[float, float]]  # Of one axis. The level with code k spans k - 0.5 to k + 0.5.
_MOST_TICKS, _MOST_IN_LEGEND, _NAME_WIDTH = 30, 20, 30


@aligned
def partition(model: Any, X: Any = None, y: Any = None, *, ax: Any = None) -> Any:
    """Draw each leaf's region, coloured by its prediction.

    Parameters
    ----------
    model : a fitted single tree with one output, that has two columns or splits on just two
    X : table, optional
        Rows to draw over the regions. Those that lack a value, or have a new level, have no place.
    y : of shape (rows,), optional
        Colours the rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    model = single_tree(model, "partition")
    columns, points = _two_columns(model), np.empty((0, 2))
    if X is not None:
        table = model.read(X)[:, columns]
        points = np.array(table if isinstance(table, np.ndarray) else table.toarray(), np.float64)
    if y is not None and (X is None or len(y) != len(points)):
        raise ValueError("y needs an X with as many rows.")
    limits = [_limits(model, column, values) for column, values in zip(columns, points.T, strict=True)]
    leaves, corners = zip(*_rectangles(model, columns, limits), strict=True)
    values = model.structure().value[list(leaves), 0]
    ax = get_axes(ax)
    from matplotlib.collections import PolyCollection

    regions = ax.add_collection(PolyCollection(corners, edgecolors="0.25", linewidths=0.5))
    colour = _colour_classes if model.task.classes else _colour_numbers
    paint = colour(ax, model, regions, values, y)
    ax.scatter(*points.T, s=14, edgecolors="white", linewidths=0.4, **paint)
    ax.set(xlim=limits[0], ylim=limits[1])
    for axis, column in zip((ax.xaxis, ax.yaxis), columns, strict=True):
        axis.set_label_text(shortened(model.schema.label(column), 2 * _NAME_WIDTH), **PLAIN)
        if 0 < len(levels := model.schema.levels.get(column, ())) <= _MOST_TICKS:
            names = [shortened(spelled(level, model.schema.kind(column)), _NAME_WIDTH) for level in levels]
            axis.set_ticks(range(len(levels)), names, **PLAIN)
    return ax


def _two_columns(model: FittedModel) -> list[int]:
    if model.task.n_outputs > 1:
        raise ValueError(f"plot.partition needs a tree with one output; this has {model.task.n_outputs}.")
    features = model.structure().feature
    columns = [0, 1] if model.schema.n_columns == 2 else np.unique(features[features >= 0]).tolist()
    if len(columns) != 2:
        raise ValueError(
            f"plot.partition needs a tree of two columns; this has {model.schema.n_columns}, "
            f"and splits on {len(columns)}."
        )
    return columns


def _limits(model: FittedModel, column: int, values: np.ndarray) -> tuple[float, float]:
    if column in model.schema.levels:
        return -0.5, max(len(model.schema.levels[column]), 1) - 0.5
    known, margin = values[np.isfinite(values)], 0.05
    if not len(known):
        thresholds = model.structure().threshold[model.structure().feature == column]
        known, margin = thresholds[np.isfinite(thresholds)], 0.25
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    margin *= high - low or abs(low) or 1.0
    return low - margin, high + margin


def _rectangles(model: FittedModel, columns: list[int], limits: list[Any]) -> Iterator[tuple[int, Any]]:
    """Each leaf within the limits, once for each of its rectangles, with the corners."""
    tree, waiting = model.structure(), [(0, [[limit] for limit in limits])]
    while waiting:
        node, region = waiting.pop()
        if tree.children_left[node] < 0:
            for (left, right), (bottom, top) in product(*region):
                yield node, [(left, bottom), (right, bottom), (right, top), (left, top)]
            continue
        axis = columns.index(tree.feature[node])
        for child, spans in enumerate(_divide(tree, node, region[axis]), tree.children_left[node]):
            if spans:
                waiting.append((child, [spans, region[1]] if axis == 0 else [region[0], spans]))


def _divide(tree: Any, node: int, spans: Spans) -> list[Spans]:
    if not tree.is_categorical[node]:
        cut = tree.threshold[node]
        sides = [(low, min(high, cut)) for low, high in spans], [(max(low, cut), high) for low, high in spans]
        return [[(low, high) for low, high in side if low < high] for side in sides]
    codes = np.concatenate([np.arange(low + 0.5, high) for low, high in spans])
    is_left = np.isin(codes, tree.left_levels(node))
    return [
        [(run[0] - 0.5, run[-1] + 0.5) for run in np.split(side, np.flatnonzero(np.diff(side) > 1) + 1)]
        if len(side)
        else []
        for side in (codes[is_left], codes[~is_left])
    ]


def _colour_classes(ax: Any, model: Any, regions: Any, shares: np.ndarray, y: Any) -> dict[str, Any]:
    """Colour the regions and add a key. Returns how to colour the rows."""
    from matplotlib.patches import Patch

    regions.set_facecolor(1 - 0.4 * shares.max(axis=1)[:, None] * (1 - class_colours(shares.argmax(axis=1))))
    labels = model.task.classes[0].tolist()
    if len(labels) <= _MOST_IN_LEGEND:
        handles = [Patch(color=tuple(colour)) for colour in class_colours(range(len(labels)))]
        names = [shortened(label, _NAME_WIDTH) for label in labels]
        plain_legend(ax, handles, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    if y is None:
        return {"color": "0.2"}
    codes = {label: code for code, label in enumerate(labels)}
    given = np.ravel(y).tolist()
    if unknown := [label for label in given if label not in codes]:
        raise ValueError(f"y holds {unknown[0]!r}, which is not a class of the tree.")
    return {"c": class_colours([codes[label] for label in given])}


def _colour_numbers(ax: Any, model: Any, regions: Any, values: np.ndarray, y: Any) -> dict[str, Any]:
    targets = np.empty(0) if y is None else read_numbers(y, len(y), owner="partition")[:, 0]
    every = np.append(values, targets)
    regions.set(array=values[:, 0], clim=(every.min(), every.max()))
    ax.figure.colorbar(regions, ax=ax, label="prediction")
    return {"color": "0.2"} if y is None else {"c": targets, "cmap": regions.cmap, "norm": regions.norm}
