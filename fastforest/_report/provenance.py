"""Whether a model has seen a table's rows, which decides what its errors there are worth."""

from typing import NamedTuple

import numpy as np

from fastforest._fit.training import Training
from fastforest._report.reading import Data
from fastforest._workflow.subject import Subject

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


def trace(model: Subject, data: Data, is_declared_new: bool) -> Provenance:
    training = _fingerprinted(model, data)
    if training is None and not _bears_marks_of_training(model, data):
        return Provenance(HELD_OUT if is_declared_new else UNVERIFIED, None)
    if is_declared_new:
        raise ValueError(f"--held-out is wrong: {data.name} is the table that the model was fitted on.")
    has_bags = model.fitted is not None and model.fitted.bags is not None
    return Provenance(TRAINING, training if data.y is not None and has_bags else None)


def _fingerprinted(model: Subject, data: Data) -> Training | None:
    """The table, if it is a forest's own in the same order."""
    forest = model.fitted
    if forest is None or (fitted := forest.fingerprint) is None or fitted["rows"] != len(data.matrix):
        return None
    y = np.zeros((len(data.matrix), 1)) if data.y is None else data.y
    weights = data.weights
    if weights is None and forest.out_of_bag is not None:
        weights = forest.out_of_bag.weights
    training = Training(model.schema, data.matrix, y, model.task, weights)
    found = training.fingerprint(forest.n_jobs)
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


def _bears_marks_of_training(model: Subject, data: Data) -> bool:
    """Marks that the training rows leave in any order, and that other rows almost never do."""
    if model.fitted is not None:  # A tree that was grown on all of them counted each leaf's.
        first = model.fitted.member(0)
        rows = data.matrix if data.weights is None else data.matrix[data.weights > 0]
        if len(rows) != first.trees[0].rows.sum():
            return False
        return np.array_equal(np.unique(first.leaves(rows), return_counts=True)[1], first.trees[0].rows)
    if data.y is None or not model.estimator.fit_intercept:
        return False
    residuals = data.y - model.predict_cells(data.matrix)  # A free intercept makes them sum to 0.
    return bool(
        (abs(np.average(residuals, axis=0, weights=data.weights)) < 1e-9 * residuals.std(axis=0)).all()
    )
