"""A single tree as a diagram, and its pruning curve."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastforest._estimators.single import SingleTree
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.wording import Wording, counted
from fastforest.kernels.criteria import by_number
from fastforest.plot._axes import PLAIN, get_axes

AUTOMATIC_ENDS = 12  # Boxes across that can still be read on a screen.
MOST_BOXES = 1000
_LEVELS_SHOWN, _LINE_WIDTH, _FONT_SIZE = 5, 24, 9
_CHARACTER, _LINE = 0.66 * _FONT_SIZE / 72, 1.25 * _FONT_SIZE / 72  # In inches.
_MOST_INCHES = 200


def tree(
    model: Any,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    digits: int = 4,
    ax: Any = None,
) -> Any:
    """Draw a tree. A row goes left where the test in a box holds.

    Parameters
    ----------
    model : a fitted single tree, such as `forest.estimators_[0]`
    max_depth : int, optional
        By default, as deep as has at most 12 ends. A dashed box stands for a subtree that is not shown.
    feature_names : list of str, optional
        By default those of the table, or x0, x1 and so on.
    digits : int, default=4
        Significant digits of the predictions. Thresholds are never rounded.
    ax : matplotlib.axes.Axes, optional
        By default a figure is made to fit the tree. In smaller axes, the text shrinks.

    Returns
    -------
    matplotlib.axes.Axes
    """
    fitted = single_tree(model, "tree")
    wording = Wording(
        fitted, readable_depth(fitted) if max_depth is None else max_depth, feature_names, digits
    )
    if (n_shown := len(wording.nodes())) > MOST_BOXES:
        raise ValueError(
            f"max_depth={max_depth} shows {n_shown:,} nodes; the limit is {MOST_BOXES:,}. "
            "Lower it, or use to_text() or to_dot()."
        )
    return draw_tree(fitted, wording, ax)


def draw_tree(fitted: FittedModel, wording: Wording, ax: Any) -> Any:
    nodes = wording.nodes()
    labels = {node: _label(wording, node) for node in nodes}
    across, width = _lay_out(wording, nodes, labels)
    row_height = _LINE * (max(map(len, labels.values())) + 4)
    depths = wording.tree.depth
    height = row_height * (depths[nodes].max() + 1)
    ax = get_axes(ax, (min(width + 0.2, _MOST_INCHES), min(height + 0.2, _MOST_INCHES)))
    ax.set(xlim=(0, width), ylim=(depths[nodes].max() + 0.5, -0.5))
    ax.set_axis_off()
    ax.figure.draw_without_rendering()  # Settles the size of the axes.
    room = ax.bbox.size / ax.figure.dpi
    size = _FONT_SIZE * min(room[0] / width, room[1] / height, 1.2)
    text: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False, **PLAIN}
    for node, colour in zip(nodes, _colours(fitted, nodes), strict=True):
        box = {"boxstyle": "round,pad=0.35", "facecolor": colour, "edgecolor": "0.35", "linewidth": 0.7}
        box["linestyle"] = "--" if wording.is_cut_off(node) else "-"
        ax.text(across[node], depths[node], "\n".join(labels[node]), size=size, bbox=box, **text)
        for side, child in enumerate(wording.children(node)):
            fork = depths[node] + 0.5
            xs, ys = [across[node]] * 2 + [across[child]] * 2, [depths[node], fork, fork, depths[child]]
            ax.plot(xs, ys, color="0.55", linewidth=0.8, zorder=1)
            answer = ("yes", "no")[side] + ", missing" * (side == wording.split(node, 1).missing_side)
            blank = {"boxstyle": "square,pad=0.15", "facecolor": "white", "linewidth": 0}
            ax.text(across[child], fork, answer, size=0.85 * size, color="0.3", bbox=blank, **text)
    return ax


def single_tree(model: Any, picture: str) -> FittedModel:
    if not isinstance(model, SingleTree):
        raise TypeError(
            f"plot.{picture} draws a single tree, such as forest.estimators_[0]; got {type(model).__name__}."
        )
    return fitted_model(model)


def readable_depth(model: FittedModel) -> int:
    nodes = model.structure()
    splits_by_depth = np.bincount(nodes.depth[nodes.children_left > 0])
    return int(np.count_nonzero(1 + np.cumsum(splits_by_depth) <= AUTOMATIC_ENDS))


def class_colours(codes: Any) -> np.ndarray:
    from matplotlib import colormaps

    paired = np.array(colormaps["tab20"].colors)  # type: ignore[attr-defined]
    return np.vstack([paired[::2], paired[1::2]])[np.asarray(codes) % len(paired)]


def _label(wording: Wording, node: int) -> list[str]:
    parts = [wording.prediction(node), wording.size(node)]
    if wording.children(node):
        split = wording.split(node, _LEVELS_SHOWN)
        whole = f"{split.column} {split.tests[0]}"
        parts = [*([whole] if len(whole) <= _LINE_WIDTH else [split.column, split.tests[0]]), parts[1]]
    elif wording.is_cut_off(node):
        parts.append("…")
    wrap = textwrap.TextWrapper(_LINE_WIDTH + 4, max_lines=4, placeholder="…", break_on_hyphens=False).wrap
    return [line for part in parts for line in wrap(part)]


def _lay_out(
    wording: Wording, nodes: list[int], labels: dict[int, list[str]]
) -> tuple[dict[int, float], float]:
    """Each box's middle and the whole width, in inches. Sibling subtrees are pushed as close as they go."""
    outlines: dict[int, np.ndarray] = {}  # A subtree's left and right edge at each depth, from its root.
    offsets: dict[int, float] = {}  # From the parent.
    for node in reversed(nodes):
        half = _CHARACTER * (max(*map(len, labels[node]), len("yes, missing") - 2) + 2.5) / 2
        outline = np.array([[-half, half]])
        if children := wording.children(node):
            left, right = (outlines.pop(child) for child in children)
            shared = min(len(left), len(right))
            step = (left[:shared, 1] - right[:shared, 0]).max() / 2
            offsets[children[0]], offsets[children[1]] = -step, step
            both = np.column_stack([left[:shared, 0] - step, right[:shared, 1] + step])
            outline = np.vstack([outline, both, left[shared:] - step, right[shared:] + step])
        outlines[node] = outline
    across = {0: -outlines[0].min()}
    for node in nodes[1:]:
        across[node] = across[wording.tree.parent[node]] + offsets[node]
    return across, float(np.ptp(outlines[0]))


