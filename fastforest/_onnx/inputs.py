"""From the user's values to the matrix that the trees read."""

import numpy as np

from fastforest._intake import Schema
from fastforest._intake.numbers import first_inexact
from fastforest._onnx.graph import ML, Graph, describe
from fastforest._onnx.trees import FIRST_CODE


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
    parts = ["X"] if "X" in inputs else []
    for place, (column, levels) in enumerate(sorted(schema.levels.items()), len(inputs.get("X", ()))):
        subject, is_text = f"Column {schema.label(column)!r}", schema.kind(column) == "text"
        keys = _text_keys(levels, missing_text, subject) if is_text else _number_keys(levels, subject)
        # An ordered column is compared with thresholds on its own codes, and an undeclared level is missing.
        first, unseen = (0, np.nan) if column in schema.ordered else (FIRST_CODE, FIRST_CODE - 1.0)
        parts.append(
            graph.apply(
                "LabelEncoder",
                graph.columns("text" if is_text else "X", [places[column]]),
                domain=ML,
                keys_tensor=keys,
                values_tensor=np.append(first + np.arange(len(levels)), np.nan),
                default_tensor=np.array([unseen]),
            )
        )
        places[column] = place
    return parts[0] if len(parts) == 1 else graph.apply("Concat", *parts, axis=1), places


def _text_keys(levels: np.ndarray, missing_text: str, subject: str) -> np.ndarray:
    if missing_text in levels.tolist():
        raise ValueError(
            f"{subject} has the level {missing_text!r}, which would also stand for a missing value in the "
            "ONNX model. Pass to_onnx a missing_text that is not a level."
        )
    return np.array([*levels, missing_text], object)


def _number_keys(levels: np.ndarray, subject: str) -> np.ndarray:
    if (index := first_inexact(levels)) is not None:
        raise ValueError(
            f"{subject} has the level {levels[index]}, which a double in an ONNX model cannot hold exactly. "
            "Fit with the column as text."
        )
    return np.append(levels.astype(np.float64), np.nan)
