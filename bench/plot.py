"""The chart of a comparison: each engine's speed as a multiple of scikit-learn's."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from fastforest.bench.comparison import MEAN
from fastforest.bench.engines import BASELINE, OURS
from fastforest.bench.measure import geometric_mean, ratio
from fastforest.bench.report import Report, Row

_OUR_COLOUR, _BASELINE_COLOUR, _INK = "#0b7a55", "#4d4d4d", "#333333"
_PEER_COLOURS = (
    "#7ea6d6",
    "#e6b566",
    "#c79ac0",
    "#b7cde8",
    "#d98f80",
    "#a8b88a",
    "#a39382",
    "#8fc7c2",
    "#d4c9bd",
)
_PANELS = {"fit_seconds": "Fit", "predict_seconds": "Batch predict"}
_GROUP_WIDTH = 0.8


def save(report: Report, path: Path) -> None:
    draw(report).savefig(path, dpi=150)


def draw(report: Report) -> Figure:
    rows = report.sections[0].rows
    tables = list(dict.fromkeys(row["table"] for row in rows))
    groups = [*tables, MEAN] if len(tables) > 1 else tables
    styles = _styles(rows)
    starred = {(engine, tables.index(table)) for engine, table in _unlike(rows)}
    figure = Figure(
        figsize=(max(8, 1.35 * len(groups)), 6.6), layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.12)
    )
    for axes, (key, title) in zip(figure.subplots(len(_PANELS)), _PANELS.items(), strict=True):
        _draw_bars(axes, speeds(rows, key, tables), styles, starred)
        axes.set_title(f"{title}: times as fast as scikit-learn", loc="left", fontweight="bold", color=_INK)
        axes.set_xticks(range(len(groups)), groups, parse_math=False)
        if MEAN in groups:
            axes.axvspan(len(tables) - 0.5, len(tables) + 0.5, color="#f2f2f2", zorder=0)
        axes.set_xlim(-0.5, max(1, len(groups)) - 0.5)
    handles = [Patch(**style) for style in styles.values()]
    figure.legend(handles=handles, loc="outside upper left", ncols=5, frameon=False)
    caption = f"{report.settings.model}, same trees and cores. {report.describe_hardware()}"
    if starred:
        caption += "\n* The peer grows other trees on this table, which is left out of its mean."
    figure.supxlabel(caption, fontsize=8, color="#666666")
    return figure


def speeds(rows: list[Row], key: str, tables: list[str]) -> dict[str, list[float | None]]:
    """For each engine that has any: scikit-learn's time over its own on each table, then their mean."""
    seconds = {(row["engine"], row["table"]): row[key] for row in rows}
    unlike = _unlike(rows)
    found = {}
    for engine in dict.fromkeys(row["engine"] for row in rows):
        each = [ratio(seconds.get((BASELINE.name, table)), seconds.get((engine, table))) for table in tables]
        if any(each):
            alike = [
                speed for speed, table in zip(each, tables, strict=True) if (engine, table) not in unlike
            ]
            found[engine] = [*each, geometric_mean(alike)] if len(tables) > 1 else each
    return found


def _unlike(rows: list[Row]) -> set[tuple[str, str]]:
    return {(row["engine"], row["table"]) for row in rows if row.get("other_trees")}


def _styles(rows: list[Row]) -> dict[str, dict[str, Any]]:
    splits = {row["engine"]: row["splits"] for row in rows}
    peers = [engine for engine in splits if engine not in (OURS.name, BASELINE.name)]
    colours = {peer: _PEER_COLOURS[index % len(_PEER_COLOURS)] for index, peer in enumerate(peers)}
    colours |= {OURS.name: _OUR_COLOUR, BASELINE.name: _BASELINE_COLOUR}
    return {
        engine: {
            "label": f"{engine} ({kind})",
            "facecolor": colours[engine],
            "edgecolor": "white",
            "linewidth": 0.5,
            "hatch": "////" if kind == "binned" else None,
        }
        for engine, kind in splits.items()
    }


def _draw_bars(
    axes: Any,
    speeds: dict[str, list[float | None]],
    styles: dict[str, dict[str, Any]],
    starred: set[tuple[str, int]],
) -> None:
    for place, (engine, values) in enumerate(speeds.items()):
        width = _GROUP_WIDTH / len(speeds)
        offset = (place + 0.5) * width - _GROUP_WIDTH / 2
        known = {group + offset: value for group, value in enumerate(values) if value}
        bars = axes.bar(list(known), list(known.values()), width, zorder=2, **styles[engine])
        if engine == OURS.name:
            axes.bar_label(bars, fmt="{:.1f}x", padding=2, color=_OUR_COLOUR, fontweight="bold")
        stars = ["*" * ((engine, group) in starred) for group, value in enumerate(values) if value]
        axes.bar_label(bars, stars, color=_INK)
    axes.axhline(1, color=_BASELINE_COLOUR, linewidth=0.6, linestyle=":", zorder=1)
    axes.margins(y=0.12)
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.grid(axis="y", color="#e5e5e5", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.tick_params(length=0, colors=_INK)
    axes.spines[["top", "right", "left"]].set_visible(False)
