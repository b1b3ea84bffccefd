"""Fitting a forest: bags, trees and out-of-bag results. The families are in `families`."""

import inspect
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import sparse

from fastforest._estimators.base import TreeModel
from fastforest._estimators.single import SingleTree
from fastforest._fit.bags import Bags
from fastforest._fit.dispatch import grow_trees
from fastforest._fit.plan import Plan
from fastforest._fit.settings import Settings
from fastforest._fit.training import Fingerprint, Training
from fastforest._fit.weights import row_weights
from fastforest._model.ensemble import Ensemble
from fastforest._oob import early_stopping
from fastforest._oob.record import OutOfBag
from fastforest._warnings import warn


@dataclass(repr=False, eq=False)
class Forest(TreeModel):
    n_estimators: int | str = 100
    _: KW_ONLY
    bootstrap: bool = True
    max_samples: int | float | None = None
    replace: bool = True
    oob_score: Any = False
    warm_start: bool = False
    n_jobs: int | None = -1
    verbose: int = 0

    splitter: ClassVar[str] = "best"
    _tree_class: ClassVar[type[SingleTree]]
    if TYPE_CHECKING:  # Annotated for real, they would be parameters.
        _bags: Bags | None = field(init=False)
        _fingerprint: Fingerprint | None = field(init=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        y : of shape (rows,) or (rows, outputs)
        sample_weight : of shape (rows,), optional
            Bags are drawn evenly among the rows of positive weight, and weights then multiply the counts.
        groups : of shape (rows,), optional
            Whole groups are in or out of each bag.
        """
        return self._fit(self._read_training(X, y, sample_weight, groups))

    def _fit(self, training: Training) -> Self:
        settings = Settings.resolve(self, training)
        weights = row_weights(training, vars(self).get("class_weight"))
        bags, fingerprint = self._plan_bags(training, weights), training.fingerprint(self.n_jobs)
        is_warm = self.warm_start and self.__sklearn_is_fitted__()
        is_one_table = not is_warm or self._continues(training, bags, fingerprint)
        plan = Plan.prepare(training, settings, weights, bags, self.n_jobs)
        ensemble = self._grow(plan, training, list(self._ensemble.trees) if is_warm else [])
        del plan
        results = self._out_of_bag_results(ensemble, training, bags) if self.oob_score and bags else {}
        for name in [
            name for name in vars(self) if name.startswith(("oob_", "_oob_")) and name != "oob_score"
        ]:
            delattr(self, name)
        self._keep(training.schema, training.classes, ensemble)
        # No fingerprint means that the trees did not all see one table, in bags drawn one way.
        self._bags, self._fingerprint = (bags, fingerprint) if is_one_table else (None, None)
        self.n_estimators_, self.max_features_ = len(ensemble.trees), settings.max_features
        for name, result in results.items():
            setattr(self, name, result)
        return self

    def _plan_bags(self, training: Training, weights: np.ndarray | None) -> Bags | None:
        if self.bootstrap:
            return Bags.plan(training, weights, self.max_samples, self.replace)
        needs_bags = {
            "oob_score": self.oob_score,
            "max_samples": self.max_samples is not None,
            "replace=False": not self.replace,
            "n_estimators='auto'": self.n_estimators == "auto",
            "groups": training.groups is not None,
        }
        for name, is_set in needs_bags.items():
            if is_set:
                raise ValueError(
                    f"{name} needs bags, and with bootstrap=False there are none. Set bootstrap=True."
                )
        return None

    def _continues(self, training: Training, bags: Bags | None, fingerprint: Fingerprint) -> bool:
        """Check a warm start. Returns whether it has the same table and bags as the trees so far."""
        n_trees = len(self._ensemble.trees)
        if not isinstance(self.n_estimators, str) and self.n_estimators < n_trees:
            raise ValueError(
                f"n_estimators={self.n_estimators} is less than the {n_trees} trees that warm_start keeps."
            )
        if self.n_estimators == n_trees:
            warn("warm_start fits no new trees unless n_estimators is raised.", stacklevel=4)
        classes = [[labels.tolist() for labels in side or ()] for side in (training.classes, self._classes)]
        if (
            training.schema != self._schema
            or classes[0] != classes[1]
            or training.y.shape[1] != self.n_outputs_
        ):
            raise ValueError(
                "warm_start needs the columns, levels, outputs and classes of the first fit. "
                "To join forests of tables with different levels, use fastforest.merge."
            )
        is_same = fingerprint == self._fingerprint and bags == self._bags
        if not is_same and (self.oob_score or self.n_estimators == "auto"):
            raise ValueError(
                "With warm_start, out-of-bag results need the table, weights and bags of the first fit."
            )
        return is_same

    def _grow(self, plan: Plan, training: Training, trees: list[Any]) -> Ensemble:
        from tqdm.auto import tqdm  # Slow to import.

        def joined(trees: list[Any]) -> Ensemble:
            return Ensemble(trees, plan.cell_starts, self._has_classes)

        total = None if isinstance(self.n_estimators, str) else int(self.n_estimators)
        seeds = self._seeds(total or early_stopping.MOST_TREES)
        with tqdm(total=total, initial=len(trees), unit="tree", disable=not self.verbose) as bar:
            if total is not None:
                return joined(trees + grow_trees(plan, seeds[len(trees) :], self.n_jobs, bar.update))
            assert plan.bags is not None
            noise = early_stopping.SeedNoise(training, plan.bags, self._votes_hard, self.n_jobs)
            if trees:
                noise.add(joined(trees))
            while not noise.is_small():
                if len(trees) >= early_stopping.MOST_TREES:
                    message = f"n_estimators='auto' stopped at its cap of {len(trees)}; pass a number."
                    warn(message, stacklevel=4)
                    break
                batch = grow_trees(
                    plan, seeds[len(trees) : len(trees) + early_stopping.BATCH], self.n_jobs, bar.update
                )
                noise.add(joined(batch))
                trees += batch
        return joined(trees)

    def _out_of_bag_results(self, ensemble: Ensemble, training: Training, bags: Bags) -> dict[str, Any]:
        """The fitted attributes that `oob_score` asks for. Their names start with "oob_" or "_oob_"."""
        record = OutOfBag.measure(ensemble, training, bags, self._votes_hard, self.n_jobs)
        return self._report_out_of_bag(record, ensemble, training)

    def _report_out_of_bag(self, record: OutOfBag, ensemble: Ensemble, training: Training) -> dict[str, Any]:
        """`_out_of_bag_results` from a record. Of `training` it reads only y, the classes and the weights."""
        is_known, weights, means = record.counts > 0, training.weights, record.means
        if not is_known.all():
            warn(
                f"{(~is_known).sum():,} of {len(is_known):,} rows were in every bag. Their out-of-bag "
                "predictions are NaN and oob_score_ leaves them out. Use more trees.",
                stacklevel=5,
            )
        rows = is_known if weights is None else is_known & (weights > 0)
        score = np.nan
        if rows.any():
            options = {}
            if weights is not None and _takes_weights(self.oob_score):
                options["sample_weight"] = weights[rows]
            score = self._score_out_of_bag(training, rows, means if rows.all() else means[rows], options)
        return self._name_out_of_bag(means, ensemble) | {"oob_score_": float(score)} | record.attributes()

    def _score_out_of_bag(
        self, training: Training, rows: np.ndarray, cells: np.ndarray, options: dict[str, Any]
    ) -> float:
        raise NotImplementedError

    def _name_out_of_bag(self, cells: np.ndarray, ensemble: Ensemble) -> dict[str, Any]:
        raise NotImplementedError

    @property
    def estimators_(self) -> tuple[SingleTree, ...]:
        """The trees, as fitted estimators that share the forest's arrays."""
        ensemble = self._fitted()
        if "estimators" not in ensemble.views:
            names = set(self._tree_class().get_params()) - {"class_weight", "random_state"}
            members = tuple(
                self._tree_class(**{name: getattr(self, name) for name in names}) for _ in ensemble.trees
            )
            for member, tree in zip(members, ensemble.trees, strict=True):
                member._keep(self._schema, self._classes, ensemble.with_trees([tree]))
                member.max_features_ = self.max_features_
            ensemble.views["estimators"] = members
        return ensemble.views["estimators"]

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """For each tree, the rows of its bag in ascending order, each as often as it was drawn."""
        trees = self._fitted().trees
        if self._fingerprint is None:
            raise AttributeError("The trees of this forest were fitted on different tables or bags.")
        rows = np.arange(self._fingerprint["rows"])
        return [
            rows.copy() if self._bags is None else np.repeat(rows, self._bags.counts(tree.seed))
            for tree in trees
        ]

    def __len__(self) -> int:
        return len(self._fitted().trees)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def apply(self, X: Any) -> np.ndarray:
        """Rows x trees: the node that each row ends in."""
        return self._fitted().leaves(self._read(X), self.n_jobs)

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Rows x the nodes of all trees, with 1 where the row passes; and where each tree's nodes begin."""
        paths = [self._structure(index)._paths(leaves) for index, leaves in enumerate(self.apply(X).T)]
        return sparse.hstack(paths, format="csr"), np.cumsum([0] + [path.shape[1] for path in paths])


def _takes_weights(metric: Any) -> bool:
    parameters = inspect.signature(metric).parameters.values() if callable(metric) else None
    return parameters is None or any(
        parameter.name == "sample_weight" or parameter.kind == parameter.VAR_KEYWORD
        for parameter in parameters
    )
