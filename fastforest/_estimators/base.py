"""What every tree and forest shares: parameters, the way in, and prediction.

The estimators are dataclasses so that a parameter is written once, and a family states only its own
defaults. scikit-learn reads the parameters from the `__init__` that this generates.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from fastforest._estimators.parameters import check_parameters
from fastforest._fit.training import Training
from fastforest._intake import Matrix, Schema, read_table, record_schema
from fastforest._model.ensemble import Ensemble
from fastforest._model.structure import Structure
from fastforest._storage import Saveable

SHARED_PARAMETERS = """\
    criterion : str
        For classes "gini", "entropy" (or "log_loss") or "misclassification". For numbers "squared_error",
        "poisson" or "absolute_error".
    max_depth : int or None
    min_samples_split, min_samples_leaf : int or float
        The fewest distinct rows in a node that is split, and in a leaf. A float is a share of the table.
    min_weight_fraction_leaf : float
    max_leaf_nodes : int or None
        If given, the split with the highest gain is always made next.
    min_impurity_decrease : float
    ccp_alpha : float
        Cost-complexity pruning: the impurity that each further leaf must remove.
    monotonic_cst : array of -1, 0 and 1, dict by column name, or None
        The way in which the prediction, or the second class's probability, must move with each column.
    categorical_features : "auto", names, indices or a mask
        "auto" takes the string and category columns of a data frame.
    class_weight : dict, list of dicts, "balanced" or None
        For classifiers. Forests also take "balanced_subsample", which balances each bag.
    random_state : int, RandomState or None
"""


@dataclass(repr=False, eq=False, kw_only=True)
class TreeModel(Saveable, MultiOutputMixin, BaseEstimator):
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = "auto"
    random_state: Any = None

    _has_classes: ClassVar[bool]

    def _read_training(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Training:
        check_parameters(self, self._has_classes)
        return Training.read(
            X,
            y,
            sample_weight,
            groups,
            categorical_features=self.categorical_features,
            has_classes=self._has_classes,
            owner=type(self).__name__,
        )

    def _fit(self, training: Training) -> Self:
        """Fit on a training set that has been read, with parameters that have been checked."""
        raise NotImplementedError

    def _seeds(self, n_trees: int) -> list[int]:
        """A seed for each tree. Asking for more leaves the first ones as they were."""
        entropy = check_random_state(self.random_state).randint(2**63, dtype=np.int64)
        return (
            np.random.SeedSequence(int(entropy)).generate_state(n_trees, np.uint64) >> np.uint64(1)
        ).tolist()

    def _keep(self, schema: Schema, classes: list[np.ndarray] | None, ensemble: Ensemble) -> None:
        """Become fitted. Whatever can fail comes first, so that a failed fit leaves the last one whole."""
        record_schema(self, schema)
        self._schema, self._classes, self._ensemble = schema, classes, ensemble
        self.n_outputs_ = len(ensemble.cell_starts) - 1
        if classes is not None:
            self.classes_ = classes[0] if self.n_outputs_ == 1 else classes
            self.n_classes_ = len(classes[0]) if self.n_outputs_ == 1 else [len(labels) for labels in classes]

    def __sklearn_is_fitted__(self) -> bool:
        return "_ensemble" in vars(self)

    def _fitted(self) -> Ensemble:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")
        return self._ensemble

    def _read(self, X: Any) -> Matrix:
        self._fitted()
        return read_table(X, self._schema, owner=type(self).__name__)

    @property
    def _n_jobs(self) -> int | None:
        return vars(self).get("n_jobs", 1)

    @property
    def _votes_hard(self) -> bool:
        voting = vars(self).get("voting", "soft")
        if voting not in ("soft", "hard"):  # It may have been set since the fit.
            check_parameters(self, self._has_classes)
        return voting == "hard"

    def _predict_cells(self, X: Any) -> np.ndarray:
        """Rows x cells: each output's mean, or its classes' shares."""
        return self._fitted().mean(self._read(X), self._votes_hard, self._n_jobs)

    def _structure(self, index: int) -> Structure:
        return Structure(self._fitted().trees[index], self._ensemble, self._schema.n_columns)

    @property
    def categories_(self) -> dict[str, np.ndarray]:
        """The levels of each category column, by column name. A level's code is its place."""
        self._fitted()
        return {self._schema.label(column): levels for column, levels in self._schema.levels.items()}

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity, as a mean over the trees."""
        views = self._fitted().views
        if "importances" not in views:
            sums = np.zeros(self._schema.n_columns)
            for index in range(len(self._ensemble.trees)):
                sums += self._structure(index).compute_feature_importances()
            views["importances"] = sums / (sums.sum() or 1.0)
        return views["importances"].copy()

    def to_onnx(self, *, missing_text: str = "") -> Any:
        """The model as an `onnx.ModelProto`, to predict without Python. Needs the `onnx` extra.

        Its inputs are "X", the columns that are not text as doubles, and "text", the rest as strings.
        Its outputs are "prediction" and, for a classifier, "probabilities". What ONNX cannot hold exactly
        is a ValueError.

        Parameters
        ----------
        missing_text : str
            What stands for a missing value in "text". It must not be a level.
        """
        from fastforest._onnx import export

        return export(self, missing_text)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, TreeModel):
    criterion: str = "gini"
    class_weight: Any = None

    _has_classes: ClassVar[bool] = True

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row; of those that tie, the first in `classes_`."""
        return self._answers(self._predict_cells(X))

    def predict_proba(self, X: Any) -> Any:
        """Rows x classes, in the order of `classes_`. With several outputs, a list of those."""
        shares = self._predict_cells(X)
        return shares if self.n_outputs_ == 1 else self._by_output(shares)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            logarithms = np.log(self._predict_cells(X))
        return logarithms if self.n_outputs_ == 1 else self._by_output(logarithms)

    def _by_output(self, cells: np.ndarray) -> list[np.ndarray]:
        return np.split(cells, self._ensemble.cell_starts[1:-1], axis=1)

    def _answers(self, cells: np.ndarray) -> np.ndarray:
        assert self._classes is not None
        if self.n_outputs_ == 1:
            return self._classes[0][cells.argmax(axis=1)]
        return labels_of(self._classes, [shares.argmax(axis=1) for shares in self._by_output(cells)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class Regressor(RegressorMixin, TreeModel):
    criterion: str = "squared_error"

    _has_classes: ClassVar[bool] = False

    def predict(self, X: Any) -> np.ndarray:
        """A number for each row, or rows x outputs."""
        return self._answers(self._predict_cells(X))

    def _answers(self, cells: np.ndarray) -> np.ndarray:
        return cells[:, 0] if self.n_outputs_ == 1 else cells


def labels_of(classes: list[np.ndarray], codes: Any) -> np.ndarray:
    """The labels of each output's codes: a vector for one output, otherwise rows x outputs."""
    columns = [labels[column] for labels, column in zip(classes, codes, strict=True)]
    if len(columns) == 1:
        return columns[0]
    is_mixed = len({labels.dtype.kind for labels in classes}) > 1
    return np.stack(columns, axis=1, dtype=object if is_mixed else None)
