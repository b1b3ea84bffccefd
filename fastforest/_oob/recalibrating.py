"""Calibrating a forest on new rows, for which every tree is out of bag."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._fit.training import Training
from fastforest._intake import read_numbers, read_weights
from fastforest._intake.targets import code_labels
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag, typical_weight
from fastforest._oob.calibration import FEWEST_TREES
from fastforest._oob.summarising import calibrate
from fastforest._plumbing.warnings import warn

FEWEST_ROWS = 10  # Fewer support no usual coverage, and their summary would be little else than the rows.


def recalibrated(forest: FittedModel, X: Any, y: Any, sample_weight: Any) -> FittedModel:
    """Return the forest with summaries of these rows in place of its calibration."""
    if (n_trees := len(forest.trees)) < FEWEST_TREES:
        raise ValueError(f"recalibrate needs at least {FEWEST_TREES} trees, and this forest has {n_trees}.")
    calibration = calibrate(_record(forest, _read_rows(forest, X, y, sample_weight)), forest.task, n_trees)
    assert calibration is not None
    summary = forest.oob_summary
    if summary is not None and summary.decided is not None and summary.decided.calibrated:
        summary = summary._replace(decided=None)  # It scored the former probabilities.
    return replace(forest, calibration=calibration._replace(is_of_new_rows=True), oob_summary=summary)


def _read_rows(forest: FittedModel, X: Any, y: Any, sample_weight: Any) -> Training:
    matrix, task = forest.read(X), forest.task
    n_rows, owner = matrix.shape[0], forest.usage.owner
    if task.classes:
        labels, targets = code_labels(y, n_rows, owner=owner)
    else:
        labels, targets = [], read_numbers(y, n_rows, owner=owner)
    if targets.shape[1] != task.n_outputs:
        raise ValueError(f"y has {targets.shape[1]} output(s), but this {owner} predicts {task.n_outputs}.")
    weights = read_weights(sample_weight, n_rows)
    counted = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    if len(counted) < FEWEST_ROWS:
        raise ValueError(f"recalibrate needs at least {FEWEST_ROWS} rows of some weight; got {len(counted)}.")
    for output, (given, known) in enumerate(zip(labels, task.classes, strict=True)):
        targets[:, output] = _places(given, known)[targets[:, output]]
        _check_classes(targets[counted, output], known)
    rows = Training(forest.schema, matrix, targets.astype(np.float64), task, weights)
    if (fitted := forest.fingerprint) is not None and fitted["rows"] == n_rows:
        found = rows.fingerprint(forest.n_jobs)
        if (found["X"], found["y"]) == (fitted["X"], fitted["y"]):
            raise ValueError(
                "recalibrate needs rows that the forest never saw, but this is its training table, whose "
                "errors are far too small. To calibrate on it out of bag, call restore_training_rows."
            )
    return rows


def _places(given: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Find each given label's place among the forest's classes."""
    if given.dtype.kind == known.dtype.kind and known.dtype.kind in "mM":
        given, known = (labels.astype(np.result_type(given, known)) for labels in (given, known))
    places = {label: place for place, label in enumerate(known.tolist())}
    if new := [label for label in given.tolist() if label not in places]:
        raise ValueError(
            f"y has the class {new[0]!r}, but the forest knows only classes such as {known[:5].tolist()}. "
            "Convert y, leave those rows out, or fit again."
        )
    return np.array([places[label] for label in given.tolist()])


def _check_classes(codes: np.ndarray, known: np.ndarray) -> None:
    absent = known[np.bincount(codes, minlength=len(known)) == 0].tolist()
    if absent and len(absent) == len(known) - 1:
        raise ValueError(f"recalibrate needs rows of two classes or more, but y has none of {absent[0]!r}.")
    if absent:
        warn(f"y has no row of the classes {absent[:5]}, so their calibrated probabilities will be near 0.")


def _record(forest: FittedModel, rows: Training) -> OutOfBag:
    n_trees = len(forest.trees)
    if forest.task.has_spreads:
        means, spreads, noise, n_trees = forest.predict_spreads(rows.matrix)
    else:
        means, (spreads, noise) = forest.predict_cells(rows.matrix), np.empty((2, rows.n_rows, 0))
    unit_weight = 1.0 if rows.weights is None else typical_weight(rows.weights)
    counts = np.full(rows.n_rows, n_trees)
    return OutOfBag(means, counts, rows.y, rows.weights, spreads, noise, unit_weight, forest.votes_hard)
