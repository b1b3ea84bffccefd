"""Whether a model has seen a table's rows, which decides what its errors there are worth."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from fastforest._estimators.any_model import Subject
from fastforest._estimators.seen_rows import are_training_rows
from fastforest._fit.training import Training
from fastforest._intake import read_groups, read_weights
from fastforest._model.bags import WithheldBags
from fastforest._model.fitted import FittedModel
from fastforest._model.task import RowLossTask
from fastforest._oob.rebuilding import with_bags
from fastforest._report.reading import Data

OUT_OF_BAG, TRAINING, HELD_OUT, UNVERIFIED = "out-of-bag", "training", "held-out", "not known to be held-out"
MEANINGS = {
    OUT_OF_BAG: "Each training row is predicted only by the trees that never saw it.",
    TRAINING: "The model was fitted on these rows. Expect larger errors on new ones.",
    HELD_OUT: "Whoever made this report declared that the model saw none of these rows.",
    UNVERIFIED: "The model keeps no list of its training rows. These figures are honest only if it saw none "
    "of this table's; if so, pass {option}.",
}
_PRESUMED = (
    "These look like the training rows, though new rows could look the same to this model. "
    "If it saw none of them, pass {option}."
)
_COINCIDENCE, _ROUNDING, _FEW_VALUES = 1e-6, 1e-9, 20


class Marks(Enum):
    """The marks that the training rows leave, whatever their order."""

    ABSENT = auto()
    WEAK = auto()  # New rows could leave them by chance.
    CONCLUSIVE = auto()


class Bagged(NamedTuple):
    """A forest with all that its file withheld, and its training table."""

    forest: FittedModel
    training: Training


class Provenance(NamedTuple):
    basis: str  # Of figures from the whole model on the table.
    bagged: Bagged | None  # If the model's bags can be laid over the table.
    option: str  # By which its maker declares a table held out.
    is_presumed: bool = False

    @property
    def meaning(self) -> str:
        return (_PRESUMED if self.is_presumed else MEANINGS[self.basis]).format(option=self.option)


def trace(model: Subject, data: Data, is_declared_new: bool, option: str) -> Provenance:
    own = _fingerprinted(model, data, option)
    marks = _marks_of_training(model, data) if own is None else Marks.CONCLUSIVE
    if is_declared_new:
        if marks is Marks.CONCLUSIVE:
            raise ValueError(f"{option} is wrong: {data.name} is the table that the model was fitted on.")
        return Provenance(HELD_OUT, None, option)
    if marks is Marks.ABSENT:
        return Provenance(UNVERIFIED, None, option)
    bagged = None if own is None or data.y is None else _with_bags(model, own, data)
    return Provenance(TRAINING, bagged, option, marks is Marks.WEAK)


def _with_bags(model: Subject, own: Bagged, data: Data) -> Bagged | None:
    """The forest with its fit's weights and groups, from the model or the table. None if they are lost."""
    forest, training = own
    if forest.bags is None or (fitted := forest.fingerprint) is None:
        return None
    if training.weights is None and "sample_weight" in fitted:
        if forest.out_of_bag is not None:
            weights: Iterable[Any] = [forest.out_of_bag.weights]
        else:
            weights = _readings(model, data, lambda column: read_weights(column, len(column)))
        found = _matching(fitted, "sample_weight", (replace(training, weights=each) for each in weights))
        if found is None:
            return None
        training = found
    if isinstance(forest.bags, WithheldBags) and "groups" in fitted:
        groups = _readings(model, data, lambda column: read_groups(column, len(column))[0])
        if (
            found := _matching(fitted, "groups", (replace(training, groups=each) for each in groups))
        ) is None:
            return None
        training = found
    return Bagged(with_bags(forest, training), training)


def _readings(model: Subject, data: Data, read: Callable[[Any], Any]) -> Iterator[Any]:
    """What `read` makes of each column that it does not refuse."""
    for column in data.origin.spare_columns(model):
        with suppress(ValueError, TypeError):
            yield read(column)


