"""All that a fit of trees leaves behind, as one value that never changes.

An estimator gets it from `assign_model`, in one step. Whatever uses the estimator calls `fitted_model` once
and works from the result, so a fit in another thread cannot give it parts of two models.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastforest._intake import Matrix, Schema, read_table
from fastforest._model.bags import Bags, WithheldBags
from fastforest._model.ensemble import Ensemble
from fastforest._model.nodes.structure import Structure
from fastforest._model.out_of_bag import OutOfBag
from fastforest._model.spread import add_moments, empty_moments, summarise_moments
from fastforest._model.summaries import Calibration, OutOfBagSummary
from fastforest._model.task import Task
from fastforest._model.tree import Tree
from fastforest._plumbing.checks import check_flag

_CELLS_AT_ONCE = 1 << 22
ATTRIBUTE = "_model"  # In which an estimator holds it.
Fingerprint = dict[str, int]  # The number of "rows", and a checksum of each argument of `fit`.


class Pruning(NamedTuple):
    """How far a tree chose to be pruned, and the errors by which it chose."""

    ccp_alpha: float
    cv_results: dict[str, np.ndarray]

    def chosen(self, name: str) -> float:
        """The entry of `cv_results` for the subtree that was kept."""
        return float(self.cv_results[name][(self.cv_results["ccp_alpha"] == self.ccp_alpha).argmax()])


class Shaping(NamedTuple):
    """What went into the leaves besides the training set, as the parameters stood at the fit."""

    class_weight: Any = None
    is_monotonic: bool = False
    sampling: Any = None  # With the next, what bags are planned again from where a file withheld them.
    max_samples: Any = None
    honest_fraction: float | None = None  # None unless the trees are honest.

    @classmethod
    def of(cls, estimator: Any) -> "Shaping":
        directions = estimator.monotonic_cst
        if isinstance(directions, Mapping):
            directions = list(directions.values())
        is_monotonic = directions is not None and bool(np.any(np.asarray(directions, object) != 0))
        names = "class_weight", "sampling", "max_samples"
        own = {name: copy.deepcopy(getattr(estimator, name, None)) for name in names}
        fraction = estimator.honest_fraction if getattr(estimator, "honest", False) else None
        return cls(is_monotonic=is_monotonic, honest_fraction=fraction, **own)


class Usage(NamedTuple):
    """What an estimator decides anew at each call: `set_params` changes it with no refit."""

    owner: str = "model"  # The estimator's name in messages.
    voting: Any = "soft"
    n_jobs: int | None = 1
    calibrated: Any = False
    threshold: Any = None

    @classmethod
    def of(cls, estimator: Any) -> "Usage":
        return cls(
            type(estimator).__name__,
            getattr(estimator, "voting", "soft"),
            getattr(estimator, "n_jobs", 1),
            getattr(estimator, "calibrated", False),
            getattr(estimator, "threshold", None),
        )

    def deciding(self, task: Task) -> Task:
        """Return the task with the threshold, which is checked here as it may have been set since the fit."""
        if (threshold := self.threshold) is None:
            return task
        subject = f"The 'threshold' parameter of {self.owner}"
        if not isinstance(threshold, Real) or isinstance(threshold, bool) or not 0 <= float(threshold) <= 1:
            raise ValueError(f"{subject} is {threshold!r}. It may be: a number from 0 to 1; None.")
        if task.n_outputs > 1 or task.n_cells != 2:
            found = f"{task.n_outputs} outputs" if task.n_outputs > 1 else f"{task.n_cells} class(es)"
            raise ValueError(f"{subject} needs one output of two classes, but y has {found}.")
        return task.with_threshold(float(threshold))


@dataclass(frozen=True, eq=False)
class FittedModel:
    schema: Schema
    ensemble: Ensemble
    max_features: int
    shaping: Shaping
    is_forest: bool = False
    # A forest has no fingerprint if its trees did not all see one table, in bags drawn one way.
    fingerprint: Fingerprint | None = None
    bags: Bags | None = None
    out_of_bag: OutOfBag | None = None
    pruning: Pruning | None = None
    usage: Usage = field(default_factory=Usage)
    # A file has these in place of `out_of_bag`. A calibration that is here overrules that of the rows.
    calibration: Calibration | None = None
    oob_summary: OutOfBagSummary | None = None

    @property
    def task(self) -> Task:
        return self.ensemble.task

    @property
    def trees(self) -> tuple[Tree, ...]:
        return self.ensemble.trees

    @property
    def n_jobs(self) -> int | None:
        return self.usage.n_jobs

    @property
    def votes_hard(self) -> bool:
        owner, voting = self.usage.owner, self.usage.voting
        if voting not in ("soft", "hard"):  # It may have been set since the fit.
            raise ValueError(f"The 'voting' parameter of {owner} is {voting!r}. It may be: 'soft', 'hard'.")
        return voting == "hard"

    @property
    def is_calibrated(self) -> bool:
        """Whether it answers with calibrated probabilities. `predict_cells` never does."""
        return check_flag(self.usage.calibrated, "calibrated")

    @property
    def deciding_task(self) -> Task:
        """The task that turns its probabilities into classes."""
        return self.usage.deciding(self.task)

    @property
    def has_decision(self) -> bool:
        """Whether a calibration or a threshold stands between its trees and its answers."""
        return self.is_calibrated or self.usage.threshold is not None

    @property
    def lacks_rows(self) -> bool:
        """Whether it came from a file that left out what it knew of each training row."""
        return self.oob_summary is not None or isinstance(self.bags, WithheldBags)

    def attributes(self) -> dict[str, Any]:
        """The public attributes of an estimator that holds this model."""
        found = {"n_features_in_": self.schema.n_columns, "max_features_": self.max_features}
        shown: dict[str, Any] = found | self.task.attributes()
        if self.schema.names is not None:
            shown["feature_names_in_"] = np.array(self.schema.names, dtype=object)
        if self.is_forest:
            shown["n_estimators_"] = len(self.trees)
        if self.out_of_bag is not None:
            shown |= self.task.out_of_bag_attributes(self.out_of_bag.means)
            shown["oob_score_"] = self.out_of_bag.score
        elif self.oob_summary is not None:
            shown["oob_score_"] = self.oob_summary.score
        if self.pruning is not None:
            shown |= {"ccp_alpha_": self.pruning.ccp_alpha, "cv_results_": self.pruning.cv_results}
        return shown

    def read(self, X: Any) -> Matrix:
        """A user's table, checked against the columns of training."""
        return read_table(X, self.schema, owner=self.usage.owner, n_jobs=self.n_jobs)

    def predict_cells(self, X: Matrix) -> np.ndarray:
        """Predict rows x cells: each output's mean, or its classes' probabilities."""
        return self.ensemble.mean(X, self.votes_hard, self.n_jobs)

    def predict(self, X: Matrix, adjust: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """Answer from the cells after `adjust`. Cells that outnumber answers are made in small blocks."""
        task, step = self.deciding_task, max(_CELLS_AT_ONCE // self.task.n_cells, 1)
        if X.shape[0] <= step or task.n_cells == task.n_outputs:
            return task.answers(adjust(self.predict_cells(X)))
        by_row = X if isinstance(X, np.ndarray) else X.tocsr()
        parts = (self.predict_cells(by_row[first : first + step]) for first in range(0, X.shape[0], step))
        return task.decode(np.concatenate([task.decide(adjust(cells)) for cells in parts]))

    def predict_spreads(self, X: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """Predict numbers, with the variance among some trees and within their leaves, and their count."""
        moments, n_trees = empty_moments(X.shape[0], self.task.n_outputs), len(self.trees)
        add_moments(self.ensemble, X, moments, self.n_jobs)
        means, spreads, noise = summarise_moments(moments, n_trees)
        return means, spreads, noise, n_trees

    def leaves(self, X: Matrix) -> np.ndarray:
        """Rows x trees: the node that each row ends in."""
        return self.ensemble.leaves(X, self.n_jobs)

    def paths(self, X: Matrix) -> list[sparse.csr_matrix]:
        """For each tree, rows x nodes, with 1 where the row passes through the node."""
        return [self.structure(index)._paths(leaves) for index, leaves in enumerate(self.leaves(X).T)]

    def member(self, index: int) -> "FittedModel":
        """One of the trees as a model of its own, which shares its arrays."""
        ensemble = Ensemble([self.trees[index]], self.task.of_one_tree())
        return FittedModel(self.schema, ensemble, self.max_features, self.shaping)

    def structure(self, index: int = 0) -> Structure:
        """A tree as scikit-learn's arrays. A single tree's are kept; a forest's would take too much room."""
        if self.is_forest:
            return Structure(self.trees[index], self.task.of_one_tree(), self.schema.n_columns)
        views = self.ensemble.views
        if "structure" not in views:
            views["structure"] = Structure(self.trees[0], self.task, self.schema.n_columns)
        return views["structure"]

    def impurity_importances(self) -> np.ndarray:
        """Each column's share of the fall in impurity, as a mean over the trees."""
        views = self.ensemble.views
        if "importances" not in views:
            sums = np.zeros(self.schema.n_columns)
            for index in range(len(self.trees)):
                sums += self.task.tree_importances(self, index)
            views["importances"] = sums / (sums.sum() or 1.0)
        return views["importances"].copy()

    def categories(self) -> dict[str, np.ndarray]:
        """The levels of each category column, by its name."""
        return {self.schema.label(column): levels for column, levels in self.schema.levels.items()}


def has_model(estimator: Any) -> bool:
    """Whether it is a fitted tree or forest."""
    return ATTRIBUTE in vars(estimator)


def fitted_model(estimator: Any) -> FittedModel:
    """The model that a tree or forest holds now, to be used as its parameters say now."""
    if not has_model(estimator):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call 'fit' first.")
    model, usage = vars(estimator)[ATTRIBUTE], Usage.of(estimator)
    return model if model.usage == usage else replace(model, usage=usage)  # A copy shows in one row's time.


def assign_model(estimator: Any, model: FittedModel) -> None:
    """Make an estimator fitted. Nothing here can fail, so a failed fit leaves the last model whole.

    The public attributes are for users alone: nothing in the package reads them to predict.
    """
    state, attributes = vars(estimator), model.attributes()
    outdated = state[ATTRIBUTE].attributes().keys() - attributes.keys() if ATTRIBUTE in state else ()
    state.update(attributes | {ATTRIBUTE: replace(model, usage=Usage.of(estimator))})
    for name in outdated:
        state.pop(name, None)
