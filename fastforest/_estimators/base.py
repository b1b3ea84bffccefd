"""What every tree and forest shares: parameters, the way in, and prediction.

Fitted attributes are annotated as `ClassVar`, since any other annotation would make them parameters.
"""

from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from fastforest._dataset.dataset import Dataset, check_alone
from fastforest._estimators.accuracy import accuracy
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import (
    DESCRIPTIONS,
    describe_criterion,
    extended,
)
from fastforest._evaluation.metrics import check_metric_name
from fastforest._fit.training import Training
from fastforest._intake import Matrix
from fastforest._model.fitted import FittedModel, assign_model, fitted_model, has_model
from fastforest._model.task import Task
from fastforest._plumbing.memory import limit_in_bytes
from fastforest._plumbing.parameters import check_parameters, describe, with_parameters
from fastforest._plumbing.scikit_learn import BaseEstimator, ClassifierMixin, RegressorMixin
from fastforest._storage import Saveable
from fastforest._tasks.classification import Classification
from fastforest._tasks.regression import Regression

AnyTreeModel = TypeVar("AnyTreeModel", bound="TreeModel")


@with_parameters
class TreeModel(Saveable, BaseEstimator):
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float | str = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = "auto"
    memory_limit: int | str | None = None
    random_state: Any = None

    max_features_: ClassVar[int]
    n_outputs_: ClassVar[int]
    n_features_in_: ClassVar[int]
    feature_names_in_: ClassVar[np.ndarray]
    _task: ClassVar[type[Task]]
    _descriptions = DESCRIPTIONS

    def _check_parameters(self) -> None:
        self._check_saved_parameters()

    def _check_saved_parameters(self) -> None:
        check_parameters(self, "The {name!r} parameter of {owner}")
        if isinstance(name := getattr(self, "oob_score", None), str):
            try:
                check_metric_name(name, self._task.name)
            except ValueError as error:
                raise ValueError(f"The 'oob_score' parameter of {type(self).__name__}: {error}") from None

    def _auto_leaf_rows(self, training: Training) -> int:
        """Resolve `min_samples_leaf="auto"`, which gives a row enough neighbours for its outer quantiles.

        With few columns the trees are alike, and their leaves hold the same few rows unless they are large.
        """
        return max(min(32 // training.schema.n_columns**2, training.n_rows // 20), 3)

    def _learn(self, training: Training) -> FittedModel:
        """The model that these parameters give on a training set."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return has_model(self)

    @property
    def categories_(self) -> dict[str, np.ndarray]:
        """The levels of each category column, by column name. A level's code is its place."""
        return fitted_model(self).categories()

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity, as a mean over the trees."""
        return fitted_model(self).impurity_importances()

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

        return export(fitted_model(self), missing_text)

    def to_sklearn(self, X: Any = None) -> Any:
        """Convert the model to scikit-learn's own tree or forest, with the same predictions.

        What that cannot hold is a ValueError: categories, dates, a calibration, a threshold, or a column
        that needs more digits than float32 has.

        Parameters
        ----------
        X : table of shape (rows, columns), optional
            Rows like those to be predicted. scikit-learn rounds X to float32, so a value right at a
            threshold could go the other way. With X, each of its rows is sure to reach the same leaves,
            and so is any row of float32 if X is of that type. Without it, so are float64 values of up to
            6 significant digits.
        """
        from fastforest._to_sklearn import to_sklearn

        return to_sklearn(self, fitted_model(self), X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags


@with_parameters
class Classifier(ClassifierMixin, TreeModel):
    criterion: str = "gini"
    class_weight: Any = None

    classes_: ClassVar[Any]
    n_classes_: ClassVar[Any]
    _task: ClassVar[type[Task]] = Classification
    _descriptions = describe(
        criterion=describe_criterion(
            "classification",
            '"gini", "entropy", "log_loss" or "misclassification"',
            'The impurity that splits reduce. "log_loss" is another name for "entropy".',
        ),
        sampling=extended(
            "sampling",
            '"balanced" draws the rarest class\'s number of rows from each class. A dict gives each class '
            "its draws, or as a float their share of its own rows. With those two, an integer `max_samples` "
            "is the total of the draws, and a float multiplies them.",
        )._replace(kind='"uniform", "weighted", "balanced" or dict'),
        classes_=("ndarray", "The labels, ascending. With several outputs, a list of those."),
        n_classes_=("int", "The number of classes. With several outputs, a list of those."),
    )

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row; of those that tie, the first in `classes_`."""
        return answer_rows(fitted_model(self), X, FittedModel.predict)

    def predict_proba(self, X: Any) -> Any:
        """Predict probabilities, rows x classes in the order of `classes_`; a list for several outputs."""
        return answer_rows(fitted_model(self), X, probabilities, by_class=True)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        return answer_rows(fitted_model(self), X, _log_probabilities, by_class=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the weighted share of the rows whose class is right, in every output.

        Each row counts by its `sample_weight`, if that is given.
        """
        return accuracy(self.predict(X), y, sample_weight, type(self).__name__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@with_parameters
class Regressor(RegressorMixin, TreeModel):
    criterion: str = "squared_error"

    _task: ClassVar[type[Task]] = Regression

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each row, or rows x outputs."""
        return answer_rows(fitted_model(self), X, FittedModel.predict)


def probabilities(model: FittedModel, X: Matrix) -> Any:
    return model.task.shown(model.predict_cells(X))


def _log_probabilities(model: FittedModel, X: Matrix) -> Any:
    with np.errstate(divide="ignore"):
        return model.task.shown(np.log(model.predict_cells(X)))


def read_training(
    estimator: TreeModel,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    keep_order: bool = True,
) -> Training:
    """Check the parameters, and read the arguments of `fit` into a training set."""
    estimator._check_parameters()
    if isinstance(X, Dataset):
        if not (isinstance(estimator.categorical_features, str) and estimator.categorical_features == "auto"):
            raise ValueError(
                "A Dataset's categories are settled. Give categorical_features to Dataset.build."
            )
        check_alone(y=y, sample_weight=sample_weight, groups=groups)
        owner, limit = type(estimator).__name__, limit_in_bytes(estimator.memory_limit)
        return limited(X._file.training(estimator._task, owner, limit), estimator)
    training = Training.read(
        X,
        y,
        sample_weight,
        groups,
        categorical_features=estimator.categorical_features,
        task=estimator._task,
        owner=type(estimator).__name__,
        keep_order=keep_order,
        n_jobs=getattr(estimator, "n_jobs", 1),
    )
    return limited(training, estimator)


def limited(training: Training, estimator: TreeModel) -> Training:
    """Return the training set with the estimator's `memory_limit`."""
    limit = None if estimator.memory_limit is None else limit_in_bytes(estimator.memory_limit)
    return training if limit == training.memory_limit else replace(training, memory_limit=limit)


def fit_training(estimator: AnyTreeModel, training: Training) -> AnyTreeModel:
    """Fit to a training set that has been read. Several fits may share one, and it is ranked only once."""
    estimator._check_parameters()
    assign_model(estimator, estimator._learn(limited(training, estimator)))
    return estimator


def check_estimator_parameters(estimator: TreeModel) -> None:
    """Refuse now what `fit` would refuse whatever the table."""
    estimator._check_parameters()