def _matching(fitted: dict[str, int], name: str, candidates: Iterable[Training]) -> Training | None:
    """The first with the checksum that the fit had for one of its arguments."""
    return next((each for each in candidates if each.fingerprint(1).get(name) == fitted[name]), None)


def _fingerprinted(model: Subject, data: Data, option: str) -> Bagged | None:
    """The forest and the table, if that is its own in the same order."""
    forest, matrix = model.fitted, data.matrix
    if forest is None or (fitted := forest.fingerprint) is None or fitted["rows"] != len(matrix):
        return None
    if forest.schema.withheld:  # The checksum is of the codes among all the levels.
        forest, matrix = data.origin.with_withheld_levels(model, forest)
    y = np.zeros((len(matrix), 1)) if data.y is None else data.y
    training = Training(forest.schema, matrix, y, model.task, data.weights)
    found = training.fingerprint(forest.n_jobs)
    if found["X"] != fitted["X"]:
        return None
    if data.y is not None and found["y"] != fitted["y"]:
        raise ValueError(
            f"{data.name} has the forest's training rows, but {data.targets} is not the target that it was "
            "fitted to." + " Name that with --target." * option.startswith("--")
        )
    if data.weights is not None and found["sample_weight"] != fitted.get("sample_weight"):
        raise ValueError(
            f"{data.name} is the forest's training table, but the fit did not have these weights."
        )
    return Bagged(forest, training)


def _marks_of_training(model: Subject, data: Data) -> Marks:
    marks = Marks.ABSENT if model.fitted is None else _marks_in_leaves(model.fitted.member(0), data)
    if marks is Marks.ABSENT and model.task.has_horizons and data.y is not None:
        return Marks.WEAK if are_training_rows(model, data.y) else Marks.ABSENT
    if model.fitted is not None:
        return marks
    if data.y is None or not model.estimator.fit_intercept:
        return Marks.ABSENT
    residuals = data.y - model.predict_cells(data.matrix)  # A free intercept makes them sum to 0.
    means = np.average(residuals, axis=0, weights=data.weights)
    if not (abs(means) < _ROUNDING * residuals.std(axis=0)).all():
        return Marks.ABSENT
    return Marks.CONCLUSIVE if _are_varied(residuals) else Marks.WEAK


def _marks_in_leaves(model: FittedModel, data: Data) -> Marks:
    """The marks in a tree that was grown on all the rows, and so counted the rows of each leaf."""
    (tree,) = model.trees
    rows = data.matrix if data.weights is None else data.matrix[data.weights > 0]
    counts = tree.rows.astype(np.int64)
    if len(rows) != counts.sum():
        return Marks.ABSENT
    if not np.array_equal(np.unique(model.leaves(rows), return_counts=True)[1], counts):
        return Marks.ABSENT
    # The multinomial chance that as many new rows fall in the same way. With one leaf, they always do.
    log_chance = gammaln(len(rows) + 1) + (counts * np.log(counts / len(rows)) - gammaln(counts + 1)).sum()
    is_conclusive = log_chance < np.log(_COINCIDENCE) or _leaves_the_impurity(model, data)
    return Marks.CONCLUSIVE if is_conclusive else Marks.WEAK


def _leaves_the_impurity(model: FittedModel, data: Data) -> bool:
    """Whether the rows' error is the impurity that the tree's leaves recorded."""
    (tree,) = model.trees
    if data.y is None or not (model.task.stores_impurities and isinstance(model.task, RowLossTask)):
        return False
    losses = model.task.row_losses(model.predict_cells(data.matrix), data.y)
    impurity = np.average(tree.impurities, weights=tree.weights.astype(np.float64))
    error = np.average(losses, weights=data.weights)
    return _are_varied(losses) and bool(abs(error - impurity) < _ROUNDING * impurity)


def _are_varied(numbers: np.ndarray) -> bool:
    """Whether the numbers vary enough to tell: a few have one mean by chance, or in a stratified split."""
    return len(np.unique(numbers)) > min(_FEW_VALUES, len(numbers) / 2)
