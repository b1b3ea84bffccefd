"""An AutoForest's model: a weighted sum of a few ensembles.

A *part* is one ensemble, and a *member* one part or the sum of two. A row's *scores* are a constant plus the
members' weighted predictions. For numbers that is the prediction. For classes a `Sharpening` follows.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel
from fastforest._model.nodes.structure import Structure
from fastforest._model.task import Task
from fastforest._model.tree import Tree

# Model files hold these names. Only the first two parts have the model's task: the others predict numbers.
PARTS = FOREST, EXTRA, AFTER_FOREST, AFTER_ADDITIVE, ADDITIVE = (
    "forest",
    "extra",
    "after_forest",
    "after_additive",
    "additive",
)
MEMBERS = {
    "random forest": (FOREST,),
    "additive": (ADDITIVE,),
    "extra trees": (EXTRA,),
    "random forest + forest": (FOREST, AFTER_FOREST),
    "additive + forest": (ADDITIVE, AFTER_ADDITIVE),
}


def part_weights(members: Mapping[str, float]) -> dict[str, float]:
    """Return the weight of each part that the members use, in the order of `PARTS`."""
    weights = {part: sum(w for name, w in members.items() if part in MEMBERS[name]) for part in PARTS}
    return {part: weight for part, weight in weights.items() if weight}


def count_outputs(task: Task) -> int:
    """Count the outputs of a part that predicts numbers. Of two classes, it predicts only the second."""
    return 1 if task.n_cells == 2 else task.n_cells


def not_one_forest(caller: str) -> str:
    return (
        f"{caller} needs a plain forest, whose trees count alike. An AutoForest is a weighted blend of "
        "several forests and an additive model. Fit a random forest for this."
    )


class Sharpening(NamedTuple):
    """From scores to probabilities: clip them to [0, 1], add `floor`, raise to `power`, and normalise."""

    floor: float = 0.0
    power: float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        shares = scores.clip(0, 1)
        shares += self.floor
        shares **= self.power
        shares /= shares.sum(axis=1, keepdims=True)
        return shares


class Blend(Ensemble):
    """The parts' trees, end to end. They have different cells, so only a part can send rows down them."""

    def __init__(
        self,
        parts: Mapping[str, Ensemble],
        members: Mapping[str, float],
        constant: np.ndarray,
        sharpening: Sharpening | None,
        task: Task,
    ) -> None:
        self.members, self.weights = dict(members), part_weights(members)
        self.parts = {name: parts[name] for name in self.weights}
        self.constant, self.sharpening = constant, sharpening
        super().__init__((tree for part in self.parts.values() for tree in part.trees), task)

    def __reduce__(self) -> tuple[Any, ...]:
        return Blend, (self.parts, self.members, self.constant, self.sharpening, self.task)

    def with_trees(self, trees: Iterable[Tree]) -> "Blend":
        """Return the blend with another tree in the place of each of its own."""
        given = iter(trees)
        parts = {name: part.with_trees(islice(given, len(part.trees))) for name, part in self.parts.items()}
        return Blend(parts, self.members, self.constant, self.sharpening, self.task)

    @property
    def guide(self) -> str:
        """The forest whose trees' disagreement sets the width of intervals. Extra trees see too many rows."""
        forests = (name for name in self.parts if name != ADDITIVE)
        return max(forests, key=lambda name: (name != EXTRA, self.weights[name]))

    def factors(self, name: str) -> np.ndarray:
        """Return what a part's prediction is multiplied by in each cell's score."""
        signs = np.ones(self.n_cells) if self.parts[name].n_cells == self.n_cells else np.array([-1.0, 1.0])
        return self.weights[name] * signs

    def combine(self, predictions: Iterable[np.ndarray]) -> np.ndarray:
        """Return rows x cells, from the prediction of each part in turn."""
        scores = self.constant
        for name, prediction in zip(self.parts, predictions, strict=True):
            scores = scores + self.factors(name) * prediction
        return scores if self.sharpening is None else self.sharpening(scores)

    def mean(self, X: Matrix, is_hard: bool, n_jobs: int | None) -> np.ndarray:
        return self.combine(part.mean(X, False, n_jobs) for part in self.parts.values())

    def traverse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(not_one_forest("Following rows to their leaves"))

    def describe_members(self) -> str:
        return ", ".join(f"{name} {weight:.2f}" for name, weight in self.members.items())


class BlendedModel(FittedModel):
    """The model of an AutoForest. Its `bags` are those of its random forest."""

    ensemble: Blend

    def attributes(self) -> dict[str, Any]:
        shown = super().attributes() | {"members_": dict(self.ensemble.members)}
        if (sharpening := self.ensemble.sharpening) is not None:
            shown["sharpening_"] = sharpening._asdict()
        return {
            name: value for name, value in shown.items() if name not in ("max_features_", "n_estimators_")
        }

    def part(self, name: str) -> FittedModel:
        """Return one part as a forest of its own, without bags."""
        plain = FittedModel(self.schema, self.ensemble.parts[name], self.max_features, self.shaping, True)
        return replace(plain, usage=plain.usage._replace(n_jobs=self.n_jobs))

    def predict_spreads(self, X: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        return self.predict_cells(X), *self.part(self.ensemble.guide).predict_spreads(X)[1:]

    def member(self, index: int) -> FittedModel:
        owners = [name for name, part in self.ensemble.parts.items() for _ in part.trees]
        return self.part(owners[index]).member(index - owners.index(owners[index]))

    def structure(self, index: int = 0) -> Structure:
        return self.member(index).structure()

    def impurity_importances(self) -> np.ndarray:
        """Weigh the parts' shares of the fall in impurity. The additive part's are its curves' variances."""
        if "importances" not in (views := self.ensemble.views):
            sums = np.zeros(self.schema.n_columns)
            for name, weight in self.ensemble.weights.items():
                structures = map(self.part(name).structure, range(len(self.ensemble.parts[name].trees)))
                falls = np.sum([each.compute_feature_importances(False) for each in structures], axis=0)
                sums += weight * falls / (falls.sum() or 1.0)
            views["importances"] = sums / (sums.sum() or 1.0)
        return views["importances"].copy()
