"""Whether a model has seen a table's rows, which decides what its errors there are worth."""

from typing import Any, NamedTuple

import numpy as np

from fastforest._estimators.base import TreeModel
from fastforest._fit.training import Training
from fastforest._report.models import predict_cells
from fastforest._report.reading import Data

OUT_OF_BAG, TRAINING, HELD_OUT, UNVERIFIED = "out-of-bag", "training", "held-out", "not known to be held-out"
MEANINGS = {
    OUT_OF_BAG: "Each training row is predicted only by the trees that never saw it.",
    TRAINING: "The model was fitted on these rows. Expect larger errors on new ones.",
    HELD_OUT: "Whoever made this report declared that the model saw none of these rows.",
    UNVERIFIED: "The model keeps no list of its training rows. These figures are honest only if it saw none "
    "of this table's; if so, pass --held-out.",
}


class Provenance(NamedTuple):
    basis: str  # Of figures from the whole model on the table.
    bagged: Training | None  # The table, if the model's bags can be laid over it.


def trace(model: Any, data: Data, is_declared_new: bool) -> Provenance:
    training = _fingerprinted(model, data)
    if training is None and not _bears_marks_of_training(model, data):
        return Provenance(HELD_OUT if is_declared_new else UNVERIFIED, None)
    if is_declared_new:
        raise ValueError(f"--held-out is wrong: {data.name} is the table that the model was fitted on.")
    return Provenance(TRAINING, training if data.y is not None and getattr(model, "_bags", None) else None)


def _fingerprinted(model: Any, data: Data) -> Training | None:
    """The table, if it is a forest's own in the same order."""
    fitted = getattr(model, "_fingerprint", None)
    if fitted is None or fitted["rows"] != len(data.matrix):
        return None
    y = np.zeros((len(data.matrix), 1)) if data.y is None else data.y
    kept = getattr(model, "_oob_weights", np.empty(0))
    weights = kept if data.weights is None and len(kept) else data.weights
    training = Training(model._schema, data.matrix, y, model._classes, weights)
    found = training.fingerprint(model.n_jobs)
    if found["X"] != fitted["X"]:
        return None
    if data.y is not None and found["y"] != fitted["y"]:
        raise ValueError(
            f"{data.name} has the forest's training rows, but {data.targets} is not the target that it was "
            "fitted to. Name that with --target."
        )
    if data.weights is not None and found["sample_weight"] != fitted.get("sample_weight"):
        raise ValueError(
            f"{data.name} is the forest's training table, but the fit did not have these weights."
        )
    return training


def _bears_marks_of_training(model: Any, data: Data) -> bool:
    """Marks that the training rows leave in any order, and that other rows almost never do."""
    if isinstance(model, TreeModel):  # A tree that was grown on all of them counted each leaf's.
        first = model._ensemble.with_trees(model._ensemble.trees[:1])
        rows = data.matrix if data.weights is None else data.matrix[data.weights > 0]
        if len(rows) != first.trees[0].rows.sum():
            return False
        return np.array_equal(np.unique(first.leaves(rows, 1), return_counts=True)[1], first.trees[0].rows)
    if data.y is None or not model.fit_intercept:
        return False
    residuals = data.y - predict_cells(model, data.matrix)  # A free intercept makes them sum to 0.
    return bool(
        (abs(np.average(residuals, axis=0, weights=data.weights)) < 1e-9 * residuals.std(axis=0)).all()
    )
