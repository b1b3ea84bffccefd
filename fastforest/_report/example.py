"""One prediction, explained. Its row is made up of typical values, so that no real one is given away."""

import math

import numpy as np

from fastforest._estimators.any_model import Subject
from fastforest._fit.ranking import bands
from fastforest._intake import Schema
from fastforest._intake.levels import UNSEEN
from fastforest._model.markup import Html, bar, joined, note, table, tag
from fastforest._model.wording import exact, rounded, shortened, spelled
from fastforest._report.discretion import FEWEST_ROWS
from fastforest._report.reading import Data

_COLUMNS = 5  # Each one more doubles the predictions that exact Shapley values take.
_SAMPLE, _BACKGROUND = 2000, 200
_FEWEST_ALIKE = 20  # Rows that the made-up one is typical of.
_DAY = 86_400


def describe_example(model: Subject, data: Data | None, ranked: list[int], ids: set[int]) -> Html:
    """Explain a row by the first of the `ranked` columns, of which none holds IDs."""
    if data is None:
        return note("Give a table to see one.")
    sample = data.sample(_SAMPLE)
    if len(sample.matrix) < _FEWEST_ALIKE:
        return note(f"It takes a table of {_FEWEST_ALIKE} rows to make up one that is nobody's own.")
    cells = model.scored_cells(sample.matrix)
    telling = [cell for cell in model.task.telling_cells() if cell < model.task.cell_starts[1]]
    cell = max(telling, key=lambda each: cells[:, each].mean())
    highest = np.argsort(-cells[:, cell], kind="stable")[: max(len(cells) // 10, _FEWEST_ALIKE)]
    row = typical_row(model.schema, sample.matrix[highest], sample.matrix, ids)
    if _is_in_small_leaf(model, row):
        return note(f"None is shown: its leaf has under {FEWEST_ROWS} rows, and would give them away.")
    if 0 < _count_twins(data.matrix, row) < FEWEST_ROWS:
        return note("None is shown: the typical row is by chance a real one, and would give it away.")
    columns = ranked[:_COLUMNS]
    base, parts = shapley_parts(model, row, columns, sample.sample(_BACKGROUND), cell)
    show = "{:.1%}".format if model.task.classes else rounded
    lines = [
        (model.schema.label(column), _value(model.schema, column, row[column]), part)
        for column, part in zip(columns, parts, strict=False)
    ]
    lines.sort(key=lambda line: -abs(line[2]))
    lines += [("all others", "", parts[-1])] * (len(columns) < len(row))
    longest = np.abs(parts).max()
    rows = [
        [name, value, "+" * int(part > 0) + show(part), bar(part, longest)] for name, value, part in lines
    ]
    names = model.task.cell_names()
    quantity = model.task.cell_meaning + (f" of {names[cell]}" if names else "")
    prediction = tag("strong", show(base + parts.sum()))
    return joined(
        [
            tag("p", f"This row's {quantity} is ", prediction, f", where the average is {show(base)}."),
            _describe_times(model, row),
            table(["column", "value", "adds", ""], rows, "bars"),
            note(
                f"The row is made up. It is typical of the {len(highest):,} rows with the highest",
                f"{quantity}, out of {len(cells):,}. The parts are Shapley values.",
            ),
        ]
    )


def _describe_times(model: Subject, row: np.ndarray) -> Html:
    if not model.task.has_curves:
        return Html()
    curves = model.curves("report")
    horizon, median = curves.task.horizons[-1], curves.quantile(row[None], 0.5)[0]
    # A median is some row's own time, so it is rounded.
    told = f"is about {rounded(median, 2)}" if np.isfinite(median) else "is past the last event of training"
    mean = rounded(curves.area(row[None], horizon)[0], 3)
    return tag(
        "p", f"Its median time {told}. Its mean time without the event, up to {exact(horizon)}, is {mean}."
    )


def typical_row(schema: Schema, alike: np.ndarray, sample: np.ndarray, ids: set[int]) -> np.ndarray:
    """Return the commonest levels and rounded medians of some rows. A rare level or an ID is unseen."""
    row = np.empty(schema.n_columns)
    for column, values in enumerate(alike.T.astype(np.float64)):
        known = values[np.isfinite(values)]
        if 2 * len(known) < len(values):
            row[column] = np.nan
        elif column in schema.levels:
            codes, counts = np.unique(known, return_counts=True)
            is_common = column not in ids and counts.max() >= FEWEST_ROWS
            row[column] = (
                codes[counts.argmax()] if is_common else np.nan if column in schema.ordered else UNSEEN
            )
        else:
            median = np.quantile(known, 0.5, method="lower")
            row[column] = _blurred(float(median), sample[:, column], schema.kind(column) == "datetime")
    return row


def _blurred(value: float, values: np.ndarray, is_date: bool) -> float:
    """Round a value to about a tenth of its column's spread, unless many rows have it."""
    spread = float(np.ptp(np.quantile(values[np.isfinite(values)], [0.1, 0.9], method="lower")))
    if not 0 < spread < np.inf or np.count_nonzero(values == value) >= _FEWEST_ALIKE:
        return value
    if is_date and spread > 10 * _DAY:
        return round(value / _DAY) * _DAY
    return round(value, 1 - math.floor(math.log10(spread)))


def _count_twins(matrix: np.ndarray, row: np.ndarray) -> int:
    """Count the rows that equal this one. A table of few patterns may well have it."""
    row = row.astype(matrix.dtype)
    same = ((matrix[band] == row) | (np.isnan(matrix[band]) & np.isnan(row)) for band in bands(len(matrix)))
    return sum(int(cells.all(axis=1).sum()) for cells in same)


def _is_in_small_leaf(model: Subject, row: np.ndarray) -> bool:
    if (fitted := model.fitted) is None or len(fitted.trees) > 1:
        return False
    return bool(fitted.structure().n_node_samples[fitted.leaves(row[None])[0, 0]] < FEWEST_ROWS)


def shapley_parts(
    model: Subject, row: np.ndarray, columns: list[int], background: Data, cell: int
) -> tuple[float, np.ndarray]:
    """Return the background's mean prediction, and the Shapley value of each column and of the rest as one.

    A set of columns is worth the mean prediction when the background is given the row's values in them.
    """
    n_players = len(columns) + 1
    players = np.full(len(row), len(columns))
    players[columns] = range(len(columns))
    sets = np.arange(2**n_players)
    worths = np.empty(len(sets))
    for known in sets:
        mixed = np.where(known >> players & 1, row, background.matrix)
        worths[known] = np.average(model.scored_cells(mixed)[:, cell], weights=background.weights)
    chances = np.array([1 / (n_players * math.comb(n_players - 1, size)) for size in range(n_players)])
    parts = np.empty(n_players)
    for player in range(n_players):
        without = sets[sets >> player & 1 == 0]
        parts[player] = chances[np.bitwise_count(without)] @ (worths[without | 1 << player] - worths[without])
    return float(worths[0]), parts


def _value(schema: Schema, column: int, value: float) -> str:
    kind = schema.kind(column)
    if np.isnan(value):
        return "missing"
    if column in schema.levels:
        return (
            "another level"
            if value < 0
            else shortened(spelled(schema.levels[column].item(int(value)), kind), 30)
        )
    if kind == "boolean":
        return str(bool(value))
    if kind != "number":
        return spelled(float(value), kind)
    return rounded(value) if abs(value) >= 1e4 else f"{value:.6g}"  # A year has no comma.
