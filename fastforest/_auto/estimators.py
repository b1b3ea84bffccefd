"""The AutoForest estimators."""

from dataclasses import field, replace
from typing import Any, ClassVar, NoReturn, Self

from sklearn.exceptions import DataConversionWarning

from fastforest._auto.honest import measure_again
from fastforest._auto.learner import fit_blend
from fastforest._estimators.base import fit_training, read_training
from fastforest._estimators.forest import Forest
from fastforest._estimators.forest_tasks import ForestClassifier, ForestRegressor
from fastforest._estimators.parameters import DESCRIPTIONS
from fastforest._estimators.training_table import with_training_table
from fastforest._fit.training import Training
from fastforest._model.blend import BlendedModel, not_one_forest
from fastforest._model.fitted import assign_model, fitted_model
from fastforest._oob.scoring import with_score
from fastforest._plumbing.checks import check_count
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._plumbing.warnings import warn

_HONEST = "ndarray", "Each training row's prediction by members that saw neither it nor its group or copies."


@with_parameters
class AutoForest(Forest):
    """A forest that chooses its own settings, and so has few parameters."""

    max_depth: int | None = field(default=None, init=False)
    min_samples_split: int | float = field(default=2, init=False)
    min_samples_leaf: int | float | str = field(default=1, init=False)
    min_weight_fraction_leaf: float = field(default=0.0, init=False)
    max_leaf_nodes: int | None = field(default=None, init=False)
    min_impurity_decrease: float = field(default=0.0, init=False)
    ccp_alpha: float = field(default=0.0, init=False)
    monotonic_cst: Any = field(default=None, init=False)
    memory_limit: int | str | None = field(default=None, init=False)
    bootstrap: bool = field(default=True, init=False)
    max_samples: int | float | None = field(default=None, init=False)
    replace: bool = field(default=True, init=False)
    sampling: Any = field(default="weighted", init=False)
    categorical_splits: str = field(default="shrunk", init=False)
    oob_score: Any = field(default=True, init=False)
    warm_start: bool = field(default=False, init=False)
    honest: bool = field(default=False, init=False)
    honest_fraction: float = field(default=0.5, init=False)

    members_: ClassVar[dict[str, float]]
    _descriptions = describe(
        n_estimators=(
            "int",
            "The trees of each forest in the blend.",
            lambda n, name: check_count(n, name, 1),
        ),
        verbose=(
            "int",
            "Above 0, show a progress bar and the members that were chosen.",
            DESCRIPTIONS["verbose"].check,
        ),
        members_=("dict", "The weight of each member that was kept, by its name, the heaviest first."),
        oob_score_=("float", "The accuracy or R² of the training rows' honest predictions."),
        **dict.fromkeys(["estimators_", "estimators_samples_", "n_estimators_", "max_features_"]),
    )

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members, and weigh them by their predictions for the rows that they never saw.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        y : of shape (rows,)
        sample_weight : of shape (rows,), optional
            Each row counts by its weight, in every member and in the blend.
        groups : of shape (rows,), optional
            Every member is judged on whole groups that it never saw. Without it, on a row and its copies.
        """
        training = read_training(self, X, y, sample_weight, groups)
        if getattr(y, "shape", ())[1:] == (1,):  # In scikit-learn's words, which its checks look for.
            warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)
        return fit_training(self, training)

    def _learn(self, training: Training) -> BlendedModel:
        name = type(self).__name__
        if training.stored() is not None:
            raise ValueError(
                f"{name} needs the table in memory, as it keeps several predictions for each row. Pass the "
                "table itself, or fit a random forest on the Dataset."
            )
        if (n_outputs := training.task.n_outputs) > 1:
            raise ValueError(
                f"{name} weighs its members for one target, but y has {n_outputs}. Fit one for each target, "
                "or a random forest for all."
            )
        return fit_blend(self, training)

    def restore_training_rows(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Give a loaded model back what its file left out: each training row's honest prediction.

        `X`, `y`, `sample_weight` and `groups` must be those of its fit. The members stay as they are.
        """
        given = X, y, sample_weight, groups
        model, training = with_training_table(fitted_model(self), *given, "restore_training_rows")
        assert isinstance(model, BlendedModel)
        record = with_score(measure_again(model, training.decoded(model.n_jobs)), model.task, True)
        assign_model(self, replace(model, out_of_bag=record, oob_summary=None))
        return self

    @property
    def estimators_(self) -> NoReturn:
        """An AutoForest has no list of trees. See `members_`."""
        raise AttributeError(not_one_forest("estimators_"))

    @property
    def estimators_samples_(self) -> NoReturn:
        """An AutoForest has no list of bags."""
        raise AttributeError(not_one_forest("estimators_samples_"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags


@with_parameters
class AutoForestClassifier(AutoForest, ForestClassifier):
    """A blend of forests and an additive model for classes, with no tuning. It costs a few forests."""

    criterion: str = field(default="gini", init=False)
    class_weight: Any = field(default=None, init=False)
    voting: str = field(default="soft", init=False)

    sharpening_: ClassVar[dict[str, float]]
    _descriptions = describe(
        oob_decision_function_=_HONEST,
        sharpening_=(
            "dict",
            "The `floor` and `power` that turn the blend's scores into probabilities, which are in "
            "proportion to (clip(score, 0, 1) + floor) ** power.",
        ),
    )


@with_parameters
class AutoForestRegressor(AutoForest, ForestRegressor):
    """A blend of forests and an additive model for numbers, with no tuning. It costs a few forests."""

    criterion: str = field(default="squared_error", init=False)

    _descriptions = describe(oob_prediction_=_HONEST)
