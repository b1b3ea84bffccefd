"""Pictures of partial dependence: curves for one column, and a map for two."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastforest._model.wording import exact, rounded, shortened
from fastforest._plumbing.checks import check_count
from fastforest.plot._axes import PLAIN, get_axes, plain_legend

if TYPE_CHECKING:
    from fastforest.inspection import PartialDependence

MOST_OUTPUTS, _MOST_TICKS, _LONGEST_NAME = 5, 8, 18
_GAP_DISTANCE = 0.12  # From a curve's end to the point for missing values, as a share of its width.


def partial_dependence(
    result: "PartialDependence", *, output: Any = None, max_curves: int = 100, ax: Any = None
) -> Any:
    """The mean prediction against one column, with any rows' own curves; or a map of it for two columns.

    Parameters
    ----------
    result : PartialDependence
        From `inspection.partial_dependence`. Its `kind` says which curves are drawn.
    output : one of `result.output_names` or its index, or a list of those, optional
        By default the five highest outputs are drawn. A map shows one, so with several it needs this.
    max_curves : int, default=100
        The most rows whose own curves are drawn, evenly spaced through X.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from fastforest.inspection import PartialDependence

    if not isinstance(result, PartialDependence):
        raise TypeError(
            "plot.partial_dependence takes the result of inspection.partial_dependence(model, X, features)."
        )
    check_count(max_curves, "max_curves", 1)
    outputs = (
        highest_outputs(result.average) if output is None else _read_outputs(output, result.output_names)
    )
    if len(result.grid_values) == 1:
        return _draw_curves(get_axes(ax), result, outputs, max_curves)
    if len(outputs) > 1:
        raise ValueError(
            f"A map of two columns shows one output. Pass as output one of {result.output_names[:8]}."
        )
    return _draw_map(get_axes(ax), result, outputs[0])


def highest_outputs(average: np.ndarray) -> list[int]:
    heights = average.reshape(len(average), -1).mean(axis=1)
    return sorted(np.argsort(-heights, kind="stable")[:MOST_OUTPUTS].tolist())


def _read_outputs(output: Any, names: list[str]) -> list[int]:
    listed = output if isinstance(output, list) and output else [output]
    for item in listed:
        if isinstance(item, bool) or item not in (*names, *range(len(names))):
            raise ValueError(f"output must be one of {names[:8]} or its index; got {item!r}.")
    return [names.index(item) if isinstance(item, str) else int(item) for item in listed]


def _draw_curves(ax: Any, result: "PartialDependence", outputs: list[int], max_curves: int) -> Any:
    grid, is_categorical = result.grid_values[0], result.is_categorical[0]
    draw = _level_drawer(ax, grid) if is_categorical else _number_drawer(ax, grid)
    means = []
    for output in outputs:
        means.append(draw(result.average[output], zorder=3, visible=result.kind != "individual"))
        if result.individual is not None:
            curves, color = result.individual[output], means[-1].get_color()
            for row in np.unique(np.linspace(0, len(curves) - 1, max_curves).round().astype(int)):
                draw(curves[row], color=color, alpha=0.25, linewidth=0.6, markersize=2)
    column_axis, value_axis = (ax.yaxis, ax.xaxis) if is_categorical else (ax.xaxis, ax.yaxis)
    unit = " (seconds)" if grid.dtype.kind == "m" else ""
    column_axis.set_label_text(shortened(result.feature_names[0], 2 * _LONGEST_NAME) + unit, **PLAIN)
    value_axis.set_label_text(_quantity(result, outputs), **PLAIN)
    if len(outputs) > 1:
        names = [shortened(result.output_names[output], _LONGEST_NAME) for output in outputs]
        handles = [ax.plot([], [], color=mean.get_color())[0] for mean in means]
        plain_legend(ax, handles, names, fontsize="small", framealpha=0.6)
    return ax


def _level_drawer(ax: Any, grid: np.ndarray) -> Any:
    """Lists the levels down the side. Returns a function that draws one curve, as dots."""
    ax.set_yticks(range(len(grid)), _words(grid), **PLAIN)
    ax.set_ylim(len(grid) - 0.5, -0.5)
    ax.grid(axis="y", color="0.9")
    ax.locator_params(axis="x", nbins=4)
    return lambda curve, **style: ax.plot(curve, range(len(grid)), "o", **style)[0]


def _number_drawer(ax: Any, grid: np.ndarray) -> Any:
    """Return a function that draws one curve. The point for missing values stands apart, to the right."""
    numbers = grid / np.timedelta64(1, "s") if grid.dtype.kind == "m" else grid
    is_gap = np.isnan(numbers)
    order = np.argsort(numbers)[: np.count_nonzero(~is_gap)]
    known = numbers[order]
    if grid.dtype.kind == "M":
        ax.tick_params(axis="x", labelrotation=30)
    else:
        ax.locator_params(axis="x", nbins=5)
    gap_places = known[:0]
    if is_gap.any():
        if not len(known):
            return _level_drawer(ax, grid)
        width = (known[-1] - known[0]) or 10
        gap_places = known[-1:] + _GAP_DISTANCE * width
        ax.axvline(known[-1] + _GAP_DISTANCE / 2 * width, color="0.7", linewidth=0.8, linestyle=":")
        ax.text(gap_places[0], 1.01, "missing", transform=ax.get_xaxis_transform(), ha="center", size="small")

    def draw(curve: np.ndarray, **style: Any) -> Any:
        (line,) = ax.plot(known, curve[order], ".-", **style)
        if len(gap_places):
            ax.plot(gap_places, curve[is_gap][:1], "o", **style | {"color": line.get_color()})
        return line

    return draw


def _draw_map(ax: Any, result: "PartialDependence", output: int) -> Any:
    """Draw a tile for each point, so that levels, missing values and skewed numbers all get room."""
    tiles = ax.imshow(result.average[output].T, origin="lower", aspect="auto", interpolation="nearest")
    bar = ax.figure.colorbar(tiles, ax=ax)
    bar.set_label(_quantity(result, [output]), **PLAIN)
    for place, axis in enumerate((ax.xaxis, ax.yaxis)):
        grid = result.grid_values[place]
        n_ticks = len(grid) if result.is_categorical[place] else _MOST_TICKS
        ticks = np.unique(np.linspace(0, len(grid) - 1, n_ticks).round().astype(int))
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if axis is ax.xaxis else {}
        axis.set_ticks(ticks, _words(grid[ticks]), **PLAIN | slant)
        axis.set_label_text(shortened(result.feature_names[place], 2 * _LONGEST_NAME), **PLAIN)
    return ax


def _quantity(result: "PartialDependence", outputs: list[int]) -> str:
    name = result.output_names[outputs[0]]
    if len(outputs) > 1 or name == result.quantity:
        return result.quantity
    if result.quantity == "survival":  # Its outputs' names say the time.
        return name
    return f"{result.quantity} of {shortened(name, _LONGEST_NAME)}"


def _words(grid: np.ndarray) -> list[str]:
    def word(value: Any) -> str:
        if value is None or value != value:
            return "missing"
        if isinstance(value, np.datetime64):
            return str(np.datetime_as_string(value, unit="auto"))
        if isinstance(value, np.timedelta64):
            return f"{rounded(value / np.timedelta64(1, 's'))} s"
        if isinstance(value, float):
            return exact(value) if grid.dtype == object else rounded(value)
        return str(value)

    return [shortened(word(value), _LONGEST_NAME) for value in grid]
