"""Single trees that choose how far to prune by cross-validation."""

from dataclasses import field
from typing import Any, ClassVar, Self

from fastforest._estimators.base import Classifier, Regressor, fit_training, read_training
from fastforest._estimators.single import SingleTree
from fastforest._evaluation.cross_validation import check_rule
from fastforest._fit.training import Training
from fastforest._learners.pruned import fit_pruned_tree
from fastforest._model.fitted import FittedModel
from fastforest._plumbing.parameters import describe, with_parameters


@with_parameters
class PrunedTree(SingleTree):
    cv: Any = 10
    rule: str = "min"
    n_jobs: int | None = -1

    ccp_alpha_: ClassVar[float]
    cv_results_: ClassVar[dict[str, Any]]
    _descriptions = describe(
        ccp_alpha_=("float", "The alpha that cross-validation chose."),
        cv_results_=(
            "dict of arrays",
            'For each subtree, from the whole tree to its root: "ccp_alpha", "n_leaves", "train_error", and '
            'the validation error\'s "mean_error" and "stderr".',
        ),
    )

    # With metadata routing, the groups that a search keeps whole are kept whole in these folds too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow a tree on all the rows, and prune it as far as the folds' trees advise.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns), or Dataset
            A `Dataset` stands for all the arguments.
        y : of shape (rows,) or (rows, outputs)
        sample_weight : of shape (rows,), optional
            With `class_weight`, it weights both growth and the validation error.
        groups : of shape (rows,), optional
            No group is on both sides of a fold. Without it, no row and its copy are.
        """
        return fit_training(self, read_training(self, X, y, sample_weight, groups))

    def _check_parameters(self) -> None:
        check_rule(self.rule)
        prune_on = getattr(self, "prune_on", "impurity")
        if not isinstance(prune_on, str) or prune_on not in ("impurity", "misclassification"):
            raise ValueError(f"prune_on must be 'impurity' or 'misclassification'; got {prune_on!r}.")
        super()._check_parameters()

    def _learn(self, training: Training) -> FittedModel:
        return fit_pruned_tree(self, training)


@with_parameters
class PrunedTreeClassifier(Classifier, PrunedTree):
    """A classification tree, pruned to the size with the best validated misclassification rate."""

    prune_on: str = "impurity"
    ccp_alpha: float = field(default=0.0, init=False)


@with_parameters
class PrunedTreeRegressor(Regressor, PrunedTree):
    """A regression tree, pruned to the size with the best validated `criterion`."""

    ccp_alpha: float = field(default=0.0, init=False)
