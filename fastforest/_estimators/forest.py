"""What every forest shares. The families are in `families`."""

from collections.abc import Iterator
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from fastforest._estimators.base import TreeModel, fit_training, read_training
from fastforest._estimators.single import SingleTree
from fastforest._estimators.training_table import with_out_of_bag, with_training_table
from fastforest._fit.training import Training
from fastforest._learners.forest import fit_forest
from fastforest._model.bags import WithheldBags
from fastforest._model.fitted import FittedModel, assign_model, fitted_model, has_model
from fastforest._model.out_of_bag import RESTORING
from fastforest._model.withholding import restore_levels
from fastforest._plumbing.parameters import describe, with_parameters


@with_parameters
class ColumnDraws:
    """The parameters of a forest whose nodes try only some of the columns."""

    max_features: Any = "sqrt"
    count_constant_features: bool = False
    feature_weights: Any = None
    always_features: Any = None


@with_parameters
class Forest(TreeModel):
    n_estimators: int | str = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: int | float | None = None
    replace: bool = True
    sampling: Any = "weighted"
    categorical_splits: str = "shrunk"
    oob_score: Any = False
    warm_start: bool = False
    n_jobs: int | None = -1
    verbose: int = 0

    splitter: ClassVar[str] = "best"
    n_estimators_: ClassVar[int]
    oob_score_: ClassVar[float]
    _tree_class: ClassVar[type[SingleTree]]
    _descriptions = describe(
        estimators_=("tuple", "The trees, as fitted estimators."),
        estimators_samples_=("list of ndarray", "The rows of each tree's bag."),
        n_estimators_=("int", "The number of trees that were grown."),
        oob_score_=("float", "The out-of-bag score, if `oob_score` asks for it."),
    )

    # With metadata routing, the groups that a search keeps whole are kept whole in the bags too. The alias
    # is a placeholder, which stays until a user's `set_fit_request` replaces it.
    __metadata_request__fit: ClassVar[dict[str, str]] = {"groups": "if_bagged"}

    def get_metadata_routing(self) -> Any:
        """Return what the forest asks of scikit-learn's metadata routing: `groups`, if it draws bags."""
        routing = super().get_metadata_routing()
        if routing.fit.requests.get("groups") == "if_bagged":
            routing.fit.add_request(param="groups", alias=bool(self.bootstrap))
        return routing

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns), or Dataset
            A `Dataset` stands for all the arguments.
        y : of shape (rows,) or (rows, outputs)
        sample_weight : of shape (rows,), optional
            Rows are drawn into bags in proportion to their weights. Without bags, or with another
            `sampling`, the weights multiply the rows' counts.
        groups : of shape (rows,), optional
            Whole groups are in or out of each bag. Without it, a row and its copies are.
        """
        # Trees that split every category into sets, as those of release 0.1 do, are joined by their like.
        earlier = self._earlier()
        keep_order = earlier is None or bool(earlier.schema.ordered)
        return fit_training(self, read_training(self, X, y, sample_weight, groups, keep_order=keep_order))

    def _earlier(self) -> FittedModel | None:
        """The model that a warm start adds to."""
        return fitted_model(self) if self.warm_start and has_model(self) else None

    def _learn(self, training: Training) -> FittedModel:
        if (earlier := self._earlier()) is not None:
            earlier = restore_levels(earlier, training.schema.levels)
            earlier = earlier.task.restore_targets(earlier, training.task)
        return fit_forest(self, training, earlier)

    def restore_training_rows(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Give a loaded forest back what its file left out: each row's bags and out-of-bag results.

        `X`, `y`, `sample_weight` and `groups` must be those of its fit. The trees stay as they are. A forest
        with bags gains out-of-bag results, and `oob_score=True`, even if it had none.
        """
        model, training = with_training_table(
            fitted_model(self), X, y, sample_weight, groups, "restore_training_rows"
        )
        if model.bags is not None:
            model = with_out_of_bag(model, training, self.oob_score or True)
            self.oob_score = self.oob_score or True
        assign_model(self, model)
        return self

    @property
    def estimators_(self) -> tuple[SingleTree, ...]:
        """The trees, as fitted estimators that share the forest's arrays."""
        model = fitted_model(self)
        views = model.ensemble.views
        if "estimators" not in views:
            names = set(self._tree_class().get_params()) - {
                "class_weight",
                "random_state",
                "n_jobs",
                "verbose",
            }
            parameters = {name: getattr(self, name) for name in names}
            members = tuple(self._tree_class(**parameters) for _ in model.trees)
            for index, member in enumerate(members):
                assign_model(member, model.member(index))
            views["estimators"] = members
        return views["estimators"]

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """For each tree, the rows of its bag in ascending order, each as often as it was drawn."""
        model = fitted_model(self)
        if model.fingerprint is None:
            raise AttributeError("The trees of this forest were fitted on different tables or bags.")
        if isinstance(model.bags, WithheldBags):
            raise AttributeError(f"estimators_samples_ needs the training rows. {RESTORING}")
        rows = np.arange(model.fingerprint["rows"])
        if model.bags is None:
            return [rows.copy() for _ in model.trees]
        return [np.repeat(rows, model.bags.counts(tree.seed)) for tree in model.trees]

    def __len__(self) -> int:
        return len(fitted_model(self).trees)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def apply(self, X: Any) -> np.ndarray:
        """Return the node that each row ends in, as rows x trees."""
        model = fitted_model(self)
        return model.leaves(model.read(X))

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Return rows x all trees' nodes, with 1 where the row passes, and where each tree's nodes begin."""
        model = fitted_model(self)
        paths = model.paths(model.read(X))
        return sparse.hstack(paths, format="csr"), np.cumsum([0] + [path.shape[1] for path in paths])
