"""From the user's values to the matrix that the trees read."""

import unicodedata

import numpy as np

from fastforest._intake import Schema
from fastforest._intake.levels import UNSEEN, LevelCodes, float_twin
from fastforest._intake.numbers import first_inexact
from fastforest._onnx.graph import ML, Graph, describe
from fastforest._onnx.trees import FIRST_CODE
from fastforest._plumbing.warnings import warn

MATCHING = (
    "The ONNX model matches text as predict does if it is a level as spelled in categories_, or in upper, "
    "lower or title case, with or without spaces around it. ONNX cannot follow predict further: any other "
    "spelling of a level, as in mixed case, is a new level there."
)


def input_columns(schema: Schema) -> dict[str, list[int]]:
    """The table's columns that each input holds, in order. An input with none is left out."""
    inputs: dict[str, list[int]] = {"X": [], "text": []}
    for column in range(schema.n_columns):
        inputs["text" if schema.kind(column) == "text" else "X"].append(column)
    return {name: columns for name, columns in inputs.items() if columns}


def add_inputs(graph: Graph, schema: Schema, missing_text: str) -> tuple[str, np.ndarray]:
    """The matrix, which is "X" and then the codes of each category; and each column's place in it."""
    inputs, places = input_columns(schema), np.empty(schema.n_columns, np.int64)
    for name, columns in inputs.items():
        graph.proto.input.append(describe(name, object if name == "text" else np.float64, len(columns)))
        places[columns] = np.arange(len(columns))
    parts = [_with_missing_numbers(graph, schema, places)] if "X" in inputs else []
    if "text" in inputs:
        trimmed = _trimmed(graph, len(inputs["text"]))
        warn(MATCHING)
    for place, (column, levels) in enumerate(sorted(schema.levels.items()), len(inputs.get("X", ()))):
        subject, known = f"Column {schema.label(column)!r}", schema.level_codes(column)
        if schema.kind(column) == "text":
            # Where padding tells two levels apart, or a level from a missing value, it has to stay.
            is_padding_idle = all(known[level.strip(" ")] == code for level, code in known.items())
            source = trimmed if is_padding_idle and missing_text == missing_text.strip(" ") else "text"
            keys = _text_keys(known, schema.reading.missing, missing_text, subject)
        else:
            source, keys = "X", _number_keys(levels, schema.reading.missing_numbers, subject)
        # An ordered column is compared with thresholds on its own codes, and an undeclared level is missing.
        first, unseen = (0, np.nan) if column in schema.ordered else (FIRST_CODE, FIRST_CODE + float(UNSEEN))
        parts.append(
            graph.apply(
                "LabelEncoder",
                graph.columns(source, [places[column]]),
                domain=ML,
                keys_tensor=keys,
                values_tensor=np.array([*(first + known[key] for key in keys[:-1].tolist()), np.nan]),
                default_tensor=np.array([unseen]),
            )
        )
        places[column] = place
    return parts[0] if len(parts) == 1 else graph.apply("Concat", *parts, axis=1), places


def _with_missing_numbers(graph: Graph, schema: Schema, places: np.ndarray) -> str:
    """The input "X", with NaN for the numbers that meant missing in training."""
    matrix = "X"
    for number in schema.reading.missing_numbers:
        sought = np.full(len(input_columns(schema)["X"]), np.nan)  # NaN equals nothing.
        sought[places[schema.number_columns]] = number
        is_missing = graph.apply("Equal", "X", graph.constant(sought))
        matrix = graph.apply("Where", is_missing, graph.constant(np.nan), matrix)
    return matrix


def _trimmed(graph: Graph, width: int) -> str:
    """The input "text" without spaces around its cells, which is a split into at most one piece."""
    # If every cell were blank there would be no piece at all, so a row of words is added and then removed.
    padded = graph.apply("Concat", "text", graph.constant(np.full((1, width), "x", object)), axis=0)
    pieces = graph.apply("StringSplit", padded, maxsplit=0)
    graph.proto.node[-1].output.append(f"{pieces}_counts")
    cells = graph.apply("Gather", pieces, graph.constant(np.int64(0)), axis=2)
    return graph.apply("Slice", cells, *(graph.constant(np.array([end], np.int64)) for end in (0, -1)))


def _text_keys(known: LevelCodes, missing: tuple[str, ...], missing_text: str, subject: str) -> np.ndarray:
    """The spellings that the model knows. The last means missing."""
    if missing_text in known:
        raise ValueError(
            f"{subject} has the level {missing_text!r}, which would also stand for a missing value in the "
            "ONNX model. Pass to_onnx a missing_text that is not a level."
        )
    keys = dict.fromkeys([*known, "", *missing])
    for bare in (level.strip(" ") for level in known):
        forms = (unicodedata.normalize(form, bare) for form in ("NFC", "NFD"))
        keys |= dict.fromkeys([bare, bare.upper(), bare.lower(), bare.title(), bare.capitalize(), *forms])
    keys.pop(missing_text, None)
    return np.array([*keys, missing_text], object)


def _number_keys(levels: np.ndarray, missing: tuple[float, ...], subject: str) -> np.ndarray:
    """The numbers that the model knows. The last means missing."""
    if (index := first_inexact(levels)) is not None:
        raise ValueError(
            f"{subject} has the level {levels[index]}, which a double in an ONNX model cannot hold exactly. "
            "Fit with the column as text."
        )
    floats = levels.astype(np.float64).tolist()
    return np.array([*dict.fromkeys([*floats, *map(float_twin, floats), *missing]), np.nan])