def _colours(model: FittedModel, nodes: list[int]) -> np.ndarray:
    """Colour the boxes: white for a test, and an end deeper for a purer class or a higher number."""
    codes, tops = (array[nodes, 0] for array in model.structure().likeliest)
    if model.task.classes:
        hues, strengths = class_colours(codes), tops**2
    else:
        hues, strengths = (class_colours([0]), 0.15 + 0.85 * (tops - tops.min()) / (np.ptp(tops) or 1))
    is_end = ~np.isin(nodes, model.structure().parent[nodes])
    return 1 - 0.55 * (strengths * is_end)[:, None] * (1 - hues)


def pruning(model: Any, *, ax: Any = None) -> Any:
    """Training and validation error against the number of leaves, with a band of one standard error.

    Parameters
    ----------
    model : a fitted PrunedTreeClassifier or PrunedTreeRegressor
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(model, SingleTree) or "rule" not in model.get_params():
        raise TypeError(
            f"plot.pruning needs a PrunedTreeClassifier or PrunedTreeRegressor; got {type(model).__name__}."
        )
    fitted = fitted_model(model)
    assert fitted.pruning is not None
    results = fitted.pruning.cv_results
    leaves, mean, stderr = results["n_leaves"], results["mean_error"], results["stderr"]
    ax = get_axes(ax)
    (line,) = ax.plot(leaves, mean, ".-" if len(leaves) <= 60 else "-", label="validation")
    ax.fill_between(leaves, mean - stderr, mean + stderr, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.plot(leaves, results["train_error"], label="training")
    chosen = len(fitted.trees[0].rows)
    ax.axvline(chosen, color="0.3", linestyle=":", label=f"chosen: {counted(chosen, 'leaf', 'leaves')}")
    if leaves[0] > 20:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
    else:
        ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="leaves", ylabel=by_number(fitted.trees[0].criterion).loss_name)
    ax.legend(framealpha=0.9, edgecolor="none")
    return ax
