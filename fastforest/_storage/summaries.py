"""The state of a forest's calibration and out-of-bag errors, where it has them in place of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._intake import limits
from fastforest._model.fitted import FittedModel
from fastforest._model.summaries import (
    COVERAGES,
    MAP_COEFFICIENTS,
    Calibration,
    DecidedSummary,
    Errors,
    Limits,
    OutOfBagSummary,
    OutputErrors,
    ProbabilityMaps,
)
from fastforest._model.task import Task
from fastforest._storage.checks import array, entry, integer, require


def describe_summaries(forest: FittedModel) -> dict[str, Any]:
    parts = {"calibration": forest.calibration, "out_of_bag_summary": forest.oob_summary}
    return {key: _as_dicts(part) for key, part in parts.items() if part is not None}


def _as_dicts(part: Any) -> Any:
    """Named tuples as dicts, all the way down. So their fields' names are part of the format."""
    if isinstance(part, list):
        return list(map(_as_dicts, part))
    return {k: _as_dicts(v) for k, v in part._asdict().items()} if hasattr(part, "_asdict") else part


def restore_summaries(forest: FittedModel, fitted: dict[str, Any]) -> FittedModel:
    if "calibration" in fitted:
        section = entry(fitted, "calibration", dict)
        is_new = "is_of_new_rows" in section and entry(section, "is_of_new_rows", bool)
        forest = replace(
            forest, calibration=_calibration(section, forest.task)._replace(is_of_new_rows=is_new)
        )
    if "out_of_bag_summary" in fitted:
        section = entry(fitted, "out_of_bag_summary", dict)
        decided = None
        if section.get("decided") is not None:
            own = entry(section, "decided", dict)
            decision = entry(own, "calibrated", bool), entry(own, "threshold", float | None)
            decided = DecidedSummary(*_results(own, forest.task), *decision)
        forest = replace(forest, oob_summary=OutOfBagSummary(*_results(section, forest.task), decided))
    return forest


def _results(section: dict[str, Any], task: Task) -> tuple[float, Errors]:
    return entry(section, "score", float), _errors(entry(section, "errors", dict), task)


def _calibration(section: dict[str, Any], task: Task) -> Calibration:
    common = entry(section, "votes_hard", bool), _limits(entry(section, "limits", dict), task.n_outputs)
    if not task.classes:
        widths = array(section, "widths", "f8", (task.n_outputs, 2, 2, None))
        require(task.has_spreads and widths.size and (widths >= 0).all(), "'widths' is out of range")
        return Calibration(*common, widths)
    return Calibration(
        *common,
        class_limits=_limits(entry(section, "class_limits", dict), task.n_cells),
        maps=_maps(entry(section, "maps", dict), task.n_cells),
        points=_points(section, "points", task.n_cells),
        calibrated_points=_points(section, "calibrated_points", task.n_cells),
    )


def _limits(section: dict[str, Any], n_populations: int) -> Limits:
    scores = array(section, "scores", "f8", (n_populations, len(COVERAGES)))
    require((scores[:, 1:] >= scores[:, :-1]).all(), "the limits' 'scores' do not ascend")
    shares = [array(section, key, "f8", (n_populations,)) for key in ("most", "unscored")]
    require(((np.array(shares) >= 0) & (np.array(shares) < 1.001)).all(), "a limit's share is out of range")
    return Limits(scores, *shares)


def _maps(section: dict[str, Any], n_cells: int) -> ProbabilityMaps:
    coefficients = array(section, "coefficients", "f8", (MAP_COEFFICIENTS, n_cells))
    offset = entry(section, "offset", float)
    require((abs(coefficients) < 1e100).all() and 1e-12 < offset <= 1, "'maps' is out of range")
    return ProbabilityMaps(coefficients, offset, array(section, "is_unscored", "?", (n_cells,)))


def _points(section: dict[str, Any], key: str, n_cells: int) -> list[np.ndarray] | None:
    if (listed := entry(section, key, list | None)) is None:
        return None
    require(len(listed) == n_cells, f"{key!r} does not have an entry for each class")
    points = [array({key: own}, key, "f8", (3, None)) for own in listed]
    require(all(((own >= 0) & (own < np.inf)).all() for own in points), f"{key!r} is out of range")
    return points


def _errors(section: dict[str, Any], task: Task) -> Errors:
    counts = [integer(section, key, 0, limits.MAX_ROWS) for key in ("n_scored", "n_unscored")]
    listed = entry(section, "outputs", list)
    require(len(listed) in (0, task.n_outputs), "'errors' does not have an entry for each output")
    outputs = [_output_errors(task, *pair) for pair in zip(listed, np.diff(task.cell_starts), strict=False)]
    return Errors(counts[0], counts[1], entry(section, "is_weighted", bool), outputs)


def _output_errors(task: Task, section: Any, n_classes: int) -> OutputErrors:
    figures, tables = entry(section, "figures", dict), entry(section, "tables", dict)
    require(tables.keys() <= task.error_tables.keys(), "'errors' has an unknown table")
    tables = {key: array(tables, key, "f8", (None, len(task.error_tables[key]))) for key in tables}
    if (confusions := tables.get("confusions")) is not None:
        is_count = (confusions >= 0) & (confusions < [n_classes, n_classes, 2**62])
        require(is_count.all(), "'confusions' is out of range")
    return OutputErrors({key: entry(figures, key, float) for key in figures}, tables)
